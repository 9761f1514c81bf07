"""Columns of classes, groups and row names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eigenspace.io.cells import MISSING_MARKERS, try_cast
from eigenspace.io.column_text import format_as_text

# "none" and "-" are missing among numbers, but valid names for a class.
_MISSING_LABELS = MISSING_MARKERS - {"none", "-"}


def find_missing_labels(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    is_missing = pc.is_null(column, nan_is_null=True)
    if pa.types.is_string(column.type):
        is_missing = pc.or_(is_missing, pc.is_in(pc.ascii_lower(column), pa.array(_MISSING_LABELS)))
    return is_missing.to_numpy()


def convert_to_labels(column: pa.ChunkedArray) -> NDArray[Any]:
    """Return the classes as a model stores them: numbers, or else text."""
    # Predictions are compared with Arrow's text for a time, which differs from NumPy's.
    labels: NDArray[Any] = (
        format_as_text(column) if pa.types.is_temporal(column.type) else column
    ).to_numpy()
    return labels if labels.dtype.kind in "biuf" else labels.astype(str)


def encode_labels(column: pa.ChunkedArray) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the sorted classes, and each row's class index in the smallest integer type."""
    unique_values = column.unique()
    classes, indices = np.unique(convert_to_labels(pa.chunked_array([unique_values])), return_inverse=True)
    indices = indices.astype(np.min_scalar_type(len(classes)))
    return classes, indices[pc.index_in(column, unique_values).to_numpy()]


def convert_numeric_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert a string column to numbers if that is lossless: 7 and 2.5 are converted, 007 is not."""
    if pa.types.is_string(column.type):
        for data_type in (pa.int64(), pa.float64()):
            if (numbers := cast_losslessly(column, data_type)) is not None:
                return numbers
    return column


def cast_losslessly(column: pa.ChunkedArray, data_type: pa.DataType) -> pa.ChunkedArray | None:
    converted = try_cast(column, data_type)
    restored = None if converted is None else try_cast(converted, column.type)
    return converted if restored is not None and restored.equals(column) else None


def concatenate_columns(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Columns of different types become text."""
    data_types = {column.type for column in columns}
    if len(data_types) > 1:
        known_types = data_types - {pa.null()}
        columns = [
            column.cast(*known_types) if len(known_types) == 1 else format_as_text(column)
            for column in columns
        ]
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)
