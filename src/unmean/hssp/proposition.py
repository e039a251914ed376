"""Proposition 1: how unlikely three hidden vectors are to combine into a short one."""

import math

import numpy as np

from unmean.errors import InputError, whole_number


def triple_probability(m: int) -> float:
    """Equation (16): the chance that a_i + a_j - a_k has entries in {-1, 0, 1} only."""
    return (7 / 8) ** whole_number("m", m, 0)


def least_samples(n: int, epsilon: float) -> int:
    """Equation (17), whose logarithms are base 2: the m from which fewer than `epsilon` such
    triples are expected.

    >>> least_samples(10, 0.01)
    94
    """
    if not 0 < epsilon < 1:
        raise InputError(f"epsilon must lie between 0 and 1, got {epsilon!r}.")
    return math.ceil(16 * math.log2(whole_number("n", n, 1)) - 6 * math.log2(epsilon))


def count_short_triples(m: int, trials: int, rng: np.random.Generator) -> int:
    """Equation (16) by simulation."""
    first, second, third = rng.integers(2, size=(3, trials, m), dtype=np.int8)
    return int((np.abs(first + second - third) <= 1).all(axis=1).sum())
