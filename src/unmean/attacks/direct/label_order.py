"""Whether labels name the same rows in every round. Shuffled or sorted, they still agree with the
counts."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.special import chdtrc

from unmean.arrays import Ints
from unmean.attacks.equations.system import System
from unmean.attacks.equations.tallies import Tally
from unmean.precision import FLOAT32

_BEYOND_CHANCE = 1e-4
_FEW_SWAPS = 0.01  # of the rows; in a large table, some can hide in the sums' round-off
_FEWEST_EXPECTED = 2  # in a cell of two rounds' table; with fewer, one row looks like a pattern


def has_usable_labels(system: System) -> bool:
    labelled = _labelled(system)
    whole = len(labelled) == len(system.tallies) and not system.resampled
    return whole and not _change_order(labelled)


def show_their_order(system: System) -> bool:
    """Whether the rounds with labels do: one repeats, or its clusters go with the next one's. Each
    run may have shuffled the rows once, so their last rounds must go together too."""
    labelled = _labelled(system)
    ends = {one.run: labels for one, labels in labelled.items()}
    return (
        not _change_order(labelled)
        and any(
            _same_sums(one, later) or _go_together(labelled[one], labelled[later])
            for one, later in pairwise(labelled)
        )
        and all(_go_together(*pair) for pair in pairwise(ends.values()))
    )


def without_labels(system: System) -> System:
    if all(one.labels is None for one in system.tallies):
        return system
    return replace(system, tallies=tuple(replace(one, labels=None) for one in system.tallies))


def _labelled(system: System) -> dict[Tally, Ints]:
    return {
        one: one.labels
        for one in system.tallies
        if one.labels is not None and one.is_labelled(system.size)
    }


def _change_order(labelled: dict[Tally, Ints]) -> bool:
    """They change though the sums do not, or change and stay sorted."""
    changed = {pair: np.mean(labelled[pair[0]] != labelled[pair[1]]) for pair in pairwise(labelled)}
    if any(changed.values()) and all((one[:-1] <= one[1:]).all() for one in labelled.values()):
        return True
    return any(
        share > min(_FEW_SWAPS, _changed_by_a_shuffle(pair[0]) / 2) and _same_sums(*pair)
        for pair, share in changed.items()
    )


def _changed_by_a_shuffle(tally: Tally) -> float:
    """The share of the labels, which is small where one cluster holds nearly all rows."""
    return float(1 - ((tally.counts / tally.counts.sum()) ** 2).sum())


def _same_sums(one: Tally, other: Tally) -> bool:
    """Rows in another order add up with other round-off."""
    return np.array_equal(one.counts, other.counts) and bool(
        (np.abs(one.sums - other.sums) <= FLOAT32 * np.abs(one.sums).max(axis=0)).all()
    )


def _go_together(one: Ints, other: Ints) -> bool:
    """By Pearson's test, which does not mind renumbered clusters."""
    k = 1 + int(max(one.max(), other.max()))
    seen = np.bincount(k * one.astype(int) + other, minlength=k * k).reshape(k, k)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(one)
    statistic = ((seen - expected) ** 2 / np.maximum(expected, _FEWEST_EXPECTED)).sum()
    return bool(chdtrc(max(1, k - 1) ** 2, statistic) < _BEYOND_CHANCE)
