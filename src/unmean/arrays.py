"""Names for the array types in use, and a quick way to multiply mostly empty ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_WORTH_SPARSE = 30_000


def sparse_if_large(matrix: Any) -> Any:
    """A mostly-zero matrix in the form that is quicker on the left of `@`."""
    if not isinstance(matrix, np.ndarray) or matrix.size < _WORTH_SPARSE:
        return matrix
    from scipy.sparse import csr_array

    places = np.flatnonzero(matrix != 0)
    rows, columns = np.divmod(places, matrix.shape[1])
    starts = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return csr_array((matrix.ravel()[places], columns, starts), shape=matrix.shape)


def dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
