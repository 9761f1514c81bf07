"""What is said about a PCA whose loadings are turned by varimax."""

from dataclasses import replace
from functools import partial
from typing import Any

from eigenspace import plot
from eigenspace.io.dataset import Dataset
from eigenspace.io.names import generate_names
from eigenspace.io.output import Output
from eigenspace.report.page import SIGNIFICANT, Figure, Table
from eigenspace.report.pca import PCAAccount

_MOST_DESCRIBED = 4


class VarimaxAccount(PCAAccount):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.turned = model.varimax()
        self.turned_names = generate_names("RC", model.n_components_)
        self.shares = model.explained_variance_ratio_ @ self.turned.rotation**2

    def meanings(self) -> list[str]:
        sentences = self.described(self.turned_names, self.shares[:_MOST_DESCRIBED], self.turned.loadings.T)
        if sentences:
            sentences[0] = f"After varimax, {sentences[0]}"
        if self.model.n_components is None:
            sentences.append("Varimax turned every component; `n_components` limits it to those that matter.")
        return sentences

    def settings(self) -> list[str]:
        return [*super().settings(), "varimax with Kaiser's normalisation"]

    def tables(self, most_rows: int, most_components: int) -> list[Table]:
        tables = self.profile(self.turned.loadings[:, :most_components], self.turned_names).tables(
            "Varimax loadings",
            "The last row is each turned component's share of the variance. Scores are not turned.",
            most_rows,
            importance=abs(self.turned.loadings).max(axis=1, keepdims=True),
            form="z.4f" if self.model.scale else SIGNIFICANT,
        )
        shares = ["Share", *(f"{share:.2%}" for share in self.shares[:most_components])]
        with_shares = [replace(table, rows=[*table.rows, shares]) for table in tables]
        return super().tables(most_rows, most_components) + with_shares

    def figures(self, sample: Dataset, n_rows: int) -> list[Figure]:
        count = min(self.model.n_components_, _MOST_DESCRIBED)
        turned = self.profile(self.turned.loadings, self.turned_names).figure(
            "Varimax loadings",
            "The components, turned so that each has a few large loadings and is easier to name.",
            partial(plot.varimax_loadings, self.model, n_components=count),
            n_bars=count,
        )
        return [*super().figures(sample, n_rows), turned]

    def results(self) -> dict[str, object]:
        turned = self.turned._asdict() | {"explained_variance_ratio": self.shares}
        return super().results() | {"varimax": turned}

    def loadings_output(self) -> Output:
        return replace(super().loadings_output(), values=self.turned.loadings, names=self.turned_names)
