"""Kernel PCA as linear PCA of explicit features, in time and memory linear in n.

The Nyström features of x are the coordinates of φ(x) in the span of the landmarks: k(x, landmarks) @ L⁻ᵀ,
where LLᵀ is the landmarks' own kernel matrix.
"""

import operator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from eigenspace.core import progress
from eigenspace.core.backend import Array, Matrix, Native, in_memory
from eigenspace.core.decomposition import decompose
from eigenspace.core.kernel_matrix import TILE, tile_length
from eigenspace.core.kernels import DOUBLE, Kernel, require_finite
from eigenspace.core.landmarks import SAMPLE_ROWS, choose_landmarks
from eigenspace.core.limits import check_memory, check_order
from eigenspace.core.measure import measure
from eigenspace.core.projection import reciprocal
from eigenspace.core.rank import complete, is_null, padded
from eigenspace.core.routes.request import ACCURACY, SHARE_TIE, Request, real_bytes
from eigenspace.core.rows import MOST_ROWS, Rows
from eigenspace.core.signs import signs
from eigenspace.core.spectrum import Spectrum
from eigenspace.core.threads import pieces
from eigenspace.methods.feature_space import Anchors, FeatureAxes
from eigenspace.methods.kernel_pca import KernelSpectrum, anchors_of, require_variance


def nystrom(
    rows: Rows, kernel: Kernel, request: Request, *, center: bool, n_landmarks: int
) -> KernelSpectrum:
    n, rng = rows.shape[0], np.random.default_rng(request.seed)
    if request.count is not None and request.count > n_landmarks:
        raise ValueError(f"`n_components={request.count}` is more than `n_landmarks={n_landmarks}` can give")
    size = min(n, max(SAMPLE_ROWS, n_landmarks))
    most = min(n_landmarks, size)
    needed = 8 * (most * size + 8 * most**2 + 3 * n * (request.count or most))
    check_memory(needed, f"{most:,} landmarks for {n:,} rows", "lower `n_landmarks` or `n_components`")
    check_order(most)
    sample = kernel.points(in_memory(rows.at_most(size, int(rng.integers(2**32))).matrix))
    places, lower = choose_landmarks(kernel, sample, most, rng)
    to_features = solve_triangular(lower, np.eye(require_variance(len(places))), lower=True).T
    mean_length = rows.over_parts(partial(_trace, kernel), operator.add) / n
    landmarks = sample.rows(places)
    spectrum = _feature_spectrum(rows, kernel, request, center, landmarks, to_features)
    mean = spectrum.projection.center
    kernel_means = solve_triangular(to_features, mean, trans="T")
    coef = to_features @ spectrum.projection.basis
    axes = FeatureAxes(kernel, rows.shape[1], coef, to_features @ mean, kernel_means, anchors_of(landmarks))
    return replace(
        _with_scores(rows, request, spectrum, axes, mean_length), n_landmarks=len(places), route="landmarks"
    )


def linear(rows: Rows, kernel: Kernel, request: Request, *, center: bool) -> KernelSpectrum:
    """The linear and cosine kernels' features are the points. The axes and the mean serve as anchors."""

    def write_points(block: Matrix, out: Native) -> None:
        points = kernel.points(block)
        out[...] = points.to_numpy() if points.is_sparse else points.values

    features = rows.mapped(write_points, rows.shape[1])
    spectrum = decompose(features, _wanted(request, features), center=center, scale=False, ddof=0)
    mean, directions = spectrum.projection.center, spectrum.projection.basis.T
    if kernel.rounding is not None:
        is_kept = ~is_null(spectrum.spreads, directions, kernel.rounding)
        spectrum, directions = replace(spectrum, spreads=spectrum.spreads[is_kept]), directions[is_kept]
    anchors = np.vstack([directions, mean])
    coefs = np.eye(len(anchors))
    axes = FeatureAxes(kernel, len(mean), coefs[:, :-1], coefs[-1], anchors @ mean, Anchors(anchors.ravel()))
    return _with_scores(rows, request, spectrum, axes)


