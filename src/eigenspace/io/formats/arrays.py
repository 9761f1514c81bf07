"""From the named arrays in a file to a `TableFile`: what npy, npz, MATLAB, HDF5 and zarr files share."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from eigenspace.io import sizes
from eigenspace.io.errors import wrap_decode_errors
from eigenspace.io.formats.stacks import make_stack_table
from eigenspace.io.layout import ColumnRole
from eigenspace.io.messages import format_list, quote_name, quote_names
from eigenspace.io.names import generate_names, is_row_names_header, normalize_header
from eigenspace.io.request import ReadRequest
from eigenspace.io.table import Matrix, Table, TableFile, convert_to_column, number_rows

COLUMN_NAMES_KEY = "columns"
ALL_ROWS = slice(None)


@dataclass(frozen=True)
class StoredArray:
    """An array in a file, which has not been read."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    """Strings have the kind "U", and whatever cannot be read the kind "O"."""
    read: Callable[[slice], Matrix]
    """Returns a range of rows. It must be picklable if the array is streamed."""
    chunk_rows: int | None = None
    """The rows that are stored together, if ranges of rows can be read without reading the rest."""
    is_mapped: bool = False
    sparse_bytes: int | None = None
    matrix_shape: tuple[int, ...] | None = None
    """For a vector that the file stores as one row or one column."""

    @property
    def n_bytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize if self.sparse_bytes is None else self.sparse_bytes

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "biufc"


def wrap_matrix(matrix: Matrix) -> StoredArray:
    """For a matrix that has been read already."""
    return StoredArray(matrix.shape, matrix.dtype, lambda _: matrix, is_mapped=True)


def open_arrays(
    source: str, arrays: Mapping[str, StoredArray], request: ReadRequest, frame_axis: int = 0
) -> TableFile:
    """Open one array. Those with an entry per row are metadata, and "columns" may hold the column names."""
    key = _choose_key(source, arrays, request)
    array, name = arrays[key], f"{source}: {quote_name(key)}" if key else source
    others = {other: each for other, each in arrays.items() if other != key and each.dtype.kind in "biufU"}
    if not array.is_numeric:
        raise ValueError(
            f"{name} is not an array of numbers; "
            "save the matrix by itself, outside any struct, cell array or table"
        )
    if len(array.shape) == 1 and (
        shape := (*array.shape, 1) if request.is_lookup_table else array.matrix_shape
    ):
        array = wrap_matrix(read_whole_array(array, source).reshape(shape))
    if len(array.shape) > 2:
        table, row_shape = make_stack_table(
            source, name, array.shape, partial(read_whole_array, array, source), request.options, frame_axis
        )
        table = _add_metadata(table, others, row_shape, len(table.matrix_names))
        return TableFile(source, table.n_rows, array.n_bytes, table=table)
    if len(array.shape) != 2 or request.options.stack:
        advice = (
            "`stack` needs three axes" if request.options.stack else "save a matrix with one row per sample"
        )
        raise ValueError(f"{name} has shape {array.shape}; {advice}")
    template = _add_metadata(make_template(source, array), others, array.shape[:1], array.shape[1])
    stacks = [
        f"{quote_name(other)} of shape {each.shape}" for other, each in others.items() if len(each.shape) > 2
    ]
    if stacks and request.options.key is None:
        warning = f"only the matrix {quote_name(key)} is read, not {format_list(stacks)}; see `stack`"
        template = replace(template, warnings=[warning, *template.warnings])
    return open_matrix(template, array)


def make_template(source: str, array: StoredArray) -> Table:
    """Return a table that lacks only its matrix."""
    sizes.check_column_count(array.shape[1], sizes.MAX_MATRIX_COLUMNS, source)
    return Table(source, matrix_names=generate_names("x", array.shape[1]), has_names=False)


def open_matrix(template: Table, array: StoredArray) -> TableFile:
    """The rows of `array`, beside the columns of `template`."""
    n_rows, n_columns = array.shape
    n_bytes = 8 * n_rows * n_columns if array.sparse_bytes is None else array.sparse_bytes
    table = None
    if array.is_mapped or array.chunk_rows is None:
        table = replace(template, matrix=read_whole_array(array, template.source))
    if array.chunk_rows is None:
        return TableFile(template.source, n_rows, 0, table=table)
    row_bytes = max(n_bytes // max(n_rows, 1), 1)
    shards = [
        partial(_iter_ranges, _slice_columns(template, rows), array, rows, row_bytes)
        for rows in _split_rows(range(n_rows), array, sizes.SHARD_BYTES // row_bytes)
    ]
    return TableFile(template.source, n_rows, n_bytes, shards, table)


def convert_to_csr(matrix: Matrix, source: str) -> Matrix:
    from scipy import sparse

    sizes.check_unpacked_size(8 * matrix.shape[0], source)
    if hasattr(matrix, "check_format"):
        # An index out of range would otherwise be followed into other memory.
        with wrap_decode_errors(f"{source} is damaged"):
            matrix.check_format(full_check=True)
    return sparse.csr_array(matrix)


def _choose_key(source: str, arrays: Mapping[str, StoredArray], request: ReadRequest) -> str:
    """Return the array that `key` names, or else the only matrix, or with `stack` the only stack."""
    key = request.options.key
    if key is not None:
        if (name := key.strip("/")) not in arrays:
            raise ValueError(
                f"{source} has no array {quote_name(key)}; choose with `key` from {quote_names(arrays)}"
            )
        return name
    numeric = [name for name, array in arrays.items() if array.is_numeric]
    if not numeric and len(arrays) != 1:
        raise ValueError(f"{source} holds no array of numbers")
    matrices = [name for name in numeric if len(arrays[name].shape) == 2 and not request.options.stack]
    stacks = [name for name in numeric if len(arrays[name].shape) > 2]
    candidates = matrices or stacks or numeric or list(arrays)
    if len(candidates) > 1:
        raise ValueError(
            f"{source} does not hold just one matrix; choose with `key` from {quote_names(candidates)}"
        )
    for name in stacks if matrices else ():
        if (shape := arrays[matrices[0]].shape) in (arrays[name].shape[:2], arrays[name].shape[1:]):
            raise ValueError(
                f"{source}: {quote_name(matrices[0])} of shape {shape} could be the data, or a mask of "
                f"{quote_name(name)}; choose the matrix with `key`, or read the other with `stack`"
            )
    return candidates[0]


def _add_metadata(
    table: Table, arrays: Mapping[str, StoredArray], row_shape: tuple[int, ...], n_columns: int
) -> Table:
    """`row_shape` is that of an array with an entry per row: (n,), or for a cube (height, width)."""
    arrays = dict(arrays)
    header = arrays.get(COLUMN_NAMES_KEY)
    if header is not None and header.dtype.kind == "U" and header.shape == (n_columns,):
        names, warnings = normalize_header(
            read_whole_array(arrays.pop(COLUMN_NAMES_KEY), table.source).tolist()
        )
        table = replace(table, matrix_names=names, has_names=True, warnings=[*table.warnings, *warnings])
    taken_names = set(table.names)
    columns = {
        name: convert_to_column(np.ravel(read_whole_array(array, table.source)))
        for name, array in arrays.items()
        if array.shape == row_shape and name not in taken_names
    }
    roles = {name: ColumnRole.METADATA for name in columns if not is_row_names_header(name)}
    return replace(table, columns=table.columns | columns, declared_roles={**table.declared_roles, **roles})


def read_whole_array(array: StoredArray, source: str) -> Matrix:
    if not array.is_mapped:
        sizes.check_unpacked_size(array.n_bytes, source)
    return array.read(ALL_ROWS)


def _slice_columns(template: Table, rows: range) -> Table:
    return replace(
        template, columns={name: column[rows.start : rows.stop] for name, column in template.columns.items()}
    )


def _split_rows(rows: range, array: StoredArray, length: int) -> Iterator[range]:
    """Cut between chunks if they are shorter than `length`, since a chunk is decompressed whole."""
    chunk_rows = array.chunk_rows or 1
    step = max(length // chunk_rows * chunk_rows or length, 1)
    return (rows[start : start + step] for start in range(0, len(rows), step))


def _iter_ranges(
    template: Table, array: StoredArray, rows: range, row_bytes: int, batch_bytes: int
) -> Iterator[Table]:
    """Each batch of a memory-mapped file has a map of its own, so its pages are released with it."""
    for batch in _split_rows(rows, array, batch_bytes // row_bytes):
        table = _slice_columns(template, range(batch.start - rows.start, batch.stop - rows.start))
        yield replace(
            table, matrix=array.read(slice(batch.start, batch.stop)), locate_row=number_rows(batch.start + 1)
        )
