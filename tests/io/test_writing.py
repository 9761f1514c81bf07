import csv
import io
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal

from eigenspace.io.options import ReadOptions
from eigenspace.io.output import Output
from eigenspace.io.stream import read_dataset
from eigenspace.io.writers import get_writer

TEXT = ["=SUM(A1)", "'=x", "@a", "-3", "007", "NA", 'say "a, b"', "two\nlines", "東京", "\x1b[31mred"]
VALUES = np.random.default_rng(0).normal(size=(len(TEXT), 2))
OUTPUT = Output(VALUES, ["=a", "b"], {"id": pa.chunked_array([TEXT])})


def written(output, file):
    get_writer(Path("out.csv"))(output, file)
    return list(csv.reader(io.StringIO(file.getvalue().decode())))


@pytest.mark.parametrize("extension", ["csv", "tsv", "csv.gz", "parquet", "npz"])
def test_numbers_names_and_text_come_back_exactly(tmp_path, extension):
    path = tmp_path / f"out.{extension}"
    with path.open("wb") as file:
        get_writer(path)(OUTPUT, file)
    data = read_dataset([path], ReadOptions())
    assert_array_equal(data.values, VALUES)
    assert (data.features, data.get_column_values("id")) == (["=a", "b"], TEXT)


def in_batches(output, size):
    for start in range(0, len(output.values), size):
        carried = {name: column[start : start + size] for name, column in output.passthrough_columns.items()}
        yield Output(output.values[start : start + size], output.names, carried)


@pytest.mark.parametrize("extension", ["csv", "tsv.gz", "parquet", "npy", "npz"])
def test_batches_give_the_file_of_their_rows_together(tmp_path, extension):
    path = tmp_path / f"out.{extension}"
    with path.open("wb") as file:
        get_writer(path)(in_batches(OUTPUT, 3), file)
    data = read_dataset([path], ReadOptions())
    assert_array_equal(data.values, VALUES)
    assert data.get_column_values(data.id_column) == (None if extension == "npy" else TEXT)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("extension", ["csv", "parquet", "npy"])
def test_batches_are_written_as_they_come(extension):
    file, sizes = io.BytesIO(), []

    def batches():
        for _ in range(2 * pa.cpu_count() + 3):
            sizes.append(file.tell())
            yield OUTPUT

    get_writer(Path(f"out.{extension}"))(batches(), file)
    assert sizes[0] < sizes[-2] < sizes[-1]


@pytest.mark.parametrize("batches", [[], [OUTPUT, Output(VALUES, ["c", "d"])]])
def test_no_batches_or_unlike_ones_are_refused(batches):
    with pytest.raises(ValueError, match=r"no rows|same columns"):
        get_writer(Path("out.npy"))(batches, io.BytesIO())


def test_parquet_can_hold_the_matrix_as_a_column_of_lists():
    file = io.BytesIO()
    get_writer(Path("out.parquet"))(replace(OUTPUT, list_name="scores"), file)
    assert pyarrow.parquet.read_table(file).to_pydict() == {"id": TEXT, "scores": VALUES.tolist()}


def test_a_kept_column_of_lists_is_refused_in_csv():
    with pytest.raises(ValueError, match='"tokens" holds lists'):
        written(Output(np.ones((1, 1)), ["a"], {"tokens": pa.chunked_array([[[1, 2]]])}), io.BytesIO())


FILL_THE_DISK = """
import errno, resource, sys
from pathlib import Path
import numpy as np
from eigenspace.io.atomic import write_atomically
from eigenspace.io.output import Output
from eigenspace.io.writers import get_writer

batches = [Output(np.random.default_rng(0).normal(size=(2000, 2)), ["a", "b"])] * 20
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        with write_atomically(path) as draft, draft.open("wb") as file:
            get_writer(path)(batches, file)
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_disk_leaves_the_old_file_whole(tmp_path):
    old = {tmp_path / f"out.{extension}": "old" for extension in ("csv", "csv.gz", "parquet", "npy", "npz")}
    for path, text in old.items():
        path.write_text(text)
    run = subprocess.run([sys.executable, "-c", FILL_THE_DISK, tmp_path], capture_output=True, text=True)
    assert (run.stdout.split(), run.stderr) == (["EFBIG"] * len(old), "")
    assert {path: path.read_text() for path in tmp_path.iterdir()} == old


def test_a_spreadsheet_finds_no_formula():
    header, *rows = written(OUTPUT, io.BytesIO())
    assert header == ["id", "'=a", "b"]
    assert [row[0] for row in rows[:4]] == ["'=SUM(A1)", "''=x", "'@a", "-3"]


def test_a_terminal_gets_no_escape_codes():
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    assert written(OUTPUT, Terminal())[-1][0] == "\ufffd[31mred"


def test_batches_are_written_in_order():
    rows = written(Output(np.arange(300_000.0)[:, None], ["n"]), io.BytesIO())
    assert [row[0] for row in rows] == ["n", *map(str, range(300_000))]


def test_a_carried_column_gives_way_to_a_result_of_the_same_name():
    output = Output(np.ones((1, 1)), ["PC1"], {"PC1": pa.chunked_array([["old"]])})
    assert written(output, io.BytesIO()) == [["PC1.2", "PC1"], ["old", "1"]]
