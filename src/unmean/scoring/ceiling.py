"""The ceiling: the rows that the true assignments determine, found by an attack or not."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from unmean.arrays import Floats, Ints
from unmean.attacks.criterion import determined, membership_changes
from unmean.federation.client import History
from unmean.federation.lloyd import Simulation
from unmean.federation.study import Site

SMALL_GROUP = 3


@dataclass(frozen=True, eq=False)
class Exposure:
    rows: Ints  # places in the table
    groups: tuple[Ints, ...]  # the members of each small group whose sum is determined

    def __add__(self, other: "Exposure") -> "Exposure":
        return Exposure(np.union1d(self.rows, other.rows), self.groups + other.groups)


NOTHING = Exposure(np.empty(0, dtype=int), ())


@dataclass(frozen=True, eq=False)
class Trajectories:
    """One site's distinct trajectories through the rounds that an observer sees."""

    site: Site
    labels: list[Ints]  # for each run, (rounds, distinct)
    marks: Ints  # (distinct,) a hash that is the same at every site
    point_marks: Ints  # (points,)


def trajectories(site: Site, histories: Sequence[History], last: int | None) -> Trajectories:
    """Hashes each point's trajectory from its moves alone, so the cost does not grow with n x T."""
    marks = np.zeros(len(site.points), dtype=np.uint64)
    for run, history in enumerate(histories):
        first = _first_seen(history, last)
        current = np.zeros(history.size, dtype=np.int16)
        for number, (moved, targets) in enumerate(history.moves):
            if number < first:
                current[moved] = targets
                continue
            keys = np.random.default_rng([run, number]).integers(
                2**64, size=history.k, dtype=np.uint64
            )
            if history.withheld:
                current[moved] = targets
                marks += np.where(history.withheld[number], np.uint64(0), keys)[current]
            elif number == first:
                current[moved] = targets
                marks += keys[current]
            else:
                marks[moved] += keys[targets]
    distinct, examples = _distinct(marks)
    labels = []
    for history in histories:
        seen = history.labels(examples)
        for number, withheld in history.withheld.items():
            seen[number, withheld[seen[number]]] = -1
        labels.append(seen[_first_seen(history, last) :])
    return Trajectories(site, labels, distinct, marks)


def _distinct(marks: Ints) -> tuple[Ints, Ints]:
    """The distinct marks, and a point with each."""
    order = np.argsort(marks)
    ordered = marks[order]
    firsts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    return ordered[firsts], order[firsts]


def _first_seen(history: History, last: int | None) -> int:
    return 0 if last is None else max(0, len(history.moves) - last)


def determined_marks(marks: Sequence[Ints], labels: Sequence[Sequence[Ints]]) -> Ints:
    """Of the trajectories of several sites whose sums are added up, those that are determined."""
    distinct, examples = _distinct(np.concatenate(marks))
    runs = [np.hstack(parts)[:, examples] for parts in zip(*labels, strict=True)]
    return distinct[determined(sparse.vstack([membership_changes(run) for run in runs]))]


def exposure(parts: Sequence[Trajectories], values: Floats) -> Exposure:
    """What an observer of these sites' joint sums can determine."""
    solved = determined_marks([part.marks for part in parts], [part.labels for part in parts])
    members, marks = [], []
    for part in parts:
        row_marks = (
            part.point_marks if part.site.groups is None else part.point_marks[part.site.groups]
        )
        chosen = np.isin(row_marks, solved)
        members.append(part.site.members[chosen])
        marks.append(row_marks[chosen])
    order = np.argsort(np.concatenate(marks), kind="stable")
    ordered = np.concatenate(marks)[order]
    rows, groups = [], []
    small = max(
        [SMALL_GROUP] + [part.site.weights.max() for part in parts if part.site.weights is not None]
    )
    for group in np.split(
        np.concatenate(members)[order], np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    ):
        if not len(group):
            continue
        if (values[group[:2]] == values[group[0]]).all() and (
            values[group] == values[group[0]]
        ).all():
            rows.extend(group)
        elif len(group) <= small:
            groups.append(group)
    return Exposure(np.sort(np.array(rows, dtype=int)), tuple(groups))


class Ceilings:
    """The ceiling of each view of one simulation."""

    def __init__(self, simulation: Simulation, values: Floats, last: int | None) -> None:
        self._values, self._defences = values, simulation.defences
        last = 1 if simulation.defences.final_only else last
        self._parts = [
            trajectories(site, [run.histories[index] for run in simulation.runs], last)
            for index, site in enumerate(simulation.study.sites)
        ]

    def of(self, view: str) -> Exposure:
        privacy, by_site = (
            self._defences.privacy,
            view == "clients" and not self._defences.final_only,
        )
        if privacy and not (privacy.by_aggregator and by_site):
            return NOTHING  # noisy sums determine nothing
        return self._site_by_site if by_site else self._joint

    @cached_property
    def _joint(self) -> Exposure:
        return exposure(self._parts, self._values)

    @cached_property
    def _site_by_site(self) -> Exposure:
        return sum((exposure([part], self._values) for part in self._parts), NOTHING)
