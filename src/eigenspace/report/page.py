"""The parts of a report, with nothing yet drawn. The terminal's summary prints the same tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenspace.plot.naming import percent as percent

# For numbers in the columns' own units, which may differ by any factor.
SIGNIFICANT = "z#.5g"


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    draw: Callable[..., object]
    """Called with `ax=`, as the functions of `eigenspace.plot` are."""
    height: float = 3.7
    """In inches, at a width of 4.8."""


@dataclass(frozen=True)
class Table:
    """The first cell of a row names it; the others are numbers, already formatted."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    ends_in_words: bool = False
    """Whether the last cell of a row is a phrase, which may wrap."""

    @classmethod
    def of_columns(cls, title: str, columns: Mapping[str, Sequence[str]], caption: str = "") -> Table:
        """It has as many rows as its shortest column."""
        return cls(title, list(columns), list(zip(*columns.values(), strict=False)), caption.strip())


@dataclass(frozen=True)
class Section:
    title: str
    figures: Sequence[Figure] = ()
    tables: Sequence[Table] = ()
    facts: Sequence[tuple[str, str]] = ()
    text: str = ""


@dataclass(frozen=True)
class Page:
    title: str
    lead: Sequence[str]
    """The finding, in plain sentences."""
    sections: Sequence[Section]


def brief(values: Iterable[float], digits: int = 4) -> list[str]:
    """Numbers of any size, each to its own `digits` digits."""
    return [f"{value:z#.{digits}g}".removesuffix(".") for value in values]


def first_of(shown: int, total: int) -> str:
    """The caption of a table that may be cut short."""
    return f"The first {shown} of {total:,}." if shown < total else ""


def aligned(values: NDArray[Any], digits: int = 5) -> list[str]:
    """Numbers with the same count of decimals, enough to give the largest one `digits` digits."""
    largest = float(np.abs(values).max(initial=0))
    if not 1e-4 <= largest < 1e9:
        return [f"{value:.{digits}g}" for value in values]
    decimals = max(0, digits - 1 - int(np.floor(np.log10(largest))))
    return [f"{value:z.{decimals}f}" for value in values]
