import inspect
import io
import json
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

from eigenspace import PCA, Whitening, load
from eigenspace.cli import app
from eigenspace.cli.messages import as_flags

X = load_iris().data
NAMES = ["a", "b", "c", "d"]
FLOWERS = pd.DataFrame(X, columns=NAMES).assign(id=[f"={i:03}" for i in range(150)], kind=["x", "y"] * 75)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FLOWERS.to_csv("in.csv", index=False)


def test_the_summary_prints_the_spectrum_and_what_was_set_aside(run):
    out = run("pca in.csv --scale").out
    variances = np.linalg.eigvalsh(np.corrcoef(X.T))[::-1]
    assert re.search(rf"PC2 +{variances[1] ** 0.5:.4f} +{variances[1] / 4:.2%}", out)
    assert "id (row names); kind (text)" in out
    assert "centred, scaled to unit variance, divisor n - 1" in out


@pytest.mark.parametrize(
    ("flags", "matrix", "count"),
    [
        ("", np.cov(X.T), 4),
        ("-k 2 --ddof 0 --svd-solver full", np.cov(X.T, ddof=0), 2),
        ("--scale --variance 0.9", np.corrcoef(X.T), 2),
        ("--no-center", X.T @ X / 149, 4),
        ("--weights d --ddof 0 --columns a:c", np.cov(X[:, :3].T, aweights=X[:, 3], ddof=0), 3),
    ],
)
def test_json_holds_the_eigenvalues_that_the_flags_ask_for(run, flags, matrix, count):
    result = json.loads(run(f"pca in.csv --json {flags}").out)
    assert_allclose(result["explained_variance"], np.linalg.eigvalsh(matrix)[::-1][:count])
    assert result["features"] == NAMES[: len(matrix)]


@pytest.mark.parametrize(("factor", "key"), [(1e200, "explained_variance"), (1 + 2j, "components")])
def test_json_is_valid_for_variances_that_overflow_and_for_complex_data(run, factor, key):
    np.save("in.npy", X * factor)
    result = json.loads(run("pca in.npy --json").out, parse_constant=pytest.fail)
    assert list(result[key]) in ([None] * 4, ["real", "imag"])
    assert_allclose(sum(result["explained_variance_ratio"]), 1)


@pytest.mark.parametrize(("command", "model"), [("pca", PCA), ("whiten", Whitening)])
def test_every_parameter_is_a_flag(run, command, model):
    flags = run(f"{command} --help").out
    assert [p for p in inspect.signature(model).parameters if f"--{p.replace('_', '-')} " not in flags] == []


def commands(group, path=()):
    names = [name for name in group if not name.startswith("-")]
    return [each for name in names for each in commands(group[name], (*path, name))] or [" ".join(path)]


@pytest.mark.parametrize("command", commands(app))
def test_help_has_an_example_that_the_command_accepts(run, command):
    example = re.search(r"Example: eigenspace (.*?)\n *(\n|╭)", run(f"{command} --help").out, re.DOTALL)[1]
    assert example.startswith(f"{command} ")
    app.parse_args(shlex.split(example), exit_on_error=False)


@pytest.mark.parametrize(
    ("arguments", "unneeded"), [(["--help"], {b"markdown_it"}), (["pca", "--help"], set())]
)
def test_help_imports_nothing_heavy(arguments, unneeded):
    script = f"import sys; from eigenspace.cli import main; main({arguments}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split()
    assert not {b"numpy", b"pyarrow", b"sklearn", b"matplotlib", *unneeded} & set(modules)


