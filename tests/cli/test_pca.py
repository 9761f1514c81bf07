"""The questions that follow a PCA: how many components, what they mean, and what about the holes."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from eigenspace import PCA
from eigenspace.cli.flags import Rule
from eigenspace.methods.rank_choice import RULES

RNG = np.random.default_rng(0)
# Two hidden factors, each seen in four columns.
X = RNG.normal(size=(200, 2)).repeat(4, axis=1) + RNG.normal(size=(200, 8)) / 5
TABLE = pd.DataFrame(X, columns=[*"abcdefgh"])
HOLES = TABLE.copy()
HOLES.loc[[3, 5], "b"] = HOLES.loc[5, "g"] = np.nan


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("in.csv", index=False)
    HOLES.to_csv("holes.csv", index=False)


def words(printed):
    return " ".join(printed.out.split())


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_finds_the_planted_rank(run, rule):
    assert rule in Rule.__args__
    summary = words(run(f"pca in.csv -k {rule}"))
    assert "2 components hold" in summary
    assert "chose that count" in summary


def test_an_unknown_rule_gets_the_known_ones(run):
    assert "gavish-donoho, parallel, mle" in run("pca in.csv -k elbow", 2).err
    assert "whole number" in run("whiten in.csv -k mle", 2).err


def test_varimax_gives_each_factor_its_own_columns_in_every_output(run):
    result = json.loads(run("pca in.csv --scale -k 2 --varimax --json --loadings l.csv --report r.html").out)
    turned, written = result["varimax"], pd.read_csv("l.csv", index_col=0)
    assert list(written) == ["RC1", "RC2"]
    assert_allclose(written, turned["loadings"])
    assert_allclose(written, np.dot(result["loadings"], turned["rotation"]))
    assert_allclose(np.sort(written.abs()), [[0, 1]] * 8, atol=0.06)
    assert_allclose(turned["explained_variance_ratio"], (written**2).sum() / 8)
    assert "Varimax loadings" in Path("r.html").read_text("utf-8")
    assert f"{written.iloc[0, 0]:.4f}" in words(run("pca in.csv --scale -k 2 --varimax"))


@pytest.mark.parametrize("flags", ["", "-k 1"])
def test_a_column_in_large_units_is_named_with_its_share(run, flags):
    large = TABLE.assign(c=TABLE["c"] * 10)
    large.to_csv("large.csv", index=False)
    summary = words(run(f"pca large.csv {flags}"))
    assert f"c has most of the variance ({large['c'].var() / large.var().sum():.1%})" in summary
    assert "--scale" in summary
    assert "--scale" not in words(run(f"pca large.csv --scale {flags}")) + words(run(f"pca in.csv {flags}"))


def test_by_default_holes_are_counted_and_both_choices_named(run):
    message = run("pca holes.csv", 1).err
    assert re.search(
        'line 5, column "b" .* 3 missing cells.*--missing drop .* 2 rows.*--missing impute', message
    )


def test_imputed_rows_score_nearly_as_the_whole_ones_do(run):
    filled = '3 missing cells in 2 rows: 2 of "b" and 1 of "g"'
    assert filled in words(run("pca holes.csv -k 2 --missing impute --model m.npz -o s.csv --report r.html"))
    assert_allclose(pd.read_csv("s.csv"), PCA(2).fit_transform(X), atol=0.3)
    printed = run("transform m.npz holes.csv --missing impute")
    assert_allclose(pd.read_csv(io.StringIO(printed.out)), pd.read_csv("s.csv"))
    assert printed.err == f"note: filled in {filled}\n"
    assert filled in run("check m.npz holes.csv --missing impute").err


@pytest.mark.parametrize("command", ["transform", "check"])
def test_new_rows_are_filled_in_only_when_asked_and_by_a_model_that_can(run, command):
    run("pca in.csv -k 2 --missing impute --model filling.npz")
    run("pca in.csv -k 2 --model plain.npz")
    assert run(f"{command} filling.npz holes.csv", 1).err == run("pca holes.csv", 1).err
    assert (
        "fit it again with --missing impute" in run(f"{command} plain.npz holes.csv --missing impute", 1).err
    )


@pytest.mark.parametrize(
    "command",
    [
        "whiten holes.csv",
        "kpca holes.csv",
        "lda holes.csv --label a",
        "cca holes.csv --y a",
        "pls holes.csv --y a",
        *(f"{name} m.npz holes.csv" for name in ("transform", "inverse", "predict", "check")),
    ],
)
def test_other_commands_refuse_to_impute(run, command):
    run("pls in.csv --y a -k 1 --model m.npz")
    assert "--missing impute is for pca" in run(f"{command} --missing impute", 1).err
