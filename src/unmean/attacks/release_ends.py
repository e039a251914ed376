"""Rows that joined or left, from two releases that share no centroids but end in like clusters."""

import numpy as np

from unmean.arrays import Ints
from unmean.attacks.equations.system import System
from unmean.attacks.peel.grading import as_finding, grade_of
from unmean.findings import Finding, Recovery
from unmean.findings.model import scaled

_TIGHT = 1 / 6  # of the way to the next centroid: in such clusters no two rows swap places
_MOST_RUNS = 12


def by_last_rounds(before: System, after: System, one_way: bool) -> Recovery:
    """`one_way` says that rows only joined, or only left."""
    found: dict[bytes, Finding] = {}
    for olds in _last_rounds(before):
        for news in _last_rounds(after):
            gaps = np.linalg.norm(after.means[news, None] - before.means[olds], axis=2)
            if len(olds) == len(news) == len(set(nearest := gaps.argmin(axis=1))):
                for one in _changes(before, olds[nearest], after, news, one_way):
                    if one.grade != "guess" or _key(one) not in found:
                        found[_key(one)] = one
    return Recovery(tuple(found.values()))


def _key(finding: Finding) -> bytes:
    return finding.values.astype(np.float32).tobytes()


def _last_rounds(system: System) -> list[Ints]:
    last = {tally.run: moment for moment, tally in enumerate(system.tallies)}
    return [system.cells.rows_of(moment) for moment in list(last.values())[:_MOST_RUNS]]


def _changes(before: System, olds: Ints, after: System, news: Ints, one_way: bool) -> list[Finding]:
    """Of the clusters that changed by one row, which lies in both the old cell and the new."""
    counts, sums = after.counts[news] - before.counts[olds], after.sums[news] - before.sums[olds]
    errors = before.errors.of(before.counts[olds]) + after.errors.of(after.counts[news])
    values = sums * np.sign(counts)[:, None]
    single = (np.abs(counts) == 1) & after.plausible.holds(values, errors).all(axis=1)
    for system, rows in ((before, olds), (after, news)):
        single &= (system.cells.paths(values, errors).rows == rows[:, None]).any(axis=1)
    still = (counts == 0) & (np.abs(sums) <= errors).all(axis=1)
    offsets = np.linalg.norm(values - after.means[news], axis=1)
    tight = single & (offsets <= _TIGHT * after.cells.spacing[news])
    trust = one_way and (still | tight).all() and np.abs(counts).sum() == abs(counts.sum())
    return [
        as_finding(
            after,
            *after.domain.snap(values[place], errors[place]),
            grade_of(False, bool(trust)),
            "releases",
            (
                scaled(after.terms[news[place]], counts[place]),
                scaled(before.terms[olds[place]], -counts[place]),
            ),
        )
        for place in np.flatnonzero(single)
    ]
