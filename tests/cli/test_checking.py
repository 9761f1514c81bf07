"""New rows against the control limits of a saved model."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from eigenspace import load
from eigenspace.report import control

RNG = np.random.default_rng(0)
NAMES = ["a", "b", "c", "d", "=e"]
X, NEW = np.split(RNG.normal(size=(300, 1)) * [1, 1, 1, 2, 1] + RNG.normal(size=(300, 5)) / 5, [200])
# One row is extreme along the pattern, and one breaks it.
NEW[0], NEW[1, 4] = [6, 6, 6, 12, 6], NEW[1, 4] + 4
FITS = ["pca in.csv --exclude y -k 1", "pls in.csv --y y -k 1 --no-scale"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, columns=NAMES).assign(y=X.sum(axis=1)).to_csv("in.csv", index=False)
    pd.DataFrame(NEW, columns=NAMES).assign(id=[f"r{i}" for i in range(100)]).to_csv("new.csv", index=False)


def table(printed):
    return pd.read_csv(io.StringIO(printed.out))


def test_t2_and_q_follow_their_equations_in_blocks_of_any_size(run, monkeypatch):
    monkeypatch.setattr(control, "_CELLS_PER_BLOCK", 35)
    run(f"{FITS[0]} --model m.npz")
    result = table(run("check m.npz new.csv"))
    variances, vectors = np.linalg.eigh(np.cov(X.T))
    centred, axis = NEW - X.mean(axis=0), vectors[:, -1]
    scores = centred @ axis
    residuals, names = centred - np.outer(scores, axis), np.array([*"abcd", "'=e"])
    assert_allclose(result["t2"], scores**2 / variances[-1])
    assert_allclose(result["q"], (residuals**2).sum(axis=1))
    assert_array_equal(result["q_top_column"], names[np.abs(residuals).argmax(axis=1)])
    assert_array_equal(result["t2_top_column"], names[(centred * np.outer(scores, axis)).argmax(axis=1)])


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize(("flags", "alpha"), [("", 0.05), ("--alpha 0.001", 0.001)])
def test_the_flags_and_the_verdict_follow_the_limits(run, fit, flags, alpha):
    run(f"{fit} --model m.npz")
    printed = run(f"check m.npz new.csv {flags}")
    result = table(printed)
    is_over = result[["t2_over_limit", "q_over_limit"]].to_numpy()
    assert_array_equal(is_over, result[["t2", "q"]].to_numpy() > load("m.npz").control_limits(alpha))
    assert_array_equal(is_over[:2], [[True, False], [False, True]])
    assert f"{is_over.any(axis=1).sum()} of 100 rows are over a limit" in printed.err
    assert re.search(r'"r1", at .* the Q limit; "=e" contributes most. Chance does not', printed.err)


@pytest.mark.parametrize("fit", FITS)
def test_json_and_check_name_the_rows_over_a_training_limit(run, fit):
    rows = pd.read_csv("in.csv")[:16].assign(id=[f"r{i}" for i in range(16)])
    rows.loc[3, "b"] *= 100
    rows.to_csv("in.csv", index=False)
    outliers = json.loads(run(f"{fit} --model m.npz --json").out)["outliers"]
    checked = table(run("check m.npz in.csv --training"))
    is_over = checked[["t2", "q"]].to_numpy() > load("m.npz").control_limits(training=True)
    assert_array_equal(checked[["t2_over_limit", "q_over_limit"]], is_over)
    assert outliers == rows.id[is_over.any(axis=1)].tolist()
    assert "r3" in outliers


def test_a_row_of_weight_zero_is_no_training_outlier(run):
    rows = pd.DataFrame(NEW, columns=NAMES).assign(
        id=[f"r{i}" for i in range(100)], w=np.sign(np.arange(100))
    )
    rows.to_csv("weighted.csv", index=False)
    outliers = json.loads(run("pca weighted.csv -k 1 --weights w --json").out)["outliers"]
    assert "r1" in outliers
    assert "r0" not in outliers


def test_the_verdict_tells_a_shifted_batch_from_chance(run):
    run(f"{FITS[0]} --model m.npz")
    usual = run("check m.npz in.csv").err
    assert "Chance can explain" in usual
    assert "Chance does not" not in usual
    np.save("shifted.npy", X + np.eye(5)[0] / 2)
    assert "more than chance explains" in run("check m.npz shifted.npy").err


def test_with_every_component_t2_is_mahalanobis_and_q_is_not_judged(run):
    run("pca in.csv --exclude y --model m.npz")
    printed, centred = run("check m.npz new.csv"), NEW - X.mean(axis=0)
    assert_allclose(table(printed)["t2"], (centred @ np.linalg.inv(np.cov(X.T)) * centred).sum(axis=1))
    assert table(printed)[["q_over_limit", "q_top_column"]].isna().all(axis=None)
    assert re.search("Q has no limit.*smaller -k", printed.err)


def test_sparse_rows_are_judged_as_dense_ones(run):
    run(f"{FITS[0]} --model m.npz")
    sparse.save_npz("new.npz", sparse.csr_array(NEW))
    pd.testing.assert_frame_equal(
        table(run("check m.npz new.npz")), table(run("check m.npz new.csv")).iloc[:, 1:]
    )


def test_predict_flags_the_rows_that_check_finds(run):
    run(f"{FITS[1]} --model m.npz")
    checked = table(run("check m.npz new.csv --alpha 0.01"))
    expected = checked["t2_over_limit"] | checked["q_over_limit"]
    printed = run("predict m.npz new.csv --alpha 0.01")
    assert_array_equal(table(printed)["outside_calibration"], expected)
    assert f"{expected.sum()} of 100 rows are outside the calibration" in printed.err


def test_a_kept_column_is_not_overwritten_by_a_result_of_its_name(run):
    run(f"{FITS[0]} --model m.npz")
    pd.read_csv("new.csv").assign(q_top_column="mine").to_csv("new.csv", index=False)
    printed = run("check m.npz new.csv --keep q_top_column")
    assert list(table(printed).loc[1, ["q_top_column", "q_top_column.2"]]) == ["mine", "'=e"]
    assert '"=e" contributes most' in printed.err


def test_alpha_is_a_share_and_needs_a_model_with_limits(run):
    run("kpca in.csv --exclude y --model m.npz")
    assert "--alpha" in run("check m.npz new.csv --alpha 5", 2).err
    assert "--alpha sets the limits" in run("check m.npz new.csv --alpha 0.1", 1).err
