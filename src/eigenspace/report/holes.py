"""The missing cells of a data set, counted and put into words."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eigenspace.core.errors import ImputableValueError
from eigenspace.io.dataset import Dataset
from eigenspace.io.messages import format_count, format_list, quote_name
from eigenspace.io.output import Output
from eigenspace.report.performance import merged


@dataclass(frozen=True)
class Holes:
    features: list[str]
    counts: NDArray[np.intp]
    n_rows: int
    first: tuple[int, int]
    """The row and the column of the first one."""

    @classmethod
    def of(cls, data: Dataset) -> Holes | None:
        if isinstance(data.values, np.ndarray):
            rows, columns = np.nonzero(np.isnan(data.values))
        else:
            entries = data.values.tocoo()
            rows, columns = (index[np.isnan(entries.data)] for index in (entries.row, entries.col))
        if not len(rows):
            return None
        counts, first = np.bincount(columns, minlength=len(data.features)), (int(rows[0]), int(columns[0]))
        return cls(data.features, counts, len(np.unique(rows)), first)

    def merge(self, later: Holes) -> Holes:
        return Holes(self.features, self.counts + later.counts, self.n_rows + later.n_rows, self.first)

    def __str__(self) -> str:
        emptiest = np.argsort(-self.counts, kind="stable")[: np.count_nonzero(self.counts)]
        columns = format_list(
            [f"{self.counts[j]:,} of {quote_name(self.features[j])}" for j in emptiest], max_items=5
        )
        cells = format_count(int(self.counts.sum()), "missing cell")
        return f"{cells} in {format_count(self.n_rows, 'row')}: {columns}"


def refuse_holes(data: Dataset) -> None:
    """For rows that a PCA would fill in, though it was not asked to. `add_cell_location` words the error."""
    if holes := Holes.of(data):
        row, column = holes.first
        raise ImputableValueError(
            "is NaN", 'pass `missing="impute"`', row, column, data.features[column], "X"
        )


class FillingVerdict:
    """The cells that a model filled in."""

    def __init__(self) -> None:
        self.holes: Holes | None = None

    def add(self, batch: Dataset, result: Output) -> None:
        if holes := Holes.of(batch):
            self.holes = merged(self.holes, holes)

    def lines(self) -> list[str]:
        return [f"note: filled in {self.holes}"] if self.holes else []
