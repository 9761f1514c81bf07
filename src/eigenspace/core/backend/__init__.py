"""The only package that knows array types.

`Matrix` holds the hot primitives in plain array API form. NumPy arrays and SciPy sparse matrices override
them with tuned forms. Data stays where it is; small operands and summaries are NumPy arrays.
"""

from eigenspace.core.backend.conversion import (
    as_matrix,
    from_parts,
    in_memory,
    on_gpu,
    side_by_side,
    stacked,
    to_parts,
)
from eigenspace.core.backend.dense import NumpyMatrix, self_product
from eigenspace.core.backend.matrix import (
    Array,
    DType,
    Matrix,
    Native,
    RowFunction,
    Scratch,
    as_numpy,
    double,
)
from eigenspace.core.backend.virtual import MappedMatrix, Outline, PiecedMatrix

__all__ = [
    "Array",
    "DType",
    "MappedMatrix",
    "Matrix",
    "Native",
    "NumpyMatrix",
    "Outline",
    "PiecedMatrix",
    "RowFunction",
    "Scratch",
    "as_matrix",
    "as_numpy",
    "double",
    "from_parts",
    "in_memory",
    "on_gpu",
    "self_product",
    "side_by_side",
    "stacked",
    "to_parts",
]
