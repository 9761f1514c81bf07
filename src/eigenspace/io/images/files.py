"""One image file: identifying it, and decoding it to pixels in [0, 1]."""

import struct
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.ImageFile import ImageFile as PillowImage

from eigenspace.core.backend import Array
from eigenspace.io import sizes
from eigenspace.io.errors import MultipleFramesError
from eigenspace.io.images.frames import check_bands_decoded, count_frames, list_frames, seek_main_frame
from eigenspace.io.images.samples import choose_white_level, decode_samples, get_white_level, is_grey

type Size = tuple[int, int]  # height, width

# Pillow's threshold for a decompression bomb.
MAX_PIXELS = 89_478_485
# ITU-R 601, as in Pillow and OpenCV.
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# Pillow opens these, but has no decoder for them or would start another program.
_UNDECODABLE_FORMATS = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)
_PNG_TAGS = (b"eXIf", b"Raw profile type exif", b"XML:com.adobe.xmp")
_DECODE_ERRORS = (OSError, ValueError, SyntaxError, EOFError, LookupError, TypeError, struct.error)


@dataclass(frozen=True)
class ImageFile:
    """An image whose header has been read. It is decoded on demand."""

    path: Path
    name: str  # relative to the directory that was given, with / as the separator
    label: str | None
    size: Size
    color: bool
    decode: Callable[[], Array]
    white_level: int | None = 255  # None if the file declares none
    assumed_white_level: int | None = None  # set by `share_white_level` in that case
    frame: Array | None = None  # the stored values, if this is one of the file's frames

    def read_pixels(self, size: Size | None = None, color: bool | None = None) -> Array:
        """Return (h, w) or (h, w, 3) in float32, cropped about the centre and resized to `size`."""
        pixels = self.decode()
        if color is False and pixels.ndim == 3:
            pixels = np.minimum(pixels @ LUMA, 1)
        if size is not None and pixels.shape[:2] != size:
            planes = map(Image.fromarray, np.moveaxis(np.atleast_3d(pixels), 2, 0))
            resized = [
                np.asarray(ImageOps.fit(each, size[::-1], Image.Resampling.LANCZOS)) for each in planes
            ]
            pixels = np.dstack(resized).reshape(size + pixels.shape[2:]).clip(0, 1)
        return np.dstack([pixels] * 3) if color and pixels.ndim == 2 else pixels


@cache
def get_image_suffixes() -> dict[str, str]:
    """Map the extensions that can be read to their formats."""
    return {suffix: name for suffix, name in Image.registered_extensions().items() if name in _get_formats()}


def open_image_file(path: Path, name: str, label: str | None) -> ImageFile | None:
    """Read only the header. Return None for a file that neither is an image nor is named like one."""
    with _wrap_errors(path), warnings.catch_warnings():
        # Pillow warns of broken tags. Where they matter, an error follows.
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        if (image := _try_open(path)) is None:
            return None
        with image:
            seek_main_frame(image, path)
            white_level = get_white_level(image)
            size = (image.width, image.height) if _is_transposed(image, path) else (image.height, image.width)
            decode = partial(_decode_single_frame, path, white_level)
            return ImageFile(path, name, label, size, not is_grey(image), decode, white_level)


def read_stored_frames(file: ImageFile) -> list[Array]:
    """Return each frame in float32, with the values that the file stores."""
    with _open_main_frame(file.path) as image:
        indices = list_frames(image, file.path)
        sizes.check_unpacked_size(
            8 * len(indices) * image.width * image.height * (3 if file.color else 1), str(file.path)
        )
        frames: list[Array] = []
        for index in indices:
            image.seek(index)
            if (white_level := get_white_level(image)) != file.white_level:
                raise ValueError(f"frame {len(frames) + 1} differs from the first in its bit depth")
            pixels = _decode_frame(image, file.path, white_level or 1)
            frames.append(pixels if white_level in (None, 1) else np.rint(pixels * white_level))
            if frames[-1].shape[:2] != frames[0].shape[:2]:
                raise ValueError(f"frame {len(frames)} differs from the first in its size")
    return frames


