"""Inputs that can be read more than once. Standard input and pipes cannot, so they are copied first."""

import gzip
import io
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

from eigenspace.io.file_versions import FileVersions, read_versions
from eigenspace.io.formats import list_data_files
from eigenspace.io.sizes import HEAD_BYTES

STANDARD_STREAM = Path("-")

_GZIP_START = b"\x1f\x8b"
_MAX_IN_MEMORY_BYTES = 1 << 24


class _TemporaryFile:
    """A temporary file, removed with the last reference to it or at exit. Pickled copies do not own it."""

    def __init__(self) -> None:
        descriptor, name = tempfile.mkstemp(prefix="eigenspace-")
        self.path = Path(name)
        weakref.finalize(self, _remove, self.path, os.getpid())
        os.close(descriptor)

    def __reduce__(self) -> tuple[Any, ...]:
        return Path, (self.path,)


def _remove(path: Path, owner: int) -> None:
    # A forked worker inherits the finalizer.
    if os.getpid() == owner:
        path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Source:
    path: Path
    """As given by the user. Its extension determines the format."""
    name: str
    content: Path | bytes
    temporary_file: _TemporaryFile | None = None

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The contents, unpacked if they are gzipped."""
        with self._open_stored() as file:
            is_gzip = file.read(2) == _GZIP_START
            file.seek(0)
            try:
                yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if is_gzip else file
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise ValueError(f"{self.name} is a damaged gzip file ({error})") from None

    def estimate_unpacked_size(self) -> float:
        """gzip stores the size only modulo 4 GiB, so it is extrapolated from the head's compression ratio."""
        with self._open_stored() as file:
            head, size = file.read(HEAD_BYTES), file.seek(0, os.SEEK_END)
        if not head.startswith(_GZIP_START):
            return size
        decompressor = zlib.decompressobj(16 + zlib.MAX_WBITS)
        unpacked = decompressor.decompress(head, HEAD_BYTES)
        unread = decompressor.unused_data if decompressor.eof else decompressor.unconsumed_tail
        return size * len(unpacked) / (len(head) - len(unread))

    def _open_stored(self) -> BinaryIO:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")


def open_sources(paths: Sequence[Path | Source]) -> list[Source]:
    """Make the inputs readable any number of times.

    Standard input or a pipe is consumed here. Past 16 MB it is copied to a temporary file, which is removed
    with the last reference to its `Source`, or at exit.
    """
    return [path if isinstance(path, Source) else _open_source(path) for path in paths]


def read_source_versions(sources: Sequence[Source]) -> FileVersions:
    """Return the versions of the files that are read in place. A copy of a pipe cannot change."""
    return read_versions(list_data_files(source.path for source in sources if source.content == source.path))


def _open_source(path: Path) -> Source:
    if path == STANDARD_STREAM:
        if sys.stdin is None:
            raise ValueError("cannot read -, because standard input is closed; give the data as a file")
        return _copy_stream(path, "standard input", sys.stdin.buffer)
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    if path.is_file() or path.is_dir():
        return Source(path, str(path), path)
    with path.open("rb") as pipe:
        return _copy_stream(path, str(path), pipe)


def _copy_stream(path: Path, name: str, stream: BinaryIO) -> Source:
    head = stream.read(_MAX_IN_MEMORY_BYTES)
    if len(head) < _MAX_IN_MEMORY_BYTES:
        return Source(path, name, head)
    temporary_file = _TemporaryFile()
    try:
        with temporary_file.path.open("wb") as file:
            file.write(head)
            shutil.copyfileobj(stream, file, HEAD_BYTES)
    except OSError as error:
        raise OSError(
            f"cannot copy {name} to {temporary_file.path.parent}: {error.strerror}; give the data as a file, "
            "or set TMPDIR to a directory with more space"
        ) from None
    return Source(path, name, temporary_file.path, temporary_file)
