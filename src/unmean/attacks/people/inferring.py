"""All that follows for the known people, from the tallies and the rows recovered."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import compress

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.system import System
from unmean.attacks.equations.tallies import THE_REST, Series, Tally
from unmean.attacks.merging import joined
from unmean.attacks.people.beliefs import Beliefs, Setting
from unmean.attacks.people.choices import Contradiction
from unmean.attacks.people.cohorts import Cohort, cohorts_of, in_any
from unmean.attacks.people.deducing import deduce, ledger_of, noisy_ledger
from unmean.attacks.people.digits import as_sent
from unmean.attacks.people.known_rows import Membership, memberships, subtracted
from unmean.attacks.people.linking import linked_groups, linked_rows
from unmean.attacks.scaling import drift_of
from unmean.attacks.solving import Context
from unmean.errors import InputError
from unmean.findings import Finding, Grade, Inference, Recovery
from unmean.findings.model import misfit, unfinished
from unmean.notices import Notice, quoted, quoted_names
from unmean.precision import NEGLIGIBLE
from unmean.transcript.knowledge import People

_NOT_EVERYONE = "The --known table contradicts the transcript, so it is not exactly its rows: "
_GROUPED = (
    "The rows seem to be grouped, so who took part is told only from small groups, and what is "
    "left without the known rows is a guess."
)
_SHORT = (
    ", or the header's scaling of them, seem to have fewer digits than the study's rows. People "
    "are matched to every digit, so absences and the rows left by subtraction are guesses."
)
_UNTESTED_RULE = (
    "Some known people took no part if each row goes to its nearest centroid. This transcript does "
    "not bear that rule out, so those are guesses; an audit of the table settles it."
)
_ASTRAY = (
    "Some known people seem not to go to their nearest centroid, as under another distance or "
    "capped sizes. So most absences, and the rows left by subtraction, are guesses at best."
)
_ERROR_MARGIN = 8
_FEWEST_MATCHES = 2  # one may be a code, such as 99999, which no rounding changes


def with_people(
    recovery: Recovery, releases: Sequence[Series], context: Context, features: tuple[str, ...]
) -> Recovery:
    """Secrets are deduced from the last release."""
    people = context.knowledge.people
    assert people is not None
    releases = [{party: one[party] for party in one if party != THE_REST} for one in releases]
    series = releases[-1]
    systems = _systems(series, context)
    setting = _setting(people, series, systems, context, features)
    beliefs = Beliefs(setting)
    singles = any(one.grade != "guess" and one.kind == "derived" for one in recovery.records)
    declared = context.knowledge.group_size > 0
    grouped = context.knowledge.is_grouped or (
        not singles and (declared or any(system.seems_grouped for system in systems.values()))
    )
    if people.everyone:
        recovery += _deduced(series, systems, grouped, setting, beliefs, context)
    size = max((system.size for system in systems.values()), default=0)
    shown = {} if people.everyone else linked_rows(recovery.records, size, setting, beliefs)[1]
    decided = _as_members(shown)
    if not np.isnan(setting.known).any(axis=1).all():
        fits, complete = recovery.fits, recovery.complete
        if grouped and not people.everyone:
            recovery += unfinished(_GROUPED)
        steady = people.everyone or context.knowledge.verified  # no row leaves a simulation
        cohorts = [] if steady else list(cohorts_of(releases, context))
        parts = [Cohort(systems, recovery.records, shown)]
        if len(cohorts) > 1:
            parts = [parts[0].only(one, _systems(one, context)) for one in cohorts]
            fits = all(context.systems(some)[1].fits for one in cohorts for some in one.values())
        each = [
            _of_whole_rows(part, grouped, fits and complete, setting, context) for part in parts
        ]
        decided = in_any(decided, [told for told, _ in each])
        recovery = reduce(joined, (others for _, others in each), recovery)
    records, _ = linked_rows(recovery.records, size, setting, beliefs)
    groups, placed = linked_groups(recovery.groups, grouped, setting, beliefs, context.deadline)
    for person, group in () if people.everyone else placed.items():
        evidence = f"they are in the group whose mean is {group.evidence}"
        decided.setdefault(person, Membership(True, group.grade, group.party, evidence))
    inferences = [
        Inference(
            int(people.numbers[person]),
            None,
            one.took_part,
            one.grade,
            one.party,
            evidence=one.evidence,
        )
        for person, one in sorted(decided.items())
    ]
    inferences += beliefs.inferences(context.header)
    return replace(recovery, records=records, groups=groups, inferences=tuple(inferences))


def _of_whole_rows(
    cohort: Cohort, grouped: bool, all_read: bool, setting: Setting, context: Context
) -> tuple[dict[int, Membership], Recovery]:
    """Who took part, and what is left without them."""
    told, everyone, astray = _as_members(cohort.shown), setting.people.everyone, False
    if not (grouped or everyone):
        told, astray = memberships(cohort.systems, cohort.records, told, setting, context)
    untested = any(one.grade == "guess" and not one.took_part for one in told.values())
    matches = sum(one.took_part and one.grade != "guess" for one in told.values())
    short = setting.short | (setting.maybe_short & (matches < _FEWEST_MATCHES))
    short &= bool(cohort.systems) and not (everyone or context.knowledge.verified)
    if short.any() or not all_read:
        told |= {key: replace(one, grade="guess") for key, one in told.items() if not one.took_part}
    in_doubt = grouped or astray or bool(short.any())
    others = subtracted(cohort.systems, told, in_doubt, setting, context)
    if short.any():
        names = quoted_names(list(compress(setting.features, short)))
        others += unfinished("--known: values of ", names, _SHORT)
    elif astray:
        others += unfinished(_ASTRAY)
    elif untested:
        others += unfinished(_UNTESTED_RULE)
    return told, others


def _as_members(shown: dict[int, Finding]) -> dict[int, Membership]:
    return {
        person: Membership(True, row.grade, row.party, f"their row is {row.evidence}")
        for person, row in shown.items()
    }


def _systems(series: Series, context: Context) -> dict[str | None, System]:
    return {party: one for party, some in series.items() if (one := _fullest(some, context))}


def _fullest(tallies: list[Tally], context: Context) -> System | None:
    """The system over the most records. Totals that lack a client's small clusters are left out,
    since no one can tell which of their sums do."""
    size = max(tally.counts.sum() for tally in tallies)
    if tallies[0].party is None and not (size % 1):
        tallies = [tally for tally in tallies if tally.counts.sum() == size]
    systems, _ = context.systems(tallies) if not context.variant.fresh else ([], None)
    usable = [one for one in systems if not one.resampled]
    return max(usable, key=lambda one: (one.size, len(one.tallies)), default=None)


def _setting(
    people: People,
    series: Series,
    systems: dict[str | None, System],
    context: Context,
    features: tuple[str, ...],
) -> Setting:
    header = context.header
    stated = Domain.of(header, len(features))
    largest = max(systems.values(), key=lambda system: system.size, default=None)
    tallies = series.get(None) or [tally for some in series.values() for tally in some]
    count = sum(tally.counts.sum() for tally in tallies)
    total = sum((tally.sums.sum(axis=0) for tally in tallies), np.zeros(len(features)))
    domain = largest.plausible if largest else stated
    errors = [one.errors.of(one.counts).max(axis=0) for one in systems.values()]
    error = _ERROR_MARGIN * np.max([np.zeros(len(features)), *errors], axis=0)
    known, short, maybe_short = as_sent(
        people.values, header, domain, error, drift_of(header, len(features), series)
    )
    return Setting(
        people=people,
        known=known,
        short=short,
        maybe_short=maybe_short,
        error=error,
        domain=domain,
        stated=stated.bounded & (domain.declared | np.isnan(domain.step)),
        mean=total / count if count > 0 else np.full(len(features), np.nan),
        features=features,
    )


def _deduced(
    series: Series,
    systems: dict[str | None, System],
    grouped: bool,
    setting: Setting,
    beliefs: Beliefs,
    context: Context,
) -> Recovery:
    people, knowledge = setting.people, context.knowledge
    parties: list[str | None] = [party for party in series if party is not None]
    placed = [people.at(one) for one in parties if people.are_placed]
    whole = bool(placed) and np.any(placed, axis=0).all()
    totals_cover = None in systems and systems[None].size >= len(people.numbers)
    if not whole and None in series and (totals_cover or not placed):
        parties, whole = [None], True
    elif not people.are_placed:
        parties = []
    where = " at some sites" if parties else ""
    remarks = (
        Recovery() if whole else unfinished(f"Without counts{where}, no secret could be deduced.")
    )
    for party in parties:
        persons, system = np.flatnonzero(people.at(party)), systems.get(party)
        known = setting.known[persons]
        if context.variant.fresh or context.header.sampling != "none":
            remarks += unfinished("Each sum is over a sample, so no secret was deduced.")
            continue
        if system is None or system.errors.measured or (series[party][0].counts % 1).any():
            ledger = noisy_ledger(series[party], known)
            if ledger is None:
                remarks += unfinished(
                    "These sums fit no one set of rows, so no secret was deduced."
                )
            else:
                remarks += deduce(ledger, persons, party, None, setting, beliefs, context.deadline)
            continue
        if not _adds_up(system, persons, setting, context):
            remarks += unfinished(
                "No round is over all the known people, so no secret was deduced."
            )
        elif not knowledge.is_grouped and np.isnan(known).any():
            sure = system.provable and system.stated.all()
            best: Grade = "guess" if grouped else "proven" if sure else "likely"
            try:
                remarks += deduce(
                    ledger_of(system), persons, party, best, setting, beliefs, context.deadline
                )
            except Contradiction:
                if not grouped:
                    exact = sure and system.errors.roundoff_only.all()
                    remarks += _contradiction(party, knowledge.verified or not exact)
            else:
                if grouped:
                    remarks += unfinished(
                        "The rows seem to be grouped, so deduced secrets are only guesses."
                    )
    return remarks


def _contradiction(party: str | None, excusable: bool) -> Recovery:
    cause = Notice(
        "no values of the secret columns give the sums",
        *(() if party is None else (" of ", quoted(party))),
        ". Check the known values, each person's party, and the range and grid.",
    )
    if not excusable:
        raise InputError(_NOT_EVERYONE, cause)
    return misfit("No secret was deduced, as ", cause)


def _adds_up(system: System, persons: Ints, setting: Setting, context: Context) -> bool:
    """Whether these people can be the system's rows. Raises InputError if they plainly are not."""
    where = Notice(*(() if system.party is None else (" at ", quoted(system.party))))
    full = next(one for one in system.tallies if one.counts.sum() == system.size)
    if len(persons) != system.size:
        if len(persons) > system.size and system.party is not None and not full.counts.all():
            return system.withholds  # its smallest clusters may be kept back in every round
        may_lack = context.header.defences or any(one.inferred for one in system.tallies)
        if context.knowledge.verified or (len(persons) > system.size and may_lack):
            return False
        raise InputError(
            _NOT_EVERYONE,
            f"it has {len(persons):,} people",
            where,
            f", and the sums count {system.size:,.0f}.",
        )
    error: Floats = _ERROR_MARGIN * system.errors.of(full.counts).sum(axis=0)
    known = setting.known[persons]
    off = np.abs(known.sum(axis=0) - full.sums.sum(axis=0)) > error + NEGLIGIBLE * np.abs(
        known
    ).sum(axis=0)
    if off.any() and not context.knowledge.verified:
        column = quoted(setting.features[off.argmax()])
        raise InputError(
            _NOT_EVERYONE,
            "its values of ",
            column,
            " do not add up to the total",
            where,
            ". Check their units and digits.",
        )
    return not off.any()
