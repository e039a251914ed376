"""The ceiling: the rows that the true assignments determine, found by an attack or not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from unmean import clock
from unmean.arrays import Floats, Ints
from unmean.criterion import by_subtraction, membership_changes
from unmean.elimination import determined_in_time
from unmean.observers import Observer
from unmean.protocols.assignment import History
from unmean.protocols.base import NOTHING, Exposure
from unmean.study import Site
from unmean.transcript import Message

SMALL_GROUP = 3
Solver = Callable[[Sequence[Ints], Sequence[Sequence[Ints]]], tuple[Ints, bool]]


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
                2**64, size=history.k + 1, dtype=np.uint64
            )
            if history.withheld:
                current[moved] = targets
                marks += np.where(np.append(history.withheld[number], True), np.uint64(0), keys)[
                    current
                ]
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
    # Marks are hashes, so a table finds them in a few passes, which is quicker than sorting all.
    pending, found, shift = np.arange(len(marks)), [np.empty(0, dtype=int)], 0
    while len(pending):
        own, size = marks[pending], 2 << len(pending).bit_length()
        slots = (own >> np.uint64(shift)).astype(np.int64) & (size - 1)
        holders = np.empty(size, dtype=np.int32)
        holders[slots] = pending
        found.append(pending[holders[slots] == pending])
        pending, shift = pending[marks[holders[slots]] != own], (shift + 11) % 40
    examples = np.concatenate(found)
    examples = examples[np.argsort(marks[examples])]
    return marks[examples], examples


def _first_seen(history: History, last: int | None) -> int:
    return 0 if last is None else max(0, len(history.moves) - last)


def determined_marks(marks: Sequence[Ints], labels: Sequence[Sequence[Ints]]) -> tuple[Ints, bool]:
    """Of the trajectories of several sites whose sums are added up, those that are determined;
    and whether that is all of them."""
    distinct, examples = _distinct(np.concatenate(marks))
    runs = [np.hstack(parts)[:, examples] for parts in zip(*labels, strict=True)]
    solved, complete = determined_in_time(sparse.vstack([membership_changes(run) for run in runs]))
    return distinct[solved], complete


def _subtractable_marks(
    marks: Sequence[Ints], labels: Sequence[Sequence[Ints]]
) -> tuple[Ints, bool]:
    distinct, examples = _distinct(np.concatenate(marks))
    rounds = np.vstack([np.hstack(parts)[:, examples] for parts in zip(*labels, strict=True)])
    return distinct[
        by_subtraction(sparse.vstack([membership_changes(one[None]) for one in rounds]))[0]
    ], True


def exposure(
    parts: Sequence[Trajectories], values: Floats, solver: Solver = determined_marks
) -> Exposure:
    """What an observer of these sites' joint sums can determine."""
    solved, complete = solver([part.marks for part in parts], [part.labels for part in parts])
    members, marks = [], []
    for part in parts:
        row_marks = (
            part.point_marks if part.site.groups is None else part.point_marks[part.site.groups]
        )
        chosen = np.isin(row_marks, solved, kind="sort")  # NumPy 2.0's tables overflow on these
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
    return Exposure(np.sort(np.array(rows, dtype=int)), tuple(groups), complete)


class LocalTraces:
    def __init__(
        self,
        sites: Sequence[Site],
        histories: Sequence[Sequence[History]],
        values: Floats,
        latest: tuple[Sequence[Site], Sequence[Sequence[Message]]] = ((), ()),
    ) -> None:
        """`histories` has a site's runs in each entry."""
        self._sites, self._histories, self._values = sites, histories, values
        self.sites, self.states = latest
        self._parts: dict[tuple[int, int | None], Trajectories] = {}
        self._exposures: dict[tuple[object, ...], Exposure] = {}

    def determined(self, observer: Observer) -> Exposure:
        if observer.reach not in self._exposures:
            self._exposures[observer.reach] = self._exposure(observer, determined_marks)
        return self._exposures[observer.reach]

    def subtractable(self, observer: Observer) -> Exposure:
        return self._exposure(observer, _subtractable_marks)

    def _exposure(self, observer: Observer, solver: Solver) -> Exposure:
        places = [place for place, site in enumerate(self._sites) if site.name not in observer.own]
        summed = [[place] for place in places] if observer.by_party else [places]
        return sum((self._joint(some, observer.last, solver) for some in summed if some), NOTHING)

    def _joint(self, places: Sequence[int], last: int | None, solver: Solver) -> Exposure:
        for place in places:
            if clock.is_late():
                return replace(NOTHING, complete=False)
            if (place, last) not in self._parts:
                site, histories = self._sites[place], self._histories[place]
                self._parts[place, last] = trajectories(site, histories, last)
        return exposure([self._parts[place, last] for place in places], self._values, solver)


def row_by_row(whole: Site, site: Site | None, history: History) -> History:
    """One release's history as that of all the rows that its site ever holds. Those that are not in
    it yet are in one more cluster, which is never sent."""
    k, rounds = history.k, len(history.moves)
    labels = np.full((rounds, len(whole.members)), k, dtype=np.int16)
    if site is not None:
        own = history.labels() if site.groups is None else history.labels()[:, site.groups]
        labels[:, np.searchsorted(whole.members, site.members)] = own
    shown = np.zeros(k, dtype=bool)
    withheld = {t: np.append(history.withheld.get(t, shown), True) for t in range(rounds)}
    everyone = np.arange(len(whole.members))
    return History(len(everyone), k + 1, [(everyone, one) for one in labels], withheld)
