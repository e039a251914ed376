"""A rough picture of how the records are spread, drawn from the transcript alone.

It only steers the search and weighs candidates; no value or proof depends on it.
"""

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.attacks.equations.system import System
from unmean.limits import MAX_MAGNITUDE
from unmean.precision import FLOAT64

_SKETCH_WIDTH = 192
_FINE_SKETCH_WIDTH = 1024  # for a second search: slower, but it tells longer vectors apart
_SAMPLE_POINTS = (300, 1500)  # fewest and most
_SAMPLE_POINTS_PER_RECORD = 8
_SWAMPED = 100  # a feature's deviation, in usual offsets of a record
_SOFTNESS = 0.15  # the width of a blurred boundary, as a share of the typical distance to one


class Spread:
    """A metric in which one record has a length near 1, and sample points.

    Sample points are drawn around the clusters' means. The share of them in a region estimates
    how many real records to expect there.
    """

    def __init__(self, system: System, draw: int = 0) -> None:
        rng = np.random.default_rng(draw)
        cells, filled = system.cells, system.counts > 0
        means = system.usual_means[filled] - cells.centre
        movers = _mover_offsets(system)
        deviation = np.maximum(np.sqrt((movers**2).mean(axis=0)), np.abs(movers).max(axis=0) / 4)
        blur = system.errors.of(np.array([system.size]))[0]
        # Exact numbers can afford to take all round-off for a constant; coarse ones cannot.
        exact = (
            system.errors.roundoff_only.all() and system.tallies[0].precision.relative == FLOAT64
        )
        floor = 2 * blur * (1 / system.size + (1 if exact else 0))
        self.varying = np.maximum(deviation, np.ptp(means, axis=0)) > floor + 1 / MAX_MAGNITUDE
        self.deviation = np.where(
            self.varying, np.maximum(deviation, means.std(axis=0) / 10), np.inf
        )
        self.deviation[self.deviation == 0] = np.inf
        self.samples = len(movers)
        # An outlier in a large cluster can set the scale, beside which any candidate looks usual.
        usual = np.quantile(np.abs(movers).max(axis=1), 0.25)
        self.is_swamped = bool(
            self.deviation[np.isfinite(self.deviation)].max(initial=0) > _SWAMPED * usual
        )
        # Where one feature decides the clusters, boundaries are parallel, and few cross both ways.
        lengths = (movers**2).sum(axis=0) + means.var(axis=0) * len(movers)
        self.flatness = float(lengths.max() / (lengths.sum() or 1))
        self.metric = self._metric(
            means, movers, _FINE_SKETCH_WIDTH if draw else _SKETCH_WIDTH, rng
        )
        self.embedded_means = (system.usual_means - cells.centre) @ self.metric
        self.embedded_sums = (system.means - cells.centre) @ self.metric * system.counts[:, None]
        self.range_of_means = system.means.min(axis=0), system.means.max(axis=0)

        count = int(np.clip(_SAMPLE_POINTS_PER_RECORD * system.size, *_SAMPLE_POINTS))
        if len(cells.centre) > _SKETCH_WIDTH:
            count = _SAMPLE_POINTS[0]  # in many dimensions, length tells more than place does
        self._system, self._rng = system, rng
        some = movers[rng.permutation(len(movers))[:_SKETCH_WIDTH]]
        self._root = np.linalg.qr(some, mode="r") / np.sqrt(len(some))  # of their covariance
        self._trust = len(some) / (len(some) + 8)
        self._own_deviation = np.where(self.varying, deviation, 0)
        samples = self.points(count)
        distances = np.sqrt(cells.squared_distances(samples), dtype=np.float64)
        self.records_per_sample = system.size / count
        rows: Ints = cells.first_rows + distances.argmin(axis=2)
        self.hard = np.ascontiguousarray(cells.membership(rows).T, dtype=np.float32)  # (R, N)
        self.soft = _blurred_membership(distances[: _SAMPLE_POINTS[0]], system)

    def points(self, count: int) -> Floats:
        """Fresh sample points."""
        system, rng, root, trust = self._system, self._rng, self._root, self._trust
        shared = rng.standard_normal((count, len(root))) @ root
        own = rng.standard_normal(shared.shape) * self._own_deviation
        filled = system.counts > 0
        odds = system.counts[filled] / system.counts.sum()
        around = system.usual_means[filled][rng.choice(len(odds), count, p=odds)]
        samples = around + 0.8 * (np.sqrt(trust) * shared + np.sqrt(1 - trust) * own)
        samples = np.clip(samples, system.domain.lower, system.domain.upper)
        if system.yes_no.any():
            domain, two = system.domain, system.yes_no
            low, step = np.where(domain.bounded, domain.lower, domain.origin)[two], domain.step[two]
            ones = rng.random((count, two.sum())) < (around[:, two] - low) / step
            samples[:, two] = low + step * ones
        return samples

    def _metric(
        self, means: Floats, movers: Floats, sketch: int, rng: np.random.Generator
    ) -> Floats:
        """(d, D): scale each feature, then damp the directions in which many move together."""
        width = len(self.deviation)
        if width > sketch:
            metric = rng.choice([-1.0, 1.0], (width, sketch)) / self.deviation[:, None]
            metric /= np.sqrt(max(1, self.varying.sum()) if sketch == _SKETCH_WIDTH else sketch)
        else:
            metric = np.diag(1 / self.deviation)
        offsets, centres = movers @ metric, (means - means.mean(axis=0)) @ metric
        scatter = offsets.T @ offsets / (len(offsets) + 4) + centres.T @ centres / len(centres) / 2
        strengths, directions = np.linalg.eigh(scatter)
        metric = metric @ directions / np.sqrt(np.maximum(strengths, 0) + 0.25)
        typical = np.mean(((movers @ metric) ** 2).sum(axis=1))
        return metric / np.sqrt(typical) if typical > 0 else metric