@pytest.mark.parametrize("command", ["pca --scale --whiten", "whiten --method cholesky"])
@pytest.mark.parametrize("extension", ["csv", "parquet", "npz"])
def test_transform_then_inverse_gives_the_table_back(run, command, extension):
    FLOWERS.assign(extra=1).iloc[:, ::-1].to_csv("shuffled.csv", index=False)
    run(f"{command} in.csv --model m.npz")
    assert '"extra"' in run(f"transform m.npz shuffled.csv --keep kind -o s.{extension}").err
    run(f"inverse m.npz s.{extension} -o back.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("back.parquet"), FLOWERS[["id", "kind", *NAMES]])


def test_scores_and_loadings_multiply_to_the_centred_data(run):
    printed = run("pca in.csv --whiten --scores - --loadings l.csv")
    scores, loadings = pd.read_csv(io.StringIO(printed.out), index_col=0), pd.read_csv("l.csv", index_col=0)
    assert_allclose(scores @ loadings.T, X - X.mean(axis=0), atol=1e-12)
    assert list(loadings.index) == NAMES
    assert "Variance" in printed.err


def test_float32_arrays_stay_float32(run):
    np.save("in.npy", X.astype(np.float32))
    run("pca in.npy -k 2 --model m.npz")
    run("transform m.npz in.npy -o s.npy")
    assert (np.load("s.npy").dtype, np.load("s.npy").shape) == (np.float32, (150, 2))


@pytest.mark.parametrize(
    ("flags", "method", "width"), [("", "zca", 4), ("-k 2", "pca", 2), ("--rotation u.csv -k 2", "pca", 2)]
)
def test_whitened_scores_are_white(run, flags, method, width):
    Path("u.csv").write_text("0.6,0.8\n-0.8,0.6\n")
    run(f"whiten in.csv {flags} -o z.npy --model m.npz")
    assert_allclose(np.cov(np.load("z.npy").T), np.eye(width), atol=1e-12)
    assert load("m.npz").method == method


@pytest.mark.parametrize("command", ["pca", "whiten"])
def test_show_repeats_what_the_fit_said(run, command):
    fields = json.loads(run(f"{command} in.csv --model m.npz --json").out)
    # The model holds neither the outliers nor what was left out.
    assert (fields.pop("outliers", None) is not None) == (command == "pca")
    assert (fields.pop("excluded_rows"), fields.pop("excluded_columns")) == (
        {},
        {"id": "row names", "kind": "text"},
    )
    assert fields == json.loads(run("show m.npz --json").out)
    assert run(f"{command} in.csv").out.splitlines()[-4:] == run("show m.npz").out.splitlines()[-4:]


def test_the_demo_writes_a_report_with_pictures_and_credit(run):
    assert "eigenspace-demo.html" in run("demo").err
    page = Path("eigenspace-demo.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 6
    assert "Alpaydin" in page


def test_names_reach_the_terminal_as_plain_text(run):
    FLOWERS.rename(columns={"a": "[red]a[/b]", "b": "\x1b[2Jb"}).to_csv("in.csv", index=False)
    assert r"[red]a[/b], \x1b[2Jb" in run("pca in.csv").out


@pytest.mark.parametrize(
    ("command", "message", "status"),
    [
        ("pca nowhere.csv", "nowhere.csv does not exist", 1),
        ("pca holes.csv", 'holes.csv, line 3, column "b" has no value.*--missing drop to leave out 1 row', 1),
        ("pca holes.csv --missing drop", 'holes.csv, line 5, column "a" .*infinit', 1),
        ("pca in.csv -k 9", "-k 9 is too many", 1),
        ("pca in.csv -k 0.9", "--variance", 2),
        ("pca in.csv -k 2 --variance 0.9", "-k or --variance", 1),
        ("pca in.csv --label knid", 'for --label; did you mean "kind"', 1),
        ("pca in.csv --sacle", "--scale", 2),
        ("pca in.csv --scores ./in.csv", "--scores would replace in.csv, which is an input", 1),
        ("pca in.csv --scores s.csv --loadings s.csv", "written by --scores", 1),
        ("pca in.csv --scores s.xlsx", "extension", 1),
        ("pca in.csv --scores - --json", "cannot share standard output", 1),
        ("pca in.csv --report no/r.html", "directory no does not exist", 1),
        ("pca complex.npy --scores s.csv", "complex", 1),
        ("whiten in.csv --rotation holes.csv", "--rotation must be a square", 1),
        ("whiten in.csv --method cholesky -k 2", "--method cholesky.*drop -k", 1),
    ],
)
def test_a_mistake_gives_one_message_and_no_file(run, command, message, status):
    Path("holes.csv").write_text("a,b\n1,2\n2,NA\n3,1\ninf,5\n")
    np.save("complex.npy", X * 1j)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    printed = run(f"{command} --model m.npz", status)
    assert re.fullmatch(f"error: .*{message}.*\n", printed.err)
    assert not printed.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_model_is_neither_data_nor_an_output_of_its_own_command(run):
    run("pca in.csv --model m.npz")
    assert "is a model, not data" in run("pca m.npz", 1).err
    assert "is an input" in run("transform m.npz in.csv -o m.npz", 1).err
    assert 'no column "PC1"' in run("inverse m.npz in.csv", 1).err
    assert "needed for the model" in run("transform m.npz in.csv --exclude a", 1).err


def test_parameters_become_flags_outside_the_users_own_text():
    message = '"`a`": `ddof=0`, `center=False`, `scale=True`, `svd_solver="full"`, `n_components=0.9`'
    assert as_flags(message) == '"`a`": --ddof 0, --no-center, --scale, --svd-solver full, --variance 0.9'


@pytest.mark.parametrize(
    "command", ["pca --varimax", "pls --y `c` -k 2", "cca --y `c` d", "lda --label kind"]
)
def test_a_column_in_backticks_is_not_taken_for_a_flag(run, command):
    FLOWERS.rename(columns={"c": "`c`"}).to_csv("ticks.csv", index=False)
    name, flags = command.split(" ", 1)
    said = run(f"{name} ticks.csv {flags} --report r.html").out + Path("r.html").read_text("utf-8")
    assert "`c`" in said
    assert not re.search(r"--c\b", said)


def test_ctrl_c_during_the_last_output_leaves_every_file_as_it_was(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    Path("s.csv").write_text("old")
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", interrupt)
    assert run("pca in.csv --model m.npz --scores s.csv --report r.html", 130) == ("", "")
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "s.csv"]
    assert Path("s.csv").read_text() == "old"


def test_sigterm_leaves_no_draft():
    command = [sys.executable, "-m", "eigenspace", "pca", "-", "--model", "m.npz"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        while not any(Path().glob(".eigenspace-*")) and process.poll() is None:
            time.sleep(0.02)
        # The draft is on the disk a moment before it is in the care of the block that removes it.
        time.sleep(0.2)
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_a_reader_that_stops_early_gets_no_complaint():
    np.save("long.npy", np.random.default_rng(0).normal(size=(50_000, 3)))
    PCA().fit(np.load("long.npy")).save("m.npz")
    command = [sys.executable, "-m", "eigenspace", "transform", "m.npz", "long.npy"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b'"PC1","PC2","PC3"\n'
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_stray_argument_is_named(run):
    assert 'no flag takes "sex"' in run("pca in.csv --label kind sex", 2).err


def test_scores_of_a_parquet_column_of_lists_are_such_a_column(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).normal(size=(20, 4))
    pd.DataFrame({"vector": list(values)}).to_parquet("vectors.parquet")
    run("pca vectors.parquet --model model.npz -o scores.parquet")
    assert_allclose(np.stack(pd.read_parquet("scores.parquet")["scores"]), PCA().fit_transform(values))
    run("inverse model.npz scores.parquet -o back.npy")
    assert_allclose(np.load("back.npy"), values)
