"""How estimators take data that is not in memory. Dask is imported only when its collections come."""

import operator
from collections.abc import Callable
from copy import deepcopy
from functools import wraps
from typing import Any, cast

from eigenspace.core.parts import Batch, PartedRows
from eigenspace.core.rows import Rows
from eigenspace.estimators.inputs import as_rows, concatenated


def is_lazy(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def training_rows(X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Rows:
    """Parted rows carry their own y, and their `groups` if those are lazy."""
    if isinstance(X, PartedRows):
        return X
    if not is_lazy(X):
        return as_rows(X, sample_weight)
    from eigenspace.estimators.cluster import dask_rows

    return dask_rows(X, y, sample_weight, groups if is_lazy(groups) else None)


def gather_batches(rows: PartedRows) -> Batch:
    """Return all the rows with their y and groups as one batch in memory."""
    parts, ys, groups = zip(*rows.all_of(lambda batch: (batch.rows, batch.y, batch.groups)), strict=True)
    return Batch(Rows.stacked(parts), concatenated(ys), groups=concatenated(groups))


def predict_with_targets(model: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    """Return the predictions, y and the weights in memory. One pass reads all three, so they stay paired."""
    if not is_lazy(X):
        return model.predict(X), y.compute() if is_lazy(y) else y, sample_weight
    model._fitted.get()
    rows = training_rows(X, y, sample_weight)
    assert isinstance(rows, PartedRows)
    results = rows.parts.reduce(
        lambda batch: [(model.predict(batch.rows), batch.y, batch.rows.weights)], operator.add
    )
    predictions, y, weights = map(concatenated, zip(*results, strict=True))
    return predictions, y, weights


def by_blocks[Method: Callable[..., Any]](method: Method) -> Method:
    """For a method that treats each row of X alone: on a Dask collection it gives a lazy Dask array."""

    @wraps(method)
    def wrapper(self: Any, X: Any) -> Any:
        if not is_lazy(X):
            return method(self, X)
        from eigenspace.estimators.cluster import lazily

        self._fitted.get()
        # A copy, so that a later fit does not change what is yet to be computed.
        return lazily(getattr(deepcopy(self).set_output(transform="default"), method.__name__), X)

    return cast(Method, wrapper)
