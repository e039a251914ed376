"""From binary vectors to the hidden values, with the check that every attack must pass."""

from dataclasses import dataclass, field

import numpy as np
from flint import fmpz_mod_ctx, fmpz_mod_mat

from unmean.arrays import Ints
from unmean.hssp.instances import Problem


@dataclass(frozen=True, eq=False)
class Solution:
    """`values` and `weights` are set only if A x = h holds on every row; otherwise `failure`
    says why not."""

    values: tuple[int, ...] = ()
    weights: Ints | None = field(default=None, repr=False)  # (m, n)
    vectors: Ints = field(
        default_factory=lambda: np.zeros((0, 0), int), repr=False
    )  # all binary ones found
    failure: str = ""

    @property
    def solved(self) -> bool:
        return self.weights is not None


NO_LATTICE = Solution(failure="step 1 found no lattice of short vectors")


def too_few_rows(problem: Problem, needed: int) -> Solution | None:
    m = len(problem.samples)
    if m < needed:
        return Solution(
            failure=f"too few rows: {m} sums of {problem.n} records, and it needs {needed}"
        )
    return None


def binary_rows(vectors: Ints) -> Ints:
    """The distinct non-zero rows that are 0/1 up to sign, as 0/1."""
    low, high = vectors.min(axis=1, initial=0), vectors.max(axis=1, initial=0)
    distinct = {row.tobytes(): row for row in np.abs(vectors[high - low == 1])}
    return np.array(list(distinct.values()), dtype=vectors.dtype).reshape(-1, vectors.shape[1])


def solve(problem: Problem, vectors: Ints) -> Solution:
    """Take `vectors` as the columns of A, if there are exactly n, and solve for x."""
    n, found = problem.n, len(vectors)
    if found != n:
        amount = "many" if found > n else "few"
        return Solution(
            vectors=vectors, failure=f"too {amount} binary vectors: {found:,} for {n} records"
        )
    rows = [[*row, sample] for row, sample in zip(vectors.T.tolist(), problem.samples, strict=True)]
    echelon, rank = fmpz_mod_mat(rows, fmpz_mod_ctx(problem.modulus)).rref()
    if rank != n or not echelon[n - 1, n - 1]:
        return Solution(vectors=vectors, failure="the binary vectors found do not give the sums")
    return Solution(tuple(int(echelon[i, n]) for i in range(n)), vectors.T, vectors)
