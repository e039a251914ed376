"""Every numerical tolerance: how exact a number is, and when two are the same."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass

from unmean.arrays import Floats

EPSILON = sys.float_info.epsilon
FLOAT64 = 8 * EPSILON  # with room for the additions behind a sum
FLOAT32 = 2.0**-24
FLOAT16 = 2.0**-11
FLOAT16_FLOOR = 2.0**-25  # its error near zero
BFLOAT16 = 2.0**-8

SOLVER_ROUNDOFF = 1e-15  # relative, of one step of linear algebra in float64
NEGLIGIBLE = 1e-12  # relative, of a long computation in float64; also keeps a divisor off zero
SAME_DECIMALS = 9  # numbers of about unit size that agree to so many places are the same
SAME = 10.0**-SAME_DECIMALS
WEIGHT_DECIMALS = 11  # kept of the weights that a linear solve gives
ZERO_WEIGHT = 1e-8  # a solved weight below this is a cancellation
LP_SLACK = 1e-6  # what HiGHS needs on equations of about unit size that hold only to round-off
GRID_SLACK = 1e-3  # of a grid step, when a bound is moved onto the grid
SAME_WHEN_WHITENED = 1e-3  # in a metric where a record's length is 1

MATCH_SHARE = (
    1e-3  # of a feature's spread: how near a guess, which has no bound, must come to a row
)
NARROW_SHARE = 1e-2  # of it: bounds within this make a group's members approximate findings


@dataclass(frozen=True)
class Precision:
    """A number v in the transcript is within `relative * |v| + absolute` of the true one."""

    relative: float = FLOAT64
    absolute: float = 0.0

    @property
    def is_coarse(self) -> bool:
        """Worse than float32."""
        return self.relative > 2 * FLOAT32 or self.absolute > 0

    def error(self, magnitude: Floats) -> Floats:
        return self.relative * magnitude + self.absolute

    @classmethod
    def of_type(cls, dtype: str | None) -> "Precision":
        return cls({"float32": FLOAT32, "float16": FLOAT16}.get(dtype or "", FLOAT64))

    @classmethod
    def coarsest(cls, precisions: Iterable["Precision"]) -> "Precision":
        relative, absolute = zip(*((one.relative, one.absolute) for one in precisions), strict=True)
        return cls(max(relative), max(absolute))
