"""The part of a PLS report that shows how well each response is predicted."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenspace import plot
from eigenspace.io.dataset import Dataset
from eigenspace.io.messages import escape_control_characters
from eigenspace.report.page import Figure, Section, Table, aligned
from eigenspace.report.performance import Errors
from eigenspace.report.phrases import short
from eigenspace.report.rows import SCATTER_HEIGHT, row_captions
from eigenspace.report.supervised import ResponseAccount
from eigenspace.report.survey import Largest, Survey
from eigenspace.report.trial import Trial

# The first responses take four figures each, and the next ones only one, so that the file stays small.
_MOST_DETAILED, _MOST_DRAWN = 3, 12
_WORST_ROWS = 5


class ResponseFigures:
    """`curve` is the cross-validated error by count of components, where there is one."""

    def __init__(
        self,
        account: ResponseAccount,
        trial: Trial,
        errors: Errors,
        curve: NDArray[Any] | None,
        survey: Survey,
    ) -> None:
        self.account, self.model, self.errors, self.curve = account, account.model, errors, curve
        sample = survey.sample
        assert sample.responses is not None
        self.caption, self.marks = row_captions(sample, survey.data.n_rows)
        self.drawn = self.model, account.model_input(sample), sample.responses.values
        self.held_out = trial.held_out(sample, survey.places)

    def sections(self) -> Iterator[Section]:
        names = [short(name) for name in self.account.responses]
        for index, name in enumerate(names[:_MOST_DETAILED]):
            place = f" (response {index + 1} of {len(names)})" * (len(names) > 1)
            yield Section(f"Predicting {name}{place}", list(self._in_detail(index)))
        if others := range(len(names))[_MOST_DETAILED:_MOST_DRAWN]:
            text = f"The first {_MOST_DRAWN} of {len(names):,} are drawn; `json` has the errors of all."
            figures = [replace(self._predictions(index), title=names[index]) for index in others]
            yield Section("Predicting the other responses", figures, text=text * (len(names) > _MOST_DRAWN))

    def _predictions(self, index: int) -> Figure:
        low, high = self.errors.lowest[index], self.errors.highest[index]
        return Figure(
            "Predicted against observed",
            f"Perfect predictions lie on the line. The model is tested only from {low:.5g} to {high:.5g}.",
            partial(plot.predictions, *self.drawn, response=index, held_out=self.held_out),
            height=SCATTER_HEIGHT,
        )

    def _in_detail(self, index: int) -> Iterator[Figure]:
        if self.curve is not None:
            yield Figure(
                "Error by count of components",
                "The error on rows left out. Where the curve has flattened, more components fit only noise.",
                partial(plot.error_curve, self.model, response=index, rmse=self.curve),
                height=SCATTER_HEIGHT,
            )
        yield self._predictions(index)
        yield Figure(
            "Residuals of the training rows" if self.held_out is None else "Cross-validated residuals",
            "Predicted less observed, with lines at twice the root mean square error. A curve or a fan "
            f"means that the model misses something; a lone point is a row to look into.{self.caption}",
            partial(plot.residuals, *self.drawn, response=index, held_out=self.held_out, **self.marks),
        )
        name = self.account.responses[index]
        yield self.account.profile(self.model.coef_[[index]].T, [name]).figure(
            "Regression coefficients",
            f"The change in {name} for one unit more of a column, so its size "
            f"depends on that unit. The intercept is {np.atleast_1d(self.model.intercept_)[index]:.6g}.",
            partial(plot.coefficients, self.model, response=index),
        )


class WorstRows:
    """The rows that are predicted worst. Responses are ranked apart until each one's RMSE is known."""

    def __init__(self, responses: list[str]) -> None:
        self.responses = responses
        self.largest = [Largest[tuple[str, float, float]](_WORST_ROWS) for _ in responses]

    def add(self, batch: Dataset, observed: NDArray[Any], predicted: NDArray[Any]) -> None:
        def details(column: int, row: int) -> tuple[str, float, float]:
            return batch.get_row_name(row), observed[row, column], predicted[row, column]

        for column, sizes in enumerate(np.abs(predicted - observed).T):
            self.largest[column].add(sizes, batch.start, partial(details, column))

    def table(self, errors: Errors, is_held_out: bool) -> Table:
        ranked = sorted(
            (-size / (errors.rmse[column] or 1), place, column, details)
            for column, largest in enumerate(self.largest)
            for size, place, details in largest.entries
        )
        rows: dict[int, list[str]] = {}
        for _, place, column, (name, observed, predicted) in ranked:
            numbers = aligned(np.array([observed, predicted, predicted - observed]))
            rows.setdefault(place, [name, escape_control_characters(self.responses[column], 24), *numbers])
            if len(rows) == _WORST_ROWS:
                break
        caption = "Predicted when left out." if is_held_out else "The model's own predictions."
        header = ["", "Response", "Observed", "Predicted", "Residual"]
        return Table("Largest residuals", header, list(rows.values()), caption)
