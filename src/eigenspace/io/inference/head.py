"""The records at the head of a file, each measured against the table's body."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from eigenspace.io.cells import CellType, classify_cell
from eigenspace.io.errors import AmbiguousLayoutError
from eigenspace.io.inference.body import Body, is_key_value
from eigenspace.io.names import mask_digits
from eigenspace.io.text.lines import TextFile
from eigenspace.io.text.records import Record, count_cell_types, is_comment


class HeadRow:
    """The counts refer to the numeric columns. They are computed on demand, since few rows are examined."""

    def __init__(self, record: Record, previous: Record | None, body: Body, text: TextFile) -> None:
        self.line, self.last_line, self.cells = record
        self._previous, self._body, self._text = previous, body, text

    @property
    def n_numbers(self) -> int:
        return self._type_counts[CellType.NUMBER]

    @property
    def n_words(self) -> int:
        return self._type_counts[CellType.WORD]

    @property
    def n_missing_markers(self) -> int:
        return self._type_counts[CellType.MISSING]

    @property
    def has_table_width(self) -> bool:
        return len(self.cells) == self._body.width

    @property
    def follows_blank_line(self) -> bool:
        return self._previous is not None and self.line > self._previous.last_line + 1

    @property
    def is_comment(self) -> bool:
        return is_comment(self.cells, self._body.width, self._body.numeric_indices)

    @property
    def is_key_value(self) -> bool:
        return is_key_value(self.cells)

    @property
    def continues_settings(self) -> bool:
        """Whether it has two fields, as the record above does."""
        return self._previous is not None and len(self.cells) == len(self._previous.cells) == 2

    @property
    def is_full(self) -> bool:
        """Whether it has about as many numbers as a row of data. A numeric header does."""
        if not self.has_table_width or self.is_comment:
            return False
        return self.n_numbers > max(self._body.typical_number_count / 2, self.n_words)

    @property
    def interrupts_first_column(self) -> bool:
        """Whether it starts with a word, in a table whose first column is numbers."""
        return self._body.starts_with_numbers and classify_cell(self.cells[0]) is CellType.WORD

    @property
    def label(self) -> str | None:
        """Its cell in the first text column, or None if there is no such column."""
        index = self._body.label_index
        return self.cells[index] if index is not None and index < len(self.cells) else None

    @property
    def has_typical_label(self) -> bool:
        """Whether another row has the same label apart from its digits, as leaf1 and leaf12 do."""
        return bool(self.label) and mask_digits(self.label or "") in self._other_label_patterns

    @property
    def has_exceptional_label(self) -> bool:
        """Whether all the other rows have labels of one pattern, and this one does not."""
        others = self._other_label_patterns
        return len(others) == 1 and others.total() > 1 and not self.has_typical_label

    def make_error(self, problem: str, *options: str) -> AmbiguousLayoutError:
        return AmbiguousLayoutError(f"{self._text.locate_line(self.line)} {problem}", options)

    @cached_property
    def _type_counts(self) -> Counter[CellType]:
        return count_cell_types(self.cells, self._body.numeric_indices)

    @property
    def _other_label_patterns(self) -> Counter[str]:
        is_sampled = self.cells in self._body.rows
        return self._body.label_patterns - Counter({mask_digits(self.label or ""): int(is_sampled)})


def make_head_rows(records: Sequence[Record], body: Body, text: TextFile) -> list[HeadRow]:
    return [
        HeadRow(each, previous, body, text) for each, previous in zip(records, [None, *records], strict=False)
    ]


def find_first_full_row(rows: Sequence[HeadRow], start: int = 0) -> int:
    """Return its index, or `len(rows)` if there is none."""
    return next((index for index in range(start, len(rows)) if rows[index].is_full), len(rows))
