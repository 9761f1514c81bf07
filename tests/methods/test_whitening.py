import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from eigenspace import PCA, Whitening
from eigenspace.methods.whitening import METHODS
from tests.reference import assert_close, centered, inverse_root, orthogonal, peak_bytes, with_spreads

X = with_spreads(90, [5, 3, 1, 0.2]) + 7
C = np.cov(X.T)


@given(st.sampled_from(METHODS), st.lists(st.integers(-13, 13), min_size=4, max_size=4))
def test_every_method_whitens_and_inverts_in_any_units(method, exponents):
    # Unscaled whitening takes what is below eps of the largest column for rounding.
    units = 10.0 ** (np.array(exponents) / (2 if method in ("zca", "pca") else 1))
    model = Whitening(method).fit(X * units)
    white = model.transform(X * units)
    assert_close(np.cov(white.T), np.eye(4), 1e-7)
    assert_close(model.inverse_transform(white) / units, X, 1e-7)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("data", [X, X + 1j * X[::-1, ::-1] ** 2], ids=["real", "complex"])
def test_the_matrices_are_the_maps(method, data):
    model = Whitening(method).fit(data)
    white = model.transform(data)
    assert_close(white.conj().T @ white / 89, np.eye(4))
    assert_close(white, (data - model.mean_) @ model.whitening_.T)
    assert_close(model.coloring_ @ model.whitening_, np.eye(4))


def test_each_method_is_its_formula():
    spread = X.std(axis=0, ddof=1)
    assert_close(Whitening("zca").fit(X).whitening_, inverse_root(C))
    assert_close(Whitening("zca-cor").fit(X).whitening_, inverse_root(np.corrcoef(X.T)) / spread)
    assert_close(Whitening("cholesky").fit(X).whitening_, np.linalg.cholesky(np.linalg.inv(C)).T)
    assert_close(Whitening("pca").fit_transform(X), PCA(whiten=True).fit_transform(X))
    assert_close(Whitening("pca-cor").fit_transform(X), PCA(whiten=True).fit_transform(X / spread))


def test_iris_reaches_the_optima_of_kessy_lewin_and_strimmer():
    iris = load_iris().data
    covariance, spread = np.cov(iris.T), iris.std(axis=0, ddof=1)
    phi = {method: Whitening(method).fit(iris).whitening_ @ covariance for method in METHODS}
    optima = [
        phi["zca"].trace(),
        (phi["zca-cor"] / spread).trace(),
        (phi["pca"] ** 2).sum(axis=1).max(),
        ((phi["pca-cor"] / spread) ** 2).sum(axis=1).max(),
    ]
    np.testing.assert_allclose(optima, [2.9829, 3.1914, 4.2282, 2.9185], atol=5e-5)


@given(st.integers(0, 999), st.integers(1, 4))
def test_any_orthogonal_rotation_is_white(seed, count):
    turn = orthogonal(count, seed)
    model = Whitening("pca", n_components=count, rotation=turn).fit(X)
    white = model.transform(X)
    assert_close(white.T @ white / 89, np.eye(count))
    assert_close(model.whitening_, turn @ Whitening("pca", n_components=count).fit(X).whitening_)


def test_a_rotation_typed_with_six_digits_still_whitens_exactly():
    assert_close(np.cov(Whitening("pca", rotation=orthogonal(4).round(6)).fit_transform(X).T), np.eye(4))


@pytest.mark.parametrize("method", ["zca", "cholesky"])
def test_regularization_adds_a_share_of_the_mean_eigenvalue(method):
    W = Whitening(method, regularization=0.1).fit(X * 1e-9).whitening_ * 1e-9
    assert_close(W.T @ W, np.linalg.inv(C + 0.1 * C.trace() / 4 * np.eye(4)))


@pytest.mark.parametrize("method", METHODS[:4])
def test_null_directions_map_to_zero(method):
    data = np.column_stack([X, X[:, 2], np.full(90, 0.3)])
    variances = np.linalg.eigvalsh(np.cov(Whitening(method).fit_transform(data).T))[::-1]
    assert_close(variances, np.arange(len(variances)) < 4)


def test_cholesky_needs_full_rank_or_regularization():
    data = np.column_stack([X, X[:, 2]])
    with pytest.raises(ValueError, match="5 columns have rank 4"):
        Whitening("cholesky").fit(data)
    ridged = np.cov(data.T) + 0.2 * np.cov(data.T).trace() / 5 * np.eye(5)
    W = Whitening("cholesky", regularization=0.2).fit(data).whitening_
    assert_close(W, np.linalg.cholesky(np.linalg.inv(ridged)).T)


def test_a_count_reduces_the_columns_of_pca_and_the_rank_of_zca():
    reduced = Whitening("pca", n_components=2).fit_transform(X)
    assert_close(Whitening("zca", n_components=2).fit_transform(X), reduced @ PCA(2).fit(X).components_)


def test_zca_of_wide_data_needs_no_square_matrix():
    wide = np.random.default_rng(0).normal(size=(20, 20_000))
    model = Whitening()
    assert (
        peak_bytes(lambda: (model.inverse_transform(model.fit_transform(wide)), model._repr_html_()))
        < 20 * wide.nbytes
    )
    white = model.transform(wide)
    assert_close(white @ white.T / 19, centered(np.eye(20)))
    assert_close(model.inverse_transform(white), wide)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "pca", "rotation": np.diag([1, 1, 2, 1])}, "not orthogonal: .* rows 2 and 2"),
        ({"method": "pca", "rotation": np.full((4, 4), np.nan)}, "not orthogonal"),
        ({"method": "pca", "rotation": np.ones((4, 3))}, "square"),
        ({"method": "pca", "rotation": np.eye(4), "n_components": 2}, "4 × 4, but 2 components"),
        ({"method": "pca", "rotation": np.eye(5)}, "`rotation` is 5 × 5"),
        ({"method": "zca", "rotation": np.eye(4)}, "own rotation"),
        ({"method": "cholesky", "n_components": 2}, "n_components"),
        ({"method": "ZCA"}, 'did you mean "zca"'),
        ({"regularization": -1}, "regularization"),
    ],
)
def test_parameters_that_cannot_work_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Whitening(**options).fit(X)
