"""Formatting of user-supplied names and counts for messages."""

import re
from collections.abc import Iterable, Sequence

# Control characters drive terminals, and direction overrides reorder the text around them.
CONTROL_CHARACTERS = "[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def escape_control_characters(text: str, max_length: int | None = None) -> str:
    """Return `text` on one line, truncated to `max_length` characters."""
    escaped = re.sub(CONTROL_CHARACTERS, lambda match: ascii(match[0])[1:-1], text)
    return escaped if max_length is None or len(escaped) <= max_length else escaped[: max_length - 1] + "…"


def quote_name(text: str) -> str:
    return f'"{escape_control_characters(text, 60)}"'


def quote_names(names: Iterable[str], max_items: int = 8) -> str:
    return format_list([*map(quote_name, names)], max_items)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Sequence[str], max_items: int = 8, total_count: int | None = None) -> str:
    """Return "a, b and c", or "a, b and 7 more". `items` may be only the first of `total_count`."""
    count = total_count or len(items)
    shown = (
        list(items) if count <= max_items else [*items[: max_items - 1], f"{count - max_items + 1:,} more"]
    )
    return "".join(shown) if len(shown) < 2 else f"{', '.join(shown[:-1])} and {shown[-1]}"
