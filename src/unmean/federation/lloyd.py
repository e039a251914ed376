"""The server's half of federated Lloyd, over restarts and values of k."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from unmean.arrays import Floats
from unmean.federation import privacy
from unmean.federation.client import Client, History
from unmean.federation.defences import Defences
from unmean.federation.settings import Settings
from unmean.federation.starts import first_centroids
from unmean.federation.study import Site, Study
from unmean.transcript import Message, Transcript

_THREADS_FROM_ROWS = 50_000

Tallied = tuple[Floats, Floats]  # counts (k,) and sums (k, d)
Exchange = Callable[[int, Floats], tuple[dict[str, Tallied], Tallied, Floats, bool]]
"""From a round's number and centroids: each party's message, the total, the next centroids, and
whether to go on."""


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    messages: tuple[Message, ...]
    centroids: Floats  # the final ones
    rounds: int
    emptied: bool
    histories: tuple[History, ...] = ()  # one a site; no observer sees these


@dataclass(frozen=True, eq=False)
class Simulation:
    study: Study
    runs: tuple[Run, ...]
    defences: Defences

    def transcript(self, labels: bool = False) -> Transcript:
        """All that was sent; `views.restrict` narrows it to one observer."""
        if self.defences.final_only:
            messages = [run.messages[-1] for run in self.runs]
        else:
            messages = [
                m for run in self.runs for m in (self._with_labels(run) if labels else run.messages)
            ]
        emptied = sum(run.emptied for run in self.runs)
        warning = (
            f"A cluster was empty in {emptied} of {len(self.runs)} run(s); it kept its centroid."
        )
        return Transcript(
            self.study.header, tuple(messages), self.study.notices + (warning,) * bool(emptied)
        )

    def _with_labels(self, run: Run) -> list[Message]:
        sites = self.study.sites
        by_site = [
            history.labels() if site.groups is None else history.labels()[:, site.groups]
            for site, history in zip(sites, run.histories, strict=True)
        ]
        labels = np.hstack(by_site)[:, np.argsort(np.concatenate([site.members for site in sites]))]
        return [
            replace(m, labels=labels[m.round]) if m.party is None and m.counts is not None else m
            for m in run.messages
        ]


def run_plan(settings: Settings) -> list[tuple[str, int, np.random.Generator]]:
    """Each run's name, k and source of randomness."""
    return [
        (
            f"k{k}" + f"-{restart + 1}" * (settings.restarts > 1),
            k,
            np.random.default_rng([settings.seed, k, restart]),
        )
        for k in settings.k
        for restart in range(settings.restarts)
    ]


def run_study(study: Study, settings: Settings) -> Simulation:
    defences, plan, rounds, mechanism = (
        settings.defences,
        run_plan(settings),
        settings.max_rounds,
        None,
    )
    if defences.privacy:
        rounds = min(rounds, privacy.ROUNDS)
        mechanism = privacy.Mechanism(defences.privacy, *study.start_box, rounds * len(plan))
    runs = []
    for name, k, rng in plan:
        if mechanism and settings.init == "uniform":
            start = mechanism.spread_start(k, rng)
        else:
            start = first_centroids(study, settings.init, k, rng)
        runs.append(run_lloyd(study.sites, start, rounds, name, defences, mechanism))
    return Simulation(study, tuple(runs), defences)


def iterate(name: str, centroids: Floats, max_rounds: int, exchange: Exchange) -> Run:
    messages, emptied = [], False
    for number in range(max_rounds):
        parties, (counts, sums), following, go_on = exchange(number, centroids)
        messages.append(Message(number, name, None, centroids, counts, sums))
        messages += [Message(number, name, party, None, *sent) for party, sent in parties.items()]
        emptied |= not counts.all()
        centroids = following
        if not go_on:
            break
    messages.append(Message(number + 1, name, centroids=centroids))
    return Run(name, tuple(messages), centroids, number + 1, emptied)


def added_up(messages: Sequence[Tallied]) -> Tallied:
    return np.sum([counts for counts, _ in messages], axis=0), np.sum(
        [sums for _, sums in messages], axis=0
    )


def plain_means(centroids: Floats, counts: Floats, sums: Floats) -> Floats:
    """Equation (2) of the HSSP paper; an empty cluster keeps its centroid."""
    return np.divide(sums, counts[:, None], out=centroids.copy(), where=counts[:, None] > 0)


def run_lloyd(
    sites: Sequence[Site], start: Floats, max_rounds: int, name: str = "0",
    defences: Defences = Defences(), mechanism: privacy.Mechanism | None = None,  # noqa: B008
) -> Run:  # fmt: skip
    """Iterate until a round repeats the last one's assignment, or for all rounds under noise."""
    clients = [Client(site.points, site.weights, len(start)) for site in sites]
    names = [site.name for site in sites]
    large = sum(len(site.points) for site in sites) >= _THREADS_FROM_ROWS

    def exchange(
        number: int, centroids: Floats
    ) -> tuple[dict[str, Tallied], Tallied, Floats, bool]:
        changed = list(
            (threads.map if large else map)(lambda client: client.step(centroids), clients)
        )
        if mechanism:
            sent, total = _noisy_messages(mechanism, clients, centroids, number, defences)
            following = mechanism.next_centroids(centroids, *total, number)
            return dict(zip(names, sent, strict=True)), total, defences.rounded(following), True
        sent = []
        for client in clients:
            counts, sums, withheld = defences.disclosed(client.counts, client.sums)
            sent.append((counts, sums))
            if defences.min_size:
                client.history.withheld[number] = withheld
        counts, sums = added_up(sent)
        following = defences.rounded(plain_means(centroids, counts, sums))
        return (
            dict(zip(names, sent, strict=True)),
            (counts, defences.rounded(sums)),
            following,
            any(changed),
        )

    with ThreadPoolExecutor() as threads:
        run = iterate(name, defences.rounded(start), max_rounds, exchange)
    return replace(run, histories=tuple(client.history for client in clients))


def _noisy_messages(
    mechanism: privacy.Mechanism,
    clients: Sequence[Client],
    centroids: Floats,
    number: int,
    defences: Defences,
) -> tuple[list[Tallied], Tallied]:
    encoded = [mechanism.encode(c.rows, c.weights, c.labels, centroids, number) for c in clients]
    if mechanism.privacy.by_aggregator:
        sent = [mechanism.decode(message, centroids, number) for message in encoded]
        total = mechanism.decode(mechanism.add_noise(np.sum(encoded, axis=0)), centroids, number)
        return sent, defences.disclosed(*total)[:2]
    noisy = (
        mechanism.decode(mechanism.add_noise(message), centroids, number) for message in encoded
    )
    sent = [defences.disclosed(*message)[:2] for message in noisy]
    return sent, added_up(sent)
