"""Matrices whose values are never held as one array."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from eigenspace.core.backend.dense import PANEL, HostMatrix, NumpyMatrix
from eigenspace.core.backend.matrix import (
    Array,
    DType,
    Matrix,
    Native,
    RowFunction,
    Scratch,
    is_by_column,
)


class Outline(HostMatrix):
    """The shape and type of a matrix whose values are elsewhere."""

    def __init__(self, shape: tuple[int, int], dtype: DType, is_sparse: bool = False) -> None:
        self.values, self.shape, self.is_sparse = np.empty(0, dtype), shape, is_sparse


class PiecedMatrix(HostMatrix):
    """NumPy arrays side by side, such as the columns of a data frame. Only blocks are ever joined."""

    def __init__(self, values: Sequence[Array], dtype: DType) -> None:
        self.values, self._dtype = values, dtype
        self.shape = len(values[0]), sum(piece.shape[1] for piece in values)

    @property
    def stored_dtype(self) -> DType:
        return self._dtype

    def block_length(self, axis: int, tuned: int) -> int:
        # Each piece costs a call, which a long block hides.
        return max(tuned, min(64 * len(self.values), PANEL))

    def rows(self, index: slice | Array) -> PiecedMatrix:
        return PiecedMatrix([piece[index] for piece in self.values], self._dtype)

    def columns(self, span: slice) -> PiecedMatrix:
        edges = np.cumsum([0, *(piece.shape[1] for piece in self.values)]).tolist()
        inside = [
            piece[:, max(span.start - start, 0) : span.stop - start]
            for piece, (start, stop) in zip(self.values, pairwise(edges), strict=True)
            if start < span.stop and span.start < stop
        ]
        return PiecedMatrix(inside, self._dtype)

    def to_numpy(self) -> Array:
        return np.concatenate(self.values, axis=1, dtype=self._dtype)

    def prepared(self, dtype: DType, scratch: Scratch, **steps: Array | None) -> Matrix:
        joined = scratch.array(self.shape, dtype, by_column=is_by_column(self.values[0]))
        np.concatenate(self.values, axis=1, out=joined)
        # The steps write into the same scratch array, so they run in place.
        return NumpyMatrix(joined).prepared(dtype, scratch, **steps)


class MappedMatrix(Matrix):
    """A function of another matrix's rows, in double precision, worked out a block at a time."""

    stored_dtype = np.dtype(np.float64)
    eps = float(np.finfo(np.float64).eps)

    def __init__(self, values: Matrix, function: RowFunction, width: int) -> None:
        self.values, self._function, self.shape = values, function, (values.shape[0], width)
        self.is_on_host = values.is_on_host

    @property
    def is_on_gpu(self) -> bool:
        return self.values.is_on_gpu

    def block_length(self, axis: int, tuned: int) -> int:
        return tuned if self.is_on_host else super().block_length(axis, tuned)

    def rows(self, index: slice | Array) -> MappedMatrix:
        return MappedMatrix(self.values.rows(index), self._function, self.shape[1])

    def operand(self, array: Array) -> Native:
        return self.values.operand(array)

    def to_numpy(self) -> Array:
        return self.prepared(self.dtype, Scratch()).to_numpy()

    def prepared(self, dtype: DType, scratch: Scratch, **steps: Array | None) -> Matrix:
        out = (
            scratch.array(self.shape, dtype, by_column=False)
            if self.is_on_host
            else self.values.empty(self.shape, dtype)
        )
        self._function(self.values, out)
        return (NumpyMatrix if self.is_on_host else Matrix)(out).prepared(dtype, scratch, **steps)
