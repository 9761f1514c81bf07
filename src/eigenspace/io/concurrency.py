"""Threaded iteration with a bounded number of results in memory."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import repeat
from operator import call

# Each thread holds a decoded photograph, so more of them cost memory.
IMAGE_THREADS = min(os.process_cpu_count() or 1, 8)


def prefetch[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Yield `items`, none of which may be None. A thread produces the next while the current one is used."""
    for item in run_in_threads(repeat(partial(next, items, None)), 1):
        if item is None:
            return
        yield item


def run_in_threads[Result](jobs: Iterable[Callable[[], Result]], n_threads: int) -> Iterator[Result]:
    """Yield the results of `jobs` in order."""
    with ThreadPoolExecutor(n_threads) as pool:
        yield from pool.map(call, jobs, buffersize=n_threads)