def split_frames(file: ImageFile) -> list[ImageFile]:
    """Return an image for each frame, named as in stack.tif[1]. A file of one frame keeps its name."""
    frames = read_stored_frames(file)
    return [
        replace(
            file,
            name=f"{file.name}[{number}]" if len(frames) > 1 else file.name,
            color=frame.ndim == 3,
            decode=partial(np.divide, frame, file.white_level),
            frame=frame,
        )
        for number, frame in enumerate(frames, 1)
    ]


def share_white_level(files: Sequence[ImageFile]) -> list[ImageFile]:
    """Give one white level to all the images that declare none, or a dark one would be scaled up."""
    level = max((_measure_white_level(file) for file in files if file.white_level is None), default=None)

    def assume_level(file: ImageFile) -> ImageFile:
        if file.frame is not None:
            return replace(file, decode=partial(np.divide, file.frame, level), assumed_white_level=level)
        return replace(
            file, decode=partial(_decode_single_frame, file.path, level), assumed_white_level=level
        )

    return [file if file.white_level else assume_level(file) for file in files]


@cache
def _get_formats() -> list[str]:
    Image.init()
    return [name for name in Image.ID if name not in _UNDECODABLE_FORMATS]


def _try_open(path: Path) -> PillowImage | None:
    has_image_suffix = path.suffix.lower() in get_image_suffixes()
    try:
        return Image.open(path, formats=_get_formats())
    except UnidentifiedImageError:
        if has_image_suffix:
            raise ValueError("its contents are not those of an image") from None
    except _DECODE_ERRORS as error:
        # Some formats have a signature of two letters, and a notes.txt may well begin with "BM" or "P1".
        if has_image_suffix or not path.suffix or getattr(error, "errno", None):
            raise
    return None


def _is_transposed(image: Image.Image, path: Path) -> bool:
    # Pillow gives a TIFF's size upright already, and would decode a whole PNG to look for the tag.
    if image.format == "TIFF":
        return False
    if image.format == "PNG" and not any(map(path.read_bytes().__contains__, _PNG_TAGS)):
        return False
    return image.getexif().get(ExifTags.Base.Orientation) in _TRANSPOSED_ORIENTATIONS


def _decode_single_frame(path: Path, white_level: int | None) -> Array:
    with _open_main_frame(path) as image:
        if (frame_count := count_frames(image, path)) == 1:
            return _decode_frame(image, path, white_level)
    raise MultipleFramesError(path, frame_count)


def _decode_frame(image: PillowImage, path: Path, white_level: int | None) -> Array:
    check_bands_decoded(image)
    if image.format == "PPM":
        _check_line_ends(path)
    return decode_samples(image, path, white_level)


def _measure_white_level(file: ImageFile) -> int:
    if file.frame is not None:
        with _wrap_errors(file.path):
            return choose_white_level(file.frame)
    with _open_main_frame(file.path) as image:
        return choose_white_level(np.asarray(image))


@contextmanager
def _open_main_frame(path: Path) -> Iterator[PillowImage]:
    with _wrap_errors(path), Image.open(path, formats=_get_formats()) as image:
        seek_main_frame(image, path)
        yield image


def _check_line_ends(path: Path) -> None:
    """A binary PGM that was copied as text gains bytes, and Pillow reads its pixels shifted."""
    with Image.open(path) as image, path.open("rb") as file:
        start, depth = image.tile[0].offset, 2 if image.mode == "I" else len(image.getbands())
        header, length = file.read(start + 1), image.width * image.height * depth
    is_longer = path.stat().st_size > start + length
    if header[:2] in (b"P5", b"P6") and header.endswith(b"\r\n") and is_longer:
        raise ValueError("its line ends were changed to CRLF, as by a transfer in text mode")


@contextmanager
def _wrap_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombWarning, Image.DecompressionBombError:
        raise ValueError(f"{path} has more than {MAX_PIXELS:,} pixels; make it smaller") from None
    except _DECODE_ERRORS as error:
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"cannot read the image {path}: {cause}; replace it or leave it out") from None
