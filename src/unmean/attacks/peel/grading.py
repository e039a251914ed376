"""From the search's records to graded findings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.attacks.ledger import Ledger
from unmean.attacks.peel.bounds import forced_counts, grid_points, member_bounds
from unmean.attacks.peel.residual import Evidence, Peeled
from unmean.attacks.peel.risk import calibrated_judge
from unmean.attacks.peel.search import Lump, Search
from unmean.findings import Finding, Grade, GroupSum, Recovery, Term

WINDOW_ROWS = 2400  # pairs of rows are quadratic, so a longer ledger is searched in pieces
_MOST_RISK = 0.12  # of any one `likely` finding
_MEAN_RISK = 0.004  # of all of them together; the promise is 0.01
_GROUP_RISK = 0.02
_PROOF_MARGIN = 4  # error bounds are partly measured, so a proof keeps well inside them


def peel(ledger: Ledger, seeds: Sequence[Finding], deadline: float, atom: int = 1) -> Recovery:
    """Findings in the units sent. `seeds` are records of this ledger that are already known."""
    terms = ledger.terms + [seed.terms[0] for seed in seeds]
    row_sizes = np.append(ledger.counts, np.ones(len(seeds)))
    known = [
        Peeled(
            seed.values,
            ledger.precision.error(np.abs(seed.values)),
            1,
            Evidence(np.array([row]), np.ones(1)),
            proven=seed.grade == "proven",
            is_seed=True,
        )
        for row, seed in enumerate(seeds, len(ledger.terms))
    ]
    windows = ledger.windows(WINDOW_ROWS)
    lumps: dict[int, list[Lump]] = {}
    searched_with = [-1] * len(windows)
    in_time = True
    for index in [*range(len(windows))] * 2:  # later windows' records unlock earlier ones
        everyone = sum(record.copies for record in known) >= ledger.size
        if in_time and searched_with[index] < len(known) and not everyone:
            search = Search(windows[index], row_sizes, known, calibrated_judge(), atom)
            in_time = search.run(deadline)
            known = search.residual.records
            searched_with[index] = len(known)
            offset = windows[index].first_row
            lumps[index] = [
                lump if lump.inside is None else replace(lump, inside=lump.inside + offset)
                for lump in search.lumps(_GROUP_RISK)
            ]
        elif everyone:
            lumps.pop(index, None)
    found = [record for record in known if not record.is_seed]
    notes = () if in_time else ("The search reached its time limit; more may be recoverable.",)
    said = Recovery(notes=notes, complete=in_time)
    if atom > 1:
        return said + Recovery(groups=_whole_groups(ledger, found, terms))
    left = list(
        {lump.mean.round(9).tobytes(): lump for part in lumps.values() for lump in part}.values()
    )
    recovery = said + Recovery(_records(ledger, found, terms)) + _from_lumps(ledger, left, terms)
    return replace(recovery, records=_with_grid_proofs(ledger, recovery.records, seeds))


def trusted(risks: Floats) -> Mask:
    """The most findings that keep the promise of `likely`, surest first."""
    ordered = np.sort(risks)
    within = (np.cumsum(ordered) <= _MEAN_RISK * np.arange(1, len(risks) + 1) + _GROUP_RISK) & (
        ordered <= _MOST_RISK
    )
    return risks <= ordered[within].max(initial=-1)


def grade_of(ledger: Ledger, proven: bool, trust: bool, error: Floats) -> Grade:
    if proven and (_PROOF_MARGIN * error <= ledger.tolerance).all():
        return "proven"
    return "likely" if trust and (error <= ledger.tolerance).all() else "guess"


def _spelled(evidence: Evidence, terms: list[Term]) -> tuple[Term, ...]:
    return tuple(
        Term(terms[row].weight * weight, *terms[row][1:])
        for row, weight in zip(evidence.rows.tolist(), evidence.weights.tolist(), strict=True)
        if terms[row].weight
    )


def _records(ledger: Ledger, found: list[Peeled], terms: list[Term]) -> tuple[Finding, ...]:
    findings = []
    for record, trust in zip(
        found, trusted(np.array([record.risk for record in found])), strict=True
    ):
        copies = round(record.copies)
        finding = Finding(
            record.value,
            grade_of(ledger, record.proven, trust, record.error),
            "peel",
            party=ledger.party,
            terms=_spelled(record.evidence, terms),
            reason=f"it counts {copies} times" if copies > 1 else "",
            error_bound=record.error,
        )
        findings += [finding] * (1 if ledger.resampled else copies)
    return tuple(findings)


def _whole_groups(ledger: Ledger, found: list[Peeled], terms: list[Term]) -> tuple[GroupSum, ...]:
    groups = []
    for record, trust in zip(
        found, trusted(np.array([record.risk for record in found])), strict=True
    ):
        size = round(record.copies)
        lower, upper = member_bounds(ledger, size, record.value, record.error, None)
        grade = grade_of(ledger, record.proven, trust, record.error)
        groups.append(
            GroupSum(
                size,
                record.value,
                grade,
                ledger.party,
                _spelled(record.evidence, terms),
                lower,
                upper,
            )
        )
    return tuple(groups)


def _from_lumps(ledger: Ledger, lumps: list[Lump], terms: list[Term]) -> Recovery:
    records, groups = [], []
    for lump in lumps:
        spelled = _spelled(lump.evidence, terms)
        if lump.size == 1:
            grade = grade_of(ledger, lump.inside is not None, lump.inside is not None, lump.error)
            records.append(
                Finding(
                    lump.mean,
                    grade,
                    "peel",
                    party=ledger.party,
                    terms=spelled,
                    error_bound=lump.error,
                )
            )
            continue
        grade = grade_of(ledger, lump.inside is not None, True, lump.error)
        lower, upper = member_bounds(ledger, lump.size, lump.mean, lump.error, lump.inside)
        # Without a proof the members may be weighted groups, which no cell holds one by one.
        groups.append(GroupSum(lump.size, lump.mean, grade, ledger.party, spelled, lower, upper))
        reach = np.maximum(upper - lump.mean, lump.mean - lower)
        if grade != "guess" and (reach <= ledger.tolerance).all():
            reason = f"the bounds leave its {lump.size} members no other value"
            pinned = Finding(
                lump.mean,
                grade,
                "bounds",
                party=ledger.party,
                terms=spelled,
                reason=reason,
                error_bound=np.abs(reach),
            )
            records += [pinned] * (1 if ledger.resampled else lump.size)
    return Recovery(tuple(records), tuple(groups))


def _with_grid_proofs(
    ledger: Ledger, records: tuple[Finding, ...], seeds: Sequence[Finding]
) -> tuple[Finding, ...]:
    """On a small grid, an integer program says exactly which records every data set must hold."""
    points = grid_points(ledger)
    forced = None if points is None or ledger.noisy else forced_counts(ledger, points)
    if points is None or forced is None:
        return records
    if ledger.resampled:
        forced = np.minimum(forced, 1)
    grade: Grade = "proven" if ledger.provable else "likely"
    graded = []
    for finding in (*seeds, *sorted(records, key=lambda finding: finding.grade == "guess")):
        distances = np.abs(points - finding.values)
        point = distances.sum(axis=1).argmin()
        is_forced = forced[point] > 0 and (distances[point] <= ledger.tolerance).all()
        forced[point] -= is_forced
        if finding.kind != "seed":
            unforced = finding.grade if finding.grade == "proven" else "guess"
            graded.append(replace(finding, grade=grade if is_forced else unforced))
    reason = "no data set on the stated grid fits the counts and sums without it"
    exact = np.zeros(points.shape[1])
    for point in np.repeat(np.arange(len(points)), forced):
        graded.append(
            Finding(
                points[point], grade, "bounds", party=ledger.party, reason=reason, error_bound=exact
            )
        )
    return tuple(graded)
