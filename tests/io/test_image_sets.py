import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import savemat

from eigenspace import read_images
from eigenspace.io.images.options import parse_positions
from eigenspace.io.images.pixel_names import generate_pixel_names, parse_image_shape
from tests.portraits import photograph, portraits, save_people

IMAGES, LABELS = portraits(people=11, each=11, shape=(6, 5))
RAMP = np.linspace(0, 60000, 48).astype(np.uint16).reshape(8, 6)


@pytest.fixture
def people(tmp_path):
    return save_people(tmp_path / "people", IMAGES, LABELS, ".pgm")


def assert_pixels(actual, expected, tolerance=1e-6):
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, expected, atol=tolerance, rtol=0)


def test_people_and_their_images_come_in_natural_order(people):
    data = read_images(people)
    assert_pixels(data.images, IMAGES / 255)
    assert data.labels.tolist() == LABELS.tolist()
    assert data.paths[9] == people / "p1" / "10.pgm"


def test_a_flat_directory_has_no_labels_and_a_list_keeps_its_order(people):
    assert read_images(people / "p2").labels is None
    data = read_images([people / "p3/2.pgm", people / "p1/1.pgm"])
    assert_pixels(data.images, IMAGES[[23, 0]] / 255)
    assert (data.labels.tolist(), data.names) == (["p3", "p1"], ["p3/2.pgm", "p1/1.pgm"])


def test_positions_count_only_the_images_that_the_patterns_allow(people):
    (people / "p2" / "0.info").write_text("not an image")
    data = read_images(people, people="2,10-", images="1-2", skip_files="1.pgm")
    assert data.names == [f"p{person}/{image}.pgm" for person in (2, 10, 11) for image in (2, 3)]
    assert read_images(people, files="p1/1?.pgm").names == ["p1/10.pgm", "p1/11.pgm"]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"people": "12"}, "from 1 up to 11"),
        ({"images": "0-2"}, "`images` asks for 0-2"),
        ({"people": "first"}, "takes positions"),
        ({"files": "*.jpg"}, "no images that `files`"),
        ({"size": (0, 4)}, "`size` must be"),
    ],
)
def test_impossible_options_are_named(people, choice, message):
    with pytest.raises(ValueError, match=message):
        read_images(people, **choice)


@given(st.sets(st.integers(1, 20), min_size=1))
def test_a_list_of_positions_picks_just_those(indices):
    assert parse_positions("people", ",".join(map(str, indices)), 20) == {index - 1 for index in indices}


def test_other_files_and_a_few_other_sizes_are_skipped_with_reasons(people):
    (people / "README").write_text("About these faces")
    (people / "p1" / "._1.png").write_bytes(b"\0\5\x16\7")
    (people / "p1" / "loop").symlink_to(people)
    Image.new("L", (9, 7)).save(people / "p1" / "0.png")
    (people / "p1" / "1.pgm").rename(people / "p1" / "1")
    data = read_images(people)
    assert_pixels(data.images, IMAGES / 255)
    reasons = {path.name: reason for path, reason in data.skipped}
    assert reasons == {"README": "not an image", "._1.png": "hidden", "0.png": "7 × 9, not 6 × 5"}


@pytest.mark.parametrize("text", ["P1 is the first person", "BMI and age of each person in this set"])
def test_a_note_that_begins_like_an_image_is_skipped(people, text):
    (people / "notes.txt").write_text(text)
    assert read_images(people).skipped == [(people / "notes.txt", "not an image")]


def test_positions_pick_the_same_files_with_and_without_a_size(people):
    Image.new("L", (9, 7)).save(people / "p1" / "0.png")
    assert read_images(people, images="3").paths == read_images(people, images="3", size=(6, 5)).paths


def test_mixed_sizes_need_a_size_and_are_cropped_about_the_centre(tmp_path):
    Image.fromarray(np.pad(np.full((8, 20), 200, np.uint8), ((0, 0), (20, 20)))).save(tmp_path / "wide.png")
    Image.new("L", (5, 9), 200).save(tmp_path / "tall.png")
    with pytest.raises(ValueError, match=r"differ in size.*`size`"):
        read_images(tmp_path)
    assert_pixels(read_images(tmp_path, size=(4, 3)).images, np.full((2, 4, 3), 200 / 255))
    assert read_images(tmp_path, size=(4, 3, 3)).images.shape == (2, 4, 3, 3)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
def test_sixteen_bits_are_kept(tmp_path, suffix):
    Image.fromarray(RAMP).save(tmp_path / f"ramp{suffix}")
    assert_pixels(read_images(tmp_path).images[0], RAMP / 65535)


@pytest.mark.parametrize(("dtype", "white"), [("i4", 255), ("i4", 65535), ("f4", 1), ("f4", 255)])
def test_wider_pixels_are_divided_by_the_white_that_holds_them(tmp_path, dtype, white):
    values = (RAMP / 65535 * white).astype(dtype)
    Image.fromarray(values).save(tmp_path / "ramp.tif")
    assert_pixels(read_images(tmp_path).images[0], values / white)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".jpg"])
