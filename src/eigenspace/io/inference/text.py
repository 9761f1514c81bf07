"""The part of a `TableLayout` that the head of a text file or a sheet determines."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa

from eigenspace.io import sizes
from eigenspace.io.cells import unescape_formulas
from eigenspace.io.exclusions import ExclusionReason
from eigenspace.io.inference.body import Body, find_body
from eigenspace.io.inference.dialect import detect_dialect, detect_encoding
from eigenspace.io.inference.head import make_head_rows
from eigenspace.io.inference.header import find_header
from eigenspace.io.inference.header_rows import choose_names_row, fit_header, merge_names
from eigenspace.io.inference.number_formats import infer_number_formats
from eigenspace.io.inference.row_names import MIN_COUNTER_ROWS
from eigenspace.io.layout import TableLayout
from eigenspace.io.names import generate_names, normalize_header
from eigenspace.io.options import LayoutOptions
from eigenspace.io.request import ReadRequest
from eigenspace.io.text.footer import remove_last_lines
from eigenspace.io.text.lines import Block, TextFile
from eigenspace.io.text.records import Record, iter_records, normalize_block

_MIN_HEAD_BYTES = 1 << 16
_MIN_HEAD_ROWS, _MIN_LONG_LINES = 12, 4
# Two fields that start with a number, which a line with a key and a value does not have.
_TABLE_LINE = re.compile(rb'(?:^|[,;\t|]|  ) *"?[-+$]?\.?\d.*?(?:[,;\t|]|\d ) *"?[-+$]?\.?\d')


def infer_text_layout(text: TextFile, request: ReadRequest, layout: TableLayout) -> TableLayout:
    options, source = request.options, text.source.name
    encoding, warnings = detect_encoding(text.source, text.encoding or options.encoding)
    head = _read_head(text, encoding, options)
    dialect = text.dialect or detect_dialect(head.data, options)
    records = list(iter_records(normalize_block(head, dialect), dialect))
    if not records:
        raise ValueError(
            f"{source} has no line after `skip_rows`" if options.skip_rows else f"{source} is empty"
        )
    sizes.check_column_count(max(len(each.cells) for each in records), sizes.MAX_TABLE_COLUMNS, source)

    masked_records = _mask_cells(records, layout.na_values)
    body = find_body(masked_records)
    header = find_header(make_head_rows(masked_records, body, text), body, dialect, request)
    if not header and header.start == len(records):
        raise ValueError(f"{source} has no rows of data")
    preamble = [*range(1, head.first_line), *(record.line for record in records[: header.start])]
    if dialect.min_spaces:
        warnings.append("the columns are separated by spaces")
    layout = replace(
        layout,
        encoding=encoding,
        line_unit=text.line_unit,
        dialect=dialect,
        has_explicit_quote=options.quote is not None,
        first_data_line=records[header[-1]].last_line + 1 if header else records[header.start].line,
        footer_line_count=options.skip_footer,
        column_names=generate_names("x", body.width),
        numeric_indices=body.numeric_indices,
        excluded_lines=text.list_lines(ExclusionReason.PREAMBLE, preamble),
        warnings=[*text.warnings, *warnings],
    )
    if header:
        layout = _add_header(layout, records[header.start : header.stop], body, text, options)

    rows = [record.cells for record in masked_records[header.stop :] if len(record.cells) == body.width]
    names = layout.column_names
    verbatim = request.find_verbatim_columns(names) | {names[index] for index in _find_counters(rows, body)}
    if layout.is_transposed:
        # The options name variables, which are rows here.
        verbatim &= {options.id, names[0]}
    return infer_number_formats(replace(layout, verbatim_columns=frozenset(verbatim)), rows, source, options)


def _add_header(
    layout: TableLayout, records: Sequence[Record], body: Body, text: TextFile, options: LayoutOptions
) -> TableLayout:
    """One row gives the names. The others are annotations if the file is transposed, and else left out."""
    rows = [fit_header(record.cells, body) or record.cells for record in records]
    names_index = choose_names_row(
        rows, body, prefers_first=options.transpose or options.header_rows is not None
    )
    cells = rows[names_index] if layout.is_transposed else merge_names(rows, names_index)
    if len(cells) != body.width:
        problem = f"the header has {len(cells):,} fields, and the table has {body.width:,}"
        raise ValueError(f"{text.locate_line(records[names_index].line)}: {problem}; check `skip_rows`")
    names, warnings = normalize_header(unescape_formulas(pa.array(cells)).to_pylist())
    other_indices = [index for index in range(len(rows)) if index != names_index]
    layout = replace(
        layout,
        column_names=names,
        header_lines=[record.line for record in records],
        warnings=[*layout.warnings, *warnings],
    )
    if layout.is_transposed:
        return replace(
            layout,
            annotations={rows[index][0] or f"header {index + 1}": rows[index] for index in other_indices},
        )
    other_lines = text.list_lines(ExclusionReason.HEADER, [records[index].line for index in other_indices])
    return replace(layout, excluded_lines=layout.excluded_lines + other_lines)


def _read_head(text: TextFile, encoding: str, options: LayoutOptions) -> Block:
    first_line = (options.skip_rows or 0) + 1
    blocks = text.iter_blocks(encoding, 1, first_line)
    lines, is_whole = _take_head_lines(
        line for block in blocks for line in block.data.splitlines(keepends=True)
    )
    text.check_utf8(head := Block(first_line, len(lines), b"".join(lines)))
    if is_whole and options.skip_footer:
        return head._replace(data=remove_last_lines(head.data, options.skip_footer, text.source.name))
    return head


def _take_head_lines(lines: Iterable[bytes]) -> tuple[list[bytes], bool]:
    """Take lines until they include rows of a table or reach `HEAD_BYTES`, and return if none is left."""
    head, n_bytes, n_table_lines = list[bytes](), 0, 0
    for line in lines:
        max_bytes = _MIN_HEAD_BYTES if n_table_lines >= _MIN_HEAD_ROWS else sizes.HEAD_BYTES
        if n_bytes > max(max_bytes, _MIN_LONG_LINES * len(line)):
            return head, False
        head.append(line)
        n_bytes += len(line)
        if n_table_lines < _MIN_HEAD_ROWS and line.strip():
            n_table_lines = n_table_lines + 1 if _TABLE_LINE.search(line) else 0
    return head, True


def _mask_cells(records: list[Record], na_values: Sequence[str]) -> list[Record]:
    """Spell the user's `na_values` like a standard missing marker."""
    if not na_values:
        return records
    return [
        each._replace(cells=["NA" if cell in na_values else cell for cell in each.cells]) for each in records
    ]


def _find_counters(rows: list[list[str]], body: Body) -> list[int]:
    """Return the columns that start like a row counter. They are row names if they continue so."""

    def starts_at(index: int, first: int) -> bool:
        cells = (row[index] for row in rows[:MIN_COUNTER_ROWS])
        return all(cell == str(number).zfill(len(cell)) for number, cell in enumerate(cells, first))

    indices = body.numeric_indices if len(rows) >= MIN_COUNTER_ROWS else ()
    return [
        index
        for index in indices
        if rows[1][index].endswith(("1", "2")) and (starts_at(index, 0) or starts_at(index, 1))
    ]
