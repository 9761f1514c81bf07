"""The rows that a command computes on, with their names and their locations in the files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eigenspace.core.errors import BadValueError, ImputableValueError
from eigenspace.io import sizes
from eigenspace.io.column_text import convert_for_display
from eigenspace.io.exclusions import NO_EXCLUDED_ROWS, ExcludedRows
from eigenspace.io.labels import concatenate_columns, convert_to_labels, find_missing_labels
from eigenspace.io.layout import ColumnRole
from eigenspace.io.locations import (
    CellLocator,
    RowLocator,
    concatenate_locations,
    locate_cell,
    take_locations,
)
from eigenspace.io.messages import format_count
from eigenspace.io.table import Matrix, concatenate_matrices, number_rows, take_values


def sample_row_indices(n_rows: int, max_count: int) -> NDArray[np.intp]:
    """Return at most `max_count` sorted indices, with a fixed seed."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(max_count, n_rows), replace=False))


@dataclass(frozen=True)
class Dataset:
    source: str
    """The name for a title. It has no directories, since reports are sent to other people."""
    values: Matrix
    features: list[str]
    has_feature_names: bool = True
    """False if `features` are generated: x1, x2, ..."""
    passthrough_columns: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    """The columns that are copied to the output, including the id, label and group columns."""
    id_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    weights: NDArray[np.float64] | None = None
    responses: Dataset | None = None
    needs_responses: bool = False
    """Whether a missing response is an error."""
    needs_label: bool = False
    """Whether a missing label is an error."""
    excluded_columns: Mapping[str, ColumnRole] = field(default_factory=dict)
    excluded_rows: ExcludedRows = NO_EXCLUDED_ROWS
    warnings: Sequence[str] = ()
    locate_row: RowLocator = field(default_factory=number_rows)
    locate_cell: CellLocator = field(
        default_factory=lambda: partial(locate_cell, "data", number_rows(), "column")
    )
    is_list_column: bool = False
    """Whether the features are one Parquet list column, so that the scores should be one too."""
    cube_shape: tuple[int, int] | None = None
    """The height and width of the image whose pixels the rows are."""
    is_batch: bool = False
    """Whether the data has other rows."""
    start: int = 0
    """The index of a batch's first row among all the rows."""

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    def take(self, indices: NDArray[np.intp] | range) -> Dataset:
        """Return these rows. A range of them shares this dataset's memory."""
        index = slice(indices.start, indices.stop) if isinstance(indices, range) else indices
        return replace(
            self,
            values=self.values[index],
            passthrough_columns={
                name: take_values(column, index) for name, column in self.passthrough_columns.items()
            },
            weights=None if self.weights is None else self.weights[index],
            responses=self.responses and self.responses.take(indices),
            locate_row=take_locations(self.locate_row, indices),
            locate_cell=take_locations(self.locate_cell, indices),
        )

    def split(self, length: int) -> Iterator[Dataset]:
        """Yield views of about `length` rows each."""
        if (count := round(self.n_rows / length)) < 2:
            yield self
            return
        for index in range(count):
            yield self._slice(index * self.n_rows // count, (index + 1) * self.n_rows // count)

    def select_features(self, names: list[str]) -> Dataset:
        return replace(self, values=self.values[:, [*map(self.features.index, names)]], features=names)

    def get_row_name(self, row: int) -> str:
        """Return the row's id, or else its location."""
        name = None
        if self.id_column is not None:
            (name,) = convert_for_display(self.passthrough_columns[self.id_column].slice(row, 1))
        return self.locate_row(row) if name is None else str(name)

    def get_labels(self) -> NDArray[Any]:
        assert self.label_column is not None
        return convert_to_labels(self.passthrough_columns[self.label_column])

    def get_column_values(self, name: str | None) -> list[object] | None:
        return None if name is None else convert_for_display(self.passthrough_columns[name])

    def count_missing_values(self) -> NDArray[np.intp]:
        """Return the count for each row, over the features and the required targets."""
        if isinstance(self.values, np.ndarray):
            counts = np.asarray(np.count_nonzero(np.isnan(self.values), axis=1))
        else:
            entries = self.values.tocoo()
            counts = np.bincount(entries.row[np.isnan(entries.data)], minlength=self.n_rows)
        if self.needs_responses and self.responses:
            counts += self.responses.count_missing_values()
        for name in self._required_labels:
            counts += find_missing_labels(self.passthrough_columns[name])
        return counts if self.weights is None else counts + np.isnan(self.weights)

    def check_labels_present(self) -> None:
        for name in self._required_labels:
            if (is_missing := find_missing_labels(self.passthrough_columns[name])).any():
                row = int(is_missing.argmax())
                raise self._make_missing_value_error(row, self.locate_cell(row, name))

    @contextmanager
    def add_cell_location(self) -> Iterator[None]:
        """Restate a model's `BadValueError` with the file and line of the cell."""
        try:
            yield
        except BadValueError as error:
            owner = self.responses if error.role == "y" else self
            if owner is None:
                raise
            cell = owner.locate_cell(error.row, owner.features[error.column])
            if np.isnan(owner.values[error.row, error.column]):
                can_impute = isinstance(error, ImputableValueError)
                raise self._make_missing_value_error(error.row, cell, can_impute) from None
            raise ValueError(f"{cell} {error.problem}; {error.fix}") from None

    @property
    def _required_labels(self) -> list[str]:
        names = (self.label_column if self.needs_label else None, self.group_column)
        return [name for name in names if name is not None]

    def _slice(self, start: int, stop: int) -> Dataset:
        return replace(self.take(range(start, stop)), is_batch=True)

    def _make_missing_value_error(self, row: int, cell: str, can_impute: bool = False) -> ValueError:
        """In a large memory map, missing values are counted only in one batch from `row` on."""
        data = self
        if isinstance(self.values, np.ndarray) and self.values.nbytes > sizes.STREAMED_BYTES:
            data = self._slice(row, min(row + 1 + sizes.BATCH_BYTES // self.values[row].nbytes, self.n_rows))
        counts, at_least = data.count_missing_values(), "at least " if data.is_batch else ""
        cells = f"one of {at_least}{format_count(int(counts.sum()), 'missing cell')}"
        if counts.sum() <= 1 and not data.is_batch:
            cells = "the only missing cell"
        rows = at_least + format_count(int(np.count_nonzero(counts)), "row")
        impute = ', or `missing="impute"` to estimate what is missing' if can_impute else ""
        return ValueError(
            f'{cell} has no value ({cells}); fill it in, or pass `missing="drop"` to leave out {rows}{impute}'
        )


def concatenate_datasets(datasets: Iterable[Dataset], capacity: int = 0) -> Dataset:
    """Stack the rows. All other fields are those of the first dataset.

    Each dense matrix is copied into the result when the next arrives, so an iterator is never held twice.
    `capacity` is the number of rows to allocate at first.
    """
    parts: list[Dataset] = []
    lengths: list[int] = []
    buffer, n_buffered_rows, pending = None, 0, list[Matrix]()
    for dataset in datasets:
        pending.append(dataset.values)
        lengths.append(dataset.n_rows)
        parts.append(replace(dataset, values=None))
        if len(parts) > 1 and all(isinstance(matrix, np.ndarray) for matrix in pending):
            for matrix in pending:
                buffer = _append_rows(buffer, n_buffered_rows, matrix, capacity, dataset.source)
                n_buffered_rows += len(matrix)
            pending.clear()
    first, matrices = parts[0], pending if buffer is None else [buffer[:n_buffered_rows], *pending]
    if len(parts) == 1:
        return replace(first, values=matrices[0])

    def concatenate_column(name: str) -> pa.ChunkedArray:
        absent = (pa.chunked_array([pa.nulls(length)]) for length in lengths)
        return concatenate_columns(
            [part.passthrough_columns.get(name, nulls) for part, nulls in zip(parts, absent, strict=True)]
        )

    responses = [part.responses for part in parts if part.responses]
    return replace(
        first,
        values=matrices[0] if len(matrices) == 1 else concatenate_matrices(matrices),
        passthrough_columns={name: concatenate_column(name) for name in first.passthrough_columns},
        weights=None if first.weights is None else np.hstack([np.asarray(part.weights) for part in parts]),
        responses=concatenate_datasets(responses) if len(responses) == len(parts) else None,
        locate_row=concatenate_locations([part.locate_row for part in parts], lengths),
        locate_cell=concatenate_locations([part.locate_cell for part in parts], lengths),
    )


def _append_rows(buffer: Matrix, n_filled: int, rows: Matrix, capacity: int, source: str) -> Matrix:
    """Write `rows` after the first `n_filled` of `buffer`, which is reallocated if it cannot hold them."""
    stop = n_filled + len(rows)
    dtype = rows.dtype if buffer is None else np.result_type(buffer, rows)
    if buffer is None or stop > len(buffer) or dtype != buffer.dtype:
        # The head of a text file may have been no guide to its size.
        sizes.check_unpacked_size(stop * rows.shape[1] * dtype.itemsize, source)
        capacity = capacity if stop <= capacity else 2 * stop
        filled = None if buffer is None else buffer[:n_filled]
        buffer = np.empty_like(
            rows if filled is None else filled, dtype, shape=(capacity, rows.shape[1]), subok=False
        )
        if filled is not None:
            buffer[:n_filled] = filled
    buffer[n_filled:stop] = rows
    return buffer
