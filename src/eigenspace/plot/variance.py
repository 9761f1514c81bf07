"""How the variance is spread over the components."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from eigenspace.plot.style import COLORS, axes, legend_above

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def scree(model: Any, *, most: int = 40, ax: Axes | None = None) -> Axes:
    """Bars for the share of variance of the first `most` components, and a line for their running total."""
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    ax = axes(ax)
    shares = model.explained_variance_ratio_[:most]
    places = np.arange(1, len(shares) + 1)
    bars = ax.bar(places, shares, color=COLORS[0])
    (line,) = ax.plot(places, model.cumulative_variance_ratio_[:most], "o-", color=COLORS[4], markersize=4)
    ax.set(xlabel="Component", ylabel="Share of variance", xlim=(0.4, len(shares) + 0.6), ylim=(0, 1.04))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y", alpha=0.3)
    ax.set_axisbelow(True)
    legend_above(ax, [bars[0], line], ["Each", "Cumulative"])
    return ax
