"""For a file with a column per sample: the columns that describe the variables."""

import re

import numpy as np

from eigenspace.io.errors import AmbiguousLayoutError
from eigenspace.io.inference.comparison import Comparison, is_monotonic
from eigenspace.io.inference.row_names import is_row_counter
from eigenspace.io.layout import ColumnRole
from eigenspace.io.messages import quote_name
from eigenspace.io.names import ColumnResolver, is_row_names_header, mask_digits
from eigenspace.io.options import NONE
from eigenspace.io.request import ReadRequest
from eigenspace.io.table import Table
from eigenspace.io.transposition import read_variable_names

_FEATURE_COUNTS_COLUMNS = ["Chr", "Start", "End", "Strand", "Length"]
# Never the name of a sample, whatever the column's values.
_ANNOTATION_NAME = re.compile(
    r"(?i)(row |average )?(wave ?(length|number)s?|raman ?shift|m[/.]z|retention[ _]?time"
    r"|entrez.*|(row|gene|feature|peak|probe|alignment)[ _]?id)"
    r"([ _]*[(\[/].*|_(nm|cm|um|min).*| nm)?"
)
# These may also name a sample, as room temperature, monozygotic twins and Boise_ID do.
_POSSIBLE_ANNOTATION_NAME = re.compile(r"(?i)(average )?(mz|rt|length|.*[ _]id)([ _]*[(\[/].*|_min.*)?")
# An axis if the column is monotonic.
_AXIS_NAME = re.compile(
    r"(?i)(.*\W)?([nµu]m|cm\W{0,2}1|1/cm|ppm|ev|k?hz|2 ?theta|wl|lambda|x|t|time|mass|shift|energy"
    r"|freq(uency)?|channel|band|year|wave\w+)(\W.*|_.*)?"
)
# Only the first columns are tested for an axis without such a name.
_MAX_AXIS_COLUMNS, _MAX_COMPARED_COLUMNS = 3, 50
# A first column of distinct integers may be identifiers if it lies this many ranges from the others.
_IDENTIFIER_RANGES = 10


def find_non_sample_columns(table: Table, request: ReadRequest) -> dict[str, ColumnRole]:
    """Return the columns that do not become rows. At most one has the role `VARIABLE_NAMES`."""
    options, resolver = request.options, ColumnResolver(table.names, table.source)
    roles = {
        name: role
        for name in table.columns
        if (role := table.declared_roles.get(name) or table.classify_column(name))
    }
    roles |= {name: ColumnRole.ROW_NAMES for name in table.columns if is_row_names_header(name)}
    if set(_FEATURE_COUNTS_COLUMNS) <= table.columns.keys():
        roles |= dict.fromkeys(_FEATURE_COUNTS_COLUMNS, ColumnRole.ANNOTATION)
    roles |= {
        name: ColumnRole.ANNOTATION
        for name in table.columns
        if name not in roles and _ANNOTATION_NAME.fullmatch(name)
    }

    names_column = None if options.id is None else resolver.find(options.id)
    if names_column is not None:
        roles[names_column] = ColumnRole.VARIABLE_NAMES
    if options.id != NONE:
        excluded = set(resolver.find_all(options.exclude))
        roles |= dict.fromkeys(_find_annotations(table, roles, excluded), ColumnRole.ANNOTATION)
        roles |= dict.fromkeys(_find_axes(table, roles, excluded), ColumnRole.ANNOTATION)
        if names_column is None and (names_column := _choose_names_column(table, roles)) is not None:
            roles[names_column] = ColumnRole.VARIABLE_NAMES

    # A pattern refers to the file's columns only if it matches no variable.
    variables = ColumnResolver(read_variable_names(table, names_column)[0], table.source)
    patterns = [pattern for pattern in options.exclude if not variables.find_all([pattern])]
    roles |= {name: ColumnRole.EXCLUDED for name in resolver.find_all(patterns) if name != names_column}
    return {
        name: ColumnRole.ANNOTATION if role is ColumnRole.ROW_NAMES else role for name, role in roles.items()
    }


