"""The one sign rule: the entry of largest size in a component is positive."""

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.rows import CACHED_BYTES, READ_COST
from eigenspace.core.threads import map_ranges, pieces

# Among entries this close to the largest the first decides, so that rounding does not.
TIE = 1e-3


def signs(axes: Array) -> Array:
    """For each row, the sign (or complex phase) to multiply it by."""
    sizes = np.abs(axes)
    first = (sizes >= (1 - TIE) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    deciding = axes[np.arange(len(axes)), first]
    return np.sign(deciding + (deciding == 0)).conj()


def orient(axes: Array) -> None:
    """Apply the rule to each row, in place."""

    def orient_range(part: slice) -> None:
        for span in pieces(part, CACHED_BYTES // 2 // axes[0].nbytes):
            axes[span] *= signs(axes[span])[:, None]

    if len(axes):
        map_ranges(orient_range, len(axes), axes.size * 2 * READ_COST)
