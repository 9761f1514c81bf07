"""The shape of a table's rows, measured at the end of the head, where a preamble has no influence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from eigenspace.io.cells import CellType, classify_cell
from eigenspace.io.names import mask_digits
from eigenspace.io.text.records import Record

_MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS = 4, 200, 5000


@dataclass(frozen=True)
class Body:
    width: int
    numeric_indices: Sequence[int]
    rows: Sequence[Sequence[str]]
    """A sample of the rows of data. It may include a numeric header."""
    typical_number_count: float = 0

    @property
    def starts_with_numbers(self) -> bool:
        return 0 in self.numeric_indices[:1]

    @cached_property
    def label_index(self) -> int | None:
        """The first text column."""
        other_indices = sorted(set(range(self.width)) - set(self.numeric_indices))
        return next((index for index in other_indices if any(row[index] for row in self.rows)), None)

    @cached_property
    def label_patterns(self) -> Counter[str]:
        index = self.label_index
        return Counter(mask_digits(row[index]) for row in self.rows if index is not None and row[index])


def is_key_value(cells: Sequence[str]) -> bool:
    """Whether a record is a word and at most one other cell, as a title or an instrument setting is."""
    filled = [cell for cell in cells if cell]
    return len(filled) <= 2 and classify_cell(cells[0]) is CellType.WORD


def find_body(records: Sequence[Record]) -> Body:
    """The table is the records of the field count that holds the most numbers."""
    sample = [(cells, [*map(classify_cell, cells)]) for cells in _sample_last_records(records)]
    lengths = Counter(len(cells) for cells, _ in sample)
    numeric_rows = [(cells, types) for cells, types in sample if CellType.NUMBER in types]
    if not numeric_rows:
        width = max(lengths, key=lambda length: length * lengths[length])
        return Body(width, [], [cells for cells, _ in sample if len(cells) == width])

    def is_table_row(cells: list[str], types: list[CellType]) -> bool:
        # A line of a length of its own is a title, and one number among extra fields is a malformed row.
        is_malformed = lengths[2] > lengths[len(cells)] and types.count(CellType.NUMBER) < 2
        return lengths[len(cells)] > 1 and not is_malformed and not is_key_value(cells)

    table_rows = [row for row in numeric_rows if is_table_row(*row)] or numeric_rows
    number_counts = Counter[int]()
    for cells, types in reversed(table_rows):
        number_counts[len(cells)] += types.count(CellType.NUMBER)
    ((width, _),) = number_counts.most_common(1)
    rows, row_types = zip(*(row for row in table_rows if len(row[0]) == width), strict=True)
    numeric_indices = [
        index
        for index, column in enumerate(zip(*row_types, strict=True))
        if column.count(CellType.NUMBER) >= max(column.count(CellType.WORD), 1)
    ]
    typical_count = median(
        sum(types[index] is CellType.NUMBER for index in numeric_indices) for types in row_types
    )
    return Body(width, numeric_indices, rows, typical_count)


def _sample_last_records(records: Sequence[Record]) -> list[list[str]]:
    """Take as many as `_MAX_SAMPLE_CELLS` allows, so that a footer does not displace a wide table's rows."""
    uncommented = [record for record in records if not record.cells[0].startswith(("# ", "##"))]
    sample, n_cells = list[list[str]](), 0
    for record in reversed((uncommented or records)[-_MAX_SAMPLE_ROWS:]):
        if n_cells > max(_MAX_SAMPLE_CELLS, _MIN_SAMPLE_ROWS * len(record.cells)):
            break
        sample.append(record.cells)
        n_cells += len(record.cells)
    return sample[::-1]
