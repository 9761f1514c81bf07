"""A normal distribution of the columns, from which a missing cell gets its expected value."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from eigenspace.core.backend import Array, NumpyMatrix
from eigenspace.core.rows import Rows
from eigenspace.core.storage import Stored
from eigenspace.core.threads import pieces

# The equations of a batch of rows hold about this many numbers.
BATCH_ENTRIES = 2_000_000


@dataclass(frozen=True)
class Filler:
    """(x − center) / scale is basis · scores, plus equal noise in each column."""

    center: Annotated[Array, Stored("center", "p")]
    scale: Annotated[Array, Stored("scale", "p")]
    basis: Annotated[Array, Stored("basis", "p factors")]
    ridge: Annotated[Array, Stored("ridge", "factors")]  # the variance of the noise over that of each score

    def filled(self, rows: Rows) -> Rows:
        """The rows with each missing cell at its expected value, given the rest of its row."""
        values, holes = with_holes(rows)
        if not holes.any():
            return rows
        values = values.copy()
        self.fill(values, holes)
        return replace(rows, matrix=rows.matrix.like(values))

    def iterate_normal_matrices(self, missing_mask: Array) -> Iterator[tuple[Array, Array]]:
        """Yield the indices of some incomplete rows, with the normal matrix for each one's scores."""
        basis, incomplete = self.basis, np.flatnonzero(missing_mask.any(axis=1))
        for span in pieces(slice(0, len(incomplete)), BATCH_ENTRIES // max(basis.size, 1)):
            index = incomplete[span]
            yield index, (~missing_mask[index, None] * basis.T) @ basis.conj() + np.diag(self.ridge)

    def fill(self, values: Array, holes: Array) -> None:
        basis = self.basis
        for index, normal in self.iterate_normal_matrices(holes):
            missing = holes[index]
            scaled = np.where(missing, 0, (values[index] - self.center) / self.scale)
            scores = np.linalg.solve(normal, (scaled @ basis)[:, :, None])[:, :, 0]
            expected = scores @ basis.conj().T * self.scale + self.center
            values[index] = np.where(missing, expected, values[index])


def with_holes(rows: Rows) -> tuple[Array, Array]:
    """The values, and where they are missing. A sparse matrix has no holes, and gives neither."""
    if rows.matrix.is_sparse:
        if np.isnan(rows.matrix.squares()).any():
            raise ValueError('`missing="impute"` needs dense data, and this sparse matrix holds NaN')
        return np.empty(0), np.empty(0, bool)
    values = rows.matrix.to_numpy().astype(rows.matrix.dtype, copy=False)
    holes = np.isnan(values)
    if np.isinf(values).any():
        replace(rows, matrix=NumpyMatrix(np.where(holes, 0, values))).refuse_non_finite()
    return values, holes
