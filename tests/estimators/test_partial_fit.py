import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from eigenspace import (
    CCA,
    PCA,
    PLSSVD,
    LinearDiscriminantAnalysis,
    PLSRegression,
    Whitening,
)
from tests.reference import assert_close, plain_pca, with_spreads

X = with_spreads(60, np.linspace(2, 1, 8)) + 30
WEIGHTS = np.arange(60) % 3
Y = np.arange(60) // 16
MODELS = [
    PCA(3),
    PCA(scale=True, center=False),
    PCA(0.6, whiten=True),
    Whitening(),
    Whitening("cholesky"),
    LinearDiscriminantAnalysis(shrinkage="auto"),
    CCA(1),
    PLSSVD(1),
    PLSRegression(3),
]


def fed(model, blocks):
    for block in blocks:
        model.partial_fit(block)
    return model


@given(st.sampled_from(MODELS), st.sets(st.integers(1, 59), max_size=20))
def test_any_blocks_give_one_fit_whether_streamed_or_merged(model, cuts):
    streamed, shards = clone(model), []
    for rows in np.split(np.arange(60), sorted(cuts)):
        streamed.partial_fit(X[rows], Y[rows], sample_weight=WEIGHTS[rows])
        shards.append(clone(model).partial_fit(X[rows], Y[rows], sample_weight=WEIGHTS[rows]))
    merged = shards.pop()
    for shard in shards:
        merged = merged.merge(shard)
    whole = clone(model).fit_transform(X, Y, sample_weight=WEIGHTS)
    assert_close(streamed.transform(X), whole, 1e-8)
    assert_close(merged.transform(X), whole, 1e-8)
    assert merged.n_samples_ == 40


def test_one_row_at_a_time_finds_the_rank():
    data = with_spreads(2000, [3, 2, 1], 5) + 1e6
    assert_close(fed(PCA(), data[:, None]).explained_variance_, [9, 4, 1])


def test_single_precision_blocks_with_a_drifting_offset_lose_nothing():
    data = (with_spreads(3000, [4, 2, 0.1]) + 3e4).astype(np.float32)
    model = fed(PCA(), np.split(data[data[:, 0].argsort()], 150))
    assert model.components_.dtype == np.float32
    np.testing.assert_allclose(model.explained_variance_, plain_pca(data)[0], rtol=1e-6)


def test_variances_are_accurate_down_to_a_billionth_of_the_largest():
    spreads = np.geomspace(1, 1e-9**0.5, 6)
    model = fed(PCA(), np.split(with_spreads(4000, spreads) + 2, 8))
    np.testing.assert_allclose(model.explained_variance_, spreads**2, rtol=1e-6)


def test_using_pickling_or_merging_a_model_does_not_disturb_the_stream():
    model = PCA(2).partial_fit(X[:30])
    assert_close(model.mean_, X[:30].mean(axis=0))
    model.merge(PCA(2).partial_fit(X[:5] + 9))
    assert_close(pickle.loads(pickle.dumps(model)).partial_fit(X[30:]).components_, PCA(2).fit(X).components_)


def test_a_refused_block_leaves_the_stream_as_it_was():
    model = PCA(2).partial_fit(X[:30])
    for bad in (X[30:] * np.nan, X[30:, :3]):
        with pytest.raises(ValueError, match=r"missing value|3 features"):
            model.partial_fit(bad)
    assert_close(model.partial_fit(X[30:]).components_, PCA(2).fit(X).components_)


def test_a_model_from_fit_never_starts_afresh_in_silence():
    fitted, streamed = PCA().fit(X), PCA().partial_fit(X)
    for call in (
        lambda: fitted.partial_fit(X),
        lambda: fitted.merge(streamed),
        lambda: streamed.merge(fitted),
    ):
        with pytest.raises(ValueError, match="use `partial_fit` for every block"):
            call()


def test_only_like_models_merge():
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    model = PCA(2).partial_fit(frame)
    for other, message in (
        (Whitening().partial_fit(frame), "a PCA with a Whitening"),
        (PCA(3).partial_fit(frame), "`n_components`: 2 and 3"),
        (PCA(2).partial_fit(frame.iloc[:, ::-1]), "another order"),
    ):
        with pytest.raises(ValueError, match=message):
            model.merge(other)


def test_moments_too_large_to_solve_are_refused_at_once():
    with pytest.raises(ValueError, match="40,000 × 40,000"):
        PCA(1).partial_fit(np.ones((2, 40_000)))
