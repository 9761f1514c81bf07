"""How far the rows lie within a model's components, and how far from them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenspace.plot.points import BACKING, draw_rows, name_points, scatter
from eigenspace.plot.style import INK, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LIMIT_LINE: dict[str, Any] = {"color": INK, "linewidth": 0.9, "linestyle": "--", "zorder": 0}


def t2_against_q(
    model: Any,
    X: Any,
    *,
    alpha: float = 0.05,
    training: bool = False,
    labels: Sequence[object] | None = None,
    names: Sequence[object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each row's Hotelling T² and Q under a PCA or a PLS regression, with their limits at `alpha` dashed.

    The rows beyond a limit get their `names`, if they are at most 60. Where the components leave no residual
    there is no Q, and T² is drawn against the row's number.
    Pass `training=True` if the model was fitted to the rows of `X`.
    """
    limits, t2 = model.control_limits(alpha, training=training), np.asarray(model.hotelling_t2(X))
    ax, is_beyond = axes(ax), t2 > limits.t2
    ax.axvline(limits.t2, **_LIMIT_LINE)
    if limits.q is None:
        points = np.c_[t2, np.arange(1, len(t2) + 1)]
    else:
        points = np.c_[t2, np.asarray(model.reconstruction_error(X))]
        is_beyond |= points[:, 1] > limits.q
        ax.axhline(limits.q, **_LIMIT_LINE)
    scatter(ax, points, labels)
    ax.set(xlabel="Hotelling's T²", ylabel="Row" if limits.q is None else "Q (squared residual)")
    corner = np.maximum(points.max(axis=0), [limits.t2, limits.q or 0])
    ax.set(xlim=np.array([-0.02, 1.14]) * (corner[0] or 1), ylim=np.array([-0.02, 1.1]) * corner[1])
    if names is not None:
        names = [name if is_named else None for name, is_named in zip(names, is_beyond, strict=True)]
        name_points(ax, points, names, bbox=BACKING)
    return ax


def novelty(
    model: Any,
    X: Any,
    *,
    labels: Sequence[object] | None = None,
    names: Sequence[object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each row's novelty score against its squared Mahalanobis distance, under a kernel PCA."""
    points = np.c_[model.mahalanobis(X), model.reconstruction_error(X)]
    return draw_rows(axes(ax), points, ["Squared Mahalanobis distance", "Novelty score"], labels, names)
