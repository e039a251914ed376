"""A client that trusts no server."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unmean.arrays import Floats
from unmean.errors import InputError
from unmean.files import PathLike
from unmean.limits import MAX_CLUSTERS
from unmean.precision import SAME
from unmean.privacy.box import Box
from unmean.privacy.budget import Budget
from unmean.privacy.ends import decode_ends, encode_ends
from unmean.privacy.noise import checked_epsilon, epsilon_for, rho_of_noise, with_noise
from unmean.privacy.step import SENSITIVITY, Step, decode, encode

_LARGEST = 1e30  # of a coordinate or a radius; its inverse is the smallest radius
_LEAST_RHO = 10.0**-18  # the noise for less would not fit 64 bits


class PrivateClient:
    """Answers any requests about `rows`, and stays (epsilon, 1e-6)-DP over all of them together.

    `range` is `(lower, upper)`, known without the rows; they are clipped to it, and scaled by it
    unless `scale` gives other public numbers. `budget` names a file that keeps what was spent
    across restarts and processes. Without it, each new client starts with a full budget.
    """

    def __init__(
        self,
        rows: ArrayLike,
        epsilon: float,
        range: tuple[ArrayLike, ArrayLike] | None = None,
        budget: PathLike | None = None,
        *,
        scale: ArrayLike | None = None,
    ) -> None:
        values = _checked_rows(rows)
        self._box = Box.of(range, values.shape[1], scale)
        self._points = self._box.scaled(values)
        self._budget = Budget(checked_epsilon(epsilon), budget)

    @property
    def epsilon_left(self) -> float:
        """What one more study could spend."""
        return self._epsilon_for(self._budget.left)

    def _epsilon_for(self, rho: float) -> float:
        whole = self._budget.epsilon
        return whole if rho == self._budget.whole else min(whole, epsilon_for(rho))

    def answer(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Both are JSON-ready (docs/formats.md). Whether a request is refused depends on it and on
        the budget, never on the rows, and a refusal costs nothing."""
        ask = request.get("ask") if isinstance(request, Mapping) else None
        if not isinstance(ask, str) or ask not in ("terms", "ends", "step"):
            raise InputError('A request is an object whose "ask" is "terms", "ends" or "step".')
        if ask == "terms":
            left = self._budget.left
            public = {key: values.tolist() for key, values in vars(self._box).items()}
            return public | {"rho": left, "epsilon": self._epsilon_for(left)}
        if ask == "ends":
            scale = self._paid(request)
            ends = with_noise(encode_ends(self._points, self._box.half_range), scale)
            return {"ends": decode_ends(ends).tolist()}
        step = self._step(request)
        scale = self._paid(request)
        noisy = decode(with_noise(encode(self._points, step), scale), step)
        return {key: values.tolist() for key, values in vars(noisy).items()}

    def _paid(self, request: Mapping[str, Any]) -> float:
        """Charges the request's cost, and returns the scale of the noise that it buys."""
        rho = request.get("rho")
        if (
            isinstance(rho, bool)
            or not isinstance(rho, int | float)
            or not _LEAST_RHO <= rho <= _LARGEST
        ):
            raise InputError("The request's `rho` must be a positive number.")
        scale = SENSITIVITY / math.sqrt(2 * float(rho)) * (1 + SAME)
        self._budget.spend(rho_of_noise(scale, SENSITIVITY))
        return scale

    def _step(self, request: Mapping[str, Any]) -> Step:
        centroids, radii = _numbers(request, "centroids"), _numbers(request, "radii")
        k, width = radii.size, self._points.shape[1]
        if radii.shape != (k,) or centroids.shape != (k, width) or not 0 < k <= MAX_CLUSTERS:
            raise InputError(
                f"A request needs 1 to {MAX_CLUSTERS:,} centroids of {width} features, and a "
                "radius for each."
            )
        if radii.min() < 1 / _LARGEST:
            raise InputError("The request's `radii` must be positive.")
        return Step(centroids, radii)

    def __reduce__(self) -> str:
        raise TypeError(
            "A copy of a PrivateClient could spend its budget again; use a budget file."
        )


def _numbers(request: Mapping[str, Any], key: str) -> Floats:
    try:
        values = np.array(request.get(key), dtype=float)
    except (TypeError, ValueError, OverflowError):
        values = np.array(np.nan)
    if not (np.abs(values) <= _LARGEST).all():
        raise InputError(f"The request's `{key}` must be a regular array of finite numbers.")
    return values


def _checked_rows(rows: ArrayLike) -> Floats:
    """A client with no rows takes part like any other, or its silence would tell."""
    try:
        values = np.array(rows, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError("rows must be a table of numbers; `read_table` encodes text.") from error
    if values.ndim != 2 or not values.shape[1]:
        raise InputError(f"rows must be a table of n rows and d features, got {values.shape}.")
    if np.isnan(values).any():
        raise InputError(
            "rows has missing values. Drop those rows, or fill the gaps with a public value: one "
            "that is worked out from other rows would void the guarantee."
        )
    return values
