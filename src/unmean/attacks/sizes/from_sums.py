"""Cluster sizes from sums alone, and what can be read where they stay unknown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.attacks.equations.domain import CONTRADICTED, Domain
from unmean.attacks.equations.spelling import finest_place, multiples
from unmean.attacks.equations.tallies import Basis, Tally
from unmean.attacks.sizes.round_means import RoundMeans
from unmean.findings import Finding, Recovery, Term
from unmean.findings.model import misfit, unfinished
from unmean.precision import FLOAT32, SAME, SAME_DECIMALS, Precision
from unmean.transcript import Message


@dataclass(frozen=True, eq=False)
class RoundSums:
    line: Message
    centroids: Floats | None
    basis: Basis
    precision: Precision
    means: RoundMeans | None  # of the same round, if the transcript has them

    @property
    def sums(self) -> Floats:
        assert self.line.sums is not None
        return self.line.sums

    def term(self, weight: float, cluster: int) -> Term:
        return Term(weight, "sums", self.line.run, self.line.round, self.line.party, cluster)


def tallies_from_sums(rounds: Sequence[RoundSums], domain: Domain) -> tuple[list[Tally], Recovery]:
    """One party's. Tallies where the counts follow; for the other rounds the single records that
    the range isolates, and as guesses the changes that could be one record. In the units sent."""
    tallies: list[Tally] = []
    recovery = Recovery()
    findings: dict[bytes, Finding] = {}
    error, roundoff_only = _error(rounds, domain)
    fewest, most = count_bounds(np.concatenate([one.sums for one in rounds]), 2 * error, domain)
    if (fewest > most).any():
        domain = domain.without_range()
        recovery += misfit(CONTRADICTED)
    for _, entries in groupby(rounds, key=lambda one: one.line.run):
        run = list(entries)
        totals = np.array([one.sums.sum(axis=0) for one in run])
        steady = bool((np.ptp(totals, axis=0) <= 16 * len(run[0].sums) * error).all())
        counted = [_tally(one, error, domain) for one in run]
        tallies += filter(None, counted)
        if all(counted):
            continue
        recovery += unfinished(
            "Without counts, a change of one record cannot be told from two in and one out; "
            "such changes are listed as guesses."
        )
        if not steady:
            recovery += misfit("Totals differ between rounds, as with noise or rows that changed.")
        for finding in _readable(run, error, roundoff_only, steady, domain):
            key = finding.values.round(SAME_DECIMALS).tobytes()
            if key not in findings or finding.grade == "proven":
                findings[key] = finding
    return tallies, recovery + Recovery(tuple(findings.values()))


def _error(rounds: Sequence[RoundSums], domain: Domain) -> tuple[Floats, bool]:
    """Of one sum, which may have been rounded if it is short; and whether that is all round-off."""
    sums = np.concatenate([one.sums for one in rounds])
    precision, size = rounds[0].precision, np.abs(sums).max(axis=0)
    unit = 2 * precision.absolute or finest_place(sums)
    rounding = np.full(len(size), unit / 2)
    if unit:
        rounding[multiples(domain.step, unit) & multiples(domain.origin, unit)] = 0
    fine = precision.relative <= 2 * FLOAT32 and (rounding <= FLOAT32 * size).all()
    return precision.relative * (size + np.abs(domain.origin)) + rounding, bool(fine)


def count_bounds(sums: Floats, errors: Floats, domain: Domain) -> tuple[Floats, Floats]:
    """The fewest and most records that can add up to each sum, by features of one sign."""
    signs = np.where(domain.upper < 0, -1, 1)
    near, far = np.sort([signs * domain.lower, signs * domain.upper], axis=0)
    sums = sums * signs
    with np.errstate(divide="ignore", invalid="ignore"):
        fewest = np.where((near >= 0) & (far > 0), (sums - errors) / far, 0).max(axis=1)
        most = np.where(near > 0, (sums + errors) / near, np.inf).min(axis=1)
    fewest = np.maximum(np.ceil(fewest - SAME), (np.abs(sums) > errors).any(axis=1))
    return fewest, np.floor(most + SAME)


def _tally(one: RoundSums, error: Floats, domain: Domain) -> Tally | None:
    """Counts from the range, or as sums over means."""
    fewest, most = count_bounds(one.sums, np.broadcast_to(error, one.sums.shape), domain)
    counts, inferred = fewest if (fewest == most).all() else None, False
    if counts is None and one.means is not None:
        counts = _ratios(one.sums, np.nan_to_num(one.means.means), error, one.means.precision)
        inferred = one.line.means is None
    if counts is None and one.line.party is None and one.centroids is not None:
        # The last round repeats the one before.
        counts, inferred = _ratios(one.sums, one.centroids, error, one.precision), True
    if counts is None:
        return None
    return Tally(
        run=one.line.run,
        round=one.line.round,
        party=one.line.party,
        counts=counts,
        sums=one.sums,
        centroids=one.centroids,
        source=("sums", one.line.round),
        basis=one.basis,
        precision=one.precision,
        inferred=inferred,
    )


def _ratios(sums: Floats, means: Floats, error: Floats, precision: Precision) -> Floats | None:
    """The one whole number for each cluster that takes its mean to its sum."""
    if means.shape != sums.shape:
        return None
    means = np.nan_to_num(means)
    blur = precision.error(np.abs(means).max(axis=0))
    weights = means / np.maximum(error + blur, np.finfo(np.float32).tiny) ** 2
    counts = np.round(
        (sums * weights).sum(axis=1) / np.maximum((means * weights).sum(axis=1), SAME)
    )

    def fits(counts: Floats) -> Mask:
        slack = 4 * (error + np.abs(counts)[:, None] * blur)
        return np.asarray((np.abs(counts[:, None] * means - sums) <= slack).all(axis=1))

    unique = ~(fits(counts + 1) | fits(counts - 1)) | ~means.any(axis=1)
    return counts if (fits(counts) & unique & (counts >= 0)).all() else None


def _readable(
    run: list[RoundSums], error: Floats, roundoff_only: bool, steady: bool, domain: Domain
) -> Iterator[Finding]:
    for value, terms in _rows_and_changes(run):
        bound = 4 * error * len(terms)
        if not domain.holds(value, bound).all() or (np.abs(value) <= bound).all():
            continue
        alone = len(terms) == 1 and count_bounds(value[None], bound[None], domain)[1][0] == 1
        proven = alone and steady
        if proven or domain.bounded.any():
            value, bound = domain.snap(value, bound)
            yield Finding(
                value,
                "proven" if proven else "guess",
                "peel",
                party=terms[0].party,
                terms=terms,
                reason="the range leaves room for one record only" if proven else "",
                error_bound=bound,
                exact=roundoff_only or bool(domain.fixes(value, bound).all()),
            )


def _rows_and_changes(run: list[RoundSums]) -> Iterator[tuple[Floats, tuple[Term, ...]]]:
    for one in run:
        yield from ((row, (one.term(1, cluster),)) for cluster, row in enumerate(one.sums))
    for early, late in pairwise(run):
        if early.sums.shape == late.sums.shape:
            for cluster, change in enumerate(late.sums - early.sums):
                for sign in (1, -1):
                    yield sign * change, (late.term(sign, cluster), early.term(-sign, cluster))
