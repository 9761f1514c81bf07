"""What is said and drawn about images that were rebuilt, or compressed."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenspace.io.compressed import Record
from eigenspace.io.messages import format_count
from eigenspace.io.names import deduplicate_names
from eigenspace.plot.faces import rebuilt_faces, rebuilt_size
from eigenspace.report.page import Page, Section, Table, first_of

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
_DOTS_PER_INCH = 170
_MOST_ROWS, _MOST_COLUMNS, _NAME_WIDTH = 12, 4, 16


def draw_reconstructions(
    basis: Any, images: NDArray[Any], ranks: Sequence[int], names: Sequence[str], path: Path
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=rebuilt_size(images, ranks))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        rebuilt_faces(basis, images, ranks, [*map(_ending, names)], ax=figure.add_axes((0, 0, 1, 1)))
        figure.savefig(path, dpi=_DOTS_PER_INCH, bbox_inches="tight", pad_inches=0.05)


def _ending(name: str) -> str:
    """Long names of images differ at their ends."""
    return name if len(name) <= _NAME_WIDTH else "…" + name[1 - _NAME_WIDTH :]


def errors_page(names: Sequence[str], ranks: Sequence[int], errors: NDArray[Any]) -> Page:
    """`errors` has a row for each image and a column for each rank."""
    lead = "The root mean square error in grey levels of 255, before any clipping"
    title = f"Reconstruction of {names[0] if len(names) == 1 else format_count(len(names), 'image')}"
    columns = {"Error": errors[0]}
    if 1 < len(names) <= _MOST_COLUMNS:
        columns = dict(zip(deduplicate_names([_ending(name) for name in names]), errors, strict=True))
    elif len(names) > 1:
        columns = {"Mean error": errors.mean(axis=0), "Least": errors.min(axis=0), "Most": errors.max(axis=0)}
    rows = [[str(rank), *(f"{each[j]:.4f}" for each in columns.values())] for j, rank in enumerate(ranks)]
    return Page(title, [f"{lead}."], [Section("", tables=[Table("Rank", ["", *columns], rows)])])


def compression_page(records: Sequence[Record], psnr: NDArray[Any], size: int, target: Path) -> Page:
    exact = np.isinf(psnr)
    quality = "with no loss" if exact.all() else f"at a mean PSNR of {_mean_psnr(psnr):.2f} dB"
    each = f", {size / len(records):,.0f} per image," if len(records) > 1 else ""
    lead = [f"{size:,} bytes{each} {quality}."]
    if exact.any() and not exact.all():
        lead.append(f"That leaves out {format_count(int(exact.sum()), 'image')} with no loss.")
    rows = [
        [r.name, f"{r.rank:,}", f"{value:.2f}"] for r, value in zip(records[:_MOST_ROWS], psnr, strict=False)
    ]
    table = Table("Image", ["", "Rank", "PSNR"], rows, first_of(len(rows), len(records)))
    return Page(
        f"{format_count(len(records), 'image')} in {target.name}", lead, [Section("", tables=[table])]
    )


def compression_results(records: Sequence[Record], psnr: NDArray[Any], size: int) -> dict[str, object]:
    """What `--json` prints."""
    names, ranks = [record.name for record in records], [record.rank for record in records]
    return {"bytes": size, "files": names, "ranks": ranks, "psnr": psnr, "mean_psnr": _mean_psnr(psnr)}


def _mean_psnr(psnr: NDArray[Any]) -> float:
    """It leaves out images that lost nothing, whose PSNR is infinite."""
    finite = psnr[np.isfinite(psnr)]
    return float(finite.mean()) if len(finite) else np.inf
