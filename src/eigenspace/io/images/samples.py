"""The samples of an opened image as float32 in [0, 1], at the depth and polarity that the file declares."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from PIL.ExifTags import Base as Tag
from PIL.ImageFile import ImageFile as PillowImage

from eigenspace.core.backend import Array
from eigenspace.io.output_kinds import TIFF_SOFTWARE

_GREY_MODES = ("1", "L", "LA", "I", "F")
_WHITE_LEVELS = (1, 255, 65535)
_WHITE_IS_ZERO = 0
_SIGNED_INTEGER = 2
# Pillow's raw modes that unpack the high bytes of 16-bit colour, interleaved or planar.
_DEEP_COLOR = re.compile(r"(RGBA?|[RGBA]);16[BLN]")
_OPPOSITE_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def is_grey(image: Image.Image) -> bool:
    return image.mode.split(";")[0] in _GREY_MODES


def get_white_level(image: PillowImage) -> int | None:
    """The sample value of white. None for floats and for signed or 32-bit integers, which declare none."""
    if image.mode.startswith("I;16"):
        return 2 ** int(_get_tiff_tags(image).get(Tag.BitsPerSample, (16,))[0]) - 1
    if (image.mode, image.format) == ("I", "PPM") or _has_deep_color(image):
        return 65535
    if image.mode == "F" and _get_tiff_tags(image).get(Tag.Software) == TIFF_SOFTWARE:
        # Reconstructed pixels may lie a little outside [0, 1].
        return 1
    return None if image.mode in ("I", "F") else 255


def choose_white_level(values: Array) -> int:
    """The first of 1, 255 and 65535 that is at least the maximum of `values`."""
    low, high = values.min(), values.max()
    if not 0 <= low <= high <= _WHITE_LEVELS[-1]:
        raise ValueError(f"its pixels run from {low:g} to {high:g}, and must lie within 0 to 65535")
    return next(level for level in _WHITE_LEVELS if high <= level)


def scale_to_unit_range(values: Array, white_level: int | None = None) -> Array:
    return np.divide(values, white_level or choose_white_level(values), dtype=np.float32)


def decode_samples(image: PillowImage, path: Path, white_level: int | None) -> Array:
    """(h, w) or (h, w, 3), upright and on a white background."""
    tags = dict(_get_tiff_tags(image))
    if _has_deep_color(image):
        return _decode_deep_color(image, path)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "IF":
        # Pillow's conversions would clip these at 255, and it inverts WhiteIsZero only up to 8 bits.
        pixels = scale_to_unit_range(np.asarray(image), white_level)
        return 1 - pixels if tags.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO else pixels
    if tags.get(Tag.SampleFormat) == (_SIGNED_INTEGER,):
        # Pillow reads signed bytes as unsigned, so a negative sample would pass for a bright one.
        choose_white_level(np.asarray(image).view(np.int8))
    flat: Image.Image = image
    if image.has_transparency_data:
        flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return scale_to_unit_range(np.asarray(flat.convert("L" if is_grey(image) else "RGB")), 255)


def _get_tiff_tags(image: PillowImage) -> Mapping[int, Any]:
    return getattr(image, "tag_v2", {})


def _has_deep_color(image: PillowImage) -> bool:
    if image.format not in ("PNG", "TIFF") or not image.tile or "transparency" in image.info:
        return False
    return all(_DEEP_COLOR.fullmatch(_get_raw_mode(tile.args)) for tile in image.tile)


def _get_raw_mode(decoder_arguments: Any) -> str:
    return decoder_arguments if isinstance(decoder_arguments, str) else decoder_arguments[0]


def _swap_byte_order(decoder_arguments: Any) -> Any:
    raw_mode = _get_raw_mode(decoder_arguments)
    swapped = raw_mode[:-1] + _OPPOSITE_BYTE_ORDER[raw_mode[-1]]
    return swapped if isinstance(decoder_arguments, str) else (swapped, *decoder_arguments[1:])


def _decode_deep_color(image: PillowImage, path: Path) -> Array:
    """Pillow keeps each sample's high byte. Decoding again in the other byte order gives the low byte."""
    with Image.open(path) as swapped:
        swapped.seek(image.tell())
        swapped.tile = [tile._replace(args=_swap_byte_order(tile.args)) for tile in swapped.tile]
        high, low = (np.asarray(ImageOps.exif_transpose(each), np.uint16) for each in (image, swapped))
    pixels = scale_to_unit_range(high << 8 | low, 65535)
    return pixels if image.mode == "RGB" else 1 - pixels[..., 3:] * (1 - pixels[..., :3])
