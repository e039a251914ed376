"""How exact a transcript's numbers are, judged from their digits, sender by sender and field by
field: clients may round what the server does not."""

from dataclasses import replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.equations.bits import Bits, Levels
from unmean.attacks.equations.products import multiplied_means
from unmean.precision import BFLOAT16, EPSILON, FLOAT16, FLOAT32, FLOAT64, SAME_DECIMALS, Precision
from unmean.transcript import Transcript
from unmean.transcript.rounds import means_of, runs_of

_SAMPLE = 600
_FIRST_LOOK = 8  # rows, which rule out most columns of a wide table cheaply
_FULL_DIGITS = 15
_FEW_NUMBERS = 12  # their digits alone may show a finer precision than the program has
FLOAT32_DIGITS = 9
_ZEROS_BEYOND_CHANCE = 3
_NATS_BEYOND_CHANCE = 7
_MOSTLY = 0.7
_STATED_LEEWAY = 5  # less than one decimal place


class Precisions:
    """As the header says, or coarser if the numbers look it."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        header = transcript.header
        self._numbers: dict[tuple[str, str | None], list[Floats]] = {}
        for line in sorted(transcript.messages, key=lambda m: (-m.round, str(m.run), str(m.party))):
            for field in ("centroids", "sums", "means", "seeds", "inertia"):
                if (array := getattr(line, field)) is not None:
                    sender = None if field == "centroids" else line.party
                    self._numbers.setdefault((field, sender), []).append(array.ravel())
        self._judged: dict[tuple[str, str | None], Precision] = {}
        self._levels: dict[str, Levels | None] = {}
        self._shared: dict[str, Precision] = {}
        self._stated = Precision.of_type(header.dtype)
        if header.decimals is not None and self._bear_out(absolute := 0.5 * 10.0**-header.decimals):
            self._stated = replace(self._stated, absolute=absolute)

    def of(self, field: str, party: str | None = None) -> Precision:
        key = (field, None if field == "centroids" else party)
        if key not in self._judged:
            self._judged[key] = self._judge(*key)
        return self._judged[key]

    @cached_property
    def behind_sums(self) -> Precision | None:
        """Of the means, where the sums were made as counts times them."""
        means = multiplied_means(self._transcript)
        return None if means is None else apparent_precision(means)

    def has(self, field: str) -> bool:
        return any(name == field for name, _ in self._numbers)

    def _bear_out(self, absolute: float) -> bool:
        """Whether the quotients, which fill every digit that a log keeps, are right to so much."""
        lines = self._transcript.messages
        start = min((line.round for line in lines), default=0)
        fields = [line.means for line in lines] + [m.centroids for m in lines if m.round > start]
        quotients = [one.ravel() for one in fields if one is not None]
        if not quotients or _means_are_exact(self._transcript):
            return True
        numbers = _sample(quotients)
        largest = np.nanmax(np.abs(numbers), initial=0)
        return bool(apparent_precision(numbers).error(largest) <= _STATED_LEEWAY * absolute)

    def _judge(self, field: str, party: str | None) -> Precision:
        stated, parts = self._stated, self._numbers.get((field, party))
        if stated.relative == FLOAT16 or not parts:
            return stated
        if field == "centroids" and _means_are_exact(self._transcript):
            return stated
        numbers = _sample(parts)
        if stated.absolute and field != "means":  # only those are sure to fill the stated decimals
            was_float32 = FLOAT32 <= apparent_precision(numbers).relative <= 2 * FLOAT32
            return replace(stated, relative=FLOAT32) if was_float32 else stated
        levels = Levels.of(parts) or (None if party is None else self._shared_levels(field))
        if levels and not finest_place(numbers[np.isfinite(numbers), None]):
            return Precision(FLOAT32, levels.widest_step(parts) / 2)
        seen = apparent_precision(numbers)
        if _are_few(numbers):
            seen = Precision.coarsest([seen, self._shared_precision(field)])
        # Quotients fill every digit that a log keeps, but sums of records may be short by
        # nature; `errors.py` tells that from rounding.
        natural = field == "sums" and seen.absolute
        return Precision.coarsest([stated, Precision(seen.relative) if natural else seen])

    def _shared_levels(self, field: str) -> Levels | None:
        """One party's numbers may be too few to show them."""
        if field not in self._levels:
            self._levels[field] = Levels.of(self._of_all_parties(field))
        return self._levels[field]

    def _shared_precision(self, field: str) -> Precision:
        """Of all parties together, and if need be of the centroids too, as one program wrote."""
        if field not in self._shared:
            numbers = _sample(self._of_all_parties(field) or self._numbers[field, None])
            if _are_few(numbers) and (centroids := self._numbers.get(("centroids", None))):
                numbers = np.append(numbers, _sample(centroids))
            self._shared[field] = apparent_precision(numbers)
        return self._shared[field]

    def _of_all_parties(self, field: str) -> list[Floats]:
        own = (parts for key, parts in self._numbers.items() if key[0] == field and key[1])
        return list(chain(*own))


