"""The covariance route, for tall data: eigenvectors of AᴴA, refined where squaring has lost them."""

import numpy as np

from eigenspace.core.backend import Array, double
from eigenspace.core.eigen import Axes, eigenpairs, graded_root, principal_axes
from eigenspace.core.measure import measure
from eigenspace.core.moments import EPS, TINY, squared
from eigenspace.core.operators import DataOperator
from eigenspace.core.rank import is_null
from eigenspace.core.remainder import Tail
from eigenspace.core.routes.request import Request, real_bytes
from eigenspace.core.rows import Rows
from eigenspace.core.standardize import Standardization

# An eigenvalue is resolved when its bound on rounding is within this share of it. Refining a few costs
# little, so in double precision this is well inside the promise.
RESOLVED = {4: 1e-3, 8: 1e-8}
# Roundings of the largest eigenvalue that LAPACK leaves in each of them.
SOLVER_ROUNDINGS = 4
# The variance left out is trusted from this many times its bound on rounding, which is a generous one.
TAIL_ERRORS = 4
# While the columns' spreads are within this ratio, the first eigenvectors suit a second pass.
SIMILAR_UNITS = 1e5
# Only single precision leaves rounding of this share of the variance.
SINGLE_ROUNDING = 1e-9


def solve(standard: Standardization, request: Request, rows: Rows | None) -> tuple[Axes, Tail]:
    """Without `rows` there is no second pass, and what the moments cannot resolve is null."""
    live, dtype = standard.factor > 0, standard.moments.dtype
    covariance, error = _live_part(standard.covariance(), live), standard.covariance_error()[live]
    home = None if rows is None else rows.matrix
    values, vectors = eigenpairs(covariance, request.count, home)
    count = min(request.how_many(values, dtype), standard.rank_bound)
    axes = Axes(np.sqrt(np.maximum(values[:count], 0)), _spread_out(vectors[:count], live))
    tail = Tail.beyond(count, values, vectors, covariance)
    # Whether anything is left out must be clear too.
    is_clear = count == standard.rank_bound or tail.total > TAIL_ERRORS * (error.sum() + len(error) * EPS)
    # Even in step, roundings come to no more than their sum. In double precision the solver's are as large.
    if error.sum() > max(RESOLVED[real_bytes(dtype)] * values[count - 1] * is_clear, SINGLE_ROUNDING):
        error = error * _copies(covariance)
    resolved = _error(values, vectors[:count], error) <= RESOLVED[real_bytes(dtype)] * values[:count]
    if resolved.all() and is_clear and not is_null(*axes, standard.rounding).any():
        return axes, tail
    spread = standard.spreads[live]
    if rows is None or spread.max() > SIMILAR_UNITS * spread.min():
        return _in_any_units(standard, rows), Tail()
    if len(values) < len(covariance):
        values, vectors = eigenpairs(covariance, home=home)
    error = _error(values, vectors, error)
    doubtful = error > RESOLVED[real_bytes(dtype)] * values
    if _is_worth_repeating(doubtful, error / values[0]):
        return solve(standard.remeasured(measure(rows, precise=True)), request, rows)
    spreads, upper, lower = np.sqrt(values[~doubtful]), vectors, vectors[:0]
    if doubtful.any():
        upper, lower = _remeasured(
            DataOperator(rows, standard), covariance, (values, vectors), error, doubtful, np.ones(len(spread))
        )
    sure = Axes(spreads, _spread_out(upper, live))
    small = principal_axes(_spread_out(lower, live), standard.rounding, found=sure)
    return sure.without_null(standard.rounding).joined(small), Tail()


