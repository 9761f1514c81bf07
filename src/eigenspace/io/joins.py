"""Joining a sample sheet or a file of responses to the rows of the data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eigenspace.io.cells import try_cast
from eigenspace.io.column_text import format_as_text, make_text_column
from eigenspace.io.layout import ColumnRole
from eigenspace.io.locations import rename_location, take_locations
from eigenspace.io.messages import format_count, quote_name
from eigenspace.io.names import ColumnResolver, deduplicate_names
from eigenspace.io.table import Table
from eigenspace.io.transposition import TransposedTable

# The directories and the extension of a file name.
_PATH_PARTS = r"^.*[/\\]|\.[A-Za-z]\w{0,6}$"
# Applied in order, these give equal numbers and equal times the same text.
_CANONICAL_REPLACEMENTS = (
    (r"^(?:\+|(-))?0*(\d+(?:\.\d*)?)$", r"\1\2"),
    (r"^(\d{4}-\d\d-\d\d)T", r"\1 "),
    (r"^(-?\d+|[\d-]{10} [\d:]{8})(?:\.0*|(\.\d*[1-9])0*)$", r"\1\2"),
    (r"^(\d{4}-\d\d-\d\d) 00:00(?::00)?$", r"\1"),
)


class KeyComparison(Enum):
    """When two keys are equal, from the strictest rule to the loosest."""

    TEXT = auto()
    VALUE = auto()
    """001 matches 1.0, and a date matches its midnight."""
    CASELESS = auto()
    """Like `VALUE`, and S1 matches s1."""
    STEM = auto()
    """scans/a.csv matches a."""

    def normalize_keys(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        if self is KeyComparison.TEXT:
            return format_as_text(column)
        if self is KeyComparison.STEM:
            return pc.replace_substring_regex(format_as_text(column), _PATH_PARTS, "")
        # Arrow formats a large float with an exponent.
        if pa.types.is_floating(column.type) and (integers := try_cast(column, pa.int64())) is not None:
            column = integers
        keys = format_as_text(column)
        for pattern, replacement in _CANONICAL_REPLACEMENTS:
            keys = pc.replace_substring_regex(keys, pattern, replacement)
        return pc.utf8_lower(keys) if self is KeyComparison.CASELESS else keys


@dataclass(frozen=True)
class Join:
    """A lookup table, and how its rows are paired with the data's: by key, or without keys by position."""

    table: Table
    data_key: str | None = None
    table_key: str | None = None
    comparison: KeyComparison = KeyComparison.TEXT
    counter_start: int | None = None
    """The first value of `data_key`, if that key was inferred and is a row counter in the first file."""

    @cached_property
    def n_keys(self) -> int:
        """The number of distinct keys in the table."""
        return int(pc.count_distinct(self._table_keys).as_py())

    @property
    def has_unique_keys(self) -> bool:
        return self.n_keys == len(self._table_keys) - self._table_keys.null_count

    @property
    def is_positional(self) -> bool:
        return self.table_key is None or not self.has_unique_keys

    def find_rows(self, data: Table, start: int) -> NDArray[np.intp]:
        """Return the table's row for each row of `data`, or -1. `start` is the index of its first row."""
        if self.data_key is not None:
            keys = self.read_data_keys(data)
            if self.has_unique_keys:
                return pc.index_in(keys, value_set=self._table_keys, skip_nulls=True).fill_null(-1).to_numpy()
            if data.n_rows and not keys.equals(self._table_keys[start : start + data.n_rows]):
                raise self._make_duplicate_error(data.source)
        # `check_row_count` refuses a table of another length after the last batch.
        return np.minimum(np.arange(start, start + data.n_rows), self.table.n_rows - 1)

    def check_row_count(self, n_rows: int, source: str) -> None:
        if self.is_positional and n_rows != self.table.n_rows:
            raise ValueError(
                f"{source} has {format_count(n_rows, 'row')} and {self.table.source} has "
                f"{self.table.n_rows:,}; give both the same rows, or row names to match (see `id`)"
            )

    def check_matched(self, data: Table, is_unmatched: NDArray[np.bool_]) -> None:
        if not is_unmatched.any():
            return
        row, key = int(is_unmatched.argmax()), self._resolve_key(data)
        name = quote_name(format_as_text(data.get_column(key))[row].as_py() or "")
        remedy = 'add it, or pass `missing="drop"`'
        if data.n_rows > 1 and is_unmatched.all():
            remedy = "check the row names, or pass `id`"
        raise ValueError(
            f"{data.locate_cell(row, key)}: {self.table.source} has no row named {name}; {remedy}"
        )

    def describe(self) -> str:
        method = "by order, not by row names" if self.data_key is None else "by name"
        column = f", in column {quote_name(self.table_key)}" if self.table_key else ""
        return f"the rows of {PurePath(self.table.source).name} are matched {method}{column}"

    def attach_columns(self, data: Table, rows: NDArray[np.intp]) -> Table:
        """Add the table's columns to `data` as metadata. A name that `data` has gets a suffix."""
        table = self.table
        names = [
            name for name in table.names if name and not (name == self.table_key and name in data.columns)
        ]
        renamed = dict(zip(deduplicate_names([*data.names, *names])[len(data.names) :], names, strict=True))
        indices, locator = pa.array(rows, mask=rows < 0), take_locations(table.locate_cell, rows)
        return replace(
            data,
            columns=data.columns | {new: table.get_column(old).take(indices) for new, old in renamed.items()},
            declared_roles={**data.declared_roles, **dict.fromkeys(renamed, ColumnRole.METADATA)},
            number_formats={
                **data.number_formats,
                **{
                    new: table.number_formats[old]
                    for new, old in renamed.items()
                    if old in table.number_formats
                },
            },
            joined_locators={new: rename_location(locator, old) for new, old in renamed.items()},
        )

    @cached_property
    def _table_keys(self) -> pa.ChunkedArray:
        return (
            pa.chunked_array([], pa.string())
            if self.table_key is None
            else self.comparison.normalize_keys(self.table.get_column(self.table_key))
        )

    def count_matches(self, data: Table) -> int:
        keys = self.read_data_keys(data)
        return int(pc.sum(pc.is_in(keys, self._table_keys, skip_nulls=True)).as_py())

    def _resolve_key(self, data: Table) -> str:
        return ColumnResolver(data.names, data.source).resolve(
            str(self.data_key), f"joining {self.table.source}"
        )

    def read_data_keys(self, data: Table) -> pa.ChunkedArray:
        name = self._resolve_key(data)
        if isinstance(data, TransposedTable) and data.aliases and not name:
            aliases = self.comparison.normalize_keys(make_text_column(data.aliases))
            if len(matches := aliases.filter(pc.is_in(aliases, self._table_keys))):
                return matches[: data.n_rows]
        return self.comparison.normalize_keys(data.get_column(name))

    def _make_duplicate_error(self, source: str) -> ValueError:
        name, count = max(
            (
                (each["values"], each["counts"])
                for each in self._table_keys.drop_null().value_counts().to_pylist()
            ),
            key=lambda pair: pair[1],
        )
        return ValueError(
            f"{self.table.source} has {count} rows named {quote_name(name)}, so its rows cannot be matched "
            f"by name; keep one of each, or list the same rows as {source} in the same order"
        )


@dataclass
class Joins:
    """Shared by all data files. `match_joins` revises a key that a later file shows to be ambiguous."""

    metadata: Join | None = None
    responses: Join | None = None
    is_matched: bool = False
    """False until `match_joins` has chosen the keys."""

    def __iter__(self) -> Iterator[Join]:
        return filter(None, (self.metadata, self.responses))

    @property
    def keys(self) -> list[str]:
        """The data's columns that identify its rows in the joined files."""
        return [join.data_key for join in self if join.data_key is not None and join.has_unique_keys]

    def add_metadata_columns(self, sample: Table) -> Table:
        return (
            self.metadata.attach_columns(sample, self.metadata.find_rows(sample, 0))
            if self.metadata
            else sample
        )
