"""The description of how a file becomes a matrix. `inference.infer_layout` creates it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from eigenspace.io.exclusions import NO_EXCLUDED_ROWS, ExcludedRows


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str | None = '"'
    escape: str | None = None
    min_spaces: int = 0
    """For aligned columns, the fewest spaces between two cells. Each such gap is converted to `delimiter`."""


@dataclass(frozen=True)
class NumberFormat:
    decimal: str | None = "."
    """None if the head of the file has only integers, and either mark is plausible."""
    thousands: str | None = None
    """None for any separator other than `decimal`, and "" for no separator."""
    unit: str = ""
    """A currency or percent sign that every nonzero number has."""


class ColumnRole(StrEnum):
    """Why a column is not a feature. The values are shown to users."""

    ROW_NAMES = "row names"
    LABEL = "labels"
    GROUPS = "groups"
    KEPT = "kept"
    RESPONSE = "responses"
    WEIGHTS = "weights"
    FILTER = "selects rows"
    METADATA = "metadata"
    VARIABLE_NAMES = "variable names"
    ANNOTATION = "variable annotation"
    EXCLUDED = "excluded"
    NOT_CHOSEN = "not chosen"
    NOT_NEEDED = "not needed"
    TEXT = "text"
    MOSTLY_TEXT = "mostly text"
    DATES = "dates"
    EMPTY = "empty"
    OTHER_TYPE = "not numbers"


@dataclass(frozen=True)
class Condition:
    """One `where` test: the rows whose `column` has one of `values`, or with `is_negated`, none of them."""

    column: str
    values: tuple[str, ...]
    is_negated: bool = False


@dataclass(frozen=True)
class ColumnRoles:
    """The use of each column, after transposition and joins."""

    features: list[str] = field(default_factory=list)
    has_feature_names: bool = True
    responses: Sequence[str] = ()
    passthrough: Sequence[str] = ()
    """The columns that are copied to the output."""
    id: str | None = None
    label: str | None = None
    groups: str | None = None
    weights: str | None = None
    name_columns: Sequence[str] = ()
    """The columns that identify a row for `exclude_rows`. The first also names it in `ExcludedRows`."""
    conditions: Sequence[Condition] = ()
    excluded: Mapping[str, ColumnRole] = field(default_factory=dict)


@dataclass(frozen=True)
class TableLayout:
    """The fields from `encoding` to `excluded_lines` apply only to text files and sheets."""

    encoding: str | None = None
    line_unit: str = "line"
    """What messages call a line."""
    dialect: Dialect | None = None
    has_explicit_quote: bool = False
    number_format: NumberFormat = NumberFormat()
    column_formats: Mapping[str, NumberFormat] = field(default_factory=dict)
    """The columns whose format differs from `number_format`."""
    header_lines: Sequence[int] = ()
    first_data_line: int = 1
    footer_line_count: int | None = None
    """None for the trailing lines that `records.starts_footer` recognizes."""
    column_names: Sequence[str] = ()
    numeric_indices: Sequence[int] = ()
    """The columns whose first rows are mostly numbers."""
    verbatim_columns: frozenset[str] = frozenset()
    """The columns that are parsed as text regardless, so that 007 stays 007."""
    annotations: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The further header rows by name, each with a cell per column."""
    excluded_lines: ExcludedRows = NO_EXCLUDED_ROWS

    na_values: Sequence[str] = ()
    is_transposed: bool = False
    non_sample_columns: Mapping[str, ColumnRole] = field(default_factory=dict)
    """If `is_transposed`, the columns of the file that do not become rows."""
    roles: ColumnRoles = ColumnRoles()
    warnings: Sequence[str] = ()
