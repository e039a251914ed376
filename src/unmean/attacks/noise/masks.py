"""Masks that cancel over all parties, as in secure aggregation. One party's sums then hold no row
as they stand, but the totals are exact."""

from dataclasses import replace

import numpy as np

from unmean.arrays import Mask
from unmean.attacks.equations.tallies import Series, Tally, n_distinct, of_parties
from unmean.attacks.sent_runs import UNSTEADY, nearest_cells, spread_of

_MOSTLY_MISPLACED = 1 / 3  # of the means; under another rule, or after local steps, few are
_ROUNDS_TESTED = 6
_EXACT = 1e-5  # of the largest sum: what adding up masks in float32 leaves
CANCELLING = (
    "The parties' sums vary, but not their total, as with masks that cancel or rows that change "
    "hands. The totals were attacked too."
)
MASKED = (
    "The parties' means lie outside their cells, and the totals' do not, as with masks. So only "
    "the changes in a party's sums were read as rows."
)


def seem_masked(series: Series) -> bool:
    """Many of the parties' means lie outside their cells, and none of the totals' does."""
    totals = series.get(None, [])[:_ROUNDS_TESTED]
    if not totals or not all(one.basis == "stated" and one.is_counted for one in totals):
        return False
    if _spread(totals) > _EXACT:  # noise that does not cancel
        return False
    parties = [some[:_ROUNDS_TESTED] for some in of_parties(series)]
    if not all(one.sums.any(axis=1).all() for some in parties for one in some):
        return False  # a mask leaves no sum at zero
    misplaced = [_misplaced(some) for some in parties]
    return bool(
        sum(one.any() for one in misplaced) > 1
        and np.concatenate(misplaced).mean() >= _MOSTLY_MISPLACED
        and not (any(one.inferred for one in totals) or _misplaced(totals).any())
    )


def unmasked_totals(series: Series) -> list[Tally]:
    """The totals, if they add up to the same in every round though the parties' sums do not. They
    keep the round-off of the masks."""
    totals = series.get(None, [])
    if n_distinct(totals) < 2 or _spread(totals) > _EXACT:
        return []
    if sum(_spread(some) > UNSTEADY for some in of_parties(series)) < 2:
        return []
    return [replace(one, cancellation=2) for one in totals]


def _misplaced(tallies: list[Tally]) -> Mask:
    """For each cluster that is not empty, where the centroids are stated."""
    outside = [
        nearest_cells(one.counts, one.sums, one.centroids) != np.flatnonzero(one.counts)
        for one in tallies
        if one.centroids is not None and one.basis == "stated"
    ]
    return np.concatenate([np.zeros(0, dtype=bool), *outside])


def _spread(tallies: list[Tally]) -> float:
    return spread_of([[one.sums for one in tallies]])
