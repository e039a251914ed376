"""The main question that a private client answers (docs/defences.md has the proof).

Each row adds a vector of bounded length to one cluster's line. It is made of whole numbers, so the
bound holds exactly, whatever the question and the rows are.
"""

import math
from dataclasses import dataclass

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.precision import SAME
from unmean.protocols.nearest import nearest

UNIT = 2**24  # the longest offset, in fixed point
COUNT_UNIT, SQUARE_UNIT = UNIT * 5 // 16, UNIT // 4
SENSITIVITY = math.isqrt(UNIT**2 + COUNT_UNIT**2 + SQUARE_UNIT**2) + 1.0
_REACH = 2  # radii, at which a distance is cut off before it is squared
_CHUNK = 50_000


@dataclass(frozen=True, eq=False)
class Step:
    centroids: Floats  # (k, d)
    radii: Floats  # (k,)


@dataclass(frozen=True, eq=False)
class Answer:
    """Of the rows nearest to each centroid."""

    counts: Floats
    offsets: Floats  # from the centroid, each shortened to the radius, added up
    squares: Floats  # squared distances, each cut off at twice the radius, added up

    def __add__(self, other: "Answer") -> "Answer":
        return Answer(
            self.counts + other.counts, self.offsets + other.offsets, self.squares + other.squares
        )

    def sums(self, centroids: Floats) -> Floats:
        return self.offsets + self.counts[:, None] * centroids


def encode(points: Floats, step: Step) -> Ints:
    """The exact (k, 2 + d) answer, in fixed point."""
    lines = np.zeros((len(step.radii), 2 + points.shape[1]), dtype=np.int64)
    for start in range(0, len(points), _CHUNK):
        some = points[start : start + _CHUNK]
        labels, _ = nearest(some, step.centroids)
        offsets = (some - step.centroids[labels]) / step.radii[labels, None]
        lengths = np.sqrt(np.einsum("ij,ij->i", offsets, offsets)) * (1 + SAME)
        vectors = np.empty((len(some), lines.shape[1]), dtype=np.int64)  # which cuts toward zero
        vectors[:, 0] = COUNT_UNIT
        vectors[:, 1] = SQUARE_UNIT * (2 * np.minimum(lengths / _REACH, 1) ** 2 - 1)
        vectors[:, 2:] = offsets * (UNIT / np.maximum(lengths, 1))[:, None]
        for cluster in np.flatnonzero(np.bincount(labels)):
            lines[cluster] += vectors[labels == cluster].sum(axis=0)
    return lines


def decode(lines: Ints | Floats, step: Step) -> Answer:
    counts = lines[:, 0] / COUNT_UNIT
    squares = (lines[:, 1] / SQUARE_UNIT + counts) / 2 * (_REACH * step.radii) ** 2
    return Answer(counts, lines[:, 2:] * (step.radii[:, None] / UNIT), squares)


def deviations(multiplier: float, radii: Floats) -> Answer:
    """Of each number of an answer whose noise is `multiplier` times the sensitivity. That of the
    squares leaves out what they share with the counts."""
    scale = multiplier * SENSITIVITY
    squares = scale / SQUARE_UNIT / 2 * (_REACH * radii) ** 2
    return Answer(np.full(len(radii), scale / COUNT_UNIT), scale / UNIT * radii[:, None], squares)
