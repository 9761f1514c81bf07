"""The user's options for reading images. `--help` is generated from them, so nothing heavy is imported."""

import re
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ImageSelection:
    """Which of the images to use.

    Parameters
    ----------
    people
        Only these people, by position from 1, as in 1-36 or 1,3,5-.
    images
        Only these images of each person, by position from 1, as in 1-5.
    files
        Only files whose names match this pattern, as in '*.pgm'. It can be repeated.
    skip_files
        Leave out files whose names match this pattern. It can be repeated.
    label_pattern
        Take each person from the file's name, not its directory: a regular expression such as 'subject\\d+'.
        If it has a group in parentheses, that is the label.
    """

    people: str | None = None
    images: str | None = None
    files: tuple[str, ...] = ()
    skip_files: tuple[str, ...] = ()
    label_pattern: str | None = None


@dataclass(frozen=True, kw_only=True)
class ImageOptions(ImageSelection):
    """Which of the images to use, and in what form.

    Parameters
    ----------
    size
        Crop each image about its centre and resize it to this height and width, as in 112x92.
    color
        Keep red, green and blue. By default, images are read as grey.
    """

    size: str | None = None
    color: bool = False


@dataclass(frozen=True, kw_only=True)
class ImageTableOptions(ImageOptions):
    """How images become the rows of a table.

    Parameters
    ----------
    patch
        Take squares of this many pixels a side as the rows, not whole images.
    stride
        The step between patches. By default they just touch.
    """

    patch: int | None = None
    stride: int | None = None


ALL_IMAGES = ImageSelection()


def parse_positions(name: str, ranges: str | None, count: int) -> set[int]:
    """Return the indices from 0 that text such as 1-3,7,10- selects among `count` items."""
    indices: set[int] = set()
    for part in ("1-" if ranges is None else ranges).split(","):
        ends = re.fullmatch(r"(\d{1,9})(?:-(\d{0,9}))?", part.strip())
        if ends is None:
            raise ValueError(f"`{name}` takes positions such as 3, 1-5 or 1,4,6-, not {ranges!r}")
        first = int(ends[1])
        last = first if ends[2] is None else int(ends[2] or count)
        if not 1 <= first <= last <= count:
            raise ValueError(f"`{name}` asks for {part.strip()}, but the positions run from 1 up to {count}")
        indices.update(range(first - 1, last))
    return indices


def parse_size(text: str | None) -> tuple[int, int] | None:
    """Height and width from text such as 112x92."""
    if text is None:
        return None
    if not (sides := re.fullmatch(r"([1-9]\d{0,8})[x×,]([1-9]\d{0,8})", text.lower())):
        raise ValueError(f"`size` takes the height and then the width, as in 112x92, not {text!r}")
    return int(sides[1]), int(sides[2])
