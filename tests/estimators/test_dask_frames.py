"""Dask frames whose y, weights and groups are their own columns."""

import itertools

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn import cross_decomposition
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, cross_val_predict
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
from tests.reference import assert_close, related

X, Y = related(360, 5, 2)
FEATURES, RESPONSES = list("abcde"), ["u", "v"]
FRAME = pd.DataFrame(np.c_[X, Y], columns=FEATURES + RESPONSES).assign(
    kind=np.array(["low", "middle", "top"])[np.digitize(Y[:, 0], np.quantile(Y[:, 0], [0.3, 0.7]))],
    weight=np.arange(360) % 4 / 2,
    lot=[f"lot {number}" for number in np.random.default_rng(0).integers(0, 6, 360)],
    row=np.arange(360),
)
MODELS = [
    PCA(3),
    Whitening(),
    LinearDiscriminantAnalysis(),
    CCA(),
    PLSSVD(),
    PLSRegression(3),
    PLSRegressionCV(4, cv=3),
]


def select_all(table):
    return table


def filter_rows(table):
    """Leaves two partitions empty, and the others uneven."""
    return table[(table.a > 2) & ((table.row < 40) | (table.row >= 120))]


SEEDS = itertools.count()


def permute_rows(partition):
    return partition.sample(frac=1, random_state=next(SEEDS))


def make_reshuffled_table():
    """Like a Dask shuffle, each computation of a partition gives another row order."""
    return dd.from_pandas(FRAME, npartitions=4).map_partitions(permute_rows, meta=FRAME[:0])


@pytest.fixture(scope="module")
def parquet_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("table")
    dd.from_pandas(FRAME, npartitions=9).to_parquet(directory)
    return directory


@pytest.mark.parametrize("select", [select_all, filter_rows])
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_parquet_columns_match_in_memory_results(parquet_directory, model, select):
    table, frame = select(dd.read_parquet(parquet_directory)), select(FRAME)
    target = "kind" if isinstance(model, LinearDiscriminantAnalysis) else RESPONSES
    actual, expected = (
        clone(model).fit(data[FEATURES], data[target], sample_weight=data.weight) for data in (table, frame)
    )
    scores = actual.transform(table[FEATURES])
    assert scores.npartitions == table.npartitions
    assert_close(scores.compute(), expected.transform(frame[FEATURES]))
    if hasattr(model, "predict"):
        predictions = actual.predict(table[FEATURES]).compute()
        compare = np.testing.assert_array_equal if target == "kind" else assert_close
        compare(predictions, expected.predict(frame[FEATURES]))
        assert_close(
            actual.score(table[FEATURES], table[target], table.weight),
            expected.score(frame[FEATURES], frame[target], frame.weight),
        )


def test_fused_parquet_partitions_pair_with_in_memory_target(parquet_directory):
    features = dd.read_parquet(parquet_directory)[["a", "b"]] + 1
    assert len(features.to_delayed()) < features.npartitions
    expected = np.linalg.lstsq(np.c_[X[:, :2], np.ones(360)], FRAME.u)[0]
    assert_close(PLSRegression(2).fit(features, FRAME.u).coef_[0], expected[:2])
    assert_close(KernelPCA(2).fit(features).eigenvalues_, np.linalg.eigvalsh(np.cov(X[:, :2].T))[::-1] * 359)


@pytest.mark.parametrize(
    "make_table",
    [make_reshuffled_table, lambda: dd.from_pandas(FRAME, npartitions=6).shuffle("lot")],
    ids=["reshuffled", "shuffle"],
)
def test_rows_stay_paired_when_row_order_varies(make_table):
    table, design, roots = make_table(), np.c_[X, np.ones(360)], np.sqrt(FRAME.weight.to_numpy())
    fitted = design @ np.linalg.lstsq(design * roots[:, None], Y[:, 0] * roots)[0]
    model = PLSRegression(5).fit(table[FEATURES], table.u, sample_weight=table.weight)
    assert_close(model.predict(FRAME[FEATURES]), fitted)
    assert_close(model.score(table[FEATURES], table.u), 1 - np.mean((Y[:, 0] - fitted) ** 2) / Y[:, 0].var())
    pipeline = make_pipeline(PCA(), PLSRegression(5)).fit(table[FEATURES], table.u)
    assert_close(pipeline.predict(FRAME[FEATURES]), design @ np.linalg.lstsq(design, Y[:, 0])[0])


@pytest.mark.parametrize("cv", [6, GroupKFold(6), LeaveOneGroupOut()], ids=str)
@pytest.mark.parametrize("source", ["parquet", "reshuffled"])
def test_lazy_groups_are_held_out_whole(parquet_directory, source, cv):
    table = dd.read_parquet(parquet_directory) if source == "parquet" else make_reshuffled_table()
    reference = cross_decomposition.PLSRegression(2)
    expected = cross_val_predict(reference, X, Y[:, 0], groups=FRAME.lot, cv=LeaveOneGroupOut())
    model = PLSRegressionCV(2, cv=cv).fit(table[FEATURES], table.u, groups=table.lot)
    assert_close(model.rmse_[1, 0], np.sqrt(np.mean((expected - Y[:, 0]) ** 2)))
    actual = model.cross_val_predict(table[FEATURES], table.u, groups=table.lot, n_components=2)
    assert_close(np.sort(actual), np.sort(expected))


def split_frame(frame, edges):
    partitions = [dask.delayed(frame[start:stop]) for start, stop in itertools.pairwise(edges)]
    return dd.from_delayed(partitions, meta=frame[:0])


@pytest.mark.parametrize("x_edges", [(0, 100, 200, 360), (0, 0, 120, 360)])
def test_equal_partition_counts_with_other_boundaries_are_realigned(x_edges):
    features, responses = split_frame(FRAME[FEATURES], x_edges), split_frame(FRAME.u, (0, 120, 220, 360))
    expected = np.linalg.lstsq(np.c_[X, np.ones(360)], Y[:, 0])[0]
    assert_close(PLSRegression(5).fit(features, responses).coef_[0], expected[:5])


def test_target_rows_beside_an_empty_partition_are_not_ignored():
    features = split_frame(FRAME[FEATURES], (0, 0, 100, 200))
    with pytest.raises(ValueError, match="X has 200 rows and y has 250"):
        PLSRegression().fit(features, split_frame(FRAME.u, (0, 50, 150, 250)))


def test_columns_of_one_array_are_read_once():
    reads = []
    data = da.from_array(np.c_[X, Y], (120, -1)).map_blocks(
        lambda block: reads.append(1) or block, meta=X[:0]
    )
    PLSRegression().fit(data[:, :5], data[:, 5:])
    assert len(reads) == 3


def test_score_rejects_reordered_lazy_responses(parquet_directory):
    table = dd.read_parquet(parquet_directory)
    model = PLSRegression().fit(FRAME[FEATURES], FRAME[RESPONSES])
    for features in (table[FEATURES], FRAME[FEATURES]):
        with pytest.raises(ValueError, match="another order"):
            model.score(features, table[["v", "u"]])
