"""Images as a table: a row per image, frame or patch, or a row per pixel of a cube.

The names of the columns spell out the shape of an image, so a model of such rows needs no other record of it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from eigenspace.core.backend import Array
from eigenspace.io import sizes
from eigenspace.io.column_text import make_text_column
from eigenspace.io.dataset import Dataset
from eigenspace.io.errors import AmbiguousLayoutError, MultipleFramesError
from eigenspace.io.formats.stacks import STACK_ADVICE, make_cube_table
from eigenspace.io.images.files import read_stored_frames
from eigenspace.io.images.index import ImageIndex, format_size, index_images
from eigenspace.io.images.options import parse_size
from eigenspace.io.images.pixel_names import (
    FILE_COLUMN,
    LABEL_COLUMN,
    generate_pixel_names,
    parse_image_shape,
)
from eigenspace.io.images.sets import ImageSet, decode_images
from eigenspace.io.layout import ColumnRole
from eigenspace.io.messages import escape_control_characters, format_count
from eigenspace.io.options import ReadOptions
from eigenspace.io.request import ReadRequest
from eigenspace.io.table import Table, TableFile

_CORNER_COLUMNS = ("top", "left")


def open_images(paths: Sequence[Path], request: ReadRequest) -> TableFile:
    try:
        return TableFile.from_table(_read_table(paths, request))
    except MultipleFramesError as error:
        raise AmbiguousLayoutError(f"{error.problem}; {STACK_ADVICE}", ("stack",)) from None


def _read_table(paths: Sequence[Path], request: ReadRequest) -> Table:
    options = request.options
    if options.stride is not None and options.patch is None:
        raise ValueError("`stride` is the step between patches, so it needs `patch`")
    if options.stack == "cube":
        return _read_cube(index_images(paths, options), options)
    index = index_images(paths, options, splits_frames=options.stack == "frames")
    model_shape = parse_image_shape(request.expected.features if request.expected else ())
    color = options.color if model_shape is None else len(model_shape) == 3
    if options.patch is None:
        return _make_image_table(decode_images(index, parse_size(options.size) or model_shape, color))
    if model_shape is not None and model_shape[:2] != (options.patch, options.patch):
        raise ValueError(
            f"the model takes {format_size(model_shape)} pixels, which `patch={options.patch}` does not give"
        )
    return _read_patches(index.share_white_level(), options.patch, options, color)


def make_dataset(images: ImageSet) -> Dataset:
    table = _make_image_table(images)
    return Dataset(
        table.source,
        table.matrix,
        list(table.matrix_names),
        passthrough_columns=table.columns,
        label_column=LABEL_COLUMN if LABEL_COLUMN in table.columns else None,
        warnings=table.warnings,
    )


def _read_patches(index: ImageIndex, side: int, options: ReadOptions, color: bool) -> Table:
    step, size = side if options.stride is None else options.stride, parse_size(options.size)
    if min(side, step) < 1:
        raise ValueError("`patch` and `stride` are counts of pixels, from 1 up")
    grids = []
    for file in index.files:
        if min(size or file.size) < side:
            raise ValueError(f"{file.path} is {format_size(size or file.size)}, less than `patch={side}`")
        windows = np.lib.stride_tricks.sliding_window_view(
            file.read_pixels(size, color), (side, side), axis=(0, 1)
        )
        grids.append(np.moveaxis(windows[::step, ::step], 2, -1) if color else windows[::step, ::step])
    corners = np.vstack([np.argwhere(np.ones(grid.shape[:2])) * step for grid in grids])
    file_indices = np.repeat(np.arange(len(grids)), [math.prod(grid.shape[:2]) for grid in grids])
    table = _make_table(
        index, np.concatenate([grid.reshape(-1, *grid.shape[2:]) for grid in grids]), file_indices
    )
    warning = (
        f"the rows are {side} × {side} patches of {format_count(len(grids), 'image')}, {step} pixels apart"
    )
    return replace(
        table,
        columns=table.columns
        | {name: pa.chunked_array([values]) for name, values in zip(_CORNER_COLUMNS, corners.T, strict=True)},
        declared_roles={**table.declared_roles, **dict.fromkeys(_CORNER_COLUMNS, ColumnRole.KEPT)},
        warnings=[*index.list_warnings(), warning],
    )


def _read_cube(index: ImageIndex, options: ReadOptions) -> Table:
    """The bands are the channels of each frame of each file, with their stored values."""
    if options.patch is not None or options.size is not None:
        raise ValueError('`stack="cube"` takes neither `patch` nor `size`')
    bands: list[Array] = []
    for file in index.files:
        if file.size != (size := index.files[0].size):
            raise ValueError(
                f"{file.path} is {format_size(file.size)}, and the first band {format_size(size)}"
            )
        bands += read_stored_frames(file)
        sizes.check_unpacked_size(2 * sum(band.nbytes for band in bands), index.source)
    # Stacking along the first axis copies each band contiguously.
    cube = np.concatenate([np.moveaxis(np.atleast_3d(band), 2, 0) for band in bands])
    table = make_cube_table(index.source, np.moveaxis(cube, 0, 2))
    return replace(table, warnings=[*index.list_warnings(), *table.warnings])


def _make_image_table(images: ImageSet) -> Table:
    return replace(
        _make_table(images.index, images.images, np.arange(len(images.images))), warnings=images.warnings
    )


def _make_table(index: ImageIndex, images: Array, file_indices: Array) -> Table:
    names, labels = [file.name for file in index.files], [file.label for file in index.files]
    columns, roles = (
        {FILE_COLUMN: make_text_column(names).take(file_indices)},
        {FILE_COLUMN: ColumnRole.ROW_NAMES},
    )
    if None not in labels:
        columns[LABEL_COLUMN], roles[LABEL_COLUMN] = (
            make_text_column(labels).take(file_indices),
            ColumnRole.LABEL,
        )
    return Table(
        index.source,
        columns,
        images.reshape(len(images), -1),
        generate_pixel_names(images.shape[1:]),
        declared_roles=roles,
        locate_row=lambda row: escape_control_characters(names[file_indices[row]]),
    )
