"""Recognition of earlier outputs by their contents, so that no output replaces a file of another kind."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from eigenspace.io.atomic import is_replaced_by_rename
from eigenspace.io.errors import DECODE_ERRORS

_HEAD_BYTES = 1024
# A zip file's first member name starts at byte 30. Matching only the head also recognises a truncated model.
_MODEL_HEAD = re.compile(rb'PK\x03\x04.{26}header\.npy.*"format": "eigenspace model"', re.DOTALL)
_HTML_HEAD = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype\s+)?html", re.IGNORECASE)
_RESULT_HEADER = re.compile(
    r"""(?:^|\n)(?:
        (PC|Z|KPC|LD|U|LV|F|RC|pair)1(?:\n\1\d+)*    # scores and loadings
      | U\d+(?:\nV\d+)+                              # scores of two views
      | predicted_.*(?:\nprobability_.*)*
      | t2\nq | mahalanobis_squared\nnovelty
      | file\nperson\ndistance | match\d+(?:\ndistance\d+)+
    )\Z""",
    re.VERBOSE,
)
# JPEG has no field for the software, so the resolution identifies a raster figure of `faces reconstruct`.
_FIGURE_DPI = 170
TIFF_SOFTWARE = "eigenspace"


@dataclass(frozen=True)
class OutputKind:
    description: str
    """For messages, as in "the file is not an HTML file"."""
    recognize: Callable[[Path], bool]

    def matches(self, path: Path) -> bool:
        """Whether the regular file at `path` is of this kind. One that cannot be parsed is not."""
        try:
            return self.recognize(path)
        except PermissionError:
            raise
        except (*DECODE_ERRORS, csv.Error):
            return False

    def check_replaceable(self, path: Path, writer: str) -> None:
        """Raise if `path` is a non-empty regular file of another kind. `writer` is named in the message."""
        if would_lose_contents(path) and not self.matches(path):
            raise ValueError(
                f"{writer} would replace {path}, which is not {self.description}; "
                "name another output file, or delete that one first"
            )


def would_lose_contents(path: Path) -> bool:
    """False for a missing or empty file, a device and a pipe."""
    return path.is_file() and is_replaced_by_rename(path) and path.stat().st_size > 0


def make_table_kind(features: Sequence[str] = (), is_cube: bool = False) -> OutputKind:
    """A table that ends in result columns, or in `features`, the columns that `inverse` writes."""
    return OutputKind("a result table of eigenspace", partial(_is_result_table, list(features), is_cube))


def read_npy_width(path: Path, is_cube: bool = True) -> int:
    """Return the last axis of a floating-point matrix, or also of a cube, and 0 for any other array."""
    from numpy.lib.format import open_memmap

    array = open_memmap(path, mode="r")
    return int(array.shape[-1]) if array.ndim in (2, 2 + is_cube) and array.dtype.kind in "fc" else 0


def _read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _is_model(path: Path) -> bool:
    return _MODEL_HEAD.match(_read_head(path)) is not None


def _is_html(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm") or _HTML_HEAD.match(_read_head(path)) is not None


def _is_compressed_images(path: Path) -> bool:
    from eigenspace.io.compressed import MAGIC

    return _read_head(path).startswith(MAGIC)


def _is_image(path: Path) -> bool:
    from eigenspace.io.images.files import open_image_file

    return open_image_file(path, path.name, None) is not None


def _is_figure(path: Path) -> bool:
    from PIL import Image

    if path.suffix.lower() in (".pdf", ".svg"):
        return b"Matplotlib" in path.read_bytes()
    with Image.open(path, formats=["PNG", "JPEG"]) as image:
        return [round(dpi) for dpi in image.info.get("dpi", ())] == [_FIGURE_DPI, _FIGURE_DPI]


def _is_result_table(features: list[str], is_cube: bool, path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return read_npy_width(path, is_cube) > 0
    if suffix in (".tif", ".tiff"):
        from PIL import ExifTags, Image

        with Image.open(path, formats=["TIFF"]) as image:
            return image.getexif().get(ExifTags.Base.Software) == TIFF_SOFTWARE
    if suffix == ".npz":
        return _has_result_columns(_read_npz_names(path), features)
    if suffix == ".parquet":
        from pyarrow import parquet, types

        schema = parquet.read_schema(path)
        has_score_list = schema.names[-1] == "scores" and types.is_fixed_size_list(schema.types[-1])
        return has_score_list or _has_result_columns(schema.names, features)
    names, has_rows = _read_csv_header(path)
    return _has_result_columns(names, features) or (bool(suffix) and not has_rows)


def _has_result_columns(names: list[str], features: list[str]) -> bool:
    has_features = bool(features) and names[-len(features) :] == features
    return (
        has_features
        or _RESULT_HEADER.search("\n".join(name.replace("\n", " ") for name in names)) is not None
    )


def _read_npz_names(path: Path) -> list[str]:
    from eigenspace.io.formats.arrays import COLUMN_NAMES_KEY
    from eigenspace.io.npz_members import read_member

    with zipfile.ZipFile(path) as archive:
        return [*map(str, read_member(archive, COLUMN_NAMES_KEY))]


def _read_csv_header(path: Path) -> tuple[list[str], bool]:
    """The first record, in the dialect that the writer uses, and whether the file has any rows of data."""
    import pyarrow as pa

    from eigenspace.io.cells import unescape_formulas
    from eigenspace.io.sources import Source

    delimiter = "\t" if path.name.lower().endswith((".tsv", ".tsv.gz")) else ","
    with (
        Source(path, str(path), path).open() as file,
        io.TextIOWrapper(file, "utf-8-sig", newline="") as text,
    ):
        header, *rows = islice(filter(None, csv.reader(text, delimiter=delimiter)), 2)
    # A single record with digits may be a row without a header.
    has_rows = bool(rows) or re.search(r"\d", "".join(header)) is not None
    return unescape_formulas(pa.array(header)).to_pylist(), has_rows


MODEL = OutputKind("an eigenspace model", _is_model)
REPORT = OutputKind("an HTML file", _is_html)
TABLE = make_table_kind()
COMPRESSED_IMAGES = OutputKind("a file written by compress", _is_compressed_images)
IMAGE = OutputKind("an image", _is_image)
FIGURE = OutputKind("a figure written by faces reconstruct", _is_figure)
