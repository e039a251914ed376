"""From one party's tallies to its findings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from unmean.attacks.direct.label_order import has_usable_labels, show_their_order, without_labels
from unmean.attacks.direct.labels import solve_labels
from unmean.attacks.direct.lone_rows import with_lone_rows
from unmean.attacks.direct.rough import rough_guesses
from unmean.attacks.direct.slabs import read_slabs, slicing_direction
from unmean.attacks.equations.alignment import after_own_steps
from unmean.attacks.equations.centring import is_centred
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.fit import systems_of
from unmean.attacks.equations.precisions import Precisions
from unmean.attacks.equations.spelling import last_places
from unmean.attacks.equations.squares import squares_of
from unmean.attacks.equations.system import System
from unmean.attacks.equations.tallies import Tally
from unmean.attacks.merging import joined
from unmean.attacks.peel import peel
from unmean.attacks.peel.bounds import grid_points
from unmean.attacks.peel.pairs import beyond_the_range, by_another_rule, unrefuted_pairs
from unmean.attacks.reading import Unused
from unmean.attacks.variants import Variant
from unmean.findings import Finding, Recovery
from unmean.findings.model import unfinished
from unmean.precision import Precision
from unmean.transcript import Header
from unmean.transcript.knowledge import Knowledge


@dataclass(frozen=True, eq=False)
class Context:
    header: Header
    knowledge: Knowledge
    precisions: Precisions
    seeds: list[Finding]
    deadline: float
    variant: Variant = field(default_factory=Variant)

    @property
    def is_sampled(self) -> bool:
        """Whether each round is declared to draw its own rows."""
        return self.variant.fresh or self.header.sampling == "fresh"

    def systems(self, tallies: Sequence[Tally]) -> tuple[list[System], Recovery]:
        kept = [self._as_stepped(tally).without_lost_clusters() for tally in tallies]
        precision = self.precisions.of("centroids")
        if self.variant.steps > 1:  # the means stand for the centroids
            precision = Precision.coarsest(
                Precision(one.precision.relative, one.mean_rounding + one.precision.absolute)
                for one in kept
            )
        return systems_of(kept, self.header, precision, presumed_exact(kept, self))

    def _as_stepped(self, tally: Tally) -> Tally:
        """After steps of its own, a client no longer assigns to the server's centroids."""
        if self.variant.steps == 1:
            return tally
        if tally.party is None:
            return replace(tally, centroids=None, basis="unknown")
        if self.variant.steps < np.inf:
            tally = tally.without_lost_clusters()
            stepped = after_own_steps(tally, self.variant.steps)
            return replace(stepped, stepped=tally.centroids is not None)
        means = tally.sums / np.where(tally.counts > 0, tally.counts, np.nan)[:, None]
        return replace(tally, centroids=means, basis="assumed")


def solve(tallies: list[Tally], context: Context) -> tuple[Recovery, Counter[Unused]]:
    """Also the lines with a field that was of no use.

    Rounds that say more than the others are attacked by themselves too, so that adding a coarser or
    a less certain round costs no proof and no digit.
    """
    tallies = [tally.without_lost_clusters() for tally in tallies]
    labelled = [tally for tally in tallies if tally.labels is not None]
    squared = [tally for tally in tallies if tally.inertia is not None]
    stated = [tally for tally in tallies if not tally.inferred]
    summed = [tally for tally in stated if not tally.from_means]
    finer = [tally.finer.without_lost_clusters() for tally in tallies if tally.finer]
    recovery, used_labels, used_inertia = Recovery(), set(), set()
    in_order = context.knowledge.verified  # whether labels keep the rows in one order
    for some in dict.fromkeys(map(tuple, (labelled, squared, summed, stated, tallies, finer))):
        if not some:
            continue
        systems, remarks = context.systems(some)
        found = remarks
        for system in systems:
            in_order = in_order or show_their_order(system)
            usable = has_usable_labels(system)
            own = _attack(system, context, usable, in_order)
            found = joined(found, _as_sure_as_the_sizes(own, system))
            moments = {(tally.run, tally.round) for tally in system.tallies}
            used_labels |= moments if usable else set()
            used_inertia |= moments if squares_of(system) else set()
        if not found.fits:
            domain = Domain.of(context.header, some[0].sums.shape[1])
            found = joined(found, rough_guesses(list(some), domain))
        recovery = joined(recovery, found)
    unused = {
        Unused.LABELS: sum((tally.run, tally.round) not in used_labels for tally in labelled),
        Unused.INERTIA: sum((tally.run, tally.round) not in used_inertia for tally in squared),
    }
    return recovery, Counter(unused)


