"""Whitening. With C = RΛRᵀ, z = UΛ^(-1/2)Rᵀ(x − m) is white for any orthogonal U, and each method picks one.

Kessy, Lewin and Strimmer (2018), Optimal whitening and decorrelation.
"""

from dataclasses import replace

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.decomposition import decompose
from eigenspace.core.limits import check_order
from eigenspace.core.moments import Moments
from eigenspace.core.projection import Projection, reciprocal
from eigenspace.core.rank import complete, padded
from eigenspace.core.routes.request import Request
from eigenspace.core.rows import Rows
from eigenspace.core.spectrum import Spectrum
from eigenspace.methods.residue import drop_residue

METHODS = ("zca", "pca", "zca-cor", "pca-cor", "cholesky")


def whitening(
    source: Rows | Moments,
    request: Request,
    *,
    method: str,
    rotation: Array | None,
    regularization: float,
    center: bool,
    ddof: float,
) -> Spectrum:
    spectrum = decompose(source, request, center=center, scale=method.endswith("-cor"), ddof=ddof)
    if method in ("zca", "pca"):
        spectrum = drop_residue(spectrum, source, request, f'use `method="{method}-cor"`')
    p, k = spectrum.projection.basis.shape
    # The mean eigenvalue is the total variance over p. This is the square root of its share.
    added = spectrum.total_spread * np.sqrt(regularization / p)
    if method == "cholesky":
        return _cholesky(spectrum, added)
    gain = reciprocal(np.hypot(spectrum.spreads, added)) * (spectrum.spreads > 0)
    turn: Array | None
    if method.startswith("zca"):
        turn = spectrum.projection.basis.conj().T
    elif rotation is None or len(rotation) == k:
        turn = None if rotation is None else rotation.T
    else:
        raise ValueError(
            f"`rotation` is {len(rotation)} × {len(rotation)}, but {k} components are kept; "
            f"pass a {k} × {k} rotation, or set `n_components` to its size"
        )
    return replace(spectrum, projection=replace(spectrum.projection, gain=gain, rotation=turn))


def _cholesky(spectrum: Spectrum, added: float) -> Spectrum:
    """The upper triangular W with WᵀW = C⁻¹ is the R of Λ^(-1/2)Rᵀ = QR, so U = Qᵀ."""
    center, scale, basis = spectrum.projection.center, spectrum.projection.scale, spectrum.projection.basis
    p, rank = basis.shape
    if rank < p and not added:
        raise ValueError(
            f'`method="cholesky"` needs full rank, but the {p} columns have rank {rank}: some are '
            'constant or collinear; leave them out, set `regularization`, or use `method="zca"`'
        )
    check_order(p)
    basis, spreads = complete(basis.conj().T, p).conj().T, padded(spectrum.spreads, p)
    gain = 1 / np.hypot(spreads, added)
    q, r = np.linalg.qr((basis * gain).T)
    turn = (q * np.sign(r.diagonal())).conj()
    return replace(spectrum, projection=Projection(center, scale, basis, gain, turn), spreads=spreads)
