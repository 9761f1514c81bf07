"""Models of shards, joined into the model of all their rows."""

import json
from pathlib import Path

import pytest

from eigenspace import load
from tests.cli.tables import TABLE, assert_same

pytestmark = pytest.mark.usefixtures("tables")


@pytest.mark.parametrize(
    "fit",
    [
        "pca {} -k 3 --scale",
        "whiten {} --weights w",
        "lda {} --label kind",
        "cca {} --y u v",
        "pls {} --y u v -k 2",
        "pls {} --y u v --method svd",
    ],
)
def test_shards_of_one_row_or_one_class_merge_into_the_single_fit(run, fit):
    for name, rows in {"a": TABLE[:99], "b": TABLE[99:100], "c": TABLE[100:]}.items():
        rows.to_csv(f"{name}.csv", index=False)
        run(f"{fit.format(f'{name}.csv')} --mergeable --model {name}.npz")
    run("merge b.npz a.npz -o ab.npz")
    merged = json.loads(run("merge ab.npz c.npz -o abc.npz --json").out)
    run(f"{fit.format('all.csv')} --model whole.npz")
    whole = json.loads(run("show whole.npz --json").out)
    assert_same(merged, whole)
    assert_same(json.loads(run("show abc.npz --json").out), whole)


def test_a_shard_that_is_no_model_says_so(run):
    TABLE[:50].to_csv("oaks.csv", index=False)
    command = "lda oaks.csv --label kind --mergeable --model m.npz"
    assert "to save them for a merge, leave out --scores" in run(f"{command} -o s.csv", 1).err
    printed = run(f"{command} --json")
    assert "only one class" in printed.err
    assert json.loads(printed.out)["n_samples"] == load("m.npz").n_samples_ == 50
    assert "m.npz: the rows so far give no model" in run("predict m.npz all.csv", 1).err


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (
            "cca all.csv --columns a b c --y u --mergeable",
            "a.npz and b.npz: cannot merge a PLSRegression with a CCA",
        ),
        (
            "pls all.csv --columns a b c --y u -k 1 --mergeable",
            "a.npz and b.npz: cannot merge models that differ in -k",
        ),
        ("pls all.csv --columns a b d --y u -k 2 --mergeable", 'only a.npz has "c"; only b.npz has "d"'),
        ("pls all.csv --columns a b c --y v -k 2 --mergeable", 'responses differ: only a.npz has "u"'),
        ("pls all.csv --columns a c b --y u -k 2 --mergeable", 'another order, with "b" and "c" in place 2'),
        (
            "pls all.csv --columns a b c --y u -k 2",
            "b.npz has not kept its moments; fit it again with --mergeable",
        ),
        ("pls all.csv --y u", "b.npz holds a PLSRegressionCV, which cannot be merged"),
        ("kpca all.csv", "b.npz holds a KernelPCA, which cannot be merged"),
    ],
)
def test_models_that_differ_are_refused_by_name(run, second, message):
    run("pls all.csv --columns a b c --y u -k 2 --mergeable --model a.npz")
    run(f"{second} --model b.npz")
    assert message in run("merge a.npz b.npz -o out.npz", 1).err
    assert not Path("out.npz").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("merge a.npz ./a.npz -o out.npz", "named twice"),
        ("merge a.npz -o a.npz", "would replace a.npz, which is an input"),
        ("pca all.csv --mergeable", "needs --model"),
        ("pls all.csv --y u --mergeable --model m.npz", "--mergeable needs -k"),
        ("pca holes.csv --missing impute --mergeable --model m.npz", "cannot go with --mergeable"),
    ],
)
def test_what_cannot_be_merged_is_refused(run, command, message):
    run("pca all.csv --mergeable --model a.npz")
    assert message in run(command, 1).err
