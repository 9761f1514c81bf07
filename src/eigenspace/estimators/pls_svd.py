"""The PLSSVD estimator."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from eigenspace.core.backend import Array
from eigenspace.estimators import parameters
from eigenspace.estimators.supervised import TwoViewModel
from eigenspace.methods.pls_svd import Covarying, pls_svd


class PLSSVD(TwoViewModel[Covarying]):
    """The pairs of unit directions in X and y whose scores have the largest covariance.

    Parameters
    ----------
    n_components : int
        The count of pairs, up to the width of the narrower view.
    scale : bool
        Divide each column by its standard deviation.

    Examples
    --------
    >>> from eigenspace import PLSSVD
    >>> model = PLSSVD(1, scale=False).fit([[0, 0], [3, 4], [6, 8]], [0, 1, 2])
    >>> model.x_weights_.ravel(), model.covariances_
    (array([0.6, 0.8]), array([5.]))
    """

    _result_type = Covarying

    def __init__(self, n_components: int = 2, *, scale: bool = True) -> None:
        self.n_components = n_components
        self.scale = scale

    def _method(self) -> Callable[[Any], Covarying]:
        count = parameters.count("n_components", self.n_components)
        return partial(pls_svd, count=count, scale=parameters.flag("scale", self.scale))

    @property
    def x_weights_(self) -> Array:
        """(p, k) Orthonormal directions among X's scaled columns."""
        return self._result.projection.basis

    @property
    def y_weights_(self) -> Array:
        """(q, k) The same for y."""
        return self._result.y_projection.basis

    @property
    def covariances_(self) -> Array:
        """(k,) The covariance of each pair of scores, largest first."""
        x_spread, y_spread = self._result.total_spreads
        with np.errstate(over="ignore"):
            return self._result.strengths * x_spread * y_spread
