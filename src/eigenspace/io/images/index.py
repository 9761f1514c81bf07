"""Finding the images in directories and files, in natural order, and selecting among them."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from eigenspace.io.formats import has_data_extension
from eigenspace.io.images.files import ImageFile, open_image_file, share_white_level, split_frames
from eigenspace.io.images.matlab import read_matlab_images
from eigenspace.io.images.options import ImageSelection, parse_positions
from eigenspace.io.messages import escape_control_characters, format_count, format_list, quote_name
from eigenspace.io.names import make_natural_key

# Up to this fraction of the images may have other sizes, and are then skipped.
MAX_OTHER_SIZE_FRACTION = 0.25


class SkippedFile(NamedTuple):
    path: Path
    reason: str


@dataclass(frozen=True)
class ImageIndex:
    source: str
    files: list[ImageFile]
    skipped: list[SkippedFile]

    def skip_other_sizes(self) -> ImageIndex:
        """Leave out the few images whose size is not the commonest."""
        sizes = Counter(file.size for file in self.files)
        ((common_size, count),) = sizes.most_common(1)
        if count < (1 - MAX_OTHER_SIZE_FRACTION) * len(self.files):
            counts = format_list([f"{n:,} of {format_size(size)}" for size, n in sizes.most_common()], 4)
            raise ValueError(
                f"the images of {self.source} differ in size ({counts}); "
                "pass `size`, a height and a width, to crop and resize them all"
            )
        skipped = [
            SkippedFile(file.path, f"{format_size(file.size)}, not {format_size(common_size)}")
            for file in self.files
            if file.size != common_size
        ]
        return ImageIndex(
            self.source, [file for file in self.files if file.size == common_size], self.skipped + skipped
        )

    def share_white_level(self) -> ImageIndex:
        """This decodes each image that declares no white level, so call it once `files` is final."""
        return replace(self, files=share_white_level(self.files))

    def list_warnings(self, shape: tuple[int, ...] | None = None) -> list[str]:
        """Describe the skipped files, and the conversions that bring the others to `shape`."""
        warnings = []
        for reason in dict.fromkeys(reason for _, reason in self.skipped):
            names = [
                escape_control_characters(each.path.name, 40)
                for each in self.skipped
                if each.reason == reason
            ]
            warnings.append(f"skipped {format_count(len(names), 'file')} ({reason}): {format_list(names, 3)}")
        levels = [level for file in self.files if (level := file.assumed_white_level)]
        if levels and levels[0] > 1:
            warnings.append(
                f"divided {format_count(len(levels), 'image')} with no declared white level by {levels[0]:,}"
            )
        if shape is None:
            return warnings
        if n_resized := sum(file.size != shape[:2] for file in self.files):
            warnings.append(f"cropped and resized {format_count(n_resized, 'image')} to {format_size(shape)}")
        color = len(shape) == 3
        if n_converted := sum(file.color != color for file in self.files):
            warnings.append(
                f"converted {format_count(n_converted, 'image')} to {'colour' if color else 'grey'}"
            )
        return warnings


def format_size(size: Sequence[int]) -> str:
    return f"{size[0]} × {size[1]}"


def index_images(paths: Sequence[Path], selection: ImageSelection, splits_frames: bool = False) -> ImageIndex:
    """Return the selected images under `paths`. By default an image's label is its person's directory."""
    files, skipped, has_people = list[ImageFile](), [], False
    for path in paths:
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
        if path.suffix.lower() == ".mat" and path.is_file():
            images = read_matlab_images(path)
            files += [image for image in images if _matches_patterns(image.name, selection)]
            has_people |= images[0].label is not None
            continue
        directory = path if path.is_dir() else path.parent
        directory_name = Path(os.path.normpath(directory.absolute())).name
        for file_path in _walk_directory(path, ()) if path.is_dir() else [path]:
            name = file_path.relative_to(directory).as_posix()
            person, is_nested, _ = name.partition("/")
            if not _matches_patterns(name, selection):
                continue
            if file_path.name.startswith(".") and file_path != path:
                skipped.append(SkippedFile(file_path, "hidden"))
            elif file := _open_regular_file(file_path, name, person if is_nested else directory_name):
                files += split_frames(file) if splits_frames else [file]
                has_people |= bool(is_nested)
            else:
                skipped.append(SkippedFile(file_path, "not an image"))

    source = format_list([path.resolve().name for path in paths], 3)
    if not files:
        patterns = " that `files` and `skip_files` allow" * bool(selection.files or selection.skip_files)
        table = next((each.path for each in skipped if has_data_extension(each.path)), None)
        hint = f"; to read tables, name them, as in {table.with_stem('*')}" if table else ""
        locations = format_list([*map(str, paths)], 3) or "the list"
        raise ValueError(f"found no images{patterns} in {locations}{hint}")
    if not has_people and len({file.label for file in files}) == 1:
        files = [replace(file, label=None) for file in files]
    elif len(paths) > 1:
        # Without its person's directory, one 1.pgm could not be distinguished from the next.
        files = [
            file if "/" in file.name else replace(file, name=f"{file.label}/{file.name}") for file in files
        ]
    if selection.label_pattern is not None:
        files = [replace(file, label=_extract_label(file, selection.label_pattern)) for file in files]
    return ImageIndex(source, _select_positions(files, selection, source), skipped)


def _extract_label(file: ImageFile, pattern: str) -> str:
    try:
        match = re.search(pattern, file.path.name)
    except re.PatternError as error:
        raise ValueError(
            f"`label_pattern` takes a regular expression, and {quote_name(pattern)} is none: {error}"
        ) from None
    if not (label := match and match[min(match.re.groups, 1)]):
        raise ValueError(
            f"`label_pattern`, a regular expression, finds no label in the name of {file.path}; "
            "change it, or leave the file out with `skip_files`"
        )
    return label


def _select_positions(files: list[ImageFile], selection: ImageSelection, source: str) -> list[ImageFile]:
    """Positions are counted before any size is skipped, so that they select the same files with a model."""
    counts = Counter(file.label for file in files)
    if selection.people is not None and None in counts:
        raise ValueError(
            f"`people` needs a subdirectory for each person or `label_pattern`, and {source} has neither"
        )
    person_indices = parse_positions("people", selection.people, len(counts))
    people = {label for index, label in enumerate(counts) if index in person_indices}
    image_indices = parse_positions("images", selection.images, max(counts[label] for label in people))
    seen_counts, selected = Counter[str | None](), []
    for file in files:
        if file.label in people and seen_counts[file.label] in image_indices:
            selected.append(file)
        seen_counts[file.label] += 1
    return selected


def _open_regular_file(path: Path, name: str, label: str) -> ImageFile | None:
    # Opening a pipe would block. A broken link is opened, so that the error names it.
    return open_image_file(path, name, label) if path.is_file() or not path.exists() else None


def _matches_patterns(name: str, selection: ImageSelection) -> bool:
    def matches_any(patterns: Sequence[str]) -> bool:
        return any(fnmatchcase(text, each) for each in patterns for text in (name, name.rpartition("/")[2]))

    return (not selection.files or matches_any(selection.files)) and not matches_any(selection.skip_files)


def _walk_directory(directory: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    """Subdirectories come first. Symbolic links are followed, except in a cycle."""
    if directory.resolve() in ancestors:
        return
    for entry in sorted(
        directory.iterdir(), key=lambda entry: (not entry.is_dir(), make_natural_key(entry.name))
    ):
        if entry.is_dir() and not entry.name.startswith("."):
            yield from _walk_directory(entry, (*ancestors, directory.resolve()))
        else:
            yield entry
