import inspect
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cross_decomposition, discriminant_analysis
from sklearn.datasets import load_iris
from sklearn.metrics import confusion_matrix, r2_score
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, StratifiedKFold, cross_val_predict

import eigenspace

IRIS = load_iris()
X, KINDS = IRIS.data, IRIS.target_names[IRIS.target]
FLOWERS = pd.DataFrame(X, columns=[*"abcd"]).assign(kind=KINDS, id=[f"r{i}" for i in range(150)])
FITS = [
    "lda in.csv --label kind",
    "cca in.csv --y c d",
    "pls in.csv --y c d --method svd",
    "pls in.csv --y d -k 2",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FLOWERS.to_csv("in.csv", index=False)


def table(printed):
    return pd.read_csv(io.StringIO(printed.out))


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors), axis=0))


def plain_pls(count, cv, groups=None, scale=True):
    model = cross_decomposition.PLSRegression(count, scale=scale)
    return cross_val_predict(model, X[:, :3], X[:, 3], cv=cv, groups=groups)


@pytest.mark.parametrize(
    ("command", "model"),
    [
        ("lda", "LinearDiscriminantAnalysis"),
        ("cca", "CCA"),
        ("pls", "PLSRegression"),
        ("pls", "PLSRegressionCV"),
    ],
)
def test_every_parameter_is_a_flag(run, command, model):
    flags, parameters = run(f"{command} --help").out, inspect.signature(getattr(eigenspace, model)).parameters
    assert [p for p in parameters if f"--{p.replace('_', '-')} " not in flags] == []


def test_lda_reports_the_confusion_of_stratified_shuffled_refits(run):
    result = json.loads(run("lda in.csv --label kind --columns a b --priors .2,.3 .5 --cv 7 --json").out)
    plain = discriminant_analysis.LinearDiscriminantAnalysis(priors=[0.2, 0.3, 0.5])
    held_out = cross_val_predict(plain, X[:, :2], KINDS, cv=StratifiedKFold(7, shuffle=True, random_state=0))
    assert_array_equal(result["cv_confusion"], confusion_matrix(KINDS, held_out))
    assert result["cv_accuracy"] == np.mean(held_out == KINDS)
    assert result["training_accuracy"] == plain.fit(X[:, :2], KINDS).score(X[:, :2], KINDS)


def test_the_lda_summary_has_fishers_three_mistakes(run):
    out = run("lda in.csv --label kind --cv loo").out
    assert "Cross-validated accuracy is 98.0% (147 of 150)" in out
    assert re.search(r"versicolor +0 +48 +2 +96.0%", out)


