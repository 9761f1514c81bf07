"""Arrays of three or four axes as tables: a row per frame, or a row per pixel of a cube."""

from collections.abc import Callable

import numpy as np

from eigenspace.io import sizes
from eigenspace.io.errors import AmbiguousLayoutError
from eigenspace.io.images.pixel_names import PIXEL_COORDINATES, generate_pixel_names
from eigenspace.io.layout import ColumnRole
from eigenspace.io.names import generate_names
from eigenspace.io.options import LayoutOptions
from eigenspace.io.table import Matrix, Table, convert_to_column

STACK_ADVICE = (
    'pass `stack="frames"` for a row per frame, or `stack="cube"` for a row per pixel and a column per band'
)


def make_stack_table(
    source: str,
    name: str,
    shape: tuple[int, ...],
    read: Callable[[], Matrix],
    options: LayoutOptions,
    frame_axis: int,
) -> tuple[Table, tuple[int, ...]]:
    """Return the table, and the shape of an array that has an entry for each of its rows."""
    if options.stack is None:
        raise AmbiguousLayoutError(f"{name} has shape {shape}; {STACK_ADVICE}", ("stack",))
    default_axis = frame_axis if options.stack == "frames" else -1
    axis = default_axis if options.stack_axis is None else options.stack_axis
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"`stack_axis={axis}` is out of range for {name}, of shape {shape}")
    image_shape = tuple(np.delete(shape, axis).tolist())
    if image_shape[2:] not in ((), (3,) * (options.stack == "frames")):
        raise ValueError(
            f"{name} has shape {shape}; a cube has three axes, and frames have a fourth only for 3 colours"
        )
    if options.stack == "cube":
        sizes.check_column_count(shape[axis], sizes.MAX_MATRIX_COLUMNS, name)
        return make_cube_table(source, np.moveaxis(read(), axis, -1)), image_shape
    n_pixels = int(np.prod(image_shape, dtype=float))
    sizes.check_column_count(n_pixels, sizes.MAX_MATRIX_COLUMNS, name)
    frames = np.moveaxis(read(), axis, 0).reshape(shape[axis], n_pixels)
    return Table(source, matrix=frames, matrix_names=generate_pixel_names(image_shape)), (shape[axis],)


def make_cube_table(source: str, cube: Matrix) -> Table:
    """`cube` is (height, width, bands)."""
    height, width, n_bands = cube.shape
    sizes.check_unpacked_size(8 * height * width, source)
    coordinates = np.indices((height, width), np.int32).reshape(2, -1)
    return Table(
        source,
        dict(zip(PIXEL_COORDINATES, map(convert_to_column, coordinates), strict=True)),
        cube.reshape(height * width, n_bands),
        generate_names("x", n_bands),
        has_names=False,
        declared_roles=dict.fromkeys(PIXEL_COORDINATES, ColumnRole.KEPT),
        cube_shape=(height, width),
        warnings=[f"the rows are the {height:,} × {width:,} pixels of a cube of {n_bands:,} bands"],
    )
