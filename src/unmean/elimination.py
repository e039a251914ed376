"""The leakage criterion for a W of many thousand rows, most of which hold a few records.

Light rows are solved one after another, each for one unknown, in terms of those that had to be set
aside on the way. Only the remaining rows, over the unknowns set aside, are eliminated densely.
(This is known as structured Gaussian elimination.)
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from unmean import clock
from unmean.arrays import Floats, Ints, Mask
from unmean.criterion import by_subtraction, determined

_PRIME = 65521  # so that sums of products stay exact in float64, and plain sums in int32
_NULL_VECTORS = 5  # a free unknown is zero in all of them with probability 2^-80
_SMALL = 400  # rows or unknowns, for which dense elimination is as quick
_FLAT = 5  # unknowns a row, above which no row is light
_MOST_CELLS = 45_000_000  # of the dense part, which then needs about 1 GiB
_LONGEST_ROW = 2**31 // (_PRIME // 2 + 2)
_FEW_ROWS = 8  # below which halving costs more in calls than it saves
_WIDE, _NARROW = 1024, 64  # columns at once: few passes over light rows, cache for heavy ones


class _OutOfTimeError(Exception):
    pass


class _Triangle(NamedTuple):
    rows: Ints  # light ones, in the order solved
    solved: Ints  # the unknown that each gives
    aside: Ints  # the other unknowns, in the order set aside


def determined_in_time(matrix: Any) -> tuple[Mask, bool]:
    """The unknowns that a matrix of 0, 1 and -1 determines, and whether those are all. Out of time
    or memory, they are those that subtraction reaches."""
    known, remaining = by_subtraction(matrix)
    if min(remaining.shape) <= _SMALL:
        known[~known] = determined(remaining)
        return known, True
    try:
        rows = _distinct(remaining)
        null = _by_gram(rows) if rows.shape[1] > _FLAT * rows.shape[0] else _null_vectors(rows)
    except _OutOfTimeError:
        null = None
    if null is not None:
        known[~known] = ~null.any(axis=1)
    return known, null is not None


def _check_time() -> None:
    if clock.is_late():
        raise _OutOfTimeError


def _distinct(matrix: Any) -> Any:
    marks = np.abs(matrix @ np.random.default_rng(0).integers(2**44, size=matrix.shape[1]))
    return matrix[np.unique(marks, return_index=True)[1]].astype(np.int32)


def _by_gram(matrix: Any) -> Ints | None:
    """Random vectors y less W'z, where WW'z = Wy."""
    height, width = matrix.shape
    if height**2 > _MOST_CELLS:
        return None
    matrix = matrix.astype(np.int64)
    vectors = np.random.default_rng(0).integers(_PRIME, size=(width, _NULL_VECTORS))
    system = np.hstack([_gram(matrix), matrix @ vectors]) % _PRIME
    pivots, _, reduced = _echelon(system.astype(np.float32))
    if pivots.max() >= height:  # once in about as many times as the prime is large
        return None
    solution = np.zeros((height, _NULL_VECTORS), dtype=np.int64)
    solution[pivots] = reduced[:, -_NULL_VECTORS:]
    return (vectors - matrix.T @ solution) % _PRIME


def _gram(matrix: Any) -> Ints:
    transposed, blocks = matrix.T.tocsr(), []
    for start in range(0, matrix.shape[0], _NARROW):
        _check_time()
        blocks.append((matrix[start : start + _NARROW] @ transposed).toarray())
    return np.vstack(blocks)


def _null_vectors(matrix: Any) -> Ints | None:
    if min(matrix.shape) ** 2 > 25 * _MOST_CELLS or np.diff(matrix.indptr).max() > _LONGEST_ROW:
        return None
    light, solved, aside = _triangle(matrix)
    heavy = np.setdiff1d(np.arange(matrix.shape[0]), light)
    if len(heavy) * len(aside) > _MOST_CELLS:
        return None
    steps = matrix[light]
    steps = sparse.csr_array(steps.multiply(-steps[:, solved].diagonal()[:, None]))
    on_solved, on_aside = sparse.tril(steps[:, solved], -1, "csr"), steps[:, aside].tocsc()
    dense = matrix[heavy][:, aside].astype(np.float32).toarray()
    heavy_solved = matrix[heavy][:, solved]
    for start in range(0, len(aside), _WIDE):
        clock.now_doing("working out which rows the sums determine")
        given = on_aside[:, start : start + _WIDE]
        first = given.indices.min(initial=len(light))  # earlier steps have none of these in them
        values = _substituted(on_solved[first:, first:], given[first:].toarray(order="C"))
        weights, into = heavy_solved[:, first:], dense[:, start : start + _WIDE]
        for column in range(0, given.shape[1], _NARROW):
            _check_time()
            span = slice(column, column + _NARROW)
            into[:, span] = _residues(into[:, span] + weights @ values[:, span].copy())
    pivots, free, reduced = _echelon(dense)
    chosen = np.zeros((len(aside), _NULL_VECTORS))
    chosen[free] = np.random.default_rng(0).integers(_PRIME, size=(len(free), _NULL_VECTORS))
    chosen[pivots] = -reduced @ chosen[free]
    null = np.zeros((matrix.shape[1], _NULL_VECTORS), dtype=np.int32)
    null[aside] = _residues(chosen)
    null[solved] = _substituted(on_solved, on_aside @ null[aside])
    return null


def _triangle(matrix: Any) -> _Triangle:
    """Always the row with the fewest open unknowns: it is solved for one, and the others are set
    aside."""
    by_column, spent = matrix.tocsc(), matrix.shape[1] + 1
    open_counts = np.diff(matrix.indptr).astype(np.int64)
    is_open = np.ones(matrix.shape[1], dtype=bool)
    light, solved, aside = [], [], []
    while open_counts[row := open_counts.argmin()] < spent:
        _check_time()
        columns = matrix.indices[slice(*matrix.indptr[row : row + 2])]
        columns = columns[is_open[columns]]
        light.append(row)
        solved.append(columns[0])
        aside.append(columns[1:])
        is_open[columns] = False
        for column in columns:
            rows = by_column.indices[slice(*by_column.indptr[column : column + 2])]
            open_counts[rows] -= 1
            open_counts[rows[open_counts[rows] == 0]] = spent
    unused = np.flatnonzero(is_open)
    return _Triangle(np.array(light), np.array(solved), np.concatenate([*aside, unused]))


def _substituted(lower: Any, values: Ints) -> Ints:
    """The x for which x = values + lower @ x, in place."""
    for row, total in enumerate(values):
        span = slice(*lower.indptr[row : row + 2])
        total += np.einsum("i,ij->j", lower.data[span], values[lower.indices[span]])
        total -= (total + _PRIME // 2) // _PRIME * _PRIME
    return values


def _residues(numbers: Floats) -> Floats:
    quotients = np.rint(numbers / _PRIME)
    quotients *= _PRIME
    return np.subtract(numbers, quotients, out=quotients).astype(np.float32)


def _echelon(rows: Floats) -> tuple[Ints, Ints, Floats]:
    """The reduced row echelon form modulo the prime: its pivot columns, its other columns, and its
    entries in those. By halves, so that nearly all the work is in matrix products."""
    columns = np.arange(rows.shape[1])
    if not rows.any():
        return columns[:0], columns, rows[:0]
    if len(rows) <= _FEW_ROWS:
        return _row_by_row(rows.astype(float))
    _check_time()
    pivots, free, top = _echelon(rows[: len(rows) // 2])
    later, still_free, bottom = _echelon(_cleared(rows[len(rows) // 2 :], pivots, free, top))
    reduced = np.vstack([_cleared(top, later, still_free, bottom), bottom])
    return np.append(pivots, free[later]), free[still_free], reduced


def _row_by_row(rows: Floats) -> tuple[Ints, Ints, Floats]:
    pivots = {}
    for place, row in enumerate(rows):
        if row[pivot := (row != 0).argmax()]:
            pivots[place] = pivot
            scaled = _residues(row * pow(int(row[pivot]), -1, _PRIME))
            rows[:] = _residues(rows - np.outer(rows[:, pivot], scaled))
            row[:] = scaled
    found = np.array(list(pivots.values()))
    free = np.delete(np.arange(rows.shape[1]), found)
    return found, free, rows[list(pivots)][:, free].astype(np.float32)


def _cleared(rows: Floats, pivots: Ints, free: Ints, reduced: Floats) -> Floats:
    product = rows.take(pivots, axis=1).astype(float) @ reduced.astype(float)
    return _residues(np.subtract(rows.take(free, axis=1), product, out=product))