def test_many_classes_give_the_hardest_ones_in_place_of_a_matrix(run):
    FLOWERS.assign(kind=np.arange(150) // 5).to_csv("in.csv", index=False)
    assert (
        "The 12 of 30 classes that are missed most often"
        in run("lda in.csv --label kind --shrinkage auto").out
    )


def test_predict_gives_classes_probabilities_and_the_accuracy_where_labels_are_known(run):
    run("lda in.csv --label kind --model m.npz")
    FLOWERS.assign(kind=[None, "rose", *KINDS[2:]]).iloc[:, ::-1].to_csv("new.csv", index=False)
    printed, plain = (
        run("predict m.npz new.csv"),
        discriminant_analysis.LinearDiscriminantAnalysis(solver="eigen").fit(X, KINDS),
    )
    assert list(table(printed))[:4] == ["id", "kind", "predicted_kind", "probability_setosa"]
    assert_array_equal(table(printed)["predicted_kind"], plain.predict(X))
    assert_allclose(table(printed).iloc[:, 3:], plain.predict_proba(X), atol=1e-9)
    assert re.search(r'\(145 of 149 rows\).*no class "rose"', printed.err, re.DOTALL)
    FLOWERS.drop(columns="kind").to_csv("new.csv", index=False)
    assert run("predict m.npz new.csv").err == ""


def test_true_and_false_are_the_same_classes_in_parquet_and_in_text(run):
    FLOWERS.assign(kind=KINDS == "setosa").to_parquet("in.parquet")
    FLOWERS.assign(kind=KINDS == "setosa").to_csv("in.csv", index=False)
    run("lda in.parquet --label kind --model m.npz")
    assert "150 of 150 rows" in run("predict m.npz in.csv").err


def test_a_regression_on_noise_is_called_worse_than_the_mean(run):
    np.save("noise.npy", np.random.default_rng(0).normal(size=(150, 100)))
    assert "worse than always predicting" in " ".join(run("pls in.csv --y noise.npy").out.split())


def test_cca_scores_correlate_as_the_eigenproblem_says(run):
    result = json.loads(run("cca in.csv --y c:d --json -o s.csv --loadings l.csv --model m.npz").out)
    C = np.cov(X.T)
    product = np.linalg.solve(C[:2, :2], C[:2, 2:]) @ np.linalg.solve(C[2:, 2:], C[2:, :2])
    expected = np.sqrt(np.sort(np.linalg.eigvals(product))[::-1])
    scores = pd.read_csv("s.csv")
    assert_allclose(result["canonical_correlations"], expected)
    assert_allclose([scores["U1"].corr(scores["V1"]), scores["U2"].corr(scores["V2"])], expected)
    assert_allclose(result["significance"]["wilks_lambda"][0], np.prod(1 - expected**2))
    assert_allclose(pd.read_csv("l.csv", index_col=0).loc["d", "pair1"], FLOWERS["d"].corr(scores["V1"]))
    pd.testing.assert_frame_equal(table(run("transform m.npz in.csv")), scores)
    assert list(table(run("transform m.npz in.csv --exclude c"))) == ["id", "U1", "U2"]


def test_pls_svd_gives_the_singular_values_of_the_cross_covariance(run):
    result = json.loads(run("pls in.csv --y c d --method svd --no-scale --json").out)
    assert_allclose(result["covariances"], np.linalg.svd(np.cov(X.T)[:2, 2:])[1])


@pytest.mark.parametrize(
    ("flags", "cv"),
    [
        ("", KFold(10, shuffle=True, random_state=0)),
        ("--cv loo", LeaveOneOut()),
        ("-k 1 --cv 4 --random-state 3", KFold(4, shuffle=True, random_state=3)),
        ("--no-scale --cv 3", KFold(3, shuffle=True, random_state=0)),
    ],
)
def test_the_pls_errors_equal_those_of_plain_refits(run, flags, cv):
    result = json.loads(run(f"pls in.csv --y d --json {flags}").out)
    held_out = [plain_pls(count, cv, scale="--no-scale" not in flags) for count in (1, 2, 3)]
    kept = held_out[result["n_components"] - 1]
    assert_allclose(np.ravel(result["rmse"]), [rmse(each - X[:, 3]) for each in held_out])
    assert_allclose(result["cv_rmse"], rmse(kept - X[:, 3]))
    assert_allclose(result["cv_r2"], r2_score(X[:, 3], kept))
    assert_allclose(result["cv_bias"], np.mean(kept - X[:, 3]))
    assert "-k" not in flags or result["n_components"] == 1


@pytest.mark.parametrize(("column", "flags"), [("id", ""), ("batch", "--groups batch")])
def test_replicates_stay_in_one_fold(run, column, flags):
    groups = np.arange(150) // 3
    FLOWERS.assign(**{column: groups}).to_csv("in.csv", index=False)
    result = json.loads(run(f"pls in.csv --y d --json --model m.npz {flags}").out)
    held_out = plain_pls(2, GroupKFold(10, shuffle=True, random_state=0), groups)
    assert_allclose(result["rmse"][1], rmse(held_out - X[:, 3]))
    assert f"same {column} stay together" in " ".join(run(f"pls in.csv --y d {flags}").out.split())


def test_a_full_pls_predicts_by_least_squares_and_scores_the_known_responses(run):
    FLOWERS[["id", "d", "c"]][::-1].to_csv("y.csv", index=False)
    run("pls in.csv --columns a b --y y.csv -k 2 --model m.npz")
    design = np.c_[np.ones(150), X[:, :2]]
    expected = design @ np.linalg.lstsq(design, X[:, [3, 2]])[0]
    FLOWERS.assign(d=[np.nan, *X[1:, 3]]).to_csv("new.csv", index=False)
    printed = run("predict m.npz new.csv --y c d --keep kind --missing drop")
    assert list(table(printed)) == ["id", "kind", "outside_calibration", "predicted_d", "predicted_c"]
    assert_allclose(table(printed).iloc[:, 3:], expected)
    assert re.search(rf'"d": RMSEP {rmse(expected[1:, 0] - X[1:, 3]):.4g},.* 149 rows', printed.err)
    assert printed.err == run("predict m.npz new.csv --keep kind").err


def test_the_report_draws_the_responses_past_the_third(run):
    np.save("y.npy", X @ np.random.default_rng(0).normal(size=(4, 5)))
    run("pls in.csv --y y.npy -k 2 --report r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    assert len(set(re.findall(r">Observed (\w+)<", page))) == 5


def test_the_lead_of_a_cca_names_the_columns_of_the_first_pair(run):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 150))
    pd.DataFrame({"a": a, "b": b, "c": noise / 10 - a}).to_csv("in.csv")
    assert "U1 rises with a; V1 falls with c." in " ".join(run("cca in.csv --y c").out.split())


