"""Subspace methods that are right by default and fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eigenspace.estimators.cca import CCA as CCA
    from eigenspace.estimators.kernel_pca import KernelPCA as KernelPCA
    from eigenspace.estimators.lda import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis
    from eigenspace.estimators.loading import load as load
    from eigenspace.estimators.pca import PCA as PCA
    from eigenspace.estimators.pls import PLSRegression as PLSRegression
    from eigenspace.estimators.pls_cv import PLSRegressionCV as PLSRegressionCV
    from eigenspace.estimators.pls_svd import PLSSVD as PLSSVD
    from eigenspace.estimators.whitening import Whitening as Whitening
    from eigenspace.images.eigenfaces import Eigenfaces as Eigenfaces
    from eigenspace.images.recognizer import FaceRecognizer as FaceRecognizer
    from eigenspace.io.images.sets import read_images as read_images

# Importing scikit-learn takes a second, which `eigenspace --help` must not pay.
_MODULES = {
    "PCA": "estimators.pca",
    "Whitening": "estimators.whitening",
    "KernelPCA": "estimators.kernel_pca",
    "LinearDiscriminantAnalysis": "estimators.lda",
    "CCA": "estimators.cca",
    "PLSSVD": "estimators.pls_svd",
    "PLSRegression": "estimators.pls",
    "PLSRegressionCV": "estimators.pls_cv",
    "Eigenfaces": "images.eigenfaces",
    "FaceRecognizer": "images.recognizer",
    "read_images": "io.images.sets",
    "load": "estimators.loading",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("eigenspace.plot")
    if name not in _MODULES:
        raise AttributeError(f"module 'eigenspace' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"eigenspace.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