def test_an_image_stored_on_its_side_is_turned_upright(tmp_path, suffix):
    upright, exif = photograph(), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / f"side{suffix}", exif=exif, quality=100, lossless=True)
    assert_pixels(read_images(tmp_path, color=True).images[0], upright / 255, 0.05)


def test_a_turn_that_is_noted_in_xmp_counts_too(tmp_path):
    upright, xmp = photograph(), b'<rdf:Description tiff:Orientation="6"/>'
    Image.fromarray(np.rot90(upright)).save(tmp_path / "side.webp", xmp=xmp, lossless=True)
    assert_pixels(read_images(tmp_path, color=True).images[0], upright / 255)


def test_a_turn_that_follows_the_pixels_of_a_png_counts_too(tmp_path):
    upright, exif, path = photograph(), Image.Exif(), tmp_path / "side.png"
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(path, exif=exif)
    data = path.read_bytes()
    tag, pixels, end = (data.index(chunk) - 4 for chunk in (b"eXIf", b"IDAT", b"IEND"))
    path.write_bytes(data[:tag] + data[pixels:end] + data[tag:pixels] + data[end:])
    assert_pixels(read_images(tmp_path, color=True).images[0], upright / 255)


def test_palettes_give_their_colours_and_what_is_transparent_is_white(tmp_path):
    image = Image.frombytes("P", (3, 1), bytes([2, 0, 1]))
    image.putpalette([255, 0, 0, 0, 0, 0, 0, 0, 255])
    image.save(tmp_path / "flag.png", transparency=1)
    assert_pixels(read_images(tmp_path, color=True).images, [[[[0, 0, 1], [1, 0, 0], [1, 1, 1]]]])
    assert_pixels(read_images(tmp_path).images, [[[0.114, 0.299, 1]]])


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-4],
        lambda data: data[:2],
        lambda data: b"",
        lambda data: data.replace(b"\n", b"\r\n"),
    ],
    ids=["cut", "cut in the header", "empty", "copied as text"],
)
def test_a_damaged_image_is_an_error_that_names_it(people, damage):
    path = people / "p4" / "7.pgm"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=r"p4.7\.pgm"):
        read_images(people)


def test_an_image_that_claims_too_many_pixels_is_not_decoded(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 10000 10000 255 ")
    with pytest.raises(ValueError, match=r"huge\.pgm has more than"):
        read_images(tmp_path)


def test_a_cell_array_of_names_gives_labels(tmp_path):
    savemat(tmp_path / "set.mat", {"fea": np.eye(3, 4), "gnd": np.array(["Ann", "Ann", "Bo"], object)})
    assert read_images(tmp_path / "set.mat").labels.tolist() == ["Ann", "Ann", "Bo"]


def test_matlab_pixels_that_are_not_real_numbers_are_refused(tmp_path):
    savemat(tmp_path / "set.mat", {"fea": np.eye(3, 4) * 1j})
    with pytest.raises(ValueError, match=r"set\.mat.*real numbers"):
        read_images(tmp_path / "set.mat")


def test_both_matlab_layouts_hold_images_column_by_column(tmp_path):
    columns = np.column_stack([image.ravel("F") for image in IMAGES[:5]]).astype(float)
    savemat(tmp_path / "all.mat", {"faces": columns, "nfaces": [[2, 3]], "n": 6, "m": 5})
    data = read_images(tmp_path / "all.mat", people=2)
    assert_pixels(data.images, IMAGES[2:5] / 255)
    assert data.labels.tolist() == ["2"] * 3

    squares = IMAGES[:3, :5]
    savemat(tmp_path / "fea.mat", {"fea": [each.ravel("F") for each in squares], "gnd": [[7.0], [7], [10]]})
    data = read_images(tmp_path / "fea.mat")
    assert_pixels(data.images, squares / 255)
    assert data.labels.tolist() == ["7", "7", "10"]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"x": np.eye(2)}, "must hold faces"),
        ({"fea": np.ones((2, 5))}, "does not hold 2 images"),
        ({"fea": np.full((2, 4), np.nan)}, "must lie within"),
        ({"faces": np.ones((4, 2)), "nfaces": [[3]], "n": 2, "m": 2}, "adds up to 3"),
    ],
)
def test_other_matlab_files_are_refused(tmp_path, contents, message):
    savemat(tmp_path / "other.mat", contents)
    with pytest.raises(ValueError, match=message):
        read_images(tmp_path / "other.mat")


@given(st.integers(1, 12), st.integers(1, 12), st.sampled_from([(), (3,)]))
def test_the_names_of_pixels_spell_out_the_shape(height, width, colors):
    names = generate_pixel_names((height, width, *colors))
    assert parse_image_shape(names) == (height, width, *colors)
    assert parse_image_shape(names[1:]) is None
