"""The rows of a header: aligning them with the table, and choosing the one that holds the names."""

import re
from collections.abc import Sequence

from eigenspace.io.inference.body import Body

_UNIT_OR_TYPE = re.compile(
    r"""[\[(<].*[\])>] | [%‰°].? | [-=_:]+ | .{1,6}/.{1,6} | .{1,4}[-^⁻][123¹²³]
    | [kMcdmµμun]?(m|g|s|[lL]|mol|Pa|Hz|V|W|J|N)[²³23]? | pp[mbt] | min | h | ha | deg.* | a\.?u\.?
    | (?i:years?|days?|percent|counts?|units?|number|numeric|int(eger)?\d*|float\d*|double|real|str(ing)?|text
       |char(acter)?|factor|continuous|discrete|categorical|bool(ean)?|date)""",
    re.VERBOSE,
)
_NAME_COLUMN_HEADER = re.compile(
    r"(?i)(.*[ _.-])?(id|name|samples?|label|gene|variable|feature|code|country|region|site|species|date|year"
    r"|wave(length|number)s?|nm|units?|types?)(\W.*)?"
)


def fit_header(cells: Sequence[str], body: Body) -> list[str] | None:
    """Return a header row with the table's width, or None if it has another."""
    names, width = list(cells), body.width
    if names[0] == "#" and len(names) == width + 1 and names[-1]:
        # NumPy writes the header of aligned columns as a comment.
        return names[1:]
    if len(names) >= width:
        return None if any(names[width:]) else names[:width]
    if not any(any(row[len(names) :]) for row in body.rows):
        return names + [""] * (width - len(names))
    # R writes no cell above the row names, which are text or distinct integers.
    first_cells = {row[0] for row in body.rows if row[0].isdigit()}
    has_row_names = 0 not in body.numeric_indices or len(first_cells) == len(body.rows)
    return ["", *names] if len(names) == width - 1 and has_row_names else None


def is_units_row(cells: Sequence[str], body: Body) -> bool:
    """Whether most cells above the numbers are units or type names."""
    filled = [cells[index] for index in body.numeric_indices[:100] if index < len(cells) and cells[index]]
    return 2 * sum(_UNIT_OR_TYPE.fullmatch(cell) is not None for cell in filled) > len(filled)


def is_name_column_header(label: str | None) -> bool:
    """Whether the first text cell of a record is the title of a column, such as "sample" or "Plot ID"."""
    return (
        label is not None and not re.search(r"\d", label) and _NAME_COLUMN_HEADER.fullmatch(label) is not None
    )


def choose_names_row(rows: Sequence[Sequence[str]], body: Body, prefers_first: bool) -> int:
    """Return the index of the row with the most distinct names. Of equal ones, codes precede names."""
    has_codes = all(
        re.search(r"\d", rows[0][column]) for column in body.numeric_indices if column < len(rows[0])
    )
    order = 1 if has_codes and not prefers_first else -1

    def rank(index: int) -> tuple[bool, int, int]:
        names = {rows[index][column] for column in body.numeric_indices if column < len(rows[index])} - {""}
        return not is_units_row(rows[index], body), len(names), order * index

    return max(range(len(rows)), key=rank) if len(rows) > 1 else 0


def merge_names(rows: Sequence[Sequence[str]], names_row: int) -> list[str]:
    """Fill blank names from the other header rows, as for cells that are merged vertically."""
    others = [row for row in rows if len(row) == len(rows[names_row])]
    return [
        name or next(filter(None, (row[index] for row in others)), "")
        for index, name in enumerate(rows[names_row])
    ]
