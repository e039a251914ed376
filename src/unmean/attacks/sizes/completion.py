"""One round's sizes, once the total that all rounds share is known."""

from collections.abc import Mapping
from itertools import combinations_with_replacement, islice

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.sizes.frame import Frame
from unmean.attacks.sizes.grid import Grid
from unmean.attacks.sizes.round_means import RoundMeans
from unmean.precision import SOLVER_ROUNDOFF

_MOST_MULTIPLES = 20_000


def counts_of(
    one: RoundMeans, total: Floats, solved: Mapping[RoundMeans, Floats], grid: Grid
) -> Floats | None:
    """By linear algebra, with as much else taken as known as that needs."""
    frame = grid.frame
    absent = np.where(np.isnan(one.means).any(axis=1), 0, np.nan)
    if (counts := _completed(one, absent, total, frame)) is not None:
        return counts
    nearby = {
        mean.tobytes(): count
        for other, counts in solved.items()
        if other.run == one.run and abs(other.round - one.round) <= 2
        for mean, count in zip(other.means, counts, strict=True)
    }
    unchanged = np.array([nearby.get(mean.tobytes(), np.nan) for mean in one.means])
    least = grid.least_counts(one)
    for known in (
        unchanged,
        np.where(one.maybe_empty, 0, unchanged),
        np.where(least == 0, 0, unchanged),
    ):
        if (counts := _completed(one, np.fmin(known, absent), total, frame)) is not None:
            return counts
    return _multiples(one, least, total, frame)


def _completed(one: RoundMeans, known: Floats, total: Floats, frame: Frame) -> Floats | None:
    """`known` with its NaNs solved for."""
    design, free, counts = frame.design(one), np.isnan(known), np.nan_to_num(known)
    if free.sum() > len(design):
        return None
    if free.any():
        weights = np.append(np.abs(design).max(), np.ones(len(design) - 1))[:, None]
        inverse = np.linalg.pinv(design[:, free] * weights, rcond=SOLVER_ROUNDOFF) * weights.T
        blur = np.linalg.norm(inverse[:, 1:], axis=1) * total[0]
        if blur.max() > 1 or np.linalg.matrix_rank(design[:, free] * weights) < free.sum():
            return None
        counts[free] = np.round(inverse @ (total - design @ counts))
    return counts if frame.fits(one, counts, total) else None


def _multiples(one: RoundMeans, least: Floats, total: Floats, frame: Frame) -> Floats | None:
    """Each count is a multiple of its mean's denominator; try the smallest multiples."""
    base = np.where(one.maybe_empty, 0, least)
    spare = total[0] - base.sum()
    usable = np.flatnonzero(least)
    if np.isnan(least).any() or spare < 0 or not usable.size:
        return None
    tried, matches = 0, []
    for extra in range(int(spare // least[usable].min()) + 1):
        picks = list(islice(combinations_with_replacement(usable, extra), _MOST_MULTIPLES))
        chosen = np.array(picks, dtype=int).reshape(len(picks), extra)
        for pick in chosen[least[chosen].sum(axis=1) == spare]:
            counts = base + np.bincount(pick, minlength=len(least)) * least
            if frame.fits(one, counts, total):
                matches.append(counts)
        tried += len(picks)
        if tried >= _MOST_MULTIPLES or len(matches) > 1:
            break
    return matches[0] if len(matches) == 1 else None
