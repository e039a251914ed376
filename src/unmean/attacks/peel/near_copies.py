"""Telling copies of a record from rows that differ in only a few features, such as one patient's
visits. Half of such pairs have their mean on the grid. The other half show what kind of table it
is: they miss the grid in far fewer features than unrelated rows do."""

from collections import Counter
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, gammaln

from unmean.arrays import Floats

# The kinds of table that are weighed. In public ones, near copies are commoner than true ones.
_RELATED = (0.01, 0.03, 0.1, 0.3, 0.6, 0.9)  # the share of small groups whose rows are either
_NEAR = {0.0: 0.4, 0.2: 0.1, 1.0: 0.5}  # the share of those that are near copies, with its prior
_NEAR_WHEN_RESAMPLED = {0.0: 0.85, 0.2: 0.15, 1.0: 0.0}  # true copies then abound in any table
_DIFFERING = (1, 2, 3, 5)  # in how many features they differ
_SELDOM = 0.02  # for unrelated rows to miss the grid in so few features
_related, _near, _differing = np.array(list(product(_RELATED, _NEAR, _DIFFERING))).T


class Misses(NamedTuple):
    """Of a group's mean: in how many features it is off the grid."""

    missed: int
    features: int
    chance: float  # of being on it, where the rows differ

    @property
    def are_few(self) -> bool:
        return bool(bdtr(self.missed, self.features, 1 - self.chance) < _SELDOM)


def near_copy_odds(own: Misses, others: Iterable[Misses], resampled: bool = False) -> float:
    """That a group on the grid is of near copies, to its being of true ones."""
    prior = _NEAR_WHEN_RESAMPLED if resampled else _NEAR
    weights = _log(np.array([prior[share] for share in _near]))
    for group, times in Counter(others).items():
        unrelated = _by_chance(group, np.array(group.features))
        likelihood = _as_copies(group) + _as_near_copies(group) + (1 - _related) * unrelated
        weights += times * _log(likelihood)
    weights = np.exp(weights - weights.max())
    # Rows that differ in every feature are unrelated, and those odds are counted elsewhere.
    near = weights @ (_as_near_copies(own) * (_differing < own.features))
    return float(near / max(weights @ _as_copies(own), np.finfo(float).eps))


def _log(chances: Floats) -> Floats:
    return np.log(np.maximum(chances, np.finfo(float).tiny))


def _as_copies(group: Misses) -> Floats:
    return _related * (1 - _near) * (group.missed == 0)


def _as_near_copies(group: Misses) -> Floats:
    return _related * _near * _by_chance(group, np.minimum(_differing, group.features))


def _by_chance(group: Misses, differing: Floats) -> Floats:
    """Binomial; `scipy.stats` is slow to import."""
    met = differing - group.missed
    ways = gammaln(differing + 1) - gammaln(met + 1) - gammaln(group.missed + 1)
    return np.exp(ways + met * np.log(group.chance) + group.missed * np.log1p(-group.chance))
