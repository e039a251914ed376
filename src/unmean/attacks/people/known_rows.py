"""People whose whole row is known: who of them took part, and what subtracting them unlocks."""

from dataclasses import dataclass, replace

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.equations.system import System
from unmean.attacks.merging import joined
from unmean.attacks.peel.grading import grade_of
from unmean.attacks.people.beliefs import Setting
from unmean.attacks.people.linking import is_among, with_strangers
from unmean.attacks.people.membership import accounted_for, keep_to_their_cells, ruled_out
from unmean.attacks.people.rule import far_from_any_room, has_a_stray, trust_in_cells
from unmean.attacks.solving import Context
from unmean.attacks.subtracting import total_without, unlocked, without
from unmean.findings import Finding, Grade, Recovery
from unmean.findings.model import GRADES, remark
from unmean.transcript import Header

_SWEEPS = 3
_CONFIRMATIONS = 8  # known people who took part, with none who did not, to assume it of all
_NEARLY_ALL = 0.9
_LESS = "less the known rows"
_ASSUMED = (
    "Rows found by subtraction assume that all the known people took part. {} of them did, and "
    "none is ruled out."
)


@dataclass(frozen=True)
class Membership:
    took_part: bool
    grade: Grade
    party: str | None
    evidence: str


def memberships(
    systems: dict[str | None, System],
    records: tuple[Finding, ...],
    decided: dict[int, Membership],
    setting: Setting,
    context: Context,
) -> tuple[dict[int, Membership], bool]:
    """Those already `decided` and the further ones, and whether some member is seen not to go to
    the nearest centroid. `systems` has one for each party."""
    whole = np.flatnonzero(~np.isnan(setting.known).any(axis=1))
    decided, rows = dict(decided), setting.known[whole]
    if not len(whole):
        return decided, False
    sure = [one for one in records if one.grade != "guess" and one.exact]
    pool = with_strangers(rows, records)
    recovered = np.zeros(len(setting.known), dtype=bool)
    for one in sure:
        recovered[is_among(setting.known, one.values, _bound(one) + setting.error)] = True
    members_of: dict[System, Floats] = {}
    for party, system in systems.items():
        own = [one for one in sure if party is None or one.party == party]
        for _ in range(_SWEEPS):
            members = _members(own, party, decided, recovered, setting)
            undecided = (
                setting.people.at(party)[whole] & ~recovered[whole] & ~np.isin(whole, list(decided))
            )
            found = whole[undecided][accounted_for(system, rows[undecided], members, pool)]
            evidence = "with other known rows, theirs is exactly what a sum changed by"
            decided |= dict.fromkeys(found.tolist(), Membership(True, "likely", party, evidence))
            if not len(found):
                break
        members_of[system] = _members(own, party, decided, recovered, setting)
    covering = {
        one: own for one, own in members_of.items() if _is_over_everyone(one, context.header)
    }
    verified = context.knowledge.verified
    if not all(keep_to_their_cells(system, members) for system, members in covering.items()):
        return decided, not verified
    astray = not verified and any(has_a_stray(one, rows, own) for one, own in members_of.items())
    trust: Grade = "proven" if verified else "guess" if astray else trust_in_cells(members_of)
    absences = {one.party: _absences(one, rows, own, trust) for one, own in covering.items()}
    for grade in GRADES:
        absent = {party: by_grade[grade] for party, by_grade in absences.items()}
        for person in whole[_everywhere(absent, whole, systems, setting) & ~recovered[whole]]:
            evidence = "their row would have changed a sum by more than it did change"
            decided.setdefault(int(person), Membership(False, grade, None, evidence))
    return decided, astray


def _absences(system: System, rows: Floats, members: Floats, trust: Grade) -> dict[Grade, Mask]:
    """Who is ruled out, at each grade. A proof rests on no member, as those are only likely."""
    out, proven = ruled_out(system, rows, members), np.zeros(len(rows), dtype=bool)
    if system.provable and system.stated.all():
        proven = ruled_out(system, rows, members[:0])
        if trust != "proven":
            proven &= far_from_any_room(system, rows, members[:0])
    likely = out & far_from_any_room(system, rows, members) if trust == "guess" else out
    return {"proven": proven, "likely": likely, "guess": out}


