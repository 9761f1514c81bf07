"""The way back from kernel scores: the point x whose φ(x) is nearest to Σᵢ gᵢ φ(aᵢ)."""

import numpy as np

from eigenspace.core.backend import Array, Matrix, Native, NumpyMatrix, Scratch
from eigenspace.core.kernel_matrix import ENTRY_COST
from eigenspace.core.kernels import DOUBLE
from eigenspace.core.rows import Rows
from eigenspace.methods.feature_space import FeatureAxes
from eigenspace.methods.kernel_pca import KernelSpectrum

MOST_STEPS = 500
# Steps end once they are this short, in widths of the kernel or of the data.
SETTLED = 1e-7
# The weights g of a block hold about this many numbers.
BLOCK_ENTRIES = 500_000


def preimages(model: KernelSpectrum, scores: Rows) -> Native:
    axes, dtype = model.axes, scores.matrix.dtype
    kernel = axes.kernel
    if kernel.name not in ("linear", "rbf"):
        raise ValueError(
            f"only the linear and rbf kernels have a pre-image, and this model's is {kernel.name}"
        )
    if kernel.name == "rbf":
        # Each anchor's inner product with each axis.
        own = (
            model.training_scores
            if not model.n_landmarks
            else kernel.between(axes.points, axes.points) @ axes.coef
        )
        own = own + (not model.n_landmarks) * (axes.kernel_means @ axes.coef)

    def step(block: Matrix, scratch: Scratch) -> Native:
        coordinates = block.to_numpy().astype(DOUBLE) / axes.unit
        if not np.isfinite(coordinates).all():
            scores.refuse_non_finite()
        weights = coordinates @ axes.coef.T + axes.mean_coef
        if kernel.name == "linear":
            points = axes.points.combine(weights)
        else:
            nearest = (coordinates @ own.T + axes.kernel_means).argmax(axis=1)
            points = _fixed_points(axes, weights, axes.points.rows(nearest).to_numpy())
        points = points if kernel.origin is None else points + kernel.origin
        return block.operand((points * kernel.unit).astype(dtype))

    length, cost = max(BLOCK_ENTRIES // len(axes.coef), 32), len(axes.coef) * (ENTRY_COST + axes.n_features)
    return scores.map(
        step, axes.n_features, dtype, length, cost=cost * (1 if kernel.name == "linear" else 20)
    )


def _fixed_points(axes: FeatureAxes, weights: Array, points: Array) -> Array:
    """Iterate x ← Σ gᵢk(x, aᵢ)aᵢ / Σ gᵢk(x, aᵢ) (Mika and others 1999), from the nearest anchor.

    The denominator is what a pre-image maximises, so a step that lowers it is halved.
    """
    kernel = axes.kernel

    def pull(at: Array, rows: Array) -> tuple[Array, Array]:
        left = kernel.panel(NumpyMatrix(at)).left
        terms = np.hstack([kernel.tile(left, panel.right) for _, panel in axes.panels]) + kernel.less_one
        terms *= weights[rows]
        nearness = terms.sum(axis=1)
        # The gradient, over a denominator that is kept positive so that the step goes uphill.
        size = np.maximum(np.abs(nearness), 1e-3 * np.abs(terms).max(axis=1) + np.finfo(float).tiny)
        return nearness, (axes.points.combine(terms) - nearness[:, None] * at) / size[:, None]

    moving = np.arange(len(points))
    nearness, steps = pull(points, moving)
    settled = SETTLED**2 * min(1 / kernel.gamma, float(axes.points.row_squares().mean()))
    for _ in range(MOST_STEPS):
        moving = moving[np.vecdot(steps[moving], steps[moving]) > settled]
        if not len(moving):
            break
        tried = points[moving] + steps[moving]
        reached, onward = pull(tried, moving)
        is_better = reached >= nearness[moving]
        steps[moving] /= 2
        better = moving[is_better]
        points[better], nearness[better], steps[better] = (
            tried[is_better],
            reached[is_better],
            onward[is_better],
        )
    return points
