"""Data that is read in batches gives what it gives when it is read whole."""

import errno
import io
import json
import os
import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from eigenspace.cli import destinations
from eigenspace.core import decomposition
from eigenspace.core.progress import reporting
from eigenspace.io import sizes
from eigenspace.io.reader import BatchReader
from eigenspace.report import html, survey
from tests.cli.tables import FEATURES, FITS, TABLE, assert_same

pytestmark = pytest.mark.usefixtures("tables")


@pytest.fixture
def stream(monkeypatch):
    """From the call on, everything is large. Gives a list that gets an entry for each pass over files."""

    def start(batch_bytes=2500):
        passes, iterate = [], BatchReader.__iter__
        monkeypatch.setattr(BatchReader, "__iter__", lambda self: passes.append(self) or iterate(self))
        monkeypatch.setattr(sizes, "STREAMED_BYTES", 0)
        monkeypatch.setattr(sizes, "BATCH_BYTES", batch_bytes)
        monkeypatch.setattr(sizes, "SHARD_BYTES", 3 * batch_bytes)
        monkeypatch.setattr(sizes, "MIN_BATCH_ROWS", 1)
        return passes

    return start


@pytest.fixture
def pages(monkeypatch):
    """The reports, undrawn."""
    found = []
    monkeypatch.setattr(html, "render", lambda page, _: found.append(page) or "")
    return found


def contents(page):
    """Its words and tables, and the rows that its figures are given."""
    figures = [figure for section in page.sections for figure in section.figures]
    words = [page.lead, [(figure.title, figure.caption) for figure in figures]]
    words += [(section.text, section.facts, section.tables) for section in page.sections]
    arguments = [each for figure in figures for each in getattr(figure.draw, "args", ())]
    arguments += [getattr(figure.draw, "keywords", {}).get("held_out") for figure in figures]
    arrays = [getattr(each, "values", each) for each in arguments]
    return words, [each.tolist() for each in arrays if isinstance(each, np.ndarray)]


@pytest.mark.parametrize("data", ["all.csv", "first.parquet second.csv"])
@pytest.mark.parametrize("fit", FITS)
def test_a_fit_gives_the_same_model_summary_scores_and_report(run, stream, pages, monkeypatch, fit, data):
    monkeypatch.setattr(survey, "MOST_POINTS", 70)
    command = fit.format(data)

    def results():
        summary = run(f"{command} -o scores.csv --report r.html").out
        words, drawn = contents(pages[-1])
        return (summary, words), [json.loads(run(f"{command} --json").out), drawn], pd.read_csv("scores.csv")

    words, numbers, scores = results()
    passes = stream()
    streamed = results()
    assert passes
    assert streamed[0] == words
    assert any("A random 70 of the" in caption for _, caption in words[1][1])
    assert_same(streamed[1], numbers)
    pd.testing.assert_frame_equal(streamed[2], scores, atol=1e-8)


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("pca all.csv -k 2", 1),
        ("pca all.csv --report r.html -o s.csv", 2),
        ("cca all.csv --y u v", 1),
        ("lda all.csv --label kind --report r.html -o s.csv", 2),
        ("lda all.csv --label kind --groups lot --report r.html -o s.csv", 3),
        ("pls all.csv --y u --report r.html -o s.csv", 3),
        ("pls first.parquet --y u --exclude id --report r.html -o s.csv", 2),
    ],
)
@pytest.mark.usefixtures("pages")
def test_the_files_are_read_no_more_often_than_the_method_needs(run, stream, command, count):
    passes = stream()
    run(command)
    assert len(passes) == count


@pytest.mark.parametrize(
    ("fit", "command"),
    [
        ("pca all.csv -k 2", "transform m.npz all.csv --keep kind"),
        ("pca all.csv -k 2", "check m.npz first.parquet second.csv --exclude id"),
        ("pca all.csv -k 2", "inverse m.npz scores.csv"),
        ("pca all.csv -k 2 --missing impute", "check m.npz holes.csv --missing impute"),
        ("pca all.csv -k 2", "transform m.npz holes.csv --missing drop"),
        ("kpca all.csv -k 2", "check m.npz all.csv"),
        ("lda all.csv --label kind", "predict m.npz all.csv"),
        ("lda first.parquet --label kind", "predict m.npz all.csv"),
        ("pls all.csv --y u v -k 2", "predict m.npz first.parquet second.csv"),
        ("cca all.csv --y u v", "transform m.npz all.csv"),
    ],
)
def test_a_saved_model_gives_the_same_rows_and_verdict_in_one_pass(run, stream, fit, command):
    run(f"{fit} --model m.npz -o scores.csv")
    whole = run(command)
    passes = stream()
    streamed = run(command)
    assert len(passes) == 1
    assert streamed.err == whole.err
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(each.out)) for each in (streamed, whole)))


