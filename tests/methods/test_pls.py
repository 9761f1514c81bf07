import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import cross_decomposition
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)

from eigenspace import PLSRegression, PLSRegressionCV
from eigenspace.core import folds, views
from eigenspace.methods import pls_cv
from tests.reference import (
    assert_close,
    assert_close_up_to_sign,
    centered,
    nipals,
    peak_bytes,
    related,
    with_spreads,
)

X, Y = related(45, 7, 2)


@given(st.integers(0, 999), st.integers(8, 40), st.integers(4, 60), st.integers(1, 6), st.booleans())
def test_the_result_is_that_of_nipals(seed, n, p, q, scale):
    left, right = related(n, p, q, seed=seed)
    model, (weights, predict) = PLSRegression(3, scale=scale).fit(left, right), nipals(left, right, 3, scale)
    assert_close_up_to_sign(model.x_weights_, weights, 1e-8)
    assert_close(model.predict(left + 1), predict(left + 1)[-1])
    assert_close(model.predict(left), left @ model.coef_.T + model.intercept_)
    assert_close(np.mean(model.vip_**2), 1)
    assert_close(model.rmse_calibration_, np.sqrt(np.mean((right - predict(left)[-1]) ** 2, axis=0)), 1e-7)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("read_cost", [0, 30], ids=["products with the rows", "a square matrix"])
@pytest.mark.parametrize("p", [20, 90])
def test_weights_are_frequencies_on_every_route(monkeypatch, form, read_cost, p):
    monkeypatch.setattr(views, "READ_COST", read_cost)
    (left, right), weights = related(30, p, 2), np.arange(30) % 3
    predict = nipals(np.repeat(left, weights, axis=0), np.repeat(right, weights, axis=0), 4)[1]
    model = PLSRegression(4).fit(form(left), right, sample_weight=weights)
    assert_close(model.predict(form(left)), predict(left)[-1])


@pytest.mark.parametrize("held_entries", [0, 10**6], ids=["in blocks", "held"])
@pytest.mark.parametrize(("n", "p"), [(700, 200), (200, 700)])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 0), (np.float64, 1e6), (np.float32, 100)])
def test_products_with_the_rows_give_the_result_of_nipals(monkeypatch, held_entries, n, p, dtype, offset):
    monkeypatch.setattr(views, "_is_worth_forming", lambda *_: False)
    monkeypatch.setattr(views, "HELD_ENTRIES", held_entries)
    left, right = related(n, p, 2)
    left = (left + offset).astype(dtype)
    before, exact = left.copy(), left.astype(float) - offset
    assert_close_up_to_sign(PLSRegression(4).fit(left, right).x_weights_, nipals(exact, right, 4)[0], 1e-8)
    assert (left == before).all()


def test_attributes_mean_what_they_do_in_scikit_learn():
    ours = PLSRegression(2).fit(X, Y)
    theirs = cross_decomposition.PLSRegression(2, tol=1e-26, max_iter=10**5).fit(X, Y)
    for name in ("coef_", "x_weights_", "x_loadings_", "y_loadings_", "x_rotations_"):
        assert_close(getattr(ours, name), getattr(theirs, name))
    scores = theirs.transform(X, Y)
    assert_close(ours.transform(X, Y), scores)
    assert_close(np.hstack(ours.inverse_transform(*scores)), np.hstack(theirs.inverse_transform(*scores)))


def test_shares_are_the_variance_that_the_scores_explain():
    model = PLSRegression(3, scale=False).fit(X, Y)
    for view, shares in ((X, model.x_explained_variance_ratio_), (Y, model.y_explained_variance_ratio_)):
        basis = np.linalg.qr(model.transform(X))[0]
        assert_close(shares, ((basis.T @ centered(view)) ** 2).sum(axis=1) / (centered(view) ** 2).sum())


