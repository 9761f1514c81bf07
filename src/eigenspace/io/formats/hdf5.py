"""HDF5 files, including AnnData's h5ad."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from eigenspace.io.errors import wrap_decode_errors
from eigenspace.io.formats.hierarchy import Store
from eigenspace.io.request import ReadRequest
from eigenspace.io.sources import Source
from eigenspace.io.table import TableFile


def open_file(source: Source, request: ReadRequest) -> TableFile:
    return Store(source.path, open_hdf5, _list_nodes).open_table(request)


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    with wrap_decode_errors(f"{path} is damaged, or is not an HDF5 file"), h5py.File(path, "r") as root:
        yield root


def _list_nodes(root: Any) -> dict[str, Any]:
    """Links to other files are not followed."""
    nodes: dict[str, Any] = {}
    root.visititems(nodes.__setitem__)
    return nodes
