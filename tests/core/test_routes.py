"""Every route gives the same answer, at the promised accuracy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from eigenspace import PCA, PLSRegression
from eigenspace.core import progress
from eigenspace.core.decomposition import ROUTES, choose_routes
from eigenspace.core.routes.request import Request
from eigenspace.estimators.inputs import as_rows
from tests.reference import assert_close, centered, peak_bytes, plain_pca, with_spreads

every_route = pytest.mark.parametrize("route", ROUTES)
every_shape = pytest.mark.parametrize(
    ("n", "p"), [(400, 60), (60, 400), (120, 120)], ids=["tall", "wide", "square"]
)
ACCURACY = {np.float32: 1e-3, np.float64: 1e-6}


@every_route
@every_shape
@pytest.mark.usefixtures("_threads_on_small_data")
@pytest.mark.parametrize("dtype", ACCURACY)
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("count", [5, None])
def test_routes_agree_with_the_svd(route, n, p, dtype, form, count):
    X = (with_spreads(n, 10 * 0.9 ** np.arange(50), p) + np.linspace(-3, 3, p)).astype(dtype)
    model = PCA(count, svd_solver=route).fit(form(X))
    variances, axes = (values[: count or 50] for values in plain_pca(X))
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    assert model.svd_solver_ == route
    assert model.components_.dtype == model.explained_variance_.dtype == model.transform(X).dtype == dtype
    np.testing.assert_allclose(model.explained_variance_, variances, rtol=ACCURACY[dtype])
    assert_close(model.components_[:5], axes[:5], 2e-2 if dtype is np.float32 else 2e-4)
    assert_close(model.transform(form(X)), centered(X) @ model.components_.T, ACCURACY[dtype] / 100)


@every_route
@every_shape
@pytest.mark.parametrize(("dtype", "smallest"), [(np.float32, 1e-4), (np.float64, 1e-8)])
def test_small_components_survive_squaring(route, n, p, dtype, smallest):
    X = with_spreads(n, np.geomspace(1, smallest, 12), p).astype(dtype)
    model = PCA(svd_solver=route).fit(X)
    np.testing.assert_allclose(model.explained_variance_, plain_pca(X)[0][:12], rtol=ACCURACY[dtype])
    assert_close(model.components_ @ model.components_.T, np.eye(12), ACCURACY[dtype] / 10)


@given(
    st.integers(0, 9999),
    st.sampled_from(ROUTES),
    st.sampled_from([np.float32, np.float64, np.complex128]),
    st.integers(8, 50),
    st.integers(7, 50),
    st.integers(1, 6),
    st.sampled_from([0, 2, 300]),
    st.booleans(),
)
def test_the_planted_rank_is_found(seed, route, dtype, n, p, rank, offset, scale):
    X = with_spreads(n, np.linspace(5, 2, rank), p, seed) + offset
    if dtype is np.complex128:
        X = X * np.exp(1j * np.arange(p))
    assert PCA(svd_solver=route, scale=scale).fit(X.astype(dtype)).n_components_ == rank


@every_route
@pytest.mark.parametrize("dtype", ACCURACY)
def test_indicator_columns_lose_exactly_one_rank(route, dtype):
    """Their rounding errors all lean one way, so they do not average out."""
    X = (np.eye(40)[np.random.default_rng(0).integers(40, size=600)] + 0.37).astype(dtype)
    assert PCA(svd_solver=route, scale=True).fit(X).n_components_ == 39


@every_route
def test_weights_are_frequencies(route):
    X, weights = with_spreads(30, np.linspace(3, 1, 20), 45) + 4, np.arange(30) % 4
    weighted = PCA(6, scale=True, svd_solver=route, tol=1e-12).fit(X, sample_weight=weights)
    repeated = np.repeat(X, weights, axis=0)
    assert_close(weighted.explained_variance_, plain_pca(repeated / repeated.std(axis=0, ddof=1))[0][:6])
    assert_close(weighted.components_, PCA(6, scale=True).fit(repeated).components_)
    assert_close(weighted.mean_, repeated.mean(axis=0))


@every_route
def test_complex_data_is_hermitian(route):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 6)) + 1j * rng.normal(2, size=(40, 6))
    model = PCA(svd_solver=route).fit(X)
    axes = model.components_.conj().T
    assert_close(centered(X).conj().T @ centered(X) @ axes / 39, axes * model.explained_variance_)
    assert_close(model.components_, PCA(svd_solver="full").fit(X).components_, 1e-8)
    assert_close(model.inverse_transform(model.transform(X)), X)


@every_route
@pytest.mark.parametrize(("dtype", "size"), [(float, 1e200), (float, 1e-200), ("f4", 1e30), ("f4", 1e-30)])
def test_data_of_any_finite_size_gives_the_same_shares_and_scores(route, dtype, size):
    X = with_spreads(50, [3, 2, 1]) + 4
    model, plain = PCA(svd_solver=route).fit((X * size).astype(dtype)), PCA().fit(X)
    assert_close(model.explained_variance_ratio_, np.array([9, 4, 1]) / 14, 1e-5)
    assert_close(model.transform((X * size).astype(dtype)).astype(float) / size, plain.transform(X), 1e-5)


@every_route
def test_null_components_are_the_same_on_every_route(route):
    X = with_spreads(9, [3, 2, 1], 7)
    model = PCA(6, svd_solver=route).fit(X)
    assert model.explained_variance_[3:].tolist() == [0, 0, 0]
    assert_close(model.components_ @ model.components_.T, np.eye(6))
    assert_close(model.components_, PCA(6, svd_solver="full").fit(X).components_)


@every_route
def test_a_share_of_the_variance_picks_the_smallest_count_that_reaches_it(route):
    for seed in range(10):
        X = with_spreads(30, np.sqrt([5, 3, 1.5, 0.5]), seed=seed)
        counts = [PCA(share, svd_solver=route).fit(X).n_components_ for share in (0.79, 0.8, 0.81)]
        assert counts == [2, 2, 3]


@given(
    st.integers(0, 999),
    st.integers(6, 40),
    st.integers(3, 90),
    st.sampled_from([2, 0.8, None]),
    st.booleans(),
)
def test_the_short_cut_for_small_tables_gives_what_the_general_road_gives(seed, n, p, count, scale):
    X = np.random.default_rng(seed).normal(3, np.linspace(1, 2, p), (n, p))
    quick, plain = (PCA(count, scale=scale, svd_solver=route).fit(X) for route in ("auto", "full"))
    for name in ("components_", "explained_variance_ratio_", "singular_values_", "mean_", "variable_cos2_"):
        assert_close(getattr(quick, name), getattr(plain, name), 1e-7)
    assert quick.noise_variance_ == pytest.approx(plain.noise_variance_)
    if quick.n_components_ < min(n - 1, p):
        assert quick.control_limits() == pytest.approx(plain.control_limits())


def test_krylov_finds_every_copy_of_a_repeated_eigenvalue():
    """Balanced categories tie exactly, with more copies than a block has vectors."""
    rng = np.random.default_rng(0)
    noise = sparse.random_array((3000, 400), density=0.01, rng=rng) * np.linspace(0.1, 1, 400)
    X = sparse.block_diag([sparse.csr_array(np.tile(np.eye(30), (100, 1))), noise], format="csr")
    model = PCA(32, svd_solver="krylov").fit(X)
    np.testing.assert_allclose(model.explained_variance_, plain_pca(X.toarray())[0][:32], rtol=1e-6)


def test_a_flat_spectrum_is_still_exact():
    X = np.random.default_rng(0).normal(size=(900, 700))
    for route in ("auto", "krylov"):
        np.testing.assert_allclose(
            PCA(4, svd_solver=route).fit(X).explained_variance_, plain_pca(X)[0][:4], 1e-6
        )


@pytest.mark.parametrize(("count", "route"), [(2, "krylov"), (4, "covariance_eigh")])
def test_components_in_the_noise_are_soon_left_to_the_exact_route(count, route):
    X = np.random.default_rng(0).normal(size=(3000, 1000)) * np.r_[9, 5, np.ones(998)]
    passes = []
    with progress.reporting(lambda name, done, total: passes.append(name)):
        model = PCA(count).fit(X)
    assert model.svd_solver_ == route
    assert route == "krylov" or 0 < passes.count("Refining the components") <= 5
    np.testing.assert_allclose(model.explained_variance_, plain_pca(X)[0][:count], 1e-6)


@pytest.mark.parametrize("has_rare_direction", [False, True])
def test_a_sample_guides_the_solver_but_cannot_hide_a_component(has_rare_direction):
    X = np.random.default_rng(0).normal(size=(60_000, 40)) / np.arange(1, 41)
    if has_rare_direction:
        X[:, -1] = 0
        X[[7, 8]] = 0
        X[[7, 8], -1] = 500, -500
    model = PCA(3, svd_solver="krylov").fit(X)
    np.testing.assert_allclose(model.explained_variance_, plain_pca(X)[0][:3], rtol=1e-6)


def test_wide_single_precision_scores_are_uncorrelated_under_a_dominant_component():
    X = with_spreads(200, [5000, *np.linspace(2, 1, 150)], 600).astype(np.float32)
    scores = PCA(whiten=True).fit(X).transform(X.astype(float))
    assert_close(np.cov(scores.T), np.eye(151), 2e-3)


def with_copies(seed, noise, shared=1.0):
    """Half of the 400 columns are copies in a `shared` part of the rows, and hold a small component."""
    rng, places = np.random.default_rng(seed), np.arange(400)
    X = np.outer(rng.normal(size=1000), (-1) ** places)
    X += 0.003 * np.outer(rng.normal(size=1000), (-1) ** (places // 2))
    X[:, :200] += noise * rng.normal(size=(1000, 200))
    X[int(1000 * shared) :, 200:] += noise * rng.normal(size=(1000 - int(1000 * shared), 200))
    return X


@every_route
@pytest.mark.parametrize("turn", [np.asarray, np.transpose], ids=["columns", "rows"])
@pytest.mark.parametrize(("noise", "shared"), [(0.02, 1), (0.04, 1), (0.03, 0.9)])
def test_copies_do_not_add_up_their_rounding(route, turn, noise, shared):
    X = turn(with_copies(0, noise, shared)).astype(np.float32)
    found = PCA(2, svd_solver=route).fit(X).explained_variance_
    np.testing.assert_allclose(found, np.linalg.eigvalsh(np.cov(X.T, dtype=float))[:-3:-1], rtol=2e-4)


@pytest.mark.parametrize("seed", range(4))
def test_copies_add_no_rank_to_a_stream(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, 10)).repeat(10, axis=1)
    X = np.column_stack([a, b, a + b]).repeat(300, axis=1)
    assert PCA().partial_fit(X).n_components_ == 2
    calibration = PLSRegression(5).partial_fit(X, a + rng.normal(size=100))
    assert np.count_nonzero(calibration.x_explained_variance_ratio_) == 2


@every_route
def test_a_row_without_weight_may_hold_any_number(route):
    X = (1e-5 * with_spreads(30, 0.9 ** np.arange(20), 200)).astype(np.float32)
    model = PCA(3, svd_solver=route).fit(np.insert(X, 7, 3e38, axis=0), sample_weight=np.arange(31) != 7)
    assert_close(model.components_, PCA(3).fit(X).components_, 1e-2)


def test_a_sparse_column_with_a_large_offset_does_not_cancel():
    X = np.random.default_rng(0).poisson(0.1, size=(2000, 30)).astype(float)
    X[:, 4] += 1e9
    np.testing.assert_allclose(PCA(5).fit(sparse.csr_array(X)).explained_variance_, plain_pca(X)[0][:5], 1e-6)


@pytest.mark.parametrize(
    ("shape", "count", "route"),
    [
        ((10**6, 128), None, "covariance_eigh"),
        ((2000, 30000), None, "gram_eigh"),
        ((20000, 5000), 50, "krylov"),
    ],
)
def test_the_shape_chooses_the_route(shape, count, route):
    assert choose_routes(as_rows(np.broadcast_to(1.0, shape)), Request(count))[0] == route


def test_the_whole_spectrum_of_a_large_sparse_matrix_is_refused():
    with pytest.raises(ValueError, match="n_components"):
        PCA().fit(sparse.eye_array(10_001, format="csr"))


@pytest.mark.parametrize("route", ["covariance_eigh", "krylov"])
def test_a_fit_holds_no_copy_of_the_data(route):
    X = np.random.default_rng(0).integers(100, 200, size=(1_000_000, 40), dtype=np.uint8)
    assert peak_bytes(lambda: PCA(2, svd_solver=route).fit(X)) < X.size * 8 / 4
