"""The sums of a pass over the rows: of each group's columns, and of the columns' products."""

from typing import NamedTuple

import numpy as np

from eigenspace.core.backend import Array, DType, NumpyMatrix, double
from eigenspace.core.rows import MOST_ROWS, Frame, Rows

# A block of this size stays in the shared cache, and is long enough for products from this many rows.
BLOCK_ENTRIES = 320_000
SHORTEST_BLOCK = 1536
# Bytes less their middle value are at most 2⁷ in size, so float32 adds 2¹⁰ of their products exactly.
BYTE_ROWS = 1024
# Narrower blocks of that length are too quick to be worth their calls.
BYTE_COLUMNS = 48


class Sums(NamedTuple):
    shift: Array  # (g, p), which was taken from the rows
    columns: Array  # (g, p)
    products: Array  # (p, p), or (p,) for the squares alone


def sums_of(rows: Rows, frame: Frame, dtype: DType, totals: Array, *, diagonal: bool) -> Sums:
    """Products are as accurate as in `dtype`. `totals` is each group's weight."""
    if diagonal:
        return _by_blocks(rows, frame, dtype, rows.cached_rows(dtype, least=8), diagonal=True)
    matrix = rows.matrix
    is_bytes = type(matrix) is NumpyMatrix and matrix.stored_dtype.itemsize == 1
    if is_bytes and rows.weights is None and rows.shape[1] >= BYTE_COLUMNS:
        return _of_bytes(rows, totals[:, None])
    # Narrow rows need long blocks to be worth their calls, but only double precision can add those up.
    is_narrow = dtype == double(dtype) and rows.shape[1] * SHORTEST_BLOCK <= BLOCK_ENTRIES
    length = min(BLOCK_ENTRIES // rows.shape[1] // 512 * 512, 4 * MOST_ROWS) if is_narrow else MOST_ROWS
    return _by_blocks(rows, frame, dtype, length, diagonal=False)


def _by_blocks(rows: Rows, frame: Frame, dtype: DType, length: int, *, diagonal: bool) -> Sums:
    p, g = rows.shape[1], rows.n_groups
    shift, columns = np.zeros((2, g, p), double(dtype))
    products = None
    for block, lever, keys in rows.blocks(frame, dtype, length):
        lever = lever.astype(dtype, copy=False)
        if keys is not None:
            columns += block.group_sums(lever, keys, g)
        else:
            columns += block.sums() if rows.weights is None else block.combine(lever[None])
        found = block.squares() if diagonal else block.scatter()
        if products is None:
            products = found.astype(double(found.dtype), copy=False)
        else:
            products += found
    assert products is not None
    return Sums(shift + (0 if frame.shift is None else frame.shift), columns, products)


def _of_bytes(rows: Rows, totals: Array) -> Sums:
    """Exact sums at twice the speed, about the whole numbers nearest to the means."""
    middle = np.full(rows.shape[1], 128.0 if rows.matrix.stored_dtype.kind == "u" else 0.0)
    shift, columns, products = _by_blocks(
        rows, Frame(middle), np.dtype(np.float32), BYTE_ROWS, diagonal=False
    )
    step = np.rint(columns / np.maximum(totals, 1))
    halfway = columns - totals * step / 2
    products -= np.vstack([halfway, step]).T @ np.vstack([step, halfway])
    return Sums(shift + step, columns - totals * step, products)