def test_the_inverse_of_a_full_pls_gives_the_columns_back(run):
    run("pls in.csv --y d -k 3 --model m.npz -o s.csv")
    assert_allclose(table(run("inverse m.npz s.csv"))[[*"abc"]], X[:, :3])


@pytest.mark.parametrize("command", ["lda --label kind --cv 3", "pls --y d -k 2", "cca --y c d"])
def test_a_weight_counts_as_repeated_rows(run, command):
    counts = 1 + np.arange(150) % 3
    FLOWERS.assign(w=counts).to_csv("weighted.csv", index=False)
    FLOWERS.loc[FLOWERS.index.repeat(counts)].to_csv("repeated.csv", index=False)
    name, flags = command.split(" ", 1)
    weighted, repeated = (
        json.loads(run(f"{name} {data} {flags} --json").out)
        for data in ("weighted.csv --weights w", "repeated.csv")
    )
    key = {"lda": "training_confusion", "pls": "r2_calibration", "cca": "canonical_correlations"}[name]
    assert_allclose(weighted[key], repeated[key])


@pytest.mark.parametrize("command", [*FITS, "pls in.csv --y c d --cv 5"])
def test_show_gives_the_saved_part_of_what_the_fit_gave(run, command):
    fitted = json.loads(run(f"{command} --model m.npz --json").out)
    assert json.loads(run("show m.npz --json").out).items() <= fitted.items()
    assert run("show m.npz").out.splitlines()[-3:] == run(command).out.splitlines()[-3:]


@pytest.mark.parametrize(
    ("command", "n_figures"),
    [
        ("lda --label kind --cv 3", 2),
        ("cca --y '<*' c", 4),
        ("pls --y '<*' --cv 3", 7),
        ("pls --y '<*' -k 1", 6),
    ],
)
def test_a_report_shows_the_users_text_as_text(run, command, n_figures):
    names = {"setosa": "<script>", "versicolor": "\x1b[31m", "virginica": "$a$"}
    FLOWERS.replace(names).rename(columns={"d": "<script>\x1b"}).to_csv("in.csv", index=False)
    name, flags = command.split(" ", 1)
    out = run(f"{name} in.csv {flags} --report r.html").out
    page = Path("r.html").read_text(encoding="utf-8")
    assert page.count("<svg") == n_figures
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "\x1b" not in page + out


@pytest.mark.parametrize(
    ("command", "message", "status"),
    [
        ("lda in.csv", "needs --label", 1),
        ("lda holes.csv --label kind", 'line 3, column "kind" has no value', 1),
        ("lda in.csv --label kind --priors .5 .5", "--priors", 1),
        ("lda in.csv --label kind --priors half", "Give numbers", 2),
        ("lda in.csv --label kind --cv 2.5", "whole number from 2, or loo", 2),
        ("pls in.csv", "--y", 2),
        ("pls holes.csv --y d", 'line 4, column "d" has no value.*--missing drop', 1),
        ("cca holes.csv --y c d", 'line 4, column "d" has no value.*--missing drop', 1),
        ("pls in.csv --y d --cv 151", "--cv 151 asks for more folds than the 150 rows", 1),
        ("pls in.csv --y d --cv 4 --groups kind", "than the 3 groups", 1),
        ("pls in.csv --y d --method svd --cv 4", "predicts nothing", 1),
        ("pls in.csv --y holes.csv -o holes.csv", "which is an input", 1),
        ("cca in.csv --y nowhere.csv", "nowhere.csv does not exist", 1),
    ],
)
def test_a_mistake_gives_one_message_and_no_model(run, command, message, status):
    holes = FLOWERS.copy()
    holes.loc[1, "kind"] = holes.loc[2, "d"] = np.nan
    holes.to_csv("holes.csv", index=False)
    assert re.fullmatch(f"error: .*{message}.*\n", run(f"{command} --model m.npz", status).err)
    assert not Path("m.npz").exists()


