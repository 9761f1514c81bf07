"""Rows that summarize the others, such as totals and means.

A row is dropped only if its values agree with the statistics of all the other rows. Computing those takes a
pass over the file, which is made only if a batch has a candidate.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, reduce
from itertools import product, takewhile
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eigenspace.io import sizes
from eigenspace.io.cells import CellType, classify_cell
from eigenspace.io.exclusions import ExcludedRows, ExclusionReason, RowReference
from eigenspace.io.table import Table, TableFile, to_dense

type Floats = NDArray[np.float64]

_MAX_BLOCK_ROWS = 12
_SCREENED_COLUMNS = 8
_MIN_OTHER_ROWS = 3


class Statistic(Enum):
    """The values match the labels of such rows."""

    SUM = r"(grand |column )?totals?|sums?|summe|gesamt|insgesamt|totale|totaal|合計|合计|総計|总计"
    MEAN = r"means?|averages?|avg|mittelwert|moyenne|平均"
    STANDARD_DEVIATION = r"s\.?d|st\.?d?\.? ?dev(iation)?|std|standard deviation"
    OTHER = (
        r"min(imum)?|max(imum)?|median|n|count|s\.?e\.?m?|cv|rsd|var(iance)?|range|\d\d%|q[13]|standard error"
    )


_PATTERNS = {statistic: re.compile(statistic.value) for statistic in Statistic}


def is_summary_label(label: str) -> bool:
    return _parse_label(label) is not None


def drop_summary_rows(file: TableFile, numeric_columns: Sequence[str]) -> TableFile:
    """`file` must have one shard, or be in memory."""
    return file.map_tables(_SummaryRows(file, numeric_columns).drop) if numeric_columns else file


class _Candidate(NamedTuple):
    position: int
    label: str
    statistic: Statistic | None
    values: Floats


class _Moments(NamedTuple):
    """Per column, ignoring missing values."""

    counts: Floats
    sums: Floats
    centered_squares: Floats
    minima: Floats
    maxima: Floats

    @classmethod
    def compute(cls, values: Floats) -> Self:
        counts, sums = np.isfinite(values).sum(axis=0, dtype=float), np.nansum(values, axis=0)
        squares = np.nansum((values - sums / np.maximum(counts, 1)) ** 2, axis=0)
        return cls(
            counts,
            sums,
            squares,
            np.fmin.reduce(values, initial=np.inf),
            np.fmax.reduce(values, initial=-np.inf),
        )

    @property
    def means(self) -> Floats:
        return self.sums / np.maximum(self.counts, 1)

    def merge(self, other: _Moments) -> _Moments:
        counts = self.counts + other.counts
        between = (self.means - other.means) ** 2 * self.counts * other.counts / np.maximum(counts, 1)
        squares = self.centered_squares + other.centered_squares + between
        return _Moments(
            counts,
            self.sums + other.sums,
            squares,
            np.minimum(self.minima, other.minima),
            np.maximum(self.maxima, other.maxima),
        )


@dataclass
class _SummaryRows:
    file: TableFile
    numeric_columns: Sequence[str]

    def drop(self, tables: Iterator[Table]) -> Iterator[Table]:
        start = 0
        for table in tables:
            stop = start + table.n_rows
            if self._find_candidates(table):
                labels = {
                    index - start: label for index, label in self._labels.items() if start <= index < stop
                }
                rows = (RowReference(table.locate_row(row), label) for row, label in sorted(labels.items()))
                is_summary = np.isin(np.arange(table.n_rows), [*labels])
                table = table.drop_rows(is_summary, ExcludedRows.from_rows(ExclusionReason.SUMMARY, rows))
            start = stop
            yield table
            del table

    @cached_property
    def _labels(self) -> dict[int, str]:
        """The label of each summary row, by its index in the file."""
        candidates, n_rows = list[_Candidate](), 0
        with np.errstate(all="ignore"):
            moments = _Moments.compute(np.empty((0, len(self.numeric_columns))))
            for table in self.file.iter_tables(self.file.choose_batch_bytes(sizes.BATCH_BYTES)):
                labels, values = self._find_candidates(table), self._parse_values(table)
                candidates += [
                    _Candidate(n_rows + row, label, _parse_label(label), values[row].copy())
                    for row, label in sorted(labels.items())
                ]
                moments = moments.merge(_Moments.compute(np.delete(values, [*labels], axis=0)))
                n_rows += table.n_rows
            return {row.position: row.label for row in _select_summary_rows(candidates, moments, n_rows)}

    def _parse_values(self, table: Table) -> Floats:
        if table.matrix is not None:
            return np.asarray(to_dense(table.matrix), np.float64)
        return np.array([table.parse_column(name) for name in self.numeric_columns]).T

    def _find_candidates(self, table: Table) -> dict[int, str]:
        """Return the labels of the first and last rows if they name statistics, and of a very large row."""
        text_columns = [column for column in table.columns.values() if pa.types.is_string(column.type)][
            :_SCREENED_COLUMNS
        ]
        if not text_columns or not table.n_rows:
            return {}

        def get_label(row: int) -> str | None:
            cells = [cell for column in text_columns if (cell := column[row].as_py())]
            words = (cell for cell in cells if classify_cell(cell) is CellType.WORD)
            return next(filter(is_summary_label, cells), None) or next(words, None)

        labels: dict[int, str] = {}
        for rows in (range(table.n_rows), range(table.n_rows)[::-1]):
            for row in takewhile(lambda row: is_summary_label(get_label(row) or ""), rows[:_MAX_BLOCK_ROWS]):
                labels[row] = get_label(row) or ""
        if (dominant := self._find_dominant_row(table, labels)) is not None and (
            label := get_label(dominant)
        ):
            labels[dominant] = label
        return labels

    def _find_dominant_row(self, table: Table, ignored_rows: dict[int, str]) -> int | None:
        """Return a row that is about as large as the sum of the batch's others in two or more columns."""
        rows = []
        for name in self.numeric_columns[:: -(-len(self.numeric_columns) // _SCREENED_COLUMNS)]:
            values = table.parse_column(name)
            if ignored_rows or not np.isfinite(total := values.sum()):
                values = np.nan_to_num(values, posinf=0, neginf=0)
                values[[*ignored_rows]] = 0
                total = values.sum()
            row = int(values.argmax() if total >= 0 else values.argmin())
            if values[row] and abs(values[row]) >= 0.9 * abs(total - values[row]):
                rows.append(row)
        return next((row for row in rows if rows.count(row) > 1), None)


def _select_summary_rows(candidates: list[_Candidate], moments: _Moments, n_rows: int) -> list[_Candidate]:
    """`moments` are those of the rows that are no candidates."""

    def compute_moments_without(excluded: Sequence[_Candidate]) -> _Moments:
        positions = {row.position for row in excluded}
        others = (_Moments.compute(row.values[None]) for row in candidates if row.position not in positions)
        return reduce(_Moments.merge, others, moments)

    named = {row.position: row for row in candidates if row.statistic}
    leading, trailing = (
        [named[index] for index in takewhile(named.__contains__, indices)]
        for indices in (range(n_rows), range(n_rows)[::-1])
    )
    # A company called Total may adjoin a row of means, so smaller blocks are tried too.
    blocks = [
        leading[:i] + trailing[:j] for i, j in product(range(len(leading) + 1), range(len(trailing) + 1))
    ]
    blocks = sorted((block for block in blocks if 0 < len(block) <= n_rows - 2), key=len, reverse=True)
    agreements = [
        [_agrees(row, others) for row in block if row.statistic is not Statistic.OTHER]
        for block, others in zip(blocks, map(compute_moments_without, blocks), strict=True)
    ]
    for test in (all, any):
        for block, agreement in zip(blocks, agreements, strict=True):
            if agreement and test(agreement):
                return block
    return [row for row in candidates if _is_sum(row.values, compute_moments_without([row]))][:1]


def _agrees(row: _Candidate, others: _Moments) -> bool:
    """Whether most of the row's values are its statistic. A total may have rates beside its sums."""
    unit, is_compared = _find_rounding_unit(row.values), _find_compared_columns(row.values, others)
    if row.statistic is Statistic.SUM:
        tolerance = unit * (0.5 + np.sqrt(others.counts))
        is_equal = is_compared & _is_close(row.values, others.sums, tolerance)
        n_precise = np.count_nonzero(is_equal & (tolerance < 1e-3 * np.abs(row.values)))
        is_large = np.abs(row.values) > np.maximum(others.maxima, -others.minima)
        if 4 * n_precise >= is_compared.sum() > 0:
            return True
        is_equal &= is_large | _is_close(row.values, others.sums, unit / 2)
    elif row.statistic is Statistic.MEAN:
        is_equal = _is_close(row.values, others.means, unit / 2)
    else:
        deviations = (np.sqrt(others.centered_squares / (others.counts - ddof)) for ddof in (0, 1))
        is_equal = np.logical_or(*(_is_close(row.values, each, unit / 2) for each in deviations))
    return bool(2 * np.count_nonzero(is_equal & is_compared) > is_compared.sum())


def _is_sum(values: Floats, others: _Moments) -> bool:
    """The test for a row with any label. It is strict, since 32,768 is nearly the sum of 1, 2, ... 16,384."""
    unit, is_compared = _find_rounding_unit(values), _find_compared_columns(values, others)
    magnitudes, peaks = np.abs(values), np.maximum(others.maxima, -others.minima)
    rounded_addends = unit * (0.5 + np.sqrt(others.counts))
    tolerance = np.where(
        (magnitudes >= 3 * peaks) & (rounded_addends < 0.01 * magnitudes), rounded_addends, unit / 2
    )
    is_equal = is_compared & _is_close(values, others.sums, tolerance)
    is_evidence = is_equal & (magnitudes > peaks)
    # Among three or four rows of small integers, one can be the sum by chance.
    is_unlikely = others.counts.max() >= 5 or np.prod((tolerance / magnitudes)[is_evidence]) < 1e-4
    is_sum = 2 * is_equal.sum() > is_compared.sum() and is_evidence.sum() > 1
    return bool(is_sum and is_unlikely and others.counts.max() >= _MIN_OTHER_ROWS)


def _find_compared_columns(values: Floats, others: _Moments) -> NDArray[np.bool_]:
    """A constant column, such as a year, agrees with anything."""
    return np.isfinite(values) & (others.minima < others.maxima)


def _find_rounding_unit(values: Floats) -> Floats:
    """Return the value of the last nonzero decimal, and at most 1."""
    unit = np.zeros_like(values)
    for decimals in range(12, -1, -1):
        unit[values.round(decimals) == values] = 10.0**-decimals
    return unit


def _is_close(values: Floats, expected: Floats, tolerance: Floats) -> NDArray[np.bool_]:
    return np.abs(values - expected) <= tolerance + 1e-9 * np.abs(expected)


def _parse_label(label: str) -> Statistic | None:
    text = label.partition("(")[0].strip(" :.*").lower()
    return next((statistic for statistic, pattern in _PATTERNS.items() if pattern.fullmatch(text)), None)
