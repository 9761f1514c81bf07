"""The columns on which a sample sheet or a file of responses is joined to the data."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from eigenspace.io.errors import AmbiguousLayoutError
from eigenspace.io.inference.row_names import is_declared_row_names, is_row_counter
from eigenspace.io.joins import Join, Joins, KeyComparison
from eigenspace.io.layout import ColumnRole
from eigenspace.io.messages import quote_name
from eigenspace.io.names import ColumnResolver, is_row_names_header
from eigenspace.io.options import NONE
from eigenspace.io.table import Table
from eigenspace.io.transposition import TransposedTable

TEXT_ROLES = (ColumnRole.TEXT, ColumnRole.MOSTLY_TEXT, ColumnRole.DATES)
_MAX_CANDIDATE_KEYS, _MAX_SHARED_COLUMNS, _SAMPLE_ROWS = 8, 100, 1000
# Two columns with only a few values, such as yes and no, can agree by chance.
_MIN_KEY_VALUES = 4


def match_joins(joins: Joins, data: Table, name_columns: Sequence[str], id_option: str | None) -> Joins:
    """The keys are inferred from the first file, and apply to all.

    For a later file, `joins` is updated in place if its key is a row counter that restarts in `data`.
    """
    if not any(joins):
        return joins
    head = data.take(range(min(data.n_rows, _SAMPLE_ROWS)))
    if joins.is_matched:
        joins.metadata = joins.metadata and _discard_repeated_counter(joins.metadata, head)
        joins.responses = joins.responses and _discard_repeated_counter(joins.responses, head)
        return joins
    return Joins(
        joins.metadata
        and _infer_join(head, name_columns, joins.metadata.table, id_option, is_sample_sheet=True),
        joins.responses
        and _infer_join(head, name_columns, joins.responses.table, id_option, is_sample_sheet=False),
        is_matched=True,
    )


def list_text_columns(table: Table) -> list[str]:
    """Return the first few columns whose first values are text or dates."""
    columns = {
        name: column[:_SAMPLE_ROWS]
        for name, column in table.columns.items()
        if not pa.types.is_floating(column.type)
    }
    head = Table(table.source, columns, number_formats=table.number_formats)
    return [name for name in columns if head.classify_column(name) in TEXT_ROLES][:_MAX_CANDIDATE_KEYS]


def _infer_join(
    data: Table, name_columns: Sequence[str], table: Table, id_option: str | None, is_sample_sheet: bool
) -> Join:
    # With `transpose`, `id` describes the variables, and the header still names the samples.
    if id_option == NONE and not name_columns:
        return Join(table)
    explicit_key = None if id_option is None else ColumnResolver(table.names, "").find(id_option)
    if explicit_key is not None and name_columns:
        return _create_join(data, table, name_columns[0], explicit_key)
    id_column = None if id_option is None else ColumnResolver(data.names, "").find(id_option)
    join = _KeySearch(data, table, name_columns, id_column, is_sample_sheet).choose_join()
    key = join.data_key
    if key is not None and key != id_column and join.has_unique_keys and _is_counter(data, key):
        return replace(join, counter_start=int(data.parse_column(key)[0]))
    return join


class _KeySearch:
    """The candidate pairs of key columns for one joined file, and the choice among them."""

    def __init__(
        self,
        data: Table,
        table: Table,
        name_columns: Sequence[str],
        id_column: str | None,
        is_sample_sheet: bool,
    ) -> None:
        self.data, self.table, self.name_columns = data, table, name_columns
        self.id_column, self.is_sample_sheet = id_column, is_sample_sheet
        self.data_ids = [
            name for name in name_columns if is_declared_row_names(data, name) or name == id_column
        ]
        self.table_ids = [name for name in table.columns if is_declared_row_names(table, name)]
        self.data_texts, self.table_texts = list_text_columns(data), list_text_columns(table)

    def choose_join(self) -> Join:
        data, table = self.data, self.table
        joins = [_create_join(data, table, *pair, self.id_column) for pair in self._list_pairs()]
        ambiguous_joins = [join for join in joins if self._mixes_counter_and_name(join)]
        joins = [join for join in joins if not self._mixes_counter_and_name(join)]
        shared_joins, first_column_joins = (
            self._list_shared_joins(),
            self._list_first_column_joins(self.data_ids),
        )
        # Numbers that are not row names need stronger evidence: integers, of which most match.
        numeric_joins = [
            join
            for join in (
                *(first_column_joins if self.is_sample_sheet or self.id_column else ()),
                *shared_joins,
            )
            if len(table.names) > 1 and _has_integer_keys(join)
        ]
        # Text is the best evidence, and two pandas indices, which always agree, are the worst.
        ranked_joins = sorted(
            [*joins, *numeric_joins],
            key=lambda join: (join.data_key not in self.data_texts, self._has_unnamed_key(join)),
        )
        matching_joins = (join for join in ranked_joins if join.has_unique_keys and _matches_most(join, data))
        join = next(matching_joins, None) or self._choose_fallback(joins)

        if join.data_key is None or (self._has_unnamed_key(join) and join.data_key not in self.data_texts):
            # Row order and row numbers yield to any column that contradicts them.
            ambiguous_joins += self._list_first_column_joins(self.name_columns)
            ambiguous_joins += [
                replace(each, comparison=KeyComparison.CASELESS)
                for each in joins
                if each.data_key in self.data_texts
            ]
            self._check_agreement(join, [*shared_joins, *filter(self._may_reorder, ambiguous_joins)])
        elif join.data_key not in self.data_texts and join.has_unique_keys:
            self._check_agreement(join, [each for each in shared_joins if _matches_most(each, data)])
        return join

    def _list_pairs(self) -> list[tuple[str, str]]:
        """Return the pairs of row names and text columns, starting with those of the same name."""
        data, table = self.data, self.table
        table_keys = [*self.table_ids, *self.table_texts, *(table.names[:1] if self.is_sample_sheet else ())]
        data_resolver, table_resolver = (ColumnResolver([*each.columns], "") for each in (data, table))
        # A counter identifies rows only if both files give it the same name.
        names = [*self.name_columns, *self.data_texts, *table_keys]
        pairs = [
            (data_key, table_key)
            for name in names
            if (data_key := data_resolver.find(name)) is not None
            and (table_key := table_resolver.find(name)) is not None
        ]
        return list(dict.fromkeys([*pairs, *product([*self.data_ids, *self.data_texts], table_keys)]))

    def _list_shared_joins(self) -> list[Join]:
        """Return a join for each name that both files have and that could identify the table's rows."""
        data, table = self.data, self.table
        if not (data.has_names and table.has_names):
            return []
        resolver = ColumnResolver(data.names, "")
        pairs = [
            (data_key, name)
            for name in table.names
            if not _is_unnamed(table, name) and (data_key := resolver.find(name)) is not None
        ]
        joins = [_create_join(data, table, *pair) for pair in pairs[:_MAX_SHARED_COLUMNS]]
        return [
            join
            for join in joins
            if join.has_unique_keys
            and 2 * join.n_keys > table.n_rows
            # Fractions that the data does not have are measurements.
            and (join.table_key in self.table_texts or _has_integer_keys(join) or _matches_most(join, data))
        ]

    def _list_first_column_joins(self, data_keys: Sequence[str]) -> list[Join]:
        """Return the joins of `data_keys` to the table's first named column, unless it is the only one."""
        names = [name for name in self.table.names if not _is_unnamed(self.table, name)]
        if len(names) < 2 or not self.table.has_names:
            return []
        joins = [_create_join(self.data, self.table, name, names[0]) for name in data_keys]
        return [
            join
            for join in joins
            if not _is_unnamed(self.data, str(join.data_key)) or join.data_key == self.id_column
        ]

    def _choose_fallback(self, joins: Sequence[Join]) -> Join:
        data, table = self.data, self.table
        joins = sorted(joins, key=lambda join: join.data_key not in self.data_texts)
        # Replicates are paired by position, and their names must then agree.
        for join in joins:
            is_key = _has_same_name(join) or join.n_keys >= max(table.n_rows / 2, _MIN_KEY_VALUES)
            if is_key and join.count_matches(data) == data.n_rows:
                return join
        # From here on few names match, and the first that does not is reported when the rows are read.
        unique_joins = [join for join in joins if join.has_unique_keys]
        for join in unique_joins:
            if (self.is_sample_sheet or _has_same_name(join)) and join.count_matches(data):
                return join
        for join in joins:
            if join.data_key in self.data_ids and join.table_key in self.table_ids:
                return join
        return unique_joins[0] if self.is_sample_sheet and unique_joins else Join(table)

    def _has_unnamed_key(self, join: Join) -> bool:
        return _is_unnamed(self.data, str(join.data_key)) or _is_unnamed(self.table, str(join.table_key))

    def _mixes_counter_and_name(self, join: Join) -> bool:
        """Whether an unnamed counter is paired with a named column, other than by the `id` option."""
        columns = [(self.data, str(join.data_key)), (self.table, str(join.table_key))]
        unnamed = [column for column in columns if _is_unnamed(*column)]
        return len(unnamed) == 1 and _is_counter(*unnamed[0]) and join.data_key != self.id_column

    def _may_reorder(self, join: Join) -> bool:
        """Whether the keys match, and are more than two counters."""
        are_counters = _is_counter(self.data, str(join.data_key)) and _is_counter(
            self.table, str(join.table_key)
        )
        is_key = join.has_unique_keys and join.n_keys >= _MIN_KEY_VALUES
        return is_key and not are_counters and _matches_most(join, self.data)

    def _check_agreement(self, join: Join, alternatives: Sequence[Join]) -> None:
        """Raise if one of `alternatives` pairs the rows differently from `join`."""
        if not alternatives or (self.id_column is not None and join.data_key == self.id_column):
            return
        rows = join.find_rows(self.data, 0)
        for other in alternatives:
            has_key = pc.is_valid(other.read_data_keys(self.data)).to_numpy()
            if ((other.find_rows(self.data, 0) != rows) & has_key & (rows >= 0)).any():
                key = quote_name(str(other.data_key))
                method = "by order" if join.data_key is None else f"on column {quote_name(join.data_key)}"
                raise AmbiguousLayoutError(
                    f"column {key} of {self.data.source} and column {quote_name(str(other.table_key))} of "
                    f"{self.table.source} disagree if the rows are matched {method}; pass `id={key}` to "
                    'join on these columns, or `id="none"` to match by order',
                    ("id",),
                )


