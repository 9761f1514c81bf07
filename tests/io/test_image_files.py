"""Frames, bands, bit depth and polarity. The TIFF and PNG files are packed here, from the specifications."""

import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from eigenspace import read_images
from eigenspace.cli import main

FRAMES = np.random.default_rng(0).integers(0, 256, (6, 4, 6), np.uint8)
DEEP = np.random.default_rng(1).integers(0, 65536, (4, 6, 4), np.uint16)
SUBFILE_TYPE, BITS, COMPRESSION, PHOTOMETRIC, ORIENTATION = 254, 258, 259, 262, 274
PLANAR, SUB_IFDS, EXTRA_SAMPLES, SAMPLE_FORMAT = 284, 330, 338, 339


def write_tiff(path, *pages, order="<"):
    """Each page is (samples, tags). Every tag is one or two shorts, and the samples are one strip."""
    data = bytearray(b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 0)
    link_offset = 4
    for samples, overrides in pages:
        strip = samples.astype(samples.dtype.newbyteorder(order)).tobytes()
        strip = zlib.compress(strip) if overrides.get(COMPRESSION) == 8 else strip
        height, width, band_count = np.atleast_3d(samples).shape
        tags = {256: width, 257: height, BITS: 8 * samples.itemsize, PHOTOMETRIC: 2 if band_count > 2 else 1}
        tags |= {273: len(data), 277: band_count, 279: len(strip)} | overrides
        data += strip + bytes(len(strip) % 2)
        struct.pack_into(f"{order}I", data, link_offset, len(data))
        data += struct.pack(f"{order}H", len(tags))
        for tag in sorted(tags):
            shorts = np.array(tags[tag], f"{order}u2")
            data += struct.pack(f"{order}HHI4s", tag, 3, shorts.size, shorts.tobytes())
        link_offset = len(data)
        data += bytes(4)
    path.write_bytes(data)
    return path


def write_deep_png(path, samples):
    height, width, band_count = samples.shape
    chunks = {
        b"IHDR": struct.pack(">IIBBxxx", width, height, 16, {3: 2, 4: 6}[band_count]),
        b"IDAT": zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)),
        b"IEND": b"",
    }
    body = b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + body)
    return path


def write_frames(path, frames=FRAMES, **options):
    first, *others = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=others, **options)
    return path


def assert_read_as(path, expected, tolerance=1e-6):
    assert_allclose(read_images(path, color=expected.ndim == 3).images, [expected], atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [("tif", {}), ("tif", {"big_tiff": True}), ("gif", {}), ("png", {}), ("webp", {}), ("avif", {})],
)
def test_several_frames_are_refused(tmp_path, suffix, options):
    write_frames(tmp_path / f"stack.{suffix}", **options)
    with pytest.raises(ValueError, match=rf"stack\.{suffix}: it has 6 frames"):
        read_images(tmp_path)


