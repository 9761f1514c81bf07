"""Matrices with names, written as CSV, Parquet, npy, npz or TIFF so that the reader gets them back."""

import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from eigenspace.io.cells import escape_formulas
from eigenspace.io.column_text import format_as_text, is_opaque
from eigenspace.io.concurrency import run_in_threads
from eigenspace.io.formats.arrays import COLUMN_NAMES_KEY
from eigenspace.io.messages import CONTROL_CHARACTERS, quote_name
from eigenspace.io.npz_members import ArrayHeader
from eigenspace.io.output import Output

_GZIP_WRAPPER = 16


type Writer = Callable[[Output | Iterable[Output], BinaryIO], None]
type _BatchWriter = Callable[[Iterator[Output], BinaryIO], None]


def get_writer(path: Path) -> Writer:
    """The writer that the extension names. With none, as for standard output, it is CSV.

    A writer takes one `Output`, or an iterable of at least one with the same columns and types, which it
    writes as they come. For npy and TIFF the file must be able to seek, as those of `write_atomically` can.
    """
    name = path.name.lower()
    writer = next((writer for extension, writer in _WRITERS.items() if name.endswith(extension)), None)
    if writer is None and path.suffix:
        raise ValueError(f"cannot write {path}: its extension must be one of {', '.join(_WRITERS)}")
    return lambda outputs, file: (writer or _write_csv)(_check_batches(outputs), file)


def _check_batches(outputs: Output | Iterable[Output]) -> Iterator[Output]:
    first = None
    for output in [outputs] if isinstance(outputs, Output) else outputs:
        columns = list(output.names), list(output.passthrough_columns), output.values.dtype
        if columns != (first := first or columns):
            raise ValueError("the batches of one output must have the same columns and dtype")
        yield output
    if first is None:
        raise ValueError("there are no rows to write")


