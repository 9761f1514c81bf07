"""The residuals of some training rows, for what the eigenvalues do not tell about the distribution of Q."""

from dataclasses import dataclass, replace

import numpy as np

from eigenspace.core.backend import Array, self_product
from eigenspace.core.projection import Projection, reciprocal
from eigenspace.core.remainder import Remainder, Tail, compute_unbiasing_factors
from eigenspace.core.rows import Rows
from eigenspace.core.standardize import Standardization
from eigenspace.core.threads import pieces

# An eighth of the rows within these bounds gives the variance of Q to about 10%, and does not slow the fit.
MIN_ROWS, MAX_ROWS = 256, 1000
# Very wide data gives fewer rows, but at least one group.
MAX_ENTRIES = 2_000_000
# So few entries are quicker to use than to sample.
UNSAMPLED_ENTRIES = 50_000
# Residuals are multiplied with each other only within groups of this many rows.
GROUP_ROWS = 64
# A share of the variance below this many roundings has lost its digits to cancellation.
CANCELLED = 1000
# Up to this many rows, and rows per column, the Q limit allows for residuals that are not normal.
MAX_CALIBRATED_ROWS, MAX_CALIBRATED_ROWS_PER_COLUMN = 2000, 10


@dataclass(frozen=True)
class ResidualSample:
    products: Array  # (s, GROUP_ROWS), of each residual with those of its group, over the total variance
    q: Array  # (s,), of each residual with itself
    scores: Array  # (s, k), of unit variance
    weights: Array  # (s,), positive

    @classmethod
    def from_rows(
        cls, rows: Rows, projection: Projection, deviations: Array, total_deviation: float
    ) -> ResidualSample:
        """`deviations` (k,) are those of the scores, and `total_deviation` that of the scaled columns.

        Columns of `rows` beyond those of the projection, such as responses, are ignored.
        """
        n, p = rows.counted().shape[0], len(projection.center)
        size = max(min(max(n // 8, MIN_ROWS), MAX_ROWS, MAX_ENTRIES // p), GROUP_ROWS)
        rows = rows.at_most(n if n * p <= UNSAMPLED_ENTRIES else size)
        if rows.weights is not None:
            rows = rows.select(np.flatnonzero(rows.weights))
        size, factor = rows.shape[0], 1 / projection.scale / total_deviation
        dtype = np.result_type(projection.center, float)
        products, scores = np.zeros((size, GROUP_ROWS), dtype), np.zeros((size, len(deviations)), dtype)
        loadings = (projection.basis if projection.loadings is None else projection.loadings).conj().T
        for span in pieces(slice(0, size), GROUP_ROWS):
            residuals = rows.matrix.rows(span).to_numpy()[:, :p] - projection.center
            residuals *= factor
            scores[span] = residuals @ projection.basis
            residuals -= np.dot(scores[span], loadings)
            products[span, : len(residuals)] = self_product(residuals.T).conj()
        index = np.arange(size)
        return cls(
            products,
            products[index, index % GROUP_ROWS].real,
            scores * reciprocal(deviations / total_deviation),
            np.ones(size) if rows.weights is None else rows.weights,
        )

    def estimate_tail(self, total: float, standard: Standardization) -> Tail:
        """Return the sums of the eigenvalues left out, whose `total` is known unless it has cancelled."""
        moments, size = standard.moments, len(self.q)
        if size == moments.count <= GROUP_ROWS:
            roots = np.sqrt(self.weights / standard.divisor)
            return Tail.from_matrix(self.products[:, :size] * roots * roots[:, None])
        n, dof = moments.n_rows, moments.n_rows - standard.centered
        # From variances with the model's divisor to means over the rows.
        to_mean = standard.divisor / moments.weight
        if size and total < CANCELLED * float(np.finfo(moments.dtype).eps):
            total = float(np.average(self.q, weights=self.weights)) / to_mean
        residual_dof = float(dof - np.count_nonzero(self.scores.any(axis=0)))
        if not size or residual_dof < 1 or total <= 0:
            return Tail(total, total**2, total**3)
        # Products of distinct rows' residuals, less their expected values, have no bias from sampling.
        mean, sums, counts = total * to_mean * n / residual_dof, np.zeros(2), np.zeros(2)
        for span in pieces(slice(0, size), GROUP_ROWS):
            scores, roots = self.scores[span], np.sqrt(self.weights[span] / self.weights.max())
            hat = (standard.centered + scores @ scores.conj().T / to_mean) / n
            pair_weights = np.outer(roots, roots) * (1 - np.eye(len(roots)))
            sums += _compute_power_traces((self.products[span, : len(roots)] / mean + hat) * pair_weights)
            counts += _compute_power_traces(pair_weights)
        # From the population's sums of squares and cubes to the central sums of a sample's eigenvalues.
        population_sums = sums * reciprocal(counts) * (dof / residual_dof) ** np.array([2, 3])
        second, third = population_sums / compute_unbiasing_factors(residual_dof)
        squares, cubes = second + 1 / residual_dof, third + 3 * second / residual_dof + residual_dof**-2
        return Tail(total, total**2 * squares, total**3 * cubes)

    def attach_to(self, remainder: Remainder) -> Remainder:
        t2 = np.vecdot(self.scores, self.scores).real
        return replace(remainder, row_statistics=np.array([self.q, t2, self.weights]))


def needs_row_statistics(n_rows: float, n_columns: int) -> bool:
    """Whether the rows are so few that the Q limit allows for residuals that are not normal."""
    return 1 < n_rows <= MAX_CALIBRATED_ROWS and n_rows < MAX_CALIBRATED_ROWS_PER_COLUMN * n_columns


def _compute_power_traces(matrix: Array) -> Array:
    """Return tr M² and tr M³."""
    return np.array([np.vdot(matrix, matrix).real, np.vdot(matrix, matrix @ matrix).real])
