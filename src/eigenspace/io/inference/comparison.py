"""The evidence on whether a sequence of numbers is an axis, such as wavelengths or years, or data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eigenspace.io.cells import CURRENCY_SIGNS, normalize_cells
from eigenspace.io.layout import NumberFormat
from eigenspace.io.numbers import OTHER_MARK, find_decimal_mark, parse_numbers

type Floats = NDArray[np.float64]

# A random row of this length is monotonic with probability 2 / 6! = 0.3%.
_LONG_SEQUENCE = 6
# With fewer rows than this, a column's range says little, and its magnitude is used.
_MIN_ROWS_FOR_RANGE = 5
_MAX_FURTHER_AXES = 3
# The values of the usual rating scales.
_RATINGS = np.arange(-5, 11)


@dataclass(frozen=True)
class Comparison:
    """A sequence of numbers beside the other sequences of its table: rows beside rows, or columns."""

    values: Floats
    """(p,) Without missing values."""
    others: Floats
    """(n, p) If few of the others are monotonic, those are left out, since they may be axes too."""
    others_are_monotonic: bool
    is_sum: bool
    """Whether the values are about the total of the others."""

    @classmethod
    def create(cls, values: Floats, others: Floats) -> Self:
        is_used = np.isfinite(values) & np.isfinite(others).any(axis=0)
        others = others[np.isfinite(others).any(axis=1)][:, is_used]
        are_monotonic = is_monotonic(others)
        is_usual = 2 * are_monotonic.sum() > len(others)
        is_sum = np.allclose(values[is_used], np.nansum(others, axis=0), rtol=0.01)
        return cls(values[is_used], others if is_usual else others[~are_monotonic], bool(is_usual), is_sum)

    @property
    def length(self) -> int:
        return len(self.values)

    @property
    def is_monotonic(self) -> bool:
        return self.length > 1 and bool(is_monotonic(self.values))

    @property
    def is_unusually_monotonic(self) -> bool:
        return self.is_monotonic and not self.others_are_monotonic

    @property
    def is_long(self) -> bool:
        return self.length >= _LONG_SEQUENCE

    @property
    def is_distinct(self) -> bool:
        return len(np.unique(self.values)) == self.length > 1

    @property
    def is_integer(self) -> bool:
        return bool((self.values % 1 == 0).all())

    @property
    def is_only_integer(self) -> bool:
        """Whether all the other sequences have fractions, and this one has none."""
        with np.errstate(invalid="ignore"):
            return self.is_integer and len(self.others) > 1 and bool((self.others % 1 > 0).any(axis=1).all())

    @property
    def is_only_evenly_spaced(self) -> bool:
        """Three or four numbers are evenly spaced too often by chance, unless they are so exactly."""
        values = self.values
        if len(values) >= 5:
            return bool(_is_evenly_spaced(values) and not _is_evenly_spaced(self.others).any())
        is_exact = len(values) >= 3 and self.is_monotonic and np.ptp(np.diff(values)) == 0
        return bool(
            is_exact and (values[0] == 0 or values.min() >= 100) and not _is_evenly_spaced(self.others).any()
        )

    @property
    def could_be_ratings(self) -> bool:
        """Whether these and the others are all integers on a rating scale, such as the answers 1 to 5."""
        cells = np.append(self.values, self.others)
        return bool(np.isin(cells[np.isfinite(cells)], _RATINGS).all())

    @property
    def could_be_years(self) -> bool:
        return (
            self.is_integer
            and self.is_monotonic
            and bool(((self.values >= 1800) & (self.values <= 2100)).all())
        )

    def is_far(self, range_count: float = 2) -> bool:
        """Whether most values lie `range_count` ranges outside the others."""
        # The next few sequences may be axes too, which would hide this one.
        starts = range(1, min(_MAX_FURTHER_AXES, len(self.others) - 2) + 1)
        start = max(
            (start for start in starts if _is_far(self.others[start - 1], self.others[start:], 4)), default=0
        )
        return _is_far(self.values, self.others[start:], range_count)


def is_monotonic(values: Floats) -> Any:
    """Whether the values strictly increase or strictly decrease along the last axis."""
    with np.errstate(all="ignore"):
        steps = np.diff(values)
    return (steps > 0).all(axis=-1) | (steps < 0).all(axis=-1)


def parse_rows(rows: Sequence[Sequence[str]], indices: Sequence[int], decimal: str | None) -> Floats:
    """Return these columns as numbers, with NaN for any other cell."""
    cells = normalize_cells(
        pa.chunked_array([[row[index] for row in rows for index in indices]], pa.string())
    )
    cells = pc.utf8_trim(cells, f"%‰{CURRENCY_SIGNS} ")
    decimal = decimal or find_decimal_mark(cells) or "."
    numbers, _ = parse_numbers(cells, NumberFormat(decimal, thousands=f"{OTHER_MARK[decimal]}' "))
    return numbers.to_numpy().reshape(len(rows), len(indices))


def _is_far(values: Floats, others: Floats, range_count: float) -> bool:
    if not others.size:
        return False
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    with np.errstate(all="ignore"):
        scale = high - low
        if len(others) < _MIN_ROWS_FOR_RANGE:
            scale = np.maximum(scale, np.maximum(high, -low))
        is_outside = np.maximum(low - values, values - high) > range_count * scale
        # Wavelengths above counts in the tens of thousands are far only on a logarithmic scale.
        is_smaller = (values > 0) & (values * np.maximum(high / low, 10) < low)
    return bool(2 * np.count_nonzero(is_outside | is_smaller) > len(values))


def _is_evenly_spaced(values: Floats) -> Any:
    with np.errstate(all="ignore"):
        steps = np.diff(values)
        return (np.abs(np.diff(steps)) < 0.2 * np.abs(steps[..., :-1])).all(axis=-1)
