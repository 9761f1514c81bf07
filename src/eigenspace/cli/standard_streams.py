"""Standard streams that were closed when the process started, as by `>&-`. Python sets those to None."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


class _NullOutput(io.TextIOWrapper):
    """Discards what is printed to a closed stream."""


@contextmanager
def prepare_standard_streams() -> Iterator[None]:
    """Make both output streams accept any text.

    The null device takes each closed descriptor, lowest first. Otherwise an output file would get it, and
    receive whatever a C library prints there.
    """
    with ExitStack() as stack:
        if sys.stdin is None:
            stack.enter_context(Path(os.devnull).open("rb"))
        for name in ("stdout", "stderr"):
            if getattr(sys, name) is None:
                device = stack.enter_context(Path(os.devnull).open("wb"))
                setattr(sys, name, stack.enter_context(_NullOutput(device, "utf-8")))
                stack.callback(setattr, sys, name, None)
            if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        yield


def check_standard_output() -> None:
    """Raise if a table that is printed would be discarded."""
    if isinstance(sys.stdout, _NullOutput):
        raise ValueError("cannot print the table, because standard output is closed; write it to a file")