@pytest.mark.parametrize("scale", [False, True])
def test_all_the_components_give_least_squares_in_any_units(scale):
    units, design = np.geomspace(1e-3, 1e3, 7), np.column_stack([X, np.ones(45)])
    model = PLSRegression(7, scale=scale).fit(X * units, Y)
    assert_close(np.vstack([(model.coef_ * units).T, model.intercept_]), np.linalg.lstsq(design, Y)[0], 1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("p", [8, 80])
def test_components_past_the_rank_add_nothing(dtype, p):
    low = with_spreads(45, [3, 1], p) + 2
    model = PLSRegression(6, scale=False).fit(low.astype(dtype), Y)
    assert_close(model.coef_.T, np.linalg.lstsq(centered(low), centered(Y), rcond=1e-9)[0], 1e-5)
    assert not model.x_rotations_[:, 2:].any()


@pytest.mark.parametrize("size", [1e-200, 1e200])
@pytest.mark.parametrize(
    "model", [PLSRegression(3, scale=False), PLSRegressionCV(3, cv="loo"), PLSRegressionCV(3)], ids=str
)
def test_data_of_any_size_gives_the_same_predictions(size, model):
    expected = model.fit(X, Y).predict(X)
    assert_close(model.fit(X * size, Y * size).predict(X * size) / size, expected)


@pytest.mark.parametrize("p", [7, 90])
def test_a_large_offset_changes_nothing(p):
    left, right = related(30, p, 1)
    left = (left + 1e9) - 1e9
    assert_close(PLSRegression(3).fit(left + 1e9, right).coef_, PLSRegression(3).fit(left, right).coef_)


@pytest.mark.parametrize("model", [PLSRegression(), PLSRegressionCV()], ids=str)
def test_a_constant_response_is_predicted_as_it_is_and_keeps_its_shape(model):
    assert_close(model.fit(X, np.full(45, 0.1)).predict(X), np.full(45, 0.1), 1e-15)
    assert model.fit(X, Y[:, :1]).predict(X).shape == (45, 1)


@pytest.mark.parametrize("model", [PLSRegression(5), PLSRegressionCV(5, cv=3)], ids=str)
def test_wide_data_needs_no_square_matrix(model):
    left, right = related(60, 20_000, 1)
    assert peak_bytes(lambda: model.fit(left, right)) < 5 * left.nbytes


def refitted(X, Y, splits, count, scale=True, weights=None):
    """The squared errors (folds, k, q) and the weight of each fold."""
    weights, squares, sizes = np.ones(len(X), int) if weights is None else weights, [], []
    for train, test in splits:
        train = np.repeat(train, weights[train])
        errors = nipals(X[train], Y[train], count, scale)[1](X[test]) - Y[test]
        squares.append(weights[test] @ errors**2)
        sizes.append(weights[test].sum())
    return np.array(squares), np.array(sizes)


def rmse(*arguments, **options):
    squares, sizes = refitted(*arguments, **options)
    return np.sqrt(squares.sum(axis=0) / sizes.sum())


@pytest.mark.parametrize(
    ("cv", "splitter"),
    [
        (4, KFold(4)),
        ("loo", LeaveOneOut()),
        *(
            (same, same)
            for same in (
                KFold(5, shuffle=True, random_state=0),
                ShuffleSplit(3, random_state=0),
                ShuffleSplit(1, random_state=0),
                RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
                TimeSeriesSplit(3),
            )
        ),
    ],
    ids=lambda value: str(value)[:14],
)
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("way", ["kept moments", "read again", "rows", "downdated", "downdated rows"])
def test_cross_validation_equals_refitting_each_fold(monkeypatch, cv, splitter, scale, way):
    if not way.startswith("downdated"):
        monkeypatch.setattr(pls_cv, "suits_downdating", lambda *_: False)
    if way == "read again":
        monkeypatch.setattr(folds, "KEPT_ENTRIES", 0)
    if way == "rows":
        monkeypatch.setattr(pls_cv, "WIDEST_MOMENTS", 0)
    (left, right), weights = related(45, 100 if way.endswith("rows") else 7, 2), np.arange(45) % 4
    model = PLSRegressionCV(4, cv=cv, scale=scale).fit(left, right, sample_weight=weights)
    assert_close(model.rmse_, rmse(left, right, splitter.split(left), 4, scale, weights))
    whole = PLSRegression(model.n_components_, scale=scale).fit(left, right, sample_weight=weights)
    assert_close(model.coef_, whole.coef_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("noise", "tol"), [(0.3, 1e-9), (1e-9, 1e-3)])
@pytest.mark.parametrize("scale", [False, True])
def test_long_folds_take_their_errors_from_moments_unless_those_cancel(monkeypatch, form, noise, tol, scale):
    monkeypatch.setattr(pls_cv, "suits_downdating", lambda *_: False)
    monkeypatch.delattr(pls_cv, "held_out")
    (left, right), weights = related(200, 4, 2, noise=noise), np.arange(200) % 4 * (np.arange(200) >= 40)
    model = PLSRegressionCV(4, cv=5, scale=scale).fit(form(left), right, sample_weight=weights)
    np.testing.assert_allclose(model.rmse_, rmse(left, right, KFold(5).split(left), 4, scale, weights), tol)
    right[130, 1] = np.nan
    with pytest.raises(ValueError, match=r"column 1 of y .* row 130"):
        model.fit(left, right)


@given(st.integers(0, 999), st.integers(12, 30), st.integers(6, 70), st.integers(2, 12), st.booleans())
def test_uneven_folds_with_an_extreme_row_equal_their_refits(seed, n, p, n_folds, scale):
    left, right = related(n, p, 2, seed=seed)
    left[seed % n] *= 10.0 ** (seed % 5)
    model = PLSRegressionCV(4, cv=n_folds, scale=scale).fit(left, right)
    assert_close(model.rmse_, rmse(left, right, KFold(n_folds).split(left), 4, scale), 1e-7)


@pytest.mark.parametrize("cv", [5, "loo"])
def test_held_out_predictions_are_those_of_the_refits(cv):
    model, expected = PLSRegressionCV(5, cv=cv).fit(sparse.csr_array(X), Y), np.empty_like(Y)
    for train, test in KFold(45 if cv == "loo" else cv).split(X):
        expected[test] = nipals(X[train], Y[train], model.n_components_)[1](X[test])[-1]
    assert_close(model.cross_val_predict(X, Y), expected)


@pytest.mark.parametrize("scale", [False, True])
def test_leaving_out_a_row_that_holds_all_of_a_columns_variance_does_not_cancel(scale):
    data = np.column_stack([X, np.arange(45) == 3])
    data[8, 0] = 1e4
    model = PLSRegressionCV(3, cv="loo", scale=scale).fit(data, Y)
    assert_close(model.rmse_, rmse(data, Y, LeaveOneOut().split(data), 3, scale), 1e-8)


@pytest.mark.parametrize("cv", [5, 45])
def test_the_error_of_a_nearly_perfect_fit_does_not_cancel(cv):
    left, right = related(45, 4, 1, noise=1e-9)
    model = PLSRegressionCV(cv=cv).fit(left, right)
    np.testing.assert_allclose(model.rmse_, rmse(left, right, KFold(cv).split(left), 4), rtol=1e-4)


@given(st.integers(0, 999))
def test_the_count_is_the_smallest_within_a_standard_error_of_the_best(seed):
    left, right = related(40, 12, 1, noise=0.3, seed=seed)
    errors = refitted(left, right, KFold(5).split(left), 8)[0][:, :, 0] / 8
    best = errors.mean(axis=0).argmin()
    enough = errors[:, best].mean() + errors[:, best].std(ddof=1) / 5**0.5
    assert (
        PLSRegressionCV(8, cv=5).fit(left, right).n_components_
        == np.argmax(errors.mean(axis=0) <= enough) + 1
    )


@pytest.mark.parametrize("cv", [5, "loo"])
def test_replicates_stay_in_one_fold(cv):
    groups = np.tile([f"sample {i}" for i in range(45)], 3)
    tripled = PLSRegressionCV(4, cv=cv).fit(np.tile(X, (3, 1)), np.tile(Y, (3, 1)), groups=groups)
    assert_close(tripled.rmse_, PLSRegressionCV(4, cv=cv).fit(X, Y).rmse_)


def test_a_splitter_gets_the_groups():
    groups = np.arange(45) % 9
    model = PLSRegressionCV(3, cv=GroupKFold(3)).fit(X, Y, groups)
    assert_close(model.rmse_, rmse(X, Y, GroupKFold(3).split(X, Y, groups), 3))


def test_the_counts_tried_are_cut_to_what_the_folds_allow():
    assert PLSRegressionCV().fit(X, Y).rmse_.shape == (7, 2)
    assert PLSRegressionCV(cv=2).fit(X[:9], Y[:9]).rmse_.shape == (3, 2)


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (46, None, r"needs at least 46 sample\(s\) \(rows\) for its folds, and the data has 45"),
        (5, np.arange(45) % 3, "has 3 groups"),
        (1, None, "`cv` must be"),
        ("all", None, "`cv` must be"),
        (5, np.arange(44), "groups has 44"),
        (list(KFold(3).split(X)), np.arange(45) % 5, "splits one of the `groups`"),
        ([([0, 1, 2], [99])], None, "rows that X does not have"),
        ([([0], [1])], None, "1 sample"),
    ],
)
def test_folds_that_cannot_work_are_named(cv, groups, message):
    with pytest.raises(ValueError, match=message):
        PLSRegressionCV(cv=cv).fit(X, Y, groups)


def test_a_hole_is_named_by_its_own_row_whatever_its_fold():
    data = X.copy()
    data[31, 4] = np.nan
    with pytest.raises(ValueError, match=r"column 4 has .* row 31"):
        PLSRegressionCV(cv=KFold(5, shuffle=True, random_state=0)).fit(data, Y)


def test_held_out_predictions_at_another_count_have_that_counts_error():
    model = PLSRegressionCV(5, cv=5).fit(X, Y)
    errors = model.cross_val_predict(X, Y, n_components=1) - Y
    assert_close(np.sqrt((errors**2).mean(axis=0)), rmse(X, Y, KFold(5).split(X), 1)[0])
    with pytest.raises(ValueError, match="the folds allow at most 7"):
        model.cross_val_predict(X, Y, n_components=8)
