"""Projection: the linear map that every linear method ends in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from eigenspace.core.affine import Affine, block_length
from eigenspace.core.backend import Array, DType, Matrix, Native, NumpyMatrix, Scratch, double
from eigenspace.core.rows import Rows
from eigenspace.core.storage import Stored

# A difference of squared lengths is trusted from this share of them, by the bytes in an entry of the basis.
LEAST_DIFFERENCE = {4: 1e-2, 8: 1e-6}


@dataclass(frozen=True)
class Projection:
    """((X − center) / scale) @ basis * gain, and then @ rotation where there is one."""

    center: Annotated[Array, Stored("center", "p")]
    scale: Annotated[Array, Stored("scale", "p")]
    basis: Annotated[Array, Stored("basis", "p k")]
    gain: Annotated[Array, Stored("gain", "k")]  # 0 for a direction that is dropped
    rotation: Annotated[Array | None, Stored("rotation", "k m")] = None  # orthonormal rows
    # the way back, where the basis is not orthonormal
    loadings: Annotated[Array | None, Stored("loadings", "p k")] = None

    @property
    def width(self) -> int:
        return int((self.basis if self.rotation is None else self.rotation).shape[1])

    @cached_property
    def forward(self) -> Affine:
        matrix = _rescaled(self.basis, 1 / self.scale, self.gain)
        return Affine(chain(matrix, self.rotation), before=self.center)

    @cached_property
    def backward(self) -> Affine:
        loadings = self.basis if self.loadings is None else self.loadings
        matrix = _rescaled(loadings, self.scale, reciprocal(self.gain)).conj().T
        return Affine(
            chain(None if self.rotation is None else self.rotation.conj().T, matrix), after=self.center
        )

    @cached_property
    def _unit_scores(self) -> Affine:
        return Affine((self.basis / self.scale[:, None],), before=self.center)

    def _result_dtype(self, rows: Rows) -> DType:
        return np.promote_types(
            rows.matrix.dtype, np.complex64 if self.basis.dtype.kind == "c" else np.float32
        )

    def reduce_scores(self, rows: Rows, finish: Callable[[Array], Array]) -> Native:
        """One real number for each row, from its scores on the basis, without the gain."""
        dtype = self._result_dtype(rows)
        real = np.finfo(dtype).dtype
        if self._unit_scores.takes_whole(rows, double(dtype)):
            with np.errstate(all="ignore"):
                result = finish(self._unit_scores(rows, precise=True)).astype(real, copy=False)
            if np.isfinite(result).all():
                return result
        to_scores = self._unit_scores.step(rows.matrix, double(dtype))

        def step(block: Matrix, scratch: Scratch) -> Native:
            return block.operand(finish(block.host(to_scores(block, scratch)))[:, None].astype(real))

        return rows.map(step, 1, real, block_length(rows, double(dtype), len(self.gain)))[:, 0]

    def map_scaled(
        self, rows: Rows, finish: Callable[[Array, Array], Array], width: int, dtype: DType | None = None
    ) -> Native:
        """Stack `finish(scaled rows, scores on the basis)`, in double precision on dense blocks."""
        wide = double(self._result_dtype(rows))
        basis, dtype = self.basis.astype(wide, copy=False), dtype or np.finfo(rows.matrix.dtype).dtype
        factor = None if (self.scale == 1).all() else 1 / self.scale

        def step(block: Matrix, scratch: Scratch) -> Native:
            dense = NumpyMatrix(block.to_numpy())
            scaled = dense.prepared(wide, scratch, shift=self.center, factor=factor).to_numpy()
            return block.operand(finish(scaled, scaled @ basis).astype(dtype, copy=False))

        return rows.map(step, width, dtype, rows.cached_rows(wide, least=32), cost=2 * basis.size)

    def _residual(self, scaled: Array, scores: Array) -> Array:
        # np.dot reaches BLAS for a single component, where matmul does not.
        rebuilt = np.dot(scores, (self.basis if self.loadings is None else self.loadings).conj().T)
        return np.subtract(scaled, rebuilt, out=rebuilt)

    def residuals(self, rows: Rows) -> Native:
        """Each row less its reconstruction, in scaled units."""
        return self.map_scaled(rows, self._residual, rows.shape[1], self._result_dtype(rows))

    def residual_lengths(self, rows: Rows, *, power: int = 1, precise: bool = False) -> Native:
        """From the residuals themselves: the difference of two squared lengths would cancel."""

        def lengths(scaled: Array, scores: Array) -> Array:
            residual = self._residual(scaled, scores)
            plain = np.sqrt(np.vecdot(residual, residual).real)
            if not 1e-140 < plain.max() < 1e140:
                plain = np.hypot.reduce(np.abs(residual), axis=1)
            return plain[:, None] ** power

        dtype = np.dtype(np.float64) if precise else np.finfo(rows.matrix.dtype).dtype
        if rows.matrix.is_sparse and self.loadings is None and self._result_dtype(rows).kind != "c":
            return self._sparse_lengths(rows, lengths, power, dtype)
        return self.map_scaled(rows, lengths, 1, dtype)[:, 0]

    def _sparse_lengths(
        self, rows: Rows, lengths: Callable[[Array, Array], Array], power: int, dtype: DType
    ) -> Array:
        """From that difference after all. Only the rows for which it does cancel are made dense."""
        wide, center = double(dtype), self.center / self.scale
        to_scores, least = self._unit_scores.step(rows.matrix, wide), LEAST_DIFFERENCE[self.basis.itemsize]

        def step(block: Matrix, scratch: Scratch) -> Array:
            scaled, scores = block.prepared(wide, scratch, factor=1 / self.scale), to_scores(block, scratch)
            sizes = scaled.row_squares() + center @ center
            squares = sizes - 2 * scaled.times(center) - np.vecdot(scores, scores)
            result, is_sure = np.sqrt(squares)[:, None] ** power, (squares > least * sizes) & (sizes > 1e-280)
            # A bad cell stays NaN, so that the pass names its true row.
            unsure = np.flatnonzero(~is_sure & np.isfinite(scores).all(axis=1))
            if len(unsure):
                result[unsure] = self.map_scaled(Rows(block.rows(unsure)), lengths, 1, wide)
            return result

        return rows.map(step, 1, dtype, block_length(rows, wide, len(self.gain)))[:, 0]


@dataclass(frozen=True)
class Regression:
    """Y ≈ X @ coef.T + intercept, through k scores."""

    center: Annotated[Array, Stored("center", "p")]
    to_scores: Annotated[Array, Stored("to_scores", "p k")]
    from_scores: Annotated[Array, Stored("from_scores", "k q")]
    y_center: Annotated[Array, Stored("y_center", "q")]
    intercept: Annotated[Array, Stored("intercept", "q")]
    coef: Annotated[Array | None, Stored("coef", "q p")] = None  # left out where both views are wide

    @cached_property
    def predict(self) -> Affine:
        # From the centres, since the intercept cancels against a large offset.
        return Affine(chain(self.to_scores, self.from_scores), before=self.center, after=self.y_center)


def reciprocal(values: Array) -> Array:
    """1 / values, and 0 for 0."""
    return np.divide(1, values, out=np.zeros(values.shape), where=values != 0)


def _rescaled(matrix: Array, by_row: Array, by_column: Array) -> Array:
    if (by_row == 1).all() and (by_column == 1).all():
        return matrix
    return matrix * by_row[:, None] * by_column


def chain(first: Array | None, second: Array | None) -> tuple[Array, ...]:
    """The factors of a product, multiplied out where that is no larger than they are."""
    if first is None or second is None:
        return tuple(factor for factor in (first, second) if factor is not None)
    if first.shape[0] * second.shape[1] <= first.size + second.size:
        return (first @ second,)
    return first, second
