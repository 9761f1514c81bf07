"""Only the backend knows array types, so arrays that NumPy cannot read work throughout."""

import array_api_strict
import numpy as np
import pytest
from sklearn.base import clone

from eigenspace import (
    CCA,
    PCA,
    PLSSVD,
    KernelPCA,
    LinearDiscriminantAnalysis,
    PLSRegression,
    PLSRegressionCV,
    Whitening,
    load,
)
from eigenspace.core import kernel_matrix
from eigenspace.core.backend import as_numpy
from eigenspace.core.decomposition import ROUTES
from tests.reference import assert_close, plain_pca, with_spreads

X = with_spreads(200, [5, 3, 2, 1, 1e-6], 8) + 50
BY_ROW = [
    "transform",
    "predict",
    "predict_proba",
    "decision_function",
    "reconstruction_error",
    "hotelling_t2",
    "residuals",
    "cos2",
    "mahalanobis",
]


@pytest.fixture(params=["strict", "torch", "torch on a GPU", "cupy"])
def moved(request):
    """Takes a NumPy array to the device."""
    if request.param == "strict":
        # Arrays on this device refuse to become NumPy arrays, as those on a GPU do.
        return lambda array: array_api_strict.asarray(array, device=array_api_strict.Device("device1"))
    if request.param == "cupy":
        cupy = pytest.importorskip("cupy")
        return cupy.asarray if cupy.cuda.is_available() else pytest.skip("no GPU")
    torch = pytest.importorskip("torch")
    if request.param != "torch" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return lambda array: torch.tensor(array, device="cpu" if request.param == "torch" else "cuda")


def assert_like(result, data, expected, tol=1e-9):
    assert (type(result), result.device) == (type(data), data.device)
    assert as_numpy(result).dtype == expected.dtype
    assert_close(as_numpy(result), expected, tol)


@pytest.mark.parametrize(
    "model", [*(PCA(4, svd_solver=route) for route in ROUTES), PCA(scale=True), Whitening()], ids=str
)
def test_arrays_come_back_as_they_came(moved, model):
    data, weights = moved(X), np.arange(200) % 3
    expected = model.fit_transform(X, sample_weight=weights)
    scores = model.fit(data, sample_weight=moved(weights)).transform(data)
    assert_like(scores, data, expected, 1e-6)
    assert_like(model.inverse_transform(scores), data, X, 1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("p", [8, 300], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "model",
    [
        PCA(2),
        LinearDiscriminantAnalysis(shrinkage=0.1),
        CCA(1, shrinkage=0.1),
        PLSSVD(1),
        PLSRegression(),
        PLSRegressionCV(3),
        PLSRegressionCV(3, cv="loo"),
        KernelPCA(3, kernel="rbf", n_landmarks=20),
    ],
    ids=str,
)
def test_every_method_of_rows_stays_on_the_device(moved, model, p, dtype):
    values, y = with_spreads(70, np.linspace(2, 1, 8), p).astype(dtype), np.arange(70) % 3
    data, plain = moved(values), clone(model).fit(values, y)
    model = clone(model).fit(data, moved(y))
    tol = 1e-9 if dtype == np.float64 else 1e-3
    for name in filter(lambda name: hasattr(model, name), BY_ROW):
        assert_like(getattr(model, name)(data), data, getattr(plain, name)(values), tol)
    if hasattr(model, "predict"):
        assert_close(model.score(data, moved(y)), plain.score(values, y), tol)


@pytest.mark.parametrize("solver", ["dense", "krylov"])
@pytest.mark.parametrize(
    "kernel",
    ["linear", "poly", "rbf", "laplacian", "sigmoid", "cosine", "precomputed", lambda a, b: (a @ b.T) ** 2],
)
def test_kernels_are_worked_out_in_tiles_on_the_device(moved, monkeypatch, kernel, solver):
    monkeypatch.setattr(kernel_matrix, "DEVICE_TILE", 32)
    monkeypatch.setattr(kernel_matrix, "STORED_BYTES", 3 * 8 * 32**2)
    values = with_spreads(90, [3, 2, 1, 0.5])
    values = values @ values.T if kernel == "precomputed" else values
    model, data = KernelPCA(2, kernel=kernel, eigen_solver=solver, tol=1e-11), moved(values)
    expected = model.fit_transform(values)
    assert_like(model.fit_transform(data), data, expected)
    assert_like(model.transform(data), data, expected)


def test_a_second_pass_for_collinear_views_and_filling_in_work_there(moved):
    y = X[:, :2] ** 2
    assert_close(
        CCA().fit(moved(X), moved(y)).canonical_correlations_, CCA().fit(X, y).canonical_correlations_
    )
    holed, model = np.where(np.eye(200, 8), np.nan, X), PCA(2, missing="impute")
    expected = model.fit_transform(holed)
    assert_like(model.fit_transform(moved(holed)), moved(holed), expected)


def test_refined_classes_nearly_constant_columns_and_limits_work_there(moved):
    labels, values = np.arange(200) % 3, np.c_[X, 1 + 12 * np.spacing(1.0) * (np.arange(200) == 7)]
    actual = LinearDiscriminantAnalysis().fit(moved(values), moved(labels)).eigenvalues_
    assert_close(actual, LinearDiscriminantAnalysis().fit(values, labels).eigenvalues_, 1e-6)
    for model in (PCA(2, svd_solver="krylov"), PLSRegression(3)):
        expected = model.fit(values[:50], labels[:50]).control_limits()
        assert_close(model.fit(moved(values[:50]), moved(labels[:50])).control_limits(), expected, 1e-4)
    incomplete = np.where(np.eye(200, 8), np.nan, X)
    model = PCA(2, missing="impute").fit(incomplete)
    assert_like(model.score_samples(moved(incomplete)), moved(incomplete), model.score_samples(incomplete))


def test_a_model_from_a_device_holds_only_numpy_arrays(moved, tmp_path):
    KernelPCA(2, kernel="rbf").fit(moved(X)).save(tmp_path / "model.npz")
    assert_close(load(tmp_path / "model.npz").transform(X), KernelPCA(2, kernel="rbf").fit_transform(X))


def test_streams_and_errors_work_there(moved):
    values = X.astype(np.float32)
    assert_close(
        as_numpy(PCA(2).partial_fit(moved(values)).reconstruction_error(moved(values))).sum() / 199, 5, 1e-4
    )
    values[120, 3] = np.nan
    with pytest.raises(ValueError, match=r"column 3 .* row 120"):
        PCA().fit(moved(values))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_reduced_precision_products_do_not_lower_the_accuracy(device):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    values = with_spreads(3000, np.geomspace(1, 0.01, 64)).astype(np.float32)
    data = torch.tensor(values, device=device, requires_grad=True)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device, torch.bfloat16):
            model = PCA().fit(data)
            scores = model.transform(data)
    finally:
        torch.set_float32_matmul_precision("highest")
    np.testing.assert_allclose(model.explained_variance_, plain_pca(values)[0], rtol=1e-6)
    assert_like(scores, data, model.transform(values), 1e-6)


def test_bfloat16_is_widened_and_its_rounding_is_no_component():
    torch = pytest.importorskip("torch")
    data = torch.tensor(with_spreads(300, [3, 1], 6)).bfloat16()
    scores = PCA().fit_transform(data)
    assert (scores.dtype, scores.shape) == (torch.float32, (300, 2))
