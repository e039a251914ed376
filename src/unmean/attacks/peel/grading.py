"""From the search's records to graded findings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.spelling import last_places
from unmean.attacks.equations.system import System
from unmean.attacks.merging import joined
from unmean.attacks.peel.bounds import member_bounds
from unmean.attacks.peel.grid_proofs import with_grid_proofs
from unmean.attacks.peel.leftovers import Leftover
from unmean.attacks.peel.links import Links
from unmean.attacks.peel.passes import search_all
from unmean.attacks.peel.repeats import MOST_REPEAT_RISK, SURELY_DIFFERENT, Repeats
from unmean.attacks.peel.residual import Evidence, Peeled
from unmean.attacks.peel.risk import calibrated_judge, stratum
from unmean.attacks.peel.signals import AT_SIGHT
from unmean.findings import Finding, Grade, GroupSum, Recovery, Term
from unmean.findings.model import scaled, timed_out, unfinished
from unmean.precision import GRID_SLACK, NARROW_SHARE, SAME

_TIMED_OUT = "The search reached its time limit; more may be recoverable."
_ROUNDOFF_MARGIN = 4  # round-off is partly measured, so a reported bound keeps well outside it
# Of a record's deviation. For errors of one size, noise has a bound three times that of rounding.
_MOST_BLUR, _MOST_BLUR_ON_DOUBT, _NOISE_WIDTH = 0.1, 0.02, 3


def peel(system: System, seeds: Sequence[Finding], deadline: float, min_size: int = 1) -> Recovery:
    """Findings in the units sent. `seeds` are records of this system that are already known."""
    if not system.runs_in_doubt or system.tallies[0].run == system.tallies[-1].run:
        return _peeled(system, seeds, deadline, min_size)
    links = Links(system, seeds)
    return links.within(_peeled(system, seeds, deadline, min_size, links))


def _peeled(
    system: System,
    seeds: Sequence[Finding],
    deadline: float,
    min_size: int,
    links: Links | None = None,
) -> Recovery:
    terms = system.terms + [seed.terms[0] for seed in seeds]
    row_errors = np.vstack([system.sum_errors, system.errors.of(np.ones(len(seeds)))])
    known = [
        Peeled(
            seed.values,
            np.zeros_like(seed.values) if seed.error_bound is None else seed.error_bound,
            1,
            Evidence(np.array([row]), np.ones(1)),
            proven=seed.grade == "proven",
            is_seed=True,
        )
        for row, seed in enumerate(seeds, len(system.terms))
    ]
    found, left, in_time = search_all(
        system, row_errors, known, deadline, min_size, calibrated_judge(), links=links
    )
    remarks = Recovery() if in_time else timed_out(_TIMED_OUT)
    if min_size > 1:
        return remarks + Recovery(groups=_whole_groups(system, found, terms))

    def concluded(left: list[Leftover]) -> Recovery:
        return (
            remarks
            + Recovery(_records(system, found, terms))
            + _from_leftovers(system, left, terms)
        )

    # A group's mean lies in its cell, but its members need not. One record seen alone refutes a
    # declared grouping; until then, nothing may be concluded of members from cells.
    alone = any(
        record.copies < system.group_size and _is_trusted(system, record) for record in found
    )
    grouped = (
        concluded([replace(leftover, in_cell=False) for leftover in left])
        if system.group_size and not alone
        else None
    )
    if grouped and system.grouping_is_sure:
        return grouped
    plain = concluded(left)
    plain = replace(plain, records=with_grid_proofs(system, plain.records, seeds, deadline))
    return _resting_on_declaration(grouped, plain) if grouped else plain


def _resting_on_declaration(grouped: Recovery, plain: Recovery) -> Recovery:
    guesses = tuple(replace(one, grade="guess") for one in plain.records if one.grade != "guess")
    both = joined(grouped, Recovery(guesses))
    if more := len(both.records) - len(grouped.records):
        both += unfinished(
            f"This rests on the declared grouping, which nothing confirms. Without it, {more:,} "
            "more row(s) would be recovered; they are listed as guesses."
        )
    return both


def trusted(system: System, risk: float, repeat_risk: float) -> bool:
    """A loose cut-off makes up for an overstated fitted risk; the risk of copies is not fitted."""
    return risk <= calibrated_judge().cut_offs[stratum(system)] and repeat_risk <= MOST_REPEAT_RISK


def _is_trusted(system: System, record: Peeled) -> bool:
    """A wide error lets "two in, one out" through the checks, more often than its risk says.
    Mostly the one out is a blurred record that was taken from the wrong side of a boundary."""
    most = _MOST_BLUR_ON_DOUBT if record.on_doubt else _MOST_BLUR
    most *= _NOISE_WIDTH if system.errors.measured else 1
    is_sharp = record.signals[list(AT_SIGHT).index("blur")] <= most
    is_checked = bool(is_sharp or record.proven or record.confirmed)
    return is_checked and trusted(system, record.risk, record.repeat_risk)


def grade_of(proven: bool, trust: bool) -> Grade:
    return "proven" if proven else "likely" if trust else "guess"


def as_finding(
    system: System, value: Floats, error: Floats, grade: Grade, method: str, terms: tuple[Term, ...]
) -> Finding:
    errors = system.errors
    exact = system.is_exact(value, error)
    # How many clients' roundings a total holds is only estimated, unless it is of one record.
    estimated = system.party is None and errors.per_row.any() and len(terms) > 1
    if grade == "proven" and estimated:
        grade = "likely"
    # A log may cut digits off, not round them. That cancels in a difference, but not in one sum.
    # A client that casts its sums may have cast its rows, too.
    margin = 2 if (len(terms) == 1 or errors.cast or errors.in_steps) and not exact else 1
    bound = np.where(errors.roundoff_only, _ROUNDOFF_MARGIN, margin) * error
    return Finding(
        value, grade, method, party=system.party, terms=terms, error_bound=bound, exact=exact
    )


def spelled(evidence: Evidence, terms: list[Term]) -> tuple[Term, ...]:
    return tuple(
        scaled(terms[row], weight)
        for row, weight in zip(evidence.rows.tolist(), evidence.weights.tolist(), strict=True)
        if terms[row].weight
    )


def _records(system: System, found: list[Peeled], terms: list[Term]) -> tuple[Finding, ...]:
    findings = []
    for record in found:
        if _is_refuted_by_labels(system, record.evidence):
            continue
        copies = round(record.copies)
        grade = grade_of(record.proven, _is_trusted(system, record))
        # Where the grid does not fix them, copies may differ by what their mean's error hides.
        error = np.where(system.domain.fixes(record.value, record.error), 1, copies) * record.error
        finding = as_finding(
            system, record.value, error, grade, "peel", spelled(record.evidence, terms)
        )
        finding = replace(finding, reason=f"it counts {copies} times" if copies > 1 else "")
        findings += [finding] * (1 if system.resampled else copies)
    return tuple(findings)


def _is_refuted_by_labels(system: System, evidence: Evidence) -> bool:
    """Where its own rounds have labels, they show whether it takes some record negatively."""
    if system.resampled or evidence.rows.max() >= len(system.counts):
        return False
    moments = system.cells.round_of[evidence.rows]
    tallies = [system.tallies[moment] for moment in moments]
    if not all(tally.is_labelled(system.size) for tally in tallies):
        return False
    clusters = evidence.rows - system.cells.first_rows[moments]
    member = np.array([tally.labels for tally in tallies]) == clusters[:, None]
    return bool((evidence.weights @ member < -SAME).any())


def _whole_groups(system: System, found: list[Peeled], terms: list[Term]) -> tuple[GroupSum, ...]:
    groups = []
    for record in found:
        size = round(record.copies)
        lower, upper = member_bounds(system, size, record.value, record.error, None)
        grade = group_grade(system, record.proven, _is_trusted(system, record), record.error)
        groups.append(
            GroupSum(
                size,
                record.value,
                grade,
                system.party,
                spelled(record.evidence, terms),
                lower,
                upper,
            )
        )
    return tuple(groups)


def _from_leftovers(system: System, leftovers: list[Leftover], terms: list[Term]) -> Recovery:
    records, groups, repeats = [], [], Repeats(system)
    for one in leftovers:
        own, proven = spelled(one.evidence, terms), one.inside is not None
        if one.size == 1:
            grade = grade_of(proven, trust=False)
            records.append(as_finding(system, one.mean, one.error, grade, "peel", own))
            continue
        # Without a proof the members may be weighted groups, which no cell holds one by one.
        cell = one.inside if one.in_cell else None
        lower, upper = member_bounds(system, one.size, one.mean, one.error, cell)
        grade = group_grade(system, proven, one.is_trusted, one.error)
        group = GroupSum(one.size, one.mean, grade, system.party, own, lower, upper)
        if one.is_trusted:
            groups.append(group)
        records += members_of(system, group, one.error, repeats)
    return Recovery(tuple(records), tuple(groups))


def group_grade(system: System, proven: bool, trust: bool, error: Floats) -> Grade:
    """A mean that is known only roughly gives nothing away."""
    sharp = ((error <= NARROW_SHARE * system.scale) | system.errors.roundoff_only).all()
    return grade_of(proven, trust) if sharp else "guess"


def members_of(system: System, group: GroupSum, error: Floats, repeats: Repeats) -> list[Finding]:
    """The members, if their bounds are narrow. They are exact only if the bounds meet. Otherwise
    a guess, if the mean is on the grid as that of copies would be, or nearly so."""
    assert group.lower is not None and group.upper is not None
    reach = np.abs(np.maximum(group.upper - group.mean, group.mean - group.lower))
    meet = reach <= 4 * group.size * error
    if group.grade == "guess" or not (meet | (reach <= NARROW_SHARE * system.scale)).all():
        gridded = system.domain.resolves(group.size * error).any() or _is_short(system, group.mean)
        grouped = system.group_size and system.grouping_is_sure
        if grouped or not gridded:
            return []
        if repeats.risk(group.mean, error, group.size) < SURELY_DIFFERENT:
            reason = f"it may be {group.size} copies of one row"
        elif repeats.misses(group.mean, error, group.size).are_few:
            reason = f"it may be {group.size} rows of one person, which agree in most features"
        else:
            return []
        guess = as_finding(system, group.mean, error, "guess", "peel", group.terms)
        return [replace(guess, reason=reason)]
    value, bound = system.domain.snap(group.mean, np.maximum(reach, error))
    member = as_finding(system, value, np.where(meet, bound, 0), group.grade, "bounds", group.terms)
    assert member.error_bound is not None
    member = replace(
        member,
        reason=f"the bounds hold its {group.size} members this close",
        error_bound=np.maximum(member.error_bound, bound),
        exact=member.exact and bool((meet | system.domain.fixes(value, bound)).all()),
    )
    return [member] * (1 if system.resampled else group.size)


def _is_short(system: System, mean: Floats) -> bool:
    """With no more decimals than the sums, which may be on a grid where they seem rounded."""
    steps = mean / last_places(system.sums)
    return bool((np.abs(steps - np.round(steps)) < GRID_SLACK).all())
