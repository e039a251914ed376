"""Where a record can have few values: how many records have each, by linear programming."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.equations.system import System
from unmean.attacks.peel.possible import possible_records
from unmean.pinning import pinned
from unmean.precision import GRID_SLACK

_MOST_UNKNOWNS = (1024, 4096)  # the program takes seconds at the second, and is then worth them
_UNKNOWNS_A_ROW = 30  # only if there are sums enough to pin some
_MOST_CROSSINGS = 1000  # coarse centroids leave more points in doubt, and the program stalls
_FEWEST_ROWS = 30  # with fewer, peeling has already found what there is


@dataclass(frozen=True, eq=False)
class Census:
    points: Floats
    counts: Ints
    known: Mask  # where the count is the same in every data set that fits
    is_exhaustive: bool = True  # false if some points were ruled out by inference


def census(system: System, deadline: float) -> Census | None:
    """For yes/no features and at most one number, whose many copies of a record defeat the search.

    Neighbours along the number that share a trajectory form a stretch. Its two ends stand for all
    of it, since weights on them can give any count and sum that its points can.
    """
    if not system.stated.all() or len(system.counts) < _FEWEST_ROWS:
        return None
    if (possible := possible_records(system)) is None:
        return None
    points = possible.points
    paths = system.cells.paths(points, np.zeros_like(points))
    tied = paths.unsure.sum(axis=1) > 0
    starts = np.arange(len(points)) % possible.line == 0
    starts[1:] |= (np.diff(paths.rows, axis=0) != 0).any(axis=1) | tied[1:] | tied[:-1]
    firsts = np.flatnonzero(starts)
    lasts = np.append(firsts[1:], len(points)) - 1
    ends = np.union1d(firsts, lasts)
    most = np.clip(_UNKNOWNS_A_ROW * len(system.counts), *_MOST_UNKNOWNS)
    if len(ends) > most or np.count_nonzero(paths.unsure) > _MOST_CROSSINGS:
        return None
    equations = _equations(system, points[ends], possible.steps[ends], possible.totals)
    if (solution := pinned(*equations, deadline)) is None:
        return None
    fixed, weights = np.zeros(len(points), dtype=bool), np.zeros(len(points))
    fixed[ends], weights[ends] = (part[: len(ends)] for part in solution)
    counts, known = np.zeros(len(points), dtype=int), np.zeros(len(points), dtype=bool)
    for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
        if fixed[first] and fixed[last]:
            members = _members(weights[first : last + 1])
            if members is not None:
                counts[first : last + 1], known[first : last + 1] = members, True
    return Census(points, counts, known, possible.is_exhaustive)


def _members(weights: Floats) -> Ints | None:
    """How many records are at each point of a stretch, if only one way gives its count and sum."""
    exact = np.array([weights.sum(), weights @ np.arange(len(weights))])
    count, total = np.round(exact).astype(int).tolist()
    if np.abs(exact - [count, total]).max() >= GRID_SLACK:
        return None
    if count > 1 and len(weights) > 2 and 1 < total < count * (len(weights) - 1) - 1:
        return None
    return np.bincount((total + np.arange(count)) // max(1, count), minlength=len(weights))


def _equations(system: System, points: Floats, steps: Ints, totals: Ints) -> tuple[Any, Ints]:
    """One unknown a point, and one more for each round in which it lies on a boundary: those of
    its records that went to the other side."""
    cells = system.cells
    paths = cells.paths(points, np.zeros_like(points))
    point, moment = np.nonzero(paths.unsure)
    member = cells.membership(paths.rows)
    crossing = np.zeros((len(point), len(cells)))
    crossing[np.arange(len(point)), paths.runners_up[point, moment]] += 1
    crossing[np.arange(len(point)), paths.rows[point, moment]] -= 1
    units = np.column_stack([np.ones(len(steps)), steps])
    units, member = np.vstack([units, units[point]]), np.vstack([member, crossing]).T
    # Changes from round to round span the same equations, and are far sparser.
    later = np.flatnonzero((system.previous_rows >= 0) & system.disclosed[system.previous_rows])
    member[later] -= member[system.previous_rows[later]].copy()
    targets = np.column_stack([system.counts.astype(int), totals])
    targets[later] -= targets[system.previous_rows[later]].copy()
    shown = sparse.csr_array(member[system.disclosed])
    sums = sparse.vstack([shown.multiply(column) for column in units.T])
    # No more cross than there are; a slack unknown makes that an equation.
    ties = sparse.eye_array(len(point))
    own = sparse.csr_array(
        (-np.ones(len(point)), (np.arange(len(point)), point)), (len(point), len(points))
    )
    matrix = sparse.block_array([[sums, None], [sparse.hstack([own, ties]), ties]])
    return matrix, np.append(targets[system.disclosed].T.ravel(), np.zeros(len(point), dtype=int))
