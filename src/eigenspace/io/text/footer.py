"""Removal of the footer from the last block of a text file."""

import re
from collections.abc import Iterator
from itertools import islice

from eigenspace.io.cells import is_number_like
from eigenspace.io.layout import TableLayout
from eigenspace.io.text.lines import Block, count_line_ends
from eigenspace.io.text.records import (
    find_end_of_closed_rows,
    is_mostly_filled,
    iter_records,
    normalize_block,
    starts_footer,
)


def split_footer(block: Block, layout: TableLayout, source: str) -> tuple[Block, list[int]]:
    """Return the block without its footer, and the numbers of the footer's lines that are not blank."""
    assert layout.dialect is not None
    if layout.footer_line_count is None:
        offset = _find_footer(block, layout)
    else:
        offset = len(remove_last_lines(block.data, layout.footer_line_count, source))
    data, footer = block.data[:offset], block.data[offset:]
    n_line_ends = block.n_line_ends - count_line_ends(footer)
    delimiters = f"{layout.dialect.delimiter} \t`".encode()
    numbered_lines = enumerate(footer.splitlines(), block.first_line + n_line_ends)
    footer_lines = [number for number, line in numbered_lines if line.strip(delimiters)]
    return block._replace(data=data, n_line_ends=n_line_ends), footer_lines


def remove_last_lines(data: bytes, line_count: int, source: str) -> bytes:
    """Return `data` without its last `line_count` lines. Blank lines at the very end are not counted."""
    if not line_count:
        return data
    offset, _ = next(islice(_iter_lines_reversed(data.rstrip()), line_count - 1, None), (0, b""))
    if not offset:
        raise ValueError(f"`skip_footer={line_count}` is too many lines for {source}")
    return data[:offset]


def _find_footer(block: Block, layout: TableLayout) -> int:
    assert layout.dialect is not None
    shape = len(layout.column_names), layout.numeric_indices
    trailing_lines: list[tuple[int, list[str]]] = []
    for offset, line in _iter_lines_reversed(block.data):
        record = next(iter_records(normalize_block(Block(1, 0, line), layout.dialect), layout.dialect), None)
        if record and (is_mostly_filled(record.cells, *shape) or _is_mostly_numbers(record.cells)):
            break
        trailing_lines.append((offset, record.cells if record else []))
    follows_gap = False
    for offset, cells in reversed(trailing_lines):
        is_start = bool(cells) and starts_footer(cells, *shape, follows_gap)
        # A line inside a quoted cell is no record.
        if is_start and find_end_of_closed_rows(block.data[:offset], layout.dialect) == offset:
            return offset
        follows_gap = not cells
    return len(block.data)


def _is_mostly_numbers(cells: list[str]) -> bool:
    """Such a line is a malformed row, or a row of another table, which the parser must refuse."""
    tokens = re.split(r"[\s,;|]+", " ".join(cells).strip())
    n_numbers = sum(map(is_number_like, tokens))
    return n_numbers > 1 and 2 * n_numbers > len(tokens)


def _iter_lines_reversed(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield each line with its offset."""
    stop = len(data)
    while stop:
        content_stop = stop - (
            2 if data.endswith(b"\r\n", 0, stop) else data.endswith((b"\r", b"\n"), 0, stop)
        )
        start = data.rfind(b"\n", 0, content_stop) + 1
        start = data.rfind(b"\r", start, content_stop) + 1 or start
        yield start, data[start:content_stop]
        stop = start
