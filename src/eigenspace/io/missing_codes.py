"""Codes for missing values: those in `na_values`, and common ones that the user has not declared."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eigenspace.io import sizes
from eigenspace.io.dataset import Dataset
from eigenspace.io.errors import AmbiguousLayoutError
from eigenspace.io.names import split_lists
from eigenspace.io.options import NONE
from eigenspace.io.table import Matrix, Table, TableFile, is_numeric_type

_COMMON_CODES = (-99, -999, -9999, -99999, -99.9, -99.99, -999.9, -999.25, -9999.9)
# A code is far outside if it is this many times the next value, or this many ranges below it.
_MIN_DISTANCE = 3


def parse_na_values(values: Sequence[str]) -> list[str]:
    """A comma separates values, unless it is the decimal mark of one, as in -99,9."""
    items = ([value] if re.fullmatch(r"-?\d+,\d\d?", value) else split_lists([value]) for value in values)
    return [item for each in items for item in each if item != NONE]


def mask_missing_codes(file: TableFile, na_values: Sequence[str]) -> TableFile:
    return file.map_tables(partial(_mask_tables, list(na_values))) if na_values else file


def check_undeclared_codes(data: Dataset) -> None:
    """Raise if a column's minimum is a common code, far from its other values."""
    values = data.values
    if not isinstance(values, np.ndarray) or not values.size or values.dtype.kind not in "if":
        return
    if isinstance(values, np.memmap):
        # A further pass over a large map would take as long as the fit.
        values = values[: max(sizes.BATCH_BYTES // values[0].nbytes, 1)]
    if not np.fmin.reduce(values, axis=None) <= max(_COMMON_CODES):
        return
    codes = np.array(_COMMON_CODES).astype(
        values.dtype if values.dtype.kind == "f" and values.itemsize > 2 else float
    )
    for index in np.flatnonzero(np.isin(np.fmin.reduce(values), codes)):
        column = values[:, index].astype(codes.dtype)
        others, code = column[~np.isin(column, codes) & np.isfinite(column)], np.nanmin(column)
        if not len(others):
            continue
        is_far = others.min() > code / _MIN_DISTANCE or (
            len(others) > 4 and others.min() - code > _MIN_DISTANCE * np.ptp(others)
        )
        if is_far:
            cell = data.locate_cell(int(np.nanargmin(column)), data.features[index])
            raise AmbiguousLayoutError(
                f"{cell} is {code:g}, and the column's other values lie between {others.min():g} and "
                f"{others.max():g}; pass `na_values={code:g}` if that marks a missing value, "
                'or `na_values="none"` if it is a measurement',
                ("na_values",),
            )


def _mask_tables(na_values: list[str], tables: Iterator[Table]) -> Iterator[Table]:
    codes = []
    for value in na_values:
        with suppress(ValueError):
            codes.append(float(value.replace(",", ".")))

    def mask_column(table: Table, name: str) -> pa.ChunkedArray:
        column = table.columns[name]
        is_code = np.zeros(len(column), bool)
        if pa.types.is_string(column.type):
            is_code |= pc.is_in(column, pa.array(na_values)).to_numpy()
        if codes and (is_numeric_type(column.type) or name in table.number_formats):
            is_code |= _find_codes(table.parse_column(name), codes, pa.types.is_float32(column.type))
        return pc.if_else(is_code, None, column) if is_code.any() else column

    for table in tables:
        matrix = table.matrix if table.matrix is None or not codes else _mask_matrix(table.matrix, codes)
        yield replace(
            table, matrix=matrix, columns={name: mask_column(table, name) for name in table.columns}
        )


def _mask_matrix(matrix: Matrix, codes: list[float]) -> Matrix:
    if isinstance(matrix, np.ndarray):
        return np.where(_find_codes(matrix, codes, matrix.dtype == np.float32), np.nan, matrix)
    return type(matrix)((_mask_matrix(matrix.data, codes), matrix.indices, matrix.indptr), matrix.shape)


def _find_codes(values: Matrix, codes: list[float], is_float32: bool) -> Matrix:
    """-99.9 in single precision differs from -99.9 in double precision."""
    with np.errstate(over="ignore"):
        return np.isin(values, np.array(codes, np.float32 if is_float32 else np.float64))
