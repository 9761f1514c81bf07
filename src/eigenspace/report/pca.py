"""What is said about a PCA."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from eigenspace import plot
from eigenspace.core.projection import reciprocal
from eigenspace.estimators.base import Solution
from eigenspace.io.dataset import Dataset
from eigenspace.io.messages import format_count
from eigenspace.io.stream import Stream
from eigenspace.plot.columns import MOST_NAMED_COLUMNS
from eigenspace.report.account import MOST_TABLE_COMPONENTS, MOST_TABLE_ROWS, Account
from eigenspace.report.columns import profile_height
from eigenspace.report.holes import Holes
from eigenspace.report.odd_rows import survey_for, with_odd_rows
from eigenspace.report.page import Figure, Page, Table, percent
from eigenspace.report.phrases import driven_by, short
from eigenspace.report.rows import SCATTER_HEIGHT, row_captions
from eigenspace.report.survey import Survey
from eigenspace.report.variance import (
    VARIANCES,
    centring_and_divisor,
    enough_components,
    holding,
    scree_figure,
    variance_table,
)

# A column swamps the rest if it has most of the variance, and this many times that of the median other one.
# Petal length in Fisher's iris, where all are centimetres, has 5 times; Assault in USArrests has 79.
_SWAMPING = 25
# Control limits are loose where there are few rows for each component.
_ROWS_PER_COMPONENT = 3
_RULES = {
    "gavish-donoho": "Gavish and Donoho's threshold",
    "parallel": "Parallel analysis",
    "mle": "Minka's evidence",
}


class PCAAccount(Account):
    method = "PCA"
    finds_outliers = True

    def finding(self) -> list[str]:
        model, totals = self.model, self.model.cumulative_variance_ratio_
        if totals[-1] == 0:
            return ["The columns do not vary, so there is nothing to summarise."]
        is_chosen = model.n_components in _RULES
        count = len(totals) if is_chosen else enough_components(model)
        sentences = [f"{holding(model, count)} in {format_count(len(self.features), 'column')}."]
        if is_chosen:
            sentences.append(f"{_RULES[model.n_components]} chose that count.")
        return [*sentences, *self.meanings(), *self._swamping()]

    def meanings(self) -> list[str]:
        """What the leading components are made of."""
        return self.described(
            self.score_names, self.model.explained_variance_ratio_[:2], self.model.components_
        )

    def described(self, names: list[str], shares: NDArray[Any], weights: NDArray[Any]) -> list[str]:
        """For each share, a sentence on the columns that drive its row of `weights`."""
        if not self.named or self.image_shape or np.iscomplexobj(weights):
            return []
        parts = zip(names, shares, weights, strict=False)
        return [
            f"{name} ({percent(share)}) {driven_by(row, self.features)}."
            for name, share, row in parts
            if share > 0
        ]

    def facts(self, data: Stream | None) -> list[tuple[str, str]]:
        rows, columns, *rest = super().facts(data)
        holes = Holes.of(data.dataset) if data and data.dataset and self.model.missing == "impute" else None
        return [rows, columns, *([("Filled in", str(holes))] if holes else []), *rest]

    def settings(self) -> list[str]:
        centring, divisor = centring_and_divisor(self.model)
        whitening = ["whitened scores"] if self.model.whiten else []
        return [centring, self.scaling(), divisor, *whitening, f"solver {self.model.svd_solver_}"]

    def tables(self, most_rows: int, most_components: int) -> list[Table]:
        weights = self.model.components_[:most_components].T
        caption = (
            "Components have unit length. Multiplied by their standard deviations, they are the loadings."
        )
        components = self.profile(weights).tables("Components", caption, most_rows)
        return [variance_table(self.model, self.score_names, most_rows), *components]

    def figures(self, sample: Dataset, n_rows: int) -> list[Figure]:
        figures = [
            scree_figure(self.model),
            self.scores_figure(sample, n_rows),
        ]
        if self.image_shape:
            return figures
        if np.count_nonzero(self.model.explained_variance_ratio_) > 1:
            figures.append(self._biplot(sample, n_rows))
        return figures + self._column_figures()

    def survey(self, data: Stream, *, name_outliers: bool = False) -> Survey:
        if not self.model.cumulative_variance_ratio_[-1]:
            return super().survey(data)
        return survey_for(data, self._with_a_residual(data.n_rows), name_outliers)

    def page(self, survey: Survey) -> Page:
        page = super().page(survey)
        if not self.model.cumulative_variance_ratio_[-1]:
            return page
        pictures, numbers, *rest = page.sections
        numbers = replace(numbers, tables=[*numbers.tables, *self._share_tables()])
        page = replace(page, sections=[pictures, numbers, *rest])
        return with_odd_rows(page, survey)

    def attributes(self) -> list[str]:
        parts = ["variable_contributions_", "variable_cos2_"]
        spread = ["singular_values_", "noise_variance_", "mean_", "scale_"]
        return ["n_components_", "svd_solver_", *VARIANCES, *spread, "components_", "loadings_", *parts]

    def _with_a_residual(self, n_rows: int) -> Account:
        """This model or, if it keeps every component and so has no Q, one of the leading few."""
        model = self.model
        rank = np.count_nonzero(model.explained_variance_ratio_)
        if rank < 2 or model._result.remainder.share:
            return self
        count = max(min(enough_components(model), rank - 1, n_rows // _ROWS_PER_COMPONENT), 1)
        fewer = clone(model).set_params(n_components=count)
        fewer._keep(Solution(model._result.leading(count)), model.n_features_in_, model._names)
        account = PCAAccount(fewer)
        account.move = self.move
        return account

    def _biplot(self, sample: Dataset, n_rows: int) -> Figure:
        caption, marks = row_captions(replace(sample, id_column=None), n_rows)
        if len(self.features) > MOST_NAMED_COLUMNS:
            caption += f" Of {len(self.features):,} arrows, only the longest in each direction is drawn."
        return Figure(
            "Biplot: rows and columns together",
            "A row that lies far along an arrow is high in that column. Long arrows that point the same way "
            f"are correlated columns. Scores are in standard deviations.{caption}",
            partial(plot.biplot, self.model, self.model_input(sample), labels=marks["labels"]),
            height=SCATTER_HEIGHT,
        )

    def _column_figures(self) -> list[Figure]:
        model, height = self.model, profile_height(len(self.features))
        return [
            Figure(
                "Loadings: what the components are made of",
                "A loading is the correlation between a column and a component."
                if model.scale and model.center
                else "A loading is how far a column moves when a component rises by one standard deviation.",
                partial(plot.loadings, model),
                height,
            ),
            Figure(
                "Contributions: which columns build a component",
                "A component's parts add up to 100%. A column past the line gives more than an equal part.",
                partial(plot.contributions, model),
                height,
            ),
            Figure(
                "cos²: how well a column is shown",
                "The share of a column's variance that a component holds. Where the two add up to little, "
                "the pictures say little about that column.",
                partial(plot.cos2, model),
                height,
            ),
        ]

    def _share_tables(self) -> list[Table]:
        parts = self.model.variable_contributions_[:, :MOST_TABLE_COMPONENTS]
        held = self.model.variable_cos2_[:, :MOST_TABLE_COMPONENTS]
        return [
            *self.profile(parts).tables(
                "Contributions", "Each column's part in a component, in percent.", MOST_TABLE_ROWS, form=".2f"
            ),
            *self.profile(held).tables(
                "cos²",
                "The share of each column's variance that a component holds.",
                MOST_TABLE_ROWS,
                importance=parts,
            ),
        ]

    def _swamping(self) -> list[str]:
        """A warning of the column that the first component all but copies, as when its units are larger."""
        model = self.model
        if model.scale or len(self.features) < 2:
            return []
        # A column's share of all the variance is its share in the components, over its cos² with them.
        held = model.variable_contributions_ @ model.explained_variance_ratio_ / 100
        shares = held * reciprocal(model.variable_cos2_.sum(axis=1))
        top = int(shares.argmax())
        if shares[top] <= max(0.5, _SWAMPING * float(np.median(np.delete(shares, top)))):
            return []
        return [
            f"{short(self.features[top])} has most of the variance ({percent(shares[top])}) and "
            "swamps the other columns; if that is due to its units, pass `scale`."
        ]
