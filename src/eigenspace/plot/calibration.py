"""How well a regression predicts one of its responses, which are counted from 0."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from eigenspace.plot.naming import response_names
from eigenspace.plot.points import draw_rows, point_look
from eigenspace.plot.style import COLORS, GREY, axes, legend_above, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def error_curve(
    model: Any, *, response: int = 0, rmse: NDArray[Any] | None = None, ax: Axes | None = None
) -> Axes:
    """The cross-validated error with 1, 2, ... components, marking the count kept and the lowest error.

    `rmse` stands in for the `rmse_` of a PLSRegressionCV, for a model that has none.
    """
    from matplotlib.ticker import MaxNLocator

    if rmse is None and not hasattr(model, "rmse_"):
        raise ValueError(
            f"a {type(model).__name__} has no error curve; fit a PLSRegressionCV, or pass `rmse`"
        )
    rmse = _column(model.rmse_ if rmse is None else rmse, response)
    ax, kept, name = axes(ax), model.n_components_, response_names(model)[response]
    best = int(np.argmin(rmse)) + 1
    ax.plot(np.arange(1, len(rmse) + 1), rmse, "o-", color=COLORS[0], markersize=4)
    ring = ax.scatter(kept, rmse[kept - 1], s=150, facecolors="none", edgecolors=COLORS[4], lw=2, zorder=3)
    floor = ax.axhline(rmse[best - 1], color=GREY, linewidth=1, linestyle="--", zorder=0)
    ax.set(xlabel="Components", ylabel=f"RMSECV of {literal(name)}", xlim=(0.4, len(rmse) + 0.6))
    ax.set_ylim(0, 1.08 * np.max(rmse) or 1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    names = [f"Kept: {rmse[kept - 1]:.3g} at {kept}", f"Best: {rmse[best - 1]:.3g} at {best}"]
    legend_above(ax, [ring, floor], names, marker_scale=0.8)
    return ax


def predictions(
    model: Any, X: Any, y: Any, *, response: int = 0, held_out: Any = None, ax: Axes | None = None
) -> Axes:
    """The model's predictions for `X` against `y`, beside any `held_out` ones of cross-validation."""
    observed, fitted = _column(y, response), _column(model.predict(X), response)
    ax, name = axes(ax), response_names(model)[response]
    look = point_look(len(observed))
    if held_out is None:
        ax.scatter(observed, fitted, color=COLORS[0], **look)
    else:
        own = ax.scatter(observed, fitted, color=COLORS[1], marker="s", **look)
        unseen = ax.scatter(observed, _column(held_out, response), color=COLORS[0], **look)
        legend_above(ax, [own, unseen], ["Calibration", "Cross-validation"], marker_scale=1.3)
    limits = [*ax.get_xlim(), *ax.get_ylim()]
    span = min(limits), max(limits)
    ax.plot(span, span, color=GREY, linewidth=1, zorder=0)
    ax.set(xlabel=f"Observed {literal(name)}", ylabel=f"Predicted {literal(name)}", xlim=span, ylim=span)
    return ax


def residuals(
    model: Any,
    X: Any,
    y: Any,
    *,
    response: int = 0,
    held_out: Any = None,
    labels: Sequence[object] | None = None,
    names: Sequence[object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Predicted less observed against predicted values, with lines at twice their root mean square.

    The predictions are the model's for `X`, or those of cross-validation if `held_out` has them.
    """
    predicted = _column(model.predict(X) if held_out is None else held_out, response)
    ax, name, errors = axes(ax), response_names(model)[response], predicted - _column(y, response)
    band = 2 * np.hypot.reduce(errors) / np.sqrt(len(errors))
    for level, style in ((0, "-"), (band, "--"), (-band, "--")):
        ax.axhline(level, color=GREY, linewidth=0.8, linestyle=style, zorder=0)
    return draw_rows(ax, np.c_[predicted, errors], [f"Predicted {literal(name)}", "Residual"], labels, names)


def _column(values: Any, response: int) -> NDArray[Any]:
    return np.asarray(values).reshape(len(values), -1)[:, response]
