"""The user's options for reading data. `--help` is generated from them, so nothing heavy is imported."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from eigenspace.io.images.options import ImageTableOptions

NONE = "none"
"""The value that disables `id`, `quote`, `thousands` or `na_values`."""


@dataclass(frozen=True, kw_only=True)
class SelectionOptions:
    """Which columns and rows are the data.

    Parameters
    ----------
    columns
        Use only these columns: names, ranges such as a:b or 900:1700, or patterns such as 'petal*'.
    exclude
        Leave out these columns.
    id
        The column of row names, or none. By default, a row counter or a column named id, index or nothing.
    label
        The column of classes or groups. It is carried through to the output, and colours the report.
    keep
        Other columns to carry through to the output unchanged.
    metadata
        A sample sheet, joined by row name. Its columns serve --label, --groups, --y, --keep and --where.
    where
        Use only the rows with COLUMN=VALUE, COLUMN=VALUE,VALUE or COLUMN!=VALUE.
    exclude_rows
        Leave out these rows, by name or by the location that a report gives, such as 'line 12'.
    missing
        What to do about a missing value: stop (the default), leave the row out, or (pca) fill it in.
    """

    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    id: str | None = None
    label: str | None = None
    keep: tuple[str, ...] = ()
    metadata: Path | None = None
    where: tuple[str, ...] = ()
    exclude_rows: tuple[str, ...] = ()
    missing: Literal["error", "drop", "impute"] = "error"


@dataclass(frozen=True, kw_only=True)
class LayoutOptions:
    """Overrides of the inferred `TableLayout`.

    Parameters
    ----------
    transpose
        Read the file's columns as samples and its rows as variables.
    header
        Whether the first row of a text file or a sheet holds names.
    header_rows
        The count of header rows. With --transpose, each further one is an annotation that --label can name.
    skip_rows
        The count of lines before the header.
    skip_footer
        The count of lines after the data.
    delimiter
        The character between fields, or tab, or space for aligned columns.
    quote
        The character around quoted fields, or none.
    encoding
        The encoding of a text file, such as cp1250 or shift_jis.
    decimal
        The decimal mark: a point or a comma.
    thousands
        The thousands separator: a point, a comma, an apostrophe, space or none.
    na_values
        Further codes for a missing value, such as -999. With none, -99, -999 and -9999 are measurements.
    sheet
        The sheet of a workbook, by name or by position from 1. By default, the first with numbers.
    key
        The array to read from an npz, mat, HDF5, zarr or h5ad file that holds several.
    stack
        How to read a 3-D array or a multi-frame image: a row per frame, or a cube with a row per pixel.
    stack_axis
        The axis of a 3-D array, from 0, along which its frames or bands run.
    """

    transpose: bool = False
    header: bool | None = None
    header_rows: int | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    delimiter: str | None = None
    quote: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    thousands: Literal[".", ",", "'", " ", "space", "none"] | None = None
    na_values: tuple[str, ...] = ()
    sheet: str | None = None
    key: str | None = None
    stack: Literal["frames", "cube"] | None = None
    stack_axis: int | None = None


@dataclass(frozen=True, kw_only=True)
class ReadOptions(ImageTableOptions, LayoutOptions, SelectionOptions):
    """All options for a table, or for images that are read as one."""

    def __post_init__(self) -> None:
        for name in ("header_rows", "skip_rows", "skip_footer"):
            if (count := getattr(self, name) or 0) < 0:
                raise ValueError(f"`{name}` must be 0 or more, not {count}")
        if self.header_rows is not None and self.header == (self.header_rows == 0):
            raise ValueError(f"`header={self.header}` contradicts `header_rows={self.header_rows}`")
        if self.decimal is not None and self.decimal == self.thousands:
            raise ValueError("`decimal` and `thousands` must differ")
        if self.stack_axis is not None and self.stack is None:
            raise ValueError('`stack_axis` needs `stack="frames"` or `stack="cube"`')
