"""Row blocks of Dask collections, and their alignment by row position."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import isnan
from typing import Any

import dask.array
import numpy as np
from dask.delayed import delayed

from eigenspace.estimators.inputs import check_length, concatenated


@dataclass(frozen=True)
class RowBlocks:
    """Delayed blocks of whole rows, and their row counts if known."""

    blocks: list[Any]
    lengths: list[int] | None


def is_dask_array(collection: Any) -> bool:
    return isinstance(collection, dask.array.Array)


def merge_column_chunks(collection: Any) -> Any:
    if not is_dask_array(collection) or collection.ndim != 2:
        return collection
    if isnan(collection.shape[1]):
        collection = collection.copy().compute_chunk_sizes()
    return collection if collection.numblocks[1] == 1 else collection.rechunk({1: -1})


def split_into_blocks(collection: Any, *, optimize_graph: bool) -> RowBlocks:
    """Pass `optimize_graph=False` if the rows may be paired with those of another collection.

    Optimizing each collection separately fuses their partitions differently, and duplicates their common
    tasks. A duplicated shuffle, as in `merge` or `set_index`, gives each collection another row order.
    """
    collection = merge_column_chunks(collection)
    blocks = collection.to_delayed(optimize_graph=optimize_graph)
    if not is_dask_array(collection):
        return RowBlocks(blocks, None)
    return RowBlocks(list(blocks.ravel()), None if isnan(collection.shape[0]) else list(collection.chunks[0]))


def count_block_rows(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Fill in the unknown `lengths` of every RowBlocks among `inputs`, in one pass."""
    counts = {
        role: [delayed(np.size)(block, 0) for block in values.blocks]
        for role, values in inputs.items()
        if isinstance(values, RowBlocks) and values.lengths is None
    }
    (counts,) = dask.compute(counts)
    return {**inputs, **{role: replace(inputs[role], lengths=lengths) for role, lengths in counts.items()}}


def may_be_aligned(values: Any, x: RowBlocks) -> bool:
    """Whether `values` can be paired with X's blocks without counting. Unknown lengths may still differ."""
    if not isinstance(values, RowBlocks):
        return _is_scalar_or_none(values)
    if values.lengths is None or x.lengths is None:
        return len(values.blocks) == len(x.blocks)
    return values.lengths == x.lengths


def align_blocks(values: Any, x: RowBlocks, role: str) -> list[Any]:
    """Return the rows of `values` for each block of X. Unless `may_be_aligned`, lengths must be known."""
    if may_be_aligned(values, x):
        return values.blocks if isinstance(values, RowBlocks) else [values] * len(x.blocks)
    is_lazy = isinstance(values, RowBlocks)
    if not is_lazy:
        values = values if hasattr(values, "shape") else np.array(values)
        values = RowBlocks([values], [values.shape[0]])
    assert x.lengths is not None
    edges = np.cumsum([0, *values.lengths])
    check_length(edges[-1], sum(x.lengths), role)

    def select_rows(start: int, stop: int) -> Any:
        if start == stop:
            return None
        first, last = np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop)
        span = slice(start - edges[first], stop - edges[first])
        slice_rows = delayed(_slice_rows) if is_lazy else _slice_rows
        return delayed(slice_rows(values.blocks[first:last], span), traverse=False)

    return [select_rows(start, stop) for start, stop in pairwise(accumulate(x.lengths, initial=0))]


def _is_scalar_or_none(values: Any) -> bool:
    return values is None or np.isscalar(values)


def _slice_rows(blocks: list[Any], span: slice) -> Any:
    rows = concatenated(blocks)
    return getattr(rows, "iloc", rows)[span]
