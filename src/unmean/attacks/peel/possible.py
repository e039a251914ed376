"""Every value that a record can have, in a table of yes/no features and at most one number."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from unmean.arrays import Floats, Ints
from unmean.attacks.equations.system import System
from unmean.precision import GRID_SLACK

_FEW_POINTS = 1024  # which need no sifting
_MOST_FEATURES = 18  # whose patterns are listed, to be sifted
_MOST_CELLS = 10_000_000  # points times sums
_REACH = 1.5  # of a number with no stated range: beyond its means, in their spans


@dataclass(frozen=True, eq=False)
class Possible:
    points: Floats  # pattern by pattern, the number rising within each
    steps: Ints  # the same in grid steps from the lowest, without the constant features
    totals: Ints  # the disclosed sums, likewise
    line: int  # how many values the number takes
    is_exhaustive: bool


def possible_records(system: System) -> Possible | None:
    """None if there are too many, or the sums are too coarse to count steps in."""
    domain, means = system.plausible, system.means[system.counts > 0]
    varying = np.ptp(means, axis=0) > 2 * system.errors.per_record
    two, number = np.flatnonzero(system.yes_no & varying), np.flatnonzero(~system.yes_no & varying)
    errors = system.errors.of(system.counts).max(axis=0)
    sharp = (domain.resolves(errors) | (~varying & system.errors.roundoff_only)).all()
    if not (sharp and 0 < len(two) <= _MOST_FEATURES and len(number) <= 1):
        return None
    features, reach = np.append(two, number), _REACH * np.ptp(means, axis=0)
    lower = np.where(np.isfinite(domain.lower), domain.lower, means.min(axis=0) - reach)[features]
    upper = np.where(np.isfinite(domain.upper), domain.upper, means.max(axis=0) + reach)[features]
    origin, step = domain.origin[features], domain.step[features]
    lower = origin + np.ceil((lower - origin) / step - GRID_SLACK) * step
    line = int((upper - lower)[-1] / step[-1] + GRID_SLACK) + 1 if len(number) else 1
    totals = np.round((system.sums[:, features] - system.counts[:, None] * lower) / step)

    patterns: Ints = (np.arange(2 ** len(two))[:, None] >> np.arange(len(two))) & 1
    if len(patterns) * line > _FEW_POINTS:
        patterns = _like_the_sums(patterns, system.counts, totals[:, : len(two)])
    size, is_exhaustive = len(patterns) * line, len(patterns) == 2 ** len(two)
    if not 0 < size * len(system.counts) <= _MOST_CELLS:
        return None
    steps = np.repeat(patterns, line, axis=0)
    if len(number):
        steps = np.column_stack([steps, np.arange(size) % line])
    constants, _ = domain.snap(system.means[system.counts.argmax()], errors / system.counts.max())
    points = np.tile(constants, (size, 1))
    points[:, features] = lower + steps * step
    return Possible(points, steps, totals.astype(int), line, is_exhaustive)


def _like_the_sums(patterns: Ints, counts: Floats, totals: Floats) -> Ints:
    """What holds of every sum is taken to hold of each record: one-hot columns add up to 1."""
    relations = null_space(np.linalg.qr(np.column_stack([counts, totals]), mode="r"), 1e-10)
    return patterns[(np.abs(relations[0] + patterns @ relations[1:]) < GRID_SLACK).all(axis=1)]
