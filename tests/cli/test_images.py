import csv
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from eigenspace import Eigenfaces, FaceRecognizer, load, read_images
from eigenspace.images import evaluation
from eigenspace.io.images.pixel_names import generate_pixel_names
from tests.portraits import photograph, portraits, save_people
from tests.reference import assert_close

IMAGES, LABELS = portraits(people=16)


@pytest.fixture(autouse=True)
def _folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_people(Path("people"), IMAGES, LABELS, ".pgm")
    Path("photos").mkdir()
    Image.fromarray(photograph()).save("photos/wide.jpg")
    Image.fromarray(photograph((30, 20), seed=1)).save("photos/tall.png")


@pytest.fixture
def _model(run, _folders):
    run("faces fit people --people 1-12 --images 1-4 --model m.npz")


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


def test_fit_saves_a_recogniser_for_people_and_eigenfaces_otherwise(run):
    Path("people/p1").rename("people/<b>$x$")
    assert "knows 16 people" in run("faces fit people --model m.npz --report r.html --lighting").out
    page = Path("r.html").read_text("utf-8")
    assert page.count("<svg") == 4
    assert "&lt;b&gt;$x$" in page
    assert "<b>" not in page
    assert load("m.npz").get_params() == FaceRecognizer(lighting=True).get_params()

    fields = json.loads(run("faces fit photos --size 8x6 --color --model e.npz --report r.html --json").out)
    assert (fields["model"], fields["image_shape"]) == ("Eigenfaces", [8, 6, 3])
    assert "8 × 6 pixels, in colour" in run("show e.npz").out


def test_a_summary_lists_the_people_in_natural_order(run):
    assert "p1, p2, p3" in run("faces fit people").out


@pytest.mark.usefixtures("_model")
def test_identify_names_the_known_and_says_unknown_for_strangers(run):
    answers = [row["person"] for row in rows_of(run("faces identify m.npz people --images 5-6").out)]
    assert answers[:24] == LABELS[:72:3].tolist()
    assert answers[24:] == ["unknown"] * 8
    (row,) = rows_of(run("faces identify m.npz people/p16/1.pgm --top 2 --false-accept 1").out)
    assert row["person"] == row["match1"] != row["match2"]
    assert float(row["distance1"]) <= float(row["distance2"])
    printed = run("faces identify m.npz photos/wide.jpg --json")
    assert json.loads(printed.out)["people"] == ["unknown"]
    assert "resized 1 image to 28 × 24" in printed.err
    assert "converted 1 image to grey" in printed.err


@pytest.mark.usefixtures("_model")
def test_reconstruct_gives_the_error_at_each_rank_that_the_model_has(run):
    printed = run("faces reconstruct m.npz people --people 13 --images 1 -o r.png --json")
    train = IMAGES[:72].reshape(12, 6, -1)[:, :4].reshape(48, -1).astype(float)
    axes, face = np.linalg.svd(train - train.mean(axis=0))[2], IMAGES[72].ravel() - train.mean(axis=0)
    errors = [np.linalg.norm(axes[rank:] @ face) / np.sqrt(face.size) for rank in (25, 47)]
    assert json.loads(printed.out)["ranks"] == [25, 47]
    assert_close(json.loads(printed.out)["errors"], [errors], 1e-4)
    assert "only 47 eigenfaces" in printed.err
    with Image.open("r.png") as picture:
        assert picture.width > 1.5 * picture.height
    assert "wide.jpg" in run("faces reconstruct m.npz photos --ranks 5,10").out


def test_evaluate_never_tests_a_training_image_or_a_copy_of_one(run):
    Path("people/p1/copy.pgm").write_bytes(Path("people/p1/1.pgm").read_bytes())
    result = json.loads(run("faces evaluate people --people 1-12 --images 1-4 --test people --json").out)
    assert [result[key] for key in ("n_tested", "n_repeats", "n_strangers", "accuracy")] == [24, 49, 24, 1]
    result = json.loads(run("faces evaluate people --json").out)
    assert [result[key] for key in ("n_tested", "n_repeats", "n_strangers", "accuracy")] == [96, 1, 96, 1]
    assert "nothing to test" in run("faces evaluate people --test people", 1).err


def test_evaluate_counts_a_misfiled_image_as_a_confusion(run):
    Path("people/p2/6.pgm").replace("people/p1/6.pgm")
    out = run("faces evaluate people --images 1-4 --test-images 5-6").out
    assert "30 of 31" in out
    assert out.splitlines()[-1].split() == ["p1", "p2", "1"]


