"""Comparison of single labels of any type. Plots use it too, so it does not import scikit-learn."""

import datetime
from collections.abc import Collection
from typing import Any

import numpy as np


def sort_labels(labels: Collection[Any]) -> list[Any]:
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=str)


def normalize_label(label: Any) -> Any:
    """Return a form in which equal labels from Python, NumPy and pandas compare and hash equal."""
    if isinstance(label, datetime.date | datetime.timedelta):
        if hasattr(label, "to_numpy"):  # pandas, with nanoseconds
            return label.to_numpy()
        if isinstance(label, datetime.datetime) and label.tzinfo:
            # A column with a time zone becomes naive UTC in NumPy.
            label = label.astimezone(datetime.UTC).replace(tzinfo=None)
        return np.datetime64(label) if isinstance(label, datetime.date) else np.timedelta64(label)
    return label.item() if isinstance(label, np.generic) and label.dtype.kind not in "mM" else label


def is_missing_label(label: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas's NA will not say.
    is_same = label == label
    is_infinite = isinstance(label, float | np.floating) and bool(np.isinf(label))
    return label is None or not isinstance(is_same, bool | np.bool_) or not is_same or is_infinite
