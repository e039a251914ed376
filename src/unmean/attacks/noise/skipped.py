"""Clusters that were sent without noise, among others that have it: a mean of the totals' spread
does not show them."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.spelling import multiples
from unmean.attacks.equations.tallies import Tally
from unmean.findings import Finding, Recovery
from unmean.findings.model import misfit, unfinished
from unmean.precision import FLOAT32, FLOAT64, SAME

_SHORT = 0.0001  # the last place of a number that noise would have made longer
_SUSPECT, _SURE = 0.002, 0.000001  # chances that noise puts some small cluster's mean in the range
_MARGIN = 3  # by which noise about a centroid may be less than the totals show


def skipped_noise(tallies: Sequence[Tally], domain: Domain, deviations: Floats) -> Recovery:
    """For one sender, whose sums' noise has those `deviations`. A misfit where some surely have
    none. A client may also tidy its noisy answers, so lesser signs only leave the result open."""
    counts, sums, errors = (
        np.concatenate([getattr(one, part) for one in tallies])
        for part in ("counts", "sums", "error")
    )
    whole, sizes = counts % 1 == 0, np.maximum(counts, 1)[:, None]
    means, errors = sums / sizes, 4 * errors / sizes + FLOAT64 * np.abs(domain.origin)
    possible = whole & (counts > 0) & domain.holds(means, errors).all(axis=1)
    inside = (~domain.touches(means, errors) & (domain.lower < domain.upper)).sum(axis=1)

    widths = sizes * (domain.upper - domain.lower)
    odds = _MARGIN * widths / (math.sqrt(math.tau) * np.maximum(deviations, FLOAT64))
    # This bounds the chance that so many features fall inside the range, and are not clipped to it.
    expected = np.maximum(np.minimum(1, odds).sum(axis=1), FLOAT64)
    factorials = np.array([math.lgamma(1 + count) for count in inside])
    chances = len(counts) * np.exp(np.minimum(0, inside * np.log(expected) - factorials))

    short = multiples(sums, _SHORT).all(axis=1)
    stands_out = short & (inside > 0) & _are_long(sums[~short])
    sure = possible & (stands_out | (chances < _SURE)) & ~_stand_ins(tallies, means, domain)
    if sure.any():
        terms = [term for one in tallies for term in one.terms()]
        rows = {means[cell].tobytes(): cell for cell in np.flatnonzero(sure & (counts == 1))}
        # Clients that add noise clip their rows first; a yes or a no is at an end by nature.
        two_valued = domain.upper - domain.lower < 1.5 * domain.step
        clipped = domain.touches(means, errors) & ~two_valued
        findings = (
            Finding(
                means[cell],
                "guess" if clipped[cell].any() else "likely",
                "raw",
                party=tallies[0].party,
                terms=(terms[cell],),
                reason="a cluster of one, sent without noise",
                error_bound=errors[cell],
                exact=bool((errors[cell] <= 8 * FLOAT32 * np.abs(sums).max(axis=0) + SAME).all()),
            )
            for cell in rows.values()
        )
        return Recovery(tuple(findings)) + misfit("Some clusters were sent without noise.")
    seen = Counter(one.tobytes() for one in sums)
    again = np.array([seen[one.tobytes()] > 1 for one in sums]) & (inside > 1)
    if (possible & (again | (chances < _SUSPECT) | (np.mean(whole) < 0.5))).any():
        return unfinished("Some clusters look as if they were sent without noise.")
    return Recovery()


def _are_long(sums: Floats) -> bool:
    """Whether noise leaves far more digits than `_SHORT` has, so that a short sum is no chance."""
    return sums.size > 0 and bool(np.mean(multiples(sums, _SHORT**2)) < 0.5)


def _stand_ins(tallies: Sequence[Tally], means: Floats, domain: Domain) -> Mask:
    """Means that a client could send for a cluster that it keeps back."""
    centroids = np.concatenate(
        [one.sums * np.nan if one.centroids is None else one.centroids for one in tallies]
    )
    usual = (centroids, (domain.lower + domain.upper) / 2, 0)
    return np.any([np.isclose(means, one).all(axis=1) for one in usual], axis=0)
