"""Run ranges of work on threads of our own, each with one BLAS thread.

That beats threaded BLAS on blocks, because the copies and sums between the products run in parallel too.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from itertools import pairwise
from typing import Any

from threadpoolctl import ThreadpoolController

# Starting a thread takes about as long as this many multiplications.
WORK_PER_THREAD = 40_000_000
# BLAS's threads are faster than ours below this many for each entry of our private results.
RESULT_COST = 900
# Past this many entries in all, the threads' private results cost more memory than their speed is worth.
PRIVATE_ENTRIES = 32_000_000
# Lengths that are multiples of this fill the tiles of a BLAS kernel.
ROUND_LENGTH = 32
# The environment variables that limit our threads where threadpoolctl sees no BLAS.
THREAD_LIMIT_VARIABLES = ("VECLIB_MAXIMUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@cache
def _find_openmp_pools() -> list[Any]:
    return ThreadpoolController().select(user_api="openmp").lib_controllers


@cache
def _make_ownership_scope() -> AbstractContextManager[object]:
    """Return a reusable limiter of no library, whose exit releases the calling thread's claim on OpenBLAS.

    `set_num_threads` claims OpenBLAS, and threadpoolctl then ignores every other thread. It releases the
    claim when the thread's outermost limiter exits, so an enclosing `threadpool_limits` keeps its own.
    """
    return _blas().select().limit()


def _count_allowed_cores() -> int:
    """Return the cores of this process, capped by every limit that can be read without a BLAS controller.

    `threadpool_limits(n)` shows in the OpenMP runtime that scikit-learn loads.
    """
    # OMP_NUM_THREADS may list one value for each nesting level.
    values = [os.environ.get(name, "").partition(",")[0].strip() for name in THREAD_LIMIT_VARIABLES]
    limits = [int(value) for value in values if value.isdecimal()]
    limits += [pool.num_threads for pool in _find_openmp_pools()]
    return min(filter(None, [os.process_cpu_count(), *limits]), default=1)


@cache
def has_small_kernels() -> bool:
    """Whether BLAS multiplies small matrices without first copying them, as OpenBLAS does with AVX-512."""
    kernels = {pool.get("architecture") for pool in _blas().info()}
    return bool(kernels) and kernels <= {"SkylakeX", "Cooperlake", "SapphireRapids"}


def _limit_to_one(pools: list[Any], restoring: ExitStack) -> int:
    """The fewest threads that any had. threadpoolctl's own `limit` takes as long as a small eigenproblem."""
    counts = [pool.num_threads or 1 for pool in pools]
    restoring.enter_context(_make_ownership_scope())
    for pool, count in zip(pools, counts, strict=True):
        pool.set_num_threads(1)
        restoring.callback(pool.set_num_threads, count)
    return min(counts, default=1)


class _Loan:
    """OpenBLAS has one limit for the whole process, and only the thread that lowered it may restore it.

    So the first borrower does both. Those who come meanwhile learn the limit that it found.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.limits = ExitStack()
        self.threads: int | None = None

    @contextmanager
    def __call__(self) -> Iterator[int]:
        with self.lock:
            is_first = self.threads is None
            threads = self.threads = self.threads or _limit_to_one(_blas().lib_controllers, self.limits)
        try:
            yield threads
        finally:
            if is_first:
                with self.lock:
                    self.threads = None
                    self.limits.close()

    def forget_borrowers(self) -> None:
        """A forked child has none of the threads that held the loan."""
        self.lock, self.threads = threading.Lock(), None
        self.limits.close()


borrow_blas_threads = _Loan()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=borrow_blas_threads.forget_borrowers)


_alone = ContextVar("alone", default=False)


@contextmanager
def _marked_alone() -> Iterator[None]:
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


@contextmanager
def on_one_thread() -> Iterator[None]:
    """For a task that a scheduler already runs beside others."""
    with _marked_alone(), borrow_blas_threads():
        yield


_team: ContextVar[tuple[int, ThreadPoolExecutor] | None] = ContextVar("team", default=None)


@contextmanager
def own_threads() -> Iterator[tuple[int, ThreadPoolExecutor]]:
    """As many threads as BLAS had, or as allowed cores if it is unknown, and a pool of all but the caller.

    Around many short passes it saves starting threads for each, and idle BLAS threads do not spin between.
    """
    if (team := _team.get()) is not None:
        yield team
        return
    with borrow_blas_threads() as blas_threads:
        threads = blas_threads if _blas().lib_controllers else _count_allowed_cores()
        with ThreadPoolExecutor(max(threads - 1, 1)) as pool:
            token = _team.set((threads, pool))
            try:
                yield threads, pool
            finally:
                _team.reset(token)


def threads_for(work: float) -> AbstractContextManager[object]:
    """Our own threads throughout, if a pass of this `work` would use them.

    A small product before the pass would wake BLAS's threads, which spin through it and halve its speed.
    """
    return own_threads() if work >= 2 * WORK_PER_THREAD else nullcontext()


def has_own_threads() -> bool:
    return _team.get() is not None


def map_ranges[T](step: Callable[[slice], T], length: int, work: float, result_size: int = 0) -> list[T]:
    """Apply `step` to consecutive ranges that cover `length`, on no more threads than BLAS may use.

    `work` is the rough count of multiplications in all, and `result_size` the entries that each step holds.
    """
    worthwhile = min(length, int(work // WORK_PER_THREAD))
    if worthwhile > 1 and not _alone.get():
        private = PRIVATE_ENTRIES if has_own_threads() else min(PRIVATE_ENTRIES, work / RESULT_COST)
        with own_threads() as (threads, pool):
            count = min(threads, worthwhile)
            if count > 1 and count * result_size <= private:
                edges = [length * i // count for i in range(count + 1)]
                first, *others = (slice(*pair) for pair in pairwise(edges))
                pending = pool.map(partial(_on_worker, step), others)
                return [_by_itself(step, first), *pending]
    return [step(slice(0, length))]


def _on_worker[T](step: Callable[[slice], T], span: slice) -> T:
    # These libraries keep a limit for each thread, so a new thread starts without ours.
    with _blas().select(internal_api="mkl", threading_layer="openmp").limit(limits=1):
        return _by_itself(step, span)


def _by_itself[T](step: Callable[[slice], T], span: slice) -> T:
    """The other threads are busy, so a step starts no more."""
    with _marked_alone():
        return step(span)


def pieces(span: slice, size: int) -> Iterator[slice]:
    """Cut a range into pieces of at most `size`. All but the last have one round length."""
    size = max(size - size % ROUND_LENGTH if size > ROUND_LENGTH else size, 1)
    for start in range(span.start, span.stop, size):
        yield slice(start, min(start + size, span.stop))
