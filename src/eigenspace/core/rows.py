"""Rows: a source of blocks that can be read again. Threads live behind it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import ClassVar, NamedTuple

import numpy as np

from eigenspace.core.backend import Array, DType, MappedMatrix, Matrix, Native, RowFunction, Scratch, stacked
from eigenspace.core.errors import BadValueError
from eigenspace.core.limits import check_memory
from eigenspace.core.threads import map_ranges, pieces

# Blocks of this size stay in a core's cache between the steps of a pass.
CACHED_BYTES = 800_000
# Single precision sums over more rows than this lose more than a few roundings.
MOST_ROWS = 4096
# A gathered copy of this size is worth a pass on threads.
CHUNK_ENTRIES = 4_000_000
# Reading an entry from memory takes about as long as this many multiplications.
READ_COST = 30
# Up to this order, BLAS's threads save an eigensolver less time than their spinning costs afterwards.
UNTHREADED_ORDER = 512


class Frame(NamedTuple):
    """The coordinates X / unit − shift in which a pass multiplies. None skips the step.

    The shift, (p,) or one row per group, keeps sums of squares from cancelling.
    The units, powers of two, keep them from overflowing.
    """

    shift: Array | None = None
    unit: Array | None = None


class Block(NamedTuple):
    """Rows in a frame, each times its lever: the square root of its weight."""

    matrix: Matrix
    lever: Array
    keys: Array | None


@dataclass(frozen=True)
class Rows:
    """n × p data, with an optional weight and group key (0 to n_groups − 1) for each row."""

    is_parted: ClassVar[bool] = False
    matrix: Matrix
    names: Sequence[str] | None = None
    weights: Array | None = None
    keys: Array | None = None
    n_groups: int = 1
    stored_eps: Array | None = None  # of each column, where they were stored less precisely than `matrix`
    role: str = "X"  # what errors call the table

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def eps(self) -> Array | float:
        """The relative spacing of the numbers as the user stored them."""
        return self.matrix.eps if self.stored_eps is None else self.stored_eps

    @staticmethod
    def stacked(parts: Sequence[Rows]) -> Rows:
        """The parts one below the other, in this machine's memory."""
        weights = [part.weights for part in parts if part.weights is not None]
        matrix = stacked([part.matrix for part in parts])
        return replace(parts[0], matrix=matrix, weights=np.concatenate(weights) if weights else None)

    def counted(self) -> Rows:
        """With an exact shape."""
        return self

    def gathered(self) -> Rows:
        """All in one place, for what needs any row at any time."""
        return self

    def mapped(self, function: RowFunction, width: int) -> Rows:
        """`function(block, out)` of the rows, worked out a block at a time."""
        return Rows(MappedMatrix(self.matrix, function, width), weights=self.weights)

    def select(self, index: slice | Array) -> Rows:
        weights, keys = (None if column is None else column[index] for column in (self.weights, self.keys))
        return Rows(
            self.matrix.rows(index), self.names, weights, keys, self.n_groups, self.stored_eps, self.role
        )

    def chunks(self, index: Array) -> Iterator[Rows]:
        """The rows at `index`, with no large copy: a run is a view, and others come a few at a time."""
        if (np.diff(index) == 1).all():
            yield self.select(slice(int(index[0]), int(index[-1]) + 1))
            return
        length = max(CHUNK_ENTRIES * self.shape[0] // max(self.matrix.entries, 1), MOST_ROWS)
        for span in pieces(slice(0, len(index)), length):
            yield self.select(index[span])

    def sample(self, count: int, seed: int = 0) -> Rows:
        """One row from each of `count` equal stretches, so that neither order nor a period misleads."""
        edges = np.arange(count + 1) * self.shape[0] // count
        return self.select(np.random.default_rng(seed).integers(edges[:-1], edges[1:]))

    def at_most(self, count: int, seed: int = 0) -> Rows:
        """A sample, or all the rows if they are few."""
        return self.sample(count, seed) if self.counted().shape[0] > count else self.gathered()

    def over_parts[T](self, step: Callable[[Rows], T], combine: Callable[[T, T], T]) -> T:
        """Apply `step` to each part that lies in one place, and combine the results in order."""
        return step(self)

    def reduce[T](
        self, step: Callable[[Rows], T], combine: Callable[[T, T], T], width: int, result_size: int = 0
    ) -> T:
        """The same, with each part shared among threads.

        `width` is the count of multiplications that `step` spends on each entry.
        """

        def on_threads(rows: Rows) -> T:
            results = map_ranges(
                lambda span: step(rows.select(span)), rows.shape[0], rows.work(width), result_size
            )
            return reduce(combine, results)

        return self.over_parts(on_threads, combine)

    def work(self, per_entry: float, per_row: float = 0) -> float:
        """The multiplications of a pass that our threads could share. Another library has its own."""
        return (
            self.matrix.entries * (READ_COST + per_entry) + self.shape[0] * per_row
        ) * self.matrix.is_on_host

    @property
    def fit_work(self) -> float:
        """The work of a fit that our own threads suit: none, if its eigenproblem needs BLAS's."""
        order = min(self.shape)
        return 0 if self.is_parted or order > UNTHREADED_ORDER else self.work(order // 2)

    def cached_rows(self, dtype: DType, least: int = 128, n_bytes: int = CACHED_BYTES) -> int:
        """The length of a block that is read more than once. Products need the `least` to run at speed."""
        return min(max(n_bytes // (self.shape[1] * dtype.itemsize), least), MOST_ROWS)

    def blocks(self, frame: Frame, dtype: DType, length: int) -> Iterator[Block]:
        """The rows in order. Each block may overwrite the one before."""
        n = self.shape[0]
        length = self.matrix.block_length(0, length)
        scratch, real = Scratch(), np.finfo(dtype).dtype
        ones = np.ones(min(length, n), real)
        for span in pieces(slice(0, n), length):
            lever = None if self.weights is None else np.sqrt(self.weights[span]).astype(real)
            keys = None if self.keys is None else self.keys[span]
            shift = frame.shift if frame.shift is None or frame.shift.ndim == 1 else frame.shift[keys]
            matrix = self.matrix.rows(span).prepared(
                dtype, scratch, unit=frame.unit, shift=shift, lever=lever
            )
            yield Block(matrix, ones[: matrix.shape[0]] if lever is None else lever, keys)

    def map(
        self,
        step: Callable[[Matrix, Scratch], Native],
        width: int,
        dtype: DType,
        length: int,
        cost: float = 0,
    ) -> Native:
        """Stack the results of `step` on each block into an n × width array of the data's own kind.

        `cost` is the multiplications for each row beyond one product of the result's width.
        """
        n = self.shape[0]
        check_memory(n * width * dtype.itemsize, f"a result of {n:,} × {width:,}", "pass the rows in blocks")
        out = self.matrix.empty((n, width), dtype)

        def fill(part: slice) -> bool:
            scratch = Scratch()
            for span in pieces(part, length):
                with np.errstate(all="ignore"):
                    self.matrix.store(step(self.matrix.rows(span), scratch), out[span, :])
                if not self.matrix.all_finite(out[span, :]):
                    return False
            return True

        if not all(map_ranges(fill, n, self.work(width, cost))):
            self.refuse_non_finite()
            raise ValueError(f"the result is too large for {dtype}; use float64, or rescale the data")
        return out

    def refuse_non_finite(self) -> None:
        """Name the first NaN or infinity. One shows in the result of any pass, so look only then."""
        for span in pieces(slice(0, self.shape[0]), self.cached_rows(self.matrix.dtype)):
            block = self.matrix.rows(span).to_numpy()
            for row, column in np.argwhere(~np.isfinite(block))[:1].tolist():
                missing = np.isnan(block[row, column])
                raise BadValueError(
                    "has a missing value (NaN)" if missing else "is infinite",
                    f"{'fill it in' if missing else 'correct it'}, or leave the row out",
                    span.start + row,
                    column,
                    None if self.names is None else self.names[column],
                    self.role,
                )
