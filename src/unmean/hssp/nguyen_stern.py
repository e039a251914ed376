"""The Nguyen-Stern attack: reduce the hidden lattice until its binary vectors show."""

import numpy as np

from unmean.arrays import Ints
from unmean.hssp.instances import Problem
from unmean.hssp.orthogonal import hidden_lattice
from unmean.hssp.reduction import bkz, has_bkz
from unmean.hssp.solution import NO_LATTICE, Solution, binary_rows, solve, too_few_rows

_BLOCK_SIZES = (10, 20)
_EXHAUSTIVE_RANK = 12
_FLOOD = 20  # times n: with this many binary vectors the search gives up


def nguyen_stern(problem: Problem) -> Solution:
    """Works from about m = max(2n, 16 log2 n). Without fpylll it stops at LLL."""
    if refusal := too_few_rows(problem, problem.n + 1):
        return refusal
    basis = hidden_lattice(problem)
    if basis is None:
        return NO_LATTICE
    if problem.n <= _EXHAUSTIVE_RANK:
        return solve(problem, all_binary_vectors(basis))
    solution = solve(problem, greedy_binary_vectors(basis))
    for block_size in _BLOCK_SIZES * has_bkz():
        if len(solution.vectors) < problem.n:
            basis = np.array(bkz(basis.tolist(), block_size))
            solution = solve(problem, greedy_binary_vectors(basis))
    if len(solution.vectors) < problem.n:
        solution = solve(problem, greedy_binary_vectors(basis, in_pairs=True))
    return solution


def all_binary_vectors(basis: Ints) -> Ints:
    """Every binary vector of the lattice: try all patterns on `rank` independent coordinates."""
    from scipy.linalg import qr  # slow to import

    rank = len(basis)
    coordinates = qr(basis.astype(float), mode="r", pivoting=True)[1][:rank]
    patterns = (np.arange(1, 2**rank)[:, None] >> np.arange(rank)) & 1
    coefficients = np.round(np.linalg.solve(basis[:, coordinates].T, patterns.T).T)
    return binary_rows(coefficients.astype(np.int64) @ basis)


def greedy_binary_vectors(basis: Ints, in_pairs: bool = False) -> Ints:
    """From the basis vectors that are binary, add or subtract others while new ones appear.

    A step is one basis vector or, `in_pairs`, two of the basis and the vectors found.
    """
    steps = np.clip(basis, -9, 9).astype(np.int8)  # a vector with larger entries is of no use
    steps = steps[np.abs(steps).max(axis=1) < 9]
    steps = np.vstack([steps, -steps])
    found = binary_rows(steps)
    if in_pairs:
        singles = np.vstack([greedy_binary_vectors(basis).astype(np.int8), steps])
        first, second = np.triu_indices(len(singles), 1)
        steps = np.vstack(
            [singles, singles[first] + singles[second], singles[first] - singles[second]]
        )
        steps = steps[np.abs(steps).max(axis=1, initial=0) <= 2]
        steps = np.vstack([steps, -steps])
        found = binary_rows(steps)
    known = {vector.tobytes(): vector for vector in found}
    pending = list(known.values())
    while pending and len(known) < _FLOOD * len(basis):
        reached = pending.pop() + steps
        for vector in binary_rows(reached):
            if vector.tobytes() not in known:
                known[vector.tobytes()] = vector
                pending.append(vector)
    return np.array(list(known.values()), dtype=np.int64).reshape(len(known), basis.shape[1])
