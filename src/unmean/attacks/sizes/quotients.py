"""Means of sums that were sent in few bits. They fill all their digits, yet are only as exact as
those sums. Times the odd part of its cluster's size, such a mean ends early again."""

from dataclasses import replace

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.bits import trailing_zeros
from unmean.attacks.equations.tallies import Tally
from unmean.attacks.sizes.round_means import RoundMeans
from unmean.precision import FLOAT32, Precision

_ODD_SIZES = np.arange(1.0, 20_000, 2)
_MEANS_TESTED, _FEATURES_TESTED = 12, 4
_KEPT_BITS = 50  # the others hold the round-off of dividing and multiplying
_BEYOND_CHANCE = 24  # bits that all happen to be zero, under any of the sizes
_COARSEST = 2.0**-5  # people measure in whole numbers and quarters, and a size may be even


def as_exact_as_their_sums(rounds: list[RoundMeans], sized: list[Tally]) -> list[RoundMeans] | None:
    """None unless the sums that were worked out end early, or most of the last means are such
    quotients."""
    if any(one.precision != Precision() for one in rounds):
        return None
    sums = np.concatenate([[], *(one.sums.ravel() for one in sized)])
    place = _last_place(_magnitudes(sums)[None]) or _last_place_of_quotients(rounds)
    if not 0 < place <= _COARSEST:
        return None
    return [replace(one, precision=Precision(FLOAT32, place)) for one in rounds]


def _last_place_of_quotients(rounds: list[RoundMeans]) -> float:
    means = np.concatenate([one.means for one in rounds[-_MEANS_TESTED:]])
    distinct = {mean.tobytes(): mean for mean in means[::-1] if np.isfinite(mean).all()}
    # An even size makes the place seem finer.
    places = [
        _last_place(np.outer(_ODD_SIZES, _magnitudes(mean)[-_FEATURES_TESTED:]))
        for mean in list(distinct.values())[:_MEANS_TESTED]
    ]
    return max(places) if 2 * np.count_nonzero(places) > len(places) else 0.0


def _magnitudes(numbers: Floats) -> Floats:
    return np.unique(np.abs(numbers[numbers != 0]))


def _last_place(candidates: Floats) -> float:
    """Of the row of sums that all end earliest; 0 if that may be by chance."""
    fractions, first = np.frexp(candidates)
    zeros = trailing_zeros(np.rint(np.ldexp(fractions, _KEPT_BITS)).astype(np.int64))
    fewest = zeros.min(axis=1, initial=_KEPT_BITS)
    size = fewest.argmax()
    if fewest[size] * candidates.shape[1] < _BEYOND_CHANCE:
        return 0.0
    return float(2.0 ** (first - _KEPT_BITS + zeros)[size].min())
