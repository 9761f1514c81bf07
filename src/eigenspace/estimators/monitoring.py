"""The diagnostics of rows that PCA and PLS share."""

from typing import Any

from eigenspace.core.backend import Native
from eigenspace.core.rows import Rows
from eigenspace.estimators import parameters
from eigenspace.estimators.lazy import by_blocks
from eigenspace.methods.control import Monitor
from eigenspace.methods.control_limits import ControlLimits


class Monitoring:
    """All of these are in scaled units where the model scales."""

    @property
    def _monitor(self) -> Monitor:
        raise NotImplementedError

    def _rows_to_judge(self, X: Any) -> Rows:
        raise NotImplementedError

    @by_blocks
    def hotelling_t2(self, X: Any) -> Native:
        """(n,) T²: each row's squared Mahalanobis distance from the centre, within the components."""
        return self._monitor.t2(self._rows_to_judge(X))

    @by_blocks
    def t2_contributions(self, X: Any) -> Native:
        """(n, p) Each column's part in T². A row of them sums to it; some may be negative."""
        return self._monitor.t2_contributions(self._rows_to_judge(X))

    @by_blocks
    def reconstruction_error(self, X: Any) -> Native:
        """(n,) Q: each row's squared distance from its reconstruction."""
        return self._monitor.projection.residual_lengths(self._rows_to_judge(X), power=2)

    @by_blocks
    def residuals(self, X: Any) -> Native:
        """(n, p) Each row less its reconstruction. Their squares are each column's part in Q."""
        return self._monitor.projection.residuals(self._rows_to_judge(X))

    def control_limits(self, alpha: float = 0.05, *, training: bool = False) -> ControlLimits:
        """The limits for T² and Q that an ordinary new row exceeds with probability alpha, each.

        With `training`, they are the lower limits for the rows that the model was fitted to.
        The limit for Q is None if the components leave no residual.
        """
        alpha = parameters.number("alpha", alpha, 0, 1, strict=True)
        return self._monitor.limits(alpha, training=parameters.flag("training", training))
