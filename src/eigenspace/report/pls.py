"""What is said about a PLS regression: what one needs to choose a calibration and to trust it."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eigenspace import plot
from eigenspace.io.dataset import Dataset
from eigenspace.io.messages import format_count
from eigenspace.io.stream import Stream
from eigenspace.report.calibration import ResponseFigures, WorstRows
from eigenspace.report.odd_rows import survey_for, with_odd_rows
from eigenspace.report.page import (
    SIGNIFICANT,
    Figure,
    Page,
    Table,
    aligned,
    brief,
    first_of,
    percent,
)
from eigenspace.report.performance import Errors, merged, r2_text
from eigenspace.report.phrases import short
from eigenspace.report.pictures import pixel_figure
from eigenspace.report.supervised import ResponseAccount
from eigenspace.report.survey import Survey
from eigenspace.report.trial import Trial


class PLSAccount(ResponseAccount):
    method = "PLS regression"
    finds_outliers = True

    def __init__(self, model: Any, trial: Trial | None = None, curve: NDArray[Any] | None = None) -> None:
        """`curve` is the cross-validated error by count of components, for a model without its own."""
        super().__init__(model)
        self.trial, self.curve = trial, getattr(model, "rmse_", curve)
        self.is_chosen = hasattr(model, "rmse_")
        self.fitted: Errors | None = None
        self.validated: Errors | None = None
        self.worst = WorstRows(self.responses)

    def observe(self, batch: Dataset) -> None:
        if self.trial is None or batch.responses is None:
            return
        observed, fitted = batch.responses.values, self.predictions(batch).values
        self.fitted = merged(self.fitted, Errors.of(observed, fitted, batch.weights))
        if (held_out := self.trial.held_out(batch)) is not None:
            self.validated = merged(self.validated, Errors.of(observed, held_out, batch.weights))
        self.worst.add(batch, observed, fitted if held_out is None else held_out)

    def finding(self) -> list[str]:
        model, count = self.model, self.model.n_components_
        components = format_count(count, "component")
        shares = [percent(sum(each)) for each in self._shares()]
        target = short(self.responses[0]) if len(self.responses) == 1 else "the responses"
        explained = f"{shares[0]} of the variance of X and {shares[1]} of that of {target}."
        if self.curve is None:
            caveat = "That is on the training rows; `cv=10` measures the error on rows left out."
            return [f"{components} {'explains' if count == 1 else 'explain'} {explained}", caveat]
        if len(self.responses) == 1:
            error = f"a cross-validated error (RMSECV) of {self.curve[count - 1, 0]:.4g}"
            error += f" and a Q² of {r2_text(self.validated.r2[0])}" if self.validated else ""
        elif self.validated:
            error = f"a cross-validated Q² from {_span(self.validated.r2)}"
        else:
            error = "the cross-validated errors below"
        sentences = [f"With {components}, the model predicts {target} with {error}."]
        if self.validated and (self.validated.r2 <= 0).any():
            sentences.append("A Q² below 0 is worse than always predicting the mean.")
        if self.is_chosen and len(self.curve) > 1:
            sentences.append(
                f"Of 1 to {len(self.curve)} components, cross-validation chose the fewest within one "
                "standard error of the best; `n_components` sets another count."
            )
        if count == len(self.curve) == getattr(model, "max_components", None):
            sentences.append("That is the most that was tried, so raise `max_components`.")
        return [*sentences, f"The model explains {explained}"]

    def settings(self) -> list[str]:
        return ["centred", self.scaling(), format_count(self.model.n_components_, "component")]

    def facts(self, data: Stream | None) -> list[tuple[str, str]]:
        return super().facts(data) + (self.trial.validation_facts() if self.trial else [])

    def tables(self, most_rows: int, most_components: int) -> list[Table]:
        model, shown = self.model, max(1, most_components - 2)
        values = np.c_[model.vip_, model.coef_[:shown].T]
        which = _which(shown, len(self.responses))
        caption = f"VIP, then the coefficient for {which}, in the data's own units."
        columns = self.profile(values, ["VIP", *self.responses]).tables(
            "Columns", caption, most_rows, importance=values[:, :1], form=SIGNIFICANT
        )
        return [self._errors_table(most_rows), self._components_table(most_rows, shown), *columns]

    def figures(self, sample: Dataset, n_rows: int) -> list[Figure]:
        if sample.label_column is None and sample.responses:
            name, shades = self.responses[0], pa.chunked_array([sample.responses.values[:, 0]])
            sample = replace(
                sample, label_column=name, passthrough_columns=sample.passthrough_columns | {name: shades}
            )
        return [
            self.scores_figure(sample, n_rows),
            self.profile(self.model.vip_[:, None], ["VIP"]).figure(
                "VIP: which columns the model relies on",
                "Variable importance in projection. Its squares average 1, so a column above 1 "
                "counts for more than most.",
                partial(plot.vip, self.model),
            ),
        ]

    def pictures(self) -> list[Figure]:
        """Under scaling, the pixels that hardly vary take the largest weights, so the loadings show more."""
        if not self.image_shape:
            return []
        caption = "How far each pixel moves with a score."
        loadings = pixel_figure("Loadings", caption, self.loadings(), self.score_names, self.image_shape)
        return [*super().pictures(), loadings]

    def survey(self, data: Stream, *, name_outliers: bool = False) -> Survey:
        return survey_for(data, self, name_outliers)

    def page(self, survey: Survey) -> Page:
        page = super().page(survey)
        pictures, numbers, *rest = page.sections
        sections = [replace(pictures, title="Inside the model"), numbers, *rest]
        if self.trial and self.fitted:
            errors, *others = numbers.tables
            worst = self.worst.table(self.validated or self.fitted, is_held_out=self.validated is not None)
            sections[1] = replace(numbers, tables=[errors, worst, *others])
            sections[:0] = ResponseFigures(self, self.trial, self.fitted, self.curve, survey).sections()
        return with_odd_rows(replace(page, sections=sections), survey)

    def attributes(self) -> list[str]:
        shares = ["x_explained_variance_ratio_", "y_explained_variance_ratio_"]
        axes = ["x_weights_", "x_loadings_", "y_loadings_", "x_rotations_"]
        return ["n_components_", "coef_", "intercept_", "vip_", *shares, "rmse_calibration_", *axes]

    def results(self) -> dict[str, object]:
        results = super().results()
        if self.fitted:
            results["r2_calibration"] = self.fitted.r2
        if self.curve is not None:
            folds = self.trial and self.trial.folds
            results |= {"rmse": self.curve, "n_splits": folds.count if folds else self.model.n_splits_}
        if errors := self.validated:
            results |= {"cv_rmse": errors.rmse, "cv_r2": errors.r2, "cv_bias": errors.bias}
        return results

    def loadings(self) -> NDArray[Any]:
        return np.asarray(self.model.x_loadings_)

    def _shares(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.model.x_explained_variance_ratio_, self.model.y_explained_variance_ratio_

    def _errors_table(self, most_rows: int) -> Table:
        columns = {"": self.responses[:most_rows], "RMSEC": brief(self.model.rmse_calibration_)}
        caption = "RMSEC is the root mean square error on the training rows"
        if self.fitted:
            columns["R²"] = [*map(r2_text, self.fitted.r2)]
        if self.curve is not None:
            columns["RMSECV"] = brief(self.curve[self.model.n_components_ - 1])
            caption += ", and RMSECV that on rows left out"
        if errors := self.validated:
            columns |= {"Q²": [*map(r2_text, errors.r2)], "Bias": brief(errors.bias, 2)}
            caption += ", as are Q² and the bias (predicted less observed)"
        columns["Intercept"] = brief(np.atleast_1d(self.model.intercept_), 5)
        caption = f"{caption}. {first_of(len(columns['']), len(self.responses))}"
        return Table.of_columns("Errors", columns, caption)

    def _components_table(self, most_rows: int, most_responses: int) -> Table:
        """One row per count of components: those of the model, and any more that cross-validation tried."""
        count = self.model.n_components_
        total = count if self.curve is None else len(self.curve)
        length = min(total, max(most_rows, count + 2))
        header, columns = [""], [[f"{n}{' (kept)' * (n == count)}" for n in range(1, length + 1)]]
        if self.curve is not None:
            header += self.responses[:most_responses] if len(self.responses) > 1 else ["RMSECV"]
            columns += [aligned(errors, 4) for errors in self.curve.T[:most_responses]]
        columns += [[f"{share:.2%}" for share in np.cumsum(each)] + [""] * total for each in self._shares()]
        caption = "The shares of variance are cumulative."
        if self.curve is not None and len(self.responses) > 1:
            caption = f"RMSECV for {_which(most_responses, len(self.responses))}. {caption}"
        caption = f"{caption} {first_of(length, total)}".strip()
        return Table("Components", [*header, "X var.", "Y var."], list(zip(*columns, strict=False)), caption)


def _span(values: NDArray[Any]) -> str:
    return f"{r2_text(np.fmin.reduce(values))} to {r2_text(np.fmax.reduce(values))}"


def _which(shown: int, total: int) -> str:
    return "each response" if total <= shown else f"the first {shown} of {total:,} responses"
