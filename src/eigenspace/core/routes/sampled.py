"""For tall data, the covariance S of a sample of the rows starts and preconditions the Krylov solver.

About three passes then meet the tolerance, where the plain recurrence takes ten or more. Random probes in the
same passes verify that no leading component is missing, so the result does not depend on the sample.
"""

from dataclasses import dataclass, replace
from math import ceil, log

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.core.errors import HandOverError
from eigenspace.core.krylov import Eigenpairs, Guide, Operator, Search, leading_eigenpairs
from eigenspace.core.measure import measure
from eigenspace.core.operators import DataOperator
from eigenspace.core.rank import deflate
from eigenspace.core.rows import Rows

SAMPLE_ROWS = 8000
# The start must reach eigenvalues this far below the last one requested, or corrections converge slowly.
GAP = 0.15
# The Neumann series of a correction is summed until its terms have shrunk by this factor.
SERIES_TOLERANCE = 0.05
MAX_PASSES = 6
# A component is missed with probability P(χ² with 4 degrees of freedom < 0.05²) = 8e-7.
PROBE_COUNT = 4
PROBE_TOLERANCE = 0.05


def applies(rows: Rows) -> bool:
    """Whether a sample's covariance is both cheap and close to the whole's."""
    n, p = rows.counted().shape
    return not rows.matrix.is_sparse and n >= 5 * SAMPLE_ROWS and p <= SAMPLE_ROWS / 4


def eigenpairs(data: DataOperator, operator: Operator, count: int, search: Search) -> Eigenpairs:
    """Return the leading eigenpairs of the whole covariance, or raise HandOverError for a poor sample."""
    moments = measure(data.rows.sample(SAMPLE_ROWS, int(search.rng.integers(2**32))))
    width = count + max(count // 2, 8)
    if moments.count < SAMPLE_ROWS / 4 or width > operator.order / 2:
        raise HandOverError("the sample is too small")
    covariance = replace(data.standard.remeasured(moments), divisor=moments.weight).covariance()
    preconditioner = _Preconditioner.build(covariance, count, width, search)
    probed = _ProbedOperator(operator, preconditioner, count, search.rng)
    result = leading_eigenpairs(
        replace(operator, times=probed.multiply),
        count,
        replace(search, budget=MAX_PASSES * count + width, patience=np.inf),
        Guide(preconditioner.start, preconditioner.solve),
    )
    while not probed.is_verified:
        probed.multiply(result.vectors[:0])
    return result


@dataclass(frozen=True)
class _Preconditioner:
    covariance: Array  # S, in single precision
    start: Array  # (width, p), its approximate leading eigenvectors
    cutoff: float  # the last of their eigenvalues

    @classmethod
    def build(cls, covariance: Array, count: int, width: int, search: Search) -> _Preconditioner:
        covariance = covariance.astype(np.complex64 if covariance.dtype.kind == "c" else np.float32)
        operator = Operator(lambda vectors: _multiply_in_single(vectors, covariance), len(covariance), 1e-7)
        coarse_search = replace(search, tol=0.05, budget=operator.order, patience=np.inf, max_error=np.inf)
        values, start, _ = leading_eigenpairs(operator, width, coarse_search)
        cutoff = max(float(values[-1]), operator.noise(values[0]))
        if not cutoff < (1 - GAP) * values[count - 1]:
            raise HandOverError("the sample's spectrum is too flat to precondition the solver")
        return cls(covariance, start, cutoff)

    def solve(self, residuals: Array, values: Array) -> Array:
        """Solve d·(λ − S) = r outside the start, where S is smaller than λ, by its Neumann series."""
        shifts = np.maximum(values, self.cutoff / (1 - GAP / 2))[:, None]
        ratio = max(self.cutoff / shifts.min(), SERIES_TOLERANCE)
        correction = term = residuals / shifts
        for _ in range(ceil(log(SERIES_TOLERANCE, ratio)) - 1):
            term = deflate(_multiply_in_single(term, self.covariance) / shifts, self.start)
            correction = correction + term
        return correction


class _ProbedOperator:
    """Products with the covariance C that also verify that C < θ outside the start.

    θ is a lower bound on the last requested eigenvalue. Each pass applies x ← x + (θ − S)⁻¹(C − θ)x to the
    probes x. The series for the inverse is positive definite whatever S is. So if C reaches θ outside the
    start, there is a direction along which no probe shrinks, and each started with a standard normal there.
    """

    def __init__(
        self, operator: Operator, preconditioner: _Preconditioner, count: int, rng: np.random.Generator
    ) -> None:
        self._operator, self._preconditioner, self._count = operator, preconditioner, count
        self._probes = deflate(rng.standard_normal((PROBE_COUNT, operator.order)), preconditioner.start)
        self._norm, self._threshold, self._pass_count = np.inf, 0.0, 0

    @property
    def is_verified(self) -> bool:
        return self._norm < PROBE_TOLERANCE

    def multiply(self, vectors: Array) -> Array:
        """Return vectors @ C. The first call must pass an orthonormal basis of the start."""
        if self.is_verified:
            return self._operator.times(vectors)
        product, probe_product = np.split(
            self._operator.times(np.vstack([vectors, self._probes])), [len(vectors)]
        )
        if not self._pass_count:
            self._threshold = np.linalg.eigvalsh(product @ vectors.conj().T)[-self._count]
        self._update_probes(probe_product)
        return product

    def _update_probes(self, product: Array) -> None:
        residuals = deflate(product - self._threshold * self._probes, self._preconditioner.start)
        corrections = self._preconditioner.solve(residuals, np.full(PROBE_COUNT, self._threshold))
        self._probes, self._pass_count = self._probes + corrections, self._pass_count + 1
        previous_norm, self._norm = self._norm, float(np.linalg.norm(self._probes, 2))
        if not self.is_verified and (self._norm >= previous_norm or self._pass_count == MAX_PASSES):
            raise HandOverError("the sample may lack a leading component")


def _multiply_in_single(vectors: Array, matrix: Array) -> Array:
    return (vectors.astype(matrix.dtype) @ matrix).astype(np.result_type(matrix, float))
