"""Checking one party's tallies against the model, and keeping what holds.

The model: in every round the same records each go to their nearest centroid, and the counts and
sums are exact up to the transcript's precision.
"""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.alignment import with_checked_centroids
from unmean.attacks.equations.domain import CONTRADICTED, Domain
from unmean.attacks.equations.errors import (
    ACCUMULATION,
    SumErrors,
    errors_of,
    rule_out_rounding,
    strays,
)
from unmean.attacks.equations.system import System
from unmean.attacks.equations.tallies import Tally, n_distinct
from unmean.attacks.equations.weights import may_be_weighted
from unmean.findings import Recovery
from unmean.findings.model import misfit, remark
from unmean.precision import FLOAT32, Precision
from unmean.transcript import Header

_COUNT_NOISE = 0.3
FRACTIONAL = (
    "Counts are not whole numbers, as with noise, weights or soft clustering (--protocol fuzzy:M)."
)
EMPTY_HAS_SUM = "An empty cluster has a sum, as with noise."
NOISY = (
    "Totals differ from round to round, as with noise, rows that changed or mini-batches "
    "(--protocol mini-batch)."
)
_AS_IF_COMPRESSED = (
    "as when they are compressed. If they are right to some decimal place, give it as the header's "
    "`decimals`."
)
LOSSY = f"Totals differ from round to round though some sums repeat, {_AS_IF_COMPRESSED}"
OFF_CENTRE = f"The sums do not add up as the header's `offset` suggests, {_AS_IF_COMPRESSED}"


@dataclass(frozen=True, eq=False)
class _Cohort:
    """Rounds over the same records."""

    tallies: list[Tally]
    errors: SumErrors
    withholds: bool = False  # clusters were kept back
    vouched: bool = True  # its totals are known to be steady


def systems_of(
    tallies: list[Tally], header: Header, precision: Precision, presumed_exact: bool = True
) -> tuple[list[System], Recovery]:
    """The systems that can be peeled, and what must be said about the rest. `precision` is that of
    the centroids."""
    counts = np.concatenate([tally.counts for tally in tallies])
    count_noise = np.abs(counts - np.round(counts)).max()
    if count_noise > _COUNT_NOISE or counts.min() < -_COUNT_NOISE or may_be_weighted(tallies):
        return [], misfit(FRACTIONAL)
    tallies = [replace(tally, counts=np.round(tally.counts)) for tally in tallies]
    blank = [tally for tally in tallies if not tally.counts.any()]
    tallies = [tally for tally in tallies if tally.counts.any()]
    remarks = Recovery()
    if any(tally.sums.any() for tally in blank):
        remarks += misfit(EMPTY_HAS_SUM)
    if not tallies:
        return [], remarks
    domain = Domain.of(header, tallies[0].sums.shape[1])
    cohorts, on_totals = _cohorts(tallies, header, domain, presumed_exact)
    remarks += on_totals
    if count_noise > FLOAT32 * ACCUMULATION * counts.max():
        remarks += misfit(FRACTIONAL)
    systems = []
    for cohort in cohorts:
        system, on_system = _system(cohort, header, domain, precision)
        systems += [system] if system else []
        remarks += on_system
    return systems, remarks


def _system(
    cohort: _Cohort, header: Header, domain: Domain, precision: Precision
) -> tuple[System | None, Recovery]:
    tallies, errors, remarks = cohort.tallies, cohort.errors, Recovery()
    counts, sums = (
        np.concatenate([getattr(one, part) for one in tallies]) for part in ("counts", "sums")
    )
    filled = counts > 0
    if (np.abs(sums[~filled]) > 2 * errors.of(np.ones(1))).any():
        return None, misfit(EMPTY_HAS_SUM)
    counts, sums = counts[filled], sums[filled]
    fitted, agrees = domain.fitted_to(sums, counts, errors.of(counts))
    if errors.cast and not fitted.explains(sums, counts, errors.of_sums(counts, sums)):
        errors = replace(errors, before_cast=None, cast=0.0)
    if not agrees:
        remarks += misfit(CONTRADICTED)
        if all(n_distinct(part) == 1 for part in by_total(tallies, errors)):  # nothing vouches
            return None, remarks
    checked, on_centroids = with_checked_centroids(tallies, errors, precision)
    system = System(
        tallies=checked,
        domain=fitted,
        precision=precision,
        errors=errors,
        withholds=cohort.withholds,
        sums_hold=agrees and cohort.vouched and errors.certain and not errors.measured,
        resampled=header.sampling != "none",
    )
    return system, remarks + on_centroids


