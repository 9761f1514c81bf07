"""Header rows that hold words above the numbers: names, units, codes and types."""

import re
from collections.abc import Sequence

from eigenspace.io.cells import CellType
from eigenspace.io.inference.body import Body, is_key_value
from eigenspace.io.inference.head import HeadRow
from eigenspace.io.inference.header_rows import fit_header, is_name_column_header, is_units_row
from eigenspace.io.text.records import count_cell_types


def find_word_header(rows: Sequence[HeadRow], first_full: int, body: Body, is_transposed: bool) -> range:
    """Search upward from `first_full`, past incomplete rows. Return an empty range there if none is found."""
    if not body.numeric_indices:
        start = next((index for index, row in enumerate(rows) if _names_text_columns(row, body)), 0)
        return range(start, start + 1)
    start = stop = first_full
    for index in reversed(range(first_full)):
        if not rows[index].is_comment and _has_names(rows, index, first_full, body):
            start = extend_header_upward(rows, index, body)
            stop = start + 1
            while stop < first_full and _continues_header(rows, start, stop, body, is_transposed):
                stop += 1
            break
        if not _may_follow_header(rows[index]):
            break
    # A commented header, as NumPy and QIIME write it, counts only if no other row has names.
    lacks_names = start == stop or all(is_units_row(row.cells, body) for row in rows[start:stop])
    if lacks_names and start and rows[start - 1].is_comment and _has_names(rows, start - 1, start, body):
        start -= 1
    return range(start, stop)


def extend_header_upward(rows: Sequence[HeadRow], index: int, body: Body) -> int:
    """Return the top of the header rows that adjoin this one, such as group names or codes."""
    while index and not rows[index].follows_blank_line:
        row, above = rows[index], rows[index - 1]
        if above.is_comment or not above.has_table_width or not above.n_words:
            break
        # With two columns every row looks like a setting, so only the lack of names leads further up.
        has_names = not (is_units_row(row.cells, body) or is_data_without_numbers(row, body))
        if has_names if body.width == 2 else above.is_key_value:
            break
        index -= 1
    return index


def is_data_without_numbers(row: HeadRow, body: Body) -> bool:
    """Whether a row of words is a sample that has a placeholder, such as "failed", for every value."""
    words = {row.cells[index] for index in body.numeric_indices if index < len(row.cells)} - {""}
    is_annotation = row.label == "" or is_name_column_header(row.label) or is_units_row(row.cells, body)
    return row.has_typical_label or (len(words) == 1 and not is_annotation)


def _has_names(rows: Sequence[HeadRow], index: int, first_full: int, body: Body) -> bool:
    """Whether most numeric columns have a word in this row. Directly above the data, half are enough."""
    row = rows[index]
    if (cells := fit_header(row.cells, body)) is None:
        return False
    is_title = body.width == 2 and body.starts_with_numbers
    if len(row.cells) < body.width and (row.is_comment or row.continues_settings or is_title):
        return False
    counts = count_cell_types(cells, body.numeric_indices)
    # Above numbers, "none" or "NA" is a name if it stands among names.
    n_names = counts[CellType.WORD] and counts[CellType.WORD] + counts[CellType.MISSING]
    is_setting = index > 0 and is_key_value(cells) and (body.width > 2 or counts[CellType.NUMBER] > 0)
    if index == first_full - 1 and not is_setting:
        return 2 * n_names >= len(body.numeric_indices)
    return 2 * n_names > len(body.numeric_indices)


def _names_text_columns(row: HeadRow, body: Body) -> bool:
    cells = fit_header(row.cells, body)
    return cells is not None and 2 * sum(map(bool, cells)) >= body.width and not cells[0].startswith("# ")


def _may_follow_header(row: HeadRow) -> bool:
    """Whether a row could lie between the header and the first full row, even if it is malformed."""
    is_setting = row.is_key_value and (not row.has_table_width or row.interrupts_first_column)
    is_rule = not any(map(str.isalnum, "".join(row.cells)))
    has_invalid_number = row.interrupts_first_column and re.search(r"\d", row.cells[0]) is not None
    return not is_setting or is_rule or row.is_comment or row.has_typical_label or has_invalid_number


def _continues_header(
    rows: Sequence[HeadRow], start: int, index: int, body: Body, is_transposed: bool
) -> bool:
    row = rows[index]
    if row.is_comment or row.n_numbers or row.has_typical_label:
        return False
    if row.n_words:
        return is_transposed or not is_data_without_numbers(row, body)
    if set(row.cells) <= {"", "-"}:
        # The units of quantities that have none.
        return True
    # pandas writes the name of the index below the rows of a MultiIndex header.
    return index - start > 1 and not rows[start].cells[0] and not row.n_missing_markers
