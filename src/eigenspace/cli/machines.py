"""Where the work runs, when that is not this machine's processor: a GPU, or a Dask cluster."""

import logging
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from eigenspace.core import backend
from eigenspace.io.formats import list_data_files
from eigenspace.io.sources import STANDARD_STREAM

CONNECT_SECONDS = 10
# Long enough for a nanny to restart a worker that died.
NO_WORKER_TIMEOUT_SECONDS = 20
POLL_SECONDS = 1


def mover(device: str) -> Callable[[Any], Any] | None:
    """What copies a block to `device`, or None for the processor. A missing GPU shows before any reading."""
    if device == "cpu":
        return None
    if not (match := re.fullmatch(r"cuda(?::([0-9]+))?", device)):
        raise ValueError(f'`device` must be cpu, cuda or cuda:N, not "{device}"')
    move = partial(_moved, int(match[1] or 0))
    move(np.zeros((1, 1)))
    return move


def _moved(number: int, values: Any) -> Any:
    if not isinstance(values, np.ndarray):
        raise ValueError("sparse data cannot go to a GPU; leave out `device`")
    return backend.on_gpu(np.ascontiguousarray(values, values.dtype.newbyteorder("=")), number)


def shared_paths(paths: Sequence[Path]) -> list[Path]:
    """The files as workers are asked for them."""
    for path in paths:
        if path == STANDARD_STREAM or (path.exists() and not all(map(Path.is_file, list_data_files([path])))):
            name = "standard input" if path == STANDARD_STREAM else path
            raise ValueError(f"with `scheduler` the workers read the data, so it must be files, not {name}")
    return [path.absolute() for path in paths]


@contextmanager
def cluster_at(address: str, paths: Sequence[Path]) -> Iterator[None]:
    """Make the cluster Dask's current scheduler, once each of its workers has been seen to have the files."""
    try:
        import dask.config
        from distributed import Client, KilledWorker
    except ImportError:
        raise ValueError("`scheduler` needs Dask; install it with: pip install 'eigenspace[dask]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except OSError:
        raise OSError(
            f"no Dask scheduler answers at {address}; check `scheduler`, or start one with: dask scheduler"
        ) from None
    except ValueError as error:
        raise ValueError(
            f"`scheduler` needs an address such as tcp://HOST:8786, not {address} ({error})"
        ) from None
    try:
        with _disable_logging(), client:
            with _translate_connection_errors(client, address):
                _check_workers(client, address, list_data_files(paths))
            with dask.config.set(scheduler=partial(_compute_while_workers_remain, client, address)):
                yield
    except KilledWorker:
        raise OSError(f"workers at {address} kept dying on the same rows; their logs may say why") from None


def _compute_while_workers_remain(client: Any, address: str, graph: Any, keys: Any, **options: Any) -> Any:
    """A Dask scheduler function. The client's own waits indefinitely for a worker to join."""
    import asyncio  # slow to import

    with _translate_connection_errors(client, address):
        # The download is watched too: a result that is lost with its worker is computed again.
        gathering = client.gather(client.get(graph, keys, sync=False, **options), asynchronous=True)
        result = asyncio.run_coroutine_threadsafe(gathering, client.loop.asyncio_loop)
        last_worker_time = time.monotonic()
        while time.monotonic() - last_worker_time < NO_WORKER_TIMEOUT_SECONDS:
            if wait([result], POLL_SECONDS).done or result.cancelled():
                return result.result()
            if client.nthreads():
                last_worker_time = time.monotonic()
    raise OSError(
        f"the scheduler at {address} lost all its workers, and none joined within "
        f"{NO_WORKER_TIMEOUT_SECONDS} s; their logs may say why"
    )


@contextmanager
def _translate_connection_errors(client: Any, address: str) -> Iterator[None]:
    from distributed.comm import CommClosedError

    try:
        yield
    except Exception as error:
        # Once it is disconnected, the client raises errors of many types.
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise OSError(f"lost the connection to the cluster at {address}; check the scheduler's log") from None


@contextmanager
def _disable_logging() -> Iterator[None]:
    """A client that loses its scheduler logs tracebacks, through loggers that have levels of their own."""
    previous_level = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(previous_level)


def _check_workers(client: Any, address: str, paths: Sequence[Path]) -> None:
    def inspect(paths: list[Path]) -> tuple[bool, list[int | None]]:
        # Nested, so that it travels as code to a worker that has no eigenspace.
        sizes = [path.stat().st_size if os.access(path, os.R_OK) else None for path in paths]
        return find_spec("eigenspace") is not None, sizes

    answers = client.run(inspect, list(paths))
    if not answers:
        raise ValueError(f"the scheduler at {address} has no workers; start some with: dask worker {address}")
    for worker, (is_installed, sizes) in answers.items():
        if not is_installed:
            raise ValueError(f"worker {worker} has no eigenspace; install 'eigenspace[dask]' on every worker")
        for path, size in zip(paths, sizes, strict=True):
            if size != path.stat().st_size:
                problem = "cannot see" if size is None else "has another version of"
                raise ValueError(
                    f"worker {worker} {problem} {path}; every worker needs the files at the same paths"
                )
