import inspect
import io
import json
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import pairwise_kernels

from eigenspace import KernelPCA
from eigenspace.cli import progress
from eigenspace.io import sizes

X = np.random.default_rng(0).normal(size=(40, 3))
CENTRING = np.eye(40) - 1 / 40


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, columns=[*"abc"]).to_csv("in.csv")


def eigenvalues(kernel):
    return np.linalg.eigvalsh(CENTRING @ kernel @ CENTRING)[::-1]


def test_every_parameter_is_a_flag(run):
    flags = run("kpca --help").out
    assert [
        p for p in inspect.signature(KernelPCA).parameters if f"--{p.replace('_', '-')} " not in flags
    ] == []


def test_the_default_is_ten_components_of_the_rbf_kernel_with_the_median_gamma(run):
    result = json.loads(run("kpca in.csv --json").out)
    assert_allclose(
        result["eigenvalues"], eigenvalues(pairwise_kernels(X, metric="rbf", gamma=result["gamma"]))[:10]
    )
    assert "from the median distance" in " ".join(run("kpca in.csv").out.split())


@pytest.mark.parametrize(
    ("flags", "kernel", "count"),
    [
        ("in.csv --kernel linear", X @ X.T, 3),
        ("in.csv --kernel poly --degree 2 --gamma .5 --coef0 2 -k 4", (X @ X.T / 2 + 2) ** 2, 4),
        ("kernel.npy --kernel precomputed -k 2", X @ X.T, 2),
        ("in.csv --kernel linear --landmarks 3", X @ X.T, 3),
    ],
)
def test_the_flags_give_the_eigenvalues_of_their_kernel(run, flags, kernel, count):
    np.save("kernel.npy", kernel)
    fields = json.loads(run(f"kpca {flags} --json --model m.npz --report r.html").out)
    assert_allclose(fields["eigenvalues"], eigenvalues(kernel)[:count])
    del fields["excluded_rows"], fields["excluded_columns"]
    assert json.loads(run("show m.npz --json").out) == fields
    assert Path("r.html").read_text(encoding="utf-8").count("<svg") == 3 - ("precomputed" in flags)


def test_small_data_gets_fewer_components(run):
    np.save("in.npy", X[:5])
    assert json.loads(run("kpca in.npy --json").out)["n_components"] == 4


def test_check_gives_the_distances_within_and_from_the_components(run):
    run("kpca in.csv --kernel linear -k 2 --model m.npz")
    result = pd.read_csv(io.StringIO(run("check m.npz in.csv").out), index_col=0)
    U, sizes, _ = np.linalg.svd(CENTRING @ X, full_matrices=False)
    assert_allclose(result["mahalanobis_squared"], 40 * (U[:, :2] ** 2).sum(axis=1))
    assert_allclose(result["novelty"], (U[:, 2] * sizes[2]) ** 2, atol=1e-12)


def test_transform_then_inverse_gives_the_rows_back_under_the_linear_kernel(run):
    run("kpca in.csv --kernel linear --model m.npz")
    run("transform m.npz in.csv -o s.csv")
    run("inverse m.npz s.csv -o back.npy")
    assert_allclose(np.load("back.npy"), X)


def test_what_a_kernel_model_lacks_is_refused(run):
    assert "no --loadings" in run("kpca in.csv --loadings l.csv", 1).err
    assert "--gamma" in run("kpca in.csv --gamma 0", 1).err
    run("kpca in.csv --kernel poly --model m.npz -o s.csv")
    assert "rbf" in run("inverse m.npz s.csv", 1).err


def test_progress_shows_only_on_a_terminal(run, monkeypatch):
    class Overdue(threading.Timer):
        """Goes off before the work starts, as it would in the course of long work."""

        def start(self):
            super().start()
            self.join()

    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress.threading, "Timer", Overdue)
    monkeypatch.setenv("TERM", "xterm")
    assert run("kpca in.csv --landmarks 20").err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "Choosing landmarks" in run("kpca in.csv --landmarks 20").err
    assert "Drawing the report" in run("pca in.csv -k 1 --report r.html").err


@pytest.mark.parametrize(
    ("kernel", "flag"), [("linear", "--gamma"), ("rbf", "--coef0"), ("sigmoid", "--degree")]
)
def test_a_flag_that_the_kernel_does_not_use_is_refused(run, kernel, flag):
    error = run(f"kpca absent.csv --kernel {kernel} {flag} 2", 1).err
    assert f"{flag} does nothing under --kernel {kernel}" in error


@pytest.mark.parametrize("flags", ["", "--landmarks 20", "--kernel linear", "--eigen-solver krylov -k 2"])
def test_the_scores_of_a_fit_are_those_of_transform_and_take_no_second_pass(run, monkeypatch, flags):
    monkeypatch.setattr(sizes, "BATCH_BYTES", 500)
    monkeypatch.setattr(sizes, "MIN_BATCH_ROWS", 1)
    with monkeypatch.context() as during_fit:
        during_fit.setattr(KernelPCA, "transform", pytest.fail)
        run(f"kpca in.csv {flags} --model m.npz -o fit.npy")
    run("transform m.npz in.csv -o again.npy")
    assert_allclose(np.load("fit.npy"), np.load("again.npy"), atol=1e-7)
