"""What a cluster gives away as it stands: that it is tiny, or that all in it share a rare value."""

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.tallies import THE_REST, Series, Tally
from unmean.findings import GroupSum, Recovery
from unmean.findings.model import scaled
from unmean.precision import SAME
from unmean.transcript import Header
from unmean.transcript.knowledge import Knowledge

_TINY = 4
_SMALL_CELL = 10  # the usual rule for published counts
_RARE = 0.25  # of the rows, at most
_MOST_LISTED = 200


def small_clusters(series: Series, header: Header, knowledge: Knowledge) -> Recovery:
    """In the units sent. In a feature that the user named, a cluster of any size counts."""
    groups: dict[tuple[float, bytes], GroupSum] = {}
    for party, tallies in series.items():
        whole = [one for one in tallies if one.counts_sure and not (one.counts % 1).any()]
        if party == THE_REST or not any(one.counts.any() for one in whole):
            continue
        domain = Domain.of(header, whole[0].sums.shape[1])
        rare = _rare_values(series.get(None) or whole, header, domain)
        named = np.isin(np.arange(len(rare)), knowledge.sensitive)
        for tally in whole:
            for cluster in np.flatnonzero(
                (tally.counts > 1) & (named.any() | (tally.counts <= _SMALL_CELL))
            ):
                size = tally.counts[cluster]
                mean = tally.sums[cluster] / size
                shared: Mask = np.abs(mean - rare) <= 4 * tally.error[cluster] / size + SAME
                shared &= named | (size <= _SMALL_CELL)
                if shared.any() or size <= _TINY:
                    group = _group(tally, int(cluster), domain, np.where(shared, rare, np.nan))
                    groups.setdefault((size, mean.astype(np.float32).tobytes()), group)
    ranked = sorted(groups.values(), key=lambda group: (not group.rare_features, group.size))
    return Recovery(groups=tuple(ranked[:_MOST_LISTED]))


def _rare_values(tallies: list[Tally], header: Header, domain: Domain) -> Floats:
    """For each yes/no feature the answer that few give, and NaN for the others."""
    counts = np.concatenate([tally.counts for tally in tallies])[:, None]
    sums = np.concatenate([tally.sums for tally in tallies])
    errors = 8 * np.concatenate([tally.error for tally in tallies])
    zero, one = (header.to_sent_units(np.full(sums.shape[1], end)) for end in (0.0, 1.0))
    stated = np.isclose(domain.upper - domain.lower, domain.step)
    no, yes = np.where(stated, domain.lower, zero), np.where(stated, domain.upper, one)
    unit = np.where(yes > no, yes - no, np.nan)  # beside a huge offset, 1 rounds to 0
    ayes, slack = (sums - counts * no) / unit, errors / unit + SAME * counts
    counted = (np.abs(ayes - ayes.round()) <= slack) & (ayes >= -slack) & (ayes <= counts + slack)
    seeming = counted.all(axis=0) & (slack < 0.1).all(axis=0) & ~(domain.upper > yes)
    share = ayes.sum(axis=0) / counts.sum()
    rare = np.where(share < 0.5, yes, no)
    return np.where((stated | seeming) & (np.minimum(share, 1 - share) <= _RARE), rare, np.nan)


def _group(tally: Tally, cluster: int, domain: Domain, rare: Floats) -> GroupSum:
    size, total, error = tally.counts[cluster], tally.sums[cluster], 4 * tally.error[cluster]
    lower = np.maximum(domain.lower, total - error - (size - 1) * domain.upper)
    upper = np.minimum(domain.upper, total + error - (size - 1) * domain.lower)
    shared = ~np.isnan(rare)
    sure = not tally.inferred and domain.bounded[shared].all()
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
