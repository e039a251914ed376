"""Counts that may not be the numbers of rows. A lone row can hide behind them."""

import numpy as np

from unmean.attacks.equations.errors import strays
from unmean.attacks.equations.tallies import Series, Tally, n_distinct, of_parties
from unmean.findings import Recovery
from unmean.findings.model import unfinished
from unmean.transcript import Header

_ROUNDED_TO = 5
_FLOORS = (5, 10)
_PER_CENT = 100
_ERROR_MARGIN = 8
_HIDDEN = ", and a lone row may hide behind them."


def doubted_counts(stated: Series, header: Header) -> Recovery:
    totals = [one for one in stated.get(None, ()) if one.is_counted]
    most = max((one.counts.sum() for one in totals), default=0)
    if header.n_records is not None and most >= header.n_records:
        if most == header.n_records or header.sampling != "none":
            return Recovery()
        return unfinished(f"The counts add up to more than `n_records`{_HIDDEN}")
    senders = of_parties(stated) or [totals]
    tallies = [one for some in senders for one in some]
    # The next centroids test the counts beside sums, but not those beside means.
    if not (totals and all(one.from_means for one in tallies)):
        return Recovery()
    if how := _seeming(senders, tallies):
        return unfinished(f"Unless `n_records` bears them out, the counts seem {how}{_HIDDEN}")
    return Recovery()


def _seeming(senders: list[list[Tally]], tallies: list[Tally]) -> str | None:
    sizes = np.unique(np.concatenate([one.counts[one.counts > 0] for one in tallies]))
    changing = [some for some in senders if n_distinct(some) > 1]
    if not (changing and all(map(_bear_out, changing))):  # one may be steady by chance
        if len(sizes) > 1 and not (sizes % _ROUNDED_TO).any():
            return "rounded"
        if all(abs(one.counts.sum() - _PER_CENT) <= len(one.counts) / 2 for one in tallies):
            return "per cent"
    least = sizes.min(initial=np.inf)
    if least in _FLOORS and any(_may_be_raised(some, least) for some in senders):
        return f"raised to {least:.0f}"
    return None


def _may_be_raised(tallies: list[Tally], floor: float) -> bool:
    """A steady total tests the clusters that change, but not one that stays in every round."""
    at_floor = [set(map(bytes, one.sums[one.counts == floor])) for one in tallies]
    return any(at_floor) and bool(set.intersection(*at_floor) or not _bear_out(tallies))


def _bear_out(tallies: list[Tally]) -> bool:
    """Means times other counts than theirs would not keep one total, unless all were multiples."""
    if len({one.counts.sum() for one in tallies}) > 1:
        return False
    if np.gcd.reduce(np.concatenate([one.counts for one in tallies]).astype(int)) > 1:
        return False
    errors = np.array([one.error.sum(axis=0) for one in tallies])
    return bool((strays(tallies) <= _ERROR_MARGIN * errors).all())
