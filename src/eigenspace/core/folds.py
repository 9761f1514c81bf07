"""Folds for cross-validation, and the moments of each one's training rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Protocol, Self

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.measure import measure
from eigenspace.core.moments import Moments
from eigenspace.core.rows import Rows

# The moments of all the folds are kept if they have no more entries than this. Otherwise rows are read again.
KEPT_ENTRIES = 32_000_000


class Merges(Protocol):
    def merge(self, other: Self) -> Self: ...


@dataclass(frozen=True)
class Folds:
    """The rows that each fold holds out. It trains on all the others, unless `training` says which."""

    tests: Sequence[Array]
    training: Sequence[Array] | None = None

    def training_rows(self, fold: int, n: int) -> Array:
        return np.delete(np.arange(n), self.tests[fold]) if self.training is None else self.training[fold]

    def are_kept(self, width: int) -> bool:
        """Whether there is room for the moments of them all."""
        return 2 * len(self.tests) * width**2 <= KEPT_ENTRIES


def moments_of(rows: Rows, index: Array) -> Moments:
    return reduce(Moments.merge, (measure(chunk, precise=True) for chunk in rows.chunks(index)))


def training_moments(rows: Rows, folds: Folds) -> Iterator[Moments]:
    """By merging the other folds, which unlike subtracting cannot cancel."""
    if folds.training is not None:
        yield from (moments_of(rows, index) for index in folds.training)
        return
    tests = folds.tests

    def read(start: int, stop: int) -> Moments:
        return moments_of(rows, np.concatenate(tests[start:stop]))

    @cache
    def merged(start: int, stop: int) -> Moments:
        middle = (start + stop) // 2
        return read(start, stop) if middle == start else merged(start, middle).merge(merged(middle, stop))

    untested = np.delete(np.arange(rows.shape[0]), np.concatenate(tests))
    outside = moments_of(rows, untested) if len(untested) else None
    try:
        yield from _without_each(0, len(tests), outside, merged if folds.are_kept(rows.shape[1]) else read)
    finally:
        merged.cache_clear()


def all_but_each[Mergeable: Merges](parts: Sequence[Mergeable]) -> Iterator[Mergeable]:
    return _without_each(0, len(parts), None, lambda start, stop: reduce(_merge, parts[start:stop]))


def _merge[Mergeable: Merges](first: Mergeable, second: Mergeable) -> Mergeable:
    return first.merge(second)


def _without_each[Mergeable: Merges](
    start: int, stop: int, outside: Mergeable | None, of: Callable[[int, int], Mergeable]
) -> Iterator[Mergeable]:
    """Halve the folds, giving each half the other's moments, so that all of them take few merges."""
    middle = (start + stop) // 2
    if middle == start:
        assert outside is not None
        yield outside
        return
    for half, other in (((start, middle), (middle, stop)), ((middle, stop), (start, middle))):
        yield from _without_each(*half, of(*other) if outside is None else outside.merge(of(*other)), of)
