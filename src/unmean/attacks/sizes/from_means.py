"""Cluster sizes from centroids alone, after which sums are sizes times means.

Two facts give the sizes away. On a grid, size times mean is a grid point in every feature. And in
every round the sizes add up to n, and the sums to one and the same total.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from unmean import clock
from unmean.arrays import Floats
from unmean.attacks.equations.tallies import Tally
from unmean.attacks.sizes.completion import counts_of
from unmean.attacks.sizes.factor import smallest
from unmean.attacks.sizes.first_round import Guess, guesses
from unmean.attacks.sizes.frame import Frame
from unmean.attacks.sizes.grid import Grid
from unmean.attacks.sizes.round_means import RoundMeans, Solved
from unmean.attacks.sizes.sized import Clusters, Sizes, may_be_rows, without_starts
from unmean.precision import Precision
from unmean.transcript import Header

_MOST_TOTALS = 3  # a client that missed rounds makes for more than one


def tallies_from_means(
    rounds: list[RoundMeans], counted: Sequence[Tally], n: int | None, header: Header
) -> Sizes:
    """One party's. `counted` are its rounds whose sizes are known."""
    given = _as_means(counted)
    frame = Frame.of([*rounds, *given])
    grid = stated = Grid.of(frame, header, rounds[0].means.shape[1], n)
    tallies: dict[RoundMeans, Tally] = {}
    unsized: Clusters = []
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
            solved, sure = smallest(solved, stated)
            unsized += may_be_rows(without_starts(loose, rounds), solved, stated)
        tallies |= {
            one: one.tally(counts, sure=sure) for one, counts in solved.items() if one not in given
        }
        tallies = _on_one_scale(tallies, frame)
        n = n if len(left) == len(rounds) - len(tallies) else None
    return Sizes.of(rounds, tallies, unsized)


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


def _without_loose_sizes(solved: Solved) -> tuple[Solved, Clusters]:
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
