"""Sums that add up to each other. Each row then counts as often on one side as on the other, which
leaves few ways for a known row to lie among them."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from flint import fmpz_mat
from scipy.sparse.csgraph import connected_components
from scipy.special import gammaln

from unmean import clock
from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.by_protocol.batches.small import BY_CHANCE, Small, chance_of_equal

_MOST_SUMS = 100  # clusters and known rows: the reduction's time grows steeply with them
_MOST_FEATURES = 16  # that steer the reduction; all are checked
_FINEST = 1e-12  # of a feature's largest sum, so that it fits an integer
_UNIT, _COUNT_WEIGHT = 8, 1000  # so that rounding to integers loses nothing, and counts cancel
_MOST_WAYS = 4096
_TINY = np.finfo(float).tiny


class Ways(NamedTuple):
    """Every way in which one known row can lie among some clusters."""

    known: int
    clusters: Ints
    inside: Mask  # (ways, clusters)
    novelty: Floats  # the share of each one's sum that the others do not repeat


def ways_to_lie(small: Small) -> Iterator[Ways]:
    """Of too many sums, each centroid's are taken by themselves, since they share most rows."""
    cells, are_many = small.system.cells, sum(small.may_hold.shape) > _MOST_SUMS
    slots = (small.rows - cells.first_rows[cells.round_of[small.rows]]) * are_many
    for slot in np.unique(slots):
        if clock.is_late():
            return
        places = np.flatnonzero(slots == slot)
        needed = np.logical_or.accumulate(small.may_hold[places]).sum(axis=1)
        yield from _among(small, places[needed + np.arange(len(places)) < _MOST_SUMS])


def _among(small: Small, chosen: Ints) -> Iterator[Ways]:
    """Where no way fits, as for a row with copies, nothing is said."""
    rows, may_hold = small.rows[chosen], small.may_hold[chosen]
    if not (known := np.flatnonzero(may_hold.any(axis=0))).size:
        return
    counts = np.append(small.system.counts[rows], np.ones(len(known)))
    sums = np.vstack([small.system.sums[rows], small.known[known]])
    relations = _relations(counts, sums, small.error, small.system.domain.step)
    tied = relations[:, : len(rows)]
    novelty = 1 - (np.linalg.pinv(tied) @ tied).diagonal()
    for one, totals in zip(known.tolist(), -relations[:, len(rows) :].T, strict=True):
        clusters = np.flatnonzero(may_hold[:, one])
        weights = relations[:, clusters]
        if not weights.any() or totals[~weights.any(axis=1)].any():
            continue
        labels = connected_components(np.abs(weights) @ np.abs(weights).T)[1]
        for label in np.unique(labels[weights.any(axis=1)]):
            places, inside = _solutions(weights[labels == label], totals[labels == label])
            if inside.size:
                yield Ways(one, chosen[clusters[places]], inside, novelty[clusters[places]])


def _relations(counts: Floats, sums: Floats, error: Floats, step: Floats) -> Ints:
    """Integer weights under which the counts and the sums cancel, too small to do so by chance."""
    size, offsets = len(counts), sums - np.outer(counts, sums.sum(axis=0) / counts.sum())
    units = error + _FINEST * np.abs(sums).max(axis=0) + _TINY
    sharpest = np.argsort(-offsets.std(axis=0) / np.fmax(units, step))[:_MOST_FEATURES]
    rows = np.column_stack([np.eye(size), _COUNT_WEIGHT * counts, (offsets / units)[:, sharpest]])
    reduced = fmpz_mat(np.rint(_UNIT * rows).astype(np.int64).tolist()).lll()
    weights = np.array(reduced.tolist(), dtype=float)[:, :size] / _UNIT
    lengths = np.abs(weights).sum(axis=1)
    cancel = (np.abs(weights @ offsets) <= lengths[:, None] * units).all(axis=1)
    log_as_short = gammaln(2 * size + lengths + 1) - gammaln(2 * size + 1) - gammaln(lengths + 1)
    telling = log_as_short < np.log(BY_CHANCE / (chance_of_equal(offsets, units, step) + _TINY))
    return weights[cancel & telling & (weights @ counts == 0)].astype(int)


def _solutions(weights: Ints, totals: Ints) -> tuple[Ints, Mask]:
    """Of zeros and ones. Equations that would make too many are left out, which only adds some."""
    places, found = np.zeros(0, dtype=int), np.zeros((1, 0), dtype=int)
    left, unused = weights != 0, np.ones(len(weights), dtype=bool)
    while unused.any():
        row = np.flatnonzero(unused)[left[unused].sum(axis=1).argmin()]
        fresh = np.flatnonzero(left[row])
        if not 0 < len(found) << len(fresh) <= _MOST_WAYS:
            break
        choices = np.array(list(product((0, 1), repeat=len(fresh))), dtype=int)
        sums = (found @ weights[row, places])[:, None] + choices @ weights[row, fresh]
        old, new = np.nonzero(sums == totals[row])
        places, found = np.append(places, fresh), np.hstack([found[old], choices[new]])
        left[:, fresh], unused[row] = False, False
    return places, found.astype(bool)
