"""What is said about a whitening."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenspace import plot
from eigenspace.io.dataset import Dataset
from eigenspace.io.messages import format_count
from eigenspace.io.names import generate_names
from eigenspace.plot.columns import MOST_NAMED_COLUMNS
from eigenspace.report.account import Account
from eigenspace.report.page import Figure, Table, percent
from eigenspace.report.variance import (
    VARIANCES,
    centring_and_divisor,
    scree_figure,
    variance_table,
)

_CHARACTER = {
    "zca": "ZCA keeps each new column as close as it can to the old one.",
    "zca-cor": "ZCA-cor keeps each new column as correlated as it can with the old one.",
    "pca": "The new columns are made from the principal components.",
    "pca-cor": "The new columns are made from the principal components of the standardised data.",
    "cholesky": "Each new column depends only on the old one in its place and those after it.",
}
# Past this width the p × p matrices would be gigabytes of JSON.
_WIDEST_PRINTED = 2000


class WhiteningAccount(Account):
    method = "Whitening"

    def finding(self) -> list[str]:
        model, kept = self.model, self.model.n_components_
        result = format_count(len(self.score_names), "column")
        if kept < len(self.score_names):
            result += f" that span {format_count(kept, 'uncorrelated direction')}"
        else:
            result = format_count(kept, "uncorrelated column")
        variance = "with variances held below 1" if model.regularization else "of unit variance"
        sentences = [
            f"Whitening turns {format_count(len(self.features), 'column')} into {result} {variance}."
        ]
        if kept < len(self.features):
            sentences.append(f"They keep {percent(model.cumulative_variance_ratio_[-1])} of the variance.")
        return [*sentences, _CHARACTER[model.method]]

    def settings(self) -> list[str]:
        rotation = [] if self.model.rotation is None else ["rotated"]
        regularization = f"regularization {self.model.regularization:g}"
        return [f"method {self.model.method}", *rotation, *centring_and_divisor(self.model), regularization]

    def tables(self, most_rows: int, most_components: int) -> list[Table]:
        return [variance_table(self.model, generate_names("Direction ", self.model.n_components_), most_rows)]

    def figures(self, sample: Dataset, n_rows: int) -> list[Figure]:
        draw = partial(plot.correlations, self.model, self.model_input(sample))
        scope = f"the first {MOST_NAMED_COLUMNS}" if len(self.features) > MOST_NAMED_COLUMNS else "the"
        rows = f", in a random {sample.n_rows:,} rows" if sample.n_rows < n_rows else ""
        rows += ", without weights" if sample.weights is not None else ""
        return [
            Figure("Before", f"Correlations among {scope} columns{rows}.", partial(draw, after=False)),
            Figure("After", "The same, once whitened: white data leaves only the diagonal.", draw),
            scree_figure(self.model, "The variance that was evened out"),
            self.scores_figure(sample, n_rows, "The whitened rows"),
        ]

    def arranged(self, pictures: list[Figure], figures: list[Figure]) -> list[Figure]:
        """Before and After come first, so that they share a row of the page."""
        return [*figures[:2], *pictures, *figures[2:]]

    def attributes(self) -> list[str]:
        matrices = ["whitening_", "coloring_"] if len(self.score_names) <= _WIDEST_PRINTED else []
        return ["n_components_", *VARIANCES, "mean_", *matrices]

    def loadings(self) -> NDArray[Any]:
        return np.asarray(self.model.coloring_)
