"""Writing images into a directory: all of them or none, and nowhere else."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from PIL import Image

from eigenspace.core.backend import Array
from eigenspace.io.atomic import write_atomically
from eigenspace.io.concurrency import IMAGE_THREADS, run_in_threads
from eigenspace.io.output_kinds import IMAGE


def write_images(
    directory: Path, names: Sequence[str], images: Iterable[Array], *, overwrite: bool, inputs: Sequence[Path]
) -> None:
    """Each 8-bit image goes under its name, in the format of its extension. No input is replaced."""
    targets, root = [directory / name for name in names], directory.resolve()
    for target in targets:
        if not target.resolve().is_relative_to(root):
            raise ValueError(f"{target} leads outside {directory}; choose a directory without links")
        if target.exists() and any(map(target.samefile, inputs)):
            raise ValueError(f"{target} is an input, and is never replaced; choose another directory")
        if target.exists() and not overwrite:
            raise FileExistsError(f"{target} exists already; choose another directory, or pass `overwrite`")
        IMAGE.check_replaceable(target, "`overwrite`")

    def iter_jobs(stack: ExitStack) -> Iterator[Callable[[], None]]:
        for target, image in zip(targets, images, strict=True):
            for parent in reversed([parent for parent in target.parents if not parent.is_dir()]):
                stack.enter_context(_create_directory(parent))
            temporary_path = stack.enter_context(write_atomically(target))
            # On photographs, run lengths pack a PNG as well as the default does, in half the time.
            yield partial(Image.fromarray(image).save, temporary_path, compress_type=zlib.Z_RLE)

    with ExitStack() as stack:
        list(run_in_threads(iter_jobs(stack), IMAGE_THREADS))


@contextmanager
def _create_directory(path: Path) -> Iterator[None]:
    path.mkdir()
    try:
        yield
    except BaseException:
        with suppress(OSError):
            path.rmdir()
        raise
