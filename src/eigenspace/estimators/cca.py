"""The CCA estimator."""

from collections.abc import Callable
from functools import partial
from typing import Any

from eigenspace.core.backend import Array
from eigenspace.estimators import parameters
from eigenspace.estimators.supervised import TwoViewRegressor
from eigenspace.methods.cca import Canonical, Significance, cca


class CCA(TwoViewRegressor[Canonical]):
    """Canonical correlation analysis: the pairs of unit-variance scores of X and y that correlate most.

    Parameters
    ----------
    n_components : int
        The count of pairs, up to the width of the narrower view.
    shrinkage : float or None
        From 0 to 1: each view's correlation matrix R becomes (1 − s)R + sI. Needed when rows are few.

    Examples
    --------
    >>> from sklearn.datasets import load_linnerud
    >>> from eigenspace import CCA
    >>> CCA(3).fit(*load_linnerud(return_X_y=True)).canonical_correlations_.round(4)
    array([0.7956, 0.2006, 0.0726])
    """

    _result_type = Canonical

    def __init__(self, n_components: int = 2, *, shrinkage: float | None = None) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage

    def _method(self) -> Callable[[Any], Canonical]:
        shrinkage = 0.0 if self.shrinkage is None else parameters.number("shrinkage", self.shrinkage, 0, 1)
        return partial(cca, count=parameters.count("n_components", self.n_components), shrinkage=shrinkage)

    def significance(self) -> Significance:
        """For each step i, kept or not, the test that the correlations from the i-th on are all zero."""
        return self._result.significance()

    @property
    def canonical_correlations_(self) -> Array:
        """(k,) The correlation of each pair of scores, largest first."""
        return self._result.correlations

    @property
    def x_weights_(self) -> Array:
        """(p, k) The scores are (X − mean) @ x_weights_."""
        return self._result.projection.forward.product()

    @property
    def y_weights_(self) -> Array:
        """(q, k) The same for y."""
        return self._result.y_projection.forward.product()
