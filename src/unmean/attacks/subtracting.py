"""Taking rows that are known out of a system, and attacking what is left."""

from dataclasses import replace

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.system import System
from unmean.attacks.equations.tallies import Tally, remainder
from unmean.attacks.solving import Context, solve
from unmean.findings import Grade, Recovery
from unmean.findings.model import SUBTRACTION, weakest


def without(system: System, rows: Floats) -> list[Tally] | None:
    """The rounds in which it is plain where each row went. None if they cannot all be there."""
    if not len(rows):
        return list(system.tallies)
    paths, left = system.cells.paths(rows, np.zeros_like(rows)), []
    for moment, tally in enumerate(system.tallies):
        if paths.unsure[:, moment].any() or tally.counts.sum() != system.size:
            continue
        member = (paths.rows[:, moment] == system.cells.rows_of(moment)[:, None]) * 1.0
        known = replace(
            tally,
            counts=member.sum(axis=1),
            sums=member @ rows,
            source=("sums", tally.round),
            labels=None,
            inertia=None,
        )
        rest = remainder(tally, known)
        stray = np.abs(tally.sums - known.sums) > 8 * system.errors.of(tally.counts + 1)
        if (rest.counts < 0).any() or stray[rest.counts == 0].any():
            return None
        left.append(replace(rest, party=tally.party))
    return left


def total_without(system: System, rows: Floats) -> Tally:
    """All clusters as one, for when it is not plain where each row went."""
    tally = next(one for one in system.tallies if one.counts.sum() == system.size)
    total = replace(tally, counts=np.array([system.size]), sums=tally.sums.sum(axis=0)[None])
    known = replace(total, counts=np.array([len(rows)]), sums=rows.sum(axis=0)[None])
    return replace(
        remainder(total, known),
        party=tally.party,
        operands=tally.as_sent,
        centroids=None,
        basis="unknown",
        labels=None,
        inertia=None,
        clusters=None,
    )


def unlocked(tallies: list[Tally], context: Context, best: Grade, reason: str) -> Recovery | None:
    """Findings no better than `best`. None if what is left is no set of rows."""
    if not any(tally.counts.any() for tally in tallies):
        return Recovery()
    found, _ = solve(tallies, replace(context, seeds=[]))
    if not found.fits:
        return None
    records = (
        replace(one, grade=weakest(one.grade, best), method=SUBTRACTION, reason=reason)
        for one in found.records
    )
    groups = (replace(one, grade=weakest(one.grade, best), terms=()) for one in found.groups)
    return replace(found, records=tuple(records), groups=tuple(groups))
