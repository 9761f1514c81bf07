"""fvecs files of descriptors: for each, its length as an int32 and then that many float32."""

from functools import partial
from pathlib import Path

import numpy as np

from eigenspace.io.formats.arrays import StoredArray, make_template, open_matrix
from eigenspace.io.request import ReadRequest
from eigenspace.io.sources import Source
from eigenspace.io.table import Matrix, TableFile


def open_file(source: Source, request: ReadRequest) -> TableFile:
    path, n_bytes = source.path, source.path.stat().st_size
    width = int(np.fromfile(path, "<i4", 1)[0]) if n_bytes >= 4 else 0
    if width < 1 or n_bytes % (4 * (width + 1)):
        raise ValueError(f"{path} is damaged, or is not an fvecs file: it is not a whole number of vectors")
    shape = n_bytes // (4 * (width + 1)), width
    # Mapping it whole would check every length, which is a pass over the file.
    array = StoredArray(shape, np.dtype("<f4"), partial(_map_rows, path, width), chunk_rows=1)
    return open_matrix(make_template(source.name, array), array)


def _map_rows(path: Path, width: int, rows: slice) -> Matrix:
    words = np.memmap(path, "<i4", "r").reshape(-1, width + 1)[rows]
    if (is_invalid := words[:, 0] != width).any():
        row = int(is_invalid.argmax())
        raise ValueError(
            f"{path} is damaged: vector {rows.start + row + 1:,} has length {words[row, 0]}, not {width}"
        )
    return words[:, 1:].view("<f4")
