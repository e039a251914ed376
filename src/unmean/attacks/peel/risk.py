"""From signals to the chance that a candidate is not a record.

Two small ensembles of monotone decision trees, fitted on generated data only by
`benchmarks/calibrate.py`, and stored as plain numbers in `risk.json` with their cut-offs.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.system import System

STRATA = ("centroids and range", "centroids", "no centroids", "one round a run", "local steps")
_MOST_BLUR = 0.15  # of the distance between centroids; rounded further, they tell little


@dataclass(frozen=True)
class Judge:
    at_sight: Callable[[Floats], Floats]
    in_hindsight: Callable[[Floats], Floats]
    cut_offs: Mapping[str, float]  # by stratum: the most risk that `likely` allows


def stratum(system: System) -> str:
    """Findings are surer with more checks, so each case has its own cut-off."""
    cells = system.cells
    if all(tally.stepped for tally in system.tallies) and not system.precision.is_coarse:
        return "local steps"
    if not cells.known.any() or cells.error > _MOST_BLUR * cells.usual_spacing:
        return "no centroids"
    if len({tally.run for tally in system.tallies}) == len(system.tallies):
        return "one round a run"
    return "centroids and range" if system.domain.bounded.any() else "centroids"


class Forest:
    """Complete binary trees of one depth, each laid out as a heap."""

    def __init__(self, stored: dict[str, Any]) -> None:
        self._baseline = stored["baseline"]
        self._signals = np.array(stored["signals"])
        self._thresholds = np.array(stored["thresholds"])
        self._leaves = np.array(stored["leaves"])

    def __call__(self, signals: Floats) -> Floats:
        return 1 / (1 + np.exp(-self.log_odds(signals)))

    def log_odds(self, signals: Floats) -> Floats:
        trees, inner = self._signals.shape
        first_node = np.arange(trees) * inner
        first_signal = np.arange(len(signals))[:, None] * signals.shape[1]
        nodes = np.zeros((len(signals), trees), dtype=int)
        for _ in range(inner.bit_length()):
            at = first_node + nodes
            above = signals.take(first_signal + self._signals.take(at)) > self._thresholds.take(at)
            nodes = 2 * nodes + 1 + above
        return self._baseline + self._leaves[np.arange(trees), nodes - inner].sum(axis=1)


def judge_from(stored: dict[str, Any]) -> Judge:
    return Judge(Forest(stored["at_sight"]), Forest(stored["in_hindsight"]), stored["cut_offs"])


def stored_model() -> dict[str, Any]:
    return json.loads(files(__package__).joinpath("risk.json").read_text())


@cache
def calibrated_judge() -> Judge:
    return judge_from(stored_model())
