"""MATLAB's classes and shapes in NumPy's terms."""

from typing import Any

import numpy as np

_DTYPES = {"double": "f8", "sparse": "f8", "single": "f4", "logical": "u1", "char": "U1", "cell": "U1"}


def get_dtype(matlab_class: str) -> np.dtype[Any]:
    """Return the object type for a struct, a table or any other class that cannot be read."""
    is_integer = matlab_class.removeprefix("u") in ("int8", "int16", "int32", "int64")
    return np.dtype(matlab_class if is_integer else _DTYPES.get(matlab_class, "O"))


def squeeze_vector(shape: tuple[int, ...]) -> tuple[int, ...]:
    """MATLAB gives vectors and scalars two axes too."""
    return (shape[0] * shape[1],) if len(shape) == 2 and 1 in shape else tuple(shape)
