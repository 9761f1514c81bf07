import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from eigenspace import PCA
from eigenspace.core import threads
from eigenspace.core.threads import borrow_blas_threads, map_ranges
from tests.reference import assert_close, with_spreads

pytestmark = pytest.mark.usefixtures("_threads_on_small_data")


def limits():
    return [pool["num_threads"] for pool in threadpool_info()]


def test_fits_on_several_threads_are_right_and_restore_the_limits():
    before = limits()
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda i: PCA().fit(with_spreads(3000, [i + 2, 1])), range(12)))
    assert_close([model.explained_variance_[0] for model in models], np.arange(2, 14) ** 2)
    assert limits() == before


def test_a_limit_that_the_user_set_is_kept():
    with threadpool_limits(1):
        assert map_ranges(lambda span: threading.current_thread(), 100, work=1e12) == [
            threading.current_thread()
        ]


def test_an_error_restores_the_limits():
    before = limits()
    with pytest.raises(ZeroDivisionError):
        map_ranges(lambda span: 1 / 0, 100, work=1e12)
    assert limits() == before


def top_variance(spread):
    return PCA().fit(with_spreads(3000, [spread, 1])).explained_variance_[0], limits()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_child_forked_during_a_fit_gets_its_threads_back():
    before, fork = limits(), multiprocessing.get_context("fork")
    results = fork.Queue()
    child = fork.Process(target=lambda: results.put(top_variance(3)), daemon=True)
    with borrow_blas_threads():
        child.start()
    variance, after = results.get(timeout=120)
    child.join()
    assert_close(variance, 9)
    assert after == before


def test_fits_in_joblib_workers_are_right():
    fits = (delayed(PCA().fit)(with_spreads(3000, [spread, 1])) for spread in (2, 3))
    assert_close([model.explained_variance_[0] for model in Parallel(2)(fits)], [4, 9])


@pytest.mark.parametrize(("n", "is_held"), [(300, False), (30_000, True)])
def test_blas_keeps_to_one_thread_between_long_passes(monkeypatch, n, is_held):
    monkeypatch.setattr("eigenspace.core.threads.WORK_PER_THREAD", 10_000_000)
    seen, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: seen.append(limits()) or eigh(matrix))
    with threadpool_limits(1, "blas"):
        single = limits()
    with threadpool_limits(2, "blas"):
        before = limits()
        PCA().fit(np.random.default_rng(0).normal(size=(n, 80)))
        assert (seen, limits()) == ([single if is_held else before], before)


def get_blas_limits():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def get_limits_under(limit):
    with threadpool_limits(limit, "blas"):
        return get_blas_limits()


requires_blas_controller = pytest.mark.skipif(not get_blas_limits(), reason="threadpoolctl sees no BLAS")


@requires_blas_controller
@pytest.mark.parametrize("source", ["dask", "other thread", "main thread"])
def test_threadpool_limits_work_in_every_thread_after_a_fit(source):
    X = with_spreads(3000, [2, 1])
    # The pool's thread stays alive, as threadpoolctl ignores the claim of a finished thread.
    with ThreadPoolExecutor(1) as pool:
        if source == "other thread":
            pool.submit(PCA().fit, X).result()
        else:
            PCA().fit(da.from_array(X, (500, 2)) if source == "dask" else X)
        if source == "main thread":
            actual = list(pool.map(get_limits_under, (1, 2)))
        else:
            actual = list(map(get_limits_under, (1, 2)))
    assert actual == [{1}, {2}]


@requires_blas_controller
def test_fit_keeps_the_claim_of_an_enclosing_threadpool_limits():
    before = get_blas_limits()
    with ThreadPoolExecutor(1) as pool, threadpool_limits(1, "blas"):
        PCA().fit(with_spreads(3000, [2, 1]))
        # Without the claim, this thread would take over OpenBLAS and block the restore on exit.
        pool.submit(threadpool_limits, 1, "blas").result()
    assert get_blas_limits() == before


@pytest.fixture
def _six_cores_without_blas_controller(monkeypatch):
    empty_controller = ThreadpoolController().select()
    monkeypatch.setattr(threads, "_blas", lambda: empty_controller)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 6)
    for name in ("VECLIB_MAXIMUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.usefixtures("_six_cores_without_blas_controller")
@pytest.mark.parametrize(
    ("environment", "threadpool_limit", "expected"),
    [
        ({}, 64, 6),
        ({}, 3, 3),
        ({"VECLIB_MAXIMUM_THREADS": "1"}, 64, 1),
        ({"OPENBLAS_NUM_THREADS": "4", "OMP_NUM_THREADS": "2,1"}, 64, 2),
        ({"VECLIB_MAXIMUM_THREADS": "0", "OMP_NUM_THREADS": "many"}, 64, 6),
    ],
    ids=str,
)
def test_unknown_blas_uses_all_cores_up_to_user_limit(monkeypatch, environment, threadpool_limit, expected):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with threadpool_limits(threadpool_limit):
        assert len(map_ranges(lambda span: span, 100, work=1e12)) == expected
