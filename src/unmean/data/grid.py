"""The value range and the decimal grid of a table's columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmean.arrays import Floats, Ints

_MOST_DECIMALS = 9
_MOST_SLACK = 0.01  # of a step
_MOST_SLACK_IN_FLOAT32 = 0.25  # six digits; a grid seen by chance moves values by round-off only
_SAMPLE_ROWS = 512
_CHUNK_CELLS = 1 << 20
_FOLD = 256


def value_range(values: Floats) -> tuple[Floats, Floats]:
    # NumPy reduces down a narrow table slowly; folding rows side by side makes it wide.
    whole = len(values) // _FOLD * _FOLD
    if whole == 0 or not values.flags.c_contiguous:
        return values.min(axis=0), values.max(axis=0)
    folded = values[:whole].reshape(whole // _FOLD, -1)
    lower, upper = (
        extreme(np.vstack([extreme(folded, axis=0).reshape(_FOLD, -1), values[whole:]]), axis=0)
        for extreme in (np.min, np.max)
    )
    return lower, upper


def grid_steps(values: Floats) -> Floats:
    """For each column, the largest decimal step that all its values are multiples of, or NaN."""
    decimals = _decimals(values)
    steps = np.full(values.shape[1], np.nan)
    for places in np.unique(decimals[decimals >= 0]):
        columns = decimals == places
        divisors = np.zeros(columns.sum(), dtype=np.int64)
        for chunk in _chunks(values):
            units = np.round(chunk[:, columns] * 10.0**places).astype(np.int64)
            divisors = np.gcd(divisors, np.gcd.reduce(units, axis=0))
            if (divisors == 1).all():
                break
        steps[columns] = np.maximum(divisors, 1) / 10.0**places
    return steps


def as_float64(array: NDArray[Any]) -> Floats:
    """Widen to float64, so that a float32 5.1 becomes 5.1 and not 5.0999999."""
    values = np.asarray(array, dtype=np.float64)
    if array.dtype == np.float32 and np.isfinite(array).all():
        decimals = _decimals(array)
        for places in np.unique(decimals[decimals > 0]):
            values[:, decimals == places] = values[:, decimals == places].round(places)
    return values


def _decimals(values: Floats) -> Ints:
    """The fewest decimals that spell every value of each column, or -1."""
    resolution = np.finfo(values.dtype).eps
    most_slack = _MOST_SLACK_IN_FLOAT32 if values.dtype == np.float32 else _MOST_SLACK
    decimals = np.zeros(values.shape[1], dtype=int)
    for chunk in (values[:_SAMPLE_ROWS], *_chunks(values)):
        pending = np.flatnonzero(decimals >= 0)
        while pending.size:
            scaled = chunk[:, pending] * 10.0 ** decimals[pending]
            slack = np.abs(scaled) * resolution * 2
            # Where floats are as coarse as the grid, every value would seem to lie on it.
            hopeless = (slack > np.where(decimals[pending] > 0, most_slack, 1)).any(axis=0)
            misfit = (np.abs(scaled - np.round(scaled)) > slack).any(axis=0)
            decimals[pending[misfit]] += 1
            decimals[pending[hopeless | (decimals[pending] > _MOST_DECIMALS)]] = -1
            pending = pending[misfit & (decimals[pending] >= 0)]
    return decimals


def _chunks(values: Floats) -> list[Floats]:
    rows = max(1, _CHUNK_CELLS // values.shape[1])
    return [values[start : start + rows] for start in range(0, len(values), rows)]
