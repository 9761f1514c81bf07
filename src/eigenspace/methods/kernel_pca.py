"""Kernel PCA: with K̃ = HKH, solve K̃a = μa. Then α = a/√μ makes each axis a unit vector in feature space.

Schölkopf, Smola and Müller (1998), Nonlinear component analysis as a kernel eigenvalue problem.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from eigenspace.core.backend import Array, Matrix, in_memory, to_parts
from eigenspace.core.eigen import eigenpairs
from eigenspace.core.errors import HandOverError
from eigenspace.core.kernel_matrix import KernelMatrix
from eigenspace.core.kernels import Kernel
from eigenspace.core.krylov import PRODUCT_ROUNDINGS, Operator, Search, block_for, leading_eigenpairs
from eigenspace.core.limits import LARGEST_WHOLE_SPECTRUM, check_memory, check_order
from eigenspace.core.moments import EPS
from eigenspace.core.projection import reciprocal
from eigenspace.core.rank import complete, is_null, padded
from eigenspace.core.routes.request import Request
from eigenspace.core.rows import Rows
from eigenspace.core.signs import signs
from eigenspace.core.storage import Stored
from eigenspace.core.threads import has_small_kernels, own_threads
from eigenspace.methods.feature_space import Anchors, FeatureAxes

# LAPACK is faster up to this order, plus so much for each component.
DENSE_ORDER = 300
DENSE_ORDER_PER_COMPONENT = 6
# The components first tried for a share of the variance.
FIRST_COUNT = 32
# Vectors in a product with tiles that must be computed again for each.
WIDE_BLOCK = 64
# From this order, the stored tiles no longer fit in cache.
UNCACHED_ORDER = 2500
# The matrix, its eigenvectors and LAPACK's workspace.
DENSE_COPIES = 5


@dataclass(frozen=True)
class KernelSpectrum:
    axes: Annotated[FeatureAxes, Stored("")]
    spreads: Annotated[Array, Stored("spreads", "k")]  # √(μ/n)
    eigenvectors: Annotated[Array, Stored("eigenvectors", "n k")]
    total_spread: Annotated[float, Stored("total_spread")]
    left_out: Annotated[float, Stored("left_out")]  # the share of the total variance that landmarks miss
    n_landmarks: Annotated[int, Stored("n_landmarks")]
    route: Annotated[str, Stored("route")]

    @property
    def training_scores(self) -> Array:
        return self.eigenvectors * (self.spreads * np.sqrt(len(self.eigenvectors)))


def check_size(rows: Rows, request: Request, *, is_exact: bool) -> None:
    """Refuse at once what has no answer, or would not fit."""
    n, count = rows.shape[0], request.count
    if n < 2:
        raise ValueError("the data has 1 sample (row), which has no variance; at least 2 are needed")
    if count is not None and count > n:
        raise ValueError(
            f"`n_components={count}` is too many: a kernel of {n} sample(s) (rows) has at most {n}"
        )
    if not is_exact:
        return
    if (count or (1 if request.share else n)) > LARGEST_WHOLE_SPECTRUM:
        raise ValueError(
            f"{f'{count:,} components' if count else 'every component'} of {n:,} rows would need "
            f"{DENSE_COPIES * 8 * n * (count or n) / 1e9:,.0f} GB of memory, and the limit is "
            f"{LARGEST_WHOLE_SPECTRUM:,} components; set `n_components` to fewer, or use `n_landmarks`"
        )
    if request.solver == "dense":
        check_memory(DENSE_COPIES * 8 * n * n, f"the dense solver on {n:,} rows", 'use `eigen_solver="auto"`')
        check_order(n)
    vectors = DENSE_COPIES * (count or 0) + 20 * WIDE_BLOCK
    check_memory(
        8 * n * min(vectors, DENSE_COPIES * n),
        f"an exact fit to {n:,} rows",
        "lower `n_components`, or use `n_landmarks`",
    )


def kernel_pca(rows: Rows, kernel: Kernel, request: Request, *, center: bool) -> KernelSpectrum:
    matrix, n, dtype = KernelMatrix(kernel, rows), rows.shape[0], rows.matrix.dtype
    route = request.solver
    if route == "auto":
        largest_dense = DENSE_ORDER + DENSE_ORDER_PER_COMPONENT * (
            request.count or (100 if request.share else n)
        )
        route = "dense" if n <= min(largest_dense, LARGEST_WHOLE_SPECTRUM) else "krylov"
    if route == "krylov":
        try:
            values, vectors, means = _by_krylov(matrix, request, center, dtype)
        except HandOverError:
            if n > LARGEST_WHOLE_SPECTRUM:
                raise
            route = "dense"
    if route == "dense":
        values, vectors, means = _by_lapack(matrix, center, request.count)

    # Negative eigenvalues of an indefinite kernel are dropped with the null ones.
    floor = matrix.rounding + PRODUCT_ROUNDINGS * EPS * np.abs(values).max()
    is_kept = values > floor
    if (
        kernel.rounding is not None
        and (unresolved := np.flatnonzero(is_kept & (values <= n * kernel.noise))).size
    ):
        lengths = np.sqrt(values[unresolved])
        directions = kernel.points(rows.matrix).combine(vectors[unresolved] / lengths[:, None])
        is_kept[unresolved] = ~is_null(lengths / n**0.5, directions, kernel.rounding)
    if not is_kept.all():
        values, vectors = values[is_kept], vectors[is_kept[: len(vectors)]]
    trace = _trace(matrix, means)
    if trace < -floor and not matrix.diagonal.any():
        raise ValueError(
            "this kernel is 0 for each row with itself and positive elsewhere, as distances are; "
            "for distances D, pass −D²/2"
        )
    # Only the trace is known on every route. Negative eigenvalues may bring it below the sum kept.
    rank = request.how_many(values / (max(trace, floor) or 1.0), dtype)
    total = max(trace, float(values[:rank].sum())) or 1.0
    count = require_variance(request.count or rank)
    values, vectors = padded(values[:rank], count), vectors[:rank]
    # Rounding along the constant vector would be magnified by the kernel's mean.
    vectors = complete(vectors - center * vectors.mean(axis=1, keepdims=True), count)
    vectors = vectors.T * signs(vectors)
    anchors = None if kernel.name == "precomputed" else anchors_of(kernel.points(rows.matrix))
    axes = FeatureAxes(
        kernel, rows.shape[1], vectors * reciprocal(np.sqrt(values)), np.full(n, center / n), means, anchors
    )
    return KernelSpectrum(
        axes, np.sqrt(values / n) * axes.unit, vectors, (total / n) ** 0.5 * axes.unit, 0.0, 0, route
    )


def require_variance(count: int) -> int:
    if not count:
        raise ValueError("the rows have no variance in the kernel's feature space")
    return count


def anchors_of(points: Matrix) -> Anchors:
    """A copy, so that the model does not change with the caller's array."""
    return Anchors(*(None if part is None else part.copy() for part in to_parts(in_memory(points))))  # type: ignore[arg-type]