def _wanted(request: Request, features: Rows) -> Request:
    return Request(request.count and min(request.count, *features.shape), solver="covariance_eigh")


def _with_scores(
    rows: Rows, request: Request, spectrum: Spectrum, axes: FeatureAxes, mean_length: float = 0.0
) -> KernelSpectrum:
    """Cut to the axes asked for. Where landmarks leave something out, `mean_length` is the mean k(x, x)."""
    n, mean = rows.shape[0], spectrum.projection.center
    captured = spectrum.total_spread**2 * bool(spectrum.spreads.any())
    total = max(mean_length - mean @ mean, captured) or 1.0

    variances = spectrum.spreads**2
    rank = request.how_many(variances[variances > 0] / total, rows.matrix.dtype)
    if request.share is not None and request.share > captured / total + SHARE_TIE[4] and captured:
        raise ValueError(
            f"the {len(mean):,} landmarks hold {captured / total:.1%} of the variance, less than the "
            f"{request.share:.1%} asked for; raise `n_landmarks`, or ask for less"
        )
    count = require_variance(request.count or rank)
    axes = replace(axes, coef=padded(axes.coef.T[:rank], count).T)
    spreads = padded(spectrum.spreads[:rank], count) * axes.unit
    scores = rows.over_parts(lambda part: [part.matrix.host(axes.scores(part, DOUBLE))], operator.add)
    vectors = np.concatenate(scores) if len(scores) > 1 else scores[0]
    vectors *= reciprocal(spreads * np.sqrt(n))
    vectors = complete(vectors.T[:rank], count)
    flips = np.concatenate([signs(vector[None]) for vector in vectors])
    vectors *= flips[:, None]
    return KernelSpectrum(
        replace(axes, coef=axes.coef * flips),
        spreads,
        vectors.T,
        total**0.5 * axes.unit,
        1 - captured / total if mean_length else 0.0,
        0,
        spectrum.route,
    )


def _trace(kernel: Kernel, rows: Rows) -> float:
    blocks = map(rows.matrix.rows, pieces(slice(0, rows.shape[0]), MOST_ROWS))
    return sum(float(kernel.diagonal(kernel.points(block)).sum()) for block in blocks)


def _feature_spectrum(
    rows: Rows, kernel: Kernel, request: Request, center: bool, landmarks: Matrix, to_features: Array
) -> Spectrum:
    n, width, right = rows.shape[0], len(to_features), kernel.panel(landmarks).right
    advance = progress.stage("Measuring the rows", -(-n // TILE))

    def write_kernel(block: Matrix, out: Native) -> None:
        left = kernel.panel(kernel.points(block)).left
        others = right if block.is_on_host else block.like(right.to_numpy())
        for span in pieces(slice(0, block.shape[0]), tile_length(block)):
            require_finite(kernel.tile(left.rows(span), others, out[span, :]))
            advance()

    def write_features(block: Matrix, out: Native) -> None:
        write_kernel(block, out)
        out[...] = out @ block.operand(to_features)

    kernel_rows = rows.mapped(write_kernel, width)
    wanted = _wanted(request, kernel_rows)
    # Mapping the moments, not each row, saves two thirds of the work, unless the landmarks are so alike
    # that it magnifies the rounding.
    moments = measure(kernel_rows).mapped(to_features)
    spectrum = decompose(moments, wanted, center=center, scale=False, ddof=0)
    errors = (moments if center else moments.about_zero()).error @ spectrum.projection.basis**2 / n
    is_resolved = errors <= ACCURACY[real_bytes(rows.matrix.dtype)] * spectrum.spreads**2
    if is_resolved.all() and len(is_resolved) == (wanted.count or min(width, n - center)):
        return spectrum
    return decompose(rows.mapped(write_features, width), wanted, center=center, scale=False, ddof=0)
