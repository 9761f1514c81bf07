from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.base import clone

from eigenspace import Eigenfaces, FaceRecognizer, load, plot
from tests.portraits import formula_images, photograph, portraits
from tests.reference import assert_close

GREY = portraits()[0] / 255
COLOR = np.array([photograph((9, 7), seed) for seed in range(30)]) / 255


@pytest.mark.parametrize("images", [GREY, COLOR], ids=["grey", "colour"])
@pytest.mark.parametrize("rank", [1, 7, 20])
def test_a_reconstruction_is_the_mean_plus_the_projection_on_the_singular_vectors(images, rank):
    train, new = images[:-3], images[-3:]
    mean = train.mean(axis=0)
    axes = np.linalg.svd((train - mean).reshape(len(train), -1), full_matrices=False)[2][:rank]
    rebuilt = mean + ((new - mean).reshape(3, -1) @ axes.T @ axes).reshape(new.shape)
    model = Eigenfaces().fit(train)
    assert model.eigenfaces_.shape == (len(train) - 1, *mean.shape)
    assert_close(model.mean_face_, mean)
    assert_close(model.reconstruct(new, rank), rebuilt)
    assert_close(model.reconstruction_error(new, rank), ((new - rebuilt) ** 2).reshape(3, -1).sum(axis=1))


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.int64, 255), (np.uint16, 65535)])
def test_integers_are_divided_by_their_white(dtype, white):
    model = Eigenfaces(5).fit(GREY)
    assert_close(model.transform(np.rint(GREY * white).astype(dtype)), model.transform(GREY), 1e-5)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (GREY.transpose(0, 2, 1), r"read_images\(path, size=model.image_shape_\)"),
        (GREY[0], r"images\[None\]"),
        (GREY * 255, "divide them by 255"),
        (np.where(np.arange(24) == 3, np.nan, GREY), "image 0 has NaN or infinity in row 0, column 3"),
        ([GREY[0], GREY[0, :5]], "differ in size"),
    ],
)
def test_images_that_do_not_suit_the_model_are_refused(images, message):
    with pytest.raises(ValueError, match=message):
        Eigenfaces(3).fit(GREY).transform(images)


def test_impossible_counts_and_tables_are_refused():
    with pytest.raises(ValueError, match="`rank` must be a count from 1 to the model's 3"):
        Eigenfaces(3).fit(GREY).reconstruct(GREY, 4)
    with pytest.raises(ValueError, match="at most 72"):
        Eigenfaces(73).fit(GREY)
    with pytest.raises(ValueError, match=r"must be \(n, height, width\)"):
        Eigenfaces().fit(GREY.reshape(72, -1))


@pytest.mark.parametrize("model", [Eigenfaces(4), FaceRecognizer(false_accept=0.1)], ids=str)
def test_a_loaded_model_is_the_one_that_was_saved(tmp_path, model):
    model = clone(model).fit(COLOR, [f"ä{place % 5}" for place in range(30)])
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.transform(COLOR), model.transform(COLOR), strict=True)
    for name in set(dir(model)) - {"basis_"}:
        if name.endswith("_") and not name.startswith("_"):
            np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)


@pytest.mark.parametrize("name", ["Eigenfaces", "FaceRecognizer"])
def test_stored_files_of_every_format_still_open(name):
    images, labels = formula_images()
    paths = sorted(Path(__file__).parent.parent.glob(f"models/v*/{name}.npz"))
    assert paths
    for path in paths:
        model = load(path)
        assert_close(model.transform(images), clone(model).fit_transform(images, labels), 1e-3)


def test_a_stored_shape_that_does_not_fit_the_pixels_is_damage(tmp_path):
    Eigenfaces(2).fit(GREY).save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as file:
        arrays = dict(file) | {"image_shape": np.array([28, 25])}
    np.savez(tmp_path / "model.npz", **arrays)
    with pytest.raises(ValueError, match=r"damaged.*image_shape"):
        load(tmp_path / "model.npz")


def test_a_narrow_spectrum_is_marked_in_plain_numbers():
    model = Eigenfaces().fit(portraits()[0])
    ax = plot.face_spectrum(model, ax=Figure().subplots())
    low, high = ax.get_ylim()
    marks = [mark for mark in ax.get_yticklabels(which="both") if low <= mark.get_position()[1] <= high]
    texts = [mark.get_text() for mark in marks if mark.get_text()]
    assert len(texts) >= 3
    assert all(text.replace(".", "").isdecimal() for text in texts)


def test_a_new_figure_is_wide_enough_for_every_error():
    model, face, ranks = Eigenfaces().fit(GREY[:-6]), GREY[-1:], range(1, 11)
    ax = plot.rebuilt_faces(model, face, ranks)
    pyplot.close()
    errors = [255 * np.sqrt(np.mean((model.reconstruct(face, rank) - face) ** 2)) for rank in ranks]
    assert [text.get_text().split()[-1] for text in ax.texts[1:]] == [f"{error:.2f}" for error in errors]
