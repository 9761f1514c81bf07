"""Leave-one-out LDA without refitting: each row takes a term of rank one from the within-class scatter."""

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.eigen import safe_cholesky
from eigenspace.core.measure import measure
from eigenspace.core.row_basis import is_wide
from eigenspace.core.rows import MOST_ROWS, Rows
from eigenspace.core.standardize import standardize
from eigenspace.core.threads import pieces
from eigenspace.methods.lda import FAR_APART, WELL_CONDITIONED

# A row that holds all but this share of the variance in some direction cannot be taken out: it would cancel.
SMALLEST_REMAINDER = 1e-3
# Entries in one block of rows × classes: 16 MB, and enough rows for fast products with thousands of classes.
BLOCK_ENTRIES = 2_000_000


def left_out_classes(rows: Rows, priors: Array) -> Array:
    """The key of the class that the other rows give each unweighted row, or −1 where it takes a refit."""
    assert rows.keys is not None
    n, found = rows.shape[0], np.full(rows.shape[0], -1)
    if is_wide(rows):
        return found
    moments = measure(rows, precise=True)
    within, sizes = standardize(moments, center=True, scale=True, ddof=0), moments.weights
    if (lower := safe_cholesky(within.covariance() * within.magnitude**2, WELL_CONDITIONED)) is None:
        return found
    # In these coordinates the within-class scatter is I.
    whitening = np.linalg.inv(lower).T * (moments.unit / within.scale / np.sqrt(n))[:, None]
    centroids = moments.gaps(priors) @ whitening
    if n * np.vecdot(centroids, centroids).max() > FAR_APART:
        return found
    for span in pieces(slice(0, n), min(MOST_ROWS, BLOCK_ENTRIES // len(priors))):
        keys, values = rows.keys[span], rows.matrix.rows(span).to_numpy() / moments.unit
        own = (values - moments.shift[keys] - moments.offset[keys]) @ whitening
        # The row is `stretch` times as far from the mean of the others in its class.
        stretch, leverage = sizes[keys] / np.maximum(sizes[keys] - 1, 1), np.vecdot(own, own)
        points, at_own = own + centroids[keys], (np.arange(len(keys)), keys)
        along = np.vecdot(own, points)[:, None] - own @ centroids.T
        squares = (
            np.vecdot(points, points)[:, None] - 2 * points @ centroids.T + np.vecdot(centroids, centroids)
        )
        along[at_own], squares[at_own] = stretch * leverage, stretch**2 * leverage
        remainder = 1 - stretch * leverage
        # Sherman and Morrison's inverse of I − stretch · own ownᵀ.
        squares += (stretch / np.maximum(remainder, SMALLEST_REMAINDER))[:, None] * along**2
        best = (np.log(priors) - (n - 1) / 2 * squares).argmax(axis=1)
        found[span] = np.where((remainder > SMALLEST_REMAINDER) & (sizes[keys] > 1), best, -1)
    return found
