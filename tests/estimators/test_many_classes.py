"""LDA's memory does not grow with rows × classes, or with classes × classes."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn.metrics import confusion_matrix

from eigenspace import LinearDiscriminantAnalysis
from eigenspace.core import limits
from eigenspace.core.backend import Outline, as_matrix
from eigenspace.core.rows import Rows
from eigenspace.estimators.folds import make_folds
from eigenspace.estimators.parted_folds import suits
from eigenspace.methods.lda_left_out import left_out_classes
from eigenspace.report.performance import Confusion
from tests.reference import assert_close, peak_bytes


def make_classes(n_rows, n_classes):
    rng, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    return rng.normal(size=(n_classes, 4))[y] + 0.1 * rng.normal(size=(n_rows, 4)), y


X, Y = make_classes(8000, 4000)
ALL_ODDS_BYTES = 8 * 8000 * 4000


def test_blockwise_results_follow_bayes_rule():
    rows, y = make_classes(2700, 900)
    means = rows.reshape(3, 900, 4).mean(axis=0)
    whitening = np.linalg.cholesky(np.linalg.inv(np.cov((rows - means[y]).T, ddof=0)))
    expected = log_softmax(-cdist(rows @ whitening, means @ whitening, "sqeuclidean") / 2, axis=1)
    model = LinearDiscriminantAnalysis().fit(rows, y.astype(str))
    order = model.classes_.astype(int)
    np.testing.assert_array_equal(model.predict(rows), expected.argmax(axis=1).astype(str))
    assert_close(model.predict_log_proba(rows), expected[:, order])
    assert_close(model.predict_proba(rows), np.exp(expected[:, order]))
    assert_close(log_softmax(model.decision_function(rows), axis=1), expected[:, order])


def test_predictions_hold_one_block_of_odds():
    model = LinearDiscriminantAnalysis().fit(X, Y)
    assert peak_bytes(lambda: model.score(X, Y)) < ALL_ODDS_BYTES / 4
    assert peak_bytes(lambda: model.predict_proba(X[:4000])) < 1.6 * ALL_ODDS_BYTES / 2
    rows = Rows(as_matrix(X), keys=Y, n_groups=4000)
    assert peak_bytes(lambda: left_out_classes(rows, model.priors_)) < ALL_ODDS_BYTES / 2


def test_missing_value_in_a_later_block_is_located():
    rows = X.copy()
    rows[1234, 2] = np.nan
    with pytest.raises(ValueError, match=r"column 2 .* row 1234 "):
        LinearDiscriminantAnalysis().fit(X, Y).predict(rows)


def test_tables_larger_than_memory_are_refused(monkeypatch):
    model = LinearDiscriminantAnalysis().fit(X, Y)
    monkeypatch.setattr(limits, "memory", lambda: 2e8)
    with pytest.raises(ValueError, match="a result of 8,000 × 4,000 would need"):
        model.predict_proba(X)
    with pytest.raises(ValueError, match="4,000 groups by 4,000 classes would need"):
        make_folds(2, 8000, groups=np.arange(8000) // 2, classes=Y)


def test_fold_moments_are_not_kept_if_class_means_exceed_the_rows():
    rows = Rows(Outline((40_000, 50), np.dtype(float)))
    assert suits(100, rows, n_classes=10)
    assert not suits(100, rows, n_classes=10_000)


def test_confusion_of_many_classes_is_sparse():
    classes, predicted, tables = np.arange(4000), np.where(Y == 7, 9, Y), []

    def make_table():
        first, second = (Confusion.of(classes, Y[i::2], predicted[i::2], None) for i in (0, 1))
        tables.append(first.merge(second).table("Confusion", 2))

    assert peak_bytes(make_table) < 8 * 4000**2 / 20
    assert tables[0].rows == [["7", "2", "0.0%", "9"], ["0", "2", "100.0%", ""]]


def test_weighted_confusion_matches_scikit_learn():
    rng = np.random.default_rng(0)
    (observed, predicted), weights = rng.integers(0, 5, (2, 200)), rng.random(200)
    actual = Confusion.of(np.arange(5), observed, predicted, weights).counts.toarray()
    assert_close(actual, confusion_matrix(observed, predicted, sample_weight=weights))
