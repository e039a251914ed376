"""The server's side of private k-means: grow the centroids by splitting, merge them, and polish.

It sees noisy answers only, so nothing here bears on privacy.
"""

from dataclasses import dataclass

import numpy as np

from unmean.arrays import Floats
from unmean.precision import NEGLIGIBLE, SAME
from unmean.privacy.ends import Ends, Shapes
from unmean.privacy.step import Answer, Step, deviations
from unmean.privacy.summary import Summary

MOST_PER_CLUSTER = 4  # centroids grown for each one that is asked for
MOST_STEPS = 40
_FEWEST_GROWN = 16  # where the budget allows, so that the summary serves a larger k too
_POLISHING_STEPS = 2
_MOST_SURPLUS = 5
_SPREAD_DOUBT = 0.15  # variance of a cluster's spread, over what was expected of it
_WIDEST_RADIUS = 4  # times a cluster's spread


@dataclass(frozen=True)
class Constants:
    """One set for all tables, chosen by `benchmarks/tune_private.py`."""

    first_share: float = 0.082  # of the budget, for the overall mean
    first_radius: float = 0.48  # of half the range's diagonal
    rows_needed: float = 4.4  # for a centroid, in units of the noise on one whole-budget sum
    steps_to_double: float = 0.59
    extra_steps: float = 1.9
    steps_by_surplus: float = 1.1  # for each doubling of the centroids that could be afforded
    share_by_size: float = 0.81  # a step's share grows with this power of its centroids
    polish_share: float = 3.1  # of a polishing step, to a growing one
    radius: float = 0.65  # of a cluster's spread, where signal and noise are equal
    radius_by_signal: float = 0.26  # and it grows with this power of their ratio
    stride: float = 0.66  # makes up for what clipping takes from a move
    shrinkage: float = 0.73
    feature_trust: float = 0.27  # that features which have moved will move again
    along_centroids: float = 0.89  # weight of the known directions in a split, to a random one
    split_width: float = 0.25  # of the spread along one feature
    split_gain: float = 0.59  # of a random direction, to a yes/no feature's, in d = 1
    least_count: float = 0.1  # of a centroid that is kept, in units of the noise on a count


def most_grown(k: int) -> int:
    return max(MOST_PER_CLUSTER * k, _FEWEST_GROWN)


