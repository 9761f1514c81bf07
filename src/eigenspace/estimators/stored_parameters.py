"""An estimator's parameters as JSON, and back."""

from inspect import signature
from typing import Any

import numpy as np
from sklearn import model_selection

from eigenspace.core.backend import as_numpy
from eigenspace.estimators.fitted_parameters import split_keys

# A file can name these and no other classes.
SPLITTERS = (
    "GroupKFold",
    "GroupShuffleSplit",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "LeavePGroupsOut",
    "LeavePOut",
    "PredefinedSplit",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
)


def encode_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    """Return the header fields for `parameters`. The keys of a mapping are stored apart from its values."""
    fields: dict[str, Any] = {"parameters": {}}
    for name, value in parameters.items():
        keys, values = split_keys(value)
        fields["parameters"][name] = to_plain(name, values)
        if keys is not None:
            fields.setdefault("parameter_keys", {})[name] = [_encode_key(name, key) for key in keys]
    return fields


def decode_parameters(fields: dict[str, Any]) -> dict[str, Any]:
    parameters = {name: from_plain(value) for name, value in fields["parameters"].items()}
    for name, keys in fields.get("parameter_keys", {}).items():
        parameters[name] = dict(zip(map(_decode_key, keys), parameters[name], strict=True))
    return parameters


def _encode_key(name: str, key: Any) -> Any:
    if isinstance(key, np.datetime64 | np.timedelta64):
        return {"dtype": key.dtype.name, "value": int(key.astype(np.int64))}
    if isinstance(key, bytes):
        return {"dtype": "bytes", "value": key.hex()}
    if isinstance(key, str | int | float):
        return key
    raise ValueError(f"cannot save the key {key!r} of `{name}`: a key must be a number, text or a date")


def _decode_key(key: Any) -> Any:
    if not isinstance(key, dict):
        return key
    if key["dtype"] == "bytes":
        return bytes.fromhex(key["value"])
    return np.int64(key["value"]).view(key["dtype"])


def to_plain(name: str, value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if isinstance(value, list | tuple):
        return [to_plain(name, item) for item in value]
    if kind.__name__ in SPLITTERS and kind is getattr(model_selection, kind.__name__):
        # RepeatedKFold keeps its count of splits among the arguments for the splitter that it repeats.
        known = vars(value) | getattr(value, "cvargs", {})
        return {"splitter": kind.__name__} | {
            key: to_plain(name, known[key]) for key in signature(kind).parameters
        }
    array = as_numpy(value)
    if array.dtype.kind not in "biufU":
        raise ValueError(f"cannot save `{name}`, a {kind.__name__}: a model file holds only numbers and text")
    return array.tolist()


def from_plain(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    arguments = dict(value)
    if (kind := arguments.pop("splitter")) not in SPLITTERS:
        raise ValueError(f"{kind!r} is not a splitter")
    return getattr(model_selection, kind)(**arguments)
