"""Which cluster is which, where a server that clusters its clients' means numbers them anew."""

import numpy as np

from unmean.arrays import Floats, Ints

_CLEARLY_NEARER = 0.5  # of the squared distances


def predecessors(before: Floats, after: Floats) -> Ints:
    """For each of the k centres `after`, the one `before` that it comes from. Under plain Lloyd
    that is its own, as a mean lies in its cell."""
    own = np.arange(len(after))
    before, after = before - after.mean(axis=0), after - after.mean(axis=0)
    costs = (after**2).sum(axis=1)[:, None] - 2 * after @ before.T + (before**2).sum(axis=1)
    enough = _CLEARLY_NEARER * np.trace(costs)
    if (costs.argmin(axis=1) == own).all() or not costs.min(axis=1).sum() < enough:
        return own
    from scipy.optimize import linear_sum_assignment  # slow to import

    matched = linear_sum_assignment(costs)[1]
    return matched if costs[own, matched].sum() < enough else own
