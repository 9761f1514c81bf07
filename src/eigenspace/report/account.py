"""What every kind of model must be able to say about itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eigenspace import plot
from eigenspace.core.backend import as_numpy
from eigenspace.estimators.inputs import Named
from eigenspace.io.dataset import Dataset
from eigenspace.io.images.pixel_names import parse_image_shape
from eigenspace.io.messages import format_count
from eigenspace.io.names import deduplicate_names, generate_names
from eigenspace.io.output import Output
from eigenspace.io.stream import Stream
from eigenspace.plot.naming import column_names, score_prefix
from eigenspace.report.columns import Profile
from eigenspace.report.layout import list_exclusion_facts
from eigenspace.report.page import Figure, Page, Section, Table
from eigenspace.report.phrases import some_names
from eigenspace.report.pictures import component_pictures
from eigenspace.report.rows import SCATTER_HEIGHT, row_captions
from eigenspace.report.survey import Survey

if TYPE_CHECKING:
    from eigenspace.report.trial import Trial

MOST_TABLE_ROWS, MOST_TABLE_COMPONENTS = 25, 6


class Account:
    """One model in words, tables and figures, for the summary, `--json`, `show` and the report alike.

    As it stands it describes any linear model that has `loadings_`.
    Subclasses say what is particular to their method.
    """

    method = ""
    """What titles call the method. By default, the name of the estimator."""
    trial: Trial | None = None
    """If there is one, the account must `observe` the training rows before it says anything."""
    finds_outliers = False
    """Whether its `survey` holds the training rows against control limits."""
    move: Callable[[Any], Any] | None = None
    """Copies rows to the device on which the model is `applied`."""

    def __init__(self, model: Any) -> None:
        self.model, self.method = model, self.method or type(model).__name__
        self.features = column_names(model)
        self.named = hasattr(model, "feature_names_in_")
        self.image_shape = parse_image_shape(self.features)
        self.score_names = generate_names(score_prefix(model), len(model.get_feature_names_out()))

    def finding(self) -> list[str]:
        """The result in a few plain sentences."""
        scores, columns = (
            format_count(len(self.score_names), "score"),
            format_count(len(self.features), "column"),
        )
        return [f"The model makes {scores} from {columns}."]

    def settings(self) -> list[str]:
        """The choices that shaped the result, as short phrases."""
        return [f"{name} {value}" for name, value in self.model.get_params().items()]

    def tables(self, most_rows: int, most_components: int) -> list[Table]:
        return self.profile(self.loadings()[:, :most_components]).tables("Loadings", "", most_rows)

    def figures(self, sample: Dataset, n_rows: int) -> list[Figure]:
        """The report's figures, drawn from a `sample` of the `n_rows` that were fitted."""
        return [self.scores_figure(sample, n_rows)]

    def attributes(self) -> list[str]:
        """The model's attributes that `--json` prints."""
        return ["n_components_", "loadings_"]

    def results(self) -> dict[str, object]:
        """What `--json` prints."""
        return {name.removesuffix("_"): getattr(self.model, name) for name in self.attributes()}

    def loadings(self) -> NDArray[Any]:
        """One row per column of the data, and one column per score."""
        return np.asarray(self.model.loadings_)

    def loadings_output(self) -> Output:
        return Output(self.loadings(), self.score_names, {"column": pa.chunked_array([self.features])})

    def transformed(self, data: Dataset) -> NDArray[Any]:
        return self.applied("transform", data)

    def scores(self, data: Dataset) -> Output:
        list_name = "scores" if data.is_list_column else None
        return Output(self.transformed(data), self.score_names, data.passthrough_columns, list_name)

    def rebuilt(self, scores: Dataset) -> Output:
        """The rows that these scores stand for, under a model that has an inverse."""
        rows = as_numpy(self.model.inverse_transform(self.moved(scores).values))
        return Output(rows.reshape(scores.n_rows, -1), self.features, scores.passthrough_columns)

    def applied(self, method: str, data: Dataset) -> NDArray[Any]:
        """What this method of the model gives for the rows."""
        return as_numpy(getattr(self.model, method)(self.model_input(self.moved(data))))

    def moved(self, data: Dataset) -> Dataset:
        return replace(data, values=self.move(data.values)) if self.move else data

    def observe(self, batch: Dataset) -> None:
        """Add a batch of the training rows to the `trial`."""

    def survey(self, data: Stream, *, name_outliers: bool = False) -> Survey:
        """A collector of what the report needs. Add every batch to it, and then give it to `page`."""
        return Survey(data)

    def usual_targets(self) -> dict[str, list[str]]:
        """The columns that held the "label" or the "y" of the training rows."""
        return {}

    def model_input(self, data: Dataset) -> Any:
        """The values of `data`, whose columns are in the model's order, under the names that it knows."""
        return Named(data.values, self.features) if self.named else data.values

    def title(self, data: Stream | None) -> str:
        return self.method if data is None else f"{self.method} of {data.schema.source}"

    def facts(self, data: Stream | None) -> list[tuple[str, str]]:
        """What went in and how it was treated."""
        used = f"{len(self.features):,}"
        if self.image_shape:
            used += f": {' × '.join(map(str, self.image_shape))} pixels"
        elif self.named:
            used += f": {some_names(self.features)}"
        facts = [("Rows", f"{self.model.n_samples_ if data is None else data.n_rows:,}"), ("Columns", used)]
        if data is not None:
            facts += list_exclusion_facts(data.schema, data.excluded_rows)
        facts.append(("Settings", ", ".join(self.settings())))
        return facts + [("Note", note) for note in (data.warnings if data else ())]

    def page(self, survey: Survey) -> Page:
        data = survey.data
        sections = [
            Section(
                "In pictures",
                figures=self.arranged(self.pictures(), self.figures(survey.sample, data.n_rows)),
            ),
            Section("In numbers", tables=self.tables(MOST_TABLE_ROWS, MOST_TABLE_COMPONENTS)),
            Section("Data and method", facts=self.facts(data)),
        ]
        return Page(self.title(data), self.finding(), sections)

    def arranged(self, pictures: list[Figure], figures: list[Figure]) -> list[Figure]:
        """The two kinds in the order of the page."""
        return [*pictures, *figures]

    def pictures(self) -> list[Figure]:
        """The components as images, if the rows are images."""
        return component_pictures(self.model, self.image_shape, self.score_names) if self.image_shape else []

    def profile(self, values: NDArray[Any], header: Sequence[str] = ()) -> Profile:
        """`values` has a row for each column of the data and, by default, a column for each score."""
        return Profile(values, self.features, header or self.score_names)

    def scaling(self) -> str:
        return "scaled to unit variance" if self.model.scale else "not scaled"

    def scores_figure(
        self, sample: Dataset, n_rows: int, title: str = "Scores: where the rows lie"
    ) -> Figure:
        caption, marks = row_captions(sample, n_rows)
        return Figure(
            title,
            f"Each point is a row. Rows that lie close together are alike in these directions.{caption}",
            partial(plot.scores, self.model, self.model_input(sample), **marks),
            height=SCATTER_HEIGHT,
        )


def carried_with(
    carried: Mapping[str, pa.ChunkedArray], added: Mapping[str, Any]
) -> dict[str, pa.ChunkedArray]:
    """The user's columns, then columns of results that are not numbers, renamed where they clash."""
    columns = [*carried.values(), *(pa.chunked_array([column]) for column in added.values())]
    return dict(zip(deduplicate_names([*carried, *added]), columns, strict=True))
