"""Weights as pictures, for rows that are images."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenspace.plot.images import montage_height, patterns
from eigenspace.report.page import Figure

_MOST_TILES, _PER_ROW = 24, 6


def pixel_figure(
    title: str, caption: str, values: NDArray[Any], names: Sequence[str], shape: tuple[int, ...]
) -> Figure:
    """Pictures of the first columns of `values`, which has a row for each pixel."""
    key = "Red is positive, and blue negative." if len(shape) == 2 else "Mid grey is zero."
    tiles = values[:, :_MOST_TILES].T.reshape(-1, *shape)
    draw = partial(patterns, tiles, names[: len(tiles)], per_row=_PER_ROW)
    return Figure(title, f"{caption} {key}", draw, montage_height(shape, len(tiles), _PER_ROW))


def component_pictures(model: Any, shape: tuple[int, ...], score_names: Sequence[str]) -> list[Figure]:
    """The weight of each pixel in each of some scores. A kernel has no such weights, and gets no figure."""
    if (projection := getattr(model._result, "projection", None)) is None:
        return []
    has_a_score_per_pixel = projection.rotation is not None and projection.width == len(projection.center)
    shown = _spread_out(shape) if has_a_score_per_pixel else np.arange(min(projection.width, _MOST_TILES))
    *factors, last = projection.forward.matrices
    weights, names = reduce(np.matmul, [*factors, last[:, shown]]), [score_names[place] for place in shown]
    caption = "The weight of each pixel in a score."
    return [pixel_figure("The components, as pictures", caption, weights, names, shape)]


def _spread_out(shape: tuple[int, ...]) -> NDArray[np.intp]:
    """The places of a grid of pixels. The first few scores of a ZCA would all lie along the top edge."""
    rows, columns = (np.unique(np.arange(1, 2 * _PER_ROW, 2) * side // (2 * _PER_ROW)) for side in shape[:2])
    pixels = np.add.outer(rows * shape[1], columns).ravel()
    return pixels if len(shape) == 2 else 3 * pixels + np.arange(len(pixels)) % 3
