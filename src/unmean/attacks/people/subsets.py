"""Subset sums, by meeting in the middle."""

import time
from functools import cache
from math import comb

import numpy as np

from unmean.arrays import Floats, Ints, Mask, spans
from unmean.precision import FLOAT64, NEGLIGIBLE

_MOST_BITS = 28
_MOST_STORED, _MOST_SEARCHED = 2_500_000, 30_000  # half-subsets
_MOST_MATCHES = 100_000


def usable_addends(owners: Ints, addends: Floats, target: float, error: float) -> Mask | None:
    """Which addends occur in some choice, of one an owner, that comes within `error` of the target.
    None if there are too many choices. `owners` is in rising order."""
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    varied = np.minimum.reduceat(addends, firsts) < np.maximum.reduceat(addends, firsts)
    if varied.sum() > _MOST_BITS:
        return None
    spans = list(map(slice, firsts[varied], np.append(firsts[1:], len(owners))[varied]))
    distinct = [np.unique(addends[span], return_inverse=True) for span in spans]
    bits = np.cumsum([np.log2(len(values)) for values, _ in distinct])
    if len(bits) and bits[-1] > _MOST_BITS:
        return None
    middle = int(np.searchsorted(bits, bits[-1] / 2)) if len(bits) else 0
    halves = [values for values, _ in distinct[:middle]], [one for one, _ in distinct[middle:]]
    left, right = map(_all_sums, halves)
    target -= addends[firsts[~varied]].sum()
    error += FLOAT64 * np.abs(addends).sum()
    met = _near(target - left, right, error), _near(target - right, left, error)
    usable = np.full(len(owners), met[0].any())
    picks = [
        pick
        for half, hits in zip(halves, met, strict=True)
        if half
        for pick in np.unravel_index(np.flatnonzero(hits), [len(values) for values in half])
    ]
    for span, (values, inverse), pick in zip(spans, distinct, picks, strict=True):
        usable[span] = np.bincount(pick, minlength=len(values))[inverse] > 0
    return usable


def _all_sums(choices: list[Floats]) -> Floats:
    sums = np.zeros(1)
    for values in choices:
        sums = np.add.outer(sums, values).ravel()
    return sums


def _near(wanted: Floats, offered: Floats, error: float) -> Mask:
    offered = np.append(np.sort(offered), np.inf)
    return offered[np.searchsorted(offered, wanted - error)] <= wanted + error


class Subsets:
    """Which few of some points add up to a given sum."""

    def __init__(self, points: Floats, error: Floats) -> None:
        self._points = points
        self._error = error + NEGLIGIBLE * (1 + np.abs(points).max(axis=0, initial=0))
        self._mix = np.random.default_rng(0).uniform(1, 2, points.shape[1]) / self._error
        self._marks = points @ self._mix
        self._of_all = cache(lambda size: self._sorted(np.arange(len(points)), size))

    def adding_up_to(self, size: int, mean: Floats, deadline: float) -> tuple[Ints, bool]:
        """The (subsets, size) points, and whether all were tried, not only those near the mean."""
        everyone = count = len(self._points)
        few, more = size // 2, size - size // 2
        if everyone < size or time.monotonic() > deadline:
            return np.empty((0, size), dtype=int), False
        if comb(count, more) <= _MOST_STORED and comb(count, few) <= _MOST_SEARCHED:
            halves = self._of_all(few), self._of_all(more)
        else:
            count = max(
                n for n in range(size, min(everyone, 300) + 1) if comb(n, more) <= _MOST_SEARCHED
            )
            distances = np.linalg.norm(self._points - mean, axis=1)
            near = np.sort(np.argsort(distances, kind="stable")[:count])
            smaller = self._sorted(near, few)
            halves = smaller, smaller if few == more else self._sorted(near, more)
        (lefts, left_marks), (rights, right_marks) = halves
        wanted, slack = size * mean @ self._mix - left_marks, self._error @ self._mix
        first = np.searchsorted(right_marks, wanted - slack, "left")
        hits = np.searchsorted(right_marks, wanted + slack, "right") - first
        if hits.sum() > _MOST_MATCHES:
            return np.empty((0, size), dtype=int), False
        left, right = spans(first, hits)
        found = np.hstack([lefts[left], rights[right]])[lefts[left, -1] < rights[right, 0]]
        fits = (np.abs(self._points[found].sum(axis=1) - size * mean) <= self._error).all(axis=1)
        return found[fits], count == everyone

    def _sorted(self, among: Ints, size: int) -> tuple[Ints, Floats]:
        """All subsets of that size, by their marks."""
        own = marks = self._marks[among]
        columns: list[Ints] = [np.arange(len(among))]
        for _ in range(size - 1):
            grown, added = spans(columns[-1] + 1, len(among) - 1 - columns[-1])
            columns = [*(column[grown] for column in columns), added]
            marks = marks[grown] + own[added]
        order = np.argsort(marks)
        return np.array([among[column[order]] for column in columns]).T, marks[order]
