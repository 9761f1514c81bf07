import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from eigenspace import (
    CCA,
    PCA,
    PLSSVD,
    KernelPCA,
    LinearDiscriminantAnalysis,
    PLSRegression,
    PLSRegressionCV,
    Whitening,
)
from tests.reference import assert_close

AFTER_FIT = {"check_fit_score_takes_y": "calls partial_fit after fit, which is refused, not started afresh"}
COMPLEX = {"check_complex_data": "expects complex data to be refused, and it is supported"}
PAIR = dict.fromkeys(
    ["check_transformer_general", "check_transformer_data_not_an_array"],
    "expects a class of this name to give both views from fit_transform, which no Pipeline can use",
)
FEW_ROWS = dict.fromkeys(
    [
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weight_equivalence_on_sparse_data",
        "check_regressor_multioutput",
    ],
    "has so few rows that correlations of 1 are forced, which is refused without shrinkage",
)
EXPECTED_FAILURES = {
    PCA: AFTER_FIT | COMPLEX,
    Whitening: AFTER_FIT | COMPLEX,
    LinearDiscriminantAnalysis: AFTER_FIT,
    CCA: AFTER_FIT | PAIR | FEW_ROWS,
    PLSSVD: AFTER_FIT | PAIR,
    PLSRegression: AFTER_FIT | PAIR,
}


@parametrize_with_checks(
    [
        PCA(),
        PCA(1, scale=True, whiten=True),
        Whitening(),
        LinearDiscriminantAnalysis(),
        CCA(1),
        PLSSVD(1),
        PLSRegression(1),
        PLSRegressionCV(cv=3),
        KernelPCA(),
        KernelPCA(2, kernel="rbf", n_landmarks=8),
        KernelPCA(1, kernel="precomputed"),
    ],
    expected_failed_checks=lambda model: EXPECTED_FAILURES.get(type(model), {}),
)
def test_the_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("step", [PCA(), Whitening("pca"), KernelPCA(), PLSRegression()], ids=str)
def test_a_grid_search_tunes_a_pipeline_on_a_data_frame(step):
    X, y = load_iris(return_X_y=True, as_frame=True)
    name = f"{type(step).__name__.lower()}__n_components"
    search = GridSearchCV(make_pipeline(step, LogisticRegression()), {name: [1, 3]}).fit(X, y)
    assert search.best_params_ == {name: 3}
    assert search.best_score_ > 0.94


@pytest.mark.parametrize(("library", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output_names_the_scores(library, kind):
    X = load_iris(as_frame=True).data
    model = PCA(2).set_output(transform=library)
    for scores in (model.fit_transform(X), model.transform(X)):
        assert isinstance(scores, kind)
        assert list(scores.columns) == ["pca0", "pca1"]
        assert_close(scores.to_numpy(), PCA(2).fit_transform(X.to_numpy()))


def test_an_unfitted_model_says_so():
    assert not hasattr(PCA(), "components_")
    with pytest.raises(NotFittedError, match="not fitted"):
        PCA().inverse_transform(np.ones((2, 2)))


@pytest.mark.parametrize("model", [PCA(), PCA().fit(np.eye(3)), PCA(3).partial_fit(np.ones((1, 4)))])
def test_a_notebook_can_show_a_model_in_any_state(model):
    assert "PCA" in model._repr_html_()
