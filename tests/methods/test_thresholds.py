"""What counts as constant, null or undefined follows the data, and no fixed floor."""

import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_digits

from eigenspace import PCA, KernelPCA, PLSRegression, PLSRegressionCV, Whitening, load
from eigenspace import LinearDiscriminantAnalysis as LDA
from eigenspace.cli import main
from eigenspace.core.decomposition import ROUTES
from tests.reference import assert_close, centered, plain_pca, related


@given(
    st.integers(0, 999),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from([1, 5e6, 2.0**30 - 2000, 1e-25]),
    st.sampled_from(["uniform", "one row"]),
    st.sampled_from([*ROUTES, "sparse", "stream"]),
)
def test_a_column_that_spans_ten_spacings_is_not_constant(seed, dtype, offset, pattern, path):
    rng = np.random.default_rng(seed)
    steps = rng.permutation(np.arange(200) % 11 if pattern == "uniform" else 10 * (np.arange(200) == 0))
    X = np.c_[steps, rng.normal(size=(200, 2))]
    stored = (X * [np.spacing(dtype(offset)), 1, 1] + [dtype(offset), 0, 0]).astype(dtype)
    model = PCA(scale=True, svd_solver=path if path in ROUTES else "auto")
    if path == "stream":
        for block in np.array_split(stored, 40):
            model.partial_fit(block)
    else:
        model.fit(sparse.csr_array(stored) if path == "sparse" else stored)
    assert_allclose(model.explained_variance_, np.linalg.eigvalsh(np.corrcoef(X.T))[::-1], rtol=1e-3)


def test_a_saved_stream_remembers_that_a_column_varies(tmp_path):
    X = np.c_[5e6 + 6 * (np.arange(200) == 7), np.arange(200) % 3].astype(np.float32)
    PCA().partial_fit(X).save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").partial_fit(X[100:]).n_components_ == 2


def test_a_sum_of_shares_is_constant():
    shares = np.random.default_rng(0).dirichlet(np.ones(6), 5000).astype(np.float32)
    assert PCA(scale=True).fit(np.c_[shares[:, :2], shares.sum(axis=1)]).n_components_ == 2


def make_events(noise=1.0, span=3e6):
    """Return (start, end, other), the equivalent (start, duration, other), and the classes."""
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    start, other = 1.7e9 + rng.integers(span, size=300), rng.normal(size=300) + 0.5 * labels
    end = start + 10 + 4 * labels + noise * rng.normal(size=300)
    return np.c_[start, end, other], np.c_[start, end - start, other], labels


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: da.from_array(X, (70, -1))])
def test_lda_and_least_squares_of_end_times_equal_those_of_durations(form):
    times, durations, labels = make_events()
    assert_allclose(
        LDA().fit(form(times), labels).eigenvalues_, LDA().fit(durations, labels).eigenvalues_, 1e-6
    )
    A = centered(durations)
    expected = A @ np.linalg.lstsq(A, labels)[0] + labels.mean()
    assert_close(PLSRegression(3).fit(form(times), labels).predict(times), expected, 1e-6)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_lda_classifies_by_a_small_difference_of_large_columns(noise, method):
    times, durations, labels = make_events(noise)
    actual = getattr(LDA(), method)(times, labels).predict(times)
    assert (actual == (LDA().fit(durations, labels).predict(durations) if noise else labels)).all()


@pytest.mark.parametrize(("dtype", "method", "gap"), [("f4", "fit", 1e3), ("f8", "partial_fit", 1e5)])
def test_lda_keeps_a_weak_perfect_separation_beside_a_strong_one(dtype, method, gap):
    labels, X = np.arange(600) % 3, related(600, 3, 1)[0]
    X = np.c_[X, X[:, 0] + gap * (labels == 0), X[:, 1] + (labels == 1)].astype(dtype)
    assert getattr(LDA(), method)(X, labels).score(X, labels) == 1


@pytest.mark.parametrize("cv", [5, 40, "loo"])
@pytest.mark.parametrize("form", [np.asarray, lambda X: da.from_array(X, (70, -1))])
def test_pls_cross_validation_sees_a_direction_that_moments_do_not_resolve(cv, form):
    times, durations, labels = (values[:80] for values in make_events(span=3e8))
    model, expected = (
        PLSRegressionCV(cv=cv).fit(form(times), labels),
        PLSRegressionCV(cv=cv).fit(durations, labels),
    )
    assert model.n_components_ == 3
    assert_allclose(model.rmse_[2], expected.rmse_[2], rtol=1e-6)
    held_out = expected.cross_val_predict(durations, labels, n_components=3)
    assert_close(model.cross_val_predict(times, labels), held_out, 1e-6)


