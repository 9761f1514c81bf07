"""Matrix: the hot primitives in plain array API form, for CuPy, PyTorch and their like."""

import operator
from collections.abc import Callable
from typing import Any

import array_api_compat
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Array = NDArray[Any]
type DType = np.dtype[Any]
type Native = Any  # an array of the caller's kind, on the caller's device
type RowFunction = Callable[[Matrix, Native], object]  # writes its result for a block into an array

# Each block on a device sends its sums to the host, and only a block this large hides that.
DEVICE_BLOCK_ENTRIES = 128_000_000


def double(dtype: DType) -> DType:
    """The double precision type of the same kind, real or complex."""
    return np.promote_types(dtype, np.float64)


class Scratch:
    """Memory that one thread reuses from block to block."""

    def __init__(self) -> None:
        self._memory: Array | None = None

    def array(self, shape: tuple[int, ...], dtype: DType, *, by_column: bool) -> Array:
        size = shape[0] * shape[1]
        if self._memory is None or self._memory.size < size:
            self._memory = np.empty(size, dtype)
        return self._memory[:size].reshape(shape, order="F" if by_column else "C")

    def like(self, block: Array, dtype: DType) -> Array:
        return self.array(block.shape, dtype, by_column=is_by_column(block))


def is_by_column(block: Array) -> bool:
    return block.shape[1] == 1 or abs(block.strides[0]) < abs(block.strides[1])