def test_compress_reports_the_real_bytes_and_psnr_of_each_image_in_its_own_size(run):
    result = json.loads(run("compress photos people/p1/1.pgm --psnr 32 -o a.eigz --json").out)
    assert result["bytes"] == Path("a.eigz").stat().st_size
    run("decompress a.eigz -o out")
    originals = {"photos/tall.png": "photos/tall.png", "photos/wide.png": "photos/wide.jpg"}
    originals["p1/1.pgm"] = "people/p1/1.pgm"
    assert result["files"] == list(originals)
    for (name, source), psnr in zip(originals.items(), result["psnr"], strict=True):
        with Image.open(source) as before, Image.open(Path("out", name)) as after:
            error = np.asarray(before, float) - np.asarray(after)
        assert 32 <= psnr == pytest.approx(10 * np.log10(255**2 / np.mean(error**2)), abs=1e-3)


@pytest.mark.usefixtures("_model")
def test_a_shared_basis_brings_faces_back_under_their_names(run):
    assert "24 images in a.eigz" in run("compress people --people 1-4 --basis m.npz --rank 30 -o a.eigz").out
    assert "pass that model as --basis" in run("decompress a.eigz -o out", 1).err
    assert not Path("out").exists()
    run("decompress a.eigz --basis m.npz -o out/deep")
    restored = read_images("out/deep")
    assert restored.names == read_images("people", people="1-4").names
    assert np.abs(restored.images - load("m.npz").basis_.reconstruct(IMAGES[:24], 30)).mean() < 0.005


def test_decompress_replaces_nothing_unasked_and_stays_inside_its_folder(run):
    run("compress people --people 1-2 --rank 2 -o a.eigz")
    assert "exists already" in run("decompress a.eigz -o people", 1).err
    Path("out").mkdir()
    Path("out/p2").symlink_to(Path("photos").resolve())
    assert "leads outside" in run("decompress a.eigz -o out --overwrite", 1).err
    Path("out/p2").unlink()
    Path("out/p2").write_text("a file where a folder is needed")
    run("decompress a.eigz -o out", 1)
    assert [path.name for path in Path("out").iterdir()] == ["p2"]
    assert_close(read_images("people").images, IMAGES / 255, 1e-6)
    run("decompress a.eigz -o people --overwrite")
    assert not np.allclose(read_images("people").images[0], IMAGES[0] / 255)


def test_a_table_command_takes_images_as_rows_and_draws_its_components(run):
    rows = rows_of(run("pca people -k 2 --model m.npz --report r.html -o -").out)
    assert (rows[6]["file"], rows[6]["label"]) == ("p2/1.pgm", "p2")
    scores = [[float(row["PC1"]), float(row["PC2"])] for row in rows]
    assert_close(scores, Eigenfaces(2).fit_transform(IMAGES), 1e-4)
    assert "The components, as pictures" in Path("r.html").read_text("utf-8")
    assert "resized 2 images to 28 × 24" in run("transform m.npz photos").err
    assert json.loads(run("lda people --shrinkage 0.5 --cv 2 --json").out)["cv_accuracy"] == 1


def test_patches_are_the_squares_of_each_image_with_their_corners(run):
    run("whiten photos --patch 8 --stride 4 --color --model m.npz --report r.html -o z.csv")
    rows = rows_of(run("inverse m.npz z.csv").out)
    assert len(rows) == 6 * 4 + 9 * 13
    row = next(row for row in rows if (row["file"], row["top"], row["left"]) == ("tall.png", "12", "4"))
    pixels = [float(value) for name, value in row.items() if name.startswith("pixel")]
    assert_close(pixels, photograph((30, 20), seed=1)[12:20, 4:12].ravel() / 255, 1e-4)
    assert "the model takes 8 × 8" in run("transform m.npz photos --patch 4", 1).err


@pytest.mark.usefixtures("_model")
def test_a_face_model_gives_scores_like_any_other(run):
    run("faces fit people/p1 --model e.npz")
    run("transform e.npz people/p1 -o s.npy")
    run("inverse e.npz s.npy -o back.npy")
    assert_close(np.load("back.npy"), IMAGES[:6].reshape(6, -1) / 255, 1e-4)
    run("transform m.npz people -o s.npy")
    assert_close(np.load("s.npy"), load("m.npz").transform(IMAGES), 1e-5)
    assert "knows no people" in run("faces identify e.npz photos", 1).err


def test_fvecs_are_rows_and_a_damaged_file_is_refused(run):
    vectors = np.random.default_rng(0).random((20, 4), np.float32)
    words = np.column_stack([np.full(20, 4, "<i4"), vectors.view("<i4")])
    words.tofile("d.fvecs")
    variances = json.loads(run("pca d.fvecs --json").out)["explained_variance"]
    assert_close(variances, np.linalg.eigvalsh(np.cov(vectors.T))[::-1], 1e-4)
    words.ravel()[:-1].tofile("d.fvecs")
    assert "not a whole number of vectors" in run("pca d.fvecs", 1).err
    words[7, 0] = 3
    words.tofile("d.fvecs")
    assert "vector 8 has length 3" in run("pca d.fvecs", 1).err
    assert "--patch is for images" in run("pca d.fvecs --patch 2", 1).err