def _find_annotations(table: Table, roles: dict[str, ColumnRole], excluded: set[str]) -> list[str]:
    """Return the numeric columns whose name and values suggest an annotation. Raise if only one does."""
    numeric = [name for name in table.columns if name not in roles and name not in excluded]
    named = [name for name in numeric if table.has_names and _POSSIBLE_ANNOTATION_NAME.fullmatch(name)]
    samples = [name for name in numeric if name not in named]
    # Annotations come together, as m/z and retention time do.
    if not samples or len(named) + sum(map(bool, map(_ANNOTATION_NAME.fullmatch, table.columns))) > 1:
        return named

    def compare(name: str) -> Comparison:
        others = [other for other in _subsample_columns(samples) if other != name]
        return _compare_column(table, name, others)

    def is_annotation(column: Comparison) -> bool:
        return column.is_far() or (column.is_unusually_monotonic and column.is_long)

    ambiguous = [name for name in named if not is_annotation(compare(name))]
    if not roles and not named and not excluded and len(samples) > 2:
        first = compare(samples[0])
        is_identifier = first.is_long and first.is_integer and first.is_distinct and not first.is_monotonic
        ambiguous = samples[:1] if is_identifier and first.is_far(_IDENTIFIER_RANGES) else []
    if ambiguous:
        raise AmbiguousLayoutError(
            f"{table.source}: column {quote_name(ambiguous[0])} could describe the variables or be a sample; "
            'name it in `id` or `exclude` if it is no sample, or pass `id="none"`',
            ("id",),
        )
    return named


def _subsample_columns(names: list[str]) -> list[str]:
    return names[:: len(names) // _MAX_COMPARED_COLUMNS + 1]


def _compare_column(table: Table, name: str, other_names: list[str]) -> Comparison:
    return Comparison.create(table.parse_column(name), np.array([*map(table.parse_column, other_names)]))


def _find_axes(table: Table, roles: dict[str, ColumnRole], excluded: set[str]) -> list[str]:
    """Return the monotonic columns that are an axis, and not a sample by which the file was sorted."""
    numeric = [name for name in table.columns if name not in roles]
    candidates = [
        name for index, name in enumerate(numeric) if index < _MAX_AXIS_COLUMNS or _AXIS_NAME.fullmatch(name)
    ]
    has_variable_names = not {ColumnRole.TEXT, ColumnRole.VARIABLE_NAMES, ColumnRole.ANNOTATION}.isdisjoint(
        roles.values()
    )
    axes: list[str] = []
    for name in candidates if table.n_rows > 1 else ():
        others = [other for other in numeric if other != name and other not in axes]
        if others and name not in excluded and is_monotonic(table.parse_column(name)):
            is_first = name == numeric[0] and not has_variable_names
            axes += [name] * _is_axis(table, name, _subsample_columns(others), is_first)
    return axes


def _is_axis(table: Table, name: str, other_names: list[str], is_first: bool) -> bool:
    """Classify a monotonic column. `is_first` means that nothing else could name the variables."""
    column = _compare_column(table, name, other_names)
    if is_row_counter(table.columns[name]):
        return True
    if (
        table.has_names
        and _AXIS_NAME.fullmatch(name)
        and (is_first or column.is_unusually_monotonic or column.is_far())
    ):
        return True
    if table.n_rows < 3 or (table.has_names and mask_digits(name) in map(mask_digits, other_names)):
        return False
    if is_first and (len(other_names) == 1 or column.is_far() or column.is_only_evenly_spaced):
        return True
    if (
        column.is_unusually_monotonic
        and (column.is_long or (is_first and column.is_integer))
        and (is_first or column.is_far())
    ):
        raise AmbiguousLayoutError(
            f"{table.source}: column {quote_name(name)} is monotonic, and could be an axis or a sample; "
            'name it in `id` or `exclude` if it is an axis, or pass `id="none"`',
            ("id",),
        )
    return False


def _choose_names_column(table: Table, roles: dict[str, ColumnRole]) -> str | None:
    """Prefer row names to other text, text to an axis, and anything to a row counter."""
    preference = [
        ColumnRole.ROW_NAMES,
        ColumnRole.TEXT,
        ColumnRole.MOSTLY_TEXT,
        ColumnRole.DATES,
        ColumnRole.ANNOTATION,
    ]
    candidates = [name for name in table.columns if roles.get(name) in preference]

    def rank(name: str) -> tuple[bool, int]:
        return is_row_counter(table.columns[name], min_rows=2), preference.index(roles[name])

    return min(candidates, key=rank, default=None)
