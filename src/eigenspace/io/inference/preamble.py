"""The rows above the table, and the checks that no data is skipped with them."""

from collections.abc import Sequence
from itertools import groupby

from eigenspace.io.cells import CellType, classify_cell
from eigenspace.io.inference.body import Body
from eigenspace.io.inference.head import HeadRow
from eigenspace.io.inference.header_rows import is_name_column_header
from eigenspace.io.inference.numeric_header import ANNOTATION_PROBLEM
from eigenspace.io.inference.word_header import is_data_without_numbers
from eigenspace.io.layout import Dialect
from eigenspace.io.messages import format_count
from eigenspace.io.options import LayoutOptions

# This many consecutive rows of numbers are a table, and this few may be settings such as a range.
_MIN_TABLE_ROWS, _MAX_NUMERIC_SETTINGS = 5, 2


def find_start_of_data(rows: Sequence[HeadRow], first_full: int, options: LayoutOptions) -> int:
    """In a table without a header, incomplete rows directly above `first_full` are data."""
    start = min(first_full, len(rows) - 1)
    while start and _precedes_data_as_data(rows[start - 1], rows[start], options):
        start -= 1
    return start


def find_later_header(
    rows: Sequence[HeadRow], first_full: int, header: range, body: Body, is_transposed: bool
) -> range | None:
    """Return a header below rows of numbers, if those are clearly settings. Raise if they may be data."""
    candidates = range(first_full + 1, len(rows) - 1)
    index = next(
        (index for index in candidates if _is_names_row(rows[index], body) and rows[index + 1].is_full), None
    )
    if index is None or (header and rows[index].cells == rows[header.start].cells):
        return None
    row = rows[index]
    if len(body.numeric_indices) == 1 or (
        row.follows_blank_line and index - first_full <= _MAX_NUMERIC_SETTINGS
    ):
        return range(index, index + 1)
    if is_transposed and not row.follows_blank_line:
        raise row.make_error(ANNOTATION_PROBLEM.format(index + 1 - header.start), "header_rows")
    raise row.make_error(
        f"looks like a header, below rows of numbers; pass `skip_rows={row.line - 1}` if the table starts "
        "there, or `skip_footer` if it ends above",
        "skip_rows",
        "skip_footer",
    )


def check_preamble(rows: Sequence[HeadRow], header: range, body: Body, dialect: Dialect) -> None:
    """Refuse to skip another table, or a header whose field count shows that the rows were split wrongly."""
    advice = f"pass `skip_rows={rows[header.start].line - 1}` if the table starts below it"
    for width, group in groupby(rows[: header.start], _count_fields_if_numeric):
        if width and len(block := list(group)) >= _MIN_TABLE_ROWS:
            raise block[-1].make_error(f"ends a block of numbers above the table; {advice}", "skip_rows")
    if header or not header.start or dialect.min_spaces or rows[header.start].follows_blank_line:
        return
    above = rows[header.start - 1]
    problem = f"has {format_count(len(above.cells), 'field')}, and the rows below have {body.width}"
    if above.is_comment or above.continues_settings:
        return
    if len(above.cells) > 1 and all(classify_cell(cell) is CellType.WORD for cell in above.cells):
        raise above.make_error(f"{problem}; correct it, or {advice}", "skip_rows")
    are_integers = all(cell.removeprefix("-").isdigit() for cells in body.rows for cell in cells)
    if (len(above.cells), body.width, dialect.delimiter) == (1, 2, ",") and are_integers:
        advice += ', or `decimal=","` if the commas are decimal marks'
        raise above.make_error(f"{problem}; {advice}", "skip_rows", "decimal")


def _precedes_data_as_data(row: HeadRow, below: HeadRow, options: LayoutOptions) -> bool:
    if row.is_comment:
        return False
    if options.skip_rows is not None and row.has_table_width:
        return True
    if row.n_words > row.n_numbers or not (row.n_numbers or row.n_missing_markers):
        return False
    if not row.is_key_value or row.has_typical_label:
        return True
    if row.n_words or not row.has_table_width or below.follows_blank_line:
        return False
    if options.header is False:
        return True
    raise row.make_error(
        "could be an incomplete row of data, or a setting above the table; "
        f"pass `header=False` or `skip_rows={below.line - 1}`",
        "header",
        "skip_rows",
    )


def _is_names_row(row: HeadRow, body: Body) -> bool:
    indices = body.numeric_indices
    # One cell rules out nearly every row, and spares counting the others.
    if not (indices and row.has_table_width and classify_cell(row.cells[indices[-1]]) is CellType.WORD):
        return False
    if row.is_comment or row.n_words < len(indices) or is_data_without_numbers(row, body):
        return False
    return len(indices) > 1 or is_name_column_header(row.label)


def _count_fields_if_numeric(row: HeadRow) -> int:
    """Return 0 for a row that is not mostly numbers."""
    if row.is_key_value or row.cells[0].startswith("#"):
        return 0
    types = [*map(classify_cell, row.cells)]
    return len(types) if types.count(CellType.NUMBER) > max(types.count(CellType.WORD), 1) else 0
