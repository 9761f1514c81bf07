import inspect

import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from eigenspace import (
    CCA,
    PCA,
    PLSSVD,
    Eigenfaces,
    KernelPCA,
    PLSRegression,
    PLSRegressionCV,
    Whitening,
    plot,
)

X = np.random.default_rng(0).normal(size=(40, 6)) * [6, 5, 4, 3, 2, 1]
MODEL = PCA().fit(X)
Y = np.random.default_rng(1).normal(size=(40, 2)) + X[:, :2]
LEAST_SQUARES = np.c_[np.ones(40), X] @ np.linalg.lstsq(np.c_[np.ones(40), X], Y)[0]
VARIANCES = np.linalg.eigvalsh(np.cov(X.T))[::-1]


@pytest.fixture
def ax():
    return matplotlib.figure.Figure().add_subplot()


def test_the_scree_plot_shows_the_shares_and_their_running_total(ax):
    assert plot.scree(MODEL, ax=ax) is ax
    assert_allclose([bar.get_height() for bar in ax.patches], VARIANCES / VARIANCES.sum())
    assert_allclose(ax.lines[0].get_ydata(), VARIANCES.cumsum() / VARIANCES.sum())


def test_each_label_gets_its_own_points(ax):
    plot.scores(MODEL, X, labels=["_b", "a"] * 20, ax=ax)
    assert [text.get_text().strip() for text in ax.get_legend().texts] == ["_b", "a"]
    assert_allclose(ax.collections[1].get_offsets(), ((X - X.mean(axis=0)) @ MODEL.components_.T)[1::2, :2])


def test_rare_labels_are_pooled_and_many_numbers_become_shades(ax):
    plot.scores(MODEL, X, labels=[f"g{i}" for i in range(40)], ax=ax)
    assert ax.get_legend().texts[-1].get_text().strip() == "31 others"
    plot.scores(MODEL, X, labels=range(40), ax=ax)
    assert_allclose(ax.collections[-1].get_array(), range(40))


def test_names_of_rows_do_not_cover_each_other(ax):
    plot.scores(MODEL, X, names=[f"row number {i}" for i in range(40)], ax=ax)
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) > 20
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_loadings_of_scaled_data_are_correlations_with_the_scores(ax):
    model = PCA(scale=True).fit(X)
    plot.loadings(model, n_components=1, ax=ax)
    assert_allclose(
        [bar.get_width() for bar in ax.patches], np.corrcoef(model.transform(X)[:, 0], X.T)[0, 1:]
    )


@pytest.mark.parametrize(("after", "expected"), [(False, np.corrcoef(X.T)), (True, np.eye(6))])
def test_correlations_vanish_after_whitening(ax, after, expected):
    plot.correlations(Whitening().fit(X), X, after=after, ax=ax)
    assert_allclose(ax.images[0].get_array(), expected, atol=1e-12)


def test_the_error_curve_marks_the_count_kept_and_the_best(ax):
    plot.error_curve(PLSRegression(2).fit(X, Y[:, 0]), rmse=np.array([3, 1.1, 1, 2]), ax=ax)
    assert_allclose(ax.collections[0].get_offsets(), [[2, 1.1]])
    assert [text.get_text().strip() for text in ax.get_legend().texts] == ["Kept: 1.1 at 2", "Best: 1 at 3"]


def test_the_error_curve_is_that_of_the_response_asked_for(ax):
    model = PLSRegressionCV(4).fit(X, Y)
    assert_allclose(plot.error_curve(model, response=1, ax=ax).lines[0].get_ydata(), model.rmse_[:, 1])


def test_predictions_stand_above_what_was_observed_on_equal_axes(ax):
    plot.predictions(PLSRegression(6).fit(X, Y), X, Y, response=1, held_out=X[:, 2:4], ax=ax)
    own, held_out = (points.get_offsets() for points in ax.collections)
    assert_allclose(own, np.c_[Y[:, 1], LEAST_SQUARES[:, 1]])
    assert_allclose(held_out, np.c_[Y[:, 1], X[:, 3]])
    assert ax.get_xlim() == ax.get_ylim()


