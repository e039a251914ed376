"""Telling rows that carry weights from noise on the counts. A lone row of weight 1.04 sends 1.04
times its values, so such counts must not be rounded."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.tallies import Tally
from unmean.precision import FLOAT32

WEIGHTED = (
    "The counts seem to be sums of weights, which no attack here reads. They are no defence: a "
    "lone row is still its sum over its count. Attack a run without them, or audit the table."
)
_STEADIER = 0.1


def may_be_weighted(tallies: Sequence[Tally]) -> bool:
    """Unlike fresh noise, weights keep their total."""
    return _keep_their_total(tallies, np.concatenate([one.counts for one in tallies]))


def are_weighted(tallies: Sequence[Tally]) -> bool:
    """Unlike noise that repeats, they also change by fractions."""
    changes = [
        later.counts - one.counts
        for one, later in pairwise(tallies)
        if one.run == later.run and one.counts.shape == later.counts.shape
    ]
    return bool(changes) and _keep_their_total(tallies, np.concatenate(changes))


def _keep_their_total(tallies: Sequence[Tally], fractions: Floats) -> bool:
    """Far more closely than those numbers keep to whole ones."""
    sizes = [one.counts.sum() for one in tallies]
    stray = np.ptp(sizes) + FLOAT32 * max(sizes)
    positive = all(one.counts.min() >= 0 for one in tallies)
    return positive and bool(stray < _STEADIER * np.abs(fractions - fractions.round()).max())
