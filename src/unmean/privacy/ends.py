"""A private client's other question: how near to the ends of its range does each feature lie?

It tells yes/no features from numbers, which a step cannot, and those are best split end from end.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from unmean.arrays import Floats, Ints
from unmean.precision import NEGLIGIBLE
from unmean.privacy.step import SENSITIVITY, UNIT

ENDS_SHARE = 0.04  # of a study's budget
_ODDS_OF_YES_NO = 0.3  # before looking
_LEAST_ROOM = 0.02
_FILL_DOUBT = 0.02  # variance, between numbers, of the share of their room that they fill
_USUAL_FILL, _LEAST_FILL = (0.05, 0.6), 0.03


def _unit(width: int) -> int:
    """So that a row's vector is no longer than a step's."""
    return math.isqrt(UNIT**2 // width)


def encode_ends(points: Floats, half_range: Floats) -> Ints:
    """In fixed point: a row adds 1 for a feature at either end, and -1 for one in the middle."""
    squares = np.minimum((points / np.where(half_range > 0, half_range, 1)) ** 2, 1)
    return (_unit(len(half_range)) * (2 * squares - 1)).astype(np.int64).sum(axis=0)


def decode_ends(encoded: Ints | Floats) -> Floats:
    return encoded / _unit(len(encoded))


@dataclass(frozen=True, eq=False)
class Shapes:
    yes_no: Floats  # the chance that a feature is always at an end
    fills: Floats  # its variance, over the most that its mean leaves room for


@dataclass(frozen=True, eq=False)
class Ends:
    """All clients' answers, added up."""

    sums: Floats
    multiplier: float  # their noise, over the sensitivity

    def shapes(self, n_records: float, means: Floats) -> Shapes:
        """`means` run from -1 to 1. A number's mean square is taken to lie anywhere between its
        mean's square and 1; that of a yes/no feature is 1."""
        noise = self.multiplier * SENSITIVITY / _unit(len(means)) / n_records / 2
        squares = np.clip((self.sums / n_records + 1) / 2, 0, 1 + noise)
        room = np.maximum(1 - means**2, _LEAST_ROOM)
        variances, short = squares - (1 - room), (1 - squares) / noise
        as_number = (ndtr(short) - ndtr(-variances / noise)) / room + NEGLIGIBLE
        as_yes_no = _ODDS_OF_YES_NO * np.exp(-(short**2) / 2) / np.sqrt(2 * np.pi) / noise
        yes_no = as_yes_no / (as_yes_no + as_number)

        fills, doubt = variances / room, 2 * (noise / room) ** 2  # the means are noisy too
        usual = np.average(fills, weights=(1 - yes_no + NEGLIGIBLE) / doubt).clip(*_USUAL_FILL)
        fills = usual + (fills - usual) * _FILL_DOUBT / (_FILL_DOUBT + doubt)
        return Shapes(yes_no, yes_no + (1 - yes_no) * np.clip(fills, _LEAST_FILL, 1))
