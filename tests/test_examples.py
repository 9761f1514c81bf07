"""The examples run, and show what they say."""

import re
import runpy
from pathlib import Path

import numpy as np
from PIL import Image

from tests.portraits import photograph

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_whitening_patches_takes_the_correlation_out_of_neighbouring_pixels(tmp_path, monkeypatch, capsys):
    grain = np.random.default_rng(0).integers(0, 8, (80, 90, 1), np.uint8)
    Image.fromarray(photograph((80, 90)) // 2 + grain).save(tmp_path / "photo.png")
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "photo.png"), "-o", str(tmp_path / "out.png")])
    runpy.run_path(str(EXAMPLES / "patch_whitening.py"), run_name="__main__")
    before, after = map(float, re.findall(r"at (\S+)", capsys.readouterr().out))
    assert before > 0.9
    assert abs(after) < 0.3
    with Image.open(tmp_path / "out.png") as picture:
        assert picture.width > 1000


def test_kernel_pca_denoises_digits_better_than_linear_pca(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["", "-o", str(tmp_path / "out.png")])
    runpy.run_path(str(EXAMPLES / "denoise_digits.py"), run_name="__main__")
    noisy, linear, kernel = map(float, re.findall(r"error (\S+)", capsys.readouterr().out))
    assert linear < 0.85 * noisy
    assert kernel < 0.9 * linear
    with Image.open(tmp_path / "out.png") as picture:
        assert picture.width > 1000
