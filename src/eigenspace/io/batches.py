"""Conversion of each `Table` of a file to a `Dataset`, as the file's layout prescribes."""

from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from eigenspace.io.column_text import format_as_text, is_opaque
from eigenspace.io.dataset import Dataset
from eigenspace.io.errors import LateNumbersError
from eigenspace.io.exclusions import ExclusionReason
from eigenspace.io.joins import Joins
from eigenspace.io.layout import ColumnRole, TableLayout
from eigenspace.io.locations import prefix_location
from eigenspace.io.missing_codes import check_undeclared_codes
from eigenspace.io.options import NONE
from eigenspace.io.request import ReadRequest
from eigenspace.io.row_selection import find_named_rows, find_unselected_rows, list_rows
from eigenspace.io.table import Table, to_dense


@dataclass(frozen=True)
class BatchBuilder:
    layout: TableLayout
    request: ReadRequest
    joins: Joins
    joined_responses: Dataset | None
    """A row for each row of `joins.responses.table`."""
    is_one_of_several: bool
    """Whether locations must name the file."""

    def build(self, table: Table, start: int = 0) -> Dataset:
        """`start` is the index of the table's first row among all the files, for a join by position."""
        options, source = self.request.options, PurePath(table.source).name
        self._check_empty_columns(table)
        table, response_rows = self._select_rows(table, start, f"{source}, " * self.is_one_of_several)
        batch = self._convert_table(table, response_rows)
        if options.missing == "drop" and (is_incomplete := batch.count_missing_values() > 0).any():
            incomplete_rows = list_rows(table, is_incomplete, self.layout.roles, ExclusionReason.MISSING)
            batch = replace(
                batch.take(np.flatnonzero(~is_incomplete)),
                excluded_rows=batch.excluded_rows + incomplete_rows,
            )
        if NONE not in options.na_values:
            for data in filter(None, (batch, batch.responses)):
                check_undeclared_codes(data)
        if not self.is_one_of_several:
            return batch
        return replace(
            batch,
            locate_row=prefix_location(source, batch.locate_row),
            excluded_rows=batch.excluded_rows.prefix_locations(source),
            cube_shape=None,
        )

    def _select_rows(
        self, table: Table, start: int, location_prefix: str
    ) -> tuple[Table, NDArray[np.intp] | None]:
        """Return the selected rows with their metadata, and the index of each in the file of responses."""
        options, roles, joins = self.request.options, self.layout.roles, self.joins
        if not (any(joins) or options.exclude_rows or options.where):
            return table, None
        drops_unmatched = options.missing == "drop"
        if joins.metadata:
            metadata_rows = joins.metadata.find_rows(table, start)
            table = joins.metadata.attach_columns(table, metadata_rows)
        is_dropped, excluded_rows = find_named_rows(table, roles, options.exclude_rows, location_prefix)
        if joins.metadata:
            is_unmatched = (metadata_rows < 0) & ~is_dropped
            if not drops_unmatched:
                joins.metadata.check_matched(table, is_unmatched)
            excluded_rows += list_rows(table, is_unmatched, roles, ExclusionReason.UNMATCHED)
            is_dropped |= is_unmatched
        is_unselected, unselected_rows = find_unselected_rows(table, roles, is_dropped)
        is_dropped |= is_unselected
        response_rows = joins.responses.find_rows(table, start) if joins.responses else None
        if joins.responses and response_rows is not None:
            is_unmatched = (response_rows < 0) & ~is_dropped
            is_mismatch = is_unmatched.all() and not start and not self.is_one_of_several
            if is_mismatch or (self.request.targets.needs_responses and not drops_unmatched):
                joins.responses.check_matched(table, is_unmatched)
            response_rows = response_rows[~is_dropped]
        return table.drop_rows(is_dropped, excluded_rows + unselected_rows), response_rows

    def _convert_table(self, table: Table, response_rows: NDArray[np.intp] | None) -> Dataset:
        roles, targets, source = self.layout.roles, self.request.targets, PurePath(table.source).name
        passthrough = {name: table.get_column(name) for name in roles.passthrough}
        has_classes = targets.needs_label or "label" in targets.default_columns
        if has_classes and roles.label is not None and is_opaque(passthrough[roles.label].type):
            # A model stores its classes as numbers or text.
            passthrough[roles.label] = format_as_text(passthrough[roles.label])
        responses = None
        if self.joined_responses and response_rows is not None:
            responses = self.joined_responses.take(np.maximum(response_rows, 0))
            if (response_rows < 0).any():
                responses = replace(
                    responses, values=np.where(response_rows[:, None] < 0, np.nan, responses.values)
                )
        elif roles.responses:
            values = to_dense(table.to_matrix(roles.responses))
            responses = Dataset(source, values, list(roles.responses), locate_cell=table.locate_cell)
        return Dataset(
            source,
            table.to_matrix(roles.features),
            roles.features,
            has_feature_names=roles.has_feature_names,
            passthrough_columns=passthrough,
            id_column=roles.id,
            label_column=roles.label,
            group_column=roles.groups,
            weights=None if roles.weights is None else self._read_weights(table, roles.weights),
            responses=responses,
            needs_responses=targets.needs_responses,
            needs_label=targets.needs_label,
            excluded_columns=roles.excluded,
            excluded_rows=table.excluded_rows,
            locate_row=table.locate_row,
            locate_cell=table.locate_cell,
            is_list_column=roles.features in table.list_columns.values(),
            cube_shape=table.cube_shape,
        )

    def _read_weights(self, table: Table, name: str) -> NDArray[Any]:
        weights = np.ravel(to_dense(table.to_matrix([name]))).astype(np.float64)
        is_invalid = (
            (weights < 0) | np.isinf(weights) | (np.isnan(weights) & (self.request.options.missing != "drop"))
        )
        if is_invalid.any():
            row = int(is_invalid.argmax())
            problem = "has no value" if np.isnan(weights[row]) else f"is {weights[row]:g}"
            raise ValueError(
                f"{table.locate_cell(row, name)} {problem}; `weights` must be finite and not negative"
            )
        return weights

    def _check_empty_columns(self, table: Table) -> None:
        for name, role in self.layout.roles.excluded.items():
            if role is ColumnRole.EMPTY and name in table.columns and table.classify_column(name) is None:
                row = pc.index(pc.is_valid(table.columns[name]), True).as_py()
                raise LateNumbersError(
                    f"{table.locate_cell(row, name)} holds a number, though the column is empty in the "
                    "first rows; name it in `columns` to use it, or leave it out with `exclude`"
                )
