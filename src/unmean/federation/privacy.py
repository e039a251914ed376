"""Differentially private Lloyd. OpenDP draws the noise and does the accounting.

Neighbouring tables differ by one added or removed row. A row adds 1 to one count and an offset of
bounded length to one sum, both in fixed point, so the sensitivity holds exactly.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.errors import import_extra
from unmean.federation.defences import Privacy

DELTA = 1e-6
ROUNDS = 5  # fixed beforehand: stopping on convergence would itself tell about the data
_UNIT = 2**24  # the longest offset, in fixed point
_RADIUS_SHARE = 0.8  # FastLloyd's alpha
_START_DRAWS = 200


def _opendp() -> Any:
    library = import_extra("opendp.prelude", "dp")
    library.enable_features("contrib")
    return library


def _gaussian(scale: float) -> Any:
    dp = _opendp()
    integers = dp.vector_domain(dp.atom_domain(T="i64"))
    return dp.m.make_gaussian(integers, dp.l2_distance(T=float), scale)


def spent_epsilon(multiplier: float, releases: int) -> float:
    """Epsilon at DELTA for so many releases with noise of `multiplier` times the sensitivity."""
    dp = _opendp()
    composed = dp.c.make_composition([_gaussian(multiplier)] * releases)
    return dp.c.make_zCDP_to_approxDP(composed).map(1.0).epsilon(DELTA)


@cache
def noise_multiplier(epsilon: float, releases: int) -> float:
    """The least noise, over the sensitivity, at which all releases together stay within epsilon."""
    # The textbook conversion from zCDP is safe; OpenDP's is tighter, so search below it.
    log_odds = math.log(1 / DELTA)
    rho = (math.sqrt(log_odds + epsilon) - math.sqrt(log_odds)) ** 2
    enough = 1.001 / math.sqrt(2 * rho)
    if epsilon > 100:  # there the two agree to a few per cent, and OpenDP's overflows
        return enough * math.sqrt(releases)
    too_little = enough / 4
    for _ in range(20):
        middle = (enough + too_little) / 2
        enough, too_little = (
            (middle, too_little) if spent_epsilon(middle, 1) <= epsilon else (enough, middle)
        )
    multiplier = enough * math.sqrt(releases)
    while spent_epsilon(multiplier, releases) > epsilon:
        multiplier *= 1.0001
    return multiplier


@dataclass(frozen=True, eq=False)
class Mechanism:
    privacy: Privacy
    lower: Floats  # the range that records are clipped to, in the units sent
    upper: Floats
    releases: int  # rounds, over all restarts and values of k

    def radius(self, k: int, number: int) -> float:
        """The longest offset that counts in round `number`."""
        half_diagonal = float(np.linalg.norm(self.upper - self.lower)) / 2 or 1.0
        if not self.privacy.radius_bounded or number == 0:
            return half_diagonal
        return _RADIUS_SHARE * half_diagonal / k ** (1 / len(self.lower))

    def origins(self, centroids: Floats) -> Floats:
        """What offsets are measured from: the last centroid, or the middle of the range."""
        middle = (self.lower + self.upper) / 2
        return (
            centroids if self.privacy.radius_bounded else np.broadcast_to(middle, centroids.shape)
        )

    @property
    def _count_unit(self) -> int:
        """Gives counts the share of the budget that makes a centroid's error least."""
        return int(_UNIT / (4 * len(self.lower)) ** 0.25)

    def encode(
        self, points: Floats, weights: Floats | None, labels: Ints, centroids: Floats, number: int
    ) -> Ints:
        """One client's exact (k, 1 + d) counts and offset sums, in fixed point."""
        offsets = (points - self.origins(centroids)[labels]) / self.radius(len(centroids), number)
        lengths = np.linalg.norm(offsets, axis=1) * (1 + 1e-9)
        within = (lengths <= 1) | (not self.privacy.radius_bounded)  # FastLloyd drops far rows
        shrunk = np.trunc(offsets * (_UNIT / np.maximum(lengths, 1))[:, None])
        rows = np.column_stack([np.full(len(points), self._count_unit), shrunk]).astype(np.int64)
        rows *= (within if weights is None else within * weights).astype(np.int64)[:, None]
        return np.array([rows[labels == cluster].sum(axis=0) for cluster in range(len(centroids))])

    def add_noise(self, encoded: Ints) -> Ints:
        sensitivity = math.hypot(_UNIT, self._count_unit)
        measure = _gaussian(noise_multiplier(self.privacy.epsilon, self.releases) * sensitivity)
        return np.reshape(measure(encoded.flatten()), encoded.shape)

    def decode(self, encoded: Ints, centroids: Floats, number: int) -> tuple[Floats, Floats]:
        counts = encoded[:, 0] / self._count_unit
        offsets = encoded[:, 1:] * (self.radius(len(centroids), number) / _UNIT)
        return counts, offsets + counts[:, None] * self.origins(centroids)

    def next_centroids(
        self, centroids: Floats, counts: Floats, sums: Floats, number: int
    ) -> Floats:
        moves = (sums - counts[:, None] * centroids) / np.maximum(counts, 1)[:, None]
        moves[counts < 0.5] = 0
        if not self.privacy.radius_bounded:
            return np.clip(centroids + moves, self.lower, self.upper)
        reach = np.linalg.norm(moves, axis=1, keepdims=True) / self.radius(len(centroids), number)
        moved = centroids + moves / np.maximum(reach, 1)
        folded = np.where(
            moved > self.upper, 2 * self.upper - moved, np.maximum(moved, 2 * self.lower - moved)
        )
        return np.clip(folded, self.lower, self.upper)

    def spread_start(self, k: int, rng: np.random.Generator) -> Floats:
        """Of many uniform starts, the one whose centroids keep farthest from each other and from
        the edges. With so few rounds a good start matters, and this one costs no budget."""
        span = self.upper - self.lower
        draws = rng.random((min(_START_DRAWS, 1 + 10**7 // (k * k * len(span))), k, len(span)))
        apart = np.linalg.norm(draws[:, :, None] - draws[:, None], axis=3) + 9 * np.eye(k) * len(
            span
        )
        from_edge = np.linalg.norm(np.minimum(draws, 1 - draws), axis=2)
        room = np.minimum(apart.min(axis=2) / 2, from_edge).min(axis=1)
        return self.lower + span * draws[room.argmax()]
