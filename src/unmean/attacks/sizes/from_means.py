"""Cluster sizes from centroids alone, after which sums are sizes times means.

Two facts give the sizes away. On a grid, size times mean is a grid point in every feature. And in
every round the sizes add up to n, and the sums to one and the same total.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from unmean import clock
from unmean.arrays import Floats
from unmean.attacks.equations.tallies import Tally
from unmean.attacks.sizes.completion import counts_of
from unmean.attacks.sizes.first_round import Guess, guesses
from unmean.attacks.sizes.frame import Frame
from unmean.attacks.sizes.grid import Grid
from unmean.attacks.sizes.round_means import RoundMeans
from unmean.precision import Precision
from unmean.transcript import Header

MOST_RECORDS = 200_000  # sizes tried when n is not known
_SCALE_BITS = 10
_MOST_SHARED_FACTOR = 6
_MOST_TOTALS = 3  # a client that missed rounds makes for more than one

Solved = dict[RoundMeans, Floats]  # each round's counts


@dataclass(frozen=True, eq=False)
class Sizes:
    tallies: list[Tally]
    unsized: list[tuple[RoundMeans, int]]  # rounds and clusters whose size stays unknown


def tallies_from_means(
    rounds: list[RoundMeans], counted: Sequence[Tally], n: int | None, header: Header
) -> Sizes:
    """One party's. `counted` are its rounds whose sizes are known."""
    given = _as_means(counted)
    frame = Frame.of([*rounds, *given])
    most = min(n or header.n_records or MOST_RECORDS, 10 * MOST_RECORDS)
    grid = stated = Grid.of(frame, header, rounds[0].means.shape[1], most)
    opening = (one.centroids for one in rounds if one.round == 0 and one.source[0] == "centroids")
    starts = {start.tobytes() for some in opening if some is not None for start in some}
    tallies: dict[RoundMeans, Tally] = {}
    unsized: list[tuple[RoundMeans, int]] = []
    known = (
        Guess(round=one, counts=counts, grid=grid, n=None, scaled_by_n=True)
        for one, counts in given.items()
    )
    for _ in range(_MOST_TOTALS if len(frame.features) else 0):
        left = [one for one in rounds if one not in tallies]
        pending = [one for one in left if not one.optional]
        guessed = (
            one for one in guesses(pending, n, grid) if not clock.is_late() and _holds(one, pending)
        )
        guess = next(chain(known, guessed if pending else ()), None)
        if guess is None:
            break
        total = frame.design(guess.round) @ guess.counts
        solved, grid = _extended(guess, total, pending)
        # What may be a start could fit by chance, unless there are equations to spare.
        spare = (one for one in left if one.optional and len(one.means) <= len(frame.features))
        solved = _one_pass(spare, total, solved, grid)
        sure = guess.scaled_by_n
        if not sure:
            solved, loose = _without_loose_sizes(solved)
            solved, sure = _smallest(solved, stated)
            # A start that never moved is empty.
            moved = [(one, j) for one, j in loose if one.means[j].tobytes() not in starts]
            unsized += _may_be_rows(moved, solved, stated.fitted_to(solved), most)
        tallies |= {
            one: one.tally(counts, sure=sure) for one, counts in solved.items() if one not in given
        }
        tallies = _on_one_scale(tallies, frame)
        n = n if len(left) == len(rounds) - len(tallies) else None
    for one in rounds:
        if one not in tallies and not one.optional:
            unsized += [
                (one, j) for j in np.flatnonzero(np.isfinite(one.means).all(axis=1)).tolist()
            ]
    sized = [tallies[one] for one in rounds if one in tallies]
    if _stray_beyond_rounding(sized):
        sized = [replace(one, counts_sure=False) for one in sized]
    return Sizes(sized, unsized)


def _may_be_rows(
    loose: list[tuple[RoundMeans, int]], solved: Solved, shown: Grid, most: int
) -> list[tuple[RoundMeans, int]]:
    """A mean off the grid is of several records, unless too few are left for that."""
    per_round = Counter(one for one, _ in loose)
    return [
        (one, cluster)
        for one, cluster in loose
        if most - solved[one].sum() < 2 * per_round[one] or not shown.excludes(one.means[cluster])
    ]


def _stray_beyond_rounding(tallies: list[Tally]) -> bool:
    """The search leaves room to spare, in which rounded means can fit wrong sizes."""
    rounded = [one for one in tallies if one.mean_rounding]
    for size in {one.counts.sum() for one in rounded}:
        alike = [one for one in rounded if one.counts.sum() == size]
        totals = np.array([one.sums.sum(axis=0) for one in alike])
        errors = np.array([one.error.sum(axis=0) for one in alike])
        if ((totals - errors).max(axis=0) > (totals + errors).min(axis=0)).any():
            return True
    return False


def _on_one_scale(tallies: dict[RoundMeans, Tally], frame: Frame) -> dict[RoundMeans, Tally]:
    """Rounds with the same overall mean are over the same rows. If one seems to have a fraction of
    them, its sizes share a factor."""
    if not tallies:
        return tallies
    totals = {one: frame.design(one) @ tally.counts for one, tally in tallies.items()}
    largest, rescaled = max(totals.values(), key=lambda total: total[0]), dict(tallies)
    for one, total in totals.items():
        factor = largest[0] / total[0] if total[0] else 1.0
        if (
            factor > 1
            and factor.is_integer()
            and frame.fits(one, factor * tallies[one].counts, largest)
        ):
            rescaled[one] = one.tally(factor * tallies[one].counts, sure=tallies[one].counts_sure)
    return rescaled


