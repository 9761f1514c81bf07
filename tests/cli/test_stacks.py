"""Cubes and frames as tables, and results as images."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageSequence
from scipy.io import savemat

from eigenspace import PCA, read_images
from eigenspace.report import html

CUBE = np.random.default_rng(0).integers(0, 256, (6, 9, 4), np.uint8)
PIXELS = CUBE.reshape(-1, 4).astype(float)
FRAMES = np.moveaxis(CUBE, 2, 0)


@pytest.fixture(autouse=True)
def _input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("cube.npy", CUBE.astype(float))
    np.save("frames.npy", FRAMES / 255)
    savemat("cube.mat", {"cube": CUBE / 1.0, "mask": np.indices((6, 9))[0] // 2})
    first, *others = map(Image.fromarray, FRAMES)
    first.save("stack.tif", save_all=True, append_images=others)


def read_frames(path):
    with Image.open(path) as image:
        return np.array([np.asarray(frame) for frame in ImageSequence.Iterator(image)])


@pytest.mark.parametrize("name", ["cube.npy", "stack.tif"])
def test_stack_needs_the_stack_flag(run, name):
    assert "pass --stack frames for a row per frame, or --stack cube" in run(f"pca {name}", 1).err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("cube.npy --stack cube", PIXELS),
        ("cube.mat --stack cube", PIXELS),
        ("stack.tif --stack cube", PIXELS),
        ("frames.npy --stack cube --stack-axis 0", PIXELS / 255),
        ("frames.npy --stack frames", PIXELS.T / 255),
        ("stack.tif --stack frames", PIXELS.T / 255),
        ("cube.mat --stack frames", PIXELS.T),
    ],
)
def test_stack_is_read_as_pixels_or_frames(run, arguments, expected):
    fields = json.loads(run(f"inspect {arguments} --json").out)
    assert fields["n_samples"] == len(expected)
    assert_allclose(fields["rows"], expected[:5], rtol=1e-6)


def test_scores_of_a_cube_are_component_images_from_which_it_is_rebuilt(run, monkeypatch):
    pages = []
    monkeypatch.setattr(html, "render", lambda page, _: pages.append(page) or "")
    expected = PCA().fit_transform(PIXELS).reshape(6, 9, 4)
    for name in ("s.tif", "s.npy", "s.csv"):
        run(f"pca cube.npy --stack cube --model m.npz -o {name} --report r.html")
        run(f"inverse m.npz {name} {'' if name == 's.csv' else '--stack cube'} -o rebuilt.tif")
        assert_allclose(read_frames("rebuilt.tif"), FRAMES, atol=1e-3)
    assert_allclose(np.load("s.npy"), expected, atol=1e-9)
    assert_allclose(read_frames("s.tif"), np.moveaxis(expected, 2, 0), atol=1e-4)
    assert_allclose(pages[0].sections[0].figures[0].draw.args[0], np.moveaxis(expected, 2, 0), atol=1e-9)


def test_pixels_outside_a_mask_are_nan(run):
    run("pca cube.mat --stack cube --where mask!=2 -k 2 -o s.npy")
    scores = np.load("s.npy")
    assert_allclose(scores[:4].reshape(-1, 2), PCA(2).fit_transform(PIXELS[:36]), atol=1e-9)
    assert np.isnan(scores[4:]).sum() == 2 * 9 * 2


def test_inverse_writes_rows_of_pixels_as_images(run):
    run("pca stack.tif --stack frames --model m.npz -o s.csv")
    run("inverse m.npz s.csv -o out/")
    assert_array_equal(np.rint(255 * read_images("out").images), FRAMES)
    assert "exists already" in run("inverse m.npz s.csv -o out", 1).err
    run("inverse m.npz s.csv -o out --overwrite")
    run("inverse m.npz s.csv -o all.tif")
    assert_allclose(read_frames("all.tif"), FRAMES / 255, atol=1e-5)
    assert "can hold one image" in run("inverse m.npz s.csv -o one.png", 1).err
    run("inverse m.npz s.csv --where 'file=stack.tif[2]' -o one.png")
    assert_array_equal(read_frames("one.png"), FRAMES[1:2])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("pca cube.npy --stack cube -o stack.tif", "which is not a result table"),
        ("pca stack.tif --stack frames -o cube.npy", "which is not a result table"),
        ("pca frames.npy --stack frames -o s.tif", "not images"),
        ("pca cube.npy cube.npy --stack cube -o s.tif", "several cubes"),
        ("pca cube.npy --stack cube --stack-axis 3", "out of range"),
    ],
)
def test_mistake_changes_no_file(run, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(command, 1).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
