"""Names and fitted attributes cannot be misused in silence."""

import enum
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from eigenspace import PCA, KernelPCA, LinearDiscriminantAnalysis, PLSRegression, PLSRegressionCV, load
from tests.reference import assert_close, related

X, Y = related(60, 4, 2)
LABELS = pd.Series(list("ccccbbaaac") * 6)


@pytest.mark.parametrize(
    ("model", "name"), [(PCA(), "components_"), (PLSRegression(), "coef_"), (KernelPCA(2), "eigenvectors_")]
)
def test_fitted_arrays_are_read_only_in_a_model_and_its_copies(model, name):
    getattr(model.fit(X, Y), name)
    for each in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(ValueError, match="read-only"):
            getattr(each, name)[0] *= -1


@pytest.mark.parametrize("kind", [pd.Series, dict])
def test_priors_with_labels_are_matched_by_them(kind, tmp_path):
    model = LinearDiscriminantAnalysis(priors=kind(LABELS.value_counts(normalize=True))).fit(X, LABELS)
    model.save(tmp_path / "model.npz")
    assert_close(load(tmp_path / "model.npz").fit(X, LABELS).priors_, [0.3, 0.2, 0.5])
    assert_close(model.priors_, [0.3, 0.2, 0.5])


def test_reordered_responses_and_scores_are_refused():
    responses = pd.DataFrame(Y, columns=["u", "v"])
    with pytest.raises(ValueError, match="another order"):
        PLSRegression().fit(X, responses).score(X, responses[["v", "u"]])
    model = PCA(2).set_output(transform="pandas")
    with pytest.raises(ValueError, match="another order"):
        model.inverse_transform(model.fit_transform(X).iloc[:, ::-1])


@pytest.mark.parametrize("kinds", [[0.5, 1.5, 2.5], list(enum.Enum("Kind", "a b c"))])
def test_any_kind_of_label_can_be_scored(kinds):
    places = np.arange(60) % 3
    labels = [kinds[place] for place in places]
    expected = LinearDiscriminantAnalysis().fit(X, places).score(X, places)
    assert LinearDiscriminantAnalysis().fit(X, labels).score(X, labels) == expected


def test_automatic_shrinkage_does_not_depend_on_the_sum_of_light_weights():
    model = LinearDiscriminantAnalysis(shrinkage="auto")
    assert_close(model.fit(X, LABELS, sample_weight=1 / 60).shrinkage_, model.fit(X, LABELS).shrinkage_)


def test_lazy_frames_and_malformed_folds_are_named():
    with pytest.raises(ValueError, match="collect it"):
        PCA().fit(pl.DataFrame(X).lazy())
    with pytest.raises(ValueError, match="must be a pair"):
        PLSRegressionCV(cv=[1, 2]).fit(X, Y)
