"""From the rows that were alone in a cluster to others, one small cluster at a time."""

import time
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from unmean.arrays import Ints
from unmean.attacks.by_protocol.batches.members import by_belief
from unmean.attacks.by_protocol.batches.odds import Odds
from unmean.attacks.by_protocol.batches.small import Offer, Small
from unmean.attacks.by_protocol.batches.twice import seen_twice
from unmean.attacks.equations.system import System
from unmean.attacks.peel.grading import as_finding, grade_of, spelled
from unmean.attacks.peel.residual import Evidence
from unmean.findings import Finding
from unmean.precision import NEGLIGIBLE

_PASSES = 24


def further_rows(system: System, alone: Ints, odds: Odds | None, deadline: float) -> list[Finding]:
    known, found, guesses = _Known(system, alone), list[Finding](), list[Finding]()
    for _ in range(_PASSES):
        if time.monotonic() > deadline:
            break
        small = Small.of(system, known.values, known.errors.max(axis=0))
        further, guesses = known.extend(seen_twice(small))
        if not further:
            further, guesses = known.extend(by_belief(small, odds))
        if not further:
            break
        found += further
    return found + guesses


class _Known:
    def __init__(self, system: System, alone: Ints) -> None:
        self._system = system
        self.values, self.errors = system.domain.snap(
            system.sums[alone], system.errors.of(np.ones(len(alone)))
        )
        self._weights = (alone[:, None] == np.arange(len(system.counts))) * 1.0

    def extend(self, offers: Iterable[Offer]) -> tuple[list[Finding], list[Finding]]:
        """The new rows, which are known from then on, and the guesses. The surest come first."""
        system, found, guesses = self._system, list[Finding](), list[Finding]()
        seen, seen_errors = self.values, self.errors
        for row, less, _, trust, reason in sorted(offers, key=lambda one: -one.chance):
            value = system.sums[row] - self.values[less].sum(axis=0)
            error = system.errors.of(system.counts[[row]])[0] + self.errors[less].sum(axis=0)
            is_seen = (np.abs(seen - value) <= seen_errors + error + NEGLIGIBLE).all(axis=1).any()
            if is_seen or not system.plausible.holds(value, error).all():
                continue
            value, error = system.domain.snap(value, error)
            seen, seen_errors = np.vstack([seen, value]), np.vstack([seen_errors, error])
            weights = -self._weights[less].sum(axis=0)
            weights[row] += 1
            terms = spelled(Evidence(np.flatnonzero(weights), weights[weights != 0]), system.terms)
            finding = as_finding(system, value, error, grade_of(False, trust), "batches", terms)
            (found if trust else guesses).append(replace(finding, reason=reason))
            if trust:
                self.values = np.vstack([self.values, value])
                self.errors = np.vstack([self.errors, error])
                self._weights = np.vstack([self._weights, weights])
        return found, guesses
