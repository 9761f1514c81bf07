"""A command's data as an estimator takes it: whole or in parts, on this machine, a GPU or a cluster."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from typing import Any, Self

import pyarrow as pa

from eigenspace.core.backend import Outline
from eigenspace.core.parts import Batch, PartedRows, Parts, Shard, Tally
from eigenspace.estimators.inputs import Named, as_rows
from eigenspace.io.dataset import Dataset
from eigenspace.io.stream import ScanStatistics, Stream

type Move = Callable[[Any], Any]

# A stream only estimates its count of rows. Within this factor of a count that matters, they are counted.
_MARGIN = 4


class UnsolvedError(Exception):
    """The rows of a shard give no model alone, though their moments can be merged with others."""

    def __init__(self, model: Any, reason: str) -> None:
        super().__init__(reason)
        self.model = model


def columns_of(data: Dataset, move: Move | None = None) -> Named:
    return Named(
        move(data.values) if move else data.values, data.features if data.has_feature_names else None
    )


def target_of(data: Dataset) -> Named | None:
    """The y of a fit."""
    if data.needs_label and data.label_column is not None:
        return Named(data.get_labels(), [data.label_column])
    return columns_of(data.responses) if data.responses else None


@dataclass
class Trainer:
    """Fits estimators to a stream, and answers questions about its rows in as few passes as it can."""

    data: Stream
    move: Move | None = None
    """Copies a block to the device that computes."""
    mergeable: bool = False
    on_cluster: bool = False

    def fit(self, model: Any) -> Any:
        fit, whole = model.partial_fit if self.mergeable else model.fit, self.data.dataset
        needs_whole = getattr(model, "missing", None) == "impute"
        if whole is None or (self.move and self.data.is_large and not needs_whole):
            fit(self.rows)
        else:
            fit(columns_of(whole, self.move), target_of(whole), sample_weight=whole.weights)
        if self.mergeable:
            require_solution(model)
        return model

    def rows_up_to(self, most: int) -> int:
        """The count of rows, or `most` if there are more. A shard is taken to be one of many."""
        if self.mergeable:
            return most
        return min(self.count() if self.data.n_rows < _MARGIN * most else self.data.n_rows, most)

    def count(self) -> int:
        """The exact count of rows. It may take a pass."""
        if not self.data.is_counted:
            self._parts.count()
        return self.data.n_rows

    def column(self, name: str) -> pa.ChunkedArray:
        """All of a passthrough column. It takes a pass, unless it was requested in an earlier one."""
        if name not in self.data.columns:
            self.data.requested_columns = [*self.data.requested_columns, name]
            self._parts.reduce(lambda _: 0, operator.add)
        return self.data.columns[name]

    @property
    def rows(self) -> PartedRows:
        schema, width = self.data.schema, len(self.data.schema.features)
        if self.data.n_rows < _MARGIN * width:
            self.count()
        outline = Outline((self.data.n_rows, width), schema.values.dtype, self.data.is_sparse)
        return PartedRows(outline, columns_of(schema).names, parts=self._parts)

    @cached_property
    def _parts(self) -> Parts:
        data, numbers = self.data, count(1)
        if self.on_cluster:
            assert data.reader is not None
            shards = [Shard(partial(_counted_batches, shard, self.move)) for shard in data.reader.shards]
            return Parts(shards, run=self._on_cluster)

        def read() -> Iterator[Batch]:
            return _batches(data.iter_batches(f"Fitting, pass {next(numbers)}"), self.move)

        return Parts([Shard(read)], [data.n_rows] if data.is_counted else None)

    def _on_cluster(
        self,
        task: Callable[..., Tally],
        calls: Sequence[tuple[Any, ...]],
        join: Callable[[Tally, Tally], Tally],
    ) -> Tally:
        """Each shard's statistics travel back beside its tally."""
        from eigenspace.estimators.cluster import on_dask

        total = on_dask(
            partial(_Counted.of, task, self.data.requested_columns), calls, partial(_Counted.joined, join)
        )
        self.data.finish_pass(total.statistics)
        return total.tally


@dataclass(frozen=True)
class _Counted:
    tally: Tally
    statistics: ScanStatistics

    @classmethod
    def of(cls, task: Callable[..., Tally], column_names: Sequence[str], *arguments: Any) -> Self:
        """The task passes the statistics on to `_counted_batches`, which fills them in."""
        statistics = ScanStatistics.create(column_names)
        return cls(task(*arguments, statistics), statistics)

    @classmethod
    def joined(cls, join: Callable[[Tally, Tally], Tally], first: Self, second: Self) -> Self:
        return cls(join(first.tally, second.tally), first.statistics.merge(second.statistics))


def require_solution(model: Any) -> None:
    """A model from `partial_fit` or `merge` is solved on first use."""
    try:
        _ = model.n_components_
    except ValueError as error:
        raise UnsolvedError(model, str(error)) from None


def _batches(batches: Iterable[Dataset], move: Move | None) -> Iterator[Batch]:
    for batch in batches:
        yield Batch(
            as_rows(columns_of(batch, move), batch.weights), target_of(batch), batch.add_cell_location
        )


def _counted_batches(
    shard: Callable[[], Iterator[Dataset]], move: Move | None, statistics: ScanStatistics
) -> Iterator[Batch]:
    return _batches(statistics.observe(shard()), move)
