import struct
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from eigenspace import Eigenfaces, load
from eigenspace.images.compression import Goal, decode, encode
from eigenspace.io import compressed
from eigenspace.io.compressed import Compressed, Record, make_stored_names
from tests.portraits import formula_images, photograph, portraits

STORED = Path(__file__).parent.parent / "models" / "v1"
FACES = portraits()[0]
BASIS = Eigenfaces().fit(FACES[::2])
NAMES = [f"{place}.png" for place in range(len(FACES))]


def decibels(image, restored):
    with np.errstate(divide="ignore"):
        return 10 * np.log10(255**2 / np.mean((image.astype(float) - restored) ** 2))


def through_a_file(folder, file):
    (folder / "images.eigz").write_bytes(file.to_bytes())
    return Compressed.read(folder / "images.eigz")


@pytest.mark.parametrize("image", [photograph(), photograph()[..., 0]], ids=["colour", "grey"])
@pytest.mark.parametrize("rank", [1, 4])
def test_at_a_rank_an_image_is_nearly_its_truncated_svd(tmp_path, image, rank):
    u, s, v = np.linalg.svd(image.reshape(len(image), -1), full_matrices=False)
    best = decibels(image, ((u * s)[:, :rank] @ v[:rank]).reshape(image.shape).clip(0, 255).round())
    file, (reported,) = encode(["a.png"], [image / 255], Goal(rank=rank))
    (restored,) = decode(through_a_file(tmp_path, file), None)
    assert reported == pytest.approx(decibels(image, restored), abs=1e-4)
    assert reported == pytest.approx(best, abs=0.26)
    assert len(file.to_bytes()) < 50 + rank * sum(image.reshape(len(image), -1).shape)


@given(arrays(np.uint8, st.sampled_from([(1, 1), (1, 7), (6, 4), (3, 5, 3)])), st.floats(5, 70))
def test_any_image_reaches_the_psnr_asked_for(tmp_path_factory, image, psnr):
    file, _ = encode(["a.png"], [image / 255], Goal(psnr=psnr))
    (restored,) = decode(through_a_file(tmp_path_factory.getbasetemp(), file), None)
    assert decibels(image, restored) >= psnr - 1e-4


def test_in_a_basis_a_face_is_nearly_its_reconstruction(tmp_path):
    file, reported = encode(NAMES, FACES / 255, Goal(rank=8), BASIS)
    restored = list(decode(through_a_file(tmp_path, file), BASIS))
    best = (BASIS.reconstruct(FACES, 8) * 255).clip(0, 255).round()
    np.testing.assert_allclose(reported, [*map(decibels, FACES, restored, strict=True)], atol=1e-3)
    np.testing.assert_allclose(reported, [*map(decibels, FACES, best, strict=True)], atol=0.26)


def test_in_a_basis_a_psnr_is_reached_or_refused():
    file, _ = encode(NAMES, FACES / 255, Goal(psnr=30), BASIS)
    assert 30 <= min(map(decibels, FACES, decode(file, BASIS), strict=True)) < 31
    with pytest.raises(ValueError, match=r'"1\.png" reaches only'):
        encode(NAMES, FACES / 255, Goal(psnr=60), BASIS)


def test_the_wrong_basis_is_refused():
    file, _ = encode(NAMES[:2], FACES[:2] / 255, Goal(rank=8), BASIS)
    for other in (
        Eigenfaces().fit(FACES[1::2]),
        Eigenfaces(2).fit(FACES[::2]),
        Eigenfaces().fit(FACES[:, 1:]),
    ):
        with pytest.raises(ValueError, match="`basis` is not the model"):
            decode(file, other)
    with pytest.raises(ValueError, match="pass that model as `basis`"):
        decode(file, None)


@given(arrays(np.int32, 7))
def test_any_whole_numbers_come_back(tmp_path_factory, numbers):
    file = Compressed([Record("a.png", (3, 4), 1, 0, numbers)])
    np.testing.assert_array_equal(
        through_a_file(tmp_path_factory.getbasetemp(), file).records[0].numbers, numbers
    )


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_changed_byte_or_a_cut_is_noticed(tmp_path_factory, place, flip):
    data, path = bytearray((STORED / "alone.eigz").read_bytes()), tmp_path_factory.getbasetemp() / "changed"
    data[int(place * len(data))] ^= flip
    path.write_bytes(data if flip else data[: int(place * len(data))])
    with pytest.raises(ValueError, match=r"damaged|not a file that|newer"):
        Compressed.read(path)


@pytest.mark.parametrize(
    "change",
    [
        *({"name": name} for name in ["../a.png", "/a.png", "b/../../a.png", "..\\a.png", "c:a.png", "a.py"]),
        {"shape": (60_000, 60_000), "rank": 0, "numbers": np.zeros(0)},
        {"rank": 2},
    ],
    ids=str,
)
def test_contents_that_are_unsafe_or_do_not_fit_are_damage(tmp_path, change):
    with pytest.raises(ValueError, match="damaged"):
        through_a_file(tmp_path, Compressed([replace(Record("a.png", (3, 4), 1, 0, np.ones(7)), **change)]))


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    through_a_file(tmp_path, Compressed([Record("a.png", (900, 900), 9, 0, np.zeros(16_200))]))
    monkeypatch.setattr(compressed, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(ValueError, match="unpacks to more than"):
        Compressed.read(tmp_path / "images.eigz")


def test_names_stay_distinct_and_lossy_formats_become_png():
    names = ["a/1.pgm", "b.jpg", "b.png", "subject01.happy", "c:d.PNG"]
    assert make_stored_names(names) == ["a/1.pgm", "b.png", "b.2.png", "subject01.happy.png", "c_d.PNG"]


def test_stored_files_still_open():
    images = formula_images()[0]
    assert min(map(decibels, images, decode(Compressed.read(STORED / "alone.eigz"), None), strict=True)) >= 30
    basis = load(STORED / "Eigenfaces.npz")
    restored = list(decode(Compressed.read(STORED / "shared.eigz"), basis))
    best = (basis.reconstruct(images) * 255).clip(0, 255).round()
    np.testing.assert_allclose(
        [*map(decibels, images, restored, strict=True)],
        [*map(decibels, images, best, strict=True)],
        atol=0.26,
    )


def test_the_documented_layout_is_enough_to_read_a_file():
    image = FACES[0]
    data = encode(["a.png"], [image / 255], Goal(psnr=30))[0].to_bytes()
    assert (data[:13], data[-4:]) == (b"EIGZ\1" + bytes(8), struct.pack("<I", zlib.crc32(data[:-4])))
    body = zlib.decompress(data[13:-4], -15)
    length, height, width, channels, rank, coarseness = struct.unpack_from("<HIIBIB", body)
    assert (body[16 : 18 + length], channels) == (b"a.png\0\0", 1)
    small, large = np.split(np.frombuffer(body[18 + length :], np.uint8), [rank * (height + width)])
    folded = small.astype(int)
    folded[small == 255] = large.view("<u4")
    numbers = np.where(folded % 2, -(folded + 1) // 2, folded // 2) * 2 ** (coarseness / 12 - 6)
    pairs = [np.split(row, [height]) for row in numbers.reshape(rank, -1)]
    restored = sum(np.outer(u, v) / np.sqrt(np.linalg.norm(u) * np.linalg.norm(v)) for u, v in pairs)
    assert decibels(image, restored.clip(0, 255).round()) >= 30
