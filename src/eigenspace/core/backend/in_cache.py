"""Products that read the same rows several times, cut so that those stay in cache.

Each piece has the size of OpenBLAS's small kernels, which unlike the others do not copy the data first.
That is up to twice as fast as one product of a long block.
"""

from functools import lru_cache

import numpy as np

from eigenspace.core.backend.matrix import Array, is_by_column
from eigenspace.core.threads import has_small_kernels

# Small kernels take up to this many multiplications, and gain only with an operand up to this width.
SLAB_WORK = 1_000_000
SLAB_ROWS = 32
THINNEST_SLAB = 4
# A band of rows fills a core's cache, but is long enough to pay for adding up its result.
BAND_BYTES = 800_000
BAND_ROWS = (64, 256)
# XᵀX is built from strips of columns one or two vector registers wide, up to where BLAS's own copy pays.
STRIP = 8
STRIPPED_COLUMNS = {"by row": 200, "by column": 64}
STRIP_SLAB_ENTRIES = 20_000
FEWEST_STRIP_ROWS = 1024


def band_rows(values: Array, width: int) -> int:
    """The length of a band, or 0 where plain products are as fast."""
    n, p = values.shape
    shortest, longest = BAND_ROWS
    rows = min(max(BAND_BYTES // (p * values.itemsize) // SLAB_ROWS * SLAB_ROWS, shortest), longest)
    is_thin = 1 < width <= SLAB_ROWS and THINNEST_SLAB * p * width <= SLAB_WORK
    is_large = n >= 2 * rows and p * values.itemsize * longest >= BAND_BYTES / 2
    is_plain = values.dtype.kind == "f" and values.flags.c_contiguous
    return rows if is_thin and is_large and is_plain and has_small_kernels() else 0


def there_and_back(values: Array, operand: Array, level: Array, band: int) -> tuple[Array, Array]:
    """Y = values @ operand − level, and Yᵀ @ values."""
    (n, p), b = values.shape, operand.shape[1]
    slab = min(SLAB_ROWS, 1 << (SLAB_WORK // (p * b)).bit_length() - 1)
    n_strips = -(-p * band * b // SLAB_WORK)
    m, q = n - n % band, p - p % n_strips
    scores, levels = np.empty((n, b), values.dtype), np.broadcast_to(level, (n, b))
    total, term = np.zeros((2, n_strips, b, q // n_strips), values.dtype)
    for slabs, strips, found, wanted in zip(
        values[:m].reshape(m // band, -1, slab, p),
        values[:m, :q].reshape(m // band, band, n_strips, -1).swapaxes(1, 2),
        scores[:m].reshape(-1, band, b),
        levels[:m].reshape(-1, band, b),
        strict=True,
    ):
        np.matmul(slabs, operand, out=found.reshape(-1, slab, b))
        found -= wanted
        total += np.matmul(found.T, strips, out=term)
    image = np.hstack([*total, scores[:m].T @ values[:m, q:]])
    if m < n:
        scores[m:] = values[m:] @ operand - levels[m:]
        image += scores[m:].T @ values[m:]
    return scores, image


def suits_strips(values: Array) -> bool:
    """Whether `scatter` beats BLAS's own symmetric product, as it does not in single precision."""
    n, p = values.shape
    is_narrow = STRIP < p <= STRIPPED_COLUMNS["by column" if is_by_column(values) else "by row"]
    is_long = n >= FEWEST_STRIP_ROWS and n * p >= 2 * STRIP_SLAB_ENTRIES
    return values.dtype == np.float64 and is_narrow and is_long and has_small_kernels()


def scatter(values: Array) -> Array:
    """valuesᵀ @ values. Few calls make it, since threads take turns at each."""
    n, p = values.shape
    slab = 1 << (STRIP_SLAB_ENTRIES // p).bit_length() - 1
    slabs, rest = values[: n - n % slab].reshape(-1, slab, p), values[n - n % slab :]
    (strips, places), turned, ones = _strips(p), slabs.mT, np.ones(len(slabs))
    packed = np.empty(strips[-1][2].stop)
    for rows, columns, span in strips:
        terms = turned[:, rows] @ slabs[:, :, columns]
        np.dot(ones, terms.reshape(len(slabs), -1), out=packed[span])
    return packed[places] + rest.T @ rest if len(rest) else packed[places]


@lru_cache(maxsize=8)
def _strips(order: int) -> tuple[list[tuple[slice, slice, slice]], Array]:
    """The rows, columns and packed span of strips that cover a lower triangle, and each entry's place."""
    strips, places, end = [], np.zeros((order, order), np.intp), 0
    width = STRIP if order <= 2 * STRIP else 2 * STRIP
    for start in range(0, order, width):
        # One row more keeps NumPy from seeing a symmetric product, which has no small kernel.
        rows, columns = slice(max(start - 1, 0), order), slice(start, start + width)
        strip = places[rows, columns]
        strip.flat = end + np.arange(strip.size)
        strips.append((rows, columns, slice(end, end + strip.size)))
        end += strip.size
    return strips, np.tril(places) + np.tril(places, -1).T
