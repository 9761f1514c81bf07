"""What callers pass as images, checked and brought to [0, 1]."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from eigenspace.core.backend import Array, as_numpy

WHITE = 255
# Reconstructions and noise overshoot 1 a little. Floats beyond this are surely still in grey levels.
LARGEST_FLOAT = 16


def checked(data: Any, shape: tuple[int, ...] | None = None) -> Array:
    """(n, h, w) or (n, h, w, 3), still in the caller's type. `shape` is what a fitted model needs."""
    try:
        images = as_numpy(data)
    except ValueError:
        raise ValueError("the images differ in size; read them with read_images(path, size=...)") from None
    if images.dtype.kind not in "biuf":
        raise ValueError("the images must be an array of real numbers, such as read_images(path).images")
    if shape is not None and images.shape[1:] != shape:
        fix = "images[None]" if images.shape == shape else "read_images(path, size=model.image_shape_).images"
        needed = ", ".join(map(str, ("n", *shape)))
        raise ValueError(f"the images have shape {images.shape}, but the model needs ({needed}); pass {fix}")
    if images.ndim < 3 or images.shape[3:] not in ((), (3,)) or not images.size:
        raise ValueError(
            f"the images have shape {images.shape}, but must be (n, height, width) or (n, height, width, 3)"
        )
    if images.dtype.kind == "f":
        _check_floats(images)
    elif images.dtype.kind == "i" or images.dtype.itemsize > 2:
        if images.min() < 0 or images.max() > WHITE:
            raise ValueError(f"pixels of type {images.dtype} must lie within 0 to 255; pass floats in [0, 1]")
        return images.astype(np.uint8)
    return images


def white(images: Array) -> int:
    """The level of white in checked images."""
    return int(np.iinfo(images.dtype).max) if images.dtype.kind == "u" else 1


def as_floats(images: Array) -> Array:
    """Checked images, with 1 for white. Only float64 stays in double precision."""
    if images.dtype.kind == "u":
        return np.divide(images, white(images), dtype=np.float32)
    return images.astype(np.float64 if images.dtype.itemsize > 4 else np.float32, copy=False)


def grey_level_errors(images: Array, rebuilt: Array) -> Array:
    """(n,) The root mean square difference of each pair of images, in grey levels of 255."""
    squares = np.square(images - rebuilt).reshape(len(images), -1)
    return WHITE * np.sqrt(squares.mean(axis=1, dtype=np.float64))


def errors_by_rank(images: Array, rebuilt: Iterable[Array]) -> Array:
    """(n, ranks) The `grey_level_errors` of the images as they were rebuilt at each rank."""
    return np.column_stack([grey_level_errors(images, each) for each in rebuilt])


def _check_floats(images: Array) -> None:
    largest = np.maximum(images.max(), -images.min())
    if not np.isfinite(largest):
        image, row, column = np.argwhere(~np.isfinite(images))[0, :3]
        raise ValueError(f"image {image} has NaN or infinity in row {row}, column {column} (counting from 0)")
    if largest > LARGEST_FLOAT:
        raise ValueError(f"float pixels must be in [0, 1], and these reach {largest:g}; divide them by 255")