@pytest.mark.parametrize(
    ("fit", "use", "message"),
    [
        *((fit, "inverse m.npz in.csv", "cannot rebuild rows") for fit in FITS[:3]),
        ("pca in.csv", "predict m.npz in.csv", "holds PCA, which predicts nothing"),
        (FITS[2], "predict m.npz in.csv", "holds PLS-SVD, which predicts nothing"),
        (FITS[0], "check m.npz in.csv", "needs a model from pca, pls or kpca"),
        (FITS[0], "predict m.npz in.csv --y kind", "--label, not --y"),
        (FITS[3], "predict m.npz in.csv --y b c", "the model has 1 response"),
    ],
)
def test_a_model_refuses_what_it_cannot_do(run, fit, use, message):
    run(f"{fit} --model m.npz")
    assert message in run(use, 1).err


@pytest.mark.usefixtures("tables")
@pytest.mark.parametrize(("trained", "new"), [("{}", "{}.0"), ("{}.0", "{}")])
def test_a_class_is_the_same_however_its_number_is_written(run, trained, new):
    table = pd.DataFrame({"x": [0, 1, 2, 10, 11, 12]})
    for name, form in (("trained.csv", trained), ("new.csv", new)):
        table.assign(kind=[form.format(n) for n in (1, 1, 1, 2, 2, 2)]).to_csv(name, index=False)
    run("lda trained.csv --label kind --model m.npz")
    assert run("predict m.npz new.csv").err == "accuracy 100.0% (6 of 6 rows)\n"


@pytest.mark.usefixtures("tables")
def test_classes_that_lie_within_one_group_are_explained(run):
    assert "each class lies within one group" in run("lda all.csv --label kind --groups kind", 1).err
    table = pd.read_csv("all.csv")
    table.assign(lot=table.lot.mask(table.kind == "oak", "park")).to_csv("park.csv", index=False)
    assert 'rows of "oak" are always missed' in run("lda park.csv --label kind --groups lot --cv 3").out


@pytest.mark.parametrize("count", [1, 3])
def test_pls_at_a_given_count_leaves_rows_out_without_a_refit_for_each(run, monkeypatch, count):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 4)), rng.normal(size=30)
    pd.DataFrame(X, columns=[*"abcd"]).assign(y=y).to_csv("noise.csv", index=False)
    errors = cross_val_predict(cross_decomposition.PLSRegression(count), X, y, cv=LeaveOneOut()) - y
    fits, fit = [], eigenspace.PLSRegression.fit
    monkeypatch.setattr(eigenspace.PLSRegression, "fit", lambda *a, **k: fits.append(1) or fit(*a, **k))
    result = json.loads(run(f"pls noise.csv --y y -k {count} --cv loo --json").out)
    assert_allclose([result["cv_rmse"], result["cv_bias"]], [[np.sqrt(np.mean(errors**2))], [errors.mean()]])
    assert len(fits) == 1


def test_cca_with_too_little_weight_for_tests_is_fitted_shown_and_applied(run):
    FLOWERS.assign(w=0.02).to_csv("weighted.csv", index=False)
    fitted = run("cca weighted.csv --y c d --weights w --model m.npz --report r.html")
    for printed in (fitted, run("show m.npz")):
        summary = " ".join(printed.out.split())
        assert "There are no tests of significance" in summary
        assert "--weights counts as repeated rows, and sums to 3 " in summary
    result = json.loads(run("show m.npz --json").out)
    assert "significance" not in result
    assert "sums to 3 " in result["significance_note"]
    scores = table(run("transform m.npz weighted.csv"))
    x_basis, y_basis = (np.linalg.qr(view - view.mean(axis=0))[0] for view in (X[:, :2], X[:, 2:]))
    assert_allclose(scores.U1.corr(scores.V1), np.linalg.svd(x_basis.T @ y_basis)[1][0])
