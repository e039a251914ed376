"""Coron and Gini's multivariate attack: being binary is a quadratic equation.

A vector wC is binary when (w.c)^2 = w.c for every column c of C. With the products w_i w_j as
unknowns of their own, that is linear, and its solutions are spanned by those of the n hidden w.
"""

from typing import Any

import numpy as np
from flint import nmod_mat

from unmean.arrays import Ints
from unmean.hssp.instances import Problem
from unmean.hssp.orthogonal import hidden_lattice, hidden_lattice_blockwise
from unmean.hssp.solution import NO_LATTICE, Solution, binary_rows, solve, too_few_rows

_PRIME = 65521
_SPLITS = 8  # two eigenvalues coincide now and then; another random combination parts them


def multivariate(problem: Problem, *, blockwise: bool = True) -> Solution:
    """Needs about m = n(n + 4)/2. The blockwise step 1 assumes independent rows."""
    n = problem.n
    if refusal := too_few_rows(problem, n * (n + 1) // 2 + 1):
        return refusal
    basis = hidden_lattice_blockwise(problem) if blockwise else hidden_lattice(problem)
    if basis is None:
        return NO_LATTICE
    forms = _quadratic_forms(basis % _PRIME)
    if len(forms) != n:
        return Solution(
            failure=f"too many binary vectors: a kernel of dimension {len(forms)}, not {n}"
            if len(forms) > n
            else "too few binary vectors"
        )
    rng = np.random.default_rng(0)
    for _ in range(_SPLITS):
        vectors = _common_eigenvectors(forms, rng) @ (basis % _PRIME) % _PRIME
        leading = vectors[np.arange(len(vectors)), (vectors != 0).argmax(axis=1)]
        scales = np.array([pow(int(entry), _PRIME - 2, _PRIME) for entry in leading], dtype=int)
        solution = solve(problem, binary_rows(vectors * scales[:, None] % _PRIME))
        if solution.solved:
            break
    return solution


def _quadratic_forms(basis: Ints) -> Ints:
    """The kernel, as symmetric (n, n) matrices: combinations of the w w' of the hidden w."""
    n = len(basis)
    first, second = np.triu_indices(n)
    products = basis[first] * basis[second] * np.where(first == second, 1, 2)[:, None]
    system = np.vstack([products, -basis]).T % _PRIME
    null, dimension = _modular(system).nullspace()
    solutions = np.array(
        [[int(null[i, j]) for i in range(len(first))] for j in range(dimension)], dtype=int
    )
    forms = np.zeros((dimension, n, n), dtype=int)
    if dimension:
        forms[:, first, second] = forms[:, second, first] = solutions
    return forms


def _common_eigenvectors(forms: Ints, rng: np.random.Generator) -> Ints:
    """Two combinations are W'D1 W and W'D2 W, so one over the other has the w as eigenvectors."""
    n = len(forms)
    top, bottom = (
        _modular(np.tensordot(rng.integers(_PRIME, size=n), forms, 1) % _PRIME) for _ in range(2)
    )
    vectors = []
    if bottom.det():
        quotient = top * bottom.inv()
        for root, _ in quotient.charpoly().roots():
            null, _ = (quotient - _modular(np.eye(n, dtype=int) * int(root))).nullspace()
            vectors.append([int(null[i, 0]) for i in range(n)])
    return np.array(vectors, dtype=int).reshape(-1, n)


def _modular(matrix: Ints) -> Any:
    return nmod_mat(*matrix.shape, matrix.ravel().tolist(), _PRIME)