def _cohorts(
    tallies: list[Tally], header: Header, domain: Domain, presumed_exact: bool
) -> tuple[list[_Cohort], Recovery]:
    """Rounds over the same records have the same total."""

    def apart(some: list[Tally], vouched: bool = True) -> _Cohort:
        return _Cohort(some, errors_of(some, domain, presumed_exact), vouched=vouched)

    errors = errors_of(tallies, domain, presumed_exact)
    sizes = np.array([tally.counts.sum() for tally in tallies])
    parts = by_total(tallies, errors)
    if len(parts) == 1:
        return [_Cohort(tallies, errors)], Recovery()
    whole = sum(part[0].counts.sum() == sizes.max() and part[0].counts.all() for part in parts)
    if whole <= 1 and np.ptp(sizes) and _keeps_back(tallies, sizes):
        return [_Cohort(tallies, errors, withholds=True)], remark(
            "Small clusters seem to be kept back."
        )
    steady = [n_distinct(part) > 1 for part in parts]
    lossy = _seem_lossy(parts) and not any(map(rule_out_rounding, parts))
    if any(steady) and not lossy:
        mostly = 2 * sum(len(part) for part in compress(parts, steady)) >= len(tallies)
        pairs = zip(parts, steady, strict=True)
        kept = (
            apart(part, vouched)
            for part, vouched in pairs
            if vouched or (mostly and not any(tally.inferred for tally in part))
        )
        # A coarse round widens the errors by which the others were parted.
        return [one for one in kept if len(by_total(one.tallies, one.errors)) == 1], misfit(
            "The rounds are not all over the same records (a client that missed rounds, or rows "
            "that changed); those with equal totals were attacked together."
        )
    why = misfit(LOSSY if lossy else NOISY)
    if np.ptp(sizes) or len(parts) < 3:
        return [], why
    fewest = min(len(tally.counts) for tally in tallies)
    noise = 6 * np.sqrt((strays(tallies) ** 2).mean(axis=0) / fewest)
    noisy = SumErrors(
        per_record=errors.per_record,
        per_row=errors.per_row + np.maximum(noise, np.median(noise)),
        roundoff_only=np.zeros(len(noise), dtype=bool),
        measured=True,
    )
    return [_Cohort(tallies, noisy)], why


def _seem_lossy(parts: list[list[Tally]]) -> bool:
    """Within a run, as many records have two totals. Yet some sums repeat, which fresh noise or a
    fresh sample would not allow. Some rounds then keep their total by luck."""
    sized = [key for part in parts for key in {(one.run, one.counts.sum()) for one in part}]
    sums = np.concatenate([one.sums[one.counts > 1] for part in parts for one in part])
    return len(set(sized)) < len(sized) and len(set(map(bytes, sums))) < len(sums)


def by_total(tallies: list[Tally], errors: SumErrors) -> list[list[Tally]]:
    sizes = np.array([tally.counts.sum() for tally in tallies])
    totals = np.array([tally.sums.sum(axis=0) for tally in tallies])
    slack = 2 * errors.of(sizes, max(len(tally.counts) for tally in tallies))
    parts, unplaced = [], np.ones(len(tallies), dtype=bool)
    while unplaced.any():
        first = unplaced.argmax()
        alike = (sizes == sizes[first]) & (np.abs(totals - totals[first]) <= slack).all(axis=1)
        parts.append([tallies[index] for index in np.flatnonzero(alike & unplaced)])
        unplaced &= ~alike
    return parts


def _keeps_back(tallies: list[Tally], sizes: Floats) -> bool:
    """Whether every round's shortfall fits into its empty clusters, each of them smaller than
    any cluster that was ever reported."""
    smallest = min(tally.counts[tally.counts > 0].min() for tally in tallies)
    room = np.array([(tally.counts == 0).sum() for tally in tallies]) * (smallest - 1)
    return bool((sizes.max() - sizes <= room).all())
