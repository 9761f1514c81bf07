"""Time two sides in one process, in turn."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

# BLAS threads spin for a while after a call, and would slow the other side.
PAUSE = 0.3
# Rounds stop after this many, or after a suite's seconds, but there are always two.
ROUNDS = 20
# A quick call is repeated for this long, and its median time counts.
SHORTEST = 0.05


@dataclass
class Race:
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    error: Callable[[Any], float] | None = None  # of either side's result, where both solve the same problem
    peer_name: str | None = None  # where it is chosen by trial


class Job(NamedTuple):
    suite: str
    name: str
    peer: str
    target: float | None
    build: Callable[[Any], Race]


JOBS = []


def job(name, peer, target=None, suite="targets"):
    """Register a function of the command's options that returns a Race."""

    def register(build):
        JOBS.append(Job(suite, name, peer, target, build))
        return build

    return register


def relative_error(got, exact):
    """The worst error of an entry, relative to itself."""
    size = min(len(got), len(exact))
    return float(np.abs(np.asarray(got[:size], float) / exact[:size] - 1).max())


def timed(call):
    """The seconds that a call takes, and its result."""
    time.sleep(PAUSE)
    times, result = [], None
    while sum(times) < SHORTEST:
        del result
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def run(race, seconds):
    """The best time and the error of each side."""
    best, errors = [np.inf, np.inf], [np.nan, np.nan]
    began = time.perf_counter()
    for round_ in range(ROUNDS):
        for i, side in enumerate((race.ours, race.peer)):
            elapsed, result = timed(side)
            best[i] = min(best[i], elapsed)
            if race.error and not round_:
                errors[i] = race.error(result)
            del result
        if round_ and time.perf_counter() - began > seconds:
            break
    return best, errors


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
