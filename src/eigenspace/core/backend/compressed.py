"""The tuned forms for SciPy's sparse matrices."""

import operator
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse

from eigenspace.core.backend.dense import HostMatrix, self_product
from eigenspace.core.backend.matrix import (
    Array,
    DType,
    Matrix,
    Scratch,
    deliver,
    indicator,
)
from eigenspace.core.threads import pieces

# Sparse products write one dense result per block, so their blocks are large.
SPARSE_BLOCK_ENTRIES = 8_000_000
# From this share of stored entries, a symmetric product is faster on dense blocks.
DENSE_PRODUCT_DENSITY = 0.04
DENSE_BLOCK_ROWS = 2048
# A sparse symmetric product jumps among the rows, and is twice as fast in blocks of this many entries.
CACHED_ENTRIES = 200_000


class SparseMatrix(HostMatrix):
    """Compressed rows. A shift fills in its columns, so callers shift only those that are nearly full."""

    is_sparse = True

    @property
    def entries(self) -> int:
        return int(self.values.nnz)

    def block_length(self, axis: int, tuned: int) -> int:
        return max(1, self.shape[axis] * SPARSE_BLOCK_ENTRIES // max(self.entries, 1))

    def rows(self, index: slice | Array) -> Matrix:
        if not isinstance(index, slice):
            return super().rows(index)
        if index == slice(0, self.shape[0]):
            return self
        pointers = self.values.indptr[index.start : index.stop + 1]
        stored = slice(pointers[0], pointers[-1])
        parts = self.values.data[stored], self.values.indices[stored], pointers - pointers[0]
        return type(self)(_sparse_view(sparse.csr_array, (len(pointers) - 1, self.shape[1]), *parts))

    def to_numpy(self) -> Array:
        return self.values.toarray()

    def _holding(self, data: Array) -> Any:
        return _sparse_view(sparse.csr_array, self.shape, data, self.values.indices, self.values.indptr)

    def prepared(
        self,
        dtype: DType,
        scratch: Scratch,
        *,
        unit: Array | None = None,
        shift: Array | None = None,
        factor: Array | None = None,
        lever: Array | None = None,
    ) -> Matrix:
        if self.stored_dtype == dtype and all(step is None for step in (unit, shift, factor, lever)):
            return self
        values = self._holding(self.values.data.astype(dtype, copy=False))
        if unit is not None:
            values.data = values.data / unit[values.indices]
        if shift is not None:
            shift = np.atleast_2d(shift)
            full = np.flatnonzero(shift.any(axis=0))
            data = np.broadcast_to(shift[:, full], (self.shape[0], len(full))).astype(dtype).ravel()
            pattern = np.tile(full, self.shape[0]), np.arange(self.shape[0] + 1) * len(full)
            values = values - sparse.csr_array((data, *pattern), shape=self.shape)
        if lever is not None:
            values.data = values.data * np.repeat(lever, np.diff(values.indptr))
        if factor is not None:
            values.data = values.data * factor[values.indices]
        return type(self)(values)

    def combine(self, coefficients: Array, out: Array | None = None) -> Array:
        return deliver((self._transposed @ coefficients.T).T, out)

    @cached_property
    def _transposed(self) -> Any:
        parts = self.values.data, self.values.indices, self.values.indptr
        return _sparse_view(sparse.csc_array, self.shape[::-1], *parts)

    def group_sums(self, lever: Array, keys: Array, n_groups: int) -> Array:
        return (indicator(lever, keys, n_groups) @ self.values).toarray()

    def squares(self) -> Array:
        data = self.values.data
        return type(self)(self._holding((data.conj() * data).real)).combine(np.ones(self.shape[0]))

    def row_squares(self) -> Array:
        return self._holding(self.values.data**2) @ np.ones(self.shape[1])

    def inner(self, other: Matrix, out: Array) -> None:
        product = self.values @ other.values.T
        out[...] = product.toarray() if other.is_sparse else product

    def peaks(self) -> Array:
        peaks = np.zeros(self.shape[1])
        np.maximum.at(peaks, self.values.indices, np.abs(self.values.data))
        return peaks

    def scatter(self) -> Array:
        n, p = self.shape
        if self.entries >= DENSE_PRODUCT_DENSITY * n * p:
            blocks = map(self.rows, pieces(slice(0, n), DENSE_BLOCK_ROWS))
            return reduce(operator.iadd, (self_product(block.to_numpy()) for block in blocks))
        blocks = map(self.rows, pieces(slice(0, n), n * max(CACHED_ENTRIES, p * p) // max(self.entries, 1)))
        return reduce(operator.iadd, ((block.values.conj().T @ block.values).toarray() for block in blocks))

    def gram(self) -> Array:
        return type(self)(self.values.conj().T.tocsr()).scatter()


def _sparse_view(kind: Any, shape: tuple[int, int], data: Array, indices: Array, pointers: Array) -> Any:
    """SciPy's constructors copy a slice of a larger array, so fill in an empty matrix instead."""
    view = kind(shape, dtype=data.dtype)
    view.data, view.indices, view.indptr = data, indices, pointers
    return view
