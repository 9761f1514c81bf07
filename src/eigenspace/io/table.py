"""The format-independent contents of a file, before any column has a role."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eigenspace.io import sizes
from eigenspace.io.cells import classify_text_column, is_number_like
from eigenspace.io.errors import AmbiguousLayoutError
from eigenspace.io.exclusions import NO_EXCLUDED_ROWS, ExcludedRows
from eigenspace.io.labels import concatenate_columns
from eigenspace.io.layout import ColumnRole, NumberFormat
from eigenspace.io.locations import (
    CellLocator,
    RowLocator,
    concatenate_locations,
    locate_by_column,
    locate_cell,
    locate_row,
    take_locations,
)
from eigenspace.io.messages import quote_name
from eigenspace.io.numbers import format_numbers, parse_numbers

type Matrix = Any
"""A NumPy array, a memory map or a SciPy CSR array."""
type Shard = Callable[[int], Iterator[Table]]
"""Yields some of a file's rows, in tables of about that many bytes of numbers. It can be pickled."""

UNLIMITED = 1 << 60
_SIMPLER_TYPES = {
    pa.large_string().id: pa.string(),
    pa.string_view().id: pa.string(),
    pa.float16().id: pa.float32(),
}


def to_dense(values: Matrix) -> Matrix:
    return values.toarray() if hasattr(values, "toarray") else values


def is_numeric_type(data_type: pa.DataType) -> bool:
    return pa.types.is_integer(data_type) or pa.types.is_floating(data_type) or pa.types.is_decimal(data_type)


