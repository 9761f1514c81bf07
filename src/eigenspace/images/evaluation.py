"""How well a recogniser does on images that it was not trained on."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.images.gallery import FOLDS, features_of, fit_gallery, take
from eigenspace.images.recognizer import FaceRecognizer
from eigenspace.io.images.sets import ImageSet


@dataclass(frozen=True)
class Evaluation:
    truth: Array  # of the tested images of known people
    nearest: Array  # the person that each was taken for
    accepted: Array  # whether that was within the threshold
    strangers_accepted: Array  # a flag for each image of a person who was not in training
    has_real_strangers: bool  # or else known people were left out in turn
    n_repeats: int  # images that were not tested, because they are copies of others

    @property
    def accuracy(self) -> float:
        """The share of known people's images whose nearest person is the right one."""
        return float(np.mean(self.nearest == self.truth))

    @property
    def named(self) -> float:
        """The share that are also within the threshold."""
        return float(np.mean((self.nearest == self.truth) & self.accepted))

    @property
    def false_accept_rate(self) -> float | None:
        """The share of strangers' images that were taken for someone known, if any were tried."""
        return float(self.strangers_accepted.mean()) if len(self.strangers_accepted) else None

    @property
    def confusions(self) -> list[tuple[str, str, int]]:
        """Who was taken for whom, and how often, commonest first."""
        pairs = Counter(zip(self.truth.tolist(), self.nearest.tolist(), strict=True))
        return [(person, other, count) for (person, other), count in pairs.most_common() if person != other]


def evaluate(
    model: FaceRecognizer, train: ImageSet, test: ImageSet | None = None, cv: int | Literal["loo"] = FOLDS
) -> Evaluation:
    """Test a recogniser with the parameters of `model` on `test`, or else in `cv` folds."""
    settings, sets = model._settings(), [train] if test is None else [train, test]
    labels = np.concatenate([_labels(each) for each in sets])
    parts = [features_of(each.images, settings.views) for each in sets]
    features = {name: np.vstack([part[name] for part in parts]) for name in settings.views}
    is_new, is_training = _first_copies(sets), np.arange(len(labels)) < len(train.images)
    people = np.unique(labels[is_training])
    if len(people) < 2:
        raise ValueError(f"a recogniser needs images of at least 2 people, and {train.index.source} has 1")

    def trial(fitted: Array, tested: Array) -> tuple[Array, Array, Array]:
        gallery = fit_gallery(take(features, fitted), labels[fitted], settings.request, settings.is_fisher)
        distances = gallery.distances(take(features, tested))
        accepted = distances.min(axis=1) <= gallery.threshold(settings.false_accept)
        return labels[tested], gallery.classes[distances.argmin(axis=1)], accepted

    is_tested = is_new & (is_training if test is None else ~is_training)
    splits = list(_split_folds(labels, is_new, cv)) if test is None else [(is_training, is_tested)]
    if not any(np.isin(labels[tested], people).any() for _, tested in splits):
        raise ValueError("there is nothing to test: no person has an image besides those used for training")
    truth, nearest, accepted = map(np.concatenate, zip(*(trial(*split) for split in splits), strict=True))
    is_known = np.isin(truth, people)

    strangers = [accepted[~is_known]]
    # Without real strangers, the known people stand in for them, a fold at a time.
    for fold in range(min(FOLDS, len(people)) if is_known.all() else 0):
        is_left_out = np.isin(labels, people[fold::FOLDS])
        fitted, tested = is_training & ~is_left_out, is_tested & is_left_out
        if len(people) > 2 and fitted.sum() > 2 and tested.any():
            strangers.append(trial(fitted, tested)[2])
    n_repeats = np.count_nonzero(~is_new if test is None else ~is_new & ~is_training)
    return Evaluation(
        truth[is_known],
        nearest[is_known],
        accepted[is_known],
        np.concatenate(strangers),
        not is_known.all(),
        int(n_repeats),
    )


def _labels(images: ImageSet) -> Array:
    if (labels := images.labels) is None:
        raise ValueError(
            f"{images.index.source} needs a subdirectory for each person or `label_pattern`, as labels"
        )
    return labels


def _first_copies(sets: list[ImageSet]) -> Array:
    """Whether each image's pixels have not come before. A copy under another name is still a copy."""
    digests = [hashlib.sha256(image).hexdigest() for each in sets for image in each.images]
    return np.isin(np.arange(len(digests)), np.unique(digests, return_index=True)[1])


def _split_folds(labels: Array, usable: Array, cv: int | Literal["loo"]) -> Iterator[tuple[Array, Array]]:
    """Each person's images are dealt to the folds in turn. An only image always stays in training."""
    folds = np.full(len(labels), -1)
    for person in np.unique(labels):
        if len(own := np.flatnonzero(usable & (labels == person))) > 1:
            folds[own] = own if cv == "loo" else np.arange(len(own)) % cv
    return ((usable & (folds != fold), folds == fold) for fold in np.unique(folds[folds >= 0]))
