"""A `Page` as one HTML file that needs no network and runs no script."""

import io
import re
import warnings
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib.figure
import matplotlib.style
from markupsafe import Markup, escape

from eigenspace.core.progress import stage
from eigenspace.io.messages import escape_control_characters
from eigenspace.report.page import Figure, Page

# Narrow enough that the text of a figure can be read on a phone.
_WIDTH = 4.8
# A browser would break a line after the dashes.
_FLAG = re.compile(r"(?<= )--?[a-z][a-z-]*")
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "eigenspace",
    "font.size": 11,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.edgecolor": "#555b66",
    "axes.formatter.limits": (-4, 6),
}


def render(page: Page, reword: Callable[[str], str] = str) -> str:
    """`reword` is applied to the lead and the facts, which may name parameters."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    advance = stage("Drawing the report", sum(len(section.figures) for section in page.sections))

    def draw(figure: Figure) -> Markup:
        picture = _svg(figure)
        advance()
        return picture

    def prose(text: str) -> Markup:
        return Markup(_FLAG.sub(r"<code>\g<0></code>", str(escape(reword(text)))))

    environment.filters.update(svg=draw, reword=prose, escape_control_characters=escape_control_characters)
    template = files("eigenspace.report").joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(page=page)


def _svg(figure: Figure) -> Markup:
    text = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with fonts that Matplotlib need not have.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas = matplotlib.figure.Figure(figsize=(_WIDTH, figure.height), layout="constrained")
        figure.draw(ax=canvas.add_subplot())
        canvas.savefig(
            text, format="svg", dpi=200, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    document = text.getvalue()
    return Markup(document[document.index("<svg") :])
