"""How far apart faces are in one view: PCA, regularised Fisher discriminants, and then the angle.

Fisherfaces are due to Belhumeur, Hespanha and Kriegman (1997).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.measure import measure
from eigenspace.core.projection import reciprocal
from eigenspace.core.routes.request import Request
from eigenspace.core.rows import READ_COST
from eigenspace.core.storage import Stored
from eigenspace.estimators.inputs import as_rows
from eigenspace.images.face_space import principal_images
from eigenspace.methods.lda import ClassMoments, lda

# With 200, ORL and Yale B are recognised no better.
USUAL_COMPONENTS = 150
# g people give g − 1 discriminants, and in very few directions every stranger points at somebody. Below
# this count the principal scores are added, at this weight for each person fewer. With 4 people of ORL,
# that raised the known images that were named from 14% to 84%.
FEW_PEOPLE, FILLING = 10, 0.1


@dataclass(frozen=True)
class Metric:
    """A face's direction is that of (features − center) @ axes @ mixing."""

    center: Annotated[Array, Stored("center", "q")]
    axes: Annotated[Array, Stored("axes", "q k")]
    mixing: Annotated[Array, Stored("mixing", "k m")]
    scores: Annotated[Array, Stored("scores", "n k")]  # of the training images, on the axes

    @cached_property
    def known(self) -> Array:
        """(n, m) The directions of the training images."""
        return _unit(self.scores @ self.mixing)

    @cached_property
    def _to_directions(self) -> Array:
        return self.axes @ self.mixing.astype(self.axes.dtype)

    @property
    def work(self) -> int:
        """The multiplications that one face's distances take."""
        return (len(self.center) + len(self.scores)) * (self.mixing.shape[1] + READ_COST)

    def directions(self, features: Array) -> Array:
        return _unit(((features - self.center) @ self._to_directions).astype(np.float64))

    def distances(self, features: Array) -> Array:
        """One minus the cosine, between each row and each training image."""
        return np.maximum(1 - self.directions(features) @ self.known.T, 0)


def fit_metric(features: Array, keys: Array, request: Request, ridge: float | None) -> Metric:
    """`keys` tell the people apart. Without a `ridge`, the metric is that of the principal scores."""
    if request.share is None:
        request = Request(count=min(request.count or USUAL_COMPONENTS, len(features) - 1, features.shape[1]))
    projection = principal_images(features, request).projection
    center = projection.center.astype(features.dtype)
    scores = ((features - center) @ projection.basis).astype(np.float64)
    mixing = np.eye(scores.shape[1])
    _, keys = np.unique(keys, return_inverse=True)
    if ridge is not None and keys.any() and scores.any():
        discriminants, people = _discriminants(scores, keys, ridge), int(keys.max()) + 1
        parts = [(discriminants, people - 1), (mixing, FILLING * (FEW_PEOPLE - people))]
        mixing = np.hstack([_with_weight(part, scores, weight) for part, weight in parts if weight > 0])
    return Metric(center, projection.basis, mixing, scores)


def _discriminants(scores: Array, keys: Array, ridge: float) -> Array:
    """LDA with `ridge` times the mean total scatter added to S_W's diagonal.

    LDA's own shrinkage keeps that diagonal, and so trusts the small components, which are mostly noise. It
    would also have nothing to work from with one image of each person.
    """
    moments = measure(replace(as_rows(scores), keys=keys, n_groups=int(keys.max()) + 1))
    added = np.diag(ridge * np.vdot(scores, scores) / scores.shape[1] / moments.unit**2)
    # The ridge stands for one more row along each axis. Uncounted, S_W's rank would be held to n − g.
    ridged = replace(moments, scatter=moments.scatter + added, count=moments.count + len(added))
    return lda(ClassMoments(ridged), count=None, priors=None, shrinkage=0).scalings


def _with_weight(mixing: Array, scores: Array, weight: float) -> Array:
    """Scaled so that the squares of the mixed scores add up to `weight`."""
    return mixing * weight**0.5 * reciprocal(np.linalg.norm(scores @ mixing, axis=(0, 1), keepdims=True))


def _unit(rows: Array) -> Array:
    return rows * reciprocal(np.linalg.norm(rows, axis=1, keepdims=True))
