"""What a cluster gives away as it stands: that it is tiny, or that all in it share a rare value."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.errors import SumErrors, errors_of, strays
from unmean.attacks.equations.tallies import THE_REST, Series, Tally
from unmean.findings import GroupSum, Recovery
from unmean.findings.model import scaled, unfinished
from unmean.precision import SAME
from unmean.transcript import Header
from unmean.transcript.knowledge import Knowledge

_TINY = 4
_SMALL_CELL = 10  # the usual rule for published counts
_RARE = 0.25  # of the rows, at most
_MOST_LISTED = 200
_ERROR_MARGIN = 4
_NOISE_MARGIN = 3  # times the most that a total strays
_SHARP = 0.1  # of the step from no to yes
_MAY_SHARE = (
    "All members of a cluster seem to give the same rare answer, in a feature that looks like yes "
    "or no. Its range would tell (--range)."
)


@dataclass(frozen=True, eq=False)
class _Sender:
    tallies: list[Tally]
    errors: SumErrors
    noise: Floats  # a bound, where totals stray by more than those errors
    domain: Domain  # less what the sums contradict
    holds: bool  # nothing strays, and nothing is contradicted

    @classmethod
    def of(cls, tallies: list[Tally], header: Header, sampled: bool, fits: bool) -> "_Sender":
        stated = Domain.of(header, tallies[0].sums.shape[1])
        errors = errors_of(tallies, stated, presumed_exact=False)
        counts, sums = _rows(tallies)
        stray = strays(tallies).max(axis=0) * (not sampled)
        most = max(tallies, key=lambda one: one.counts.sum()).counts
        steady = (stray <= _ERROR_MARGIN * errors.of(most).sum(axis=0)).all()
        noise = _NOISE_MARGIN * np.maximum(stray, np.median(stray)) * (not steady)
        filled = counts > 0
        error = _ERROR_MARGIN * errors.of(counts[filled]) + noise
        domain, agrees = stated.fitted_to(sums[filled], counts[filled], error)
        return cls(tallies, errors, noise, domain, bool(fits and agrees and steady))

    def error_in_answers(self, tally: Tally, unit: Floats) -> Floats:
        """(k, d). Where short sums may be rounded by a whole answer, they are taken as exact."""
        widest = 2 * _ERROR_MARGIN * self.errors.of(tally.counts)
        own = np.maximum(2 * _ERROR_MARGIN * tally.error, widest * (widest < _SHARP * unit))
        return own / unit + SAME * tally.counts[:, None]


@dataclass(frozen=True, eq=False)
class _Answers:
    rare: Floats  # for each yes/no feature the answer that few give, and NaN for the others
    unit: Floats  # from no to yes
    capped: Mask  # by the header; otherwise a 2 and a 0 may pass for two ayes


def small_clusters(
    series: Series, header: Header, knowledge: Knowledge, *, sampled: bool, fits: bool
) -> Recovery:
    """In the units sent. In a feature that the user named, a cluster of any size counts. Nothing
    is proven unless the transcript `fits` in all else."""
    whole = {
        party: some
        for party, tallies in series.items()
        if party != THE_REST and (some := [one for one in tallies if _is_counted(one)])
    }
    sender = cache(lambda party: _Sender.of(whole[party], header, sampled, fits))
    largest = np.inf if knowledge.sensitive else _SMALL_CELL
    groups: dict[tuple[float, bytes], GroupSum] = {}
    doubt = Recovery()
    for party, tallies in whole.items():
        if any(((one.counts > 1) & (one.counts <= largest)).any() for one in tallies):
            answers = _answers(sender(None if None in whole else party), header)
            for tally, cluster, shared in _clusters(sender(party), answers, knowledge, largest):
                if (shared & ~answers.capped).any():
                    doubt = unfinished(_MAY_SHARE)
                rare = np.where(shared & answers.capped, answers.rare, np.nan)
                if tally.counts[cluster] <= _TINY or not np.isnan(rare).all():
                    group = _group(sender(party), tally, cluster, rare)
                    groups.setdefault((group.size, group.mean.astype(np.float32).tobytes()), group)
    ranked = sorted(groups.values(), key=lambda group: (not group.rare_features, group.size))
    return Recovery(groups=tuple(ranked[:_MOST_LISTED])) + doubt


def _is_counted(tally: Tally) -> bool:
    return tally.is_counted and bool(tally.counts.any())


def _rows(tallies: list[Tally]) -> tuple[Floats, Floats]:
    return np.concatenate([one.counts for one in tallies]), np.vstack([one.sums for one in tallies])


def _answers(sender: _Sender, header: Header) -> _Answers:
    counts, sums = _rows(sender.tallies)
    counts, domain = counts[:, None], Domain.of(header, sums.shape[1])
    zero, one = (header.to_sent_units(np.full(sums.shape[1], end)) for end in (0.0, 1.0))
    ranged = domain.bounded  # its ends are then the answers, in whatever code
    no, yes = np.where(ranged, domain.lower, zero), np.where(ranged, domain.upper, one)
    unit = np.where(yes > no, yes - no, np.nan)  # beside a huge offset, 1 rounds to 0
    ayes = (sums - counts * no) / unit
    slack = np.vstack([sender.error_in_answers(tally, unit) for tally in sender.tallies])
    counted = (np.abs(ayes - ayes.round()) <= slack) & (ayes >= -slack) & (ayes <= counts + slack)
    seeming = counted.all(axis=0) & (slack < _SHARP).all(axis=0)
    seeming &= np.isinf(domain.upper) | (domain.upper <= yes)
    share = ayes.sum(axis=0) / counts.sum()
    rare = np.where(share < 0.5, yes, no)
    is_rare = (domain.two_valued | seeming) & (np.minimum(share, 1 - share) <= _RARE)
    return _Answers(np.where(is_rare, rare, np.nan), unit, np.isfinite(domain.upper))


def _clusters(
    sender: _Sender, answers: _Answers, knowledge: Knowledge, largest: float
) -> Iterator[tuple[Tally, int, Mask]]:
    """Those of up to `largest` rows, with the features in which all give the rare answer."""
    named = np.isin(np.arange(len(answers.rare)), knowledge.sensitive)
    for tally in sender.tallies:
        # However coarse the sum is, one member who differs must not fit.
        slack = np.minimum(sender.error_in_answers(tally, answers.unit) / 2, 0.25)
        for cluster in np.flatnonzero((tally.counts > 1) & (tally.counts <= largest)).tolist():
            size = tally.counts[cluster]
            others = np.abs(tally.sums[cluster] - size * answers.rare) / answers.unit
            yield tally, cluster, (others <= slack[cluster]) & (named | (size <= _SMALL_CELL))


def _group(sender: _Sender, tally: Tally, cluster: int, rare: Floats) -> GroupSum:
    size, total, domain = tally.counts[cluster], tally.sums[cluster], sender.domain
    error = _ERROR_MARGIN * sender.errors.of(tally.counts)[cluster] + sender.noise
    lower = np.maximum(domain.lower, total - error - (size - 1) * domain.upper)
    upper = np.minimum(domain.upper, total + error - (size - 1) * domain.lower)
    shared = ~np.isnan(rare)
    sure = sender.holds and not tally.inferred and domain.bounded[shared].all()
    return GroupSum(
        int(size),
        total / size,
        "proven" if sure else "likely",
        tally.party,
        (scaled(tally.terms()[cluster], 1 / size),),
        np.where(shared, rare, lower),
        np.where(shared, rare, upper),
        rare_features=tuple(np.flatnonzero(shared).tolist()),
    )
