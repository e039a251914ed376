"""Choosing the attacks that apply to a transcript, and joining what they find."""

import re
import time
from dataclasses import replace

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.domain import Domain
from unmean.attacks.fit import ledgers_of
from unmean.attacks.labels import has_usable_labels, solve_labels
from unmean.attacks.lattice import lattice
from unmean.attacks.ledger import Ledger
from unmean.attacks.peel import peel
from unmean.attacks.peel.bounds import grid_points
from unmean.attacks.precision import Precision, precision_of
from unmean.attacks.seeds import seed_findings
from unmean.attacks.sizes import tallies_from_means
from unmean.attacks.tallies import (
    THE_REST,
    Tally,
    in_disclosed_terms,
    tallies_by_party,
    unusable_lines,
)
from unmean.attacks.tar import tar
from unmean.attacks.uncounted import from_sums, rough_guesses
from unmean.findings import Finding, Recovery
from unmean.findings.model import GRADES
from unmean.transcript import Header, Transcript

METHODS = ("auto", "tar", "peel", "lattice")
TIME_LIMIT = 600.0


def recover(
    transcript: Transcript, method: str = "auto", time_limit: float = TIME_LIMIT
) -> Recovery:
    if not transcript.n_features or not transcript.messages:
        note = "The transcript holds no centroids, sums, means or seeds, so nothing was attacked."
        return Recovery(notes=(note,), complete=False)
    if method == "tar":
        return tar(transcript)
    attack = lattice if method == "lattice" else _peel_all
    return _in_user_units(attack(transcript, time.monotonic() + time_limit), transcript.header)


def _peel_all(transcript: Transcript, deadline: float) -> Recovery:
    header, view = transcript.header, transcript.view
    precision = precision_of(transcript)
    seeds = seed_findings(transcript, precision)
    if view == "means":
        series, recovery = tallies_from_means(transcript, precision)
    elif view == "sums":
        series, recovery = from_sums(transcript, precision)
    else:
        series, recovery = tallies_by_party(transcript), Recovery()
    if unusable := unusable_lines(transcript):
        note = (
            f"{unusable:,} line(s) could not be attacked, as they lack `counts`, or lack both "
            "`sums` and `means`. Is a key misspelt?"
        )
        recovery += Recovery(notes=(note,), complete=False)
    records = list(seeds)
    for party in sorted(series, key=lambda party: party is None):  # the parties' own lines first
        if series[party]:
            found = _peel_party(series[party], header, precision, seeds, deadline, view == "means")
            if party == THE_REST:
                found = replace(
                    found,
                    records=tuple(
                        replace(f, party=None, terms=in_disclosed_terms(f.terms, series))
                        for f in found.records
                    ),
                    groups=tuple(
                        replace(g, party=None, terms=in_disclosed_terms(g.terms, series))
                        for g in found.groups
                    ),
                )
            records = _merged(records, list(found.records))
            recovery += replace(found, records=())
    return replace(recovery, records=tuple(_merged(records, list(recovery.records))))


def _peel_party(
    tallies: list[Tally],
    header: Header,
    precision: Precision,
    seeds: list[Finding],
    deadline: float,
    inferred: bool,
) -> Recovery:
    ledgers, recovery = ledgers_of(tallies, header, precision)
    records: list[Finding] = []
    for ledger in ledgers:
        provable = ledger.provable and not inferred
        ledger = replace(ledger, provable=provable, group_size=_declared_group_size(header))
        # A seed can be taken out only of rows that are sure to hold it.
        everyone = ledger.party is None and ledger.size == header.n_records and not ledger.resampled
        own = [seed for seed in seeds if everyone and seed.grade != "guess"]
        found = _peel_ledger(ledger, own, deadline)
        if ledger.group_size:
            whole = peel(ledger, [], deadline, atom=ledger.group_size)
            found = replace(
                found,
                groups=max(found.groups, whole.groups, key=len),
                complete=found.complete and whole.complete,
            )
        records = _merged(records, list(found.records))
        recovery += replace(found, records=())
    if records and not all(tally.counts_sure for tally in tallies):
        note = (
            "The cluster sizes are known only up to a common factor; --n-records or --step "
            "may fix it."
        )
        records = [replace(record, grade="guess") for record in records]
        recovery = replace(recovery, groups=()) + Recovery(notes=(note,), complete=False)
    if not recovery.fits:
        domain = Domain.of(header, tallies[0].sums.shape[1])
        records = _merged(records, list(rough_guesses(tallies, domain).records))
    return replace(recovery, records=tuple(records))


