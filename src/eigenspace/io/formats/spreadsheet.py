"""Workbooks, by python-calamine. A sheet is converted to CSV, so that it is laid out by the same rules."""

import csv
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetVisibleEnum,
)

from eigenspace.io import sizes
from eigenspace.io.errors import DECODE_ERRORS
from eigenspace.io.layout import Dialect
from eigenspace.io.messages import quote_name, quote_names
from eigenspace.io.numbers import OTHER_MARK
from eigenspace.io.request import ReadRequest
from eigenspace.io.sources import Source
from eigenspace.io.text.lines import TextFile

_HEAD_ROWS = 60


def open_file(source: Source, request: ReadRequest) -> TextFile:
    path, options = source.path, request.options
    if zipfile.is_zipfile(path):
        _check_unpacked_size(path)
    with _wrap_errors(path), CalamineWorkbook.from_path(path) as workbook:
        names, sheet = workbook.sheet_names, _choose_sheet(workbook, options.sheet)
    if sheet is None:
        problem = (
            "has no visible sheet with data"
            if options.sheet is None
            else f"has no sheet {quote_name(options.sheet)}"
        )
        raise ValueError(f"{path} {problem}; choose with `sheet` from {quote_names(names)}")
    other_names = [name for name in names if name != sheet.name]
    name = f"{path}, sheet {quote_name(sheet.name)}" if other_names else str(path)
    warning = (
        f"only sheet {quote_name(sheet.name)} is read; `sheet` picks another, from {quote_names(other_names)}"
    )
    content = _convert_to_csv(sheet, options.decimal or OTHER_MARK.get(options.thousands or "", "."))
    warnings = (warning,) if other_names and options.sheet is None else ()
    return TextFile(Source(path, name, content), "row", "utf-8", Dialect(","), warnings)


def _choose_sheet(workbook: CalamineWorkbook, requested: str | None) -> CalamineSheet | None:
    load_sheet = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    if requested is None:
        visible = (each.name for each in workbook.sheets_metadata if each.visible == SheetVisibleEnum.Visible)
        first_filled = None
        for sheet in map(load_sheet, visible):
            # A sheet of notes often comes first.
            if _has_numbers(sheet):
                return sheet
            first_filled = first_filled or (sheet if sheet.height else None)
        return first_filled
    # A workbook allows no two names that differ only in case.
    names = {str(position): name for position, name in enumerate(workbook.sheet_names, 1)}
    names |= {name.casefold(): name for name in workbook.sheet_names}
    name = names.get(requested.casefold())
    return None if name is None else load_sheet(name)


def _has_numbers(sheet: CalamineSheet) -> bool:
    # xls and xlsb store whole numbers as integers. `isinstance` would also accept booleans.
    return any(type(cell) in (int, float) for row in sheet.to_python(nrows=_HEAD_ROWS) for cell in row)


def _convert_to_csv(sheet: CalamineSheet, decimal: str) -> bytes:
    """Write a line for each row from the sheet's first, so that line numbers are row numbers."""

    def format_cell(cell: object) -> str:
        if isinstance(cell, float):
            text = repr(cell).removesuffix(".0")
            return text if decimal == "." else text.replace(".", decimal)
        return " ".join((cell.value if isinstance(cell, CellError) else str(cell)).splitlines())

    if sheet.start is None:
        return b""
    text = io.StringIO()
    text.write("\n" * sheet.start[0])
    csv.writer(text).writerows(map(format_cell, row) for row in sheet.to_python(preserve_errors=True))
    return text.getvalue().encode()


def _check_unpacked_size(path: Path) -> None:
    with _wrap_errors(path), zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    if size > sizes.MAX_WORKBOOK_BYTES:
        raise ValueError(
            f"{path} unpacks to {size / 1e9:,.1f} GB, and the limit is "
            f"{sizes.MAX_WORKBOOK_BYTES / 1e9:g} GB; remove unused sheets, or save the sheet as CSV"
        )


@contextmanager
def _wrap_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise
    except PasswordError:
        raise ValueError(f"{path} is encrypted; save it again without a password") from None
    except (CalamineError, *DECODE_ERRORS) as error:
        # calamine has no exception type of its own for a sheet of too many cells.
        raise ValueError(
            f"{path} cannot be read as a spreadsheet ({error}); delete any cells far from the table, "
            "or give the file the extension of its format (.csv for text)"
        ) from None
