"""Inference of a file's `TableLayout`. docs/data-files.md states the rules.

Where the file shows its layout, it is read. Where two plausible readings give different numbers,
`AmbiguousLayoutError` names the options that decide.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from eigenspace.core.limits import check_memory
from eigenspace.io import sizes
from eigenspace.io.inference.join_keys import match_joins
from eigenspace.io.inference.orientation import find_non_sample_columns
from eigenspace.io.inference.roles import assign_roles
from eigenspace.io.inference.row_names import find_row_name_columns
from eigenspace.io.inference.text import infer_text_layout
from eigenspace.io.joins import Joins
from eigenspace.io.layout import TableLayout
from eigenspace.io.missing_codes import mask_missing_codes, parse_na_values
from eigenspace.io.request import ReadRequest
from eigenspace.io.summary_rows import drop_summary_rows
from eigenspace.io.table import UNLIMITED, Table, TableFile, concatenate_tables
from eigenspace.io.text.lines import TextFile
from eigenspace.io.text.parser import open_text_table
from eigenspace.io.transposition import transpose_table


class Inference(NamedTuple):
    layout: TableLayout
    file: TableFile
    """Yields a row per sample, without summary rows and with `na_values` as missing."""
    joins: Joins
    sample: Table
    """The first table of `file`, from which the roles were inferred."""
    tables: Iterator[Table]
    """One pass over `file` that does not parse `sample` again."""


def infer_layout(
    content: TextFile | TableFile, request: ReadRequest, joins: Joins, sample_bytes: int
) -> Inference:
    """Infer what `request.options` leaves open, from the first `sample_bytes` of numbers."""
    options, is_text = request.options, isinstance(content, TextFile)
    layout = TableLayout(na_values=parse_na_values(options.na_values), is_transposed=options.transpose)
    if isinstance(content, TextFile):
        layout = infer_text_layout(content, request, layout)
        content = open_text_table(content, layout)
    file = mask_missing_codes(content, layout.na_values)
    may_have_summary_rows = is_text and options.skip_footer != 0
    if may_have_summary_rows:
        file = drop_summary_rows(file, [layout.column_names[index] for index in layout.numeric_indices])

    if layout.is_transposed or sample_bytes == UNLIMITED:
        file = TableFile.from_table(_read_all_rows(file, layout))
    if layout.is_transposed:
        assert file.table is not None
        layout = replace(layout, non_sample_columns=find_non_sample_columns(file.table, request))
        table = transpose_table(file.table, layout)
        file = TableFile.from_table(table)
        file = drop_summary_rows(file, table.matrix_names) if may_have_summary_rows else file

    tables = file.iter_tables(file.choose_batch_bytes(sample_bytes))
    sample = _read_first_rows(tables, file.source)
    if not request.is_lookup_table:
        name_columns = find_row_name_columns(sample, request, layout)
        joins = match_joins(joins, sample, name_columns, options.id)
        roles = assign_roles(joins.add_metadata_columns(sample), request, layout, name_columns, joins.keys)
        layout = replace(layout, roles=roles)
    layout = replace(layout, warnings=[*layout.warnings, *sample.warnings])
    return Inference(layout, file, joins, sample, chain([sample], tables))


def _read_all_rows(file: TableFile, layout: TableLayout) -> Table:
    if file.table is not None:
        return file.table
    remedy = "use a sample of the rows"
    if layout.is_transposed:
        remedy = "save the data with a row for each sample, since `transpose` needs all of it at once"
    check_memory(2 * file.n_bytes, f"reading {file.source}", remedy)
    tables = file.iter_tables(file.choose_batch_bytes(sizes.STREAMED_BYTES))
    return concatenate_tables([_read_first_rows(tables, file.source), *tables])


def _read_first_rows(tables: Iterator[Table], source: str) -> Table:
    """Consume `tables` up to the first that has rows. Empty ones may hold excluded comment lines."""
    consumed: list[Table] = []
    for table in tables:
        consumed.append(table)
        if table.n_rows:
            return concatenate_tables(consumed)
    raise ValueError(f"{source} has no rows of data")