def _iter_csv_chunks(
    outputs: Iterator[Output], delimiter: str, *, is_terminal: bool = False
) -> Iterator[Any]:
    def escape(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if not (pa.types.is_string(column.type) or is_opaque(column.type)):
            return column
        text = escape_formulas(format_as_text(column))
        return pc.replace_substring_regex(text, CONTROL_CHARACTERS, "\ufffd") if is_terminal else text

    def encode(rows: Output, include_header: bool) -> pa.Buffer:
        for name, column in rows.passthrough_columns.items():
            if pa.types.is_nested(column.type):
                raise ValueError(
                    f"column {quote_name(name)} holds lists or records, so it can be kept only in Parquet"
                )
        table, sink = rows.to_arrow(), pa.BufferOutputStream()
        table = pa.table([*map(escape, table.columns)], escape(pa.array(table.column_names)).to_pylist())
        options = pyarrow.csv.WriteOptions(include_header=include_header, delimiter=delimiter)
        pyarrow.csv.write_csv(table, sink, options)
        return sink.getvalue()

    # Printing the digits is most of the work, and pyarrow does it on one thread.
    slices = (rows for output in outputs for rows in output.iter_slices())
    jobs = (partial(encode, rows, include_header=index == 0) for index, rows in enumerate(slices))
    return run_in_threads(jobs, pa.cpu_count())


def _write_csv(outputs: Iterator[Output], file: BinaryIO, delimiter: str = ",") -> None:
    file.writelines(_iter_csv_chunks(outputs, delimiter, is_terminal=file.isatty()))


def _write_gzip(outputs: Iterator[Output], file: BinaryIO, delimiter: str) -> None:
    compressor = zlib.compressobj(level=1, wbits=_GZIP_WRAPPER + zlib.MAX_WBITS)
    file.writelines(map(compressor.compress, _iter_csv_chunks(outputs, delimiter)))
    file.write(compressor.flush())


def _write_parquet(outputs: Iterator[Output], file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    with ExitStack() as stack:
        writer = None
        for table in (output.to_arrow(output.list_name) for output in outputs):
            writer = writer or stack.enter_context(ParquetWriter(file, table.schema, use_dictionary=False))
            writer.write_table(table)


def _write_npy(outputs: Iterator[Output], file: BinaryIO) -> None:
    first, start, n_rows = next(outputs), file.tell(), 0
    if first.cube_shape:
        from eigenspace.io.images.results import assemble_cube

        np.save(file, assemble_cube(chain([first], outputs)), allow_pickle=False)
        return
    _write_header(file, first.values.dtype, (0, len(first.names)))
    for output in chain([first], outputs):
        for rows in output.iter_slices():
            file.write(rows.values.tobytes())
        n_rows += len(output.values)
    # NumPy pads a header so that its count of rows can grow in place.
    end = file.tell()
    file.seek(start)
    _write_header(file, output.values.dtype, (n_rows, len(output.names)))
    file.seek(end)


def _write_tiff(outputs: Iterator[Output], file: BinaryIO) -> None:
    from eigenspace.io.images.results import write_tiff

    write_tiff(outputs, file)


def _write_npz(outputs: Iterator[Output], file: BinaryIO) -> None:
    """A member of an archive starts with its size and type, so the batches wait in a temporary file."""
    chunks: dict[str, list[tuple[int, ArrayHeader]]] = {}
    # The default temporary directory may be in memory.
    is_on_disk = isinstance(name := getattr(file, "name", None), str)
    with tempfile.TemporaryFile(dir=Path(str(name)).parent if is_on_disk else None) as temporary_file:
        for output in outputs:
            for rows in output.iter_slices():
                for key, array in _convert_to_arrays(rows).items():
                    chunks.setdefault(key, []).append(
                        (temporary_file.tell(), ArrayHeader(array.shape, array.dtype))
                    )
                    temporary_file.write(array.tobytes())
        with zipfile.ZipFile(file, "w") as archive:
            with archive.open(f"{COLUMN_NAMES_KEY}.npy", "w", force_zip64=True) as member:
                np.save(member, np.array(output.names, dtype=str), allow_pickle=False)
            for key, stored in chunks.items():
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    _copy_chunks(temporary_file, stored, member)


def _convert_to_arrays(output: Output) -> dict[str, NDArray[Any]]:
    arrays = {"values": output.values}
    for name, column in output.get_renamed_columns(["values", COLUMN_NAMES_KEY]).items():
        has_numpy_type = not (is_opaque(column.type) or pa.types.is_time(column.type))
        array = (column if has_numpy_type else format_as_text(column)).to_numpy()
        if array.dtype.hasobject:
            array = np.array(["" if value is None else str(value) for value in array], dtype=str)
        arrays[name or "index"] = array
    return arrays


def _copy_chunks(temporary_file: IO[bytes], chunks: list[tuple[int, ArrayHeader]], member: IO[bytes]) -> None:
    """One array from its chunks, in the type that holds them all: that of the longest text, say."""
    common = np.result_type(*{header.dtype for _, header in chunks})
    n_rows = sum(header.shape[0] for _, header in chunks)
    _write_header(member, common, (n_rows, *chunks[0][1].shape[1:]))
    for offset, header in chunks:
        temporary_file.seek(offset)
        chunk = np.frombuffer(temporary_file.read(header.n_bytes), header.dtype)
        member.write(chunk.astype(common, copy=False).tobytes())


def _write_header(file: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


_WRITERS: dict[str, _BatchWriter] = {
    ".csv": _write_csv,
    ".tsv": partial(_write_csv, delimiter="\t"),
    ".csv.gz": partial(_write_gzip, delimiter=","),
    ".tsv.gz": partial(_write_gzip, delimiter="\t"),
    ".parquet": _write_parquet,
    ".npy": _write_npy,
    ".npz": _write_npz,
    ".tif": _write_tiff,
    ".tiff": _write_tiff,
}
