"""What the components leave out, in the few numbers that control limits need."""

import operator
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.standardize import Standardization
from eigenspace.core.storage import Stored

# Random vectors that estimate the sum of cubes of a matrix whose order is above MAX_EXACT_ORDER.
PROBE_COUNT = 32
MAX_EXACT_ORDER = 128


class Tail(NamedTuple):
    """The sums of the first three powers of the eigenvalues left out, as shares of the total variance."""

    total: float = 0.0
    squares: float = 0.0
    cubes: float = 0.0

    @classmethod
    def of(cls, values: Array) -> Tail:
        values = np.maximum(values, 0)
        return cls(float(values.sum()), float(values @ values), float(values * values @ values))

    @classmethod
    def from_matrix(cls, matrix: Array) -> Tail:
        """From a positive semi-definite matrix M that has those eigenvalues, in O(order²) time."""
        order, total = len(matrix), float(matrix.trace().real)
        if total <= 0:
            return cls()
        squares = float(np.vdot(matrix, matrix).real)
        if order <= MAX_EXACT_ORDER:
            return cls(total, squares, float(np.vdot(matrix, matrix @ matrix).real))
        # tr M³ = c·tr M² + tr M(M − c)² for c = tr M² / tr M. Only the small last term is estimated.
        probes, shift = np.random.default_rng(0).standard_normal((PROBE_COUNT, order)), squares / total
        product = probes @ matrix - shift * probes
        return cls(total, squares, shift * squares + np.vdot(product, product @ matrix).real / PROBE_COUNT)

    @classmethod
    def beyond(cls, count: int, values: Array, vectors: Array, matrix: Array) -> Tail:
        """From all the eigenvalues of a matrix or, where only the first pairs are known, from its entries."""
        if len(values) == len(matrix):
            return cls.of(values[count:])
        deflated = vectors[:count].conj().T * -values[:count] @ vectors[:count]
        deflated += matrix
        return cls.from_matrix(deflated)

    def plus(self, other: Tail) -> Tail:
        return Tail(*map(operator.add, self, other, strict=True))

    def compute_central_sums(self, dimension: float) -> Array:
        """Return the sums of squares and cubes about the mean, with zeros up to `dimension` eigenvalues."""
        mean = self.total / dimension
        squares = self.squares - mean * self.total
        return np.array([squares, self.cubes - 3 * mean * squares - mean**2 * self.total])

    @property
    def moment_ratios(self) -> tuple[float, float]:
        """`Remainder.dimensions` and `Remainder.cube_ratio`."""
        if not (self.total > 0 and self.squares**2 > 0):
            return 1.0, 1.0
        return self.total**2 / self.squares, self.cubes * self.total / self.squares**2


@dataclass(frozen=True)
class Remainder:
    share: Annotated[float, Stored("share")]  # of the total variance
    # the count of equal eigenvalues that would give Q the same mean and variance
    dimensions: Annotated[float, Stored("dimensions")]
    n_rows: Annotated[float, Stored("n_rows")]
    # from variances with the model's divisor to unbiased ones
    unbiasing: Annotated[float, Stored("unbiasing")]
    centered: Annotated[bool, Stored("centered")]
    # each scaled column's share of the total variance
    column_shares: Annotated[Array, Stored("column_shares", "p")]
    # Σλ³ over that of those equal eigenvalues; None counts as 1
    cube_ratio: Annotated[float | None, Stored("cube_ratio")] = None
    # Q as a share of the total variance, T² and the weight, of some training rows. Only if they are few.
    row_statistics: Annotated[Array | None, Stored("row_statistics", "statistics rows")] = None
    # under imputation, the share of the residual that is not filled in
    observed_ratio: Annotated[float | None, Stored("observed_ratio")] = None

    @classmethod
    def of(cls, tail: Tail, standard: Standardization, count: int) -> Remainder:
        free, moments = max(standard.rank_bound - count, 0), standard.moments
        n, (dimensions, cube_ratio) = moments.n_rows, tail.moment_ratios
        # What is left within the rounding of the columns is no residual.
        is_real = free > 0 and tail.total > standard.rounding @ standard.rounding
        # An estimate from a sample may lie outside what positive eigenvalues allow.
        dimensions = float(max(min(dimensions, free), 1))
        return cls(
            tail.total if is_real else 0.0,
            dimensions,
            float(n),
            standard.divisor / moments.weight * n / max(n - standard.centered, 1e-9),
            standard.centered,
            standard.spreads**2,
            float(min(max(cube_ratio, 1), dimensions**0.5)),
        )

    @property
    def tail(self) -> Tail:
        mean = self.share / self.dimensions
        return Tail(self.share, self.share * mean, self.share * mean**2 * (self.cube_ratio or 1))

    @property
    def dof(self) -> float:
        """The degrees of freedom of the covariance."""
        return self.n_rows - self.centered

    def get_residual_dof(self, n_components: int) -> float:
        return max(self.dof - n_components, 1)


def compute_unbiasing_factors(dof: float) -> Array:
    """Return the factors from the central sums of a normal sample's eigenvalues to tr Σ² and tr Σ³."""
    second = dof**2 / max((dof - 1) * (dof + 2), 1)
    return np.array([second, second * dof**2 / max((dof - 2) * (dof + 4), 1)])
