"""What a command requires of its data, beside the user's options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from eigenspace.io.formats import has_data_extension
from eigenspace.io.names import ColumnResolver, is_row_names_header
from eigenspace.io.options import ReadOptions


@dataclass(frozen=True)
class ExpectedSchema:
    """The required features. They are matched by name if both sides have names, and otherwise by position."""

    required_by: str
    """For messages, as in "the model"."""
    features: Sequence[str]
    has_feature_names: bool = True
    keeps_other_columns: bool = False


@dataclass(frozen=True)
class Targets:
    """What a supervised command reads beside the features."""

    y: Sequence[str] = ()
    """Names, ranges or patterns of the response columns, after their file if they have their own."""
    groups: str | None = None
    needs_responses: bool = False
    needs_label: bool = False
    default_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Columns for "id", "label" or "y", used if the user names none and the file has them all."""

    @property
    def file(self) -> Path | None:
        """The file that `y` starts with, if it does."""
        paths = map(Path, self.y[:1])
        return next(
            (path for path in paths if has_data_extension(path) or (path.suffix and path.is_file())), None
        )


NO_TARGETS = Targets()


@dataclass(frozen=True)
class ReadRequest:
    options: ReadOptions
    weights: str | None = None
    targets: Targets = NO_TARGETS
    expected: ExpectedSchema | None = None
    is_lookup_table: bool = False
    """True for a sample sheet or a file of responses, in which a vector is one column."""
    join_columns: Sequence[str] = ()
    """The columns on which a sample sheet may be joined."""

    @property
    def lookup_paths(self) -> list[Path]:
        """The files that are joined to the data."""
        return [path for path in (self.options.metadata, self.targets.file) if path is not None]

    def find_verbatim_columns(self, names: Sequence[str]) -> set[str]:
        """Return the columns whose cells are names or classes, even if they look like numbers."""
        options, resolver = self.options, ColumnResolver(names, "")
        if self.is_lookup_table:
            return set(names)
        if self.expected and self.expected.keeps_other_columns and self.expected.features[0] in names:
            return set(names) - set(self.expected.features)
        defaults = self.targets.default_columns
        named = [
            options.id,
            options.label,
            self.targets.groups,
            *defaults.get("id", ()),
            *defaults.get("label", ()),
        ]
        filtered = [condition.partition("=")[0].removesuffix("!") for condition in options.where]
        patterns = [
            name for name in (*named, *filtered, *options.keep, *self.join_columns) if name is not None
        ]
        return {*resolver.find_all(patterns), *filter(is_row_names_header, names)}
