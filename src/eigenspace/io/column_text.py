"""Arrow columns of any scalar type as text or Python values, without pandas."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def is_opaque(data_type: pa.DataType) -> bool:
    """True for bytes and for extension types such as UUID, which Arrow cannot always cast to text."""
    byte_types = (
        pa.types.is_binary,
        pa.types.is_large_binary,
        pa.types.is_binary_view,
        pa.types.is_fixed_size_binary,
    )
    return isinstance(data_type, pa.BaseExtensionType) or any(test(data_type) for test in byte_types)


def format_as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A string column. A UUID has its canonical form, and bytes that are not UTF-8 are hexadecimal."""
    if not is_opaque(column.type):
        return column.cast(pa.string())
    return pa.chunked_array([[*map(_format_value, column.to_pylist())]], pa.string())


def make_text_column(values: Iterable[object]) -> pa.ChunkedArray:
    """File names need not be valid Unicode, as Arrow's strings must."""
    return pa.chunked_array([[str(value).encode(errors="backslashreplace").decode() for value in values]])


def format_nanoseconds(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Timestamps, times and durations in nanoseconds as text, since Python's own types cannot hold them."""
    return format_as_text(column) if _has_nanoseconds(column.type) else column


def convert_for_display(column: pa.ChunkedArray) -> list[Any]:
    """The values as Python objects whose `str` is readable, with None for nulls."""
    if _has_nanoseconds(column.type):
        column = pc.replace_substring(format_as_text(column), ".000000000", "")
    return (format_as_text(column) if is_opaque(column.type) else column).to_pylist()


def _has_nanoseconds(data_type: pa.DataType) -> bool:
    return getattr(data_type, "unit", None) == "ns"


def _format_value(value: object) -> str | None:
    if not isinstance(value, bytes):
        return None if value is None else str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.hex()
