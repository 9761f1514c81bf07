"""`inspect`, the listing of what is left out, wildcards, and the protection of the new kinds of input."""

import json
import re
import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from eigenspace.cli import fitting
from eigenspace.io import sizes
from eigenspace.report import html
from tests.cli.tables import FEATURES, TABLE

pytestmark = pytest.mark.usefixtures("tables")

UNTIDY = "Survey\n\nplot;a;b;soil\n;cm;kg;\nA;1,5;20;wet\nB;2,5;3;dry\nC;;4;dry\n"
UNTIDY += "D;4;7;wet\nE;2;9;dry\nTotal;10;43;\n"
EXCLUDED_ROWS = {
    "line 1": "above the table",
    "line 4": "further header row",
    "Total": "summary of the other rows",
    "C": "missing values",
}


def write_cells(name):
    X = sparse.csr_array(TABLE[FEATURES].to_numpy() * (TABLE[FEATURES].to_numpy() > 30))
    data = anndata.AnnData(X, obs=TABLE[["kind", "u"]].set_axis(TABLE["id"].tolist()))
    (data.write_h5ad if name.endswith("h5ad") else data.write_zarr)(name)
    return X.toarray()


def test_inspect_shows_the_layout_and_the_first_rows(run):
    Path("t.csv").write_text(UNTIDY)
    text = " ".join(run("inspect t.csv --missing drop").out.split())
    for phrase in (
        "4 rows of 2 columns",
        "semicolon between fields",
        "decimal comma",
        "Data from line 5",
        "line 5 1.5 20",
    ):
        assert phrase in text
    fields = json.loads(run("inspect t.csv --missing drop --json").out)
    assert (fields["header_lines"], fields["excluded_rows"]) == ([3, 4], EXCLUDED_ROWS)
    assert fields["rows"] == [[1.5, 20], [2.5, 3], [4, 7], [2, 9]]


def test_inspect_reads_only_the_first_batch_of_a_large_file(run, monkeypatch):
    monkeypatch.setattr(sizes, "STREAMED_BYTES", 0)
    monkeypatch.setattr(sizes, "BATCH_BYTES", 1000)
    pd.concat([TABLE[FEATURES], pd.DataFrame({"a": [-9999]})]).to_parquet("t.parquet", index=False)
    assert_allclose(json.loads(run("inspect t.parquet --json").out)["rows"], TABLE[FEATURES][:5])
    assert "is -9999" in run("pca t.parquet", 1).err


def test_excluded_rows_and_columns_are_in_the_summary_report_json_and_notes(run, monkeypatch):
    monkeypatch.setattr(html, "_svg", lambda _: "")
    Path("t.csv").write_text(UNTIDY)
    summary = run("pca t.csv --missing drop --model m.npz --report r.html").out
    for text in (summary, Path("r.html").read_text("utf-8"), run("transform m.npz t.csv --missing drop").err):
        assert all(f"1 row ({reason})" in text for reason in EXCLUDED_ROWS.values())
    fields = json.loads(run("pca t.csv --missing drop --json").out)
    assert (fields["excluded_rows"], fields["excluded_columns"]) == (
        EXCLUDED_ROWS,
        {"plot": "text", "soil": "text"},
    )


def test_outliers_of_one_fit_can_be_excluded_from_the_next(run):
    TABLE[FEATURES].to_csv("t.csv", index=False)
    outliers = json.loads(run("pca t.csv -k 2 --json").out)["outliers"]
    fields = json.loads(run(f"pca t.csv -k 2 --json --exclude-rows '{','.join(outliers)}'").out)
    assert sorted(fields["excluded_rows"]) == sorted(outliers) != []
    assert fields["n_samples"] == 300 - len(outliers)


def test_wildcards_are_expanded_and_their_matches_protected(run):
    for name, rows in (("day1", TABLE[:100]), ("day2", TABLE[100:]), ("day[1]", TABLE[:20])):
        rows[FEATURES].to_csv(f"{name}.csv", index=False)
        run(f"pca {name}.csv --mergeable --model {name}.npz")
    assert json.loads(run("pca 'day?.csv' --json").out)["n_samples"] == 300
    assert json.loads(run("pca 'day[1].csv' --json").out)["n_samples"] == 20
    assert json.loads(run("merge 'day?.npz' -o all.npz --json").out)["n_samples"] == 300
    assert "is an input" in run("pca 'day?.csv' -o day2.csv", 1).err
    assert "week*.csv does not exist" in run("pca 'week*.csv'", 1).err


def test_sample_sheet_and_files_in_a_directory_are_never_replaced(run):
    run("pca all.csv -k 2 -o sheet.csv")
    Path("parts").mkdir()
    run("pca all.csv -k 2 -o parts/0.parquet --model m.npz")
    for command in ("pca all.csv", "kpca all.csv", "transform m.npz all.csv"):
        assert "is an input" in run(f"{command} --metadata sheet.csv -o sheet.csv", 1).err
    assert "is an input" in run("pca parts -o parts/0.parquet", 1).err


@pytest.mark.parametrize("name", ["parts", "cells.h5ad", "cells.zarr"])
def test_change_to_streamed_store_is_detected(run, monkeypatch, name):
    if name == "parts":
        TABLE.to_parquet(name, partition_cols=["kind"])
    else:
        write_cells(name)
    write_outputs = fitting._write

    def change_then_write(*arguments):
        max((path for path in [Path(name), *Path(name).rglob("*")] if path.is_file()), key=str).touch()
        return write_outputs(*arguments)

    monkeypatch.setattr(sizes, "STREAMED_BYTES", 0)
    monkeypatch.setattr(fitting, "_write", change_then_write)
    assert re.search(f"{name}.* changed while it was read", run(f"pca {name} -o s.csv", 1).err)
    assert not Path("s.csv").exists()


@pytest.mark.parametrize(
    "command", ["pca {} -k 2 --scale", "lda {} --label kind --cv 3", "pls {} --y u --cv 3"]
)
def test_streamed_sparse_matrix_gives_the_scores_of_the_whole(run, monkeypatch, command):
    monkeypatch.setattr(html, "_svg", lambda _: "")
    write_cells("cells.h5ad")
    run(f"{command.format('cells.h5ad')} -o whole.npy")
    monkeypatch.setattr(sizes, "STREAMED_BYTES", 0)
    monkeypatch.setattr(sizes, "BATCH_BYTES", 3000)
    run(f"{command.format('cells.h5ad')} -o streamed.npy --report r.html")
    assert_allclose(np.load("streamed.npy"), np.load("whole.npy"), atol=1e-8)


def test_anndata_gets_pandas_in_the_process_that_hides_it():
    X = write_cells("cells.h5ad")
    process = subprocess.run(
        [sys.executable, "-m", "eigenspace", "pca", "cells.h5ad", "--label", "kind", "--json"],
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert_allclose(json.loads(process.stdout)["explained_variance"], np.linalg.eigvalsh(np.cov(X.T))[::-1])
