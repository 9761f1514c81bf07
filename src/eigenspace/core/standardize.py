"""How the columns are centred and scaled before they are decomposed."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.limits import check_count
from eigenspace.core.moments import Moments, squared
from eigenspace.core.projection import Projection, Regression
from eigenspace.core.rank import matrix_rounding

# Weights that were meant to sum to ddof miss it by rounding, even in single precision.
SMALLEST_DIVISOR = 1e-5
# Between two views wider than this, the matrix of coefficients is formed only when it is asked for.
WIDEST_COEF = 1000


@dataclass(frozen=True)
class Standardization:
    """The matrix A = √(w / divisor) · (X − center) / (scale · magnitude), whose AᴴA is decomposed.

    Dividing by `magnitude` makes its trace 1, so that variances are shares and nothing overflows.
    """

    moments: Moments  # about the centre, or about each group's mean
    centered: bool
    divisor: float
    scale: Array  # (p,)
    magnitude: float  # the square root of the total variance
    factor: Array  # (p,), from the moments' units to A's; 0 for a constant column
    rounding: Array  # (p,), of A's columns, for the rank rule

    @property
    def center(self) -> Array:
        return self.moments.means[0] * self.moments.unit

    @property
    def size(self) -> int:
        """The most components that can be asked for. A weight counts as that many rows."""
        return int(min(len(self.scale), self.moments.n_rows))

    @cached_property
    def rank_bound(self) -> int:
        means = self.centered * int(np.count_nonzero(self.moments.weights))
        return min(int(np.count_nonzero(self.factor)), self.moments.count - means)

    @property
    def spreads(self) -> Array:
        """Of A's columns."""
        return np.sqrt(self.moments.diagonal / self.divisor) * self.factor

    def deviations(self, values: Array) -> Array:
        """Rows of X as rows of A, but for their multiplier √(w / divisor)."""
        moments = self.moments
        values = values / moments.unit
        values -= moments.shift
        values -= moments.offset
        values *= self.factor
        return values

    def check_count(self, count: int | None) -> None:
        check_count(count, self.size, len(self.scale))

    def projection(self, basis: Array, loadings: Array | None = None) -> Projection:
        """On directions (k, p) among the scaled columns."""
        back = None if loadings is None else loadings.T
        return Projection(self.center, self.scale, basis.conj().T, np.ones(len(basis)), loadings=back)

    def regression(self, y: Standardization, directions: Array, slopes: Array) -> Regression:
        """Through the scores on `directions` (k, p), with `slopes` (k, q). Both are among scaled columns."""
        there, back = (directions / self.scale).T, slopes * y.scale
        coef = back.T @ there.T if min(len(self.scale), len(y.scale)) <= WIDEST_COEF else None
        return Regression(self.center, there, back, y.center, y.center - self.center @ there @ back, coef)

    def remeasured(self, moments: Moments) -> Standardization:
        """The same scaling with other moments of the same columns."""
        factor = self.factor * (moments.unit / self.moments.unit)
        return replace(self, moments=moments if self.centered else moments.about_zero(), factor=factor)

    def covariance(self) -> Array:
        """AᴴA."""
        factor = self.factor / sqrt(self.divisor)
        covariance = self.moments.scatter * factor
        covariance *= factor[:, None]
        return covariance

    def covariance_error(self) -> Array:
        """A bound on the rounding in its diagonal."""
        return self.moments.error / self.divisor * self.factor**2


def standardize(moments: Moments, *, center: bool, scale: bool | Array, ddof: float) -> Standardization:
    """`scale` says whether to divide by the standard deviations, or gives other divisors."""
    divisor = _divisor(moments, center, ddof)
    if not center:
        moments = moments.about_zero()
    unit, rounding = moments.unit, moments.rounding * sqrt(moments.weight / divisor)
    spread = np.sqrt(moments.diagonal / divisor)
    varies = spread > rounding
    scales = np.where(varies & scale, spread * unit, 1.0) if isinstance(scale, bool) else scale
    # In two steps, since the squares of the spreads may overflow.
    spreads = varies * spread * unit / scales
    largest = float(spreads.max()) or 1.0
    spreads /= largest
    # A long dot product would wake BLAS's threads between two passes.
    magnitude = largest * sqrt(squared(spreads).sum()) or 1.0
    factor = varies * unit / scales / magnitude
    rounding = matrix_rounding(rounding * factor, spread * factor, moments.count)
    return Standardization(moments, center, divisor, scales, magnitude, factor, rounding)


def _divisor(moments: Moments, center: bool, ddof: float) -> float:
    if moments.count == 0:
        raise ValueError("every weight is zero; at least one row must have a positive weight")
    if moments.count == 1 and moments.weight <= max(ddof, center):
        raise ValueError("the data has 1 sample (row), which has no variance; at least 2 are needed")
    divisor = moments.weight - ddof
    if divisor <= SMALLEST_DIVISOR * moments.weight:
        raise ValueError(
            f"the rows have a total weight of {moments.weight:g}, so with `ddof={ddof:g}` the divisor of the "
            "variance is not positive; weights count as repeated rows, so scale them up or, in PCA and "
            "whitening, pass `ddof=0`"
        )
    return divisor
