"""Grids of pictures, for data whose rows are the pixels of images."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from eigenspace.images.pixels import as_floats, checked
from eigenspace.plot.style import axes, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A pattern's few largest pixels would leave the rest pale, so they are allowed to saturate.
_SATURATED_FROM = 0.998
_TITLE_POINTS, _LETTER_POINTS = 7.5, 4.6


def montage(
    images: NDArray[Any],
    titles: Sequence[object] = (),
    *,
    per_row: int = 8,
    colors: str = "gray",
    ax: Axes | None = None,
) -> Axes:
    """Grey or colour images, in reading order, each above its title: in [0, 1], or integer grey levels."""
    from matplotlib import colormaps

    if images.dtype.kind in "iu" and images.max() > 1:
        images = as_floats(checked(images))
    ax, (count, height, width) = axes(ax), images.shape[:3]
    per_row, lines = min(per_row, count), [str(title).split("\n") for title in titles]
    # Small images are enlarged, so that the gaps between them can stay thin.
    zoom = math.ceil(32 / max(height, width))
    tiles = np.clip(images, 0, 1).repeat(zoom, axis=1).repeat(zoom, axis=2)
    tiles = colormaps[colors](tiles.astype(np.float32))[..., :3] if tiles.ndim == 3 else tiles
    height, width, gap = height * zoom, width * zoom, max(2, zoom * width // 20)
    tile_points = 72 * ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi / per_row
    below = gap + math.ceil(1.35 * _TITLE_POINTS * max(map(len, lines), default=0) * width / tile_points)

    sheet = np.ones((math.ceil(count / per_row) * (height + below), per_row * (width + gap) - gap, 3), "f")
    for place, tile in enumerate(tiles):
        top, left = place // per_row * (height + below), place % per_row * (width + gap)
        sheet[top : top + height, left : left + width] = tile
        if place < len(lines):
            text = "\n".join(
                literal(line, max(7, int(tile_points / _LETTER_POINTS))) for line in lines[place]
            )
            x, y = left + (width - 1) / 2, top + height + gap / 2
            ax.text(x, y, text, ha="center", va="top", size=_TITLE_POINTS, in_layout=False)
    ax.imshow(sheet)
    ax.set_axis_off()
    return ax


def stretched(patterns: NDArray[Any]) -> NDArray[Any]:
    """Images of either sign in [0, 1], each on its own scale, with zero at one half."""
    sizes = np.abs(patterns).reshape(len(patterns), -1)
    limits = np.maximum(np.quantile(sizes, _SATURATED_FROM, axis=1), sizes.max(axis=1) / 4)
    return 0.5 + (patterns.T / np.where(limits > 0, 2 * limits, 1)).T


def patterns(
    weights: NDArray[Any], titles: Sequence[object] = (), *, per_row: int = 6, ax: Axes | None = None
) -> Axes:
    """Weights on pixels as pictures. Red is positive and blue negative; in colour, zero is mid grey."""
    return montage(stretched(np.real(weights)), titles, per_row=per_row, colors="RdBu_r", ax=ax)


def component_images(
    model: Any, shape: tuple[int, ...], *, most: int = 24, per_row: int = 6, ax: Axes | None = None
) -> Axes:
    """The first components as images of `shape`, numbered."""
    components = model.components_[:most].reshape(-1, *shape)
    return patterns(components, range(1, len(components) + 1), per_row=per_row, ax=ax)


def reconstructions(
    model: Any,
    X: Any,
    shape: tuple[int, int],
    *,
    ranks: Sequence[int] = (1, 2, 5, 10, 20),
    ax: Axes | None = None,
) -> Axes:
    """The rows of `X` as images of `shape`, rebuilt from more and more components, above the originals."""
    originals, scores = np.asarray(getattr(X, "values", X)), np.asarray(model.transform(X))
    ranks = sorted({min(rank, scores.shape[1]) for rank in ranks})
    rebuilt = [np.asarray(model.inverse_transform(scores * (np.arange(scores.shape[1]) < r))) for r in ranks]
    tiles = (np.vstack([*rebuilt, originals]) - originals.min()) / (np.ptp(originals) or 1)
    ax = montage(tiles.reshape(-1, *shape), per_row=len(originals), colors="gray_r", ax=ax)
    ax.set_axis_on()
    pitch = (ax.get_ylim()[0] + 0.5) / (len(ranks) + 1)
    ax.set_yticks((np.arange(len(ranks) + 1) + 0.5) * pitch - 1, [*map(str, ranks), "Original"])
    ax.set(xticks=[], ylabel="Components used")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def montage_height(
    shape: Sequence[int], count: int, per_row: int, width: float = 4.8, lines: int = 1
) -> float:
    """The inches that a montage of this width needs, within what a page can hold."""
    tile = min(width / min(per_row, count) * shape[0] / shape[1], width)
    return math.ceil(count / per_row) * (tile + 0.02 * _TITLE_POINTS * lines) + 0.1
