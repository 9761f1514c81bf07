"""The rows of a Parquet file's row groups, in batches and in bounded memory.

pyarrow holds a page and a dictionary of every column that it is reading, about 2 MB each. A wide and long
row group is therefore read a few columns at a time into a temporary file, and reassembled from there.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, islice
from typing import IO

import pyarrow as pa
from pyarrow.parquet import ParquetFile

_PAGE_BYTES = 1 << 20
_MAX_OPEN_PAGE_BYTES = 1 << 27
COLUMNS_AT_ONCE = 16


def read_row_groups(file: ParquetFile, groups: Sequence[int], n_rows: int) -> Iterator[pa.Table]:
    """Yield tables of at most `n_rows`."""
    for read, run in groupby(groups, partial(_choose_reader, file, n_rows)):
        yield from read(file, list(run), n_rows)


def _choose_reader(
    file: ParquetFile, n_rows: int, group: int
) -> Callable[[ParquetFile, list[int], int], Iterator[pa.Table]]:
    if n_rows / 2 < file.metadata.row_group(group).num_rows <= n_rows:
        return _read_whole_groups
    return _read_by_columns if _has_many_pages(file, group) else _read_batches


def _read_whole_groups(file: ParquetFile, groups: list[int], n_rows: int) -> Iterator[pa.Table]:
    return map(file.read_row_group, groups)


def _read_batches(file: ParquetFile, groups: list[int], n_rows: int) -> Iterator[pa.Table]:
    """pyarrow's threads were no faster, and kept 30 MB more."""
    return map(pa.table, file.iter_batches(n_rows, groups, use_threads=False))


def _read_by_columns(file: ParquetFile, groups: list[int], n_rows: int) -> Iterator[pa.Table]:
    return chain.from_iterable(_read_group_by_columns(file, group, n_rows) for group in groups)


def _has_many_pages(file: ParquetFile, group: int) -> bool:
    names, stored = file.schema_arrow.names, file.metadata.row_group(group)
    # pyarrow picks columns by name.
    if len(set(names)) < len(names) or not stored.num_rows:
        return False
    # A page is held both compressed and decompressed.
    return 2 * min(stored.total_byte_size, _PAGE_BYTES * stored.num_columns) > _MAX_OPEN_PAGE_BYTES


def _read_group_by_columns(file: ParquetFile, group: int, n_rows: int) -> Iterator[pa.Table]:
    names = file.schema_arrow.names
    bands = [names[start : start + COLUMNS_AT_ONCE] for start in range(0, len(names), COLUMNS_AT_ONCE)]

    def iter_batches(band: list[str]) -> Iterator[pa.RecordBatch]:
        return file.iter_batches(n_rows, [group], band, use_threads=False)

    # The first batch may be all that is needed, so it is not delayed by the rest.
    yield _concatenate_columns([next(iter_batches(band)) for band in bands])
    with tempfile.TemporaryFile() as temporary_file:
        spans = [
            [_write_batch(batch, temporary_file) for batch in islice(iter_batches(band), 1, None)]
            for band in bands
        ]
        for batch_spans in zip(*spans, strict=True):
            yield _concatenate_columns([_read_batch(temporary_file, *span) for span in batch_spans])


def _write_batch(batch: pa.RecordBatch, temporary_file: IO[bytes]) -> tuple[int, int]:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    try:
        return temporary_file.tell(), temporary_file.write(sink.getvalue())
    except OSError as error:
        raise ValueError(
            f"cannot unpack a wide Parquet row group in {tempfile.gettempdir()}: {error.strerror}; "
            "save smaller row groups, or set TMPDIR to a directory with more space"
        ) from None


def _read_batch(temporary_file: IO[bytes], offset: int, size: int) -> pa.RecordBatch:
    temporary_file.seek(offset)
    return pa.ipc.open_stream(temporary_file.read(size)).read_next_batch()


def _concatenate_columns(bands: list[pa.RecordBatch]) -> pa.Table:
    columns = [column for band in bands for column in band.columns]
    return pa.table(columns, [name for band in bands for name in band.schema.names])
