"""Principal component analysis: the eigenvectors of C = (X − m)ᴴ(X − m) / (n − ddof)."""

from dataclasses import replace

from eigenspace.core.decomposition import decompose
from eigenspace.core.moments import Moments
from eigenspace.core.projection import reciprocal
from eigenspace.core.residual_sample import ResidualSample, needs_row_statistics
from eigenspace.core.routes.request import Request
from eigenspace.core.rows import Rows
from eigenspace.core.spectrum import Spectrum
from eigenspace.methods.imputation import completed
from eigenspace.methods.rank_choice import choose_rank
from eigenspace.methods.residue import drop_residue


def pca(
    source: Rows | Moments,
    request: Request,
    *,
    center: bool,
    scale: bool,
    whiten: bool,
    ddof: float,
    rule: str | None = None,
    impute: bool = False,
    calibrate: bool = False,
) -> Spectrum:
    """With `calibrate`, the residuals of the rows also enter the Q limit."""
    filler, observed_ratio = None, 1.0
    if impute and isinstance(source, Rows):
        source, filler, observed_ratio = completed(source, request, rule)
    spectrum = decompose(source, request, center=center, scale=scale, ddof=ddof)
    if whiten and not scale:
        remedy = 'pass `scale=True`, or whiten with `method="pca-cor"`'
        spectrum = drop_residue(spectrum, source, request, remedy)
    if rule is not None:
        spectrum = spectrum.leading(choose_rank(rule, spectrum, request.seed))
    if calibrate and isinstance(source, Rows):
        spectrum = _add_row_statistics(spectrum, source)
    if filler is not None:
        remainder = replace(spectrum.remainder, observed_ratio=observed_ratio)
        spectrum = replace(spectrum, filler=filler, remainder=remainder)
    if not whiten:
        return spectrum
    return replace(spectrum, projection=replace(spectrum.projection, gain=reciprocal(spectrum.spreads)))


def _add_row_statistics(spectrum: Spectrum, rows: Rows) -> Spectrum:
    """Some solvers have the statistics already, as a by-product."""
    remainder = spectrum.remainder
    is_missing = remainder.share > 0 and remainder.row_statistics is None
    if not (is_missing and needs_row_statistics(remainder.n_rows, rows.shape[1])):
        return spectrum
    sample = ResidualSample.from_rows(rows, spectrum.projection, spectrum.spreads, spectrum.total_spread)
    return replace(spectrum, remainder=sample.attach_to(remainder))
