"""Eigenfaces: the principal components of images (Sirovich and Kirby 1987; Turk and Pentland 1991)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.projection import Projection
from eigenspace.estimators import parameters
from eigenspace.estimators.base import Model, Solution
from eigenspace.estimators.inputs import as_rows
from eigenspace.images.face_space import FaceSpace, face_space, flat_rows
from eigenspace.images.pixels import checked


class ImageModel[Result](Model[Result]):
    """An estimator whose samples are images of one shape."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


class Eigenfaces(ImageModel[FaceSpace]):
    """The mean of a set of images, and the patterns in which they differ most from it.

    Images are (n, h, w) or (n, h, w, 3): floats in [0, 1], or integers, which are brought to that range.

    Parameters
    ----------
    n_components : int, float or None
        A count, a share of the variance between 0 and 1, or None for the numerical rank.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from eigenspace import Eigenfaces
    >>> images = load_digits().images / 16
    >>> model = Eigenfaces(20).fit(images)
    >>> model.eigenfaces_.shape, model.reconstruct(images[:3], rank=10).shape
    ((20, 8, 8), (3, 8, 8))
    """

    _result_type = FaceSpace

    def __init__(self, n_components: int | float | None = None) -> None:
        self.n_components = n_components

    def _method(self) -> Callable[[Array], FaceSpace]:
        return partial(face_space, request=parameters.components(self.n_components))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to the images X."""
        images = checked(X)
        return self._keep(Solution(self._method()(images)), images[0].size, None)

    def transform(self, X: Any, rank: int | None = None) -> Array:
        """(n, k) How much of each eigenface, or of the first `rank`, each image holds."""
        return self._leading(rank).forward(flat_rows(checked(X, self.image_shape_)))

    def inverse_transform(self, X: Any) -> Array:
        """Images from their scores on the first eigenfaces. They are not clipped to [0, 1]."""
        scores = as_rows(X, role="the table of scores")
        if scores.shape[1] > self.n_components_:
            raise ValueError(
                f"the scores have {scores.shape[1]} columns, but the model has {self.n_components_}"
            )
        return self._leading(scores.shape[1]).backward(scores).reshape(-1, *self.image_shape_)

    def reconstruct(self, images: Any, rank: int | None = None) -> Array:
        """The nearest images that the mean and the first `rank` eigenfaces can make."""
        return self.inverse_transform(self.transform(images, rank))

    def reconstruction_error(self, images: Any, rank: int | None = None) -> Array:
        """(n,) Each image's squared distance from its reconstruction, summed over its pixels in [0, 1]."""
        return self._leading(rank).residual_lengths(flat_rows(checked(images, self.image_shape_)), power=2)

    def _leading(self, rank: int | None) -> Projection:
        whole, most = self._result.spectrum.projection, self.n_components_
        if rank is None:
            return whole
        if not parameters.is_count(rank) or rank > most:
            raise ValueError(
                f"`rank` must be a count from 1 to the model's {most:,} eigenfaces, not {rank!r}"
            )
        return replace(whole, basis=whole.basis[:, :rank], gain=whole.gain[:rank])

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    @property
    def image_shape_(self) -> tuple[int, ...]:
        """(h, w), or (h, w, 3) in colour."""
        return tuple(self._result.image_shape.tolist())

    @property
    def n_components_(self) -> int:
        """The count of eigenfaces kept."""
        return len(self._result.spectrum.spreads)

    @property
    def n_samples_(self) -> int:
        """The count of training images."""
        return self._result.spectrum.n_samples

    @property
    def mean_face_(self) -> Array:
        """(h, w) or (h, w, 3) The mean image."""
        projection = self._leading(None)
        return projection.center.astype(projection.basis.dtype).reshape(self.image_shape_)

    @property
    def eigenfaces_(self) -> Array:
        """(k, h, w) or (k, h, w, 3) Orthonormal images, in order of the variance along them."""
        return self._leading(None).basis.T.reshape(-1, *self.image_shape_)

    @property
    def standard_deviations_(self) -> Array:
        """(k,) The standard deviation of the training images along each eigenface."""
        return self._result.spectrum.spreads.copy()

    @property
    def explained_variance_ratio_(self) -> Array:
        """(k,) Each eigenface's share of the total variance."""
        return self._result.spectrum.shares

    @property
    def cumulative_variance_ratio_(self) -> Array:
        """(k,) The share of the total variance in the first 1, 2, ... eigenfaces."""
        return np.minimum(np.cumsum(self.explained_variance_ratio_), 1)