@pytest.mark.parametrize(
    ("command", "key"), [("lda --label y", "cv_accuracy"), ("pls --y y -k 3", "cv_rmse")]
)
def test_commands_cross_validate_end_times_as_durations(command, key, tmp_path, capsys):
    *tables, labels = make_events(span=3e8)
    results, (name, *flags) = [], command.split()
    for X in tables:
        pd.DataFrame(X, columns=list("abc")).assign(y=labels).to_csv(tmp_path / "events.csv", index=False)
        assert main([name, str(tmp_path / "events.csv"), *flags, "--cv", "5", "--json"]) == 0
        results.append(json.loads(capsys.readouterr().out)[key])
    assert_allclose(*results, rtol=1e-6)


def test_wide_lda_keeps_near_classes_apart_beside_a_distant_one():
    rng, labels = np.random.default_rng(0), np.arange(30) % 3
    X = rng.normal(size=(30, 60)) + 2 * rng.normal(size=(3, 60))[labels]
    X[labels == 0, 0] += 1e9
    assert LDA().fit(X, labels).score(X, labels) == 1


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(("n", "is_shrunk"), [(12, True), (13, False)])
def test_lda_shrinks_by_default_where_the_within_scatter_lacks_degrees_of_freedom(method, n, is_shrunk):
    X, labels = np.c_[related(n, 10, 1)[0], np.ones((n, 5))], np.arange(n) % 3
    expected = LDA(shrinkage="auto").fit(X, labels).shrinkage_ if is_shrunk else 0
    assert getattr(LDA(), method)(X, labels).shrinkage_ == pytest.approx(expected)
    assert LDA(shrinkage=0).fit(X, labels).shrinkage_ == 0


def test_default_lda_learns_digits_from_few_rows():
    X, labels = load_digits(return_X_y=True)
    assert LDA().fit(X[200:255], labels[200:255]).score(X[300:], labels[300:]) > 0.6


@pytest.mark.parametrize("solver", ["auto", "dense", "krylov"])
def test_linear_kernel_keeps_a_small_column_beside_a_large_offset(solver):
    X = (np.random.default_rng(0).normal(size=(60, 2)) * [100, 0.05] + [1e6, 0]).astype(np.float32)
    assert_allclose(KernelPCA(eigen_solver=solver).fit(X).eigenvalues_ / 59, plain_pca(X)[0], rtol=1e-3)


def make_residue(dtype):
    X = related(80, 6, 1)[0]
    X[:, [1, 4]] *= [1e-30, np.finfo(dtype).eps / 4]
    return pd.DataFrame(X.astype(dtype), columns=list("abcdef"))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("model", "width"),
    [(Whitening(), 6), (Whitening("pca"), 4), (Whitening("pca", n_components=6), 6), (PCA(whiten=True), 4)],
    ids=str,
)
def test_unscaled_whitening_maps_residue_to_zero_and_names_its_columns(model, width, dtype):
    X = make_residue(dtype)
    with pytest.warns(UserWarning, match='"b", "e".*-cor'):
        scores = model.fit_transform(X)
    assert_close(np.linalg.eigvalsh(np.cov(scores.T))[::-1], np.arange(width) < 4, 1e-4)
    assert_close(model.transform(X + np.finfo(dtype).eps), scores, 1e-4)


def test_a_float64_copy_keeps_the_residue_of_float32():
    X = make_residue(np.float32).astype(float)
    with pytest.warns(UserWarning, match="rounding error") as records:
        assert Whitening().fit(X).n_components_ == 4
    assert records[0].filename == __file__
    assert Whitening().fit(X.drop(columns="b")).n_components_ == 5


def test_a_column_of_residue_leaves_columns_in_other_units_alone():
    X = related(80, 4, 1)[0] * [1e7, 1, 0.1, 1e-17]
    with pytest.warns(UserWarning, match=r"column\(s\) 3 "):
        assert_close(Whitening().fit_transform(X).std(axis=0, ddof=1), [1, 1, 1, 0])


@pytest.mark.parametrize("model", [Whitening("zca-cor"), PCA(whiten=True, scale=True)], ids=str)
def test_scaled_whitening_keeps_columns_in_tiny_units(model):
    assert_close(np.cov(model.fit_transform(make_residue(np.float64)).T), np.eye(6))


@pytest.mark.parametrize("solver", ["auto", "krylov"])
@pytest.mark.parametrize("normalize", [False, True])
def test_constant_columns_do_not_change_varimax(solver, normalize):
    X = related(200, 60, 1)[0] * np.geomspace(1, 0.1, 60)
    padded = PCA(3, svd_solver=solver).fit(np.c_[X, np.full((200, 30), 7)]).varimax(normalize=normalize)
    assert_close(padded.loadings[:60], PCA(3).fit(X).varimax(normalize=normalize).loadings, 1e-3)
    assert not padded.loadings[60:].any()
