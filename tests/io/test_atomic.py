import os
from pathlib import Path

import pytest

from eigenspace.io.atomic import write_atomically

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, links and devices")


def write(path, text, then=None):
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text)
        if then:
            raise then


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    write(tmp_path / "out", "old")
    with pytest.raises(failure):
        write(tmp_path / "out", "new", then=failure)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_missing_directory_and_a_directory_as_target_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere does not exist"):
        write(tmp_path / "nowhere" / "out", "")
    with pytest.raises(IsADirectoryError, match="it is a directory"):
        write(tmp_path, "")


@posix
def test_permissions_are_the_usual_ones_or_those_of_the_old_file(tmp_path):
    (tmp_path / "usual").touch()
    write(tmp_path / "out", "new")
    assert (tmp_path / "out").stat().st_mode == (tmp_path / "usual").stat().st_mode
    (tmp_path / "out").chmod(0o600)
    write(tmp_path / "out", "newer")
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600


@posix
def test_a_link_is_followed(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    write(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"


@posix
def test_a_pipe_is_written_into(tmp_path):
    pipe = Path(tmp_path, "pipe")
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write(pipe, "new")
    assert os.read(reader, 10) == b"new"
    assert pipe.is_fifo()
    os.close(reader)
