"""The whitening estimator."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from eigenspace.core.backend import Array, as_numpy
from eigenspace.core.routes.request import Request
from eigenspace.core.spectrum import Spectrum
from eigenspace.estimators import parameters
from eigenspace.estimators.spectral import SpectralModel
from eigenspace.methods.whitening import METHODS, whitening

# Admits a rotation that was made in float32 or written with six digits.
ORTHOGONALITY = 1e-5
WIDEST_LISTED = 2000


class Whitening(SpectralModel):
    """A linear map that gives the columns unit variance and no correlation. Null directions map to 0.

    Parameters
    ----------
    method : {"zca", "pca", "zca-cor", "pca-cor", "cholesky"}
        "zca" stays closest to the data, and "pca" puts the most variance first. The "-cor" methods
        standardise the columns first. "cholesky" is triangular, and needs full rank or `regularization`.
    n_components : int, float or None
        A count, a share of the variance, or None for the numerical rank. The "pca" methods give that many
        columns, and the "zca" methods all the columns at that rank.
    rotation : (k, k) orthogonal matrix or None
        For the "pca" methods, the U of z = UΛ^(-1/2)Rᵀ(x − m).
    regularization : float
        This share of the mean eigenvalue is added to each one.
    center : bool
        Subtract each column's mean.
    ddof : float
        Variances are divided by the count of rows (or their total weight) less this.

    Examples
    --------
    >>> from eigenspace import Whitening
    >>> Whitening(ddof=0).fit([[-2, -5], [-2, 5], [2, -5], [2, 5]]).whitening_.diagonal()
    array([0.5, 0.2])
    """

    def __init__(
        self,
        method: str = "zca",
        *,
        n_components: int | float | None = None,
        rotation: Any = None,
        regularization: float = 0.0,
        center: bool = True,
        ddof: float = 1,
    ) -> None:
        self.method = method
        self.n_components = n_components
        self.rotation = rotation
        self.regularization = regularization
        self.center = center
        self.ddof = ddof

    def _method(self) -> Callable[[Any], Spectrum]:
        method = parameters.choice("method", self.method, METHODS)
        request, rotation = parameters.components(self.n_components), None
        if method == "cholesky" and request != Request():
            raise ValueError(
                '`method="cholesky"` keeps every column; drop `n_components`, or use `method="pca"`'
            )
        if self.rotation is not None:
            if not method.startswith("pca"):
                raise ValueError(
                    f'`method="{method}"` has its own rotation; use `rotation` with `method="pca"`'
                )
            rotation = _orthogonal(self.rotation)
        return partial(
            whitening,
            request=request,
            method=method,
            rotation=rotation,
            regularization=parameters.number("regularization", self.regularization),
            center=parameters.flag("center", self.center),
            ddof=parameters.number("ddof", self.ddof),
        )

    def __dir__(self) -> list[str]:
        # Notebooks evaluate every attribute that is listed, and for wide data these two are huge.
        is_wide = getattr(self, "n_features_in_", 0) > WIDEST_LISTED
        names = set(object.__dir__(self)) - ({"whitening_", "coloring_"} if is_wide else set())
        return [name for name in names if hasattr(self, name)]

    @property
    def whitening_(self) -> Array:
        """W in z = W(x − mean). It is formed when asked for: for "zca" it is p × p."""
        return self._in_precision(self._result.projection.forward.product().T)

    @property
    def coloring_(self) -> Array:
        """The way back: x = coloring_ @ z + mean."""
        return self._in_precision(self._result.projection.backward.product().T)


def _orthogonal(rotation: Any) -> Array:
    """The exactly orthogonal matrix nearest to the one given, which must be close."""
    matrix = as_numpy(rotation)
    if matrix.ndim != 2 or not len(matrix) == matrix.shape[1] > 0 or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"`rotation` must be a square matrix of real numbers, not {matrix.dtype} {matrix.shape}"
        )
    matrix = matrix.astype(np.float64)
    with np.errstate(all="ignore"):
        products = matrix @ matrix.T
    errors = np.abs(products - np.eye(len(matrix)))
    i, j = np.unravel_index(errors.argmax(), errors.shape)
    if not errors[i, j] <= ORTHOGONALITY:
        raise ValueError(
            f"`rotation` is not orthogonal: the product of its rows {i} and {j} (counting from 0) "
            f"is {products[i, j]:.7g}, and should be {int(i == j)}"
        )
    # One Newton step towards the polar factor squares the error.
    return matrix - (products - np.eye(len(matrix))) @ matrix / 2
