"""The PLS regression estimator that chooses its own count of components."""

from contextlib import suppress
from typing import Any, NoReturn, Self

import numpy as np

from eigenspace.core.backend import Array, Native
from eigenspace.core.errors import UnresolvedMomentsError
from eigenspace.core.folds import Folds
from eigenspace.core.parts import PartedRows
from eigenspace.core.rows import Rows
from eigenspace.core.threads import threads_for
from eigenspace.core.views import ViewRows
from eigenspace.estimators import parameters
from eigenspace.estimators.base import Solution
from eigenspace.estimators.lazy import gather_batches, training_rows
from eigenspace.estimators.parted_folds import Partition, by_fold, measure_folds, partition
from eigenspace.estimators.pls import CalibratedModel, PLSRegression
from eigenspace.estimators.splitting import as_folds
from eigenspace.estimators.targets import Target, attach_target, check_like
from eigenspace.methods.pls_cv import ValidatedCalibration, held_out_predictions, pls_cv, pls_cv_of_moments
from eigenspace.methods.pls_trials import FoldFit


class PLSRegressionCV(CalibratedModel[ValidatedCalibration]):
    """PLS regression with the fewest components whose cross-validated error is near the best.

    Parameters
    ----------
    max_components : int
        The most components to try. It is cut to what the columns and the folds allow.
    cv : int, "loo", scikit-learn splitter or list of (train, test) indices
        A count makes folds in row order, so shuffle sorted data or pass a shuffling splitter.
    scale : bool
        Divide each column of X and y by its standard deviation in each fold's training rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from eigenspace import PLSRegressionCV
    >>> model = PLSRegressionCV().fit(*load_diabetes(return_X_y=True))
    >>> model.n_components_, model.rmse_.shape
    (2, (10, 1))
    """

    _result_type = ValidatedCalibration

    def __init__(self, max_components: int = 20, *, cv: Any = 10, scale: bool = True) -> None:
        self.max_components = max_components
        self.cv = cv
        self.scale = scale

    def fit(self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Cross-validate and refit. Rows of one group, such as replicates, are held out together."""
        (most, scale), rows = self._check_parameters(), training_rows(X, y, sample_weight, groups)
        if isinstance(rows, PartedRows) and (runs := partition(self.cv, rows, groups)):
            with suppress(UnresolvedMomentsError):
                return self._fit_by_parts(rows, runs)
        rows, y, groups = _gather_inputs(rows, y, groups)
        views, target, folds = self._split(rows, y, groups)
        with threads_for(rows.fit_work):
            result = pls_cv(views, folds, most=most, scale=scale)
        return self._keep(Solution(result, target), rows.shape[1], rows.names)

    def _check_parameters(self) -> tuple[int, bool]:
        return parameters.count("max_components", self.max_components), parameters.flag("scale", self.scale)

    def _fit_by_parts(self, rows: PartedRows, folds: Partition) -> Self:
        most, scale = self._check_parameters()

        def second_pass(fits: list[FoldFit]) -> list[Array]:
            def squares(fold: int, views: ViewRows, _: Target) -> Array:
                return fits[fold].trial(views, np.arange(views.x.shape[0])).squares[0]

            return by_fold(PLSRegression(), rows, folds, squares, np.add)

        moments, targets = zip(*measure_folds(PLSRegression(), rows, folds), strict=True)
        joint = attach_target(rows, moments[0], targets[0])
        result = pls_cv_of_moments(moments, rows.shape[1], joint, second_pass, most=most, scale=scale)
        return self._keep(Solution(result, targets[0]), rows.shape[1], rows.names)

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None) -> Native:  # type: ignore[override]
        """Fit, and give the scores of X."""
        return self.fit(X, y, groups, sample_weight)._x_scores(X)

    def cross_val_predict(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        *,
        n_components: int | None = None,
    ) -> Array:
        """Each row's prediction by the fold that held it out, by default with the count that was chosen."""
        count = self.n_components_ if n_components is None else parameters.count("n_components", n_components)
        rows, y, groups = _gather_inputs(training_rows(X, y, sample_weight, groups), y, groups)
        self._check_columns(rows.shape[1], rows.names)
        fitted = self._copy_as_fitted()
        views, target, folds = fitted._split(rows, y, groups)
        check_like(self._target, target)
        predictions = held_out_predictions(views, folds, count=count, scale=bool(fitted.scale))
        return predictions[:, 0] if target.is_flat else predictions

    def _split(self, rows: Any, y: Any, groups: Any) -> tuple[ViewRows, Target, Folds]:
        views, target = self._training(rows, y)
        return views, target, as_folds(self.cv, rows, views.y.matrix.to_numpy(), groups)

    # Folds need all the rows at once, so these two are hidden from scikit-learn and from users.
    @property
    def partial_fit(self) -> NoReturn:
        raise AttributeError(
            "PLSRegressionCV needs all the rows at once; PLSRegression has partial_fit and merge"
        )

    merge = partial_fit

    @property
    def rmse_(self) -> Array:
        """(counts, q) The cross-validated root mean square error with 1, 2, ... components."""
        return self._result.rmse_by_count

    @property
    def n_splits_(self) -> int:
        """The count of folds."""
        return self._result.n_splits


def _gather_inputs(rows: Rows, y: Any, groups: Any) -> tuple[Rows, Any, Any]:
    if not isinstance(rows, PartedRows):
        return rows, y, groups
    batch = gather_batches(rows)
    return batch.rows, batch.y, groups if batch.groups is None else batch.groups
