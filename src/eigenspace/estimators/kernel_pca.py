"""The kernel PCA estimator."""

from collections.abc import Callable
from math import inf
from typing import Any, Self

import numpy as np

from eigenspace.core.backend import Array, Native
from eigenspace.core.kernels import KERNELS, Kernel
from eigenspace.core.projection import reciprocal
from eigenspace.core.rows import Rows
from eigenspace.estimators import parameters
from eigenspace.estimators.base import Model, Solution
from eigenspace.estimators.inputs import as_rows
from eigenspace.estimators.lazy import by_blocks, training_rows
from eigenspace.estimators.targets import refuse_complex
from eigenspace.methods.kernel_pca import KernelSpectrum, check_size, kernel_pca
from eigenspace.methods.nystrom import linear, nystrom
from eigenspace.methods.preimage import preimages

SOLVERS = {"auto": "auto", "dense": "dense", "krylov": "krylov", "arpack": "krylov", "randomized": "krylov"}
# With at least this many rows for each column, the linear and cosine kernels are faster as plain PCA.
TALL = 8


class KernelPCA(Model[KernelSpectrum]):
    """PCA in the feature space of a kernel. A fitted model holds its training rows, or its landmarks.

    Parameters
    ----------
    n_components : int, float or None
        A count, a share of the variance between 0 and 1, or None for the numerical rank.
    kernel : {"linear", "poly", "rbf", "laplacian", "sigmoid", "cosine", "precomputed"} or callable
        A callable takes two blocks of rows and gives their matrix. It may be called from several threads.
    gamma : float, "median" or None
        For poly, rbf, laplacian and sigmoid. "median" takes it from the median distance; None is 1/p.
    degree, coef0 : float
        The poly kernel is (gamma·x·y + coef0)^degree, and the sigmoid one tanh(gamma·x·y + coef0).
    center : bool
        Subtract the mean in feature space.
    n_landmarks : int or None
        Approximate the kernel from this many rows, in time and memory linear in n.
    eigen_solver : {"auto", "dense", "krylov"}
        For exact fits. "arpack" and "randomized" mean "krylov".
    tol : float or None
        The Krylov solver's residual, as in PCA.
    random_state : int, NumPy generator or None
        Seeds the Krylov solver and the choice of landmarks.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from eigenspace import KernelPCA
    >>> X = load_iris().data
    >>> model = KernelPCA(3, kernel="rbf", gamma="median").fit(X)
    >>> print(model.mahalanobis(X).mean().round(6))
    3.0
    """

    _result_type = KernelSpectrum

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        kernel: str | Callable[[Any, Any], Any] = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        center: bool = True,
        n_landmarks: int | None = None,
        eigen_solver: str = "auto",
        tol: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.center = center
        self.n_landmarks = n_landmarks
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _kernel(self, n_features: int) -> Kernel:
        if isinstance(self.gamma, str):
            parameters.choice("gamma", self.gamma, ["median"])
            gamma = 0.0
        else:
            gamma = (
                1 / n_features if self.gamma is None else parameters.number("gamma", self.gamma, strict=True)
            )
        return Kernel(
            name="callable" if callable(self.kernel) else parameters.choice("kernel", self.kernel, KERNELS),
            gamma=gamma,
            degree=parameters.number("degree", self.degree, strict=True),
            coef0=parameters.number("coef0", self.coef0, -inf),
            function=self.kernel if callable(self.kernel) else None,
        )

    def _solve(self, rows: Rows) -> KernelSpectrum:
        request = parameters.solver_request(
            self.n_components, "eigen_solver", self.eigen_solver, SOLVERS, self.tol, self.random_state
        )
        kernel, center = self._kernel(rows.shape[1]), parameters.flag("center", self.center)
        landmarks = None if self.n_landmarks is None else parameters.count("n_landmarks", self.n_landmarks)
        if landmarks and kernel.name in ("precomputed", "sigmoid"):
            raise ValueError(
                f'`n_landmarks` needs rows and a positive definite kernel, not `kernel="{kernel.name}"`'
            )
        refuse_complex(rows)
        rows = rows.counted()
        is_tall = rows.shape[0] >= TALL * rows.shape[1]
        is_linear = kernel.name in ("linear", "cosine") and request.solver == "auto" and is_tall
        check_size(rows, request, is_exact=not landmarks and not is_linear)
        rows = rows if landmarks or is_linear else rows.gathered()
        with np.errstate(all="ignore"):
            if kernel.name != "precomputed":
                kernel = kernel.fitted(rows, center=center, is_exact=not landmarks)
            if landmarks:
                return nystrom(rows, kernel, request, center=center, n_landmarks=landmarks)
            if is_linear:
                return linear(rows, kernel, request, center=center)
            return kernel_pca(rows, kernel, request, center=center)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to the rows of X, or to their n × n kernel matrix if `kernel="precomputed"`."""
        return self._fit(training_rows(X))

    def _fit(self, rows: Rows) -> Self:
        return self._keep(Solution(self._solve(rows)), rows.shape[1], rows.names)

    def fit_transform(self, X: Any, y: Any = None) -> Native:
        """Fit, and give the scores of X, which the fit has already worked out."""
        rows = training_rows(X)
        if rows.is_parted:
            return self._fit(rows).transform(X)
        return rows.matrix.operand(
            self._fit(rows)._result.training_scores.astype(rows.matrix.dtype, copy=False)
        )

    def _new_rows(self, X: Any) -> Rows:
        rows, n = as_rows(X), self.n_samples_
        if self._result.axes.kernel.name == "precomputed" and rows.shape[1] != n:
            rows.refuse_non_finite()
            raise ValueError(
                f"X has {rows.shape[1]} features, but KernelPCA is expecting {n} features as input: "
                "a precomputed kernel needs one column for each training row"
            )
        self._check_columns(rows.shape[1], rows.names)
        refuse_complex(rows)
        return rows

    @by_blocks
    def transform(self, X: Any) -> Native:
        """The scores of the rows of X, in X's precision."""
        return self._result.axes.scores(self._new_rows(X))

    @by_blocks
    def mahalanobis(self, X: Any) -> Native:
        """(n,) Each row's squared Mahalanobis distance in feature space, over the components kept."""
        return self._result.axes.mahalanobis(self._new_rows(X), self._result.spreads)

    @by_blocks
    def reconstruction_error(self, X: Any) -> Native:
        """(n,) The novelty score: each row's squared distance from the components, in feature space."""
        return self._result.axes.novelty(self._new_rows(X))

    @by_blocks
    def inverse_transform(self, X: Any) -> Native:
        """The rows whose images lie nearest to these scores, for the linear and rbf kernels."""
        return preimages(self._result, self._scores(X, self.n_components_))

    @property
    def n_components_(self) -> int:
        """The count of components kept."""
        return len(self._result.spreads)

    _n_features_out = n_components_

    @property
    def n_samples_(self) -> int:
        """The count of training rows."""
        return len(self._result.eigenvectors)

    @property
    def standard_deviations_(self) -> Array:
        """(k,) Of the training scores, with divisor n."""
        return self._result.spreads

    @property
    def explained_variance_(self) -> Array:
        """(k,) Their squares, μ/n."""
        with np.errstate(over="ignore"):
            return self._result.spreads**2

    @property
    def eigenvalues_(self) -> Array:
        """(k,) The eigenvalues μ of the centred kernel matrix, largest first."""
        return self.explained_variance_ * self.n_samples_

    @property
    def explained_variance_ratio_(self) -> Array:
        """(k,) Each component's share of the total variance in feature space."""
        return (self._result.spreads / self._result.total_spread) ** 2

    @property
    def cumulative_variance_ratio_(self) -> Array:
        """(k,) The share in the first 1, 2, ... components."""
        return np.minimum(np.cumsum(self.explained_variance_ratio_), 1)

    @property
    def eigenvectors_(self) -> Array:
        """(n, k) The unit eigenvectors a of the centred kernel matrix."""
        return self._result.eigenvectors

    @property
    def dual_coef_(self) -> Array:
        """(n, k) α = a/√μ: each axis is Σᵢ αᵢ times row i's centred image. Null axes have zeros."""
        return self.eigenvectors_ * reciprocal(self._result.spreads * np.sqrt(self.n_samples_))

    @property
    def gamma_(self) -> float | None:
        """The gamma that was used, if the kernel has one."""
        return self._result.axes.kernel.gamma_for_rows

    @property
    def eigen_solver_(self) -> str:
        """The route taken: "dense", "krylov", "landmarks", or where it is plain PCA "covariance_eigh"."""
        return self._result.route

    @property
    def n_landmarks_(self) -> int | None:
        """The count of landmarks. It is below `n_landmarks` where fewer already explain the kernel."""
        return self._result.n_landmarks or None

    @property
    def trace_left_out_(self) -> float:
        """The share of the total variance that the landmarks miss: 0 for an exact fit."""
        return self._result.left_out
