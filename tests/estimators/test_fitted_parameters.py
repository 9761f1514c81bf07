"""`set_params` after a fit changes nothing until the next fit."""

import numpy as np
import pytest
from sklearn import cross_decomposition
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict

from eigenspace import (
    CCA,
    PCA,
    PLSSVD,
    Eigenfaces,
    FaceRecognizer,
    KernelPCA,
    LinearDiscriminantAnalysis,
    PLSRegression,
    PLSRegressionCV,
    Whitening,
    load,
)
from tests.reference import assert_close, plain_pca, related

X, Y = related(60, 4, 2)
LABELS = np.arange(60) % 3
IMAGES = np.random.default_rng(0).random((60, 12, 10))


@pytest.mark.parametrize(
    ("model", "data", "changes"),
    [
        (PCA(2), (X,), {"n_components": 3, "scale": True}),
        (Whitening(), (X,), {"method": "invalid"}),
        (KernelPCA(2, kernel="rbf"), (X,), {"kernel": np.dot}),
        (LinearDiscriminantAnalysis(), (X, LABELS), {"priors": [0.2, 0.3, 0.5], "shrinkage": 0.5}),
        (CCA(1), (X, Y), {"shrinkage": 0.5}),
        (PLSSVD(1), (X, Y), {"scale": False}),
        (PLSRegression(1), (X, Y), {"n_components": 2}),
        (PLSRegressionCV(cv=3), (X, Y), {"cv": "loo"}),
        (Eigenfaces(2), (IMAGES,), {"n_components": 3}),
        (FaceRecognizer(), (IMAGES, LABELS), {"method": "eigen"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_save_records_the_parameters_of_the_fit(tmp_path, model, data, changes):
    fitted = clone(model).fit(*data).set_params(**changes)
    fitted.save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").get_params() == model.get_params()
    assert fitted.get_params() == model.get_params() | changes


def test_save_ignores_in_place_changes_to_a_parameter(tmp_path):
    model = LinearDiscriminantAnalysis(priors=[0.2, 0.3, 0.5]).fit(X, LABELS)
    model.priors.reverse()
    model.save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").priors == [0.2, 0.3, 0.5]


def test_save_records_false_accept_set_after_the_fit(tmp_path):
    FaceRecognizer().fit(IMAGES, LABELS).set_params(false_accept=0.1).save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").false_accept == 0.1


def test_merge_uses_the_parameters_of_the_fits():
    first = PCA(2).partial_fit(X[:30]).set_params(n_components=3, scale=True)
    merged = first.merge(PCA(2).partial_fit(X[30:]))
    assert merged.get_params() == PCA(2).get_params()
    assert_close(merged.explained_variance_, plain_pca(X)[0][:2])
    with pytest.raises(ValueError, match="`n_components`: 2 and 3"):
        first.merge(PCA(3, scale=True).partial_fit(X[30:]))


def test_partial_fit_applies_new_parameters_to_all_rows(tmp_path):
    model = PCA(2).partial_fit(X[:30]).set_params(n_components=3, scale=True)
    assert_close(model.explained_variance_, plain_pca(X[:30])[0][:2])
    model.partial_fit(X[30:]).save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert (loaded.n_components, loaded.scale) == (3, True)
    assert_close(loaded.explained_variance_, np.linalg.eigvalsh(np.corrcoef(X.T))[:0:-1])


def test_kernel_pca_checks_input_against_the_fitted_kernel():
    model = KernelPCA(2).fit(X).set_params(kernel="precomputed")
    assert_close(model.transform(X).var(axis=0, ddof=1), plain_pca(X)[0][:2])
    with pytest.raises(ValueError, match="one column for each training row"):
        KernelPCA(2, kernel="precomputed").fit(X @ X.T).set_params(kernel="rbf").transform(X)


def test_cross_val_predict_uses_the_fitted_folds_and_scaling():
    model = PLSRegressionCV(cv=3).fit(X, Y[:, 0]).set_params(cv=5, scale=False)
    expected = cross_val_predict(cross_decomposition.PLSRegression(2), X, Y[:, 0], cv=3)
    assert_close(model.cross_val_predict(X, Y[:, 0], n_components=2), expected)
