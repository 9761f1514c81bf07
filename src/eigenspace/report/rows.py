"""What the figures with a point for each row share."""

from typing import Any

from eigenspace.io.dataset import Dataset
from eigenspace.plot.points import MOST_NAMED_POINTS

# In inches: nearly square, at the width of a report's figures.
SCATTER_HEIGHT = 4.4


def row_captions(sample: Dataset, n_rows: int) -> tuple[str, dict[str, Any]]:
    """The end of the caption for a figure of rows, and the `labels` and `names` to draw it with."""
    caption = "" if sample.label_column is None else f" Colours show {sample.label_column}."
    if sample.n_rows < n_rows:
        caption += f" A random {sample.n_rows:,} of the {n_rows:,} rows are drawn."
    names = sample.get_column_values(sample.id_column) if sample.n_rows <= MOST_NAMED_POINTS else None
    if names:
        caption += " Names are shown where there is room."
    return caption, {"labels": sample.get_column_values(sample.label_column), "names": names}