class Matrix:
    """A two-dimensional array of any library that follows the array API."""

    is_sparse = False
    is_on_host = False

    def __init__(self, values: Native) -> None:
        self.values = values
        self.shape: tuple[int, int] = tuple(values.shape)

    @property
    def _xp(self) -> Any:
        return array_api_compat.array_namespace(self.values)

    @property
    def is_on_gpu(self) -> bool:
        return not self.is_on_host and "cuda" in str(array_api_compat.device(self.values)).lower()

    @property
    def stored_dtype(self) -> DType:
        name = str(self.values.dtype).rpartition(".")[2]
        # NumPy has no bfloat16, which is widened as float16 is.
        return np.dtype(name.removeprefix("b") if name == "bfloat16" else name)

    @property
    def eps(self) -> float:
        """The relative spacing of the numbers as they are stored."""
        return float(self._xp.finfo(self.values.dtype).eps) if self.stored_dtype.kind in "fc" else 0.0

    @property
    def dtype(self) -> DType:
        """The type of results: single precision stays single, and integers become double."""
        stored = self.stored_dtype
        if stored.kind == "c":
            return np.dtype(np.complex64 if stored.itemsize <= 8 else np.complex128)
        return np.dtype(np.float32 if stored.kind == "f" and stored.itemsize <= 4 else np.float64)

    @property
    def work_dtype(self) -> DType:
        """The narrowest type in which products over a block are good to a few roundings."""
        # A GPU may be set to multiply float32 with ten bits (TF32). No setting reaches float64.
        return double(self.dtype)

    @property
    def entries(self) -> int:
        return self.shape[0] * self.shape[1]

    def block_length(self, axis: int, tuned: int) -> int:
        """How many rows (axis 0) or columns make a block, given the length that suits a CPU's cache."""
        return max(tuned, DEVICE_BLOCK_ENTRIES // self.shape[1 - axis])

    def rows(self, index: slice | Array) -> Matrix:
        if isinstance(index, slice):
            return type(self)(self.values[index, :])
        return type(self)(self._xp.take(self.values, self.operand(index), axis=0))

    def columns(self, span: slice) -> Matrix:
        return type(self)(self.values[:, span])

    def operand(self, array: Array | Native) -> Native:
        """An array as one that multiplies with this matrix."""
        if is_foreign(array):
            return array
        return self._xp.asarray(np.array(array, order="C"), device=array_api_compat.device(self.values))

    def like(self, array: Array) -> Matrix:
        """A NumPy array as a matrix on the same device."""
        return Matrix(self.operand(array))

    def host(self, array: Native) -> Array:
        return as_numpy(array) if self.is_on_gpu else as_numpy(array).copy()

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Native:
        kind = getattr(self._xp, dtype.name)
        return self._xp.empty(shape, dtype=kind, device=array_api_compat.device(self.values))

    def store(self, result: Native, out: Native) -> None:
        out[...] = self._xp.astype(result, out.dtype, copy=False)

    def add_to_rows(self, row: Native, array: Native) -> None:
        array += row

    def is_ready(self, dtype: DType) -> bool:
        """Whether products in this type take its blocks as they are, with no copy."""
        return False

    def apply(self, function: str, array: Native) -> Native:
        """An elementwise function such as exp, in place."""
        array[...] = getattr(self._xp, function)(array)
        return array

    def whole(self) -> Matrix:
        """The same values as one array, where they are."""
        return self

    def all_finite(self, array: Native) -> bool:
        return bool(self._xp.all(self._xp.isfinite(array)))

    def to_numpy(self) -> Array:
        return self.host(self.values)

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
        """(X / unit − shift) · factor, each row times its lever. Valid until `scratch` is used again.

        The lever comes before the factor, which might take a row without weight out of range.
        """
        values = self._xp.astype(self.values, getattr(self._xp, dtype.name), copy=False)
        is_own = values.dtype != self.values.dtype
        steps: list[tuple[Any, Any, Array | None]] = [
            (operator.truediv, operator.itruediv, unit),
            (operator.sub, operator.isub, shift),
            (operator.mul, operator.imul, None if lever is None else lever[:, None]),
            (operator.mul, operator.imul, factor),
        ]
        for step, in_place, operand in steps:
            if operand is not None:
                values = (in_place if is_own else step)(values, self.operand(operand.astype(dtype)))
                is_own = True
        return type(self)(values)

    def times(self, operand: Native) -> Native:
        return self.values @ operand

    def combine(self, coefficients: Array, out: Array | None = None) -> Array:
        """Linear combinations of the rows: coefficients @ X."""
        return deliver(self.host(self.operand(coefficients) @ self.values), out)

    def there_and_back(self, operand: Native, level: Native) -> tuple[Native, Array]:
        """The scores Y = X @ operand − level, and YᴴX."""
        scores = self.times(operand)
        scores -= level
        return scores, self.combine(self.adjoint(scores))

    def sums(self) -> Array:
        """The sum of each column."""
        return self.host(self._xp.sum(self.values, axis=0))

    def group_sums(self, lever: Array, keys: Array, n_groups: int) -> Array:
        return self.combine(indicator(lever, keys, n_groups).toarray())

    def squares(self) -> Array:
        """The sum of squares of each column."""
        return self.host(self._xp.linalg.vector_norm(self.values, axis=0)) ** 2

    def peaks(self) -> Array:
        """The largest size in each column, and NaN where there is one."""
        return self.host(self._xp.max(self._xp.abs(self.values), axis=0))

    def adjoint(self, array: Native) -> Native:
        return (self._xp.conj(array) if self._xp.isdtype(array.dtype, "complex floating") else array).T

    def eigh(self, hermitian: Array, count: int) -> tuple[Array, Array]:
        """By the device's own solver: all the eigenvalues, rising, and the last `count` eigenvectors."""
        values, vectors = self._xp.linalg.eigh(self.operand(hermitian))
        return self.host(values), self.host(vectors[:, -count:])

    def scatter(self) -> Array:
        """XᴴX."""
        return self.host(self.adjoint(self.values) @ self.values)

    def row_squares(self) -> Array:
        """The sum of squares of each row."""
        return self.host(self._xp.sum(self.values * self.values, axis=1))

    def inner(self, other: Matrix, out: Native) -> None:
        """The inner product of each real row with each of `other`'s."""
        out[...] = self.values @ other.values.T

    def distances(self, other: Matrix, power: int, out: Native) -> None:
        """Σ |x − y| ** power for each row x and each of `other`'s, y. The power is 1 or 2."""
        out[...] = 0
        for column in range(self.shape[1]):
            out += self._xp.abs(self.values[:, column, None] - other.values[:, column]) ** power

    def gram(self) -> Array:
        """XXᴴ."""
        return self.host(self.values @ self.adjoint(self.values))


def indicator(lever: Array, keys: Array, n_groups: int) -> Any:
    return sparse.csc_array((lever, keys, np.arange(len(keys) + 1)), shape=(n_groups, len(keys)))


def deliver(result: Array, out: Array | None) -> Array:
    if out is None:
        return result
    out[...] = result
    return out


def as_numpy(data: Any) -> Array:
    """Anything small or already in memory as a NumPy array, with NaN for a masked entry."""
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        return np.where(
            data.mask, np.nan, data.data if data.dtype.kind in "biufc" else data.data.astype(object)
        )
    if not is_foreign(data):
        return np.asarray(data)
    if array_api_compat.is_torch_array(data):
        return (data.float() if str(data.dtype) == "torch.bfloat16" else data).numpy(force=True)
    return data.get() if array_api_compat.is_cupy_array(data) else np.from_dlpack(data, device="cpu")


def is_foreign(data: Any) -> bool:
    return (
        not isinstance(data, np.ndarray)
        and hasattr(data, "__dlpack__")
        and array_api_compat.is_array_api_obj(data)
    )
