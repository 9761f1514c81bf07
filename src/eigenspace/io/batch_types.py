"""The types to which every batch of a stream is cast, since an output cannot change its types midway."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from eigenspace.io.column_text import convert_for_display, format_as_text, is_opaque
from eigenspace.io.dataset import Dataset
from eigenspace.io.labels import cast_losslessly, convert_numeric_text, find_missing_labels
from eigenspace.io.messages import quote_name
from eigenspace.io.table import Table


def infer_label_types(schema: Dataset, sample: Table) -> Dataset:
    """Make the classes and groups numbers if those of `sample` are, since numbers sort differently.

    Other text columns stay text, which no later row can contradict.
    """
    columns = dict(schema.passthrough_columns)
    for name in (schema.label_column, schema.group_column):
        if name is not None:
            column = sample.get_column(name)
            if pa.types.is_string(column.type) and len(labels := column.filter(~find_missing_labels(column))):
                columns[name] = pa.chunked_array([], convert_numeric_text(labels).type)
    return replace(schema, passthrough_columns=columns)


def cast_batch(batch: Dataset, schema: Dataset) -> Dataset:
    responses = None
    if batch.responses and schema.responses:
        responses = replace(
            batch.responses, values=batch.responses.values.astype(schema.responses.values.dtype, copy=False)
        )
    return replace(
        batch,
        values=batch.values.astype(schema.values.dtype, copy=False),
        responses=responses,
        passthrough_columns={
            name: _cast_column(batch, name, column.type)
            for name, column in schema.passthrough_columns.items()
        },
        id_column=schema.id_column,
        label_column=schema.label_column,
        group_column=schema.group_column,
    )


def _cast_column(batch: Dataset, name: str, data_type: pa.DataType) -> pa.ChunkedArray:
    if (column := batch.passthrough_columns.get(name)) is None:
        return pa.chunked_array([pa.nulls(batch.n_rows, data_type)])
    if column.type == data_type:
        return column
    if is_opaque(column.type) or (pa.types.is_temporal(column.type) and pa.types.is_string(data_type)):
        column = format_as_text(column)
    column = pc.if_else(find_missing_labels(column), None, column)
    if (converted := cast_losslessly(column, data_type)) is not None:
        return converted
    values = column.unique()
    index = next(i for i in range(len(values)) if cast_losslessly(values[i : i + 1], data_type) is None)
    (value,) = convert_for_display(values[index : index + 1])
    cell = batch.locate_cell(pc.index(column, values[index]).as_py(), name)
    raise ValueError(
        f"{cell}: {quote_name(str(value))} is not of type {data_type}, as the column's first rows are; "
        "write all its values alike, or move this row to the top"
    )
