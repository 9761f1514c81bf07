"""NumPy's npz files and SciPy's sparse ones. Nothing is unpickled."""

import zipfile
from functools import partial
from pathlib import Path

from eigenspace.io import sizes
from eigenspace.io.errors import wrap_decode_errors
from eigenspace.io.formats.arrays import StoredArray, convert_to_csr, open_arrays, wrap_matrix
from eigenspace.io.formats.npy import PICKLE_PROBLEM
from eigenspace.io.npz_members import read_member, read_member_header
from eigenspace.io.request import ReadRequest
from eigenspace.io.sources import Source
from eigenspace.io.table import Matrix, TableFile


def open_file(source: Source, request: ReadRequest) -> TableFile:
    path, key = source.path, request.options.key
    with wrap_decode_errors(_describe_damage(path)), zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        arrays = {
            name: StoredArray(*read_member_header(archive, name), partial(_read_array, path, name))
            for name in names
        }
    if {"format", "shape", "data"} <= arrays.keys():
        from scipy import sparse

        sizes.check_unpacked_size(sum(array.n_bytes for array in arrays.values()), source.name)
        with wrap_decode_errors(_describe_damage(path)), path.open("rb") as file:
            matrix = sparse.load_npz(file)
        return open_arrays(source.name, {"": wrap_matrix(convert_to_csr(matrix, source.name))}, request)
    if key is None and {"header", "center"} <= arrays.keys():
        raise ValueError(f"{path} is a model, not data; apply it with: eigenspace transform {path} DATA")
    candidates = [array for name, array in arrays.items() if key in (None, name)]
    if candidates and all(array.dtype.hasobject for array in candidates):
        raise ValueError(f"{path} {PICKLE_PROBLEM}")
    return open_arrays(source.name, arrays, request)


def _read_array(path: Path, name: str, rows: slice) -> Matrix:
    with wrap_decode_errors(_describe_damage(path)), zipfile.ZipFile(path) as archive:
        return read_member(archive, name)[rows]


def _describe_damage(path: Path) -> str:
    return f"{path} is damaged, or is not an npz file"
