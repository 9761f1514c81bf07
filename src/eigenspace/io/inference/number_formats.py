"""The decimal mark of a file, and the columns whose numbers have a format of their own."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from eigenspace.io.cells import CURRENCY_SIGNS, normalize_cells
from eigenspace.io.errors import AmbiguousLayoutError
from eigenspace.io.layout import Dialect, NumberFormat, TableLayout
from eigenspace.io.messages import quote_name
from eigenspace.io.numbers import AMBIGUOUS_NUMBER, OTHER_MARK, find_decimal_mark
from eigenspace.io.options import NONE, LayoutOptions

_SEPARATOR_NAMES = {"space": " ", NONE: ""}
_UNIT = re.compile(f" ?([%‰{CURRENCY_SIGNS}]) ?")
_POINT_FRACTION = re.compile(r"^[+-]?(\d+\.(\d\d?|\d{4,})|0\.\d+)$", re.MULTILINE)
_AMBIGUOUS = re.compile(AMBIGUOUS_NUMBER, re.MULTILINE)
_SMALL_INTEGER = re.compile(r"^[+-]?\d{1,3}$", re.MULTILINE)


def infer_number_formats(
    layout: TableLayout, rows: Sequence[Sequence[str]], source: str, options: LayoutOptions
) -> TableLayout:
    """Return `layout` with the file's number format, and those of the columns that differ from it."""
    assert layout.dialect is not None
    transposed, names = list(zip(*rows, strict=True)), layout.column_names
    # Each column is one string, so that a regular expression scans it without a loop in Python.
    columns = {names[index]: "\n".join(transposed[index]) for index in layout.numeric_indices if rows}
    thousands = options.thousands and _SEPARATOR_NAMES.get(options.thousands, options.thousands)
    explicit_decimal = decimal = options.decimal or OTHER_MARK.get(thousands or "")
    if decimal is None:
        # Row names such as 1.100 say nothing about the numbers.
        measured = {
            name: cells for name, cells in columns.items() if name not in layout.verbatim_columns
        } or columns
        decimal = _find_mark("\n".join(measured.values()))
        decimal = decimal or _resolve_ambiguity(measured, source, layout.dialect, thousands)
    file_format, column_formats = NumberFormat(decimal, thousands), {}
    for name, cells in columns.items():
        unit = _find_unit(cells) if not cells.isascii() or "%" in cells or "$" in cells else ""
        may_differ = explicit_decimal is None and decimal is not None and OTHER_MARK[decimal] in cells
        mark = (may_differ and _find_mark(cells)) or decimal
        if unit or mark != decimal:
            column_formats[name] = NumberFormat(mark, thousands, unit)
    warnings = ["commas in numbers are read as decimal marks"] if decimal == "," else []
    return replace(
        layout,
        number_format=file_format,
        column_formats=column_formats,
        warnings=[*layout.warnings, *warnings],
    )


def _find_mark(cells: str) -> str | None:
    if "," not in cells and ("." not in cells or _POINT_FRACTION.search(cells)):
        return "." if "." in cells else None
    column = pc.list_flatten(pc.split_pattern(pa.chunked_array([[cells]], pa.string()), "\n"))
    return find_decimal_mark(pc.replace_substring_regex(normalize_cells(column), _UNIT.pattern, ""))


def _find_unit(cells: str) -> str:
    """Return the sign that most of the column's nonzero numbers have."""
    numbers = [cell for cell in cells.split("\n") if re.search("[1-9]", cell)]
    units = Counter(match[1] if (match := _UNIT.search(cell)) else "" for cell in numbers)
    return units.most_common(1)[0][0] if units else ""


def _resolve_ambiguity(
    columns: Mapping[str, str], source: str, dialect: Dialect, thousands: str | None
) -> str | None:
    """Decide the mark of a file in which every fraction, such as 1.250, could be a thousand."""
    delimiter = " " if dialect.min_spaces else dialect.delimiter
    plain_columns = {
        name: _UNIT.sub("", cells) for name, cells in columns.items() if "." in cells or "," in cells
    }
    examples = {
        name: match[0] for name, cells in plain_columns.items() if (match := _AMBIGUOUS.search(cells))
    }
    if not examples:
        return None if delimiter in ";\t" else "."
    marks = {example[-4] for example in examples.values()}
    mixed = [name for name in examples if _SMALL_INTEGER.search(plain_columns[name])]
    if len(marks) == 1 and thousands is not None:
        return marks.pop()
    if marks == {"."} and delimiter != ";" and not (delimiter == "\t" and mixed):
        return "."
    if marks == {","} and delimiter == ("," if mixed else ";"):
        return "." if mixed else ","
    name = next(iter(mixed or examples))
    example = examples[name]
    mark = example[-4]
    raise AmbiguousLayoutError(
        f"{source}, column {quote_name(name)}: {example} could be {example.replace(mark, '')} or "
        f'{float(example.replace(mark, ".")):g}; pass `thousands="{mark}"` or `decimal="{mark}"`',
        ("thousands", "decimal"),
    )
