"""MATLAB files. Those before version 7.3 are read by SciPy, and later ones are HDF5."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from math import prod
from pathlib import Path
from typing import BinaryIO

import numpy as np
from scipy import sparse
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatReadError, matfile_version, varmats_from_mat

from eigenspace.io.errors import wrap_decode_errors
from eigenspace.io.formats import check_extra_installed
from eigenspace.io.formats.arrays import StoredArray, convert_to_csr, open_arrays
from eigenspace.io.formats.matlab_classes import get_dtype, squeeze_vector
from eigenspace.io.request import ReadRequest
from eigenspace.io.sources import Source
from eigenspace.io.table import Matrix, TableFile


def open_file(source: Source, request: ReadRequest) -> TableFile:
    return open_arrays(source.name, list_variables(source.path), request, frame_axis=-1)


def holds_faces(path: Path) -> bool:
    try:
        names = list_variables(path).keys()
    except ValueError, OSError:
        return False
    return "fea" in names or {"faces", "nfaces"} <= names


def list_variables(path: Path) -> dict[str, StoredArray]:
    """Vectors have one axis. Cell arrays of text and character arrays are vectors of strings."""
    with _open(path) as file:
        is_hdf5 = matfile_version(file)[0] == 2
        variables = [] if is_hdf5 else _read_headers(file)
    if is_hdf5:
        check_extra_installed("hdf5", str(path))
        from eigenspace.io.formats.matlab_hdf5 import list_hdf5_variables

        return list_hdf5_variables(path)
    return {
        name: StoredArray(
            squeeze_vector(shape),
            get_dtype(matlab_class),
            partial(_read_variable, path, name, squeeze_vector(shape)),
            sparse_bytes=0 if matlab_class == "sparse" else None,
            matrix_shape=shape,
        )
        for name, shape, matlab_class in variables
        if not name.startswith("__")
    }


def _read_headers(file: BinaryIO) -> list[tuple[str, tuple[int, ...], str]]:
    with suppress(TypeError):
        return whosmat(file)
    # `whosmat` fails on an object, such as a string or a table, so the variables are tried one by one.
    headers = []
    file.seek(0)
    for name, variable in varmats_from_mat(file):
        try:
            headers += whosmat(variable)
        except TypeError:
            headers.append((name, (), "object"))
    return headers


def _read_variable(path: Path, name: str, shape: tuple[int, ...], _: slice) -> Matrix:
    with _open(path) as file:
        values = loadmat(file, variable_names=[name], spmatrix=False)[name]
        if not sparse.issparse(values):
            return _convert_cells(values).reshape(shape) if prod(shape) else np.empty(shape)
    return convert_to_csr(values, str(path)) if len(shape) == 2 else values.toarray().ravel()


def _convert_cells(values: Matrix) -> Matrix:
    if values.dtype == object:
        return np.array(
            [
                str(cell.item()) if isinstance(cell, np.ndarray) and cell.size == 1 else ""
                for cell in values.ravel()
            ]
        )
    return np.char.rstrip(values) if values.dtype.kind == "U" else values


@contextmanager
def _open(path: Path) -> Iterator[BinaryIO]:
    with (
        path.open("rb") as file,
        wrap_decode_errors(f"{path} is damaged, or is not a binary MATLAB file", MatReadError),
    ):
        yield file
