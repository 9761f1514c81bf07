"""Rounding residue: directions so small beside the largest that whitening them would amplify only noise."""

import warnings
from dataclasses import replace

import numpy as np

from eigenspace.core.moments import Moments, squared
from eigenspace.core.routes.request import Request
from eigenspace.core.rows import Rows
from eigenspace.core.spectrum import Spectrum

# Columns that share a unit carry the rounding of the largest direction: this many eps of its deviation.
RESIDUE_EPS = 4
MAX_NAMED_COLUMNS = 10
PACKAGE_DIRECTORY = __file__.rpartition("methods")[0]


def drop_residue(spectrum: Spectrum, source: Rows | Moments, request: Request, remedy: str) -> Spectrum:
    """Make the residue null, with a warning. Its components are removed unless `request` has a count."""
    basis, deviations = spectrum.projection.basis, spectrum.spreads
    threshold = _compute_threshold(spectrum)
    is_residue = (deviations > 0) & (deviations < threshold)
    if not (residue_count := int(is_residue.sum())):
        return spectrum
    # Name the columns that lie mostly in those directions, or else those with the largest parts in them.
    parts = squared(basis[:, is_residue]).sum(axis=1)
    columns = np.flatnonzero(parts >= parts.max() / 3).tolist()
    names = source.names if isinstance(source, Rows) else None
    labels = [str(j) if names is None else f'"{names[j]}"' for j in columns[:MAX_NAMED_COLUMNS]]
    listing = ", ".join(labels + ["..."] * (len(columns) > len(labels))) + " (counting from 0)" * (not names)
    warnings.warn(
        f"{residue_count} direction(s) in column(s) {listing} have a standard deviation below "
        f"{threshold:.1e}, which is rounding error beside the other columns, and are whitened to 0; "
        f"if those columns have other units, {remedy}",
        skip_file_prefixes=(PACKAGE_DIRECTORY,),
    )
    spectrum = replace(spectrum, spreads=np.where(is_residue, 0, deviations))
    if request.count is not None:
        return spectrum
    return spectrum.leading(int(np.count_nonzero(spectrum.spreads)))


def _compute_threshold(spectrum: Spectrum) -> float:
    """Return the standard deviation below which a direction is residue.

    A whole column of residue shows that a program computed the columns. That is usually a network in float32,
    whose output became float64 only in a text file or a list, so float32's rounding applies too. It is taken
    beside the median column, which one column in large units does not move.
    """
    threshold = RESIDUE_EPS * float(np.finfo(spectrum.projection.basis.dtype).eps) * spectrum.spreads[0]
    column_ratios = spectrum.remainder.column_shares
    deviations = np.sqrt(column_ratios[column_ratios > 0]) * spectrum.total_spread
    if not (deviations < threshold).any():
        return threshold
    median = np.quantile(deviations, 0.5, method="lower")
    return max(threshold, RESIDUE_EPS * float(np.finfo(np.float32).eps) * median)
