"""Telling copies of a record from rows that differ in only a few features, such as one patient's
visits. Half of such pairs have their mean on the grid. The other half show what kind of table it
is: they miss the grid in far fewer features than unrelated rows do."""

from collections import Counter
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from unmean.arrays import Floats

# The kinds of table that are weighed. In public ones, near copies are commoner than true ones.
_RELATED = (0.01, 0.03, 0.1, 0.3, 0.6, 0.9)  # the share of small groups whose rows are either
_NEAR = {0.0: 0.4, 0.2: 0.1, 1.0: 0.5}  # the share of those that are near copies, with its prior
_DIFFERING = (1, 2, 3, 5)  # in how many features they differ
_related, _near, _differing = np.array(list(product(_RELATED, _NEAR, _DIFFERING))).T
_LOG_PRIOR = np.log([_NEAR[share] for share in _near])


class Misses(NamedTuple):
    """Of a group's mean: in how many features it is off the grid."""

    missed: int
    features: int
    chance: float  # of being on it, where the rows differ


def near_copy_odds(own: Misses, others: Iterable[Misses]) -> float:
    """That a group on the grid is of near copies, to its being of true ones."""
    weights = _LOG_PRIOR.copy()
    for group, times in Counter(others).items():
        unrelated = _by_chance(group, np.array(group.features))
        likelihood = _as_copies(group) + _as_near_copies(group) + (1 - _related) * unrelated
        weights += times * np.log(np.maximum(likelihood, np.finfo(float).tiny))
    weights = np.exp(weights - weights.max())
    # Rows that differ in every feature are unrelated, and those odds are counted elsewhere.
    near = weights @ (_as_near_copies(own) * (_differing < own.features))
    return float(near / max(weights @ _as_copies(own), np.finfo(float).eps))


def _as_copies(group: Misses) -> Floats:
    return _related * (1 - _near) * (group.missed == 0)


def _as_near_copies(group: Misses) -> Floats:
    return _related * _near * _by_chance(group, np.minimum(_differing, group.features))


def _by_chance(group: Misses, differing: Floats) -> Floats:
    """Binomial; `scipy.stats` is slow to import."""
    met = differing - group.missed
    ways = gammaln(differing + 1) - gammaln(met + 1) - gammaln(group.missed + 1)
    return np.exp(ways + met * np.log(group.chance) + group.missed * np.log1p(-group.chance))
