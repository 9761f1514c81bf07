"""Conversion of text cells to numbers, in a given `NumberFormat`."""

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from eigenspace.io.cells import normalize_cells, try_cast
from eigenspace.io.layout import NumberFormat

OTHER_MARK = {".": ",", ",": "."}
AMBIGUOUS_NUMBER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
"""1.250 is 1250 or 1.25."""
_PLAIN_FORMAT = NumberFormat()


def parse_numbers(column: pa.ChunkedArray, number_format: NumberFormat) -> tuple[pa.ChunkedArray, int | None]:
    """Return float64, with null for missing and invalid cells, and the index of the first invalid cell."""
    if number_format == _PLAIN_FORMAT and (numbers := try_cast(column, pa.float64())) is not None:
        return numbers, None
    cells = normalize_cells(column)
    text = _strip_unit(cells, number_format.unit)
    decimal = number_format.decimal or find_decimal_mark(text)
    is_valid = pc.match_substring_regex(text, _make_pattern(replace(number_format, decimal=decimal or ".")))
    if decimal is None or (number_format.thousands is None and _has_unconfirmed_grouping(text, decimal)):
        is_ambiguous = pc.match_substring_regex(text, AMBIGUOUS_NUMBER)
        is_grouped = pc.match_substring(text, OTHER_MARK[decimal]) if decimal else is_ambiguous
        is_valid = pc.and_not(is_valid, pc.and_(is_ambiguous, is_grouped))
    if number_format.unit:
        # 0.12 beside 12% could be on either scale.
        is_valid = pc.and_(is_valid, pc.or_(pc.not_equal(text, cells), pc.equal(text, "0")))
    digits = pc.if_else(is_valid, text, None)
    if decimal != "." or number_format.thousands != "":
        digits = pc.replace_substring_regex(digits, f"[{_get_separators(decimal or '.', None)}]", "")
    invalid_index = pc.index(is_valid, False).as_py()
    numbers = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    return numbers, None if invalid_index < 0 else invalid_index


def format_numbers(column: pa.ChunkedArray, number_format: NumberFormat) -> pa.ChunkedArray:
    """The inverse of `parse_numbers`."""
    text = pc.replace_substring(column.cast(pa.string()), ".", number_format.decimal or ".")
    return pc.binary_join_element_wise(text, number_format.unit, "")


def find_decimal_mark(cells: pa.ChunkedArray) -> str | None:
    """Return the mark under which more cells are numbers, or None if both give the same count."""
    point_count, comma_count = (
        pc.sum(pc.match_substring_regex(cells, _make_pattern(NumberFormat(mark))), min_count=0).as_py()
        for mark in ".,"
    )
    return None if point_count == comma_count else "." if point_count > comma_count else ","


def _strip_unit(cells: pa.ChunkedArray, unit: str) -> pa.ChunkedArray:
    if not unit:
        return cells
    return pc.replace_substring_regex(cells, f"^([+-]?){re.escape(unit)} ?| ?{re.escape(unit)}$", r"\1")


def _get_separators(decimal: str, thousands: str | None) -> str:
    return f"{OTHER_MARK[decimal]}' " if thousands is None else thousands


def _make_pattern(number_format: NumberFormat) -> str:
    decimal, integer = number_format.decimal or ".", r"\d+"
    if separators := _get_separators(decimal, number_format.thousands):
        # Groups of two digits before the last are the Indian convention.
        integer += (
            rf"|[1-9]\d{{0,2}}([{separators}]\d{{3}})+|[1-9]\d?([{separators}]\d\d)+[{separators}]\d{{3}}"
        )
    return rf"(?i)^[+-]?((({integer})([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf|infinity)$"


def _has_unconfirmed_grouping(cells: pa.ChunkedArray, decimal: str) -> bool:
    """Whether 1,234 among 5.1 and 4.9 could be a mistyped fraction, since no cell is like 1,234.5."""
    is_confirmation = pc.match_substring_regex(cells, rf"[{OTHER_MARK[decimal]}]\d{{3}}[.,]")
    return bool(
        pc.any(pc.match_substring_regex(cells, rf"\d[{decimal}]\d")).as_py()
        and not pc.any(is_confirmation).as_py()
    )
