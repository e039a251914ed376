"""Leaks short of an exact record: near copies, and values that a whole group shares."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.scoring.ceiling import Exposure

_CHUNK_CELLS = 1 << 22
_NEAR = 2 / 3  # the mean of three or four equidistant rows lies just within this
_ROWS_ALWAYS = 2000
_SIGNIFICANCE = 0.01


class NearCopies(NamedTuple):
    """Of `rows` members and as many rows that took no part, how many have a near copy among the
    attack's output: a point within 2/3 of the distance to the row's nearest neighbour."""

    members: int
    control: int
    rows: int

    @property
    def above_control(self) -> bool:
        """A one-sided sign test at 1%: by luck, a copy is as likely of a member as of a control."""
        total = self.members + self.control
        return (
            sum(math.comb(total, hits) for hits in range(self.members, total + 1)) / 2**total
            < _SIGNIFICANCE
        )

    def __str__(self) -> str:
        return f"{self.members / self.rows:.1%} (control {self.control / self.rows:.1%})"


def pooled(counts: Sequence[NearCopies]) -> NearCopies | None:
    return NearCopies(*map(sum, zip(*counts, strict=True))) if counts else None


def near_copies(points: Floats, values: Floats, span: Floats, member: Mask) -> NearCopies:
    """`values` holds the members and the control rows. Features are scaled by their range."""
    centre = values.mean(axis=0)
    rows, points = (values - centre) / span, (points - centre) / span
    if not len(points):
        return NearCopies(0, 0, int(member.sum()))
    closest = _distances(rows, points, distinct=False)
    # In a large table only the rows nearest to a point are worth a search for their neighbour.
    reached = np.argsort(closest, kind="stable")[: _ROWS_ALWAYS + 4 * len(points)]
    copied = reached[closest[reached] < _NEAR * _distances(rows[reached], rows, distinct=True)]
    return NearCopies(int(member[copied].sum()), int((~member[copied]).sum()), int(member.sum()))


def _distances(points: Floats, others: Floats, distinct: bool) -> Floats:
    """From each point to the nearest of `others`, or to the nearest that differs from it."""
    lengths = (others**2).sum(axis=1)
    distances = np.zeros(len(points))
    step = max(1, _CHUNK_CELLS // len(others))
    for start in range(0, len(points), step):
        chunk = points[start : start + step]
        squared = (chunk**2).sum(axis=1)[:, None] + lengths - 2 * chunk @ others.T
        if distinct:
            squared[squared <= 1e-12 * lengths.max()] = np.inf
        distances[start : start + step] = np.sqrt(np.maximum(squared.min(axis=1), 0))
    return distances


def shared_values(exposure: Exposure, values: Floats, harmless: Mapping[int, float]) -> int:
    """Rows whose uncommon value in a sensitive column is determined: their own, or that of a
    group in which everybody has it."""
    sensitive, allowed = values[:, list(harmless)], list(harmless.values())
    told = int((sensitive[exposure.rows] != allowed).any(axis=1).sum())
    for group in exposure.groups:
        shared = (sensitive[group] == sensitive[group[0]]).all(axis=0)
        told += len(group) * bool((shared & (sensitive[group[0]] != allowed)).any())
    return told
