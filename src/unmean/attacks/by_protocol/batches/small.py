"""The small clusters of a sender's batches, beside the rows that are known so far."""

from typing import NamedTuple

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.equations.system import System
from unmean.precision import NEGLIGIBLE

BY_CHANCE = 0.01  # the most that is accepted for any coincidence among the sums
_LARGEST = 12


class Offer(NamedTuple):
    """The known rows that leave one other in a cluster."""

    row: int
    less: Ints
    chance: float
    trust: bool
    reason: str


class Small(NamedTuple):
    system: System
    rows: Ints  # the smallest first, and one of each sum
    known: Floats
    may_hold: Mask  # (rows, known), by the cells
    error: Floats  # of any one of those sums or known rows

    @classmethod
    def of(cls, system: System, known: Floats, error: Floats) -> "Small":
        rows = np.flatnonzero((system.counts > 1) & (system.counts <= _LARGEST))
        rows = rows[np.unique(system.sums[rows].astype(np.float32), axis=0, return_index=True)[1]]
        rows = rows[np.argsort(system.counts[rows], kind="stable")]
        paths = system.cells.paths(known, np.broadcast_to(error, known.shape))
        moments = system.cells.round_of[rows]
        may_hold = ((paths.rows[:, moments] == rows) | paths.unsure[:, moments]).T
        error = np.maximum(error, system.errors.of(system.counts[rows]).max(axis=0, initial=0))
        return cls(system, rows, known, may_hold, error)


def chance_of_equal(values: Floats, error: Floats, step: Floats) -> float:
    """That two unrelated values, spread as these are, cannot be told apart."""
    widths = np.fmax(4 * error, step) / np.maximum(values.std(axis=0), NEGLIGIBLE)
    return float(np.minimum(widths, 1).prod())
