import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.linalg import null_space
from scipy.special import softmax
from sklearn import discriminant_analysis
from sklearn.covariance import oas
from sklearn.datasets import load_iris

from eigenspace import LinearDiscriminantAnalysis as LDA
from eigenspace.core.backend import as_matrix
from eigenspace.core.rows import Rows
from eigenspace.methods import lda
from eigenspace.methods.lda_left_out import left_out_classes
from tests.reference import assert_close, assert_close_up_to_sign, peak_bytes, with_spreads


def classes(counts, p, apart=1.0, seed=0):
    rng, y = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    noise = rng.normal(size=(len(y), p)) + rng.normal(size=(len(y), 1))
    return noise + apart * rng.normal(size=(len(counts), p))[y], y


def means_and_residuals(X, y):
    means = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
    return means, X - means[y]


def bayes(X, y, new, priors=None, shrinkage=0):
    means, residuals = means_and_residuals(X, y)
    within = residuals.T @ residuals / len(X)
    within = (1 - shrinkage) * within + shrinkage * np.diag(within.diagonal())
    gaps = new[:, None] - means
    distances = np.einsum("ngp,pq,ngq->ng", gaps, np.linalg.inv(within), gaps)
    return softmax(np.log(np.bincount(y) if priors is None else priors) - distances / 2, axis=1)


X, y = classes([30, 50, 1, 20], 5)


@pytest.mark.parametrize("priors", [None, [0.1, 0.2, 0.3, 0.4]])
def test_discriminants_solve_the_generalised_eigenproblem(priors):
    model, (means, residuals) = LDA(priors=priors).fit(X, y), means_and_residuals(X, y)
    gaps, within = means - model.priors_ @ means, residuals.T @ residuals / len(X)
    W = model.scalings_
    assert_close(gaps.T * model.priors_ @ gaps @ W, within @ W * model.eigenvalues_)
    assert_close(W.T @ within @ W, np.eye(3))
    assert_close(model.transform(X), (X - model.priors_ @ means) @ W)
    assert_close(model.loadings_, np.corrcoef(residuals.T, (residuals @ W).T)[:5, 5:])
    assert_close(model.predict_proba(X), bayes(X, y, X, priors))
    assert (W[np.abs(W).argmax(axis=0), range(3)] > 0).all()


@pytest.mark.parametrize("labels", [y, y > 0], ids=["four classes", "two"])
def test_attributes_mean_what_they_do_in_scikit_learn(labels):
    ours, theirs = LDA().fit(X, labels), discriminant_analysis.LinearDiscriminantAnalysis().fit(X, labels)
    for name in ("means_", "priors_", "explained_variance_ratio_"):
        assert_close(getattr(ours, name), getattr(theirs, name))
    linear = (X @ ours.coef_.T + ours.intercept_).squeeze()
    assert_close(ours.decision_function(X), linear)
    assert ours.decision_function(X).shape == theirs.decision_function(X).shape


def test_iris_has_fishers_three_errors_and_his_shares():
    iris, species = load_iris(return_X_y=True)
    model = LDA(n_components=1).fit(iris, species)
    assert np.flatnonzero(model.predict(iris) != species).tolist() == [70, 83, 133]
    assert model.explained_variance_ratio_.round(4).tolist() == [0.9912]


@given(st.lists(st.integers(-150, 150), min_size=5, max_size=5), st.sampled_from([None, 0.3, "auto"]))
def test_the_units_of_the_columns_change_nothing(exponents, shrinkage):
    data = (X + 100) * 10.0 ** np.array(exponents)
    model, plain = LDA(shrinkage=shrinkage).fit(data, y), LDA(shrinkage=shrinkage).fit(X, y)
    assert_close(model.predict_proba(data), plain.predict_proba(X))
    assert_close_up_to_sign(model.transform(data), plain.transform(X))


