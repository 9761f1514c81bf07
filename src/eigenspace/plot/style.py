"""What the figures share. Matplotlib is slow to import, so this package loads it only to draw."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from eigenspace.io.messages import escape_control_characters

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

# Okabe and Ito's colours without the faint yellow, then three of Paul Tol's. Markers differ too.
COLORS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#D55E00",
    "#56B4E9",
    "#000000",
    "#882255",
    "#999933",
    "#332288",
)
MARKERS = "os^DvPX<>*"
DASHES = ("-", "--", "-.", ":")
GREY = "#8a8f98"
INK = "#1c2128"


def axes(ax: Axes | None) -> Axes:
    """The caller's axes, or new ones from pyplot so that a notebook shows them."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object, width: int = 22) -> str:
    """A user's text, short and never read as mathematics."""
    shown = escape_control_characters(str(text), width)
    while _length(shown) > width:
        shown = shown.removesuffix("…")[:-1] + "…"
    return shown.replace("$", r"\$")


def _length(text: str) -> int:
    """In Latin letters, of which a Japanese one is as wide as two."""
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


def legend_above(ax: Axes, handles: Sequence[Artist], names: Sequence[str], marker_scale: float = 1) -> None:
    """A legend that covers no data and fits a narrow page."""
    rows = math.ceil(len(names) / max(1, 48 // (max(map(_length, names)) + 6)))
    columns = math.ceil(len(names) / rows)
    # The space keeps Matplotlib from hiding a name that starts with an underscore.
    labels = [f" {name}" for name in names]
    spacing: dict[str, Any] = {
        "handletextpad": 0.3,
        "handlelength": 1.4,
        "columnspacing": 1.0,
        "borderaxespad": 0.1,
    }
    ax.legend(
        handles,
        labels,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=columns,
        frameon=False,
        markerscale=marker_scale,
        **spacing,
    )
