"""The folds of rows that are never all in one place. One pass gives the moments of each."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import model_selection

from eigenspace.core.backend import Array
from eigenspace.core.errors import BadValueError
from eigenspace.core.folds import KEPT_ENTRIES
from eigenspace.core.parts import Batch, PartedRows, in_order
from eigenspace.core.row_basis import is_wide
from eigenspace.core.rows import Rows
from eigenspace.estimators.inputs import concatenated
from eigenspace.estimators.labels import encoded
from eigenspace.estimators.lazy import is_lazy
from eigenspace.estimators.linear import LinearModel
from eigenspace.estimators.parameters import is_count
from eigenspace.estimators.splitting import as_folds, fold_lengths
from eigenspace.estimators.targets import Measured

# Each fold costs a call for each batch. Past this many, the rows are brought together instead.
MOST_FOLDS = 100
# Arrays of classes × columns that each fold of LDA keeps: two in its moments, and four in its refit.
CLASS_ARRAYS = 6


@dataclass(frozen=True)
class Partition:
    """Runs of rows that end at `stops`, and the fold that holds out each run."""

    stops: Array
    folds: Array
    measured: Sequence[Measured] = ()  # of each fold, if they are known
    # A row index for each label of lazy groups. A Dask shuffle gives another row order in each pass.
    group_rows: dict[Any, int] | None = None

    @classmethod
    def of(cls, tests: Sequence[Array]) -> Partition:
        fold_of_row = np.empty(sum(map(len, tests)), np.int8)
        for fold, test in enumerate(tests):
            fold_of_row[test] = fold
        stops = np.append(np.flatnonzero(np.diff(fold_of_row)) + 1, len(fold_of_row))
        return cls(stops, fold_of_row[stops - 1])

    def held_out(self, places: Array) -> Iterator[tuple[int, Array]]:
        """Each fold that holds out some of the rows at `places`, and which of them."""
        folds = self.folds[np.searchsorted(self.stops, places, "right")]
        return ((fold, np.flatnonzero(folds == fold)) for fold in np.unique(folds).tolist())

    def locate_rows(self, batch: Batch) -> Array:
        """Return the indices that decide the folds of the batch's rows, for `held_out`."""
        if self.group_rows is None:
            return batch.start + np.arange(batch.rows.shape[0])
        labels, label_indices, _ = encoded(batch.groups, batch.rows, "groups")
        return np.array([self.group_rows[label] for label in labels.tolist()])[label_indices]


def partition(cv: Any, rows: PartedRows, groups: Any) -> Partition | None:
    """None where the folds cannot be told from their moments, or these would be larger than the rows."""
    if has_lazy_groups := is_lazy(groups):
        groups = concatenated(rows.parts.reduce(lambda batch: [batch.groups], operator.add))
    n = (rows := rows.counted()).shape[0]
    # Other splitters may need y, or train on other rows than those that they do not hold out.
    count = cv.n_splits if isinstance(cv, model_selection.KFold | model_selection.GroupKFold) else cv
    if not is_count(count, 2) or not suits(count, rows):
        return None
    if cv is count and groups is None:
        return Partition(np.cumsum(fold_lengths(cv, n, "sample(s) (rows)")), np.arange(cv))
    folds = Partition.of(as_folds(cv, rows, None, groups).tests)
    if not has_lazy_groups:
        return folds
    labels, label_indices, _ = encoded(groups, rows, "groups")
    first_rows = np.unique(label_indices, return_index=True)[1]
    return replace(folds, group_rows=dict(zip(labels.tolist(), first_rows.tolist(), strict=True)))


def suits(count: int, rows: Rows, n_classes: int = 0) -> bool:
    n, p = rows.shape
    entries = count * p * (p + CLASS_ARRAYS * n_classes)
    return not is_wide(rows) and count <= MOST_FOLDS and entries <= max(KEPT_ENTRIES, n * p)


def by_fold[T](
    model: LinearModel[Any],
    rows: PartedRows,
    folds: Partition,
    step: Callable[[int, Any, Any], T],
    combine: Callable[[T, T], T],
) -> list[T]:
    """Combine `step(fold, held-out rows, target)` over the batches, for each fold."""
    runs = replace(folds, measured=())
    # A result may be a p × p matrix, so batches that come in turn add theirs to the totals one by one.
    totals: dict[int, T] | None = {} if rows.parts.run is in_order else None

    def add(results: dict[int, T], new: Iterable[tuple[int, T]]) -> dict[int, T]:
        for fold, result in new:
            results[fold] = combine(results[fold], result) if fold in results else result
        return results

    def on_batch(batch: Batch) -> dict[int, T]:
        source, target = model._training(batch.rows, batch.y)
        try:
            held_out = runs.held_out(runs.locate_rows(batch))
            found = ((fold, step(fold, source.select(index), target)) for fold, index in held_out)
            return add({} if totals is None else totals, found)
        except BadValueError:
            # Again on the whole batch, so that the error has the right row.
            model._measure(source)
            raise

    def join(first: dict[int, T], second: dict[int, T]) -> dict[int, T]:
        return first if first is second else add(dict(first), second.items())

    results = rows.counted().parts.reduce(on_batch, join)
    return [results[fold] for fold in sorted(results)]


def measure_folds(model: LinearModel[Any], rows: PartedRows, folds: Partition) -> list[Measured]:
    if folds.measured:
        return list(folds.measured)
    blank = model._unfitted_copy()
    return by_fold(
        blank, rows, folds, lambda _, source, target: Measured(blank._measure(source), target), Measured.merge
    )
