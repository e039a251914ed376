"""A row that two clusters leave, each less other known rows. This is the shortest way for sums to
add up, and the only one that is quick to find among hundreds of them."""

from collections.abc import Iterator
from itertools import combinations
from math import comb

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.attacks.by_protocol.batches.small import BY_CHANCE, Offer, Small, chance_of_equal
from unmean.precision import NEGLIGIBLE

_LARGEST, _MOST_SUBSETS = 6, 20_000
_MOST_RESTS, _MOST_NUMBERS = 1_000_000, 8_000_000


def seen_twice(small: Small) -> Iterator[Offer]:
    error = _LARGEST * small.error
    if not (parts := list(_rests(small, error))):
        return
    lines, subsets, values = map(np.concatenate, zip(*parts, strict=True))
    if len(values) ** 2 * chance_of_equal(values, error, small.system.domain.step) > BY_CHANCE:
        return
    mix = np.random.default_rng(0).uniform(1, 2, len(error)) / (error + NEGLIGIBLE)
    order = np.argsort(values @ mix)
    alike = (np.abs(np.diff(values[order], axis=0)) <= 2 * error + NEGLIGIBLE).all(axis=1)
    for one, other in zip(order[:-1][alike], order[1:][alike], strict=True):
        less = subsets[one][subsets[one] >= 0]
        # With a known row in common, both lines may hold the same two unknown ones.
        if lines[one] != lines[other] and not np.isin(less, subsets[other]).any():
            yield Offer(lines[one], less, 1, True, "another batch gives the same")


def _rests(small: Small, error: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
    """For each cluster: its row, the sets of known rows that may be in it, and what each leaves."""
    system, room = small.system, min(_MOST_RESTS, _MOST_NUMBERS // len(error))
    for row, may_hold in zip(small.rows, small.may_hold, strict=True):
        inside, others = np.flatnonzero(may_hold), int(system.counts[row]) - 1
        if others >= _LARGEST or not 0 < comb(len(inside), others) <= min(room, _MOST_SUBSETS):
            continue
        subsets = np.array(list(combinations(inside, others)))
        rests = system.sums[row] - small.known[subsets].sum(axis=1)
        possible = system.plausible.holds(rests, error).all(axis=1)
        room -= len(subsets)
        if possible.any():
            padded = np.pad(subsets[possible], ((0, 0), (0, _LARGEST - others)), constant_values=-1)
            yield np.full(len(padded), row), padded, rests[possible]
