"""Sets of images as one array."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.io.concurrency import IMAGE_THREADS
from eigenspace.io.images.files import MAX_PIXELS, Size
from eigenspace.io.images.index import ImageIndex, SkippedFile, index_images
from eigenspace.io.images.options import ALL_IMAGES, ImageSelection

type PathLike = str | os.PathLike[str]
# Amortizes the cost of a task over small images.
IMAGES_PER_TASK = 8


@dataclass(frozen=True, repr=False)
class ImageSet:
    images: Array
    """(n, h, w) or (n, h, w, 3), float32 in [0, 1]."""
    index: ImageIndex

    def __repr__(self) -> str:
        return f"<ImageSet of shape {self.images.shape}, {len(self.skipped)} skipped>"

    @property
    def labels(self) -> Array | None:
        """(n,) Each image's person, or None for a flat directory."""
        labels = [file.label for file in self.index.files]
        return None if None in labels else np.array(labels)

    @property
    def paths(self) -> list[Path]:
        return [file.path for file in self.index.files]

    @property
    def names(self) -> list[str]:
        """The paths from the directory that was given."""
        return [file.name for file in self.index.files]

    @property
    def skipped(self) -> list[SkippedFile]:
        """The files that were left out, each as a path and a reason."""
        return self.index.skipped

    @property
    def warnings(self) -> list[str]:
        return self.index.list_warnings(self.images.shape[1:])


def read_images(
    path: PathLike | Iterable[PathLike],
    *,
    size: Sequence[int] | None = None,
    color: bool = False,
    people: str | None = None,
    images: str | None = None,
    files: str | Sequence[str] = (),
    skip_files: str | Sequence[str] = (),
    label_pattern: str | None = None,
) -> ImageSet:
    """Read a directory (flat, or with a subdirectory per person), a list of files, or a MATLAB set of faces.

    Parameters
    ----------
    size : (height, width) or None
        Crop each image about its centre and resize it. A model's `image_shape_` will do, in colour too.
        Without it, a few images of another size are skipped.
    color : bool
        Give red, green and blue, not grey.
    people, images : str or None
        Only these people, and these images of each, by position from 1: "1-36", "1,3,5-".
    files, skip_files : str or list of str
        Only, or not, the files whose names match a pattern such as "*.pgm".
    label_pattern : str or None
        A regular expression for the label in each file's name: its first group, or else the whole match.
    """
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else [*map(Path, path)]
    only, without = ((each,) if isinstance(each, str) else tuple(each) for each in (files, skip_files))
    people, images = (None if ranges is None else str(ranges) for ranges in (people, images))
    selection = ImageSelection(
        people=people, images=images, files=only, skip_files=without, label_pattern=label_pattern
    )
    return read_image_set(paths, selection, size, color)


def read_image_set(
    paths: Sequence[Path],
    selection: ImageSelection = ALL_IMAGES,
    size: Sequence[int] | None = None,
    color: bool = False,
) -> ImageSet:
    return decode_images(index_images(paths, selection), size, color)


def decode_images(index: ImageIndex, size: Sequence[int] | None, color: bool) -> ImageSet:
    if size is None:
        index = index.skip_other_sizes()
        size = index.files[0].size
    index = index.share_white_level()
    sides, color = _check_size(size), color or len(size) == 3
    images = np.empty((len(index.files), *sides, *[3] * color), np.float32)

    def decode_range(start: int) -> None:
        for position in range(start, min(start + IMAGES_PER_TASK, len(images))):
            images[position] = index.files[position].read_pixels(sides, color)

    with ThreadPoolExecutor(IMAGE_THREADS) as pool:
        list(pool.map(decode_range, range(0, len(images), IMAGES_PER_TASK)))
    return ImageSet(images, index)


def _check_size(size: Sequence[int]) -> Size:
    sides = np.asarray(size)
    is_valid = sides.dtype.kind in "iu" and sides.shape in ((2,), (3,)) and sides[2:].tolist() in ([], [3])
    if not is_valid or sides.min() < 1 or sides[:2].prod(dtype=float) > MAX_PIXELS:
        raise ValueError(f"`size` must be a height and a width, of {MAX_PIXELS:,} pixels at most: {size!r}")
    return int(sides[0]), int(sides[1])
