"""Which rows are odd, and why: Hotelling's T² within the components, and Q outside them."""

from dataclasses import dataclass

import numpy as np

from eigenspace.core.backend import Array, Native
from eigenspace.core.moments import squared
from eigenspace.core.projection import Projection, reciprocal
from eigenspace.core.remainder import Remainder
from eigenspace.core.rows import Rows
from eigenspace.methods.control_limits import (
    ControlLimits,
    compute_prediction_limits,
    compute_training_limits,
)


@dataclass(frozen=True)
class Monitor:
    """k uncorrelated scores of scaled columns, and what they leave out."""

    projection: Projection  # its gain is not used
    spreads: Array  # (k,), of the scores
    total_spread: float
    remainder: Remainder
    is_principal: bool = False  # whether the axes were chosen for their variance

    @property
    def residual_dof(self) -> float:
        return self.remainder.get_residual_dof(int(np.count_nonzero(self.spreads)))

    def t2(self, rows: Rows) -> Native:
        """Σ t²/λ over the components that are not null."""
        gain = reciprocal(self.spreads)
        return self.projection.reduce_scores(rows, lambda scores: squared(scores * gain) @ np.ones(len(gain)))

    def t2_contributions(self, rows: Rows) -> Native:
        """(n, p) Each column's term in T², which may be negative."""
        gain = reciprocal(self.spreads)
        weighted = self.projection.basis * gain

        def terms(scaled: Array, scores: Array) -> Array:
            return (scaled * ((scores * gain).conj() @ weighted.T)).real

        return self.projection.map_scaled(rows, terms, rows.shape[1])

    def limits(self, alpha: float, *, training: bool) -> ControlLimits:
        """The values that a new row, or a `training` row, exceeds with probability alpha."""
        remainder, k = self.remainder, int(np.count_nonzero(self.spreads))
        if training:
            t2, q = compute_training_limits(remainder, k, alpha)
        else:
            t2, q = compute_prediction_limits(
                remainder,
                self._compute_axis_variances(k),
                alpha,
                is_principal=self.is_principal,
                unique_ratio=self._compute_unique_ratio(),
            )
        q = None if q is None else float(q * remainder.unbiasing) * self.total_spread * self.total_spread
        return ControlLimits(float(t2 * remainder.unbiasing), q)

    def _compute_axis_variances(self, k: int) -> Array:
        """Return the shares of the variance along the principal axes within the span of the k components."""
        deviations = self.spreads[:k] / self.total_spread
        if self.is_principal:
            return deviations**2
        return np.linalg.svdvals(self.projection.basis[:, :k] / deviations) ** -2

    def _compute_unique_ratio(self) -> float:
        """Return the share of a column's variance that is left out, weighted by itself; 0 if unscaled."""
        projection, column_shares = self.projection, self.remainder.column_shares
        if (projection.scale == 1).all():
            return 0.0
        loadings = projection.basis if projection.loadings is None else projection.loadings
        explained = squared(loadings) @ (self.spreads / self.total_spread) ** 2
        ratios = np.maximum(column_shares - explained, 0) * reciprocal(column_shares)
        return float(ratios @ ratios / (ratios.sum() or 1))
