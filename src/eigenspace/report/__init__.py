"""What is said about a fitted model, and the HTML page that says it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eigenspace.report.account import Account

# By name, so that a command imports no other method's estimator or account.
_ACCOUNTS = {
    "PCA": ("pca", "PCAAccount"),
    "Whitening": ("whitening", "WhiteningAccount"),
    "KernelPCA": ("kernel_pca", "KernelPCAAccount"),
    "LinearDiscriminantAnalysis": ("lda", "LDAAccount"),
    "CCA": ("two_views", "CCAAccount"),
    "PLSSVD": ("two_views", "PLSSVDAccount"),
    "PLSRegression": ("pls", "PLSAccount"),
    "PLSRegressionCV": ("pls", "PLSAccount"),
    "Eigenfaces": ("faces", "EigenfacesAccount"),
    "FaceRecognizer": ("faces", "RecognizerAccount"),
}


def account_of(model: Any) -> Account:
    """A linear method with no account of its own gets the plain one."""
    module, name = _ACCOUNTS.get(type(model).__name__, ("account", "Account"))
    return getattr(import_module(f"{__name__}.{module}"), name)(model)