def _mover_offsets(system: System) -> Floats:
    """From each change of a cluster, a vector about as far from the mean as one record lies."""
    rows = np.flatnonzero(system.previous_rows >= 0)
    rows = rows[(system.counts[rows] > 0) & (system.counts[system.previous_rows[rows]] > 0)]
    usual = (system.usual_means == system.means).all(axis=1)
    rows = rows[usual[rows] & usual[system.previous_rows[rows]]]
    before = system.previous_rows[rows]
    gained = system.counts[rows] - system.counts[before]
    offsets = system.sums[rows] - system.sums[before] - gained[:, None] * system.means[rows]
    blur = system.errors.of(system.counts[rows] + system.counts[before], 2)
    changed = (np.abs(offsets) > 2 * blur).any(axis=1)
    if not changed.any():
        means = system.usual_means[system.counts > 0]
        return (means - means.mean(axis=0)) / 2
    offsets = offsets[changed] / np.where(gained == 0, 2, np.abs(gained))[changed, None] ** 0.75
    scale = np.sqrt((offsets**2).mean(axis=0))
    lengths = np.sqrt(((offsets / np.where(scale > 0, scale, 1)) ** 2).sum(axis=1))
    # Traffic both ways makes some changes much longer than any record is.
    return offsets * np.minimum(1, np.quantile(lengths, 0.4) / lengths)[:, None]


def _blurred_membership(distances: Floats, system: System) -> Floats:
    """(R, N) memberships with soft boundaries, which measure slivers too thin for any sample."""
    beyond = distances - distances.min(axis=2, keepdims=True)
    gaps = np.sort(beyond, axis=2)[:, :, 1]
    gaps = gaps[np.isfinite(gaps) & (gaps > 0)]
    shares = np.exp(-np.minimum(beyond / (_SOFTNESS * np.median(gaps) if gaps.size else 1), 50))
    shares /= shares.sum(axis=2, keepdims=True)
    cells = system.cells
    slots = np.arange(len(cells)) - cells.first_rows[cells.round_of]
    return np.ascontiguousarray(shares[:, cells.round_of, slots].T, dtype=np.float32)