def _trace(matrix: KernelMatrix, means: Array) -> float:
    return float((matrix.diagonal - means).sum())


def _by_lapack(matrix: KernelMatrix, center: bool, count: int | None) -> tuple[Array, Array, Array]:
    dense = matrix.dense()
    means = dense.mean(axis=1) * center
    dense -= means
    dense -= (means - means.mean())[:, None]
    return *eigenpairs(dense, count), means


def _block(matrix: KernelMatrix, count: int) -> int:
    if matrix.is_computed_again:
        return WIDE_BLOCK
    if has_small_kernels():
        return block_for(count)
    # BLAS copies each tile before it multiplies, which takes as long for many vectors as for few.
    return 16 if count > 5 and matrix.order >= UNCACHED_ORDER else 8


def _by_krylov(
    matrix: KernelMatrix, request: Request, center: bool, dtype: np.dtype
) -> tuple[Array, Array, Array]:
    """The vectors are centred, not the matrix."""
    n, means = matrix.order, np.zeros(matrix.order)
    has_means = False

    def times(vectors: Array) -> Array:
        nonlocal has_means
        if not center:
            return matrix.times(vectors)
        vectors = vectors - vectors.mean(axis=1, keepdims=True)
        if has_means:
            image = matrix.times(vectors)
        else:
            # The means ride along with the first product, which saves a pass.
            image, means[None] = np.split(matrix.times(np.vstack([vectors, np.full(n, 1 / n)])), [-1])
            has_means = True
        return image - image.mean(axis=1, keepdims=True)

    count = request.count or (min(FIRST_COUNT, n) if request.share else n)
    search = Search(
        tol=request.get_tolerance(dtype),
        block=_block(matrix, count),
        budget=n / 2 + 4 * count if request.solver == "auto" else 20_000 + 50 * count,
        rng=np.random.default_rng(request.seed),
        max_error=request.get_max_error(dtype),
    )
    with own_threads():
        while True:
            values, vectors, _ = leading_eigenpairs(
                Operator(times, n, floor=matrix.rounding / 4, cost=2 * n * n), count, search
            )
            is_exhausted = count == n or values[-1] <= matrix.rounding
            if request.share is None or is_exhausted or values.sum() >= request.share * _trace(matrix, means):
                return values, vectors, means
            if count >= LARGEST_WHOLE_SPECTRUM / 8:
                raise HandOverError(
                    f"{count:,} components do not reach that share; set `n_components` to a count"
                )
            count = min(2 * count, n)
