"""What PCA and whitening share: a spectrum to read, and a way back from the scores."""

from typing import Any

import numpy as np

from eigenspace.core.backend import Array, Native
from eigenspace.core.spectrum import Spectrum
from eigenspace.estimators.lazy import by_blocks
from eigenspace.estimators.linear import LinearModel


class SpectralModel(LinearModel[Spectrum]):
    _result_type = Spectrum

    @by_blocks
    def inverse_transform(self, X: Any) -> Native:
        """Rows in the original columns and units, from their scores."""
        projection = self._result.projection
        return projection.backward(self._scores(X, projection.width))

    def _in_precision(self, values: Array, power: int = 1) -> Array:
        """Values in the precision of the data. Only the variances of data near 1e200 overflow."""
        dtype = self._result.projection.basis.dtype
        with np.errstate(over="ignore"):
            return (values**power).astype(dtype if values.dtype.kind == "c" else np.finfo(dtype).dtype)

    @property
    def mean_(self) -> Array:
        """(p,) What is subtracted from each column: zeros if `center=False`."""
        return self._in_precision(self._result.projection.center)

    @property
    def scale_(self) -> Array:
        """(p,) What each column is divided by: ones without scaling, and for a constant column."""
        return self._in_precision(self._result.projection.scale)

    @property
    def standard_deviations_(self) -> Array:
        """(k,) The standard deviation along each principal axis, largest first."""
        return self._in_precision(self._result.spreads)

    @property
    def explained_variance_(self) -> Array:
        """(k,) The variance along each principal axis, largest first."""
        return self._in_precision(self._result.spreads, power=2)

    @property
    def explained_variance_ratio_(self) -> Array:
        """(k,) Each axis's share of the total variance."""
        return self._in_precision(self._result.shares)

    @property
    def cumulative_variance_ratio_(self) -> Array:
        """(k,) The share of the total variance in the first 1, 2, ... axes."""
        return self._in_precision(np.minimum(np.cumsum(self._result.shares), 1))
