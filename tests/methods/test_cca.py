import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse, stats

from eigenspace import CCA, PLSSVD
from tests.reference import (
    assert_close,
    assert_close_up_to_sign,
    centered,
    inverse_root,
    orthogonal,
    peak_bytes,
    related,
)

X, Y = related(70, 5, 3)
SHAPES = pytest.mark.parametrize(("p", "q"), [(6, 4), (80, 4), (4, 80), (70, 90)])


def by_qr(X, Y):
    return np.linalg.svd(np.linalg.qr(centered(X))[0].T @ np.linalg.qr(centered(Y))[0], compute_uv=False)


def test_correlations_descend_and_are_those_of_unit_variance_scores():
    model = CCA(3).fit(X, Y)
    U, V = model.transform(X, Y)
    r = np.diag(by_qr(X, Y))
    assert_close(model.canonical_correlations_, r.diagonal())
    assert_close(np.cov(U.T, V.T), np.block([[np.eye(3), r], [r, np.eye(3)]]))
    assert_close(U, centered(X) @ model.x_weights_)
    assert_close(V, centered(Y) @ model.y_weights_)
    assert_close(model.x_loadings_, np.corrcoef(X.T, U.T)[:5, 5:])
    assert_close(model.y_loadings_, np.corrcoef(Y.T, V.T)[:3, 3:])


@example(215, 1e-8, 1e180)
@given(st.integers(0, 999), st.sampled_from([1, 1e-3, 1e-8]), st.sampled_from([1, 1e-9, 1e180]))
def test_no_invertible_map_of_a_view_changes_the_correlations(seed, smallest, unit):
    mixing = orthogonal(5, seed) * np.geomspace(1, smallest, 5) @ orthogonal(5, seed + 1)
    mapped = centered(X) @ mixing * [unit, 1, 1, 1, 1 / unit]
    assert_close(CCA(3).fit(mapped, Y[:, ::-1] + 1e3).canonical_correlations_, by_qr(X, Y), 1e-8)


def test_constant_and_repeated_columns_change_nothing_and_null_pairs_are_zero():
    model = CCA(4).fit(*(np.column_stack([V, V[:, 0], np.full(70, 0.1)]) for V in (X, Y)))
    assert_close(model.canonical_correlations_, [*by_qr(X, Y), 0])
    assert not model.x_weights_[:, 3].any()
    assert_close(model.significance().p_value, CCA().fit(X, Y).significance().p_value)


@SHAPES
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_shrinkage_is_a_ridge_on_each_correlation_matrix(p, q, form):
    left, right = related(40, p, q)
    weights = np.arange(40) % 4
    model = CCA(3, shrinkage=0.3).fit(form(left), right, sample_weight=weights)
    left, right = np.repeat(left, weights, axis=0), np.repeat(right, weights, axis=0)
    A, B = stats.zscore(left), stats.zscore(right)
    roots = [inverse_root(0.7 * np.corrcoef(V.T) + 0.3 * np.eye(V.shape[1])) for V in (A, B)]
    u, _, vt = np.linalg.svd(roots[0] @ A.T @ B @ roots[1])
    U, V = stats.zscore(A @ roots[0] @ u[:, :3], ddof=1), stats.zscore(B @ roots[1] @ vt[:3].T, ddof=1)
    correlations = (U * V).sum(axis=0) / (len(U) - 1)
    order = np.argsort(-correlations)
    assert_close(model.canonical_correlations_, correlations[order])
    assert_close_up_to_sign(np.vstack(model.transform(left, right)), np.vstack([U, V])[:, order], 1e-8)
    assert_close(model.predict(left), U @ np.linalg.lstsq(U, right)[0] + right.mean(axis=0), 1e-8)
    with pytest.raises(ValueError, match="only without `shrinkage`"):
        model.significance()


def test_all_the_pairs_predict_as_least_squares_does():
    model, design = CCA(3).fit(X, Y), np.column_stack([X, np.ones(70)])
    assert_close(model.predict(X), design @ np.linalg.lstsq(design, Y)[0])
    assert_close(model.predict(X), X @ model.coef_.T + model.intercept_)


def test_with_one_response_the_significance_is_the_f_test_of_regression():
    r2 = by_qr(X, Y[:, :1])[0] ** 2
    f = r2 / 5 / ((1 - r2) / 64)
    test = CCA(1).fit(X, Y[:, 0]).significance()
    np.testing.assert_allclose(np.ravel(test), [1 - r2, f, 5, 64, stats.f.sf(f, 5, 64)], rtol=1e-9)


def test_p_values_of_unrelated_views_are_uniform():
    rng = np.random.default_rng(0)
    values = [CCA().fit(*rng.normal(size=(2, 25, 3))).significance().p_value[0] for _ in range(400)]
    assert stats.kstest(values, "uniform").pvalue > 0.01


def test_too_few_rows_are_refused_exactly_when_correlations_of_one_are_forced():
    assert CCA().fit(X[:9], Y[:9]).canonical_correlations_[0] < 1 - 1e-6
    with pytest.raises(ValueError, match=r"8 rows are too few .* `shrinkage`"):
        CCA().fit(X[:8], Y[:8])


@SHAPES
@pytest.mark.parametrize("scale", [False, True])
def test_plssvd_is_the_svd_of_the_cross_covariance(p, q, scale):
    left, right = related(40, p, q)
    model = PLSSVD(3, scale=scale).fit(left, right)
    A, B = (stats.zscore(V, ddof=1) if scale else centered(V) for V in (left, right))
    u, values, vt = np.linalg.svd(A.T @ B / 39)
    assert_close(model.covariances_, values[:3])
    assert_close_up_to_sign(np.vstack([model.x_weights_, model.y_weights_]), np.vstack([u[:, :3], vt[:3].T]))
    assert_close(
        np.vstack(model.transform(left, right)), np.vstack([A @ model.x_weights_, B @ model.y_weights_])
    )


def test_plssvd_completes_null_pairs():
    model = PLSSVD(3).fit(X, Y[:, [0, 0, 1]])
    assert model.covariances_[2] == 0
    assert_close(model.x_weights_.T @ model.x_weights_, np.eye(3))


@pytest.mark.parametrize("model", [CCA(shrinkage=0.5), PLSSVD()], ids=str)
def test_two_wide_views_need_no_square_matrix(model):
    left, right = np.random.default_rng(0).normal(size=(2, 30, 20_000))
    assert peak_bytes(lambda: model.fit(left, right)) < 8 * left.nbytes


@pytest.mark.parametrize("kind", [CCA, PLSSVD])
def test_bad_input_is_named(kind):
    holed = Y.copy()
    holed[5, 2] = np.nan
    for count, responses, message in (
        (2, Y[1:], "70 rows and y has 69"),
        (4, Y, "at most 3"),
        (2, holed, r"column 2 of y has a missing value \(NaN\) in row 5"),
        (2, Y + 1j, "Complex"),
    ):
        with pytest.raises(ValueError, match=message):
            kind(count).fit(X, responses)
    with pytest.raises(ValueError, match="y has 2 columns"):
        kind().fit(X, Y).transform(X, Y[:, :2])
