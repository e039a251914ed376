"""How far one party's sums can be off: as their digits say, or as their totals show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.attacks.equations.bits import Bits
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.spelling import (
    columns_of_multiples,
    finest_place,
    last_places,
    multiples,
)
from unmean.attacks.equations.tallies import THE_REST, Tally, n_distinct
from unmean.precision import BFLOAT16, FLOAT16, FLOAT16_FLOOR, FLOAT32, FLOAT64, SAME, Precision

ACCUMULATION = 64  # how far round-off may pile up in a sum, beyond that of storing it
_MOST_ROUNDINGS = 8  # how much more a total may stray than one rounding of each sum explains
_CAST = 100 * FLOAT32  # relative; no one adds up in anything coarser
_CAST_TWICE = 1.5  # the clients' sums, and then their total
_ADDED_UP = 2  # a total may hold several clients' roundings, which few rounds need not show
_FEW_ROUNDS = 2
_ROUND_TOTAL = 50  # times the sums' last place
# Nats of evidence that short sums were not rounded: for an exact finding, and for a proof.
_PROBABLY_EXACT, _SURELY_EXACT = 5, 12
# To tell one cast from several: strays over all features, and their variance to that of one cast.
_STRAYS_TO_TELL, _MOST_VARIANCE = 16, 1.5


@dataclass(frozen=True, eq=False, kw_only=True)
class SumErrors:
    """Row r's sum is off by at most `count[r] * per_record + per_row`, feature by feature."""

    per_record: Floats  # (d,)
    per_row: Floats  # (d,)
    roundoff_only: Mask  # (d,) where that is no more than float32 or better leaves
    measured: bool = False  # as noise, not derived from rounding
    certain: bool = True  # false if short sums are taken to be exact, but may have been rounded
    in_steps: bool = False  # of fixed point or int8, which may round to either neighbour at random
    before_cast: "SumErrors | None" = None  # where each sum was then cast once,
    cast: float = 0.0  # to this relative precision

    def of(self, records: Floats, rows: Floats | float = 1.0) -> Floats:
        """(C, d) bounds for C combinations, each of so many rows over so many records."""
        return records[:, None] * self.per_record + np.multiply.outer(rows, self.per_row)

    def of_sums(self, counts: Floats, sums: Floats) -> Floats:
        """(R, d) bounds for rows as they were sent. A cast does less to the smaller numbers."""
        if self.before_cast is None:
            return self.of(counts)
        own = self.before_cast.of(counts) + _half_places(sums, self.cast) + FLOAT16_FLOOR
        return np.minimum(own, self.of(counts))

    def scaled(self, factor: float) -> "SumErrors":
        return replace(self, per_record=self.per_record * factor, per_row=self.per_row * factor)


def errors_of(tallies: Sequence[Tally], domain: Domain, presumed_exact: bool) -> SumErrors:
    """The finest reading under which rounds of one size have one total.

    `presumed_exact` says that, short of evidence either way, short sums were not rounded.
    """
    tallies = _as_narrow_as_lone_rows(tallies)
    stated = _stated(tallies, domain)
    rounded = None
    if unit := _doubtful_place(tallies):
        rounded = _stated(tallies, domain, unit / 2)
        # Fine fixed point can pass for float32, but exact sums of it would add up to the last bit.
        if not _is_decimal(unit) and strays(tallies).any():
            stated, rounded = rounded, None
    # Rounding explains a stray only up to its size, while round-off piles up.
    readings = [(stated, ACCUMULATION if stated.roundoff_only.all() else _MOST_ROUNDINGS)]
    readings += [(rounded, _MOST_ROUNDINGS)] if rounded else []
    readings.append((_stated(tallies, domain, relative=FLOAT32), ACCUMULATION))
    for reading, limit in readings:
        if (excess := _excess(tallies, reading)) <= limit:
            errors = reading.scaled(max(1, 1.5 * excess))
            if reading is stated and rounded:
                return _if_short(errors, rounded, tallies, unit, presumed_exact)
            return errors
    return stated


def _doubtful_place(tallies: Sequence[Tally]) -> float:
    """Where the sums end, if they may have been rounded to it unsaid, or 0. A stated place is
    believed, except of shorter sums of centred rows: those are not short by nature."""
    said, sums = max(2 * tally.precision.absolute for tally in tallies), tallies[0].sums
    is_centred = (np.abs(sums.sum(axis=0)) <= FLOAT64 * np.abs(sums).sum(axis=0)).all()
    if any(tally.from_means for tally in tallies) or (said and not is_centred):
        return 0.0
    unit = finest_place(np.concatenate([one.as_sent for one in tallies]))
    return unit if unit > 2 * said else 0.0


def _as_narrow_as_lone_rows(tallies: Sequence[Tally]) -> Sequence[Tally]:
    """Adding up hides the clients' type, and so few rounds do not show its errors. But a lone row
    is one client's own number."""
    if tallies[0].party is not None or n_distinct(tallies) > _FEW_ROUNDS:
        return tallies
    alone = np.concatenate([one.sums[one.counts == 1] for one in tallies])
    own = Precision(Bits(alone).relative if alone.any() else 0.0)
    return [replace(one, precision=Precision.coarsest([one.precision, own])) for one in tallies]


