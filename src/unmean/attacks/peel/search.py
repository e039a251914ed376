"""The peeling loop: combine, check, take the surest out, and undo what leads to a contradiction."""

import time
from collections.abc import Callable
from itertools import islice

import numpy as np

from unmean.arrays import Floats, Mask, dense, sparse_if_large
from unmean.attacks.equations.system import System
from unmean.attacks.peel import signals
from unmean.attacks.peel.basis import Basis, Combinations
from unmean.attacks.peel.proofs import holding_row
from unmean.attacks.peel.repeats import Repeats
from unmean.attacks.peel.residual import Peeled, Residual
from unmean.attacks.peel.risk import Judge
from unmean.attacks.peel.screen import Candidates, keep_apart, leaves_rows_possible, screen
from unmean.attacks.peel.spread import Spread
from unmean.precision import SAME_WHEN_WHITENED

_RISK_LADDER = (0.03, 0.2, 0.6)  # the surest candidates go first; they may explain the others
# A false record passes its error on to all that are found by its help; but few of those pass the
# checks, so one that does bears only a part of the risk.
_INHERITED = 1 / 3
_MOST_UNDOS = 12
_MOST_BLUR = 0.5  # of a record's deviation
_MOST_BATCHES, _ROWS_A_BATCH = 12, 500
_MANY_PARTNERS = 24
_FEW_ROWS = 100
_MANY_ROWS = 1000  # differences of two then give most records, and surer ones than reduction does
_MANY_FEATURES = 32  # the sums then measure length well, so reduction gets far
_CELLS_PER_STEP = 1 << 20  # combinations times rows and features

Watch = Callable[["Search", Candidates, Floats], None]  # is shown each table of signals at sight


