import pickle

import numpy as np
import pytest
from scipy.linalg import eigh
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist
from sklearn.model_selection import cross_val_score

from eigenspace import Eigenfaces, FaceRecognizer
from eigenspace.core.routes.request import Request
from eigenspace.images import views
from eigenspace.images.metric import fit_metric
from tests.portraits import portraits
from tests.reference import assert_close

IMAGES, LABELS = portraits()


@pytest.mark.parametrize("lighting", [False, True])
@pytest.mark.parametrize("method", ["fisher", "eigen"])
def test_new_images_of_known_people_are_named(method, lighting):
    assert cross_val_score(FaceRecognizer(method, lighting=lighting), IMAGES, LABELS, cv=2).min() == 1


@pytest.mark.parametrize("people", [2, 3, 12])
def test_one_image_of_each_person_is_enough(people):
    images, labels = IMAGES[: 6 * people], LABELS[: 6 * people]
    assert FaceRecognizer().fit(images[::6], labels[::6]).score(images, labels) == 1


def test_harsh_new_light_defeats_plain_eigenfaces_and_not_the_default():
    harsh, _ = portraits(shade=1.2)
    assert FaceRecognizer("eigen").fit(IMAGES, LABELS).score(harsh, LABELS) < 0.8
    assert FaceRecognizer().fit(IMAGES, LABELS).score(harsh, LABELS) == 1
    assert FaceRecognizer("eigen", lighting=True).fit(IMAGES, LABELS).score(harsh, LABELS) == 1


def test_eigen_distances_are_cosines_between_scores_and_each_person_is_listed_once():
    basis = Eigenfaces(10).fit(IMAGES[::2])
    nearest = cdist(basis.transform(IMAGES[1::2]), basis.transform(IMAGES[::2]), "cosine").reshape(36, 12, 3)
    matches = (
        FaceRecognizer("eigen", n_components=10).fit(IMAGES[::2], LABELS[::2]).identify(IMAGES[1::2], top=4)
    )
    assert_close(matches.distances, np.sort(nearest.min(axis=2))[:, :4], 1e-4)
    np.testing.assert_array_equal(matches.labels, LABELS[::6][np.argsort(nearest.min(axis=2))[:, :4]])


@pytest.mark.parametrize("each", [1, 2, 6])
def test_the_fisher_metric_solves_the_ridged_eigenproblem_however_few_the_images(each):
    rng, keys = np.random.default_rng(0), np.repeat(np.arange(12), each)
    features, probes = rng.standard_normal((len(keys), 20)) + rng.standard_normal((12, 20))[keys], np.eye(20)
    centered = features - features.mean(axis=0)
    means = centered.reshape(12, each, 20).mean(axis=1)
    within, ridge = centered - means[keys], 0.3 * (centered**2).sum() / min(20, len(keys) - 1)
    axes = eigh(means.T @ means, within.T @ within + ridge * np.eye(20))[1][:, -11:]
    exact = cdist((probes - features.mean(axis=0)) @ axes, centered @ axes, "cosine")
    assert_close(fit_metric(features, keys, Request(), 0.3).distances(probes), exact, 1e-6)


@pytest.mark.parametrize("false_accept", [0.05, 0.3])
def test_about_the_share_asked_for_of_strangers_get_in(false_accept):
    images, labels = portraits(people=300, each=2)
    model = FaceRecognizer(false_accept=false_accept).fit(images[:120:2], labels[:120:2])
    assert model.identify(images[1:120:2]).known.all()
    assert false_accept / 10 < model.identify(images[120:]).known.mean() < 1.6 * false_accept
    assert model.set_params(false_accept=None).identify(images[120:]).known.all()


def test_integer_float_and_colourless_colour_images_get_the_same_answer():
    answers = [
        FaceRecognizer().fit(train[::2], LABELS[::2]).identify(probes[1::2], top=2)
        for train, probes in [(IMAGES, IMAGES), (IMAGES, IMAGES / 255), [np.stack([IMAGES] * 3, axis=3)] * 2]
    ]
    for answer in answers[1:]:
        np.testing.assert_array_equal(answer.labels, answers[0].labels)
        assert_close(answer.distances, answers[0].distances, 1e-3)


def test_the_basis_is_of_the_images_as_they_were_at_the_fit():
    images = IMAGES.copy()
    model = pickle.loads(pickle.dumps(FaceRecognizer(lighting=True).fit(images, LABELS)))
    unpickled = FaceRecognizer(lighting=True).fit(images, LABELS)
    images[:] = 0
    for each in (model, unpickled):
        np.testing.assert_array_equal(each.basis_.eigenfaces_, Eigenfaces().fit(IMAGES).eigenfaces_)


def test_blank_images_give_finite_distances():
    blanks = np.multiply.outer([0.0, 0.5, 1], np.ones((28, 24)))
    assert np.isfinite(FaceRecognizer().fit(IMAGES, LABELS).identify(blanks, top=3).distances).all()
    assert FaceRecognizer().fit(blanks, [1, 2, 3]).predict(blanks[[0, 2]]).tolist() == [1, 3]


@pytest.mark.usefixtures("_threads_on_small_data")
def test_a_row_of_features_depends_on_its_own_image_alone():
    images = portraits(people=20, each=2, shape=(90, 70))[0]
    together = views.describe(images, [views.layout, views.texture])
    for matrix, alone in zip(
        together, views.describe(images[37:38], [views.layout, views.texture]), strict=True
    ):
        assert_close(matrix[37:38], alone, 1e-3)


def test_filters_are_block_means_and_gaussians():
    images = np.random.default_rng(0).random((2, 40, 30), np.float32)
    assert_close(views._resampled(images, 300), images.reshape(2, 20, 2, 15, 2).mean(axis=(2, 4)), 1e-6)
    inside = np.s_[:, 10:-10, 10:-10]
    assert_close(views._resampled(images, blur=2)[inside], gaussian_filter(images, (0, 2, 2))[inside], 1e-4)


@pytest.mark.parametrize(
    ("parameters", "labels", "message"),
    [
        ({}, None, "needs a label"),
        ({}, ["one"] * 72, "at least 2 people"),
        ({}, LABELS[1:], "inconsistent numbers"),
        ({"method": "fischer"}, LABELS, 'did you mean "fisher"'),
        ({"false_accept": 5}, LABELS, "`false_accept` must be"),
        ({"n_components": 100}, LABELS, "too many"),
    ],
)
def test_bad_labels_and_parameters_are_refused(parameters, labels, message):
    with pytest.raises(ValueError, match=message):
        FaceRecognizer(**parameters).fit(IMAGES, labels)
