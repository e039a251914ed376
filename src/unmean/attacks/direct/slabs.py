"""Centroids that a server has put on parallel lines cut the rows into slabs. The sum below any cut
is disclosed, so that between two neighbouring cuts is too."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.attacks.equations.system import System
from unmean.attacks.peel.bounds import member_bounds
from unmean.attacks.peel.grading import as_finding, grade_of, group_grade, members_of
from unmean.attacks.peel.repeats import Repeats
from unmean.findings import GroupSum, Recovery
from unmean.findings.model import misfit, scaled
from unmean.precision import FLOAT32, FLOAT64, MATCH_SHARE, SAME_DECIMALS

_SMALL_GROUP = 3
_FEWEST_ROUNDS = 3
_MOST_REPEAT_RISK = 0.005
_OUTSIDE = "Some rows changed cluster though the boundary did not pass them."


class _Cut(NamedTuple):
    below: float  # records
    place: float
    blur: float  # how far from its place a record may fall on either side
    rows: Ints  # of the system, below it


def slicing_direction(system: System) -> Floats | None:
    """None unless all rounds share one, and the centroids do not follow the means."""
    cells = system.cells
    if len(system.tallies) < _FEWEST_ROUNDS or not system.stated.all() or system.resampled:
        return None
    offsets = cells.centroids - cells.centroids[cells.first_rows[cells.round_of]]
    lengths = np.linalg.norm(offsets, axis=1)
    if not lengths.any():
        return None
    direction = offsets[lengths.argmax()] / lengths.max()
    aside = np.linalg.norm(offsets - np.outer(offsets @ direction, direction), axis=1)
    size = np.linalg.norm(cells.centroids, axis=1).max()
    if aside.max() > 64 * (FLOAT64 + min(system.precision.relative, FLOAT32)) * size:
        return None
    later = np.flatnonzero((system.previous_rows >= 0) & (system.counts[system.previous_rows] > 0))
    earlier = system.previous_rows[later]
    step = np.linalg.norm(system.means[earlier] - cells.centroids[earlier], axis=1)
    missed = np.linalg.norm(system.means[earlier] - cells.centroids[later], axis=1)
    strays = missed > step / 100 + 4 * cells.error
    return direction if 2 * strays.sum() > len(later) else None


def read_slabs(system: System, direction: Floats) -> Recovery:
    """Findings in the units sent."""
    levels: dict[float, list[_Cut]] = {}
    for cut in sorted(_cuts(system, direction), key=lambda cut: (cut.place, len(cut.rows))):
        levels.setdefault(cut.below, []).append(cut)
    slabs = [(levels[low][-1], levels[high][0]) for low, high in pairwise(sorted(levels))]
    singles = any(high.below - low.below == 1 for low, high in slabs)
    # Along a line that favours no feature, records at one place are the same.
    generic = len(np.unique(np.abs(np.append(direction, 0)).round(SAME_DECIMALS))) > len(direction)
    spacing = np.ptp(system.means[system.counts > 0] @ direction) / system.size
    repeats, records, groups, remarks = Repeats(system), [], [], Recovery()
    for low, high in slabs:
        size = round(high.below - low.below)
        signs = Counter(high.rows.tolist())
        signs.subtract(low.rows.tolist())
        rows = np.array([row for row, sign in signs.items() if sign and system.counts[row]])
        weights = np.array([signs[row] for row in rows]) / size
        mean = weights @ system.sums[rows]
        error = system.errors.of(system.counts[rows]).sum(axis=0) / size
        margin = error @ np.abs(direction)
        inside = min(
            mean @ direction - low.place + low.blur, high.place + high.blur - mean @ direction
        )
        if inside < -margin:
            remarks = misfit(_OUTSIDE)
            continue
        proven = system.provable and high.place - low.place > low.blur + high.blur
        terms = tuple(map(scaled, (system.terms[row] for row in rows), weights.tolist()))
        doubt = 2 * (margin + max(low.blur, high.blur))
        one_point, sharp = inside <= doubt, size * doubt <= MATCH_SHARE * spacing
        copies = size > 1 and one_point and (singles or not system.group_size)
        copies = copies and (
            (singles and generic and sharp and system.is_exact(mean, error))
            or repeats.final_risk(mean, error, size) <= _MOST_REPEAT_RISK
        )
        if size == 1 or (copies and not system.domain.off_grid(mean, 1, error).any()):
            value, bound = system.domain.snap(mean, error)
            grade = grade_of(proven and size == 1, trust=True)
            finding = as_finding(system, value, size * bound, grade, "slabs", terms)
            records += [replace(finding, reason=f"it counts {size} times" * (size > 1))] * size
        elif one_point or size <= max(_SMALL_GROUP, 2 * system.group_size - 1):
            lower, upper = member_bounds(system, size, mean, error, None)
            grade = group_grade(system, proven, True, error)
            groups.append(GroupSum(size, mean, grade, system.party, terms, lower, upper))
            records += members_of(system, groups[-1], error, repeats)
    return Recovery(tuple(records), tuple(groups)) + remarks


def _cuts(system: System, direction: Floats) -> list[_Cut]:
    cells, domain = system.cells, system.domain
    extent = np.where(domain.bounded, domain.upper - domain.lower, 0)
    reach = max(np.linalg.norm(extent), 2 * np.linalg.norm(np.ptp(system.means, axis=0)))
    reach += np.linalg.norm(cells.centre)
    cuts = [_Cut(0, -np.inf, 0, np.empty(0, dtype=int))]
    for moment, tally in enumerate(system.tallies):
        if tally.counts.sum() != system.size:  # clusters were kept back
            continue
        rows = cells.rows_of(moment)
        places = cells.centroids[rows] @ direction
        order = np.argsort(places, kind="stable")
        rows, places, below = rows[order], places[order], np.cumsum(tally.counts[order])
        for last in np.flatnonzero(np.diff(places) > 0):
            gap = places[last + 1] - places[last]
            blur = system.precision.relative * (reach + gap) ** 2 / gap + cells.error
            cuts.append(_Cut(below[last], places[last] + gap / 2, blur, rows[: last + 1]))
        cuts.append(_Cut(system.size, np.inf, 0, rows))
    return cuts
