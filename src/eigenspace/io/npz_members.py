"""The arrays in an npz archive, whether data or a model. Nothing is unpickled."""

import zipfile
from math import prod
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class ArrayHeader(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def n_bytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize


def read_array_header(file: IO[bytes]) -> ArrayHeader:
    is_version_1 = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_version_1 else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    return ArrayHeader(shape, dtype)


def read_member_header(archive: zipfile.ZipFile, name: str) -> ArrayHeader:
    with archive.open(f"{name}.npy") as member:
        return read_array_header(member)


def read_member(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    header = read_member_header(archive, name)
    # NumPy allocates what the shape asks for before it reads.
    if not header.dtype.hasobject and header.n_bytes > archive.getinfo(f"{name}.npy").file_size:
        raise ValueError(f"{name} is shorter than its shape")
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        # Reaching the end is what verifies the checksum.
        if member.read(1):
            raise ValueError(f"{name} is longer than its shape")
    return array