def test_residuals_are_predicted_less_observed_within_twice_their_size(ax):
    plot.residuals(PLSRegression(6).fit(X, Y[:, 0]), X, Y[:, 0], ax=ax)
    errors = LEAST_SQUARES[:, 0] - Y[:, 0]
    assert_allclose(ax.collections[0].get_offsets(), np.c_[LEAST_SQUARES[:, 0], errors])
    assert_allclose([line.get_ydata()[0] for line in ax.lines], np.array([0, 2, -2]) * errors.std())


@pytest.mark.parametrize("name", plot.__all__)
def test_a_figure_is_documented_and_takes_a_model_and_optional_axes(name):
    function = getattr(plot, name)
    parameters = inspect.signature(function).parameters
    assert function.__doc__
    assert parameters["ax"].default is None
    assert next(iter(parameters)) == "model" or name in ("montage", "patterns", "profiles")


def test_scores_name_their_axes_and_refuse_a_component_that_is_not_there(ax):
    plot.scores(MODEL, X, components=(2, 0), ax=ax)
    assert ax.get_xlabel() == f"PC3 ({VARIANCES[2] / VARIANCES.sum():.1%})"
    assert_allclose(np.var(ax.collections[0].get_offsets(), axis=0, ddof=1), VARIANCES[[2, 0]])
    with pytest.raises(ValueError, match="the model has 6"):
        plot.scores(MODEL, X, components=(0, 6), ax=ax)


@pytest.mark.parametrize("whiten", [False, True])
def test_in_a_biplot_of_flat_data_points_times_arrows_give_the_data(ax, whiten):
    flat = X[:, :2] @ np.random.default_rng(2).normal(size=(2, 5))
    plot.biplot(PCA(whiten=whiten).fit(flat), flat, ax=ax)
    tips = np.array([text.xy for text in ax.texts if text.arrow_patch])
    product, centred = np.asarray(ax.collections[0].get_offsets()) @ tips.T, flat - flat.mean(axis=0)
    assert_allclose(product / np.linalg.norm(product), centred / np.linalg.norm(centred))
    assert {text.get_text() for text in ax.texts} == {"", "x1", "x2", "x3", "x4", "x5"}


def test_a_biplot_of_many_columns_has_the_longest_arrow_in_each_direction(ax):
    wide = np.hstack([np.outer(X[:, 0], np.arange(1, 31)), np.outer(X[:, 1], np.arange(1, 31))])
    plot.biplot(PCA(2).fit(wide), wide, ax=ax)
    assert {text.get_text() for text in ax.texts} == {"", "x30", "x60"}


def test_t2_against_q_draws_the_limits_and_names_only_the_rows_beyond_them(ax):
    model = PCA(2).fit(X)
    plot.t2_against_q(model, X, alpha=0.1, names=range(40), ax=ax)
    U, sizes, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    points = np.c_[39 * (U[:, :2] ** 2).sum(axis=1), ((U * sizes)[:, 2:] ** 2).sum(axis=1)]
    limits = ax.lines[0].get_xdata()[0], ax.lines[1].get_ydata()[0]
    assert_allclose(ax.collections[0].get_offsets(), points)
    assert limits == model.control_limits(0.1)
    assert sorted(int(text.get_text()) for text in ax.texts) == [
        *np.flatnonzero((points > limits).any(axis=1))
    ]


def test_without_a_residual_t2_is_drawn_against_the_row(ax):
    plot.t2_against_q(MODEL, X, ax=ax)
    assert_allclose(ax.collections[0].get_offsets()[:, 1], range(1, 41))


def test_cos2_is_a_squared_correlation_and_contributions_add_up_to_100(ax):
    plot.contributions(MODEL, n_components=1, ax=plot.cos2(MODEL, n_components=1, ax=ax))
    widths = [bar.get_width() for bar in ax.patches]
    assert_allclose(widths[:6], np.corrcoef(MODEL.transform(X)[:, 0], X.T)[0, 1:] ** 2)
    assert_allclose(widths[6:], 100 * np.linalg.eigh(np.cov(X.T))[1][:, -1] ** 2)


