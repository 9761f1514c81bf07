"""How well new rows were predicted, added up batch by batch."""

from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eigenspace.io.dataset import Dataset
from eigenspace.io.labels import find_missing_labels
from eigenspace.io.messages import format_count, format_list, quote_name
from eigenspace.io.output import Output
from eigenspace.report.page import aligned, percent
from eigenspace.report.performance import Errors, merged, r2_text
from eigenspace.report.supervised import ResponseAccount


class Verdict(Protocol):
    def add(self, batch: Dataset, result: Output) -> None: ...

    def lines(self) -> list[str]: ...


class ClassVerdict:
    """The accuracy, where the data holds the label."""

    def __init__(self, classes: NDArray[Any]) -> None:
        self.classes = pa.array(classes.tolist())
        names = self.classes.cast(pa.string()).to_pylist()
        self.by_name = {name: place for place, name in enumerate(names)}
        self.by_value = {self._value(name): place for name, place in self.by_name.items()}
        self.n_rows = self.right = 0
        self.unseen: dict[str, None] = {}

    def add(self, batch: Dataset, result: Output) -> None:
        if batch.label_column is None:
            return
        labels, (*_, predicted) = (
            batch.passthrough_columns[batch.label_column],
            result.passthrough_columns.values(),
        )
        known = pa.array(~find_missing_labels(labels))
        labels = labels.cast(pa.string()).filter(known)
        names = labels.unique()
        places = np.array([*map(self._place, names.to_pylist())], np.intp)
        observed = places[pc.index_in(labels, names).to_numpy()]
        self.right += int((observed == pc.index_in(predicted.filter(known), self.classes).to_numpy()).sum())
        self.n_rows += len(observed)
        self.unseen |= dict.fromkeys(names.filter(places < 0).to_pylist())

    def lines(self) -> list[str]:
        if not self.n_rows:
            return []
        share, rows = percent(self.right / self.n_rows), format_count(self.n_rows, "row")
        lines = [f"accuracy {share} ({self.right:,} of {rows})"]
        if unseen := [*map(quote_name, self.unseen)]:
            lines.append(f"note: the model has no class {format_list(unseen)}, so those rows count as wrong")
        return lines

    def _place(self, name: str) -> int:
        return self.by_name.get(name, self.by_value.get(self._value(name), -1))

    @staticmethod
    def _value(name: str) -> object:
        """One file may write 1.0 or TRUE where another wrote 1 or true."""
        if name.lower() in ("true", "false"):
            return name.lower()
        for kind in (int, float):
            try:
                return kind(name)
            except ValueError:
                continue
        return name


class ResponseVerdict:
    """The error of each response that the data holds."""

    def __init__(self, account: ResponseAccount) -> None:
        self.account = account
        self.errors: list[Errors | None] = [None] * len(account.responses)

    def add(self, batch: Dataset, result: Output) -> None:
        if batch.responses is None:
            return
        for column, observed in enumerate(self.account.observed(batch.responses).values.T):
            if (known := np.isfinite(observed)).any():
                errors = Errors.of(observed[known, None], result.values[known, column, None])
                self.errors[column] = merged(self.errors[column], errors)

    def lines(self) -> list[str]:
        pairs = zip(self.account.responses, self.errors, strict=True)
        return [_line(name, errors) for name, errors in pairs if errors]


def _line(name: str, errors: Errors) -> str:
    rmse, bias = aligned(np.r_[errors.rmse, errors.bias], 4)
    rows = format_count(int(errors.weight), "row")
    return f"{quote_name(name)}: RMSEP {rmse}, bias {bias}, R² {r2_text(errors.r2[0])}, over {rows}"
