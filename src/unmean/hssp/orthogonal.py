"""Step 1 of all three attacks: a basis of a lattice that holds the hidden vectors."""

import math

import numpy as np
from flint import fmpq_mat, fmpz_mat

from unmean.arrays import Ints
from unmean.hssp.instances import Problem
from unmean.hssp.reduction import Basis, lll

_SMALL = 2**40  # entries beyond this are no mixture of bits, and would overflow later


def orthogonal_mod_q(samples: list[int], modulus: int) -> Basis:
    """An LLL-reduced basis of the vectors orthogonal to h modulo Q, shortest first."""
    pivot = next((index for index, sample in enumerate(samples) if sample), None)
    basis = np.eye(len(samples), dtype=int).tolist()
    if pivot is None:
        return basis
    inverse = pow(samples[pivot], -1, modulus)
    for row, sample in zip(basis, samples, strict=True):
        row[pivot] = -sample * inverse % modulus
    basis[pivot][pivot] = modulus
    basis.insert(0, basis.pop(pivot))
    return sorted(lll(basis), key=lambda row: sum(entry * entry for entry in row))


def apparent_rank(orthogonal: Basis) -> int:
    """The rank of A, read from the largest jump in the lengths of that basis."""
    lengths = [math.log(sum(entry * entry for entry in row)) for row in orthogonal]
    return len(lengths) - 1 - int(np.diff(lengths).argmax()) if len(lengths) > 1 else 1


def kernel(vectors: Basis, m: int) -> Basis:
    """An LLL-reduced basis of the integer vectors orthogonal to all of `vectors`."""
    weight = 1 << (20 + m // 2)
    while True:
        stacked = [
            [weight * vector[i] for vector in vectors] + [int(i == j) for j in range(m)]
            for i in range(m)
        ]
        found = [row[len(vectors) :] for row in lll(stacked) if not any(row[: len(vectors)])]
        if len(found) == m - len(vectors):
            return found
        weight *= weight


def hidden_lattice(problem: Problem, rank: int | None = None) -> Ints | None:
    """The (rank, m) basis C, by two LLL reductions. None if its entries are hopelessly large."""
    m = len(problem.samples)
    orthogonal = orthogonal_mod_q(list(problem.samples), problem.modulus)
    return _small(kernel(orthogonal[: m - (rank or problem.n)], m))


def hidden_lattice_blockwise(problem: Problem) -> Ints | None:
    """The same for large m: reduce on 2n coordinates only, then add each further one.

    Babai rounding gives each further coordinate i a short vector (v, e_i) that is orthogonal to
    h modulo Q, hence to A, so that column i of C is -C v.
    """
    n, modulus, block = problem.n, problem.modulus, 2 * problem.n
    head, tail = list(problem.samples[:block]), problem.samples[block:]
    pivot = next((index for index, sample in enumerate(head) if sample), None)
    if not tail or pivot is None:
        return hidden_lattice(problem)
    orthogonal = orthogonal_mod_q(head, modulus)
    start = _small(kernel(orthogonal[:n], block))
    if start is None:
        return None
    # Q e_pivot is in the lattice, so its coordinates in the reduced basis are integers.
    target = fmpq_mat(block, 1)
    target[pivot, 0] = modulus
    scaled = [
        int(entry.p) for entry in fmpq_mat(fmpz_mat(orthogonal).transpose()).solve(target).entries()
    ]
    inverse, half = pow(head[pivot], -1, modulus), modulus // 2
    factors = [-sample * inverse % modulus for sample in tail]
    fractions = np.array(
        [[((f * s + half) % modulus - half) / modulus for s in scaled] for f in factors]
    )
    # The first n basis vectors are orthogonal to C, so only the fractions on the others matter.
    projected = np.array(orthogonal[n:], dtype=float) @ start.T
    columns = np.round(-fractions[:, n:] @ projected).T
    if np.abs(columns).max() > _SMALL:
        return None
    return _reduced(np.hstack([start, columns.astype(np.int64)]))


def _reduced(basis: Ints) -> Ints | None:
    """LLL on the n x n Gram matrix, which does not grow with m."""
    exact = fmpz_mat(basis.tolist())
    _, change = (exact * exact.transpose()).lll(transform=True, rep="gram", gram="exact")
    return _small([[int(entry) for entry in row] for row in (change * exact).tolist()])


def _small(basis: Basis) -> Ints | None:
    fits = all(abs(entry) < _SMALL for row in basis for entry in row)
    return np.array(basis, dtype=np.int64) if fits else None
