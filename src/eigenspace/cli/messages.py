"""Messages on standard error, with Python's parameters restated as flags."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress

from eigenspace.io.messages import escape_control_characters

_RENAMED = {
    "n_components": "-k",
    "sample_weight": "--weights",
    "save": "--model",
    "n_landmarks": "--landmarks",
}
# The first branch passes over quoted text, which is the user's own.
_PARAMETER = re.compile(r'"[^"]*"|`([a-z][a-z0-9_]*)(?:=([^`]*))?`')


def as_flags(message: str) -> str:
    """`ddof=0` becomes --ddof 0, and `center=False` becomes --no-center."""
    return _PARAMETER.sub(_flag, escape_control_characters(message))


def tell(message: str) -> None:
    # Keeps the order where both streams go to one place. A reader that has left is dealt with at exit.
    with suppress(OSError):
        sys.stdout.flush()
    print(as_flags(message), file=sys.stderr)


def tell_notes(notes: Iterable[str]) -> None:
    for note in notes:
        tell(f"note: {note}")


def _flag(match: re.Match[str]) -> str:
    name, value = match.groups()
    if name is None:
        return match[0]
    flag = _RENAMED.get(name, "--" + name.replace("_", "-"))
    if name == "n_components" and "." in (value or ""):
        flag = "--variance"
    if value in (None, "True"):
        return flag
    if value == "None":
        return f"no {flag}"
    return "--no-" + flag[2:] if value == "False" else flag + " " + value.strip("\"'")
