"""One repeat of a simulated study: run it, attack it as each observer, and score."""

from dataclasses import dataclass, replace

import numpy as np

from unmean import clock
from unmean.attacks import Attack
from unmean.errors import InputError
from unmean.federation.simulation import Federation, Simulation
from unmean.findings import Recovery
from unmean.findings.model import unfinished
from unmean.notices import Notice
from unmean.observers import Observer
from unmean.protocols.base import Exposure, Traces
from unmean.results.audit import ViewResult
from unmean.scoring.nearness import NearCopies, near_copies
from unmean.scoring.pinned import pinned_people
from unmean.scoring.secrets import Secrets, judged
from unmean.scoring.truth import LocalTruth, Truth
from unmean.transcript import Transcript
from unmean.workflows.informing import people_of
from unmean.workflows.observing import scored

_CUT = Notice("--deadline cut the simulation short; the whole study gives away more.")


@dataclass(frozen=True, eq=False)
class Outcome:
    views: list[ViewResult]
    emptied: bool  # whether a cluster was ever empty


@dataclass(frozen=True, eq=False)
class Trial:
    federation: Federation
    truth: Truth
    observers: tuple[Observer, ...]
    attack: Attack
    with_control: bool = False  # also measure near copies
    known: tuple[int, ...] = ()  # the columns that the observers know of every row

    def __call__(self, seed: int) -> Outcome:
        with clock.within(share=0.5):
            simulations = _simulations(self.federation, self.observers, seed)
        return self.observe(simulations, seed)

    def in_time(self, first: int, seed: int) -> Outcome | None:
        """Any repeat but the `first` is left out once the deadline has passed."""
        return None if seed != first and clock.is_late() else self(seed)

    def observe(self, simulations: dict[Observer, Simulation], seed: int) -> Outcome:
        traces = {one: self.truth.traces(one) for one in dict.fromkeys(simulations.values())}
        with clock.within(share=0.3):
            copies = self._near_copies(seed) if self.with_control else {}
            uncontrolled = self.with_control and clock.is_late()
        # All ceilings come first: one that overruns then shortens every attack, and cancels none.
        with clock.within(share=0.3):
            exposures = {}
            for place, (observer, simulation) in enumerate(simulations.items()):
                with clock.within(share=1 / (len(simulations) - place)):
                    exposures[observer] = self._exposure(observer, simulation, traces[simulation])
        ceilings: dict[tuple[object, ...], int | None] = {}
        views = []
        for place, (observer, simulation) in enumerate(simulations.items()):
            with clock.within(share=1 / (len(simulations) - place)):
                view = self._view(observer, simulation, exposures[observer], ceilings)
            if simulation.cut_short or uncontrolled:
                view = replace(view, complete=False, timed_out=True, notes=(*view.notes, _CUT))
            views.append(replace(view, seed=seed, near_copies=copies.get(observer)))
        return Outcome(views, any(run.emptied for one in traces for run in one.runs))

    def _exposure(self, observer: Observer, simulation: Simulation, traces: Traces) -> Exposure:
        clock.now_doing("working out what the sums determine")
        with clock.within(self.attack.time_limit):
            return simulation.protocol.exposure(traces, self.federation.confined(observer))

    def _view(
        self,
        observer: Observer,
        simulation: Simulation,
        exposure: Exposure,
        ceilings: dict[tuple[object, ...], int | None],
    ) -> ViewResult:
        """`ceilings` keeps those of inference, which observers with the same reach share."""
        seen, confined = simulation.seen_by(observer), self.federation.confined(observer)
        clock.now_doing(f"attacking as {observer.who}")
        with clock.within(share=0.85):
            recovery, secrets = self._recover(seen, observer)
        if unsimulated := self.federation.protocol.unsimulated:
            recovery += unfinished(unsimulated)
        if secrets:
            if (key := (simulation, *confined.reach)) not in ceilings:
                with clock.within(self.attack.time_limit):
                    ceilings[key] = pinned_people(simulation, confined, self.known, clock.ends())
            secrets = secrets._replace(ceiling=ceilings[key])
        holders = {site.name: site.members for site in self.federation.undefended.sites}
        view = scored(observer, seen, recovery, self.truth, exposure, holders)
        shared = self.truth.shared_values(exposure, self.federation.study.harmless)
        shared = None if shared is None else max(shared, view.described)
        noisy = (one for one in self.federation.defences if one.adds_noise)
        promises = (one.guarantee(self.federation.study, observer) for one in noisy)
        claim = next((promise.claim for promise in promises if promise.holds), "")
        return replace(view, shared_values=shared, secrets=secrets, noisy_for=claim)

    def _recover(self, seen: Transcript, observer: Observer) -> tuple[Recovery, Secrets | None]:
        knowledge = self.federation.knowledge
        if not self.known:
            return self.attack(seen, knowledge), None
        assert isinstance(self.truth, LocalTruth)
        table, confined = self.truth.table, self.federation.confined(observer)
        people, places = people_of(self.federation.study, table, self.known, confined)
        recovery = self.attack(seen, replace(knowledge, people=people))
        inferences, secrets = judged(recovery.inferences, people, table.features, table, places)
        return replace(recovery, inferences=inferences), secrets

    def _near_copies(self, seed: int) -> dict[Observer, NearCopies]:
        """The same study on a random half of the rows; the other half is the control."""
        assert isinstance(self.truth, LocalTruth)
        values = self.truth.table.values
        order = np.random.default_rng([seed, len(values)]).permutation(len(values))
        order = order[: len(values) // 2 * 2]
        member = np.zeros(len(values), dtype=bool)
        member[order[::2]] = True
        try:
            half = self.federation.among(member)
            observers = tuple(
                one.within(half.study.header, half.study.sizes) for one in self.observers
            )
            simulations = _simulations(half, observers, seed) if half.study.sites else {}
        except InputError:  # too few rows for the defence, or the observer
            return {}
        # Shuffled, so that among identical rows neither side is always the nearest.
        shuffled = np.random.default_rng(seed).permutation(order)
        copies = {}
        for observer, (placed, simulation) in zip(
            self.observers, simulations.items(), strict=False
        ):
            recovery = self.attack(simulation.seen_by(placed), half.knowledge)
            points = [finding.values for finding in recovery.records]
            points += [group.mean for group in recovery.groups]
            copies[observer] = near_copies(
                np.reshape(points, (-1, values.shape[1])),
                values[shuffled],
                self.truth.matcher.span,
                member[shuffled],
            )
        return copies


def _simulations(
    federation: Federation, observers: tuple[Observer, ...], seed: int
) -> dict[Observer, Simulation]:
    """Observers that only watch share one."""
    passive = [one for one in observers if not federation.confined(one).steers]
    shared = dict.fromkeys(passive, federation.simulate(seed=seed)) if passive else {}
    return {one: shared.get(one) or federation.simulate(one, seed=seed) for one in observers}
