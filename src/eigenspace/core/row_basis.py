"""Wide data in the basis of its own rows, where a method needs no p × p matrix."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from eigenspace.core.backend import Array, as_matrix, double
from eigenspace.core.eigen import eigenpairs, over_triangle, safe_cholesky
from eigenspace.core.operators import DataOperator
from eigenspace.core.projection import reciprocal
from eigenspace.core.rank import is_null_in_gram
from eigenspace.core.routes import gram
from eigenspace.core.routes.request import Request
from eigenspace.core.rows import Rows
from eigenspace.core.standardize import Standardization


@dataclass(frozen=True)
class RowBasis:
    """The principal axes of wide data."""

    rows: Rows  # the coordinates of (X − center) / scale, with the same weights and keys
    standard: Standardization
    expand: Callable[[Array], Array]  # coordinates (k, r) as directions (k, p) among the scaled columns


def is_wide(rows: Rows) -> bool:
    return rows.shape[1] > rows.shape[0]


def row_basis(rows: Rows, standard: Standardization) -> RowBasis:
    """Scaling comes first, since it does not commute with the change of basis.

    The axes V = Σ⁻¹UᴴA are formed only if the Gram matrix does not resolve them all.
    """
    data = DataOperator(replace(rows, keys=None, n_groups=1), standard)
    values, mixtures = eigenpairs(data.gram(), home=rows.matrix)
    is_unresolved = (values[: standard.rank_bound] < gram.RESOLVED * values[0]).any()
    if is_unresolved and prod(rows.shape) <= max(rows.matrix.entries, gram.SPARE_ENTRIES):
        axes = gram.solve(data, Request())[0].vectors
        scores = rows.matrix.host(standard.projection(axes).forward(data.rows, precise=True))
        return RowBasis(_with_coordinates(rows, scores), standard, axes.__rmatmul__)
    # Constant data keeps one column of zeros.
    rank = max(
        min(int(np.count_nonzero(~is_null_in_gram(values, standard.rounding))), standard.rank_bound), 1
    )
    spreads, mixtures = np.sqrt(np.maximum(values[:rank], 0)), mixtures[:rank]
    scores = mixtures.conj().T * (spreads * standard.magnitude) * reciprocal(data.row_terms[0])[:, None]
    mixtures = mixtures * reciprocal(spreads)[:, None]

    def expand(vectors: Array) -> Array:
        return data.combine(vectors @ mixtures, double(rows.matrix.dtype), in_place=True)

    return RowBasis(_with_coordinates(rows, scores), standard, expand)


def _with_coordinates(rows: Rows, coordinates: Array) -> Rows:
    return Rows(as_matrix(coordinates), None, rows.weights, rows.keys, rows.n_groups)


def triangular_basis(data: DataOperator, least_share: float) -> tuple[Array, Callable[[Array], Array]] | None:
    """Coordinates Z (n, n) with ZZᵀ = AAᵀ, and the way back from them, far cheaper than the axes.

    None unless the centred rows are independent, with `least_share` of the variance in every direction.
    """
    matrix, lever = data.gram(), data.row_terms[0]
    n, mean = len(matrix), lever / np.linalg.norm(lever)
    # The directions that centring and zero weights have emptied are filled in, and then taken out of Z.
    matrix += (np.outer(mean, mean) + np.diag(lever == 0)) / n
    if (lower := safe_cholesky(matrix, least_share)) is None:
        return None

    def expand(vectors: Array) -> Array:
        mixtures = over_triangle(vectors, lower, lower=True)
        return data.combine(mixtures, double(data.rows.matrix.dtype), in_place=True)

    return (lower - np.outer(mean, mean @ lower)) * (lever > 0)[:, None], expand
