"""What a route is asked for."""

from dataclasses import dataclass

import numpy as np

from eigenspace.core.backend import Array, DType

# A cumulative share this close to the one asked for reaches it, so that rounding never decides a count.
SHARE_TIE = {4: 1e-6, 8: 1e-10}
# The promised error of a variance, relative to itself, by the bytes in a real number.
ACCURACY = {4: 1e-3, 8: 1e-6}
# The residual at which iterations stop, relative to the eigenvalue.
TOLERANCE = {4: 1e-3, 8: 1e-5}


def real_bytes(dtype: DType) -> int:
    return int(np.finfo(dtype).dtype.itemsize)


@dataclass(frozen=True)
class Request:
    """A count of components, a share of the variance, or with neither every component that is not null."""

    count: int | None = None
    share: float | None = None
    solver: str = "auto"
    tol: float | None = None
    seed: int | None = 0

    def get_tolerance(self, dtype: DType) -> float:
        return TOLERANCE[real_bytes(dtype)] if self.tol is None else self.tol

    def get_max_error(self, dtype: DType) -> float:
        """Return the relative eigenvalue error to guarantee. An explicit `tol` replaces the guarantee."""
        return ACCURACY[real_bytes(dtype)] if self.tol is None else np.inf

    def how_many(self, shares: Array, dtype: DType) -> int:
        """How many of these leading shares of the variance are wanted."""
        if self.share is None:
            return len(shares[: self.count])
        reached = np.cumsum(shares) >= self.share - SHARE_TIE[real_bytes(dtype)]
        return int(reached.argmax()) + 1 if reached.any() else len(shares)
