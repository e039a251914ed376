"""Telling several copies of one record from the mean of different ones."""

from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.equations.system import System
from unmean.attacks.peel.codes import Codes
from unmean.attacks.peel.near_copies import Misses, near_copy_odds

FEW_COPIES, MANY_COPIES = 6, 24  # the most that are looked for, as copies prove rare or common
SURELY_DIFFERENT, MOST_REPEAT_RISK = 0.99, 0.01
_ODDS_OF_DIFFERENT = 30  # before looking: a count of two is mostly two different records
_ODDS_WHEN_RESAMPLED = 2
_PRIOR_GROUPS = 4  # what those odds are worth, in groups seen
_ROWS_TESTED = 64
_HEAPING_DEVIATIONS = 2.5  # by which all features together must beat chance
_HEAPED_SHARE = 0.2  # of a feature's values, beyond chance
_POOLED_SUMS = 6  # what the other features are worth, in sums seen


class _Group(NamedTuple):
    size: int
    on_grid: bool
    chance: float  # of that, for different records
    is_near: bool  # whether it is on the grid that is finer by the size's smallest factor
    misses: Misses


def _smallest_factor(size: int) -> int:
    return next(factor for factor in range(2, size + 1) if size % factor == 0)


def _key(mean: Floats) -> bytes:
    return mean.astype(np.float32).tobytes()


def _odds_among(groups: list[_Group], prior: float) -> float:
    by_chance = sum(group.chance for group in groups)
    # Less one, since a group is no evidence for itself.
    copies = max(0.0, sum(one.on_grid for one in groups) - 1 - by_chance - 2 * np.sqrt(by_chance))
    different = len(groups) - copies
    return min(prior, (different + _PRIOR_GROUPS) / (copies + _PRIOR_GROUPS / prior))


def _heaped(system: System, factor: int) -> Mask:
    """The features whose values favour a grid coarser by that factor, as when some sites record
    whole numbers. It shows in small clusters and changes whose count is no multiple of it."""
    domain, later = system.domain, np.flatnonzero(system.previous_rows >= 0)
    rows = np.append(np.arange(len(system.counts)), later)
    less = np.append(np.full(len(system.counts), -1), system.previous_rows[later])
    counts = system.counts[rows] - (less >= 0) * system.counts[less]
    small = (np.abs(counts) <= FEW_COPIES) & (counts % factor != 0)
    rows, less, counts = rows[small], less[small], counts[small]
    sums = system.sums[rows] - (less >= 0)[:, None] * system.sums[less]
    steps = np.abs(np.round((sums - counts[:, None] * domain.origin) / domain.step))
    sharp = domain.resolves(system.errors.of(2 * system.counts[rows] + FEW_COPIES, 2))
    steps = np.unique(np.where(sharp & (steps > factor), steps, 0), axis=0)  # a mover shows twice
    seen, by_chance = np.count_nonzero(steps, axis=0), 1 / factor
    excess = ((steps > 0) & (steps % factor == 0)).sum(axis=0) - by_chance * seen
    if excess.sum() <= _HEAPING_DEVIATIONS * np.sqrt(seen.sum() * by_chance * (1 - by_chance)):
        return np.zeros(len(seen), dtype=bool)
    shares = (excess + _POOLED_SUMS * excess.sum() / seen.sum()) / (seen + _POOLED_SUMS)
    return shares > _HEAPED_SHARE * (1 - by_chance)


