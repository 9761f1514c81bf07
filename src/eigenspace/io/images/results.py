"""Results as images: the columns of a cube's rows, or rows whose columns are pixels."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from eigenspace.core.backend import Array
from eigenspace.io import sizes
from eigenspace.io.column_text import format_as_text
from eigenspace.io.compressed import make_stored_names
from eigenspace.io.images.pixel_names import FILE_COLUMN, PIXEL_COORDINATES, parse_image_shape
from eigenspace.io.images.writing import write_images
from eigenspace.io.output import Output
from eigenspace.io.output_kinds import TIFF_SOFTWARE

# Reconstructions overshoot [0, 1] a little. Past this, the pixels are on another scale.
_MAX_PIXEL_VALUE = 4


def assemble_cube(outputs: Iterable[Output]) -> Array:
    """Return (height, width, columns), with NaN at the pixels that were left out."""
    batches = [(_get_coordinates(output), output) for output in outputs]
    first = batches[0][1]
    # Scores that were read back from a table have only their coordinates.
    height, width = first.cube_shape or 1 + np.max(
        [coordinates.max(axis=1) for coordinates, _ in batches], axis=0
    )
    sizes.check_unpacked_size(int(height) * int(width) * first.values[:1].nbytes, "the cube")
    cube, is_filled = (
        np.full((height, width, len(first.names)), np.nan, first.values.dtype),
        np.zeros((height, width), bool),
    )
    for (rows, columns), output in batches:
        cube[rows, columns], is_filled[rows, columns] = output.values, True
    if is_filled.sum() < sum(len(output.values) for _, output in batches):
        raise ValueError("the rows come from several cubes; write images of one cube at a time")
    return cube


def write_tiff(outputs: Iterator[Output], file: BinaryIO) -> None:
    """Write a frame per column of a cube, or per row of pixels. Grey frames are float32."""
    first = next(outputs)
    outputs = chain([first], outputs)
    if np.iscomplexobj(first.values):
        raise ValueError("complex numbers can be written only to an npy or npz file")
    if set(PIXEL_COORDINATES) <= first.passthrough_columns.keys():
        images = list(np.moveaxis(assemble_cube(outputs), 2, 0))
    else:
        images = [image for output in outputs for image in _reshape_rows(output)]
    frames = [
        Image.fromarray(_quantize(image) if image.ndim == 3 else image.astype(np.float32)) for image in images
    ]
    # A plain TIFF has 32-bit offsets.
    is_big = sum(image.size for image in images) > 10**9
    frames[0].save(
        file, "TIFF", save_all=True, append_images=frames[1:], software=TIFF_SOFTWARE, big_tiff=is_big
    )


def write_image_rows(
    outputs: Iterable[Output], target: Path, is_directory: bool, overwrite: bool, inputs: list[Path]
) -> int:
    """Write each row as an 8-bit image, in a directory or as the file `target`. Return their count."""
    names, images = list[str](), list[Array]()
    for output in outputs:
        column = output.passthrough_columns.get(FILE_COLUMN)
        file_names = [None] * len(output.values) if column is None else format_as_text(column).to_pylist()
        names += [name or str(number) for number, name in enumerate(file_names, len(names) + 1)]
        images += list(_quantize(_reshape_rows(output)))
    if not is_directory and len(images) > 1:
        raise ValueError(
            f"{target} can hold one image, and there are {len(images):,}; "
            "name a directory, as in images/, or a .tif file"
        )
    directory, names = (target, make_stored_names(names)) if is_directory else (target.parent, [target.name])
    write_images(directory, names, images, overwrite=overwrite, inputs=inputs)
    return len(images)


def _get_coordinates(output: Output) -> Array:
    columns = (output.passthrough_columns[name].to_numpy() for name in PIXEL_COORDINATES)
    coordinates = np.array([*columns]).astype(np.float64)
    if not ((coordinates >= 0) & (coordinates < 2**31) & (coordinates == coordinates.round())).all():
        raise ValueError(f"the columns {' and '.join(PIXEL_COORDINATES)} must hold whole numbers from 0")
    return coordinates.astype(np.int32)


def _reshape_rows(output: Output) -> Array:
    if (shape := parse_image_shape(output.names)) is None:
        raise ValueError(
            "these results are not images; a cube can be written as .tif or .npy, "
            "and rows of pixels from inverse in any image format"
        )
    return output.values.reshape(-1, *shape)


def _quantize(images: Array) -> Array:
    if (peak := np.abs(images).max(initial=0)) > _MAX_PIXEL_VALUE:
        raise ValueError(
            f"8-bit images need pixels in [0, 1], and these reach {peak:.4g}; "
            "write .npy, or grey frames as .tif"
        )
    return np.rint(255 * images.clip(0, 1)).astype(np.uint8)
