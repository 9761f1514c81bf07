"""Affine: a centre, a chain of matrices and a bias, applied to rows block by block."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import numpy as np

from eigenspace.core.backend import Array, DType, Matrix, Native, NumpyMatrix, Scratch, double
from eigenspace.core.rows import CACHED_BYTES, MOST_ROWS, Rows
from eigenspace.core.threads import threads_for

type Step = Callable[[Matrix, Scratch], Native]

# So few rows, or bytes, are one block, with no need of threads.
FEW_ROWS = 32
ONE_BLOCK_BYTES = 2_000_000
# Finding that a shift is needless takes less time than the shift from this many rows and entries.
JUDGED_ROWS = 1500
JUDGED_ENTRIES = 1_000_000
# A centre up to this many times a typical row's distance from it costs two or three bits in single
# precision, and in double two digits.
HARMLESS_CENTER = {4: 5, 8: 100}


@dataclass(frozen=True)
class Affine:
    """(X − before) @ matrices[0] @ matrices[1] ... + after, applied block by block."""

    matrices: tuple[Array, ...]
    before: Array | None = None
    after: Array | None = None
    _steps: dict[DType, Step] = field(default_factory=dict, repr=False)

    def __call__(self, rows: Rows, *, precise: bool = False) -> Native:
        """The result is in the precision of the rows, or with `precise` in double."""
        dtype = double(rows.matrix.dtype) if precise else rows.matrix.dtype
        if self.matrices[0].dtype.kind == "c":
            dtype = np.promote_types(dtype, np.complex64)
        width = self.matrices[-1].shape[1]
        if self.takes_whole(rows, dtype):
            with np.errstate(all="ignore"):
                result = self._on_host(dtype)(rows.matrix, Scratch())
            if np.isfinite(result).all():
                return result
        with threads_for(rows.work(width)):
            return self._by_blocks(rows, width, dtype)

    def takes_whole(self, rows: Rows, dtype: DType) -> bool:
        n, is_dense = rows.shape[0], rows.matrix.is_on_host and not rows.matrix.is_sparse
        return is_dense and (n <= FEW_ROWS or n * self._widest * dtype.itemsize <= ONE_BLOCK_BYTES)

    @cached_property
    def _widest(self) -> int:
        return max(max(matrix.shape) for matrix in self.matrices)

    def _by_blocks(self, rows: Rows, width: int, dtype: DType) -> Native:
        length = block_length(rows, dtype, max(matrix.shape[1] for matrix in self.matrices))
        shifted = self._needs_shift(rows, HARMLESS_CENTER[np.finfo(dtype).dtype.itemsize])
        if not shifted and rows.matrix.is_ready(dtype):
            # Each row is read once, so only the result needs to stay in cache.
            length = max(length, CACHED_BYTES // (2 * width * dtype.itemsize), MOST_ROWS // 2)
        return rows.map(self.step(rows.matrix, dtype, shifted=shifted), width, dtype, length)

    def _on_host(self, dtype: DType) -> Step:
        """Casting the operands again would be most of the time for one row."""
        if dtype not in self._steps:
            self._steps[dtype] = self.step(NumpyMatrix(np.empty((0, 0), dtype)), dtype)
        return self._steps[dtype]

    def _needs_shift(self, rows: Rows, harmless: float) -> bool:
        """Whether the centre would add much rounding. Shifting doubles the time of a narrow product."""
        first = self.matrices[0]
        is_large = rows.shape[0] >= JUDGED_ROWS + 4 * first.shape[1] and rows.matrix.entries >= JUDGED_ENTRIES
        if self.before is None or rows.matrix.is_sparse or not is_large:
            return True
        with np.errstate(all="ignore"):
            # Sorting gives the median several times faster than np.median does.
            typical = np.sort(np.abs(rows.sample(33).matrix.to_numpy() - self.before), axis=0)[16]
            margins = harmless * typical - np.abs(self.before)
            return not ((margins >= 0).all() or (margins @ np.abs(first) >= 0).all())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_steps": {}}

    def product(self) -> Array:
        return reduce(np.matmul, self.matrices)

    def step(self, matrix: Matrix, dtype: DType, *, shifted: bool = True) -> Step:
        """The map of one block of `matrix`, with its operands in that type and on that device."""
        dtype = np.promote_types(dtype, matrix.work_dtype)
        shift, after = None, self.after
        with np.errstate(all="ignore"):
            first, *others = (matrix.operand(factor.astype(dtype, copy=False)) for factor in self.matrices)
            if self.before is not None:
                # Subtract what the type can hold before multiplying, and the rest of the centre afterwards.
                shift = self.before.astype(dtype, copy=False) if shifted and not matrix.is_sparse else None
                if shift is not self.before:
                    left = self.before if shift is None else self.before - shift
                    for factor in self.matrices:
                        left = left @ factor
                    after = -left if after is None else after - left
            bias = None if after is None else matrix.operand(after.astype(dtype, copy=False))

        def apply(block: Matrix, scratch: Scratch) -> Native:
            result = block.prepared(dtype, scratch, shift=shift).times(first)
            for factor in others:
                result = result @ factor
            if bias is not None:
                block.add_to_rows(bias, result)
            return result

        return apply


def block_length(rows: Rows, dtype: DType, width: int) -> int:
    """Narrow products want the block in cache. Wide ones want enough rows to pay for reading the matrix."""
    if rows.matrix.is_sparse:
        return max(4_000_000 // width, 1)
    return rows.matrix.block_length(0, min(max(rows.cached_rows(dtype), 2 * width), MOST_ROWS // 4))
