"""Parsing of the data lines of a text file with pyarrow, block by block."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import batched
from operator import call

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from eigenspace.io import sizes
from eigenspace.io.cells import unescape_formulas
from eigenspace.io.concurrency import run_in_threads
from eigenspace.io.errors import AmbiguousLayoutError
from eigenspace.io.exclusions import ExclusionReason
from eigenspace.io.layout import Dialect, NumberFormat, TableLayout
from eigenspace.io.locations import locate_row
from eigenspace.io.messages import format_count
from eigenspace.io.numbers import parse_numbers
from eigenspace.io.table import Table, TableFile, concatenate_tables
from eigenspace.io.text.footer import split_footer
from eigenspace.io.text.lines import Block, TextFile, count_line_ends
from eigenspace.io.text.records import (
    find_end_of_closed_rows,
    is_blank,
    is_comment,
    iter_records,
    normalize_block,
)

# Bytes of text per byte of numbers. Long numbers and text cells get batches of fewer rows.
_MAX_TEXT_RATIO = 1.75
# A block needs enough rows to amortize the cost of each column.
_MIN_BLOCK_BYTES = 1 << 21
_BYTES_PER_COLUMN = 4096
# Tried only if a block has more than empty cells, since matching them makes parsing a fifth slower.
_COMMON_MISSING_MARKERS = ["NA", "N/A", "#N/A", "null", "NULL"]


def open_text_table(text: TextFile, layout: TableLayout) -> TableFile:
    assert layout.encoding is not None
    assert layout.dialect is not None
    chunk = next(text.iter_blocks(layout.encoding, 1, layout.first_data_line), Block(1, 0, b"\n"))
    line_bytes = len(chunk.data) / max(chunk.n_line_ends, 1)
    code_unit_bytes = len("\n\n".encode(layout.encoding)) - len("\n".encode(layout.encoding))
    text_bytes = text.source.estimate_unpacked_size() / code_unit_bytes
    n_rows = max(round(text_bytes / line_bytes), 1)
    parser = _Parser(text, layout, layout.encoding, layout.dialect, line_bytes, text_bytes < _MIN_BLOCK_BYTES)
    n_bytes = 8 * n_rows * len(layout.column_names)
    return TableFile(text.source.name, n_rows, n_bytes, [parser.iter_tables], is_counted=False)


@dataclass(frozen=True)
class _Parser:
    text: TextFile
    layout: TableLayout
    encoding: str
    dialect: Dialect
    line_bytes: float
    is_small: bool
    """Whether starting a thread would cost more than it saves."""

    def iter_tables(self, batch_bytes: int) -> Iterator[Table]:
        """Parse small blocks, which stay in the cache, on several threads, and combine them into batches."""
        text_bytes = int(batch_bytes * min(self.line_bytes / (8 * self._width), _MAX_TEXT_RATIO)) + 1
        block_bytes = min(max(_MIN_BLOCK_BYTES, _BYTES_PER_COLUMN * self._width), text_bytes)
        n_threads = min(pa.cpu_count(), 1 + text_bytes // block_bytes)
        jobs = (partial(self._parse_block, *each) for each in self._iter_blocks(block_bytes))
        tables = map(call, jobs) if self.is_small else run_in_threads(jobs, n_threads)
        return map(concatenate_tables, batched(tables, text_bytes // block_bytes, strict=False))

    def _iter_blocks(self, block_bytes: int) -> Iterator[tuple[Block, list[int]]]:
        """Yield normalized blocks of whole rows, each with the lines of the footer that followed it."""
        remainder = Block(0, 0, b"")
        for block in self.text.iter_blocks(self.encoding, block_bytes, self.layout.first_data_line):
            if remainder.data:
                n_line_ends, data = remainder.n_line_ends + block.n_line_ends, remainder.data + block.data
                block = Block(remainder.first_line, n_line_ends, data, block.is_last)
            footer_lines: list[int] = []
            if block.is_last:
                block, footer_lines = split_footer(block, self.layout, self.text.source.name)
            block, remainder = self._split_open_row(normalize_block(block, self.dialect))
            yield block, footer_lines

    @property
    def _width(self) -> int:
        return len(self.layout.column_names)

    @cached_property
    def _number_formats(self) -> dict[str, NumberFormat]:
        return dict.fromkeys(self.layout.column_names, self.layout.number_format) | {
            **self.layout.column_formats
        }

    @cached_property
    def _numeric_columns(self) -> set[str]:
        names = {self.layout.column_names[index] for index in self.layout.numeric_indices}
        return names - self.layout.verbatim_columns

    def _split_open_row(self, block: Block) -> tuple[Block, Block]:
        """Return the complete rows, and the rest of a block that ends inside quotes."""
        end = find_end_of_closed_rows(block.data, self.dialect)
        remainder = block.data[end:]
        n_line_ends = block.n_line_ends - count_line_ends(remainder)
        line = block.first_line + n_line_ends
        if remainder and (block.is_last or len(remainder) > sizes.MAX_LINE_BYTES):
            raise AmbiguousLayoutError(
                f"{self.text.locate_line(line)}: a quote is opened and never closed; "
                'close it, or pass `quote="none"` if quotes are ordinary characters',
                ("quote",),
            )
        closed = Block(block.first_line, n_line_ends, block.data[:end])
        return closed, Block(line, block.n_line_ends - n_line_ends, remainder)

    def _parse_block(self, block: Block, footer_lines: list[int]) -> Table:
        columns, skipped_rows = self._parse_numbers(block), dict[int, bool]()
        is_converted = columns is not None
        if columns is None:
            columns = self._parse_text(block, skipped_rows)
        lines = self._find_line_numbers(block, columns, skipped_rows)
        comment_lines = [lines[row] for row, is_comment_row in skipped_rows.items() if is_comment_row]
        if skipped_rows:
            lines = np.delete(lines, [*skipped_rows])
        columns = {name: _trim_cells(column) for name, column in columns.items()}
        comment_rows = self._find_comments(columns) if b"#" in block.data else []
        comment_lines += [lines[row] for row in comment_rows]
        if len(dropped_rows := np.union1d(_find_blank_rows(columns), comment_rows).astype(np.intp)):
            kept_rows = np.delete(np.arange(len(lines)), dropped_rows)
            columns, lines = (
                {name: column.take(kept_rows) for name, column in columns.items()},
                np.asarray(lines)[kept_rows],
            )
        for name in () if is_converted else self._numeric_columns:
            # A column with an invalid cell stays text. It is refused only if it is used.
            numbers, invalid_row = parse_numbers(columns[name], self._number_formats[name])
            columns[name] = numbers if invalid_row is None else columns[name]
        return Table(
            self.text.source.name,
            columns,
            has_names=bool(self.layout.header_lines),
            number_formats=self._number_formats,
            locate_row=partial(locate_row, self.text.line_unit, lines),
            excluded_rows=self.text.list_lines(ExclusionReason.COMMENT, sorted(comment_lines))
            + self.text.list_lines(ExclusionReason.FOOTER, footer_lines),
        )

    def _parse_numbers(self, block: Block) -> dict[str, pa.ChunkedArray] | None:
        """The fast path, in which pyarrow converts the numbers. Return None if it cannot."""
        if self._numeric_columns & self.layout.column_formats.keys():
            return None
        data_type, data = pa.float64(), block.data
        if self.layout.number_format.decimal is None and (b"." in data or b"," in data):
            # Only integers are unambiguous. pyarrow would also take hexadecimal ones.
            if b"0x" in data or b"0X" in data:
                return None
            data_type = pa.int64()
        types = dict.fromkeys(self._numeric_columns, data_type)
        with suppress(pa.ArrowInvalid):
            return self._read_csv(block, types, [])
        with suppress(pa.ArrowInvalid):
            columns = self._read_csv(block, types, [*_COMMON_MISSING_MARKERS, *self.layout.na_values])
            # A row of missing markers is data, and could not be distinguished from a blank one.
            if not len(_find_blank_rows({name: _trim_cells(column) for name, column in columns.items()})):
                return columns
        return None

    def _parse_text(self, block: Block, skipped_rows: dict[int, bool]) -> dict[str, pa.ChunkedArray]:
        """Parse every column as text. `skipped_rows` maps each skipped row to whether it is a comment."""

        def skip_if_not_data(row: pyarrow.csv.InvalidRow) -> str:
            cells = [
                cell.strip(f" \t{self.dialect.quote or ''}")
                for cell in row.text.split(self.dialect.delimiter)
            ]
            if not (is_blank(cells) or (cells[0].startswith("#") and is_comment(cells, 0, ()))):
                return "error"
            skipped_rows[row.number - 1] = not is_blank(cells)
            return "skip"

        self.text.check_utf8(block)
        try:
            return self._read_csv(block, {}, [], skip_if_not_data)
        except pa.ArrowInvalid as error:
            raise self._make_field_count_error(block, error) from None

    def _read_csv(
        self,
        block: Block,
        types: dict[str, pa.DataType],
        missing_markers: Collection[str],
        handler: object = None,
    ) -> dict[str, pa.ChunkedArray]:
        names, dialect = self.layout.column_names, self.dialect
        if not block.data:
            return {name: pa.chunked_array([], types.get(name, pa.string())) for name in names}
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block.data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(block.data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote or False,
                escape_char=dialect.escape or False,
                newlines_in_values=bool(dialect.quote and dialect.quote.encode() in block.data),
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()) | types,
                null_values=["", *missing_markers],
                decimal_point=self.layout.number_format.decimal or ".",
            ),
        )
        return dict(zip(names, table.columns, strict=True))

    def _find_line_numbers(
        self, block: Block, columns: dict[str, pa.ChunkedArray], skipped_rows: Collection[int]
    ) -> range | NDArray[np.intp]:
        """Return the first line of each row, including the skipped ones."""
        n_rows = len(next(iter(columns.values()))) + len(skipped_rows)
        if not block.data or n_rows == block.n_line_ends + (not block.data.endswith((b"\n", b"\r"))):
            return range(block.first_line, block.first_line + n_rows)
        line_counts, is_parsed = np.ones(n_rows, np.intp), np.ones(n_rows, bool)
        is_parsed[[*skipped_rows]] = False
        for column in columns.values():
            if pa.types.is_string(column.type):
                line_counts[is_parsed] += pc.count_substring_regex(column, r"\r\n?|\n").to_numpy()
        lines = block.first_line + np.cumsum(line_counts) - line_counts
        if not self.layout.has_explicit_quote:
            self._check_multiline_rows(block, lines[line_counts > 1], line_counts[line_counts > 1])
        return lines

    def _check_multiline_rows(
        self, block: Block, first_lines: NDArray[np.intp], counts: NDArray[np.intp]
    ) -> None:
        """Two ditto or inch marks would merge all the rows between them into one cell."""
        lines, delimiter = block.data.splitlines(), self.dialect.delimiter.encode()
        for first, count in zip(first_lines.tolist(), counts.tolist(), strict=True):
            spanned = lines[first - block.first_line : first - block.first_line + count]
            if all(line.count(delimiter) == self._width - 1 for line in spanned if line.strip()):
                raise AmbiguousLayoutError(
                    f"{self.text.locate_line(first)}: a quoted cell spans {count:,} lines, each of which has "
                    f'the {format_count(self._width, "field")} of a row; pass `quote="none"` if they '
                    "are rows, or the quote character as `quote` if they are one cell",
                    ("quote",),
                )

    def _find_comments(self, columns: dict[str, pa.ChunkedArray]) -> list[int]:
        """Return the rows that are comments with the field count of the table."""
        first_column = next(iter(columns.values()))
        if not pa.types.is_string(first_column.type):
            return []
        is_candidate = pc.starts_with(first_column, "#")
        if self.layout.numeric_indices:
            # A row with a parsed number is data, so row names such as #7 need no test in Python.
            numeric_column = columns[self.layout.column_names[self.layout.numeric_indices[0]]]
            if not pa.types.is_string(numeric_column.type):
                is_candidate = pc.and_(is_candidate, numeric_column.is_null())
        rows = np.flatnonzero(is_candidate.fill_null(False).to_numpy())
        if not len(rows):
            return []
        cells = zip(
            *(column.take(rows).cast(pa.string()).fill_null("").to_pylist() for column in columns.values()),
            strict=True,
        )
        return [
            row
            for row, each in zip(rows.tolist(), cells, strict=True)
            if is_comment(each, self._width, self.layout.numeric_indices)
        ]

    def _make_field_count_error(self, block: Block, error: Exception) -> ValueError:
        advice = f"look for an extra or missing {self.dialect.delimiter!r}, or pass `delimiter` or `quote`"
        if self.dialect.min_spaces:
            advice = "where spaces divide the columns, quote text that holds one, and write NA in empty cells"
        for record in iter_records(block, self.dialect):
            if len(record.cells) != self._width and not is_comment(record.cells, self._width, ()):
                return AmbiguousLayoutError(
                    f"{self.text.locate_line(record.line)}: {format_count(len(record.cells), 'field')} "
                    f"where the table has {self._width}; {advice}; `skip_rows` and `skip_footer` leave out "
                    "lines around the table",
                    ("delimiter", "quote", "skip_rows", "skip_footer"),
                )
        return ValueError(f"{self.text.source.name} cannot be read as CSV: {error}")


def _find_blank_rows(columns: dict[str, pa.ChunkedArray]) -> NDArray[np.intp]:
    if not all(column.null_count for column in columns.values()):
        return np.empty(0, np.intp)
    return np.flatnonzero(reduce(pc.and_, map(pc.is_null, columns.values())).to_numpy())


def _trim_cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_string(column.type):
        return column
    text = pc.utf8_trim_whitespace(column)
    if pc.any(pc.starts_with(text, "'")).as_py():
        text = unescape_formulas(text)
    return pc.if_else(pc.equal(text, ""), None, text)
