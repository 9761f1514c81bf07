"""Cross-validation of PLS for every count of components. It equals refitting each fold."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import batched
from typing import Annotated

import numpy as np

from eigenspace.core import progress
from eigenspace.core.backend import Array
from eigenspace.core.errors import UnresolvedMomentsError
from eigenspace.core.folds import Folds, all_but_each, moments_of, training_moments
from eigenspace.core.moments import Moments
from eigenspace.core.rows import Rows
from eigenspace.core.standardize import Standardization
from eigenspace.core.storage import Stored
from eigenspace.core.views import ViewMoments, ViewRows, Views, standardized
from eigenspace.methods.pls import Calibration, check_moments_resolve, pls
from eigenspace.methods.pls_downdate import downdated_trials, suits_downdating
from eigenspace.methods.pls_trials import FoldFit, Trial

# Wide data with more columns than this is refitted from its rows, with no p × p matrix.
WIDEST_MOMENTS = 1000
# Folds are solved in step while their covariances, of this many entries in all, stay in cache.
IN_STEP_ENTRIES = 300_000


@dataclass(frozen=True)
class ValidatedCalibration(Calibration):
    rmse_by_count: Annotated[Array, Stored("rmse_by_count", "counts q")]
    n_splits: Annotated[int, Stored("n_splits")]


def pls_cv(views: ViewRows, folds: Folds, *, most: int, scale: bool) -> ValidatedCalibration:
    if _suits_moments(views, folds, most):

        def second_pass(fits: list[FoldFit]) -> list[Array]:
            return [fit.trial(views, test).squares[0] for fit, test in zip(fits, folds.tests, strict=True)]

        with views.naming_cells():
            joint = views.joint()
            moments = [moments_of(joint, test) for test in folds.tests]
        with suppress(UnresolvedMomentsError):
            return pls_cv_of_moments(moments, views.x.shape[1], joint, second_pass, most=most, scale=scale)
    trials, source, y = held_out(views, folds, most, scale)
    squares, weights = (np.concatenate(parts) for parts in zip(*(trial[2:] for trial in trials), strict=True))
    return _refit(source, y, squares, weights, scale)


def _suits_moments(views: ViewRows, folds: Folds, most: int) -> bool:
    """Whether the folds share out the rows, and their errors come cheaper from moments than from rows."""
    (n, p), q = views.x.shape, views.y.shape[1]
    is_partition = folds.training is None and sum(map(len, folds.tests)) == n
    is_long = min(map(len, folds.tests)) >= (p + q) * q
    return is_partition and is_long and folds.are_kept(p + q) and not suits_downdating(views, folds, most)


def pls_cv_of_moments(
    folds: Sequence[Moments],
    width: int,
    rows: Rows,
    second_pass: Callable[[list[FoldFit]], list[Array]],
    *,
    most: int,
    scale: bool,
) -> ValidatedCalibration:
    """From the moments that each fold holds out. A near-perfect fit needs a `second_pass` for its errors."""
    whole = ViewMoments(reduce(Moments.merge, folds), width, rows)
    y = whole.standardize(True, True)[1]
    count = _most_components(most, width, whole.joint.count - max(fold.count for fold in folds))
    check_moments_resolve(whole, count, scale)
    trainings = (ViewMoments(rest, width) for rest in all_but_each(folds))
    batches = batched(trainings, max(IN_STEP_ENTRIES // width**2, 1), strict=False)
    fits = [fit for batch in batches for fit in FoldFit.of_each(batch, count, scale, y.scale)]
    squares = [found for found in map(FoldFit.squares, fits, folds, strict=True) if found is not None]
    squares = squares if len(squares) == len(fits) else second_pass(fits)
    return _refit(whole, y, np.array(squares), np.array([fold.weight for fold in folds]), scale)


def _most_components(most: int, width: int, training_rows: int) -> int:
    if training_rows < 2:
        raise ValueError("a fold of `cv` leaves 1 sample (row) or none to train on; at least 2 are needed")
    return min(most, width, training_rows - 1)


def _refit(
    source: Views, y: Standardization, squares: Array, weights: Array, scale: bool
) -> ValidatedCalibration:
    """With the smallest count whose error is within one standard error of the best."""
    n_splits = len(weights)
    squares, weights = squares[weights > 0], weights[weights > 0]
    if not len(weights):
        raise ValueError("every held-out row has zero weight")
    # Responses count alike when they are scaled, and otherwise in their own units.
    by_fold = squares @ (np.ones(len(y.scale)) if scale else (y.scale * (y.factor > 0) / y.scale.max()) ** 2)
    by_fold /= weights[:, None]
    shares = weights / weights.sum()
    errors = shares @ by_fold
    best = errors.argmin()
    standard_error = np.sqrt(shares @ (by_fold[:, best] - errors[best]) ** 2 / max(len(shares) - 1, 1))
    # Errors at the level of rounding are all as good as each other.
    enough = errors[best] + standard_error + y.rounding @ y.rounding * y.magnitude**2
    calibration = pls(source, count=int(np.argmax(errors <= enough)) + 1, scale=scale)
    return ValidatedCalibration(
        **vars(calibration),
        rmse_by_count=np.sqrt(squares.sum(axis=0) / weights.sum()) * y.scale,
        n_splits=n_splits,
    )


def held_out_predictions(views: ViewRows, folds: Folds, *, count: int, scale: bool) -> Array:
    if not np.array_equal(np.sort(np.concatenate(folds.tests)), np.arange(views.x.shape[0])):
        raise ValueError("held-out predictions need a `cv` that holds out each row exactly once")
    most = _most_components(count, views.x.shape[1], _fewest_training_rows(views.x, folds))
    if most < count:
        raise ValueError(f"`n_components={count}` is too many: the folds allow at most {most}")
    trials, _, y = held_out(views, folds, count, scale)
    predictions = views.y.matrix.to_numpy().astype(float)
    for trial in trials:
        predictions[trial.rows] -= trial.residuals * y.scale
    return predictions


def held_out(
    views: ViewRows, folds: Folds, most: int, scale: bool
) -> tuple[list[Trial], Views, Standardization]:
    """The trials of all the folds, the cheapest source for a fit to all the rows, and Y's scale."""
    y = standardized(views.y, True)
    count = _most_components(most, views.x.shape[1], _fewest_training_rows(views.x, folds))
    with views.naming_cells():
        trials, source = _run_trials(views, folds, count, scale, y.scale)
    try:
        if isinstance(source, ViewMoments):
            check_moments_resolve(source, count, scale)
    except UnresolvedMomentsError:
        trials = [
            FoldFit.of_each([training], count, scale, y.scale, refine=True)[0].trial(views, test)
            for training, test in zip(_training_rows(views, folds), folds.tests, strict=True)
        ]
    return trials, source, y


