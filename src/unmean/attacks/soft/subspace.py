"""Fewer rows than moments a cluster can be found one at a time.

The moments are W'P, for the rows' weights W and powers P. While that has rank n, each row's weights
lie in its column space and its powers in its row space. Rows between clusters show in the first.
Each one found narrows the second, until that shows the rows deep inside a cluster too, whose
weights hardly differ.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import svd

from unmean.arrays import Floats
from unmean.attacks.soft.fitting import Cloud
from unmean.attacks.soft.lines import Lines
from unmean.memberships import Moments
from unmean.precision import NEGLIGIBLE

_STARTS, _MOST_NUMBERS = 150, 2_000_000  # the second for the slopes of all starts
_STEPS, _POLISHING_STEPS = 30, 6
_FLOOR = 0.001
_NEARLY = 0.001  # a squared residual
_SAME_POINT = 0.0004  # a mean squared distance
_MOST_IDLE_PASSES, _MOST_FEATURES = 4, 100
_FARTHEST = 9  # spreads from the centre
_DRIFT = 1e-5  # what the errors of the rows taken out leave in the row space
_OFF_ONE = 0.01


@dataclass(frozen=True, eq=False)
class _Outside:
    """What of a point's weights and powers lies outside the two spaces."""

    moments: Moments
    of_weights: Floats  # (R, a)
    of_powers: Floats  # (p, b)

    def residuals(self, points: Floats) -> Floats:
        weights, powers = self.moments.weights(points), self.moments.powers(points)
        return np.hstack([weights @ self.of_weights, powers @ self.of_powers])

    def slopes(self, points: Floats) -> Floats:
        weights, powers = self.moments.with_slopes(points)[1], self.moments.power_slopes(points)
        return np.concatenate([weights @ self.of_weights, powers @ self.of_powers], axis=2)


def one_by_one(lines: Lines, deadline: float) -> Iterator[Cloud]:
    """All the rows, for the caller to certify, or nothing."""
    if lines.probes.shape[1] > _MOST_FEATURES:
        return
    noise = float(np.linalg.norm(lines.errors, 2))
    columns, strengths, powers = svd(lines.target)
    n = int((strengths > noise).sum())
    if not 0 < n < len(strengths) or (lines.fuzzifier is None and n != lines.size):
        return
    moments, inverse = lines.moments, columns[:, :n] / strengths[:n] @ powers[:n]
    mixing = lines.whitening.down_to(max(_FLOOR, lines.floor))
    whitened = mixing @ svd(mixing.T @ columns[:, :n])[0][:, n:]
    rng, found, idle = np.random.default_rng(0), lines.probes[:0], 0
    while len(found) < n and idle < _MOST_IDLE_PASSES and time.monotonic() < deadline:
        known = np.linalg.qr(moments.weights(found).T)[0]
        _, left, powers = svd(lines.target - known @ (known.T @ lines.target))
        inside, outside = powers[: n - len(found)], powers[n - len(found) :].T
        # The powers alone have fewer local minima, once they say enough.
        alone = outside.shape[1] > found.shape[1] + 1 and idle % 2 == 0
        roughly = _Outside(moments, whitened[:, :0] if alone else whitened, outside)
        points = _descended(roughly, _starts(lines, inside if alone else None, rng), deadline)
        slack = noise / max(left[len(inside) - 1], noise) + _DRIFT
        exactly, idle = _Outside(moments, columns[:, n:] / noise, outside / slack), idle + 1
        for point in _rows_among(exactly, _distinct(points)):
            is_new = np.all(((found - point) ** 2).mean(axis=1) > _SAME_POINT)
            if is_new and _lowers_the_rank(moments, inverse, point):
                found, idle = np.vstack([found, point]), 0
    if len(found) == n:
        yield Cloud(found, np.ones(n))


def _starts(lines: Lines, space: Floats | None, rng: np.random.Generator) -> Floats:
    """Probes, or else points read off random powers within `space`."""
    count = min(_STARTS, 1 + _MOST_NUMBERS // lines.moments.memberships.centroids.size)
    probes = lines.probes[rng.choice(len(lines.probes), count, replace=False)]
    if space is None:
        return probes
    blends = rng.standard_normal((count, len(space))) @ space
    return np.clip(blends[:, 1 : 1 + probes.shape[1]] / blends[:, :1], -_FARTHEST, _FARTHEST)


def _descended(outside: _Outside, points: Floats, deadline: float) -> Floats:
    """Levenberg-Marquardt from each point alone. Those that nearly fit, the best first."""
    residuals, damping = outside.residuals(points), np.ones(len(points))
    for _ in range(_STEPS):
        if time.monotonic() > deadline:
            break
        slopes = outside.slopes(points)
        curvature = slopes @ slopes.mT + damping[:, None, None] * np.eye(points.shape[1])
        trials = points - np.linalg.solve(curvature, slopes @ residuals[..., None])[..., 0]
        after = outside.residuals(trials)
        better = (after**2).sum(axis=1) < (residuals**2).sum(axis=1)
        points = np.where(better[:, None], trials, points)
        residuals = np.where(better[:, None], after, residuals)
        damping = np.maximum(np.where(better, damping / 4, damping * 5), NEGLIGIBLE**0.5)
    misfits = (residuals**2).sum(axis=1)
    order = np.argsort(misfits, kind="stable")
    return points[order[misfits[order] < _NEARLY]]


def _distinct(points: Floats) -> Floats:
    alike = ((points[:, None] - points) ** 2).mean(axis=2) < _SAME_POINT
    return points[~np.tril(alike, -1).any(axis=1)]


def _rows_among(outside: _Outside, points: Floats) -> Floats:
    """Those that Gauss-Newton brings inside both spaces, to round-off."""
    if not len(points):
        return points
    for _ in range(_POLISHING_STEPS):
        steps = outside.residuals(points)[:, None] @ np.linalg.pinv(outside.slopes(points))
        points = points - np.clip(steps[:, 0], -1, 1)
    return points[np.linalg.norm(outside.residuals(points), axis=1) < 1]


def _lowers_the_rank(moments: Moments, inverse: Floats, point: Floats) -> bool:
    """Taking out a row does, and a blend of rows does not (Wedderburn's rank reduction)."""
    product = moments.weights(point[None])[0] @ inverse @ moments.powers(point[None])[0]
    return bool(abs(product - 1) < _OFF_ONE)
