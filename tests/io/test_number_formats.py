"""Decimal marks, thousands separators, units and codes for missing values."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from eigenspace.io.errors import AmbiguousLayoutError
from tests.io.samples import BODY, COUNTS, HEADER


def make_text(cells, delimiter="\t"):
    """A column of these cells beside one of integers."""
    return "".join(
        f"{cell}{delimiter}{other}\n"
        for cell, other in zip(["a", *cells], ["b", *[7] * len(cells)], strict=True)
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.50", "12.25", "1,000,000.00"], [1234.5, 12.25, 1e6]),
        (["1.234,50", "12,25", "-3.000,00"], [1234.5, 12.25, -3000]),
        (["1.234.567", "1.250", "850"], [1234567, 1250, 850]),
        (["1\N{NO-BREAK SPACE}234,5", "12,5"], [1234.5, 12.5]),
        (["1'234.5", "12.5"], [1234.5, 12.5]),
        (["12,34,567.5", "12.5"], [1234567.5, 12.5]),
        (["12.5%", "7 %", "0"], [12.5, 7, 0]),
        (["$12", "-$5", "$-1,200.50"], [12, -5, -1200.5]),
        (["3,50 €", "12,00 €"], [3.5, 12]),
        (["23.110", "24.200"], [23.11, 24.2]),
        (["1.250", "850", "0.125"], [1.25, 850, 0.125]),
    ],
)
def test_column_in_one_format_is_read_as_shown(read_rows, cells, expected):
    assert_array_equal(read_rows(make_text(cells)).values[:, 0], expected)


def test_columns_may_differ_in_format(read_rows):
    data = read_rows("a\tb\n1,234.50\t1.234,50\n34.25\t34,25\n")
    assert_array_equal(data.values, [[1234.5, 1234.5], [34.25, 34.25]])


@pytest.mark.parametrize("n_rows_before", [0, 20_000])
@pytest.mark.parametrize("delimiter", ";\t")
@pytest.mark.parametrize("mark", ".,")
def test_possible_thousand_needs_an_option(read_rows, mark, delimiter, n_rows_before):
    text = make_text(["850"] * (1 + n_rows_before) + [f"1{mark}250"], delimiter)
    with pytest.raises(AmbiguousLayoutError, match=rf"1\{mark}250.*`thousands.*`decimal"):
        read_rows(text)
    assert read_rows(text, thousands=mark).values[-1, 0] == 1250
    assert read_rows(text, decimal=mark).values[-1, 0] == 1.25


def test_decimal_commas_may_begin_below_the_head(read_rows):
    assert read_rows(make_text(["850"] * 20_000 + ["1,25"], ";")).values[-1, 0] == 1.25


@pytest.mark.parametrize(
    ("cells", "invalid"),
    [
        (["12%", "0.5", "7%"], "0.5"),
        (["$12", "€5", "$7"], "€5"),
        (["5.1", "1,234", "4.9"], "1,234"),
        (["5.1", "2,5", "4.9"], "2,5"),
        (["5", "10³", "4"], "10³"),
        (["5", "0x10", "4"], "0x10"),
        (["<0.01", "<0.01", "<0.01", "0.2"], "<0.01"),
        (["ND", "ND", "<LOD", "0.2"], "ND"),
    ],
)
def test_cell_in_another_format_is_named(read_rows, cells, invalid):
    with pytest.raises(ValueError, match="is not a number") as error:
        read_rows(make_text(cells))
    assert f'line {cells.index(invalid) + 2}, column "a": "{invalid}"' in str(error.value)


def test_age_groups_are_text(read_rows):
    assert read_rows(make_text(["<18", "18-65", ">65"])).excluded_columns == {"a": "text"}


@pytest.mark.parametrize("code", ["-99", "-999", "-9999.0"])
def test_missing_value_code_needs_the_na_values_option(read_rows, code):
    rows = [HEADER, *BODY, ["leaf13", 1, code, 2, 3]]
    with pytest.raises(AmbiguousLayoutError, match=f'line 14, column "b" is {float(code):g}.*`na_values'):
        read_rows(rows)
    assert_array_equal(read_rows(rows, na_values=(f"{float(code):g}",), missing="drop").values, COUNTS)
    assert read_rows(rows, na_values=("none",)).values[-1, 1] == float(code)


def test_minus_99_among_negative_values_is_a_measurement(read_rows):
    assert read_rows(make_text([-99, -80, -60, 5, 70, -20])).values[0, 0] == -99


def test_na_values_may_be_text_that_fills_most_of_a_column(read_rows):
    data = read_rows(make_text(["..", "x", "..", "2.5"]), na_values=("..,x",))
    assert_array_equal(data.values[:, 0], [np.nan, np.nan, np.nan, 2.5])
