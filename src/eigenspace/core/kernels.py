"""Kernel functions, evaluated a tile at a time and always in double precision."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from eigenspace.core.backend import (
    Array,
    Matrix,
    Native,
    NumpyMatrix,
    Scratch,
    as_matrix,
    as_numpy,
    side_by_side,
)
from eigenspace.core.measure import measure
from eigenspace.core.projection import reciprocal
from eigenspace.core.rows import Rows
from eigenspace.core.storage import Stored
from eigenspace.core.threads import pieces

KERNELS = ("linear", "poly", "rbf", "laplacian", "sigmoid", "cosine", "precomputed")
RADIAL = ("rbf", "laplacian")
WITH_GAMMA = (*RADIAL, "poly", "sigmoid")
DOUBLE = np.dtype(np.float64)
# The median distance is taken among at most this many rows.
MEDIAN_ROWS = 1000
# Below this typical exponent, the RBF kernel is so near 1 that subtracting 1 afterwards would lose digits.
SMALL_EXPONENT = 0.05
# Above this exponent, ‖x‖² + ‖y‖² − 2x·y loses digits of the distance between neighbours.
LARGE_EXPONENT = 1e5


class Panel(NamedTuple):
    """Points in the form whose inner products give a kernel, as the rows of a tile and as its columns."""

    left: Matrix
    right: Matrix


@dataclass(frozen=True)
class Kernel:
    """k(x, y) for the points (x − origin) / unit."""

    name: Annotated[str, Stored("name")]  # one of KERNELS, or "callable"
    gamma: Annotated[float, Stored("gamma")] = 0.0
    degree: Annotated[float, Stored("degree")] = 3.0
    coef0: Annotated[float, Stored("coef0")] = 1.0
    unit: Annotated[float, Stored("unit")] = 1.0  # a power of two, for data whose squares would overflow
    # the RBF kernel less the 1 that centring removes anyway
    less_one: Annotated[bool, Stored("less_one")] = False
    by_differences: Annotated[bool, Stored("by_differences")] = False  # the RBF kernel from true distances
    # the largest variance in feature space that rounding in the stored rows can explain
    noise: Annotated[float, Stored("noise")] = 0.0
    origin: Annotated[Array | None, Stored("origin", "p")] = None
    function: Annotated[Callable[[Any, Any], Any] | None, Stored("function")] = None
    # of each column of the linear kernel's points
    rounding: Annotated[Array | None, Stored("rounding", "p")] = None

    def points(self, matrix: Matrix) -> Matrix:
        """Rows in the kernel's coordinates. They may share memory with the rows."""
        matrix = (
            NumpyMatrix(matrix.to_numpy()) if matrix.is_sparse and self.origin is not None else matrix.whole()
        )
        unit = None if self.unit == 1 else np.full(matrix.shape[1], self.unit)
        points = matrix.prepared(DOUBLE, Scratch(), unit=unit, shift=self.origin)
        if self.name == "cosine":
            return points.prepared(DOUBLE, Scratch(), lever=reciprocal(np.sqrt(points.row_squares())))
        return points

    def panel(self, points: Matrix) -> Panel:
        if self.name != "rbf" or self.by_differences:
            return Panel(points, points)
        # With the squared lengths as two more columns, one product gives the whole exponent.
        scaled = points.prepared(DOUBLE, Scratch(), factor=np.full(points.shape[1], np.sqrt(2 * self.gamma)))
        extra = np.column_stack([-self.gamma * points.row_squares(), np.ones(points.shape[0])])
        return Panel(*(side_by_side(scaled, NumpyMatrix(ends)).whole() for ends in (extra, extra[:, ::-1])))

    def tile(self, left: Matrix, right: Matrix, out: Native = None) -> Native:
        """The kernel between the `left` of one panel and the `right` of another."""
        out = left.empty((left.shape[0], right.shape[0]), DOUBLE) if out is None else out
        if self.function is not None:
            out[...] = left.operand(_called(self.function, left, right))
            return out
        if self.name == "laplacian" or self.by_differences:
            left.distances(right, 1 if self.name == "laplacian" else 2, out)
            out *= -self.gamma
        else:
            left.inner(right, out)
        return self._finish(out, left)

    def between(self, first: Matrix, second: Matrix) -> Array:
        return self.tile(self.panel(first).left, self.panel(second).right)

    def diagonal(self, points: Matrix) -> Array:
        """k(x, x) for each point."""
        n = points.shape[0]
        if self.function is not None:
            blocks = map(points.rows, pieces(slice(0, n), 64))
            return np.concatenate([block.host(self.tile(block, block)).diagonal() for block in blocks])
        values = np.zeros(n) if self.name in RADIAL else points.row_squares()
        return self._finish(values, NumpyMatrix(values))

    @property
    def peaks_on_diagonal(self) -> bool:
        """Whether no entry is larger than the largest k(x, x), as for any positive definite kernel."""
        return self.name in (*RADIAL, "linear", "cosine") and not self.less_one

    @property
    def gamma_for_rows(self) -> float | None:
        if self.name not in WITH_GAMMA:
            return None
        return self.gamma / self.unit / (1 if self.name == "laplacian" else self.unit)

    def _finish(self, values: Native, like: Matrix) -> Native:
        """From inner products or exponents to the kernel, in place."""
        if self.name in RADIAL:
            return like.apply("expm1" if self.less_one else "exp", values)
        if self.name in ("poly", "sigmoid"):
            values *= self.gamma
            values += self.coef0
            return like.apply("tanh", values) if self.name == "sigmoid" else _power(values, self.degree)
        return values

    def fitted(self, rows: Rows, *, center: bool, is_exact: bool) -> Kernel:
        """With the coordinates that suit these rows. A gamma of 0 becomes the median one."""
        moments = measure(rows, diagonal=True, precise=True)
        is_radial = self.name in RADIAL
        ignores_scale = self.name in ("linear", "cosine") or (is_radial and not self.gamma)
        unit = float(moments.unit.max(where=moments.rounding > 0, initial=0)) if ignores_scale else 1.0
        kernel = replace(self, unit=unit or 1.0)
        if not rows.matrix.is_sparse and (is_radial or (center and self.name == "linear")):
            kernel = replace(kernel, origin=moments.means[0] * (moments.unit / kernel.unit))
        sample = kernel.points(rows.at_most(MEDIAN_ROWS).matrix)
        if not self.gamma and self.name in WITH_GAMMA:
            kernel = replace(kernel, gamma=kernel._median_gamma(sample))
        if self.name == "linear":
            rounding = moments.rounding * (moments.unit * (moments.diagonal > 0) / kernel.unit)
            kernel = replace(kernel, noise=float(rounding.max()) ** 2, rounding=rounding)
        if not is_radial:
            return kernel
        with np.errstate(over="ignore"):
            spreads = np.sqrt(moments.diagonal / moments.count) * (moments.unit / kernel.unit)
            typical = kernel.gamma * (spreads.sum() if self.name == "laplacian" else spreads @ spreads)
            largest = max(typical, kernel.gamma * sample.row_squares().max())
        return replace(
            kernel,
            less_one=bool(center and is_exact and typical < SMALL_EXPONENT),
            by_differences=bool(self.name == "rbf" and largest > LARGE_EXPONENT),
        )

    def _median_gamma(self, sample: Matrix) -> float:
        """From the median distance d of distinct rows: 1 / d for the Laplacian kernel, else 1 / 2d²."""
        distances = pdist(
            sample.to_numpy()[:, sample.peaks() > 0],
            "cityblock" if self.name == "laplacian" else "sqeuclidean",
        )
        if not distances.any():
            raise ValueError('`gamma="median"` needs rows that differ; pass a number')
        return 1 / float(np.median(distances[distances > 0])) / (1 if self.name == "laplacian" else 2)


