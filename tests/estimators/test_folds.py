import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import discriminant_analysis, model_selection
from sklearn.datasets import load_iris

from eigenspace import LinearDiscriminantAnalysis
from eigenspace.core.backend import Outline
from eigenspace.core.parts import Batch, PartedRows, Parts, Shard
from eigenspace.estimators.folds import group_numbers, make_folds
from eigenspace.estimators.held_out import FoldMoments, FoldRows
from eigenspace.estimators.inputs import Named, as_rows

X, CLASSES = load_iris(return_X_y=True)
GROUPS = np.arange(150) // 5


@pytest.fixture(params=["rows", "moments"])
def held_out_classes(request):
    def predict(model, rows, classes, folds):
        if request.param == "rows":
            validator = FoldRows(folds, Named(rows, None), Named(classes, None), None)
        else:
            batches = [Batch(as_rows(rows[i : i + 17]), classes[i : i + 17]) for i in range(0, len(rows), 17)]
            parted = PartedRows(Outline(rows.shape, rows.dtype), parts=Parts([Shard(lambda: batches)]))
            validator = FoldMoments(model, folds, parted)
        return validator.classes(model)(rows, np.arange(len(rows)))

    return predict


def held_out_rows(folds):
    return [test for _, test in folds.splitter.split(X, folds.classes, folds.groups)]


@pytest.mark.parametrize("groups", [None, GROUPS])
@pytest.mark.parametrize("classes", [None, CLASSES])
def test_folds_are_shuffled_repeatable_and_keep_groups_whole(groups, classes):
    folds = held_out_rows(make_folds(5, 150, groups=groups, classes=classes))
    assert_array_equal(np.sort(np.concatenate(folds)), np.arange(150))
    assert_array_equal(folds[0], held_out_rows(make_folds(5, 150, groups=groups, classes=classes))[0])
    assert not np.array_equal(
        folds[0], held_out_rows(make_folds(5, 150, groups=groups, classes=classes, seed=1))[0]
    )
    if groups is not None:
        assert sum(len(set(groups[rows])) for rows in folds) == 30


def test_each_fold_gets_its_share_of_each_class():
    folds = held_out_rows(make_folds(10, 150, classes=CLASSES))
    assert_array_equal([np.bincount(CLASSES[rows]) for rows in folds], np.full((10, 3), 5))


def test_the_default_is_ten_folds_or_each_row_of_small_data():
    assert [make_folds(None, n).count for n in (150, 11, 7)] == [10, 10, 7]


def test_rows_with_no_name_are_not_one_group():
    assert group_numbers(["b", None, "a", "b", None]).tolist() == [0, 1, 2, 0, 3]


@pytest.mark.parametrize(
    ("cv", "options", "message"),
    [
        (151, {}, "than the 150 rows"),
        (31, {"groups": GROUPS}, "than the 30 groups"),
        (51, {"classes": CLASSES}, "than the 50 rows of any class"),
        (3, {"groups": CLASSES, "classes": CLASSES}, "each class lies within one group"),
        ("loo", {"groups": GROUPS * 0}, "2 groups or more"),
    ],
)
def test_too_many_folds_are_refused_with_the_cause(cv, options, message):
    with pytest.raises(ValueError, match=message):
        make_folds(cv, 150, **options)


def test_held_out_classes_equal_plain_refits_with_the_same_priors(held_out_classes):
    sepals, classes = X[20:, :2], CLASSES[20:]
    folds, model = make_folds(5, 130, classes=classes), LinearDiscriminantAnalysis().fit(sepals, classes)
    plain = discriminant_analysis.LinearDiscriminantAnalysis(priors=np.bincount(classes) / 130)
    expected = model_selection.cross_val_predict(plain, sepals, classes, cv=folds.splitter)
    assert_array_equal(held_out_classes(model, sepals, classes, folds), expected)


@pytest.mark.parametrize("n_rows", [51, 101])
def test_the_only_row_of_a_class_is_missed_when_left_out(held_out_classes, n_rows):
    rows, classes = X[:n_rows], CLASSES[:n_rows]
    model = LinearDiscriminantAnalysis().fit(rows, classes)
    predicted = held_out_classes(model, rows, classes, make_folds(10, n_rows, classes=classes))
    assert np.flatnonzero(predicted != classes).tolist() == [n_rows - 1]
