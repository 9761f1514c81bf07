"""What the accounts of models with numeric responses share."""

from typing import Any

import numpy as np

from eigenspace.io.dataset import Dataset
from eigenspace.io.messages import format_count
from eigenspace.io.output import Output
from eigenspace.io.stream import Stream
from eigenspace.plot.naming import response_names
from eigenspace.report.account import Account
from eigenspace.report.phrases import some_names


class ResponseAccount(Account):
    """A model of how the columns go with one or more numeric responses."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.responses: list[str] = response_names(model)

    def usual_targets(self) -> dict[str, list[str]]:
        return {"y": self.model.response_names_ or []}

    def facts(self, data: Stream | None) -> list[tuple[str, str]]:
        rows, columns, *rest = super().facts(data)
        return [rows, columns, ("Responses", f"{len(self.responses):,}: {some_names(self.responses)}"), *rest]

    def results(self) -> dict[str, object]:
        return {"responses": self.responses} | super().results()

    def observed(self, responses: Dataset) -> Dataset:
        """New responses in the model's order: by name where they have its names, else by place."""
        if set(self.responses) <= set(responses.features):
            return responses.select_features(self.responses)
        if len(responses.features) != len(self.responses):
            raise ValueError(
                f"`y` gives {format_count(len(responses.features), 'column')}, and the model has "
                f"{format_count(len(self.responses), 'response')}: {some_names(self.responses)}"
            )
        return responses

    def predictions(self, data: Dataset) -> Output:
        predicted = np.reshape(self.applied("predict", data), (data.n_rows, -1))
        return Output(predicted, [f"predicted_{name}" for name in self.responses], data.passthrough_columns)