def _run_trials(
    views: ViewRows, folds: Folds, count: int, scale: bool, unit: Array
) -> tuple[list[Trial], Views]:
    n, p = views.x.shape
    trials: list[Trial] = []
    source: Views = views
    if suits_downdating(views, folds, count):
        trials, folds, source = downdated_trials(views, folds, count, scale, unit)
    if not folds.tests:
        return trials, source
    joint = views.joint()
    if p > max(n, WIDEST_MOMENTS):
        sources: Iterator[Views] = _training_rows(views, folds)
    else:
        sources = (ViewMoments(moments, p) for moments in training_moments(joint, folds))
    advance = progress.stage("Cross-validating", len(folds.tests))
    for training, test in zip(sources, folds.tests, strict=True):
        advance()
        trials.append(FoldFit.of_each([training], count, scale, unit)[0].trial(views, test))
        if source is views and isinstance(training, ViewMoments):
            is_partition = folds.training is None
            source = (
                ViewMoments(training.joint.merge(moments_of(joint, test)), p, joint)
                if is_partition
                else views.measure()
            )
    return trials, source


def _fewest_training_rows(rows: Rows, folds: Folds) -> int:
    counted = np.ones(rows.shape[0], bool) if rows.weights is None else rows.weights > 0
    if folds.training is not None:
        return min(int(counted[index].sum()) for index in folds.training)
    return int(counted.sum()) - max(int(counted[index].sum()) for index in folds.tests)


def _training_rows(views: ViewRows, folds: Folds) -> Iterator[ViewRows]:
    """Each fold as weights on all the rows, which copies nothing."""
    n = views.x.shape[0]
    for fold in range(len(folds.tests)):
        weights = np.bincount(folds.training_rows(fold, n), minlength=n) * (
            1.0 if views.x.weights is None else views.x.weights
        )
        yield ViewRows(replace(views.x, weights=weights), replace(views.y, weights=weights))
