"""What the linear estimators share: a projection to apply, and moments that add up."""

from typing import Any, Protocol, Self

from eigenspace.core.backend import Native
from eigenspace.core.measure import measure
from eigenspace.core.moments import Moments
from eigenspace.core.parts import PartedRows
from eigenspace.core.projection import Projection
from eigenspace.core.rows import Rows
from eigenspace.core.threads import threads_for
from eigenspace.estimators.base import Model, Solution
from eigenspace.estimators.fitted_parameters import are_parameters_equal
from eigenspace.estimators.lazy import by_blocks, training_rows
from eigenspace.estimators.targets import Measured, Target


class Projects(Protocol):
    @property
    def projection(self) -> Projection: ...
    @property
    def n_samples(self) -> int: ...


class LinearModel[Result: Projects](Model[Result]):
    def _training(self, rows: Rows, y: Any) -> tuple[Any, Target | None]:
        """What the method fits, and what to remember of y."""
        return rows, None

    def _usable(self, rows: Rows) -> Rows:
        """New rows as the projection takes them."""
        return rows

    def _measure(self, source: Any) -> Moments:
        return measure(source, precise=True)

    def _measured(self, rows: Rows, y: Any) -> Measured:
        if isinstance(rows, PartedRows):
            blank = self._unfitted_copy()
            return rows.parts.reduce(lambda batch: blank._measured(batch.rows, batch.y), Measured.merge)
        source, target = self._training(rows, y)
        return Measured(self._measure(source), target)

    def _training_rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        return training_rows(X, None, sample_weight)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to the rows of X. A weight of 3 counts as the row three times."""
        return self._fit(self._training_rows(X, y, sample_weight), y)

    def _fit(self, rows: Rows, y: Any) -> Self:
        method = self._method()
        source, target = self._training(rows, y)
        with threads_for(rows.fit_work):
            result = self._bind_method(method, source, target)()
        return self._keep(Solution(result, target), rows.shape[1], rows.names)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Native:
        """Fit, and give the scores of X."""
        rows = self._training_rows(X, y, sample_weight)
        self._fit(rows, y)
        return self.transform(X) if rows.is_parted else self._result.projection.forward(self._usable(rows))

    @by_blocks
    def transform(self, X: Any) -> Native:
        """The scores of the rows of X, in X's precision."""
        return self._result.projection.forward(self._usable(self._rows_like_training(X)))

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. The result equals one fit to all of them with the current parameters.

        It is computed on first use.
        """
        rows = self._training_rows(X, y, sample_weight)
        if not self.__sklearn_is_fitted__():
            return self._keep(self._deferred(*self._measured(rows, y)), rows.shape[1], rows.names)
        before = self._stream("partial_fit")
        self._check_columns(rows.shape[1], rows.names)
        return self._keep(self._deferred(*before.merge(self._measured(rows, y))), rows.shape[1], self._names)

    def merge(self, other: Self) -> Self:
        """A new model of the rows of both, which must come from `partial_fit` with the same parameters."""
        if type(other) is not type(self):
            raise ValueError(f"cannot merge a {type(self).__name__} with a {type(other).__name__}")
        first, second = self._stream("merge"), other._stream("merge")
        for name, value in self._fitted_parameters.items():
            if not are_parameters_equal(value, other_value := other._fitted_parameters[name]):
                raise ValueError(
                    f"cannot merge models that differ in `{name}`: {value!r} and {other_value!r}"
                )
        self._check_columns(other.n_features_in_, other._names)
        merged = self._copy_as_fitted()._unfitted_copy()
        solution = merged._deferred(*first.merge(second))
        return merged._keep(solution, self.n_features_in_, self._names or other._names)

    def _stream(self, verb: str) -> Measured:
        if self._fitted.moments is None:
            raise ValueError(
                f"`{verb}` needs the moments of the rows so far, and a model from `fit` keeps none; "
                "start from a new model and use `partial_fit` for every block"
            )
        return Measured(self._fitted.moments, self._fitted.target)

    @property
    def _n_features_out(self) -> int:
        return self._result.projection.width

    @property
    def n_components_(self) -> int:
        """The count of components kept."""
        return len(self._result.projection.gain)

    @property
    def n_samples_(self) -> int:
        """The count of training rows of positive weight."""
        moments = self._fitted.moments
        return self._result.n_samples if moments is None else moments.count
