"""What is said about a model whose components share out the variance."""

from functools import partial
from typing import Any

import numpy as np

from eigenspace import plot
from eigenspace.io.messages import format_count
from eigenspace.report.page import Figure, Table, aligned, first_of, percent

VARIANCES = ["explained_variance_", "explained_variance_ratio_", "cumulative_variance_ratio_"]
_ENOUGH = 0.9


def enough_components(model: Any) -> int:
    """The fewest that hold 90% of the variance, or else all that the model keeps."""
    totals = model.cumulative_variance_ratio_
    return min(int(np.searchsorted(totals, _ENOUGH)) + 1, len(totals))


def holding(model: Any, count: int, noun: str = "component") -> str:
    """As in "2 components hold 95.8% of the variance"."""
    share = percent(model.cumulative_variance_ratio_[count - 1])
    return f"{format_count(count, noun)} {'holds' if count == 1 else 'hold'} {share} of the variance"


def keeping(model: Any, noun: str = "component") -> str:
    share = percent(model.cumulative_variance_ratio_[-1])
    return f"The model keeps {format_count(model.n_components_, noun)}, with {share} of the variance."


def centring_and_divisor(model: Any) -> list[str]:
    divisor = f"divisor n - {model.ddof:g}" if model.ddof else "divisor n"
    return ["centred" if model.center else "not centred", divisor]


def variance_table(model: Any, names: list[str], most_rows: int) -> Table:
    count = min(most_rows, model.n_components_)
    columns = {
        "": names[:count],
        "Std. deviation": aligned(model.standard_deviations_[:count]),
        "Share": [f"{share:.2%}" for share in model.explained_variance_ratio_[:count]],
        "Cumulative": [f"{share:.2%}" for share in model.cumulative_variance_ratio_[:count]],
    }
    return Table.of_columns("Variance", columns, first_of(count, model.n_components_))


def scree_figure(model: Any, title: str = "How much each component holds") -> Figure:
    return Figure(title, keeping(model), partial(plot.scree, model))
