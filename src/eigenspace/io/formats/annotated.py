"""AnnData, in h5ad or zarr: a dense or sparse matrix, with `obs` as its metadata and `var` as its names."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from anndata.io import read_elem, sparse_dataset

from eigenspace.io import sizes
from eigenspace.io.formats.arrays import ALL_ROWS, StoredArray, convert_to_csr, open_matrix
from eigenspace.io.formats.hierarchy import Store, limit_expansion
from eigenspace.io.layout import ColumnRole
from eigenspace.io.messages import quote_name, quote_names
from eigenspace.io.names import deduplicate_names, generate_names, normalize_header
from eigenspace.io.request import ReadRequest
from eigenspace.io.table import Matrix, Table, TableFile, simplify_type

_GROUPS_OF_MATRICES = ("layers", "obsm")


def open_anndata(store: Store, request: ReadRequest) -> TableFile:
    source = str(store.path)
    with store.open(store.path) as root:
        keys = [key for key in ("X", "raw/X") if key in root]
        keys += [f"{group}/{name}" for group in _GROUPS_OF_MATRICES if group in root for name in root[group]]
        arrays = {key: array for key in keys if (array := _describe_matrix(store, key, root[key]))}
    key = _choose_key(source, list(arrays), request.options.key)
    array = limit_expansion(arrays[key], store.path)
    n_rows, n_columns = array.shape
    sizes.check_column_count(n_columns, sizes.MAX_MATRIX_COLUMNS, source)
    # Each row has a name, which is held as a Python string at first.
    sizes.check_unpacked_size(64 * n_rows + array.n_bytes * (array.chunk_rows is None), source)
    with store.open(store.path) as root:
        obs = read_elem(root["obs"])
        header = generate_names(f"{key.removeprefix('obsm/')}_", n_columns)
        if not key.startswith("obsm/"):
            header = [*map(str, read_elem(root["raw/var" if key == "raw/X" else "var"]).index)]
        obs_names = [str(name) for name in (obs.index.name or "", *obs.columns)]
        obs_columns = [
            simplify_type(pa.chunked_array([pa.array(values.array)]))
            for values in (obs.index, *(column for _, column in obs.items()))
        ]
    if (len(obs), len(header)) != array.shape:
        raise ValueError(
            f"{source} is damaged: {quote_name(key)} has shape {array.shape}, unlike obs and var"
        )
    names, warnings = normalize_header(header)
    if request.options.key is None and (other_keys := [each for each in arrays if each != key]):
        warnings.append(
            f"only {quote_name(key)} is read; `key` picks another, from {quote_names(other_keys)}"
        )
    obs_names = deduplicate_names([*names, *obs_names])[n_columns:]
    roles = dict.fromkeys(obs_names, ColumnRole.METADATA) | {obs_names[0]: ColumnRole.ROW_NAMES}
    template = Table(
        source,
        dict(zip(obs_names, obs_columns, strict=True)),
        None,
        names,
        declared_roles=roles,
        warnings=warnings,
    )
    return open_matrix(template, array)


def _choose_key(source: str, keys: list[str], requested: str | None) -> str:
    """A layer or an embedding may be named without its group."""
    name = (requested or "X").strip("/")
    for key in (name, f"{name}/X", *(f"{group}/{name}" for group in _GROUPS_OF_MATRICES)):
        if key in keys:
            return key
    choice = f"choose with `key` from {quote_names(keys)}" if keys else "save it again with a recent anndata"
    raise ValueError(f"{source} has no matrix {quote_name(name)}; {choice}")


def _describe_matrix(store: Store, key: str, node: Any) -> StoredArray | None:
    if hasattr(node, "shape"):
        array = store.describe_array(key, node)
        return array if len(array.shape) == 2 and array.is_numeric else None
    if (encoding := node.attrs.get("encoding-type")) not in ("csr_matrix", "csc_matrix"):
        return None
    shape, dtype = tuple(map(int, node.attrs["shape"])), np.dtype(node["data"].dtype)
    n_bytes = node["data"].shape[0] * (dtype.itemsize + node["indices"].dtype.itemsize) + 8 * shape[0]
    array = StoredArray(shape, dtype, partial(_read_sparse_rows, store, key), 1, sparse_bytes=n_bytes)
    # Compressed columns cannot be read by rows, and are held twice while they are converted.
    return array if encoding == "csr_matrix" else replace(array, chunk_rows=None, sparse_bytes=2 * n_bytes)


def _read_sparse_rows(store: Store, key: str, rows: slice) -> Matrix:
    with store.open(store.path) as root:
        matrix = (
            read_elem(root[key])
            if rows == ALL_ROWS
            else sparse_dataset(root[key], should_cache_indptr=False)[rows]
        )
    return convert_to_csr(matrix, str(store.path))
