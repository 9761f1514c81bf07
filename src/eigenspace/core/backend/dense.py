"""The tuned forms for NumPy arrays."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np

from eigenspace.core.backend import in_cache
from eigenspace.core.backend.in_cache import SLAB_ROWS, SLAB_WORK
from eigenspace.core.backend.matrix import (
    Array,
    DType,
    Matrix,
    Scratch,
    double,
    indicator,
    is_by_column,
)
from eigenspace.core.threads import has_small_kernels, pieces

# OpenBLAS's threaded symmetric product can crash from order 16,000. Panels of this order are safe.
PANEL = 4096
SHORTEST_RUN = 256
# Up to this many, a dense product adds up the groups faster than a sparse one.
FEW_GROUPS = 8
# NumPy's matmul holds the GIL for results up to this size, however long it takes. Its `dot` never does.
LOCKED_ENTRIES = 500
# NumPy copies runs shorter than its buffer before it works on them, which for a block of a data frame's
# columns takes three times as long as the work. Setting a shorter buffer pays from this many entries.
BUFFER, BUFFERED_ENTRIES = 1024, 20_000
# Up to this many columns, BLAS is faster with two rows side by side.
PAIRED_COLUMNS = 7


@contextmanager
def _short_buffers() -> Iterator[None]:
    with np.errstate():
        np.setbufsize(BUFFER)
        yield


def product(left: Array, right: Array) -> Array:
    """left @ right, while other threads run."""
    is_locked = len(left) * right.shape[1] <= LOCKED_ENTRIES
    return np.dot(left, right) if is_locked and left.flags.forc and right.flags.forc else left @ right


def self_product(block: Array) -> Array:
    """BᴴB, by the symmetric kernel."""
    order = block.shape[1]
    if order <= PANEL:
        block = block if order**2 > LOCKED_ENTRIES or block.flags.forc else block.copy(order="K")
        return product(block.conj().T, block)
    result = np.empty((order, order), block.dtype)
    for span in pieces(slice(0, order), PANEL):
        panel, before = block[:, span], slice(0, span.start)
        result[span, span] = self_product(panel)
        np.matmul(panel.conj().T, block[:, before], out=result[span, before])
        result[before, span] = result[span, before].conj().T
    return result


class HostMatrix(Matrix):
    """What NumPy arrays and sparse matrices share: their operands and results are NumPy's already."""

    is_on_host = True

    @property
    def stored_dtype(self) -> DType:
        dtype: DType = self.values.dtype
        return dtype

    @property
    def eps(self) -> float:
        return float(np.finfo(self.stored_dtype).eps) if self.stored_dtype.kind in "fc" else 0.0

    @property
    def work_dtype(self) -> DType:
        # SciPy adds up a column one entry at a time, which single precision does not survive.
        return double(self.dtype) if self.is_sparse else self.dtype

    def rows(self, index: slice | Array) -> Matrix:
        return type(self)(self.values[index])

    def operand(self, array: Array) -> Array:
        return array

    def host(self, array: Array) -> Array:
        return array

    def adjoint(self, array: Array) -> Array:
        return array.conj().T

    def sums(self) -> Array:
        return self.combine(np.ones((1, self.shape[0]), self.stored_dtype))[0]

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        return np.empty(shape, dtype)

    def all_finite(self, array: Array) -> bool:
        return bool(np.isfinite(array).all())

    def store(self, result: Array, out: Array) -> None:
        out[...] = result

    def apply(self, function: str, array: Array) -> Array:
        return getattr(np, function)(array, out=array)

    def like(self, array: Array) -> Matrix:
        return NumpyMatrix(array)

    def whole(self) -> Matrix:
        return self if self.is_sparse else NumpyMatrix(self.to_numpy())

    def distances(self, other: Matrix, power: int, out: Array) -> None:
        from scipy.spatial.distance import cdist

        out[...] = cdist(self.to_numpy(), other.to_numpy(), "cityblock" if power == 1 else "sqeuclidean")


