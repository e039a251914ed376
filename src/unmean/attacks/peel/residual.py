"""The records taken out so far, and the system that is left without them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from unmean.arrays import Floats, Ints, Mask, sparse_if_large
from unmean.attacks.equations.squares import squares_of
from unmean.attacks.equations.system import System
from unmean.precision import SAME


class Evidence(NamedTuple):
    """A value as a weighted sum of rows of the whole system (and of seeds, numbered after them)."""

    rows: Ints
    weights: Floats


@dataclass(eq=False)
class Peeled:
    value: Floats
    error: Floats
    copies: float  # how many of a row's count it stands for
    evidence: Evidence
    risk: float = 0.0  # that it is not a record
    risk_at_sight: float = 0.0
    proven: bool = False
    is_seed: bool = False
    parents: tuple["Peeled", ...] = ()  # records that had to be taken out to see it
    on_doubt: bool = False  # one of them lies so near a boundary that it may not have been there
    signals: Floats = field(default_factory=lambda: np.empty(0))
    hindsight: Floats = field(default_factory=lambda: np.empty(0))  # those at sight, and more
    repeat_risk: float = 0.0  # that its copies are different records
    error_before_snap: Floats | float = 0.0
    confirmed: bool = False  # by disclosed inertia
    contests: int = 0  # candidates that cannot be records if this one is

    @property
    def may_be_a_mean(self) -> bool:
        return self.repeat_risk > 0 and self.copies > 1

    @property
    def unsnapped_error(self) -> Floats:
        return np.maximum(self.error, self.error_before_snap)


class Residual:
    def __init__(self, system: System, row_errors: Floats, known: list[Peeled]) -> None:
        """`row_errors` are those of everything that evidence can name."""
        self.system, self._row_errors = system, row_errors
        self.squares = squares_of(system)
        self.records: list[Peeled] = []
        rows, width = system.sums.shape
        self.member = np.zeros((0, rows))  # (F, R): the records' columns of W
        self.doubt = np.zeros((0, rows), dtype=bool)  # where those rest on a tie or a guess
        self.values, self._errors = np.zeros((0, width)), np.zeros((0, width))
        self.copies = np.zeros(0)
        self._projection: tuple[Floats, Floats, Floats] | None = None
        self._taken = np.zeros((rows, 0))  # (R, F): how often each was taken out of each row
        self.doubtful = np.zeros(rows, dtype=bool)  # rows with any such entry
        self.counts = system.counts.copy()
        self.sums = system.sums - system.counts[:, None] * system.cells.centre  # centred
        if known:
            paths = system.cells.paths(
                np.array([record.value for record in known]),
                np.array([record.error for record in known]),
            )
            self.take(
                known,
                system.cells.membership(paths.rows),
                self.doubtful_rows(paths.rows, paths.runners_up, paths.unsure),
            )

    @property
    def first_errors(self) -> Floats:
        return self._errors[:, 0]

    def doubtful_rows(self, rows: Ints, runners_up: Ints, unsure: Mask) -> Mask:
        doubt = np.zeros((len(rows), len(self.counts)), dtype=bool)
        points = np.nonzero(unsure)[0]
        doubt[points, rows[unsure]] = doubt[points, runners_up[unsure]] = True
        return doubt

    def take(self, records: list[Peeled], member: Floats, doubt: Mask) -> None:
        member = member * self.system.disclosed
        values = np.array([record.value for record in records])
        copies = np.array([record.copies for record in records])
        taken = np.ascontiguousarray(member.T * copies)
        self._shift(-taken, values)
        self._taken = np.hstack([self._taken, taken])
        self.records += records
        self.member, self.doubt = np.vstack([self.member, member]), np.vstack([self.doubt, doubt])
        self.values, self.copies = np.vstack([self.values, values]), np.append(self.copies, copies)
        self._errors = np.vstack([self._errors, [record.error for record in records]])
        self.doubtful |= doubt.any(axis=0)

    def put_back(self, wrong: list[Peeled]) -> None:
        """Undo records, and all that were found by their help."""
        gone = set(wrong)
        for record in self.records:
            if not gone.isdisjoint(record.parents):
                gone.add(record)
        out = np.array([record in gone for record in self.records])
        self._shift(self._taken[:, out], self.values[out])
        self._taken = self._taken.compress(~out, axis=1)
        self.records = [record for record in self.records if record not in gone]
        self.member, self.doubt = self.member[~out], self.doubt[~out]
        self.values, self._errors, self.copies = (
            self.values[~out],
            self._errors[~out],
            self.copies[~out],
        )
        self.doubtful = self.doubt.any(axis=0)

    def _shift(self, weights: Floats, values: Floats) -> None:
        self._projection = None
        self.counts = self.counts + weights.sum(axis=1)
        self.sums += sparse_if_large(weights) @ (values - self.system.cells.centre)

    def uses(self, combinations: Floats) -> Floats:
        """(C, F): how often each record was taken out of each combination of rows."""
        return sparse_if_large(combinations) @ self._taken

    def doubted_rows(self, combination: Floats, uses: Floats) -> Ints:
        """Those of its rows in which the place of a record that it uses is in doubt."""
        rows = np.flatnonzero(combination)
        return rows[self.doubt[np.ix_(np.flatnonzero(uses), rows)].any(axis=0)]

    def errors(self, combinations: Floats, uses: Floats, through: Floats | None = None) -> Floats:
        """Bounds on the error of the combinations' sums; or, `through` a (d, D) matrix of
        non-negative weights, on that of their projections."""
        weights = sparse_if_large(combinations)
        if through is None:
            return self.system.errors_in(weights) + sparse_if_large(np.abs(uses)) @ self._errors
        if self._projection is None or self._projection[0] is not through:
            self._projection = through, self.system.sum_errors @ through, self._errors @ through
        _, of_rows, of_records = self._projection
        return abs(weights) @ of_rows + np.abs(uses) @ of_records

    def spell_out(self, combination: Floats, uses: Floats) -> tuple[Evidence, Floats]:
        """A combination of what is left, as one of the disclosed rows; and its error bound."""
        used = [(self.records[index].evidence, -uses[index]) for index in np.flatnonzero(uses)]
        rows = np.flatnonzero(combination)
        parts = [(Evidence(rows + self.system.first_row, combination[rows]), 1.0), *used]
        rows, places = np.unique(
            np.concatenate([part.rows for part, _ in parts]), return_inverse=True
        )
        weights = np.bincount(
            places, np.concatenate([part.weights * times for part, times in parts])
        )
        kept = np.abs(weights) > SAME  # weights are small fractions, so this is a cancellation
        rows, weights = rows[kept], weights[kept]
        return Evidence(rows, weights.astype(float)), np.abs(weights) @ self._row_errors[rows]
