"""One party's rounds as far as their sizes were worked out, and the clusters that are left."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from unmean.attacks.equations.tallies import Tally
from unmean.attacks.sizes.grid import Grid
from unmean.attacks.sizes.round_means import RoundMeans, Solved

Clusters = list[tuple[RoundMeans, int]]


@dataclass(frozen=True, eq=False)
class Sizes:
    tallies: list[Tally]
    unsized: Clusters
    least: float  # rows that the party is shown to have

    @classmethod
    def of(
        cls,
        rounds: list[RoundMeans],
        tallies: dict[RoundMeans, Tally],
        left_out: Clusters,
        least: float = 0,
    ) -> "Sizes":
        """`left_out` are the clusters that pass for empty in those tallies, but need not be."""
        unsolved = [one for one in rounds if one not in tallies and not one.optional]
        unsized = left_out + [(one, j) for one in unsolved for j in one.filled]
        sized = [tallies[one] for one in rounds if one in tallies]
        sizes = cls(sized, unsized, max([least, *(one.counts.sum() for one in sized)]))
        return sizes.in_doubt() if _stray_beyond_rounding(sized) else sizes

    def in_doubt(self) -> "Sizes":
        return Sizes([replace(one, counts_sure=False) for one in self.tallies], self.unsized, 0)

    @property
    def is_whole(self) -> bool:
        return not self.unsized and all(one.counts_sure for one in self.tallies)

    @property
    def merit(self) -> tuple[int, int, int]:
        sure = sum(np.count_nonzero(one.counts) for one in self.tallies if one.counts_sure)
        return int(sure), -len(self.unsized), len(self.tallies)

    def or_better(self, other: "Sizes") -> "Sizes":
        better = other if other.merit > self.merit else self
        return replace(better, least=max(self.least, other.least))


def without_starts(still: Clusters, rounds: list[RoundMeans]) -> Clusters:
    """A start that never moved is empty."""
    opening = (one.centroids for one in rounds if one.round == 0 and one.source[0] == "centroids")
    starts = {start.tobytes() for some in opening if some is not None for start in some}
    return [(one, cluster) for one, cluster in still if one.means[cluster].tobytes() not in starts]


def may_be_rows(still: Clusters, solved: Solved, stated: Grid) -> Clusters:
    """A mean off the grid is of several records, unless too few are left for that."""
    per_round, shown = Counter(one for one, _ in still), stated.fitted_to(solved)
    return [
        (one, cluster)
        for one, cluster in still
        if stated.most - solved[one].sum() < 2 * per_round[one]
        or not shown.excludes(one.means[cluster])
    ]


def _stray_beyond_rounding(tallies: list[Tally]) -> bool:
    """The search leaves room to spare, in which rounded means can fit wrong sizes."""
    rounded = [one for one in tallies if one.mean_rounding]
    for size in {one.counts.sum() for one in rounded}:
        alike = [one for one in rounded if one.counts.sum() == size]
        totals = np.array([one.sums.sum(axis=0) for one in alike])
        errors = np.array([one.error.sum(axis=0) for one in alike])
        if ((totals - errors).max(axis=0) > (totals + errors).min(axis=0)).any():
            return True
    return False
