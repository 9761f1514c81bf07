"""Varimax: turn the loadings so that each component has a few large ones (Kaiser 1958)."""

from typing import NamedTuple

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.projection import reciprocal
from eigenspace.core.signs import signs

# A pair is settled when the criterion's slope is this small, relative to the criterion.
SETTLED = 1e-12
MOST_SWEEPS = 5000


class Varimax(NamedTuple):
    loadings: Array  # (p, k), the model's loadings times the rotation
    rotation: Array  # (k, k), orthogonal


def varimax(loadings: Array, is_varying: Array, *, normalize: bool) -> Varimax:
    """Each pair of components has a best angle in closed form. Disjoint pairs turn together.

    The criterion is a variance over the columns, so it counts only those with `is_varying`.
    """
    scaled = loadings[is_varying] / (np.abs(loadings).max() or 1)
    p, k = scaled.shape
    if normalize:
        scaled = scaled * reciprocal(np.linalg.norm(scaled, axis=1, keepdims=True))
    # The rotation rides along below the loadings.
    both = np.hstack([scaled.T, np.eye(k)])
    size, seats = (np.vecdot(scaled, scaled) ** 2).sum(), np.arange(k + k % 2)
    for _ in range(MOST_SWEEPS):
        is_settled = True
        for _ in range(len(seats) - 1):
            # A round robin: one seat stays, and the others move on.
            seats[1:] = np.roll(seats[1:], 1)
            pairs = np.sort([seats[: len(seats) // 2], seats[::-1][: len(seats) // 2]], axis=0)
            first, second = pairs[:, pairs[1] < k]
            z = both[first] + 1j * both[second]
            squares = z[:, :p] ** 2
            pull = (squares**2).sum(axis=1) - squares.sum(axis=1) ** 2 / max(p, 1)
            turns = np.abs(pull - np.abs(pull)) > SETTLED * size
            z *= np.exp(-0.25j * np.angle(pull) * turns)[:, None]
            both[first], both[second] = z.real, z.imag
            is_settled &= not turns.any()
        if is_settled:
            rotation = both[:, p:].T
            rotation = rotation * signs((loadings @ rotation).T)
            return Varimax(loadings @ rotation, rotation)
    raise ValueError(
        "varimax did not settle, as these loadings have no simple structure; lower `n_components`"
    )
