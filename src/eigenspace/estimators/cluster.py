"""Running the shards of a pass, or a function of each block, with Dask's current scheduler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import dask.array
import numpy as np
from dask.delayed import delayed

from eigenspace.core.backend import Outline, as_matrix
from eigenspace.core.errors import BadValueError
from eigenspace.core.parts import Batch, PartedRows, Parts, Shard
from eigenspace.core.threads import on_one_thread
from eigenspace.estimators.dask_blocks import (
    align_blocks,
    count_block_rows,
    is_dask_array,
    may_be_aligned,
    merge_column_chunks,
    split_into_blocks,
)
from eigenspace.estimators.inputs import Named, as_rows, check_shape, column_names

# Tallies that one task merges.
FAN_IN = 4
# With more columns than this, whether there are more rows decides the route, so they are counted first.
WIDE = 4000
ASSUMED_ROWS = 10**9


def on_dask[T](task: Callable[..., T], calls: Sequence[tuple[Any, ...]], join: Callable[[T, T], T]) -> T:
    """Each shard is reduced where it lies, and the tallies merge in a tree."""
    shared = delayed(task, traverse=False)
    level = [delayed(_alone)(shared, *arguments) for arguments in calls]
    while len(level) > 1:
        level = [delayed(reduce)(join, level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
    return level[0].compute()


def _alone(task: Callable[..., Any], *arguments: Any) -> Any:
    with on_one_thread():
        return task(*arguments)


class BlockLengthError(ValueError):
    """A block of X and the block paired with it differ in row count."""


@dataclass
class DaskParts(Parts):
    """Blocks of unknown length are paired by index, which saves a pass if they are from one collection."""

    inputs: dict[str, Any] = field(kw_only=True)  # by role, starting with "X"

    def reduce[T](self, step: Callable[[Batch], T], combine: Callable[[T, T], T]) -> T:
        try:
            return super().reduce(step, combine)
        except BlockLengthError:
            self.inputs = count_block_rows(self.inputs)
            self.shards, self.lengths = _make_shards(self.inputs), self.inputs["X"].lengths
        return super().reduce(step, combine)


def dask_rows(X: Any, y: Any, weights: Any, groups: Any) -> PartedRows:
    """X in its blocks of whole rows, each with its rows of y, of the weights and of the groups."""
    X = merge_column_chunks(X)
    width, names, template = _layout(X)
    inputs = {"X": X, "y": y, "`sample_weight`": weights, "groups": groups}
    lazy_roles = [role for role, values in inputs.items() if dask.is_dask_collection(values)]
    for role in lazy_roles:
        inputs[role] = split_into_blocks(inputs[role], optimize_graph=len(lazy_roles) == 1)
    if not all(may_be_aligned(values, inputs["X"]) for values in inputs.values()):
        inputs = count_block_rows(inputs)
    parts = DaskParts(_make_shards(inputs), inputs["X"].lengths, on_dask, inputs=inputs)
    n = ASSUMED_ROWS if parts.lengths is None and width <= WIDE else parts.count()
    check_shape((n, width), "X")
    return PartedRows(Outline((n, width), template.dtype, template.is_sparse), names, parts=parts)


def _make_shards(inputs: dict[str, Any]) -> list[Shard]:
    aligned = [align_blocks(values, inputs["X"], role) for role, values in inputs.items()]
    return [Shard(_make_batches, blocks) for blocks in zip(*aligned, strict=True)]


def _make_batches(X: Any, y: Any, weights: Any, groups: Any) -> list[Batch]:
    for values in (y, weights, groups):
        if (shape := np.shape(values)) and shape[0] != X.shape[0]:
            raise BlockLengthError(
                f"a block of X has {X.shape[0]:,} rows and the block paired with it has {shape[0]:,}; "
                "the collections changed after their rows were counted, so call persist() on them first"
            )
    return [Batch(as_rows(X, weights), y, groups=groups)] if X.shape[0] else []


def lazily(function: Callable[[Any], Any], X: Any) -> dask.array.Array:
    """A Dask array of `function` of each block. A row of ones shows its type and shape, and X's faults."""
    X = merge_column_chunks(X)
    width, names, template = _layout(X, allow_flat=True)
    ones = np.ones((1, width)[: X.ndim], template.dtype)
    nothing, shared = function(Named(ones, names))[:0], delayed(function, traverse=False)
    # The result may be paired with y later, as in a Pipeline.
    x = split_into_blocks(X, optimize_graph=False)
    lengths = x.lengths
    starts = None if lengths is None else np.cumsum([0, *lengths]).tolist()
    blocks = [
        dask.array.from_delayed(
            delayed(_alone)(_apply, shared, block, nothing, place, starts and starts[place]),
            (np.nan if lengths is None else lengths[place], *nothing.shape[1:]),
            meta=nothing,
        )
        for place, block in enumerate(x.blocks)
    ]
    return dask.array.concatenate(blocks)


def _apply(function: Callable[[Any], Any], block: Any, nothing: Any, place: int, start: int | None) -> Any:
    try:
        return function(block) if block.shape[0] else nothing
    except BadValueError as error:
        raise error.moved(0, place, start) from None


def _layout(X: Any, *, allow_flat: bool = False) -> tuple[int, list[str] | None, Outline]:
    """The width, the names of the columns, and their type."""
    if X.ndim != 2 and not (X.ndim == 1 and allow_flat):
        check_shape(tuple(X.shape) if is_dask_array(X) else (X.npartitions,), "X")
    if is_dask_array(X):
        block = as_matrix(dask.array.utils.meta_from_array(X))
        return (*X.shape, 1)[1], None, Outline((0, 0), block.stored_dtype, block.is_sparse)
    frame = X if X.ndim == 2 else X.to_frame()
    kinds = [getattr(kind, "numpy_dtype", kind) for kind in frame.dtypes]
    dtype = np.result_type(*(kind if kind.kind in "biufc" else float for kind in kinds), bool)
    return len(kinds), column_names(list(frame.columns)), Outline((0, 0), dtype)
