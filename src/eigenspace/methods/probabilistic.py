"""PCA as a normal distribution, with covariance VΛVᵀ on the components and equal noise elsewhere.

Tipping and Bishop (1999), Probabilistic principal component analysis.
"""

import numpy as np

from eigenspace.core.backend import Array, Native
from eigenspace.core.filler import Filler, with_holes
from eigenspace.core.rows import Rows
from eigenspace.core.spectrum import Spectrum


def build_imputer(spectrum: Spectrum, noise_ratio: float) -> Filler:
    """Return the conditional-mean imputer for noise of `noise_ratio` times the total variance."""
    projection, ratios = spectrum.projection, spectrum.shares
    if len(ratios) == len(projection.scale):
        # With every component kept, the last one can be the noise and the covariance stays the same.
        noise_ratio = max(ratios[-1], noise_ratio)
    is_signal = ratios > noise_ratio
    basis = projection.basis[:, is_signal].astype(projection.center.dtype)
    return Filler(projection.center, projection.scale, basis, noise_ratio / (ratios[is_signal] - noise_ratio))


def log_likelihoods(spectrum: Spectrum, rows: Rows) -> Native:
    """The log density of each row, in the units of the data. Under imputation, that of its observed cells."""
    projection, (p, k) = spectrum.projection, spectrum.projection.basis.shape
    if projection.basis.dtype.kind == "c":
        raise ValueError("Complex data not supported: the likelihood is that of a real normal distribution")
    if not spectrum.spreads.all() or (k < p and not spectrum.rest):
        raise ValueError(
            "the components leave no noise, so the covariance is singular and has no likelihood; "
            "set `n_components` below the rank of the data"
        )
    noise = np.sqrt(spectrum.rest) * spectrum.total_spread if k < p else 1.0
    constant = p / 2 * np.log(2 * np.pi) + np.log(spectrum.spreads).sum() + (p - k) * np.log(noise)
    constant += np.log(projection.scale).sum()

    def density(scaled: Array, scores: Array) -> Array:
        inside, outside = scores / spectrum.spreads, (scaled - scores @ projection.basis.T) / noise * (k < p)
        return -(np.vecdot(inside, inside) + np.vecdot(outside, outside))[:, None] / 2 - constant

    if spectrum.filler is None or not (missing_mask := with_holes(rows)[1]).any():
        return projection.map_scaled(rows, density, 1)[:, 0]
    imputer = build_imputer(spectrum, spectrum.rest)
    joint = projection.map_scaled(imputer.filled(rows), density, 1)[:, 0]
    conditional = _compute_conditional_peaks(imputer, noise if k < p else spectrum.spreads[-1], missing_mask)
    return joint - rows.matrix.operand(conditional.astype(rows.matrix.dtype))


def _compute_conditional_peaks(imputer: Filler, noise_deviation: float, missing_mask: Array) -> Array:
    """Return the log density of each row's missing cells at their conditional mean, given its other cells."""
    peaks = -(missing_mask @ np.log(np.sqrt(2 * np.pi) * noise_deviation * imputer.scale))
    for index, normal in imputer.iterate_normal_matrices(missing_mask):
        peaks[index] += (np.linalg.slogdet(normal).logabsdet - np.log1p(imputer.ridge).sum()) / 2
    return peaks
