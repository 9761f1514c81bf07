"""The figures of eigenfaces."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from eigenspace.images.pixels import as_floats, checked, errors_by_rank
from eigenspace.plot.images import montage, montage_height, stretched
from eigenspace.plot.style import COLORS, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# An axis that spans less than this ratio has too few powers of ten to be read by.
_NARROW = 100
# Wide enough for a rank and its error.
_TILE_INCHES = 1.1


def eigenfaces(model: Any, *, most: int = 23, per_row: int = 6, ax: Axes | None = None) -> Axes:
    """The mean face, then the first eigenfaces with their shares of the variance. Zero is mid grey."""
    shares = model.explained_variance_ratio_[:most]
    titles = ["Mean", *(f"{place}: {share:.1%}" for place, share in enumerate(shares, 1))]
    tiles = np.concatenate([model.mean_face_[None], stretched(model.eigenfaces_[:most])])
    return montage(tiles, titles, per_row=per_row, ax=ax)


def face_spectrum(model: Any, *, ax: Axes | None = None) -> Axes:
    """The spread along every eigenface, on logarithmic axes."""
    from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

    ax, spreads = axes(ax), model.standard_deviations_
    ax.loglog(
        np.arange(1, len(spreads) + 1), np.where(spreads > 0, spreads, np.nan), ".-", color=COLORS[0], ms=3
    )
    ax.set(xlabel="Eigenface", ylabel="Standard deviation")
    for axis in (ax.xaxis, ax.yaxis):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < _NARROW * low else (1,)))
        axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axis.set_minor_formatter(NullFormatter())
    ax.grid(alpha=0.3)
    return ax


def rebuilt_faces(
    model: Any,
    images: NDArray[Any],
    ranks: Sequence[int],
    names: Sequence[str] = (),
    *,
    ax: Axes | None = None,
) -> Axes:
    """Each image beside its reconstructions, with their root mean square errors in grey levels."""
    images = as_floats(checked(images))
    if ax is None:
        ax = axes(None)
        ax.figure.figure.set_size_inches(rebuilt_size(images, ranks))
    rebuilt = [model.reconstruct(images, rank) for rank in ranks]
    errors = errors_by_rank(images, rebuilt)
    titles = []
    for place, row in enumerate(errors):
        titles.append("\n".join(["Original", *names[place : place + 1]]))
        titles += [f"Rank {rank}\nerror {error:.2f}" for rank, error in zip(ranks, row, strict=True)]
    tiles = np.stack([images, *rebuilt], axis=1).reshape(-1, *images.shape[1:])
    return montage(tiles, titles, per_row=len(ranks) + 1, ax=ax)


def rebuilt_size(images: NDArray[Any], ranks: Sequence[int]) -> tuple[float, float]:
    """The width and height in inches that `rebuilt_faces` needs."""
    per_row = len(ranks) + 1
    width = _TILE_INCHES * per_row
    return width, montage_height(images.shape[1:], len(images) * per_row, per_row, width, lines=2)
