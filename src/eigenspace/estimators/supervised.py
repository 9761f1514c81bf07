"""What the estimators that take a y share."""

from collections.abc import Callable
from typing import Any, Protocol, Self

from sklearn.base import RegressorMixin

from eigenspace.core.backend import Array, Native, as_numpy
from eigenspace.core.moments import Moments
from eigenspace.core.parts import PartedRows
from eigenspace.core.projection import Projection, Regression
from eigenspace.core.row_basis import is_wide
from eigenspace.core.rows import Rows
from eigenspace.core.views import ViewMoments, ViewRows
from eigenspace.estimators.base import Solution
from eigenspace.estimators.inputs import check_length
from eigenspace.estimators.lazy import by_blocks, gather_batches, is_lazy, predict_with_targets, training_rows
from eigenspace.estimators.linear import LinearModel, Projects
from eigenspace.estimators.targets import Target, as_responses, attach_target, check_like, response_rows


class ProjectsBoth(Projects, Protocol):
    @property
    def y_projection(self) -> Projection: ...


class Regresses(ProjectsBoth, Protocol):
    @property
    def regression(self) -> Regression: ...


class SupervisedModel[Result: Projects](LinearModel[Result]):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _training_rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        return training_rows(X, y, sample_weight)

    def _fit(self, rows: Rows, y: Any) -> Self:
        if not isinstance(rows, PartedRows):
            return super()._fit(rows, y)
        if is_wide(rows):
            # The rows are smaller than their moments.
            batch = gather_batches(rows)
            return super()._fit(batch.rows, batch.y)
        method, (moments, target) = self._method(), self._measured(rows, y)
        assert target is not None
        source = self._source(moments, target, attach_target(rows, moments, target))
        return self._keep(
            Solution(self._bind_method(method, source, target)(), target), rows.shape[1], rows.names
        )

    def _judged(self, metric: Callable[..., float], X: Any, y: Any, sample_weight: Any) -> float:
        """scikit-learn's metrics take neither another device's arrays nor lazy ones."""
        predictions, y, weights = predict_with_targets(self, X, y, sample_weight)
        self._check_target(y)
        weights = None if weights is None else as_numpy(weights)
        return float(metric(as_numpy(y), as_numpy(predictions), sample_weight=weights))

    def _check_target(self, y: Any) -> None:
        """Raise ValueError if the columns of y differ from those of the fit."""

    @property
    def _target(self) -> Target:
        assert self._fitted.target is not None
        return self._fitted.target

    @property
    def response_names_(self) -> list[str] | None:
        """The names of y's columns, if it had any."""
        return None if self._target.names is None else self._target.names.tolist()


class TwoViewModel[Result: ProjectsBoth](SupervisedModel[Result]):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _training(self, rows: Rows, y: Any) -> tuple[ViewRows, Target]:
        responses, target = as_responses(y, rows)
        return ViewRows(rows, responses), target

    def _measure(self, source: ViewRows) -> Moments:
        return source.measure().joint

    def _source(self, moments: Moments, target: Target | None, rows: Rows | None = None) -> ViewMoments:
        assert target is not None
        return ViewMoments(moments, len(moments.unit) - target.width, rows)

    def transform(self, X: Any, y: Any = None) -> Native:
        """The scores of X, or with y the pair of both views' scores."""
        scores = self._x_scores(X)
        if y is None:
            return scores
        y_scores = self._y_scores(y)
        if not is_lazy(X) and not is_lazy(y):
            check_length(y_scores.shape[0], scores.shape[0], "y")
        return scores, y_scores

    @by_blocks
    def _x_scores(self, X: Any) -> Native:
        return self._result.projection.forward(self._rows_like_training(X))

    @by_blocks
    def _y_scores(self, y: Any) -> Native:
        responses, target = response_rows(y)
        check_like(self._target, target)
        return self._result.y_projection.forward(responses)


class TwoViewRegressor[Result: Regresses](RegressorMixin, TwoViewModel[Result]):
    @by_blocks
    def predict(self, X: Any) -> Native:
        """X @ coef_.T + intercept_, flat if y was."""
        predictions = self._result.regression.predict(self._rows_like_training(X))
        return predictions[:, 0] if self._target.is_flat else predictions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the responses."""
        from sklearn.metrics import r2_score  # slow to import

        return self._judged(r2_score, X, y, sample_weight)

    def _check_target(self, y: Any) -> None:
        check_like(self._target, response_rows(y)[1])

    @property
    def coef_(self) -> Array:
        """(q, p) The slopes, in the units of X and y."""
        regression = self._result.regression
        return regression.predict.product().T if regression.coef is None else regression.coef

    @property
    def intercept_(self) -> Array:
        """(q,) The prediction at X = 0."""
        return self._result.regression.intercept

    @property
    def x_loadings_(self) -> Array | None:
        """(p, k) What a score adds to X's scaled columns. For CCA, their correlations with the variates."""
        return self._result.projection.loadings

    @property
    def y_loadings_(self) -> Array | None:
        """(q, k) The same for y's."""
        return self._result.y_projection.loadings
