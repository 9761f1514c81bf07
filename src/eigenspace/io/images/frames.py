"""The frames and bands of an image file. Pillow decodes the first, and ignores the others silently."""

import math
import re
from pathlib import Path

from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.MpoImagePlugin import MpoImageFile
from PIL.TiffImagePlugin import ImageFileDirectory_v2, TiffImageFile

# The bits of NewSubfileType for a reduced-resolution copy and a transparency mask, and the older equivalent.
_REDUCED_OR_MASK = 0b101
_REDUCED_SUBFILE_TYPE = 2
_MP_ENTRIES_TAG = 0xB002
_IMAGEJ_FRAME_COUNT = re.compile(r"\AImageJ=.*?^images=(\d+)", re.DOTALL | re.MULTILINE)
_FITS_HIGHER_AXIS = re.compile(rb"NAXIS[3-9] *= *(\d+)")


def seek_main_frame(image: Image.Image, path: Path) -> None:
    """Move past the thumbnails that a TIFF file may begin with."""
    if isinstance(image, TiffImageFile) and not _is_full_page(image.tag_v2):
        image.seek(next(iter(_find_full_pages(path)), 0))


def list_frames(image: Image.Image, path: Path) -> list[int]:
    """Return the argument of `image.seek` for each frame. Raise if some cannot be reached."""
    frame_count = count_frames(image, path)
    if frame_count == 1:
        return [image.tell()]
    indices = (
        _find_full_pages(path) if isinstance(image, TiffImageFile) else range(getattr(image, "n_frames", 1))
    )
    if len(indices) != frame_count:
        raise ValueError(f"it has {frame_count:,} frames, which cannot all be decoded")
    return list(indices)


def check_bands_decoded(image: Image.Image) -> None:
    """Raise if decoding the current frame would leave out some of its data."""
    if isinstance(image, TiffImageFile):
        if Tag.SubIFDs in image.tag_v2 and not _is_full_page(image.tag_v2):
            raise ValueError("only its thumbnail can be decoded")
        if (band_count := image.tag_v2.get(Tag.SamplesPerPixel, 1)) > len(image.getbands()):
            raise ValueError(
                f"it has {band_count} bands, of which only {len(image.getbands())} can be decoded"
            )


def count_frames(image: Image.Image, path: Path) -> int:
    if isinstance(image, TiffImageFile):
        # ImageJ writes only the first directory of a stack over 4 GB.
        declared = _IMAGEJ_FRAME_COUNT.search(str(image.tag_v2.get(Tag.ImageDescription, "")))
        return max(len(_find_full_pages(path)), int(declared[1]) if declared else 1)
    if isinstance(image, MpoImageFile):
        # A phone appends previews, depth maps and gain maps. Stereo pairs and panoramas are "Multi-Frame".
        entries = (image.mpinfo or {})[_MP_ENTRIES_TAG]
        return 1 + sum(entry["Attribute"]["MPType"].startswith("Multi-Frame") for entry in entries[1:])
    if image.format == "FITS":
        with path.open("rb") as file:
            header = file.read(image.tile[0].offset)  # type: ignore[attr-defined]
        return math.prod(map(int, _FITS_HIGHER_AXIS.findall(header)))
    # The first frame of a Photoshop file is the composite of the others, its layers.
    return 1 if image.format == "PSD" else getattr(image, "n_frames", 1)


def _find_full_pages(path: Path) -> list[int]:
    """The indices of the full-resolution pages. `Image.seek` would fail on the pixel format of a mask."""
    is_full_by_offset: dict[int, bool] = {}
    with path.open("rb") as file:
        header = file.read(16)
        is_big_tiff = b"+" in header[2:4]
        directory = ImageFileDirectory_v2(header if is_big_tiff else header[:8])
        while (offset := directory.next) and offset not in is_full_by_offset:
            file.seek(offset)
            directory.load(file)
            is_full_by_offset[offset] = Tag.ImageWidth in directory and _is_full_page(directory)
    return [index for index, is_full in enumerate(is_full_by_offset.values()) if is_full]


def _is_full_page(directory: ImageFileDirectory_v2) -> bool:
    is_auxiliary = directory.get(Tag.NewSubfileType, 0) & _REDUCED_OR_MASK
    return not is_auxiliary and directory.get(Tag.SubfileType) != _REDUCED_SUBFILE_TYPE
