"""Selection of rows by `where` and `exclude_rows`, and the listing of the rows that are left out."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eigenspace.io.cells import normalize_cells
from eigenspace.io.column_text import convert_for_display, format_as_text
from eigenspace.io.exclusions import MAX_LISTED_ROWS, ExcludedRows, ExclusionReason, RowReference
from eigenspace.io.layout import ColumnRoles, Condition
from eigenspace.io.messages import quote_name, quote_names
from eigenspace.io.names import split_lists
from eigenspace.io.table import Table, is_numeric_type

# From here on, distinct integers are the same float.
_MAX_EXACT_INTEGER = 2**53
_LOCATION = re.compile(r'(.*, )?((line|row) \d+|column ".*")')


def list_rows(
    table: Table, is_listed: NDArray[np.bool_], roles: ColumnRoles, reason: ExclusionReason
) -> ExcludedRows:
    indices = np.flatnonzero(is_listed)
    rows = indices[:MAX_LISTED_ROWS]
    names = [None] * len(rows)
    if roles.name_columns and len(rows):
        column = table.get_column(roles.name_columns[0]).take(rows)
        # A numeric name is listed as `exclude_rows` takes it: 103, not 103.0.
        names = convert_for_display(format_as_text(column) if is_numeric_type(column.type) else column)
    references = (
        RowReference(table.locate_row(row), None if name is None else str(name))
        for row, name in zip(rows.tolist(), names, strict=True)
    )
    return ExcludedRows.from_rows(reason, references, len(indices))


def find_named_rows(
    table: Table, roles: ColumnRoles, names: Sequence[str], location_prefix: str
) -> tuple[NDArray[np.bool_], ExcludedRows]:
    """Match `names` against the row names, and against locations such as "line 12"."""
    columns = [format_as_text(table.get_column(name)) for name in roles.name_columns]
    if any(map(_LOCATION.fullmatch, split_lists(names))):
        locations = [location_prefix + table.locate_row(row) for row in range(table.n_rows)]
        columns.append(pa.chunked_array([locations], pa.string()))
    candidates = pa.array(split_lists(names), pa.string())
    present = {row.name for rows in table.excluded_rows.rows.values() for row in rows}
    for column in columns:
        present.update(column.filter(pc.is_in(column, candidates)).unique().to_pylist())
    matched = [term for name in names for term in _choose_terms(split_lists([name]), present.__contains__)]
    is_named = np.zeros(table.n_rows, bool)
    for column in columns:
        is_named |= pc.is_in(column, pa.array(matched, pa.string())).to_numpy()
    listed_rows = list_rows(table, is_named, roles, ExclusionReason.EXCLUDED)
    return is_named, replace(listed_rows, matched_terms=frozenset((None, name) for name in matched))


def _choose_terms(values: Sequence[str], is_present: Callable[[str], bool]) -> list[str]:
    """Return the whole text, `values[0]`, if a row has it, or else those of its items that rows have."""
    return [values[0]] if is_present(values[0]) else [*filter(is_present, values[1:])]


def find_unselected_rows(
    table: Table, roles: ColumnRoles, is_dropped: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], ExcludedRows]:
    """A row must satisfy a condition on each column. The values for one column are alternatives."""
    is_unselected, matched = np.zeros(table.n_rows, bool), set[tuple[str | None, str]]()
    get_key = attrgetter("column", "is_negated")
    for (column, is_negated), conditions in groupby(sorted(roles.conditions, key=get_key), get_key):
        is_match = np.zeros(table.n_rows, bool)
        for condition in conditions:
            masks = {value: _compare_column(table, column, value) for value in condition.values}
            present = {value for value, mask in masks.items() if mask.any()}
            for value in _choose_terms(condition.values, present.__contains__):
                matched.add((column, value))
                is_match |= masks[value]
        is_unselected |= is_match if is_negated else ~is_match
    listed_rows = list_rows(table, is_unselected & ~is_dropped, roles, ExclusionReason.NOT_SELECTED)
    return is_unselected, replace(listed_rows, matched_terms=frozenset(matched))


def check_terms_matched(
    excluded_rows: ExcludedRows, conditions: Sequence[Condition], row_names: Sequence[str], sample: Table
) -> None:
    """Raise for a name or a value that no row has, which is probably misspelt. Call it after a whole pass."""

    whole_texts = {*row_names, *(condition.values[0] for condition in conditions)}

    def list_unmatched(column: str | None, values: Sequence[str]) -> list[str]:
        """The first value is the whole text, and the others are its comma-separated items."""
        is_matched = [(column, value) in excluded_rows.matched_terms for value in values]
        items = list(zip(values, is_matched, strict=True))
        if is_matched[0] and any(matches and value not in whole_texts for value, matches in items[1:]):
            raise ValueError(
                f"{quote_name(values[0])} matches some batches of {sample.source} as one value, "
                "and others as a list; select the rows by another column"
            )
        return [] if is_matched[0] else [value for value, matches in items[1:] or items if not matches]

    if names := [item for name in row_names for item in list_unmatched(None, split_lists([name]))]:
        raise ValueError(
            f"{sample.source} has no row named {quote_names(names)} for `exclude_rows`; "
            "check the spelling, or name the column of row names with `id`"
        )
    for condition in conditions:
        if values := list_unmatched(condition.column, condition.values):
            examples = format_as_text(sample.get_column(condition.column)).drop_null().unique().to_pylist()
            raise ValueError(
                f"`where` matches no row with {quote_names(values)} in column "
                f"{quote_name(condition.column)}; its first values are {quote_names(examples) or 'missing'}"
            )


def _compare_column(table: Table, name: str, value: str) -> NDArray[np.bool_]:
    """In a column that holds only numbers, they are compared by value, so that 1 matches 1.0."""
    column = table.get_column(name)
    text = format_as_text(column).fill_null("")
    is_equal = pc.equal(text, value.lower() if pa.types.is_boolean(column.type) else value).to_numpy()
    if is_numeric_type(column.type) or name in table.number_formats:
        with suppress(ValueError):
            number, numbers = float(value), table.parse_column(name)
            if (
                abs(number) < _MAX_EXACT_INTEGER
                and np.isnan(numbers).sum() <= normalize_cells(text).null_count
            ):
                is_equal = is_equal | (numbers == number)
    return is_equal
