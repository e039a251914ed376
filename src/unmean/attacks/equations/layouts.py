"""Tables that were printed with more decimals in some places than in others. Judged by their
longest numbers, the rest would seem sharper than they are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.bits import Bits
from unmean.attacks.equations.spelling import FULL_DIGITS, digits_and_decimals
from unmean.precision import FLOAT64, Precision
from unmean.transcript import Transcript

_QUOTIENTS = ("means", "centroids")
_BEYOND_CHANCE = 4  # distinct numbers that end just where the layout says, and no plain rule does
_TELLING_DIGITS = 3
_MOST_COLUMNS, _MOST_NUMBERS = 64, 1200  # that are looked at


class _Spelled:
    """Some distinct tables, one below the other. What is 0 or missing is NaN throughout."""

    def __init__(self, tables: Sequence[Floats]) -> None:
        some = list({one.tobytes(): one[:, :_MOST_COLUMNS] for one in tables if one.size}.values())
        some = some[:: 1 + sum(one.size for one in some) // _MOST_NUMBERS]
        self._starts = np.cumsum([0, *map(len, some)])
        self.numbers = np.vstack(some)
        self.shown = np.isfinite(self.numbers) & (self.numbers != 0)
        self.digits, self.decimals = np.full((2, *self.numbers.shape), np.nan)
        self.digits[self.shown], self.decimals[self.shown] = digits_and_decimals(
            self.numbers[self.shown]
        )
        self.before_point = self.digits - self.decimals  # less than 1 for a small number
        # Halves and small whole numbers are often short by nature, as means of yes and no are.
        self.telling = self.shown & ((self.digits >= _TELLING_DIGITS) | (self.numbers % 0.5 > 0))

    @property
    def is_printed(self) -> bool:
        """In decimal digits, and fewer than a float has."""
        if not self.shown.any() or np.nanmax(self.digits) > FULL_DIGITS:
            return False
        bits = Bits(self.numbers)
        return not (bits.relative or bits.unit)

    def by_table(self, extreme: np.ufunc, values: Floats) -> Floats:
        """For each number, that of its column in its own table."""
        return np.repeat(extreme.reduceat(values, self._starts[:-1]), np.diff(self._starts), axis=0)

    def ending_at(self, places: Floats) -> int:
        return len(np.unique(np.abs(self.numbers[self.telling & (self.decimals == places)])))


@dataclass(frozen=True, eq=False)
class _Layout:
    places: Callable[[_Spelled], Floats]  # the decimals that it gives each number
    precision: Precision
    choices: int = 0  # numbers that end there because the layout was fitted to them

    def fits(self, spelled: _Spelled) -> bool:
        return not (spelled.decimals > np.maximum(0, self.places(spelled))).any()


def printed_precisions(transcript: Transcript) -> dict[str, Precision]:
    """Of the fields that have such a layout. One program prints them all, so a field with too few
    numbers to show it may fit that of the quotients."""
    fields = {}
    for field in (*_QUOTIENTS, "sums", "seeds"):
        tables = [one for line in transcript.messages if (one := getattr(line, field)) is not None]
        if any(map(np.size, tables)) and (spelled := _Spelled(tables)).is_printed:
            fields[field] = spelled
    of_quotients = {field: _layout(fields[field]) for field in _QUOTIENTS if field in fields}
    shown = list(filter(None, of_quotients.values()))
    precisions = {}
    for field, spelled in fields.items():
        own = (
            of_quotients[field]
            if field in _QUOTIENTS
            else _layout(spelled, may_be_natural=not shown)
        )
        if layout := own or next((one for one in shown if one.fits(spelled)), None):
            precisions[field] = layout.precision
    return precisions


def _layout(spelled: _Spelled, may_be_natural: bool = False) -> _Layout | None:
    """None where one number of digits or decimals explains them as well. Quotients fill every
    place that they are given, but sums end early in some columns by nature."""
    most_digits, most_decimals = np.nanmax(spelled.digits), np.nanmax(spelled.decimals)
    plain = spelled.ending_at(np.minimum(most_decimals, most_digits - spelled.before_point))
    layouts = [_as_in_r(spelled), _in_fixed_width(spelled), _by_column(spelled)]
    ending = [spelled.ending_at(one.places(spelled)) - one.choices for one in layouts]
    rival = max(plain, ending[-1]) if may_be_natural else plain
    return layouts[np.argmax(ending)] if max(ending) >= rival + _BEYOND_CHANCE else None


def _as_in_r(spelled: _Spelled) -> _Layout:
    """A table's column has the decimals that its smallest number needs for so many digits."""

    def of_smallest(some: _Spelled) -> Floats:
        return some.by_table(np.fmin, some.before_point)

    needed = spelled.by_table(np.fmax, spelled.decimals) + of_smallest(spelled)
    digits = int(np.bincount(needed[spelled.shown].clip(0).astype(int)).argmax())
    return _Layout(lambda some: digits - of_smallest(some), Precision(5 * 10.0**-digits))


def _in_fixed_width(spelled: _Spelled) -> _Layout:
    """A sign takes the room of a digit, as in SAS and in a spreadsheet's cell."""

    def taken(some: _Spelled) -> Floats:
        return np.maximum(some.before_point, 1) + (some.numbers < 0)

    room = np.max(taken(spelled) + spelled.decimals, where=spelled.decimals > 0, initial=1)
    digits = int(room - (spelled.numbers < 0).any())
    return _Layout(lambda some: room - taken(some), Precision(5 * 10.0**-digits, 5 * 10.0**-digits))


def _by_column(spelled: _Spelled) -> _Layout:
    own = np.fmax.reduce(spelled.decimals)
    places = np.where(spelled.telling.any(axis=0), own, np.nanmax(own)).clip(0)
    precision = _covering(0.5 * 10.0**-places, np.abs(spelled.numbers))
    return _Layout(lambda _: places, precision, int((places < places.max()).sum()))


def _covering(errors: Floats, sizes: Floats) -> Precision:
    """The tightest one that allows each column its error."""
    least, most = (np.fmax(extreme.reduce(sizes), errors) for extreme in (np.fmin, np.fmax))
    covering = (
        Precision(float(np.max(errors / least, where=errors > one, initial=FLOAT64)), float(one))
        for one in np.unique(errors)
    )
    return min(covering, key=lambda one: np.log(one.error(most)).sum())