class NumpyMatrix(HostMatrix):
    def block_length(self, axis: int, tuned: int) -> int:
        # Cutting across the layout leaves short runs, which long blocks make up for.
        return max(tuned, SHORTEST_RUN) if is_by_column(self.values) == (axis == 0) else tuned

    def is_ready(self, dtype: DType) -> bool:
        # BLAS takes only aligned arrays with one contiguous axis and no negative stride.
        values = self.values
        return values.dtype == dtype and min(values.strides) == values.itemsize and values.flags.aligned

    def add_to_rows(self, row: Array, array: Array) -> None:
        # NumPy is slow on short rows, so make them long.
        if len(array) % SLAB_ROWS == 0 and len(row) <= SLAB_ROWS and array.flags.c_contiguous:
            array, row = array.reshape(-1, SLAB_ROWS * len(row)), row[None].repeat(SLAB_ROWS, axis=0).ravel()
        array += row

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
        values = self.values
        if not self.is_ready(dtype):
            values = scratch.like(values, dtype)
            np.copyto(values, self.values, casting="same_kind")
        by_row = None if lever is None else lever[:, None]
        steps = (np.divide, unit), (np.subtract, shift), (np.multiply, by_row), (np.multiply, factor)
        with _short_buffers() if values.size > BUFFERED_ENTRIES else nullcontext():
            for step, operand in steps:
                if operand is not None:
                    out = scratch.like(values, dtype) if values is self.values else values
                    values = step(values, operand.astype(dtype, copy=False), out=out)
        return type(self)(values)

    def _slabs(self, width: int) -> Array | None:
        """The rows as a stack of thin slabs, where a product of this width is faster on those."""
        (n, p), values = self.shape, self.values
        is_thin = 1 < width <= min(SLAB_ROWS, p // 2) and SLAB_ROWS * p * width <= SLAB_WORK
        if n % SLAB_ROWS == 0 and is_thin and values.flags.c_contiguous and has_small_kernels():
            return values.reshape(-1, SLAB_ROWS, p)
        return None

    def times(self, operand: Array) -> Array:
        slabs = self._slabs(operand.shape[1])
        if slabs is not None:
            return (slabs @ operand).reshape(self.shape[0], -1)
        return product(self.values, operand)

    def combine(self, coefficients: Array, out: Array | None = None) -> Array:
        slabs = self._slabs(len(coefficients))
        if slabs is None:
            return (
                product(coefficients, self.values)
                if out is None
                else np.matmul(coefficients, self.values, out=out)
            )
        return np.sum(coefficients.T.reshape(len(slabs), SLAB_ROWS, -1).mT @ slabs, axis=0, out=out)

    def there_and_back(self, operand: Array, level: Array) -> tuple[Array, Array]:
        if band := in_cache.band_rows(self.values, operand.shape[1]):
            return in_cache.there_and_back(self.values, operand, level, band)
        return super().there_and_back(operand, level)

    def sums(self) -> Array:
        (n, p), values = self.shape, self.values
        if not values.flags.forc and p <= LOCKED_ENTRIES:
            return np.einsum("ij->j", values)
        if p > SLAB_ROWS or n % SLAB_ROWS or not values.flags.c_contiguous:
            return super().sums()
        # BLAS too is slow on short rows.
        return (
            np.dot(np.ones(n // SLAB_ROWS, values.dtype), values.reshape(-1, SLAB_ROWS * p))
            .reshape(-1, p)
            .sum(axis=0)
        )

    def group_sums(self, lever: Array, keys: Array, n_groups: int) -> Array:
        if n_groups <= FEW_GROUPS:
            return self.combine((keys == np.arange(n_groups)[:, None]) * lever)
        return indicator(lever, keys, n_groups) @ self.values

    def squares(self) -> Array:
        return np.einsum("ij,ij->j", self.values.conj(), self.values).real

    def row_squares(self) -> Array:
        return np.einsum("ij,ij->i", self.values, self.values)

    def peaks(self) -> Array:
        return np.abs(self.values).max(axis=0)

    def inner(self, other: Matrix, out: Array) -> None:
        if other.is_sparse:
            out[...] = (other.values @ self.values.T).T
        else:
            np.matmul(self.values, other.values.T, out=out)

    def scatter(self) -> Array:
        if in_cache.suits_strips(self.values):
            return in_cache.scatter(self.values)
        n, p = self.shape
        if p <= PAIRED_COLUMNS and n % 2 == 0 and self.values.flags.c_contiguous:
            both = self_product(self.values.reshape(-1, 2 * p))
            return both[:p, :p] + both[p:, p:]
        return self_product(self.values)

    def gram(self) -> Array:
        return self_product(self.values.T).conj()
