"""Each row's sum of squares, which inertia or records of length 1 disclose."""

from dataclasses import dataclass

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.system import System
from unmean.precision import FLOAT64, Precision

# Of a record's usual squared distance from its mean. Movers lie close together, so a false record
# can miss by a small part of that.
_TELLING_SHARE = 1e-5


@dataclass(frozen=True, eq=False)
class Squares:
    """Of |x - centre|^2."""

    sums: Floats  # (R,)
    errors: Floats  # (R,)
    telling: float  # a fit with more slack than this may be luck, and confirms nothing


def squares_of(system: System) -> Squares | None:
    """None unless every round has them, and they go with its sums."""
    readings = [_of_unit_rows(system)] if system.unit_rows else _of_inertia(system)
    for sums, errors in readings:
        if system.unit_rows or _hold(system, sums, errors):
            return Squares(sums, errors, _TELLING_SHARE * _usual_square(system, sums))
    return None


def _of_unit_rows(system: System) -> tuple[Floats, Floats]:
    centre, counts = system.cells.centre, system.counts
    roundoff = counts * 8 * system.tallies[0].precision.relative
    slack = roundoff + 2 * system.errors.of(counts) @ np.abs(centre)
    return counts * (1 + centre @ centre) - 2 * system.sums @ centre, slack


def _of_inertia(system: System) -> list[tuple[Floats, Floats]]:
    """As measured from the new means, and from the centroids used."""
    inertia = [tally.inertia for tally in system.tallies if tally.inertia is not None]
    if len(inertia) < max(2, len(system.tallies)):
        return []
    precision = Precision.coarsest(tally.inertia_precision for tally in system.tallies)
    stated, centre, counts = np.concatenate(inertia), system.cells.centre, system.counts
    centred, readings = system.sums - counts[:, None] * centre, []
    for points, placed in ((system.means, Precision()), (system.cells.centroids, system.precision)):
        origin = points - centre
        shift = 2 * (origin * centred).sum(axis=1) - counts * (origin**2).sum(axis=1)
        sum_error = (np.abs(origin) * system.errors.of(counts)).sum(axis=1)
        moved = (np.abs(centred) + np.abs(origin)) * placed.error(np.abs(points))
        error = 16 * (precision.error(np.abs(stated) + np.abs(shift)) + sum_error)
        readings.append((stated + shift, error + 4 * moved.sum(axis=1) + FLOAT64))
    return readings


def _hold(system: System, sums: Floats, errors: Floats) -> bool:
    """Every round has the same total, and no cluster's own figure is impossible. One that was
    shared out or misplaced would refute true records."""
    round_of, counts = system.cells.round_of, system.counts
    if np.ptp(np.bincount(round_of, sums)) > 2 * np.bincount(round_of, errors).max():
        return False
    scatter = _scatter(system, sums)
    if ((scatter < -2 * errors) | ((counts <= 1) & (scatter > 2 * errors))).any():
        return False
    later = np.flatnonzero(system.previous_rows >= 0)
    earlier = system.previous_rows[later]
    same = (counts[later] == counts[earlier]) & (system.sums[later] == system.sums[earlier]).all(1)
    differ = np.abs(sums[later] - sums[earlier]) > errors[later] + errors[earlier]
    return not (same & differ).any()


def _scatter(system: System, sums: Floats) -> Floats:
    """About each row's own mean."""
    return sums - system.counts * ((system.means - system.cells.centre) ** 2).sum(axis=1)


def _usual_square(system: System, sums: Floats) -> float:
    """The lower quartile, since an outlier may sit in half of the rows."""
    several = system.counts > 1
    each = _scatter(system, sums)[several] / system.counts[several]
    return float(np.quantile(each, 0.25)) if each.size else 0.0