class Search:
    """Peels one window of a system. With `min_size` above 1 it peels groups, not records."""

    def __init__(
        self,
        system: System,
        row_errors: Floats,
        known: list[Peeled],
        judge: Judge,
        repeats: Repeats,
        min_size: int = 1,
        draw: int = 0,
        watch: Watch | None = None,
    ) -> None:
        self.system, self._judge, self._min_size, self._watch = system, judge, min_size, watch
        self.residual = Residual(system, row_errors, known)
        self._known = set(known)
        self.spread = Spread(system, draw)
        self.basis = Basis(self.residual, self.spread, len(system.counts) <= _MANY_ROWS)
        self._undone: list[Floats] = []
        self._undos = 0
        self._may_reduce_deeply, self._deeply_reduced_at = draw == 1, -1  # it is slow
        self.left: list[tuple[Candidates, Floats]] = []  # by the last step, with their risks
        # In a long system a refresh is dear, so each step looks at more.
        joined = 1 + len(system.counts) // _ROWS_A_BATCH
        self._batch_size = joined * max(150, _CELLS_PER_STEP // sum(system.sums.shape))
        self._batches = -(-_MOST_BATCHES // joined)
        self.repeats = repeats

    @property
    def _sizes(self) -> list[int]:
        """The net counts that are looked for."""
        most = 2 * self._min_size - 1 if self._min_size > 1 else self.repeats.most_copies
        return list(range(self._min_size, most + 1))

    @property
    def _efforts(self) -> list[tuple[list[int], int]]:
        """Net counts and partners a vector, the cheapest first. The last also yields leftovers."""
        singles = self._sizes if self._min_size > 1 else [1]
        efforts = [(singles, 2), (singles, _MANY_PARTNERS), (self._sizes, 2)]
        return efforts[1:] if len(self.system.counts) < _FEW_ROWS else efforts

    def run(self, deadline: float) -> bool:
        """Returns whether the search came to its end in time."""
        # Only this refresh may be cut short: once records are found, the basis grades them.
        self.basis.refresh(deadline)
        while (in_time := time.monotonic() < deadline) and self._step():
            self.basis.refresh()
        # Those from another window have relations that this one cannot see.
        found = [
            record
            for record in self.residual.records
            if record not in self._known or (self.system.is_whole and not record.is_seed)
        ]
        if found:
            self._grade(found)
        return in_time

    def _grade(self, found: list[Peeled]) -> None:
        table = signals.in_hindsight(found, self.residual, self.basis, self.spread)
        risks = self._judge.in_hindsight(table)
        risks = np.maximum(risks, _RISK_LADDER[1] * self.spread.is_swamped)
        for record, risk, row in zip(found, risks.tolist(), table, strict=True):
            inherited = _INHERITED * max((parent.risk for parent in record.parents), default=0.0)
            if record.may_be_a_mean:
                error, copies = record.unsnapped_error, round(record.copies)
                record.repeat_risk = self.repeats.risk(record.value, error, copies)
            own = 1 - (1 - risk) * (1 - record.repeat_risk)
            record.risk = 0.0 if record.proven or record.confirmed else max(own, inherited)
            record.hindsight = row

    def _step(self) -> bool:
        self.left = []
        if self._undo_false_records():
            return True
        if self.residual.copies.sum() >= self.system.size and not self.system.withholds:
            return False
        odds = self.repeats.odds
        for sizes, partners in self._efforts:
            for batch in islice(
                self.basis.combinations(sizes, partners, self._batch_size), self._batches
            ):
                candidates = self._without_conflicts(
                    self._sharp(screen(batch, self.residual, self.basis.relations))
                )
                passed = {batch.keys[index] for index in candidates.place}
                self.basis.refuted |= set(batch.keys) - passed
                if len(candidates) and self._take_surest(candidates, batch):
                    return True
        if self.repeats.odds < odds / 2:  # copies have proved common, so look at them again
            return True
        return self._reduce_further()

    def _reduce_further(self) -> bool:
        system = self.system
        if not self.basis.reduces:
            # Across runs of a long, narrow table it adds a few rows in a hundred, for most of the
            # time. But nothing is called clean without it.
            one_run = system.tallies[0].run == system.tallies[-1].run
            rows, features = system.sums.shape
            pays = one_run or system.size <= rows or features >= _MANY_FEATURES
            self.basis.reduces = pays or not self.residual.records
            return self.basis.reduces
        if self._may_reduce_deeply and len(self.residual.records) > self._deeply_reduced_at:
            self._deeply_reduced_at = len(self.residual.records)
            return self.basis.reduce_deeply()
        return False

    def _sharp(self, candidates: Candidates) -> Candidates:
        """A value that is blurred by much of a record's own spread passes every check, true or
        not. A row of one needs none."""
        blur = (candidates.errors / self.spread.deviation)[:, self.spread.varying]
        if not blur.size:
            return candidates
        alone = (np.abs(candidates.combinations).sum(axis=1) == 1) & ~candidates.uses.any(axis=1)
        return candidates.only(alone | (np.median(blur, axis=1) < _MOST_BLUR))

    def _without_conflicts(self, candidates: Candidates) -> Candidates:
        """A candidate that counts in an emptied combination is false, or what emptied it was."""
        breaks = candidates.broken.any(axis=1)
        contesting = breaks & (candidates.sizes < 2 * self._min_size)
        if contesting.any() and self.residual.records:
            emptied_by = self.residual.uses(self.basis.relations) != 0  # (relations, F)
            for broken in candidates.broken[contesting]:
                for index in np.flatnonzero(emptied_by[broken].all(axis=0)):
                    self.residual.records[index].contests += 1
        return candidates.only(np.flatnonzero(~breaks))

    def _take_surest(self, candidates: Candidates, batch: Combinations) -> bool:
        residual = self.residual
        repeat_risks = np.zeros(len(candidates))
        for index in np.flatnonzero(
            (candidates.sizes > 1) & ~candidates.confirmed & (self._min_size == 1)
        ):
            value, error = candidates.values[index], candidates.errors_before_snap[index]
            repeat_risks[index] = self.repeats.risk(value, error, int(candidates.sizes[index]))
        repeated = repeat_risks < _RISK_LADDER[-1]
        table = signals.at_sight(
            candidates, repeated, batch, residual, self.basis, self.spread, self._min_size
        )
        if self._watch:
            self._watch(self, candidates, table)
        risks = self._judge.at_sight(table)
        self.left.append((candidates, risks))
        for index in np.flatnonzero((repeat_risks > 0) & (risks < _RISK_LADDER[1])):
            value, error = candidates.values[index], candidates.errors_before_snap[index]
            self.repeats.observe(value, error, int(candidates.sizes[index]))
        certain = candidates.confirmed | (
            (candidates.sizes < 2 * self._min_size) & self._lone_rows(candidates)
        )
        joint = np.where(certain, 0, 1 - (1 - risks) * (1 - repeat_risks))
        if not self.system.cells.known.all():
            probable = np.flatnonzero((joint < _RISK_LADDER[1]) & (candidates.sizes == 1))
            keep_apart(candidates, probable, dense(self.basis.relations), self.system.cells)
        order = np.argsort(joint, kind="stable")
        taken: list[int] = []
        records: list[Peeled] = []
        replaced: set[int] = set()
        counts = residual.counts.copy()
        for floor, limit in zip((-1, *_RISK_LADDER), _RISK_LADDER, strict=False):
            for index in order[(joint[order] > floor) & (joint[order] <= limit)]:
                record = self._record(candidates, index, taken, counts)
                if record is None:
                    continue
                record.risk = record.risk_at_sight = 0.0 if record.proven else float(joint[index])
                record.signals, record.repeat_risk = table[index], float(repeat_risks[index])
                record.confirmed = bool(candidates.confirmed[index])
                # A view would keep the whole batch's errors alive.
                record.error_before_snap = candidates.errors_before_snap[index].copy()
                counts -= record.copies * candidates.member[index]
                taken.append(index)
                records.append(record)
                replaces = int(batch.replaces[candidates.place[index]])
                self.basis.add(
                    candidates.combinations[index], -1 if replaces in replaced else replaces
                )
                replaced.add(replaces)
            if taken:
                residual.take(records, candidates.member[taken], candidates.doubt[taken])
                return True
        return False

    def _lone_rows(self, candidates: Candidates) -> Mask:
        risks = np.array([record.risk for record in self.residual.records])
        alone = np.abs(candidates.combinations).sum(axis=1) == 1
        return alone & ((candidates.uses != 0) @ risks < _RISK_LADDER[0])

    def _record(
        self, candidates: Candidates, index: int, taken: list[int], counts: Floats
    ) -> Peeled | None:
        """The candidate as a record, unless it clashes with one that is already out."""
        residual = self.residual
        combination, member = candidates.combinations[index], candidates.member[index]
        value, error, size = (
            candidates.values[index],
            candidates.errors[index],
            candidates.sizes[index],
        )
        if (candidates.member[taken] @ combination).any() or (
            candidates.combinations[taken] @ member
        ).any():
            return None
        seen = residual.values[:, 0]
        twins = [
            residual.records[i]
            for i in np.flatnonzero(np.abs(seen - value[0]) <= error[0] + residual.first_errors)
        ]
        if any(_same(twin.value, value, twin.error + error) for twin in twins):
            return None  # copies of a record always move together
        if any(_same(undone, value, 2 * error) for undone in self._undone):
            return None
        copies = size / candidates.weight[index]
        rows = np.flatnonzero(
            (member > 0) & ~candidates.doubt[index] & self.system.disclosed & ~residual.doubtful
        )
        if (counts[rows] < copies).any() or not leaves_rows_possible(
            residual, value, error, rows, copies
        ):
            return None
        uses = candidates.uses[index]
        evidence, spelled_error = residual.spell_out(combination / size, uses / size)
        value, error = (
            self.system.domain.snap(value, np.minimum(error, spelled_error))
            if self._min_size == 1
            else (value, error)
        )
        parents = tuple(residual.records[used] for used in np.flatnonzero(uses))
        proven = (size == 1 or self._min_size > 1) and holding_row(
            residual, combination, uses
        ) is not None
        cells = self.system.cells
        on_doubt = bool(cells.known[cells.round_of[residual.doubted_rows(combination, uses)]].any())
        return Peeled(
            value, error, copies, evidence, proven=proven, parents=parents, on_doubt=on_doubt
        )

    def _undo_false_records(self) -> bool:
        """If taking a record out left exactly its negative in some vector, it was never there."""
        residual, basis = self.residual, self.basis
        tentative = [
            i for i, r in enumerate(residual.records) if not r.proven and r not in self._known
        ]
        if not tentative or self._undos >= _MOST_UNDOS:
            return False
        small = ~basis.empty & (basis.counts != 0) & (np.abs(basis.counts) <= max(self._sizes))
        overdrawn = np.flatnonzero(residual.counts < 0)[:, None] == np.arange(len(residual.counts))
        vectors = sparse_if_large(np.vstack([basis.vectors[small], overdrawn]))
        counts = vectors @ residual.counts
        means = vectors @ basis.embedded_rows / counts[:, None]
        uses = residual.uses(vectors)[:, tentative]
        sure = abs(vectors) @ residual.doubt[tentative].T == 0 if residual.doubtful.any() else True
        embedded = basis.embedded_records[tentative]
        vector, record = np.nonzero((uses == -counts[:, None]) & sure)
        close = np.abs(means[vector, -1] - embedded[record, -1]) < SAME_WHEN_WHITENED
        vector, record = vector[close], record[close]
        same = np.linalg.norm(means[vector] - embedded[record], axis=1) < SAME_WHEN_WHITENED
        wrong = {residual.records[tentative[index]] for index in record[same]}
        if wrong:
            self._undone += [record.value for record in wrong]
            residual.put_back(list(wrong))
            self.basis.refuted.clear()
            self._undos += 1
        return bool(wrong)


def _same(one: Floats, other: Floats, slack: Floats) -> bool:
    return bool((np.abs(one - other) <= slack).all())