def simplify_type(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decode dictionaries, and cast all text to string and float16 to float32."""
    data_type = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    data_type = _SIMPLER_TYPES.get(data_type.id, data_type)
    return column if data_type == column.type else column.cast(data_type)


def concatenate_matrices(matrices: Sequence[Matrix]) -> Matrix:
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return np.concatenate(matrices)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")


def number_rows(first: int = 1) -> RowLocator:
    return partial(locate_row, "row", range(first, UNLIMITED))


@dataclass(frozen=True)
class Table:
    """Named columns: those of `matrix`, which is copied only if necessary, and then the Arrow `columns`."""

    source: str
    columns: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    matrix: Matrix = None
    matrix_names: Sequence[str] = ()
    has_names: bool = True
    """False if the names are generated: x1, x2, ..."""
    declared_roles: Mapping[str, ColumnRole] = field(default_factory=dict)
    """The roles that the format defines, such as a pandas index or the `obs` of AnnData."""
    number_formats: Mapping[str, NumberFormat] = field(default_factory=dict)
    """For each column that comes from text. In other formats a string column is never numbers."""
    list_columns: Mapping[str, list[str]] = field(default_factory=dict)
    """The Parquet list columns that `matrix` consists of, each with the names of its entries."""
    cube_shape: tuple[int, int] | None = None
    """The height and width of the image whose pixels the rows are."""
    locate_row: RowLocator = field(default_factory=number_rows)
    column_unit: str = "column"
    joined_locators: Mapping[str, CellLocator] = field(default_factory=dict)
    """For the columns that come from another file."""
    excluded_rows: ExcludedRows = NO_EXCLUDED_ROWS
    warnings: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [*self.matrix_names, *self.columns]

    @property
    def n_rows(self) -> int:
        return (
            len(next(iter(self.columns.values()), ())) if self.matrix is None else int(self.matrix.shape[0])
        )

    @property
    def locate_cell(self) -> CellLocator:
        locator = partial(locate_cell, self.source, self.locate_row, self.column_unit)
        return partial(locate_by_column, self.joined_locators, locator)

    def take(self, indices: NDArray[np.intp] | range) -> Table:
        """Return these rows. A range of them shares this table's memory."""
        index = slice(indices.start, indices.stop) if isinstance(indices, range) else indices
        return replace(
            self,
            columns={name: take_values(column, index) for name, column in self.columns.items()},
            matrix=None if self.matrix is None else self.matrix[index],
            locate_row=take_locations(self.locate_row, indices),
            joined_locators={
                name: take_locations(each, indices) for name, each in self.joined_locators.items()
            },
        )

    def drop_rows(self, is_dropped: NDArray[np.bool_], excluded_rows: ExcludedRows) -> Table:
        kept = self.take(np.flatnonzero(~is_dropped)) if is_dropped.any() else self
        return replace(kept, excluded_rows=self.excluded_rows + excluded_rows)

    def get_column(self, name: str) -> pa.ChunkedArray:
        if name in self.columns:
            return self.columns[name]
        values = np.ravel(to_dense(self.matrix[:, [self._matrix_indices[name]]]))
        if np.iscomplexobj(values) and values.imag.any():
            cell = self.locate_cell(int(np.flatnonzero(values.imag)[0]), name)
            raise ValueError(f"{cell} is complex, and a label, group, row name or kept column must be real")
        return convert_to_column(values.real)

    def classify_column(self, name: str) -> ColumnRole | None:
        """Return why a column's values are not numbers, or None if they are."""
        if (column := self.columns.get(name)) is None:
            return None
        if column.null_count == len(column):
            return ColumnRole.EMPTY
        if is_numeric_type(data_type := column.type):
            return None
        if pa.types.is_string(data_type):
            return classify_text_column(column) if name in self.number_formats else ColumnRole.TEXT
        return ColumnRole.DATES if pa.types.is_temporal(data_type) else ColumnRole.OTHER_TYPE

    def to_matrix(self, names: Sequence[str], remedy: str = "leave the column out with `exclude`") -> Matrix:
        """Return these columns, with NaN for missing values. `remedy` ends the error for an invalid cell."""
        if names == self.matrix_names:
            return self.matrix
        if all(name in self._matrix_indices for name in names):
            return self.matrix[:, [self._matrix_indices[name] for name in names]]
        is_single = all(self._is_float32(name) for name in names)
        values = np.empty((self.n_rows, len(names)), np.float32 if is_single else np.float64, order="F")
        release_interval = 1 + sizes.BATCH_BYTES // max(values[:, :1].nbytes, 1)
        for index, name in enumerate(names):
            chunks = [
                chunk.to_numpy(zero_copy_only=False) for chunk in self._convert_to_floats(name, remedy).chunks
            ]
            np.concatenate(chunks or [values[:, index]], out=values[:, index])
            if values.nbytes > 2 * sizes.BATCH_BYTES and name in self.columns:
                # A view of the copy replaces the column, so that a large table is not held twice.
                self.columns[name] = pa.chunked_array([values[:, index]])
                if index % release_interval == 0:
                    pa.default_memory_pool().release_unused()
        return values

    def parse_column(self, name: str) -> NDArray[np.float64]:
        """Return a column of numbers or text as float64, with NaN for every cell that is no number."""
        if name not in self.columns:
            return np.ravel(to_dense(self.to_matrix([name]))).astype(np.float64)
        column = self.columns[name]
        if pa.types.is_string(column.type):
            column, _ = parse_numbers(column, self.number_formats.get(name, NumberFormat()))
        return column.cast(pa.float64(), safe=False).to_numpy()

    @cached_property
    def _matrix_indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.matrix_names)}

    def _is_float32(self, name: str) -> bool:
        if name in self.columns:
            return pa.types.is_float32(self.columns[name].type)
        return self.matrix.dtype == np.float32

    def _convert_to_floats(self, name: str, remedy: str) -> pa.ChunkedArray:
        column = self.get_column(name)
        if pa.types.is_floating(data_type := column.type):
            return column
        if not pa.types.is_string(data_type):
            try:
                return column.cast(pa.float64(), safe=False)
            except pa.ArrowNotImplementedError, pa.ArrowInvalid:
                raise ValueError(
                    f"{self.source}: column {quote_name(name)} is of type {data_type}, not numbers"
                ) from None
        numbers, row = parse_numbers(column, self.number_formats.get(name, NumberFormat()))
        if row is None:
            return numbers
        problem = f"{self.locate_cell(row, name)}: {quote_name(text := column[row].as_py())} is not a number"
        if not is_number_like(text):
            raise ValueError(f"{problem}; correct it, declare it missing with `na_values`, or {remedy}")
        raise AmbiguousLayoutError(
            f"{problem} in the format of its column; correct it, pass `thousands` and `decimal`, or {remedy}",
            ("thousands", "decimal"),
        )