def strays(tallies: Sequence[Tally]) -> Floats:
    """(T, d): how far each round's total lies from the median of the rounds of its size."""
    sizes = np.array([tally.counts.sum() for tally in tallies])
    totals = np.array([tally.sums.sum(axis=0) for tally in tallies])
    same_size = sizes[:, None] == np.unique(sizes)
    middles = np.array([np.median(totals[chosen], axis=0) for chosen in same_size.T])
    return np.abs(totals - middles[same_size.argmax(axis=1)])


def _excess(tallies: Sequence[Tally], errors: SumErrors) -> float:
    """Independent errors of k rows add up to about the root of k times one row's."""
    sizes = np.array([tally.counts.sum() for tally in tallies])
    root = np.sqrt(max(len(tally.counts) for tally in tallies))
    expected, seen = errors.of(sizes / root, root), strays(tallies)
    ratios = np.divide(seen, expected, out=np.where(seen > 0, np.inf, 0), where=expected > 0)
    return float(ratios.max())


def _stated(
    tallies: Sequence[Tally], domain: Domain, absolute: float = 0.0, relative: float = 0.0
) -> SumErrors:
    """From the tallies' own precision, or a coarser one that is given."""
    counts = np.concatenate([tally.counts for tally in tallies])
    sums = np.concatenate([tally.sums for tally in tallies])
    means = sums[counts > 0] / counts[counts > 0, None]
    relative = max(relative, *(tally.precision.relative for tally in tallies))
    # Values of both signs cancel in a mean, but not in the round-off of adding them.
    magnitude = np.abs(means).max(axis=0)
    reach = np.where(
        domain.bounded, np.maximum(np.abs(domain.lower), np.abs(domain.upper)), magnitude
    )
    if relative > _CAST and not any(
        tally.from_means or tally.cancellation > 1 for tally in tallies
    ):
        return _cast(tallies, domain, absolute)
    if relative < FLOAT32 or (domain.origin.any() and relative <= _CAST):
        # Scaling rounds each record at the size that it had before, which no total shows.
        magnitude = np.maximum(magnitude, reach) + np.abs(domain.origin)
    # What is left of a larger sum keeps its round-off, however small it is itself.
    cancelled = [
        np.abs(one.operands).max(axis=0)
        for one in tallies
        if one.operands is not None and one.cancellation > 1
    ]
    cancellation = max(tally.cancellation for tally in tallies)
    roundoff = relative * np.max([magnitude * cancellation, *cancelled], axis=0)
    # The search centres all sums among the centroids, which rounds even a column of zeros.
    used = [np.abs(tally.centroids).max(axis=0) for tally in tallies if tally.centroids is not None]
    roundoff = roundoff + FLOAT64 * np.nan_to_num(np.max([magnitude, *used], axis=0))
    of_means = max(tally.mean_rounding for tally in tallies)
    absolute = max(absolute, *(tally.precision.absolute for tally in tallies))
    of_sums = np.full(len(magnitude), absolute * max(tally.roundings for tally in tallies))
    if absolute:
        if tallies[0].party is None and tallies[0].roundings == 1:
            of_sums *= _ADDED_UP
        # Rounding leaves a sum alone if its grid is as coarse.
        unit = 2 * absolute
        of_sums[multiples(domain.step, unit) & multiples(domain.origin, unit)] = 0
        nonzero = np.count_nonzero(sums, axis=0) > 0
        coarser = 10 * unit if _is_decimal(unit) else max(1, 10 * unit)
        shorter = columns_of_multiples(sums, coarser, nonzero, np.zeros(len(of_sums)))
        if shorter.any() and len(np.unique(sums, axis=0)) > 8:
            of_sums[shorter] = 0
    fine = (of_means + of_sums <= FLOAT32 * magnitude) & (relative <= 2 * FLOAT32)
    return SumErrors(
        per_record=roundoff + of_means,
        per_row=of_sums,
        roundoff_only=fine,
        in_steps=bool(absolute) and not _is_decimal(2 * absolute),
    )


def _cast(tallies: Sequence[Tally], domain: Domain, absolute: float) -> SumErrors:
    """So coarse a type only carries sums that were made in a finer one. Each is then off by half
    its last place: no more than the largest one is, and no more than its share of the mean."""
    relative = max(tally.precision.relative for tally in tallies)
    fine = _stated(
        [replace(one, precision=Precision(FLOAT32, one.precision.absolute)) for one in tallies],
        domain,
        absolute,
    )
    counts = np.concatenate([tally.counts for tally in tallies])
    sums, counts = np.concatenate([tally.sums for tally in tallies])[counts > 0], counts[counts > 0]
    roundings = max(tally.roundings for tally in tallies)
    errors = _half_places(sums, relative) * roundings
    by_row, by_record = errors.max(axis=0), (errors / counts[:, None]).max(axis=0)
    added_up = tallies[0].party is None  # its parts' errors need not shrink with the total
    evenly = added_up | (by_row < by_record * counts.mean())
    alike = SumErrors(
        per_record=fine.per_record + np.where(evenly, 0, by_record),
        per_row=fine.per_row
        + FLOAT16_FLOOR
        + np.where(evenly, by_row, 0) * (_CAST_TWICE if added_up else 1),
        roundoff_only=np.zeros(len(by_row), dtype=bool),
    )
    each = replace(alike, before_cast=fine, cast=relative)
    return each if not added_up and roundings == 1 and _were_cast_once(tallies, each) else alike


