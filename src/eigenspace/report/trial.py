"""How a classifier or a regression is tried on its training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from eigenspace.estimators.folds import Folds, classes_in_one_group
from eigenspace.io.dataset import Dataset
from eigenspace.io.messages import format_count, format_list, quote_name

if TYPE_CHECKING:
    from eigenspace.estimators.held_out import HeldOut


@dataclass(frozen=True)
class Trial:
    """The model itself predicts every row. With `folds`, so does a refit that did not see the row."""

    refits: HeldOut | None = None
    folds: Folds | None = None
    grouped_by: str | None = None
    class_names: Sequence[object] = ()
    """Of the classes that the folds know by number."""

    def held_out(self, rows: Dataset, places: NDArray[np.intp] | None = None) -> NDArray[Any] | None:
        """The refits' predictions for a batch, or for the training rows at `places`."""
        places = rows.start + np.arange(rows.n_rows) if places is None else places
        return None if self.refits is None else self.refits(rows.values, places)

    def validation_facts(self) -> list[tuple[str, str]]:
        if (folds := self.folds) is None:
            return []
        unit = "row" if folds.groups is None else "group"
        if folds.leaves_one_out:
            text = f"leaves out each of {format_count(folds.count, unit)} in turn"
        else:
            text = f"{folds.count} folds, shuffled with seed {folds.splitter.random_state}"
            text += "" if folds.classes is None else ", stratified by class"
        whole = "" if folds.groups is None else f"; rows with the same {self.grouped_by} stay together"
        facts = [("Validation", text + whole)]
        if folds.groups is not None and folds.classes is not None:
            lone = [
                quote_name(str(self.class_names[i]))
                for i in classes_in_one_group(folds.classes, folds.groups)
            ]
            if lone:
                why = "as each such class lies within one group"
                facts.append(("Note", f"rows of {format_list(lone, max_items=5)} are always missed, {why}"))
        return facts
