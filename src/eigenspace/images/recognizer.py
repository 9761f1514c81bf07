"""The estimator that names faces."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin

from eigenspace.core.backend import Array
from eigenspace.core.routes.request import Request
from eigenspace.core.storage import Stored
from eigenspace.estimators import parameters
from eigenspace.estimators.base import Solution
from eigenspace.estimators.inputs import as_rows
from eigenspace.estimators.labels import encoded
from eigenspace.images.eigenfaces import Eigenfaces, ImageModel
from eigenspace.images.face_space import FaceSpace, check_count, face_space
from eigenspace.images.gallery import Features, Gallery, features_of, fit_gallery, view_names
from eigenspace.images.pixels import checked

# Putting off the eigenfaces takes a copy of the images. Past this many bytes they are found at once instead.
LARGEST_COPY = 2**28


class Matches(NamedTuple):
    """What `FaceRecognizer.identify` finds for n images."""

    labels: Array  # (n, top) the nearest people, nearest first
    distances: Array  # (n, top)
    known: Array  # (n,) whether the nearest is within the threshold


class Settings(NamedTuple):
    views: list[str]
    request: Request
    is_fisher: bool
    false_accept: float | None


@dataclass(frozen=True)
class Recognition:
    space: Annotated[FaceSpace, Stored("")]
    gallery: Annotated[Gallery, Stored("gallery.")]


@dataclass(kw_only=True)
class LazySolution(Solution[Recognition]):
    """A fit whose eigenfaces wait for their first use. Naming faces needs none, and they take the longest."""

    gallery: Gallery
    image_shape: tuple[int, ...]
    find_space: Callable[[], FaceSpace] | None

    def get(self) -> Recognition:
        if (find_space := self.find_space) is not None:
            self.result, self.find_space = Recognition(find_space(), self.gallery), None
        return super().get()


class FaceRecognizer(ClassifierMixin, ImageModel[Recognition]):
    """Names the person in an aligned, cropped face. It is not an access control.

    Images are (n, h, w) or (n, h, w, 3): floats in [0, 1], or integers, which are brought to that range.

    Parameters
    ----------
    method : {"fisher", "eigen"}
        Regularised Fisherfaces of a face's layout and texture, or plain eigenfaces of its pixels.
    n_components : int, float or None
        A count of principal components, or a share of the variance. None keeps every one in `basis_`, and
        up to 150 for recognition.
    lighting : bool
        Use only the texture, from which the lighting has been taken out. It needs closely aligned faces.
    false_accept : float or None
        About this share of strangers' images are taken for known by `identify`. With None, all are.

    Examples
    --------
    >>> import numpy as np
    >>> from eigenspace import FaceRecognizer
    >>> rng = np.random.default_rng(0)
    >>> people = rng.random((3, 12, 10))
    >>> model = FaceRecognizer().fit(people, ["Ann", "Bo", "Cy"])
    >>> model.predict(people[[2, 0]] / 2).tolist()
    ['Cy', 'Ann']
    """

    _result_type = Recognition

    def __init__(
        self,
        method: str = "fisher",
        *,
        n_components: int | float | None = None,
        lighting: bool = False,
        false_accept: float | None = None,
    ) -> None:
        self.method = method
        self.n_components = n_components
        self.lighting = lighting
        self.false_accept = false_accept

    def _settings(self) -> Settings:
        is_fisher = parameters.choice("method", self.method, ["fisher", "eigen"]) == "fisher"
        return Settings(
            view_names(is_fisher, parameters.flag("lighting", self.lighting)),
            parameters.components(self.n_components),
            is_fisher,
            None if self.false_accept is None else parameters.number("false_accept", self.false_accept, 0, 1),
        )

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the people y from their images X. One image of each is enough."""
        settings, images = self._settings(), checked(X)
        labels = _checked_labels(y, images)
        check_count(images, settings.request)
        if (labels == labels[0]).all():
            raise ValueError("a recogniser needs images of at least 2 people, and there is 1")
        gallery = fit_gallery(
            features_of(images, settings.views), labels, settings.request, settings.is_fisher
        )
        can_wait = images.nbytes <= LARGEST_COPY
        find_space = partial(face_space, images.copy() if can_wait else images, settings.request)
        solution = LazySolution(None, gallery=gallery, image_shape=images.shape[1:], find_space=find_space)
        if not can_wait:
            solution.get()
        return self._keep(solution, images[0].size, None)

    def identify(self, images: Any, top: int = 1) -> Matches:
        """The `top` nearest people to each image, their distances, and whether the nearest is near enough."""
        distances = self._gallery.distances(self._features(images))
        nearest = np.argsort(distances, axis=1, kind="stable")[:, : parameters.count("top", top)]
        distances = np.take_along_axis(distances, nearest, axis=1)
        return Matches(self.classes_[nearest], distances, distances[:, 0] <= self.threshold_)

    def predict(self, X: Any) -> Array:
        """The nearest person to each image, however far."""
        return self.classes_[self._gallery.distances(self._features(X)).argmin(axis=1)]

    def transform(self, X: Any) -> Array:
        """Each face as a unit vector in each view, side by side."""
        features = self._features(X)
        return np.hstack(
            [metric.directions(features[name]) for name, metric in self._gallery.metrics.items()]
        )

    def _features(self, images: Any) -> Features:
        return features_of(checked(images, self.image_shape_), list(self._gallery.metrics))

    @property
    def _gallery(self) -> Gallery:
        return self._fitted.gallery if isinstance(self._fitted, LazySolution) else self._result.gallery

    @property
    def _n_features_out(self) -> int:
        return sum(metric.mixing.shape[1] for metric in self._gallery.metrics.values())

    @property
    def image_shape_(self) -> tuple[int, ...]:
        """(h, w), or (h, w, 3) in colour."""
        return (
            self._fitted.image_shape if isinstance(self._fitted, LazySolution) else self.basis_.image_shape_
        )

    @property
    def classes_(self) -> Array:
        """(g,) The people, sorted."""
        return self._gallery.classes

    @property
    def n_samples_(self) -> int:
        """The count of training images."""
        return len(self._gallery.keys)

    @property
    def threshold_(self) -> float:
        """The largest distance that counts as known. It follows `false_accept` without a new fit."""
        return self._gallery.threshold(self._copy_as_fitted()._settings().false_accept)

    @property
    def basis_(self) -> Eigenfaces:
        """The eigenfaces of the training images as they were given."""
        basis = Eigenfaces(self._copy_as_fitted().n_components)
        return basis._keep(Solution(self._result.space), self.n_features_in_, None)


def _checked_labels(labels: Any, images: Array) -> Array:
    if labels is None:
        raise ValueError("a recogniser needs a label for each image; give each person a subfolder")
    classes, keys, _ = encoded(labels, as_rows(np.empty((len(images), 1))), "y")
    if classes.dtype == object:
        raise ValueError("the labels must be all text or all numbers")
    return classes[keys]
