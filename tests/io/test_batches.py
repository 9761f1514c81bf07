import csv
import gc
import gzip
import io
import os
import pickle
import sys
import tempfile
import threading
import weakref
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from eigenspace import PCA
from eigenspace.core import limits
from eigenspace.io import sizes, sources
from eigenspace.io.dataset import concatenate_datasets
from eigenspace.io.formats import row_groups
from eigenspace.io.options import ReadOptions
from eigenspace.io.request import ExpectedSchema, Targets
from eigenspace.io.sources import STANDARD_STREAM, open_sources
from eigenspace.io.stream import open_stream, read_dataset
from eigenspace.io.text import lines

VALUES = np.random.default_rng(0).integers(1, 400, (200, 4)) / 4
LINES = ["id,a,b,c,w,kind", *(f"r{i},{a},{b},{c},{w},{i % 11}" for i, (a, b, c, w) in enumerate(VALUES))]
TEXT = "\n".join(LINES) + "\n"


@pytest.fixture(autouse=True)
def small_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sizes, "BATCH_BYTES", 640)
    monkeypatch.setattr(sizes, "SHARD_BYTES", 2000)
    monkeypatch.setattr(sizes, "STREAMED_BYTES", 5000)
    monkeypatch.setattr(lines, "_CHUNK_BYTES", 100)


def read_batches(paths, options, **arguments):
    return open_stream(paths, options, is_streamed=True, **arguments).reader


