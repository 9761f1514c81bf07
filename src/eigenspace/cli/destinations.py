"""A command's output files: checked before the work starts, and put in place together when it is done."""

import errno
import filecmp
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eigenspace.cli.arguments import find_glob_sibling
from eigenspace.cli.standard_streams import check_standard_output
from eigenspace.io.atomic import write_atomically
from eigenspace.io.file_versions import detect_changes, read_versions
from eigenspace.io.formats import is_memory_mapped
from eigenspace.io.output import Output
from eigenspace.io.output_kinds import (
    IMAGE,
    MODEL,
    REPORT,
    TABLE,
    OutputKind,
    read_npy_width,
    would_lose_contents,
)
from eigenspace.io.sources import STANDARD_STREAM
from eigenspace.io.writers import get_writer

_STANDARD_OUTPUT = (STANDARD_STREAM, Path("/dev/stdout"))
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_KINDS_BY_PARAMETER = {"model": MODEL, "report": REPORT}


@dataclass(frozen=True)
class Draft:
    """`path` is where to write now, and `target` is the name that the user gave."""

    target: Path
    path: Path

    def write_table(self, output: Output | Iterable[Output]) -> None:
        with self._naming_target(), self.path.open("w+b") as file:
            get_writer(self.target)(output, file)

    def write_model(self, model: Any) -> None:
        with self._naming_target():
            model.save(self.path)

    def write_text(self, text: str) -> None:
        with self._naming_target():
            self.path.write_text(text, encoding="utf-8")

    @contextmanager
    def _naming_target(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            raise OSError(
                f"cannot write {self.target}: {os.strerror(error.errno)}; no file was changed"
            ) from None


def is_standard_output(path: Path | None) -> bool:
    return path in _STANDARD_OUTPUT


def require_file(name: str, path: Path | None) -> None:
    """Only tables can go to standard output."""
    if is_standard_output(path):
        raise ValueError(f"`{name}` needs the name of a file")


def write_table(output: Output | Iterable[Output], draft: Draft | None) -> None:
    """Without a file, it is printed as CSV."""
    if draft:
        draft.write_table(output)
    else:
        check_standard_output()
        sys.stdout.flush()
        get_writer(STANDARD_STREAM)(output, sys.stdout.buffer)


@contextmanager
def drafts(
    targets: Mapping[str, Path | None], inputs: Sequence[Path], kind: OutputKind = TABLE
) -> Iterator[dict[str, Draft]]:
    """A draft for each parameter that names a file. If the block fails, none of the files appears.

    `kind` is that of every output other than "model" and "report".
    """
    if any(map(is_standard_output, targets.values())):
        check_standard_output()
    files = {name: path for name, path in targets.items() if path and not is_standard_output(path)}
    taken = {Path("/dev/stdin") if path == STANDARD_STREAM else path: "an input" for path in inputs}
    for name, path in files.items():
        for other, role in taken.items():
            if _is_same_file(path, other) or _is_image_in(other, path):
                raise ValueError(f"`{name}` would replace {path}, which is {role}; choose another name")
        taken[path] = f"written by `{name}`"
    kinds = dict.fromkeys(files, kind) | _KINDS_BY_PARAMETER
    for name, path in files.items():
        kinds[name].check_replaceable(path, f"`{name}`")
    with ExitStack() as stack:
        pending = {
            name: Draft(path, stack.enter_context(write_atomically(path))) for name, path in files.items()
        }
        # A fit reads a memory map directly, in passes that no `Stream` sees.
        with detect_changes(read_versions(filter(is_memory_mapped, inputs))):
            yield pending
        for name, draft in pending.items():
            _check_glob_match(name, draft, kinds[name], inputs)


def _check_glob_match(name: str, draft: Draft, kind: OutputKind, inputs: Sequence[Path]) -> None:
    """Protect the first match of `-o *.npy` where the inputs are themselves of the output's `kind`.

    Its contents cannot show whether it is data or an earlier output, unless they equal the new output.
    """
    target, sibling = draft.target, find_glob_sibling(draft.target, inputs)
    if not (sibling and would_lose_contents(target) and sibling.is_file() and kind.matches(sibling)):
        return
    if target.suffix.lower() == ".npy" and read_npy_width(target) < read_npy_width(sibling):
        return
    if not filecmp.cmp(draft.path, target, shallow=False):
        raise ValueError(
            f"`{name}` would replace {target}, which may be an input like {sibling}, the next argument; "
            f"name another output file, or put `{name}` after the input files to replace it"
        )


def _is_image_in(folder: Path, path: Path) -> bool:
    if not (folder.is_dir() and path.is_file() and path.resolve().is_relative_to(folder.resolve())):
        return False
    return IMAGE.matches(path)


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.is_file() and first.samefile(second)
    return first.resolve() == second.resolve()