@pytest.mark.parametrize("command", ["compress stack.tif -o a.eigz", "pca stack.tif --patch 2 -o s.csv"])
def test_commands_refuse_several_frames(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    path = write_frames(tmp_path / "stack.tif")
    assert main(command.split()) == 1
    assert "stack.tif: it has 6 frames" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [path]


def test_imagej_stack_with_one_directory_is_refused(tmp_path):
    Image.fromarray(FRAMES[0]).save(tmp_path / "stack.tif", description="ImageJ=1.54f\nimages=900\n")
    with pytest.raises(ValueError, match="900 frames"):
        read_images(tmp_path)


def test_fits_cube_is_refused(tmp_path):
    cards = {"SIMPLE": "T", "BITPIX": 8, "NAXIS": 3, "NAXIS1": 6, "NAXIS2": 4, "NAXIS3": 6}
    header = "".join(f"{key:8}= {value:>20}".ljust(80) for key, value in cards.items()) + "END"
    (tmp_path / "cube.fits").write_bytes(header.ljust(2880).encode() + FRAMES.tobytes().ljust(2880, b"\0"))
    with pytest.raises(ValueError, match="6 frames"):
        read_images(tmp_path)


def test_mpo_is_one_picture_unless_it_is_a_stereo_pair(tmp_path):
    path = write_frames(tmp_path / "phone.jpg", FRAMES[:2], format="MPO", quality=100)
    assert_read_as(path, FRAMES[0] / 255, 0.02)
    data = bytearray(path.read_bytes())
    primary_entry = data.index(struct.pack("<I", 0x030000), data.index(b"MPF\0") + 50)
    struct.pack_into("<I", data, primary_entry + 16, 0x020002)
    path.write_bytes(data)
    with pytest.raises(ValueError, match="2 frames"):
        read_images(path)


def test_thumbnails_and_masks_are_not_frames(tmp_path):
    full, thumbnail = (FRAMES[0], {}), (FRAMES[1, :2, :3], {SUBFILE_TYPE: 1})
    mask = (FRAMES[2], {SUBFILE_TYPE: 4, PHOTOMETRIC: 4, BITS: 1})
    assert_read_as(write_tiff(tmp_path / "a.tif", full, mask, thumbnail), FRAMES[0] / 255)
    assert_read_as(write_tiff(tmp_path / "a.tif", thumbnail, full), FRAMES[0] / 255)
    with pytest.raises(ValueError, match="2 frames"):
        read_images(write_tiff(tmp_path / "a.tif", full, thumbnail, full))


@pytest.mark.parametrize(
    ("samples", "tags", "message"),
    [
        (np.dstack(FRAMES[:4]), {EXTRA_SAMPLES: 0}, "4 bands, of which only 3"),
        (np.dstack(FRAMES[:2]), {EXTRA_SAMPLES: 0, PLANAR: 2, BITS: (8, 8)}, "2 bands, of which only 1"),
        (FRAMES[0], {SUBFILE_TYPE: 1, SUB_IFDS: 8}, "only its thumbnail"),
        (np.int8([[-3, 5]]), {SAMPLE_FORMAT: 2}, "from -3 to 5"),
    ],
)
def test_tiff_that_would_be_read_partly_or_wrongly_is_refused(tmp_path, samples, tags, message):
    with pytest.raises(ValueError, match=message):
        read_images(write_tiff(tmp_path / "a.tif", (samples, tags)))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compression", [1, 8])
@pytest.mark.parametrize(
    ("samples", "white"), [(FRAMES[0], 255), (DEEP[..., 0], 65535), (np.float32(FRAMES[0] / 255), 1)]
)
def test_white_is_zero_is_inverted_once(tmp_path, samples, white, compression, order):
    tags = {PHOTOMETRIC: 0, COMPRESSION: compression, SAMPLE_FORMAT: 3 if white == 1 else 1}
    assert_read_as(write_tiff(tmp_path / "a.tif", (samples, tags), order=order), 1 - samples / white)


def test_twelve_bit_white_is_4095(tmp_path):
    packed = np.uint8([[0xFF, 0xF8, 0x00]])
    assert_read_as(write_tiff(tmp_path / "a.tif", (packed, {256: 2, BITS: 12})), np.array([[1, 2048 / 4095]]))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compression", [1, 8])
def test_sixteen_bit_color_tiff_keeps_its_low_bytes(tmp_path, compression, order):
    page = (np.rot90(DEEP[..., :3]), {COMPRESSION: compression, ORIENTATION: 6})
    assert_read_as(write_tiff(tmp_path / "a.tif", page, order=order), DEEP[..., :3] / 65535)


def test_sixteen_bit_color_png_keeps_its_low_bytes(tmp_path):
    color, alpha = DEEP[..., :3] / 65535, DEEP[..., 3:] / 65535
    assert_read_as(write_deep_png(tmp_path / "a.png", DEEP[..., :3]), color)
    assert_read_as(write_deep_png(tmp_path / "a.png", DEEP), alpha * color + (1 - alpha))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_dark_image_has_the_scale_of_its_set(tmp_path, dtype):
    counts = np.stack([FRAMES[0], 20 * FRAMES[0].astype(int)]).astype(dtype)
    for index, samples in enumerate(counts):
        Image.fromarray(samples).save(tmp_path / f"{index}.tif")
    images = read_images(tmp_path)
    assert_allclose(images.images, counts / 65535, rtol=1e-6)
    assert images.warnings == ["divided 2 images with no declared white level by 65,535"]


def test_compress_reports_the_loss_of_bit_depth(tmp_path, capsys):
    path = write_tiff(tmp_path / "a.tif", (DEEP[..., 0], {}))
    assert main(["compress", str(path), "-o", str(tmp_path / "a.eigz")]) == 0
    assert "1 image of more than 8 bits" in capsys.readouterr().err