def saved(content, name="t.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def edited(**replacements):
    """The text with other contents in some lines, given as line_150="..."."""
    return "".join(replacements.get(f"line_{number}", line) + "\n" for number, line in enumerate(LINES, 1))


def saved_as(extension, values=VALUES, name="t"):
    path = Path(f"{name}.{extension}")
    if extension == "npy":
        np.save(path, values)
    elif extension == "fvecs":
        lengths = np.full((len(values), 1), values.shape[1], np.int32)
        np.hstack([lengths, np.float32(values).view(np.int32)]).tofile(path)
    else:
        columns = {
            "id": [f"r{i}" for i in range(len(values))],
            "v": values[:, :3].tolist(),
            "w": values[:, 3],
        }
        pyarrow.parquet.write_table(pa.table(columns), path, row_group_size=30)
    return path


def assert_same_as_whole(paths, options, **arguments):
    whole, data = read_dataset(paths, options, **arguments), read_batches(paths, options, **arguments)
    batches = [batch for shard in data.shards for batch in pickle.loads(pickle.dumps(shard))()]
    assert len(batches) > 3
    assert all(batch.values.dtype == whole.values.dtype for batch in batches)
    joined = concatenate_datasets(batches)
    assert_array_equal(joined.values, whole.values)
    assert_array_equal(joined.weights, whole.weights)
    assert joined.passthrough_columns == whole.passthrough_columns
    if whole.responses:
        assert_array_equal(joined.responses.values, whole.responses.values, strict=True)
    for row in range(whole.n_rows):
        assert (joined.locate_cell(row, "a"), joined.locate_row(row)) == (
            whole.locate_cell(row, "a"),
            whole.locate_row(row),
        )
    for name in ("source", "features", "has_feature_names", "excluded_columns", "id_column", "warnings"):
        assert getattr(data.schema, name) == getattr(whole, name)
    assert sum((batch.excluded_rows for batch in batches), data.schema.excluded_rows) == whole.excluded_rows
    assert_array_equal(concatenate_datasets(list(data)).values, whole.values)
    return joined


SAVED_FORMS = {
    "clean": TEXT,
    "gzip": gzip.compress(TEXT.encode()),
    "UTF-16 with tabs": TEXT.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Shift-JIS": TEXT.replace("r", "標本").encode("cp932"),
    "Mac line ends": TEXT.replace("\n", "\r"),
    "decimal commas under a title": "Trees\n\n" + TEXT.replace(",", ";").replace(".", ","),
    "aligned": TEXT.replace(",", "   "),
    "blank lines": TEXT.replace("7\n", "7\n\n,,,,,\n") + "\n" * 2000,
    "line breaks in cells": "\n".join(
        [LINES[0], *('"a ""b""\n' + line.replace(",", '\n",', 1) for line in LINES[1:])]
    ),
    "totals": TEXT + "Total,{},{},{},{},\n".format(*VALUES.sum(axis=0)),
    "totals after a gap": TEXT + "\n" * 2000 + "Total,{},{},{},{},\n".format(*VALUES.sum(axis=0)),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_batches_of_text_are_the_rows_of_the_whole(form):
    data = assert_same_as_whole([saved(SAVED_FORMS[form])], ReadOptions(label="kind"))
    assert_array_equal(data.values, VALUES)
    assert data.get_column_values("kind") == [row % 11 for row in range(200)]


def test_roles_and_dropping_are_those_of_the_whole():
    incomplete_lines = {f"line_{number}": "x,NA,1,1,1,1" for number in (*range(50, 120), *range(170, 202))}
    incomplete_lines |= {"line_3": "x,1,1,,1,1", "line_130": "x,1,1,1,?,1", "line_140": "x,1,1,1,1,NA"}
    targets = Targets(["c"], needs_responses=True, needs_label=True)
    paths = [saved(edited(**incomplete_lines)), saved(TEXT, "u.csv")]
    data = assert_same_as_whole(
        paths, ReadOptions(label="kind", missing="drop"), weights="w", targets=targets
    )
    assert (data.features, data.n_rows) == (["a", "b"], 400 - len(incomplete_lines))
    assert data.locate_row(data.n_rows - 1) == "u.csv, line 201"


@pytest.mark.parametrize("extension", ["parquet", "npy", "fvecs"])
def test_shards_of_binary_files_are_the_rows_of_the_whole(extension):
    paths = [saved_as(extension, np.float32(VALUES)), saved_as(extension, VALUES[::-1], "u")]
    data = assert_same_as_whole(paths, ReadOptions())
    assert_array_equal(data.values, [*VALUES, *VALUES[::-1]])
    assert data.locate_row(399) == f"u.{extension}, row 200"
    batches = read_batches(paths, ReadOptions())
    assert (batches.n_rows, batches.is_counted, len(batches.shards) > 4) == (400, True, True)


def test_a_row_group_too_wide_to_hold_open_gives_the_same_rows(monkeypatch):
    monkeypatch.setattr(row_groups, "_MAX_OPEN_PAGE_BYTES", 0)
    monkeypatch.setattr(row_groups, "COLUMNS_AT_ONCE", 2)
    assert_array_equal(assert_same_as_whole([saved_as("parquet")], ReadOptions()).values, VALUES)


def test_a_models_columns_are_found_in_every_file():
    paths = [saved(TEXT), saved("b,z,a\n1,2,3\n", "u.csv")]
    data = assert_same_as_whole(paths, ReadOptions(), expected=ExpectedSchema("the model", ["b", "a"]))
    assert_array_equal(data.values, [*VALUES[:, [1, 0]], [1, 3]])


@pytest.mark.parametrize("content", [TEXT, gzip.compress(TEXT.encode())])
def test_the_rows_of_text_are_estimated(content):
    data = read_batches([saved(content)], ReadOptions())
    assert (data.n_rows, data.is_counted) == (pytest.approx(200, rel=0.1), False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x,1,oops,1,1,1", 'line 150, column "b": "oops" is not a number'),
        ("x,1,1,1,1", "line 150: 5 fields where the table has 6"),
        ('x,1,1,1,1,"1', "line 150: a quote is opened and never closed"),
        ("x,1,1,1,-1,1", 'line 150, column "w" is -1'),
        ("x,1,1,1,1,", 'line 150, column "kind" has no value'),
        ("x,1,1,1,1,07", 'line 150, column "kind": "07" is not of type int64'),
        ("x,1,,1,1,1", 'line 150, column "b" has no value .one of at least 1 missing cell'),
    ],
)
def test_a_fault_deep_in_a_file_is_named_when_it_is_reached(line, message):
    paths = [saved(TEXT, "first.csv"), saved(edited(line_150=line))]

    def fit():
        for batch in read_batches(
            paths, ReadOptions(label="kind"), weights="w", targets=Targets(needs_label=True)
        ):
            with batch.add_cell_location():
                PCA().fit(batch.values)

    with pytest.raises(ValueError, match=f"^t.csv, {message}"):
        fit()


def test_missing_values_of_large_memory_map_are_counted_only_near_the_first():
    values = VALUES.copy()
    values[[100, 101, 190], 1] = np.nan
    data = read_dataset([saved_as("npy", values)], ReadOptions())
    message = 'row 101, column "x2" has no value .one of at least 2 missing cells'
    with pytest.raises(ValueError, match=message), data.add_cell_location():
        PCA().fit(data.values)


def test_a_file_that_grows_between_two_passes_is_refused():
    stream = open_stream([saved(TEXT)], ReadOptions())
    assert sum(batch.n_rows for batch in stream.iter_batches("Fitting")) == 200
    saved(TEXT + LINES[1])
    with pytest.raises(ValueError, match="changed while it was read, from 200 rows to 201"):
        list(stream.iter_batches("Writing"))


def test_numbers_in_a_column_that_began_empty_are_not_passed_over():
    path = saved("a,b,c\n" + "1,2,\n" * 500 + "1,2,3\n")
    with pytest.raises(ValueError, match='line 502, column "c" holds a number'):
        list(read_batches([path], ReadOptions()))
    assert concatenate_datasets(list(read_batches([path], ReadOptions(columns=("a", "c"))))).values[
        -1
    ].tolist() == [1, 3]


def test_row_names_that_begin_as_numbers_may_go_on_as_text():
    path = saved("id,a\n" + "".join(f"{i},1\n" for i in range(500)) + "A7,2\n")
    assert_same_as_whole([path], ReadOptions())


def test_dropping_every_row_is_an_error():
    stream = open_stream([saved("a,b\n" + "1,\n,2\n" * 200)], ReadOptions(missing="drop"), is_streamed=True)
    with pytest.raises(ValueError, match=r"every row of t\.csv has a missing value"):
        list(stream.iter_batches("Fitting"))


def test_a_sample_does_not_keep_its_batch_in_memory():
    samples, matrices = [], []
    for batch in read_batches([saved(TEXT)], ReadOptions()):
        samples.append(batch.take(np.arange(1)))
        matrices.append(weakref.ref(batch.values))
    assert [matrix() is None for matrix in matrices] == [True] * (len(matrices) - 1) + [False]
    assert concatenate_datasets(samples).locate_row(1) == f"line {2 + int(samples[1].get_row_name(0)[1:])}"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text('ab,"\n ', max_size=12), min_size=1, max_size=20), st.sampled_from(["\n", "\r\n"]))
