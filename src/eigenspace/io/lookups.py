"""Reading of the files that are joined to the data: a sample sheet, and a file of responses."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from eigenspace.io.dataset import Dataset
from eigenspace.io.errors import AmbiguousLayoutError
from eigenspace.io.formats import find_format, open_file
from eigenspace.io.inference import infer_layout
from eigenspace.io.inference.roles import assign_roles
from eigenspace.io.inference.row_names import find_row_name_columns
from eigenspace.io.joins import Join, Joins
from eigenspace.io.layout import ColumnRole, TableLayout
from eigenspace.io.messages import quote_name
from eigenspace.io.names import ColumnResolver, split_lists
from eigenspace.io.options import ReadOptions
from eigenspace.io.request import ReadRequest
from eigenspace.io.sources import Source
from eigenspace.io.table import UNLIMITED, Table, to_dense


def read_lookup_table(source: Source, user_options: ReadOptions, data_sources: Sequence[Source]) -> Table:
    """The layout options describe the data, so they apply here only to settle what this file leaves open.

    `sheet` and `key` also apply if no format of `data_sources` takes the option.
    """
    data_options = {name for each in data_sources for name in find_format(each.path).options}
    forwarded = {"sheet", "key"}.intersection(find_format(source.path).options) - data_options
    options = ReadOptions(**{name: getattr(user_options, name) for name in ("na_values", *forwarded)})
    while True:
        request = ReadRequest(options, is_lookup_table=True)
        try:
            layout, _, _, table, _ = infer_layout(open_file(source, request), request, Joins(), UNLIMITED)
        except AmbiguousLayoutError as error:
            previous = options
            options = replace(options, **{name: getattr(user_options, name) for name in error.options})
            if options == previous:
                raise
        else:
            exclusions = (layout.excluded_lines + table.excluded_rows).describe()
            return replace(table, warnings=[*layout.warnings, *(f"left out {each}" for each in exclusions)])


def select_responses(join: Join, request: ReadRequest) -> Dataset:
    """Return the columns that follow the file in `y`, or else all its columns of numbers."""
    table, layout = join.table, TableLayout()
    request = ReadRequest(ReadOptions(columns=tuple(request.targets.y[1:])))
    requested = map(ColumnResolver(table.names, table.source).find, split_lists(request.options.columns))
    keys = [] if join.table_key is None or join.table_key in requested else [join.table_key]
    roles = assign_roles(table, request, layout, find_row_name_columns(table, request, layout), keys)
    return Dataset(
        PurePath(table.source).name,
        to_dense(table.to_matrix(roles.features, "list the columns to use after the file in `y`")),
        roles.features,
        has_feature_names=roles.has_feature_names,
        locate_cell=table.locate_cell,
        warnings=[
            f"column {quote_name(name)} is set aside ({role})"
            for name, role in roles.excluded.items()
            if role not in (ColumnRole.ROW_NAMES, ColumnRole.NOT_CHOSEN)
        ],
    )


def check_responses_not_copied(data: Dataset) -> None:
    """A response that is also a feature would give a perfect and useless model."""
    responses = data.responses
    if responses is None or not (data.has_feature_names and responses.has_feature_names):
        return
    for name in sorted(set(responses.features) & set(data.features)):
        feature, response = (
            np.ravel(to_dense(each.select_features([name]).values)) for each in (data, responses)
        )
        if np.array_equal(feature, response, equal_nan=True):
            raise ValueError(
                f"column {quote_name(name)} of {data.source} is a copy of the response in "
                f"{responses.source}; leave it out with `exclude`"
            )
