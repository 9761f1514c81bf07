"""A text file as blocks of whole lines in UTF-8, whatever its encoding."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from eigenspace.io import sizes
from eigenspace.io.errors import AmbiguousLayoutError
from eigenspace.io.exclusions import ExcludedRows, ExclusionReason, RowReference
from eigenspace.io.layout import Dialect
from eigenspace.io.sources import Source

# Small enough to stay in the cache while its lines are counted.
_CHUNK_BYTES = 1 << 19
_LINE_END = re.compile(rb"\r\n?|\n")
_LONE_RETURN = re.compile(rb"\r(?!\n)")


class Block(NamedTuple):
    first_line: int
    n_line_ends: int
    data: bytes
    is_last: bool = False


@dataclass(frozen=True)
class TextFile:
    """A delimited text file, or a sheet that was converted to one."""

    source: Source
    line_unit: str = "line"
    """What messages call a line."""
    encoding: str | None = None
    dialect: Dialect | None = None
    """The encoding and dialect are set if they are known and need no inference."""
    warnings: tuple[str, ...] = ()

    def locate_line(self, line: int) -> str:
        return f"{self.source.name}, {self.line_unit} {line}"

    def list_lines(self, reason: ExclusionReason, lines: Sequence[int]) -> ExcludedRows:
        references = (RowReference(f"{self.line_unit} {line}") for line in lines)
        return ExcludedRows.from_rows(reason, references, len(lines))

    def iter_blocks(self, encoding: str, block_bytes: int, first_line: int = 1) -> Iterator[Block]:
        """Yield at least `block_bytes` at a time. The last block has a full chunk, and so all of a footer."""
        chunks = _skip_lines(self.iter_chunks(encoding), first_line)
        lookahead = deque(islice(chunks, 2))
        while lookahead:
            line, n_line_ends, buffer = lookahead[0].first_line, 0, io.BytesIO()
            while lookahead and (buffer.tell() < max(block_bytes, 1) or len(lookahead) < 2):
                chunk = lookahead.popleft()
                n_line_ends += chunk.n_line_ends
                buffer.write(chunk.data)
                lookahead.extend(islice(chunks, 1))
            yield Block(line, n_line_ends, buffer.getvalue(), is_last=not lookahead)

    def iter_chunks(self, encoding: str) -> Iterator[Block]:
        """Yield the lines that end within each `_CHUNK_BYTES` of the file. UTF-8 is not validated."""
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        decoder = codecs.getincrementaldecoder(encoding)()
        line, remainder, is_last = 1, b"", False
        with self.source.open() as file:
            while not is_last:
                raw = file.read(_CHUNK_BYTES)
                is_last = len(raw) < _CHUNK_BYTES
                try:
                    data = remainder + (raw if is_utf8 else decoder.decode(raw, is_last).encode())
                except UnicodeDecodeError as error:
                    raise self._make_encoding_error(error, encoding, line) from None
                data = data.removeprefix(codecs.BOM_UTF8) if line == 1 else data
                # A final carriage return may be the first half of a line end.
                end = len(data) if is_last else data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
                data, remainder = data[:end], data[end:]
                if len(remainder) > sizes.MAX_LINE_BYTES:
                    raise ValueError(
                        f"{self.locate_line(line)}: a line may be at most {sizes.MAX_LINE_BYTES >> 20} MiB "
                        "long; save it with a row for each sample"
                    )
                if data:
                    yield (chunk := Block(line, count_line_ends(data), data))
                    line += chunk.n_line_ends

    def check_utf8(self, block: Block) -> None:
        try:
            block.data.decode()
        except UnicodeDecodeError as error:
            raise self._make_encoding_error(error, "utf-8", block.first_line) from None

    def _make_encoding_error(self, error: UnicodeDecodeError, encoding: str, first_line: int) -> ValueError:
        line = first_line + error.object[: error.start].count(b"\n")
        return AmbiguousLayoutError(
            f"{self.locate_line(line)}: the text is not {codecs.lookup(encoding).name}; "
            "save it as UTF-8, or name its `encoding`",
            ("encoding",),
        )


def count_line_ends(data: bytes) -> int:
    n_lone_returns = len(_LONE_RETURN.findall(data)) if b"\r" in data else 0
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))) + n_lone_returns


def _skip_lines(chunks: Iterable[Block], first_line: int) -> Iterator[Block]:
    for chunk in chunks:
        n_skipped = first_line - chunk.first_line
        if n_skipped <= 0:
            yield chunk
        elif n_skipped <= chunk.n_line_ends:
            start = next(islice(_LINE_END.finditer(chunk.data), n_skipped - 1, None)).end()
            if start < len(chunk.data):
                yield Block(first_line, chunk.n_line_ends - n_skipped, chunk.data[start:])
