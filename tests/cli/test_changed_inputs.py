"""A file that changes between two passes is an error, even with the same size and row count."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from numpy.testing import assert_allclose

from eigenspace.cli import fitting
from eigenspace.io import sizes

# Single digits, so that every permutation of the rows has the same size as text.
VALUES = np.random.default_rng(0).integers(0, 10, (60, 3)).astype(np.float32)
WRITERS = {
    "csv": lambda path, values: pd.DataFrame(values, columns=[*"abc"]).to_csv(path, index=False),
    "parquet": lambda path, values: pd.DataFrame(values, columns=[*"abc"]).to_parquet(path),
    "npy": np.save,
    "fvecs": lambda path, values: np.c_[np.full(len(values), 3, "<i4"), values.view("<i4")].tofile(path),
}


def write_values(path, values):
    WRITERS[path.suffix[1:]](path, values)


def replace_by_rename(path):
    write_values(new_path := path.with_stem("new"), VALUES[::-1].copy())
    new_path.replace(path)


def rewrite_with_same_mtime(path):
    status = path.stat()
    write_values(path, VALUES[::-1].copy())
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def truncate_file(path):
    os.truncate(path, 10)


@pytest.fixture
def make_changing_file(tmp_path, monkeypatch):
    """Write a data file that `change` modifies after the fit and before any output is written."""
    monkeypatch.chdir(tmp_path)

    def make_file(extension, change):
        write_values(path := Path(f"data.{extension}"), VALUES)
        write_outputs = fitting._write

        def change_then_write(*arguments):
            change(path)
            return write_outputs(*arguments)

        monkeypatch.setattr(fitting, "_write", change_then_write)
        return path

    return make_file


def assert_change_detected(run, command, path):
    printed = run(command, 1)
    assert f"{path} changed while it was read" in printed.err
    assert not printed.out
    assert set(Path().iterdir()) <= {path}


@pytest.mark.parametrize("change", [replace_by_rename, rewrite_with_same_mtime, truncate_file, Path.unlink])
@pytest.mark.parametrize("extension", WRITERS)
def test_change_to_streamed_file_is_detected(run, make_changing_file, monkeypatch, extension, change):
    monkeypatch.setattr(sizes, "STREAMED_BYTES", 0)
    path = make_changing_file(extension, change)
    # With a column excluded, an npy file is streamed too.
    excluded = "x3" if extension in ("npy", "fvecs") else "c"
    assert_change_detected(run, f"pca {path} --exclude {excluded} -o - --model m.npz", path)


@pytest.mark.parametrize("command", ["pca {} -o -", "pca {} --model m.npz", "kpca {} -o s.csv"])
@pytest.mark.parametrize("change", [replace_by_rename, rewrite_with_same_mtime])
@pytest.mark.parametrize("extension", ["npy", "fvecs"])
def test_change_to_mapped_file_is_detected(run, make_changing_file, extension, change, command):
    path = make_changing_file(extension, change)
    assert_change_detected(run, command.format(path), path)


def test_change_after_cluster_fit_is_detected(run, make_changing_file):
    path = make_changing_file("csv", replace_by_rename)
    options = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", **options) as cluster:
        assert_change_detected(run, f"pca {path} -o s.csv --scheduler {cluster.scheduler_address}", path)


def test_file_in_memory_may_change(run, make_changing_file):
    run(f"pca {make_changing_file('csv', replace_by_rename)} -o s.npy")
    expected = np.linalg.norm(VALUES - VALUES.mean(axis=0), axis=1)
    assert_allclose(np.linalg.norm(np.load("s.npy"), axis=1), expected, rtol=1e-5)
