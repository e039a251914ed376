"""Rows that joined or left between two releases, from the difference of their sums."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.attacks.equations.centring import is_centred
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.errors import errors_of
from unmean.attacks.equations.fit import by_total
from unmean.attacks.equations.system import System
from unmean.attacks.equations.tallies import THE_REST, Series, Tally, n_distinct
from unmean.attacks.merging import joined
from unmean.attacks.peel.bounds import member_bounds
from unmean.attacks.peel.grading import as_finding, grade_of, group_grade
from unmean.attacks.release_ends import by_last_rounds
from unmean.attacks.solving import Context
from unmean.attacks.subtracting import unlocked, without
from unmean.findings import Finding, GroupSum, Recovery, Term
from unmean.findings.model import remark, scaled, unfinished
from unmean.limits import MAX_RELEASES
from unmean.transcript import RunId

_SMALL_GROUP = 3
_ROUNDS_COMPARED = 30
_NO_TURNOVER = (
    "A row read from the difference of two releases is `likely` if nothing shows that rows both "
    "joined and left. Two that joined and one that left can look like one row, and so can one "
    "that joined as others were corrected."
)
_TURNOVER = (
    "Rows both joined and left between two releases, or changed. What they differ by is given "
    "away, and could not be parted into rows."
)
_RESCALED = (
    "Two releases seem each to have been centred or ranked anew, so their difference is no row. "
    "It was not attacked, and whoever learns the scalings can read it."
)
_NO_TOTAL = (
    "Two releases could not be compared in full, as one has no total that its rounds agree on. "
    "More may follow from their difference."
)


def between_releases(releases: Sequence[Series], context: Context) -> Recovery:
    """Findings in the units sent. Within one release, runs with other totals count as releases."""
    parties = dict.fromkeys(party for series in releases for party in series)
    by_party = any(party is not None for party in parties)
    differences, recovery = [], Recovery()
    for party in parties:
        if party == THE_REST or (party is None and by_party):
            continue
        own = [_comparable(one.get(party, []), context) for one in releases]
        cohorts = [list(_cohorts(tallies, len(own) > 1, context)) for tallies in own]
        differences += [_Difference(*pair, context) for pair in pairwise(chain(*cohorts))]
        if len(own) == 1 and not cohorts[0]:  # other runs may be other releases, unlabelled
            runs = [list(run) for _, run in groupby(own[0], lambda tally: tally.run)]
            differences += chain(*(_in_single_rounds(*pair, context) for pair in pairwise(runs)))
        seen = [pair for pair in zip(own, cohorts, strict=True) if pair[0]]
        for (before, old), (after, new) in pairwise(seen):
            if not (old and new):
                recovery += unfinished(_NO_TOTAL)
                differences += _in_single_rounds(before, after, context)
    totals = {tally.run: tally for series in releases for tally in series.get(None, ())}
    if rescaled := [one for one in differences if one.is_rescaled(totals)]:
        differences = [one for one in differences if one not in rescaled]
        recovery += unfinished(_RESCALED)
    signs = {np.sign(one.after.size - one.before.size) for one in differences}
    calm = not {-1, 1} <= signs and not any(one.has_turnover for one in differences)
    for difference in differences:
        recovery = joined(recovery, difference.findings(calm))
    return recovery


def _comparable(tallies: list[Tally], context: Context) -> list[Tally]:
    if context.header.sampling != "none" or context.variant.fresh:
        return []
    if not all(tally.is_counted for tally in tallies):
        return []
    return [tally for tally in tallies if tally.counts.any()]


def _cohorts(tallies: list[Tally], labelled: bool, context: Context) -> Iterator[System]:
    """Each set of records in a release. A total that no other round bears out may be a sample's, or
    lack clusters that were kept back, unless it is that of its whole run."""
    if not tallies:
        return
    domain = Domain.of(context.header, tallies[0].sums.shape[1])
    parts = by_total(tallies, errors_of(tallies, domain, presumed_exact=True))
    whole = []
    for part in parts[: 20 * MAX_RELEASES]:
        runs = {tally.run for tally in part}
        alone = len(part) == sum(tally.run in runs for tally in tallies)
        if alone or n_distinct(part) > 1:
            whole.append(part)
    if labelled and whole:
        whole = [max(whole, key=lambda part: part[0].counts.sum())]
    if labelled or len(whole) > 1:
        yield from _exact_systems(whole[:MAX_RELEASES], context)


def _exact_systems(parts: list[list[Tally]], context: Context) -> Iterator[System]:
    for part in parts:
        systems, remarks = context.systems(part)
        if len(systems) == 1 and not systems[0].errors.measured and remarks.complete:
            yield systems[0]


def _in_single_rounds(
    before: list[Tally], after: list[Tally], context: Context
) -> Iterator["_Difference"]:
    """Under the same centroids, the same rows are kept back from both. One round cannot show that
    it has no noise, so all of them must."""
    earlier = {one.centroids.tobytes(): one for one in before if one.centroids is not None}
    changed = [
        [[old], [new]]
        for new in after
        if new.centroids is not None and (old := earlier.pop(new.centroids.tobytes(), None))
        if not np.array_equal(old.counts, new.counts)
    ]
    if changed and len(list(_exact_systems([before, after], context))) == 2:
        for rounds in changed:
            for pair in pairwise(_exact_systems(rounds, context)):
                yield _Difference(*pair, context)


@dataclass(frozen=True, eq=False)
class _Mover:
    sign: int  # 1 if it joined
    value: Floats
    error: Floats
    weights: Floats  # of the rows of both systems


class _Difference:
    """Rows of after less before: one for each cluster of rounds with the same centroids, and last
    one for the totals."""

    def __init__(self, before: System, after: System, context: Context) -> None:
        self.before, self.after, self._context = before, after, context
        # New groups differ in more than the new rows, though their total does not.
        self._grouped = bool(context.knowledge.group_size) or (
            before.seems_grouped and after.seems_grouped
        )
        self._counts = np.concatenate([before.counts, after.counts])
        self._sums = np.vstack([before.sums, after.sums])
        self._errors = np.vstack([one.errors.of(one.counts) for one in (before, after)])
        self._cells, self._weights = self._rows()
        self._movers: list[_Mover] = []
        while self._take_one():
            pass
        counts, sums = self._weights @ self._counts, self._weights @ self._sums
        errors = 2 * np.abs(self._weights) @ self._errors
        self._left = (counts != 0) | (np.abs(sums) > errors).any(axis=1)
        means = sums / np.where(counts == 0, 1, counts)[:, None]
        odd = (counts * (after.size - before.size) <= 0) | (np.abs(counts) == 1)
        odd |= ~after.plausible.holds(means, errors).all(axis=1)
        self._is_consistent = self._left.any() or self._grouped or self._rounds_agree()
        self.has_turnover = bool((self._left & odd).any()) or not self._is_consistent

    def is_rescaled(self, totals: dict[RunId, Tally]) -> bool:
        """Whether they differ, and both are centred: over all parties, or at their own."""
        firsts = self.before.tallies[0], self.after.tallies[0]
        centred = (is_centred(one) or is_centred(totals.get(one.run, one)) for one in firsts)
        return bool(self._movers or self._left.any()) and all(centred)

    def _rows(self) -> tuple[Ints, Floats]:
        """Each row's cell in `after` (-1 for the totals), and its weights."""
        before, after = self.before, self.after
        earlier = {key: moment for moment, key in _stated_rounds(before)}
        pairs = {
            key: (before.cells.rows_of(earlier[key]), after.cells.rows_of(moment))
            for moment, key in _stated_rounds(after)
            if key in earlier and not self._grouped
        }
        olds, cells = np.hstack([np.empty((2, 0), dtype=int), *list(pairs.values())[:200]])
        weights = np.zeros((len(cells) + 1, len(self._counts)))
        weights[np.arange(len(cells)), olds] = -1
        weights[np.arange(len(cells)), len(before.counts) + cells] = 1
        weights[-1, before.cells.rows_of(0)] = -1
        weights[-1, len(before.counts) + after.cells.rows_of(0)] = 1
        return np.append(cells, -1), weights

    def _take_one(self) -> bool:
        after, counts = self.after, self._weights @ self._counts
        for row in np.flatnonzero(np.abs(counts) == 1):
            weights = self._weights[row] * counts[row]
            value, error = weights @ self._sums, np.abs(weights) @ self._errors
            domain = after.plausible
            # A grid that a few sums seem to show can be too coarse by chance.
            off_grid = domain.off_grid(value, 1, error) & domain.declared
            if not domain.holds(value, error).all() or off_grid.any():
                continue
            holding = np.isin(
                self._cells, [-1, *after.cells.paths(value[None], error[None]).rows[0]]
            )
            undoes = any(
                (np.abs(one.value - value) <= one.error + error).all() and one.sign != counts[row]
                for one in self._movers
            )
            if holding[row] and not undoes and len(self._movers) < len(counts):
                self._movers.append(_Mover(int(counts[row]), value, error, weights))
                self._weights[holding] -= counts[row] * weights
                return True
        return False

    def _rests(self) -> tuple[list[Tally] | None, list[Tally] | None]:
        """Both releases over the rows that they share."""
        width = self._sums.shape[1]
        left, came = (
            np.reshape([one.value for one in self._movers if one.sign == sign], (-1, width))
            for sign in (-1, 1)
        )
        return without(self.before, left), without(self.after, came)

    def _rounds_agree(self) -> bool:
        """On the same rows, no other round's clusters cost less under a round's centroids than its
        own do."""
        before, after = self._rests()
        if before is None or after is None:
            return False
        error = 8 * self._errors.max(axis=0) * (1 + len(self._movers))
        blur = 8 * max(self.before.cells.error, self.after.cells.error)
        return all(
            _costs_no_more(one, other, error, blur)
            for own, others in ((before, after), (after, before))
            for one in own[-_ROUNDS_COMPARED:]
            if one.basis != "unknown"
            for other in others[-_ROUNDS_COMPARED:]
        )

    def findings(self, calm: bool) -> Recovery:
        """`calm` says that nothing in the transcript shows rows both joining and leaving."""
        sure = self._context.knowledge.only_grows and not (
            self.before.withholds or self.after.withholds
        )
        checked = not (self._left.any() or self._grouped) and self._is_consistent
        trust = sure or calm or (checked and len(self._cells) > 1)
        proven = sure and self.before.provable and self.after.provable and not self.has_turnover
        recovery = Recovery(
            tuple(self._finding(mover, proven, trust) for mover in self._movers),
            tuple(self._groups(proven)) if sure or calm else (),
        )
        if self._left.any() and not self._grouped:
            one_way = (sure or calm) and not self.has_turnover
            recovery = joined(recovery, by_last_rounds(self.before, self.after, one_way))
        if self.has_turnover and not sure:
            recovery += unfinished(_TURNOVER)
        if self._movers and trust and not sure:
            recovery += remark(_NO_TURNOVER)
        before, after = self._rests() if checked and trust else (None, None)
        if before and after:
            reason = "less the rows that joined or left"
            best = grade_of(proven, trust)
            further = unlocked(before + after, self._context, best, reason) or Recovery()
            recovery = joined(recovery, replace(further, groups=()))
        return recovery

    def _terms(self, weights: Floats) -> tuple[Term, ...]:
        terms, rows = self.before.terms + self.after.terms, np.flatnonzero(weights * self._counts)
        return tuple(scaled(terms[row], float(weights[row])) for row in rows)

    def _finding(self, mover: _Mover, proven: bool, trust: bool) -> Finding:
        value, error = self.after.domain.snap(mover.value, mover.error)
        grade, terms = grade_of(proven, trust), self._terms(mover.weights)
        finding = as_finding(self.after, value, error, grade, "releases", terms)
        return replace(finding, reason="it joined" if mover.sign > 0 else "it left")

    def _groups(self, proven: bool) -> Iterator[GroupSum]:
        counts, seen = self._weights @ self._counts, set()
        for row in np.flatnonzero((np.abs(counts) > 1) & (np.abs(counts) <= _SMALL_GROUP)):
            size, weights = int(abs(counts[row])), self._weights[row] / counts[row]
            mean, error = weights @ self._sums, np.abs(weights) @ self._errors
            if (key := mean.astype(np.float32).tobytes()) not in seen:
                seen.add(key)
                grade = group_grade(self.after, proven, True, error)
                bounds = member_bounds(self.after, size, mean, error, None)
                yield GroupSum(size, mean, grade, self.after.party, self._terms(weights), *bounds)


def _stated_rounds(system: System) -> Iterator[tuple[int, bytes]]:
    for moment, tally in enumerate(system.tallies):
        if tally.centroids is not None and tally.basis == "stated":
            yield moment, tally.centroids.tobytes()


def _costs_no_more(own: Tally, other: Tally, error: Floats, blur: float) -> bool:
    assert own.centroids is not None
    centre = own.centroids.mean(axis=0)
    centroids = own.centroids - centre
    costs = [
        np.outer(one.counts, (centroids**2).sum(axis=1))
        - 2 * (one.sums - np.outer(one.counts, centre)) @ centroids.T
        for one in (own, other)
    ]
    slack = (np.abs(centroids) @ error).sum() + blur * own.counts.sum() * np.abs(centroids).sum()
    return bool(costs[0].trace() <= costs[1].min(axis=1).sum() + slack)
