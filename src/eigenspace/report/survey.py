"""What a report keeps of rows that go by in batches: a sample, and the few that stand out."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenspace.io.dataset import Dataset, concatenate_datasets, sample_row_indices
from eigenspace.io.stream import Stream

# More points than this only blacken a scatter plot.
MOST_POINTS = 5000
# The sample of a large, wide file is cut to this many numbers, so that it is small beside the memory.
_MOST_CELLS, _FEWEST_POINTS = 2_000_000, 100


class Survey:
    """A sample of the rows, which is the same however they are cut into batches. They must be counted."""

    outlier_names: list[str] | None = None
    """Of the rows over a control limit, where they were requested and the model has limits."""

    def __init__(self, data: Stream) -> None:
        self.data, most = data, MOST_POINTS
        if data.dataset is None or isinstance(data.dataset.values, np.memmap):
            most = min(most, max(_MOST_CELLS // len(data.schema.features), _FEWEST_POINTS))
        self.places = sample_row_indices(data.n_rows, most)
        self._pieces: list[Dataset] = []

    def add(self, batch: Dataset) -> None:
        first, end = np.searchsorted(self.places, [batch.start, batch.start + batch.n_rows])
        if end > first and not self._is_everything:
            self._pieces.append(batch.take(self.places[first:end] - batch.start))

    @cached_property
    def sample(self) -> Dataset:
        pieces, self._pieces = self._pieces, []
        return self.data.schema if self._is_everything else concatenate_datasets(pieces)

    @property
    def _is_everything(self) -> bool:
        return self.data.dataset is not None and len(self.places) == self.data.n_rows


class Entry[T](NamedTuple):
    size: float
    place: int
    details: T


class Largest[T]:
    """The rows of the largest size so far, largest first. Of equal ones, the earlier wins."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.entries: list[Entry[T]] = []

    def add(self, sizes: NDArray[Any], start: int, details: Callable[[int], T]) -> None:
        """`details` gives what to keep of a row of this batch."""
        is_full = len(self.entries) == self.count
        rows = np.flatnonzero(sizes > self.entries[-1].size) if is_full else np.arange(len(sizes))
        rows = rows[np.argsort(-sizes[rows], kind="stable")[: self.count]]
        new = [Entry(float(sizes[row]), start + row, details(row)) for row in rows.tolist()]
        self.entries = sorted(self.entries + new, key=lambda entry: -entry.size)[: self.count]
