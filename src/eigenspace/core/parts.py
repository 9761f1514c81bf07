"""Rows that are never all in one place: the batches of files, or the blocks of a cluster's collection."""

import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from eigenspace.core.backend import Outline, RowFunction
from eigenspace.core.errors import BadValueError
from eigenspace.core.limits import check_memory
from eigenspace.core.rows import Rows


class Batch(NamedTuple):
    rows: Rows
    y: Any = None  # as the caller gave it
    naming: Callable[[], AbstractContextManager[None]] = nullcontext  # restates an error about a cell
    start: int = 0  # its first row's place among all the rows, once they have been counted
    groups: Any = None  # cross-validation groups, if they are read with the rows


class Shard(NamedTuple):
    """`read(*arguments)` gives the same batches each time, on any machine."""

    read: Callable[..., Iterable[Batch]]
    arguments: tuple[Any, ...] = ()


class Tally(NamedTuple):
    lengths: list[int]  # of some shards
    result: Any  # None if they have no rows


# Given a task, its arguments for each shard and a way to join two tallies, it gives the tally of all.
type Runner = Callable[
    [Callable[..., Tally], Sequence[tuple[Any, ...]], Callable[[Tally, Tally], Tally]], Tally
]


def in_order(
    task: Callable[..., Tally], calls: Sequence[tuple[Any, ...]], join: Callable[[Tally, Tally], Tally]
) -> Tally:
    return reduce(join, (task(*arguments) for arguments in calls))


@dataclass
class Parts:
    shards: Sequence[Shard]
    lengths: Sequence[int] | None = None  # known after the first pass, if not before
    run: Runner = in_order

    def reduce[T](self, step: Callable[[Batch], T], combine: Callable[[T, T], T]) -> T:
        """One pass. `step` may be sent to other machines, so it should hold on to little."""
        starts = [None] * len(self.shards) if self.lengths is None else np.cumsum([0, *self.lengths]).tolist()
        calls = [(place, starts[place], read, *rest) for place, (read, rest) in enumerate(self.shards)]
        lengths, result = self.run(partial(_over_shard, step, combine), calls, partial(_join, combine))
        if result is None:
            raise ValueError("X has no rows; at least 1 sample is required")
        if self.lengths is not None and list(self.lengths) != lengths:
            raise ValueError(
                f"the data changed while it was read, from {sum(self.lengths):,} rows to {sum(lengths):,}"
            )
        self.lengths = lengths
        return result

    def count(self) -> int:
        if self.lengths is None:
            self.reduce(lambda batch: 0, operator.add)
        return sum(self.lengths or ())


def _over_shard[T](
    step: Callable[[Batch], T],
    combine: Callable[[T, T], T],
    place: int,
    start: int | None,
    read: Callable[..., Iterable[Batch]],
    *arguments: Any,
) -> Tally:
    length, result = 0, None
    try:
        for batch in read(*arguments):
            with batch.naming():
                found = step(batch._replace(start=(start or 0) + length))
            length, result = length + batch.rows.shape[0], found if result is None else combine(result, found)
    except BadValueError as error:
        raise error.moved(length, place, start) from None
    return Tally([length], result)


def _join[T](combine: Callable[[T, T], T], first: Tally, second: Tally) -> Tally:
    results = [tally.result for tally in (first, second) if tally.result is not None]
    return Tally(first.lengths + second.lengths, reduce(combine, results) if results else None)


@dataclass(frozen=True)
class PartedRows(Rows):
    """Its matrix is only an outline, whose count of rows may be a guess. Each batch has its own weights."""

    is_parted = True
    parts: Parts = field(kw_only=True)
    view: Callable[[Batch], Rows] = field(kw_only=True, default=operator.attrgetter("rows"))

    def over_parts[T](self, step: Callable[[Rows], T], combine: Callable[[T, T], T]) -> T:
        view = self.view
        return self.parts.reduce(lambda batch: step(view(batch)), combine)

    def counted(self) -> PartedRows:
        shape = self.parts.count(), self.shape[1]
        return replace(self, matrix=Outline(shape, self.matrix.stored_dtype, self.matrix.is_sparse))

    def mapped(self, function: RowFunction, width: int) -> PartedRows:
        view, outline = self.view, Outline((self.shape[0], width), np.dtype(np.float64))
        return PartedRows(outline, parts=self.parts, view=lambda batch: view(batch).mapped(function, width))

    def sample(self, count: int, seed: int = 0) -> Rows:
        n, view = self.parts.count(), self.view

        def draw(batch: Batch) -> list[Rows]:
            size = (batch.start + batch.rows.shape[0]) * count // n - batch.start * count // n
            return [view(batch).sample(size, seed + batch.start)] if size else []

        return Rows.stacked(self.parts.reduce(draw, operator.add))

    def gathered(self) -> Rows:
        return Rows.stacked(self.all_of(lambda batch: batch.rows))

    def all_of[T](self, step: Callable[[Batch], T]) -> list[T]:
        """What `step` makes of each batch, where that is about as large as the batch."""
        n, p = self.counted().shape
        way_out = "use fewer rows or columns, or a method that needs only their moments"
        check_memory(2 * n * p * self.matrix.dtype.itemsize, f"holding all {n:,} × {p:,} values", way_out)
        return self.parts.reduce(lambda batch: [step(batch)], operator.add)
