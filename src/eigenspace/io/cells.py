"""Classification of text cells: numbers, missing values, dates, words and formulas."""

import re
from enum import Enum, auto

import pyarrow as pa
import pyarrow.compute as pc

from eigenspace.io.layout import ColumnRole

MISSING_MARKERS = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "none", "-", ".", "?"]
)
# The patterns are valid in both Python and RE2, which Arrow uses.
PLAIN_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
CURRENCY_SIGNS = "$€£¥₹"
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_APOSTROPHE = "\N{RIGHT SINGLE QUOTATION MARK}"
_DATE = (
    r"^(\d{1,4}[-/]\d{1,2}[-/]\d{1,4}([ T].*)?|\d{1,4}\.\d{1,2}\.\d{1,4}([ T].*)?|\d{1,2}:\d\d(:\d\d.*)?)$"
)
# Meant as a number, whether or not it can be parsed: 1,234.5 or 12% or $3 or (2).
_FORMATTED_NUMBER = (
    rf"(?i)^[(+−-]?([{CURRENCY_SIGNS}] ?[−-]?)?"
    rf"((\d+([.,'{_APOSTROPHE}{_SPACES}]\d{{2,3}})*([.,]\d*)?|[.,]\d+)"
    rf"(e[+-]?\d+)?|inf|infinity)[{_SPACES}]?[%‰{CURRENCY_SIGNS})-]?$"
)
# A failed measurement or formula. It is no number, but it does not make its column text.
_PLACEHOLDER = (
    r"(?i)^([<>≤≥]=? ?[\w.,+-]+|n\.?d\.?|b?[dl][lo][dq]|bdl|#[a-z/0]+[!?]|[\d.,]*[×x]?10⁻?[⁰¹²³⁴-⁹]+)$"
)
# A spreadsheet runs a cell that starts with one of these, unless an apostrophe precedes it.
_FORMULA = r"'*[=+\-@\t\r]"

_match_date = re.compile(_DATE).match
_match_number = re.compile(_FORMATTED_NUMBER).match
_match_placeholder = re.compile(_PLACEHOLDER).match


class CellType(Enum):
    EMPTY = auto()
    MISSING = auto()
    NUMBER = auto()
    WORD = auto()


def classify_cell(cell: str) -> CellType:
    # Most cells are like this, and the patterns take several times as long.
    if cell.replace(".", "", 1).isdecimal():
        return CellType.NUMBER
    if cell.lower() in MISSING_MARKERS:
        return CellType.MISSING if cell else CellType.EMPTY
    return CellType.NUMBER if is_number_like(cell) or _match_placeholder(cell) else CellType.WORD


def is_number_like(cell: str) -> bool:
    return _match_number(cell) is not None and _match_date(cell) is None


def classify_text_column(column: pa.ChunkedArray) -> ColumnRole | None:
    """Return what a string column holds, or None if at least half of its values are meant as numbers."""
    if column.null_count < len(column) and try_cast(column, pa.float64()) is not None:
        return None
    values = normalize_cells(column).drop_null()
    if len(values) == 0:
        return ColumnRole.EMPTY
    is_date = pc.match_substring_regex(values, _DATE)
    n_numbers = pc.sum(pc.and_not(pc.match_substring_regex(values, _FORMATTED_NUMBER), is_date)).as_py()
    if n_numbers and 2 * (n_numbers + pc.sum(pc.match_substring_regex(values, _PLACEHOLDER)).as_py()) >= len(
        values
    ):
        return None
    if 2 * pc.sum(is_date).as_py() >= len(values):
        return ColumnRole.DATES
    return ColumnRole.MOSTLY_TEXT if n_numbers else ColumnRole.TEXT


def normalize_cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert full-width digits, special spaces and signs to ASCII, and missing markers to null."""
    if not pc.all(pc.string_is_ascii(column)).as_py():
        normalized = pc.replace_substring(
            pc.utf8_trim_whitespace(pc.utf8_normalize(column, "NFKC")), "−", "-"
        )
        normalized = pc.replace_substring(normalized, _APOSTROPHE, "'")
        # NFKC would turn 10³ into 103.
        column = pc.if_else(pc.match_substring_regex(column, r"\p{No}"), column, normalized)
    return pc.if_else(pc.is_in(pc.ascii_lower(column), pa.array(MISSING_MARKERS)), None, column)


def try_cast(column: pa.ChunkedArray, data_type: pa.DataType) -> pa.ChunkedArray | None:
    try:
        # A failing cast formats an error for every bad cell, so a short slice is tried first.
        column.slice(0, 100).cast(data_type)
        return column.cast(data_type)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None


def escape_formulas(text: pa.ChunkedArray) -> pa.ChunkedArray:
    escaped = pc.replace_substring_regex(text, f"^({_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(text, PLAIN_NUMBER), text, escaped)


def unescape_formulas(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(text, f"^'({_FORMULA})", r"\1")
