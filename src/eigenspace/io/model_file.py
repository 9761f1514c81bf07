"""Model files: one .npz of plain arrays with a JSON header. docs/model-files.md describes the format.

A frozen result is stored field by field. The shapes in its annotations are checked when it is read.
"""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import Field, dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.storage import Stored
from eigenspace.io.atomic import write_atomically
from eigenspace.io.errors import DECODE_ERRORS
from eigenspace.io.npz_members import read_member
from eigenspace.io.output_kinds import MODEL

FORMAT = "eigenspace model"
VERSION = 1
# Far above any model that fits in memory today; a small file that claims more is not unpacked.
MAX_UNPACKED_BYTES = 64 * 2**30
MAX_EXPANSION = 200
# The arrays that may hold text or dates.
TEXT_FIELDS = ("classes", "labels", "names")


@dataclass(frozen=True)
class ModelFile:
    header: dict[str, Any]
    arrays: dict[str, Array]

    def write(self, path: str | os.PathLike[str]) -> None:
        header = json.dumps(
            {"format": FORMAT, "version": VERSION, **self.header, "arrays": list(self.arrays)},
            allow_nan=False,
        )
        entries: dict[str, Any] = {"header": np.frombuffer(header.encode("ascii"), np.uint8), **self.arrays}
        for key, array in self.arrays.items():
            if array.dtype.hasobject:
                raise ValueError(f"cannot save {key} of mixed or unusual types; use all numbers or all text")
        MODEL.check_replaceable(Path(path), "the model")
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            np.savez(file, **entries)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> ModelFile:
        not_a_model = ValueError(
            f"{path} is not an eigenspace model; models are the files that `save` writes"
        )
        if not Path(path).exists():
            raise FileNotFoundError(f"the model file {path} does not exist")
        with Path(path).open("rb") as file:
            if not b"PK".startswith(file.read(2)):
                raise not_a_model
            with wrap_model_errors(path), zipfile.ZipFile(file) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
                if size > min(MAX_UNPACKED_BYTES, 2**30 + MAX_EXPANSION * Path(path).stat().st_size):
                    raise ValueError(
                        f"it claims to unpack to {size / 2**30:,.0f} GiB, which is past the limit"
                    )
                header = _read_header(archive)
                is_readable = header is not None and header["version"] <= VERSION
                names = header["arrays"] if header and is_readable else []
                arrays = {name: read_member(archive, name) for name in names}
        if header is None:
            raise not_a_model
        if not is_readable:
            raise ValueError(
                f"{path} is in model format {header['version']}, newer than this eigenspace reads "
                f"({VERSION}); upgrade eigenspace"
            )
        return cls(header, arrays)


@contextmanager
def wrap_model_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    """Whatever goes wrong with the contents of a file means that it is damaged."""
    try:
        yield
    except DECODE_ERRORS as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"the model file {path} is damaged or incomplete: {cause}") from None


def _read_header(archive: zipfile.ZipFile) -> dict[str, Any] | None:
    if "header.npy" not in archive.namelist():
        return None
    text = read_member(archive, "header").tobytes()
    header: dict[str, Any] | None = json.loads(text) if FORMAT.encode() in text else None
    return header


def _parse_annotation(field: Field[Any]) -> tuple[Any, Stored]:
    """Return the field's type, unwrapped if it is an optional dataclass, and its `Stored` annotation."""
    field_type, stored = get_args(field.type)
    return next(filter(is_dataclass, get_args(field_type)), field_type), stored


def to_arrays(record: Any, prefix: str = "") -> dict[str, Array]:
    """Return the fields of a dataclass, and of the dataclasses in it, by their stored keys."""
    arrays: dict[str, Array] = {}
    for field in fields(record):
        value, key = getattr(record, field.name), prefix + _parse_annotation(field)[1].key
        if is_dataclass(value):
            arrays |= to_arrays(value, key)
        elif value is not None:
            arrays[key] = np.asarray(value)
    return arrays


def from_arrays[Record](
    record_type: type[Record], arrays: dict[str, Array], sizes: dict[str, int], prefix: str = ""
) -> Record:
    """Invert `to_arrays`. `sizes` maps dimension names to lengths; a prefixed record has names of its own."""
    values: dict[str, Any] = {}
    for field in fields(record_type):  # type: ignore[arg-type]
        field_type, stored = _parse_annotation(field)
        key, is_required = prefix + stored.key, field.default is not None
        if isinstance(field_type, type) and is_dataclass(field_type):
            if is_required or any(name.startswith(key) for name in arrays):
                values[field.name] = from_arrays(field_type, arrays, {} if stored.key else sizes, key)
        elif is_required or key in arrays:
            array = _check_array(key, arrays[key], stored.shape.split(), sizes)
            if array.dtype.kind not in "biufc" and stored.key not in TEXT_FIELDS and field_type is not str:
                raise ValueError(f"{key} holds something other than numbers")
            values[field.name] = array if stored.shape else array.item()
    return record_type(**values)


def _check_array(key: str, array: Array, letters: list[str], sizes: dict[str, int]) -> Array:
    if array.ndim != len(letters) or array.shape != tuple(
        map(sizes.setdefault, letters, array.shape, strict=True)
    ):
        raise ValueError(f"{key} has shape {array.shape}, which does not fit the rest")
    if array.dtype.kind in "fc" and not np.isfinite(array).all():
        raise ValueError(f"{key} holds NaN or infinity")
    return array
