"""Means give sizes only up to a common factor. Whether that is 1."""

import numpy as np

from unmean.attacks.sizes.grid import Grid
from unmean.attacks.sizes.round_means import Solved

_SCALE_BITS = 8
_MOST_SHARED_FACTOR = 6


def smallest(solved: Solved, stated: Grid) -> tuple[Solved, bool]:
    """And whether they are sure. A grid that is too coarse, if only for some filled-in values,
    makes all sizes a multiple too large. Sizes may also share a factor, but a small one, which the
    grid then needs in most features."""
    factor = max(1, np.gcd.reduce(np.concatenate(list(solved.values())).astype(np.int64)))
    least: Solved = {one: counts / factor for one, counts in solved.items()}
    free = _free_sizes(solved)
    if factor > 1 and stated.n_steps:
        on_grid = 2 * stated.fitted_to(least).domain.declared.sum() >= stated.n_steps
        if not on_grid and factor <= _MOST_SHARED_FACTOR:
            least = solved
        elif not on_grid or free * np.log2(factor) < _SCALE_BITS:
            return least, False
    return least, factor_is_unlikely(least, free, stated)


def factor_is_unlikely(solved: Solved, free: int, stated: Grid) -> bool:
    """The smallest whole sizes are wrong if the true ones share a factor. Each size that is `free`
    to be odd halves that chance, and again for each feature on a grid."""
    shown = stated.fitted_to(solved)
    declared = shown.domain.declared.sum()
    for factor in (2, 3, 5):
        larger = stated.fitted_to({one: factor * counts for one, counts in solved.items()}).domain
        # Sums of decimals, divided by 2 or 5, only end a place later.
        coarser = np.count_nonzero(larger.step > shown.domain.step)
        if larger.declared.sum() > declared or 2 * coarser > shown.n_steps:
            return False
    # A grid that the means show by themselves, as rounded ones do, says nothing of their sizes.
    bare = stated.fitted_to({one: np.sign(counts) for one, counts in solved.items()})
    telling = np.isfinite(shown.domain.step) & (bare.domain.step != shown.domain.step)
    # One that is only shown may be finer than the values, as 1 is for -1 and 1.
    return bool(free * max(1 + declared, telling.sum()) >= _SCALE_BITS)


def _free_sizes(solved: Solved) -> int:
    rounds = len({one.means.tobytes() for one in solved})
    sizes = len(set(np.concatenate(list(solved.values()))) - {0})
    return max(sizes - (rounds - 1), sizes // 2)
