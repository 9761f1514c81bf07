"""The scores of a cube's pixels, as component images."""

from dataclasses import replace

import numpy as np

from eigenspace.io.images.pixel_names import PIXEL_COORDINATES
from eigenspace.io.output import Output
from eigenspace.report.page import Page
from eigenspace.report.pictures import pixel_figure

_MAX_COMPONENTS = 12
# A tile in the report is smaller than this, so a larger cube is subsampled.
_MAX_SIDE = 256


class ComponentImages:
    """Collects the leading scores from batches of a cube's rows."""

    def __init__(self, cube_shape: tuple[int, int], score_names: list[str]) -> None:
        self._step = -(-max(cube_shape) // _MAX_SIDE)
        self._names = score_names[:_MAX_COMPONENTS]
        self._scores = np.zeros((*(-(-side // self._step) for side in cube_shape), len(self._names)))

    def add(self, scores: Output) -> None:
        coordinates = np.array([scores.passthrough_columns[name].to_numpy() for name in PIXEL_COORDINATES])
        is_drawn = ~(coordinates % self._step).any(axis=0)
        rows, columns = coordinates[:, is_drawn] // self._step
        self._scores[rows, columns] = scores.values[is_drawn, : len(self._names)].real

    def add_to_page(self, page: Page) -> Page:
        """Return `page` with the images as its first figure."""
        values = self._scores.reshape(-1, len(self._names))
        figure = pixel_figure(
            "Component images", "The score of each pixel.", values, self._names, self._scores.shape[:2]
        )
        first, *others = page.sections
        return replace(page, sections=[replace(first, figures=[figure, *first.figures]), *others])
