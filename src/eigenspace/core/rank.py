"""The one rank rule: a direction is null when the rounding of the stored columns explains its spread."""

from math import sqrt

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.moments import EPS, FINEST_RESOLUTION, SPACINGS, squared

# Our own factorisations, all in double precision, stay within this share of a column's spread.
ARITHMETIC = 512 * EPS


def resolution(eps: Array | float, n_columns: int) -> Array:
    """The spread that counts as rounding in each column, relative to the size of its values."""
    return np.maximum(SPACINGS * eps, np.full(n_columns, FINEST_RESOLUTION))


def matrix_rounding(stored: Array, spreads: Array, n_rows: int) -> Array:
    """Each column's rounding as part of a whole matrix, given its own and its spread."""
    # The largest singular value of n × p noise is this multiple of that of a square matrix.
    gain = (1 + sqrt(np.count_nonzero(spreads) / n_rows)) / 2
    return np.maximum(stored * gain, ARITHMETIC * spreads)


def is_null(spreads: Array, axes: Array, rounding: Array) -> Array:
    """For unit `axes` (k, p), whether their spreads (k,) are within the columns' `rounding` (p,)."""
    null = spreads <= rounding.max()
    if np.count_nonzero(null):
        null[null] = spreads[null] ** 2 <= squared(axes[null]) @ rounding**2
    return null


def is_null_in_gram(values: Array, rounding: Array) -> Array:
    """The same for eigenvalues whose axes are not formed, and so count as spread evenly over the columns."""
    return values <= max(
        rounding @ rounding / max(np.count_nonzero(rounding), 1), FINEST_RESOLUTION * values[0]
    )


def is_rounding(rows: Array, rounding: Array) -> Array:
    """Whether each row of a factor of the covariance is too small, in every column, to affect the rule."""
    return squared(rows / np.where(rounding > 0, rounding, np.inf)).sum(axis=1) <= 1


def deflate(vectors: Array, space: Array) -> Array:
    """The part of each row of `vectors` outside the span of the orthonormal rows of `space`."""
    return vectors - (space @ vectors.conj().T).conj().T @ space


def padded(values: Array, count: int) -> Array:
    """With zeros for the null components, up to `count` along the first axis."""
    if len(values) == count:
        return values
    return np.concatenate([values, np.zeros((count - len(values), *values.shape[1:]), values.dtype)])


def complete(axes: Array, count: int) -> Array:
    """Extend orthonormal rows to `count` of them. Every route gets the same rows for the same null space."""
    if len(axes) >= count:
        return axes
    extra = np.random.default_rng(0).standard_normal((count - len(axes), axes.shape[1]))
    for _ in range(2):
        extra = np.linalg.qr(deflate(extra, axes).T)[0].T
    return np.vstack([axes, extra], dtype=axes.dtype)
