"""The raw arguments of the running command: their order and spelling, which parsed parameters lose."""

import glob
import os
from collections.abc import Sequence
from contextvars import ContextVar
from itertools import pairwise
from pathlib import Path

from cyclopts import Token

ARGUMENTS: ContextVar[Sequence[str]] = ContextVar("arguments", default=())


def find_glob_sibling(output: Path, inputs: Sequence[Path]) -> Path | None:
    """The input with the same extension that directly follows `output`, as in an expanded `-o *.npy`."""
    input_paths = {path.absolute() for path in inputs}
    for first, second in pairwise(map(Path, ARGUMENTS.get())):
        if first == output and second.suffix == output.suffix and second.absolute() in input_paths:
            return second
    return None


def names_directory(path: Path) -> bool:
    """Whether `path` is a directory, or was typed with a final separator, which `Path` drops."""
    texts = (argument.removeprefix("--output=") for argument in ARGUMENTS.get())
    return path.is_dir() or any(text.endswith(("/", os.sep)) and Path(text) == path for text in texts)


def expand_wildcards(_: object, tokens: Sequence[Token]) -> list[Path]:
    """Convert arguments to paths, expanding the patterns that the shell has not, as on Windows."""
    paths: list[Path] = []
    for text in (token.value for token in tokens):
        # `Path.glob` takes no absolute pattern, and unlike a shell it matches hidden files.
        matches = [] if os.path.lexists(text) else sorted(glob.glob(text))  # noqa: PTH207
        paths += map(Path, matches or [text])
    return paths
