import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from eigenspace import (
    CCA,
    PCA,
    PLSSVD,
    KernelPCA,
    LinearDiscriminantAnalysis,
    PLSRegression,
    PLSRegressionCV,
    Whitening,
)
from tests.reference import assert_close, related, with_spreads

X, Y = related(600, 8, 2)
# Sorted, so that most blocks see only some of the classes.
LABELS = np.array(["low", "middle", "top"])[np.arange(600) // 200]
X = X + (np.arange(600) // 200)[:, None] * np.arange(8) ** 2 / 20 + (LABELS == "middle")[:, None]
WEIGHTS = np.arange(600) % 4 / 2
LINEAR = [
    PCA(),
    PCA(3, scale=True, whiten=True),
    PCA(3, svd_solver="krylov", tol=1e-12),
    PCA(3, svd_solver="full"),
    PCA(3, svd_solver="gram_eigh"),
    PCA("parallel", missing="impute"),
    Whitening(),
    LinearDiscriminantAnalysis(),
    CCA(),
    PLSSVD(),
    PLSRegression(3),
    PLSRegressionCV(5, cv=4),
]
MODELS = [*LINEAR, KernelPCA(3), KernelPCA(3, kernel="rbf"), KernelPCA(3, kernel="rbf", n_landmarks=40)]


def target_of(model):
    return LABELS if isinstance(model, LinearDiscriminantAnalysis) else Y


def unknown(array):
    """The same blocks, of sizes that Dask does not know."""
    return array.map_blocks(
        np.copy, chunks=((np.nan,) * array.numblocks[0], *array.chunks[1:]), meta=array._meta
    )


LAYOUTS = {
    "even": lambda values: da.from_array(values, 250),
    "empty and single": lambda values: da.from_array(values, ((0, 1, 299, 0, 300), *values.shape[1:])),
    "by column": lambda values: da.from_array(values, (200, 3)[: values.ndim]),
    "unknown": lambda values: unknown(da.from_array(values, (200, 3)[: values.ndim])),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_any_blocks_give_the_result_in_memory(model, layout):
    lazy, y = LAYOUTS[layout], target_of(model)
    scores = clone(model).fit_transform(lazy(X), lazy(y))
    assert isinstance(scores, da.Array)
    assert_close(scores.compute(), clone(model).fit(X, y).transform(X))


@pytest.mark.parametrize("model", LINEAR, ids=str)
@pytest.mark.parametrize("cut", [np.asarray, lambda values: unknown(da.from_array(values, 130))])
def test_targets_and_weights_may_be_cut_otherwise(model, cut):
    y = target_of(model)
    fitted = clone(model).fit(LAYOUTS["unknown"](X), cut(y), sample_weight=cut(WEIGHTS))
    assert_close(fitted.transform(X), clone(model).fit(X, y, sample_weight=WEIGHTS).transform(X))


def test_frames_keep_their_names_and_predictions_are_lazy():
    frame = pd.DataFrame(X, columns=list("abcdefgh")).assign(kind=LABELS, yield_=Y[:, 0])
    lazy = dd.from_pandas(frame, npartitions=4)
    lazy, frame, columns = lazy[lazy.a > 3], frame[frame.a > 3], list("abcdefgh")
    for model, target in ((LinearDiscriminantAnalysis(), "kind"), (PLSRegressionCV(cv=3), "yield_")):
        fitted, plain = (
            clone(model).fit(lazy[columns], lazy[target]),
            model.fit(frame[columns], frame[target]),
        )
        assert (list(fitted.feature_names_in_), fitted.response_names_) == (columns, [target])
        assert isinstance(fitted.predict(lazy[columns]), da.Array)
        assert_close(fitted.score(lazy[columns], lazy[target]), plain.score(frame[columns], frame[target]))
        with pytest.raises(ValueError, match="another order"):
            fitted.predict(lazy[columns[::-1]])
    assert_close(
        fitted.transform(lazy[columns], lazy[target])[1], plain.transform(frame[columns], frame[target])[1]
    )


def counting(values, reads):
    return da.from_array(values, (200, -1)).map_blocks(
        lambda block: reads.append(1) or block, meta=values[:0]
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("model", [PCA(), PCA(2), *LINEAR[6:]], ids=str)
def test_a_fit_reads_once_and_a_transform_not_at_all(model, dtype):
    reads = []
    scores = clone(model).fit_transform(counting(X.astype(dtype), reads), target_of(model))
    assert (len(reads), scores.dtype) == (3, dtype)


def test_a_second_pass_keeps_the_smallest_components():
    spreads = 10.0 ** -np.arange(8)
    assert_close(
        PCA().fit(da.from_array(with_spreads(600, spreads), 100)).standard_deviations_ / spreads,
        np.ones(8),
        1e-7,
    )


@pytest.mark.parametrize("noise", [1, 1e-9])
@pytest.mark.parametrize(
    "cv", [7, "loo", KFold(5, shuffle=True, random_state=0), GroupKFold(3), TimeSeriesSplit(3)], ids=str
)
def test_folds_across_blocks_give_the_errors_in_memory(cv, noise):
    x, y = related(600, 8, 2, noise)
    groups = np.arange(600) % 50 if isinstance(cv, GroupKFold) else None
    lazy, plain = (PLSRegressionCV(cv=cv).fit(rows, y, groups) for rows in (da.from_array(x, 250), x))
    np.testing.assert_allclose(lazy.rmse_, plain.rmse_, rtol=1e-5 if noise < 1 else 1e-9)
    assert (lazy.n_components_, lazy.n_splits_) == (plain.n_components_, plain.n_splits_)


@pytest.mark.parametrize(
    "model", [PCA(3), Whitening(), PLSRegression(), LinearDiscriminantAnalysis(shrinkage=0.2)], ids=str
)
def test_wide_collections_need_no_square_matrix(model):
    wide, y = related(30, 40_000, 1)[0], np.arange(30) % 3
    assert_close(
        clone(model).fit(unknown(da.from_array(wide, (8, -1))), y).transform(wide),
        model.fit_transform(wide, y),
    )


def test_rows_too_wide_for_their_moments_take_the_krylov_route(monkeypatch):
    monkeypatch.setattr("eigenspace.core.decomposition.HELD_ENTRIES", 10)
    model = PCA(2).fit(da.from_array(X, 100))
    assert model.svd_solver_ == "krylov"
    assert_close(model.explained_variance_, PCA(2).fit(X).explained_variance_)


def test_sparse_rows_take_the_krylov_route_sooner_than_dense_rows(monkeypatch):
    monkeypatch.setattr("eigenspace.core.decomposition.MAX_SPARSE_HELD_ENTRIES", 10)
    blocks = da.from_array(X, (100, -1))
    dense_model, sparse_model = PCA(2).fit(blocks), PCA(2).fit(blocks.map_blocks(sparse.csr_array))
    assert (dense_model.svd_solver_, sparse_model.svd_solver_) == ("covariance_eigh", "krylov")
    assert_close(sparse_model.explained_variance_, dense_model.explained_variance_)


def test_sparse_blocks_partial_fits_and_pipelines_work():
    counts = np.random.default_rng(0).poisson(0.1, (600, 30)).astype(float)
    blocks = da.from_array(counts, (200, -1)).map_blocks(sparse.csr_array, meta=sparse.csr_array((0, 0)))
    assert_close(PCA(3).fit_transform(blocks).compute(), PCA(3).fit_transform(counts))
    stream = PCA(3).partial_fit(da.from_array(X[:300], 100)).partial_fit(X[300:])
    assert_close(stream.components_, PCA(3).fit(X).components_)
    steps = make_pipeline(PCA(4), LinearDiscriminantAnalysis())
    lazy = da.from_array(X, 250)
    assert (clone(steps).fit(lazy, LABELS).predict(lazy).compute() == steps.fit(X, LABELS).predict(X)).all()


def test_a_lazy_result_is_not_changed_by_a_later_fit():
    model = PCA(2).fit(X)
    expected, lazy = (
        model.inverse_transform(model.transform(X)),
        model.inverse_transform(model.transform(da.from_array(X, 100))),
    )
    model.fit(X[:50])
    assert_close(lazy.compute(), expected)


def test_a_bad_cell_is_named_by_its_row_or_its_block():
    bad = X.copy()
    bad[530, 2] = np.nan
    for attempt in (
        PCA().fit,
        lambda rows: PCA().fit(X).transform(rows).compute(),
        lambda rows: PLSRegressionCV().fit(rows, Y),
    ):
        with pytest.raises(ValueError, match=r"column 2 .* row 530"):
            attempt(da.from_array(bad, 250))
    with pytest.raises(ValueError, match=r"block 2 .* column 2 .* row 30"):
        PCA().fit(unknown(da.from_array(bad, 250)))


def test_no_rows_and_unequal_lengths_are_refused():
    lazy = da.from_array(X, 250)
    with pytest.raises(ValueError, match="no rows"):
        PCA().fit(lazy[lazy[:, 0] > 1e9])
    with pytest.raises(ValueError, match="600 rows and y has 599"):
        PLSRegression().fit(lazy, Y[1:])
    with pytest.raises(ValueError, match="table of rows and columns"):
        PCA().fit(lazy[:, 0])


@pytest.fixture(scope="module")
def client():
    """Its two workers have no nanny: closing a cluster while one replaces a dead worker can hang."""
    local = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with local, Client(local, set_as_default=False) as client:
        command = [sys.executable, "-m", "dask", "worker", local.scheduler_address]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            yield client
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_worker_processes_give_the_result_in_memory(client, model):
    with dask.config.set(scheduler=client):
        scores = clone(model).fit_transform(da.from_array(X, 150), target_of(model)).compute()
    assert_close(scores, clone(model).fit(X, target_of(model)).transform(X))


def test_a_fit_survives_a_worker_that_dies_halfway(client, tmp_path):
    def die_once(block, block_id):
        import os

        if block_id[0] == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    with dask.config.set(scheduler=client):
        model = PCA().fit(da.from_array(X, (100, -1)).map_blocks(die_once, meta=X[:0]))
    assert (tmp_path / "died").exists()
    assert_close(model.components_, PCA().fit(X).components_)
