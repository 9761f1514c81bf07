"""The y of a supervised fit, as responses or as class labels."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from eigenspace.core.backend import Array, Outline, as_matrix
from eigenspace.core.moments import Moments
from eigenspace.core.parts import Batch, PartedRows
from eigenspace.core.rows import Rows
from eigenspace.core.storage import Stored
from eigenspace.core.views import ViewRows
from eigenspace.estimators.inputs import Named, as_narwhals, as_rows, check_length, check_names, unwrapped
from eigenspace.estimators.labels import encoded, united


@dataclass(frozen=True)
class Target:
    """What a model remembers of y."""

    width: Annotated[int, Stored("width")]  # the columns that it adds to the moments: none for labels
    is_flat: Annotated[bool, Stored("is_flat")]
    names: Annotated[Array | None, Stored("names", "q")] = None
    classes: Annotated[Array | None, Stored("classes", "g")] = None


def response_rows(y: Any) -> tuple[Rows, Target]:
    values, names = unwrapped(y)
    is_frame = isinstance(as_narwhals(values), nw.DataFrame)
    if is_flat := not is_frame and len((matrix := as_matrix(values)).shape) == 1:
        y = Named(matrix.values[:, None], names)
    rows = as_rows(y, role="y")
    refuse_complex(rows)
    return rows, Target(rows.shape[1], is_flat, None if rows.names is None else np.array(rows.names))


def as_responses(y: Any, like: Rows) -> tuple[Rows, Target]:
    """y as rows with X's weights."""
    refuse_complex(like)
    rows, target = response_rows(y)
    check_length(rows.shape[0], like.shape[0], "y")
    return replace(rows, weights=like.weights), target


def as_labels(y: Any, like: Rows) -> tuple[Rows, Target]:
    """X's rows, keyed by their place among the sorted classes."""
    refuse_complex(like)
    classes, keys, names = encoded(y, like, "y")
    if classes.dtype.kind == "f" and (classes % 1).any() and 2 * len(classes) > len(keys):
        raise ValueError("the labels look continuous, and LDA needs classes; to predict a number, use PLS")
    target = Target(0, True, None if names is None else np.array(names), classes)
    return replace(like, keys=keys, n_groups=len(classes)), target


def attach_target(rows: PartedRows, moments: Moments, target: Target) -> PartedRows:
    """Return the rows that gave `moments`, for another pass: X beside its responses, or keyed by class."""

    def view(batch: Batch) -> Rows:
        if target.classes is None:
            return ViewRows(batch.rows, as_responses(batch.y, batch.rows)[0]).joint()
        classes, keys, _ = encoded(batch.y, batch.rows, "y")
        return replace(
            batch.rows, keys=united(target.classes, classes)[2][keys], n_groups=len(target.classes)
        )

    outline = Outline((rows.shape[0], len(moments.unit)), moments.dtype, rows.matrix.is_sparse)
    return PartedRows(outline, parts=rows.parts, view=view)


def get_weighted_classes(source: Rows | Moments, target: Target) -> Array:
    """Return the classes of `target` whose total weight in `source` is positive."""
    assert target.classes is not None
    if isinstance(source, Moments):
        return target.classes[source.weights > 0]
    assert source.keys is not None
    return target.classes[np.bincount(source.keys, source.weights, source.n_groups) > 0]


def refuse_complex(rows: Rows) -> None:
    if rows.matrix.dtype.kind == "c":
        raise ValueError(
            f"Complex data not supported: {rows.role} must be real, other than for PCA and whitening"
        )


class Measured(NamedTuple):
    """All that a fit needs of some rows."""

    moments: Moments
    target: Target | None

    def merge(self, other: Measured) -> Measured:
        """Each side may have seen only some of the classes."""
        (first, target), (second, theirs) = self, other
        if target is not None and theirs is not None:
            check_like(target, theirs)
            if target.classes is not None and theirs.classes is not None:
                classes, here, there = united(target.classes, theirs.classes)
                first, second = first.regrouped(here, len(classes)), second.regrouped(there, len(classes))
                target = replace(target, classes=classes)
        return Measured(first.merge(second), target)


def check_like(known: Target, target: Target) -> None:
    if known.names is not None and target.names is not None:
        check_names(known.names.tolist(), target.names.tolist(), "y")
    if target.width != known.width:
        raise ValueError(f"y has {target.width} columns, but the model has {known.width}")
