"""Numbers that were sent in few bits: as a narrow float, in fixed point as secure aggregation
does, or as levels between a message's own extremes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.precision import FLOAT32, FLOAT64

_BFLOAT16, _FLOAT16, _FLOAT32, _FLOAT64 = 8, 11, 24, 53  # significant bits
_BEYOND_CHANCE = 8  # bits that all happen to be zero
_USED_BY = 0.2  # of the numbers; a format's last bit is set in half of them
_LEVELS = (7, 15, 127, 255, 32767, 65535)
_MESSAGES_TESTED, _NUMBERS_TESTED = 12, 200
_ON_LEVELS = 14  # nats by which numbers must lie on them better than chance


def trailing_zeros(whole: Ints) -> Ints:
    return np.frexp(whole & -whole)[1] - 1


class Bits:
    """Where each number's bits begin and end. Where that cannot tell a narrow float from fixed
    point, the numbers are taken to be both."""

    def __init__(self, numbers: Floats) -> None:
        """Some of the numbers must be finite and not 0."""
        sizes = np.unique(np.abs(numbers[np.isfinite(numbers) & (numbers != 0)]))
        fractions, self._first = np.frexp(sizes)  # the exponent just above the first bit
        whole = np.ldexp(fractions, _FLOAT64).astype(np.int64)
        self._last = self._first - _FLOAT64 + trailing_zeros(whole)
        self._place, self._used = int(self._last.min()), self._first - self._last
        self._width = min(
            bits for bits in (_BFLOAT16, _FLOAT16, _FLOAT32, _FLOAT64) if bits >= self._used.max()
        )
        room = self._place - (self._first - self._width)
        # Fixed point wastes bits of its type in small numbers; a float loses some in large ones.
        self._wastes = room[room > 0].sum() >= _BEYOND_CHANCE
        self._loses = -room[room < 0].sum() >= _BEYOND_CHANCE
        # Finer binary fractions than quarters are not what people measure.
        self._is_short_fraction = self._width <= _FLOAT16 and self._place < -2

    @property
    def relative(self) -> float:
        """The precision of the narrow float that the numbers were cast to, or 0."""
        # Small whole numbers fit float16 too, but they use its last bit at one exponent only.
        full = self._used == _FLOAT16
        widely = full.mean() > _USED_BY and np.ptp(self._first[full])
        is_cast = self._loses or widely or (self._is_short_fraction and not self._is_fixed)
        return 2.0**-self._width if is_cast and self._width <= _FLOAT16 else 0.0

    @property
    def unit(self) -> float:
        """The last place of the fixed point that the numbers are in, or 0."""
        return 2.0**self._place if self._is_fixed or self._may_be_either else 0.0

    @property
    def fits_float32(self) -> bool:
        return self._width <= _FLOAT32

    @property
    def _may_be_either(self) -> bool:
        return self._is_short_fraction and not self._loses

    @property
    def _is_fixed(self) -> bool:
        # A few decimal numbers may all be even, or end in 5, by chance.
        saved = self._place if self._place > 0 else -self._place * np.log2(5)
        # Wide sums of float32 rows end too, but few of them in the same place.
        ends = self._last[(self._last < 0) | (self._place >= 0)]
        return bool(
            self._wastes
            and np.sum(ends == self._place) > _USED_BY * (len(ends) - _BEYOND_CHANCE)
            and saved * len(self._last) >= _BEYOND_CHANCE
            and 2.0 ** (self._place - self._first.max()) > FLOAT64
        )


@dataclass(frozen=True)
class Levels:
    """Each message is scaled to whole numbers by its own extremes, as int8 is."""

    steps: int
    from_zero: bool

    @classmethod
    def of(cls, messages: Sequence[Floats]) -> "Levels | None":
        tested = [
            one[np.isfinite(one)] for one in messages[:: 1 + len(messages) // _MESSAGES_TESTED]
        ]
        tested = [one for one in tested if one.any()]
        for from_zero in (True, False):
            shares = np.concatenate([[], *(_shares(one, from_zero) for one in tested)])
            for steps in _LEVELS:
                slack, places = 8 * FLOAT32 * steps, shares * steps
                if (np.abs(places - places.round()) > slack).any():
                    continue
                # Beside one huge column, all others lie at 0; only the levels between tell.
                between = np.count_nonzero(np.unique(places.round()) % steps)
                if -between * np.log(2 * slack) > _ON_LEVELS:
                    return cls(steps, from_zero)
        return None

    def widest_step(self, messages: Sequence[Floats]) -> float:
        spans = (np.ptp(_ends(np.nan_to_num(one), self.from_zero)) for one in messages)
        return float(max(spans)) / self.steps


def _ends(message: Floats, from_zero: bool) -> tuple[float, float]:
    return (0.0, np.abs(message).max()) if from_zero else (message.min(), message.max())


def _shares(message: Floats, from_zero: bool) -> Floats:
    low, high = _ends(message, from_zero)
    return (message[:: 1 + len(message) // _NUMBERS_TESTED] - low) / (high - low or 1)
