"""What the one loop asks of a protocol."""

import typing
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.observers import Observer
from unmean.protocols.assignment import History
from unmean.protocols.starts import first_centroids
from unmean.study import Site, Study
from unmean.transcript import Header, Message, RunId
from unmean.transcript.rounds import means_of


@dataclass(frozen=True, eq=False)
class Reply:
    """A client's answer, or several added up."""

    counts: Floats  # (k,)
    sums: Floats  # (k, d)
    assignment: Hashable = None  # equal in two rounds if no row moved; no observer sees it
    inertia: Floats | None = field(default=None, kw_only=True)  # (k,)
    squares: Floats | None = field(default=None, kw_only=True)  # (k, d)

    def on(self, line: Message) -> Message:
        return replace(
            line, counts=self.counts, sums=self.sums, inertia=self.inertia, squares=self.squares
        )


@dataclass(frozen=True, eq=False)
class Exposure:
    """What a run determines, whether an attack finds it or not."""

    rows: Ints  # places in the table
    groups: tuple[Ints, ...]  # the members of each small group whose sum is determined
    complete: bool = True  # false if there may be more, which was too much to work out

    def __add__(self, other: "Exposure") -> "Exposure":
        return Exposure(
            np.union1d(self.rows, other.rows),
            self.groups + other.groups,
            self.complete and other.complete,
        )


NOTHING = Exposure(np.empty(0, dtype=int), ())


class Client(typing.Protocol):
    """One site during one run."""

    @property
    def history(self) -> History: ...

    def answer(self, state: Message) -> Reply: ...


class Traces(typing.Protocol):
    """The true assignments of a study's runs, wherever the rows are."""

    @property
    def sites(self) -> Sequence[Site]:
        """Of the last release; none where the rows are elsewhere."""

    @property
    def states(self) -> Sequence[Sequence[Message]]:
        """Those of its runs."""

    def determined(self, observer: Observer) -> Exposure: ...

    def subtractable(self, observer: Observer) -> Exposure:
        """Those of them that are alone in a sum, once the others of these are taken out."""


class Protocol(ABC):
    """A round's `state` is the server's message that opens it."""

    title: str  # as a sentence names it
    usage: ClassVar[str] = ""  # as `--protocol` spells it, if it takes a parameter
    declared: str | None = None  # the header's `protocol`, where attacks need to know it
    unsimulated = ""  # a sentence on what else it discloses; no audit of it is then clean
    effort = 1  # of attacking a round, to that for Lloyd
    may_be_cut = True  # stopped after any round, it still has k centroids
    changes_rows = False  # see `rows`
    sends_sums = True  # or means, which are then what the wire casts
    additive = False  # each row adds itself to one count and sum, so a site can answer in parts
    trusts_aggregator = False  # replies arrive as they are, and defences edit their total

    def __init__(self, parameter: str = "") -> None:
        """Raises ValueError for a parameter that it does not take."""
        if parameter:
            raise ValueError(parameter)

    def rows(self, sent: Floats) -> Floats:
        """What it clusters in place of the rows, and so what can leak of them."""
        return sent

    def header(self, study: Study) -> Header:
        return replace(study.header, protocol=self.declared)

    def admits(self, observer: Observer) -> bool:
        """Whether there is such an observer of it."""
        return True

    def rounds(self, most: int) -> int:
        return most

    def start(self, study: Study, k: int, rng: np.random.Generator) -> Floats:
        return first_centroids(study, k, rng)

    def opening(self, study: Study, k: int, rng: np.random.Generator, run: RunId) -> Message:
        return Message(0, run, centroids=self.start(study, k, rng))

    def asks(self, state: Message) -> bool:
        """Whether this state opens a round, or is already the result."""
        return True

    @abstractmethod
    def client(self, site: Site, k: int) -> Client: ...

    def combine(self, state: Message, replies: Sequence[Reply]) -> Reply:
        return Reply(
            np.sum([reply.counts for reply in replies], axis=0),
            np.sum([reply.sums for reply in replies], axis=0),
            tuple(reply.assignment for reply in replies),
            inertia=_added([reply.inertia for reply in replies]),
            squares=_added([reply.squares for reply in replies]),
        )

    @abstractmethod
    def update(self, state: Message, total: Reply) -> Floats:
        """The next round's centroids."""

    def next_state(self, state: Message, total: Reply) -> Message:
        return Message(state.round + 1, state.run, centroids=self.update(state, total))

    def disclosed(self, messages: list[Message]) -> list[Message]:
        """What is really sent of a run's states, replies and totals."""
        return messages

    def finished(self, total: Reply, before: Reply) -> bool:
        return total.assignment == before.assignment

    def exposure(self, traces: Traces, observer: Observer) -> Exposure:
        return traces.determined(observer)


def _added(parts: list[Floats | None]) -> Floats | None:
    given = [part for part in parts if part is not None]
    return np.sum(given, axis=0) if given else None


def as_means(line: Message, counts: bool = True) -> Message:
    """A line's sums as means, with NaN for an empty cluster."""
    if line.sums is None:
        return line
    return replace(line, sums=None, means=means_of(line), counts=line.counts if counts else None)
