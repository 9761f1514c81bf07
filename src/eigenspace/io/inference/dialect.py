"""The encoding, by charset-normalizer, and the dialect, by CleverCSV."""

import codecs
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from operator import methodcaller

import charset_normalizer

from eigenspace.io import sizes
from eigenspace.io.cells import is_number_like
from eigenspace.io.errors import AmbiguousLayoutError
from eigenspace.io.layout import Dialect
from eigenspace.io.options import NONE, LayoutOptions
from eigenspace.io.sources import Source
from eigenspace.io.text.records import split_aligned

# The candidates, in order of preference. A table has too few words for the library's ranking by language,
# which takes "µm,°C" for Big5. Those with a description are reported to the user.
_ENCODINGS = {
    "utf_8": "",
    "utf_16": "",
    "cp1252": "Windows-1252",
    "gb2312": "GBK",
    "cp932": "Shift-JIS",
    "gbk": "GBK",
}
_DELIMITER_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}
# CleverCSV takes 0.4 s on 20 rows of 5,000 numbers.
_SAMPLE_LINES, _SAMPLE_BYTES = 40, 1 << 15
_MAX_FOOTER_LINES = 200
_COMMENT_OR_SETTING = re.compile(r'#[# ]|[^\d,;\t|"][^,;\t|]*(: |=)')
_NUMBER_START = r"""["'<]?[-+−$€£]?\.?\d"""
# A delimiter separates numbers. In "1, 2" the space does not.
_DELIMITER_PATTERNS = {
    "\t": re.compile(r"\t"),
    ";": re.compile(rf"; *{_NUMBER_START}|\d[\"'%]? *;"),
    "|": re.compile(rf"\| *{_NUMBER_START}|\d[\"'%]? *\|"),
    ",": re.compile(rf", *{_NUMBER_START}|\d[\"'%]? *,"),
    " ": re.compile(rf"(?<![,;|\s]) +{_NUMBER_START}|\d +(?![,;|\s]|$)"),
}
_COMMA_FRACTION = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_UNUSUAL_QUOTE = re.compile(r"""(?:^|[,;|\t ])'(?:[^']|'')*'(?:$|[,;|\t ])|\\["']""")


def detect_encoding(source: Source, encoding: str | None) -> tuple[str, list[str]]:
    """Return the encoding, and a warning if it is a guess."""
    if encoding is not None:
        try:
            "a".encode(encoding)
        except LookupError, ValueError:
            raise ValueError(
                f"`encoding` takes a name such as utf-8, cp1250 or gbk, not {encoding!r}"
            ) from None
        return encoding, []
    with source.open() as file:
        head = file.read(sizes.HEAD_BYTES)
    if 4 * head.count(0) > len(head) and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        message = f'{source.name} is full of zero bytes; if it is UTF-16, pass `encoding="utf-16-le"`'
        raise AmbiguousLayoutError(message, ("encoding",))
    if len(head) == sizes.HEAD_BYTES:
        # Cut at a delimiter and at an even offset, so that no character is split.
        end = max(map(head.rfind, (b"\n", b"\r", b",", b";", b"\t")))
        head = head[: end + end % 2]
    names = list(_ENCODINGS)
    matches = charset_normalizer.from_bytes(head, threshold=1, cp_isolation=names, preemptive_behaviour=False)
    if not matches:
        message = f"{source.name} is not text in a known encoding; save it as UTF-8, or name its `encoding`"
        raise AmbiguousLayoutError(message, ("encoding",))

    def rank(match: charset_normalizer.CharsetMatch) -> tuple[bool, float, int]:
        # Shift-JIS also decodes lone bytes such as those of € and °, which are no evidence for it.
        lacks_evidence = match.encoding == "cp932" and not match.multi_byte_usage
        return lacks_evidence, match.chaos * bool(_ENCODINGS[match.encoding]), names.index(match.encoding)

    best = min(matches, key=rank)
    if not (description := _ENCODINGS[best.encoding]):
        return best.encoding, []
    # GBK is a superset of GB2312.
    return best.encoding.replace("gb2312", "gbk"), [
        f"the text is read as {description}; if names look wrong, pass `encoding`"
    ]


