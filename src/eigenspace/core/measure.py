"""One pass from Rows to Moments, in a frame where the sums neither cancel nor overflow."""

from dataclasses import replace
from functools import reduce

import numpy as np

from eigenspace.core.backend import Array, DType, Matrix, NumpyMatrix, double
from eigenspace.core.limits import check_order
from eigenspace.core.moments import EPS, MIN_DEVIATION_SPACINGS, SPACINGS, Moments, squared, weighted_scatter
from eigenspace.core.rank import resolution
from eigenspace.core.rows import Frame, Rows
from eigenspace.core.sums import sums_of

# Up to this size, products of a centred copy are faster than blocks.
COPIED_ENTRIES = 100_000
# Rows that are measured first, to choose a frame for the rest.
PILOT_ROWS = 96
# Parts up to these sizes are quicker to measure twice, if need be.
SMALL_ROWS = 1024
SMALL_SPARSE_ENTRIES = 200_000
# A squared mean up to this many variances costs three bits, less than the copy that a shift needs is worth.
HARMLESS_OFFSET = 8
# Sums of squares alone take less time than that copy, and double precision can spare them five bits.
HARMLESS_FOR_SQUARES = 32
# A pass whose sums of squares shrink by more than this on centring is repeated from the means it found.
WORST_CANCELLATION = 64
# Roundings in the sum of squares of a block.
BLOCK_ROUNDINGS = 16
# Mean squares in these ranges leave room for the squares of their rounding steps, and for their sums.
SAFE_SQUARES = {np.dtype(np.float32): (1e-20, 1e28), np.dtype(np.float64): (1e-120, 1e120)}


class _NonFiniteError(Exception):
    pass


def measure(rows: Rows, *, diagonal: bool = False, precise: bool = False) -> Moments:
    """The moments of each group of rows. `precise` multiplies in double precision whatever the data's."""
    p = rows.shape[1]
    if not diagonal:
        check_order(p)
    dtype = double(rows.matrix.dtype) if precise else rows.matrix.work_dtype
    if moments := _measure_copy(rows, dtype, diagonal):
        return _add_max_deviation(moments, rows)

    def in_one_place(rows: Rows) -> Moments:
        try:
            return rows.reduce(
                lambda part: _add_max_deviation(_measure_part(part, dtype, diagonal, precise), part),
                Moments.merge,
                width=0 if diagonal else p // 2,
                result_size=p * (rows.n_groups if diagonal else rows.n_groups + p),
            )
        except _NonFiniteError:
            rows.refuse_non_finite()
            raise ValueError("the data holds values beyond the range of float64") from None

    return rows.over_parts(in_one_place, Moments.merge)


def frame_near(
    moments: Moments, matrix: Matrix, *, always_shift: bool = False, harmless: float = HARMLESS_OFFSET
) -> Frame:
    """A frame for more passes over rows like those of `moments`."""
    means = moments.means
    far = squared(means) * moments.weight > harmless * moments.diagonal
    shift = None
    if far.any() or (always_shift and not matrix.is_sparse):
        # A sparse column that is far from zero is nearly full, so shifting it adds few entries.
        shift = (means * far if matrix.is_sparse else means).astype(matrix.work_dtype)
        shift = shift[0] if len(shift) == 1 else shift
    return Frame(shift, None if (moments.unit == 1).all() else moments.unit)


def is_small_and_plain(rows: Rows) -> bool:
    """Whether the rows are real, unweighted, in memory, and few enough to copy."""
    (n, p), matrix = rows.shape, rows.matrix
    is_plain = type(matrix) is NumpyMatrix and rows.weights is None and matrix.stored_dtype.kind != "c"
    return is_plain and n * max(p, rows.n_groups) <= COPIED_ENTRIES


def _measure_copy(rows: Rows, dtype: DType, diagonal: bool) -> Moments | None:
    """The textbook's two passes, if the rows are small and plain and every column varies within range."""
    if not is_small_and_plain(rows):
        return None
    (n, p), keys = rows.shape, rows.keys
    members = np.ones((1, n)) if keys is None else (keys == np.arange(rows.n_groups)[:, None]).astype(float)
    totals = members.sum(axis=1)
    members /= np.maximum(totals, 1)[:, None]
    with np.errstate(all="ignore"):
        values = rows.matrix.values.astype(float, copy=False)
        shift = members @ values
        centered = values - (shift if keys is None else shift[keys])
        scatter = np.vecdot(centered.T, centered.T) if diagonal else centered.T @ centered
        squares = scatter if diagonal else scatter.diagonal()
        low, high = SAFE_SQUARES[dtype]
        if not (low * n <= squares.min() and squares.max() / n + np.vdot(shift, shift) <= high):
            return None
    offset, error = members @ centered, BLOCK_ROUNDINGS * EPS * squares
    scatter -= weighted_scatter(totals, offset, scatter)
    return Moments(
        n, totals, shift, offset, scatter, error, np.ones(p), resolution(rows.eps, p), rows.matrix.dtype.name
    )


