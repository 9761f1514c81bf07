"""Shuffled folds that keep groups whole and share out classes."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn import model_selection

from eigenspace.core.backend import Array
from eigenspace.core.limits import check_memory
from eigenspace.io.messages import format_count

USUAL_FOLDS = 10


@dataclass(frozen=True)
class Folds:
    splitter: Any
    """A scikit-learn splitter, so that the folds can be made again in Python."""
    count: int
    groups: Array | None
    classes: Array | None

    @property
    def leaves_one_out(self) -> bool:
        return isinstance(self.splitter, model_selection.LeaveOneOut | model_selection.LeaveOneGroupOut)

    def splits(self, n_rows: int) -> Iterator[tuple[Array, Array]]:
        """The training rows and the test rows of each fold that has any."""
        splits = self.splitter.split(np.empty((n_rows, 0)), self.classes, self.groups)
        while True:
            with warnings.catch_warnings():
                # A class with fewer rows than there are folds is simply absent from some.
                warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
                split = next(splits, None)
            if split is None:
                return
            if len(split[1]):
                yield split


@contextmanager
def naming_fold(fold: int, folds: Folds) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"without fold {fold + 1} of {folds.count}, {error}") from None


def classes_in_one_group(classes: Array, groups: Array) -> Array:
    """The classes that no refit can know when it is tried on them."""
    names, firsts, keys = np.unique(classes, return_index=True, return_inverse=True)
    return np.delete(names, np.unique(keys[groups != groups[firsts][keys]]))


def group_numbers(names: Sequence[object]) -> Array:
    """A number for each distinct name, in order of appearance. A row with no name is a group by itself."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(object() if name is None else name, len(numbers)) for name in names])


def make_folds(
    cv: int | Literal["loo"] | None,
    n_rows: int,
    *,
    groups: Array | None = None,
    classes: Array | None = None,
    seed: int = 0,
) -> Folds:
    """Folds that keep `groups` whole and share out `classes` evenly. None asks for ten, or as many as fit."""
    units, unit = (n_rows, "row") if groups is None else (len(np.unique(groups)), "group")
    largest = units if classes is None else int(np.unique(classes, return_counts=True)[1].max())
    if units < 2:
        raise ValueError(f"cross-validation needs 2 {unit}s or more, and there is only 1")
    if (
        groups is not None
        and classes is not None
        and np.isin(classes, classes_in_one_group(classes, groups)).all()
    ):
        raise ValueError(
            "each class lies within one group, so a fold that leaves out a group has never seen its class "
            "and gets every row wrong; `groups` should mark replicates, with several groups in each class"
        )
    if cv == "loo" or cv == units or (cv is None and min(units - 1, largest) < USUAL_FOLDS):
        splitter = model_selection.LeaveOneOut() if groups is None else model_selection.LeaveOneGroupOut()
        return Folds(splitter, units, groups, classes)
    count = cv or USUAL_FOLDS
    for most, what in (
        (units, f"the {format_count(units, unit)}"),
        (largest, f"the {largest} rows of any class"),
    ):
        if count > most:
            raise ValueError(f'`cv={count}` asks for more folds than {what}; pass fewer, or `cv="loo"`')
    if groups is not None and classes is not None:
        # StratifiedGroupKFold holds a dense table of counts, and a temporary of the same size.
        n_classes = len(np.unique(classes))
        job = f"stratifying {units:,} groups by {n_classes:,} classes"
        check_memory(2 * 8 * units * n_classes, job, "use fewer `groups` or fewer classes")
    kind = "Stratified" * (classes is not None) + "Group" * (groups is not None) + "KFold"
    return Folds(
        getattr(model_selection, kind)(count, shuffle=True, random_state=seed), count, groups, classes
    )
