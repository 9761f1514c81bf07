"""Conversion of a table with a column per sample to one with a row per sample."""

from dataclasses import dataclass
from functools import partial
from pathlib import PurePath

import pyarrow as pa

from eigenspace.io import sizes
from eigenspace.io.column_text import format_as_text
from eigenspace.io.layout import ColumnRole, TableLayout
from eigenspace.io.locations import locate_named_column
from eigenspace.io.names import deduplicate_names, generate_names, normalize_header
from eigenspace.io.table import Table


@dataclass(frozen=True)
class TransposedTable(Table):
    """Its row names, in the unnamed column, come from the header or from the file name."""

    aliases: tuple[str, ...] = ()
    """If the file is one sample, the names that a joined file may list it by, in order of precedence."""


def transpose_table(table: Table, layout: TableLayout) -> Table:
    roles = layout.non_sample_columns
    samples = [name for name in table.names if name not in roles]
    if not samples:
        raise ValueError(f"{table.source} has no columns of numbers to `transpose`")
    names_column = next((name for name, role in roles.items() if role is ColumnRole.VARIABLE_NAMES), None)
    names, warnings = read_variable_names(table, names_column)
    values = table.to_matrix(samples).T

    columns: dict[str, pa.ChunkedArray] = {}
    aliases: tuple[str, ...] = ()
    if len(samples) == 1 and names_column is not None:
        # One spectrum per file, whose column is called "absorbance" in all of them.
        columns[""] = pa.chunked_array([[PurePath(table.source.removesuffix(".gz")).stem]])
        aliases = (*_list_path_suffixes(table.source), *(samples if table.has_names else ()))
    elif table.has_names:
        columns[""] = pa.chunked_array([samples])
    annotation_names = deduplicate_names([*names, *layout.annotations])[len(names) :]
    for name, cells in zip(annotation_names, layout.annotations.values(), strict=True):
        by_column = dict(zip(layout.column_names, cells, strict=False))
        columns[name] = pa.chunked_array([[by_column.get(sample) or None for sample in samples]], pa.string())
    return TransposedTable(
        table.source,
        columns,
        values.tocsr() if hasattr(values, "tocsr") else values,
        names,
        has_names=names_column is not None,
        declared_roles=dict.fromkeys(annotation_names, ColumnRole.METADATA),
        number_formats=dict.fromkeys(annotation_names, layout.number_format),
        locate_row=partial(locate_named_column, samples),
        column_unit="row",
        excluded_rows=table.excluded_rows,
        warnings=[*table.warnings, *warnings],
        aliases=aliases,
    )


def _list_path_suffixes(source: str) -> list[str]:
    """Return a/b.csv, a/b, b.csv and b for a/b.csv."""
    parts = PurePath(source).parts
    paths = [PurePath(*parts[index:]).as_posix() for index in range(len(parts))]
    extension = PurePath(source.removesuffix(".gz")).suffix
    return [name for path in paths for name in (path, path.removesuffix(".gz").removesuffix(extension))]


def read_variable_names(table: Table, names_column: str | None) -> tuple[list[str], list[str]]:
    """Return a name for each row of `table`, and the warnings of `normalize_header`."""
    sizes.check_column_count(table.n_rows, sizes.MAX_MATRIX_COLUMNS, f"{table.source} after `transpose`")
    generated = generate_names("x", table.n_rows)
    if names_column is None:
        return generated, []
    names = format_as_text(table.get_column(names_column)).to_pylist()
    return normalize_header([name or default for name, default in zip(names, generated, strict=True)])
