"""What is said about a kernel PCA."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenspace import plot
from eigenspace.io.dataset import Dataset
from eigenspace.io.messages import format_count
from eigenspace.io.output import Output
from eigenspace.report.account import Account
from eigenspace.report.page import Figure, Table, percent
from eigenspace.report.rows import SCATTER_HEIGHT, row_captions
from eigenspace.report.variance import (
    VARIANCES,
    holding,
    scree_figure,
    variance_table,
)

# The parameters that each kernel uses.
PARAMETERS = {
    "rbf": ["gamma"],
    "laplacian": ["gamma"],
    "poly": ["gamma", "degree", "coef0"],
    "sigmoid": ["gamma", "coef0"],
}


class KernelPCAAccount(Account):
    method = "Kernel PCA"

    def __init__(self, model: Any, training_scores: NDArray[Any] | None = None) -> None:
        """With the `training_scores` that the fit worked out, only the training rows may be given to it."""
        super().__init__(model)
        self.training_scores = training_scores

    def transformed(self, data: Dataset) -> NDArray[Any]:
        if self.training_scores is None:
            return super().transformed(data)
        return self.training_scores[data.start : data.start + data.n_rows]

    def finding(self) -> list[str]:
        model = self.model
        sentences = [
            f"{holding(model, model.n_components_)} in the feature space of the {model.kernel} kernel."
        ]
        if model.n_landmarks is not None:
            sentences.append(
                f"This is an approximation from {format_count(model.n_landmarks_, 'landmark')}, "
                "which leave out "
                f"{percent(model.trace_left_out_)} of the kernel's trace."
            )
        return sentences

    def settings(self) -> list[str]:
        model = self.model
        values = {"gamma": model.gamma_, "degree": model.degree, "coef0": model.coef0}
        parameters = [f"{name} {values[name]:.6g}" for name in PARAMETERS.get(model.kernel, ())]
        if parameters and model.gamma == "median":
            parameters[0] += " (from the median distance)"
        centring = "centred in feature space" if model.center else "not centred"
        return [f"kernel {model.kernel}", *parameters, centring, "divisor n", f"solver {model.eigen_solver_}"]

    def tables(self, most_rows: int, most_components: int) -> list[Table]:
        return [variance_table(self.model, self.score_names, most_rows)]

    def figures(self, sample: Dataset, n_rows: int) -> list[Figure]:
        figures = [
            scree_figure(self.model),
            self.scores_figure(sample, n_rows),
        ]
        if self.model.kernel == "precomputed":
            return figures
        caption, marks = row_captions(sample, n_rows)
        unusual = Figure(
            "Unusual rows",
            "A row far to the right is extreme within the components. A row high up is one that they "
            f"describe badly.{caption}",
            partial(plot.novelty, self.model, self.model_input(sample), **marks),
            height=SCATTER_HEIGHT,
        )
        return [*figures, unusual]

    def attributes(self) -> list[str]:
        approximation = ["n_landmarks_", "trace_left_out_"]
        return ["n_components_", "gamma_", "eigen_solver_", "eigenvalues_", *VARIANCES, *approximation]

    def checks(self, data: Dataset) -> Output:
        values = np.c_[self.applied("mahalanobis", data), self.applied("reconstruction_error", data)]
        return Output(values, ["mahalanobis_squared", "novelty"], data.passthrough_columns)
