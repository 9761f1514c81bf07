"""What is said about a linear discriminant analysis."""

from functools import partial
from typing import Any

import numpy as np

from eigenspace import plot
from eigenspace.io.dataset import Dataset
from eigenspace.io.messages import format_count
from eigenspace.io.output import Output
from eigenspace.io.stream import Stream
from eigenspace.report.account import Account, carried_with
from eigenspace.report.page import SIGNIFICANT, Figure, Table, aligned, first_of, percent
from eigenspace.report.performance import Confusion, merged
from eigenspace.report.trial import Trial


class LDAAccount(Account):
    method = "LDA"

    def __init__(self, model: Any, trial: Trial | None = None) -> None:
        super().__init__(model)
        self.trial, self.classes = trial, [str(name) for name in model.classes_]
        self.label: str = (model.response_names_ or ["class"])[0]
        self.fitted: Confusion | None = None
        self.validated: Confusion | None = None

    def observe(self, batch: Dataset) -> None:
        if self.trial is None:
            return
        confusion = partial(Confusion.of, self.model.classes_, batch.get_labels(), weights=batch.weights)
        self.fitted = merged(self.fitted, confusion(self.applied("predict", batch)))
        if (held_out := self.trial.held_out(batch)) is not None:
            self.validated = merged(self.validated, confusion(held_out))

    def finding(self) -> list[str]:
        count, share = self.model.n_components_, percent(self.model.explained_variance_ratio_[0])
        separation = (
            f"The model separates {len(self.classes):,} classes with {format_count(count, 'discriminant')}"
        )
        separation += f", and LD1 holds {share} of the separation." if len(self.classes) > 2 else "."
        if self.fitted is None:
            return [separation]
        if self.validated is None:
            caveat = "That flatters the model; `cv=10` measures it on rows that it has not seen."
            return [
                f"{self.fitted.score()} of the training rows are classified correctly.",
                caveat,
                separation,
            ]
        return [
            f"Cross-validated accuracy is {self.validated.score()}.",
            f"On the training rows it is {percent(self.fitted.accuracy)}.",
            separation,
        ]

    def settings(self) -> list[str]:
        model = self.model._copy_as_fitted()
        shrinkage = f"shrinkage {model.shrinkage_:.3g}" if model.shrinkage_ else "no shrinkage"
        return [
            "priors from the classes' sizes" if model.priors is None else "priors as given",
            shrinkage
            + (" (chosen by OAS)" if model.shrinkage_ and model.shrinkage in ("auto", None) else ""),
            "covariance pooled with divisor n",
        ]

    def facts(self, data: Stream | None) -> list[tuple[str, str]]:
        return super().facts(data) + (self.trial.validation_facts() if self.trial else [])

    def tables(self, most_rows: int, most_components: int) -> list[Table]:
        model = self.model
        sizes = zip(self.classes[:most_rows], model.class_counts_, model.priors_, strict=False)
        classes = [[name, f"{size:,.10g}", f"{prior:.4f}"] for name, size, prior in sizes]
        eigenvalues = np.asarray(model.eigenvalues_[: min(most_rows, model.n_components_)])
        discriminants = {
            "": self.score_names,
            "Eigenvalue": aligned(eigenvalues),
            "Share of trace": [f"{share:.2%}" for share in model.explained_variance_ratio_],
        }
        tables = [
            Table("Classes", ["", "Rows", "Prior"], classes, first_of(len(classes), len(self.classes))),
            Table.of_columns("Discriminants", discriminants, first_of(len(eigenvalues), model.n_components_)),
            *self.profile(model.scalings_[:, :most_components]).tables(
                "Coefficients",
                "They give scores of unit variance within the classes.",
                most_rows,
                importance=model.loadings_,
                form=SIGNIFICANT,
            ),
        ]
        if self.validated:
            return [self.validated.table("Confusion (left out)", most_rows), *tables]
        return [self.fitted.table("Confusion (training)", most_rows), *tables] if self.fitted else tables

    def figures(self, sample: Dataset, n_rows: int) -> list[Figure]:
        title = "The discriminant plane" if self.model.n_components_ > 1 else "The discriminant axis"
        loadings = self.profile(self.loadings()).figure(
            "Loadings: what separates the classes",
            "A loading is the correlation between a column and a discriminant, within the classes.",
            partial(plot.loadings, self.model),
        )
        return [self.scores_figure(sample, n_rows, title), loadings]

    def attributes(self) -> list[str]:
        classes = ["classes_", "class_counts_", "priors_", "means_", "shrinkage_"]
        axes = ["n_components_", "eigenvalues_", "explained_variance_ratio_", "scalings_", "loadings_"]
        return [*classes, *axes, "coef_", "intercept_"]

    def results(self) -> dict[str, object]:
        results = super().results()
        for prefix, confusion in (("training_", self.fitted), ("cv_", self.validated)):
            if confusion:
                results[f"{prefix}accuracy"] = confusion.accuracy
                results[f"{prefix}confusion"] = confusion.counts
        return results | ({"n_splits": self.trial.folds.count} if self.trial and self.trial.folds else {})

    def usual_targets(self) -> dict[str, list[str]]:
        return {"label": self.model.response_names_ or []}

    def predictions(self, data: Dataset) -> Output:
        """The class, and the probability of each."""
        added = {f"predicted_{self.label}": self.applied("predict", data).tolist()}
        names = [f"probability_{name}" for name in self.classes]
        return Output(
            self.applied("predict_proba", data), names, carried_with(data.passthrough_columns, added)
        )
