"""Labels of any kind as sorted classes, and each row's place among them."""

import warnings
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.exceptions import DataConversionWarning

from eigenspace.core.backend import Array, as_numpy
from eigenspace.core.errors import BadValueError
from eigenspace.core.rows import Rows
from eigenspace.estimators.inputs import as_narwhals, check_length, unwrapped
from eigenspace.estimators.label_values import is_missing_label, sort_labels

# From this many text labels, Arrow's hash table saves more time than importing it takes in a few fits.
MANY_LABELS = 50_000


def encoded(labels: Any, like: Rows, role: str) -> tuple[Array, Array, list[str] | None]:
    """The sorted distinct labels, each row's place among them, and the name of their column."""
    labels, codes = _condensed(labels)
    values, names = unwrapped(labels)
    # NumPy would turn a list of text and NaN, or of text and numbers, all into text.
    array = np.array(values, dtype=object) if isinstance(values, list | tuple) else as_numpy(values)
    if array.ndim == 2 and array.shape[1] == 1:
        message = f"A column-vector {role} was passed when a 1d array was expected"
        warnings.warn(message, DataConversionWarning, stacklevel=5)
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(
            f"{role} has shape {array.shape}; it should be a 1d array, with one label for each row"
        )
    check_length(len(array if codes is None else codes), like.shape[0], role)
    classes, keys = _distinct(array)
    keys = keys if codes is None else keys[codes]
    for place, label in enumerate(classes):
        if is_missing_label(label):
            row, name = int(np.argmax(keys == place)), None if names is None else names[0]
            raise BadValueError(
                "has a missing label (NaN or infinity)"
                if isinstance(label, float)
                else "has a missing label",
                "fill it in, or leave the row out",
                row,
                0,
                name,
                role,
            )
    return classes, keys, names


def united(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """The classes of both, and the places of each side's among them."""
    if (first.dtype.kind in "biuf") != (second.dtype.kind in "biuf"):
        raise ValueError(
            f"labels such as {second[0]} are of another type than those so far, such as {first[0]}"
        )
    classes, places = _distinct(np.concatenate([first, second]))
    return classes, places[: len(first)], places[len(first) :]


def _condensed(labels: Any) -> tuple[Any, Array | None]:
    """One of each among many text labels, and which each row has. Other labels are as they were."""
    wrapped = as_narwhals(labels)
    if not _is_text(wrapped) or len(wrapped) < MANY_LABELS:
        return labels, None
    import pyarrow as pa

    if isinstance(wrapped, nw.Series):
        column = wrapped.to_arrow()
    else:
        column = pa.array(wrapped.view(f"S{wrapped.itemsize}"), pa.binary(wrapped.itemsize))
    codes = (
        pa.chunked_array([column])
        .dictionary_encode(null_encoding="encode")
        .combine_chunks()
        .indices.to_numpy()
    )
    examples = np.empty(codes.max() + 1, np.intp)
    examples[codes] = np.arange(len(codes))
    return nw.to_native(wrapped[examples], pass_through=True), codes


def _is_text(labels: Any) -> bool:
    """Python objects do not count: they may be text only in part, or text that Arrow cannot hold."""
    if isinstance(labels, nw.Series):
        stored = getattr(labels.to_native(), "dtype", None)
        is_objects = isinstance(stored, np.dtype) or getattr(stored, "storage", None) == "python"
        return labels.dtype == nw.String and not is_objects
    return type(labels) is np.ndarray and labels.ndim == 1 and labels.dtype.kind in "SU"


def _distinct(labels: Array) -> tuple[Array, Array]:
    if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() <= len(labels):
        # Counting is several times faster than sorting.
        is_present = np.bincount(labels.astype(np.intp, copy=False)) > 0
        return np.flatnonzero(is_present).astype(labels.dtype), (is_present.cumsum() - 1)[labels]
    if labels.dtype != object:
        return np.unique(labels, return_inverse=True)
    # Sorting Python objects is slow, and fails where their types differ.
    places = dict.fromkeys(labels.tolist(), 0)
    is_alike = len({isinstance(label, str) for label in places}) == 1 and not any(
        map(is_missing_label, places)
    )
    ordered = sort_labels(places)
    places = {label: place for place, label in enumerate(ordered)}
    keys = np.fromiter(map(places.__getitem__, labels.tolist()), np.intp, len(labels))
    classes = np.fromiter(ordered, object, len(ordered))
    return (np.array(ordered) if is_alike and not isinstance(ordered[0], tuple) else classes), keys
