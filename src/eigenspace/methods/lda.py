"""Fisher's discriminants: S_B·w = λ·S_W·w, solved by whitening with S_W."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from eigenspace.core.affine import Affine
from eigenspace.core.backend import Array
from eigenspace.core.decomposition import all_axes
from eigenspace.core.eigen import over_triangle, principal_axes, safe_cholesky
from eigenspace.core.limits import check_order
from eigenspace.core.measure import BLOCK_ROUNDINGS, measure
from eigenspace.core.moments import EPS, Moments
from eigenspace.core.projection import Projection, chain, reciprocal
from eigenspace.core.rank import is_null, padded
from eigenspace.core.row_basis import is_wide, row_basis
from eigenspace.core.rows import Rows
from eigenspace.core.signs import signs
from eigenspace.core.standardize import Standardization, standardize
from eigenspace.core.storage import Stored

# A column that is constant within classes is scaled as if it had this share of its total spread.
CONSTANT_WITHIN = 1e-2
# Past this squared distance between classes, linear scores cancel and true distances are needed.
FAR_APART = 1e6
# A Cholesky factor serves while the smallest variance is this large, and its spread this many roundings.
WELL_CONDITIONED = 1e-6
CLEAR_OF_ROUNDING = 100

# √λ in the units of `between` (r,), with the directions and their loadings (r, p) among the scaled columns.
type Solved = tuple[Array, Array, Array]
type Shrinkage = float | Literal["auto"] | None


class ClassMoments(NamedTuple):
    moments: Moments  # with a group for each class
    rows: Rows | None = None  # keyed by class, where they can be read again


@dataclass(frozen=True)
class Discriminants:
    # its loadings are the within-class correlations of columns with discriminants
    projection: Annotated[Projection, Stored("")]
    eigenvalues: Annotated[Array, Stored("eigenvalues", "r")]
    # of every discriminant, since the classifier uses them all
    scalings: Annotated[Array, Stored("scalings", "p r")]
    centroids: Annotated[Array, Stored("centroids", "g r")]
    present: Annotated[Array, Stored("present", "g")]  # the keys of the classes that have weight
    class_weights: Annotated[Array, Stored("class_weights", "g")]
    priors: Annotated[Array, Stored("priors", "g")]
    means: Annotated[Array, Stored("means", "g p")]
    coef: Annotated[Array, Stored("coef", "g p")]
    intercept: Annotated[Array, Stored("intercept", "g")]
    shrinkage: Annotated[float, Stored("shrinkage")]
    n_samples: Annotated[int, Stored("n_samples")]

    @cached_property
    def _to_scores(self) -> Affine:
        return Affine((self.scalings,), before=self.projection.center)

    @cached_property
    def _to_odds(self) -> Affine:
        bias = np.log(self.priors) - np.vecdot(self.centroids, self.centroids) / 2
        return Affine(chain(self.scalings, self.centroids.T), before=self.projection.center, after=bias)

    def log_odds(self, rows: Rows, *, linear: bool = False) -> Array:
        """Each class's log posterior (n, g), up to a constant for each row."""
        if linear or np.vecdot(self.centroids, self.centroids).max() <= FAR_APART:
            return rows.matrix.host(self._to_odds(rows, precise=True))
        scores = rows.matrix.host(self._to_scores(rows, precise=True))
        return np.log(self.priors) - cdist(scores, self.centroids, "sqeuclidean") / 2


def lda(
    source: Rows | ClassMoments, *, count: int | None, priors: Array | None, shrinkage: Shrinkage
) -> Discriminants:
    """A `shrinkage` of None means "auto" where S_W has fewer degrees of freedom than columns, and else 0."""
    wide_rows = source if isinstance(source, Rows) and is_wide(source) else None
    if isinstance(source, Rows):
        check_order(min(source.shape))
        source = ClassMoments(measure(source, diagonal=wide_rows is not None, precise=True), source)
    moments, rows = source
    by_class = standardize(moments, center=True, scale=True, ddof=0)
    present = np.flatnonzero(moments.weights)
    priors = _checked(priors, moments.weights[present], count, len(moments.unit))
    shares = np.bincount(present, priors, len(moments.weights))
    pooled = moments.pooled()
    scale = by_class.scale
    if not by_class.factor.all():
        total = standardize(pooled, center=True, scale=True, ddof=0)
        scale = np.where(by_class.factor > 0, scale, CONSTANT_WITHIN * total.scale)

    within, overall, basis = by_class, standardize(pooled, center=True, scale=scale, ddof=0), None
    varying_count = np.count_nonzero(overall.factor)
    if wide_rows is not None:
        # The coordinates come from a Gram matrix, so a second pass over them would add no accuracy.
        basis, rows = row_basis(wide_rows, overall), None
        inner = measure(basis.rows, precise=True)
        within, overall = (standardize(m, center=True, scale=False, ddof=0) for m in (inner, inner.pooled()))
    gaps = within.moments.gaps(shares)[present] * overall.factor
    between, correlation = np.sqrt(priors)[:, None] * gaps, within.covariance() * within.magnitude**2
    dof = moments.n_rows - len(present)
    if shrinkage is None:
        shrinkage = "auto" if dof < varying_count else 0.0
    if shrinkage == "auto":
        shrinkage = _oas(correlation, int(np.count_nonzero(by_class.factor)), dof)
    roots, directions, loadings = _by_cholesky(correlation, overall, between, shrinkage) or _by_axes(
        within, overall, between, shrinkage, rows
    )

    lengths = np.sqrt(np.vecdot(directions, directions))
    is_real = ~is_null(roots / lengths, directions / lengths[:, None], overall.rounding)
    is_real[len(present) - 1 :] = False
    rank = int(is_real.sum())
    count = count or max(rank, 1)
    roots, directions, loadings = (
        padded(values[is_real], max(count, rank))
        for values in (roots * overall.magnitude, directions, loadings)
    )
    centroids = gaps @ directions.T * overall.magnitude
    if basis is not None:
        directions, loadings = np.split(basis.expand(np.vstack([directions, loadings])), 2)
    flips = signs(directions / scale)
    scalings, centroids = (directions / scale).T * flips, centroids * flips
    means = moments.means[present] * moments.unit
    center, coef = priors @ means, centroids @ scalings.T
    return Discriminants(
        projection=Projection(
            center,
            np.ones(len(scale)),
            scalings[:, :count],
            np.ones(count),
            loadings=(loadings.T * flips)[:, :count],
        ),
        eigenvalues=roots**2,
        scalings=scalings,
        centroids=centroids,
        present=present,
        class_weights=moments.weights[present],
        priors=priors,
        means=means,
        coef=coef,
        intercept=np.log(priors) - np.vecdot(centroids, centroids) / 2 - coef @ center,
        shrinkage=shrinkage,
        n_samples=moments.count,
    )


