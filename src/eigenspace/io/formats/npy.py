"""NumPy's npy files, which are memory-mapped."""

from functools import partial
from pathlib import Path

import numpy as np

from eigenspace.io.errors import wrap_decode_errors
from eigenspace.io.formats.arrays import StoredArray, open_arrays
from eigenspace.io.npz_members import read_array_header
from eigenspace.io.request import ReadRequest
from eigenspace.io.sources import Source
from eigenspace.io.table import Matrix, TableFile

PICKLE_PROBLEM = "holds pickled Python objects, which are never loaded"


def open_file(source: Source, request: ReadRequest) -> TableFile:
    with wrap_decode_errors(_describe_damage(source.path)), source.path.open("rb") as file:
        shape, dtype = read_array_header(file)
    if dtype.hasobject:
        raise ValueError(f"{source.name} {PICKLE_PROBLEM}")
    array = StoredArray(shape, dtype, partial(_map_rows, source.path), chunk_rows=1, is_mapped=True)
    return open_arrays(source.name, {"": array}, request)


def _map_rows(path: Path, rows: slice) -> Matrix:
    with wrap_decode_errors(_describe_damage(path)):
        return np.lib.format.open_memmap(path, mode="r")[rows]


def _describe_damage(path: Path) -> str:
    return f"{path} is damaged, or is not an npy file"
