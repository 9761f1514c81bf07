"""MATLAB's version 7.3: an HDF5 file in which each variable has its axes reversed."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from eigenspace.io.formats.arrays import StoredArray, convert_to_csr
from eigenspace.io.formats.hdf5 import open_hdf5
from eigenspace.io.formats.hierarchy import limit_expansion
from eigenspace.io.formats.matlab_classes import get_dtype, squeeze_vector
from eigenspace.io.table import Matrix


def list_hdf5_variables(path: Path) -> dict[str, StoredArray]:
    with open_hdf5(path) as root:
        arrays = {
            name: _describe_variable(path, name, node)
            for name, node in root.items()
            if not name.startswith("#")
        }
    return {name: limit_expansion(array, path) for name, array in arrays.items()}


def _describe_variable(path: Path, name: str, node: Any) -> StoredArray:
    matlab_class = np.asarray(node.attrs.get("MATLAB_class", "")).astype(str).item()
    dtype = get_dtype(matlab_class)
    if "MATLAB_sparse" in node.attrs:
        size = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
        n_bytes = 2 * sum(member.nbytes for member in node.values())
        return StoredArray(size, dtype, partial(_read_sparse, path, name, size), sparse_bytes=n_bytes)
    if not hasattr(node, "shape") or node.attrs.get("MATLAB_empty") or dtype.hasobject:
        return StoredArray((), np.dtype(object), partial(_read_dense, path, name))
    if dtype.kind == "U":
        length = node.shape[-1] if matlab_class == "char" else node.size
        return StoredArray((length,), dtype, partial(_read_strings, path, name))
    shape = squeeze_vector(node.shape[::-1])
    chunk_rows = (node.chunks or (1,))[-1] if len(shape) == 2 else None
    return StoredArray(
        shape, dtype, partial(_read_dense, path, name), chunk_rows, matrix_shape=node.shape[::-1]
    )


def _read_dense(path: Path, name: str, rows: slice) -> Matrix:
    with open_hdf5(path) as root:
        node = root[name]
        values = node[()].ravel() if len(squeeze_vector(node.shape)) == 1 else node[..., rows].T
        return values["real"] + 1j * values["imag"] if values.dtype.names else values


def _read_sparse(path: Path, name: str, shape: tuple[int, int], _: slice) -> Matrix:
    with open_hdf5(path) as root:
        # A matrix of zeros has neither values nor row indices.
        data, indices, pointers = (np.asarray(root[name].get(member, ())) for member in ("data", "ir", "jc"))
        matrix = sparse.csc_array((data, indices.astype(np.int64), pointers.astype(np.int64)), shape)
    return convert_to_csr(matrix, str(path))


def _read_strings(path: Path, name: str, _: slice) -> Matrix:
    def decode(code_units: Matrix) -> str:
        return str(np.ravel(code_units).astype("<u2").tobytes().decode("utf-16-le").rstrip())

    def format_cell(cell: Any) -> str:
        if cell.attrs.get("MATLAB_empty") or not hasattr(cell, "shape"):
            return ""
        return (
            decode(cell[()])
            if cell.attrs.get("MATLAB_int_decode") == 2
            else str(cell[()].item())
            if cell.size == 1
            else ""
        )

    with open_hdf5(path) as root:
        values = root[name][()]
        if values.dtype.hasobject:
            return np.array([format_cell(root[reference]) for reference in values.ravel()])
        return np.array([*map(decode, values.T)])