@pytest.mark.parametrize("data", ["x.npy", "x.npy x.npy", "x.fvecs", "-"])
def test_arrays_and_standard_input_give_the_plain_scores(run, stream, monkeypatch, data):
    X = TABLE[FEATURES].to_numpy(np.float32)
    np.save("x.npy", X)
    np.c_[np.full(len(X), X.shape[1], "<i4"), X.view("<i4")].tofile("x.fvecs")
    text = pd.DataFrame(X, columns=FEATURES).to_csv(index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    stream()
    run(f"pca {data} -k 2 -o scores.npy")
    u, s, _ = np.linalg.svd(np.tile(X - X.mean(axis=0), (len(data.split()), 1)), full_matrices=False)
    assert_allclose(np.abs(np.load("scores.npy")), np.abs(u * s)[:, :2], atol=1e-3)


@pytest.mark.parametrize("command", ["pca x.npy -o s.npy --report r.html", "check m.npz x.npy -o s.npy"])
@pytest.mark.usefixtures("pages")
def test_nothing_as_long_as_a_mapped_file_is_held(run, stream, monkeypatch, command):
    X = np.random.default_rng(0).normal(size=(100_000, 40))
    np.save("x.npy", X)
    run("pca x.npy -k 20 --model m.npz --report r.html")
    monkeypatch.setattr(survey, "MOST_POINTS", 500)
    stream(200_000)
    tracemalloc.start()
    try:
        run(command)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(np.load("s.npy")) == len(X)
    assert peak < X.nbytes / 4


@pytest.mark.parametrize(
    "command",
    [
        "pca {} --model new.npz",
        "lda {} --label kind --cv 3",
        "pls {} --y u --exclude id",
        "transform m.npz {}",
        "check m.npz {}",
    ],
)
@pytest.mark.parametrize(
    ("name", "value", "place"),
    [("bad.csv", "oops", "line 282"), ("bad.csv", None, "line 282"), ("bad.parquet", np.inf, "row 281")],
)
def test_a_bad_value_deep_in_a_file_is_named_and_leaves_no_output(run, stream, command, name, value, place):
    run("pca all.csv -k 2 --model m.npz")
    bad = TABLE.assign(c=[*TABLE.c[:280], value, *TABLE.c[281:]])
    (bad.to_csv if name.endswith("csv") else bad.to_parquet)(name, index=False)
    Path("old.csv").write_text("old")
    before = set(Path().iterdir())
    stream()
    assert f'{name}, {place}, column "c"' in run(f"{command.format(name)} -o old.csv", 1).err
    assert (set(Path().iterdir()), Path("old.csv").read_text()) == (before, "old")


def test_a_bad_value_in_a_mapped_file_keeps_its_row(run, stream):
    X = TABLE[FEATURES].to_numpy(copy=True)
    np.save("x.npy", X)
    run("pca x.npy --model m.npz")
    X[250, 1] = np.inf
    np.save("x.npy", X)
    stream()
    assert 'x.npy, row 251, column "x2" is infinite' in run("transform m.npz x.npy -o s.npy", 1).err


def test_a_file_with_no_complete_row_is_refused(run, stream):
    TABLE.assign(a=[1, None] * 150, b=[None, 1] * 150).to_csv("bad.csv", index=False)
    stream()
    assert "every row of bad.csv has a missing value" in run("pca bad.csv --missing drop", 1).err


def test_a_full_disk_leaves_the_old_outputs_whole(run, stream, monkeypatch):
    def fill_up(outputs, file):
        file.write(next(outputs).values.tobytes())
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    run("pca all.csv -o s.npy --model m.npz")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    stream()
    monkeypatch.setattr(destinations, "get_writer", lambda _: fill_up)
    assert "cannot write s.npy: No space left" in run("pca all.csv -k 1 -o s.npy --model m.npz", 1).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_each_pass_reports_its_progress_and_a_pipe_gets_none(run, stream):
    heard = {}
    stream()
    with reporting(lambda name, done, total: heard.update({name: (done, total)})):
        printed = run("pca first.parquet -k 2 -o s.csv")
    assert heard["Fitting, pass 1"] == heard["Writing the scores"] == (100, 100)
    assert re.fullmatch(r"wrote s.csv\n", printed.err)


@pytest.mark.parametrize(
    "fit", ["pca {} -k 2", "lda {} --label kind --shrinkage 0.5 --cv 3", "pls {} --y u --cv 3"]
)
def test_a_file_with_more_columns_than_rows_gives_the_same_fit(run, stream, fit):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(30, 60))).add_prefix("n")
    TABLE[::10].reset_index(drop=True).join(noise).to_csv("wide.csv", index=False)
    command = f"{fit.format('wide.csv')} --json"
    whole = json.loads(run(command).out)
    stream()
    assert_same(json.loads(run(command).out), whole)


def test_a_file_too_wide_for_its_moments_takes_the_krylov_route(run, stream, monkeypatch):
    monkeypatch.setattr(decomposition, "HELD_ENTRIES", 10)
    stream()
    found = json.loads(run("pca all.csv --columns a:e -k 2 --json").out)
    assert found["svd_solver"] == "krylov"
    assert_allclose(found["explained_variance"], np.linalg.eigvalsh(TABLE[FEATURES].cov())[:-3:-1])
