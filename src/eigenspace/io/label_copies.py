"""Detection of a feature that is the label under another coding, and would make a classifier look perfect."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eigenspace.io.dataset import Dataset
from eigenspace.io.images.pixel_names import parse_image_shape
from eigenspace.io.labels import encode_labels
from eigenspace.io.messages import quote_name

# Nearly every column varies within a class in this many rows, which spares a test of the others.
_SCREENED_ROWS = 256
_MAX_CHANCE = 0.05


@dataclass(frozen=True)
class ClassConstants:
    """The features that are constant within each class, and their values."""

    indices: NDArray[np.intp]
    values: dict[object, NDArray[Any]]

    @classmethod
    def find(cls, batch: Dataset, is_screening: bool = False) -> Self:
        assert batch.label_column is not None
        if not isinstance(batch.values, np.ndarray):
            return cls(np.empty(0, np.intp), {})
        indices = np.arange(len(batch.features))
        if batch.n_rows > _SCREENED_ROWS and not is_screening:
            indices = cls.find(batch.take(range(_SCREENED_ROWS)), is_screening=True).indices
            if not len(indices):
                return cls(indices, {})
        classes, class_indices = encode_labels(batch.passthrough_columns[batch.label_column])
        values = batch.values[:, indices]
        first_values = values[np.unique(class_indices, return_index=True)[1]]
        is_constant = (values == first_values[class_indices]).all(axis=0)
        return cls(
            indices[is_constant], dict(zip(classes.tolist(), first_values[:, is_constant], strict=True))
        )

    def merge(self, other: ClassConstants) -> ClassConstants:
        indices, ours, theirs = np.intersect1d(self.indices, other.indices, return_indices=True)
        values = {label: row[ours] for label, row in self.values.items()}
        is_constant = np.ones(len(indices), bool)
        for label, row in other.values.items():
            is_constant &= values.setdefault(label, row[theirs]) == row[theirs]
        return ClassConstants(
            indices[is_constant], {label: row[is_constant] for label, row in values.items()}
        )

    def check_no_copy(self, schema: Dataset, n_rows: int, allowed_names: Collection[str]) -> None:
        """Raise if a feature has one value per class and no two are equal, unless chance explains that."""
        n_classes = len(self.values)
        chance = len(schema.features) * 0.5 ** (n_rows - n_classes)
        if n_classes < 2 or chance > _MAX_CHANCE or parse_image_shape(schema.features):
            return
        for index, values in zip(self.indices, np.array([*self.values.values()]).T, strict=True):
            if len(np.unique(values)) == n_classes and (name := schema.features[index]) not in allowed_names:
                raise ValueError(
                    f"column {quote_name(name)} of {schema.source} is a copy of the label "
                    f"{quote_name(str(schema.label_column))}, with one value for each class; "
                    "leave it out with `exclude`, or name it in `columns` if it is a measurement"
                )
