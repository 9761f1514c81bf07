"""The Krylov route, for a few components of a large matrix: only products with AᴴA."""

from dataclasses import replace
from functools import partial

import numpy as np

from eigenspace.core import progress
from eigenspace.core.backend import Array, DType, Matrix, double
from eigenspace.core.eigen import Axes, graded_root, principal_axes
from eigenspace.core.errors import HandOverError
from eigenspace.core.krylov import BASIS_PER_PAIR, Eigenpairs, Operator, Search, block_for, leading_eigenpairs
from eigenspace.core.limits import EIGENPROBLEM_COPIES, LARGEST_WHOLE_SPECTRUM, check_memory
from eigenspace.core.operators import DataOperator
from eigenspace.core.rank import deflate
from eigenspace.core.routes import sampled
from eigenspace.core.routes.request import Request, real_bytes
from eigenspace.core.rows import Rows
from eigenspace.core.threads import own_threads

# The components first tried for a share of the variance.
FIRST_COUNT = 16
# An eigenvalue whose residual is down to this share of it counts as resolved, whatever `tol` is.
FINEST_TOL = 1e-7
# The basis, and its copy at a restart, for each entry of the result.
BYTES_PER_ENTRY = 64
# An attempt may take this many times as long as the exact route.
BUDGET = 2.5


def product_cost(matrix: Matrix, count: int) -> float:
    """The time that one more vector takes, in dense multiplications in double precision."""
    p = matrix.shape[1]
    # Long rows leave the cache before they are used again.
    per_entry = 60 if matrix.is_sparse else (6 + min(p / 3500, 2)) * real_bytes(matrix.dtype) / 8
    return per_entry * matrix.entries + p * (100 + 60 * count)


def expected_cost(rows: Rows, count: int) -> float:
    """The time in all, on a spectrum that falls like 1/i."""
    product = product_cost(rows.matrix, count)
    if not sampled.applies(rows):
        return _usual_products(count) * product
    # Gathering and solving the sample take as long as its covariance.
    sample = sampled.SAMPLE_ROWS * rows.shape[1] ** 2 * real_bytes(rows.matrix.dtype) / 8
    return sample + (2.5 * count + 42) * product


def check_size(count: int, shape: tuple[int, int]) -> None:
    """Refuse a `count` whose basis, or whose Rayleigh–Ritz problem, is too large."""
    (n, p), job = shape, f"{count:,} components of {shape[1]:,} columns"
    if count > LARGEST_WHOLE_SPECTRUM:
        raise ValueError(
            f"{count:,} components of a {n:,} × {p:,} matrix are too many for the Krylov solver, whose limit "
            f"is {LARGEST_WHOLE_SPECTRUM:,}; lower `n_components`"
        )
    projected_bytes = EIGENPROBLEM_COPIES * 8 * min(BASIS_PER_PAIR * count, p) ** 2
    check_memory(count * p * BYTES_PER_ENTRY + projected_bytes, job, "lower `n_components`")


def _usual_products(count: int) -> float:
    return 3 * count + 68


def _products_in_noise(count: int) -> float:
    return 12 * count + 250


def _block(matrix: Matrix, count: int) -> int:
    """Dense rows are read from memory, which takes as long for several vectors as for one."""
    return block_for(count) if matrix.is_sparse else 8 if count <= 12 else 16


def solve(data: DataOperator, request: Request, alternative: float | None) -> Axes:
    """The `alternative` is the time of an exact route, if there is one to take."""
    standard, dtype = data.standard, data.rows.matrix.dtype
    count = request.count or (FIRST_COUNT if request.share else standard.rank_bound)
    worth = None if alternative is None else alternative / product_cost(data.rows.matrix, count)
    search = Search(
        tol=request.get_tolerance(dtype),
        block=_block(data.rows.matrix, count),
        budget=20_000 + 50 * count if worth is None else BUDGET * worth,
        rng=np.random.default_rng(request.seed),
        patience=np.inf if worth is None else max(0.3 * worth, 2 * count + 50),
        max_error=request.get_max_error(dtype),
    )
    with own_threads():
        while True:
            count = min(count, standard.rank_bound)
            check_size(count, data.rows.shape)
            axes = _leading_axes(data, count, search).without_null(standard.rounding)
            # The random start leaves entries of the size of `tol` in constant columns.
            axes.vectors[:, standard.factor == 0] = 0
            if request.share is None or count == standard.rank_bound or len(axes.spreads) < count:
                return axes
            if request.how_many(axes.spreads**2, dtype) < count:
                return axes
            count *= 2


def _leading_axes(data: DataOperator, count: int, search: Search) -> Axes:
    """Where rounding hides the smaller components, go on in double precision, and then level by level."""
    matrix = data.rows.matrix
    for dtype in dict.fromkeys([matrix.work_dtype, double(matrix.dtype)]):
        operator = _covariance_outside(data, np.empty((0, matrix.shape[1])), dtype)
        values, vectors, tolerances = _eigenpairs(data, operator, count, search)
        if np.maximum(tolerances, FINEST_TOL * values).min() >= operator.noise(values[0]):
            return Axes(np.sqrt(values), vectors)
    return _by_levels(data, count, replace(search, tol=FINEST_TOL**2))


def _eigenpairs(data: DataOperator, operator: Operator, count: int, search: Search) -> Eigenpairs:
    if sampled.applies(data.rows):
        try:
            return sampled.eigenpairs(data, operator, count, search)
        except HandOverError:
            if search.budget < 4 * _usual_products(count):
                raise
    if search.budget < BUDGET * _products_in_noise(count):
        search = replace(search, is_hopeless=partial(_ends_in_noise, data.rows.shape))
    return leading_eigenpairs(operator, count, search)


def _ends_in_noise(shape: tuple[int, int], shares: Array) -> bool:
    """Whether white noise with the variance that is left would reach the last of these (Marchenko–Pastur)."""
    edge = (1 + np.sqrt(min(shape) / max(shape))) ** 2
    return bool(shares[-1] * (min(shape) - len(shares)) < edge * (1 - shares.sum()))


def _by_levels(data: DataOperator, count: int, search: Search) -> Axes:
    """Products outside the axes found so far carry less of their rounding, so each level sees deeper."""
    dtype = double(data.rows.matrix.dtype)
    found = np.empty((0, data.rows.shape[1]), dtype)
    while len(found) < count:
        operator = _covariance_outside(data, found, dtype)
        values, vectors, _ = leading_eigenpairs(operator, count - len(found), search)
        resolved = FINEST_TOL * values >= operator.noise(abs(values[0]))
        found = np.vstack([found, vectors[resolved] if resolved.any() else vectors])
    # Rayleigh–Ritz on the scores, which keep every level's accuracy, tells small from null.
    found = np.linalg.qr(found.T)[0].T
    _, inner, sizes = data.second_pass(found, dtype)
    return principal_axes(graded_root(inner, sizes) @ found, data.standard.rounding)


def _covariance_outside(data: DataOperator, known: Array, dtype: DType) -> Operator:
    advance = progress.stage("Refining the components")

    def times(vectors: Array) -> Array:
        advance()
        if not len(known):
            return data.covariance_times(vectors, dtype)
        return deflate(data.covariance_times(deflate(vectors, known), dtype), known)

    # The trace of the covariance is 1, which bounds the variance along the known axes.
    norm = data.offset_variance + (len(known) > 0)
    return Operator(
        times, known.shape[1], float(np.finfo(dtype).eps), norm, cost=product_cost(data.rows.matrix, 0)
    )
