"""Rates with their uncertainty."""

import math
from typing import NamedTuple

_Z_95 = 1.959964


class Rate(NamedTuple):
    """`hits` in `trials`, with a 95% Wilson interval.

    >>> print(Rate(8, 10))
    80% (49-94%)
    """

    hits: int
    trials: int

    @property
    def value(self) -> float:
        return self.hits / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        pull = _Z_95**2 / self.trials
        middle = (self.value + pull / 2) / (1 + pull)
        half = math.sqrt(pull * (self.value * (1 - self.value) + pull / 4)) / (1 + pull)
        return max(0.0, middle - half), min(1.0, middle + half)

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.value:.0%} ({100 * low:.0f}-{high:.0%})"
