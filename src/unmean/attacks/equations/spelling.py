"""How numbers were rounded, cast or printed, judged from their digits."""

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.equations.bits import Bits
from unmean.precision import BFLOAT16, EPSILON, FLOAT16, FLOAT32, FLOAT64, SAME_DECIMALS, Precision

SAMPLE = 600
_FIRST_LOOK = 8  # rows, which rule out most columns of a wide table cheaply
FULL_DIGITS = 15
FLOAT32_DIGITS = 9
_ZEROS_BEYOND_CHANCE = 3
_NATS_BEYOND_CHANCE = 7
_MOSTLY = 0.7
_FLOAT32_HOLDS = 7  # digits


def apparent_precision(numbers: Floats) -> Precision:
    """The rounding that would leave numbers spelled like these."""
    numbers = thinned(numbers[np.isfinite(numbers) & (numbers != 0)])
    if not numbers.size:
        return Precision()
    if (bits := Bits(numbers)).relative or bits.unit:
        wider = FLOAT32 if bits.fits_float32 else FLOAT64
        return Precision(bits.relative or wider, bits.unit / 2)
    digits, decimals = digits_and_decimals(numbers)
    most, places = int(digits.max()), max(0, int(decimals.max()))
    if bits.fits_float32 and most > FLOAT32_DIGITS:
        return Precision(FLOAT32)
    if most > FULL_DIGITS:
        return Precision()
    unfixed = np.mean(decimals == decimals.max()) < _MOSTLY  # as a float's shortest spelling is
    # Whole numbers end in zeros by nature, so their digits count only where many of them do.
    by_digits = np.mean(digits == most) > np.mean(np.maximum(decimals, 0) == places)
    _, distinct = np.unique(np.abs(numbers), return_index=True)
    numbers, digits, decimals = numbers[distinct], digits[distinct], decimals[distinct]
    if unfixed and most > _FLOAT32_HOLDS and _are_shortest_of(np.float32, numbers):
        return Precision(2 * FLOAT32)
    # Short decimals fit float16 by nature, so they must also skip what it cannot hold.
    as_half = unfixed and _are_shortest_of(np.float16, numbers)
    if as_half and _type_before_printing(numbers, 10.0**-decimals, decimals > 0):
        return Precision(2 * FLOAT16)
    # Large numbers may lack decimals, as 123400 does among 12.34, and small ones digits, as 0.12.
    cut = (digits - decimals - (most - places)).clip(0)
    by_digits |= cut.sum() >= _ZEROS_BEYOND_CHANCE
    by_decimals = not by_digits or (most - digits)[decimals == places].sum() >= _ZEROS_BEYOND_CHANCE
    printed = places - cut * by_digits
    own = _type_before_printing(numbers, 10.0**-printed, decimals == printed)
    relative = own + 5 * 10.0**-most if by_digits else own
    return Precision(max(FLOAT64, relative), 0.5 * 10.0**-places if by_decimals else 0.0)


def _are_shortest_of(kind: type[np.floating], numbers: Floats) -> bool:
    with np.errstate(over="ignore"):
        return all(float(str(kind(number))) == number for number in numbers)


def _type_before_printing(numbers: Floats, last_place: Floats, full: Mask) -> float:
    """The relative precision of a narrow float, or 0. Printed with more digits than it has, it
    skips some values of the last one, which the distinct numbers that are `full` show."""
    for relative in (BFLOAT16, FLOAT16, FLOAT32):
        gaps = np.ldexp(relative, np.frexp(numbers)[1])
        misses = np.abs(numbers - gaps * np.round(numbers / gaps))
        if (misses <= last_place / 2 + EPSILON * np.abs(numbers)).all():
            skipped = gaps / last_place * (full & (misses > 0))
            if np.log(skipped.clip(1)).sum() > _NATS_BEYOND_CHANCE:
                return relative
    return 0.0


def last_places(numbers: Floats) -> Floats:
    """For each column, the decimal place in which its numbers end but for round-off, or NaN."""
    places = np.full(numbers.shape[1], np.nan)
    size = np.abs(numbers).max(axis=0)
    for unit in 10.0 ** -np.arange(SAME_DECIMALS + 1):
        undecided = np.isnan(places) & _can_show(size, unit)
        places[columns_of_multiples(numbers, unit, undecided, size)] = unit
    return places


def _can_show(size: Floats, unit: float) -> Mask:
    return FLOAT64 * size < unit / 100


def finest_place(numbers: Floats) -> float:
    """The decimal or binary place in which all the numbers have ended, or 0 if some never do."""
    places = last_places(numbers)
    decimal = float(np.nan_to_num(np.fmin.reduce(places)))
    # A column that is too large to show so fine a place does not speak against it.
    if (np.isnan(places) & _can_show(np.abs(numbers).max(axis=0), decimal)).any():
        decimal = 0.0
    some = thinned(numbers[np.isfinite(numbers) & (numbers != 0)])
    unit = Bits(some).unit if some.size else 0.0
    return max(decimal, unit) if unit and not (numbers % unit).any() else decimal


def columns_of_multiples(numbers: Floats, unit: float, among: Mask, size: Floats) -> Mask:
    fitting = among.copy()
    for some in (numbers[:_FIRST_LOOK], numbers[_FIRST_LOOK:]):
        fitting[fitting] = multiples(some[:, fitting], unit, size[fitting]).all(axis=0)
    return fitting


def multiples(values: Floats, unit: Floats | float, size: Floats | float = 0.0) -> Mask:
    """`size` is that of the numbers that the values were computed from, if larger."""
    ratio = values / unit
    return np.abs(ratio - np.round(ratio)) <= FLOAT64 * np.maximum(np.abs(ratio), size / unit)


def thinned(numbers: Floats) -> Floats:
    if len(numbers) <= SAMPLE:
        return numbers
    return numbers[np.random.default_rng(0).integers(len(numbers), size=SAMPLE)]


def digits_and_decimals(numbers: Floats) -> tuple[Ints, Ints]:
    spelled = [np.format_float_scientific(abs(number), trim="-").split("e") for number in numbers]
    digits = np.array([len(mantissa.replace(".", "")) for mantissa, _ in spelled])
    return digits, digits - 1 - np.array([int(exponent) for _, exponent in spelled])
