"""Functions that locate a row or a cell in its file. They hold no data, so they keep no batch in memory."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from eigenspace.io.messages import quote_name

type RowLocator = Callable[[int], str]
"""Maps a row index to text such as "line 12"."""
type CellLocator = Callable[[int, str], str]
"""Maps a row index and a column name to text such as 'trees.csv, line 12, column "width"'."""


def locate_row(unit: str, numbers: Any, row: int) -> str:
    """`numbers` is a range or an array with the number of each row."""
    return f"{unit} {numbers[row]}"


def locate_named_column(names: Sequence[str], row: int) -> str:
    """For a transposed file."""
    return f"column {quote_name(names[row])}"


def locate_cell(source: str, row_locator: RowLocator, column_unit: str, row: int, name: str) -> str:
    return f"{source}, {row_locator(row)}, {column_unit} {quote_name(name)}"


def locate_by_column(overrides: Mapping[str, CellLocator], default: CellLocator, row: int, name: str) -> str:
    return overrides.get(name, default)(row, name)


def take_locations(locator: Callable[..., str], indices: Any) -> Callable[..., str]:
    """Return the locator of the rows at `indices`."""
    return partial(_locate_taken, locator, indices)


def prefix_location(source: str, locator: RowLocator) -> RowLocator:
    return partial(_locate_in_file, source, locator)


def rename_location(locator: CellLocator, name_in_file: str) -> CellLocator:
    return partial(_locate_renamed, locator, name_in_file)


def concatenate_locations(
    locators: Sequence[Callable[..., str]], lengths: Sequence[int]
) -> Callable[..., str]:
    return partial(_locate_concatenated, locators, [0, *accumulate(lengths)])


def _locate_in_file(source: str, locator: RowLocator, row: int) -> str:
    return f"{source}, {locator(row)}"


def _locate_renamed(locator: CellLocator, name_in_file: str, row: int, _: str) -> str:
    return locator(row, name_in_file)


def _locate_taken(locator: Callable[..., str], indices: Any, row: int, *column: str) -> str:
    return locator(int(indices[row]), *column)


def _locate_concatenated(
    locators: Sequence[Callable[..., str]], starts: list[int], row: int, *column: str
) -> str:
    index = bisect_right(starts, row) - 1
    return locators[index](row - starts[index], *column)
