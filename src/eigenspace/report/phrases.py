"""Pieces of sentences that name the user's columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenspace.io.messages import escape_control_characters, format_list, quote_name

# A column is named as driving a score if its weight is at least this share of the largest.
_LEADING = 0.6


def short(name: str) -> str:
    """A user's name for something, cut to fit in a sentence. Quotes keep its backticks from making a flag."""
    return quote_name(name) if "`" in name else escape_control_characters(name, 40)


def some_names(names: list[str]) -> str:
    return format_list([*map(short, names)], max_items=12)


def driven_by(weights: NDArray[Any], names: list[str]) -> str:
    """As in "rises with a and b, and falls with c"."""
    order = np.argsort(-np.abs(weights), kind="stable")
    leading = order[np.abs(weights[order]) >= _LEADING * np.abs(weights[order[0]])]
    sides = {
        verb: [short(names[j]) for j in leading if sign * weights[j] > 0]
        for verb, sign in (("rises", 1), ("falls", -1))
    }
    phrases = [
        f"{verb} with {format_list(columns, max_items=4)}" for verb, columns in sides.items() if columns
    ]
    return ", and ".join(phrases) or "does not vary"
