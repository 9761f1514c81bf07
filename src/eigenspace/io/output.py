"""A batch of results, as the writers take it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eigenspace.io.names import deduplicate_names

_CELLS_PER_SLICE = 250_000
_MIN_ROWS_PER_SLICE = 256


@dataclass(frozen=True)
class Output:
    """A matrix, its column names, and the columns that stand before it, such as row names."""

    values: NDArray[Any]
    names: Sequence[str]
    passthrough_columns: Mapping[str, pa.ChunkedArray] = field(default_factory=dict)
    list_name: str | None = None
    """If given, Parquet gets the matrix as one column of lists under this name."""
    cube_shape: tuple[int, int] | None = None
    """If the rows are the pixels of a cube, its height and width."""

    def get_renamed_columns(self, taken: Sequence[str]) -> dict[str, pa.ChunkedArray]:
        """Return the passthrough columns, renamed where they clash with names that are `taken`."""
        return dict(
            zip(
                deduplicate_names([*taken, *self.passthrough_columns])[len(taken) :],
                self.passthrough_columns.values(),
                strict=True,
            )
        )

    def to_arrow(self, list_name: str | None = None) -> pa.Table:
        if np.iscomplexobj(self.values):
            raise ValueError("complex numbers can be written only to an npy or npz file")
        if list_name is None:
            columns = dict(zip(self.names, np.ascontiguousarray(self.values.T), strict=True))
        else:
            columns = {list_name: pa.FixedSizeListArray.from_arrays(self.values.ravel(), len(self.names))}
        return pa.table(self.get_renamed_columns(list(columns)) | columns)

    def iter_slices(self) -> Iterator[Output]:
        """Runs of rows that are small enough for the processor's cache."""
        width = max(len(self.names) + len(self.passthrough_columns), 1)
        step = max(_CELLS_PER_SLICE // width, _MIN_ROWS_PER_SLICE)
        for start in range(0, max(len(self.values), 1), step):
            columns = {name: column.slice(start, step) for name, column in self.passthrough_columns.items()}
            yield replace(self, values=self.values[start : start + step], passthrough_columns=columns)
