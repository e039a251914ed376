"""From the search's records to graded findings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.ledger import Ledger
from unmean.attacks.peel.bounds import forced_counts, grid_points, member_bounds
from unmean.attacks.peel.lumps import Lump, lumps_of
from unmean.attacks.peel.residual import Evidence, Peeled
from unmean.attacks.peel.risk import calibrated_judge
from unmean.attacks.peel.search import Search
from unmean.findings import Finding, Grade, GroupSum, Recovery, Term
from unmean.findings.model import scaled

WINDOW_ROWS = 3600  # pairs of rows are quadratic, so a longer ledger is searched in pieces
_AVALANCHE = 0.2  # of the records found in one pass, with as many still left
_FRESH_STARTS = 4
_WORTH_FRESH_STARTS = range(150, 1000)  # rows: fewer never get stuck, and more are slow
_MOST_RISK = 0.01  # of each `likely` finding, so that together they keep the promise with room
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
    found, left, in_time = _search_all(ledger, row_sizes, known, deadline, atom)
    notes = () if in_time else ("The search reached its time limit; more may be recoverable.",)
    said = Recovery(notes=notes, complete=in_time)
    if atom > 1:
        return said + Recovery(groups=_whole_groups(ledger, found, terms))
    # A group's mean lies in its cell, but its members need not. One record seen alone refutes a
    # declared grouping; until then, nothing may be concluded of members from cells.
    alone = any(record.copies < ledger.group_size and trusted(ledger, record) for record in found)
    grouped = ledger.group_size > 0 and not alone
    if grouped:
        left = [replace(lump, in_cell=False) for lump in left]
    recovery = said + Recovery(_records(ledger, found, terms)) + _from_lumps(ledger, left, terms)
    blurred = (
        f.error_bound is not None and (f.error_bound > ledger.tolerance).any()
        for f in recovery.records
    )
    if any(blurred) and not ledger.noisy:
        note = (
            "Some records can be read, but only to within the transcript's rounding; they are "
            "listed as guesses."
        )
        recovery += Recovery(notes=(note,), complete=False)
    if grouped:
        return recovery
    return replace(recovery, records=_with_grid_proofs(ledger, recovery.records, seeds, deadline))


def _search_all(
    ledger: Ledger, row_sizes: Floats, known: list[Peeled], deadline: float, atom: int
) -> tuple[list[Peeled], list[Lump], bool]:
    """Search each window, and again while that finds more: other windows' records unlock rows,
    and a reduction that got stuck often gets further from a fresh start."""
    windows = ledger.windows(WINDOW_ROWS)
    lumps: dict[int, list[Lump]] = {}
    doubtful: dict[bytes, Peeled] = {}
    in_time = True
    for draw in range(_FRESH_STARTS if len(windows) == 1 else 2):
        before = len(known)
        for index, window in enumerate(windows):
            if not in_time or sum(record.copies for record in known) >= ledger.size:
                break
            search = Search(window, row_sizes, known, calibrated_judge(), atom, draw)
            in_time = search.run(deadline)
            lumps[index] = lumps_of(search.left, search.residual, atom, _MOST_RISK)
            # A doubtful record may be false, and would then block the next search.
            known = []
            for record in search.residual.records:
                if record.risk <= _MOST_RISK:
                    known.append(record)
                else:
                    doubtful[_key(record.value)] = record
        gained, left_over = len(known) - before, ledger.size - len(known)
        if len(ledger.counts) in _WORTH_FRESH_STARTS:
            go_on = gained or (known and not draw)
        else:  # a long search is repeated only for the other windows, or amid an avalanche
            avalanche = min(gained, left_over) > _AVALANCHE * ledger.size
            go_on = len(ledger.counts) > _WORTH_FRESH_STARTS.start and (
                avalanche or (gained and len(windows) > 1)
            )
        if not go_on:
            break
    taken = {_key(record.value) for record in known}
    found = [record for record in known if not record.is_seed]
    found += [record for key, record in doubtful.items() if key not in taken]
    if sum(record.copies for record in known) >= ledger.size:
        return found, [], in_time
    taken |= set(doubtful)
    left = {_key(lump.mean): lump for part in lumps.values() for lump in part}
    return found, [lump for key, lump in left.items() if key not in taken], in_time


def _key(value: Floats) -> bytes:
    return (value.round(9) + 0.0).tobytes()


def trusted(ledger: Ledger, record: Peeled) -> bool:
    """Without a range the strongest check is missing, so more is asked of the rest."""
    return record.risk <= _MOST_RISK / (1 if ledger.domain.bounded.any() else 2)


def grade_of(ledger: Ledger, proven: bool, trust: bool, error: Floats) -> Grade:
    if proven and (_PROOF_MARGIN * error <= ledger.tolerance).all():
        return "proven"
    return "likely" if trust and (error <= ledger.tolerance).all() else "guess"


def _spelled(evidence: Evidence, terms: list[Term]) -> tuple[Term, ...]:
    return tuple(
        scaled(terms[row], weight)
        for row, weight in zip(evidence.rows.tolist(), evidence.weights.tolist(), strict=True)
        if terms[row].weight
    )


def _records(ledger: Ledger, found: list[Peeled], terms: list[Term]) -> tuple[Finding, ...]:
    findings = []
    for record in found:
        copies = round(record.copies)
        finding = Finding(
            record.value,
            grade_of(ledger, record.proven, trusted(ledger, record), record.error),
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
    for record in found:
        size = round(record.copies)
        lower, upper = member_bounds(ledger, size, record.value, record.error, None)
        grade = grade_of(ledger, record.proven, trusted(ledger, record), record.error)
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
        lower, upper = member_bounds(
            ledger, lump.size, lump.mean, lump.error, lump.inside if lump.in_cell else None
        )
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
    ledger: Ledger, records: tuple[Finding, ...], seeds: Sequence[Finding], deadline: float
) -> tuple[Finding, ...]:
    """On a small grid, an integer program says exactly which records every data set must hold."""
    points = grid_points(ledger)
    forced = None if points is None or ledger.noisy else forced_counts(ledger, points, deadline)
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
