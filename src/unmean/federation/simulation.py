"""A federation, and its runs over restarts and values of k."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from unmean import clock
from unmean.arrays import Mask
from unmean.defences import Defence, Guarantee, in_order_applied, strongest
from unmean.errors import InputError
from unmean.federation.loop import Connect, LocalClients, Run, run_rounds
from unmean.notices import Notice
from unmean.observers import Observer, placed
from unmean.protocols import Protocol
from unmean.study import Site, Study
from unmean.transcript import Detail, Message, Transcript
from unmean.transcript.knowledge import Knowledge


@dataclass(frozen=True, eq=False)
class Federation:
    undefended: Study
    study: Study  # as the defences prepared it
    protocol: Protocol
    defences: tuple[Defence, ...]  # in the order applied
    connect: Connect

    @classmethod
    def of(
        cls,
        undefended: Study,
        protocol: Protocol,
        defences: tuple[Defence, ...] = (),
        connect: Connect = LocalClients,
    ) -> "Federation":
        defences, undefended = (
            in_order_applied(defences),
            replace(undefended, header=protocol.header(undefended)),
        )
        study = reduce(lambda study, defence: defence.prepare(study), defences, undefended)
        if study.sites and study.header.n_records is not None:
            taking_part = sum(len(site.members) for site in study.sites)
            study = replace(study, header=replace(study.header, n_records=taking_part))
        return cls(undefended, study, protocol, defences, connect)

    def among(self, taking_part: Mask) -> "Federation":
        """The same federation over some of the table's rows."""
        sites = (
            Site(site.name, site.members[chosen], site.points[chosen])
            for site in self.undefended.sites
            if (chosen := taking_part[site.members]).any()
        )
        study = replace(self.undefended, sites=tuple(sites))
        return Federation.of(study, self.protocol, self.defences)

    def simulate(self, observer: Observer | None = None, **changes: Any) -> "Simulation":
        """The study's runs, which `observer` may steer. `changes` are to the options that need
        no new preparation: the seed, the restarts, k and the start."""
        study = replace(self.study, options=replace(self.study.options, **changes))
        protocol = self._wrapped(study)
        steering = self.confined(observer) if observer else None
        steering = steering if steering and steering.steers else None
        runs = [
            run
            for release, sites in self._sites_by_release.items()
            for run in self._runs(replace(study, sites=sites), release, protocol, steering)
        ]
        return Simulation(replace(self, study=study), protocol, tuple(runs), clock.is_late())

    @cached_property
    def _sites_by_release(self) -> dict[str | None, tuple[Site, ...]]:
        """The defences prepare each release anew, as a study that is simply run again would."""
        joins = self.study.joins
        if joins is None:
            return {None: self.study.sites}
        return {
            release: self.among(joins <= place).study.sites
            for place, release in enumerate(self.study.releases)
        }

    def _runs(
        self, study: Study, release: str | None, protocol: Protocol, steering: Observer | None
    ) -> Iterator[Run]:
        options, rounds = study.options, protocol.rounds(study.options.max_rounds)
        seen: list[Message] = []
        for k in options.k:
            for restart in range(options.restarts):
                if restart and clock.is_late():
                    break
                name = f"k{k}-{restart + 1}" if options.restarts > 1 else f"k{k}"
                rng = np.random.default_rng([options.seed, k, restart])
                state = protocol.opening(study, k, rng, name)
                clients = self.connect(study, protocol, k)
                run = run_rounds(
                    state, rounds, clients, protocol, self.defences, steering, seen, options.wire
                )
                if run.rounds or not steering:
                    yield replace(run, sites=study.sites, release=release)

    def placed(self, observers: Sequence[Observer], asked: bool = False) -> tuple[Observer, ...]:
        """Those that have a place in this study. One that was `asked` for by name must have."""
        protocol = self._wrapped(self.study)
        admitted = tuple(filter(protocol.admits, observers))
        if asked and not admitted:
            raise InputError(f"--view {observers[0].name} does not apply to {protocol.title}.")
        return placed(admitted, self.study.header, self.study.sizes, asked)

    def _wrapped(self, study: Study) -> Protocol:
        return reduce(lambda inner, one: one.wrap(inner, study), self.defences, self.protocol)

    def confined(self, observer: Observer) -> Observer:
        return reduce(lambda observer, defence: defence.confine(observer), self.defences, observer)

    def guarantee(self, observer: Observer) -> Guarantee:
        return strongest(defence.guarantee(self.study, observer) for defence in self.defences)

    @property
    def knowledge(self) -> Knowledge:
        study = self.study
        known = Knowledge(
            verified=True,
            clipped=study.clipped,
            only_grows=bool(study.releases),
            sensitive=study.sensitive,
        )
        return reduce(lambda known, defence: defence.inform(known), self.defences, known)

    def assumptions(self, observers: Sequence[Observer]) -> list[Notice]:
        return [
            one for defence in self.defences for one in defence.assumptions(self.study, observers)
        ]


@dataclass(frozen=True, eq=False)
class Simulation:
    federation: Federation
    protocol: Protocol  # as the defences wrapped it
    runs: tuple[Run, ...]
    cut_short: bool = False  # by the deadline

    @property
    def latest(self) -> list[Run]:
        """The runs of the last release."""
        return [run for run in self.runs if run.release == self.runs[-1].release]

    def seen_by(self, observer: Observer) -> Transcript:
        observer, study = self.federation.confined(observer), self.federation.study
        labelled = observer.needs is Detail.LABELS
        noisy = any(defence.adds_noise for defence in self.federation.defences)
        messages = [
            _in_release(message, run, sized=observer.needs is Detail.MEANS and not noisy)
            for run in self.runs
            for message in (_with_labels(run) if labelled else run.messages)
            if message.party is None or observer.by_party or observer.holds_rows
        ]
        warnings = list(study.notices)
        if emptied := sum(run.emptied for run in self.runs):
            warnings.append(
                Notice(
                    f"A cluster was empty in {emptied} of {len(self.runs)} run(s); it kept its "
                    "centroid."
                )
            )
        return observer.watch(Transcript(study.header, tuple(messages), tuple(warnings)))


def _in_release(message: Message, run: Run, sized: bool) -> Message:
    """The header has no place for each release's size, which no count tells an outsider."""
    if sized and run.release is not None and message.party is None:
        message = replace(message, n_records=sum(len(site.members) for site in run.sites))
    return replace(message, release=run.release)


def _with_labels(run: Run) -> list[Message]:
    by_site = [
        history.labels() if site.groups is None else history.labels()[:, site.groups]
        for site, history in zip(run.sites, run.histories, strict=True)
    ]
    order = np.argsort(np.concatenate([site.members for site in run.sites]))
    labels = np.hstack(by_site)[:, order]
    return [
        replace(m, labels=labels[m.round]) if m.party is None and m.counts is not None else m
        for m in run.messages
    ]
