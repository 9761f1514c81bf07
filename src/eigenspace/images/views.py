"""The ways in which a recogniser looks at a face. Each turns images into rows of features.

All work on small copies, so that their constants hold at any resolution. Filtering and resizing are linear
and separable, so each is a product with a small matrix on either side.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.rows import READ_COST
from eigenspace.core.threads import map_ranges, pieces, threads_for
from eigenspace.images.pixels import white
from eigenspace.io.images.files import LUMA

# Yale B under new light loses accuracy at 3,000 pixels, and gains none at 8,000.
FINE_PIXELS = 4000
# ORL is recognised no better at 2,000 pixels, and a little worse with 120 cells.
COARSE_PIXELS, CELLS = 1000, 60
# Tan and Triggs' (2010) exponent, and their two Gaussians at half the size, in pixels of the fine copy.
GAMMA, INNER, OUTER = 0.2, 0.5, 1.0
# Contrast is evened out over this many pixels. One contrast for the whole face cost 0.5% on Yale B.
NEIGHBOURHOOD = 2.0
# Contrast below this share of an image's mean, or below the floor, is noise and is not raised.
FAINT, FLOOR = 0.1, 1e-4
# Cells overlap by this share of their side, so that an edge that moves a little changes little.
CELL_BLUR = 0.6
# A block of this many pixels, and what is made from it, stays in a core's cache.
BLOCK_PIXELS = 160_000
# New rows of pixels that are worked out together, from only the old ones that they depend on.
BAND = 16


def pixels(faces: Array) -> Array:
    """The grey levels themselves."""
    return faces


def texture(faces: Array) -> Array:
    """Fine detail with the lighting taken out: gamma, a difference of Gaussians, then even contrast."""
    flattened = _gamma(faces)
    detail = _resampled(flattened, blur=INNER)
    detail -= _resampled(flattened, blur=OUTER)
    detail /= _above_noise(_resampled(np.abs(detail), blur=NEIGHBOURHOOD))
    return detail


def layout(faces: Array) -> Array:
    """For each of a few cells, its brightness and how much its edges face up, down, left and right.

    It bears a turn of the head, which `texture` does not.
    """
    coarse = _resampled(faces, COARSE_PIXELS)
    flattened, (_, height, width) = _gamma(coarse), coarse.shape
    slopes = np.stack([_differences(height) @ flattened, flattened @ _differences(width).T])
    slopes /= _above_noise(np.sqrt(np.square(slopes).sum(axis=0)))
    energies = np.concatenate([slopes.clip(0, np.inf), slopes.clip(-np.inf, 0)])
    edges = np.sqrt(_resampled(np.square(energies, out=energies), CELLS, CELL_BLUR))
    return np.stack([*edges, _resampled(coarse, CELLS, CELL_BLUR)], axis=1)


type View = Callable[[Array], Array]


def describe(images: Array, views: Sequence[View]) -> list[Array]:
    """For each view, a float32 matrix with a row for each of the checked `images`."""

    def look(span: slice) -> list[Array]:
        small = [_fine_copies(images[part]) for part in pieces(span, 2 * BLOCK_PIXELS // images[0].size)]
        faces = np.concatenate(small)
        return [view(faces).reshape(len(faces), -1) for view in views]

    work = images.size * READ_COST
    with threads_for(work):
        features = [np.empty((len(images), row.size), np.float32) for row in look(slice(0, 1))]

        def fill(part: slice) -> None:
            for span in pieces(part, BLOCK_PIXELS // min(images[0].size, FINE_PIXELS)):
                for matrix, rows in zip(features, look(span), strict=True):
                    matrix[span] = rows

        map_ranges(fill, len(images), work)
    return features


def _fine_copies(images: Array) -> Array:
    levels = images.astype(np.float32, copy=False)
    return _resampled(levels @ LUMA if levels.ndim == 4 else levels, FINE_PIXELS) / white(images)


def _gamma(faces: Array) -> Array:
    # The floor keeps the power's infinite slope at 0 from magnifying rounding.
    # Without AVX-512, NumPy's own power takes twice as long.
    levels = faces.clip(FLOOR, np.inf)
    np.log(levels, out=levels)
    levels *= GAMMA
    return np.exp(levels, out=levels)


@lru_cache(64)
def _differences(length: int) -> Array:
    """Each row takes the next pixel less the one before, or at an edge the pixel itself."""
    places = np.eye(length, dtype=np.float32)[np.r_[0, :length, length - 1]]
    return np.asfortranarray(places[2:] - places[:-2])


def _above_noise(contrast: Array) -> Array:
    return contrast + (FAINT * contrast.mean(axis=(1, 2), keepdims=True) + FLOOR)


def _resampled(images: Array, most_pixels: float = np.inf, blur: float = 0) -> Array:
    """Shrunk by averaging to about `most_pixels`, after a Gaussian blur of `blur` new pixels."""
    *stack, height, width = images.shape
    factor = min(1, (most_pixels / (height * width)) ** 0.5)
    rows, columns = (max(1, round(side * factor)) for side in (height, width))
    shorter, result = (np.empty((*stack, rows, side), np.float32) for side in (width, columns))
    for new, old, weights in _bands(height, rows, blur / factor):
        np.matmul(weights, images[..., old, :], out=shorter[..., new, :])
    for new, old, weights in _bands(width, columns, blur / factor):
        np.matmul(shorter.reshape(-1, width)[:, old], weights.T, out=result.reshape(-1, columns)[:, new])
    return result


@lru_cache(64)
def _bands(before: int, after: int, blur: float) -> list[tuple[slice, slice, Array]]:
    """Runs of new pixels, each with the run of old ones that it depends on and the weights of those."""
    weights, bands = _filter(before, after, blur), []
    for new in pieces(slice(0, after), BAND):
        first, last = np.flatnonzero(weights[new].any(axis=0))[[0, -1]]
        bands.append((new, slice(first, last + 1), np.asfortranarray(weights[new, first : last + 1])))
    return bands


def _filter(before: int, after: int, blur: float) -> Array:
    """(after, before) Each row holds the weights of one new pixel, which sum to 1."""
    edges, places = np.linspace(0, before, after + 1)[:, None], np.arange(before)
    weights = np.maximum(np.minimum(edges[1:], places + 1) - np.maximum(edges[:-1], places), 0)
    if blur:
        gaps = np.abs(places[:, None] - places) / blur
        # Far tails would be subnormal numbers, which are slow to multiply.
        weights = weights @ (np.exp(-(gaps**2) / 2) * (gaps < 5))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
