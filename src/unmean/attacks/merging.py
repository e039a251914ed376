"""Joining the findings of several searches."""

from dataclasses import replace

import numpy as np

from unmean.arrays import Floats
from unmean.findings import Finding, GroupSum, Recovery
from unmean.findings.model import GRADES
from unmean.precision import FLOAT64


def joined(earlier: Recovery, later: Recovery) -> Recovery:
    """Two searches may see the same record; each of the earlier ones stands for one later one."""
    both = earlier + later
    if earlier.records and later.records:
        both = replace(both, records=_records(earlier.records, later.records))
    if earlier.groups and later.groups:
        known, telling = set(map(_key, earlier.groups)), {}
        for group in later.groups:
            if group.rare_features:
                telling[_key(group)] = group
        fresh = [group for group in later.groups if _key(group) not in known]
        kept = [telling.get(_key(group), group) for group in earlier.groups]
        both = replace(both, groups=(*kept, *fresh))
    return both


def _records(earlier: tuple[Finding, ...], later: tuple[Finding, ...]) -> tuple[Finding, ...]:
    records, unclaimed = list(earlier), np.ones(len(earlier), dtype=bool)
    values, slacks = np.array([one.values for one in earlier]), np.array(list(map(_slack, earlier)))
    totals, total_slacks = values.sum(axis=1), slacks.sum(axis=1)
    for finding in later:
        slack = _slack(finding)
        near = unclaimed & (np.abs(totals - finding.values.sum()) <= total_slacks + slack.sum())
        twins = (
            place
            for place in np.flatnonzero(near)
            if (
                None in (finding.party, earlier[place].party)
                or finding.party == earlier[place].party
            )
            and (np.abs(values[place] - finding.values) <= slacks[place] + slack).all()
        )
        if (place := next(twins, None)) is None:
            records.append(finding)
            continue
        unclaimed[place] = False
        records[place] = min(earlier[place], finding, key=_weakness)
    return tuple(records)


def _slack(finding: Finding) -> Floats:
    roundoff = 64 * FLOAT64 * np.abs(finding.values)
    if finding.error_bound is None or (finding.grade == "guess" and not finding.exact):
        return roundoff
    return roundoff + finding.error_bound


def _weakness(finding: Finding) -> tuple[bool, bool, int, float]:
    width = 0.0 if finding.exact else float(_slack(finding).sum())
    return finding.grade == "guess", not finding.exact, GRADES.index(finding.grade), width


def _key(group: GroupSum) -> tuple[int, bytes]:
    return group.size, group.mean.astype(np.float32).tobytes()
