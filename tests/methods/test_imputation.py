import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

from eigenspace import PCA, load
from tests.reference import assert_close, with_spreads

RNG = np.random.default_rng(0)
SIGNAL = with_spreads(120, [6, 4], 10) + 5
WHOLE = (SIGNAL + 0.5 * RNG.normal(size=SIGNAL.shape)) * 10.0 ** np.arange(10)
HOLES = RNG.random(WHOLE.shape) < 0.1
X = np.where(HOLES, np.nan, WHOLE)


def error(filled):
    return np.sqrt(np.mean(((filled - WHOLE) / WHOLE.std(axis=0))[HOLES] ** 2))


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("count", [None, 2, 0.8, "parallel"])
def test_filled_cells_beat_the_column_means_whatever_the_units(count, scale):
    filled = PCA(count, scale=scale, missing="impute").fit(X).impute(X)
    assert error(filled) < 0.6 * error(np.where(HOLES, np.nanmean(X, axis=0), X))
    assert (filled[~HOLES] == WHOLE[~HOLES]).all()


def test_data_of_low_rank_is_recovered():
    assert_close(
        PCA(2, missing="impute").fit(holed := np.where(HOLES, np.nan, SIGNAL)).impute(holed), SIGNAL, 1e-3
    )


def test_the_model_is_that_of_the_filled_rows():
    model = PCA(2, scale=True, missing="impute")
    assert_close(model.fit_transform(X), PCA(2, scale=True).fit_transform(model.impute(X)))


def test_a_new_row_gets_the_conditional_mean_of_the_normal_model():
    model = PCA(2, scale=True, ddof=0, missing="impute").fit(WHOLE)
    noise = model.noise_variance_
    covariance = model.components_.T * (
        model.explained_variance_ - noise
    ) @ model.components_ + noise * np.eye(10)
    seen = ((WHOLE[0] - model.mean_) / model.scale_)[3:]
    expected = (
        covariance[:3, 3:] @ np.linalg.solve(covariance[3:, 3:], seen) * model.scale_[:3] + model.mean_[:3]
    )
    assert_close(model.impute([np.r_[np.full(3, np.nan), WHOLE[0, 3:]]])[0, :3], expected)


@pytest.mark.parametrize("weight", [1 / 120, 0.3])
def test_light_weights_give_the_unweighted_model(weight):
    weighted = PCA(2, ddof=0, scale=True, missing="impute").fit(X, sample_weight=weight)
    assert_close(weighted.impute(X), PCA(2, ddof=0, scale=True, missing="impute").fit(X).impute(X))


def test_integer_weights_give_the_model_of_repeated_rows():
    weights = np.arange(len(X)) % 3
    weighted = PCA(2, scale=True, missing="impute").fit(X, sample_weight=weights)
    repeated = PCA(2, scale=True, missing="impute").fit(np.repeat(X, weights, axis=0))
    assert_close(weighted.impute(X), repeated.impute(X))


@pytest.mark.parametrize("count", [2, 10])
def test_an_incomplete_row_has_the_density_of_its_observed_cells(count):
    model = PCA(count, scale=True, missing="impute").fit(X)
    signal = model.components_.T * (model.explained_variance_ - model.noise_variance_) @ model.components_
    covariance, scaled = signal + model.noise_variance_ * np.eye(10), (X - model.mean_) / model.scale_
    expected = [
        multivariate_normal.logpdf(row[seen], cov=covariance[np.ix_(seen, seen)])
        - np.log(model.scale_[seen]).sum()
        for row, seen in zip(scaled, ~HOLES, strict=True)
    ]
    assert_close(model.score_samples(X), expected)


def test_whole_data_gives_the_plain_result_and_the_input_is_left_alone():
    assert_close(PCA(2, missing="impute").fit_transform(WHOLE), PCA(2).fit_transform(WHOLE))
    PCA(2, missing="impute").fit_transform(X)
    assert (np.isnan(X) == HOLES).all()


def test_a_saved_model_fills_in_the_same(tmp_path):
    model = PCA(2, missing="impute").fit(X)
    model.save(tmp_path / "model.npz")
    assert (load(tmp_path / "model.npz").transform(X) == model.transform(X)).all()


def test_the_default_counts_the_missing_cells_and_names_the_way_out():
    with pytest.raises(ValueError, match=rf'{HOLES.sum()} missing cells.*missing="impute"'):
        PCA().fit(X)


def test_what_cannot_be_filled_in_is_refused():
    with pytest.raises(ValueError, match='"b" has no values at all'):
        PCA(missing="impute").fit(pd.DataFrame({"a": [1.0, 2, 4], "b": np.nan}))
    with pytest.raises(ValueError, match="infinite"):
        PCA(missing="impute").fit([[1, np.nan], [2, np.inf], [4, 1]])
    with pytest.raises(ValueError, match="all the rows at once"):
        PCA(missing="impute").partial_fit(X)
    with pytest.raises(ValueError, match="fitted with"):
        PCA().fit(WHOLE).impute(X)
