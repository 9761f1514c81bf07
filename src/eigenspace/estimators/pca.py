"""The PCA estimator."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from eigenspace.core.backend import Array, Native, as_numpy
from eigenspace.core.decomposition import ROUTES
from eigenspace.core.errors import BadValueError, ImputableValueError
from eigenspace.core.moments import Moments, squared
from eigenspace.core.projection import reciprocal
from eigenspace.core.rows import Frame, Rows
from eigenspace.core.spectrum import Spectrum
from eigenspace.estimators import parameters
from eigenspace.estimators.lazy import by_blocks
from eigenspace.estimators.monitoring import Monitoring
from eigenspace.estimators.spectral import SpectralModel
from eigenspace.methods.control import Monitor
from eigenspace.methods.pca import pca
from eigenspace.methods.probabilistic import log_likelihoods
from eigenspace.methods.rank_choice import RULES
from eigenspace.methods.varimax import Varimax, varimax

SOLVERS = {"auto": "auto", **{route: route for route in ROUTES}, "arpack": "krylov", "randomized": "krylov"}


class PCA(Monitoring, SpectralModel):
    """Principal component analysis of real or complex, dense or sparse data.

    Parameters
    ----------
    n_components : int, float, str or None
        A count, a share of the variance between 0 and 1, or None for the numerical rank. "gavish-donoho",
        "parallel" and "mle" keep the components that stand above the noise.
    center : bool
        Subtract each column's mean.
    scale : bool
        Divide each column by its standard deviation.
    whiten : bool
        Give scores of unit variance.
    ddof : float
        Variances are divided by the count of rows (or their total weight) less this.
    missing : {"error", "impute"}
        With "impute", NaN cells are filled in by regularised iterative PCA, and an incomplete new row is
        scored from the cells that it has.
    svd_solver : {"auto", "covariance_eigh", "gram_eigh", "krylov", "full"}
        The route to the answer. "arpack" and "randomized" mean "krylov".
    tol : float or None
        The Krylov route stops when ‖Cv − λv‖ ≤ tol·λ. None means 1e-3 in float32 and 1e-5 in float64.
    random_state : int, NumPy generator or None
        Seeds the Krylov route and parallel analysis.

    Examples
    --------
    >>> from eigenspace import PCA
    >>> model = PCA(n_components=1).fit([[0, 0], [3, 4], [6, 8]])
    >>> model.components_, model.explained_variance_
    (array([[0.6, 0.8]]), array([25.]))
    """

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        center: bool = True,
        scale: bool = False,
        whiten: bool = False,
        ddof: float = 1,
        missing: str = "error",
        svd_solver: str = "auto",
        tol: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.center = center
        self.scale = scale
        self.whiten = whiten
        self.ddof = ddof
        self.missing = missing
        self.svd_solver = svd_solver
        self.tol = tol
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "impute"
        return tags

    def _method(self) -> Callable[[Any], Spectrum]:
        is_rule = isinstance(self.n_components, str)
        rule = parameters.choice("n_components", self.n_components, RULES) if is_rule else None
        wanted = None if is_rule else self.n_components
        request = parameters.solver_request(
            wanted, "svd_solver", self.svd_solver, SOLVERS, self.tol, self.random_state
        )
        return partial(
            pca,
            request=request,
            center=parameters.flag("center", self.center),
            scale=parameters.flag("scale", self.scale),
            whiten=parameters.flag("whiten", self.whiten),
            ddof=parameters.number("ddof", self.ddof),
            rule=rule,
            impute=parameters.choice("missing", self.missing, ["error", "impute"]) == "impute",
            calibrate=True,
        )

    def _fit(self, rows: Rows, y: Any) -> Self:
        try:
            return super()._fit(rows, y)
        except BadValueError as error:
            if "NaN" not in error.problem or rows.matrix.is_sparse or rows.is_parted:
                raise
            count = sum(
                int(np.isnan(block.to_numpy()).sum())
                for block, _, _ in rows.blocks(Frame(), rows.matrix.dtype, 256)
            )
            which = f"the first of {count:,} missing cells" if count > 1 else "the only missing cell"
            fix = f'it is {which}; leave such rows out, or pass `missing="impute"`'
            raise ImputableValueError(
                error.problem, fix, error.row, error.column, error.name, error.role
            ) from None

    def _measure(self, source: Any) -> Moments:
        if self.missing == "impute":
            raise ValueError('`missing="impute"` needs all the rows at once, so it works only with `fit`')
        return super()._measure(source)

    def _usable(self, rows: Rows) -> Rows:
        filler = self._result.filler
        return rows if filler is None else filler.filled(rows)

    def _rows_to_judge(self, X: Any) -> Rows:
        return self._usable(self._rows_like_training(X))

    @property
    def _monitor(self) -> Monitor:
        result = self._result
        return Monitor(result.projection, result.spreads, result.total_spread, result.remainder, True)

    @by_blocks
    def impute(self, X: Any) -> Native:
        """A copy of X with each missing cell at its expected value, given the rest of its row."""
        if self._result.filler is None:
            raise ValueError('`impute` needs a model that was fitted with `missing="impute"`')
        matrix = self._rows_to_judge(X).matrix
        return matrix.operand(matrix.to_numpy().astype(matrix.dtype))

    @by_blocks
    def cos2(self, X: Any) -> Native:
        """(n, k) The share of each row's squared distance from the centre that lies along each component."""
        size = self._result.total_spread

        def shares(scaled: Array, scores: Array) -> Array:
            return squared(scores / size) * reciprocal(squared(scaled / size).sum(axis=1, keepdims=True))

        return self._result.projection.map_scaled(self._rows_to_judge(X), shares, self.n_components_)

    @by_blocks
    def score_samples(self, X: Any) -> Native:
        """(n,) Each row's log density under probabilistic PCA, in the units of X."""
        return log_likelihoods(self._result, self._rows_like_training(X))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(as_numpy(self.score_samples(X)).mean(dtype=float))

    def varimax(self, *, normalize: bool = True) -> Varimax:
        """The loadings turned so that each component has a few large ones. `normalize` is Kaiser's."""
        if self.components_.dtype.kind == "c":
            raise ValueError("Complex data not supported: varimax turns real loadings")
        loadings, is_varying = (
            self.components_.T * self._result.spreads,
            self._result.remainder.column_shares > 0,
        )
        return varimax(loadings, is_varying, normalize=parameters.flag("normalize", normalize))

    @property
    def variable_cos2_(self) -> Array:
        """(p, k) The share of each column's variance that each component holds."""
        shares = squared(self.components_.T) * self._result.shares
        return self._in_precision(shares * reciprocal(self._monitor.remainder.column_shares)[:, None])

    @property
    def variable_contributions_(self) -> Array:
        """(p, k) Each column's part in each component, in percent."""
        return 100 * squared(self.components_.T)

    @property
    def components_(self) -> Array:
        """(k, p) The principal axes, as orthonormal rows."""
        return self._result.projection.basis.conj().T

    @property
    def loadings_(self) -> Array:
        """(p, k) The components as columns, each times its standard deviation."""
        return self.components_.T * self.standard_deviations_

    @property
    def singular_values_(self) -> Array:
        """(k,) The singular values of the centred and scaled data."""
        return self._in_precision(self._result.spreads * np.sqrt(self._result.divisor))

    @property
    def noise_variance_(self) -> float:
        """The mean variance of the components that were left out."""
        return self._result.rest * self._result.total_spread * self._result.total_spread

    @property
    def svd_solver_(self) -> str:
        """The route that gave the answer."""
        return self._result.route