def presumed_exact(tallies: Sequence[Tally], context: Context) -> bool:
    """Whether short sums count as exact, for want of evidence: so where the header names a float
    type; or where no field is longer, and the columns end in different places as records' do."""
    if context.knowledge.may_round:
        return False
    if context.header.dtype is not None:
        return True
    if context.precisions.has("centroids") or context.precisions.has("means"):
        return False
    return len(set(last_places(np.concatenate([tally.sums for tally in tallies])))) > 1


def _attack(system: System, context: Context, usable: bool, in_order: bool) -> Recovery:
    header, knowledge = context.header, context.knowledge
    # A seed can be taken out only of rows that are sure to hold it.
    everyone = system.party is None and system.size == header.n_records and not system.resampled
    seeds = [seed for seed in context.seeds if everyone and seed.grade != "guess"]
    system = replace(system, group_size=knowledge.group_size, grouping_is_sure=knowledge.verified)
    one_scaling = knowledge.verified or header.offset is not None
    system = replace(
        system,
        unit_rows=context.variant.unit_rows,
        runs_in_doubt=not one_scaling and is_centred(system.tallies[0]),
    )
    if (direction := slicing_direction(system)) is not None:
        return read_slabs(system, direction)
    if decided := usable and in_order:
        found = _by_labels(system, seeds, context.deadline)
    else:
        found = solve_labels(system, in_order=False) if usable else Recovery()
        system = system if in_order else without_labels(system)  # or they would refute true rows
        found = joined(found, peel(system, seeds, context.deadline))
    found = with_lone_rows(system, found)
    if system.group_size:
        whole = peel(system, [], context.deadline, min_size=system.group_size)
        groups = max(found.groups, whole.groups, key=len)
        found = replace(found + whole, groups=groups)
    if not (found.records or found.timed_out or decided or knowledge.is_grouped):
        guesses = unrefuted_pairs(system)
        if not (guesses or knowledge.verified):
            guesses = by_another_rule(system) + beyond_the_range(system)
        found += Recovery(tuple(guesses))
    return found


def _as_sure_as_the_sizes(found: Recovery, system: System) -> Recovery:
    if found.records and not all(tally.counts_sure for tally in system.tallies):
        guesses = tuple(replace(record, grade="guess") for record in found.records)
        size = "--n-records" if system.party is None else "n_records on each party's lines"
        found = replace(found, records=guesses, groups=()) + unfinished(
            f"The cluster sizes are known only up to a common factor; {size} or --step may fix it."
        )
    return found


def _by_labels(system: System, seeds: list[Finding], deadline: float) -> Recovery:
    solved = solve_labels(system, in_order=True)
    # The search adds what seeds, a small grid or narrow cells say, which the labels alone do not.
    leaks = any(one.exact and one.is_leak for one in solved.records)
    if leaks and not seeds and grid_points(system) is None:
        return solved
    peeled = peel(system, seeds, deadline)
    kept = ("proven", "guess") if system.group_size and not peeled.complete else ("proven",)
    further = tuple(finding for finding in peeled.records if finding.grade in kept)
    return joined(solved, replace(peeled, records=further, groups=()))
