"""Block Krylov: the leading eigenpairs of a Hermitian operator that is known only by its products.

Vectors are rows throughout, so that a growing basis stays contiguous.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.errors import HandOverError
from eigenspace.core.moments import EPS, TINY
from eigenspace.core.projection import reciprocal
from eigenspace.core.rank import deflate

# Roundings of the largest eigenvalue that a product leaves in a residual.
PRODUCT_ROUNDINGS = 8
# Rayleigh–Ritz takes as long as this many multiplications for each entry of its matrix.
RITZ_COST = 4000
# Its calls, and those of a step, take as long as this many.
RITZ_CALLS, STEP_COST = 4_000_000, 15_000_000
# Convergence speeds up as it goes, so it takes about this share of what its rate so far would need.
ACCELERATION = 0.5
# Before then, Rayleigh–Ritz gets this many times less of the time.
EARLY = 10
# The basis restarts at this many vectors for each eigenpair.
BASIS_PER_PAIR = 4
# A random block may overlap an eigenvector this many times less than it does on average.
OVERLAP_MARGIN = 3


@dataclass(frozen=True)
class Operator:
    """A Hermitian matrix M, as `times(vectors)` = vectors @ M."""

    times: Callable[[Array], Array]
    order: int
    eps: float = EPS  # of the arithmetic in `times`
    norm: float = 0.0  # of what `times` multiplies by, where a part of that cancels
    floor: float = 0.0  # the rounding in M's own entries, as an eigenvalue
    cost: float = np.inf  # of a product with one vector, in multiplications

    def noise(self, largest: float) -> float:
        """The residual that rounding leaves, given the largest eigenvalue in size."""
        return PRODUCT_ROUNDINGS * self.eps * float(np.sqrt(max(self.norm, largest) * largest)) + self.floor


@dataclass(frozen=True)
class Search:
    tol: float
    block: int  # vectors in one product
    budget: float  # vectors in all, after which the solver hands over
    rng: np.random.Generator
    patience: float = np.inf  # vectors after which it hands over if half the budget will not do
    is_hopeless: Callable[[Array], bool] | None = None  # from the first rough eigenvalues
    max_error: float = np.inf  # relative eigenvalue error, for which `tol` is tightened near ties


class Eigenpairs(NamedTuple):
    values: Array  # (k,), descending
    vectors: Array  # (k, order)
    tolerances: Array  # (k,), the required residual norms; rounding may have kept the residuals above them


class Guide(NamedTuple):
    """What is known beforehand: vectors near the answer, and corrections from (residuals, eigenvalues)."""

    start: Array
    precondition: Callable[[Array, Array], Array]


def block_for(count: int) -> int:
    """A narrow block needs fewer vectors in all, and a wide one fewer steps."""
    return 4 if count <= 5 else 8 if count <= 80 else 16


def leading_eigenpairs(
    operator: Operator, count: int, search: Search, guide: Guide | None = None
) -> Eigenpairs:
    """The `count` largest eigenvalues and their vectors, each with ‖Mv − λv‖ ≤ tol·λ or down to rounding.

    The space grows by the Lanczos recurrence from random vectors, or by the corrections of a `guide`.
    It is fully reorthogonalised, with thick restarts, and Rayleigh–Ritz at each step that is worth it.
    """
    order, rng = operator.order, search.rng
    start = rng.standard_normal((min(search.block, order), order)) if guide is None else guide.start
    fresh = _orthonormal(start, None, rng)
    block = len(fresh)
    capacity = min(order, max(BASIS_PER_PAIR * count, 2 * count + 12 * block))
    basis = projected = remainder = np.empty((0, 0))
    size = spent = looked = hoped = 0
    first: tuple[int, float] | None = None
    while spent <= search.budget:
        image = operator.times(fresh)
        if not spent:
            basis, remainder = np.empty((capacity + block, order), image.dtype), image[:0]
            projected = np.zeros((len(basis), len(basis)), image.dtype)
        spent += len(fresh)
        new, size = slice(size, size + len(fresh)), size + len(fresh)
        basis[new] = fresh
        space = basis[:size]
        projected[new, :size] = image @ space.conj().T
        # What M makes of the last rows of the basis, outside the space. The other rows stay inside it.
        outside = image - projected[new, :size] @ space
        remainder = outside if guide is None else np.vstack([deflate(remainder, fresh), outside])

        directions = remainder
        vector_cost = operator.cost + 12 * order * size + STEP_COST / block
        ritz_cost = (RITZ_COST * size**2 + RITZ_CALLS) * (1 if spent >= hoped else EARLY)
        is_due = (spent - looked) * vector_cost >= ritz_cost
        if size >= count and (is_due or size >= capacity or guide is not None):
            values, mixtures = _descending_eigh(projected[:size, :size])
            n_tracked = count if guide is None else block
            residuals = mixtures[:n_tracked, size - len(remainder) :] @ remainder
            noise = operator.noise(float(np.abs(values).max()))
            tolerances = _compute_tolerances(values, n_tracked, block, order, search)
            # A guide does not converge its surplus vectors, and one may belong among the first `count`.
            allowed = np.maximum(np.maximum(tolerances, noise), values[count - 1] - values[:n_tracked])
            lengths = _lengths(residuals)
            open_pairs = np.flatnonzero(lengths > allowed)
            if size == order or not len(open_pairs):
                resolution = np.maximum(search.tol * np.abs(values[:count]), noise)
                if size < order and _may_hide_copies(values[:count], resolution, block):
                    wider = replace(search, block=count, budget=search.budget - spent)
                    return leading_eigenpairs(operator, count, wider)
                return Eigenpairs(values[:count], mixtures[:count] @ space, tolerances[:count])
            if search.is_hopeless and size >= 3 * max(count, block) and search.is_hopeless(values[:count]):
                break
            distance = np.log(lengths[open_pairs] / (allowed[open_pairs] + TINY)).max()
            first = first or (spent, distance)
            rate = (first[1] - distance) / max(spent - first[0], 1)
            if (
                spent >= search.patience
                and ACCELERATION * distance > rate * search.budget / 2
                and spent > first[0]
            ):
                break
            looked, hoped = spent, spent + int(ACCELERATION * distance / rate if rate > 0 else 0)
            if guide is not None:
                directions = guide.precondition(residuals[open_pairs], values[open_pairs])
        fresh = _orthonormal(directions[: order - size], space, rng)
        if size > capacity or (size == capacity < order):
            if guide is not None:
                break
            size = (count + capacity) // 2
            basis[:size] = mixtures[:size] @ space
            projected[:size, :size] = np.diag(values[:size])
    raise HandOverError(
        f"the Krylov solver did not converge after {spent:,} products; raise `tol`, or change `n_components`"
    )


def _compute_tolerances(values: Array, count: int, block: int, order: int, search: Search) -> Array:
    """Return the residual norm at which each of the first `count` Ritz pairs has converged.

    In a cluster with more eigenvalues than the block has vectors, a Ritz vector is a random mixture. Its
    overlap with an eigenvector δ above the rest can be as low as √(block / order), so δ shows in the residual
    only by that factor. A block of Ritz values that lie close together indicates such a cluster.
    """
    magnitudes = np.abs(values[:count])
    if search.max_error == np.inf:
        return search.tol * magnitudes
    # The last vector of the block is left out, as it may converge much later than the others.
    cluster_ends = np.append(values[max(block - 2, 1) :], np.full(count, -np.inf))[:count]
    resolution = np.maximum(values[:count] - cluster_ends, search.max_error * magnitudes)
    return np.minimum(search.tol * magnitudes, resolution * np.sqrt(block / order) / OVERLAP_MARGIN)


def _lengths(rows: Array) -> Array:
    return np.sqrt(np.vecdot(rows, rows).real)


def _descending_eigh(lower: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(lower)
    return values[::-1], vectors[:, ::-1].conj().T.copy()


def _may_hide_copies(values: Array, allowed: Array, block: int) -> bool:
    """A block of b vectors finds at most b copies of an eigenvalue, so b copies may stand for more."""
    if block >= len(values):
        return False
    last = slice(block - 1, None)
    tied = values[: len(values) - block + 1] - values[last] <= 2 * allowed[last]
    return bool((tied & (values[last] - values[-1] > 2 * allowed[last])).any())


def _orthonormal(vectors: Array, space: Array | None, rng: np.random.Generator) -> Array:
    """As many orthonormal rows, outside `space`, that span `vectors`. Random rows make up for a lost rank."""
    while True:
        vectors = vectors * reciprocal(_lengths(vectors))[:, None]
        if space is not None:
            vectors = deflate(vectors, space)
        values, mixtures = _descending_eigh(vectors @ vectors.conj().T)
        # A weak direction comes out short here, and is mended by the next round.
        vectors = (mixtures / np.sqrt(np.maximum(values, 1e-14))[:, None]) @ vectors
        if values[-1] > 1e-2:
            return vectors
        if values[-1] < 1e-14:
            lost = _lengths(vectors) < 1e-8
            vectors[lost] = rng.standard_normal((np.count_nonzero(lost), vectors.shape[1]))
