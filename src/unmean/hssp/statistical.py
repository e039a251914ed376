"""Coron and Gini's statistical attack: C's columns are one fixed mixture of n independent bits."""

import warnings

import numpy as np

from unmean.arrays import Ints
from unmean.hssp.instances import Problem
from unmean.hssp.orthogonal import hidden_lattice, hidden_lattice_blockwise
from unmean.hssp.solution import NO_LATTICE, Solution, binary_rows, solve, too_few_rows

_STARTS = 4


def statistical(problem: Problem, *, blockwise: bool = True) -> Solution:
    """Needs about m = n^2. The blockwise step 1 assumes independent rows."""
    if refusal := too_few_rows(problem, problem.n + 1):
        return refusal
    basis = hidden_lattice_blockwise(problem) if blockwise else hidden_lattice(problem)
    if basis is None:
        return NO_LATTICE
    for start in range(_STARTS):
        solution = solve(problem, _sources(basis, start))
        if solution.solved:
            break
    return solution


def _sources(basis: Ints, start: int) -> Ints:
    """A bit has deviation 1/2, so twice the mixing matrix of unit sources is the integer one."""
    from sklearn.decomposition import FastICA  # slow to import

    analysis = FastICA(fun="cube", whiten="unit-variance", max_iter=400, random_state=start)
    try:
        with warnings.catch_warnings(action="ignore"):  # a failure shows in the result
            mixing = np.round(2 * analysis.fit(basis.T.astype(float)).mixing_)
        sources = np.linalg.solve(mixing, basis)
    except (ValueError, np.linalg.LinAlgError):  # the columns are no mixture of full rank
        return np.zeros((0, basis.shape[1]), dtype=int)
    whole = (np.abs(sources - np.round(sources)) < 0.01).all(axis=1)
    return binary_rows(np.round(sources[whole]).astype(int))