class Growth:
    """Ask `step` at the cost of `share` of the budget, and `learn` the answer, until it is None."""

    def __init__(
        self,
        half_range: Floats,
        k: int,
        multiplier: float,
        ends: Ends,
        rng: np.random.Generator,
        constants: Constants | None = None,
    ) -> None:
        """Rows lie within `half_range` of the origin. `multiplier` is the noise, over the
        sensitivity, of all clients together on one step that took the whole budget."""
        self._half_range, self._k, self._multiplier, self._rng = half_range, k, multiplier, rng
        self._constants = constants = constants or Constants()
        self._ends, self._shapes = ends, Shapes(np.zeros_like(half_range), np.ones_like(half_range))
        self._width = width = len(half_range)
        self._diagonal = float(np.linalg.norm(half_range)) or 1.0
        self._centroids: Floats = np.zeros((1, width))
        self._counts: Floats = np.ones(1)
        self._squares = np.array([(constants.first_radius * self._diagonal) ** 2])  # a row
        self._sizes: list[tuple[float, float]] = []  # each estimate of n, with its weight
        self._motion, self._motion_noise = np.zeros(width), 0.0
        self._plan: list[tuple[int, float]] = []  # centroids and share, of the steps to come
        self._finest: Summary | None = None
        self.share = constants.first_share
        self.step: Step | None = Step(self._centroids, np.sqrt(self._squares))

    @property
    def n_records(self) -> float:
        sizes, weights = zip(*self._sizes, strict=True)
        return max(float(np.average(sizes, weights=weights)), 1.0)

    @property
    def summary(self) -> Summary:
        """The most centroids that were measured."""
        return self._finest or self._latest

    def result(self, k: int) -> Summary:
        return (self._latest if k == self._k else self.summary).in_clusters(k)

    @property
    def _latest(self) -> Summary:
        spreads = np.sqrt(np.outer(self._squares, self._feature_weights) / self._width)
        sizes = self._counts * self.n_records / self._counts.sum()
        return Summary(self._centroids, sizes, spreads, self._half_range)

    def learn(self, answer: Answer) -> None:
        assert self.step is not None
        noise = deviations(self._multiplier / np.sqrt(self.share), self.step.radii)
        first = not self._sizes
        self._sizes.append((answer.counts.sum(), self.share / len(answer.counts)))
        self._move(answer, noise, self.step.radii, first)
        if first:
            self._plan = self._planned()
            means = self._mean / np.where(self._half_range > 0, self._half_range, 1)
            self._shapes = self._ends.shapes(self.n_records, means)
        if not self._plan:
            self.step = None
            return
        size, self.share = self._plan.pop(0)
        if len(self._centroids) > size:
            self._merge(size)
        while len(self._centroids) < size:
            self._split()
        self.step = Step(self._centroids, self._radii())

    def _planned(self) -> list[tuple[int, float]]:
        constants, k = self._constants, self._k
        noise = self._multiplier * np.sqrt(self._width + 2)
        affordable = self.n_records / (constants.rows_needed * noise)
        most = max(1.0, min(affordable, most_grown(k)))
        surplus = min(np.log2(max(1, affordable / k)), _MOST_SURPLUS)
        steps = constants.steps_to_double * np.log2(most) + constants.steps_by_surplus * surplus
        steps = round(steps + constants.extra_steps)
        steps = min(max(1, steps), MOST_STEPS - 1 - _POLISHING_STEPS)
        grown = np.ceil(most ** (np.arange(1, steps + 1) / steps) - 0.25)
        sizes = np.append(grown, [min(k, grown[-1])] * _POLISHING_STEPS)
        shares = sizes**constants.share_by_size
        shares[steps:] *= constants.polish_share
        shares *= (1 - constants.first_share) / shares.sum()
        return list(zip(sizes.astype(int).tolist(), shares.tolist(), strict=True))

    def _move(self, answer: Answer, noise: Answer, radii: Floats, first: bool) -> None:
        constants, n = self._constants, self.n_records
        counts = self._likely_counts(answer.counts, noise.counts[0], first)
        squares = self._likely_squares(answer, noise, counts, radii)
        stride = np.maximum(1, constants.stride * np.sqrt(squares) / radii) / counts
        moves: Floats = answer.offsets * stride[:, None]
        blur = noise.offsets[:, 0] * stride
        if not first:
            # All rows together have not moved, so what their mean seems to have is noise.
            weights = counts / counts.sum()
            drift = weights @ (self._centroids + moves) - self._mean
            variance = (weights * blur) @ (weights * blur)
            doubt = min(1, self._width * variance / (drift @ drift + NEGLIGIBLE))
            moves -= doubt * np.outer(weights * blur**2 / variance, drift)
            self._motion += (moves**2 / blur[:, None] ** 2).sum(axis=0) - len(moves)
            self._motion_noise += len(moves)
        moves = self._shrunk(moves, blur)
        moved = np.clip(self._centroids + moves, -self._half_range, self._half_range)
        squares = np.maximum(squares - (moves**2).sum(axis=1), squares / 4)
        self._mean: Floats = counts @ moved / counts.sum()
        kept = answer.counts > min(constants.least_count * noise.counts[0], n / 4 / len(counts))
        kept[answer.counts.argmax()] = True
        self._centroids, self._counts, self._squares = moved[kept], counts[kept], squares[kept]

    def _likely_counts(self, counts: Floats, noise: float, first: bool) -> Floats:
        """Drawn toward what was expected, as far as noise explains the difference."""
        if first:
            return np.maximum(counts, noise)
        expected = self._counts * self.n_records / self._counts.sum()
        surprise = counts - expected
        surprise -= surprise.mean()
        variance = np.maximum((expected / 3) ** 2, surprise**2 - 2 * noise**2)
        likely = expected + surprise * variance / (variance + noise**2)
        return np.maximum(likely, max(noise / 2, NEGLIGIBLE))

    def _likely_squares(
        self, answer: Answer, noise: Answer, counts: Floats, radii: Floats
    ) -> Floats:
        """Each cluster's mean squared distance: first all together, and then each apart."""
        excess = answer.squares - (answer.counts - counts) * 2 * radii**2
        ratios, blur = (part / counts / self._squares for part in (excess, noise.squares))
        weights = np.append(1 / blur**2, 1 / _SPREAD_DOUBT)
        common = np.average(np.append(ratios, 1), weights=weights)
        ratios = common + (ratios - common) * _SPREAD_DOUBT / (_SPREAD_DOUBT + blur**2)
        squares = self._squares * np.maximum(ratios, np.minimum(blur, 0.5))
        return np.clip(squares, SAME * self._diagonal**2, 4 * self._diagonal**2)

    @property
    def _feature_weights(self) -> Floats:
        """How much each feature varies, to a mean of 1: by what it fills of the room that the
        range leaves it, and by how far it has moved."""
        room = np.maximum(self._half_range**2 - self._mean**2, self._half_range**2 / 10)
        room *= self._shapes.fills
        room = room / (room.mean() or 1) + NEGLIGIBLE
        motion = np.maximum(self._motion, 0)
        prior = np.sqrt(2 * self._motion_noise + 1) + motion.mean()
        weights = self._constants.feature_trust * motion + prior * room
        return weights / weights.mean()

    def _shrunk(self, moves: Floats, blur: Floats) -> Floats:
        """James and Stein: a move is followed as far as it stands out from its noise. Once the
        centroids have settled, that averages the steps."""
        weights = self._feature_weights if len(self._sizes) > 1 else np.ones(self._width)
        noise = blur[:, None] ** 2
        seen = (moves**2 @ weights)[:, None] / self._width
        signal = np.maximum(seen - self._constants.shrinkage * noise, noise / self._width**0.5)
        signal = signal * weights / np.mean(weights**2)
        return moves * signal / (signal + noise)

    def _split(self) -> None:
        """End from end of a yes/no feature, where that gains more than a guessed direction."""
        # Such a split of a number is a waste, and under much noise any might be yes/no.
        yes_no = np.where(self._shapes.yes_no > 1 / 2, self._shapes.yes_no, 0)
        variances = np.maximum(self._half_range**2 - self._centroids**2, 0) * yes_no
        variances = np.minimum(variances, self._squares[:, None])
        gains = self._counts[:, None] * variances
        rest = self._counts * np.maximum(self._squares - variances.sum(axis=1), self._squares / 4)
        if gains.max() <= self._constants.split_gain * rest.max() / np.sqrt(self._width):
            self._split_along_a_guess()
            return
        which, feature = divmod(int(gains.argmax()), self._width)
        end, squares = self._half_range[feature], self._squares[which]
        self._squares[which] = max(squares - variances[which, feature], squares / 4)
        self._part(which, (1 + self._centroids[which, feature] / end) / 2)
        self._centroids[[which, -1], feature] = -end, end

    def _part(self, which: int, share: float) -> None:
        """A new last centroid at the same place, with that share of the rows."""
        self._centroids = np.vstack([self._centroids, self._centroids[which]])
        self._squares = np.append(self._squares, self._squares[which])
        self._counts = np.append(self._counts, share * self._counts[which])
        self._counts[which] *= 1 - share

    def _split_along_a_guess(self) -> None:
        """The centroid with the most cost, along a direction in which others differ."""
        constants, centroids = self._constants, self._centroids
        worst = int((self._counts * self._squares).argmax())
        # A skewed feature has its tail toward the middle of its range.
        known = centroids - self._mean if len(centroids) > 1 else centroids
        parts = (
            self._rng.standard_normal(self._width) * self._feature_weights,
            self._rng.standard_normal(len(known)) * np.sqrt(self._counts) @ known,
        )
        random, along = (part / (np.linalg.norm(part) or 1) for part in parts)
        direction = random + constants.along_centroids * along
        reach = constants.split_width * np.sqrt(self._squares[worst] / self._width)
        shift = reach * direction / (np.linalg.norm(direction) or 1)
        self._part(worst, 1 / 2)
        self._centroids[[worst, -1]] += np.outer([-1, 1], shift)

    def _merge(self, size: int) -> None:
        self._finest = self._latest
        merged = self._finest.in_clusters(size)
        self._centroids, self._counts = merged.points, merged.weights
        self._squares = (merged.spreads**2).sum(axis=1)

    def _radii(self) -> Floats:
        """Clipping costs less than noise does, until the rows are many."""
        constants = self._constants
        noise = self._multiplier * np.sqrt(self._width / self.share)
        factors = constants.radius * (self._counts / noise) ** constants.radius_by_signal
        return np.sqrt(self._squares) * np.clip(factors, constants.radius, _WIDEST_RADIUS)
