"""From rows or moments to principal axes, by the cheapest route. No behaviour depends on which."""

from dataclasses import replace

import numpy as np

from eigenspace.core.eigen import Axes
from eigenspace.core.errors import HandOverError
from eigenspace.core.krylov import BASIS_PER_PAIR
from eigenspace.core.limits import (
    LARGEST_WHOLE_SPECTRUM,
    check_count,
    check_memory,
    check_order,
    eigenproblem_size,
    largest_order,
)
from eigenspace.core.measure import measure
from eigenspace.core.moments import Moments
from eigenspace.core.operators import DataOperator
from eigenspace.core.rank import complete, padded
from eigenspace.core.remainder import Remainder, Tail
from eigenspace.core.residual_sample import ResidualSample, needs_row_statistics
from eigenspace.core.routes import covariance, gram, iterative, small, svd
from eigenspace.core.routes.request import Request, real_bytes
from eigenspace.core.rows import Rows
from eigenspace.core.signs import orient
from eigenspace.core.spectrum import Spectrum
from eigenspace.core.standardize import Standardization, standardize

ROUTES = ("covariance_eigh", "gram_eigh", "krylov", "full")
# Where each pass reads files again, an exact route is taken while it holds no more entries than this.
HELD_ENTRIES = 16_000_000
# A sparse pass is cheap beside a covariance matrix, and six copies of a larger one would exceed its batches.
MAX_SPARSE_HELD_ENTRIES = 2_000_000


def exact_cost(rows: Rows, count: int | None) -> float:
    """The time of the covariance or Gram route, in dense multiplications in double precision.

    The constants here and in the Krylov route's costs are fitted to `python -m benchmarks --suite routes`.
    """
    (n, p), matrix = rows.shape, rows.matrix
    order, square = min(n, p), n * p * (min(n, p) / 2 + (200 if n >= p else 130))
    if matrix.is_sparse:
        square = min(square + 100 * n * p, matrix.entries * (1000 + 430 * matrix.entries / max(n, p)))
    elif n >= p:
        square *= real_bytes(matrix.dtype) / 8
    return square + order**2 * min(4.5 * order, 320 + 30 * (count or order))


def choose_routes(rows: Rows, request: Request) -> list[str]:
    """The routes to try, in order. A route hands over to the next when it cannot finish well."""
    n, p = rows.shape
    exact = "covariance_eigh" if n >= p else "gram_eigh"
    if request.solver not in ("auto", "krylov"):
        return [request.solver]
    if min(n, p) > (LARGEST_WHOLE_SPECTRUM if rows.matrix.is_sparse else largest_order()):
        if request.count is None and request.share is None:
            raise ValueError(
                f"every component of a {n:,} × {p:,} matrix is too much to compute: it would need "
                f"{eigenproblem_size(min(n, p))} of memory; set `n_components` to the count that you need"
            )
        # A basis of half the order takes longer than the exact route.
        is_large = min(n, p) / (2 * BASIS_PER_PAIR) < (request.count or 0) <= LARGEST_WHOLE_SPECTRUM
        return [exact if is_large and request.solver == "auto" and min(n, p) <= largest_order() else "krylov"]
    if request.solver == "krylov":
        return ["krylov", exact]
    if request.count is None:
        return [exact]
    if rows.is_parted:
        max_entries = min(HELD_ENTRIES, MAX_SPARSE_HELD_ENTRIES) if rows.matrix.is_sparse else HELD_ENTRIES
        return [exact if min(n, p) * p <= max_entries else "krylov"]
    if iterative.expected_cost(rows, request.count) < exact_cost(rows, request.count):
        return ["krylov", exact]
    # The Gram route has no cheap way to refine a few components, so it too may hand over.
    return [exact] if n >= p else [exact, "krylov"]


