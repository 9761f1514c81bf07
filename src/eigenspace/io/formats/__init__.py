"""The registry of input formats.

Each format has a module with `open_file(source, request)`, which returns a `TextFile` or a `TableFile`. It is
imported on first use. This module imports nothing heavy, since `--help` depends on it.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from eigenspace.io.formats.unsupported import IMAGE_EXTENSIONS, find_unsupported_format
from eigenspace.io.images.options import ImageTableOptions
from eigenspace.io.messages import format_list
from eigenspace.io.names import make_natural_key
from eigenspace.io.options import ReadOptions

if TYPE_CHECKING:
    from eigenspace.io.request import ReadRequest
    from eigenspace.io.sources import Source
    from eigenspace.io.table import TableFile
    from eigenspace.io.text.lines import TextFile


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    extensions: tuple[str, ...]
    options: tuple[str, ...] = ()
    """The `ReadOptions` that only some formats take, and this one does."""
    extra: str | None = None
    is_memory_mapped: bool = False


EXTRAS = {"hdf5": ("anndata", "h5py", "zarr"), "stats": ("pyreadstat",)}
_SHEET_OPTIONS = ("header_rows", "skip_rows", "skip_footer", "decimal", "thousands")
_STACK_OPTIONS = ("stack", "stack_axis")
_ARRAY_OPTIONS = ("key", *_STACK_OPTIONS)

TEXT = Format(
    "text", "delimited", (".csv", ".tsv", ".txt"), ("encoding", "delimiter", "quote", *_SHEET_OPTIONS)
)
PARQUET = Format("Parquet", "parquet", (".parquet", ".pq"))
MATLAB = Format("MATLAB", "matlab", (".mat",), _ARRAY_OPTIONS)
ZARR = Format("zarr", "zarr_store", (".zarr", ".zarr.zip"), _ARRAY_OPTIONS, "hdf5")
IMAGES = Format(
    "images", "images", IMAGE_EXTENSIONS, ("stack", *(field.name for field in fields(ImageTableOptions)))
)
FORMATS = (
    TEXT,
    Format(
        "spreadsheet", "spreadsheet", (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), ("sheet", *_SHEET_OPTIONS)
    ),
    PARQUET,
    Format("npy", "npy", (".npy",), _STACK_OPTIONS, is_memory_mapped=True),
    Format("npz", "npz", (".npz",), _ARRAY_OPTIONS),
    Format("fvecs", "fvecs", (".fvecs",), is_memory_mapped=True),
    MATLAB,
    Format("Matrix Market", "matrix_market", (".mtx", ".mtx.gz")),
    Format("HDF5", "hdf5", (".h5ad", ".h5", ".hdf5", ".he5", ".loom"), _ARRAY_OPTIONS, "hdf5"),
    ZARR,
    Format(
        "SPSS, Stata or SAS",
        "statistics",
        (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"),
        (),
        "stats",
    ),
    IMAGES,
)
_ZARR_METADATA = ("zarr.json", ".zgroup", ".zarray")


def find_format(path: Path) -> Format:
    """A directory is identified by its contents, and a file by its extension, with text as the default."""
    if not path.is_dir():
        return _find_by_extension(path) or TEXT
    if any((path / name).is_file() for name in _ZARR_METADATA):
        return ZARR
    has_parquet = False
    for file_format in map(_find_by_extension, walk_files(path)):
        if file_format is IMAGES:
            return IMAGES
        has_parquet |= file_format is PARQUET
    return PARQUET if has_parquet else IMAGES


def has_data_extension(path: Path) -> bool:
    return _find_by_extension(path) not in (None, IMAGES) or path.suffix.lower() == ".gz"


def is_memory_mapped(path: Path) -> bool:
    """Whether the file stays in use after it has been read."""
    return not path.is_dir() and find_format(path).is_memory_mapped


def holds_images(path: Path) -> bool:
    if (file_format := find_format(path)) is MATLAB:
        from eigenspace.io.formats.matlab import holds_faces

        return holds_faces(path)
    return file_format is IMAGES


def walk_files(directory: Path) -> Iterator[Path]:
    """Yield the files in sorted order, except hidden ones and the markers that Spark and pyarrow write."""
    for parent, subdirectories, names in os.walk(directory, followlinks=False):
        subdirectories[:] = sorted(name for name in subdirectories if _is_data_name(name))
        yield from (Path(parent, name) for name in sorted(names) if _is_data_name(name))


def list_data_files(paths: Iterable[Path]) -> list[Path]:
    """Replace each Parquet or zarr directory by its files."""
    files: list[Path] = []
    for path in paths:
        if path.is_dir() and (file_format := find_format(path)) is not IMAGES:
            members = walk_files(path) if file_format is PARQUET else sorted(path.rglob("*"))
            files += [member for member in members if member.is_file()]
        else:
            files.append(path)
    return files


def expand_directories[Input](inputs: Sequence[Path | Input], request: ReadRequest) -> list[Path | Input]:
    """With `transpose`, replace each directory of tables by its files, in natural order."""
    expanded: list[Path | Input] = []
    for path in inputs:
        if not (
            request.options.transpose
            and isinstance(path, Path)
            and path.is_dir()
            and find_format(path) is IMAGES
        ):
            expanded.append(path)
            continue
        lookups = {each.resolve() for each in request.lookup_paths}
        files = [
            file
            for file in walk_files(path)
            if file.resolve() not in lookups and file.stem.lower() != "readme"
        ]
        if not files or any(_find_by_extension(file) is IMAGES for file in files):
            files = [path]
        expanded += sorted(files, key=lambda file: make_natural_key(str(file)))
    return expanded


def check_options_apply(
    options: ReadOptions, sources: Sequence[Source], lookup_sources: Sequence[Source]
) -> None:
    """Refuse an option that no input takes."""
    formats = {find_format(source.path) for source in (*sources, *lookup_sources)}
    formats |= {IMAGES} if _are_images(sources, options) else set()
    for field in fields(options):
        supporting = [each for each in FORMATS if field.name in each.options]
        if supporting and formats.isdisjoint(supporting) and getattr(options, field.name) != field.default:
            names = format_list([each.name for each in supporting])
            raise ValueError(f"`{field.name}` is for {names}, not for {sources[0].name}")


def open_files(sources: Sequence[Source], request: ReadRequest) -> Iterator[TextFile | TableFile]:
    """Open the files one by one. Images are one table together."""
    if _are_images(sources, request.options):
        from eigenspace.io.formats.images import open_images

        return iter([open_images([source.path for source in sources], request)])
    return (open_file(source, request) for source in sources)


def open_file(source: Source, request: ReadRequest) -> TextFile | TableFile:
    file_format = find_format(source.path)
    if file_format is IMAGES:
        kind = "a directory" if source.path.is_dir() else "an image"
        raise ValueError(f"{source.name} is {kind}, and cannot be read together with tables")
    if file_format is not TEXT and source.content != source.path:
        raise ValueError(f"{source.name} is a pipe, and only text can be read from one")
    if name := find_unsupported_format(source.path) if file_format is TEXT else None:
        raise ValueError(
            f"{source.name} is {name}, which is not supported; save the data as CSV, xlsx, Parquet or npy"
        )
    if file_format.extra:
        check_extra_installed(file_format.extra, source.name)
    return import_module(f"{__name__}.{file_format.module}").open_file(source, request)


def check_extra_installed(extra: str, source: str) -> None:
    if not all(map(find_spec, libraries := EXTRAS[extra])):
        raise ValueError(
            f"reading {source} needs the {extra} extra; install it with: pip install {' '.join(libraries)}"
        )


def _find_by_extension(path: Path) -> Format | None:
    name = path.name.lower()
    return next((each for each in FORMATS if name.endswith(each.extensions)), None)


def _are_images(sources: Sequence[Source], options: ReadOptions) -> bool:
    return options.key is None and all(holds_images(source.path) for source in sources)


def _is_data_name(name: str) -> bool:
    return not name.startswith(".") and (not name.startswith("_") or "=" in name)
