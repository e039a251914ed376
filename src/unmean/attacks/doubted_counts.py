"""Counts that may not be the numbers of rows. A lone row can hide behind them."""

import numpy as np

from unmean.attacks.equations.errors import strays
from unmean.attacks.equations.tallies import THE_REST, Series, Tally, n_distinct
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
    senders = [some for party, some in stated.items() if some and party not in (None, THE_REST)]
    senders = senders or [totals]
    tallies = [one for some in senders for one in some]
    # The next centroids test the counts beside sums, but not those beside means.
    if not (totals and all(one.from_means for one in tallies)):
        return Recovery()
    changing = [some for some in senders if n_distinct(some) > 1]  # one may be steady by chance
    if how := _seeming(tallies, bool(changing) and all(map(_bear_out, changing))):
        return unfinished(f"Unless `n_records` bears them out, the counts seem {how}{_HIDDEN}")
    return Recovery()


def _seeming(tallies: list[Tally], is_steady: bool) -> str | None:
    """A steady total speaks for counts that change, but not for one that stays at a floor."""
    sizes = np.unique(np.concatenate([one.counts[one.counts > 0] for one in tallies]))
    if not is_steady:
        if len(sizes) > 1 and not (sizes % _ROUNDED_TO).any():
            return "rounded"
        if all(abs(one.counts.sum() - _PER_CENT) <= len(one.counts) / 2 for one in tallies):
            return "per cent"
    return f"raised to {sizes[0]:.0f}" if len(sizes) and sizes[0] in _FLOORS else None


def _bear_out(tallies: list[Tally]) -> bool:
    """Means times other counts than theirs would not keep one total, unless all were multiples."""
    if len({one.counts.sum() for one in tallies}) > 1:
        return False
    if np.gcd.reduce(np.concatenate([one.counts for one in tallies]).astype(int)) > 1:
        return False
    errors = np.array([one.error.sum(axis=0) for one in tallies])
    return bool((strays(tallies) <= _ERROR_MARGIN * errors).all())