def _power(values: Native, degree: float) -> Native:
    # NumPy's power is many times slower than a few products.
    if degree not in (2, 3, 4):
        values **= degree
        return values
    base = values * 1.0
    for _ in range(int(degree) - 1):
        values *= base
    return values


def _called(function: Callable[[Any, Any], Any], left: Matrix, right: Matrix) -> Array:
    shape = left.shape[0], right.shape[0]
    contract = (
        f"a callable `kernel` takes two blocks of rows and gives a real number for each pair, here {shape}"
    )
    try:
        result = function(left.values, right.values)
    except ValueError as error:
        raise ValueError(f"{contract}; it failed: {error}") from error
    tile = as_numpy(result.toarray() if hasattr(result, "toarray") else result)
    if tile.shape != shape or tile.dtype.kind not in "biuf":
        raise ValueError(f"{contract}; it gave {tile.dtype} of shape {tile.shape}")
    if not np.isfinite(tile).all():
        raise ValueError(f"the callable `kernel` returned {'NaN' if np.isnan(tile).any() else 'infinity'}")
    return tile.astype(DOUBLE, copy=False)


def require_finite(values: Native) -> Native:
    if not as_matrix(values).all_finite(values):
        raise ValueError(
            "the kernel overflows, or takes a fractional power of a negative number; rescale the data, "
            "or change `gamma` or `degree`"
        )
    return values
