"""Names for the columns of flattened images, from which their shape can be read back."""

import math
import re
from collections.abc import Sequence
from itertools import product

FILE_COLUMN, LABEL_COLUMN = "file", "label"
PIXEL_COORDINATES = ("pixel_row", "pixel_column")
"""The columns that locate each row of a cube."""


def generate_pixel_names(shape: Sequence[int]) -> list[str]:
    """pixel_0_0, pixel_0_1, ... as in scikit-learn's digits. In colour they end in _r, _g and _b."""
    channels = ("_r", "_g", "_b") if len(shape) == 3 else ("",)
    return [
        f"pixel_{i}_{j}{channel}" for i, j, channel in product(range(shape[0]), range(shape[1]), channels)
    ]


def parse_image_shape(names: Sequence[str]) -> tuple[int, ...] | None:
    """The shape of the images whose pixels these columns are, if they are."""
    if not names or not (last := re.fullmatch(r"pixel_(\d{1,9})_(\d{1,9})(_b)?", names[-1])):
        return None
    shape = (int(last[1]) + 1, int(last[2]) + 1, *([3] if last[3] else []))
    return shape if math.prod(shape) == len(names) and list(names) == generate_pixel_names(shape) else None
