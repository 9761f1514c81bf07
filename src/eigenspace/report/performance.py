"""How well predictions agree with what was observed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from eigenspace.core.folds import Merges
from eigenspace.io.messages import escape_control_characters
from eigenspace.report.page import Table, percent

# Characters for the names above a confusion matrix. Past this the classes are numbered.
_HEADER_WIDTH = 50


def merged[Mergeable: Merges](so_far: Mergeable | None, new: Mergeable) -> Mergeable:
    return new if so_far is None else so_far.merge(new)


@dataclass(frozen=True)
class Errors:
    """One entry per response. It holds roots of mean squares, which unlike the squares cannot overflow."""

    weight: float
    rmse: NDArray[Any]
    bias: NDArray[Any]
    mean: NDArray[Any]
    """Of what was observed, as are the rest."""
    spread: NDArray[Any]
    lowest: NDArray[Any]
    highest: NDArray[Any]

    @classmethod
    def of(
        cls, observed: NDArray[Any], predicted: NDArray[Any], weights: NDArray[Any] | None = None
    ) -> Errors:
        weights = np.ones(len(observed)) if weights is None else weights
        observed, total = observed.astype(float), float(weights.sum())
        shares, residuals = weights / (total or 1), predicted - observed
        mean, ends = shares @ observed, (observed.min(axis=0), observed.max(axis=0))
        return cls(
            total, _rms(residuals, shares), shares @ residuals, mean, _rms(observed - mean, shares), *ends
        )

    def merge(self, other: Errors) -> Errors:
        total = self.weight + other.weight
        shares = np.array([self.weight, other.weight]) / (total or 1)
        spreads = np.array([self.spread, other.spread, other.mean - self.mean])
        return Errors(
            total,
            _rms(np.array([self.rmse, other.rmse]), shares),
            shares @ np.array([self.bias, other.bias]),
            shares @ np.array([self.mean, other.mean]),
            _rms(spreads, np.append(shares, shares.prod())),
            np.minimum(self.lowest, other.lowest),
            np.maximum(self.highest, other.highest),
        )

    @property
    def r2(self) -> NDArray[Any]:
        """It compares with the variance of these same rows, and is NaN without any."""
        with np.errstate(all="ignore"):
            return np.where(self.highest > self.lowest, 1 - (self.rmse / self.spread) ** 2, np.nan)


def _rms(values: NDArray[Any], shares: NDArray[Any]) -> NDArray[Any]:
    unit = np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)
    return np.asarray(np.sqrt(shares @ (values / unit) ** 2) * unit)


def r2_text(value: float) -> str:
    return "undefined" if np.isnan(value) else f"{value:z.4f}"


@dataclass(frozen=True)
class Confusion:
    classes: list[str]
    counts: csr_array
    """A row for each observed class, and a column for each predicted one. Sparse, as classes may be many."""

    @classmethod
    def of(
        cls,
        classes: NDArray[Any],
        observed: NDArray[Any],
        predicted: NDArray[Any],
        weights: NDArray[Any] | None,
    ) -> Confusion:
        size, known = len(classes), np.isin(observed, classes)
        cells = np.searchsorted(classes, observed[known]), np.searchsorted(classes, predicted[known])
        weights = np.ones(len(observed), int) if weights is None else weights
        return cls([str(name) for name in classes], csr_array((weights[known], cells), shape=(size, size)))

    def merge(self, other: Confusion) -> Confusion:
        return Confusion(self.classes, self.counts + other.counts)

    @property
    def accuracy(self) -> float:
        return float(self.counts.trace() / self.counts.sum())

    def score(self) -> str:
        return f"{percent(self.accuracy)} ({self.counts.trace():,.10g} of {self.counts.sum():,.10g})"

    def table(self, title: str, most_rows: int) -> Table:
        with np.errstate(invalid="ignore"):
            recalls = np.nan_to_num(self.counts.diagonal() / self.counts.sum(axis=1))
        if len(self.classes) > most_rows:
            return self._hardest_classes(title, recalls, most_rows)
        names: Sequence[str] = self.classes
        header = self.classes
        if sum(len(name) + 2 for name in header) > _HEADER_WIDTH:
            header = [str(number) for number in range(1, len(names) + 1)]
            names = [f"{number} {name}" for number, name in zip(header, names, strict=True)]
        rows = [
            [name, *(f"{count:.6g}" for count in counts), percent(recall)]
            for name, counts, recall in zip(names, self.counts.toarray(), recalls, strict=True)
        ]
        return Table(
            title, ["", *header, "Correct"], rows, "Rows are observed classes, columns predicted ones."
        )

    def _hardest_classes(self, title: str, recalls: NDArray[Any], count: int) -> Table:
        indices = np.argsort(recalls, kind="stable")[:count]
        mistakes = self.counts[indices].toarray()
        totals = mistakes.sum(axis=1)
        mistakes[np.arange(len(indices)), indices] = 0
        rows = [
            [
                self.classes[i],
                f"{total:.6g}",
                percent(recalls[i]),
                escape_control_characters(self.classes[errors.argmax()], 24) if errors.any() else "",
            ]
            for i, total, errors in zip(indices, totals, mistakes, strict=True)
        ]
        caption = f"The {count} of {len(self.classes):,} classes that are missed most often."
        return Table(title, ["", "Rows", "Correct", "Taken for"], rows, caption)
