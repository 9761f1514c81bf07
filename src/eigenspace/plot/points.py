"""Drawing points with their classes and their names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from eigenspace.estimators.label_values import is_missing_label
from eigenspace.plot.style import COLORS, GREY, MARKERS, legend_above, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED_POINTS = 60
# Past this many points an SVG of markers is larger than a picture of them.
_MOST_VECTOR_POINTS = 700
_NAME_SIZE = 8.5
# For names that lie across lines.
BACKING = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}
_SIDES = [(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)]


def draw_rows(
    ax: Axes,
    points: NDArray[Any],
    axis_titles: Sequence[str],
    labels: Sequence[object] | None,
    names: Sequence[object] | None,
) -> Axes:
    ax.set(xlabel=axis_titles[0], ylabel=axis_titles[1])
    ax.margins(0.16 if names is not None else 0.05, 0.07)
    scatter(ax, points, labels)
    if names is not None:
        name_points(ax, points, names)
    return ax


def point_look(count: int, alpha: float = 0.8) -> dict[str, Any]:
    is_crowded = count > _MOST_VECTOR_POINTS
    return {"s": 10 if is_crowded else 24, "alpha": alpha, "linewidths": 0, "rasterized": is_crowded}


def scatter(ax: Axes, points: NDArray[Any], labels: Sequence[object] | None, alpha: float = 0.8) -> None:
    """Each class has its own colour and its own marker. Labels that are many numbers become shades.

    Rows whose label is missing (None, NaN, NaT, pandas.NA or infinite) are grey.
    """
    look = point_look(len(points), alpha)
    if labels is None:
        ax.scatter(points[:, 0], points[:, 1], color=COLORS[0], **look)
        return
    labels = list(labels)
    if len(labels) != len(points):
        raise ValueError(f"`labels` has {len(labels):,} entries for {len(points):,} rows")
    is_missing = np.array([is_missing_label(label) for label in labels], bool)
    present = list(compress(labels, ~is_missing))
    groups: list[tuple[str, NDArray[np.bool_], str, str]] = []
    if len(set(present)) > len(COLORS) and all(isinstance(label, Real) for label in present):
        x, y = points[~is_missing].T
        ax.figure.colorbar(ax.scatter(x, y, c=np.array(present, float), cmap="viridis", **look), ax=ax)
    else:
        text = np.array(list(map(str, labels)), dtype=object)
        counts = Counter(text[~is_missing])
        shown = sorted(name for name, _ in counts.most_common(len(COLORS) - (len(counts) > len(COLORS))))
        for name, color, marker in zip(shown, COLORS, MARKERS, strict=False):
            groups.append((literal(name), (text == name) & ~is_missing, color, marker))
        if len(shown) < len(counts):
            is_pooled = ~np.isin(text, shown) & ~is_missing
            groups.append((f"{len(counts) - len(shown)} others", is_pooled, GREY, "."))
    if is_missing.any():
        groups.append(("(no label)", is_missing, GREY, "h"))
    if not groups:
        return
    handles = [
        ax.scatter(points[rows, 0], points[rows, 1], color=color, marker=marker, **look)
        for _, rows, color, marker in groups
    ]
    legend_above(ax, handles, [group[0] for group in groups], marker_scale=2 if look["rasterized"] else 1.3)


def name_points(
    ax: Axes, points: NDArray[Any], names: Sequence[object], *, outward: bool = False, **look: Any
) -> None:
    """Name the outermost points first, each on a side where its name covers nothing. None is no name.

    With `outward`, the side away from the origin is tried first.
    """
    from matplotlib.transforms import Bbox

    names = list(names)
    if len(names) != len(points):
        raise ValueError(f"`names` has {len(names):,} entries for {len(points):,} rows")
    named = np.flatnonzero([not is_missing_label(name) for name in names])
    if len(named) > MOST_NAMED_POINTS:
        return
    # Sizes on the page are known only once the figure is laid out.
    ax.figure.figure.draw_without_rendering()
    places, origin = ax.transData.transform(points), ax.transData.transform((0, 0))
    radius = 2 * ax.figure.dpi / 72
    taken = [Bbox([place - radius, place + radius]) for place in places]
    taken += [text.get_window_extent() for text in ax.texts if text.get_text()]
    look = {"fontsize": _NAME_SIZE, "in_layout": False, "textcoords": "offset points", **look}
    for row in named[np.argsort(-np.linalg.norm(places[named] - places.mean(axis=0), axis=1))]:
        away = np.array(_SIDES) @ (places[row] - origin) / np.linalg.norm(_SIDES, axis=1)
        for side in np.argsort(-away) if outward else range(len(_SIDES)):
            across, up = _SIDES[side]
            name = ax.annotate(
                literal(names[row], 16),
                tuple(points[row]),
                (4 * across, 3.5 * up),
                ha=("center", "left", "right")[across],
                va=("center", "bottom", "top")[up],
                **look,
            )
            box = name.get_window_extent()
            is_inside = ax.bbox.x0 <= box.x0 and box.x1 <= ax.bbox.x1 and ax.bbox.y0 <= box.y0
            if is_inside and not box.count_overlaps(taken):
                taken.append(box.padded(radius, 0))
                break
            name.remove()
