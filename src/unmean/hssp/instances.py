"""Instances, after "On the Privacy of Federated Clustering: A Cryptographic View"."""

import math
import random
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from flint import fmpz
from numpy.typing import ArrayLike

from unmean.arrays import Floats, Ints
from unmean.errors import InputError, whole_number


@dataclass(frozen=True)
class Problem:
    """What the attacker has (Definition 2): m samples of n hidden values, modulo a prime."""

    samples: tuple[int, ...] = field(repr=False)
    modulus: int
    n: int

    def __post_init__(self) -> None:
        whole_number("n", self.n, 1)
        object.__setattr__(self, "modulus", whole_number("modulus", self.modulus, 2))
        object.__setattr__(self, "samples", tuple(int(h) % self.modulus for h in self.samples))
        if not fmpz(self.modulus).is_probable_prime():
            raise InputError(f"The modulus must be prime, got {self.modulus}.")


@dataclass(frozen=True, eq=False)
class Instance:
    """A problem with its answer."""

    problem: Problem
    weights: Ints = field(repr=False)  # (m, n), binary
    values: tuple[int, ...] = field(repr=False)


@cache
def modulus_for(n: int) -> int:
    """A prime large enough for step 1 to succeed with n hidden values."""
    bits = max(64, math.ceil(0.07 * n**2 + n * math.log2(whole_number("n", n, 1))))
    candidate = fmpz(random.Random(bits).getrandbits(bits) | 1 << (bits - 1) | 1)
    while not candidate.is_probable_prime():
        candidate += 2
    return int(candidate)


def random_instance(n: int, m: int, seed: int = 0) -> Instance:
    """Definition 5: uniform bits and uniform values."""
    shape = (whole_number("m", m, 1), whole_number("n", n, 1))
    return kmeans_instance(np.random.default_rng(seed).integers(2, size=shape), seed=seed)


def kmeans_instance(
    weights: ArrayLike, data: ArrayLike | None = None, *, decimals: int = 6, seed: int = 0
) -> Instance:
    """Definition 6: the (m, n) memberships W of a k-means run, over values that are uniform
    modulo Q or, with `data` of shape (n,) or (n, d), that encode the records."""
    matrix = np.asarray(weights)
    if matrix.ndim != 2 or not np.isin(matrix, (0, 1)).all():
        raise InputError("weights must be a matrix of 0 and 1.")
    matrix = matrix.astype(int)
    n = matrix.shape[1]
    modulus, rng = modulus_for(n), random.Random(seed)
    if data is None:
        values = [rng.randrange(modulus) for _ in range(n)]
    elif len(np.asarray(data)) != n:
        raise InputError(f"weights has {n} columns, but data has {len(np.asarray(data))} rows.")
    else:
        values = fold(np.asarray(data, dtype=float).reshape(n, -1), decimals, modulus, rng)
    samples = matrix.astype(object) @ np.array(values, dtype=object)
    return Instance(Problem(tuple(samples), modulus, n), matrix, tuple(values))


def encode(values: ArrayLike, modulus: int, decimals: int = 6) -> list[int]:
    """Reals as residues: scaled to integers, the negative ones as additive inverses.

    >>> encode([1.5, -0.25], 1009, decimals=2)
    [150, 984]
    """
    reals = np.asarray(values, dtype=float).ravel()
    if not np.isfinite(reals).all():
        raise InputError("Only finite values can be encoded.")
    scaled = [round(value * 10**decimals) for value in reals.tolist()]
    if any(2 * abs(value) >= modulus for value in scaled):
        raise InputError(f"The modulus is too small for these values at {decimals} decimals.")
    return [value % modulus for value in scaled]


def decode(residues: Iterable[int], modulus: int, decimals: int = 6) -> Floats:
    """The inverse of `encode`."""
    signed = [value - modulus if 2 * value > modulus else value for value in residues]
    return np.array([value / 10**decimals for value in signed])


def fold(rows: Floats, decimals: int, modulus: int, rng: random.Random) -> list[int]:
    """One residue a row: its features under random multipliers, the first under 1.

    The map is linear, so the folded sums are the sums of the folded records, with the same W.
    """
    multipliers = [1] + [rng.randrange(modulus) for _ in range(rows.shape[1] - 1)]
    return [
        sum(a * b for a, b in zip(encode(row, modulus, decimals), multipliers, strict=True))
        % modulus
        for row in rows
    ]
