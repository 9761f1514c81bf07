"""Canonical correlation analysis: whiten each view, then take the SVD of their cross-covariance."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from scipy.special import fdtrc

from eigenspace.core.backend import Array
from eigenspace.core.projection import Projection, Regression, reciprocal
from eigenspace.core.rank import padded
from eigenspace.core.signs import signs
from eigenspace.core.storage import Stored
from eigenspace.core.views import PrincipalView, Views, principal_views, singular_pairs


class Significance(NamedTuple):
    """Step i tests that the correlations from the i-th on are all zero."""

    wilks_lambda: Array
    f: Array
    df1: Array
    df2: Array
    p_value: Array


@dataclass(frozen=True)
class Canonical:
    # its loadings are the correlations of the columns with the variates
    projection: Annotated[Projection, Stored("")]
    y_projection: Annotated[Projection, Stored("y.")]
    regression: Annotated[Regression, Stored("")]
    correlations: Annotated[Array, Stored("correlations", "k")]
    ranks: Annotated[Array, Stored("ranks", "views")]
    weight: Annotated[float, Stored("weight")]
    n_samples: Annotated[int, Stored("n_samples")]
    # only without shrinkage
    every_correlation: Annotated[Array | None, Stored("every_correlation", "r")] = None

    def significance(self) -> Significance:
        """Wilks's lambda, with Rao's F approximation."""
        if self.every_correlation is None:
            raise ValueError("the significance tests hold only without `shrinkage`")
        logs = np.log(np.maximum(1 - self.every_correlation**2, np.finfo(float).eps))
        log_lambda = np.cumsum(logs[::-1])[::-1]
        p, q = self.ranks[:, None] - np.arange(len(logs))
        s = np.sqrt(np.where(p * q > 2, (p**2 * q**2 - 4) / np.maximum(p**2 + q**2 - 5, 1), 1))
        df1 = p * q
        df2 = (self.weight - 1.5 - self.ranks.sum() / 2) * s - df1 / 2 + 1
        if (df2 <= 0).any():
            raise ValueError(
                f"Rao's F test needs df2 > 0, got df2={df2.min():.3g}: `sample_weight` counts as repeated "
                f"rows, and sums to {self.weight:g} for views of rank {self.ranks[0]} and {self.ranks[1]}"
            )
        f = np.expm1(-log_lambda / s) * df2 / df1
        return Significance(np.exp(log_lambda), f, df1, df2, fdtrc(df1, df2, f))


def cca(views: Views, *, count: int, shrinkage: float) -> Canonical:
    x, y, cross = principal_views(views)
    moments, ranks = x.standard.moments, np.array(cross.shape)
    if not shrinkage and ranks.sum() > moments.count - 1:
        raise ValueError(
            f"{moments.count} rows are too few for views of rank {ranks[0]} and {ranks[1]}, which would "
            f"correlate perfectly by chance; CCA needs at least {ranks.sum() + 1} rows, or `shrinkage`"
        )
    # Each view's correlation matrix becomes (1 − s)R + sI, which is diagonal in these coordinates.
    x_gain, y_gain = (((1 - shrinkage) * view.spreads**2 + shrinkage) ** -0.5 for view in (x, y))
    p, q = len(x.standard.scale), len(y.standard.scale)
    left, values, right = singular_pairs(x_gain[:, None] * cross * y_gain, count, p, q)
    a, b = _unit_variance(left * x_gain, x, count), _unit_variance(right * y_gain, y, count)
    correlations = np.clip(((a @ cross) * b).sum(axis=1), 0, 1)
    order = np.argsort(-correlations, kind="stable")
    a, b = a[order], b[order]

    x_weights, y_weights = x.expand(a), y.expand(b)
    flips = signs(x_weights / x.standard.scale)[:, None]
    # Y by least squares on X's variates, which only shrinkage leaves correlated.
    uncorrelated = np.linalg.pinv((a * x.spreads**2) @ a.T, hermitian=True) @ a if shrinkage else a
    slopes = y.expand(uncorrelated @ cross)
    return Canonical(
        projection=x.standard.projection(flips * x_weights, flips * x.expand(a * x.spreads**2)),
        y_projection=y.standard.projection(flips * y_weights, flips * y.expand(b * y.spreads**2)),
        regression=x.standard.regression(y.standard, x_weights, slopes),
        correlations=correlations[order],
        ranks=ranks,
        weight=moments.weight,
        n_samples=moments.count,
        every_correlation=None if shrinkage else np.minimum(values, 1),
    )


def _unit_variance(weights: Array, view: PrincipalView, count: int) -> Array:
    """Weights whose variates have variance 1, and zeros for the pairs past a view's rank."""
    weights = weights * reciprocal(np.linalg.norm(weights * view.spreads, axis=1, keepdims=True))
    return padded(weights, count)
