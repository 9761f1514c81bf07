"""The kernel matrix of the training rows as an operator: one triangle of tiles, stored as far as they fit."""

import operator
from collections.abc import Callable
from functools import reduce
from itertools import combinations_with_replacement

import numpy as np

from eigenspace.core import progress
from eigenspace.core.backend import Array, Matrix, Native
from eigenspace.core.kernels import DOUBLE, Kernel, require_finite
from eigenspace.core.rank import resolution
from eigenspace.core.rows import Rows
from eigenspace.core.threads import has_small_kernels, map_ranges, pieces

# A tile and its transpose are applied while it is in cache, and it suits the small kernels.
TILE = 224
# Without those, BLAS copies each tile before it multiplies, and larger ones are a tenth faster.
COPIED_TILE = 448
# A GPU needs far larger ones to be busy.
DEVICE_TILE = 4096
# Tiles beyond this many bytes are computed again in every product. It holds the triangle of 22,000 rows.
STORED_BYTES = 2_000_000_000
# Computing an entry costs about this many multiplications beyond its inner product.
ENTRY_COST = 100
# A kernel whose two triangles differ by more than this share of its largest entry is not symmetric.
ASYMMETRY = 1e-5


def tile_length(matrix: Matrix) -> int:
    return TILE if matrix.is_on_host else DEVICE_TILE


class KernelMatrix:
    def __init__(self, kernel: Kernel, rows: Rows) -> None:
        self.order = n = rows.shape[0]
        is_copied = rows.matrix.is_on_host and not has_small_kernels()
        self._home = rows.matrix
        self._tile = min(COPIED_TILE if is_copied else tile_length(rows.matrix), n + -n % 32)
        self._spans = list(pieces(slice(0, n), self._tile))
        self._pairs = list(combinations_with_replacement(range(len(self._spans)), 2))
        self._compute: Callable[[int, int, Native], object]
        if kernel.name == "precomputed":
            self.diagonal, size = self._use_given(rows)
            stored, eps, self._cost = 0, float(np.max(rows.eps)), 0
        else:
            self.diagonal, size = self._use_kernel(kernel, kernel.points(rows.matrix))
            stored, eps = min(len(self._pairs), STORED_BYTES // (8 * self._tile**2)), 0.0
            self._cost = ENTRY_COST + rows.matrix.entries // n
        # Rounding in the entries as an eigenvalue: in storage it is random, and in arithmetic it may add up.
        self.rounding = size * max(
            float(resolution(eps, 1)[0]) * n**0.5, float(resolution(0.0, 1)[0]) * n / 8
        )
        self.is_computed_again = stored < len(self._pairs) and self._cost > 0
        # Stored tiles are spread evenly, so that each thread has as many to compute again.
        chosen = np.linspace(0, len(self._pairs) - 1, stored).astype(int).tolist()
        self._slots = {place: slot for slot, place in enumerate(chosen)}
        self._memory: Native = None
        self._passes = 0

    def _use_kernel(self, kernel: Kernel, points: Matrix) -> tuple[Array, float]:
        panels = [kernel.panel(points.rows(span)) for span in self._spans]
        self._compute = lambda i, j, out: kernel.tile(panels[i].left, panels[j].right, out)
        diagonal = require_finite(kernel.diagonal(points))
        if kernel.peaks_on_diagonal:
            return diagonal, float(diagonal.max())
        sample = points.rows(np.linspace(0, self.order - 1, min(self.order, 64)).astype(int))
        corner = require_finite(points.host(kernel.between(sample, sample)))
        size = float(max(np.abs(corner).max(), np.abs(diagonal).max()))
        if np.abs(corner - corner.T).max() > ASYMMETRY * size:
            raise ValueError("the callable `kernel` is not symmetric: k(x, y) differs from k(y, x)")
        return diagonal, size

    def _use_given(self, rows: Rows) -> tuple[Array, float]:
        if rows.shape[0] != rows.shape[1]:
            rows.refuse_non_finite()
            raise ValueError(f"a precomputed kernel must be square, and this one has shape {rows.shape}")

        def given(i: int, j: int) -> Array:
            return (
                rows.matrix.rows(self._spans[i]).columns(self._spans[j]).to_numpy().astype(float, copy=False)
            )

        self._compute = lambda i, j, out: rows.matrix.store(rows.matrix.operand(given(i, j)), out)
        size = float(np.max([np.abs(given(i, j)).max() for i, j in self._pairs]))
        for i, j in self._pairs:
            upper, lower = given(i, j), given(j, i).T
            gaps = np.abs(upper - lower)
            if not gaps.max() <= ASYMMETRY * size < np.inf:
                rows.refuse_non_finite()
                at = np.unravel_index(gaps.argmax(), gaps.shape)
                row, column = self._spans[i].start + at[0], self._spans[j].start + at[1]
                raise ValueError(
                    f"a precomputed kernel must be symmetric, but entry ({row}, {column}) is {upper[at]:g} "
                    f"and entry ({column}, {row}) is {lower[at]:g} (counting from 0)"
                )
        return np.concatenate([given(i, i).diagonal() for i in range(len(self._spans))]), size

    def dense(self) -> Array:
        matrix = self._home.empty((self.order, self.order), DOUBLE)

        def fill(part: slice) -> None:
            with np.errstate(all="ignore"):
                for i, j in self._pairs[part]:
                    rows, columns = self._spans[i], self._spans[j]
                    self._compute(i, j, matrix[rows, columns])
                    if i != j:
                        matrix[columns, rows] = matrix[rows, columns].T

        map_ranges(fill, len(self._pairs), self.order**2 / 2 * self._cost * self._home.is_on_host)
        return require_finite(self._home.host(matrix))

    def times(self, vectors: Array) -> Array:
        """vectors (b, n) @ K."""
        home, square = self._home, (self._tile, self._tile)
        if self._memory is None:
            self._memory = home.empty((len(self._slots), *square), DOUBLE)
        memory, columns, is_first = self._memory, np.ascontiguousarray(vectors.T), not self._passes
        self._passes += 1
        advance = progress.stage(f"Pass {self._passes} over the kernel", len(self._pairs))
        blocks = [home.operand(columns[span]) for span in self._spans]

        def sum_up(part: slice) -> Array:
            image, spare = home.operand(np.zeros_like(columns)), home.empty(square, DOUBLE)
            images = [image[span, :] for span in self._spans]
            with np.errstate(all="ignore"):
                for place in range(part.start, part.stop):
                    (i, j), slot = self._pairs[place], self._slots.get(place)
                    tile = (spare if slot is None else memory[slot, :, :])[
                        : blocks[i].shape[0], : blocks[j].shape[0]
                    ]
                    if is_first or slot is None:
                        self._compute(i, j, tile)
                    images[i] += tile @ blocks[j]
                    if i != j:
                        images[j] += tile.T @ blocks[i]
                    advance()
            return home.host(image)

        work = self.order**2 * (len(vectors) + self._cost) * home.is_on_host
        return require_finite(
            reduce(operator.iadd, map_ranges(sum_up, len(self._pairs), work, columns.size)).T
        )
