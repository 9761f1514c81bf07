"""Two sets of columns for the same rows, X and Y, and the covariances that join them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from eigenspace.core.affine import Affine
from eigenspace.core.backend import Array, Matrix, Native, Scratch, double, side_by_side
from eigenspace.core.decomposition import all_axes
from eigenspace.core.eigen import Axes, principal_axes, safe_cholesky
from eigenspace.core.errors import BadValueError
from eigenspace.core.limits import check_order, largest_order
from eigenspace.core.measure import COPIED_ENTRIES, measure
from eigenspace.core.moments import Moments
from eigenspace.core.operators import DataOperator
from eigenspace.core.projection import reciprocal
from eigenspace.core.row_basis import is_wide, row_basis, triangular_basis
from eigenspace.core.rows import READ_COST, Rows
from eigenspace.core.standardize import Standardization, standardize

# Squared data gives an axis to nine digits while it has this share of the variance.
RESOLVED_SHARE = 1e-7
# A correlation matrix gives the variance along a unit vector to six digits from this value.
MIN_UNREFINED_VARIANCE = 1e-8
# Rows up to this size are shifted and converted once, and not in every pass.
HELD_ENTRIES = 8_000_000
# In multiplications: the calls of one pass, and all the steps over one entry of a square matrix.
CALL_COST = 3_000_000
SQUARE_COST = 600


@dataclass(frozen=True)
class ViewRows:
    x: Rows
    y: Rows  # with X's weights

    def select(self, index: Array) -> ViewRows:
        return ViewRows(self.x.select(index), self.y.select(index))

    def joint(self) -> Rows:
        both, p = side_by_side(self.x.matrix, self.y.matrix), self.x.shape[1]
        eps = np.empty(both.shape[1])
        eps[:p], eps[p:] = self.x.eps, self.y.eps
        is_small = both.is_on_host and both.entries <= COPIED_ENTRIES
        return Rows(both.whole() if is_small else both, None, self.x.weights, stored_eps=eps)

    @contextmanager
    def naming_cells(self) -> Iterator[None]:
        """Find a bad cell again, so that the error names its own view, row and column."""
        try:
            yield
        except BadValueError:
            self.x.refuse_non_finite()
            self.y.refuse_non_finite()
            raise

    def measure(self) -> ViewMoments:
        with self.naming_cells():
            joint = self.joint()
            return ViewMoments(measure(joint, precise=True), self.x.shape[1], joint)


@dataclass(frozen=True)
class ViewMoments:
    joint: Moments
    width: int  # of X
    rows: Rows | None = None  # X beside Y, where they can be read again

    def standardize(self, scale_x: bool, scale_y: bool) -> tuple[Standardization, Standardization]:
        x, y = self.joint.columns(slice(self.width)), self.joint.columns(slice(self.width, None))
        return standardize(x, center=True, scale=scale_x, ddof=1), standardize(
            y, center=True, scale=scale_y, ddof=1
        )

    def cross(self, x: Standardization, y: Standardization) -> Array:
        return self.joint.scatter[self.width :, : self.width] * x.factor * (y.factor / y.divisor)[:, None]

    def compute_roots(self, x: Standardization, y: Standardization) -> tuple[Array, Array]:
        """Return F (r, p) and G (r, q) that have the inner products of A and B, the standardised views.

        A second pass makes them as accurate as the rows, where squaring has lost nearly collinear columns.
        """
        both = standardize(self.joint, center=True, scale=True, ddof=1)
        axes = all_axes(both, self.rows)
        root = axes.spreads[:, None] * axes.vectors * reciprocal(both.factor)
        return root[:, : self.width] * x.factor, root[:, self.width :] * y.factor


type Views = ViewRows | ViewMoments


@dataclass(frozen=True)
class Covariances:
    """Of A and B, the standardised X and Y. A has r coordinates: its columns, or the basis of its rows."""

    x: Standardization
    y: Standardization
    cross: Array  # BᵀA, (q, r)
    spreads: Array  # (r,)
    noise: Array  # (r,), the variance that rounding, of the data or of its products, can give
    matrix: Array | None  # AᵀA, if it was formed
    times: Callable[[Array], Array]  # vectors (b, r) @ AᵀA
    expand: Callable[[Array], Array] = np.asarray  # coordinates (b, r) as directions (b, p)
    moments: ViewMoments | None = None  # if AᵀA came from them
    coordinates: Array | None = None  # (n, r), of the unweighted rows of A, if r is the basis of its rows

    def refine(self) -> Covariances | None:
        """Return the same with products from a second pass, or None if that is impossible or needless."""
        if self.moments is None or self.moments.rows is None:
            return None
        assert self.matrix is not None
        gain = reciprocal(self.spreads)
        correlation = self.matrix * gain * gain[:, None] + np.diag(gain == 0)
        if safe_cholesky(correlation, MIN_UNREFINED_VARIANCE) is not None:
            return None
        root = self.moments.compute_roots(self.x, self.y)[0]
        return replace(self, noise=self.x.rounding**2, times=lambda vectors: vectors @ root.T @ root)


def noise_of(x: Standardization, copies: int = 1) -> Array:
    """In a formed AᵀA, columns that are `copies` of each other round alike, and their errors add up."""
    return x.rounding**2 + copies * x.covariance_error()


def covariances(views: Views, *, scale_x: bool, scale_y: bool, products: int) -> Covariances:
    """From the rows where so few `products` with AᵀA are cheaper than forming it, or its wide twin."""
    if isinstance(views, ViewRows):
        (n, p), q = views.x.shape, views.y.shape[1]
        if p > n and n * p <= COPIED_ENTRIES:
            return covariances_of_copy(views, scale_x, scale_y)
        is_worth_forming = _is_worth_forming(n, p, q, products)
        if p > n or not is_worth_forming:
            return _from_rows(views, scale_x, scale_y, in_row_basis=is_worth_forming)
        views = views.measure()
    x, y = views.standardize(scale_x, scale_y)
    matrix = x.covariance()
    noise = noise_of(x, len(matrix))
    return Covariances(x, y, views.cross(x, y), x.spreads, noise, matrix, matrix.__rmatmul__, moments=views)


def takes_passes(views: Views, products: int) -> bool:
    """Whether each product with AᵀA will be a pass over rows that are too many to hold."""
    if isinstance(views, ViewMoments) or views.x.matrix.entries <= HELD_ENTRIES:
        return False
    return not _is_worth_forming(*views.x.shape, views.y.shape[1], products)


def _is_worth_forming(n: int, p: int, q: int, products: int) -> bool:
    """Each side is a time, in multiplications."""
    order = min(n, p)
    from_rows = n * p * (q + (products + 2) * READ_COST) + (products + 1) * CALL_COST + 200 * n * q
    if p > n:
        formed = n * p * (n / 2 + q + 4 * READ_COST + 3 * products) + 200 * n * q + CALL_COST + n**3
    else:
        formed = n * (p + q) * ((p + q) / 2 + READ_COST)
    return order < largest_order() and formed + order**2 * (SQUARE_COST + 10 * products) < from_rows


def covariances_of_copy(views: ViewRows, scale_x: bool, scale_y: bool) -> Covariances:
    """For wide rows that are few enough to standardise whole."""
    x, y = standardized(views.x, scale_x), standardized(views.y, scale_y)
    A, B = DataOperator(views.x, x).dense(), DataOperator(views.y, y).dense()
    return Covariances(x, y, B.T @ A, x.spreads, x.rounding**2, None, lambda rows: rows @ A.T @ A)


def _from_rows(views: ViewRows, scale_x: bool, scale_y: bool, *, in_row_basis: bool) -> Covariances:
    x, y = standardized(views.x, scale_x), standardized(views.y, scale_y)
    data, responses = DataOperator(views.x, x), DataOperator(views.y, y).dense().T
    # Rows that are nearly dependent would lose a small direction there, which products with them keep.
    if in_row_basis and (basis := triangular_basis(data, RESOLVED_SHARE)):
        (Z, expand), n = basis, views.x.shape[0]
        matrix = Z.T @ Z
        joined = Covariances(x, y, responses @ Z, np.ones(n), np.zeros(n), matrix, matrix.__rmatmul__, expand)
        return replace(joined, coordinates=Z * reciprocal(data.row_terms[0])[:, None])
    dtype = double(views.x.matrix.dtype)
    if views.x.weights is None and data.rows.matrix.entries <= HELD_ENTRIES:
        data = data.held(dtype)
    cross = data.combine(responses, dtype, in_place=data.frame.shift is None)
    return Covariances(
        x, y, cross, x.spreads, x.rounding**2, None, partial(data.covariance_times, dtype=dtype)
    )


def standardized(rows: Rows, scale: bool) -> Standardization:
    return standardize(measure(rows, diagonal=True, precise=True), center=True, scale=scale, ddof=1)


@dataclass(frozen=True)
class PrincipalView:
    """One view at unit variance, in the coordinates of its r principal axes."""

    standard: Standardization
    spreads: Array  # (r,)
    expand: Callable[[Array], Array]  # coordinates (k, r) as directions (k, p) among the scaled columns


def principal_views(views: Views) -> tuple[PrincipalView, PrincipalView, Array]:
    """Both views, and the covariance (r, s) of X's coordinates with Y's."""
    bases = {}
    if isinstance(views, ViewRows):
        check_order(min(views.x.shape) + min(views.y.shape))
        bases = {
            i: row_basis(rows, standardized(rows, True))
            for i, rows in enumerate((views.x, views.y))
            if is_wide(rows)
        }
        narrow = ViewRows(bases[0].rows if 0 in bases else views.x, bases[1].rows if 1 in bases else views.y)
        views = narrow.measure()
    standards = views.standardize(0 not in bases, 1 not in bases)
    axes = [all_axes(standard) for standard in standards]
    is_complete = [len(side.spreads) for side in axes] == [standard.rank_bound for standard in standards]
    if views.rows is not None and not (is_complete and _is_resolved(axes)):
        roots = views.compute_roots(*standards)
        axes = [principal_axes(root, side.rounding) for root, side in zip(roots, standards, strict=True)]
    if views.rows is None or _is_resolved(axes):
        cross = axes[0].vectors @ views.cross(*standards).T @ axes[1].vectors.T
    else:
        axes, cross = _from_scores(views.rows, standards, axes)

    def view(i: int) -> PrincipalView:
        spreads, vectors = axes[i].spreads * standards[i].magnitude, axes[i].vectors
        if i in bases:
            return PrincipalView(bases[i].standard, spreads, lambda rows: bases[i].expand(rows @ vectors))
        return PrincipalView(standards[i], spreads, vectors.__rmatmul__)

    return view(0), view(1), cross * standards[0].magnitude * standards[1].magnitude


def _is_resolved(axes: list[Axes]) -> bool:
    return all(side.spreads.min(initial=1) ** 2 >= RESOLVED_SHARE for side in axes)


def _from_scores(
    joint: Rows, standards: tuple[Standardization, ...], axes: list[Axes]
) -> tuple[list[Axes], Array]:
    """Better axes and their cross-covariance from another pass, for nearly collinear columns."""
    maps = [
        Affine((side.vectors.T / (standard.scale * standard.magnitude)[:, None],), before=standard.center)
        for standard, side in zip(standards, axes, strict=True)
    ]

    rank, width = len(axes[0].spreads), len(standards[0].scale)
    spans = slice(rank), slice(rank, None)

    def write_scores(block: Matrix, out: Native) -> None:
        sides = block.columns(slice(0, width)), block.columns(slice(width, block.shape[1]))
        for to_scores, side, span in zip(maps, sides, spans, strict=True):
            out[:, span] = to_scores.step(side, np.dtype(np.float64))(side, Scratch())

    moments = measure(joint.mapped(write_scores, rank + len(axes[1].spreads)))
    scatter = moments.scatter * moments.unit * moments.unit[:, None] / standards[0].divisor
    mends = [
        _uncorrelating(scatter[span, span], side.spreads) for side, span in zip(axes, spans, strict=True)
    ]
    axes = [Axes(side.spreads, mend @ side.vectors) for side, mend in zip(axes, mends, strict=True)]
    return axes, mends[0] @ scatter[spans] @ mends[1].T


def _uncorrelating(covariance: Array, spreads: Array) -> Array:
    """Mixes scores so that they have exactly these spreads. Being triangular, it hardly turns their axes."""
    lower = np.linalg.cholesky(covariance / spreads / spreads[:, None])
    return np.tril(np.linalg.inv(lower)) * spreads[:, None] / spreads


def singular_pairs(cross: Array, count: int, p: int, q: int) -> tuple[Array, Array, Array]:
    """Rows u and v that maximise u·cross·v in turn, and all the maxima. There are fewer past the rank."""
    if count > min(p, q):
        raise ValueError(
            f"`n_components={count}` is too many: views with {p} and {q} feature(s) (columns) have at most "
            f"{min(p, q)}"
        )
    left, values, right = np.linalg.svd(cross, full_matrices=False)
    return left.T[:count], values, right[:count]
