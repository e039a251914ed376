"""`PrivateClient` and the server of `private_kmeans`, as a protocol for the one loop."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unmean.arrays import Floats
from unmean.observers import Observer
from unmean.privacy.client import PrivateClient
from unmean.privacy.growth import MOST_STEPS, most_grown
from unmean.privacy.server import Session
from unmean.privacy.step import Answer, Step
from unmean.protocols import Client, Exposure, Protocol, Reply
from unmean.protocols.assignment import History
from unmean.protocols.base import NOTHING, Traces
from unmean.protocols.nearest import nearest
from unmean.study import Site, Study
from unmean.transcript import Message


class Adaptive(Protocol):
    """Only a release's first run asks the clients. The others cluster its summary."""

    title = "private k-means"
    may_be_cut = False

    def __init__(self, epsilon: float, by_aggregator: bool) -> None:
        self._epsilon, self.trusts_aggregator = epsilon, by_aggregator
        self._sites: tuple[Site, ...] = ()

    def rounds(self, most: int) -> int:
        return MOST_STEPS

    def start(self, study: Study, k: int, rng: np.random.Generator) -> Floats:
        self._k, self._most = k, most_grown(max(study.options.k))
        if study.sites is not self._sites:
            self._sites = study.sites
            tables = list(map(_rows_of, study.sites))
            tables = [np.vstack(tables)] if self.trusts_aggregator else tables
            clients = [PrivateClient(rows, self._epsilon, study.box, scale=1) for rows in tables]
            share = 1 / max(1, len(study.releases))
            self._session = Session(clients, max(study.options.k), None, rng, share)
        return self._centroids()

    def _centroids(self) -> Floats:
        growth = self._session.growth
        return growth.result(self._k).points if growth.step is None else growth.step.centroids

    def asks(self, state: Message) -> bool:
        return self._session.growth.step is not None

    def client(self, site: Site, k: int) -> Client:
        return _SiteClient(
            self, site, self._sites.index(site), History(len(site.points), self._most)
        )

    def noisy_reply(self, place: int, state: Message) -> Reply:
        planned = self._session.growth.step
        assert planned is not None and state.centroids is not None
        answer = self._session.ask(place, Step(state.centroids, planned.radii))
        return Reply(answer.counts, answer.sums(state.centroids), inertia=answer.squares)

    def combine(self, state: Message, replies: Sequence[Reply]) -> Reply:
        if self.trusts_aggregator:
            return self.noisy_reply(0, state)
        return super().combine(state, replies)

    def update(self, state: Message, total: Reply) -> Floats:
        assert state.centroids is not None and total.inertia is not None
        offsets = total.sums - total.counts[:, None] * state.centroids
        self._session.growth.learn(Answer(total.counts, offsets, total.inertia))
        return self._centroids()

    def finished(self, total: Reply, before: Reply) -> bool:
        return False

    def exposure(self, traces: Traces, observer: Observer) -> Exposure:
        trusted = self.trusts_aggregator and observer.by_party
        return traces.determined(observer) if trusted else NOTHING


@dataclass(frozen=True, eq=False)
class _SiteClient:
    protocol: Adaptive
    site: Site
    place: int
    history: History

    def answer(self, state: Message) -> Reply:
        assert state.centroids is not None
        points, weights = self.site.points, self.site.weights
        labels, _ = nearest(points, state.centroids)
        self.history.add(labels)
        if not self.protocol.trusts_aggregator:
            return self.protocol.noisy_reply(self.place, state)
        # A curator holds the rows, so it has their exact sums at the least.
        member = (labels == np.arange(len(state.centroids))[:, None]) * (
            1.0 if weights is None else weights
        )
        return Reply(member.sum(axis=1), member @ points)


def _rows_of(site: Site) -> Floats:
    return site.points if site.groups is None else site.points[site.groups]