class Repeats:
    """The mean of different records is on the grid by chance only, feature by feature. How often
    groups beat that chance tells how common copies are in this table."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._seen: dict[bytes, _Group] = {}
        self._chances: dict[tuple[int, bytes], float] = {}
        self._heaped = cache(partial(_heaped, system))

    def observe(self, mean: Floats, error: Floats, size: int) -> None:
        """A group that is taken to be real."""
        on_grid, is_near = (
            not self._system.domain.off_grid(times * mean, times, times * error).any()
            for times in (1, _smallest_factor(size))
        )
        chance, misses = self._chance(mean, error, size), self.misses(mean, error, size)
        self._seen[_key(mean)] = _Group(size, on_grid, chance, is_near, misses)

    @property
    def odds(self) -> float:
        """Of different records to copies, in a group whose mean has not been looked at."""
        prior = _ODDS_WHEN_RESAMPLED if self._system.resampled else _ODDS_OF_DIFFERENT
        return _odds_among(list(self._seen.values()), prior)

    @property
    def most_copies(self) -> int:
        return MANY_COPIES if self._system.yes_no.all() or self.odds < 1 else FEW_COPIES

    def risk(self, mean: Floats, error: Floats, size: int) -> float:
        """The chance that `size` records with this mean are unrelated, and not all the same."""
        if self._system.domain.off_grid(mean, 1, error).any():
            return 1.0
        # Small groups are copies more often than large ones, and only a near one can pass for them.
        alike = [group for group in self._seen.values() if group.size == size and group.is_near]
        odds = _odds_among(alike, self.odds) * self._chance(mean, error, size)
        return odds / (1 + odds)

    def final_risk(self, mean: Floats, error: Floats, size: int) -> float:
        """The same, where they may also differ in just a few features. Such rows move together,
        so a search comes to no harm by taking them out as copies."""
        if (risk := self.risk(mean, error, size)) >= SURELY_DIFFERENT:
            return risk
        own = _key(mean)
        others = (group.misses for key, group in self._seen.items() if key != own)
        odds = near_copy_odds(self.misses(mean, error, size), others, self._system.resampled)
        return max(risk, odds / (1 + odds))

    def misses(self, mean: Floats, error: Floats, size: int) -> Misses:
        measured = self._telling(mean, error, size) & ~self._system.yes_no & ~self._codes.features
        missed = self._system.domain.off_grid(mean, 1, error) & measured
        return Misses(int(missed.sum()), int(measured.sum()), 1 / _smallest_factor(size))

    @cached_property
    def _codes(self) -> Codes:
        return Codes.of(self._system)

    def _chance(self, mean: Floats, error: Floats, size: int) -> float:
        """That the mean of different records is on the grid."""
        if (pinned := self._pinned(mean, error)).all():
            return 0.0
        telling = self._telling(mean, error, size)
        # Rows that move together often share their answers, which says nothing of the rest.
        if not (pinned | self._codes.features).all() or self._codes.lies_between(mean):
            telling &= ~self._codes.features
        if (key := (size, telling.tobytes())) not in self._chances:
            features = self._independent(size, np.flatnonzero(telling))
            self._chances[key] = float(_smallest_factor(size)) ** -min(features, 100)
        return self._chances[key]

    def _pinned(self, mean: Floats, error: Floats) -> Mask:
        """A mean at the end of the range has all its members within its error of it."""
        domain = self._system.plausible
        return (mean - error <= domain.lower) | (mean + error >= domain.upper)

    def _telling(self, mean: Floats, error: Floats, size: int) -> Mask:
        """The features in which different records can be seen to miss the grid."""
        # A mean that was snapped to the grid has lost its error, which the chance depends on.
        of_sum = np.maximum(error * size, self._system.errors.of(np.array([size]))[0])
        sharp = self._system.plausible.resolves(of_sum)
        return sharp & ~self._pinned(mean, error) & ~self._heaped(_smallest_factor(size))

    def _independent(self, size: int, features: Ints) -> int:
        """Features that always agree modulo the size, such as a column and its copy, count once."""
        system, domain = self._system, self._system.domain
        tested = slice(None, None, 1 + len(system.counts) // _ROWS_TESTED)
        sums = (
            system.sums[tested][:, features] - system.counts[tested, None] * domain.origin[features]
        )
        residues = np.round(sums / domain.step[features]) % size
        independent = len({column.tobytes() for column in (residues + 0.0).T if column.any()})
        if not (system.counts % size).any():  # every record may repeat, which makes all residues 0
            even = int(np.count_nonzero(~residues.any(axis=0)))
            independent += min(even, len(np.unique(system.counts)))
        return independent
