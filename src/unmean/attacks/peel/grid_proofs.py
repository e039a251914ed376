"""Where a record can have few values, programs say which records every data set must hold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unmean.attacks.equations.system import System
from unmean.attacks.peel.bounds import forced_counts, grid_points
from unmean.attacks.peel.census import Census, census
from unmean.findings import Finding, Grade
from unmean.precision import GRID_SLACK


def with_grid_proofs(
    system: System, records: tuple[Finding, ...], seeds: Sequence[Finding], deadline: float
) -> tuple[Finding, ...]:
    counted = None if system.errors.measured else _counted(system, deadline)
    if counted is None:
        return records
    points, domain = counted.points, system.domain
    forced = np.where(counted.known, counted.counts, 0)
    if system.resampled:
        forced = np.minimum(forced, 1)
    stated = (domain.bounded & (domain.declared | (domain.lower == domain.upper))).all()
    grade: Grade = "proven" if system.provable and stated and counted.is_exhaustive else "likely"
    # A feature without a grid is a constant here, and only as exact as the sums that show it.
    graded, bound = [], np.isnan(domain.step) * system.errors.of(system.counts).max(axis=0)
    near = np.nan_to_num(domain.step * GRID_SLACK, nan=np.inf)
    for finding in (*seeds, *sorted(records, key=lambda finding: finding.grade == "guess")):
        distances = np.abs(points - finding.values)
        point = distances.sum(axis=1).argmin()
        is_point = (distances[point] <= near).all()
        if is_point and forced[point] > 0:
            forced[point] -= 1
            best = "proven" if finding.grade == "proven" else grade
            finding = replace(
                finding, values=points[point], error_bound=bound, exact=True, grade=best
            )
        elif (counted.known[point] or not is_point) and not (
            finding.grade == "proven" and finding.exact
        ):
            finding = replace(finding, grade="guess")
        if finding.kind != "seed":
            graded.append(finding)
    reason = "no data set on the grid fits the counts and sums without it"
    for point in np.repeat(np.arange(len(points)), forced):
        graded.append(
            Finding(
                points[point],
                grade,
                "bounds",
                party=system.party,
                reason=reason,
                error_bound=bound,
                exact=True,
            )
        )
    return tuple(graded)


def _counted(system: System, deadline: float) -> Census | None:
    """On a very small grid an integer program gives the least count of every point."""
    points = grid_points(system)
    forced = None if points is None else forced_counts(system, points, deadline)
    if points is None or forced is None:
        return census(system, deadline)
    return Census(points, forced, np.ones(len(points), dtype=bool))
