"""What callers pass, checked and turned into Rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from eigenspace.core.backend import Array, Matrix, NumpyMatrix, PiecedMatrix, as_matrix, as_numpy
from eigenspace.core.errors import BadValueError
from eigenspace.core.rows import Rows

# Frames this long are read column by column, in place. Shorter ones are quicker to copy.
IN_PLACE_ROWS = 20_000


@dataclass(frozen=True)
class Named:
    """An array with column names."""

    values: Any
    names: Sequence[str] | None


def as_narwhals(data: Any) -> Any:
    """A frame or a series of any library, wrapped. Asking takes as long as a small fit, so arrays skip it."""
    is_array = isinstance(data, np.ndarray) or issparse(data)
    return data if is_array else nw.from_native(data, pass_through=True, allow_series=True)


def as_rows(data: Any, sample_weight: Any = None, *, role: str = "X") -> Rows:
    if isinstance(data, Named):
        rows = _array_rows(data.values, data.names, role)
    elif isinstance(data, Rows):
        rows = data
    elif isinstance(frame := as_narwhals(data), nw.DataFrame):
        rows = _frame_rows(frame, role)
    elif isinstance(frame, nw.LazyFrame):
        raise ValueError(f"{role} is a lazy frame, which holds no values yet; collect it first")
    else:
        rows = _array_rows(data, None, role)
    return rows if sample_weight is None else replace(rows, weights=as_weights(sample_weight, rows.shape[0]))


def concatenated(pieces: Sequence[Any]) -> Any:
    """Arrays, series or frames of one kind, one below the other."""
    first = pieces[0]
    if len(pieces) == 1 or first is None:
        return first
    if isinstance(first, Named):
        return Named(concatenated([piece.values for piece in pieces]), first.names)
    wrapped = list(map(as_narwhals, pieces))
    if isinstance(wrapped[0], nw.DataFrame):
        return nw.concat(wrapped).to_native()
    if isinstance(wrapped[0], nw.Series):
        return nw.concat([series.to_frame() for series in wrapped])[:, 0].to_native()
    return np.concatenate([as_numpy(piece) for piece in pieces])


def column_names(labels: list[Any]) -> list[str] | None:
    # pandas numbers the columns of a frame that was given no names.
    return None if labels == list(range(len(labels))) else list(map(str, labels))


def as_weights(sample_weight: Any, n_rows: int) -> Array:
    weights = as_numpy(sample_weight)
    try:
        weights = weights.astype(np.float64, casting="unsafe" if weights.dtype == object else "same_kind")
    except (TypeError, ValueError) as error:
        raise ValueError(f"`sample_weight` must hold real numbers: {error}") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"`sample_weight` has shape {weights.shape}; it needs one weight for each of {n_rows} rows"
        )
    for row in np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[:1]:
        raise ValueError(
            f"`sample_weight` is {weights[row]:g} in row {row} (counting from 0); "
            "weights must be finite and not negative"
        )
    return weights


def unwrapped(y: Any) -> tuple[Any, list[str] | None]:
    """A series as its values and its name. Anything else is as it was."""
    if y is None:
        raise ValueError("this method requires y to be passed, but the target y is None")
    if isinstance(y, Named):
        return y.values, None if y.names is None else list(y.names)
    series = as_narwhals(y)
    if not isinstance(series, nw.Series):
        return y, None
    values = series.to_numpy()
    if series.null_count() and values.dtype.kind != "f":
        values = np.where(series.is_null().to_numpy(), np.array(None), values)
    return values, [series.name] if isinstance(series.name, str) and series.name else None


def check_length(length: int, n_rows: int, role: str) -> None:
    if length != n_rows:
        raise ValueError(
            f"X has {n_rows} rows and {role} has {length}: inconsistent numbers of samples; "
            "they must describe the same rows"
        )


def _array_rows(data: Any, names: Sequence[str] | None, role: str) -> Rows:
    try:
        matrix = as_matrix(data)
    except ValueError as error:
        raise ValueError(f"{role} is not a table: every row must have the same length ({error})") from None
    check_shape(tuple(matrix.shape), role)
    if matrix.stored_dtype.kind not in "biufc":
        cells = matrix.to_numpy()
        columns = [
            _numbers(cells[:, j], j, None if names is None else names[j], role) for j in range(cells.shape[1])
        ]
        matrix = NumpyMatrix(np.column_stack(columns))
    return Rows(matrix, names, role=role)


def check_shape(shape: tuple[int, ...], role: str) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"{role} has shape {shape}, but must be a table of rows and columns. Reshape your data with "
            "reshape(-1, 1) for one column, reshape(1, -1) for one row, or reshape(len(X), -1) for images"
        )
    if not shape[1]:
        raise ValueError(f"{role} has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if not shape[0]:
        raise ValueError(f"{role} has no rows (shape={shape}); at least 1 sample is required")


def _frame_rows(frame: nw.DataFrame[Any], role: str) -> Rows:
    (n, p), labels = frame.shape, frame.columns
    check_shape((n, p), role)
    names = column_names(labels)
    if (values := _one_array(frame, n, p)) is not None:
        return _array_rows(values, names, role)

    columns = [
        _numbers(column.to_numpy(), j, str(labels[j]), role, column)
        for j, column in enumerate(frame.iter_columns())
    ]
    dtype = np.result_type(*{column.dtype for column in columns})
    matrix: Matrix = PiecedMatrix([column[:, None] for column in columns], dtype)
    if n < IN_PLACE_ROWS:
        matrix = NumpyMatrix(matrix.to_numpy())
    eps = np.array(
        [np.finfo(column.dtype).eps if column.dtype.kind in "fc" else 0 for column in columns], float
    )
    return Rows(matrix, names, stored_eps=eps, role=role)


def _one_array(frame: nw.DataFrame[Any], n: int, p: int) -> Array | None:
    """The cells, if they are numbers of one type, and are either few or one array already."""
    # pandas and polars answer for themselves in a fraction of the time that narwhals takes.
    kinds = getattr(frame.to_native(), "dtypes", None)
    source, kinds = (frame, frame.schema.values()) if kinds is None else (frame.to_native(), kinds)
    if len(set(kinds)) > 1:
        return None
    if n >= max(IN_PLACE_ROWS, p) and not np.may_share_memory(frame[:2].to_numpy(), frame[:2, 0].to_numpy()):
        return None
    values: Array = source.to_numpy()
    return values if values.shape == (n, p) and values.dtype.kind in "biuf" else None


def _numbers(cells: Array, column: int, name: str | None, role: str, series: Any = None) -> Array:
    """One column as numbers, or an error that names its first cell that is not one."""
    if cells.dtype.kind in "biufc" and cells.ndim == 1:
        return cells
    if cells.dtype.kind in "mMV" or cells.ndim != 1:
        kind = "dates or durations" if cells.dtype.kind in "mM" else "several values per cell"
        raise BadValueError(
            f"holds {kind}", "leave the column out, or convert it to numbers", 0, column, name, role
        )
    cells = cells.astype(object)
    if series is not None:
        cells[series.is_null().to_numpy()] = np.nan
    try:
        return cells.astype(np.float64)
    except TypeError, ValueError:
        row, cell = next((row, cell) for row, cell in enumerate(cells) if not _is_number(cell))
    error = BadValueError(
        f"holds {cell!r}, which is not a number,",
        "correct it, or leave the column out",
        row,
        column,
        name,
        role,
    )
    if isinstance(cell, dict):
        # scikit-learn's contract for a cell that could never be read as a number.
        raise TypeError(f"{error}. Each cell of the argument must be a string of digits or a number")
    raise error


def _is_number(cell: Any) -> bool:
    try:
        float(np.nan if cell is None else cell)
    except TypeError, ValueError:
        return False
    return True


def are_names_equal(known: Sequence[str], names: Sequence[str]) -> bool:
    """Numeric names are compared by value, so "900" equals "900.0"."""
    return list(names) == list(known) or _make_name_keys(names) == _make_name_keys(known)


def _make_name_keys(names: Sequence[str]) -> list[str]:
    """Strip the ".0" of integral floats, unless that would make two distinct names equal."""
    keys = [re.sub(r"^(-?\d+)\.0$", r"\1", name) for name in names]
    return keys if len(set(keys)) == len(set(names)) else list(names)


def check_names(known: Sequence[str], names: Sequence[str], role: str = "X") -> None:
    if are_names_equal(known, names):
        return
    known_keys, keys = _make_name_keys(known), _make_name_keys(names)
    expected, given = set(known_keys), set(keys)
    missing = sorted({name for name, key in zip(known, known_keys, strict=True) if key not in given})
    unseen = sorted({name for name, key in zip(names, keys, strict=True) if key not in expected})
    causes = [
        f"{label}: {', '.join(map(_quoted, found[:5]))}{', ...' * (len(found) > 5)}"
        for label, found in (("missing", missing), ("not seen in fit", unseen))
        if found
    ]
    if not causes:
        pairs = zip(names, known, keys, known_keys, strict=False)
        moved = next((pair for pair in pairs if pair[2] != pair[3]), ("", ""))
        causes = [f'they are in another order, with "{moved[0]}" in place of "{moved[1]}"']
    raise ValueError(
        f"the feature names of {role} should match those that were passed during fit ({'; '.join(causes)}); "
        "select the same columns, in the same order"
    )


def _quoted(name: str) -> str:
    return f'"{name}"'
