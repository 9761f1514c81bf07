"""Batch sizes and input limits. docs/data-files.md states them."""

from eigenspace.core.limits import check_memory

# Bytes of float64 per batch: enough to amortize the per-column cost of 1,000 columns.
BATCH_BYTES = 1 << 24
# A matrix product with fewer rows is memory-bound, so wide rows are not split further.
MIN_BATCH_ROWS = 256
SHARD_BYTES = 8 * BATCH_BYTES
# Data larger than this is streamed.
STREAMED_BYTES = 200 << 20
HEAD_BYTES = 1 << 20

# The widest tables in use, methylation arrays, have 935,000 columns; hashed text features run to 2**24.
MAX_TABLE_COLUMNS = 1_000_000
MAX_MATRIX_COLUMNS = 20_000_000
MAX_LINE_BYTES = 1 << 26
MAX_WORKBOOK_BYTES = 2 * 10**9
# Deflate compresses by at most 1,032, so an array that expands by more than this is mostly unwritten.
MAX_STREAMED_EXPANSION = 10_000


def check_column_count(count: int, maximum: int, source: str) -> None:
    if count > maximum:
        raise ValueError(
            f"{source} has {count:,} columns, and the limit is {maximum:,}; "
            "save it with a row for each sample"
        )


def check_unpacked_size(n_bytes: float, source: str) -> None:
    check_memory(n_bytes, f"unpacking {source}", "save the data as npy or Parquet, which are streamed")
