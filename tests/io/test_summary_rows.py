from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from eigenspace.io import sizes
from eigenspace.io.options import ReadOptions
from eigenspace.io.stream import open_stream
from eigenspace.io.text import lines
from tests.io.samples import BODY, COUNTS, HEADER

TOTAL = ["Total", *COUNTS.sum(axis=0)]
MEAN = ["Mean", *COUNTS.mean(axis=0).round(1)]
DEVIATION = ["SD", *COUNTS.std(axis=0, ddof=1).round(2)]
WORLD = ["World", *COUNTS.sum(axis=0)]
SUMMARIZED = {
    "last block": [*BODY, MEAN, DEVIATION, ["Min", *COUNTS.min(axis=0)], TOTAL],
    "both ends": [TOTAL, *BODY, ["Average", *COUNTS.mean(axis=0).round()]],
    "sum first": [WORLD, *BODY],
    "sum among the rows": [*BODY[:7], WORLD, *BODY[7:]],
    "total with a rate": [*BODY, [*TOTAL[:-1], 450]],
    "after a blank line": [*BODY, [], TOTAL, ["Source: survey"]],
}


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("name", SUMMARIZED)
def test_summary_rows_are_dropped_and_listed(read_rows, monkeypatch, name, is_streamed):
    read_rows([HEADER, *SUMMARIZED[name]])
    if is_streamed:
        monkeypatch.setattr(sizes, "BATCH_BYTES", 100)
        monkeypatch.setattr(sizes, "STREAMED_BYTES", 0)
        monkeypatch.setattr(lines, "_CHUNK_BYTES", 20)
    stream = open_stream([Path("t.csv")], ReadOptions())
    batches = list(stream.iter_batches("Reading"))
    assert (len(batches) > 2) == is_streamed
    assert_array_equal(np.vstack([batch.values for batch in batches]), COUNTS)
    expected = {row[0] for row in SUMMARIZED[name] if len(row) > 1 and row not in BODY}
    assert {key for key, reason in stream.excluded_rows.to_dict().items() if "summary" in reason} == expected


@pytest.mark.parametrize(
    "row", [["Total", 870, 950, 800, 999], ["SD", 1, 2, 3, 4], ["Max", 900, 900, 900, 900], ["", *TOTAL[1:]]]
)
@pytest.mark.parametrize("index", [0, 12])
def test_row_that_only_resembles_a_summary_is_data(read_rows, row, index):
    assert_array_equal(
        read_rows([HEADER, *BODY[:index], row, *BODY[index:]]).values,
        np.insert(COUNTS, index, row[1:], axis=0),
    )


def test_company_called_total_above_a_row_of_means_is_data(read_rows):
    values = np.vstack([COUNTS, [1, 2, 3, 4]])
    assert_array_equal(
        read_rows([HEADER, *BODY, ["Total", 1, 2, 3, 4], ["Mean", *values.mean(axis=0).round(1)]]).values,
        values,
    )


def test_last_row_of_a_labelled_doubling_series_is_data(read_rows):
    assert read_rows([["day", "a", "b"], *([f"day {n}", 2**n, 3 * 2**n] for n in range(16))]).n_rows == 16


def test_total_below_a_counter_leaves_it_a_counter(read_rows):
    data = read_rows([["No.", *HEADER[1:]], *([number, *row] for number, row in enumerate(COUNTS, 1)), TOTAL])
    assert_array_equal(data.values, COUNTS)
    assert data.get_column_values("No.") == [*range(1, 13)]


def test_skip_footer_of_zero_keeps_a_total(read_rows):
    assert read_rows([HEADER, *BODY, TOTAL], skip_footer=0).n_rows == 13