def _in_any_units(standard: Standardization, rows: Rows | None) -> Axes:
    """From a root F of AᴴA = FᴴF that has each column accurate relative to itself.

    It comes from the correlation matrix, where small eigenvalues mean collinear columns, not small units.
    """
    live, moments = standard.factor > 0, standard.moments
    spread = np.sqrt(moments.diagonal[live])
    correlation = _live_part(moments.scatter, live) / spread / spread[:, None]
    values, vectors = eigenpairs(correlation)
    error = _error(values, vectors, moments.error[live] / spread**2 * _copies(correlation))
    # From here on, the spread of A's columns.
    spread = standard.spreads[live]
    doubtful = error > RESOLVED[real_bytes(moments.dtype)] * values
    if rows is None or not doubtful.any():
        # With no second pass to tell, allow for the most that the solver can make of a null direction.
        floor = error + (rows is None) * len(values) * EPS * values[0]
        kept = np.flatnonzero(values > floor)[: standard.rank_bound]
        root = np.sqrt(values[kept, None]) * vectors[kept]
    elif _is_worth_repeating(doubtful, error):
        return _in_any_units(standard.remeasured(measure(rows, precise=True)), rows)
    else:
        data = DataOperator(rows, standard)
        upper, lower = _remeasured(data, correlation, (values, vectors), error, doubtful, spread)
        root = np.vstack([np.sqrt(values[~doubtful, None]) * upper, lower])
    return principal_axes(_spread_out(root * spread, live), standard.rounding)


def _is_worth_repeating(doubtful: Array, error: Array) -> bool:
    """Whether the first pass again, in double precision, is cheaper than a second pass this wide."""
    return bool(doubtful.sum() > len(doubtful) / 4 and error.max() > SINGLE_ROUNDING)


def _remeasured(
    data: DataOperator,
    matrix: Array,
    pairs: tuple[Array, Array],
    error: Array,
    doubtful: Array,
    spread: Array,
) -> tuple[Array, Array]:
    """In the basis just found the `matrix` is diagonal, but for the doubtful directions: remeasure those.

    It is the covariance of A's columns over their `spread`. Gives the sure rows of a root, each over the root
    of its eigenvalue, and the doubtful rows.
    """
    standard, (values, vectors) = data.standard, pairs
    live, sure, unsure = standard.factor > 0, vectors[~doubtful], vectors[doubtful]
    lengths = np.sqrt(values[~doubtful, None])
    # The coupling that the solver left shows in the matrix itself, which often spares a pass.
    turn = sure @ (unsure @ matrix).conj().T / lengths**2
    for _ in range(2):
        probes = unsure - turn.conj().T @ sure
        image, inner, sizes = data.second_pass(
            _spread_out(probes / spread, live), double(standard.moments.dtype)
        )
        # One step of block Cholesky. What it leaves is the Schur complement.
        coupling = sure @ (image[:, live] / spread).conj().T / lengths
        turn += coupling / lengths
        # That inherits the first pass's error, times the coupling. If it shows, repeat with less coupling.
        leak = (error[~doubtful] / values[~doubtful]) @ squared(coupling)
        if (leak <= squared(probes) @ (standard.rounding[live] / spread / 8) ** 2).all():
            break
    sure += np.dot(turn, unsure)
    return sure, graded_root(inner - coupling.conj().T @ coupling, sizes) @ unsure


def _error(values: Array, vectors: Array, diagonal_error: Array) -> Array:
    """A bound on the rounding in each eigenvalue, from the matrix and from the solver."""
    return squared(vectors) @ diagonal_error + SOLVER_ROUNDINGS * EPS * values[0]


def _copies(covariance: Array) -> Array:
    """About how many columns are copies of each, in most rows. Those round alike, so their errors add up."""
    spreads = np.sqrt(covariance.diagonal().real) + TINY
    likeness = squared(covariance / spreads / spreads[:, None])
    for _ in range(2):
        likeness *= likeness
    return likeness.sum(axis=1)


def _live_part(matrix: Array, live: Array) -> Array:
    return matrix if live.all() else matrix[np.ix_(live, live)]


def _spread_out(vectors: Array, live: Array) -> Array:
    """Put back the constant columns, as zeros."""
    if live.all():
        return vectors
    full = np.zeros((len(vectors), len(live)), vectors.dtype)
    full[:, live] = vectors
    return full
