"""zarr arrays and groups, including AnnData's, in a directory or a zip file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import zarr
from zarr.storage import LocalStore, ZipStore

from eigenspace.io.errors import wrap_decode_errors
from eigenspace.io.formats.hierarchy import Store
from eigenspace.io.request import ReadRequest
from eigenspace.io.sources import Source
from eigenspace.io.table import TableFile


def open_file(source: Source, request: ReadRequest) -> TableFile:
    return Store(source.path, _open_zarr, _list_nodes).open_table(request)


@contextmanager
def _open_zarr(path: Path) -> Iterator[Any]:
    with wrap_decode_errors(f"{path} is damaged, or is not a zarr store"):
        store = LocalStore(path, read_only=True) if path.is_dir() else ZipStore(path, mode="r")
        with store:
            yield zarr.open(store, mode="r")


def _list_nodes(root: Any) -> dict[str, Any]:
    return {"": root} if isinstance(root, zarr.Array) else dict(sorted(root.members(max_depth=None)))
