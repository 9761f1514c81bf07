"""The control limits of T² and Q, for normal rows. docs/diagnostics.md gives their simulated rates.

Variances here are shares of the total, and m is the covariance's degrees of freedom.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincc, betainccinv, betaincinv, expit, fdtrc

from eigenspace.core.backend import Array
from eigenspace.core.remainder import Remainder, compute_unbiasing_factors

# The quadrature over a row's leverage has this many nodes, evenly spaced in the logit of its probability.
NODE_COUNT = 200
LOGIT_MARGIN = 8
# With as many components as degrees of freedom, every training row has the same T², up to this rounding.
T2_ROUNDING = 1e-2
# Equal eigenvalues are spread by this much, so that their skewness is defined.
MIN_RELATIVE_DEVIATION = 1e-4
# A row of higher leverage has a residual of rounding error, which leaving it out would magnify.
MAX_LEVERAGE = 0.99
# A training row whose log Q is this many interquartile ranges above the median is an outlier.
OUTLIER_RANGES = 3


class ControlLimits(NamedTuple):
    t2: float
    q: float | None  # None where the components leave no residual


class Cumulants(NamedTuple):
    """Σλ, Σλ² and Σλ³ of a sum of χ² variables with weights λ: its cumulants over 1, 2 and 8."""

    first: float
    second: float
    third: float

    def make_feasible(self, dimension: float) -> Cumulants:
        """Return the nearest that `dimension` positive weights can have."""
        second = np.clip(self.second, self.first**2 / dimension, self.first**2)
        return Cumulants(self.first, second, np.clip(self.third, second**2 / self.first, second**1.5))

    def fit_pearson(self) -> tuple[float, float, float]:
        """Return the shift, scale and dof of shift + scale·χ²(dof) with these cumulants (Imhof 1961)."""
        scale = self.third / self.second
        return self.first - self.second / scale, scale, self.second / scale**2


def compute_training_limits(remainder: Remainder, k: int, alpha: float) -> ControlLimits:
    """Given the covariance, a training row's standardised scores are uniform on a sphere in m dimensions.

    So T² is a Beta variable (Wilks 1963). Q is the rest of that Beta variable times an independent quadratic
    form, whose weights are the eigenvalues left out. Two distinct weights with their three moments stand
    for those, which makes the form a Beta variable too.
    """
    m = remainder.dof
    radius = m * m / remainder.n_rows
    t2 = radius * (
        float(betainccinv(k / 2, (m - k) / 2, alpha)) if 0 < k < m else (1 + T2_ROUNDING) * (k > 0)
    )
    if not remainder.share:
        return ControlLimits(t2, None)
    residual_dof = remainder.get_residual_dof(k)
    mean = remainder.share / residual_dof
    variance, third = remainder.tail.compute_central_sums(residual_dof) / residual_dof
    deviation = np.sqrt(max(variance, (MIN_RELATIVE_DEVIATION * mean) ** 2))
    # The upper weight lies `ratio` deviations above the mean, and the lower one 1 / `ratio` below.
    ratio = np.exp(np.arcsinh(np.clip(third / deviation**3, *np.sqrt(residual_dof) * np.array([-1, 1])) / 2))
    low, span = max(mean - deviation / ratio, 0), deviation * (ratio + 1 / ratio)
    a, b = residual_dof / 2 / (1 + ratio**2), residual_dof / 2 / (1 + ratio**-2)
    q = _solve_product_quantile(
        lambda values: betaincc(a, b, np.clip((values - low) / span, 0, 1)),
        low + span * betainccinv(a, b, alpha),
        lambda probabilities: betainccinv(residual_dof / 2, max(k, 1e-9) / 2, probabilities),
        alpha,
    )
    return ControlLimits(t2, radius * q)


def compute_prediction_limits(
    remainder: Remainder, variances: Array, alpha: float, *, is_principal: bool, unique_ratio: float
) -> ControlLimits:
    """Return the limits for a new row, from the `variances` (k,) along orthonormal axes of the components.

    T² is an F variable, times the part of each variance that new rows have too. Q is the residual of a
    regression on the scores: Pearson's three-moment fit, times one plus the row's leverage.
    `unique_ratio` is the typical share of a column's variance in the residual, if columns are scaled, else 0.
    """
    m, k, mean_error = remainder.dof, len(variances), 1 + remainder.centered / remainder.n_rows
    if not remainder.share:
        return ControlLimits(mean_error * float(_compute_t2_quantiles(np.ones(k), m, alpha)), None)
    residual_dof = remainder.get_residual_dof(k)
    dimension = max(int(np.count_nonzero(remainder.column_shares)) - k, 1)
    second, third = remainder.tail.compute_central_sums(residual_dof) * compute_unbiasing_factors(
        residual_dof
    )
    gain = m / residual_dof
    residual = Cumulants(remainder.share * gain, second * gain**2, third * gain**3).make_feasible(dimension)
    ratios = _estimate_variance_ratios(variances, residual, m)
    if is_principal:
        ratios = np.minimum(ratios, 1)
    # What the axes took of the training variance, beyond what a regression on given scores takes.
    overfit = variances * (1 - ratios) - residual.first / m * (1 + ratios)
    mean = max(residual.first + np.maximum(overfit, 0 if is_principal else -np.inf).sum(), remainder.share)
    # A new value over a standard deviation of the training rows has the moments of Student's t.
    if unique_ratio:
        ratios = np.maximum(ratios, np.minimum(ratios * m / max(m - 2, 1), 1))
    unique_ratio = min(unique_ratio * gain, 1)
    mean *= 1 + 2 * unique_ratio / max(m - 2, 1)
    kurtosis = 1 + 3 * unique_ratio**2 / max(m - 4, 1)
    second = residual.second / residual.first**2 * kurtosis
    third = residual.third / residual.first**3 * kurtosis**2
    observed = _estimate_left_out_cumulants(remainder)
    mean *= max(observed.first, 1) / (remainder.observed_ratio or 1)
    excess = max(observed.second / second, 1)
    shape = Cumulants(1, second * excess, max(third * excess**1.5, observed.third))
    shift, scale, dof = shape.make_feasible(np.inf).fit_pearson()
    # The χ² becomes an F variable, since its scale is estimated.
    q = _solve_product_quantile(
        lambda values: fdtrc(dof, dof * residual_dof, np.maximum(values - shift, 0) / (scale * dof)),
        shift + scale * dof * _invert_f(dof, dof * residual_dof, alpha),
        lambda probabilities: 1 + _compute_t2_quantiles(ratios, m, probabilities) / m,
        alpha,
    )
    return ControlLimits(mean_error * float(_compute_t2_quantiles(ratios, m, alpha)), mean_error * mean * q)


def _estimate_left_out_cumulants(remainder: Remainder) -> Cumulants:
    """Return those of Q over the stored training rows, each as if it had been left out of the fit.

    Leaving out a row of leverage h multiplies its residual by 1 / (1 − h). The limit allows for leverage
    itself, so these are of Q / (1 − h), with weights that give the left-out moments. The first is relative to
    the plain mean, and the others to the first.
    """
    if remainder.row_statistics is None or not (remainder.row_statistics[0] > 0).any():
        return Cumulants(1, 0, 0)
    n, (q, t2, weights) = remainder.n_rows, remainder.row_statistics[:, remainder.row_statistics[0] > 0]
    leverages = remainder.centered / n + t2 / (remainder.unbiasing * remainder.dof)
    # A row that is lighter than the average has less leverage. Of a heavy one, a single copy is left out.
    leverages *= np.minimum(weights / min(weights.mean(), 1), 1)
    gains = 1 / (1 - np.minimum(leverages, MAX_LEVERAGE))
    logs = np.log(q * gains**2)
    lower, median, upper = np.quantile(logs, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
    weights = weights * (logs <= median + OUTLIER_RANGES * (upper - lower))
    values = q * gains / np.average(q * gains, weights=weights)
    first, second, third = (np.average(values**power, weights=weights * gains**power) for power in (1, 2, 3))
    variance = (second / first**2 - 1) * n / (n - 1)
    third_moment = (third / first**3 - 3 * second / first**2 + 2) * n * n / ((n - 1) * max(n - 2, 1))
    return Cumulants(first, variance / 2, third_moment / 8)


def _estimate_variance_ratios(variances: Array, residual: Cumulants, m: float) -> Array:
    """Return the variance of new rows along each axis, over that of the training rows.

    It is 1 / |λ·s(λ)|², where s is the companion Stieltjes transform (Ledoit and Péché 2011). For a residual
    spectrum of Pearson's form, Silverstein's equation is a quadratic in x = −1/s.
    """
    shift, scale, dof = residual.fit_pearson()
    excess, aspect = variances - shift / m, dof / m
    half_sum = (excess + scale * (1 - aspect)) / 2
    root = half_sum + np.copysign(1, half_sum) * np.sqrt(half_sum**2 - excess * scale + 0j)
    # Below the spectrum of a residual with fewer dimensions than m, the other root applies.
    is_below = (aspect < 1) & (excess < scale * (1 + aspect))
    return np.abs(np.where(is_below, excess * scale / root, root) / variances) ** 2


def _compute_t2_quantiles(ratios: Array, m: float, probabilities: Array | float) -> Array:
    """Return upper quantiles of Σ ratioᵢ·tᵢ²/λᵢ. With ratios of 1 they are Hotelling's, exactly."""
    if not ratios.any():
        return np.zeros_like(probabilities)
    # The rest of a training variance is noise from many dimensions, which hardly varies between samples.
    uncertain = np.minimum(ratios, 1)
    typical, dof = np.average(uncertain, weights=ratios), max(m + 1 - uncertain.sum(), 1)
    quantiles = _invert_f(ratios.sum() ** 2 / (ratios @ ratios), dof / typical, probabilities)
    return ratios.sum() * m / (dof + 1 - typical) * quantiles


def _solve_product_quantile(
    survival: Callable[[Array], Array],
    quantile: Array | float,
    factor_quantiles: Callable[[Array], Array],
    alpha: float,
) -> float:
    """Return the upper `alpha` quantile of X·Y, for independent positive variables.

    X has this `survival` function and upper `alpha` quantile. `factor_quantiles` gives Y's upper quantiles.
    """
    from scipy.optimize import brentq  # slow to import

    probabilities = expit(np.linspace(np.log(alpha) - LOGIT_MARGIN, LOGIT_MARGIN, NODE_COUNT))
    factors, weights = factor_quantiles(probabilities), probabilities * (1 - probabilities)
    weights /= weights.sum()
    bracket = np.log(quantile * np.array([factors.min() / 2, factors.max() * 2]))
    return float(np.exp(brentq(lambda log: weights @ survival(np.exp(log) / factors) - alpha, *bracket)))


def _invert_f(first_dof: float, second_dof: float, probabilities: Array | float) -> Array:
    """Return upper quantiles of the F distribution. SciPy's take 1 − probability, which rounds."""
    a, b = first_dof / 2, second_dof / 2
    return b / a * betainccinv(a, b, probabilities) / betaincinv(b, a, probabilities)
