"""Spectrum: the principal axes that a decomposition keeps, and what it knows of the rest."""

from dataclasses import dataclass, replace
from typing import Annotated

from eigenspace.core.backend import Array
from eigenspace.core.filler import Filler
from eigenspace.core.projection import Projection
from eigenspace.core.remainder import Remainder, Tail
from eigenspace.core.storage import Stored


@dataclass(frozen=True)
class Spectrum:
    """The projection on k principal axes. Null axes come last, with a spread of exactly 0."""

    projection: Annotated[Projection, Stored("")]  # its basis is in the precision of the data
    # standard deviations: unlike variances, they cannot overflow
    spreads: Annotated[Array, Stored("spreads", "k")]
    total_spread: Annotated[float, Stored("total_spread")]  # the square root of the total variance
    rest: Annotated[float, Stored("rest")]  # the share of the variance in each component left out, on average
    divisor: Annotated[float, Stored("divisor")]
    n_samples: Annotated[int, Stored("n_samples")]
    route: Annotated[str, Stored("route")]
    remainder: Annotated[Remainder, Stored("remainder.")]
    filler: Annotated[Filler | None, Stored("filler.")] = None

    @property
    def shares(self) -> Array:
        return (self.spreads / self.total_spread) ** 2

    def leading(self, count: int) -> Spectrum:
        """The first components of a whole spectrum."""
        tail, whole = Tail.of(self.shares[count:]), self.projection
        size, (dimensions, cube_ratio) = min(len(whole.scale), self.remainder.n_rows), tail.moment_ratios
        return replace(
            self,
            projection=replace(whole, basis=whole.basis[:, :count].copy(order="F"), gain=whole.gain[:count]),
            spreads=self.spreads[:count],
            rest=tail.total / max(size - count, 1),
            remainder=replace(
                self.remainder,
                share=tail.total,
                dimensions=dimensions,
                cube_ratio=cube_ratio,
                row_statistics=None,
            ),
        )
