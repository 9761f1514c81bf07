"""The rows as points in a plane."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from eigenspace.core.projection import reciprocal
from eigenspace.plot.columns import MOST_NAMED_COLUMNS
from eigenspace.plot.naming import axis_title, column_names
from eigenspace.plot.points import BACKING, draw_rows, name_points, scatter
from eigenspace.plot.style import GREY, INK, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Of many columns, a biplot shows the longest arrow in each of this many directions, unless it is a stub.
_DIRECTIONS, _STUB = 12, 0.15


def scores(
    model: Any,
    X: Any,
    *,
    components: tuple[int, int] = (0, 1),
    labels: Sequence[object] | None = None,
    names: Sequence[object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Two scores of `X`, counted from 0 and coloured by `labels`. Up to 60 rows get their `names`.

    The score of a model that has only one is drawn against the row's number.
    """
    values = np.real(np.asarray(model.transform(X)))
    if values.shape[1] == 1:
        points, titles = np.c_[values, np.arange(1, len(values) + 1)], [axis_title(model, 0), "Row"]
    else:
        points, titles = _plane(values, components), [axis_title(model, each) for each in components]
    return draw_rows(_crossed(ax, both=values.shape[1] > 1), points, titles, labels, names)


def biplot(
    model: Any,
    X: Any,
    *,
    components: tuple[int, int] = (0, 1),
    labels: Sequence[object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A PCA's rows as points, and its columns as arrows: past 20 columns, the longest in each direction.

    Scores have unit variance and the arrows share one scale (Gabriel 1971). So the cosine between two arrows
    approaches their columns' correlation, as far as the plane holds those columns.
    """
    values = np.asarray(model.transform(X))
    if not model._copy_as_fitted().whiten:
        values = values * reciprocal(model.standard_deviations_)
    points, loadings = _plane(values, components), _plane(model.loadings_, components)
    loadings = loadings / (np.hypot(*loadings.T).max() or 1)
    shown = np.arange(len(loadings)) if len(loadings) <= MOST_NAMED_COLUMNS else _longest_each_way(loadings)
    tips = loadings[shown] * np.quantile(np.hypot(*points.T), 0.98)

    ax = _crossed(ax)
    scatter(ax, points, labels, alpha=0.45)
    look = {"arrowstyle": "-|>", "color": INK, "linewidth": 1, "shrinkA": 0, "shrinkB": 0}
    for tip in tips:
        ax.annotate("", tuple(tip), (0, 0), arrowprops=look, in_layout=False)
    # Room for the names, beyond the tips.
    ax.update_datalim(tips * [1.5, 1.15])
    ax.set_aspect("equal", adjustable="datalim")
    ax.autoscale_view()
    ax.set(xlabel=axis_title(model, components[0]), ylabel=axis_title(model, components[1]))
    names = column_names(model)
    name_points(ax, tips, [names[j] for j in shown], outward=True, fontsize=9.5, color=INK, bbox=BACKING)
    return ax


def paired_variates(
    model: Any,
    X: Any,
    y: Any,
    *,
    pair: int = 0,
    labels: Sequence[object] | None = None,
    names: Sequence[object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The score of `y` against that of `X`, in one pair of a CCA or a PLS-SVD."""
    points = np.column_stack([np.asarray(view)[:, pair] for view in model.transform(X, y)])
    return draw_rows(axes(ax), points, [f"U{pair + 1}", f"V{pair + 1}"], labels, names)


def _longest_each_way(arrows: NDArray[Any]) -> NDArray[np.intp]:
    """The longest ones alone would be neighbours in a spectrum, all on top of each other."""
    lengths, turns = np.hypot(*arrows.T), np.arctan2(arrows[:, 1], arrows[:, 0]) / (2 * np.pi)
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths > _STUB)]
    _, firsts = np.unique(np.round(turns[order] * _DIRECTIONS) % _DIRECTIONS, return_index=True)
    return order[firsts]


def _plane(values: NDArray[Any], components: tuple[int, int]) -> NDArray[Any]:
    count = values.shape[1]
    if not all(0 <= each < count for each in components):
        raise ValueError(f"cannot draw `components={components}`: the model has {count}, counted from 0")
    return np.real(values[:, list(components)])


def _crossed(ax: Axes | None, both: bool = True) -> Axes:
    ax = axes(ax)
    if both:
        ax.axhline(0, color=GREY, linewidth=0.5, zorder=0)
    ax.axvline(0, color=GREY, linewidth=0.5, zorder=0)
    return ax
