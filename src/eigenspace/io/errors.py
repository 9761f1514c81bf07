"""The reader's exception types, and the translation of library errors on damaged files."""

import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# What zipfile, NumPy, SciPy, h5py and zarr raise on malformed bytes.
DECODE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    AttributeError,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    LookupError,
    SyntaxError,
    TypeError,
    ValueError,
)


class AmbiguousLayoutError(ValueError):
    """Two readings of a file give different numbers. `options` are the `ReadOptions` fields that decide."""

    def __init__(self, message: str, options: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.options = options


class MultipleFramesError(ValueError):
    """An image file has several frames, where one is expected."""

    def __init__(self, path: Path, frame_count: int) -> None:
        super().__init__(path, frame_count)
        self.problem = f"cannot read the image {path}: it has {frame_count:,} frames"

    def __str__(self) -> str:
        return f"{self.problem}, and each must be in a file of its own"


class LateNumbersError(ValueError):
    """A column that is empty in the sample from which the layout was inferred has numbers after it."""


@contextmanager
def wrap_decode_errors(problem: str, *library_errors: type[Exception]) -> Iterator[None]:
    """Raise `ValueError("problem (cause)")` for `DECODE_ERRORS` and for `library_errors`."""
    errors: tuple[type[Exception], ...] = (*DECODE_ERRORS, *library_errors)
    try:
        yield
    except PermissionError:
        raise
    except errors as error:
        raise ValueError(f"{problem} ({error})") from None