@pytest.mark.parametrize("p", [6, 90], ids=["tall", "wide"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shrinkage", [0.4, 1, "auto"])
def test_shrinkage_pulls_the_correlations_towards_zero(p, form, shrinkage):
    data, labels = classes([9, 12, 15], p, apart=0.2)
    weights, new = np.arange(36) % 3, classes([5, 5], p, apart=0.2, seed=1)[0]
    model = LDA(shrinkage=shrinkage).fit(form(data), labels, sample_weight=weights)
    data, labels = np.repeat(data, weights, axis=0), np.repeat(labels, weights)
    residuals = means_and_residuals(data, labels)[1]
    # These n − g rows have the same scatter as the residuals, and no means to estimate.
    contrasts = null_space(np.eye(3)[labels].T).T @ (residuals / residuals.std(axis=0))
    expected = oas(contrasts, assume_centered=True)[1] if shrinkage == "auto" else shrinkage
    assert_close(model.shrinkage_, expected)
    assert_close(model.predict_proba(form(new)), bayes(data, labels, new, shrinkage=expected))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_constant_and_redundant_columns_change_nothing(dtype):
    data = np.column_stack([X, np.full(len(X), 0.1), X[:, 0] - 3 * X[:, 1] + 500]).astype(dtype)
    assert_close(
        LDA().fit(data, y).predict_proba(data), bayes(X, y, X), 1e-4 if dtype is np.float32 else 1e-8
    )


@pytest.mark.parametrize("is_oblique", [False, True])
def test_a_direction_without_spread_within_classes_separates_and_spoils_nothing(is_oblique):
    data, labels = classes([40, 40, 40], 3, apart=0.5)
    marked = np.column_stack([data, (labels == 0) + is_oblique * data[:, 0]])
    posterior = LDA().fit(marked, labels).predict_proba(marked)
    assert (posterior[:, 0] == (labels == 0)).all()
    plain = bayes(data, labels, data)[40:, 1:]
    assert_close(posterior[40:, 1:], plain / plain.sum(axis=1, keepdims=True), 1e-6)


def test_a_distant_class_does_not_blur_the_near_ones():
    data = X + 1e8 * (y == 0)[:, None]
    model = LDA().fit(data, y)
    assert_close(model.predict_proba(data), bayes(data, y, data), 1e-6)
    assert np.isfinite(model.predict_log_proba(X * 1e6)).all()


def test_means_on_a_line_have_one_discriminant_and_a_count_is_still_honoured():
    data = np.vstack([with_spreads(20, [2, 1, 1]) + step * np.array([1, 2, 3]) for step in range(3)])
    labels = np.repeat(range(3), 20)
    assert LDA().fit(data, labels).n_components_ == 1
    model = LDA(n_components=2).fit(data, labels)
    assert model.eigenvalues_[1] == 0
    assert not model.transform(data)[:, 1].any()


def test_wide_data_needs_no_square_matrix():
    data, labels = classes([20, 20, 20], 20_000)
    model = LDA()
    assert peak_bytes(lambda: model.fit(data, labels)) < 4 * data.nbytes
    assert model.score(data, labels) == 1


def test_one_row_per_class_gives_the_nearest_row():
    assert LDA().fit(X[:4], list("abcd")).predict(X[:4] + 0.01).tolist() == list("abcd")


@pytest.mark.parametrize(
    "names",
    [
        ["wren", "crow", "kite", "owl"],
        [0.5, -1.0, 2.25, 7.0],
        np.array(["2020", "2021", "2019", "2030"], "datetime64[D]"),
        np.array(["a", 1, "b", 2.5], dtype=object),
    ],
    ids=["text", "doses", "dates", "mixed"],
)
@pytest.mark.parametrize("container", [np.asarray, pd.Series, pd.Categorical])
def test_labels_may_be_of_any_kind(names, container):
    labels = np.asarray(names)[y]
    assert (
        LDA().fit(X, container(labels)).predict(X) == np.asarray(names)[bayes(X, y, X).argmax(axis=1)]
    ).all()


def test_shards_may_see_only_some_classes():
    labels = np.array(["wren", "crow", "kite", "albatross"])[y]
    shards = [LDA().partial_fit(X[rows], labels[rows]) for rows in np.array_split(np.arange(len(X)), 4)]
    merged = shards[3].merge(shards[0]).merge(shards[1].merge(shards[2]))
    assert merged.classes_.tolist() == ["albatross", "crow", "kite", "wren"]
    assert_close(merged.predict_proba(X), bayes(X, y, X)[:, ::-1][:, [0, 2, 1, 3]])
    with pytest.raises(ValueError, match="another type"):
        merged.partial_fit(X, y)


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({}, np.zeros(101), "one class"),
        ({}, y[1:], "101 rows and y has 100"),
        ({}, None, "requires y"),
        ({}, X[:, 0], "continuous"),
        ({}, [*"ab" * 50, None], "missing label in row 100"),
        ({}, [*"ab" * 50, np.nan], "missing label.* in row 100"),
        ({}, np.where(np.arange(101) == 7, np.nan, y), "missing label.* in row 7"),
        ({}, pd.Series([*"ab" * 50, pd.NA], name="kind"), '"kind" of y has a missing label'),
        ({}, pl.Series([*"ab" * 50, None]), "missing label in row 100"),
        ({"priors": [0.5, 0.5]}, y, "2 values for 4 classes"),
        ({"priors": [1, 1, 1, 1]}, y, "sum to 1"),
        ({"priors": [0.5, 0.6, -0.2, 0.1]}, y, "positive"),
        ({"n_components": 4}, y, "at most 3"),
        ({"shrinkage": 1.5}, y, "shrinkage"),
    ],
)
def test_bad_input_is_named(options, labels, message):
    with pytest.raises(ValueError, match=message):
        LDA(**options).fit(X, labels)


@given(
    st.integers(0, 999),
    st.integers(2, 90),
    st.sampled_from([None, 0.01, 0.5, 1.0, "auto"]),
    st.sampled_from(["plain", "constant", "repeated", "label"]),
)
def test_the_cholesky_short_cut_gives_what_the_principal_axes_give(seed, p, shrinkage, extra):
    data, labels = classes([25, 30, 20], p, seed=seed)
    column = {"plain": data[:, :0], "constant": np.ones(75), "repeated": data[:, 0], "label": labels}[extra]
    data = np.column_stack([data, column])
    quick = LDA(shrinkage=shrinkage).fit(data, labels)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lda, "_by_cholesky", lambda *_: None)
        careful = LDA(shrinkage=shrinkage).fit(data, labels)
    for name in ("eigenvalues_", "scalings_", "loadings_"):
        assert_close(getattr(quick, name), getattr(careful, name), 1e-8)


@given(st.integers(0, 999), st.integers(1, 12))
def test_leaving_each_row_out_in_closed_form_equals_refitting(seed, p):
    data, labels = classes([9, 14, 1, 6], p, apart=0.5, seed=seed)
    priors = np.array([0.1, 0.2, 0.3, 0.4])
    found = left_out_classes(Rows(as_matrix(data + 1e6), keys=labels, n_groups=4), priors)
    assert np.flatnonzero(found < 0).tolist() == [23]
    for row in np.flatnonzero(found >= 0):
        others = np.delete(data, row, axis=0), np.delete(labels, row)
        assert found[row] == bayes(*others, data[[row]], priors).argmax()
