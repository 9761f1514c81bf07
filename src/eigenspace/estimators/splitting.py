"""The `cv` parameter as Folds."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn import model_selection

from eigenspace.core.backend import Array
from eigenspace.core.folds import Folds
from eigenspace.core.rows import Rows
from eigenspace.estimators.labels import encoded
from eigenspace.estimators.parameters import is_count


def as_folds(cv: Any, rows: Rows, y: Array | None, groups: Any) -> Folds:
    n = rows.shape[0]
    keys = None if groups is None else encoded(groups, rows, "groups")[1]
    if keys is None and not is_count(cv) and isinstance(cv, model_selection.LeaveOneOut):
        cv = "loo"
    if is_count(cv, 2) or (isinstance(cv, str) and cv == "loo"):
        return _in_row_order(
            cv, np.arange(n) if keys is None else keys, "sample(s) (rows)" if keys is None else "groups"
        )
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(f'`cv` must be a count from 2 up, "loo" or a scikit-learn splitter, not {cv!r}')
    splits = cv.split(np.empty((n, 1)), y, keys) if hasattr(cv, "split") else cv
    return _from_splits(splits, n, keys)


def _in_row_order(cv: Any, keys: Array, what: str) -> Folds:
    """Runs of rows, or of whole groups in the order in which they first appear."""
    first_rows = np.unique(keys, return_index=True)[1]
    lengths = fold_lengths(cv, len(first_rows), what)
    folds = np.repeat(np.arange(len(lengths)), lengths)[np.argsort(np.argsort(first_rows))][keys]
    return Folds(np.split(np.argsort(folds, kind="stable"), np.cumsum(np.bincount(folds))[:-1]))


def fold_lengths(cv: Any, size: int, what: str) -> Array:
    count = size if cv == "loo" else cv
    if not 2 <= count <= size:
        raise ValueError(
            f"`cv={cv}` needs at least {max(count, 2)} {what} for its folds, and the data has {size} {what}"
        )
    return size // count + (np.arange(count) < size % count)


def _from_splits(splits: Iterable[tuple[Any, Any]], n: int, keys: Array | None) -> Folds:
    everyone, tests, training = np.arange(n), [], []
    for split in splits:
        try:
            train, test = (everyone[np.asarray(index)] for index in split)
        except IndexError as error:
            raise ValueError(f"`cv` names rows that X does not have: {error}") from None
        except TypeError, ValueError:
            raise ValueError(
                "each fold of `cv` must be a pair: its training rows and its test rows"
            ) from None
        if not len(test):
            raise ValueError("`cv` has a fold that holds out no rows")
        if keys is not None and np.isin(keys[test], keys[train]).any():
            raise ValueError("`cv` splits one of the `groups`; use a count, or a splitter such as GroupKFold")
        tests.append(test)
        training.append(train)
    if not tests:
        raise ValueError("`cv` gives no folds; a generator can be used only once, so pass a list")
    is_partition = np.bincount(np.concatenate(tests)).max() == 1 and all(
        np.array_equal(np.sort(np.concatenate(split)), everyone)
        for split in zip(training, tests, strict=True)
    )
    return Folds(tests, None if is_partition else training)
