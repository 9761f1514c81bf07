"""Every estimator against its extended-precision reference, on the kinds of data that lose digits."""

import os

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from eigenspace import CCA, PCA, PLSSVD, Eigenfaces, KernelPCA, PLSRegression, PLSRegressionCV, Whitening
from eigenspace import LinearDiscriminantAnalysis as LDA
from eigenspace.core.decomposition import ROUTES
from tests import extended_precision as reference
from tests.reference import assert_close

pytestmark = pytest.mark.skipif(not reference.IS_AVAILABLE, reason="long double is double on this platform")

ACCURACY = {np.dtype(np.float32): 1e-3, np.dtype(np.float64): 1e-6}
SEEDS = range(int(os.environ.get("EIGENSPACE_TEST_SEEDS", 2)))
CLASS_COUNT = 3


def add_outlier_row(X, rng, ratio):
    X[rng.integers(len(X))] = -ratio


def add_outlier_cell(X, rng, ratio):
    X[rng.integers(len(X)), 1] = ratio


def add_collinear_columns(X, rng, ratio):
    X[:, :2] += ratio * rng.uniform(size=(len(X), 1))


def mix_units(X, rng, ratio):
    X *= rng.permutation(np.geomspace(1, ratio, X.shape[1]))


def add_offsets(X, rng, ratio):
    X += ratio * rng.uniform(size=X.shape[1])


def add_collinear_small_units(X, rng, ratio):
    add_collinear_columns(X, rng, ratio)
    X[:, :2] /= ratio
    X[:, -1] *= 1e3


DEFECTS = [
    add_outlier_row,
    add_outlier_cell,
    add_collinear_columns,
    mix_units,
    add_offsets,
    add_collinear_small_units,
]
# With 3 classes and 2 responses, 10 rows are the fewest that LDA and CCA take for 7 columns.
SHAPES = {"tall": (60, 6), "n_near_p": (10, 7), "wide": (9, 12)}


def make_table(defect, shape, dtype, seed):
    """Return X, two responses and class labels. The defect is as large as the precision can resolve."""
    rng, (n, p) = np.random.default_rng(seed), SHAPES[shape]
    labels = np.arange(n) % CLASS_COUNT
    X = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(CLASS_COUNT, p))[labels]
    Y = X @ rng.normal(size=(p, 2)) + rng.normal(size=(n, 2))
    defect(X, rng, 10 ** rng.uniform(*((4, 7.5) if dtype is np.float64 else (2, 4.5))))
    return X.astype(dtype), Y.astype(dtype), labels


@pytest.fixture(
    params=[(d, t, s) for d in DEFECTS for t in (np.float32, np.float64) for s in SEEDS],
    ids=lambda case: f"{case[0].__name__}-{case[1].__name__}-{case[2]}",
)
def table(request, shape):
    defect, dtype, seed = request.param
    return make_table(defect, shape, dtype, seed)