def detect_dialect(head: bytes, options: LayoutOptions) -> Dialect:
    lines = [
        line for line in head.replace(b"\0", b"").decode().replace("\r", "\n").split("\n") if line.strip()
    ]
    table_lines = [line for line in lines[-_MAX_FOOTER_LINES:] if not _COMMENT_OR_SETTING.match(line)]
    header, rows = _select_sample(table_lines if len(table_lines) > 1 else lines)
    delimiters = _parse_delimiter(options.delimiter) or _list_delimiters(rows, options)
    quoted_rows = [line for line in lines if "'" in line or "\\" in line if _UNUSUAL_QUOTE.search(line)]
    dialect = Dialect(delimiters[0])
    # The import takes 0.2 s, so it is skipped if there is one possible dialect.
    if len(delimiters) > 1 or (quoted_rows and options.quote != NONE):
        import clevercsv

        sample = "\n".join(dict.fromkeys([*header, *_limit_lines(quoted_rows), *rows]))
        if detected := clevercsv.Detector().detect(re.sub(" +", " ", sample), delimiters=delimiters):
            # A double quote that the sample lacks can still occur later.
            quote = "'" if detected.quotechar == "'" and quoted_rows else '"'
            escape = "\\" if detected.escapechar == "\\" else None
            dialect = Dialect(detected.delimiter or delimiters[0], quote, escape)
    if options.quote is not None:
        if options.quote != NONE and not _is_valid_character(options.quote, dialect.delimiter):
            raise ValueError(f"`quote` takes one ASCII character or none, not {options.quote!r}")
        dialect = replace(dialect, quote=None if options.quote == NONE else options.quote)
    if dialect.delimiter != " ":
        return dialect
    candidates = [replace(dialect, delimiter="\t", min_spaces=count) for count in (1, 2)]
    return max(candidates, key=lambda candidate: _count_aligned_lines([*header, *rows], candidate))


def _select_sample(lines: list[str]) -> tuple[list[str], list[str]]:
    """Return the last lines that have many digits, unlike a preamble or a footer, and the line above them."""
    last_lines = _limit_lines(lines)
    counts = [len(line) - len(line.translate(dict.fromkeys(range(48, 58)))) for line in last_lines]
    cumulative_count, typical_count = 0, 0
    for typical_count in sorted(counts):
        if 2 * (cumulative_count := cumulative_count + typical_count) >= sum(counts):
            break
    indices = [index for index, count in enumerate(counts) if 2 * count >= typical_count]
    return last_lines[: indices[0]][-1:] if indices else [], [last_lines[index] for index in indices]


def _limit_lines(lines: list[str]) -> list[str]:
    line_length = max(map(len, lines[-_SAMPLE_LINES:]), default=1)
    return lines[-min(max(_SAMPLE_BYTES // line_length, 3), _SAMPLE_LINES) :]


def _list_delimiters(rows: list[str], options: LayoutOptions) -> list[str]:
    """Return the characters that could be the delimiter."""

    def is_common(test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(row)) for row in rows) >= len(rows) > 0

    present = [each for each in _DELIMITER_PATTERNS if is_common(methodcaller("count", each))]
    delimiters = [each for each in present if is_common(_DELIMITER_PATTERNS[each].search)]
    delimiters = delimiters or [each for each in present if each != " "]
    is_comma_in_numbers = "," in (options.decimal, options.thousands) and not any('"' in row for row in rows)
    if is_comma_in_numbers or is_common(_has_spaced_fractions):
        # For a single column, any character that does not occur will do.
        only_comma = ["," if options.thousands == "," and delimiters else ";"]
        return [each for each in delimiters if each != ","] or only_comma
    # Text cells often hold lists, such as the exons of featureCounts, but hardly ever a tab.
    return [each for each in delimiters if each in "\t "] if "\t" in delimiters else delimiters or [","]


def _has_spaced_fractions(line: str) -> bool:
    """Whether a line is like "1,5 2,25", which would also split evenly at its commas."""
    words = [word for word in line.split() if "," in word]
    return len(words) > 1 and all(map(_COMMA_FRACTION.fullmatch, words))


def _parse_delimiter(text: str | None) -> list[str]:
    if text is None:
        return []
    if not _is_valid_character(delimiter := _DELIMITER_NAMES.get(text.lower(), text), '"'):
        raise ValueError(f"`delimiter` takes one ASCII character, tab or space, not {text!r}")
    return [delimiter]


def _is_valid_character(text: str, reserved: str) -> bool:
    return len(text) == 1 and text.isascii() and not text.isalnum() and text not in f"\0\r\n\\{reserved}"


def _count_aligned_lines(lines: list[str], dialect: Dialect) -> int:
    """Return how many lines have the commonest field count. Only a gap of two lets text hold spaces."""
    rows = [[cell.decode() for cell in split_aligned(line.encode(), dialect)] for line in lines]
    if any(
        sum(map(is_number_like, cell.split())) > 1 for row in rows for cell in row if cell[0] != dialect.quote
    ):
        return 0
    counts = Counter(map(len, reversed(rows)))
    width, count = next(iter(counts.most_common(1)), (0, 0))
    # A header may have no cell above the row names.
    return 0 if width < 2 else count + (len(rows[0]) == width - 1)
