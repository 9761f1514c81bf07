"""Moments: the weight, mean and scatter of rows, in a form that merges without loss."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from eigenspace.core.backend import Array, DType, double
from eigenspace.core.storage import Stored
from eigenspace.core.threads import borrow_blas_threads

EPS = float(np.finfo(np.float64).eps)
TINY = float(np.finfo(np.float64).tiny)
# Moments give the variance along a direction to a few digits from this value, among standardised columns.
MIN_RESOLVED_VARIANCE = 1e-11
# BLAS leaves smaller products, in multiplications, on one thread.
THREADED_PRODUCT = 100_000
# Rounding alone spreads a column by a fifth of its spacing; the rest is room for the arithmetic that made it.
SPACINGS = 2
# Doubles often pass through text with 15 digits, and through longer arithmetic.
FINEST_RESOLUTION = 32 * EPS
# A column with a value this many spacings from its mean is not constant. One that spans ten spacings has
# a value five away, of which merged moments may know a little less.
MIN_DEVIATION_SPACINGS = 4


def squared(values: Array) -> Array:
    return (values.conj() * values).real if values.dtype.kind == "c" else values * values


def weighted_scatter(weights: Array, points: Array, like: Array) -> Array:
    """Σ wᵢ·xᵢᴴxᵢ over the rows of `points`, or only its diagonal if `like` is one."""
    if like.ndim == 1:
        return weights @ squared(points)
    # This comes between passes, which BLAS's threads would slow by spinning once they are woken.
    with borrow_blas_threads() if len(points) * like.size >= THREADED_PRODUCT else nullcontext():
        # np.dot reaches BLAS for a single point, where matmul does not.
        return np.dot(points.conj().T * weights, points)


@dataclass(frozen=True)
class Moments:
    """Second moments of g groups of rows with p columns, in double precision and in multiples of `unit`."""

    count: Annotated[int, Stored("count")]  # rows of positive weight
    weights: Annotated[Array, Stored("weights", "g")]
    # A mean is shift + offset. One number would round away the small differences between large means.
    shift: Annotated[Array, Stored("shift", "g p")]
    offset: Annotated[Array, Stored("offset", "g p")]
    # about the groups' own means; or (p,), its diagonal alone
    scatter: Annotated[Array, Stored("scatter", "p p")]
    error: Annotated[Array, Stored("error", "p")]  # a bound on the rounding in the scatter's diagonal
    unit: Annotated[Array, Stored("unit", "p")]  # powers of two: 1 unless squares would overflow or underflow
    # the relative spread that storing the numbers may have added
    resolution: Annotated[Array, Stored("resolution", "p")]
    precision: Annotated[str, Stored("precision")]  # the dtype of the data
    # A lower bound on the largest distance of a value from its group's mean. Measured only where it matters.
    max_deviation: Annotated[Array | None, Stored("max_deviation", "p")] = None

    @property
    def dtype(self) -> DType:
        return np.dtype(self.precision)

    @cached_property
    def weight(self) -> float:
        return float(self.weights.sum())

    @property
    def n_rows(self) -> float:
        """For degrees of freedom. A weight counts as that many rows, but no row as less than one."""
        return max(self.weight, self.count)

    @cached_property
    def means(self) -> Array:
        return self.shift + self.offset

    @cached_property
    def diagonal(self) -> Array:
        """The sum of squares of each column."""
        return np.maximum((self.scatter if self.scatter.ndim == 1 else self.scatter.diagonal()).real, 0)

    @cached_property
    def standard_deviations(self) -> Array:
        """Of each column about the groups' means, with the total weight as divisor."""
        return np.sqrt(self.diagonal / (self.weight or 1))

    @cached_property
    def rounding(self) -> Array:
        """The standard deviation that storage may have added to each column.

        For a column that is known to vary, it is at most half of the column's own.
        """
        rounding = self.resolution * np.sqrt(self._squares_about_zero() / (self.weight or 1))
        limit = self.standard_deviations / 2
        if (rounding <= limit).all():
            return rounding
        is_varying = self.known_deviations >= self.min_deviations
        return np.where(is_varying, np.minimum(rounding, limit), rounding)

    @cached_property
    def known_deviations(self) -> Array:
        """The best lower bound on each column's largest distance from a group's mean."""
        return np.maximum(self.standard_deviations, 0 if self.max_deviation is None else self.max_deviation)

    @property
    def min_deviations(self) -> Array:
        """The distance from the mean that shows each column not to be constant."""
        eps = np.where(self.resolution > FINEST_RESOLUTION, self.resolution / SPACINGS, EPS)
        magnitudes = np.abs(self.means).max(axis=0) + self.known_deviations
        return MIN_DEVIATION_SPACINGS * np.ldexp(eps, np.frexp(magnitudes)[1] - 1)

    def _squares_about_zero(self) -> Array:
        return self.diagonal + self.weights @ squared(self.means)

    def merge(self, other: Moments) -> Moments:
        """The moments of both sets of rows (Chan, Golub and LeVeque 1979)."""
        first, second = self, other
        if not np.array_equal(first.unit, second.unit):
            # A column of zeros has no size, and must not impose its unit on tiny values.
            unit = np.maximum(*(m.unit * (m._squares_about_zero() > 0) for m in (first, second)))
            first, second = (m._in_units(np.where(unit > 0, unit, 1.0)) for m in (first, second))
        weights = first.weights + second.weights
        share = second.weights / np.where(weights > 0, weights, 1)
        # The heavier side keeps its shift, so a side without weight changes nothing.
        shift = np.where((share > 0.5)[:, None], second.shift, first.shift)
        offsets = [(m.shift - shift) + m.offset for m in (first, second)]
        gap = offsets[1] - offsets[0]
        scatter = weighted_scatter(first.weights * share, gap, first.scatter)
        scatter += first.scatter
        scatter += second.scatter
        error = first.error + second.error + 4 * EPS * (first.weights * share) @ squared(gap)
        # The lighter side's mean lies this far from the new one.
        distances = np.abs(gap) * (np.maximum(share, 1 - share) * (first.weights * share > 0))[:, None]
        return Moments(
            first.count + second.count,
            weights,
            shift,
            (1 - share)[:, None] * offsets[0] + share[:, None] * offsets[1],
            scatter,
            np.hypot(error, EPS * first.diagonal),
            first.unit,
            np.maximum(first.resolution, second.resolution),
            np.promote_types(first.dtype, second.dtype).name,
            np.maximum(np.maximum(first.known_deviations, second.known_deviations), distances.max(axis=0)),
        )

    def _in_units(self, unit: Array) -> Moments:
        ratio = np.minimum(self.unit, unit) / unit
        ratios = ratio**2 if self.scatter.ndim == 1 else np.outer(ratio, ratio)
        return replace(
            self,
            shift=self.shift * ratio,
            offset=self.offset * ratio,
            scatter=self.scatter * ratios,
            error=self.error * ratio**2,
            unit=unit,
            max_deviation=self.known_deviations * ratio,
        )

    def columns(self, span: slice) -> Moments:
        return Moments(
            self.count,
            self.weights,
            self.shift[:, span],
            self.offset[:, span],
            self.scatter[(span,) * self.scatter.ndim],
            self.error[span],
            self.unit[span],
            self.resolution[span],
            self.precision,
            None if self.max_deviation is None else self.max_deviation[span],
        )

    def mapped(self, matrix: Array) -> Moments:
        """The moments of the rows times a real matrix."""
        matrix, width = matrix * self.unit[:, None], matrix.shape[1]
        return replace(
            self,
            shift=self.shift @ matrix,
            offset=self.offset @ matrix,
            scatter=matrix.T @ self.scatter @ matrix,
            error=self.error @ matrix**2,
            unit=np.ones(width),
            resolution=np.full(width, self.resolution.max()),
            max_deviation=None,
        )

    def regrouped(self, places: Array, n_groups: int) -> Moments:
        """The same groups at other places, among empty ones."""

        def placed(values: Array) -> Array:
            spread_out = np.zeros((n_groups, *values.shape[1:]), values.dtype)
            spread_out[places] = values
            return spread_out

        return replace(
            self, weights=placed(self.weights), shift=placed(self.shift), offset=placed(self.offset)
        )

    def gaps(self, shares: Array) -> Array:
        """Each group's mean, less the average of the means in these shares."""
        offsets = (self.shift - self.shift[shares.argmax()]) + self.offset
        return offsets - shares @ offsets

    def pooled(self) -> Moments:
        """All the groups as one."""
        gaps, heaviest = self.gaps(self.weights / self.weight), [self.weights.argmax()]
        return self._about(self.shift[heaviest], self.offset[heaviest] - gaps[heaviest], gaps)

    def about_zero(self) -> Moments:
        """The moments of the same rows if their mean is taken to be zero."""
        zero = np.zeros((1, len(self.unit)), double(self.dtype))
        return self._about(zero, zero, self.means)

    def _about(self, shift: Array, offset: Array, gaps: Array) -> Moments:
        return replace(
            self,
            weights=self.weights.sum(keepdims=True),
            shift=shift,
            offset=offset,
            scatter=self.scatter + weighted_scatter(self.weights, gaps, self.scatter),
            error=self.error + 4 * EPS * self.weights @ squared(gaps),
            max_deviation=np.maximum(self.known_deviations, np.abs(gaps[self.weights > 0]).max(axis=0)),
        )
