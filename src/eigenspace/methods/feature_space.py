"""Principal axes in a kernel's feature space, as sums of the images φ(a) of anchor points."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from eigenspace.core.backend import Array, Matrix, Native, Scratch, from_parts
from eigenspace.core.kernel_matrix import ENTRY_COST, tile_length
from eigenspace.core.kernels import Kernel, Panel, require_finite
from eigenspace.core.projection import reciprocal
from eigenspace.core.rows import Rows
from eigenspace.core.storage import Stored
from eigenspace.core.threads import pieces


@dataclass(frozen=True)
class Anchors:
    """The training rows or the landmarks, in the kernel's coordinates: dense, or as compressed rows."""

    entries: Annotated[Array, Stored("entries", "entries")]
    columns: Annotated[Array | None, Stored("columns", "entries")] = None
    starts: Annotated[Array | None, Stored("starts", "starts")] = None


@dataclass(frozen=True)
class FeatureAxes:
    """The scores of x are (k(x, anchors) − kernel_means) @ coef."""

    kernel: Annotated[Kernel, Stored("")]
    n_features: Annotated[int, Stored("n_features")]
    # axis j is Σᵢ coefᵢⱼ φ(aᵢ), of unit length; zero if it is null
    coef: Annotated[Array, Stored("coef", "a k")]
    mean_coef: Annotated[Array, Stored("mean_coef", "a")]  # the centre is Σᵢ mean_coefᵢ φ(aᵢ)
    kernel_means: Annotated[Array, Stored("kernel_means", "a")]  # each anchor's inner product with the centre
    anchors: Annotated[Anchors | None, Stored("anchors.")] = None  # none for a precomputed kernel

    @cached_property
    def points(self) -> Matrix:
        assert self.anchors is not None
        return from_parts(self.anchors.entries, self.anchors.columns, self.anchors.starts, self.n_features)

    @cached_property
    def panels(self) -> list[tuple[slice, Panel]]:
        return self._panels_of(self.points)

    def _panels_of(self, points: Matrix) -> list[tuple[slice, Panel]]:
        spans = pieces(slice(0, len(self.coef)), 2 * tile_length(points))
        return [(span, self.kernel.panel(points.rows(span))) for span in spans]

    @property
    def unit(self) -> float:
        """Of lengths in feature space, which only the linear kernel shares with the data."""
        return self.kernel.unit if self.kernel.name == "linear" else 1.0

    @cached_property
    def _both_coefs(self) -> tuple[Array, Array]:
        both = np.column_stack([self.coef, self.mean_coef])
        return both, self.kernel_means @ both

    def _products(self, block: Matrix, panels: list[tuple[slice, Panel]]) -> tuple[Matrix, Array, Array]:
        """The points of a block, their scores, and the inner products of φ − centre with the centre."""
        points, (both, level) = self.kernel.points(block), self._both_coefs
        both = block.operand(both)
        if self.anchors is None:
            products = points.times(both)
        else:
            left = self.kernel.panel(points).left
            products = sum(self.kernel.tile(left, panel.right) @ both[span, :] for span, panel in panels)
        products = require_finite(block.host(products)) - level
        return points, products[:, :-1], products[:, -1]

    def _map(
        self,
        rows: Rows,
        finish: Callable[[Matrix, Array, Array], Array],
        width: int,
        dtype: np.dtype | None = None,
    ) -> Native:
        dtype, panels = dtype or rows.matrix.dtype, []
        if self.anchors is not None:
            is_there = rows.matrix.is_on_host
            panels = self.panels if is_there else self._panels_of(rows.matrix.like(self.points.to_numpy()))

        def step(block: Matrix, scratch: Scratch) -> Native:
            # A radial kernel would turn an infinite cell into a plausible 0.
            if not np.isfinite(block.whole().peaks()).all():
                rows.refuse_non_finite()
            return block.operand(finish(*self._products(block, panels)).astype(dtype))

        # With few anchors, a tile's worth of entries takes more rows.
        length = tile_length(rows.matrix)
        length *= max(2 * length // max(len(self.coef), rows.shape[1]), 1)
        return rows.map(step, width, dtype, length, cost=len(self.coef) * (ENTRY_COST + rows.shape[1]))

    def scores(self, rows: Rows, dtype: np.dtype | None = None) -> Native:
        return self._map(rows, lambda _, scores, __: scores * self.unit, self.coef.shape[1], dtype)

    def mahalanobis(self, rows: Rows, spreads: Array) -> Native:
        """Σ t²/λ over the axes that are not null."""
        gain = reciprocal(spreads / self.unit)
        return self._map(rows, lambda _, scores, __: ((scores * gain) ** 2).sum(axis=1, keepdims=True), 1)[
            :, 0
        ]

    def novelty(self, rows: Rows) -> Native:
        """The squared distance of φ(x) from the span of the axes (Hoffmann 2007)."""
        if self.anchors is None:
            raise ValueError("this score needs k(x, x) of each row, which a precomputed kernel does not hold")

        def finish(points: Matrix, scores: Array, along_center: Array) -> Array:
            length = self.kernel.diagonal(points) - 2 * along_center - self._both_coefs[1][-1]
            return np.maximum(length - np.vecdot(scores, scores), 0)[:, None] * self.unit * self.unit

        return self._map(rows, finish, 1)[:, 0]
