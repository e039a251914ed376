"""Answers that are coded otherwise than as 0 and 1: as 1 and 2, as -1 and 1, or standardized and
then rounded."""

from dataclasses import dataclass

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.equations.system import System

_SUMS_TESTED = 24
_MOST_STEPS = 2.0**60  # what whole-number arithmetic holds


@dataclass(frozen=True, eq=False)
class Codes:
    """The features on a grid whose sums allow that they take only two values."""

    features: Mask
    gaps: Ints  # between the two, in steps; one for each such feature
    counts: Ints  # (R, 1), of some sums
    steps: Ints  # (R, features), of the same
    system: System

    @classmethod
    def of(cls, system: System) -> "Codes":
        domain, filled = system.domain, np.flatnonzero(system.counts > 0)
        _, distinct = np.unique(system.sums[filled].sum(axis=1), return_index=True)
        rows = filled[distinct[:: 1 + len(distinct) // _SUMS_TESTED]]
        counts = system.counts[rows, None].round().astype(int)
        steps = np.round((system.sums[rows] - counts * domain.origin) / domain.step)
        sharp = domain.resolves(system.sum_errors[rows].max(axis=0))
        sharp &= np.abs(steps).max(axis=0) * counts.max() < _MOST_STEPS
        whole = steps[:, sharp].astype(int)
        # Of counts c and sums c a + m gap, these cross products cancel a.
        crossed = counts[:, None] * whole - counts * whole[:, None]
        gaps = np.gcd.reduce(crossed, axis=(0, 1)) // np.gcd.reduce(counts, axis=None)
        error = (system.sum_errors[filled] / system.counts[filled, None]).max(axis=0)
        two = ((np.ptp(system.means[filled], axis=0) - 2 * error) / domain.step)[sharp] <= gaps
        sharp[sharp] = two
        return cls(sharp, np.maximum(gaps[two], 1), counts, whole[:, two], system)

    def lies_between(self, mean: Floats) -> bool:
        """Whether a point of the grid is neither code in some feature."""
        domain = self.system.domain
        own = np.round((mean - domain.origin) / domain.step)[self.features].astype(int)
        return bool(((self.steps - self.counts * own) % self.gaps).any())
