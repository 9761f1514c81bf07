"""Lines as lists of cells, and the recognition of records that are not data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from eigenspace.io import sizes
from eigenspace.io.cells import CellType, classify_cell
from eigenspace.io.layout import Dialect
from eigenspace.io.text.lines import Block

_MAX_PROSE_LENGTH = 200
_CODE_FENCE = "```"
_PROSE = re.compile(
    r"^([#*©†(\[]|(sources?|notes?|quelle|end)\b)|:(\s|$)|(\S+\s+){2}\S+\.$|(\S+\s+){5}", re.I
)

# The default of 131,072 characters would refuse a long text cell.
csv.field_size_limit(max(csv.field_size_limit(), sizes.MAX_LINE_BYTES))


class Record(NamedTuple):
    """A row that is not blank. Its first and last line differ if a cell has a line break."""

    line: int
    last_line: int
    cells: list[str]


def iter_records(block: Block, dialect: Dialect) -> Iterator[Record]:
    """Parse a normalized block in Python, which is slow but accepts any field count."""
    reader = csv.reader(
        io.TextIOWrapper(io.BytesIO(block.data), "utf-8", "replace", newline=""),
        delimiter=dialect.delimiter,
        quotechar=dialect.quote,
        escapechar=dialect.escape,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
    )
    line = block.first_line
    for row in reader:
        next_line, cells = block.first_line + reader.line_num, [*map(str.strip, row)]
        if not is_blank(cells):
            yield Record(line, next_line - 1, cells)
        line = next_line


def normalize_block(block: Block, dialect: Dialect) -> Block:
    """Convert alignment to delimiters, and remove the spaces that would hide an opening quote."""
    data = block.data
    if dialect.min_spaces:
        delimiter = dialect.delimiter.encode()
        data = b"".join(delimiter.join(split_aligned(line, dialect)) + b"\n" for line in data.splitlines())
    elif (
        dialect.quote
        and dialect.quote.encode() in data
        and b" " in data
        and f" {dialect.quote}".encode() in data
    ):
        data = _compile_padded_quote(dialect).sub(rb"\1", data)
    return block._replace(data=data)


def split_aligned(line: bytes, dialect: Dialect) -> list[bytes]:
    if dialect.min_spaces == 1 and not (dialect.quote and dialect.quote.encode() in line):
        return line.split()
    return _compile_aligned_cell(dialect).findall(line)


def find_end_of_closed_rows(data: bytes, dialect: Dialect) -> int:
    """Return the offset of the row that is inside quotes at the end of `data`, or else the length."""
    last = data.rfind(dialect.quote.encode()) if dialect.quote else -1
    # After an ordinary character, a quote closes a cell or is part of one, so no scan is necessary.
    special = f"{dialect.delimiter}{dialect.quote}{dialect.escape or ''}\r\n".encode()
    if last < 0 or (last > 0 and data[last - 1] not in special):
        return len(data)
    match = _compile_closed_rows(dialect).match(data)
    assert match is not None
    return match.end()


def is_blank(cells: Sequence[str]) -> bool:
    return not any(cells) or (len(cells) == 1 and cells[0].startswith(_CODE_FENCE))


def count_cell_types(cells: Sequence[str], indices: Sequence[int]) -> Counter[CellType]:
    return Counter(classify_cell(cells[index]) for index in indices if index < len(cells))


def is_comment(cells: Sequence[str], width: int, numeric_indices: Sequence[int]) -> bool:
    """A row of data may also start with #, as in the row name #7 or the value #N/A."""
    if not cells[0].startswith("#") or classify_cell(cells[0]) is not CellType.WORD:
        return False
    if len(cells) != width or (0 in numeric_indices[:1] and cells[0] != "#"):
        return True
    types = count_cell_types(cells, numeric_indices)
    return not (types[CellType.NUMBER] or types[CellType.MISSING]) and (
        " " in cells[0] or bool(types[CellType.WORD])
    )


def is_mostly_filled(cells: Sequence[str], width: int, numeric_indices: Sequence[int]) -> bool:
    """Whether a record has the table's width, and values in at least half of the numeric columns."""
    types = count_cell_types(cells, numeric_indices)
    n_values = types[CellType.NUMBER] + types[CellType.MISSING]
    return len(cells) == width and 2 * n_values >= len(numeric_indices) and n_values >= types[CellType.WORD]


def starts_footer(
    cells: Sequence[str], width: int, numeric_indices: Sequence[int], follows_gap: bool
) -> bool:
    """Whether a record after the last that `is_mostly_filled` is text, and not an incomplete row of data."""
    types = count_cell_types(cells, numeric_indices)
    has_values = bool(types[CellType.NUMBER] or types[CellType.MISSING])
    is_prose = _PROSE.search(next(filter(None, cells))[:_MAX_PROSE_LENGTH]) is not None
    if len(cells) != width:
        return is_prose or not has_values or (follows_gap and types[CellType.NUMBER] < 2)
    is_sparse = 2 * sum(map(bool, cells)) <= max(width, 2)
    if has_values:
        return follows_gap and is_prose
    return (follows_gap or is_prose) and (is_sparse or bool(types[CellType.WORD]))


def _make_quoted_cell_pattern(dialect: Dialect) -> str:
    quote, escape = re.escape(dialect.quote or ""), re.escape(dialect.escape or "")
    escaped = f"|{escape}(?s:.)" if escape else ""
    return f"{quote}(?:[^{quote}{escape}]++|{quote}{quote}{escaped})*+{quote}" if quote else "(?!)"


@cache
def _compile_aligned_cell(dialect: Dialect) -> re.Pattern[bytes]:
    unquoted = r"\S+" if dialect.min_spaces == 1 else r"\S+(?: \S+)*"
    return re.compile(f"{_make_quoted_cell_pattern(dialect)}|{unquoted}".encode())


@cache
def _compile_padded_quote(dialect: Dialect) -> re.Pattern[bytes]:
    cell_start = f"(?<![^{re.escape(dialect.delimiter)}\r\n])"
    return re.compile(f"{cell_start} *+({_make_quoted_cell_pattern(dialect)})".encode())


@cache
def _compile_closed_rows(dialect: Dialect) -> re.Pattern[bytes]:
    """A quote inside a cell, as in 5", opens nothing."""
    quote, inside_cell = re.escape(dialect.quote or ""), f"(?<=[^{re.escape(dialect.delimiter)}\r\n])"
    row = f"(?:[^{quote}\r\n]++|{inside_cell}{quote}|{_make_quoted_cell_pattern(dialect)})*+"
    return re.compile(f"(?:{row}(?:[\r\n]|\\Z))*+".encode())
