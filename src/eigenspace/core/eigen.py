"""Dense eigenproblems, and singular values that stay accurate however small they are."""

from contextlib import nullcontext, suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, solve_triangular

from eigenspace.core.backend import Array, Matrix, self_product
from eigenspace.core.errors import HandOverError
from eigenspace.core.krylov import Operator, Search, block_for, leading_eigenpairs
from eigenspace.core.moments import EPS
from eigenspace.core.rank import deflate, is_null, is_rounding
from eigenspace.core.threads import borrow_blas_threads

# A Gram matrix gives eigenvalues down to this share of its largest to ten digits.
LEVEL = 1e-6
# What one round of deflation leaves, at most, of data whose total variance is 1.
TRACE = 1e-6
# Krylov beats LAPACK when the order is at least this many times the count, plus a fixed cost.
KRYLOV_ORDER_PER_PAIR = 7
KRYLOV_ORDER = 320
# Below that, LAPACK still saves time by finding only some.
SUBSET_ORDER_PER_PAIR = 7
SUBSET_ORDER = 40
THREADED_ORDER = 1500
GPU_ORDER = 300
# Below this order, NumPy's general solver takes less time than a call to SciPy's triangular one.
TRIANGULAR_ORDER = 64


class Axes(NamedTuple):
    """Orthonormal directions, and the standard deviation of the data along each, largest first."""

    spreads: Array  # (k,)
    vectors: Array  # (k, p)

    def take(self, index: slice | Array) -> Axes:
        return Axes(self.spreads[index], self.vectors[index])

    def without_null(self, rounding: Array) -> Axes:
        null = is_null(self.spreads, self.vectors, rounding)
        return self.take(~null) if null.any() else self

    def joined(self, other: Axes) -> Axes:
        if not len(other.spreads):
            return self
        spreads = np.concatenate([self.spreads, other.spreads])
        both = Axes(spreads, np.vstack([self.vectors, other.vectors]))
        return both if (np.diff(spreads) <= 0).all() else both.take(np.argsort(-spreads, kind="stable"))


def eigenpairs(matrix: Array, count: int | None = None, home: Matrix | None = None) -> tuple[Array, Array]:
    """Eigenvalues of a Hermitian matrix from the largest down, and rows v with v @ matrix = λ·v.

    With a `count`, there are either that many or all of them. `home` is the data, whose GPU may do the work.
    """
    order = len(matrix)
    if home is not None and home.is_on_gpu and order >= GPU_ORDER:
        values, vectors = home.eigh(matrix, count or order)
        return values[::-1][:count], vectors[:, ::-1].conj().copy().T
    if count is not None and order >= KRYLOV_ORDER + KRYLOV_ORDER_PER_PAIR * count:
        operator = Operator(lambda vectors: vectors @ matrix, order, cost=2 * order**2)
        search = Search(
            1e-10, block_for(count), order / 2 + count, np.random.default_rng(0), order / 8 + 2 * count
        )
        with suppress(HandOverError):
            return leading_eigenpairs(operator, count, search)[:2]
    if count is not None and order >= SUBSET_ORDER + SUBSET_ORDER_PER_PAIR * count:
        # SciPy's own BLAS threads would fight NumPy's, which only a large problem makes up for.
        with borrow_blas_threads() if order < THREADED_ORDER else nullcontext():
            values, vectors = eigh(matrix, subset_by_index=(order - count, order - 1), check_finite=False)
        # Where eigenvalues tie, it may find too few.
        if len(values) == count:
            return values[::-1], vectors[:, ::-1].conj().T
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1].conj().copy().T


def safe_cholesky(matrix: Array, least: float) -> Array | None:
    """L with LLᵀ = `matrix`, if all its eigenvalues are above `least`."""
    try:
        np.linalg.cholesky(matrix - least * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        return None
    return np.linalg.cholesky(matrix)


def over_triangle(rows: Array, triangle: Array, *, lower: bool) -> Array:
    """rows @ triangle⁻¹."""
    if len(triangle) < TRIANGULAR_ORDER:
        return np.linalg.solve(triangle.T, rows.T).T
    with borrow_blas_threads():
        return solve_triangular(triangle.T, rows.T, lower=not lower, check_finite=False).T


def graded_root(matrix: Array, sizes: Array) -> Array:
    """F with FᴴF = `matrix`, whose entry (i, j) is accurate relative to sizesᵢ · sizesⱼ."""
    sizes = np.where(sizes > 0, sizes, 1)
    values, vectors = eigenpairs(matrix / sizes / sizes[:, None])
    kept = values > 100 * EPS * max(values[0], 1)
    return np.sqrt(values[kept, None]) * vectors[kept] * sizes


def principal_axes(root: Array, rounding: Array, found: Axes | None = None) -> Axes:
    """The singular values and right vectors of `root` that are not null, outside the axes already `found`.

    Each level takes what the Gram matrix of the remaining rows resolves. Only rows are ever mixed, so every
    column keeps its own relative accuracy, where LAPACK's SVD is accurate relative to the largest column.
    """
    axes = Axes(np.empty(0), root[:0])
    known = [] if found is None else [found.vectors]
    rounds = 0
    while True:
        for vectors in known:
            root = deflate(root, vectors)
        rounds += 1
        root = root[~is_rounding(root, rounding)]
        if not len(root):
            return axes.without_null(rounding)
        size = float(np.abs(root).max())
        # Each round leaves a trace of the known axes, which their larger spreads magnify in the scores.
        if known and size < TRACE ** (rounds - 1):
            continue
        root, rounds = root / size, 0
        values, mixtures = eigenpairs(self_product(root.T).conj())
        root = mixtures @ root
        resolved = np.count_nonzero(values >= LEVEL * values[0])
        lengths = np.linalg.norm(root[:resolved], axis=1)
        known.append(root[:resolved] / lengths[:, None])
        axes, root = axes.joined(Axes(lengths * size, known[-1])), root[resolved:] * size
