"""Parquet files, and directories of them with Hive partitions.

A column `v` of lists of one length is that many columns: v[1], v[2], ...
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from eigenspace.io import sizes
from eigenspace.io.formats import PARQUET, walk_files
from eigenspace.io.formats.row_groups import COLUMNS_AT_ONCE, read_row_groups
from eigenspace.io.layout import ColumnRole, NumberFormat
from eigenspace.io.locations import prefix_location
from eigenspace.io.messages import format_count, quote_names
from eigenspace.io.names import make_natural_key, normalize_header
from eigenspace.io.request import ReadRequest
from eigenspace.io.sources import Source
from eigenspace.io.table import (
    Matrix,
    Table,
    TableFile,
    concatenate_tables,
    is_numeric_type,
    number_rows,
    simplify_type,
)

_HEAD_ROWS = 256
# Without a buffer, pyarrow reads a column's whole share of a row group, however large that is.
_BUFFER_BYTES = 1 << 14
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class _RowGroup(NamedTuple):
    path: Path
    position: int
    first_row: int
    n_rows: int


def open_file(source: Source, request: ReadRequest) -> TableFile:
    root = source.path
    paths, warnings = _list_parts(root) if root.is_dir() else ([root], [])
    with _open(paths[0]) as file:
        schema = file.schema_arrow
        sizes.check_column_count(len(schema), sizes.MAX_TABLE_COLUMNS, source.name)
        names, renamings = normalize_header(schema.names)
        list_lengths = {
            name: length
            for name, field in zip(names, schema, strict=True)
            if _is_list_of_numbers(field.type) and (length := _find_list_length(file, field))
        }
        index_names = json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", ())
    width = len(names) - len(list_lengths) + sum(list_lengths.values())
    sizes.check_column_count(width, sizes.MAX_TABLE_COLUMNS, source.name)

    groups, stored_bytes, partitions = list[_RowGroup](), 0, _parse_partitions(root, paths[0])
    for path in paths:
        with _open(path) as file:
            other_names, metadata = file.schema_arrow.names, file.metadata
        if differing := {*other_names, *_parse_partitions(root, path)} ^ {*schema.names, *partitions}:
            raise ValueError(f"{path} and {paths[0]} differ in the columns {quote_names(sorted(differing))}")
        first_row = 0
        for position, group in enumerate(map(metadata.row_group, range(metadata.num_row_groups))):
            groups.append(_RowGroup(path, position, first_row, group.num_rows))
            first_row, stored_bytes = first_row + group.num_rows, stored_bytes + group.total_byte_size

    n_rows = sum(group.n_rows for group in groups)
    partition_names = [name for name in partitions if name not in names]
    roles = dict.fromkeys(partition_names, ColumnRole.METADATA)
    # A RangeIndex is described by a dictionary, and has no column.
    roles |= {name: ColumnRole.ROW_NAMES for name in names if name in index_names}
    template = Table(
        source.name,
        declared_roles=roles,
        number_formats=dict.fromkeys(partition_names, NumberFormat()),
        warnings=[*warnings, *renamings],
    )
    # Long text can take far more memory than the numbers beside it.
    row_bytes = max(8 * width, stored_bytes // max(n_rows, 1), 1)
    reader = _Reader(root, template, schema.names, names, list_lengths, row_bytes)
    shards = [
        partial(reader.iter_tables, run) for run in _split_groups(groups, sizes.SHARD_BYTES // row_bytes)
    ]
    # Reading part of a row group holds pages of all its columns, which may be as large as the whole.
    row_group_bytes = (
        row_bytes * max((group.n_rows for group in groups), default=0) * (len(names) > COLUMNS_AT_ONCE)
    )
    return TableFile(source.name, n_rows, 8 * n_rows * width, shards, row_group_bytes=row_group_bytes)


@dataclass(frozen=True)
class _Reader:
    root: Path
    template: Table
    stored_names: list[str]
    names: list[str]
    list_lengths: dict[str, int]
    row_bytes: int

    def iter_tables(self, groups: Sequence[_RowGroup], batch_bytes: int) -> Iterator[Table]:
        """Small files are combined, so that the first table is a fair sample."""
        batch_rows, pending = max(batch_bytes // self.row_bytes, 1), list[Table]()
        for path, same_file in groupby(groups, attrgetter("path")):
            first, *others = same_file
            start = first.first_row
            with _open(path) as file:
                for rows in read_row_groups(file, [each.position for each in (first, *others)], batch_rows):
                    pending.append(self._convert_rows(rows, path, start))
                    start += rows.num_rows
                    del rows
                    if 2 * sum(table.n_rows for table in pending) >= batch_rows:
                        yield concatenate_tables([pending.pop(0) for _ in range(len(pending))])
        if pending:
            yield concatenate_tables(pending)

    def _convert_rows(self, rows: pa.Table, path: Path, start: int) -> Table:
        rows.validate(full=True)
        rows = rows if rows.column_names == self.stored_names else rows.select(self.stored_names)
        columns = dict(zip(self.names, map(simplify_type, rows.columns), strict=True))
        table = replace(self.template, columns=columns, locate_row=number_rows(start + 1))
        if path != self.root:
            table = replace(
                table, locate_row=prefix_location(path.relative_to(self.root).as_posix(), table.locate_row)
            )
            for name, value in _parse_partitions(self.root, path).items():
                columns.setdefault(
                    name, pa.chunked_array([pa.repeat(pa.scalar(value, pa.string()), rows.num_rows)])
                )
        if not self.list_lengths:
            return table
        blocks = [self._flatten_lists(columns.pop(name), name, table) for name in self.list_lengths]
        lists = {
            name: [f"{name}[{i + 1}]" for i in range(length)] for name, length in self.list_lengths.items()
        }
        return replace(
            table,
            matrix=blocks[0] if len(blocks) == 1 else np.hstack(blocks),
            matrix_names=[name for names in lists.values() for name in names],
            list_columns=lists,
        )

    def _flatten_lists(self, column: pa.ChunkedArray, name: str, table: Table) -> Matrix:
        """Return the lists as the rows of a matrix. A null list is a row of missing values."""
        expected, lengths = self.list_lengths[name], pc.list_value_length(column)
        if (row := pc.index(pc.not_equal(lengths, expected), True).as_py()) >= 0:
            raise ValueError(
                f"{table.locate_cell(row, name)} has {format_count(lengths[row].as_py(), 'number')}, and the "
                f"first rows have {expected:,}; give every list the same length"
            )
        entries = simplify_type(pc.list_flatten(column))
        entries = entries if pa.types.is_floating(entries.type) else entries.cast(pa.float64(), safe=False)
        present = entries.to_numpy().reshape(-1, expected)
        if not column.null_count:
            return present
        values = np.full((len(column), expected), np.nan, present.dtype)
        values[column.is_valid().to_numpy()] = present
        return values


def _list_parts(directory: Path) -> tuple[list[Path], list[str]]:
    """Return the Parquet files in natural order, and a warning that names any others."""
    if (directory / "_delta_log").is_dir():
        raise ValueError(
            f"{directory} is a Delta table, whose files may hold deleted rows; export it as Parquet"
        )
    files = sorted(walk_files(directory), key=lambda path: make_natural_key(str(path)))
    others = [path.name for path in files if not path.name.lower().endswith(PARQUET.extensions)]
    parts = [path for path in files if path.name.lower().endswith(PARQUET.extensions)]
    return parts, [
        f"skipped {format_count(len(others), 'file')} (not Parquet): {quote_names(others, 3)}"
    ] if others else []


def _parse_partitions(root: Path, path: Path) -> dict[str, str | None]:
    pairs = (directory.split("=", 1) for directory in path.relative_to(root).parts[:-1] if "=" in directory)
    return {unquote(name): None if value == _NULL_PARTITION else unquote(value) for name, value in pairs}


def _split_groups(groups: Sequence[_RowGroup], min_rows: int) -> Iterator[list[_RowGroup]]:
    """Yield runs of row groups with at least `min_rows`, except for the last."""
    run, n_rows = list[_RowGroup](), 0
    for group in groups:
        run.append(group)
        if (n_rows := n_rows + group.n_rows) >= max(min_rows, 1):
            yield run
            run, n_rows = [], 0
    if n_rows:
        yield run


@contextmanager
def _open(path: Path) -> Iterator[pyarrow.parquet.ParquetFile]:
    try:
        with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=_BUFFER_BYTES) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeDecodeError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} cannot be read as Parquet ({error})") from None


def _is_list_of_numbers(data_type: pa.DataType) -> bool:
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(data_type) for test in tests) and is_numeric_type(data_type.value_type)


def _find_list_length(file: pyarrow.parquet.ParquetFile, field: pa.Field) -> int:
    """Return the length of most of the first lists, or 0 if they vary, as lists of tokens do."""
    lengths: list[int] = []
    for batch in file.iter_batches(_HEAD_ROWS, columns=[field.name]):
        lengths += pc.list_value_length(batch.column(0)).drop_null().to_pylist()
        if len(lengths) >= _HEAD_ROWS:
            break
    return next((length for length, count in Counter(lengths).items() if 2 * count > len(lengths)), 0)
