"""Matrix Market files, by SciPy. Those that list coordinates stay sparse."""

import io
import re

from scipy import sparse
from scipy.io import mminfo, mmread

from eigenspace.io.errors import wrap_decode_errors
from eigenspace.io.formats.arrays import convert_to_csr, open_arrays, wrap_matrix
from eigenspace.io.messages import format_count
from eigenspace.io.request import ReadRequest
from eigenspace.io.sizes import check_unpacked_size
from eigenspace.io.sources import Source
from eigenspace.io.table import TableFile

# An entry is held twice at the peak: as a value with two indices, and in CSR form with one.
_BYTES_PER_ENTRY = 28
_COMMENTS_AND_SIZES = re.compile(rb"(?:\s*+%[^\n]*+)*+\s*+[^\n]*+")
_NUMBER = rb"[-+]?+(?:(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+|(?i:nan|infinity|inf))"
_NON_INTEGER = re.compile(rb"[.eEnN]")
_VALUE_COUNTS = {"pattern": 0, "complex": 2}


def open_file(source: Source, request: ReadRequest) -> TableFile:
    with source.open() as file:
        check_unpacked_size(2 * source.estimate_unpacked_size(), source.name)
        # SciPy can crash on a last line that has no end.
        text = file.read() + b"\n"
    problem = f"{source.name} cannot be read as Matrix Market"
    with wrap_decode_errors(problem):
        _, _, n_entries, layout, field, _ = mminfo(io.BytesIO(text))
        header = _COMMENTS_AND_SIZES.match(text)
        assert header is not None
        _check_entries(text, header.end(), layout, field)
    if field.endswith("integer") and _NON_INTEGER.search(text, header.end()):
        # Under an integer header SciPy stops at the first other character, and reads 2e3 as 2.
        text = re.sub(field.encode(), b"real", text, count=1, flags=re.IGNORECASE)
    check_unpacked_size(_BYTES_PER_ENTRY * n_entries, source.name)
    with wrap_decode_errors(problem):
        matrix = mmread(io.BytesIO(text), spmatrix=False)
    matrix = convert_to_csr(matrix, source.name) if sparse.issparse(matrix) else matrix
    return open_arrays(source.name, {"": wrap_matrix(matrix)}, request)


def _check_entries(text: bytes, start: int, layout: str, field: str) -> None:
    """SciPy ignores the rest of a line after the last value it expects, so it would read 1,5 as 1."""
    index_count, value_count = 2 * (layout == "coordinate"), _VALUE_COUNTS.get(field, 1)
    entry = rb"[ \t]++".join([rb"\d++"] * index_count + [_NUMBER] * value_count)
    valid = re.compile(rb"(?:\s*+%b[ \t\r]*+\n)*+\s*+" % entry).match(text, start)
    if valid and valid.end() < len(text):
        line = text.count(b"\n", 0, valid.end()) + 1
        expected = "2 integer indices and " * bool(index_count) + format_count(value_count, "value")
        raise ValueError(
            f"line {line} holds something other than numbers in the form that the header declares, {expected}"
        )