def take_values(column: pa.ChunkedArray, index: slice | NDArray[np.intp]) -> pa.ChunkedArray:
    return column[index] if isinstance(index, slice) else column.take(index)


def convert_to_column(values: NDArray[Any]) -> pa.ChunkedArray:
    if values.dtype.kind not in "biuf":
        return pa.chunked_array([values.tolist()], pa.string())
    # Arrow takes neither the other byte order nor extended precision.
    dtype = values.dtype.newbyteorder("=")
    return pa.chunked_array([values.astype(np.float64 if dtype.itemsize > 8 else dtype, copy=False)])


def concatenate_tables(tables: Sequence[Table]) -> Table:
    """Stack tables that have the same columns."""
    first = tables[0]
    if len(tables) == 1:
        return first

    def concatenate_column(name: str) -> pa.ChunkedArray:
        parts = [table.columns[name] for table in tables]
        data_types = {part.type for part in parts}
        if len(data_types) > 1 and all(map(is_numeric_type, data_types)):
            parts = [part.cast(pa.float64(), safe=False) for part in parts]
        elif len(data_types) > 1 and name in first.number_formats:
            # One block had a cell that is no number.
            parts = [
                format_numbers(part, first.number_formats[name]) if is_numeric_type(part.type) else part
                for part in parts
            ]
        return concatenate_columns(parts)

    return replace(
        first,
        columns={name: concatenate_column(name) for name in first.columns},
        matrix=None if first.matrix is None else concatenate_matrices([table.matrix for table in tables]),
        locate_row=concatenate_locations(
            [table.locate_row for table in tables], [table.n_rows for table in tables]
        ),
        excluded_rows=sum((table.excluded_rows for table in tables), NO_EXCLUDED_ROWS),
    )


@dataclass(frozen=True)
class TableFile:
    """An opened file. It has `shards`, a `table`, or both."""

    source: str
    n_rows: int
    n_bytes: int
    """The size of its numbers in memory."""
    shards: Sequence[Shard] = ()
    table: Table | None = None
    """All the rows, if they are in memory or memory-mapped."""
    is_counted: bool = True
    """False if `n_rows` and `n_bytes` are estimates."""
    row_group_bytes: int = 0
    """If the file fits in memory, batches of this size take the least time and memory."""

    @classmethod
    def from_table(cls, table: Table) -> Self:
        return cls(table.source, table.n_rows, 0, table=table)

    def map_tables(self, function: Callable[[Iterator[Table]], Iterator[Table]]) -> TableFile:
        """Return the file with `function`, which must be picklable, applied to each shard."""
        if not self.shards:
            return replace(self, table=next(function(self.iter_tables(UNLIMITED))))
        return replace(
            self, table=None, shards=[partial(_map_shard, function, shard) for shard in self.shards]
        )

    def choose_batch_bytes(self, minimum: int) -> int:
        """If the file fits in memory, wide rows get larger batches, which amortize the cost per column."""
        if self.n_bytes > sizes.STREAMED_BYTES or minimum < sizes.BATCH_BYTES:
            return minimum
        return max(
            minimum, self.row_group_bytes, 2 * sizes.MIN_BATCH_ROWS * self.n_bytes // max(self.n_rows, 1)
        )

    def iter_tables(self, batch_bytes: int) -> Iterator[Table]:
        if self.table is not None:
            return iter([self.table])
        return chain.from_iterable(shard(batch_bytes) for shard in self.shards)


def _map_shard(
    function: Callable[[Iterator[Table]], Iterator[Table]], shard: Shard, batch_bytes: int
) -> Iterator[Table]:
    return function(shard(batch_bytes))
