"""The PLS regression estimator."""

from collections.abc import Callable
from functools import partial
from typing import Any

from eigenspace.core.backend import Array, Native
from eigenspace.core.rows import Rows
from eigenspace.estimators import parameters
from eigenspace.estimators.lazy import by_blocks
from eigenspace.estimators.monitoring import Monitoring
from eigenspace.estimators.supervised import TwoViewRegressor
from eigenspace.methods.control import Monitor
from eigenspace.methods.pls import Calibration, pls


class CalibratedModel[Result: Calibration](Monitoring, TwoViewRegressor[Result]):
    """What a PLS regression offers, however its count of components was chosen."""

    @property
    def _monitor(self) -> Monitor:
        result = self._result
        return Monitor(result.projection, result.spreads, result.total_spread, result.remainder)

    def _rows_to_judge(self, X: Any) -> Rows:
        return self._rows_like_training(X)

    def inverse_transform(self, X: Any, y: Any = None) -> Native:
        """Rows of X from their scores. With scores for y too, the pair of both views' rows."""
        return self._x_rebuilt(X) if y is None else (self._x_rebuilt(X), self._y_rebuilt(y))

    @by_blocks
    def _x_rebuilt(self, scores: Any) -> Native:
        return self._result.projection.backward(self._scores(scores, self.n_components_))

    @by_blocks
    def _y_rebuilt(self, scores: Any) -> Native:
        return self._result.y_projection.backward(self._scores(scores, self.n_components_))

    @property
    def x_weights_(self) -> Array:
        """(p, k) Each component's unit direction in what the earlier ones leave of the scaled X."""
        return self._result.weights

    @property
    def x_rotations_(self) -> Array:
        """(p, k) The scores are the scaled X times these."""
        return self._result.projection.basis

    @property
    def vip_(self) -> Array:
        """(p,) Variable importance in projection. The squares average 1."""
        return self._result.vip

    @property
    def x_explained_variance_ratio_(self) -> Array:
        """(k,) Each component's share of the variance of the scaled X."""
        return self._result.x_shares

    @property
    def y_explained_variance_ratio_(self) -> Array:
        """(k,) The same of the scaled y."""
        return self._result.y_shares

    @property
    def rmse_calibration_(self) -> Array:
        """(q,) The root mean square error on the training rows."""
        return self._result.rmse


class PLSRegression(CalibratedModel[Calibration]):
    """Partial least squares regression of one or many responses.

    Parameters
    ----------
    n_components : int
        The count of components. Those past the rank of X add nothing.
    scale : bool
        Divide each column of X and y by its standard deviation.

    Examples
    --------
    >>> from eigenspace import PLSRegression
    >>> model = PLSRegression(2).fit([[0, 1], [1, 0], [2, 2], [3, 5]], [4, 7, 7, 6])
    >>> model.coef_, model.intercept_
    (array([[ 2., -1.]]), array([5.]))
    """

    _result_type = Calibration

    def __init__(self, n_components: int = 2, *, scale: bool = True) -> None:
        self.n_components = n_components
        self.scale = scale

    def _method(self) -> Callable[[Any], Calibration]:
        count = parameters.count("n_components", self.n_components)
        return partial(pls, count=count, scale=parameters.flag("scale", self.scale))
