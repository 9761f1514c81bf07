"""The held-out errors of a fold of PLS, for every count of components."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from eigenspace.core.affine import Affine
from eigenspace.core.backend import Array
from eigenspace.core.moments import Moments
from eigenspace.core.views import Covariances, ViewRows, Views, covariances
from eigenspace.methods.pls import kernel_pls

# An error is taken from moments while their rounding is within this share of it.
RESOLVED = 1e-9


class Trial(NamedTuple):
    """The held-out errors of f folds, in multiples of each response's standard deviation."""

    rows: Array  # (m,), held out
    residuals: Array  # (m, q), with all the components
    squares: Array  # (f, k, q), weighted sums
    weights: Array  # (f,)


class FoldFit(NamedTuple):
    """One fold's model, with responses in multiples of `unit`."""

    to_scores: Affine
    slopes: Array  # (k, q)
    x_center: Array
    y_center: Array
    unit: Array

    @classmethod
    def of_each(
        cls, trainings: Iterable[Views], count: int, scale: bool, unit: Array, *, refine: bool = False
    ) -> list[FoldFit]:
        """Solved in step, which for small folds takes little longer than one of them."""
        folds = [covariances(views, scale_x=scale, scale_y=scale, products=count) for views in trainings]
        folds = [fold.refine() or fold for fold in folds] if refine else folds
        factors = kernel_pls(
            np.array([fold.cross for fold in folds]),
            lambda vectors: np.array([fold.times(vectors[i, None])[0] for i, fold in enumerate(folds)]),
            count,
            np.array([fold.spreads for fold in folds]),
            np.array([fold.noise for fold in folds]),
        )

        def in_own_units(fold: Covariances, rotations: Array, y_loadings: Array) -> FoldFit:
            x, y = fold.x, fold.y
            to_scores = fold.expand(rotations).T / (x.scale * x.magnitude)[:, None]
            slopes = y_loadings * (y.scale / unit * y.magnitude)
            return cls(Affine((to_scores,), before=x.center), slopes, x.center, y.center, unit)

        return list(map(in_own_units, folds, factors.rotations, factors.y_loadings, strict=True))

    def trial(self, views: ViewRows, test: Array) -> Trial:
        chunks, slopes = views.x.chunks(test), self.slopes
        scores = np.vstack([rows.matrix.host(self.to_scores(rows, precise=True)) for rows in chunks])
        residuals = (views.y.select(test).matrix.to_numpy() - self.y_center) / self.unit - scores @ slopes
        # With fewer components the residual is this one plus the later terms. Unlike Y less the earlier
        # terms, that sum does not cancel when the fit is nearly perfect.
        weights = np.ones(len(test)) if views.x.weights is None else views.x.weights[test]
        later = np.triu(np.ones((len(slopes), len(slopes))), 1)[:, :, None] * slopes
        weighted = scores.T * weights
        cross_terms = (later * (2 * weighted @ residuals + (weighted @ scores) @ later)).sum(axis=1)
        squares = np.maximum(weights @ residuals**2 + cross_terms, 0)
        return Trial(test, residuals, squares[None], weights.sum(keepdims=True))

    def squares(self, held_out: Moments) -> Array | None:
        """A trial's (k, q) sums of squares from the moments of its rows, unless they cancel."""
        (k, q), p = self.slopes.shape, len(self.x_center)
        # The scatter of the scores and of Y is far smaller than that of X and Y.
        to_scores = np.zeros((p + q, k + q))
        to_scores[:p, :k], to_scores[p:, k:] = self.to_scores.matrices[0], np.diag(1 / self.unit)
        to_scores *= held_out.unit[:, None]
        scatter = to_scores.T @ held_out.scatter @ to_scores
        used = np.triu(np.ones((k, k)))[:, :, None] * self.slopes[:, None]
        to_residuals = np.vstack([-used.reshape(k, k * q), np.tile(np.eye(q), k)])
        center = np.concatenate([self.x_center, self.y_center]) / held_out.unit
        bias = (held_out.shift[0] - center + held_out.offset[0]) @ to_scores @ to_residuals
        squares = (scatter @ to_residuals * to_residuals).sum(axis=0) + held_out.weight * bias**2
        is_resolved = held_out.error @ (np.abs(to_scores) @ np.abs(to_residuals)) ** 2 <= RESOLVED * squares
        return squares.reshape(k, q) if is_resolved.all() else None
