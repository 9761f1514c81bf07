"""Landmarks for the Nyström approximation, by randomly pivoted Cholesky.

Each is drawn in proportion to how badly the earlier ones explain it. They are proposed in blocks and thinned
by rejection, which keeps that distribution (Epperly, Tropp and Webber 2024, Embrace rejection).
"""

import numpy as np

from eigenspace.core import progress
from eigenspace.core.backend import Array, Matrix
from eigenspace.core.kernels import Kernel, require_finite

SAMPLE_ROWS = 50_000
PROPOSALS = 128
# A point whose residual is below this share of the largest k(x, x) would add only rounding.
EXPLAINED = 1e-12
# A residual this far below zero is no rounding.
INDEFINITE = 1e-3


def choose_landmarks(
    kernel: Kernel, points: Matrix, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The places of up to `count` points, and the lower Cholesky factor of their kernel matrix."""
    residuals = require_finite(kernel.diagonal(points))
    size, panel = float(np.abs(residuals).max()), kernel.panel(points)
    factor = np.empty((count, points.shape[0]))
    chosen: list[int] = []
    advance = progress.stage("Choosing landmarks")
    while len(chosen) < count:
        if residuals.min() < -INDEFINITE * size:
            raise ValueError("`n_landmarks` needs a positive semi-definite kernel, and this one is not")
        chances = np.where(residuals > EXPLAINED * size, residuals, 0)
        if not chances.any():
            break
        done = len(chosen)
        proposed = rng.choice(len(chances), PROPOSALS, p=chances / chances.sum())
        known = factor[:done, proposed].T
        block = kernel.tile(panel.left.rows(proposed), panel.right.rows(proposed)) - known @ known.T
        kept, lower = _thin(block, count - done, EXPLAINED * size, rng)
        # Rounding may have emptied the first proposal, which is otherwise always kept.
        residuals[proposed[0]] = 0
        if kept:
            rows = require_finite(kernel.tile(panel.left.rows(proposed[kept]), panel.right))
            rows -= known[kept] @ factor[:done]
            added = np.matmul(np.linalg.inv(lower), rows, out=factor[done : done + len(kept)])
            residuals -= np.einsum("ij,ij->j", added, added)
            residuals[proposed[0]] = 0
            chosen += proposed[kept].tolist()
        advance()
    return np.array(chosen, int), np.tril(factor[: len(chosen), chosen].T)


def _thin(block: Array, most: int, floor: float, rng: np.random.Generator) -> tuple[list[int], Array]:
    """Keep each proposal with the share of its residual that those kept before it leave."""
    needed = np.maximum(rng.random(len(block)) * block.diagonal(), floor)
    kept: list[int] = []
    lower = np.zeros_like(block)
    for i in range(len(block)):
        column = block[i:, i] - lower[i:, :i] @ lower[i, :i]
        if len(kept) < most and column[0] > needed[i]:
            lower[i:, i] = column / np.sqrt(column[0])
            kept.append(i)
    return kept, lower[np.ix_(kept, kept)]
