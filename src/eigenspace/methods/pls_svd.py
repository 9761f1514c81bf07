"""The unit directions of X and Y with the largest covariance: the SVD of the cross-covariance."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.projection import Projection
from eigenspace.core.rank import complete, is_null, padded
from eigenspace.core.row_basis import is_wide, row_basis
from eigenspace.core.signs import signs
from eigenspace.core.storage import Stored
from eigenspace.core.views import ViewRows, Views, covariances, singular_pairs, standardized


@dataclass(frozen=True)
class Covarying:
    projection: Annotated[Projection, Stored("")]
    y_projection: Annotated[Projection, Stored("y.")]
    # the covariances over both total spreads, which cannot overflow
    strengths: Annotated[Array, Stored("strengths", "k")]
    total_spreads: Annotated[Array, Stored("total_spreads", "views")]
    n_samples: Annotated[int, Stored("n_samples")]


def pls_svd(views: Views, *, count: int, scale: bool) -> Covarying:
    basis = None
    if isinstance(views, ViewRows) and is_wide(views.y):
        basis = row_basis(views.y, standardized(views.y, scale))
        views = ViewRows(views.x, basis.rows)
    joined = covariances(views, scale_x=scale, scale_y=scale and basis is None, products=0)
    x, y = joined.x, joined.y if basis is None else basis.standard
    left, values, right = singular_pairs(joined.cross.T, count, len(x.scale), len(y.scale))
    if basis is not None:
        right = basis.expand(right)
    # The other view's spread is at most 1, so a covariance within either view's rounding is null.
    values = values[:count]
    rank = int(np.sum(~(is_null(values, left, x.rounding) | is_null(values, right, y.rounding))))
    left, right = complete(left[:rank], count), complete(right[:rank], count)
    flips = signs(left)[:, None]
    return Covarying(
        projection=x.projection(flips * left),
        y_projection=y.projection(flips * right),
        strengths=padded(values[:rank], count),
        total_spreads=np.array([x.magnitude, y.magnitude]),
        n_samples=x.moments.count,
    )
