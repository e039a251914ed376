"""Masks that cancel over all parties, as in secure aggregation. One party's sums then hold no row
as they stand, but the totals are exact."""

from dataclasses import replace

import numpy as np

from unmean.arrays import Mask
from unmean.attacks.equations.tallies import THE_REST, Series, Tally, n_distinct
from unmean.attacks.sent_runs import UNSTEADY, nearest_cells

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
    totals, firsts = (
        series.get(None, [])[:_ROUNDS_TESTED],
        (some[:_ROUNDS_TESTED] for some in _parties(series)),
    )
    misplaced = [np.concatenate([_misplaced(one) for one in some]) for some in firsts]
    return bool(
        sum(one.any() for one in misplaced) > 1
        and np.concatenate(misplaced).mean() >= _MOSTLY_MISPLACED
        and all(one.is_counted and not _misplaced(one).any() for one in totals)
    )


def unmasked_totals(series: Series) -> list[Tally]:
    """The totals, if they add up to the same in every round though the parties' sums do not. They
    keep the round-off of the masks."""
    totals = series.get(None, [])
    if n_distinct(totals) < 2 or _spread(totals) > _EXACT:
        return []
    if sum(_spread(some) > UNSTEADY for some in _parties(series)) < 2:
        return []
    return [replace(one, cancellation=2) for one in totals]


def _parties(series: Series) -> list[list[Tally]]:
    return [some for party, some in series.items() if some and party not in (None, THE_REST)]


def _misplaced(tally: Tally) -> Mask:
    """For each cluster that is not empty, where the centroids are stated."""
    if tally.centroids is None or tally.basis != "stated":
        return np.zeros(0, dtype=bool)
    filled = np.flatnonzero(tally.counts)
    return nearest_cells(tally.counts, tally.sums, tally.centroids) != filled


def _spread(tallies: list[Tally]) -> float:
    largest = np.max([np.abs(one.sums).max(axis=0) for one in tallies], axis=0)
    spread = np.ptp([one.sums.sum(axis=0) for one in tallies], axis=0)
    return float(np.max(spread / np.where(largest > 0, largest, 1)))
