"""Partial least squares regression: the NIPALS result, from covariances alone.

Dayal and MacGregor (1997), Improved PLS algorithms.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Annotated, NamedTuple

import numpy as np

from eigenspace.core.backend import Array, as_matrix
from eigenspace.core.errors import UnresolvedMomentsError
from eigenspace.core.moments import FINEST_RESOLUTION, MIN_RESOLVED_VARIANCE, TINY
from eigenspace.core.projection import Projection, Regression, reciprocal
from eigenspace.core.remainder import Remainder, Tail
from eigenspace.core.residual_sample import ResidualSample, needs_row_statistics
from eigenspace.core.rows import Rows
from eigenspace.core.signs import signs
from eigenspace.core.storage import Stored
from eigenspace.core.threads import own_threads
from eigenspace.core.views import (
    MIN_UNREFINED_VARIANCE,
    Covariances,
    ViewMoments,
    ViewRows,
    Views,
    covariances,
    takes_passes,
)


class Factors(NamedTuple):
    """k components of each of f problems, in standardised units. Those past the rank are zero."""

    weights: Array  # (f, k, p), unit directions in the deflated X
    rotations: Array  # (f, k, p), which give the scores from X itself
    x_loadings: Array  # (f, k, p)
    y_loadings: Array  # (f, k, q)
    variances: Array  # (f, k), of the scores


def kernel_pls(
    cross: Array, times: Callable[[Array], Array], count: int, spreads: Array, noise: Array
) -> Factors:
    """Solve f problems in step, so that their products with XᵀX can be one matrix product.

    `cross` (f, q, p) is YᵀX, and `times` takes one vector (f, p) for each problem. The `spreads` of X's
    columns, and the variance that rounding gives them, the `noise`, are (f, p) or (p,).
    """
    f, q, p = cross.shape
    weights, rotations, x_loadings = (np.zeros((f, count, p)) for _ in range(3))
    y_loadings, variances = np.zeros((f, count, q)), np.zeros((f, count))
    cross, is_live, least = cross.copy(), np.ones(f, bool), FINEST_RESOLUTION * spreads
    for a in range(count):
        w = _strongest_direction(cross)
        # In exact arithmetic this removes nothing. It keeps used directions from coming back as rounding.
        w = w - _mix(weights[:, :a], weights[:, :a], w)
        is_live &= (np.abs(w) > least).any(axis=1)
        w *= (is_live / np.sqrt(np.vecdot(w, w) + TINY))[:, None]
        r = w - _mix(rotations[:, :a], x_loadings[:, :a], w)
        image = times(r)
        # The scores are uncorrelated, so this removes only rounding, which a dominant direction magnifies.
        image = image - _mix(x_loadings[:, :a], rotations[:, :a], image)
        variance = np.vecdot(image, r)
        is_live &= variance > np.vecdot(r * r, noise)
        if not is_live.all():
            w[~is_live] = r[~is_live] = variance[~is_live] = 0
            if not is_live.any():
                break
        inverse = (is_live / (variance + TINY))[:, None]
        weights[:, a], rotations[:, a], variances[:, a] = w, r, variance
        x_loadings[:, a], y_loadings[:, a] = image * inverse, np.vecdot(cross, r[:, None]) * inverse
        cross -= y_loadings[:, a, :, None] * image[:, None]
    return Factors(weights, rotations, x_loadings, y_loadings, variances)


def _strongest_direction(cross: Array) -> Array:
    """The leading right singular vector of each matrix, times its singular value."""
    if cross.shape[1] == 1:
        return cross[:, 0]
    if cross.shape[1] > cross.shape[2]:
        cross = np.linalg.qr(cross).R
    return (np.linalg.eigh(cross @ cross.mT)[1][:, None, :, -1] @ cross)[:, 0]


def _mix(vectors: Array, probes: Array, w: Array) -> Array:
    """Σⱼ (probeⱼ · w) vectorⱼ for each problem."""
    return np.vecmat(np.matvec(probes, w), vectors)


@dataclass(frozen=True)
class Calibration:
    projection: Annotated[Projection, Stored("")]  # its basis is the rotations
    y_projection: Annotated[Projection, Stored("y.")]
    regression: Annotated[Regression, Stored("")]
    weights: Annotated[Array, Stored("weights", "p k")]
    x_shares: Annotated[Array, Stored("x_shares", "k")]
    y_shares: Annotated[Array, Stored("y_shares", "k")]
    spreads: Annotated[Array, Stored("spreads", "k")]  # of the scores
    total_spread: Annotated[float, Stored("total_spread")]  # of the scaled X
    remainder: Annotated[Remainder, Stored("remainder.")]
    rmse: Annotated[Array, Stored("rmse", "q")]  # on the training rows
    n_samples: Annotated[int, Stored("n_samples")]

    @property
    def vip(self) -> Array:
        """Each column's weights, averaged by what their components explain of Y."""
        shares = self.y_shares * reciprocal(self.y_shares.sum(keepdims=True))
        return np.sqrt(len(self.weights) * self.weights**2 @ shares)


