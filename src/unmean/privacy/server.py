"""Private k-means over clients that each add their own noise."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from unmean.arrays import Floats, Ints
from unmean.errors import BudgetExhausted, InputError, whole_number
from unmean.limits import MAX_CLUSTERS
from unmean.privacy.box import Box
from unmean.privacy.ends import ENDS_SHARE, Ends
from unmean.privacy.growth import MOST_PER_CLUSTER, Growth
from unmean.privacy.noise import checked_epsilon, rho_for
from unmean.privacy.step import Answer, Step
from unmean.protocols.nearest import nearest
from unmean.transcript import Header, Message, Transcript

_PLANNED = 0.999999  # of an allowance, so that rounding never takes a client past it
_AT_ONCE = 32
_MOST_K = MAX_CLUSTERS // MOST_PER_CLUSTER
_Reply = TypeVar("_Reply")


class Answerer(Protocol):
    def answer(self, request: Mapping[str, Any]) -> Mapping[str, Any]: ...


class Session:
    """One study. `share` is the part of each client's allowance that it may spend."""

    def __init__(
        self,
        clients: Sequence[Answerer],
        k: int,
        epsilon: float | None,
        rng: np.random.Generator,
        share: float = 1.0,
    ) -> None:
        self._clients = clients
        self.box, left, epsilons = _terms(clients)
        wanted = left if epsilon is None else np.full(len(left), rho_for(epsilon))
        if (short := (left == 0) | (left < _PLANNED**0.5 * wanted)).any():
            raise BudgetExhausted(
                f"Client {short.argmax()} has an epsilon of {epsilons[short.argmax()]:.3g} left. "
                "Nothing was spent."
            )
        self.epsilon = epsilon or float(epsilons.max())
        whole = wanted * share * _PLANNED
        for_ends, self._allowances = whole * ENDS_SHARE, whole * (1 - ENDS_SHARE)
        shapes = {"ends": self.box.half_range.shape}
        sums = _from_each(
            lambda client: self._reply(client, {"ask": "ends"}, for_ends[client], shapes)[0],
            len(clients),
        )
        ends = Ends(reduce(add, sums), _multiplier(for_ends))
        self.growth = Growth(self.box.half_range, k, _multiplier(self._allowances), ends, rng)

    def ask(self, client: int, step: Step) -> Answer:
        request = {"ask": "step"} | {key: values.tolist() for key, values in vars(step).items()}
        each = step.radii.shape
        shapes = {"counts": each, "offsets": step.centroids.shape, "squares": each}
        rho = self._allowances[client] * self.growth.share
        return Answer(*self._reply(client, request, rho, shapes))

    def _reply(
        self, client: int, request: dict[str, Any], rho: float, shapes: dict[str, tuple[int, ...]]
    ) -> list[Floats]:
        reply = self._clients[client].answer(request | {"rho": float(rho)})
        try:
            parts = [np.array(reply[key], float).reshape(shape) for key, shape in shapes.items()]
            if all(np.isfinite(part).all() for part in parts):
                return parts
        except (KeyError, TypeError, ValueError):
            pass
        raise InputError(f"Client {client} did not answer as a PrivateClient does.")


def _multiplier(costs: Floats) -> float:
    """The noise of all clients together, over the sensitivity."""
    return float(np.sqrt((0.5 / costs).sum()))


def _from_each(ask: Callable[[int], _Reply], clients: int) -> list[_Reply]:
    with ThreadPoolExecutor(_AT_ONCE) as threads:  # a reply may be a network away
        return list(threads.map(ask, range(clients)))


def _terms(clients: Sequence[Answerer]) -> tuple[Box, Floats, Floats]:
    """The one box of all clients, and what each has left, as rho and as epsilon."""
    if not clients or not all(hasattr(client, "answer") for client in clients):
        raise InputError("private_kmeans takes a list of clients, each with an `answer` method.")
    if len(set(map(id, clients))) < len(clients):
        raise InputError("A client is listed twice.")
    terms = [client.answer({"ask": "terms"}) for client in clients]
    try:
        boxes = [Box.of((one["lower"], one["upper"]), None, one["scale"]) for one in terms]
        left, epsilons = np.array([[one["rho"], one["epsilon"]] for one in terms], dtype=float).T
    except (KeyError, TypeError, ValueError) as error:
        raise InputError("A client did not answer as a PrivateClient does.") from error
    for place, box in enumerate(boxes):
        if not all(map(np.array_equal, vars(box).values(), vars(boxes[0]).values())):
            raise InputError(f"Clients 0 and {place} differ in their features, range or scale.")
    return boxes[0], left, epsilons


@dataclass(frozen=True, eq=False)
class PrivateModel:
    """All of it is covered by the clients' guarantee. Values are in the user's units."""

    centroids: Floats
    sizes: Floats  # noisy
    epsilon: float  # of this study alone
    transcript: Transcript = field(repr=False)  # the steps, as the server saw them
    _box: Box = field(repr=False)
    _growth: Growth = field(repr=False)

    @property
    def summary(self) -> tuple[Floats, Floats]:
        """As many points as the budget could measure, and how many rows each stands for."""
        summary = self._growth.summary
        return self._box.unscaled(summary.points), summary.weights

    def with_k(self, k: int) -> "PrivateModel":
        """Another number of clusters, from the summary and at no cost."""
        return _model(
            whole_number("k", k, 1, _MOST_K), self.epsilon, self.transcript, self._box, self._growth
        )

    def predict(self, rows: ArrayLike) -> Ints:
        """Each row's cluster, under the study's scaling."""
        values = np.atleast_2d(np.asarray(rows, dtype=float))
        if values.shape[1:] != self.centroids.shape[1:] or np.isnan(values).any():
            raise InputError(f"rows must have {self.centroids.shape[1]} features, and no gaps.")
        return nearest(self._box.scaled(values), self._box.scaled(self.centroids))[0].astype(int)


def _model(
    k: int, epsilon: float, transcript: Transcript, box: Box, growth: Growth
) -> PrivateModel:
    clusters = growth.result(k)
    centroids = box.unscaled(clusters.points)
    return PrivateModel(centroids, clusters.weights, epsilon, transcript, box, growth)


def private_kmeans(
    clients: Iterable[Answerer], k: int, *, epsilon: float | None = None
) -> PrivateModel:
    """Cluster the clients' rows. Each spends `epsilon`, or by default all that it has left.

    A client is anything whose `answer(request)` reaches a `PrivateClient`. They are asked at
    the same time, each from a thread.
    """
    listed = list(clients) if isinstance(clients, Iterable) else [clients]
    k, epsilon = (
        whole_number("k", k, 1, _MOST_K),
        None if epsilon is None else checked_epsilon(epsilon),
    )
    session, messages, number = Session(listed, k, epsilon, np.random.default_rng()), [], 0
    while (step := session.growth.step) is not None:
        answers = _from_each(partial(session.ask, step=step), len(listed))
        session.growth.learn(reduce(add, answers))
        messages += [
            Message(
                number,
                party=f"client-{place}",
                centroids=step.centroids,
                counts=one.counts,
                sums=one.sums(step.centroids),
                inertia=one.squares,
            )
            for place, one in enumerate(answers, 1)
        ]
        number += 1
    box = session.box
    header = Header(
        lower=box.lower,
        upper=box.upper,
        offset=box.middle,
        scale=box.scale,
        start="middle",
        defences=(f"dp:{session.epsilon:g},adaptive",),
        source="unmean.private_kmeans",
    )
    return _model(k, session.epsilon, Transcript(header, tuple(messages)), box, session.growth)
