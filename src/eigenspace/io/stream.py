"""A command's data: collected in memory if it is small, and otherwise read again for each pass."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from eigenspace.core.limits import check_memory
from eigenspace.core.progress import stage
from eigenspace.io import sizes
from eigenspace.io.column_text import format_nanoseconds
from eigenspace.io.concurrency import prefetch
from eigenspace.io.dataset import Dataset, concatenate_datasets
from eigenspace.io.errors import LateNumbersError
from eigenspace.io.exclusions import NO_EXCLUDED_ROWS, ExcludedRows, ExclusionReason
from eigenspace.io.file_versions import (
    FileVersions,
    attribute_errors_to_changes,
    check_unchanged,
    detect_changes,
    find_changed_file,
)
from eigenspace.io.formats import expand_directories, is_memory_mapped
from eigenspace.io.label_copies import ClassConstants
from eigenspace.io.labels import convert_numeric_text
from eigenspace.io.layout import TableLayout
from eigenspace.io.lookups import check_responses_not_copied
from eigenspace.io.names import split_lists
from eigenspace.io.options import ReadOptions
from eigenspace.io.reader import BatchReader
from eigenspace.io.request import NO_TARGETS, ExpectedSchema, ReadRequest, Targets
from eigenspace.io.row_selection import check_terms_matched
from eigenspace.io.sources import Source, open_sources, read_source_versions
from eigenspace.io.table import UNLIMITED

_PROGRESS_STEPS = 100
# Rows to allocate per estimated row. Pages that are never written take no memory.
_ESTIMATE_MARGIN = 1.1


@dataclass
class ScanStatistics:
    """What a pass finds out about the rows. Those of several machines can be merged."""

    columns: dict[str, list[pa.Array]]
    """The chunks of the passthrough columns that were requested whole."""
    n_rows: int = 0
    excluded_rows: ExcludedRows = NO_EXCLUDED_ROWS
    class_constants: ClassConstants | None = None

    @classmethod
    def create(cls, column_names: Sequence[str] = ()) -> Self:
        return cls({name: [] for name in column_names})

    def observe(self, batches: Iterable[Dataset]) -> Iterator[Dataset]:
        """Record each batch, and yield it unless it is empty."""
        for batch in batches:
            self.n_rows += batch.n_rows
            self.excluded_rows += batch.excluded_rows
            if not batch.n_rows:
                continue
            for name, chunks in self.columns.items():
                # A copy, which does not keep the rest of its batch in memory.
                chunks.append(pa.concat_arrays(batch.passthrough_columns[name].chunks))
            if batch.needs_label and (self.class_constants is None or len(self.class_constants.indices)):
                self.class_constants = _merge_constants(self.class_constants, ClassConstants.find(batch))
            yield batch

    def merge(self, other: ScanStatistics) -> ScanStatistics:
        return ScanStatistics(
            {name: chunks + other.columns[name] for name, chunks in self.columns.items()},
            self.n_rows + other.n_rows,
            self.excluded_rows + other.excluded_rows,
            _merge_constants(self.class_constants, other.class_constants),
        )

    def check(self, reader: BatchReader) -> None:
        """Raise for what only a whole pass can show."""
        options, source = reader.request.options, reader.schema.source
        check_terms_matched(
            self.excluded_rows, reader.layout.roles.conditions, options.exclude_rows, reader.sample
        )
        if not self.n_rows and ExclusionReason.MISSING in self.excluded_rows.counts:
            raise ValueError(f"every row of {source} has a missing value; `exclude` the emptiest columns")
        if not self.n_rows and ExclusionReason.UNMATCHED in self.excluded_rows.counts:
            raise ValueError(f"no row name of {source} is in `metadata`; check the names, or pass `id`")
        if not self.n_rows:
            raise ValueError(f"`where` and `exclude_rows` leave no row of {source}")
        if self.class_constants:
            self.class_constants.check_no_copy(reader.schema, self.n_rows, split_lists(options.columns))


class Stream:
    """If the rows are not in memory, `n_rows` and `excluded_rows` are final only after a pass."""

    def __init__(
        self,
        data: Dataset | BatchReader,
        versions: FileVersions | None = None,
        layout: TableLayout | None = None,
    ) -> None:
        self.layout = layout or TableLayout()
        """Of the first file."""
        self._versions = versions or {}
        """Of the files that a pass reads, from before they were opened."""
        self.dataset = data if isinstance(data, Dataset) else None
        """All the rows, if they are in memory or memory-mapped."""
        self.reader = data if isinstance(data, BatchReader) else None
        self.schema = data if isinstance(data, Dataset) else data.schema
        """Has the source, and the columns with their roles."""
        self.n_rows, self.warnings, self.excluded_rows = (
            data.n_rows,
            self.schema.warnings,
            self.schema.excluded_rows,
        )
        self.is_counted = self.reader is None or self.reader.is_counted
        self.requested_columns: Sequence[str] = ()
        """The passthrough columns that the next pass should collect in `columns`."""
        passthrough = self.dataset.passthrough_columns if self.dataset else {}
        self.columns = {name: format_nanoseconds(column) for name, column in passthrough.items()}

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.schema.values, np.ndarray)

    @property
    def is_large(self) -> bool:
        return self.dataset is None or 8 * self.n_rows * self._entries_per_row > sizes.STREAMED_BYTES

    @property
    def _entries_per_row(self) -> int:
        if not self.is_sparse:
            return len(self.schema.features)
        return (self.reader.n_bytes // 8 if self.reader else self.schema.values.nnz) // self.n_rows

    def iter_batches(self, stage_name: str, result_width: int = 0) -> Iterator[Dataset]:
        """One pass, in batches that stay small when each row gives `result_width` results."""
        length = max(
            sizes.BATCH_BYTES // (8 * max(self._entries_per_row, result_width, 1)), sizes.MIN_BATCH_ROWS
        )
        advance, start, n_steps = stage(stage_name, _PROGRESS_STEPS), 0, 0
        for rows in self._read():
            for batch in rows.split(length):
                yield replace(batch, start=start)
                start += batch.n_rows
                while n_steps < min(_PROGRESS_STEPS * start // self.n_rows, _PROGRESS_STEPS):
                    n_steps += 1
                    advance()

    def finish_pass(self, statistics: ScanStatistics) -> None:
        assert self.reader is not None
        # A fit compares its own passes, but those that write the output are compared only here.
        if self.is_counted and statistics.n_rows != self.n_rows:
            counts = f"from {self.n_rows:,} rows to {statistics.n_rows:,}"
            raise ValueError(f"{self.schema.source} changed while it was read, {counts}")
        check_unchanged(self._versions)
        statistics.check(self.reader)
        self.excluded_rows = self.schema.excluded_rows + statistics.excluded_rows
        self.n_rows, self.is_counted, self.requested_columns = statistics.n_rows, True, ()
        self.columns |= {
            name: format_nanoseconds(pa.chunked_array(chunks)) for name, chunks in statistics.columns.items()
        }

    def _read(self) -> Iterator[Dataset]:
        if self.reader is None:
            check_unchanged(self._versions)
            yield self.schema
            check_unchanged(self._versions)
            return
        statistics = ScanStatistics.create(self.requested_columns)
        batches = statistics.observe(prefetch(_release_memory(self.reader)))
        with attribute_errors_to_changes(self._versions):
            if find_changed_file(self._versions):
                # No row may reach an output. They are only counted, for the error that `finish_pass` raises.
                deque(batches, maxlen=0)
            yield from batches
        self.finish_pass(statistics)


def open_stream(
    paths: Sequence[Path | Source],
    options: ReadOptions,
    *,
    weights: str | None = None,
    targets: Targets = NO_TARGETS,
    expected: ExpectedSchema | None = None,
    is_streamed: bool | None = None,
) -> Stream:
    """By default the files are streamed if they are large and nothing needs all their rows at once."""
    request = ReadRequest(options, weights, targets, expected)
    sources, lookup_sources = (
        open_sources(expand_directories(paths, request)),
        open_sources(request.lookup_paths),
    )
    versions = read_source_versions(sources)
    with detect_changes({**versions, **read_source_versions(lookup_sources)}):
        reader = BatchReader(sources, lookup_sources, request, sizes.BATCH_BYTES)
        obstacle = reader.find_streaming_obstacle()
        if is_streamed and obstacle:
            raise ValueError(
                f"the data cannot be read in batches, because {obstacle} needs all of it at once"
            )
        if is_streamed is None:
            is_streamed = reader.n_bytes > sizes.STREAMED_BYTES and not obstacle and not reader.is_zero_copy
        if is_streamed:
            reader.prepare_streaming()
            return Stream(reader, versions, reader.layout)
        try:
            dataset = _collect_batches(reader)
        except LateNumbersError:
            reader = BatchReader(sources, lookup_sources, request, UNLIMITED)
            dataset = _collect_batches(reader)
    return Stream(
        dataset,
        {path: version for path, version in versions.items() if is_memory_mapped(path)},
        reader.layout,
    )


def read_dataset(
    paths: Sequence[Path | Source],
    options: ReadOptions,
    *,
    weights: str | None = None,
    targets: Targets = NO_TARGETS,
    expected: ExpectedSchema | None = None,
) -> Dataset:
    """Read all the rows into memory, whatever their size."""
    return open_stream(
        paths, options, weights=weights, targets=targets, expected=expected, is_streamed=False
    ).schema


def _collect_batches(reader: BatchReader) -> Dataset:
    schema, statistics = reader.schema, ScanStatistics.create()
    if not reader.is_zero_copy:
        cause = reader.find_streaming_obstacle() or "this command"
        check_memory(
            reader.n_bytes,
            f"reading {schema.source}",
            f"{cause} needs all the rows at once, so use a sample of them",
        )

    def iter_batches() -> Iterator[Dataset]:
        yield from statistics.observe(reader.iter_first_pass())
        statistics.check(reader)

    data = concatenate_datasets(
        iter_batches(), int(reader.n_rows * (1 if reader.is_counted else _ESTIMATE_MARGIN))
    )
    data.check_labels_present()
    if reader.joins.responses:
        check_responses_not_copied(data)
    return replace(
        data,
        source=schema.source,
        passthrough_columns={
            name: convert_numeric_text(column) for name, column in data.passthrough_columns.items()
        },
        excluded_columns=schema.excluded_columns,
        excluded_rows=schema.excluded_rows + statistics.excluded_rows,
        warnings=schema.warnings,
    )


def _merge_constants(first: ClassConstants | None, second: ClassConstants | None) -> ClassConstants | None:
    return first.merge(second) if first and second else first or second


def _release_memory(batches: Iterable[Dataset]) -> Iterator[Dataset]:
    """Return freed memory to the system after each batch, since NumPy cannot use pyarrow's pool."""
    for batch in batches:
        pa.default_memory_pool().release_unused()
        yield batch
    pa.default_memory_pool().release_unused()
