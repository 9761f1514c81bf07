"""Random tables in random layouts. Each is read exactly, at once or with the options that an error names."""

import csv
import gzip
import io
import random
from dataclasses import dataclass, replace

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal

from eigenspace.io.errors import AmbiguousLayoutError
from eigenspace.io.options import ReadOptions
from eigenspace.io.stream import read_dataset

WORDS = ["oak", "Doe, J", "red elm", 'the "ash"', "São Tomé", "O'Neil", "fir; old", "yew", "Total SA", "pine"]
SETTINGS = [
    ["Operator", "Kim"],
    ["Scans", "32"],
    ["Date", "2024-01-31"],
    ["Gain", "2"],
    ["Mode", "fast scan"],
]
FOOTERS = [["Source: field survey", " spring 2024"], ["Note: values are provisional."], ["* estimated"]]


@dataclass
class SavedTable:
    values: np.ndarray
    rows: list[list[str]]
    delimiter: str
    options: dict[str, object]
    """A true value for each option that an error may name."""
    is_transposed: bool


def generate_values(rng, shape):
    """Return the values and their count of decimals."""
    normal = np.random.default_rng(rng.getrandbits(32)).normal(size=shape)
    columns = np.arange(shape[1])
    values, decimals = rng.choice(
        [
            (np.abs(300 * normal) + 1, 0),
            (np.exp(7 + normal), 0),
            (normal, 2),
            (0.5 + 0.05 * normal, 3),
            (50 + 5 * normal, 3),
            (2000 + 900 * normal, 2),
            ((10 + normal) * 0.7**columns, 2),
            (np.sort(20 + 4 * normal, axis=0), 1),
        ]
    )
    return values.round(decimals) + 0.0, decimals


