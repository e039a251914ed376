"""Names for the array types in use, and the few array operations that NumPy lacks."""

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


def spans(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Many ranges end to end: which range each number is from, and the numbers."""
    which = np.repeat(np.arange(len(starts)), lengths)
    return which, np.arange(len(which)) + (starts + lengths - np.cumsum(lengths))[which]
