"""Rows that are centred on their mean add up to 0. That shows lossy sums even in a single round,
which has no other total to be held against. It also says nothing of which rows they are."""

import numpy as np

from unmean.attacks.equations.errors import ACCUMULATION
from unmean.attacks.equations.spelling import finest_place, last_places
from unmean.attacks.equations.tallies import Series, Tally, n_distinct
from unmean.precision import FLOAT32
from unmean.transcript import Header

_PART_OF_A_ROW = 0.25  # in the units sent; an offset from other rows misses by whole ones


def is_centred(tally: Tally) -> bool:
    """Whether its total is the one that any rows have, once they are centred or ranked. Features
    of whole numbers may have been left as they were."""
    size, sums, total = tally.counts.sum(), tally.sums, tally.sums.sum(axis=0)
    rounded_rows = np.minimum(np.nan_to_num(last_places(sums)) * np.sqrt(abs(size)), _PART_OF_A_ROW)
    slack = tally.error.sum(axis=0) + FLOAT32 * ACCUMULATION * np.abs(sums).sum(axis=0)
    whole = (sums % 1 == 0).all(axis=0)
    fixed = (np.abs(total) <= slack + rounded_rows) & (sums < 0).any(axis=0) & ~whole
    fixed |= np.abs(total - size * (size + 1) / 2) <= slack
    return bool(fixed.any() and (fixed | whole).all())


def seem_off_centre(series: Series, header: Header) -> bool:
    """Whether sums that look exact miss 0 by too little for another offset to explain, or lack
    entries where they miss it."""
    totals = [one for one in series.get(None, ()) if one.counts.sum() == header.n_records]
    if header.offset is None or header.scale is None or not totals:
        return False
    if any(one.precision.is_coarse or one.mean_rounding for one in totals):
        return False
    sent = np.concatenate([one.as_sent for one in totals])
    missed = np.abs([one.sums.sum(axis=0) for one in totals]).max(axis=0)
    roundoff = ACCUMULATION * FLOAT32 * totals[0].counts.sum()
    off = missed > roundoff * (1 + np.abs(header.offset / header.scale))
    off |= ~sent.any(axis=0) & (header.scale != 1)  # a column with a spread is not all 0
    # A short offset was rounded, or is a value that rows have, such as a median.
    off &= np.isnan(last_places(header.offset[None]))
    if not off.any() or finest_place(sent):
        return False
    if n_distinct(totals) == 1 and missed.max() < _PART_OF_A_ROW:
        return True
    if (sent >= 0).all():  # the offset may be the least value, which some row has
        return False
    return bool((sent[sent.any(axis=1)][:, off] == 0).any())
