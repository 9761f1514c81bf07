"""Numbers with one row for each column of the data, as a table or a figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenspace.io.images.pixel_names import parse_image_shape
from eigenspace.plot.columns import MOST_NAMED_COLUMNS
from eigenspace.report.page import Figure, Table
from eigenspace.report.pictures import pixel_figure


@dataclass(frozen=True)
class Profile:
    """`values` has a row for each of the data's `columns`, and a column for each name in `header`."""

    values: NDArray[Any]
    columns: list[str]
    header: Sequence[str]

    def tables(
        self,
        title: str,
        caption: str,
        most_rows: int,
        *,
        importance: NDArray[Any] | None = None,
        form: str = "z.4f",
    ) -> list[Table]:
        """One table, cut to the rows of the largest `importance`. Pixels get none: a list says nothing."""
        if parse_image_shape(self.columns):
            return []
        sizes = np.abs((self.values if importance is None else importance)[:, :2]).max(axis=1)
        shown = np.sort(np.argsort(-sizes, kind="stable")[:most_rows])
        if len(shown) < len(self.values):
            caption += f" These are the {len(shown)} of {len(self.values):,} columns that weigh most."
        rows = [[self.columns[i], *(format(value, form) for value in self.values[i])] for i in shown]
        return [Table(title, ["", *self.header[: self.values.shape[1]]], rows, caption.strip())]

    def figure(self, title: str, caption: str, draw: Callable[..., object], n_bars: int = 2) -> Figure:
        """The bars or curves that `draw` makes or, where the columns are pixels, pictures."""
        if shape := parse_image_shape(self.columns):
            return pixel_figure(title, caption, self.values, self.header, shape)
        return Figure(title, caption, draw, profile_height(len(self.columns), n_bars))


def profile_height(n_columns: int, n_bars: int = 2) -> float:
    """In inches. Bars need room for each column, and curves do not."""
    return max(3.0, 1 + 0.125 * max(n_bars, 2) * n_columns) if n_columns <= MOST_NAMED_COLUMNS else 3.7
