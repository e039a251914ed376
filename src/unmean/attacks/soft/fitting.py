"""Moving weighted points until their moments are those that were sent (Levenberg-Marquardt)."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from unmean.arrays import Floats, Mask
from unmean.memberships import Moments
from unmean.precision import NEGLIGIBLE, SAME

DEAD = 0.01  # the least mass
_FIRST_DAMPING, _TRIES, _PROBE = 0.01, 12, 0.2
_PATIENCE = 8  # steps that must gain something together


@dataclass(frozen=True, eq=False)
class Whitening:
    """Late rounds nearly repeat each other. These combinations of the R weights are unrelated over
    some probe points, and of unit size."""

    directions: Floats  # (R, q), the strongest first
    strengths: Floats  # (q,), to that of the first

    @classmethod
    def of(cls, weights: Floats) -> "Whitening":
        _, strengths, directions = np.linalg.svd(weights / len(weights) ** 0.5, full_matrices=False)
        return cls(directions.T / strengths[0], strengths / strengths[0])

    def down_to(self, floor: float) -> Floats:
        """Weaker directions than `floor` fade out."""
        kept = self.strengths > floor / 30
        return self.directions[:, kept] / np.hypot(self.strengths[kept], floor)


@dataclass(frozen=True, eq=False)
class Cloud:
    points: Floats  # (n, d)
    masses: Floats  # (n,); those of rows are 1
    misfit: float = np.inf  # the squared residual


@dataclass(frozen=True, eq=False)
class Fitting:
    moments: Moments
    target: Floats  # (R, p)
    lower: Floats
    upper: Floats
    deadline: float

    def residual(self, cloud: Cloud, mixing: Floats) -> Floats:
        powers = self.moments.powers(cloud.points) * cloud.masses[:, None]
        return mixing.T @ (self.moments.weights(cloud.points).T @ powers - self.target)

    def descend(
        self, cloud: Cloud, mixing: Floats, steps: int, stiffness: float, goal: float
    ) -> Cloud:
        """`stiffness` is how strongly the masses are held to 1. It ends once the squared residual
        is under `goal`."""

        def moved(step: Floats) -> Cloud:
            return Cloud(cloud.points + step[:, :-1], cloud.masses + step[:, -1])

        def scored(trial: Cloud) -> tuple[Cloud, Floats, float]:
            trial = Cloud(
                np.clip(trial.points, self.lower, self.upper), np.maximum(trial.masses, DEAD)
            )
            residual = self.residual(trial, mixing)
            misfit = float((residual**2).sum())
            return (
                replace(trial, misfit=misfit),
                residual,
                misfit + stiffness * ((trial.masses - 1) ** 2).sum(),
            )

        (cloud, residual, loss), damping, losses = scored(cloud), _FIRST_DAMPING, []
        for _ in range(steps):
            losses.append(loss)
            stalled = len(losses) > _PATIENCE and loss > 0.95 * losses[-_PATIENCE]
            if cloud.misfit < goal or stalled or time.monotonic() > self.deadline:
                break
            if not (alive := cloud.masses > DEAD).any():
                break
            jacobian = _Jacobian(self.moments, cloud, mixing)
            gradient = jacobian.pull(residual)
            gradient[:, -1] += stiffness * (cloud.masses - 1)
            curvature = jacobian.gram()
            diagonal = curvature.diagonal().reshape(gradient.shape).copy()
            diagonal[:, -1] += stiffness
            usual = np.median(diagonal[alive]) + NEGLIGIBLE
            diagonal[self._held(cloud, gradient)] += usual / SAME
            for _ in range(_TRIES):
                np.fill_diagonal(curvature, diagonal + damping * (usual + diagonal / 100))
                if (solve := _solver(curvature)) is not None:
                    step = -solve(gradient)
                    # The valleys are narrow and curved, so follow the curve (geodesic
                    # acceleration).
                    ahead, behind = (
                        self.residual(moved(step * side), mixing) for side in (_PROBE, -_PROBE)
                    )
                    bend = -solve(jacobian.pull((ahead + behind - 2 * residual) / _PROBE**2)) / 2
                    step = step + bend * min(
                        1, np.linalg.norm(step) / (np.linalg.norm(bend) + NEGLIGIBLE)
                    )
                    if (trial := scored(moved(step)))[2] < loss:
                        (cloud, residual, loss), damping = trial, max(damping / 3, NEGLIGIBLE)
                        break
                damping *= 4
            else:
                break
        return cloud

    def _held(self, cloud: Cloud, gradient: Floats) -> Mask:
        """What is pressed against its limit stays there."""
        at_lower = np.column_stack([cloud.points <= self.lower, cloud.masses <= DEAD])
        at_upper = np.pad(cloud.points >= self.upper, ((0, 0), (0, 1)))
        return np.where(gradient > 0, at_lower, at_upper)


def _solver(curvature: Floats) -> Callable[[Floats], Floats] | None:
    try:
        factor = cho_factor(curvature.T, check_finite=False)
    except LinAlgError:
        return None
    return lambda side: cho_solve(factor, side.ravel(), check_finite=False).reshape(side.shape)


class _Jacobian:
    """By each point's coordinates and then its mass. A column is the sum of two outer products, so
    the matrix itself is never built."""

    def __init__(self, moments: Moments, cloud: Cloud, mixing: Floats) -> None:
        (n, d), masses = cloud.points.shape, cloud.masses[:, None]
        weights, slopes = moments.with_slopes(cloud.points)
        slopes = np.concatenate([slopes * masses[..., None], weights[:, None]], axis=1)
        self._slopes = slopes.reshape(n * (d + 1), -1) @ mixing
        self._weights, self._powers = (weights * masses) @ mixing, moments.powers(cloud.points)
        self._power_slopes = np.pad(moments.power_slopes(cloud.points), ((0, 0), (0, 1), (0, 0)))

    def pull(self, residual: Floats) -> Floats:
        """J'r, as (n, d + 1)."""
        by_weight = (self._slopes @ residual).reshape(self._power_slopes.shape)
        return np.einsum("ijp,ip->ij", by_weight, self._powers) + np.einsum(
            "ijp,ip->ij", self._power_slopes, self._weights @ residual
        )

    def gram(self) -> Floats:
        (n, width, _), slopes, weights, powers = (
            self._power_slopes.shape,
            self._slopes,
            self._weights,
            self._powers,
        )
        power_slopes, shape = self._power_slopes.reshape(len(slopes), -1), (n, width, n * width)

        def spread(pairs: Floats) -> Floats:
            return np.repeat(pairs, width, axis=-1)

        gram = (slopes @ slopes.T).reshape(shape)
        gram *= spread(powers @ powers.T)[:, None]
        gram += (power_slopes @ power_slopes.T).reshape(shape) * spread(weights @ weights.T)[
            :, None
        ]
        across, along = slopes @ weights.T, power_slopes @ powers.T
        gram += spread(across).reshape(shape) * along.T[:, None]
        gram += spread(along).reshape(shape) * across.T[:, None]
        return gram.reshape(len(slopes), -1)