def test_blocks_never_cut_a_cell_or_lose_count_of_the_lines(words, line_end):
    file, starts = io.StringIO(), []
    writer = csv.writer(file, lineterminator=line_end, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([["a", "note", "b"], *[[0, "plain", 1]] * 60])
    for number, word in enumerate(words * 10):
        starts.append(f"line {file.getvalue().count(chr(10)) + 1}")
        writer.writerow([number, word, 1])
    data = concatenate_datasets(
        list(read_batches([saved(file.getvalue())], ReadOptions(keep=("note",), quote='"')))
    )
    assert data.get_column_values("note")[60:] == [word.strip() or None for word in words * 10]
    assert [data.locate_row(row) for row in range(60, data.n_rows)] == starts


def test_standard_input_is_spooled_for_as_long_as_it_can_be_read(monkeypatch, tmp_path):
    monkeypatch.setattr(sources, "_MAX_IN_MEMORY_BYTES", 100)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    inputs = open_sources([STANDARD_STREAM])
    assert (
        assert_same_as_whole(inputs, ReadOptions()).locate_cell(0, "a")
        == 'standard input, line 2, column "a"'
    )
    shard = read_batches(inputs, ReadOptions()).shards[0]
    del inputs
    gc.collect()
    assert sum(batch.n_rows for batch in shard()) == 200
    del shard
    gc.collect()
    assert not list(tmp_path.glob("eigenspace-*"))


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_pipe_can_be_read_twice():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=[TEXT], daemon=True).start()
    assert_same_as_whole(open_sources([Path("pipe")]), ReadOptions())


def test_only_large_data_that_would_be_copied_is_streamed():
    def streams(*paths, y=(), **options):
        return open_stream(paths, ReadOptions(**options), targets=Targets(y)).dataset is None

    large, small, mapped = saved(TEXT), saved(TEXT[:200], "small.csv"), saved_as("npy")
    np.savez("t.npz", VALUES)
    np.save("y.npy", VALUES[:, 0])
    assert streams(large)
    assert streams(saved_as("parquet"))
    assert streams(mapped, mapped)
    assert streams(mapped, exclude=("x1",))
    assert not streams(small)
    assert not streams(mapped)
    assert not streams(mapped, Path("t.npz"))
    assert not streams(large, transpose=True)
    assert not streams(large, missing="impute")
    assert not streams(large, y=["y.npy"])
    with pytest.raises(ValueError, match="`transpose` needs all of it at once"):
        read_batches([large], ReadOptions(transpose=True))


def test_data_that_must_be_read_whole_and_cannot_fit_is_refused_unread(monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 10_000)
    path = saved(edited(line_150="a fault that is never reached"))
    with pytest.raises(ValueError, match=r"reading t\.csv would need .* GB .*`transpose` needs all"):
        read_dataset([path], ReadOptions(transpose=True))
    assert read_dataset([saved_as("npy", np.ones((1000, 4)))], ReadOptions()).n_rows == 1000


def test_column_that_begins_empty_is_used_if_the_data_fits_in_memory():
    values = read_dataset([saved("a,b,c\n" + "1,2,\n" * 500 + "1,2,3\n")], ReadOptions()).values
    assert values[-1].tolist() == [1, 2, 3]


def test_counter_may_continue_in_the_next_file():
    paths = [
        saved("n,a\n" + "".join(f"{start + i},{i % 3}\n" for i in range(12)), f"{start}.csv")
        for start in (1, 13)
    ]
    data = read_dataset(paths, ReadOptions())
    assert (data.features, data.get_column_values("n")) == (["a"], [*range(1, 25)])