def decompose(
    source: Rows | Moments, request: Request, *, center: bool, scale: bool, ddof: float
) -> Spectrum:
    """The principal axes of rows, or of the moments that were kept of them."""
    if isinstance(source, Moments):
        standard = standardize(source, center=center, scale=scale, ddof=ddof)
        return _solve("covariance_eigh", standard, request, None)

    n, p = (source.counted() if request.solver == "gram_eigh" else source).shape
    check_count(request.count, n if source.weights is None and not source.is_parted else None, p)
    if small.applies(source, request) and (found := small.solve(source, request, center, scale, ddof)):
        return found
    routes = choose_routes(source, request)
    count = request.count or (1 if request.share else min(n, p))
    if routes[0] == "krylov":
        iterative.check_size(count, (n, p))
    else:
        check_order({"covariance_eigh": p, "gram_eigh": n}.get(routes[0], min(n, p)))
        job = f"{count:,} components of {p:,} columns"
        check_memory(count * p * source.matrix.dtype.itemsize, job, "lower `n_components`")
    while True:
        route = routes.pop(0)
        source = source.gathered() if route == "gram_eigh" else source
        # Double precision spares parted rows a second pass.
        precise = route in ("gram_eigh", "full") or source.is_parted
        moments = measure(source, diagonal=route != "covariance_eigh", precise=precise)
        standard = standardize(moments, center=center, scale=scale, ddof=ddof)
        alternative = exact_cost(source, request.count) if routes and request.solver == "auto" else None
        try:
            return _solve(route, standard, request, source, alternative)
        except HandOverError:
            if not routes:
                raise
            request = replace(request, solver=routes[0])


def all_axes(standard: Standardization, rows: Rows | None = None) -> Axes:
    """Every axis of A that is not null, from its moments. With `rows`, small ones are refined."""
    return _by_route("covariance_eigh", standard, Request(), rows)[0].take(slice(standard.rank_bound))


def _by_route(
    route: str,
    standard: Standardization,
    request: Request,
    rows: Rows | None,
    alternative: float | None = None,
) -> tuple[Axes, Tail | None]:
    """Some axes and, if the route knows them, the eigenvalues beyond."""
    if not standard.rank_bound:
        return Axes(np.empty(0), np.empty((0, len(standard.scale)))), Tail()
    if route == "covariance_eigh" or rows is None:
        return covariance.solve(standard, request, rows)
    data = DataOperator(rows, standard)
    if route == "gram_eigh":
        return gram.solve(data, request)
    return (
        (iterative.solve(data, request, alternative), None)
        if route == "krylov"
        else (svd.solve(data), Tail())
    )


def _solve(
    route: str,
    standard: Standardization,
    request: Request,
    rows: Rows | None,
    alternative: float | None = None,
) -> Spectrum:
    moments = standard.moments
    standard.check_count(request.count)
    found, tail = _by_route(route, standard, request, rows, alternative)
    axes = found.take(slice(request.how_many(found.spreads[: standard.rank_bound] ** 2, moments.dtype)))
    rank, count = len(axes.spreads), request.count or len(axes.spreads)
    if not count:
        raise ValueError("the data has no variance: every column is constant, to within its rounding")
    vectors = complete(axes.vectors, count)
    # A slice would keep the memory of all the axes that it was cut from.
    is_cut = vectors.base is not None and vectors.base.size > vectors.size
    vectors = vectors.astype(moments.dtype, order="C", copy=is_cut)
    orient(vectors)
    spreads = padded(axes.spreads, count)
    projection = standard.projection(vectors)
    sample = None
    if rank < count or rank == standard.rank_bound or not (request.count or request.share):
        tail = Tail()
    elif tail is None:
        assert rows is not None
        sample = ResidualSample.from_rows(rows, projection, spreads * standard.magnitude, standard.magnitude)
        tail = sample.estimate_tail(1 - float(spreads @ spreads), standard)
    else:
        tail = tail.plus(Tail.of(found.spreads[rank:] ** 2))
    remainder = Remainder.of(tail, standard, count)
    if sample is not None and needs_row_statistics(remainder.n_rows, len(standard.scale)):
        remainder = sample.attach_to(remainder)
    return Spectrum(
        projection=projection,
        spreads=spreads * standard.magnitude,
        total_spread=standard.magnitude,
        rest=remainder.share / max(standard.size - count, 1),
        remainder=remainder,
        divisor=standard.divisor,
        n_samples=moments.count,
        route=route,
    )
