"""How the columns relate to the components and to each other."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from eigenspace.io.names import generate_names
from eigenspace.io.table import to_dense
from eigenspace.plot.naming import column_names, response_names, score_prefix
from eigenspace.plot.style import COLORS, DASHES, GREY, axes, legend_above, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED_COLUMNS = 20


def loadings(
    model: Any, *, n_components: int = 2, view: Literal["x", "y"] = "x", ax: Axes | None = None
) -> Axes:
    """Each column's loading on the first components: bars for a few columns, and curves for many.

    `view="y"` gives the responses of a CCA or a PLS. PLS-SVD has no loadings, and gives its weights.
    """
    for attribute in (["loadings_"] if view == "x" else []) + [f"{view}_loadings_", f"{view}_weights_"]:
        if (values := getattr(model, attribute, None)) is not None:
            names = column_names(model) if view == "x" else response_names(model)
            quantity = "Weight" if attribute.endswith("weights_") else "Loading"
            legend = generate_names(score_prefix(model, view), n_components)
            return profiles(values[:, :n_components], names, legend, quantity=quantity, ax=ax)
    raise ValueError(f"a {type(model).__name__} has no loadings to draw for `view={view!r}`")


def varimax_loadings(model: Any, *, n_components: int = 4, ax: Axes | None = None) -> Axes:
    """A PCA's loadings on the first components, after varimax has turned all that it keeps."""
    values = model.varimax().loadings[:, :n_components]
    return profiles(values, column_names(model), generate_names("RC", n_components), ax=ax)


def contributions(model: Any, *, n_components: int = 2, ax: Axes | None = None) -> Axes:
    """Each column's part in a PCA's first components, in percent, with a line at an equal part for all."""
    values, names = model.variable_contributions_[:, :n_components], column_names(model)
    legend = generate_names(score_prefix(model), n_components)
    return profiles(values, names, legend, quantity="Contribution (%)", line=100 / len(names), ax=ax)


def cos2(model: Any, *, n_components: int = 2, ax: Axes | None = None) -> Axes:
    """The share of each column's variance that each of a PCA's first components holds."""
    values, legend = model.variable_cos2_[:, :n_components], generate_names(score_prefix(model), n_components)
    return profiles(values, column_names(model), legend, quantity="cos²", ax=ax)


def coefficients(model: Any, *, response: int = 0, ax: Axes | None = None) -> Axes:
    """Each column's coefficient in the regression of one response."""
    return profiles(model.coef_[[response]].T, column_names(model), quantity="Coefficient", ax=ax)


def vip(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each column's importance in a PLS regression, with a line at 1."""
    return profiles(model.vip_[:, None], column_names(model), quantity="VIP", line=1, ax=ax)


def profiles(
    values: NDArray[Any],
    names: Sequence[str],
    legend: Sequence[str] = (),
    *,
    quantity: str = "Loading",
    line: float = 0,
    ax: Axes | None = None,
) -> Axes:
    """A row of `values` for each name: bars for a few names, and curves for many."""
    ax, curves = axes(ax), np.real(values).T
    places, handles = np.arange(len(names)), list[Any]()
    if len(names) <= MOST_NAMED_COLUMNS:
        height = 0.8 / len(curves)
        for i, curve in enumerate(curves):
            middle = places - 0.4 + (i + 0.5) * height
            handles.append(ax.barh(middle, curve, height, color=COLORS[i % len(COLORS)])[0])
        ax.set_yticks(places, [literal(name) for name in names])
        ax.set(xlabel=quantity, ylim=(len(names) - 0.5, -0.5))
        ax.locator_params(axis="x", nbins=5)
        ax.axvline(line, color=GREY, linewidth=0.8)
    else:
        for i, curve in enumerate(curves):
            color, dashes = COLORS[i % len(COLORS)], DASHES[i % len(DASHES)]
            handles += ax.plot(places, curve, color=color, ls=dashes, lw=1.2, rasterized=len(names) > 2000)
        ticks = np.linspace(0, len(names) - 1, 5).round().astype(int)
        ax.set_xticks(ticks, [literal(names[tick], 10) for tick in ticks])
        ax.set(xlabel="Column", ylabel=quantity)
        ax.axhline(line, color=GREY, linewidth=0.8)
    if legend:
        legend_above(ax, handles, legend[: len(curves)])
    return ax


def correlations(model: Any, X: Any, *, after: bool = True, ax: Axes | None = None) -> Axes:
    """The correlations among the first 20 columns of `X`, after the model's transform or before it."""
    ax = axes(ax)
    values = model.transform(X) if after else getattr(X, "values", X)
    first = (values.tocsr() if hasattr(values, "tocsr") else np.asarray(values))[:, :MOST_NAMED_COLUMNS]
    first = to_dense(first)
    names = (
        generate_names(score_prefix(model), first.shape[1])
        if after
        else column_names(model)[: first.shape[1]]
    )
    # A constant column has no correlations, and stays blank.
    with np.errstate(all="ignore"):
        matrix = np.atleast_2d(np.corrcoef(first / np.abs(first).max(axis=0), rowvar=False))
    image = ax.imshow(np.real(matrix), cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none")
    size = "medium" if len(names) <= 10 else "x-small"
    labels = [literal(name, 14) for name in names]
    ax.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor", fontsize=size)
    ax.set_yticks(range(len(names)), labels, fontsize=size)
    ax.figure.colorbar(image, ax=ax, label="Correlation", ticks=[-1, 0, 1])
    return ax
