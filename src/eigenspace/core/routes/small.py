"""The exact routes for a small, plain table, where the general road's own steps would take the time.

It answers only where none of that road's care is needed: every direction stands far above any rounding.
"""

from math import sqrt

import numpy as np

from eigenspace.core.measure import SAFE_SQUARES, is_small_and_plain
from eigenspace.core.projection import Projection
from eigenspace.core.remainder import Remainder, Tail
from eigenspace.core.residual_sample import needs_row_statistics
from eigenspace.core.routes.request import Request
from eigenspace.core.rows import Rows
from eigenspace.core.signs import signs
from eigenspace.core.spectrum import Spectrum

# Past this order the eigenproblem takes the time.
LARGEST_ORDER = 64
# The smallest eigenvalue must be this share of the largest, which leaves it nine digits.
RESOLVED = 1e-6
# And its spread this many spacings of the stored numbers, or of doubles if that is more.
SPACINGS = 100
FINEST_SPACING = 1e-11


def applies(rows: Rows, request: Request) -> bool:
    return request.solver == "auto" and min(rows.shape) <= LARGEST_ORDER and is_small_and_plain(rows)


def solve(rows: Rows, request: Request, center: bool, scale: bool, ddof: float) -> Spectrum | None:
    (n, p), values = rows.shape, rows.matrix.values.astype(float, copy=False)
    rank, is_tall, (low, high) = min(p, n - center), n >= p, SAFE_SQUARES[values.dtype]
    with np.errstate(all="ignore"):
        mean = np.ones(n) @ values * (center / n)
        centered = values - mean
        product = centered.T @ centered if is_tall else None
        squares = np.vecdot(centered.T, centered.T) if product is None else product.diagonal()
    if (
        n < 2
        or ddof > n - 1
        or (request.count or 0) > rank
        or not (low < squares.min() and squares.max() < high)
    ):
        return None
    scales, offsets = np.ones(p), mean
    if scale:
        scales = np.sqrt(squares / (n - ddof))
        squares, offsets = np.full(p, n - ddof), mean / scales
    if product is None:
        centered /= scales
        product = centered @ centered.T
    elif scale:
        product = product / scales / scales[:, None]
    eigenvalues, vectors = np.linalg.eigh(product)
    eigenvalues = eigenvalues[::-1][:rank]
    descending = eigenvalues.tolist()
    spacing = max(FINEST_SPACING, rows.eps if rows.stored_eps is None else max(rows.stored_eps))
    rounding = (SPACINGS * spacing) ** 2 * (descending[0] + n * float(offsets @ offsets)) * max(p / n, 1)
    if not descending[-1] > max(RESOLVED * descending[0], rounding):
        return None

    total, dtype = sum(descending), rows.matrix.dtype
    count = request.count or request.how_many(eigenvalues / total, dtype)
    axes, lengths = vectors.T[::-1][:count], np.sqrt(eigenvalues[:count])
    if not is_tall:
        axes = axes / lengths[:, None] @ centered
    axes = (axes * signs(axes)[:, None]).astype(dtype, order="C", copy=False)
    tail = Tail.of(eigenvalues[count:] / total) if count < rank else Tail()
    (dimensions, cube_ratio), unbiasing = tail.moment_ratios, (n - ddof) / (n - center)
    statistics = None
    if count < rank and needs_row_statistics(n, p):
        # The squares of the left singular vectors give both Q and T².
        left = vectors.T[::-1][:rank]
        left = (left / scales @ centered.T) ** 2 / eigenvalues[:, None] if is_tall else left**2
        statistics = np.ones((3, n))
        statistics[:2] = eigenvalues[count:] / total @ left[count:], left[:count].sum(axis=0)
        statistics[:2] *= n - ddof
    return Spectrum(
        projection=Projection(mean, scales, axes.T, np.ones(count)),
        spreads=lengths / sqrt(n - ddof),
        total_spread=sqrt(total / (n - ddof)),
        rest=tail.total / max(min(n, p) - count, 1),
        divisor=n - ddof,
        n_samples=n,
        route="covariance_eigh" if n >= p else "gram_eigh",
        remainder=Remainder(
            tail.total, dimensions, float(n), unbiasing, center, squares / total, cube_ratio, statistics
        ),
    )