def generate_table(rng):
    n_rows, n_columns = rng.choice([5, 8, 12, 30, 120]), rng.choice([2, 3, 4, 6, 15])
    values, decimals = generate_values(rng, (n_rows, n_columns))
    delimiter = rng.choice([",", ",", ";", "\t", "|", " ", "sheet"])
    decimal = rng.choice(".,") if delimiter in ";\t" else "."
    thousands = {".": ",", ",": "."}[decimal] if delimiter in ",;\t" and rng.random() < 0.3 else ""
    options = {"decimal": decimal, "thousands": thousands or "none", "na_values": ("none",), "quote": '"'}

    def format_number(value):
        return f"{value:,.{decimals}f}".translate({ord(","): thousands, ord("."): decimal})

    body = [[*map(format_number, row)] for row in values]
    if delimiter != " " and rng.random() < 0.15:
        template = rng.choice(["{}%", "${}", "{} €"])
        body = [[*row[:-1], template.format(row[-1])] for row in body]

    is_transposed = rng.random() < 0.2
    wavelengths = np.cumsum([rng.choice([10, 11, 25]) for _ in range(max(n_rows, n_columns))]) + 20_000
    label_kinds = ["axis", "patterned"] if is_transposed else [None, "patterned", "words", "counter"]
    label_kind = rng.choice(label_kinds[: 4 if n_rows >= 10 else 3])
    labels = {
        None: None,
        "axis": [*map(str, wavelengths)],
        "patterned": [f"plot{index + 1}" for index in range(n_rows)],
        "words": [f"{rng.choice(WORDS)}{' ' * (index > 0)}{'I' * index}" for index in range(n_rows)],
        "counter": [*map(str, range(1, n_rows + 1))],
    }[label_kind]
    corner = {"axis": "Wavelength (nm)", "counter": "No."}.get(label_kind, rng.choice(["sample", "Plot", ""]))
    names = [f"v{index + 1}" for index in range(n_columns)]
    axis = [*map(str, wavelengths[:n_columns])]
    headers = [[names], [names], [names, rng.choices(["mg/L", "cm", "%"], k=n_columns)], []]
    if not is_transposed:
        headers.append([[f"Z{index}" for index in range(n_columns)], names])
    if not is_transposed and n_columns > 3:
        headers += [[axis], [axis, [str(10**10 // int(each)) for each in axis]]]
    header = rng.choice(headers[: 3 if label_kind == "axis" else None])
    options |= {
        "header": bool(header),
        "header_rows": len(header),
        "delimiter": delimiter.replace(" ", "space"),
    }

    if labels:
        header = [[corner if index == 0 else "unit", *row] for index, row in enumerate(header)]
        body = [[label, *row] for label, row in zip(labels, body, strict=False)]
        if rng.random() < 0.3 and body[0][-1][-1].isdigit() and body[0][-1][0] != "$":
            statistics = {
                "Total": values.sum(axis=0),
                "Mean": values.mean(axis=0),
                "SD": values.std(axis=0, ddof=1),
            }
            summaries = [
                [name, *map(format_number, statistics[name])]
                for name in rng.sample(sorted(statistics), rng.randint(1, 3))
            ]
            body = [*summaries, *body] if header and rng.random() < 0.3 else [*body, *summaries]
    if not is_transposed and rng.random() < 0.25:
        header = [[*row, "class" if index == 0 else ""] for index, row in enumerate(header)]
        body = [[*row, rng.choice(["wet", "dry"])] for row in body]
    if rng.random() < 0.1:
        body.insert(rng.randrange(1, len(body)), rng.choice([[], ["# lamp changed"]]))

    preamble = rng.choice(
        [[], [], [["Survey of 2024"]], [["# exported by a meter"], ["# version 2"]], SETTINGS, SETTINGS * 20]
    )
    preamble = preamble + [[]] * (bool(preamble) and rng.random() < 0.5)
    footer = rng.choice([[], [], [[], *FOOTERS], FOOTERS[:1], FOOTERS[1:]])
    options |= {"skip_rows": len(preamble), "skip_footer": len(footer)}
    rows = [*preamble, *header, *body, *footer]
    if delimiter != " " and rng.random() < 0.3:
        # A spreadsheet pads every row to the same length.
        rows = [row + [""] * (max(map(len, rows)) - len(row)) for row in rows]
    return SavedTable(values.T if is_transposed else values, rows, delimiter, options, is_transposed)


def save_table(table, rng, directory):
    if table.delimiter == "sheet":
        workbook = openpyxl.Workbook()
        for row in table.rows:
            workbook.active.append(
                [float(cell) if cell.replace(".", "").removeprefix("-").isdigit() else cell for cell in row]
            )
        workbook.save(path := directory / "table.xlsx")
        return path
    text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])
    writer = csv.writer(
        text, delimiter=table.delimiter, lineterminator=(end := rng.choice(["\n", "\r\n"])), quoting=quoting
    )
    for row in table.rows:
        if row and row[0].startswith("#"):
            text.write(table.delimiter.join(row) + end)
        else:
            writer.writerow(['""' if cell == "" and table.delimiter == " " else cell for cell in row])
    content = (
        text.getvalue()
        .replace('""""""', '""')
        .encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    )
    (path := directory / "table.csv").write_bytes(gzip.compress(content) if rng.random() < 0.1 else content)
    return path


def read_following_errors(path, table):
    """Return the values, and the options that the errors asked for."""
    options, answers = ReadOptions(transpose=table.is_transposed), {}
    while True:
        try:
            return read_dataset([path], replace(options, **answers)).values, answers
        except AmbiguousLayoutError as error:
            named = {
                name: table.options[name]
                for name in error.options
                if name in table.options and f"`{name}" in str(error)
            }
            if table.delimiter == "sheet":
                named = {name: value for name, value in named.items() if name not in ("delimiter", "quote")}
            if named.keys() <= answers.keys():
                raise
            answers |= named


def check_seed(seed, directory):
    """Return whether the table was read without a question."""
    table = generate_table(rng := random.Random(seed))
    values, answers = read_following_errors(save_table(table, rng, directory), table)
    assert_array_equal(values, table.values, f"seed {seed}, with {answers}")
    return not answers


@pytest.mark.parametrize("first_seed", range(0, 600, 200))
def test_random_layout_is_read_exactly_or_names_the_deciding_option(tmp_path, first_seed):
    read_at_once = [check_seed(seed, tmp_path) for seed in range(first_seed, first_seed + 200)]
    assert np.mean(read_at_once) > 0.8