def fit_each_way(model, X, y=None):
    """Yield the model fitted to dense, sparse and partitioned rows."""
    for rows in (X, sparse.csr_array(X), da.from_array(X, chunks=(len(X) // 2, -1))):
        yield model.fit(rows, y)


def assert_variances_close(actual, expected, dtype, floor=1e-16):
    """The promise: relative down to `floor` times the largest variance, and absolute below."""
    actual, expected = np.pad(actual, (0, max(len(expected) - len(actual), 0))), expected.astype(float)
    is_promised = expected > floor * expected[0]
    assert_allclose(actual[is_promised], expected[is_promised], rtol=ACCURACY[dtype])
    assert_allclose(actual[~is_promised], expected[~is_promised], atol=floor * expected[0])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [False, True])
def test_pca(table, scale):
    X = table[0]
    variances = reference.compute_pca(X, scale)[0]
    for solver in ("auto", *ROUTES):
        for n_components in (None, 3):
            model = PCA(n_components, scale=scale, svd_solver=solver).fit(X)
            assert_variances_close(model.explained_variance_, variances[:n_components], X.dtype)
    for model in fit_each_way(PCA(scale=scale), X):
        assert_variances_close(model.explained_variance_, variances, X.dtype)
    stream = PCA(scale=scale).partial_fit(X[:4]).merge(PCA(scale=scale).partial_fit(X[4:]))
    assert_variances_close(stream.explained_variance_, variances, X.dtype, floor=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_eigenfaces(table):
    X = table[0] / np.abs(table[0]).max() / 2 + 0.5
    variances = reference.compute_pca(X)[0]
    ratios = Eigenfaces(3).fit(X[:, None]).explained_variance_ratio_
    assert_variances_close(ratios, variances[:3] / variances.sum(), X.dtype)


@pytest.mark.parametrize("shape", SHAPES)
def test_whitening(table, shape):
    X = table[0]
    expected = {"zca-cor": reference.compute_zca_scores(X, scale=True)}
    if shape != "wide":
        expected["cholesky"] = reference.compute_cholesky_scores(X)
    variances = reference.compute_pca(X)[0]
    if variances[-1] > max(1e-16, (10 * np.finfo(X.dtype).eps) ** 2) * variances[0]:
        expected["zca"] = reference.compute_zca_scores(X)
    for method, scores in expected.items():
        for model in fit_each_way(Whitening(method), X):
            assert_close(model.transform(X.astype(float)), scores, 10 * ACCURACY[X.dtype])


@pytest.mark.parametrize("shape", SHAPES)
def test_linear_kernel_pca(table):
    X = table[0]
    variances = reference.compute_pca(X)[0] * (len(X) - 1) / len(X)
    for solver in ("auto", "dense", "krylov"):
        model = KernelPCA(5, eigen_solver=solver).fit(X)
        assert_variances_close(model.explained_variance_, variances[:5], X.dtype, floor=1e-9)


@pytest.mark.parametrize("shape", ["n_near_p", "wide"])
@pytest.mark.parametrize("gamma", [None, "median"])
def test_rbf_kernel_pca(table, gamma):
    X = table[0]
    for solver in ("dense", "krylov"):
        model = KernelPCA(5, kernel="rbf", gamma=gamma, eigen_solver=solver).fit(X)
        variances = reference.compute_kernel_variances(X, model.gamma_)[:5]
        assert_variances_close(model.explained_variance_, variances, X.dtype, floor=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("shrinkage", [None, 0.2])
def test_lda(table, shrinkage):
    X, _, labels = table
    for model in fit_each_way(LDA(shrinkage=shrinkage), X, labels):
        eigenvalues, posteriors = reference.compute_lda(X, labels, model.shrinkage_)
        assert_variances_close(model.eigenvalues_, eigenvalues, X.dtype)
        assert_close(model.predict_proba(X), posteriors, 10 * ACCURACY[X.dtype])


@pytest.mark.parametrize("shape", ["tall", "n_near_p"])
def test_cca(table):
    X, Y, _ = table
    correlations = reference.compute_canonical_correlations(X, Y)
    for model in (*fit_each_way(CCA(), X, Y), CCA().fit(Y, X)):
        assert_close(model.canonical_correlations_, correlations, ACCURACY[X.dtype])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [False, True])
def test_pls_svd(table, scale):
    X, Y, _ = table
    covariances = reference.compute_pls_covariances(X, Y, scale)
    for model in fit_each_way(PLSSVD(scale=scale), X, Y):
        assert_variances_close(model.covariances_**2, covariances**2, X.dtype)
    assert_variances_close(PLSSVD(scale=scale).fit(Y, X).covariances_ ** 2, covariances**2, X.dtype)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [False, True])
def test_pls_regression(table, scale):
    X, Y, _ = table
    predictions = reference.predict_pls(X, Y, X, 6, scale)
    for n_components in (2, 6):
        for model in fit_each_way(PLSRegression(n_components, scale=scale), X, Y):
            assert_close(model.predict(X.astype(float)), predictions[n_components - 1], ACCURACY[X.dtype])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("cv", [3, "loo"])
def test_pls_cross_validation(table, cv):
    X, Y, _ = table
    folds = np.array_split(np.arange(len(X)), len(X) if cv == "loo" else cv)
    errors = [
        reference.predict_pls(np.delete(X, fold, 0), np.delete(Y, fold, 0), X[fold], 4, True) - Y[fold]
        for fold in folds
    ]
    rmse = np.sqrt((np.concatenate(errors, axis=1) ** 2).mean(axis=1)).astype(float)
    for model in fit_each_way(PLSRegressionCV(4, cv=cv), X, Y):
        assert_allclose(model.rmse_, rmse, rtol=ACCURACY[X.dtype])
