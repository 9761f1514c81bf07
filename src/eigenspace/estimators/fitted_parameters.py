"""The parameters that a model was fitted with, which a later `set_params` does not change."""

from copy import copy
from functools import cache
from inspect import Parameter, signature
from typing import Any

import numpy as np

from eigenspace.estimators.label_values import normalize_label, sort_labels

# Parameters that are read at prediction time, so their current value is the one in effect.
PREDICTION_PARAMETERS = ("false_accept",)
IMMUTABLE_TYPES = frozenset({type(None), bool, int, float, str})


def find_library_class(model_class: type) -> type:
    """Return `model_class`, or for a user's subclass its nearest base class in this package."""
    return next(base for base in model_class.__mro__ if base.__module__.startswith("eigenspace."))


def get_parameter_defaults(model_class: type) -> dict[str, Any]:
    """Return the constructor's parameters with their defaults."""
    return {
        name: parameter.default
        for name, parameter in sorted(signature(model_class).parameters.items())
        if parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    }


@cache
def _get_fit_parameter_defaults(model_class: type) -> dict[str, Any]:
    """Cached, since inspecting a signature, as `get_params` does, would add a fifth to a small fit."""
    defaults = get_parameter_defaults(find_library_class(model_class)) | get_parameter_defaults(model_class)
    return {name: default for name, default in defaults.items() if name not in PREDICTION_PARAMETERS}


def snapshot_parameters(model: Any) -> dict[str, Any]:
    """Return the current parameters, including those of the base class that a subclass does not expose."""
    model_class: type = type(model)
    snapshot = {}
    for name, default in _get_fit_parameter_defaults(model_class).items():
        value = getattr(model, name, default)
        # Containers are copied, since the caller may modify them in place.
        is_container = type(value) not in IMMUTABLE_TYPES and hasattr(value, "__setitem__")
        snapshot[name] = copy(value) if is_container else value
    return snapshot


def split_keys(value: Any) -> tuple[list[Any] | None, Any]:
    """Return the sorted keys of a mapping or Series and its values in that order, or (None, value)."""
    if not hasattr(value, "items"):
        return None, value
    by_label = {normalize_label(key): item for key, item in value.items()}
    keys = sort_labels(by_label)
    return keys, [by_label[key] for key in keys]


def are_parameters_equal(first: Any, second: Any) -> bool:
    """A mapping equals the list of its values in key order, which is all that older model files hold."""
    (first_keys, first_values), (second_keys, second_values) = split_keys(first), split_keys(second)
    are_keys_equal = first_keys is None or second_keys is None or first_keys == second_keys
    return are_keys_equal and np.array_equal(first_values, second_values)
