"""What `inspect` shows: a file's layout, and its first rows as they will be read."""

from dataclasses import asdict

import numpy as np

from eigenspace.io.dataset import Dataset
from eigenspace.io.exclusions import ExcludedRows
from eigenspace.io.layout import ColumnRole, Dialect, NumberFormat, TableLayout
from eigenspace.io.messages import format_count, format_list, quote_name
from eigenspace.io.stream import Stream
from eigenspace.io.table import to_dense
from eigenspace.report.page import Page, Section, Table
from eigenspace.report.phrases import short, some_names

SHOWN_ROWS = 5
_SHOWN_COLUMNS = 6
_CHARACTER_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", ".": "point", " ": "space"}


def list_exclusion_facts(schema: Dataset, excluded_rows: ExcludedRows) -> list[tuple[str, str]]:
    """The columns and rows that are not fitted, for a summary or a report."""
    names_by_role: dict[ColumnRole, list[str]] = {}
    for name, role in schema.excluded_columns.items():
        names_by_role.setdefault(role, []).append(name or "the first column")
    columns = "; ".join(f"{some_names(names)} ({role})" for role, names in names_by_role.items())
    return [("Set aside", columns)] * bool(columns) + [
        ("Left out", phrase) for phrase in excluded_rows.describe()
    ]


def build_exclusion_fields(schema: Dataset, excluded_rows: ExcludedRows) -> dict[str, object]:
    """The same for `--json`."""
    columns = {name: role.value for name, role in schema.excluded_columns.items()}
    return {"excluded_rows": excluded_rows.to_dict(), "excluded_columns": columns}


def build_layout_page(data: Stream, layout: TableLayout, head: Dataset) -> Page:
    """`head` has the first rows, and every row that was left out as far as the file was read."""
    schema, facts = data.schema, []
    if layout.dialect is not None and layout.line_unit == "line":
        facts += [
            ("Encoding", str(layout.encoding).replace("_", "-")),
            ("Dialect", _describe_dialect(layout.dialect)),
        ]
    if layout.dialect is not None:
        formats = [f"{short(name)}: {_describe_format(each)}" for name, each in layout.column_formats.items()]
        lines = format_list([*map(str, layout.header_lines)])
        facts += [
            ("Numbers", "; ".join([_describe_format(layout.number_format), *formats[:_SHOWN_COLUMNS]])),
            ("Header", f"{layout.line_unit} {lines}" if lines else "none"),
            ("Data", f"from {layout.line_unit} {layout.first_data_line}"),
        ]
    facts += [("Samples", "the file's columns" if layout.is_transposed else "the file's rows")]
    facts += [("Features", some_names(schema.features))]
    if schema.responses:
        facts.append(("Responses", some_names(schema.responses.features)))
    facts += list_exclusion_facts(schema, head.excluded_rows) + [
        ("Note", warning) for warning in data.warnings
    ]
    rows = ("" if data.is_counted else "about ") + format_count(data.n_rows, "row")
    lead = [f"It is read as {rows} of {format_count(len(schema.features), 'column')}."]
    if data.dataset is None:
        lead.append("The data is large, so only its first batch was checked.")

    values = to_dense(head.values[:, :_SHOWN_COLUMNS])
    cells = [
        [head.get_row_name(row), *(f"{value:.7g}" for value in values[row])] for row in range(head.n_rows)
    ]
    caption = f"The first {_SHOWN_COLUMNS} columns." * (len(schema.features) > _SHOWN_COLUMNS)
    table = Table("First rows", ["", *schema.features[:_SHOWN_COLUMNS]], cells, caption)
    return Page(f"Layout of {schema.source}", lead, [Section("", tables=[table], facts=facts)])


def build_layout_fields(data: Stream, layout: TableLayout, head: Dataset) -> dict[str, object]:
    schema = data.schema
    fields: dict[str, object] = {
        "n_samples": data.n_rows,
        "is_counted": data.is_counted,
        "features": schema.features,
    }
    if layout.dialect is not None:
        fields |= {
            "encoding": layout.encoding,
            "dialect": asdict(layout.dialect),
            "number_format": asdict(layout.number_format),
            "column_formats": {name: asdict(each) for name, each in layout.column_formats.items()},
            "header_lines": np.array(layout.header_lines, int),
            "first_data_line": layout.first_data_line,
        }
    return fields | {
        "transpose": layout.is_transposed,
        "responses": schema.responses.features if schema.responses else [],
        **build_exclusion_fields(schema, head.excluded_rows),
        "row_names": [*map(head.get_row_name, range(head.n_rows))],
        "rows": to_dense(head.values),
    }


def _describe_dialect(dialect: Dialect) -> str:
    delimiter = "spaces" if dialect.min_spaces else _name_character(dialect.delimiter)
    quote = {None: "no quotes", '"': "double quotes", "'": "single quotes"}.get(
        dialect.quote, f"quote {dialect.quote}"
    )
    return f"{delimiter} between fields, {quote}" + ", backslash escapes" * bool(dialect.escape)


def _describe_format(number_format: NumberFormat) -> str:
    decimal, thousands, unit = number_format.decimal, number_format.thousands, number_format.unit
    phrases = [f"decimal {_name_character(decimal)}" if decimal else "integers"]
    phrases += [f"{_name_character(thousands[0])} between thousands"] if thousands else []
    return ", ".join(phrases + [f"with {unit}"] * bool(unit))


def _name_character(character: str) -> str:
    return _CHARACTER_NAMES.get(character, quote_name(character))
