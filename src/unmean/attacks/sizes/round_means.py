"""The means that one round produced, where its counts are not given."""

from dataclasses import dataclass, replace

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.tallies import Basis, Tally
from unmean.precision import Precision
from unmean.transcript import RunId


@dataclass(frozen=True, eq=False, kw_only=True)
class RoundMeans:
    run: RunId
    round: int
    party: str | None
    means: Floats  # (k, d), NaN for a cluster that is known to be empty
    precision: Precision
    centroids: Floats | None
    basis: Basis
    source: tuple[str, int]
    optional: bool = False  # they may be no means at all, but a start or the server's own blend

    @property
    def filled(self) -> list[int]:
        """The clusters that have a mean."""
        return np.flatnonzero(np.isfinite(self.means).all(axis=1)).tolist()

    @property
    def maybe_empty(self) -> Mask:
        """A centroid that stays put may have no records."""
        still = False if self.centroids is None else (self.means == self.centroids).all(axis=1)
        return np.asarray(still | np.isnan(self.means).any(axis=1))

    def tally(self, counts: Floats, inferred: bool = True, sure: bool = True) -> Tally:
        return Tally(
            run=self.run,
            round=self.round,
            party=self.party,
            counts=counts,
            sums=counts[:, None] * np.nan_to_num(self.means),
            centroids=self.centroids,
            source=self.source,
            basis=self.basis,
            precision=Precision(self.precision.relative),
            mean_rounding=self.precision.absolute,
            inferred=inferred,
            counts_sure=sure,
        )


Solved = dict[RoundMeans, Floats]  # each round's counts


def may_be_medians(rounds: list[RoundMeans], domain: Domain) -> bool:
    """Some lie half-way between points of the grid, and none elsewhere. The median of three rows
    is on the grid in every feature, and is none of them."""
    points = np.vstack([one.means for one in rounds])
    size = np.fmax.reduce(np.abs(points))  # half-way between large values may be a small one
    error = 4 * rounds[0].precision.error(size + np.abs(domain.origin))
    halves = replace(domain, step=domain.step / 2)
    return bool(
        domain.off_grid(points, 1, error).any() and not halves.off_grid(points, 1, error).any()
    )