def _pseudoinverse(matrix: Array) -> Array:
    # With one response it needs no SVD, which would be a tenth of a small fit.
    return matrix.T / (np.vdot(matrix, matrix) or 1) if 1 in matrix.shape else np.linalg.pinv(matrix)


def pls(views: Views, *, count: int, scale: bool) -> Calibration:
    with own_threads() if takes_passes(views, count) else nullcontext():
        return _calibration(views, covariances(views, scale_x=scale, scale_y=scale, products=count), count)


def _solve(products: Covariances, count: int) -> Factors:
    """Solve again with refined products if a component lies where the columns are nearly collinear."""
    factors = kernel_pls(products.cross[None], products.times, count, products.spreads, products.noise)
    is_resolved = factors.variances > MIN_UNREFINED_VARIANCE * (factors.rotations**2 @ products.spreads**2)
    if is_resolved.all() or (refined := products.refine()) is None:
        return factors
    return kernel_pls(refined.cross[None], refined.times, count, refined.spreads, refined.noise)


def check_moments_resolve(views: ViewMoments, count: int, scale: bool) -> None:
    """Raise UnresolvedMomentsError if one of `count` components exists only in a second pass."""
    products = covariances(views, scale_x=scale, scale_y=scale, products=count)
    factors = _solve(products, count)
    if (factors.variances < MIN_RESOLVED_VARIANCE * (factors.rotations**2 @ products.spreads**2)).any():
        raise UnresolvedMomentsError


def _calibration(views: Views, joined: Covariances, count: int) -> Calibration:
    x, y = joined.x, joined.y
    x.check_count(count)
    factors = _solve(joined, count)
    directions = joined.expand(np.concatenate([vectors[0] for vectors in factors[:3]])).reshape(3, count, -1)
    flips = signs(directions[0])[:, None]
    directions *= flips
    (weights, rotations, x_loadings), y_loadings = directions, factors.y_loadings[0] * flips
    variances, inner_loadings = factors.variances[0], factors.x_loadings[0]
    projection, x_shares = (
        x.projection(rotations, x_loadings),
        variances * np.vecdot(inner_loadings, inner_loadings),
    )
    deviations = np.sqrt(variances) * x.magnitude
    rows = views.x if isinstance(views, ViewRows) else views.rows

    @cache
    def draw_residuals() -> ResidualSample:
        assert rows is not None
        if joined.coordinates is None:
            return ResidualSample.from_rows(rows, projection, deviations, x.magnitude)
        # The row basis preserves inner products, and forming p columns of residuals would double the fit.
        r = joined.coordinates.shape[1]
        inner = Projection(
            np.zeros(r), np.ones(r), factors.rotations[0].T, np.ones(count), loadings=inner_loadings.T
        )
        inner_rows = Rows(as_matrix(joined.coordinates), weights=rows.weights)
        return ResidualSample.from_rows(inner_rows, inner, np.sqrt(variances), 1.0)

    if joined.matrix is None:
        tail = draw_residuals().estimate_tail(1 - x_shares.sum(), x)
    else:
        left = inner_loadings.T * -variances @ inner_loadings
        left += joined.matrix
        tail = Tail.from_matrix(left) if left.trace() > joined.noise.sum() else Tail()
    remainder = Remainder.of(tail, x, int(np.count_nonzero(variances)))
    if rows is not None and remainder.share and needs_row_statistics(remainder.n_rows, len(x.scale)):
        remainder = draw_residuals().attach_to(remainder)
    unexplained = np.maximum(y.spreads**2 - variances @ y_loadings**2, 0) * y.divisor / y.moments.weight
    # From the normalised views to the scaled ones.
    ratio = y.magnitude / x.magnitude
    return Calibration(
        projection=projection,
        y_projection=y.projection(_pseudoinverse(y_loadings).T / ratio, y_loadings * ratio),
        regression=x.regression(y, rotations, y_loadings * ratio),
        weights=weights.T,
        x_shares=x_shares,
        spreads=deviations,
        total_spread=x.magnitude,
        remainder=remainder,
        y_shares=variances * np.vecdot(y_loadings, y_loadings),
        rmse=np.sqrt(unexplained) * y.magnitude * y.scale,
        n_samples=x.moments.count,
    )
