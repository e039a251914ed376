"""The server's half of federated Lloyd, over restarts and values of k."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unmean.arrays import Floats
from unmean.federation.client import Client, History
from unmean.federation.settings import Settings
from unmean.federation.starts import first_centroids
from unmean.federation.study import Site, Study
from unmean.transcript import Message, Transcript


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    messages: tuple[Message, ...]
    histories: tuple[History, ...]  # one a site; no observer sees these
    centroids: Floats  # the final ones
    emptied: bool

    @property
    def rounds(self) -> int:
        return len(self.histories[0].moves)


@dataclass(frozen=True, eq=False)
class Simulation:
    study: Study
    runs: tuple[Run, ...]

    def transcript(self, labels: bool = False) -> Transcript:
        """All that was sent; `views.restrict` narrows it to one observer."""
        messages = [message for run in self.runs for message in run.messages]
        if labels:
            places = np.argsort(np.concatenate([site.members for site in self.study.sites]))
            disclosed = {
                run.name: np.hstack([history.labels() for history in run.histories])[:, places]
                for run in self.runs
            }
            messages = [
                Message(**vars(message) | {"labels": disclosed[str(message.run)][message.round]})
                if message.party is None and message.counts is not None
                else message
                for message in messages
            ]
        emptied = sum(run.emptied for run in self.runs)
        warning = (
            f"A cluster was empty in {emptied} of {len(self.runs)} run(s); it kept its centroid."
        )
        return Transcript(self.study.header, tuple(messages), (warning,) if emptied else ())


def run_study(study: Study, settings: Settings) -> Simulation:
    runs = []
    for k in settings.k:
        for restart in range(settings.restarts):
            rng = np.random.default_rng([settings.seed, k, restart])
            name = f"k{k}" + (f"-{restart + 1}" if settings.restarts > 1 else "")
            start = first_centroids(study, settings.init, k, rng)
            runs.append(run_lloyd(study.sites, start, settings.max_rounds, name))
    return Simulation(study, tuple(runs))


def run_lloyd(sites: Sequence[Site], centroids: Floats, max_rounds: int, name: str = "0") -> Run:
    """Iterate until a round repeats the last one's assignment (HSSP paper, equations 1 and 2)."""
    clients = [Client(site.points, site.weights, len(centroids)) for site in sites]
    messages = []
    emptied = False
    for number in range(max_rounds):
        changed = [client.step(centroids) for client in clients]
        counts = np.sum([client.counts for client in clients], axis=0)
        sums = np.sum([client.sums for client in clients], axis=0)
        messages.append(Message(number, name, None, centroids, counts, sums))
        messages += [
            Message(number, name, site.name, counts=client.counts, sums=client.sums)
            for site, client in zip(sites, clients, strict=True)
        ]
        emptied |= not counts.all()
        centroids = np.divide(
            sums, counts[:, None], out=centroids.copy(), where=counts[:, None] > 0
        )
        if not any(changed):
            break
    messages.append(Message(number + 1, name, centroids=centroids))
    histories = tuple(client.history for client in clients)
    return Run(name, tuple(messages), histories, centroids, emptied)
