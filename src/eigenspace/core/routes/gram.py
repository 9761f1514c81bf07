"""The Gram route, for wide data: solve AAᴴu = σ²u, then v = Aᴴu / σ."""

import numpy as np

from eigenspace.core.backend import Array, double
from eigenspace.core.eigen import Axes, eigenpairs, principal_axes
from eigenspace.core.errors import HandOverError
from eigenspace.core.operators import DataOperator
from eigenspace.core.rank import deflate
from eigenspace.core.remainder import Tail
from eigenspace.core.routes.request import Request, real_bytes
from eigenspace.core.threads import pieces

# The Gram matrix gives eigenvalues down to this share of the largest to seven digits.
RESOLVED = 1e-9
# And the sum of those left out down to this share of the total.
SMALLEST_TAIL = 1e-12
# An axis summed in single precision leaks into those with a much larger variance. Up to this ratio of
# variances, times √n, the leak moves its scores by less than a thousandth.
SINGLE_RANGE = 1e4
# Refining holds every unresolved direction. Past this many entries, and the result's own, Krylov is leaner.
SPARE_ENTRIES = 16_000_000


def solve(data: DataOperator, request: Request) -> tuple[Axes, Tail]:
    standard, (n, p) = data.standard, data.rows.shape
    gram = data.gram()
    values, mixtures = eigenpairs(gram, request.count, data.rows.matrix)
    count = min(request.how_many(values, standard.moments.dtype), standard.rank_bound)
    resolved = int(np.count_nonzero(values[:count] >= RESOLVED * values[0]))
    tail = Tail.beyond(count, values, mixtures, gram)
    if tail.total < SMALLEST_TAIL and count < standard.rank_bound:
        # Whether anything is left out must be clear too.
        count += 1
    if resolved < count:
        if request.count is not None and request.solver == "auto" and (n - 2 * count) * p > SPARE_ENTRIES:
            raise HandOverError("the Gram matrix does not resolve the smallest components")
        if len(values) < n:
            values, mixtures = eigenpairs(gram, home=data.rows.matrix)
    del gram

    axes = _map_back(data, values[:resolved], mixtures[:resolved])
    if resolved < count:
        root = data.combine(mixtures[resolved:], double(axes.vectors.dtype))
        small = principal_axes(root, standard.rounding, found=axes)
        axes, tail = axes.joined(Axes(small.spreads, small.vectors.astype(axes.vectors.dtype))), Tail()
    return axes.without_null(standard.rounding), tail


def _map_back(data: DataOperator, values: Array, mixtures: Array) -> Axes:
    """In single precision, if only a few leading axes need to be taken out of the others afterwards."""
    dtype, spreads = data.rows.matrix.work_dtype, np.sqrt(values)
    harmless = SINGLE_RANGE * np.sqrt(mixtures.shape[1])
    loud = int(np.count_nonzero(values > harmless * values[-1]))
    if real_bytes(dtype) == 8 or loud > len(values) / 8 or values[0] > harmless * values[loud]:
        dtype, loud = double(dtype), 0
    vectors = data.combine(mixtures / spreads[:, None], dtype, in_place=True)
    if loud:
        for span in pieces(slice(loud, len(vectors)), 256):
            vectors[span] = deflate(vectors[span], vectors[:loud])
    return Axes(spreads, vectors)
