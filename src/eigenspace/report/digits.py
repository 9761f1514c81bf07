"""The demo: scikit-learn's handwritten digits, and a PCA report that shows them as pictures."""

from functools import partial

import numpy as np
import pyarrow as pa
from sklearn.datasets import load_digits

from eigenspace import plot
from eigenspace.io.dataset import Dataset
from eigenspace.io.stream import Stream
from eigenspace.report.page import Figure
from eigenspace.report.pca import PCAAccount

_SHAPE = (8, 8)
_CREDIT = (
    "Optical Recognition of Handwritten Digits, by E. Alpaydin and C. Kaynak, from the UCI Machine Learning "
    "Repository, as shipped with scikit-learn"
)


def read_digits() -> Dataset:
    digits = load_digits()
    return Dataset(
        "handwritten digits",
        digits.data,
        list(digits.feature_names),
        passthrough_columns={"digit": pa.chunked_array([digits.target])},
        label_column="digit",
    )


class DigitsAccount(PCAAccount):
    def finding(self) -> list[str]:
        return [
            super().finding()[0],
            "Each row is a handwritten digit of 8 × 8 pixels, and ten components make most of them legible.",
        ]

    def facts(self, data: Stream | None) -> list[tuple[str, str]]:
        return [*super().facts(data), ("Data", _CREDIT)]

    def figures(self, sample: Dataset, n_rows: int) -> list[Figure]:
        scree, scores = super().figures(sample, n_rows)
        _, one_of_each = np.unique(sample.passthrough_columns["digit"].to_numpy(), return_index=True)
        examples = self.model_input(sample.take(one_of_each))
        return [
            Figure(
                "Digits rebuilt from a few components",
                "Each row uses more components than the one above it. The originals have 64 numbers each.",
                partial(plot.reconstructions, self.model, examples, _SHAPE),
                height=3.0,
            ),
            scree,
            scores,
        ]
