"""LDA's `priors`: validation, and matching of their keys to the classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenspace.core.backend import Array, as_numpy
from eigenspace.estimators.label_values import normalize_label
from eigenspace.io.messages import format_list

# Admits priors that were rounded, such as 0.33 three times.
PRIOR_SUM = 0.02


def check_priors(priors: Any) -> Array | KeyedPriors:
    """Return probabilities that sum to 1: an array in class order, or by key for a mapping or a Series."""
    has_keys = hasattr(priors, "items")
    values = as_numpy([value for _, value in priors.items()] if has_keys else priors)
    if values.ndim != 1 or values.dtype.kind not in "iuf" or not (values > 0).all():
        raise ValueError(f"`priors` must be a list of positive numbers, one for each class, not {priors!r}")
    if not abs(values.sum() - 1) <= PRIOR_SUM:
        raise ValueError(f"`priors` must sum to 1, not {values.sum():g}")
    values = values / values.sum(dtype=float)
    if not has_keys:
        return values
    by_label: dict[Any, float] = {}
    for (key, _), value in zip(priors.items(), values.tolist(), strict=True):
        if (label := normalize_label(key)) in by_label:
            raise ValueError(f"`priors` has the key {_format_labels([label])} twice")
        by_label[label] = value
    return KeyedPriors(by_label)


@dataclass(frozen=True)
class KeyedPriors:
    by_label: dict[Any, float]

    def check_keys(self, classes: Array, required: Array, *, allow_unknown: bool = False) -> None:
        """Raise ValueError if a label in `required` has no key, or if a key is not in `classes`.

        With `allow_unknown`, such keys are reported only beside a missing one, which they may misspell.
        """
        known = set(map(normalize_label, classes))
        missing = [label for label in map(normalize_label, required) if label not in self.by_label]
        unknown = [key for key in self.by_label if key not in known]
        if missing or (unknown and not allow_unknown):
            problems = [
                f"{problem}: {_format_labels(labels)}"
                for problem, labels in (("classes with no key", missing), ("keys with no class", unknown))
                if labels
            ]
            raise ValueError(f"the keys of `priors` do not match the labels in y ({'; '.join(problems)})")

    def select(self, classes: Array) -> Array:
        """Return the priors of `classes` in that order. The keys left out are of classes with weight 0."""
        values = np.array([self.by_label[normalize_label(label)] for label in classes])
        return values / values.sum()


def _format_labels(labels: list[Any]) -> str:
    # Strings are quoted, so that "1" and 1 can be told apart.
    return format_list(
        [repr(label) if isinstance(label, str) else str(label) for label in labels], max_items=5
    )
