"""Many small folds of PLS at once: each fold's covariance is the whole's, less its held-out rows' terms."""

from collections.abc import Sequence
from itertools import chain, compress

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.folds import Folds
from eigenspace.core.projection import reciprocal
from eigenspace.core.threads import map_ranges, pieces, threads_for
from eigenspace.core.views import Covariances, ViewRows, Views, covariances, covariances_of_copy, noise_of
from eigenspace.methods.pls import kernel_pls
from eigenspace.methods.pls_trials import Trial

# A fold that holds all but this share of a column's variance is refitted: taking it out would cancel.
SMALLEST_REMAINDER = 1e-3
# Folds that advance together: enough to make the products wide, and few enough to stay in cache.
FEWEST_FOLDS = 8
MOST_FOLDS = 64
BATCH_ENTRIES = 3_000_000
# Reading a fold's rows for every component beats merging its moments up to this size, plus half of theirs.
FOLD_ENTRIES = 50_000
# Wide rows are copied.
WIDE_ENTRIES = 8_000_000


def suits_downdating(views: ViewRows, folds: Folds, count: int) -> bool:
    n, p = views.x.shape
    return (
        folds.training is None
        and (p <= n or n * p <= WIDE_ENTRIES)
        and max(map(len, folds.tests)) * p <= FOLD_ENTRIES + p * p / 2
        and (_batch_length(views, folds, count) >= FEWEST_FOLDS or len(folds.tests) == n >= p)
    )


def _batch_length(views: ViewRows, folds: Folds, count: int) -> int:
    m, p, q = max(map(len, folds.tests)), views.x.shape[1], views.y.shape[1]
    return min(BATCH_ENTRIES // ((m + 3 * count + q) * p + m * count * q), MOST_FOLDS)


def downdated_trials(
    views: ViewRows, folds: Folds, count: int, scale: bool, unit: Array
) -> tuple[list[Trial], Folds, Views]:
    """The trials, the folds that must be refitted instead, and the cheapest source for a fit to all rows."""
    tests, (n, p), batch = folds.tests, views.x.shape, _batch_length(views, folds, count)
    source: Views = views
    work = count * p * (len(tests) * min(p, 2 * n) + 16 * n)
    with threads_for(work):
        # A product with the rows reads them twice.
        if p > 2 * n:
            whole = covariances_of_copy(views, scale, scale)
        else:
            source = views.measure()
            whole = covariances(source, scale_x=scale, scale_y=scale, products=count)

        def try_range(part: slice) -> list[tuple[Trial, Array]]:
            return [_try(views, whole, tests[span], count, scale, unit) for span in pieces(part, batch)]

        parts = map_ranges(try_range, len(tests), work)
    trials, is_safe = zip(*chain.from_iterable(parts), strict=True)
    return list(trials), Folds(list(compress(tests, ~np.concatenate(is_safe)))), source


def _try(
    views: ViewRows, whole: Covariances, tests: Sequence[Array], count: int, scale: bool, unit: Array
) -> tuple[Trial, Array]:
    """The trial of those of the f folds that are safe, and which they are. Each is padded to m rows."""
    x, y, p = whole.x, whole.y, whole.cross.shape[1]
    rows, lengths = np.concatenate(tests), np.array([len(test) for test in tests])
    is_row = np.arange(lengths.max() + 1) < lengths[:, None]
    # The place after the last holds the mean and weight of the training rows, whose term goes too.
    gaps, weights = np.zeros((*is_row.shape, p + len(unit))), np.zeros(is_row.shape)
    gaps[is_row, :p] = x.deviations(views.x.matrix.rows(rows).to_numpy())
    gaps[is_row, p:] = y.deviations(views.y.matrix.rows(rows).to_numpy())
    weights[is_row] = 1 if views.x.weights is None else views.x.weights[rows]
    weights[:, -1] = x.moments.weight - weights.sum(axis=1)
    gaps[:, -1] = -(weights[:, None] @ gaps)[:, 0] * reciprocal(weights[:, -1:])

    variances = np.concatenate([x.spreads, y.spreads]) ** 2
    left = variances - np.einsum("fm,fmp,fmp->fp", weights / x.divisor, gaps, gaps)
    is_safe = (left >= SMALLEST_REMAINDER * variances).all(axis=1)
    is_safe &= weights[:, -1] >= SMALLEST_REMAINDER * x.moments.weight
    if not is_safe.all():
        rows = rows[np.repeat(is_safe, lengths)]
        gaps, weights, left, is_row = gaps[is_safe], weights[is_safe], left[is_safe], is_row[is_safe]
    gains = np.sqrt(variances * reciprocal(left)) if scale else np.ones_like(left)
    gain, y_gain, x_gaps, shares = gains[:, :p], gains[:, p:], gaps[:, :, :p], weights / x.divisor

    def times(vectors: Array) -> Array:
        vectors = vectors * gain
        scores = np.vecdot(x_gaps, vectors[:, None]) * shares
        return (whole.times(vectors) - (scores[:, None] @ x_gaps)[:, 0]) * gain

    cross = (
        (whole.cross - (gaps[:, :, p:].mT * shares[:, None]) @ x_gaps) * gain[:, None] * y_gain[:, :, None]
    )
    # Subtracting a fold cancels as a formed covariance does.
    noise = np.maximum(whole.noise, noise_of(x))
    factors = kernel_pls(cross, times, count, x.spreads * gain, noise * gain**2)
    held_out = gaps - gaps[:, -1:]
    scores = (held_out[:, :, :p] * gain[:, None]) @ factors.rotations.mT
    terms = scores[..., None] * (factors.y_loadings * reciprocal(y_gain)[:, None])[:, None]
    residuals = (held_out[:, :, None, p:] - terms.cumsum(axis=2)) * (y.scale / unit * y.magnitude)
    counted: Array = weights * is_row
    squares = np.einsum("fm,fmkq,fmkq->fkq", counted, residuals, residuals)
    return Trial(rows, residuals[:, :, -1][is_row], squares, counted.sum(axis=1)), is_safe
