"""Means of sums that were sent in few bits. They fill all their digits, yet are only as exact as
those sums. Times the odd part of its cluster's size, such a mean ends early again."""

from dataclasses import replace

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.bits import trailing_zeros
from unmean.attacks.sizes.round_means import RoundMeans
from unmean.precision import FLOAT32, Precision

_ODD_SIZES = np.arange(1.0, 20_000, 2)
_MEANS_TESTED, _FEATURES_TESTED = 12, 4
_KEPT_BITS = 50  # the others hold the round-off of dividing and multiplying
_BEYOND_CHANCE = 21  # bits that all happen to be zero, under any of the sizes
_SPARE_BITS = 3  # a feature, as zeros can be shared out among features in many ways
_COARSEST = 2.0**-5  # people measure in whole numbers and quarters, and a size may be even


def as_exact_as_their_sums(rounds: list[RoundMeans]) -> list[RoundMeans] | None:
    """None unless most of the last means are such quotients."""
    if any(one.precision != Precision() for one in rounds):
        return None
    means = np.concatenate([one.means for one in rounds[-_MEANS_TESTED:]])
    distinct = {mean.tobytes(): mean for mean in means[::-1] if np.isfinite(mean).all()}
    places = [_last_place_of_sum(mean) for mean in list(distinct.values())[:_MEANS_TESTED]]
    if 2 * np.count_nonzero(places) <= len(places) or max(places) > _COARSEST:
        return None
    return [replace(one, precision=Precision(FLOAT32, max(places))) for one in rounds]


def _last_place_of_sum(mean: Floats) -> float:
    """Or a finer one if the size is even; 0 if no size makes the mean end."""
    tested = np.unique(np.abs(mean[mean != 0]))[-_FEATURES_TESTED:]
    fractions, first = np.frexp(np.outer(_ODD_SIZES, tested))
    zeros = trailing_zeros(np.rint(np.ldexp(fractions, _KEPT_BITS)).astype(np.int64))
    size = zeros.sum(axis=1).argmax()
    if zeros[size].sum() < _BEYOND_CHANCE + _SPARE_BITS * len(tested):
        return 0.0
    return float(2.0 ** (first - _KEPT_BITS + zeros)[size].min())