def _declared_group_size(header: Header) -> int:
    declared = (
        re.fullmatch(r"group:([2-9]|[1-9][0-9]{1,3})", defence) for defence in header.defences
    )
    return next((int(match[1]) for match in declared if match), 0)


def _peel_ledger(ledger: Ledger, seeds: list[Finding], deadline: float) -> Recovery:
    if has_usable_labels(ledger):
        solved = solve_labels(ledger)
        if not seeds and grid_points(ledger) is None:
            return solved
        peeled = peel(ledger, seeds, deadline).records
        further = [finding for finding in peeled if finding.grade == "proven"]
        return replace(solved, records=tuple(_merged(list(solved.records), further)))
    return peel(ledger, seeds, deadline)


def _alike(finding: Finding, other: Finding) -> bool:
    def bound(one: Finding) -> Floats | float:
        return 0.0 if one.error_bound is None or one.grade == "guess" else one.error_bound

    if None not in (finding.party, other.party) and finding.party != other.party:
        return False
    slack = bound(finding) + bound(other) + Precision().error(np.abs(finding.values)) * 64
    return bool((np.abs(finding.values - other.values) <= slack).all())


def _merged(earlier: list[Finding], later: list[Finding]) -> list[Finding]:
    """Two searches may see the same record; each of the earlier ones stands for one later one."""
    merged, unclaimed = list(earlier), list(range(len(earlier)))
    totals = np.array([finding.values.sum() for finding in earlier])
    for finding in later:
        near = set(
            np.flatnonzero(
                np.abs(totals - finding.values.sum()) <= 1e-2 * np.abs(finding.values).sum()
            ).tolist()
        )
        twins = (place for place in unclaimed if place in near and _alike(finding, earlier[place]))
        place = next(twins, None)
        if place is None:
            merged.append(finding)
            continue
        unclaimed.remove(place)
        if GRADES.index(finding.grade) < GRADES.index(earlier[place].grade):
            merged[place] = finding
    return merged


def _in_user_units(recovery: Recovery, header: Header) -> Recovery:
    scale = 1 if header.scale is None else header.scale

    def converted(values: Floats | None) -> Floats | None:
        return None if values is None else header.to_user_units(values)

    records = []
    for finding in recovery.records:
        values = header.to_user_units(finding.values)
        bound = None if finding.error_bound is None else finding.error_bound * scale
        records.append(replace(finding, values=_tidy(values, bound), error_bound=bound))
    records.sort(
        key=lambda finding: (
            GRADES.index(finding.grade),
            finding.kind == "seed",
            len(finding.terms) or np.inf,
        )
    )
    groups = [
        replace(
            group,
            mean=header.to_user_units(group.mean),
            lower=converted(group.lower),
            upper=converted(group.upper),
        )
        for group in recovery.groups
    ]
    return replace(recovery, records=tuple(records), groups=tuple(groups))


def _tidy(values: Floats, bound: Floats | None) -> Floats:
    """5.1, not 5.1000000000000005: drop digits that are no more than round-off."""
    if bound is None:
        return values
    roundoff = np.maximum(
        np.minimum(bound, 1e-12 * np.abs(values)), Precision().error(np.abs(values))
    )
    tidy = values.copy()
    for places in range(10, -1, -1):
        rounded = values.round(places)
        tidy = np.where(
            np.abs(rounded - values) <= np.maximum(roundoff, np.minimum(bound, 1e-12)),
            rounded,
            tidy,
        )
    return tidy + 0.0
