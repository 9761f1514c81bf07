"""SPSS, Stata and SAS files, by pyreadstat, which reads their declared missing values as missing."""

import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat

from eigenspace.io import sizes
from eigenspace.io.errors import wrap_decode_errors
from eigenspace.io.messages import quote_names
from eigenspace.io.names import normalize_header
from eigenspace.io.request import ReadRequest
from eigenspace.io.sources import Source
from eigenspace.io.table import Table, TableFile

_READERS = {
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".por": pyreadstat.read_por,
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}
# A Python float, its pointer, and its copy in Arrow.
_BYTES_PER_CELL = 40


def open_file(source: Source, request: ReadRequest) -> TableFile:
    path, read = source.path, _READERS[source.path.suffix.lower()]
    problem, errors = (
        f"{path} is damaged, or is not a {path.suffix} file",
        (pyreadstat.ReadstatError, pyreadstat.PyreadstatError),
    )
    with wrap_decode_errors(problem, *errors):
        _, metadata = read(path, metadataonly=True, output_format="dict")
    sizes.check_column_count(len(metadata.column_names), sizes.MAX_TABLE_COLUMNS, source.name)
    # The transport formats do not state their row count.
    n_cells = (metadata.number_rows or 0) * len(metadata.column_names) or path.stat().st_size // 8
    sizes.check_unpacked_size(_BYTES_PER_CELL * n_cells, source.name)
    with wrap_decode_errors(problem, *errors):
        data, metadata = read(path, output_format="dict")
        names, warnings = normalize_header(list(data))
        columns = {name: _convert_values(data.pop(key)) for name, key in zip(names, list(data), strict=True)}

    class_columns, coded_columns = request.find_verbatim_columns(names), []
    for name, labels in metadata.variable_value_labels.items():
        if name not in columns:
            continue
        values = columns[name].to_pylist()
        if name in class_columns and any(value in labels for value in values):
            texts = columns[name].cast(pa.string()).to_pylist()
            columns[name] = pa.chunked_array([[*map(labels.get, values, texts, strict=True)]], pa.string())
        elif not pa.types.is_string(columns[name].type) and set(values) - {None} <= labels.keys():
            coded_columns.append(name)
    if coded_columns:
        warnings.append(
            f"the values of {quote_names(coded_columns)} are codes with labels, and count as numbers; "
            "`exclude` any that are categories"
        )
    return TableFile.from_table(Table(source.name, columns, warnings=warnings))


def _convert_values(values: list[object]) -> pa.ChunkedArray:
    column = pa.chunked_array([pa.array(values, from_pandas=True)])
    # These programs have no missing string but the empty one.
    return pc.if_else(pc.equal(column, ""), None, column) if pa.types.is_string(column.type) else column
