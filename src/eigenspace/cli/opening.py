"""A fitting command's data, which starts to be read while the estimators are still being imported."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from eigenspace.cli.flags import Scaling
from eigenspace.io.formats import expand_directories, list_data_files
from eigenspace.io.options import ReadOptions
from eigenspace.io.request import NO_TARGETS, ReadRequest, Targets

if TYPE_CHECKING:
    from eigenspace.io.stream import Stream

# Smaller files are read too quickly to gain from it. With larger ones, a mistake in a flag would be reported
# only once they had been read.
READ_EARLY_BYTES = range(10**7, 10**9)


class Opened(NamedTuple):
    paths: Sequence[Path]
    inputs: Sequence[Path]  # all the files that are read
    read: Callable[[], Stream]
    scaling: Scaling
    is_cube: bool


def open_data(
    paths: Sequence[Path],
    choices: ReadOptions,
    scaling: Scaling,
    weights: str | None = None,
    targets: Targets | None = None,
) -> Opened:
    """An error in the files shows only when `read` is called."""
    from eigenspace.io.stream import open_stream

    if choices.missing == "impute" and (scaling.mergeable or scaling.scheduler):
        flag = "mergeable" if scaling.mergeable else "scheduler"
        raise ValueError(f'`missing="impute"` needs all the rows at once, so it cannot go with `{flag}`')
    if scaling.scheduler:
        from eigenspace.cli.machines import shared_paths

        paths = shared_paths(paths)
    targets = targets or Targets()
    read: Callable[[], Stream] = partial(
        open_stream,
        paths,
        choices,
        weights=weights,
        targets=targets,
        is_streamed=True if scaling.scheduler else None,
    )
    if (
        all(path.is_file() for path in paths)
        and sum(path.stat().st_size for path in paths) in READ_EARLY_BYTES
    ):
        pool = ThreadPoolExecutor(1)
        read = pool.submit(read).result
        pool.shutdown(wait=False)
    return Opened(paths, list_inputs(paths, choices, targets), read, scaling, is_cube=choices.stack == "cube")


def list_inputs(paths: Sequence[Path], options: ReadOptions, targets: Targets = NO_TARGETS) -> list[Path]:
    """Return every file that reading `paths` involves. A directory of images stays a directory."""
    request = ReadRequest(options, targets=targets)
    return list_data_files([*expand_directories(paths, request), *request.lookup_paths])
