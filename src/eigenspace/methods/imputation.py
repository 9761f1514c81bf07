"""Regularised iterative PCA (Josse and Husson 2012): fit, fill in from the fit, and repeat.

It works on standardised columns, whatever the model's scaling. Otherwise the columns in large units would
take all the components, and the others would be filled in worse than by their means.
"""

from dataclasses import replace
from math import prod

import numpy as np

from eigenspace.core import progress
from eigenspace.core.backend import NumpyMatrix, double
from eigenspace.core.decomposition import decompose
from eigenspace.core.filler import Filler, with_holes
from eigenspace.core.limits import check_memory
from eigenspace.core.routes.request import Request
from eigenspace.core.rows import Rows
from eigenspace.core.spectrum import Spectrum
from eigenspace.methods.probabilistic import build_imputer
from eigenspace.methods.rank_choice import choose_rank

# Filling in stops when the cells move by this share of their columns' spread, in root mean square.
SETTLED = 1e-5
MOST_ROUNDS = 1000
# Without noise, a row with few cells would have no one answer. This share of the variance settles it.
LEAST_NOISE = 1e-12
# The filled table in double precision, a copy on the way to it, and the mask.
BYTES_PER_CELL = 18


def completed(rows: Rows, request: Request, rule: str | None) -> tuple[Rows, Filler, float]:
    """Return the filled rows, the imputer, and the share of the residual variance that they show."""
    size = prod(rows.counted().shape)
    check_memory(
        BYTES_PER_CELL * size, f"filling in a table of {size:,} cells", "leave out the incomplete rows"
    )
    rows = rows.gathered()
    values, holes = with_holes(rows)
    if not holes.any():
        spectrum = _first_fit(rows, request, rule)
        return rows, build_imputer(spectrum, max(spectrum.rest, LEAST_NOISE)), 1.0
    # A row with nothing in it says nothing.
    weights = np.where(holes.all(axis=1), 0.0, 1.0 if rows.weights is None else rows.weights)
    observed = weights @ ~holes
    for column in np.flatnonzero(observed == 0)[:1].tolist():
        name = column if rows.names is None else f'"{rows.names[column]}"'
        raise ValueError(f"column {name} has no values at all, so none can be filled in; leave it out")
    work = np.where(holes, 0, values).astype(double(values.dtype), copy=False)
    np.copyto(work, (weights @ work) / observed, where=holes)
    eps = np.broadcast_to(rows.eps, len(observed))
    rows = replace(rows, matrix=NumpyMatrix(work), weights=weights, stored_eps=eps)

    spectrum, ranges = _first_fit(rows, request, rule), np.ptp(work[weights > 0], axis=0)
    count, n, p = len(spectrum.spreads), spectrum.remainder.n_rows, np.count_nonzero(ranges)
    missing_count = n * np.average(holes.sum(axis=1), weights=weights)
    # Filled cells have no residual, and the fit has used up some of the others' freedom.
    cells = (n - 1 - count) * (p - count)
    observed_cells = max(cells - missing_count, cells / 10, 1)
    inflation = (n - 1) * (p - count) / observed_cells
    sizes = np.where(ranges != 0, np.abs(ranges), np.inf)[np.nonzero(holes)[1]]
    cell_weights = np.repeat(weights, holes.sum(axis=1))
    advance = progress.stage("Filling in")
    for _ in range(MOST_ROUNDS):
        advance()
        filler, before = build_imputer(spectrum, max(spectrum.rest * inflation, LEAST_NOISE)), work[holes]
        filler.fill(work, holes)
        changes = np.where(cell_weights > 0, work[holes] - before, 0) / sizes
        if cell_weights @ np.abs(changes) ** 2 <= SETTLED**2 * cell_weights.sum():
            filled = NumpyMatrix(work.astype(values.dtype, copy=False))
            return replace(rows, matrix=filled), filler, float(observed_cells / max(cells, 1))
        spectrum = _fit(rows, Request(count))
    raise ValueError(f"the missing cells did not settle in {MOST_ROUNDS:,} rounds; lower `n_components`")


def _fit(rows: Rows, request: Request) -> Spectrum:
    return decompose(rows, request, center=True, scale=True, ddof=0)


def _first_fit(rows: Rows, request: Request, rule: str | None) -> Spectrum:
    """With the count asked for, if it leaves any noise. Otherwise the cells would stay at their means."""
    if (request.count or request.share) and (spectrum := _fit(rows, request)).rest:
        return spectrum
    whole = _fit(rows, Request())
    return whole.leading(choose_rank(rule or "parallel", whole, request.seed))
