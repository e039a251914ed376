"""The best that any attack says of each secret, and the inferences that this amounts to."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.equations.domain import Domain
from unmean.attacks.people.secrets import categories, levels
from unmean.findings import Grade, Inference
from unmean.findings.model import GRADES
from unmean.precision import GRID_SLACK, SAME
from unmean.transcript import Header
from unmean.transcript.knowledge import People

_GUESS, _NOTHING = GRADES.index("guess"), len(GRADES)
_DIGITS = 12


@dataclass(frozen=True, eq=False, kw_only=True)
class Setting:
    """In the units sent."""

    people: People
    known: Floats  # (people, d), NaN where secret
    short: Mask  # features in which those are less exact than the sums
    maybe_short: Mask  # unless the study's rows are as short, which a match would show
    error: Floats  # of a sum, with a margin
    domain: Domain
    stated: Mask  # features whose range and grid the header gives
    mean: Floats  # of all rows, as the transcript shows it
    features: tuple[str, ...]

    @property
    def sets(self) -> list[Ints]:
        return categories(self.features, self.domain)


class Beliefs:
    def __init__(self, setting: Setting) -> None:
        self._setting, shape = setting, setting.known.shape
        self._lower, self._upper = np.full(shape, -np.inf), np.full(shape, np.inf)
        self._ranks = np.full(shape, _NOTHING)
        self._evidence = np.full(shape, "", dtype=object)
        self._parties = np.full(shape, None, dtype=object)

    def offer(
        self,
        persons: Ints,
        lower: Floats,
        upper: Floats,
        grade: Grade,
        party: str | None,
        evidence: str,
    ) -> None:
        """Bounds on these people's features, NaN for none. A value beats bounds, and then the
        better grade wins."""
        lower, upper = self._on_grid(*np.broadcast_arrays(lower, upper, self._lower[persons])[:2])
        rank, ranks = GRADES.index(grade), self._ranks[persons]
        width, widths = upper - lower, self._upper[persons] - self._lower[persons]
        order = 10 * (rank >= _GUESS) + 5 * (width > 0) + rank
        orders = 10 * (ranks >= _GUESS) + 5 * (widths > 0) + ranks
        better = (order < orders) | ((order == orders) & (width < widths))
        better &= self._tells(lower, upper) & np.isnan(self._setting.known[persons])
        better &= (width == 0) | (rank < _GUESS)
        rows, columns = np.nonzero(better)
        at = persons[rows], columns
        self._lower[at], self._upper[at] = lower[better], upper[better]
        self._ranks[at], self._evidence[at], self._parties[at] = rank, evidence, party

    def _on_grid(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        domain = self._setting.domain
        inside = (upper >= domain.lower - SAME) & (lower <= domain.upper + SAME)  # or it is refuted
        lower, upper = (
            np.where(inside, end.clip(domain.lower, domain.upper), end) for end in (lower, upper)
        )
        first = np.ceil((lower - domain.origin) / domain.step - GRID_SLACK)
        last = np.floor((upper - domain.origin) / domain.step + GRID_SLACK)
        fits = first <= last
        return (
            np.where(fits, domain.origin + first * domain.step, lower),
            np.where(fits, domain.origin + last * domain.step, np.maximum(lower, upper)),
        )

    def _tells(self, lower: Floats, upper: Floats) -> Mask:
        """Bounds tell something if they rule out the average, or are narrow around it."""
        domain, mean = self._setting.domain, self._setting.mean
        room = np.minimum(mean - domain.lower, domain.upper - mean)
        narrow = upper - lower <= np.where(np.isfinite(room), room / 2, 0)
        return (narrow | (lower > mean) | (upper < mean)) & (domain.lower < domain.upper)

    def inferences(self, header: Header) -> Iterator[Inference]:
        setting, domain = self._setting, self._setting.domain
        shown = self._ranks < _NOTHING
        for columns in setting.sets:
            # Of a category, only the one that a person has; and nothing that the known ones say.
            has = self._lower[:, columns] > domain.lower[columns] + SAME
            given = np.isnan(setting.known[:, columns]).sum(axis=1) < 2
            given |= (setting.known[:, columns] > domain.lower[columns] + SAME).any(axis=1)
            shown[:, columns] &= has & ~given[:, None]
        two = np.array([len(levels(domain, j)) == 2 for j in range(len(setting.mean))])
        share = (setting.mean - domain.lower) / np.where(two, domain.step, 1)
        commonest = np.where(two, np.maximum(share, 1 - share), np.nan)
        for columns in setting.sets:
            commonest[columns] = share[columns].max()
        lower, upper = header.to_user_units(self._lower), header.to_user_units(self._upper)
        offset = np.zeros(len(two)) if header.offset is None else np.abs(header.offset)
        chances = [None if np.isnan(one) else float(np.clip(one, 0, 1)) for one in commonest]
        tidy = cache(_tidy)  # most secrets take few values
        for person, column in np.argwhere(shown).tolist():
            at = person, column
            low, high = (tidy(end[at], offset[column]) for end in (lower, upper))
            exact = self._lower[at] == self._upper[at]
            yield Inference(
                int(setting.people.numbers[person]),
                setting.features[column],
                low if exact else None,
                GRADES[self._ranks[at]],
                self._parties[at],
                lower=None if exact or np.isinf(low) else low,
                upper=None if exact or np.isinf(high) else high,
                evidence=self._evidence[at],
                chance=chances[column],
            )


def _tidy(value: float, offset: float) -> float:
    """Without the round-off of undoing the scaling."""
    size = abs(value) + offset
    return (
        round(float(value), _DIGITS - int(np.log10(size))) + 0.0
        if 0 < size < np.inf
        else float(value)
    )
