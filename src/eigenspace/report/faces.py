"""What is said about eigenfaces, and about a recogniser."""

from functools import partial
from typing import Any

from eigenspace.io.dataset import Dataset
from eigenspace.io.images.pixel_names import generate_pixel_names
from eigenspace.io.messages import format_count
from eigenspace.io.names import generate_names, make_natural_key
from eigenspace.io.stream import Stream
from eigenspace.plot import faces
from eigenspace.plot.images import montage, montage_height
from eigenspace.report.account import Account
from eigenspace.report.page import Figure, Table
from eigenspace.report.phrases import some_names
from eigenspace.report.variance import (
    enough_components,
    holding,
    keeping,
    variance_table,
)

_MOST_TILES, _PER_ROW = 64, 8
_EIGENFACES = 23


class EigenfacesAccount(Account):
    method = "Eigenfaces"

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.basis, self.shape = getattr(model, "basis_", model), model.image_shape_
        self.features, self.named = generate_pixel_names(self.shape), True

    def finding(self) -> list[str]:
        held = holding(self.basis, enough_components(self.basis), "eigenface")
        return [f"{held} in {format_count(self.model.n_samples_, 'image')}."]

    def settings(self) -> list[str]:
        return [format_count(self.basis.n_components_, "eigenface")]

    def facts(self, data: Stream | None) -> list[tuple[str, str]]:
        form = f"{self.shape[0]} × {self.shape[1]} pixels, in {'colour' if len(self.shape) == 3 else 'grey'}"
        _, _, *rest = super().facts(data)
        return [("Images", f"{self.model.n_samples_:,} of {form}"), *rest]

    def tables(self, most_rows: int, most_components: int) -> list[Table]:
        return [variance_table(self.basis, generate_names("PC", self.basis.n_components_), most_rows)]

    def pictures(self) -> list[Figure]:
        return []

    def figures(self, sample: Dataset, n_rows: int) -> list[Figure]:
        return [
            *self._montages(sample),
            Figure(
                "The mean face and the leading eigenfaces",
                "Every image is the mean plus a mix of eigenfaces. Light adds and dark takes away. "
                "Each is marked with its share of the variance.",
                partial(faces.eigenfaces, self.basis, most=_EIGENFACES),
                montage_height(self.shape, min(self.basis.n_components_, _EIGENFACES) + 1, 6),
            ),
            Figure(
                "The spectrum",
                keeping(self.basis, "eigenface"),
                partial(faces.face_spectrum, self.basis),
            ),
        ]

    def attributes(self) -> list[str]:
        return ["image_shape_", "n_components_", "explained_variance_ratio_", "cumulative_variance_ratio_"]

    def model_input(self, data: Dataset) -> Any:
        return data.values.reshape(-1, *self.shape)

    def _montages(self, sample: Dataset) -> list[Figure]:
        images, labels = self.model_input(sample), sample.get_column_values(sample.label_column)

        def figure(title: str, caption: str, rows: list[int], titles: list[object]) -> Figure:
            if len(rows) > _MOST_TILES:
                caption += f" These are the first {_MOST_TILES}."
            tiles = images[rows[:_MOST_TILES]]
            height = montage_height(self.shape, len(tiles), _PER_ROW, lines=bool(titles))
            return Figure(
                title, caption, partial(montage, tiles, titles[:_MOST_TILES], per_row=_PER_ROW), height
            )

        if labels is None:
            return [figure("The images", "As the model saw them.", list(range(len(images))), [])]
        people = list(dict.fromkeys(labels))
        firsts = [*map(labels.index, people[: _MOST_TILES + 1])]
        of_first = [row for row, label in enumerate(labels) if label == people[0]]
        caption = f"Person {people[0]}. What changes here, such as the light, does not say who it is."
        return [
            figure("The people", "One image of each.", firsts, people),
            *[figure("One person", caption, of_first, [])] * (len(of_first) > 1),
        ]


class RecognizerAccount(EigenfacesAccount):
    method = "Face recogniser"

    def finding(self) -> list[str]:
        return [f"The model knows {len(self.model.classes_):,} people.", *super().finding()]

    def settings(self) -> list[str]:
        lighting = ["lighting taken out"] * self.model.lighting
        return [f"method {self.model.method}", *lighting, *super().settings()]

    def facts(self, data: Stream | None) -> list[tuple[str, str]]:
        images, *rest = super().facts(data)
        people = sorted(map(str, self.model.classes_), key=make_natural_key)
        return [images, ("People", some_names(people)), *rest]

    def results(self) -> dict[str, object]:
        return {"classes": self.model.classes_, **EigenfacesAccount(self.basis).results()}
