"""The two layouts in which sets of faces are published as MATLAB files."""

import math
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.io.images.files import ImageFile
from eigenspace.io.images.samples import scale_to_unit_range

_LAYOUTS = "faces, nfaces, n and m (as allFaces.mat does), or fea and gnd"


def read_matlab_images(path: Path) -> list[ImageFile]:
    from eigenspace.io.formats.arrays import read_whole_array
    from eigenspace.io.formats.matlab import list_variables

    names = ("faces", "nfaces", "n", "m", "fea", "gnd")
    contents = {
        name: read_whole_array(array, str(path))
        for name, array in list_variables(path).items()
        if name in names
    }
    try:
        rows, (height, width), labels = (
            _read_column_layout(contents) if "faces" in contents else _read_row_layout(contents)
        )
        if rows.shape != (len(labels), height * width) or not rows.size:
            raise ValueError(f"its matrix does not hold {len(labels):,} images of {height} × {width} pixels")
        if not isinstance(rows, np.ndarray) or rows.dtype.kind not in "biuf":
            raise ValueError("its pixels must be a full matrix of real numbers")
        # MATLAB stores an image column by column.
        images = scale_to_unit_range(rows).reshape(-1, width, height).transpose(0, 2, 1)
    except KeyError:
        raise ValueError(f"{path} is not a set of images: it must hold {_LAYOUTS}") from None
    except (ValueError, TypeError, IndexError) as error:
        raise ValueError(f"cannot read images from {path}: {error}") from None

    seen_counts = Counter[str | None]()
    files = []
    for image, label in zip(images, labels, strict=True):
        seen_counts[label] += 1
        name = f"{label}/{seen_counts[label]}" if label else str(seen_counts[label])
        files.append(ImageFile(path / name, name, label, (height, width), False, partial(np.asarray, image)))
    return files


def _read_column_layout(contents: dict[str, Any]) -> tuple[Array, tuple[int, int], list[str | None]]:
    rows, counts = _restore_matrix(contents["faces"].T), contents["nfaces"].ravel().astype(int)
    if counts.sum() != len(rows):
        raise ValueError(f"nfaces adds up to {counts.sum():,}, but faces has {len(rows):,} columns")
    labels = np.repeat(np.arange(len(counts)) + 1, counts).astype(str).tolist()
    return rows, (int(contents["n"].item()), int(contents["m"].item())), labels


def _read_row_layout(contents: dict[str, Any]) -> tuple[Array, tuple[int, int], list[str | None]]:
    rows = _restore_matrix(contents["fea"])
    side = math.isqrt(rows.shape[1])
    if "gnd" not in contents:
        return rows, (side, side), [None] * len(rows)
    return rows, (side, side), [str(label).removesuffix(".0") for label in contents["gnd"].ravel().tolist()]


def _restore_matrix(values: Any) -> Any:
    """A single image is read as a vector."""
    return values[None] if values.ndim == 1 else values