@pytest.mark.usefixtures("_model")
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("faces fit photos", "pass --size"),
        ("faces fit photos --size 8", "as in 112x92"),
        ("faces fit people/p1 --lighting", "2 or more people"),
        ("faces fit people/p1/1.pgm", "at least 2 images"),
        ("faces fit people/p1 --people 1", "subdirectory for each person"),
        ("faces fit people --report people/p1/1.pgm", "which is an input"),
        ("faces evaluate people/p1", "subdirectory for each person"),
        ("faces reconstruct m.npz photos --ranks 0", "--ranks takes counts"),
        ("faces reconstruct m.npz photos -o r.txt", "its extension must be"),
        ("faces reconstruct m.npz photos -o photos/tall.png", "which is an input"),
        ("compress photos -o photos/tall.png", "which is an input"),
        ("compress photos --rank 2 --psnr 30 -o a.eigz", "not both"),
        ("decompress m.npz -o out", "is not a file that"),
        ("predict m.npz photos", "faces identify"),
        ("pca photos --patch 25", "tall.png is 30 × 20"),
        ("pca people --stride 2", "needs --patch"),
        ("lda people/p1", "subdirectory for each class"),
    ],
)
def test_a_mistake_gets_one_message_that_names_the_fix(run, command, message):
    assert message in run(command, 1).err


@pytest.mark.parametrize(
    "command",
    [
        "pca -k 3 --varimax",
        "lda --label kind",
        "pls --y y -k 2",
        "pls --y y --method svd",
        "cca --y y --shrinkage .5",
    ],
)
def test_numbers_for_each_pixel_are_pictures_and_never_curves_or_lists(run, command):
    rows = np.c_[np.random.default_rng(0).random((40, 31)), np.arange(40) % 3]
    np.savetxt(
        "pixels.csv",
        rows,
        delimiter=",",
        header=",".join([*generate_pixel_names((6, 5)), "y", "kind"]),
        comments="",
    )
    name, flags = command.split(" ", 1)
    run(f"{name} pixels.csv --columns 'pixel*' {flags} --report r.html")
    page = Path("r.html").read_text("utf-8")
    assert "Red is positive" in page
    assert not re.search(r">pixel_[^<]*</(text|t[dh])>", page)


def test_the_mean_psnr_leaves_out_images_that_lost_nothing(run):
    Image.new("L", (8, 8)).save("photos/black.png")
    fields = json.loads(run("compress photos -o a.eigz --json").out)
    assert fields["psnr"][0] is None
    assert fields["mean_psnr"] == pytest.approx(np.mean(fields["psnr"][1:]))


def test_label_pattern_finds_the_people_of_a_flat_directory(run):
    Path("flat").mkdir()
    for index, image in enumerate(IMAGES[:18]):
        Image.fromarray(image).save(f"flat/subject{index // 6:02}.shot{index % 6}", "GIF")
    assert (
        read_images("flat", label_pattern=r"ct(\d+)", people="2-").labels.tolist() == ["01"] * 6 + ["02"] * 6
    )
    flags = r"flat --label-pattern 'subject\d+' --json"
    assert json.loads(run(f"faces fit {flags}").out)["model"] == "FaceRecognizer"
    assert json.loads(run(f"faces evaluate {flags} --images 1-4 --test-images 5-6").out)["n_tested"] == 6
    assert (
        "no label in the name of flat/subject00.shot1" in run("faces fit flat --label-pattern shot0", 1).err
    )


@pytest.mark.parametrize(("cv", "n_training_images"), [("loo", [17] * 18), ("2", [9, 9])])
def test_evaluate_trains_on_all_but_each_fold(run, monkeypatch, cv, n_training_images):
    counts, fit_gallery = [], evaluation.fit_gallery
    monkeypatch.setattr(
        evaluation,
        "fit_gallery",
        lambda *arguments: counts.append(len(arguments[1])) or fit_gallery(*arguments),
    )
    assert json.loads(run(f"faces evaluate people --people 1-3 --cv {cv} --json").out)["n_tested"] == 18
    # The last three fits leave out one person each, as a stranger.
    assert counts[:-3] == n_training_images


def test_reconstructed_frames_keep_their_scale(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("frames.npy", np.random.default_rng(0).integers(0, 2, (12, 4, 5)).astype(float))
    run("pca frames.npy --stack frames -k 6 -o scores.csv --model model.npz")
    run("inverse model.npz scores.csv -o rebuilt.tif")
    run("transform model.npz rebuilt.tif --stack frames -o again.csv")
    actual, expected = (pd.read_csv(name).filter(like="PC") for name in ("again.csv", "scores.csv"))
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_a_mask_beside_a_cube_is_not_taken_for_the_data(run, tmp_path):
    cube = np.random.default_rng(0).normal(size=(6, 7, 5))
    np.savez(tmp_path / "scene.npz", cube=cube, mask=cube[..., 0] > 0)
    assert "--stack" in run(f"pca {tmp_path / 'scene.npz'}", 1).err
