"""The principal components of images, with no estimator around them."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.routes.request import Request
from eigenspace.core.rows import Rows
from eigenspace.core.spectrum import Spectrum
from eigenspace.core.storage import Stored
from eigenspace.estimators.inputs import as_rows
from eigenspace.images.pixels import as_floats
from eigenspace.methods.pca import pca


@dataclass(frozen=True)
class FaceSpace:
    spectrum: Annotated[Spectrum, Stored("")]
    image_shape: Annotated[Array, Stored("image_shape", "d")]

    def __post_init__(self) -> None:
        shape = self.image_shape
        is_shape = shape.dtype.kind == "i" and len(shape) >= 2 and shape[2:].tolist() in ([], [3])
        if not is_shape or shape.min() < 1 or shape.prod() != len(self.spectrum.projection.center):
            raise ValueError(f"image_shape is {shape.tolist()}, which does not fit the rest")


def flat_rows(images: Array) -> Rows:
    return as_rows(as_floats(images).reshape(len(images), -1))


def principal_images(images: Array, request: Request, *, center: bool = True) -> Spectrum:
    """Plain PCA, with each entry along the first axis as a row."""
    return pca(flat_rows(images), request, center=center, scale=False, whiten=False, ddof=int(center))


def check_count(images: Array, request: Request) -> None:
    if len(images) < 2:
        raise ValueError("eigenfaces need at least 2 images, and there is 1")
    if (request.count or 0) > (most := min(len(images), images[0].size)):
        raise ValueError(f"`n_components={request.count}` is too many: these images have at most {most:,}")


def face_space(images: Array, request: Request) -> FaceSpace:
    check_count(images, request)
    return FaceSpace(principal_images(images, request), np.array(images.shape[1:]))
