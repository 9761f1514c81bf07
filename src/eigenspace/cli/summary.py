"""A model on the terminal: a short summary for people, or JSON for programs."""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from scipy.sparse import issparse

from eigenspace.cli.messages import as_flags, tell
from eigenspace.io.messages import escape_control_characters, format_count
from eigenspace.plot.naming import column_names
from eigenspace.report.page import Page, Section

if TYPE_CHECKING:
    from eigenspace.io.stream import Stream
    from eigenspace.report.account import Account

_MOST_ROWS, _MOST_COMPONENTS = 12, 6
_NAME_WIDTH = 24
_NUMBER_WIDTH = 10


def print_account(
    account: Account,
    data: Stream | None = None,
    file: TextIO | None = None,
    *,
    as_json: bool,
    row_results: dict[str, object] | None = None,
) -> None:
    if as_json:
        print_fields(_identity(account.model, account.features) | account.results() | (row_results or {}))
        return
    most_components = min(_MOST_COMPONENTS, (_console(file).width - _NAME_WIDTH) // _NUMBER_WIDTH)
    section = Section("", tables=account.tables(_MOST_ROWS, most_components), facts=account.facts(data))
    print_page(Page(account.title(data), account.finding(), [section]), file)


def print_page(page: Page, file: TextIO | None = None, name_width: int = _NAME_WIDTH) -> None:
    """Its facts and tables, without its figures. The default file is standard output."""
    console = _console(file)
    with console.capture() as capture:
        console.print(Text(escape_control_characters(page.title), "bold"), soft_wrap=True)
        console.print(as_flags(" ".join(page.lead)))
        for section in page.sections:
            facts = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
            for name, text in section.facts:
                facts.add_row(name, as_flags(text))
            if section.facts:
                console.print("", facts)
            for table in section.tables:
                grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
                for place, name in enumerate([table.title, *table.header[1:]]):
                    grid.add_column(
                        escape_control_characters(name), justify="right" if place else "left", overflow="fold"
                    )
                for row in table.rows:
                    grid.add_row(*(escape_control_characters(cell, name_width) for cell in row))
                console.print("", grid)
                if table.caption:
                    console.print(table.caption, style="dim")
    console.file.writelines(f"{line.rstrip()}\n" for line in capture.get().splitlines())


def print_unsolved(model: Any, reason: str, as_json: bool) -> None:
    """For a shard that is too small to be a model by itself."""
    if as_json:
        print_fields(_identity(model, column_names(model)))
    tell(f"note: {reason}")
    tell(f"note: the file holds the moments of {format_count(model.n_samples_, 'row')}, to merge with others")


def _identity(model: Any, features: list[str]) -> dict[str, object]:
    return {"model": type(model).__name__, "n_samples": model.n_samples_, "features": features}


def print_fields(fields: dict[str, object]) -> None:
    sys.stdout.writelines(_encode_fields(fields))


def _encode_fields(fields: dict[str, Any]) -> Iterator[str]:
    """Yield one JSON object in pieces. A sparse matrix is written densely, one row at a time."""
    yield "{"
    for field_index, (name, value) in enumerate(fields.items()):
        yield f"{', ' if field_index else ''}{json.dumps(name)}: "
        if issparse(value):
            yield "["
            for row_index, row in enumerate(value):
                yield (", " if row_index else "") + json.dumps(_plain(row.toarray()), allow_nan=False)
            yield "]"
        else:
            yield json.dumps(_plain(value), allow_nan=False)
    yield "}\n"


def _console(file: TextIO | None) -> Console:
    console = Console(file=file, markup=False, emoji=False, highlight=False)
    console.width = min(max(console.width, 60), 100)
    return console


def _plain(value: object) -> object:
    """JSON has no complex numbers, and no infinity for a variance that overflows: that becomes null."""
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    array = np.asarray(value)
    if array.dtype.kind == "c":
        return {"real": _plain(array.real), "imag": _plain(array.imag)}
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
    return array.tolist()
