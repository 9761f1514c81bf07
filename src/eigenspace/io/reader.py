"""The batch reader behind every command. A small file is one batch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from eigenspace.io import sizes
from eigenspace.io.batch_types import cast_batch, infer_label_types
from eigenspace.io.batches import BatchBuilder
from eigenspace.io.dataset import Dataset
from eigenspace.io.exclusions import NO_EXCLUDED_ROWS
from eigenspace.io.formats import check_options_apply, open_files
from eigenspace.io.inference import Inference, infer_layout
from eigenspace.io.joins import Join, Joins
from eigenspace.io.layout import ColumnRoles, TableLayout
from eigenspace.io.lookups import read_lookup_table, select_responses
from eigenspace.io.messages import format_list
from eigenspace.io.request import ExpectedSchema, ReadRequest
from eigenspace.io.sources import Source
from eigenspace.io.table import Shard, Table, TableFile

_SAMPLE_ROWS = 1000


class OpenedFile(NamedTuple):
    file: TableFile
    builder: BatchBuilder
    schema: Dataset
    """A batch with no rows."""


class BatchReader:
    """Several files as one data set. The first decides the columns, and only the heads are read at once."""

    def __init__(
        self,
        sources: Sequence[Source],
        lookup_sources: Sequence[Source],
        request: ReadRequest,
        sample_bytes: int,
    ) -> None:
        """`lookup_sources` are those of `request.lookup_paths`."""
        check_options_apply(request.options, sources, lookup_sources)
        lookups = iter(
            [Join(read_lookup_table(source, request.options, sources)) for source in lookup_sources]
        )
        joins = Joins(next(lookups) if request.options.metadata else None, next(lookups, None))
        if joins.metadata:
            request = replace(request, join_columns=joins.metadata.table.names[:1])
        self.request = request
        contents = open_files(sources, request)
        first = infer_layout(next(contents), request, joins, sample_bytes)
        self.joins, self._first_pass = first.joins, list[Iterator[Table]]([first.tables])
        self._responses = select_responses(self.joins.responses, request) if self.joins.responses else None

        next_request = _make_following_request(request, first.layout.roles, first.file.source)
        other_files = [
            self._open(infer_layout(content, next_request, self.joins, sizes.HEAD_BYTES), next_request, True)
            for content in contents
        ]
        self.files = [self._open(first, request, bool(other_files)), *other_files]
        self.sample = self.joins.add_metadata_columns(first.sample)
        """The first rows of the first file."""

    @property
    def layout(self) -> TableLayout:
        """Of the first file."""
        return self.files[0].builder.layout

    @property
    def n_rows(self) -> int:
        """Before any are left out."""
        return sum(each.file.n_rows for each in self.files)

    @property
    def n_bytes(self) -> int:
        return sum(each.file.n_bytes for each in self.files)

    @property
    def drops_rows(self) -> bool:
        options = self.request.options
        return bool(options.where or options.exclude_rows) or options.missing == "drop"

    @property
    def is_counted(self) -> bool:
        """Whether `n_rows` is exactly the number of rows that a pass yields."""
        return all(each.file.is_counted for each in self.files) and not self.drops_rows

    @property
    def is_zero_copy(self) -> bool:
        """Whether the data is one matrix that is in memory or memory-mapped, and is used as it is."""
        table = self.files[0].file.table
        is_whole = table is not None and self.layout.roles.features == table.matrix_names
        return len(self.files) == 1 and is_whole and not self.drops_rows

    def find_streaming_obstacle(self) -> str | None:
        """Return what needs all the rows at once, if anything does."""
        if self.request.options.transpose:
            return "`transpose`"
        if self.joins.responses:
            return "a file for `y`"
        if self.joins.metadata and self.joins.metadata.is_positional:
            return "`metadata` without row names"
        if self.request.options.missing == "impute" and self.request.expected is None:
            return '`missing="impute"`'
        return next(
            (f"the format of {each.file.source}" for each in self.files if not each.file.shards), None
        )

    @cached_property
    def schema(self) -> Dataset:
        """No rows, but the columns, types and warnings of all the files together."""
        schemas = [each.schema for each in self.files]
        schema = replace(
            schemas[0],
            source=format_list([each.source for each in schemas], max_items=3),
            values=schemas[0].values.astype(np.result_type(*{each.values.dtype for each in schemas})),
            excluded_columns={
                name: role for each in reversed(schemas) for name, role in each.excluded_columns.items()
            },
            excluded_rows=sum((each.excluded_rows for each in schemas), NO_EXCLUDED_ROWS),
            warnings=self._list_warnings(),
        )
        if schema.responses:
            dtype = np.result_type(*{each.responses.values.dtype for each in schemas if each.responses})
            schema = replace(
                schema, responses=replace(schema.responses, values=schema.responses.values.astype(dtype))
            )
        return schema

    def iter_first_pass(self) -> Iterator[Dataset]:
        """Yield each file's rows in its own types, reusing the table that was parsed to infer the layout."""
        start = 0
        for file, builder, _ in self.files:
            for table in (
                self._first_pass.pop()
                if self._first_pass
                else file.iter_tables(file.choose_batch_bytes(sizes.BATCH_BYTES))
            ):
                yield builder.build(table, start)
                start += table.n_rows
                del table
        for join in self.joins:
            join.check_row_count(start, self.schema.source)

    def prepare_streaming(self) -> None:
        """Fix the types of the batches, and free the first one."""
        self.schema = infer_label_types(self.schema, self.sample)
        self.sample = self.sample.take(
            np.arange(
                min(self.sample.n_rows, _SAMPLE_ROWS, 1 + sizes.HEAD_BYTES // (8 * len(self.sample.names)))
            )
        )
        self._first_pass.clear()

    @property
    def shards(self) -> list[Callable[[], Iterator[Dataset]]]:
        """Picklable functions that yield the batches: one for a text file, or for about 128 MB of another."""
        return [
            partial(_read_shard, shard, builder, self.schema)
            for file, builder, _ in self.files
            for shard in file.shards
        ]

    def __iter__(self) -> Iterator[Dataset]:
        return chain.from_iterable(shard() for shard in self.shards)

    def _open(self, inference: Inference, request: ReadRequest, is_one_of_several: bool) -> OpenedFile:
        layout, file, _, sample, _ = inference
        builder = BatchBuilder(layout, request, self.joins, self._responses, is_one_of_several)
        # Each pass lists the rows that it leaves out, so only the lines above the data are listed here.
        no_rows = replace(sample.take(np.arange(0)), excluded_rows=layout.excluded_lines)
        return OpenedFile(file, builder, builder.build(no_rows))

    def _list_warnings(self) -> list[str]:
        sources: dict[str, list[str]] = {}
        for _, builder, schema in self.files:
            for warning in builder.layout.warnings:
                sources.setdefault(warning, []).append(schema.source)
        warnings = [
            f"{format_list(names, 3)}: {warning}" if len(self.files) > 1 else warning
            for warning, names in sources.items()
        ]
        for join in self.joins:
            selection: Iterable[str] = (
                self._responses.warnings if self._responses and join is self.joins.responses else ()
            )
            warnings += [
                f"{PurePath(join.table.source).name}: {each}" for each in (*join.table.warnings, *selection)
            ]
            warnings.append(join.describe())
        return warnings


def _make_following_request(request: ReadRequest, roles: ColumnRoles, source: str) -> ReadRequest:
    """The other files must have the columns of the first."""
    expected = ExpectedSchema(
        f"joining it to {PurePath(source).name}", roles.features, roles.has_feature_names
    )
    targets = request.targets
    if targets.y and roles.responses:
        targets = replace(targets, y=roles.responses)
    if roles.id is not None:
        # A counter that continues from the first file does not start at 1.
        targets = replace(targets, default_columns={**targets.default_columns, "id": [roles.id]})
    return replace(request, targets=targets, expected=request.expected or expected)


def _read_shard(shard: Shard, builder: BatchBuilder, schema: Dataset) -> Iterator[Dataset]:
    def build(table: Table) -> Dataset:
        batch = replace(builder.build(table), is_batch=True)
        batch.check_labels_present()
        return cast_batch(batch, schema)

    return map(build, shard(sizes.BATCH_BYTES))
