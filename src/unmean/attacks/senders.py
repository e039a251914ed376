"""Attacking each sender's tallies: exact, sampled or noisy."""

from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from unmean import clock
from unmean.attacks.by_protocol.batches.odds import Scatter
from unmean.attacks.by_protocol.batches.reading import from_batches
from unmean.attacks.equations.alignment import OWN_STEPS, USUAL_STEPS, seem_to_step
from unmean.attacks.equations.centring import seem_off_centre
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.errors import rule_out_rounding
from unmean.attacks.equations.fit import EMPTY_HAS_SUM, FRACTIONAL, LOSSY, NOISY, OFF_CENTRE
from unmean.attacks.equations.tallies import THE_REST, Series, Tally, in_disclosed_terms, of_parties
from unmean.attacks.equations.weights import WEIGHTED, are_weighted
from unmean.attacks.merging import joined
from unmean.attacks.noise.masks import CANCELLING, MASKED, seem_masked
from unmean.attacks.noise.measuring import checked, noise_in_words
from unmean.attacks.noise.repeating import REPEATS, cancelled, cancels, shares_noise
from unmean.attacks.reading import Reading, Unused
from unmean.attacks.solving import Context, solve
from unmean.attacks.variants import Variant
from unmean.findings import Finding, GroupSum, Recovery
from unmean.findings.model import NoiseCheck, as_guesses, misfit, timed_out
from unmean.transcript import Transcript
from unmean.transcript.knowledge import Knowledge


def solved(series: Series, reading: Reading, context: Context) -> tuple[Recovery, Counter[Unused]]:
    recovery, batched, unused, noisy = Recovery(), Recovery(), Counter[Unused](), []
    off_centre = not context.is_sampled and seem_off_centre(series, context.header)
    scatter = Scatter(series[party] for party in _senders(series, reading))
    if weighted := any(map(are_weighted, series.values())):  # all senders run one program
        recovery += misfit(WEIGHTED)
    may_mask = context.variant.steps == 1 and not context.knowledge.verified
    if masked := may_mask and seem_masked(series):
        recovery += misfit(MASKED)
    for party in _senders(series, reading):
        if clock.is_late():
            recovery += timed_out(
                "Not attacked: some senders' lines, as the time limit was reached."
            )
            break
        if masked and party is not None:
            recovery = joined(recovery, cancelled(series[party], context, MASKED))
            continue
        sampled = None if off_centre else from_batches(series[party], context, scatter)
        if sampled is not None:
            batched = joined(batched, sampled)
            continue
        found, left = solve(series[party], context)
        if 1 < context.variant.steps < np.inf and party is not None:
            found = joined(found, _after_steps(series[party], context, np.inf))
        explained = found.fits or weighted or LOSSY in found.notes
        if not explained and context.header.sampling == "none":
            repeated = cancelled(series[party], context)
            if any(one.grade != "guess" for one in repeated.records):
                found = replace(found, records=(), groups=())  # the noise was read as rows
            found = joined(repeated, found)
            if repeated.fits and not {NOISY, FRACTIONAL}.isdisjoint(found.notes):
                noisy.append(series[party])
        unused += left
        recovery = joined(recovery, _disclosed(found, series) if party == THE_REST else found)
    if OWN_STEPS in recovery.notes:
        recovery = _without_proofs_by_cells(recovery)
        if context.variant == Variant():
            recovery = joined(recovery, _if_all_step(series, context))
    # Senders run one program: what some do, so may one whose rounds are too few to show it.
    if LOSSY in recovery.notes or off_centre:
        unvouched = {
            party for party, some in series.items() if some and not rule_out_rounding(some)
        }
        recovery = as_guesses(recovery, lambda one: one.party in unvouched)
    if off_centre and LOSSY not in recovery.notes:
        recovery += misfit(OFF_CENTRE)
    if EMPTY_HAS_SUM in recovery.notes:
        recovery = as_guesses(recovery, partial(_may_hold_noise, reading))
    recovery = joined(batched, recovery)
    if reading.noise_cancels:
        recovery += misfit(CANCELLING)
    elif noisy and shares_noise(noisy):
        recovery += misfit(REPEATS)
    elif context.knowledge.expected is None and not context.knowledge.verified:
        recovery += noise_in_words(noisy)
    return recovery, unused


def _without_proofs_by_cells(found: Recovery) -> Recovery:
    """Where one sender's rows leave their cells, another's may do so unseen."""

    def stands(one: Finding) -> bool:
        return one.method in ("labels", "seed") or (one.method == "peel" and len(one.terms) == 1)

    return replace(
        found,
        records=tuple(
            replace(one, grade="likely") if one.grade == "proven" and not stands(one) else one
            for one in found.records
        ),
        groups=tuple(
            replace(one, grade="likely") if one.grade == "proven" and len(one.terms) > 1 else one
            for one in found.groups
        ),
    )


def _if_all_step(series: Series, context: Context) -> Recovery:
    """All clients run one program, though the sums of only some may show that it takes steps."""
    clients = of_parties(series)
    recovery = Recovery()
    if seem_to_step(clients):
        for tallies, steps in product(clients, (USUAL_STEPS, np.inf)):
            if not clock.is_late():
                recovery = joined(recovery, _after_steps(tallies, context, steps))
    return recovery


def _may_hold_noise(reading: Reading, found: Finding | GroupSum) -> bool:
    """Fresh noise would show in a sender's totals, but one mask in every round does not."""
    return not (cancels(found.terms) or (found.party is None and reading.noise_cancels))


def _after_steps(tallies: list[Tally], context: Context, steps: float) -> Recovery:
    """The rows, without guesses, if the client took so many steps. Its last ones move its means
    little, so it is also read as if it had converged."""
    found, _ = solve(tallies, replace(context, variant=Variant(steps=steps)))
    return Recovery(tuple(one for one in found.records if one.grade != "guess"))


def held_against_claim(reading: Reading, transcript: Transcript, knowledge: Knowledge) -> Recovery:
    if (claim := knowledge.expected) is None:
        return Recovery()
    senders = [reading.tallies[party] for party in _senders(reading.tallies, reading)]
    if senders and shares_noise(senders):
        return Recovery(noise=(NoiseCheck(claim.name, 0, enough=False),))
    return checked(senders, Domain.of(transcript.header, transcript.n_features), claim)


def beside_the_noise(series: Series, knowledge: Knowledge) -> Counter[Unused]:
    """Fields that the claim says nothing of."""
    tallies = [tally for some in series.values() for tally in some]
    covered = knowledge.expected is not None and knowledge.expected.count_share is not None
    return Counter(
        {
            Unused.LABELS: sum(tally.labels is not None for tally in tallies),
            Unused.INERTIA: 0 if covered else sum(tally.inertia is not None for tally in tallies),
        }
    )


def _senders(series: Series, reading: Reading) -> list[str | None]:
    """The parties, and after them their totals if those say more."""
    totals_add = reading.totals_add or any(tally.inferred for tally in series.get(None, ()))
    parties = [party for party, tallies in series.items() if party is not None and tallies]
    return [*parties, *([None] if totals_add and series.get(None) else [])]


def _disclosed(found: Recovery, series: Series) -> Recovery:
    return replace(
        found,
        records=tuple(
            replace(one, party=None, terms=in_disclosed_terms(one.terms, series))
            for one in found.records
        ),
        groups=tuple(
            replace(one, party=None, terms=in_disclosed_terms(one.terms, series))
            for one in found.groups
        ),
    )
