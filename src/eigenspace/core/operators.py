"""Products with the standardised data matrix A, which is never formed."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from eigenspace.core.backend import Array, DType, Matrix, NumpyMatrix, Scratch, double
from eigenspace.core.measure import HARMLESS_OFFSET, frame_near
from eigenspace.core.projection import reciprocal
from eigenspace.core.rows import MOST_ROWS, Frame, Rows
from eigenspace.core.standardize import Standardization
from eigenspace.core.threads import has_own_threads, has_small_kernels, map_ranges, pieces

# Columns in a block of a wide matrix. Fewer, and adding up the Gram matrices shows in the time.
GRAM_COLUMNS = 4096
COLUMN_BLOCK_ENTRIES = 10_000_000
# A squared mean of this many variances costs a product two digits, which double precision can spare.
SPARE_OFFSET = 10_000
# Shifting takes as long as a thin product, so in double precision one digit is spent to spare it.
THIN_OFFSET = 100
# A block for one vector need only stay in the shared cache. Shorter ones leave threads waiting for the GIL.
SHARED_CACHE_BYTES = 4_000_000


class SecondPass(NamedTuple):
    """Products of the scores Y = A·vectorsᴴ."""

    image: Array  # YᴴA
    inner: Array  # YᴴY, accurate relative to the sizes however small they are
    sizes: Array  # of Y's columns as they were computed


@dataclass(frozen=True)
class DataOperator:
    """A = lever · (B − offset) · factor, where B is the rows in a frame near their centre.

    Only `second_pass` takes rows in several groups, each about its own centre.
    """

    rows: Rows
    standard: Standardization
    is_held: bool = False  # as one block, whose passes are too short to start threads of our own for

    @cached_property
    def frame(self) -> Frame:
        matrix = self.rows.matrix
        harmless = THIN_OFFSET if matrix.work_dtype == double(matrix.dtype) else HARMLESS_OFFSET
        return frame_near(self.standard.moments, matrix, harmless=harmless)

    @cached_property
    def offset(self) -> Array:
        """(g, p) What the frame leaves of each group's centre."""
        moments, shift = self.standard.moments, self.frame.shift
        return (moments.shift - (0 if shift is None else shift)) + moments.offset

    @property
    def _mean_weight(self) -> float:
        """Passes divide the weights by it, so that single precision can hold their products."""
        return self.standard.moments.weight / self.standard.moments.count

    @property
    def offset_variance(self) -> float:
        """The variance that the offset would add. Rounding in products grows with it."""
        return float(np.linalg.norm(self.offset * self.standard.factor) ** 2)

    def held(self, dtype: DType) -> DataOperator:
        """The same A from rows that are already in the frame. They are a copy, unless that takes no step."""
        (shift, unit), moments = self.frame, self.standard.moments
        matrix = self.rows.matrix.prepared(dtype, Scratch(), unit=unit, shift=shift)
        moved = moments.shift - (0 if shift is None else shift)
        moments = replace(moments, shift=moved, unit=np.ones_like(moments.unit))
        return DataOperator(replace(self.rows, matrix=matrix), replace(self.standard, moments=moments), True)

    def covariance_times(self, vectors: Array, dtype: DType) -> Array:
        """vectors @ AᴴA for vectors (b, p), multiplied in `dtype`."""
        return self.second_pass(vectors, dtype, with_scores=False).image

    def second_pass(self, vectors: Array, dtype: DType, *, with_scores: bool = True) -> SecondPass:
        rows, frame, mean_weight = self.rows, self.frame, self._mean_weight
        divisor = self.standard.divisor / mean_weight
        factor, (b, p) = self.standard.factor, vectors.shape
        directions = np.ascontiguousarray((vectors * factor).conj().T, dtype)
        biases = (self.offset @ directions).astype(dtype)
        length, g = self._pass_length(b, dtype), len(biases)

        def sum_up(part: Rows) -> list[Array]:
            image, inner, sums = (np.zeros(shape, double(dtype)) for shape in ((b, p), (b, b), (b, g)))
            operand, common_bias = part.matrix.operand(directions), part.matrix.operand(biases[0])
            for block, lever, keys in _lighter(part, mean_weight).blocks(frame, dtype, length):
                levers = block.operand(lever.astype(dtype, copy=False))
                bias = common_bias if keys is None else block.operand(biases[keys])
                scores, back = block.there_and_back(
                    operand, bias if part.weights is None else levers[:, None] * bias
                )
                image += back
                adjoint = block.adjoint(scores)
                if keys is None:
                    sums[:, 0] += block.host(adjoint @ levers)
                else:
                    sums += NumpyMatrix(block.host(scores)).group_sums(lever, keys, g).conj().T
                if with_scores:
                    inner += block.host(adjoint @ scores)
            return [image, inner, sums]

        is_left_to_blas = self.is_held and not has_own_threads()
        image, inner, sums = sum_up(rows) if is_left_to_blas else rows.reduce(sum_up, _add_each, 2 * b, b * p)
        # For one group, matmul is several times slower than broadcasting.
        image -= sums * self.offset if g == 1 else sums @ self.offset
        image *= factor / divisor
        sizes = np.sqrt(inner.diagonal().real / divisor)
        if with_scores and self.standard.centered:
            # Rounding in the first pass's means would pass for spread along a null direction.
            inner -= (sums * reciprocal(self.standard.moments.weights / mean_weight)) @ sums.conj().T
        return SecondPass(image, inner / divisor, sizes)

    def _pass_length(self, width: int, dtype: DType) -> int:
        """The rows in a block that is multiplied twice, by so many vectors."""
        rows = self.rows
        if self.is_held:
            return 2 * rows.shape[0]
        if width == 1:
            return rows.cached_rows(dtype, least=16, n_bytes=SHARED_CACHE_BYTES)
        is_copied = any(step is not None for step in (*self.frame, rows.weights)) or not rows.matrix.is_ready(
            dtype
        )
        if has_small_kernels() and not is_copied:
            return MOST_ROWS
        # Wide panels make the product, not the cache, the limit.
        return min(max(4 * rows.cached_rows(dtype), 8 * width), MOST_ROWS)

    def dense(self) -> Array:
        """A itself, for a narrow or small matrix."""
        values = self.standard.deviations(self.rows.matrix.to_numpy())
        values *= self.row_terms[0][:, None]
        return values

    def triangular_factor(self) -> Array:
        """R with RᴴR = AᴴA, by QR of each block stacked on the R before it."""
        rows, frame, offset, mean_weight = self.rows, self.frame, self.offset, self._mean_weight
        p, dtype = rows.shape[1], double(rows.matrix.dtype)
        length = max(MOST_ROWS, 4 * p)

        def stack(top: Array, bottom: Array) -> Array:
            both = np.vstack([top, bottom])
            return np.asarray(np.linalg.qr(both, mode="r")) if len(both) > p + 1 else both

        def factorize(part: Rows) -> Array:
            root = np.empty((0, p + 1), dtype)
            for block, lever, _ in _lighter(part, mean_weight).blocks(frame, dtype, length):
                for span in pieces(slice(0, len(lever)), length):
                    centered = block.rows(span).to_numpy() - np.outer(lever[span], offset)
                    root = stack(root, np.column_stack([lever[span], centered]))
            return root

        root = rows.reduce(factorize, stack, width=2 * p, result_size=length * p)
        levers, root = root[:, 0], root[:, 1:]
        if self.standard.centered:
            # The levers came along as a column, so that what rounding left of the mean can be removed.
            root = root - np.outer(levers, levers.conj() @ root) / np.vdot(levers, levers)
        return root * (self.standard.factor / np.sqrt(self.standard.divisor / mean_weight))

    def gram(self) -> Array:
        """AAᴴ, in double precision. In single, rows that repeat would round alike and add up their errors."""
        (n, p), dtype, factor = self.rows.shape, double(self.rows.matrix.dtype), self.standard.factor
        common = float(factor[0]) if (factor == factor[0]).all() else None

        def sum_up(part: slice) -> Array:
            blocks = self._column_blocks(part, dtype, self._centered_frame, None if common else factor)
            return reduce(operator.iadd, (block.gram() for _, block in blocks))

        gram = reduce(operator.iadd, map_ranges(sum_up, p, self.rows.work(n // 2), result_size=n * n))
        lever, shares = self.row_terms
        if self.standard.centered:
            means = shares @ gram
            gram -= means
            gram -= (means.conj() - means @ shares)[:, None]
        lever = lever * (common or 1)
        gram *= lever
        gram *= lever[:, None]
        return gram

    def combine(self, coefficients: Array, dtype: DType, *, in_place: bool = False) -> Array:
        """coefficients @ A for coefficients (k, n), multiplied in `dtype`.

        Where the result is far above its rounding, rows near zero can be multiplied `in_place`, with no copy.
        """
        (lever, shares), factor = self.row_terms, self.standard.factor
        mixed = coefficients * lever
        if self.standard.centered:
            mixed -= mixed.sum(axis=1, keepdims=True) * shares
        mixed = mixed.astype(dtype, copy=False)
        out = np.empty((len(mixed), self.rows.shape[1]), dtype)
        in_place &= dtype == double(dtype)
        frame = (
            frame_near(self.standard.moments, self.rows.matrix, harmless=SPARE_OFFSET)
            if in_place
            else self._centered_frame
        )

        def fill(part: slice) -> None:
            for span, block in self._column_blocks(part, dtype, frame, None if in_place else factor):
                block.combine(mixed, out[:, span])
                if in_place:
                    out[:, span] *= factor[span]

        map_ranges(fill, out.shape[1], self.rows.work(len(mixed)))
        return out

    @cached_property
    def _centered_frame(self) -> Frame:
        # Centring the coefficients leaves rounding times the offset, so shift even a harmless one.
        return frame_near(self.standard.moments, self.rows.matrix, always_shift=True)

    @cached_property
    def row_terms(self) -> tuple[Array, Array]:
        """Each row's multiplier in A, and its share in the mean."""
        weights = np.ones(self.rows.shape[0]) if self.rows.weights is None else self.rows.weights
        return np.sqrt(weights / self.standard.divisor), weights / weights.sum()

    def _column_blocks(
        self, part: slice, dtype: DType, frame: Frame, factor: Array | None
    ) -> Iterator[tuple[slice, Matrix]]:
        """The rows in a frame, times the factor, a few columns at a time."""
        matrix, scratch = self.rows.matrix, Scratch()
        # A row without weight may hold any value, and must not reach the Gram matrix.
        counted = None if self.rows.weights is None else np.sign(self.rows.weights)
        # Few rows make a small Gram matrix, and then a block that stays in cache matters more.
        n = matrix.shape[0]
        length = min(GRAM_COLUMNS, 1000 + 4 * n, max(COLUMN_BLOCK_ENTRIES // n, 32))
        for span in pieces(part, matrix.block_length(1, length)):
            shift, unit, gain = (None if values is None else values[span] for values in (*frame, factor))
            block = matrix.columns(span)
            yield span, block.prepared(dtype, scratch, unit=unit, shift=shift, factor=gain, lever=counted)


def _lighter(rows: Rows, divisor: float) -> Rows:
    return rows if rows.weights is None else replace(rows, weights=rows.weights / divisor)


def _add_each(first: list[Array], second: list[Array]) -> list[Array]:
    return list(map(operator.iadd, first, second, strict=True))
