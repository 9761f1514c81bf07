"""The columns that name the rows: by option, by format, by their header, or as a row counter."""

import numpy as np
import pyarrow as pa

from eigenspace.io.cells import try_cast
from eigenspace.io.layout import ColumnRole, TableLayout
from eigenspace.io.names import ColumnResolver, is_row_names_header
from eigenspace.io.options import NONE
from eigenspace.io.request import ReadRequest
from eigenspace.io.table import Table, is_numeric_type

MIN_COUNTER_ROWS = 10


def find_row_name_columns(table: Table, request: ReadRequest, layout: TableLayout) -> list[str]:
    """The first is the id. A column that is requested as a feature or a response is none of them."""
    options, targets = request.options, request.targets
    resolver, names = ColumnResolver(table.names, table.source), list[str]()
    if options.id is not None:
        is_file_column = ColumnResolver([*layout.non_sample_columns], "").find(options.id) is not None
        if resolver.find(options.id) is not None or not (options.id == NONE or is_file_column):
            names.append(resolver.resolve(options.id, "`id`"))
        elif not layout.is_transposed:
            return []
    claimed = set(
        resolver.find_all([*options.columns, *options.exclude, *(() if targets.file else targets.y)])
    )
    claimed.update(request.expected.features if request.expected else ())
    defaults = [name for name in targets.default_columns.get("id", ()) if name in table.columns]
    declared = [name for name in table.names if is_declared_row_names(table, name)]
    names += [name for name in (*defaults, *declared) if name not in claimed]

    other_roles = resolver.find_all(filter(None, (options.label, targets.groups, request.weights)))
    claimed.update(names, other_roles, table.declared_roles)
    unclaimed = [name for name in table.columns if name not in claimed]
    counters = [name for name in unclaimed if is_row_counter(table.columns[name])]
    if counters and not _are_counters_needed(table, request, unclaimed, len(counters)):
        names += counters
    return list(dict.fromkeys(names))


def is_declared_row_names(table: Table, name: str) -> bool:
    return is_row_names_header(name) or table.declared_roles.get(name) is ColumnRole.ROW_NAMES


def is_row_counter(column: pa.ChunkedArray, min_rows: int = MIN_COUNTER_ROWS) -> bool:
    """Whether the values are consecutive integers from 0 or 1."""
    if len(column) < min_rows or column.null_count:
        return False
    if not (pa.types.is_string(column.type) or is_numeric_type(column.type)):
        return False
    # One cell rules out nearly every column, and spares converting it.
    if str(column[1].as_py()).strip("0").removesuffix(".") not in ("1", "2"):
        return False
    if (numbers := try_cast(column, pa.float64())) is None:
        return False
    values = numbers.to_numpy()
    return values[0] in (0, 1) and np.array_equal(values, values[0] + np.arange(len(values)))


def _are_counters_needed(table: Table, request: ReadRequest, unclaimed: list[str], n_counters: int) -> bool:
    """Whether nothing else is left to fit, or a model that matches by position counts them as features."""
    n_numeric = len(table.matrix_names) + sum(table.classify_column(name) is None for name in unclaimed)
    if (expected := request.expected) is None:
        return n_numeric == n_counters and not request.options.columns
    return not (expected.has_feature_names and table.has_names) and n_numeric == len(expected.features)