def sizes_of_parties(
    means: Mapping[str | None, list[RoundMeans]], header: Header
) -> dict[str | None, int]:
    """On a grid each party has at least so many rows; if those make up n, it has just so many."""
    parties = {party: rounds for party, rounds in means.items() if party is not None and rounds}
    if not parties or header.n_records is None or header.step is None:
        return {}
    least: dict[str | None, int] = {}
    # One frame for all, as a party whose rows share a cluster has no spread of its own.
    frame = Frame.of(list(chain(*parties.values())))
    grid = Grid.of(frame, header, len(header.step), min(header.n_records, MOST_RECORDS))
    for party, rounds in parties.items():
        sums = [grid.least_counts(one).sum() for one in rounds[:12]] if grid.n_steps else []
        least[party] = int(np.nanmax([0, *sums]))
    return least if sum(least.values()) == header.n_records else {}


def _as_means(counted: Sequence[Tally]) -> Solved:
    """One round for each of the largest totals."""
    whole = (one for one in counted if (one.counts >= 0).all() and not (one.counts % 1).any())
    by_size = {one.counts.sum(): one for one in whole if one.counts.any()}
    return {
        RoundMeans(
            run=one.run,
            round=one.round,
            party=one.party,
            means=one.sums / np.where(one.counts > 0, one.counts, np.nan)[:, None],
            precision=Precision(
                one.precision.relative, one.mean_rounding + one.roundings * one.precision.absolute
            ),
            centroids=None,
            basis="unknown",
            source=one.source,
        ): one.counts
        for one in (by_size[size] for size in sorted(by_size)[:-_MOST_TOTALS:-1])
    }


def _holds(guess: Guess, rounds: list[RoundMeans]) -> bool:
    """Whether a different round can be solved by the guess's total."""
    own, frame = guess.round, guess.grid.frame
    total = frame.design(own) @ guess.counts
    if not frame.fits(own, guess.counts, total) or (guess.n and total[0] != guess.n):
        return False
    others = [one for one in rounds if not np.array_equal(one.means, own.means, equal_nan=True)]
    others.sort(key=lambda other: (other.run != own.run, abs(other.round - own.round)))
    solutions = (counts_of(one, total, {own: guess.counts}, guess.grid) for one in others[:4])
    return any(counts is not None for counts in solutions) if others else bool(guess.n)


def _extended(guess: Guess, total: Floats, rounds: list[RoundMeans]) -> tuple[Solved, Grid]:
    """Each solved round helps its neighbours, and may show a grid that helps all."""
    solved, grid = {guess.round: guess.counts}, guess.grid
    while True:
        before = len(solved), grid.n_steps
        solved = _one_pass([*rounds, *reversed(rounds)], total, solved, grid)
        done = all(one in solved for one in rounds)
        if not done and grid.n_steps < len(grid.frame.features):
            grid = grid.fitted_to(solved)
        if done or (len(solved), grid.n_steps) <= before:
            return solved, grid


def _one_pass(rounds: Iterable[RoundMeans], total: Floats, solved: Solved, grid: Grid) -> Solved:
    solved = dict(solved)
    for one in rounds:
        if clock.is_late():
            break
        if one not in solved and (counts := counts_of(one, total, solved, grid)) is not None:
            solved[one] = counts
    return solved


def _without_loose_sizes(solved: Solved) -> tuple[Solved, list[tuple[RoundMeans, int]]]:
    """A mean that is the same in every round cancels in every equation, so unless n fixes its size,
    that is unknown. Such clusters then pass for empty."""
    everywhere = set.intersection(*({mean.tobytes() for mean in one.means} for one in solved))
    loose = [
        (one, cluster)
        for one in solved
        for cluster, mean in enumerate(one.means)
        if mean.tobytes() in everywhere and np.isfinite(mean).all()
    ]
    solved = {one: counts.copy() for one, counts in solved.items()}
    for one, cluster in loose:
        solved[one][cluster] = 0
    return solved, loose


def _smallest(solved: Solved, stated: Grid) -> tuple[Solved, bool]:
    """And whether they are sure. A grid that is too coarse, if only for some filled-in values,
    makes all sizes a multiple too large. Sizes may also share a factor, but a small one, which the
    grid then needs in most features."""
    factor = max(1, np.gcd.reduce(np.concatenate(list(solved.values())).astype(np.int64)))
    smallest: Solved = {one: counts / factor for one, counts in solved.items()}
    if factor > 1 and stated.n_steps:
        on_grid = 2 * stated.fitted_to(smallest).domain.declared.sum() >= stated.n_steps
        if not on_grid and factor <= _MOST_SHARED_FACTOR:
            smallest = solved
        elif not on_grid or _free_sizes(solved) * np.log2(factor) < _SCALE_BITS:
            return smallest, False
    return smallest, _factor_is_unlikely(smallest, stated)


def _factor_is_unlikely(solved: Solved, stated: Grid) -> bool:
    """The smallest whole sizes are wrong if the true ones share a factor. Each size that is free
    to be odd halves that chance, and again for each feature on a grid."""
    shown = stated.fitted_to(solved)
    for factor in (2, 5):  # sums of decimals, divided by these, only end a place later
        coarser = stated.fitted_to({one: factor * counts for one, counts in solved.items()})
        if 2 * np.count_nonzero(coarser.domain.step > shown.domain.step) > shown.n_steps:
            return False
    return _free_sizes(solved) * (1 + shown.n_steps) >= _SCALE_BITS


def _free_sizes(solved: Solved) -> int:
    rounds = len({one.means.tobytes() for one in solved})
    sizes = len(set(np.concatenate(list(solved.values()))) - {0})
    return max(sizes - (rounds - 1), sizes // 2)
