"""Each owner takes exactly one of its options, and the options taken add up to a target. Which
options can be ruled out?"""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.people.subsets import usable_addends
from unmean.precision import LP_SLACK, NEGLIGIBLE

_PASSES = 4
_INFEASIBLE = 2  # SciPy's status


class Contradiction(Exception):
    """No choice adds up to the target."""


@dataclass(frozen=True, eq=False)
class Choices:
    """Option j adds `member[j, r] * units[j]` to row r of the target."""

    owners: Ints  # (options,) in rising order
    member: Any  # (options, rows), sparse
    units: Floats  # (options, width), of about unit size
    target: Floats  # (rows, width)
    error: Floats  # (rows, width)

    def only(self, kept: Mask) -> "Choices":
        return Choices(
            self.owners[kept],
            self.member[np.flatnonzero(kept)],
            self.units[kept],
            self.target,
            self.error,
        )

    @cached_property
    def firsts(self) -> Ints:
        return np.flatnonzero(np.diff(self.owners, prepend=-1))

    @cached_property
    def places(self) -> Ints:
        """Each option's owner, counted without gaps."""
        return np.cumsum(np.diff(self.owners, prepend=-1) > 0) - 1

    def without_settled(self) -> tuple["Choices", Mask]:
        """Less the owners with one option, and which options are left."""
        left = np.bincount(self.places)[self.places] > 1
        settled, rest = self.only(~left), self.only(left)
        target = self.target - settled.member.T @ settled.units
        return Choices(rest.owners, rest.member, rest.units, target, self.error), left

    def _spelled_out(self) -> Any:
        """(options, equations): what each option adds to the target, column after column."""
        member, width = sparse.csr_array(self.member), self.units.shape[1]
        added = member.data[:, None] * np.repeat(self.units, np.diff(member.indptr), axis=0)
        equations = member.indices[:, None] + member.shape[1] * np.arange(width)
        starts = member.indptr.astype(int) * width
        return sparse.csr_array(
            (added.ravel(), equations.ravel(), starts), (len(self.units), self.target.size)
        )

    def program(self, bases: Ints | None = None) -> "Program":
        """As changes from one option of each owner: its first, unless `bases` names them."""
        bases = self.firsts if bases is None else bases
        matrix = self._spelled_out()
        changes = matrix - matrix[bases[self.places]]
        changes.eliminate_zeros()
        changes.sort_indices()
        target = (self.target - self.member[bases].T @ self.units[bases]).T.ravel()
        rows = np.unique(changes.indices)
        idle = np.abs(target) > self.error.T.ravel()
        idle[rows] = False
        # Owners whose options make the same changes are one owner with a weight.
        marks = changes @ np.random.default_rng(0).normal(size=changes.shape[1]) + 0.0
        rank = np.arange(len(marks)) - self.firsts[self.places]
        mixed = (marks.view(np.uint64) + np.uint64(1)) * (2 * rank + 1).astype(np.uint64)
        _, examples, kinds, weights = np.unique(
            np.add.reduceat(mixed ^ (mixed >> np.uint64(29)), self.firsts),
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        kept = np.flatnonzero(np.isin(self.places, examples))
        return Program(
            changes=changes[kept][:, rows],
            target=target[rows],
            error=self.error.T.ravel()[rows],
            rows=rows,
            fits=not idle.any(),
            owners=np.unique(self.places[kept], return_inverse=True)[1],
            weights=weights[np.argsort(examples)].astype(float),
            twins=np.searchsorted(kept, self.firsts[examples[kinds[self.places]]] + rank),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Program:
    changes: Any  # (merged options, equations), sparse
    target: Floats
    error: Floats
    rows: Ints  # the equations' places among all, column by column of the target
    fits: bool  # whether the other equations, which no option changes, hold
    owners: Ints  # of the merged options
    weights: Floats  # how many owners each stands for
    twins: Ints  # for each original option, its merged one

    @property
    def ownership(self) -> Any:
        count = len(self.owners)
        return sparse.csr_array((np.ones(count), (self.owners, np.arange(count))))


def possible(choices: Choices, deadline: float) -> Mask:
    """False for options that no solution takes. Raises Contradiction if there is none."""
    alive = np.ones(len(choices.owners), dtype=bool)
    tried: set[tuple[int, int]] = set()
    for _ in range(_PASSES):
        for rule_out in (_by_program, lambda rest, limit: _by_rows(rest, limit, tried)):
            rest, left = choices.only(alive).without_settled()
            if not left.any() or time.monotonic() > deadline:
                break
            out = rule_out(rest, deadline)
            alive[np.flatnonzero(alive)[left][out]] = False
            if len(np.unique(choices.owners[alive])) < len(choices.firsts):
                raise Contradiction
        else:
            if out.any():
                continue
        break
    rest, left = choices.only(alive).without_settled()
    if not left.any() and (np.abs(rest.target) > rest.error).any():
        raise Contradiction
    return alive


def _by_program(choices: Choices, deadline: float) -> Mask:
    """The solver only proposes weights for the equations; the proof is checked here. Under any
    weights the options taken score what the target does, so an option that alone overshoots what
    the lowest scores leave room for is not taken."""
    program = choices.program()
    if not program.fits:
        raise Contradiction
    weights: Floats = np.zeros(choices.target.size)
    if len(program.rows):
        weights[program.rows] = _separating_weights(program, deadline)
    weights = weights.reshape(choices.target.shape[::-1]).T
    scores = np.einsum("ij,ij->i", choices.member @ weights, choices.units)
    lowest = np.minimum.reduceat(scores, choices.firsts)
    room = (weights * choices.target + np.abs(weights) * choices.error).sum() - lowest.sum()
    room += NEGLIGIBLE * (abs(choices.member) @ np.abs(weights) * np.abs(choices.units)).sum()
    return scores - lowest[choices.places] > room


def _separating_weights(program: Program, deadline: float) -> Floats:
    """The dual of the program that gives every option a small share if any solution does."""
    from scipy.optimize import linprog  # slow to import

    count, equations = program.changes.shape
    small, several = 0.5 / count, np.bincount(program.owners) > 2
    once = sparse.vstack([program.changes.T, program.ownership[np.flatnonzero(several)]], "csc")
    # An owner of two options needs no equation, which halves the time: the first's small share is
    # the last stretch of the second's.
    paired = ~several[program.owners]
    first = paired & (np.diff(program.owners, prepend=-1) > 0)
    shares = once[:, np.append(np.arange(count) + first, np.flatnonzero(~first))]
    beyond = np.where(paired, program.weights[program.owners] - 2 * small, np.inf)[~first]
    share_bounds = np.column_stack([np.zeros(shares.shape[1]), np.append([small] * count, beyond)])
    for least in (0, LP_SLACK):
        slack = np.where(program.error > LP_SLACK / 100, program.error, 0) + least
        loose = np.flatnonzero(slack)
        result = linprog(
            np.pad(np.where(first, 1.0, -1.0), (0, len(beyond) + len(loose))),
            A_eq=sparse.hstack([shares, sparse.eye_array(once.shape[0], format="csc")[:, loose]]),
            b_eq=np.append(program.target, program.weights[several]),
            bounds=np.vstack([share_bounds, np.outer(slack[loose], [-1, 1])]),
            # Presolving takes the round-off in dependent equations for a contradiction.
            options={"presolve": False, "time_limit": max(0, deadline - time.monotonic())},
        )
        if result.status == 0:
            return -result.eqlin.marginals[:equations]
    if result.status == _INFEASIBLE:
        raise Contradiction
    return np.zeros(equations)


def _by_rows(choices: Choices, deadline: float, tried: set[tuple[int, int]]) -> Mask:
    """Integrality: where few owners bear on a row, try all that they can add to it. What one row
    rules out can bring the next within reach."""
    mix = np.random.default_rng(0).uniform(1, 2, choices.units.shape[1])
    mix /= np.maximum(choices.error.max(axis=0), NEGLIGIBLE)  # the exact columns count most
    columns, values = sparse.csc_array(choices.member), choices.units @ mix
    alive = np.ones(len(values), dtype=bool)
    for _ in range(_PASSES):
        before = alive.sum()
        for row in np.argsort(np.diff(columns.indptr), kind="stable").tolist():
            span = slice(*columns.indptr[row : row + 2])
            added = np.zeros(len(values))
            added[columns.indices[span]] = columns.data[span] * values[columns.indices[span]]
            touched = np.zeros(len(choices.firsts), dtype=bool)
            touched[choices.places[alive & (added != 0)]] = True
            options = np.flatnonzero(alive & touched[choices.places])
            if not len(options) or (row, len(options)) in tried or time.monotonic() > deadline:
                continue
            tried.add((row, len(options)))
            usable = usable_addends(
                choices.places[options],
                added[options],
                choices.target[row] @ mix,
                choices.error[row] @ mix,
            )
            if usable is not None:
                if not usable.any():
                    raise Contradiction
                alive[options[~usable]] = False
        if alive.sum() == before:
            break
    return ~alive


def undecided(choices: Choices, taken: Ints, deadline: float) -> Mask | None:
    """Given the options really taken: the others that the linear program leaves open."""
    from scipy.optimize import linprog  # slow to import

    truth = choices.member[taken].T @ choices.units[taken]
    exact = Choices(choices.owners, choices.member, choices.units, truth, choices.error)
    program = exact.program(taken)
    moving = np.flatnonzero(np.diff(program.changes.indptr))
    is_open = np.ones(len(program.owners), dtype=bool)
    if len(moving):
        once = program.changes[moving].T
        result = linprog(
            np.repeat([-1.0, 0], len(moving)),
            A_eq=sparse.hstack([once, once]),
            b_eq=np.zeros(once.shape[0]),
            bounds=np.repeat([[0, 1], [0, 1 / LP_SLACK]], len(moving), axis=0),
            options={"time_limit": max(0, deadline - time.monotonic())},
        )
        if result.status != 0:
            return None
        is_open[moving] = result.x[: len(moving)] > 0.5
    return is_open[program.twins]