def _is_over_everyone(system: System, header: Header) -> bool:
    """Of its party. Only such sums can rule someone out."""
    if system.withholds or not all(tally.counts_sure for tally in system.tallies):
        return False
    if system.party is None and header.n_records is not None:
        return system.size >= header.n_records
    # A cluster that is always empty may be one that is kept back, or one whose size is unknown.
    hidden = header.defences or any(tally.inferred for tally in system.tallies)
    return not hidden or any(tally.counts.all() for tally in system.tallies)


def _bound(finding: Finding) -> Floats:
    return np.zeros(len(finding.values)) if finding.error_bound is None else finding.error_bound


def _members(
    records: list[Finding],
    party: str | None,
    decided: dict[int, Membership],
    recovered: Mask,
    setting: Setting,
) -> Floats:
    persons = [one for one in _took_part(decided, party, setting) if not recovered[one]]
    return np.vstack([setting.known[persons], *(one.values for one in records)])


def _took_part(decided: dict[int, Membership], party: str | None, setting: Setting) -> list[int]:
    return [
        person
        for person, one in decided.items()
        if one.took_part and one.grade != "guess" and party in (None, one.party)
        if not np.isnan(setting.known[person]).any()
    ]


def _everywhere(
    absent: dict[str | None, Mask],
    persons: Ints,
    systems: dict[str | None, System],
    setting: Setting,
) -> Mask:
    """Absent from the totals, or from every party that they may be at."""
    overall = absent.get(None, np.zeros(len(persons), dtype=bool))
    parties = [party for party in absent if party is not None]
    if (
        not parties
        or None not in absent
        or sum(systems[one].size for one in parties) != systems[None].size
    ):
        return overall
    may_be = np.array([setting.people.at(party)[persons] for party in parties])
    return overall | (
        may_be.any(axis=0) & (np.array([absent[one] for one in parties]) | ~may_be).all(axis=0)
    )


def subtracted(
    systems: dict[str | None, System],
    decided: dict[int, Membership],
    in_doubt: bool,
    setting: Setting,
    context: Context,
) -> Recovery:
    """Rows of others, in the units sent. Unless one of the known people is ruled out, all of them
    are subtracted; and in any case those who took part. What follows is a guess where it is
    `in_doubt` what each of them added to which cluster."""
    people, whole = setting.people, ~np.isnan(setting.known).any(axis=1)
    firm = [one.took_part for one in decided.values() if one.grade != "guess"]
    recovery = Recovery()
    for party, system in systems.items():
        here = people.at(party) & whole
        if (party is None or people.are_placed) and all(firm) and here.any():
            borne_out = len(firm) >= _CONFIRMATIONS or here.sum() >= _NEARLY_ALL * system.size
            borne_out &= all(one.took_part for one in decided.values())
            best: Grade = "proven" if people.everyone else "likely" if borne_out else "guess"
            best = "guess" if in_doubt else best
            if found := _others(system, setting.known[here], best, context):
                if found.records and not people.everyone:
                    found += remark(_ASSUMED.format(len(firm)))
                recovery = joined(recovery, found)
                if best != "guess":
                    continue
        if members := _took_part(decided, party, setting):
            found = _others(system, setting.known[members], grade_of(False, not in_doubt), context)
            recovery = joined(recovery, found or Recovery())
    return recovery


def _others(system: System, rows: Floats, best: Grade, context: Context) -> Recovery | None:
    rest = without(system, rows)
    found = unlocked(rest, context, best, _LESS) if rest else None
    if found is None and len(rows) == system.size - 1:
        found = unlocked([total_without(system, rows)], context, "guess", _LESS)
    if found is None:
        return None
    # A seeming copy of a known row is the trace of one that was wrongly subtracted.
    others = (one for one in found.records if not len(is_among(rows, one.values, _bound(one))))
    return replace(found, records=tuple(others), notes=())
