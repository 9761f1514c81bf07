"""The SVD route: slow, but it never squares the data."""

import numpy as np

from eigenspace.core.eigen import Axes, principal_axes
from eigenspace.core.operators import DataOperator

# LAPACK gives singular values down to this share of the largest to nine digits.
RESOLVED = 1e-6


def solve(data: DataOperator) -> Axes:
    root, standard = data.triangular_factor(), data.standard
    left, spreads, vectors = np.linalg.svd(root, full_matrices=False)
    resolved = int(np.count_nonzero(spreads >= RESOLVED * spreads[0]))
    if resolved >= standard.rank_bound:
        return Axes(spreads, vectors).take(slice(resolved)).without_null(standard.rounding)
    return principal_axes(left.conj().T @ root, standard.rounding)