def _create_join(
    data: Table, table: Table, data_key: str, table_key: str, id_column: str | None = None
) -> Join:
    """Return the join with the strictest comparison among those that match the most rows."""
    exact = Join(table, data_key, table_key)
    if exact.count_matches(data) == data.n_rows:
        return exact
    # Case is ignored only if `id` or a shared name shows that the columns are keys.
    comparison = (
        KeyComparison.CASELESS if data_key == id_column or _has_same_name(exact) else KeyComparison.VALUE
    )
    by_value, by_stem = (replace(exact, comparison=each) for each in (comparison, KeyComparison.STEM))
    # Keys that differ as text, such as 1.1 and 1.10, must stay distinct in both files.
    n_exact, n_by_value = (pc.count_distinct(each.read_data_keys(data)).as_py() for each in (exact, by_value))
    joins = [exact]
    if n_by_value == n_exact and by_value.n_keys == exact.n_keys:
        joins.append(by_value)
    if by_stem.has_unique_keys:
        joins.append(by_stem)
    return max(joins, key=lambda join: join.count_matches(data))


def _discard_repeated_counter(join: Join, data: Table) -> Join:
    """Return a join by order if the counter that is the key of `join` restarts in the later file `data`."""
    if join.counter_start is None:
        return join
    keys = replace(join, comparison=KeyComparison.VALUE).read_data_keys(data)
    if str(join.counter_start) not in keys.to_pylist():
        return join
    if _is_counter(join.table, str(join.table_key)):
        return Join(join.table)
    key = quote_name(str(join.data_key))
    raise AmbiguousLayoutError(
        f"the row counter {key} restarts in {data.source}, so it does not identify the rows of "
        f'{join.table.source}; pass `id={key}` to join on it regardless, or `id="none"` to match by order',
        ("id",),
    )


def _matches_most(join: Join, data: Table) -> bool:
    return 2 * join.count_matches(data) > data.n_rows


def _has_same_name(join: Join) -> bool:
    return ColumnResolver([str(join.table_key)], "").find(str(join.data_key)) is not None


def _has_integer_keys(join: Join) -> bool:
    keys = KeyComparison.VALUE.normalize_keys(join.table.get_column(str(join.table_key)))
    return bool(pc.all(pc.match_substring_regex(keys, r"^-?\d+$")).as_py())


def _is_counter(table: Table, name: str) -> bool:
    return is_row_counter(table.get_column(name), min_rows=2)


def _is_unnamed(table: Table, name: str) -> bool:
    """Whether the column has the header of a pandas index or of R's row names."""
    return is_row_names_header(name) and name.lower() != "id" and not isinstance(table, TransposedTable)
