"""What is said about CCA and PLS-SVD, which pair directions in two sets of columns."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eigenspace import plot
from eigenspace.core.backend import as_numpy
from eigenspace.estimators.inputs import Named
from eigenspace.io.dataset import Dataset
from eigenspace.io.messages import format_count
from eigenspace.io.names import generate_names
from eigenspace.io.output import Output
from eigenspace.methods.cca import Significance
from eigenspace.plot.naming import score_prefix
from eigenspace.report.columns import Profile
from eigenspace.report.page import Figure, Table, aligned, first_of
from eigenspace.report.phrases import driven_by
from eigenspace.report.rows import SCATTER_HEIGHT, row_captions
from eigenspace.report.supervised import ResponseAccount

_LEVEL = 0.05


class TwoViewAccount(ResponseAccount, ABC):
    quantity: ClassVar[str]
    """What the numbers in `profiles` are called."""
    meaning: ClassVar[str]
    """A sentence that explains them."""

    @abstractmethod
    def profiles(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The `quantity` of each column of X, and of each response, in each pair."""

    @property
    def partner_names(self) -> list[str]:
        """The names of the responses' scores."""
        return generate_names(score_prefix(self.model, "y"), len(self.score_names))

    def scores(self, data: Dataset) -> Output:
        if data.responses is None:
            return super().scores(data)
        scores = self.model.transform(self.model_input(self.moved(data)), self._y_input(data.responses))
        pair = [*map(as_numpy, scores)]
        return Output(np.hstack(pair), self.score_names + self.partner_names, data.passthrough_columns)

    def loadings_output(self) -> Output:
        views = ["x"] * len(self.features) + ["y"] * len(self.responses)
        carried = {"column": self.features + self.responses, "view": views}
        names = generate_names("pair", len(self.score_names))
        return Output(
            np.vstack(self.profiles()), names, {k: pa.chunked_array([v]) for k, v in carried.items()}
        )

    def profile_tables(self, most_rows: int, most_components: int) -> list[Table]:
        x, y = (replace(each, values=each.values[:, :most_components]) for each in self._by_view().values())
        return [
            *x.tables(f"{self.quantity}s of X", "", most_rows),
            *y.tables(f"{self.quantity}s of Y", self.meaning, most_rows),
        ]

    def figures(self, sample: Dataset, n_rows: int) -> list[Figure]:
        assert sample.responses is not None
        caption, marks = row_captions(sample, n_rows)
        X, Y = self.model_input(sample), self._y_input(sample.responses)
        pairs = [
            Figure(
                f"Pair {pair + 1}: V{pair + 1} against U{pair + 1}",
                f"Each point is a row. U is made of the columns of X, and V of the responses.{caption}",
                partial(plot.paired_variates, self.model, X, Y, pair=pair, **marks),
                height=SCATTER_HEIGHT,
            )
            for pair in range(min(2, len(self.score_names)))
        ]
        return pairs + [
            profile.figure(
                f"{self.quantity}s of {view.upper()}",
                self.meaning,
                partial(plot.loadings, self.model, view=view),
            )
            for view, profile in self._by_view().items()
        ]

    def _by_view(self) -> dict[Literal["x", "y"], Profile]:
        x, y = self.profiles()
        return {"x": self.profile(x), "y": Profile(y, self.responses, self.partner_names)}

    def pictures(self) -> list[Figure]:
        """Where the profiles are the weights themselves, `figures` has drawn these already."""
        return [] if self.quantity == "Weight" else super().pictures()

    def _y_input(self, responses: Dataset) -> Named:
        return Named(self.observed(responses).values, self.model.response_names_)

    def _first_pair(self) -> list[str]:
        if not self.named or self.image_shape:
            return []
        x, y = (profile[:, 0] for profile in self.profiles())
        return [f"In the first pair, U1 {driven_by(x, self.features)}; V1 {driven_by(y, self.responses)}."]

    def _sizes(self) -> str:
        columns = format_count(len(self.features), "column")
        return f"{columns} and {format_count(len(self.responses), 'response')}"


