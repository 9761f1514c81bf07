"""What a model predicts for each row when it is refitted without that row's fold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from sklearn.base import clone

from eigenspace.core.backend import Array
from eigenspace.core.errors import UnresolvedMomentsError
from eigenspace.core.folds import all_but_each
from eigenspace.core.moments import MIN_RESOLVED_VARIANCE
from eigenspace.core.parts import PartedRows
from eigenspace.core.progress import stage
from eigenspace.estimators.base import Solution
from eigenspace.estimators.folds import Folds, naming_fold
from eigenspace.estimators.inputs import Named, as_rows
from eigenspace.estimators.lazy import gather_batches
from eigenspace.estimators.parted_folds import Partition, measure_folds, suits
from eigenspace.estimators.pls import PLSRegression
from eigenspace.estimators.targets import Measured, as_labels, get_weighted_classes
from eigenspace.methods.lda_left_out import left_out_classes

type HeldOut = Callable[[Any, Array], Array]
"""From some training rows and their places among all, to their held-out predictions."""
type Predict = Callable[[Any], Array]


class FoldMoments:
    """Refits from the moments of each fold, which take one pass. `model` says how to measure them."""

    def __init__(self, model: Any, folds: Folds, rows: PartedRows) -> None:
        self.folds, self.rows = folds, rows
        runs = Partition.of([test for _, test in folds.splits(rows.shape[0])])
        self.partition = Partition(runs.stops, runs.folds, measure_folds(model, rows, runs))

    @staticmethod
    def suit(folds: Folds, rows: PartedRows) -> bool:
        n_classes = 0 if folds.classes is None else len(np.unique(folds.classes))
        return folds.count < rows.shape[0] and suits(folds.count, rows, n_classes)

    def choose(self, search: Any) -> None:
        """Fit a PLSRegressionCV."""
        search.set_params(cv=self.folds.splitter)._fit_by_parts(self.rows, self.partition)

    def classes(self, model: Any) -> HeldOut:
        whole = reduce(Measured.merge, self.partition.measured).moments
        directions = model._result.scalings * (whole.standard_deviations * whole.unit)[:, None]
        # Each has variance 1 within classes, so a long one is a small difference of columns.
        if (MIN_RESOLVED_VARIANCE * np.vecdot(directions.T, directions.T) > 1).any():
            raise UnresolvedMomentsError

        def refit(training: Measured) -> Predict:
            assert training.target is not None
            present = get_weighted_classes(training.moments, training.target)
            return _classifier(model, present, partial(self._solved, training))

        return self._held_out(refit, model.classes_.dtype, ())

    def responses(self, search: Any, count: int) -> HeldOut:
        def refit(training: Measured) -> Predict:
            predict: Predict = self._solved(training, PLSRegression(count, scale=search.scale)).predict
            return predict

        return self._held_out(refit, np.dtype(float), (len(search.intercept_),))

    def _solved(self, training: Measured, model: Any) -> Any:
        result = model._deferred(*training).solve()
        return model._keep(Solution(result, training.target), self.rows.shape[1], None)

    def _held_out(self, refit: Callable[[Measured], Predict], dtype: Any, shape: tuple[int, ...]) -> HeldOut:
        partition, refits = self.partition, []
        advance = stage("Cross-validating", len(partition.measured))
        for fold, training in enumerate(all_but_each(partition.measured)):
            with naming_fold(fold, self.folds):
                refits.append(refit(training))
            advance()
        runs = Partition(partition.stops, partition.folds)

        def predict(X: Any, places: Array) -> Array:
            predictions = np.empty((len(places), *shape), dtype)
            for fold, index in runs.held_out(places):
                predictions[index] = refits[fold](X[index])
            return predictions

        return predict


@dataclass(frozen=True)
class FoldRows:
    """Refits from rows in memory, for folds that are too many or too wide to keep their moments."""

    folds: Folds
    X: Named
    y: Named
    weights: Array | None

    @classmethod
    def gathered(cls, folds: Folds, parted: PartedRows) -> FoldRows:
        rows, y, *_ = gather_batches(parted)
        return cls(folds, Named(rows.matrix.values, rows.names), y, rows.weights)

    def choose(self, search: Any) -> None:
        """Fit a PLSRegressionCV."""
        folds = self.folds
        search.set_params(cv="loo" if folds.leaves_one_out and folds.groups is None else folds.splitter)
        search.fit(self.X, self.y, groups=folds.groups, sample_weight=self.weights)

    def classes(self, model: Any) -> HeldOut:
        labels, folds = self.y.values, self.folds
        predictions, is_left = np.empty_like(labels), np.ones(len(labels), bool)
        if folds.leaves_one_out and folds.groups is None and self.weights is None and not model.shrinkage_:
            keys = left_out_classes(as_labels(self.y, as_rows(self.X))[0], model.priors_)
            predictions[:], is_left = model.classes_[keys], keys < 0
        advance = stage("Cross-validating", folds.count)
        for fold, (train, test) in enumerate(folds.splits(len(labels)) if is_left.any() else ()):
            if is_left[test].any():
                train = train if self.weights is None else train[self.weights[train] > 0]
                with naming_fold(fold, folds):
                    predict = _classifier(model, np.unique(labels[train]), partial(self._fitted, train))
                    predictions[test] = predict(self.X.values[test])
            advance()
        return lambda _, places: predictions[places]

    def responses(self, search: Any, count: int) -> HeldOut:
        predictions = search.cross_val_predict(
            self.X, self.y, self.folds.groups, self.weights, n_components=count
        )
        return lambda _, places: predictions[places]

    def _fitted(self, train: Array, model: Any) -> Any:
        weights = None if self.weights is None else self.weights[train]
        return model.fit(self.X.values[train], self.y.values[train], sample_weight=weights)


type Validator = FoldMoments | FoldRows


def _classifier(model: Any, present: Array, fit: Callable[[Any], Any]) -> Predict:
    """The priors stay those of all the rows, so that leaving a row out does not count against its class.

    A fold of an unshrunk model is not shrunk either, though its fewer rows would turn the default on.
    """
    if len(present) == 1:
        return lambda X: np.repeat(present, X.shape[0])
    priors = model.priors_[np.isin(model.classes_, present)]
    parameters = {"priors": priors / priors.sum(), "shrinkage": model.shrinkage if model.shrinkage_ else 0}
    predict: Predict = fit(clone(model).set_params(n_components=None, **parameters)).predict
    return predict
