"""Outputs that appear whole or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` if the block succeeds and is removed if it does not.

    The temporary path keeps the extension. A symbolic link is followed, and a replaced file keeps its
    permissions.
    """
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {target}: it is a directory; give the name of a file")
    if not is_replaced_by_rename(target):
        with tempfile.TemporaryDirectory() as directory:
            temporary_path = Path(directory, target.name)
            yield temporary_path
            with temporary_path.open("rb") as source, target.open("ab") as stream:
                shutil.copyfileobj(source, stream)
        return

    real = target.resolve()
    temporary_path = real.with_name(f".eigenspace-{secrets.token_hex(6)}{target.suffix}")
    try:
        # Inside the block, so that a signal right after the creation also removes the file.
        _create_file(temporary_path, target)
        yield temporary_path
        if real.exists():
            shutil.copymode(real, temporary_path)
        temporary_path.replace(real)
    finally:
        if temporary_path.exists():
            temporary_path.unlink()


def _create_file(temporary_path: Path, target: Path) -> None:
    try:
        temporary_path.touch(exist_ok=False)
    except FileNotFoundError:
        raise FileNotFoundError(
            f"cannot write {target}: the directory {target.parent} does not exist"
        ) from None
    except OSError as error:
        raise type(error)(f"cannot write {target}: {error.strerror}") from None


def is_replaced_by_rename(path: Path) -> bool:
    """False for devices and pipes, which are appended to: a rename would replace them by a regular file."""
    # /dev/stdout looks like a plain file when the shell has redirected it to one.
    is_descriptor = path.parent == Path("/dev/fd") or path in (Path("/dev/stdout"), Path("/dev/stderr"))
    return not is_descriptor and (path.is_file() or not path.exists())
