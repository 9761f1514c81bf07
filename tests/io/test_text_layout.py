"""Preambles, headers, footers, quotes and counters, and the ordinary files that resemble them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris, load_wine

from eigenspace.io.errors import AmbiguousLayoutError
from tests.io.samples import BODY, COUNTS, HEADER, SPECTRA, WAVELENGTHS

LAYOUTS = {
    "units": ([HEADER, ["", "mg/L", "mg/L", "cm", "%"], *BODY], {"line 2": "further header row"}),
    "no units": ([HEADER, ["", "-", "-", "", "-"], *BODY], {"line 2": "further header row"}),
    "types": ([HEADER, ["string", "int", "int", "float", "float"], *BODY], {"line 2": "further header row"}),
    "descriptions": (
        [HEADER, ["Name", "Length", "Width", "Depth", "Mass"], *BODY],
        {"line 2": "further header row"},
    ),
    "codes": ([["code", "Z1", "Z2", "Z3", "Z4"], HEADER, *BODY], {"line 1": "further header row"}),
    "groups": ([["", "Left", "", "Right", ""], HEADER, *BODY], {"line 1": "further header row"}),
    "title": ([["Survey", 2024, "", "", ""], [], HEADER, *BODY], {"line 1": "above the table"}),
    "comment among the rows": ([HEADER, *BODY[:3], ["# new lamp"], *BODY[3:]], {"line 5": "comment"}),
    "padded comment": ([HEADER, *BODY[:3], ["# new lamp", "", "", "", ""], *BODY[3:]], {"line 5": "comment"}),
    "footer": ([HEADER, *BODY, ["Source: survey", " 2024"]], {"line 14": "below the table"}),
    "padded footer": (
        [HEADER, *BODY, [""] * 5, ["Provisional", "", "", "", ""]],
        {"line 15": "below the table"},
    ),
    "footer with one quote": ([HEADER, *BODY, ['"Source: survey']], {"line 14": "below the table"}),
    "row names with #": ([HEADER, *([f"#{index}", *row] for index, row in enumerate(COUNTS))], {}),
    "commented header": ([["# made today"], ["#OTU ID", *"abcd"], *BODY], {"line 1": "above the table"}),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_lines_that_are_not_data_are_listed_with_their_reason(read_rows, name):
    rows, expected = LAYOUTS[name]
    data = read_rows(rows)
    assert_array_equal(data.values, COUNTS)
    assert (data.features, data.excluded_rows.to_dict()) == (HEADER[1:], expected)


@pytest.mark.parametrize("template", ["setting {0},{0}", "setting {0},{0},,,", "Setting {0}: {0}.5"])
def test_long_preamble_is_skipped(read_rows, template):
    data = read_rows([*([template.format(index)] for index in range(6000)), HEADER, *BODY[:3]])
    assert_array_equal(data.values, COUNTS[:3])
    assert data.locate_row(0) == "line 6002"


@pytest.mark.parametrize("header", [[], [["nm", "absorbance"]]])
def test_settings_above_two_columns_are_skipped(read_rows, header):
    rows = [*zip(WAVELENGTHS, SPECTRA[0], strict=True)]
    assert_array_equal(
        read_rows([["Operator", "Kim"], ["Scans", 32], ["Gain", 2], *header, *rows]).values, rows
    )


@pytest.mark.parametrize(
    ("first_row", "values"),
    [
        (WAVELENGTHS, SPECTRA),
        (WAVELENGTHS[::-1], 50_000 * SPECTRA),
        ([2018, 2019, 2020, 2021], COUNTS + 1500),
        ([0, 1, 2, 3], COUNTS),
    ],
)
def test_axis_in_first_row_is_a_header(read_rows, first_row, values):
    data = read_rows([first_row, *values.tolist()])
    assert_array_equal(data.values, values)
    assert data.features == [*map(str, first_row)]


@pytest.mark.parametrize(
    "values",
    [
        load_iris().data,
        load_wine().data,
        np.sort(COUNTS, axis=0),
        np.sort(COUNTS, axis=1),
        np.outer(0.5 ** np.arange(12), [1.5, 2.5, 4.5, 5.5]),
        np.vstack([[0, 0, 0, 0], COUNTS]),
        np.vstack([[519, 1517, 2405], 4 * COUNTS[:, :3]]),
        np.array([[0.6, 0.8], [-0.8, 0.6]]),
    ],
)
def test_first_row_that_resembles_the_others_is_data(read_rows, values):
    assert_array_equal(read_rows(values.tolist()).values, values)


@pytest.mark.parametrize(
    "first_row", [[440, 490, 560, 665], [9001, 9005, 9003, 9002], ["failed", 500, 60, 700]]
)
def test_first_row_that_could_be_either_needs_the_header_option(read_rows, first_row):
    with pytest.raises(AmbiguousLayoutError, match=r"line 1 could be .*`header=True` or `header=False`"):
        read_rows([first_row, *COUNTS])
    assert_array_equal(read_rows([first_row, *COUNTS], header=True).values, COUNTS)


def test_numbered_columns_above_a_shuffled_index_are_a_header(read_rows):
    assert_array_equal(read_rows([["", 0, 1], *COUNTS[:, :3]]).values, COUNTS[:, 1:3])


def test_second_axis_needs_the_header_rows_option(read_rows):
    rows = [
        ["nm", *WAVELENGTHS],
        ["1/cm", *(1e7 // np.array(WAVELENGTHS))],
        *(["leaf", *row] for row in SPECTRA),
    ]
    with pytest.raises(
        AmbiguousLayoutError, match=r"line 2 .*`header_rows=2`.*`header_rows=1` if it is data"
    ):
        read_rows(rows)
    data = read_rows(rows, header_rows=2)
    assert_array_equal(data.values, SPECTRA)
    assert data.features[0] == "428"
    assert read_rows(rows, header_rows=1).n_rows == 13


def test_steadily_falling_first_row_below_years_is_data(read_rows):
    values = np.vstack([np.linspace(0.6, 0.4, 8).round(3), SPECTRA])
    assert_array_equal(
        read_rows([["land", *range(2000, 2008)], *(["Aruba", *row] for row in values)]).values, values
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([HEADER, ["Aruba", *"xxxx"], *BODY], 'line 2, column "a": "x" is not a number'),
        ([HEADER, *BODY, ["leaf13", *"xxxx"]], 'line 14, column "a": "x" is not a number'),
        ([HEADER, ["leaf0", 5, 6], *BODY], "line 2: 3 fields where the table has 5"),
        ([HEADER, *BODY, [], ["Others"], ["leaf13", 5, 6]], "line 15: 1 field where the table has 5"),
        ([HEADER, *BODY, [], ["key", *"efgh"], *BODY], "line 15 looks like a header.*`skip_rows=14`"),
        ([HEADER[:3], *(row[:3] for row in BODY), [], HEADER, *BODY], "line 13 ends a block.*`skip_rows=14`"),
        ("a,b\n1,5,2,5\n3,25,4,75\n", "line 1 has 2 fields, and the rows below have 4"),
        ("x\n1,5\n1,25\n3,75\n", '`decimal=","`'),
    ],
)
def test_malformed_rows_are_never_skipped(read_rows, rows, message):
    with pytest.raises(ValueError, match=message):
        read_rows(rows)


@pytest.mark.parametrize("index", [0, 12])
@pytest.mark.parametrize(
    "cells", [["Aruba", 5, "", "", ""], ["Aruba", "", "", "", ""], ["Aruba", *["NA"] * 4]]
)
def test_incomplete_row_at_either_end_is_data(read_rows, index, cells):
    data = read_rows([HEADER, *BODY[:index], cells, *BODY[index:]], missing="drop")
    assert_array_equal(data.values, COUNTS)
    assert data.excluded_rows.to_dict() == {"Aruba": "missing values"}


def test_skip_options_override_the_inferred_range(read_rows):
    data = read_rows([[1, 2, 3, 4, 5], HEADER, *BODY, []], skip_rows=1, skip_footer=2)
    assert_array_equal(data.values, COUNTS[:-2])
    assert list(data.excluded_rows.to_dict()) == ["line 1", "line 13", "line 14"]
    with pytest.raises(ValueError, match="`skip_footer=20` is too many lines"):
        read_rows([HEADER, *BODY], skip_footer=20)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (' "Doe, J"', "Doe, J"),
        ("'Doe, J'", "Doe, J"),
        (r'"say \"hi\", ok"', 'say "hi", ok'),
        ("O'Neil", "O'Neil"),
        ("k__A|p__B|c__C|o__D|f__E|g__F", None),
    ],
)
def test_quoted_text_does_not_shift_columns(read_rows, cell, expected):
    data = read_rows([[*HEADER[1:], "who"], *([*row, cell] for row in COUNTS)], keep=("who",))
    assert_array_equal(data.values, COUNTS)
    assert data.get_column_values("who") == [expected or cell] * 12


def test_ditto_marks_need_the_quote_option(read_rows):
    rows = [[*HEADER, "site"], *([*row, '"' if index % 3 else "north"] for index, row in enumerate(BODY))]
    with pytest.raises(AmbiguousLayoutError, match=r'line 3: a quoted cell spans 2 lines.*`quote="none"`'):
        read_rows(rows)
    assert_array_equal(read_rows(rows, quote="none").values, COUNTS)


def test_delimiter_option_takes_any_character(read_rows):
    assert_array_equal(read_rows("a:b\n1:2\n4:3\n", delimiter=":").values, [[1, 2], [4, 3]])
    with pytest.raises(ValueError, match="`delimiter` takes one ASCII character"):
        read_rows("a,b\n1,2\n", delimiter="::")


def test_counter_is_row_names_unless_it_is_requested(read_rows):
    rows = [["No.", *HEADER[1:]], *([f"{number:03}", *row] for number, row in enumerate(COUNTS, 1))]
    data = read_rows(rows)
    assert_array_equal(data.values, COUNTS)
    assert (data.get_row_name(0), data.excluded_columns) == ("001", {"No.": "row names"})
    assert read_rows(rows, columns=("No.", "a")).features == ["No.", "a"]
    assert read_rows(rows, id="none").features[0] == "No."


@pytest.mark.parametrize("column", [range(1, 10), range(2, 14), [*range(1, 7)] * 2, range(0, 24, 2)])
def test_sorted_column_that_is_no_counter_is_a_feature(read_rows, column):
    assert (
        read_rows(
            [["dose", *HEADER[1:]], *([value, *row] for value, row in zip(column, COUNTS, strict=False))]
        ).features[0]
        == "dose"
    )


def test_ratings_in_order_could_be_a_header_or_data(read_rows):
    ratings = [[1, 2, 3, 4, 5], *np.random.default_rng(0).integers(1, 6, (30, 5)).tolist()]
    with pytest.raises(AmbiguousLayoutError, match="`header=False`"):
        read_rows(ratings)
    assert_array_equal(read_rows(ratings, header=False).values, ratings)
