"""Rows held against the control limits of a PCA or a PLS regression."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eigenspace.core.threads import pieces
from eigenspace.io.dataset import Dataset
from eigenspace.io.messages import format_count
from eigenspace.io.output import Output
from eigenspace.methods.exceedance import compute_exceedance_p_value
from eigenspace.report.account import Account, carried_with
from eigenspace.report.page import percent

ALPHA = 0.05
STATISTICS = ("T²", "Q")
# Contributions are dense, so they are worked out for this many cells at a time.
_CELLS_PER_BLOCK = 2_000_000
# A count of rows beyond the limits is more than chance if chance reaches it this seldom.
_SURPRISING = 0.01
# Three moments understate the far tail of Q up to this many times, in simulation.
_TAIL_MARGIN = 10
# With few training rows, a far limit for new rows may also be too low by this factor.
_PREDICTION_MARGIN = 1.5


@dataclass(frozen=True)
class Exceedances:
    """Counts of rows: all, and those over each limit."""

    n_rows: int = 0
    t2: int = 0
    q: int = 0
    either: int = 0
    peaks: tuple[float, float] = (0, 0)
    """The largest T² and Q."""

    def merge(self, other: Exceedances) -> Exceedances:
        counts = self.n_rows + other.n_rows, self.t2 + other.t2, self.q + other.q, self.either + other.either
        return Exceedances(*counts, (max(self.peaks[0], other.peaks[0]), max(self.peaks[1], other.peaks[1])))


class Control:
    """Each of the two limits is exceeded by the share `alpha` of ordinary new rows, or of `training` rows."""

    def __init__(self, account: Account, alpha: float = ALPHA, *, training: bool = False) -> None:
        self.account, self.model, self.alpha, self.training = account, account.model, alpha, training
        t2, q = self.model.control_limits(alpha, training=training)
        self.has_q = q is not None
        self.limits = np.array([t2, q if self.has_q else np.inf])

    def distances(self, data: Dataset) -> NDArray[Any]:
        """(n, 2) T² and Q."""
        applied = self.account.applied
        return np.c_[applied("hotelling_t2", data), applied("reconstruction_error", data)]

    def excesses(self, distances: NDArray[Any]) -> NDArray[Any]:
        """(n, 2) T² and Q as multiples of their limits."""
        is_usable = (self.limits > 0) & (self.limits < np.inf)
        return np.divide(distances, self.limits, out=np.zeros(distances.shape), where=is_usable)

    def checks(self, data: Dataset) -> Output:
        """Whether each row is over each limit, the column with the largest part in each, then T² and Q."""
        distances = self.distances(data)
        is_over, (t2_column, q_column) = distances > self.limits, self._top_columns(data)
        # Without a limit, Q is rounding error, and no column is to blame for that.
        added = {
            "t2_over_limit": is_over[:, 0],
            "q_over_limit": is_over[:, 1] if self.has_q else pa.nulls(data.n_rows, pa.bool_()),
            "t2_top_column": t2_column,
            "q_top_column": q_column if self.has_q else pa.nulls(data.n_rows, pa.string()),
        }
        return Output(distances, ["t2", "q"], carried_with(data.passthrough_columns, added))

    def flagged(self, data: Dataset, predictions: Output) -> Output:
        """The predictions, with a last carried column that says which rows are over a limit."""
        is_outside = (self.distances(data) > self.limits).any(axis=1)
        return replace(
            predictions,
            passthrough_columns=carried_with(
                predictions.passthrough_columns, {"outside_calibration": is_outside}
            ),
        )

    def count(self, distances: NDArray[Any]) -> Exceedances:
        is_over = distances > self.limits
        t2, q = map(int, is_over.sum(axis=0))
        return Exceedances(
            len(is_over), t2, q, int(is_over.any(axis=1).sum()), tuple(distances.max(axis=0, initial=0))
        )

    def has_strays(self, over: Exceedances) -> bool:
        """Whether a row is further out than chance would put any of this many (Bonferroni's bound)."""
        alpha = _SURPRISING / (len(STATISTICS) * over.n_rows * _TAIL_MARGIN)
        far = Control(self.account, alpha, training=self.training)
        return bool((np.array(over.peaks) > far.limits * (1 if self.training else _PREDICTION_MARGIN)).any())

    def count_sentence(self, over: Exceedances) -> str:
        rows, (t2, q) = some_rows(over.either, over.n_rows), self.limits
        if not self.has_q:
            return f"{rows} over the T² limit of {t2:.4g}."
        if not over.either:
            return f"{rows} over the limits, T² = {t2:.4g} and Q = {q:.4g}."
        return f"{rows} over a limit: {over.t2:,} over T² = {t2:.4g}, and {over.q:,} over Q = {q:.4g}."

    def chance_sentence(self, count: int, n_rows: int) -> str:
        # T² and Q are independent in normal data.
        rate = 1 - (1 - self.alpha) ** (1 + self.has_q)
        usual = f"limits at {100 * self.alpha:.4g}% flag about {percent(rate)} of ordinary rows"
        residual_dof = np.inf if self.training else self.model._monitor.residual_dof
        if compute_exceedance_p_value(count, n_rows, rate, residual_dof) < _SURPRISING:
            return f"That is more than chance explains: {usual}."
        return f"Chance can explain that many: {usual}." if count else f"By chance, {usual}."

    def note_without_q(self) -> str:
        if self.model.n_components_ >= len(self.account.features):
            meaning = "T² is the whole Mahalanobis distance"
        else:
            meaning = "a Q above rounding error is a direction in which no training row varied"
        return (
            f"note: the model keeps every component, so Q has no limit and {meaning}. To tell extreme rows "
            "from those that break the pattern, refit with a smaller `n_components`."
        )

    def _top_columns(self, data: Dataset) -> list[pa.Array]:
        tops = np.zeros((2, data.n_rows), np.intp)
        for span in pieces(slice(0, data.n_rows), max(_CELLS_PER_BLOCK // len(data.features), 1)):
            rows = replace(data, values=data.values[span])
            tops[0, span] = self.account.applied("t2_contributions", rows).argmax(axis=1)
            if self.has_q:
                tops[1, span] = np.abs(self.account.applied("residuals", rows)).argmax(axis=1)
        return [pa.array(self.account.features).take(top) for top in tops]


def some_rows(count: int, n_rows: int) -> str:
    """As in "3 of 150 rows are"."""
    return (
        f"{f'{count:,}' if count else 'None'} of {format_count(n_rows, 'row')} {'are' if count > 1 else 'is'}"
    )
