"""What a model's columns, responses and components are called."""

from typing import Any

from eigenspace.io.names import generate_names

# By the name of the class, so that no estimator is imported for the sake of another.
_PREFIXES = {
    "Whitening": "Z",
    "KernelPCA": "KPC",
    "LinearDiscriminantAnalysis": "LD",
    "CCA": "U",
    "PLSSVD": "U",
    "PLSRegression": "LV",
    "PLSRegressionCV": "LV",
    "FaceRecognizer": "F",
}


def column_names(model: Any) -> list[str]:
    names = getattr(model, "feature_names_in_", None)
    return generate_names("x", model.n_features_in_) if names is None else [str(name) for name in names]


def response_names(model: Any) -> list[str]:
    by_response = model.y_loadings_ if hasattr(model, "predict") else model.y_weights_
    return model.response_names_ or generate_names("y", len(by_response))


def score_prefix(model: Any, view: str = "x") -> str:
    prefix = next(
        (_PREFIXES[kind.__name__] for kind in type(model).__mro__ if kind.__name__ in _PREFIXES), "PC"
    )
    return "V" if (prefix, view) == ("U", "y") else prefix


def axis_title(model: Any, component: int) -> str:
    """A score's name, with its share of the variance where it has one."""
    prefix = score_prefix(model)
    name = f"{prefix}{component + 1}"
    if prefix == "LV":
        return f"{name} ({percent(model.x_explained_variance_ratio_[component])} of X)"
    if prefix == "Z" or not hasattr(model, "explained_variance_ratio_"):
        return name
    return f"{name} ({percent(model.explained_variance_ratio_[component])})"


def percent(share: float) -> str:
    """A share that is not whole never shows as 100%, nor a trace as 0%."""
    if 0.9995 <= share < 1 - 1e-6:
        return ">99.9%"
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"