class CCAAccount(TwoViewAccount):
    method = "CCA"
    quantity = "Loading"
    meaning = "A loading is the correlation between a column and a variate of its own set."

    @cached_property
    def _significance(self) -> Significance | str:
        """The tests, or a sentence that says why there are none. Applying the model never needs them."""
        if self.model._copy_as_fitted().shrinkage:
            return "With `shrinkage` there are no tests of significance."
        try:
            return self.model.significance()
        except ValueError as error:
            return f"There are no tests of significance. {error}."

    def finding(self) -> list[str]:
        first = self.model.canonical_correlations_[0]
        sentences = [
            f"The first canonical correlation between {self._sizes()} is {first:.4f}.",
            *self._first_pair(),
        ]
        if isinstance(tests := self._significance, str):
            return [*sentences, tests]
        # The tests go in steps, and stop at the first that fails.
        count = int(np.cumprod(tests.p_value < _LEVEL).sum())
        verb = "is" if count == 1 else "are"
        pairs = format_count(len(tests.p_value), "pair")
        return [*sentences, f"Of {pairs}, {count or 'none'} {verb} significant at the {_LEVEL:.0%} level."]

    def settings(self) -> list[str]:
        model = self.model._copy_as_fitted()
        shrinkage = f"shrinkage {model.shrinkage:g}" if model.shrinkage else "no shrinkage"
        return ["centred", shrinkage, "variates of unit variance"]

    def profiles(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.model.x_loadings_, self.model.y_loadings_

    def tables(self, most_rows: int, most_components: int) -> list[Table]:
        correlations = self.model.canonical_correlations_[:most_rows]
        columns = {
            "": generate_names("", len(correlations)),
            "Correlation": [f"{r:.4f}" for r in correlations],
        }
        caption = first_of(len(correlations), self.model.n_components_)
        if isinstance(tests := self._significance, Significance):
            columns |= {
                "Wilks' Λ": [f"{value:.4f}" for value in tests.wilks_lambda],
                "F": [f"{value:.4g}" for value in tests.f],
                "df1": [f"{value:g}" for value in tests.df1],
                "df2": [f"{value:.5g}" for value in tests.df2],
                "p": [f"{value:.3g}" if value >= 1e-16 else "<1e-16" for value in tests.p_value],
            }
            caption += " Each row tests that this correlation and the later ones are 0, by Rao's F."
        table = Table.of_columns("Pairs", columns, caption)
        return [table, *self.profile_tables(most_rows, most_components)]

    def attributes(self) -> list[str]:
        profiles = ["x_weights_", "y_weights_", "x_loadings_", "y_loadings_"]
        return ["n_components_", "canonical_correlations_", *profiles]

    def results(self) -> dict[str, object]:
        if isinstance(tests := self._significance, str):
            return super().results() | {"significance_note": tests}
        return super().results() | {"significance": tests._asdict()}


class PLSSVDAccount(TwoViewAccount):
    method = "PLS-SVD"
    quantity = "Weight"
    meaning = "The weights of a pair have unit length in each set."

    def finding(self) -> list[str]:
        largest = self.model.covariances_[0]
        return [
            f"The first pair of directions in {self._sizes()} has a covariance of {largest:.5g}.",
            *self._first_pair(),
        ]

    def settings(self) -> list[str]:
        return ["centred", self.scaling()]

    def profiles(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.model.x_weights_, self.model.y_weights_

    def tables(self, most_rows: int, most_components: int) -> list[Table]:
        covariances = aligned(self.model.covariances_[:most_rows])
        rows = [[str(number), value] for number, value in enumerate(covariances, start=1)]
        table = Table("Pairs", ["", "Covariance"], rows, first_of(len(rows), self.model.n_components_))
        return [table, *self.profile_tables(most_rows, most_components)]

    def attributes(self) -> list[str]:
        return ["n_components_", "covariances_", "x_weights_", "y_weights_"]