def _half_places(sums: Floats, relative: float) -> Floats:
    if relative in (BFLOAT16, FLOAT16):
        sums = np.ldexp(0.5, np.frexp(sums)[1]) * (sums != 0)
    return relative * np.abs(sums)


def _were_cast_once(tallies: Sequence[Tally], errors: SumErrors) -> bool:
    """Whether the total changes from round to round by no more than one cast of each sum that
    changed would explain. It does by more where a client adds up in the coarse type."""
    ratios: list[float] = []
    for one, later in pairwise(tallies):
        if one.sums.shape == later.sums.shape:
            changed = np.tile((one.sums != later.sums).any(axis=1), 2)
            counts, sums = np.append(one.counts, later.counts), np.vstack([one.sums, -later.sums])
            stray, bounds = sums.sum(axis=0), errors.of_sums(counts, sums)[changed]
            if (np.abs(stray) > bounds.sum(axis=0)).any():
                return False
            if changed.any():
                ratios += (3 * stray**2 / (bounds**2).sum(axis=0)).tolist()
    return len(ratios) >= _STRAYS_TO_TELL and bool(np.mean(ratios) <= _MOST_VARIANCE)


def _if_short(
    exact: SumErrors, rounded: SumErrors, tallies: Sequence[Tally], unit: float, presumed: bool
) -> SumErrors:
    """Sums of few places with one total: records on such a grid, or rounding that happened to
    cancel. Each further round in which it would have had to cancel speaks for the records."""
    counts = np.concatenate([tally.counts for tally in tallies])[:, None]
    sums = np.concatenate([tally.sums for tally in tallies])
    yes_or_no = (unit == 1) & ((sums >= 0) & (sums <= counts)).all(axis=0)
    open_to_doubt = ~rounded.roundoff_only & (rounded.per_row > 0) & ~yes_or_no
    # 0.30000000000000004 was added up after any rounding, so its sender did not round it.
    decimals = round(-np.log10(unit))
    frayed = _is_decimal(unit) and any(
        (one.as_sent != one.as_sent.round(decimals)).any() for one in tallies
    )
    if frayed and tallies[0].party not in (None, THE_REST):
        return exact
    # Rounding that is no more than round-off is allowed for without further thought.
    exact = replace(exact, per_row=np.where(rounded.roundoff_only, rounded.per_row, exact.per_row))
    if not open_to_doubt.any():
        return exact
    places = last_places(sums)
    each = _evidence(tallies, sums, places)
    jointly = each[open_to_doubt & ~(places > unit)].sum()
    if each[open_to_doubt].min() >= _SURELY_EXACT or (frayed and jointly >= _SURELY_EXACT):
        return exact
    if presumed or frayed or jointly >= _PROBABLY_EXACT:
        return replace(exact, certain=False)
    return rounded


def rule_out_rounding(tallies: Sequence[Tally]) -> bool:
    """Whether these rounds are too many to have kept their total by luck. Rounds that lack some
    clusters have no total to be held against."""
    if len({tally.counts.sum() for tally in tallies}) != 1:
        return False
    sums = np.concatenate([tally.sums for tally in tallies])
    each = _evidence(tallies, sums, last_places(sums))
    return bool(each[sums.any(axis=0)].sum() >= _SURELY_EXACT)


def _is_decimal(unit: float) -> bool:
    return math.isclose(unit, 10.0 ** round(math.log10(unit)))


def _evidence(tallies: Sequence[Tally], sums: Floats, places: Floats) -> Floats:
    """Nats against rounding from each feature. Two rounded halves of a fixed total keep their sum
    in R rounds with a chance of 2 / (R + 1), and always if it is a round number, as that of
    centred rows or ranks is; three or more parts lose it geometrically."""
    distinct = {frozenset(map(bytes, tally.sums[tally.counts != 0])) for tally in tallies}
    settled = frozenset.intersection(*distinct)  # these are off by the same in every round
    halves = sum(len(parts - settled) == 2 for parts in distinct)
    more = sum(len(parts - settled) > 2 for parts in distinct)
    round_unit = _ROUND_TOTAL * np.nan_to_num(places, nan=SAME)
    is_round = multiples(tallies[0].sums.sum(axis=0), round_unit, np.abs(sums).max(axis=0))
    return np.log(max(1, (halves + 1) / 2)) * ~is_round + 0.3 * max(0, more - 1)
