"""From the caller's arrays to matrices, and from one kind of matrix to another."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import array_api_compat
import numpy as np
from scipy import sparse

from eigenspace.core.backend.compressed import SparseMatrix
from eigenspace.core.backend.dense import NumpyMatrix
from eigenspace.core.backend.matrix import (
    Array,
    Matrix,
    Native,
    Scratch,
    as_numpy,
    is_foreign,
)
from eigenspace.core.backend.virtual import PiecedMatrix


def as_matrix(data: Any) -> Matrix:
    """Wrap two-dimensional data, without a copy where its library allows. Cells may still hold text."""
    if type(data) is np.ndarray:
        return NumpyMatrix(data)
    if sparse.issparse(data) and data.ndim == 2:
        compressed = sparse.csr_array(data)
        if not compressed.has_canonical_format:
            compressed = compressed.copy()
            compressed.sum_duplicates()
        return SparseMatrix(compressed)
    if is_foreign(data):
        return Matrix(data.detach() if array_api_compat.is_torch_array(data) else data)
    return NumpyMatrix(as_numpy(data))


def side_by_side(left: Matrix, right: Matrix) -> Matrix:
    """The columns of both. NumPy arrays are not copied."""
    dtype = np.promote_types(left.dtype, right.dtype)
    if left.is_sparse or right.is_sparse:
        parts = [
            side.values if side.is_sparse else sparse.csr_array(side.to_numpy().astype(dtype))
            for side in (left, right)
        ]
        return SparseMatrix(sparse.hstack(parts, format="csr"))
    if not left.is_on_host:
        second = left.operand(right.to_numpy().astype(dtype))
        return Matrix(left._xp.concat([left.prepared(dtype, Scratch()).values, second], axis=1))
    pieces = [side.values if isinstance(side, PiecedMatrix) else [side.to_numpy()] for side in (left, right)]
    return PiecedMatrix([*pieces[0], *pieces[1]], dtype)


def stacked(parts: Sequence[Matrix]) -> Matrix:
    """The rows of all, in this machine's memory."""
    if parts[0].is_sparse:
        return SparseMatrix(sparse.vstack([part.values for part in parts], format="csr"))
    return NumpyMatrix(np.concatenate([part.to_numpy() for part in parts]))


def in_memory(matrix: Matrix) -> Matrix:
    """The same values as one NumPy array, or as they are if sparse."""
    return matrix.whole() if matrix.is_on_host else NumpyMatrix(matrix.to_numpy())


def to_parts(matrix: Matrix) -> tuple[Array, Array | None, Array | None]:
    """The entries of a matrix in memory and, if it is sparse, their columns and where each row starts."""
    values = matrix.values
    return (values.data, values.indices, values.indptr) if matrix.is_sparse else (values.ravel(), None, None)


def from_parts(entries: Array, columns: Array | None, starts: Array | None, width: int) -> Matrix:
    if starts is None:
        return NumpyMatrix(entries.reshape(-1, width))
    values = sparse.csr_array((entries, columns, starts), shape=(len(starts) - 1, width))
    values.check_format(full_check=True)
    return SparseMatrix(values)


def on_gpu(array: Array, number: int = 0) -> Native:
    """A copy on a CUDA device, through CuPy or else PyTorch."""
    if find_spec("cupy") and (cupy := import_module("cupy")).cuda.is_available():
        if number < cupy.cuda.runtime.getDeviceCount():
            cupy.cuda.Device(number).use()
            return cupy.asarray(array)
    elif find_spec("torch") and number < (torch := import_module("torch")).cuda.device_count():
        return torch.tensor(array, device=f"cuda:{number}")
    raise ValueError(f"`device` needs CUDA device {number}, and CuPy or a build of PyTorch that can use it")
