"""Names for the kinds of array that the package passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


def is_sparse(matrix: object) -> bool:
    """Say whether this is one of SciPy's sparse matrices, without importing SciPy."""
    return hasattr(matrix, "tocsc")
