"""Guesses at the sizes of one round, from which the others' follow."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.attacks.sizes.frame import Frame
from unmean.attacks.sizes.grid import Grid
from unmean.attacks.sizes.round_means import RoundMeans
from unmean.precision import SOLVER_ROUNDOFF

_JOINT_ROUNDS = 6
_MOST_DECIMALS = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Guess:
    round: RoundMeans
    counts: Floats
    grid: Grid
    n: int | None  # what the counts must add up to
    scaled_by_n: bool  # otherwise they are the smallest whole numbers in that proportion


def guesses(rounds: list[RoundMeans], n: int | None, grid: Grid) -> Iterator[Guess]:
    yield from _from_grid(rounds, n, grid)
    # The mean of all records lies in the affine hull of every round's means.
    narrow = _distinct(one for one in rounds if len(one.means) <= len(grid.frame.features))
    if len(narrow) > 1:
        yield from _from_equal_totals(narrow[:: 1 + len(narrow) // 12], n, grid, share=False)
    # Late in a run few clusters change, and those that do not keep their counts.
    for run in list(dict.fromkeys(one.run for one in rounds))[:10]:
        distinct = _distinct(one for one in rounds if one.run == run)
        for span in (2, _JOINT_ROUNDS, 3 * _JOINT_ROUNDS) if len(distinct) > 1 else ():
            yield from _from_equal_totals(distinct[-span:], n, grid, share=True)
    for places in () if grid.n_steps else range(_MOST_DECIMALS + 1):
        yield from _from_grid(rounds, n, grid.decimal(places))


def _distinct(rounds: Iterable[RoundMeans]) -> list[RoundMeans]:
    return list({one.means.tobytes(): one for one in rounds}.values())


def _from_grid(rounds: list[RoundMeans], n: int | None, grid: Grid) -> Iterator[Guess]:
    if not grid.n_steps:
        return
    tried = ((one, grid.least_counts(one)) for one in rounds[:: 1 + len(rounds) // 40])
    told = [(one, least) for one, least in tried if np.isfinite(least).all() and least.any()]
    told.sort(key=lambda pair: (pair[0].maybe_empty.any(), -pair[1].sum()))
    for one, least in told[:12]:
        factor = n / least.sum() if n else 1.0
        # A factor that only n suggests may hide that a mean on the grid is one row.
        if factor == 1 or (factor.is_integer() and not (least == 1).any()):
            yield Guess(round=one, counts=least * factor, grid=grid, n=n, scaled_by_n=bool(n))


def _from_equal_totals(
    rounds: list[RoundMeans], n: int | None, grid: Grid, share: bool
) -> Iterator[Guess]:
    """Counts under which these rounds have equal totals. With `share`, equal means are taken to
    have equal counts."""
    places = _unknowns(rounds, share)
    solution = _shares(rounds, places, grid.frame)
    if solution is None:
        return
    shares, blur = solution
    last, unchanging = rounds[-1], places[-1] < 0
    # Clusters that never change may hold some of n.
    totals = [n] if n else []
    if not n or unchanging.any():
        totals += _least_total(shares, blur, grid.most)
    for total in totals:
        counts = np.round(shares * total)[places[-1]]
        if n and unchanging.sum() == 1:
            counts[unchanging] = n - counts.sum()
        yield Guess(round=last, counts=counts, grid=grid, n=n, scaled_by_n=total == n)
        if unchanging.any():  # they cancel in every difference, so they can pass for empty
            moving = np.where(unchanging, 0, counts)
            yield Guess(round=last, counts=moving, grid=grid, n=None, scaled_by_n=False)


def _unknowns(rounds: list[RoundMeans], share: bool) -> list[Ints]:
    """Round by round, each cluster's unknown; -1 if it is empty, or its mean never changes."""
    numbers: dict[bytes | tuple[int, int], int] = {}
    everywhere = set.intersection(*({mean.tobytes() for mean in one.means} for one in rounds))
    places = []
    for index, one in enumerate(rounds):
        place = np.full(len(one.means), -1)
        for cluster, mean in enumerate(one.means):
            if mean.tobytes() not in everywhere and np.isfinite(mean).all():
                key = mean.tobytes() if share else (index, cluster)
                place[cluster] = numbers.setdefault(key, len(numbers))
        places.append(place)
    return places


def _shares(
    rounds: list[RoundMeans], places: list[Ints], frame: Frame
) -> tuple[Floats, float] | None:
    """The one null vector of the totals' differences, as shares of the last round's records and
    with a 0 for place -1; and its error."""
    unknowns = max(int(place.max()) for place in places) + 1
    if unknowns < 2:
        return None
    totals = np.zeros((len(rounds), 1 + len(frame.features), unknowns + 1))
    for total, one, place in zip(totals, rounds, places, strict=True):
        total[:, place] = frame.design(one)
    totals[:, 0] *= np.abs(totals).max()
    equations = np.diff(totals[:, :, :-1], axis=0).reshape(-1, unknowns)
    if len(equations) < unknowns - 1:
        return None
    padded = np.vstack([equations, np.zeros(unknowns)])
    _, strengths, directions = np.linalg.svd(padded, full_matrices=False)
    noise = 2 * np.sqrt(len(equations)) + strengths[0] * SOLVER_ROUNDOFF
    null = np.append(directions[-1], 0)
    whole = null[places[-1]].sum()
    if strengths[-1] > noise or strengths[-2] < 10 * noise or not whole:
        return None
    return null / whole, (strengths[-1] + noise / 4) / strengths[-2] / abs(whole)


def _least_total(shares: Floats, blur: float, most: int) -> list[int]:
    """The smallest total at which the shares are whole numbers, if there is one."""
    sizes = np.arange(1, min(most, int(0.2 / blur) + 1) + 1)
    for share in shares:
        sizes = sizes[np.abs(sizes * share - np.round(sizes * share)) <= 4 * sizes * blur]
    return sizes[:1].tolist()
