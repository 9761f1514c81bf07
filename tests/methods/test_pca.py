import pickle

import numpy as np
import pytest
from sklearn import decomposition
from sklearn.datasets import load_iris

from eigenspace import PCA
from tests.reference import assert_close, assert_close_up_to_sign, centered, plain_pca, with_spreads

X = with_spreads(80, [4, 3, 2, 1, 0.5]) + np.arange(5)


@pytest.mark.parametrize("ddof", [0, 1])
@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("scale", [True, False])
def test_components_are_orthonormal_eigenvectors_of_the_covariance(ddof, center, scale):
    model = PCA(center=center, scale=scale, ddof=ddof).fit(X)
    A = centered(X) if center else X
    if scale:
        A = A / np.sqrt((A**2).sum(axis=0) / (80 - ddof))
    axes = model.components_.T
    assert_close(A.T @ A / (80 - ddof) @ axes, axes * model.explained_variance_)
    assert_close(axes.T @ axes, np.eye(5))
    assert_close(model.singular_values_, np.linalg.svd(A, compute_uv=False))
    assert_close(model.explained_variance_, model.singular_values_**2 / (80 - ddof))
    assert_close(model.transform(X), ((X - model.mean_) / model.scale_) @ axes)
    assert_close(model.loadings_ @ model.loadings_.T, A.T @ A / (80 - ddof))


def test_the_mean_reconstruction_error_is_the_sum_of_the_dropped_eigenvalues():
    model = PCA(2, ddof=0).fit(X)
    errors = model.reconstruction_error(X)
    assert_close(errors.mean(), (4 + 1 + 0.25) * 79 / 80)
    assert_close(errors, ((X - model.inverse_transform(model.transform(X))) ** 2).sum(axis=1))


def test_a_tiny_reconstruction_error_does_not_cancel():
    data = with_spreads(50, [1e4, 1e-5])
    assert_close(PCA(1).fit(data).reconstruction_error(data).sum() / 49, 1e-10, 1e-5)


def test_iris_has_the_standard_deviations_that_r_prints():
    assert_close(
        np.sqrt(PCA().fit(load_iris().data).explained_variance_),
        [2.0562689, 0.4926162, 0.2796596, 0.1543862],
        5e-8,
    )


@pytest.mark.parametrize("whiten", [False, True])
def test_attributes_mean_what_they_do_in_scikit_learn(whiten):
    ours, theirs = PCA(3, whiten=whiten).fit(X), decomposition.PCA(3, whiten=whiten, svd_solver="full").fit(X)
    for name in ("components_", "explained_variance_ratio_", "singular_values_", "noise_variance_", "mean_"):
        assert_close(getattr(ours, name), getattr(theirs, name))
    assert_close(ours.cumulative_variance_ratio_, np.cumsum([16, 9, 4]) / 30.25)
    assert_close(ours.transform(X), theirs.transform(X))
    assert_close(ours.inverse_transform(X[:, :3]), theirs.inverse_transform(X[:, :3]))


@pytest.mark.parametrize(("dtype", "offset", "tol"), [(np.float32, 3e4, 1e-5), (np.float64, 2e12, 1e-10)])
@pytest.mark.parametrize("n", [300, 20_000])
def test_a_large_offset_changes_nothing(dtype, offset, tol, n):
    data = (with_spreads(n, [4, 2, 1]) + offset).astype(dtype)
    model, (variances, axes) = PCA().fit(data), plain_pca(data)
    np.testing.assert_allclose(model.explained_variance_, variances, rtol=tol)
    assert_close_up_to_sign(model.transform(data), centered(data) @ axes.T, 1e-4)


def test_the_default_keeps_the_rank_and_loses_nothing():
    data = np.column_stack([X, X[:, 0] - 2 * X[:, 3], np.full(80, 0.7)])
    model = PCA().fit(data)
    assert (model.n_components_, model.noise_variance_) == (5, 0)
    assert_close(model.inverse_transform(model.transform(data)), data)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_columns_in_very_different_units_do_not_fool_the_rank_rule(dtype):
    data = (X * [1e-9, 1, 1e9, 1e-4, 1e3]).astype(dtype)
    model = PCA().fit(data)
    assert_close(np.cov((model.transform(data) / model.standard_deviations_).T), np.eye(5), 1e-4)


def test_units_far_apart_give_uncorrelated_scores_without_scaling():
    model = PCA()
    scores = model.fit_transform(X * [1e40, 1e38, 1e-40, 1, 1e-38])
    assert_close(np.cov((scores / model.standard_deviations_).T), np.eye(5))


def test_scaling_copes_with_columns_at_both_ends_of_the_range():
    data = X * [1e-200, 1, 1e200, 1, 1]
    assert_close(PCA(scale=True).fit_transform(data), PCA(scale=True).fit_transform(X))


def test_a_constant_column_counts_for_nothing_under_scaling():
    data = np.column_stack([X, np.full(80, 0.1) + np.arange(80) % 2 * 2e-17])
    model = PCA(scale=True).fit(data)
    assert_close(model.explained_variance_, np.linalg.eigvalsh(np.corrcoef(X.T))[::-1])
    assert model.scale_[-1] == 1


def test_null_components_give_whitened_scores_of_zero_on_new_rows():
    train, new = np.random.default_rng(0).normal(size=(2, 8, 20))
    assert not PCA(8, whiten=True).fit(train).transform(new)[:, 7].any()


def test_constant_data_honours_a_count_with_zeros():
    model = PCA(2, whiten=True).fit(np.ones((5, 3)))
    assert not model.explained_variance_ratio_.any()
    assert not model.transform(X[:, :3]).any()


def test_the_first_of_tied_entries_decides_the_sign_in_any_row_order():
    rng = np.random.default_rng(0)
    for _ in range(20):
        model = PCA(scale=True).fit(rng.permutation(X[:, :2]))
        assert (model.components_[:, 0] > 0).all()


@pytest.mark.parametrize("size", [1e-40, 1e40])
def test_weights_of_any_size_work_in_single_precision(size):
    weights = np.arange(80) % 3 + 1.0
    model = PCA(ddof=0).fit(X.astype(np.float32), sample_weight=weights * size)
    assert_close(
        model.explained_variance_, np.linalg.eigvalsh(np.cov(X.T, aweights=weights, ddof=0))[::-1], 1e-5
    )


@pytest.mark.parametrize("offset", [10, 1e12])
def test_scores_of_many_rows_keep_twelve_digits_in_double_precision(offset):
    values = with_spreads(20_000, [3, 2, 1], 60) + offset
    model = PCA(3).fit(values)
    assert_close(model.transform(values), (values - model.mean_) @ model.components_.T, 1e-12)


@pytest.mark.parametrize("offset", [0.1, 1e4])
@pytest.mark.parametrize("shape", [(20_000, 6), (20_000, 60)])
def test_scores_of_many_rows_and_of_one_are_as_good_as_their_precision(offset, shape):
    values = (with_spreads(shape[0], [3, 2, 1], shape[1]) + offset).astype(np.float32)
    model = PCA(3).fit(values)
    exact = (values - values.mean(axis=0, dtype=float)) @ model.components_.T
    assert_close(model.transform(values), exact, 1e-6)
    assert_close(model.transform(values[:1]), exact[:1], 1e-5)
    assert_close(pickle.loads(pickle.dumps(model)).transform(values[:1]), exact[:1], 1e-5)