def _measure_part(rows: Rows, dtype: DType, diagonal: bool, precise: bool) -> Moments:
    with np.errstate(all="ignore"):
        matrix = rows.matrix
        is_small = rows.shape[0] <= SMALL_ROWS or (
            matrix.is_sparse and matrix.entries <= SMALL_SPARSE_ENTRIES
        )
        frame = _first_row(rows, dtype) if is_small else _pilot_frame(rows, dtype, diagonal, precise)
        moments, squares = _sum_up(rows, frame, dtype, diagonal)
        if _out_of_range(moments, squares, dtype, is_small):
            unit = _units(rows, dtype)
            if unit is not None or frame.unit is not None:
                moments, squares = _sum_up(rows, Frame(None, unit), dtype, diagonal)
        # Each repeat gains the digits of the precision, so two reach a constant column's exact value.
        for _ in range(2):
            if (squares <= WORST_CANCELLATION * moments.diagonal).all():
                break
            floor = moments.weight * (moments.rounding / WORST_CANCELLATION) ** 2
            if (squares <= WORST_CANCELLATION * np.maximum(moments.diagonal, floor)).all():
                break
            moments, squares = _sum_up(rows, frame_near(moments, matrix), dtype, diagonal)
        return moments


def _add_max_deviation(moments: Moments, rows: Rows) -> Moments:
    """Make one more pass if a column varies so little that only its extreme values tell it from rounding."""
    deviations = moments.standard_deviations
    if (SPACINGS * deviations > MIN_DEVIATION_SPACINGS * moments.rounding).all():
        return moments
    threshold = moments.min_deviations
    is_undecided = (deviations < threshold) & (deviations * moments.count**0.5 >= threshold / 2)
    if not is_undecided.any():
        return moments
    means = moments.means * is_undecided
    frame = Frame(means[0] if rows.keys is None else means, moments.unit)
    max_deviation = _find_max_abs(rows, frame, double(rows.matrix.dtype))
    return replace(moments, max_deviation=max_deviation * is_undecided)


def _find_max_abs(rows: Rows, frame: Frame, dtype: DType) -> Array:
    """Return each column's largest absolute value in `frame`. Of rows of weight 0, only a NaN shows."""
    counted = replace(rows, weights=None if rows.weights is None else np.sign(rows.weights))
    blocks = counted.blocks(frame, dtype, rows.cached_rows(dtype))
    return reduce(np.maximum, (block.matrix.peaks() for block in blocks), np.zeros(rows.shape[1]))


def _pilot_frame(rows: Rows, dtype: DType, diagonal: bool, precise: bool) -> Frame:
    sample = rows.sample(PILOT_ROWS)
    pilot = Rows(sample.matrix.whole(), stored_eps=rows.stored_eps)
    moments = _measure_copy(pilot, dtype, True) or _measure_part(pilot, dtype, True, precise)
    if diagonal and dtype == double(dtype):
        return frame_near(moments, rows.matrix, harmless=HARMLESS_FOR_SQUARES)
    return frame_near(moments, rows.matrix, always_shift=precise)


def _first_row(rows: Rows, dtype: DType) -> Frame:
    return Frame(None if rows.matrix.is_sparse else rows.matrix.rows(slice(0, 1)).to_numpy()[0].astype(dtype))


def _sum_up(rows: Rows, frame: Frame, dtype: DType, diagonal: bool) -> tuple[Moments, Array]:
    """The moments, and each column's sum of squares before it was centred."""
    (n, p), weights = rows.shape, rows.weights
    if rows.keys is None:
        totals = np.array([n if weights is None else weights.sum()], float)
    else:
        totals = np.bincount(rows.keys, weights, rows.n_groups).astype(float)
    # Weights of any size are brought to 1, where single precision can hold their products.
    heaviest = 1.0 if weights is None else float(weights.max()) or 1.0
    lighter = rows if weights is None else replace(rows, weights=weights / heaviest)
    shift, sums, scatter = sums_of(lighter, frame, dtype, totals, diagonal=diagonal)
    if heaviest != 1:
        scatter *= heaviest
    squares = (scatter if diagonal else scatter.diagonal()).real.copy()
    offset = sums / np.where(totals > 0, totals / heaviest, 1)[:, None]
    scatter -= weighted_scatter(totals, offset, scatter)
    moments = Moments(
        count=n if weights is None else int(np.count_nonzero(weights)),
        weights=totals,
        shift=shift,
        offset=offset,
        scatter=scatter,
        error=BLOCK_ROUNDINGS * float(np.finfo(dtype).eps) * squares,
        unit=np.ones(p) if frame.unit is None else frame.unit,
        resolution=resolution(rows.eps, p),
        precision=rows.matrix.dtype.name,
    )
    return moments, squares


def _out_of_range(moments: Moments, squares: Array, dtype: DType, is_small: bool) -> bool:
    """Whether some column may hold a NaN or an infinity, or be too large or too small to square."""
    low, high = SAFE_SQUARES[np.finfo(dtype).dtype]
    sizes = squares / (moments.weight or 1) + squared(moments.shift).max(axis=0)
    if low <= sizes.min() and sizes.max() <= high:
        return False
    # Columns of zeros are common. In a large part, whose pilot has been looked at, a zero sum shows them.
    zero = (sizes == 0) & ~moments.means.any(axis=0) & (not is_small)
    return not (zero | (low <= sizes) & (sizes <= high)).all()


def _units(rows: Rows, dtype: DType) -> Array | None:
    """A power of two near each column's largest value, unless every column is in range as it is."""
    peaks = _find_max_abs(rows, Frame(), dtype)
    if not np.isfinite(peaks).all():
        raise _NonFiniteError
    peaks[peaks == 0] = 1
    low, high = SAFE_SQUARES[np.finfo(dtype).dtype]
    if low <= peaks.min() ** 2 and 4 * peaks.max() ** 2 <= high:
        return None
    return np.ldexp(1.0, np.frexp(peaks)[1] - 1)
