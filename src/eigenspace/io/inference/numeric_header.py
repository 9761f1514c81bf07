"""Header rows that hold numbers: wavelengths, years, sample numbers and numeric annotations."""

import re
from collections.abc import Sequence

from eigenspace.io.inference.body import Body
from eigenspace.io.inference.comparison import Comparison, parse_rows
from eigenspace.io.inference.head import HeadRow
from eigenspace.io.inference.header_rows import is_name_column_header, is_units_row
from eigenspace.io.names import ColumnResolver
from eigenspace.io.options import LayoutOptions
from eigenspace.io.request import ReadRequest
from eigenspace.io.summary_rows import is_summary_label

ANNOTATION_PROBLEM = "looks like an axis or an annotation; pass `header_rows={}` if it is part of the header"
_ANNOTATION_NAME = re.compile(r"(?i)labels?|class(es)?|groups?|batch|condition|treatment|replicate|target")
_MAX_COMPARED_ROWS, _MAX_COMPARED_COLUMNS = 200, 200
# In ranges of the other rows. One row of heavy-tailed data can lie a few ranges outside.
_VERY_FAR = 10


def is_numeric_header(rows: Sequence[HeadRow], index: int, body: Body, options: LayoutOptions) -> bool:
    """Return whether the first row with numbers is a header. Raise if it could be either."""
    row, values = rows[index], _compare_with_later_rows(rows, index, body, options)
    if _has_header_corner(rows, index, body) or _is_clearly_header(row, values):
        return True
    if not row.n_words and not _could_be_header(row, values):
        return False
    raise row.make_error(
        "could be column names or a row of data; pass `header=True` or `header=False`", "header"
    )


def check_further_rows(rows: Sequence[HeadRow], header: range, body: Body, request: ReadRequest) -> None:
    """Raise if the first rows of data look like part of the header."""
    stop = header.stop
    while stop < len(rows) - 1 and _is_annotation(rows, stop, header, body, request):
        stop += 1
    if stop > header.stop:
        problem = ANNOTATION_PROBLEM.format(stop - header.start)
        raise rows[header.stop].make_error(
            f"{problem}, or `header_rows={len(header)}` if it is data", "header_rows"
        )


def _has_header_corner(rows: Sequence[HeadRow], index: int, body: Body) -> bool:
    """Whether the first cell is blank above row names, or is no number above a counter."""
    corner, below = rows[index].cells[0], [row.cells[0] for row in rows[index + 1 : index + 4]]
    if below in (["0", "1", "2"], ["1", "2", "3"]):
        return not corner or rows[index].interrupts_first_column
    return not corner and not body.starts_with_numbers and bool(below) and all(below)


def _is_clearly_header(row: HeadRow, values: Comparison) -> bool:
    has_title = is_name_column_header(row.cells[0]) or is_name_column_header(row.label)
    is_numbering = values.is_only_evenly_spaced and (has_title or not values.could_be_ratings)
    if is_numbering or (has_title and values.could_be_years):
        return True
    if not row.cells[0] and values.is_integer and values.is_monotonic:
        # pandas writes numbered columns so, above an index in any order.
        return True
    if row.n_words:
        # Otherwise the word may be one bad cell in a row of data.
        is_sequence = values.is_monotonic and (values.is_integer or values.is_long)
        return has_title or is_sequence or values.length < 2 or values.is_only_integer or values.is_far()
    if not values.is_monotonic or values.length < 3:
        return False
    is_unlike_data = (
        has_title or values.is_only_integer or (values.is_unusually_monotonic and values.length > 3)
    )
    return values.is_far() if is_unlike_data else values.is_far(_VERY_FAR)


def _could_be_header(row: HeadRow, values: Comparison) -> bool:
    if not values.is_distinct or row.has_typical_label:
        return False
    if is_name_column_header(row.label) or values.could_be_years or values.is_far():
        return True
    if values.is_only_evenly_spaced:
        return True
    if not values.is_integer:
        return values.is_unusually_monotonic and values.is_long
    if values.length > 3:
        return row.has_exceptional_label or values.is_unusually_monotonic or values.is_only_integer
    return row.has_exceptional_label or (values.is_unusually_monotonic and values.is_far(0.5))


def _is_annotation(
    rows: Sequence[HeadRow], index: int, header: range, body: Body, request: ReadRequest
) -> bool:
    row = rows[index]
    if (
        not row.has_table_width
        or not row.n_numbers
        or row.is_comment
        or row.has_typical_label
        or _is_summary(row)
    ):
        return False
    if request.options.transpose:
        # Each variable has a scale of its own, so only the name shows that a row is no variable.
        is_class_row = _ANNOTATION_NAME.fullmatch(row.cells[0]) and not _has_role(row.cells[0], request)
        return row.interrupts_first_column or bool(is_class_row)
    if row.n_words and is_units_row(row.cells, body):
        return True
    values = _compare_with_later_rows(rows, index, body, request.options)
    if not values.is_monotonic or values.length < 3 or values.is_sum:
        return False
    has_title = row.label == "" or is_name_column_header(row.label)
    is_axis_expected = has_title or rows[header[-1]].is_full
    if values.others_are_monotonic:
        return is_axis_expected and values.is_far(_VERY_FAR)
    return (is_axis_expected or values.is_long) if values.is_far() else has_title and values.is_long


def _has_role(name: str, request: ReadRequest) -> bool:
    """Whether an option or a model names this variable."""
    options, features = request.options, request.expected.features if request.expected else ()
    patterns = [*options.columns, *options.exclude, *request.targets.y, *features, request.weights or ""]
    return bool(request.find_verbatim_columns([name]) or ColumnResolver([name], "").find_all(patterns))


def _is_summary(row: HeadRow) -> bool:
    return is_summary_label(row.cells[0]) or is_summary_label(row.label or "")


def _compare_with_later_rows(
    rows: Sequence[HeadRow], index: int, body: Body, options: LayoutOptions
) -> Comparison:
    later_rows = rows[index + 1 :: len(rows[index:]) // _MAX_COMPARED_ROWS + 1]
    others = [row.cells for row in later_rows if row.has_table_width and not _is_summary(row)]
    columns = body.numeric_indices[:: len(body.numeric_indices) // _MAX_COMPARED_COLUMNS + 1]
    values = parse_rows([rows[index].cells, *others], columns, options.decimal)
    return Comparison.create(values[0], values[1:])
