"""One repeat of a simulated study: run it, attack it as each observer, and score."""

from dataclasses import dataclass, replace

import numpy as np

from unmean.attacks import TIME_LIMIT, recover
from unmean.federation.lloyd import Simulation, run_study
from unmean.federation.settings import Settings
from unmean.federation.study import Study, prepare_part
from unmean.federation.views import restrict
from unmean.report.results import ViewResult
from unmean.scoring.ceiling import Ceilings
from unmean.scoring.matching import Matcher
from unmean.scoring.nearness import NearCopies, near_copies, shared_values
from unmean.transcript import Transcript
from unmean.workflows.observing import scored


@dataclass(frozen=True, eq=False)
class Outcome:
    views: list[ViewResult]
    simulation: Simulation | None  # kept only where asked for; it is large
    emptied: bool


@dataclass(frozen=True, eq=False)
class Trial:
    study: Study
    settings: Settings
    matcher: Matcher
    views: tuple[str, ...]
    last: int | None = None
    method: str = "auto"
    time_limit: float = TIME_LIMIT
    with_control: bool = False  # also measure near copies

    def __call__(self, seed: int, keep: bool = False) -> Outcome:
        simulation = self.simulate(seed)
        everything = simulation.transcript(labels="labels" in self.views)
        values = self.matcher.table.values
        ceilings = Ceilings(simulation, values, self.last)
        holders = {site.name: site.members for site in self.study.sites}
        copies = self._near_copies(seed) if self.with_control else {}
        observed = []
        for view in self.views:
            seen = self.seen(everything, view)
            recovery = recover(seen, self.method, self.time_limit)
            result = scored(view, seen, recovery, self.matcher, ceilings.of(view), holders)
            shared = (
                shared_values(ceilings.of(view), values, self.study.harmless)
                if self.study.harmless
                else None
            )
            observed.append(
                replace(result, seed=seed, near_copies=copies.get(view), shared_values=shared)
            )
        return Outcome(
            observed, simulation if keep else None, any(run.emptied for run in simulation.runs)
        )

    def simulate(self, seed: int) -> Simulation:
        return run_study(self.study, replace(self.settings, seed=seed))

    def seen(self, everything: Transcript, view: str) -> Transcript:
        return restrict(
            everything, "means" if self.settings.defences.final_only else view, self.last
        )

    def _near_copies(self, seed: int) -> dict[str, NearCopies]:
        """The same study on a random half of the rows; the other half is the control."""
        values = self.matcher.table.values
        order = np.random.default_rng([seed, len(values)]).permutation(len(values))[
            : len(values) // 2 * 2
        ]
        member = np.zeros(len(values), dtype=bool)
        member[order[::2]] = True
        half = prepare_part(self.study, self.matcher.table, self.settings, member)
        if not half.sites:
            return {}
        everything = run_study(half, replace(self.settings, seed=seed)).transcript(
            "labels" in self.views
        )
        copies = {}
        for view in self.views:
            recovery = recover(self.seen(everything, view), self.method, self.time_limit)
            points = [finding.values for finding in recovery.records] + [
                g.mean for g in recovery.groups
            ]
            offered = np.reshape(points, (-1, values.shape[1]))
            # Shuffled, so that among identical rows neither side is always the nearest.
            shuffled = np.random.default_rng(seed).permutation(order)
            copies[view] = near_copies(
                offered, values[shuffled], self.matcher.span, member[shuffled]
            )
        return copies