def _are_few(numbers: Floats) -> bool:
    return len(np.unique(np.abs(numbers))) < _FEW_NUMBERS


def apparent_precision(numbers: Floats) -> Precision:
    """The rounding that would leave numbers spelled like these."""
    numbers = _thinned(numbers[np.isfinite(numbers) & (numbers != 0)])
    if not numbers.size:
        return Precision()
    if (bits := Bits(numbers)).relative or bits.unit:
        wider = FLOAT32 if bits.fits_float32 else FLOAT64
        return Precision(bits.relative or wider, bits.unit / 2)
    digits, decimals = digits_and_decimals(numbers)
    most, places = int(digits.max()), max(0, int(decimals.max()))
    if bits.fits_float32 and most > FLOAT32_DIGITS:
        return Precision(FLOAT32)
    if most > _FULL_DIGITS:
        return Precision()
    if np.mean(decimals == decimals.max()) < _MOSTLY:  # shortest spellings have no fixed decimals
        for kind, relative, held in ((np.float16, FLOAT16, 3), (np.float32, FLOAT32, 7)):
            if most > held and places and _are_shortest_of(kind, numbers):
                return Precision(2 * relative)
    # Whole numbers end in zeros by nature, so their digits count only where many of them do.
    by_digits = np.mean(digits == most) > np.mean(np.maximum(decimals, 0) == places)
    _, distinct = np.unique(np.abs(numbers), return_index=True)
    numbers, digits, decimals = numbers[distinct], digits[distinct], decimals[distinct]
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
    some = _thinned(numbers[np.isfinite(numbers) & (numbers != 0)])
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


def _sample(parts: list[Floats]) -> Floats:
    return np.concatenate([_thinned(part) for part in parts[:: 1 + len(parts) // _SAMPLE]])


def _thinned(numbers: Floats) -> Floats:
    if len(numbers) <= _SAMPLE:
        return numbers
    return numbers[np.random.default_rng(0).integers(len(numbers), size=_SAMPLE)]


def digits_and_decimals(numbers: Floats) -> tuple[Ints, Ints]:
    spelled = [np.format_float_scientific(abs(number), trim="-").split("e") for number in numbers]
    digits = np.array([len(mantissa.replace(".", "")) for mantissa, _ in spelled])
    return digits, digits - 1 - np.array([int(exponent) for _, exponent in spelled])


def _means_are_exact(transcript: Transcript) -> bool:
    """Whether centroids are the sums before them over the counts, to the last bit: then short
    numbers are short by chance, not rounded."""
    compared = False
    for rounds in runs_of(transcript).values():
        for one, following in pairwise(rounds):
            announced = following.overall.centroids
            means = means_of(one.overall) if one.overall.means is None else None
            if means is not None and announced is not None and means.shape == announced.shape:
                if (np.abs(means - announced) > FLOAT64 * np.abs(means)).any():
                    return False
                compared = True
    return compared
