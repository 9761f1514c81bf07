"""Detection of input files that change while a command depends on their contents."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

type FileVersion = tuple[int, int, int, int]
"""Inode, size, modification time and status change time. `cp -p` and `rsync -t` preserve only the third."""
type FileVersions = Mapping[Path, FileVersion | None]


def read_versions(paths: Iterable[Path]) -> FileVersions:
    """The current version of each regular file among `paths`."""
    return {path: _read_version(path) for path in paths if path.is_file()}


def find_changed_file(versions: FileVersions) -> Path | None:
    return next((path for path, version in versions.items() if _read_version(path) != version), None)


def check_unchanged(versions: FileVersions) -> None:
    if path := find_changed_file(versions):
        raise ValueError(
            f"{path} changed while it was read; run the command again when nothing writes to the file"
        ) from None


@contextmanager
def attribute_errors_to_changes(versions: FileVersions) -> Iterator[None]:
    """If the block fails and a file has changed, report the change, which is the likely cause."""
    try:
        yield
    except ValueError, OSError:
        check_unchanged(versions)
        raise


@contextmanager
def detect_changes(versions: FileVersions) -> Iterator[None]:
    """Raise after the block if a file has changed."""
    with attribute_errors_to_changes(versions):
        yield
    check_unchanged(versions)


def _read_version(path: Path) -> FileVersion | None:
    if not path.is_file():
        return None
    # Opening the file makes an NFS client refresh its cached attributes, which `stat` alone does not.
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
