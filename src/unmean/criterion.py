"""The leakage criterion (TAR paper, Definition 3.1), in exact arithmetic.

An unknown is determined when the reduced row echelon form of W has a row whose only non-zero
entry is in its column; that is, when every null vector of W is zero there.
"""

from typing import Any

import numpy as np
from flint import fmpz_mat, nmod_mat
from scipy import linalg, sparse

from unmean.arrays import Floats, Ints, Mask

_PRIME = 2**31 - 1
_NULL_VECTORS = 3  # a free unknown is zero in all of them with probability 2^-93
_QUICK_IF_EXACT = 60  # rows
_DENOMINATOR = 720720  # a multiple of every small one


def solved_unknowns(matrix: Ints) -> dict[int, Floats]:
    """For each determined column, the weights of the rows that add up to that unknown alone.

    >>> solved_unknowns(np.array([[1, 1, 1, 0], [1, 1, 0, 1], [0, 0, 1, 1]]))
    {2: array([ 0.5, -0.5,  0.5]), 3: array([-0.5,  0.5,  0.5])}
    """
    height, width = matrix.shape
    # Repeated rows add nothing, and a run has many.
    rows = np.sort(np.unique(matrix, axis=0, return_index=True)[1])
    if len(rows) > _QUICK_IF_EXACT and (quick := _by_rounding(matrix, rows)) is not None:
        return quick
    augmented = np.hstack([matrix[rows], np.eye(len(rows), dtype=int)])
    echelon, denominator, _ = fmpz_mat(*augmented.shape, augmented.ravel().tolist()).rref()
    exact = _entries(echelon)
    solved: dict[int, Floats] = {}
    for row in exact[(exact[:, :width] != 0).sum(axis=1) == 1]:
        weights = np.zeros(height)
        weights[rows] = row[width:] / int(denominator) + 0.0
        solved[int(row[:width].nonzero()[0][0])] = weights
    return solved


def _by_rounding(matrix: Ints, rows: Ints) -> dict[int, Floats] | None:
    """The same weights, in floating point; None unless they are small fractions that check."""
    columns = np.flatnonzero(determined(matrix[rows]))
    if not columns.size:
        return {}
    # The echelon form puts its weights on the latest rows that span the others.
    rows = rows[::-1][independent_rows(sparse.csr_array(matrix[rows[::-1]]))]
    spanning = matrix[rows].astype(float)
    wanted = _DENOMINATOR * (columns[:, None] == np.arange(matrix.shape[1]))
    whole = np.round(linalg.lstsq(spanning.T, wanted.T, lapack_driver="gelsy")[0].T)
    # Larger weights may add up inexactly.
    if np.abs(whole).max() > _PRIME or (whole @ spanning != wanted).any():
        return None
    weights = np.zeros((len(columns), len(matrix)))
    weights[:, rows] = whole / _DENOMINATOR + 0.0
    return dict(zip(columns.tolist(), weights, strict=True))


def determined(matrix: Any) -> Mask:
    """The same criterion for a large sparse W, modulo a prime and without the weights."""
    known, remaining = by_subtraction(matrix)
    if remaining.shape[0]:
        known[~known] = ~_random_null_vectors(remaining).any(axis=1)
    return known


def by_subtraction(matrix: Any) -> tuple[Mask, Any]:
    """The unknowns that are alone in a row once the known ones are out, and the rest of W."""
    matrix = sparse.csr_array(matrix, dtype=np.int64)
    by_column, known = matrix.tocsc(), np.zeros(matrix.shape[1], dtype=bool)
    lengths = np.diff(matrix.indptr)
    while (lengths == 1).any():  # a row with one entry settles its column outright
        alone = np.unique(matrix[lengths == 1].indices)
        alone = alone[~known[alone]]
        known[alone] = True
        lengths = lengths - np.bincount(by_column[:, alone].indices, minlength=len(lengths))
    return known, matrix[lengths > 1][:, ~known]


def independent_rows(matrix: Any) -> Ints:
    """The earliest rows that span all the others."""
    height, width = matrix.shape
    columns = matrix.T if width <= height else matrix @ matrix.T
    return np.array(_pivots(*_modular(columns.toarray()).rref()), dtype=int)


def _random_null_vectors(matrix: Any) -> Ints:
    """Random vectors less their part in the row space, found on the smaller Gram matrix."""
    height, width = matrix.shape
    vectors = np.random.default_rng(0).integers(_PRIME, size=(width, _NULL_VECTORS))
    if height < width:  # y - W'z, where WW'z = Wy
        solution = _solve((matrix @ matrix.T).toarray(), matrix @ vectors)
        return (vectors - matrix.T @ solution) % _PRIME
    gram = (matrix.T @ matrix).toarray()  # y - z, where W'Wz = W'Wy
    return (vectors - _solve(gram, matrix.T @ (matrix @ vectors % _PRIME))) % _PRIME


def _solve(square: Ints, targets: Ints) -> Ints:
    """One solution of a consistent system, with the free unknowns at zero."""
    size = len(square)
    echelon, rank = _modular(np.hstack([square, targets % _PRIME])).rref()
    solution = np.zeros_like(targets)
    for row, pivot in enumerate(_pivots(echelon, rank)):
        solution[pivot] = [int(echelon[row, size + j]) for j in range(targets.shape[1])]
    return solution


def _pivots(echelon: Any, rank: int) -> list[int]:
    pivots, column = [], 0
    for row in range(rank):
        while not echelon[row, column]:
            column += 1
        pivots.append(column)
    return pivots


def _modular(matrix: Ints) -> Any:
    modular = nmod_mat(*matrix.shape, _PRIME)
    rows, columns = np.nonzero(matrix)
    entries = matrix[rows, columns].tolist()
    for row, column, entry in zip(rows.tolist(), columns.tolist(), entries, strict=True):
        modular[row, column] = entry
    return modular


def _entries(matrix: Any) -> Ints:
    return np.array(list(map(int, matrix.entries()))).reshape(matrix.nrows(), matrix.ncols())


def membership_changes(labels: Ints) -> Any:
    """Sparse rows that span one run's W: round 0's clusters, then each cluster's change.

    `labels` is (rounds, unknowns), with -1 for an unknown that is in no disclosed sum. Row
    `t * k + j` belongs to round t and cluster j, where k is the largest label plus one.
    """
    k = max(1, int(labels.max()) + 1)
    before = np.vstack([np.full_like(labels[:1], -1), labels[:-1]])
    rounds, columns = np.nonzero(labels != before)
    clusters = np.concatenate([labels[rounds, columns], before[rounds, columns]])
    signs = np.repeat([1, -1], len(rounds))
    rows, columns = np.tile(rounds, 2) * k + clusters, np.tile(columns, 2)
    shown = clusters >= 0
    return sparse.csr_array(
        (signs[shown], (rows[shown], columns[shown])), shape=(len(labels) * k, labels.shape[1])
    )
