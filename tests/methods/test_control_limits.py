"""The stated rates of the control limits hold in simulation, also with few rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from eigenspace import PCA, PLSRegression, load
from eigenspace.core.remainder import Tail
from eigenspace.core.views import ViewRows, covariances
from eigenspace.estimators.inputs import as_rows
from eigenspace.methods.exceedance import compute_exceedance_p_value
from tests.reference import assert_close, orthogonal, related


def compute_statistics(model, X):
    return np.c_[model.hotelling_t2(X), model.reconstruction_error(X)]


def simulate_fits(model, n, p, fit_count, tail_dof=None):
    """Yield T² and Q of the training rows and of new rows, after each fit to data with three factors."""
    rng = np.random.default_rng(0)
    mixing = np.sqrt(np.r_[p, p / 2, p / 4, np.ones(p - 3)])[:, None] * orthogonal(p)
    for _ in range(fit_count):
        scores = rng.normal(size=(n + 200, p))
        if tail_dof:
            scores[:, 3:] /= np.sqrt(rng.chisquare(tail_dof, size=(len(scores), 1)) / tail_dof)
        X = scores @ mixing
        model.fit(X[:n], scores[:n, :3].sum(axis=1) + rng.normal(size=n))
        yield np.split(compute_statistics(model, X), [n])


@pytest.mark.parametrize("estimator", [PCA, PLSRegression])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(("n", "p", "k"), [(16, 5, 2), (16, 60, 3), (70, 150, 5)])
def test_five_percent_of_training_rows_and_of_new_rows_exceed_their_limits(estimator, scale, n, p, k):
    model = estimator(k, scale=scale)
    rates = [
        [(training > model.control_limits(training=True)).mean(0), (new > model.control_limits()).mean(0)]
        for training, new in simulate_fits(model, n, p, 2400 // n)
    ]
    training_rates, new_rates = np.mean(rates, axis=0)
    assert np.abs(training_rates - 0.05).max() < 0.012
    assert ((new_rates > 0.025) & (new_rates < 0.07)).all()


def test_q_limit_allows_for_heavy_tails_with_few_rows():
    model = PCA(3)
    rates = [(new[:, 1] > model.control_limits().q).mean() for _, new in simulate_fits(model, 40, 100, 60, 8)]
    assert 0.03 < np.mean(rates) < 0.08


@pytest.mark.parametrize("n", [100, 700])
def test_one_training_outlier_does_not_count_as_a_heavy_tail(n):
    X = np.random.default_rng(0).normal(size=(n, 80)) * np.r_[20, 15, 12, np.ones(77)]
    X[0, 50] += 2 * n**0.5
    normal_theory = PCA(3).partial_fit(X).control_limits(0.01).q
    for shift in range(3):
        assert PCA(3).fit(np.roll(X, shift, axis=0)).control_limits(0.01).q < 1.1 * normal_theory


@pytest.mark.parametrize("k", [5, 18])
def test_unequal_light_weights_do_not_inflate_the_q_limit(k):
    rng = np.random.default_rng(0)
    model = PCA(k, ddof=0).fit(rng.normal(size=(40, 100)), sample_weight=rng.dirichlet(np.ones(40)))
    q = model.reconstruction_error(rng.normal(size=(2000, 100)))
    assert model.control_limits().q < 1.5 * np.quantile(q, 0.95)


def test_q_limit_allows_for_imputed_training_cells():
    rng, rates = np.random.default_rng(0), []
    for _ in range(10):
        X = rng.normal(size=(1200, 20)) * np.r_[8, 6, 4, np.ones(17)] @ orthogonal(20)
        model = PCA(3, missing="impute").fit(np.where(rng.random((200, 20)) < 0.2, np.nan, X[:200]))
        rates.append(np.mean(model.reconstruction_error(X[200:]) > model.control_limits().q))
    assert 0.025 < np.mean(rates) < 0.07


@pytest.mark.parametrize("solver", ["auto", "covariance_eigh", "krylov"])
@pytest.mark.parametrize("training", [False, True])
def test_q_limit_holds_in_the_tail_when_a_factor_is_left_out(solver, training):
    rng, variances = np.random.default_rng(0), np.r_[900, 400, 16, np.ones(147)]
    model = PCA(2, svd_solver=solver).fit(rng.normal(size=(8000, 150)) * np.sqrt(variances))
    q = 16 * rng.chisquare(1, 10**6) + rng.chisquare(147, 10**6)
    assert 0.0005 < np.mean(q > model.control_limits(0.001, training=training).q) < 0.0025


@pytest.mark.parametrize(("center", "ddof"), [(True, 1), (True, 0), (False, 0)])
def test_t2_limits_of_every_component_are_the_beta_and_f_quantiles(center, ddof):
    n, k = 16, 4
    model, m = PCA(center=center, ddof=ddof).fit(related(n, k, 1)[0]), n - center
    training = m * m / n * stats.beta.isf(0.01, k / 2, (m - k) / 2)
    new = (1 + center / n) * k * m / (m - k + 1) * stats.f.isf(0.01, k, m - k + 1)
    actual = model.control_limits(0.01, training=True).t2, model.control_limits(0.01).t2
    assert_close(actual, np.array([training, new]) * (n - ddof) / m)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_no_training_row_is_an_outlier_when_all_have_the_same_t2(dtype):
    X = related(6, 30, 1)[0].astype(dtype)
    model = PCA().fit(X)
    assert (model.hotelling_t2(X) < model.control_limits(training=True).t2).all()


@given(
    st.integers(0, 999),
    st.integers(3, 90),
    st.integers(2, 40),
    st.integers(1, 6),
    st.sampled_from(["auto", "krylov", "pls"]),
    st.booleans(),
    st.sampled_from([1, 1e6, "unequal"]),
)
def test_limits_are_finite_and_fall_with_alpha(seed, n, p, k, solver, training, weight):
    X, y = related(n, p, 1, seed=seed)
    X, k = X * np.geomspace(1, 10.0 ** -(seed % 5), p), min(k, n, p)
    model = PLSRegression(k) if solver == "pls" else PCA(k, svd_solver=solver, scale=seed % 2 == 0)
    model.fit(X, y, sample_weight=np.geomspace(2, 1e-3, n) if weight == "unequal" else weight)
    limits = [model.control_limits(alpha, training=training) for alpha in (1e-12, 0.01, 0.5, 0.99)]
    limits = np.array([[t2, 1 if q is None else q] for t2, q in limits])
    assert (np.isfinite(limits) & (limits > 0)).all()
    assert (limits[1:] <= limits[:-1] * (1 + 1e-6)).all()


def test_limits_survive_saving(tmp_path):
    model = PCA(2, scale=True).fit(related(30, 20, 1)[0])
    model.save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").control_limits() == model.control_limits()


@pytest.mark.parametrize(("order", "tolerance"), [(50, 1e-12), (400, 0.1)], ids=["exact", "estimated"])
def test_power_sums_from_a_matrix_are_those_of_its_eigenvalues(order, tolerance):
    values, vectors = 1 / np.arange(5, order + 5), orthogonal(order)
    expected = [(values**power).sum() for power in (1, 2, 3)]
    np.testing.assert_allclose(Tail.from_matrix(vectors * values @ vectors.T), expected, rtol=tolerance)


@pytest.mark.parametrize(("count", "n_rows"), [(1, 3), (9, 40), (250, 1000)])
def test_the_p_value_of_a_count_is_beta_binomial(count, n_rows):
    expected = stats.betabinom.sf(count - 1, n_rows, 3, 27)
    assert compute_exceedance_p_value(count, n_rows, 0.1, 30) == pytest.approx(expected, rel=0.02)


def test_ordinary_new_rows_seldom_exceed_what_chance_explains():
    model = PCA(2)
    counts = [(new > model.control_limits()).any(axis=1).sum() for _, new in simulate_fits(model, 16, 5, 100)]
    assert sum(compute_exceedance_p_value(count, 200, 1 - 0.95**2, 13) < 0.01 for count in counts) <= 2


@pytest.mark.parametrize("scale", [False, True])
def test_residuals_in_the_row_basis_equal_those_of_the_columns(scale):
    rng = np.random.default_rng(0)
    X, y, weights = rng.standard_t(3, (40, 20_000)), rng.normal(size=40), rng.integers(0, 3, 40)
    views = ViewRows(as_rows(X, weights), as_rows(y[:, None], weights))
    assert covariances(views, scale_x=scale, scale_y=scale, products=10).coordinates is not None
    model = PLSRegression(10, scale=scale).fit(X, y, sample_weight=weights)
    result = model._result
    expected = (model.residuals(X[weights > 0]) ** 2).sum(axis=1) / result.total_spread**2
    assert_close(result.remainder.row_statistics[0], expected, 1e-9)