def test_the_loadings_of_responses_are_correlations_in_cca_and_unit_weights_in_pls_svd(ax):
    model = CCA(1).fit(X, Y)
    plot.loadings(PLSSVD(1).fit(X, Y), view="y", ax=plot.loadings(model, view="y", ax=ax))
    widths = [bar.get_width() for bar in ax.patches]
    assert_allclose(widths[:2], np.corrcoef(model.transform(X, Y)[1].T, Y.T)[0, 1:])
    assert_allclose(np.hypot(*widths[2:]), 1)
    assert ax.get_xlabel() == "Weight"


def test_a_long_japanese_name_is_cut_to_the_width_of_a_latin_one(ax):
    plot.profiles(np.ones((2, 1)), ["長" * 30, "a" * 30], ax=ax)
    assert [text.get_text() for text in ax.get_yticklabels()] == ["長" * 10 + "…", "a" * 21 + "…"]


def test_images_rebuilt_at_full_rank_equal_the_originals(ax):
    picture = plot.reconstructions(MODEL, X[:2], (2, 3), ranks=[6], ax=ax).images[0].get_array()
    # Each pixel is drawn as 11 × 11, and the largest value is black.
    ink = (X[:2].max() - X[:2].reshape(2, 2, 3)) / np.ptp(X[:2])
    assert_allclose(picture[:22:11, -33::11, 0], ink[1], atol=1 / 255)
    assert_allclose(picture[len(picture) // 2 :: 11][:2, :33:11, 0], ink[0], atol=1 / 255)


LABELLED_FIGURES = {
    "scores": lambda **options: plot.scores(MODEL, X, **options),
    "biplot": lambda **options: plot.biplot(MODEL, X, **options),
    "t2_against_q": lambda **options: plot.t2_against_q(PCA(2).fit(X), X, **options),
    "novelty": lambda **options: plot.novelty(KernelPCA(2).fit(X), X, **options),
    "paired_variates": lambda **options: plot.paired_variates(CCA().fit(X, Y), X, Y, **options),
    "residuals": lambda **options: plot.residuals(PLSRegression().fit(X, Y), X, Y, **options),
}


def get_legend_names(ax):
    return [text.get_text().strip() for text in ax.get_legend().texts]


@pytest.mark.parametrize("figure", LABELLED_FIGURES)
def test_rows_with_nan_among_numeric_labels_are_drawn(ax, figure):
    LABELLED_FIGURES[figure](labels=np.r_[np.arange(25), np.full(15, np.nan)], ax=ax)
    assert [np.ma.count(points.get_offsets()[:, 0]) for points in ax.collections] == [25, 15]
    assert_allclose(ax.collections[0].get_array(), np.arange(25))
    assert get_legend_names(ax) == ["(no label)"]


@pytest.mark.parametrize("dtype", ["float64", "Int64", "string", "category", "datetime64[s]", "object"])
@pytest.mark.parametrize("n_classes", [2, 20])
def test_every_kind_of_missing_label_forms_one_group(ax, dtype, n_classes):
    labels = pd.Series(np.arange(40) % n_classes).astype(dtype).mask(np.arange(40) >= 25)
    plot.scores(MODEL, X, labels=labels, ax=ax)
    assert get_legend_names(ax)[-1] == "(no label)"
    assert_allclose(ax.collections[-1].get_offsets(), (X - X.mean(axis=0))[25:] @ MODEL.components_[:2].T)
    assert sum(len(points.get_offsets()) for points in ax.collections) == 40
    if n_classes == 2:
        assert len(get_legend_names(ax)) == 3


@pytest.mark.parametrize("whiten", [False, True])
def test_biplot_scores_have_unit_variance_after_set_params(ax, whiten):
    plot.biplot(PCA(whiten=whiten).fit(X).set_params(whiten=not whiten), X, ax=ax)
    assert_allclose(ax.collections[0].get_offsets().var(axis=0, ddof=1), [1, 1])


def test_integer_images_are_drawn_as_grey_levels(ax):
    images = np.random.default_rng(0).integers(0, 256, (5, 32, 32), np.uint8)
    plot.montage(images[:1], ax=ax)
    assert_allclose(ax.images[0].get_array()[:32, :, 0], images[0] / 255, atol=0.005)
    plot.rebuilt_faces(Eigenfaces().fit(images), images[:1], [4], ax=ax)
    assert ax.texts[-1].get_text() == "Rank 4\nerror 0.00"
