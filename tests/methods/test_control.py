import numpy as np
import pytest
from scipy import sparse

from eigenspace import PCA, PLSRegression
from eigenspace.core.decomposition import ROUTES
from tests.reference import assert_close, centered, related, with_spreads

P = 40
SPECTRA = {
    "planted": np.r_[25, 16, 9, 9, np.ones(P - 4)],
    "falling": 1 / np.arange(1, P + 1),
    "flat": np.ones(P),
    "one large left out": np.r_[50, 40, 30, 20, 10, np.full(P - 5, 0.1)],
}


def false_alarms(fit, spreads):
    rates = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        model, new = fit(rng.normal(size=(10 * P, P)) * spreads, rng), rng.normal(size=(2000, P)) * spreads
        t2, q = model.control_limits(0.05)
        rates.append([(model.hotelling_t2(new) > t2).mean(), (model.reconstruction_error(new) > q).mean()])
    return np.mean(rates, axis=0)


@pytest.mark.parametrize("route", ["auto", "krylov"])
@pytest.mark.parametrize("name", SPECTRA)
def test_new_rows_pass_a_five_percent_limit_about_that_often(name, route):
    rates = false_alarms(lambda X, _: PCA(4, svd_solver=route).fit(X), np.sqrt(SPECTRA[name]))
    assert np.abs(rates - 0.05).max() < 0.01


def test_the_limits_of_pls_hold_too():
    def fit(X, rng):
        return PLSRegression(3, scale=False).fit(X, X[:, :4].sum(axis=1) + rng.normal(size=len(X)))

    assert np.abs(false_alarms(fit, np.sqrt(SPECTRA["planted"])) - 0.05).max() < 0.01


def test_t2_of_every_component_is_the_mahalanobis_distance():
    X = related(50, 5, 1)[0]
    model, gaps = PCA().fit(X), centered(X)
    expected = (gaps * np.linalg.solve(np.cov(X.T), gaps.T).T).sum(axis=1)
    assert_close(model.hotelling_t2(X), expected)
    assert model.control_limits().q is None


@pytest.mark.parametrize("model", [PCA(2), PCA(2, scale=True, whiten=True), PLSRegression(2)], ids=str)
def test_contributions_add_up_to_their_statistics(model):
    X, y = related(60, 6, 1)
    model.fit(X, y)
    assert_close(model.t2_contributions(X).sum(axis=1), model.hotelling_t2(X))
    assert_close((model.residuals(X) ** 2).sum(axis=1), model.reconstruction_error(X))
    assert_close(model.hotelling_t2(X).sum(), 2 * 59)


def test_a_faulty_column_has_the_largest_residual():
    X = with_spreads(200, [5, 4, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1], 8)
    model, faulty = PCA(2).fit(X), X[:1] + 3 * np.eye(8)[5]
    assert model.reconstruction_error(faulty)[0] > model.control_limits().q
    assert np.abs(model.residuals(faulty)).argmax() == 5


@pytest.mark.parametrize("route", ROUTES)
def test_data_of_exactly_the_rank_kept_has_no_q_limit(route):
    assert PCA(2, svd_solver=route).fit(with_spreads(100, [3, 1], 9) + 7).control_limits().q is None


def test_limits_survive_streams_weights_and_sparse_input():
    X, weights = related(90, 7, 1)[0], np.arange(90) % 3
    expected = PCA(2).fit(np.repeat(X, weights, axis=0)).control_limits()
    assert_close(PCA(2).partial_fit(X, sample_weight=weights).control_limits(), expected)
    assert_close(PCA(2).fit(sparse.csr_array(X), sample_weight=weights).control_limits(), expected)


@pytest.mark.parametrize("alpha", [0, 1, 5, "0.05"])
def test_alpha_must_be_a_probability(alpha):
    with pytest.raises(ValueError, match="`alpha`"):
        PCA(1).fit(related(20, 3, 1)[0]).control_limits(alpha)


@pytest.mark.parametrize("weight", [0.1, 1 / 90])
def test_equal_light_weights_leave_the_limits_and_the_rank_as_they_are(weight):
    X = related(90, 7, 1)[0]
    light, plain = PCA("parallel", ddof=0).fit(X, sample_weight=weight), PCA("parallel", ddof=0).fit(X)
    assert_close(light.control_limits(), plain.control_limits())


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("count", [3, 29])
def test_q_of_sparse_rows_is_that_of_dense_ones(count, scale):
    counts = np.random.default_rng(0).poisson(0.2, (300, 30)) * np.geomspace(1, 1e-5, 30)
    model = PCA(count, scale=scale).fit(counts)
    expected = model.reconstruction_error(counts)
    np.testing.assert_allclose(model.reconstruction_error(sparse.csr_array(counts)), expected, rtol=1e-7)