def _by_cholesky(
    correlation: Array, overall: Standardization, between: Array, shrinkage: float
) -> Solved | None:
    """The quick way, if every direction's shrunk variance stands far above rounding."""
    shrunk = (1 - shrinkage) * correlation
    # A constant column is zero in `between`, so any variance will do for it.
    np.fill_diagonal(shrunk, np.where(overall.factor > 0, shrunk.diagonal() + shrinkage, 1))
    rounding = overall.magnitude * float(overall.rounding.max())
    if (lower := safe_cholesky(shrunk, max(WELL_CONDITIONED, (CLEAR_OF_ROUNDING * rounding) ** 2))) is None:
        return None
    _, roots, turns = np.linalg.svd(over_triangle(between, lower.T, lower=False), full_matrices=False)
    directions = over_triangle(turns, lower, lower=True)
    image = directions @ correlation
    variances = np.vecdot(image, directions)
    variances *= variances > _estimate_variance_error(correlation) * np.vecdot(directions, directions)
    return roots, directions, image * reciprocal(np.sqrt(variances))[:, None]


def _by_axes(
    within: Standardization, overall: Standardization, between: Array, shrinkage: float, rows: Rows | None
) -> Solved:
    """Drop what is null in the total scatter: keep S_W's axes, and those where only the means differ.

    With `rows`, a second pass resolves the variances within classes down to the rounding of the data.
    """
    axes = all_axes(within, rows)
    deviations, rounding = axes.spreads * within.magnitude, within.rounding * within.magnitude
    if rows is None:
        error = _estimate_variance_error(within.covariance() * within.magnitude**2)
        rounding = np.maximum(rounding, np.sqrt(error) * (within.factor > 0))
    # Rounding tilts an axis by its ratio to the axis's deviation, which moves the means out of the axes.
    leakage = rounding * np.linalg.norm(between @ axes.vectors.T / deviations)
    rounding = np.maximum(overall.rounding, rounding / overall.magnitude)
    separating = principal_axes(between, rounding + leakage, found=axes)
    # These have no variance within classes. Each gets the geometric mean of its rounding and its separation
    # as a deviation, so that the first counts for nothing and the second for everything.
    floors = np.sqrt(separating.vectors**2 @ rounding**2) * separating.spreads * overall.magnitude**2
    vectors = np.vstack([axes.vectors, separating.vectors])
    variances = padded(deviations**2, len(vectors))
    shrunk = (1 - shrinkage) * variances + shrinkage if shrinkage else np.append(deviations**2, floors)
    gain = shrunk**-0.5
    _, roots, turns = np.linalg.svd(between @ vectors.T * gain, full_matrices=False)
    weights = turns * gain
    loadings = weights * variances * reciprocal(np.sqrt(weights**2 @ variances))[:, None]
    return roots, weights @ vectors, loadings @ vectors


def _estimate_variance_error(correlation: Array) -> float:
    """Return the rounding in the variance along a unit vector, when it is taken from `correlation`."""
    return BLOCK_ROUNDINGS * EPS * float(np.linalg.norm(correlation))


def _checked(priors: Array | None, weights: Array, count: int | None, p: int) -> Array:
    g = len(weights)
    if g < 2:
        raise ValueError("the labels hold only one class; LDA needs at least two")
    if count is not None and count > min(g - 1, p):
        raise ValueError(
            f"`n_components={count}` is too many: {g} classes in {p} feature(s) (columns) "
            f"have at most {min(g - 1, p)}"
        )
    if priors is not None and len(priors) != g:
        raise ValueError(f"`priors` has {len(priors)} values for {g} classes; give one each, in sorted order")
    return weights / weights.sum() if priors is None else priors


def _oas(correlation: Array, p: int, dof: float) -> float:
    """Oracle approximating shrinkage (Chen and others 2010), for a scatter with `dof` degrees of freedom."""
    squares = float(np.vdot(correlation, correlation))
    return 1.0 if squares <= p else min((squares + p**2) / ((dof + 1) * (squares - p)), 1.0)
