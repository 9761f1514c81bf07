"""Row names, labels and groups of the types that Arrow cannot convert by itself."""

import csv
import json
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from eigenspace import load
from eigenspace.io import sizes
from eigenspace.io.column_text import convert_for_display

CLASS_INDICES = np.arange(30) % 3
VALUES = np.random.default_rng(0).normal(size=(30, 2)) + 20 * CLASS_INDICES[:, None]
UUIDS = [f"f81d4fae-7dec-11d0-a765-00a0c91e6bf{digit}" for digit in "123"]
NANOSECONDS = pa.array([1, 2, 3])
# Three values of each type, and their text.
COLUMNS = {
    "uuid": (pa.array([uuid.UUID(text).bytes for text in UUIDS], pa.uuid()), UUIDS),
    "binary": (pa.array([b"\xff\x01", b"\xff\x02", b"oak"]), ["ff01", "ff02", "oak"]),
    "timestamp": (NANOSECONDS.cast(pa.timestamp("ns")), [f"1970-01-01 00:00:00.00000000{n}" for n in "123"]),
    "time": (NANOSECONDS.cast(pa.time64("ns")), [f"00:00:00.00000000{n}" for n in "123"]),
    "duration": (NANOSECONDS.cast(pa.duration("ns")), [*"123"]),
}
WITHOUT_PANDAS = """
import sys
from eigenspace.cli import main

class BlockPandas:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, BlockPandas())
sys.exit(any(main(command.split()) for command in sys.argv[1:]))
"""


@pytest.fixture(autouse=True)
def _parquet_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = {name: values.take(CLASS_INDICES) for name, (values, _) in COLUMNS.items()}
    parquet.write_table(pa.table({"a": VALUES[:, 0], "b": VALUES[:, 1]} | keys), "t.parquet")
    keys = {name: values.take([2, 1, 0]) for name, (values, _) in COLUMNS.items()}
    parquet.write_table(pa.table({"y": [40.0, 20.0, 0.0]} | keys), "y.parquet")


def read_column(path, name):
    return [row[name] for row in csv.DictReader(Path(path).read_text().splitlines())]


@pytest.mark.parametrize("name", COLUMNS)
def test_kept_column_is_text_in_csv_and_keeps_its_type_in_parquet(run, name):
    values, texts = COLUMNS[name]
    run(f"pca t.parquet --id {name} -o s.csv")
    run(f"pca t.parquet --label {name} -o s.parquet")
    assert read_column("s.csv", name) == texts * 10
    assert parquet.read_table("s.parquet")[name].equals(pa.chunked_array([values] * 10))


@pytest.mark.parametrize("name", ["uuid", "binary", "time"])
def test_column_without_numpy_type_is_text_in_npz(run, name):
    run(f"pca t.parquet --keep {name} -o s.npz")
    with np.load("s.npz") as arrays:
        assert arrays[name].tolist() == COLUMNS[name][1] * 10


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("name", COLUMNS)
def test_classes_are_recognised_again_by_predict(run, monkeypatch, name, is_streamed):
    if is_streamed:
        monkeypatch.setattr(sizes, "STREAMED_BYTES", 0)
    run(f"lda t.parquet --label {name} --cv 2 --model m.npz")
    assert load("m.npz").classes_.tolist() == COLUMNS[name][1]
    assert "accuracy 100.0% (30 of 30 rows)" in run("predict m.npz t.parquet").err


def test_uuids_match_responses_by_name(run):
    fields = json.loads(run("pls t.parquet --id uuid --y y.parquet -k 1 --json").out)
    assert fields["r2_calibration"][0] > 0.99


def test_nanoseconds_need_no_pandas():
    commands = [
        "pca t.parquet -k 1 --model m.npz",
        "pca t.parquet --id time --label timestamp --report r.html",
    ]
    for name in ("timestamp", "time", "duration"):
        commands += [
            f"pls t.parquet --y y.parquet --id {name} --groups {name} --cv 3 -o {name}.csv",
            f"check m.npz t.parquet --id {name} -o {name}.npz",
        ]
    process = subprocess.run(
        [sys.executable, "-c", WITHOUT_PANDAS, *commands], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert read_column("time.csv", "time") == COLUMNS["time"][1] * 10
    assert "00:00:00.000000003" in Path("r.html").read_text("utf-8")


def test_whole_seconds_are_displayed_without_a_fraction():
    column = pa.chunked_array([[10**9, None]], pa.timestamp("ns"))
    assert convert_for_display(column) == ["1970-01-01 00:00:01", None]


@pytest.mark.parametrize("dtype", [">f8", ">f4", ">i2", np.longdouble])
def test_label_in_npy_of_any_byte_order_and_precision(run, dtype):
    np.save("t.npy", np.c_[VALUES, CLASS_INDICES].astype(dtype))
    run("lda t.npy --label x3 -o s.csv")
    assert read_column("s.csv", "x3") == ["0", "1", "2"] * 10


def test_complex_label_names_its_cell(run):
    np.save("t.npy", np.c_[VALUES, CLASS_INDICES * 1j])
    assert 't.npy, row 2, column "x3" is complex' in run("pca t.npy --label x3", 1).err
