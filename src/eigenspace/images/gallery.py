"""The people that a recogniser knows, how far a face is from each, and how near strangers come.

A face's distance from a training image is the smallest in any view. A view that a pose or a shadow has
spoilt finds nothing near, and so leaves the answer to the other. In a sum the spoilt view would still count:
every weighting of one lost 5% or more on ORL or on Yale B.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Annotated, NamedTuple

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.routes.request import Request
from eigenspace.core.storage import Stored
from eigenspace.core.threads import map_ranges, pieces, threads_for
from eigenspace.images import views
from eigenspace.images.face_space import flat_rows
from eigenspace.images.metric import Metric, fit_metric


class Recipe(NamedTuple):
    view: views.View
    ridge: float  # accuracy moves by about 1% between a third of this and three times it
    weight: float = 1.0  # multiplies the distances in this view


RECIPES = {
    "pixels": Recipe(views.pixels, ridge=0.1),
    # Unrelated faces lie nearer in this view. At 1 Yale B falls to 97%, and at 1.7 ORL to about 95%.
    "layout": Recipe(views.layout, ridge=0.1, weight=1.5),
    "texture": Recipe(views.texture, ridge=1.0),
}
FOLDS = 5
# One person's images get in together, so a few people calibrate loosely. The share is lowered by this many
# standard errors: at 0.5 too few known faces of Yale B were named, and at 0 too many strangers of ORL.
CAUTION = 0.2
# A training image is at most this far from itself, after rounding.
SAME_IMAGE = 1e-6
PROBES_AT_ONCE = 256

Features = Mapping[str, Array]


@dataclass(frozen=True)
class Gallery:
    classes: Annotated[Array, Stored("classes", "g")]
    keys: Annotated[Array, Stored("keys", "n")]  # each training image's place in `classes`
    is_fisher: Annotated[bool, Stored("is_fisher")]
    pixels: Annotated[Metric | None, Stored("pixels.")] = None
    layout: Annotated[Metric | None, Stored("layout.")] = None
    texture: Annotated[Metric | None, Stored("texture.")] = None

    def __post_init__(self) -> None:
        has_everyone = np.array_equal(np.unique(self.keys), np.arange(len(self.classes)))
        if not has_everyone or {len(metric.scores) for metric in self.metrics.values()} != {len(self.keys)}:
            raise ValueError("its people, images and views do not fit together")

    @property
    def metrics(self) -> dict[str, Metric]:
        return {name: metric for name in RECIPES if (metric := getattr(self, name)) is not None}

    def distances(self, features: Features) -> Array:
        """(probes, g) The distance to each person's nearest image."""
        order = np.argsort(self.keys, kind="stable")
        starts = np.searchsorted(self.keys[order], np.arange(len(self.classes)))

        def to_people(span: slice) -> Array:
            by_view = [
                RECIPES[name].weight * m.distances(features[name][span]) for name, m in self.metrics.items()
            ]
            return np.minimum.reduceat(np.minimum.reduce(by_view)[:, order], starts, axis=1)

        count = len(next(iter(features.values())))
        work = sum(m.work for m in self.metrics.values()) * count
        parts = map_ranges(lambda part: list(map(to_people, pieces(part, PROBES_AT_ONCE))), count, work)
        return np.vstack(list(chain(*parts)))

    @cached_property
    def stranger_distances(self) -> Array:
        """Each training image's least distance in a gallery that was fitted without its person."""
        scores = {name: metric.scores for name, metric in self.metrics.items()}
        request, found = Request(count=max(each.shape[1] for each in scores.values())), []
        for fold in range(min(FOLDS, len(self.classes))):
            is_stranger = self.keys % FOLDS == fold
            if np.count_nonzero(~is_stranger) > 1:
                others = fit_gallery(
                    take(scores, ~is_stranger), self.keys[~is_stranger], request, self.is_fisher
                )
                found.append(others.distances(take(scores, is_stranger)).min(axis=1))
        if not found:
            raise ValueError(
                "`false_accept` cannot be calibrated on 2 images; add more, or pass `false_accept=1`"
            )
        return np.concatenate(found)

    def threshold(self, false_accept: float | None) -> float:
        """The distance within which about that share of strangers' images come."""
        if false_accept is None or false_accept == 1:
            return np.inf
        error = np.sqrt(false_accept * (1 - false_accept) / len(self.classes))
        share = max(false_accept - CAUTION * error, 0)
        return max(float(np.quantile(self.stranger_distances, share)), SAME_IMAGE)


def view_names(is_fisher: bool, lighting: bool) -> list[str]:
    if lighting:
        return ["texture"]
    return ["layout", "texture"] if is_fisher else ["pixels"]


def features_of(images: Array, names: Sequence[str]) -> Features:
    return dict(zip(names, views.describe(images, [RECIPES[name].view for name in names]), strict=True))


def take(features: Features, rows: Array) -> Features:
    return {name: matrix[rows] for name, matrix in features.items()}


def fit_gallery(features: Features, labels: Array, request: Request, is_fisher: bool) -> Gallery:
    classes, keys = np.unique(labels, return_inverse=True)
    names, work = list(features), flat_rows(max(features.values(), key=np.size)).fit_work

    def fit(span: slice) -> list[tuple[str, Metric]]:
        return [
            (name, fit_metric(features[name], keys, request, RECIPES[name].ridge if is_fisher else None))
            for name in names[span]
        ]

    # Small eigenproblems do not share out among threads, but views do.
    with threads_for(work):
        return Gallery(classes, keys, is_fisher, **dict(chain(*map_ranges(fit, len(names), work))))
