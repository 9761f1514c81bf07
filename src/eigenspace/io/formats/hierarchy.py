"""Groups of arrays, which h5py and zarr present through the same interface."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from eigenspace.io import sizes
from eigenspace.io.formats import list_data_files
from eigenspace.io.formats.arrays import StoredArray, open_arrays
from eigenspace.io.request import ReadRequest
from eigenspace.io.table import Matrix, TableFile


@dataclass(frozen=True)
class Store:
    """A file that is opened anew for each read, so that it can be pickled for other processes."""

    path: Path
    open: Callable[[Path], AbstractContextManager[Any]]
    list_nodes: Callable[[Any], dict[str, Any]]

    def open_table(self, request: ReadRequest) -> TableFile:
        with self.open(self.path) as root:
            is_anndata = root.attrs.get("encoding-type") == "anndata" or self.path.suffix.lower() == ".h5ad"
            nodes = {} if is_anndata else self.list_nodes(root)
            is_pandas = any("pandas_type" in node.attrs for node in nodes.values())
            is_cell_ranger = {"matrix/barcodes", "matrix/indptr"} <= nodes.keys()
            arrays = {
                name: self.describe_array(name, node)
                for name, node in nodes.items()
                if hasattr(node, "shape")
            }
        if is_anndata:
            from eigenspace.io.formats.annotated import open_anndata

            return open_anndata(self, request)
        if is_pandas or is_cell_ranger:
            name, remedy = ("pandas", "Parquet") if is_pandas else ("Cell Ranger", "h5ad")
            raise ValueError(
                f"{self.path} is in the HDF5 format of {name}, which is not supported; save it as {remedy}"
            )
        return open_arrays(
            str(self.path),
            {name: limit_expansion(array, self.path) for name, array in arrays.items()},
            request,
        )

    def describe_array(self, name: str, node: Any) -> StoredArray:
        dtype = np.dtype(str) if _is_text(node.dtype) else np.dtype(node.dtype)
        shape, chunks = node.shape or (), node.chunks or (1,)
        read = partial(self._read_rows, name, prod(chunks) * dtype.itemsize)
        return StoredArray(
            shape,
            np.dtype("U1") if dtype.kind == "U" else dtype,
            read,
            chunks[0] if len(shape) == 2 else None,
        )

    def _read_rows(self, name: str, chunk_bytes: int, rows: slice) -> Matrix:
        sizes.check_unpacked_size(chunk_bytes, str(self.path))
        with self.open(self.path) as root:
            values = (root[name] if name else root)[rows]
            if not _is_text(values.dtype):
                return values
            texts = [
                cell.decode(errors="replace") if isinstance(cell, bytes) else cell
                for cell in values.ravel().tolist()
            ]
            return np.array(texts, str).reshape(values.shape)


def limit_expansion(array: StoredArray, path: Path) -> StoredArray:
    """Return `array`, to be read whole if it is mostly unwritten, so that the memory limit applies to it."""
    if array.n_bytes <= sizes.STREAMED_BYTES:
        return array
    stored_bytes = sum(file.stat().st_size for file in list_data_files([path]))
    return (
        replace(array, chunk_rows=None)
        if array.n_bytes > sizes.MAX_STREAMED_EXPANSION * stored_bytes
        else array
    )


def _is_text(dtype: Any) -> bool:
    """h5py marks its variable-length strings in the metadata of the object type."""
    return dtype.kind in "SUT" or (dtype.metadata or {}).get("vlen") in (str, bytes)
