"""Which known rows each small cluster holds, from its own odds and from the sums that add up.
The two kinds of evidence are passed back and forth, as in belief propagation."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from unmean.arrays import Floats, Mask
from unmean.attacks.by_protocol.batches.odds import Contents, Odds
from unmean.attacks.by_protocol.batches.relations import Ways, ways_to_lie
from unmean.attacks.by_protocol.batches.small import Offer, Small

_LIKELY, _GUESS = 0.99, 0.5
_EXCHANGES = 4
_LEAST_WEIGHT = 1e-11  # so that all odds stay finite
_ADDS_UP = "the batches add up in no other way"
_LEANS = "the sum leans towards the rows that are taken from it"


def by_belief(small: Small, odds: Odds | None) -> Iterator[Offer]:
    system, ways = small.system, list(ways_to_lie(small))
    may_hold, holds = small.may_hold.copy(), np.zeros_like(small.may_hold)
    novelty = np.ones(len(small.rows))
    for way in ways:
        novelty[way.clusters] = way.novelty
        may_hold[way.clusters, way.known] = way.inside.any(axis=0)
        holds[way.clusters, way.known] = way.inside.all(axis=0)
    left = system.counts[small.rows] - holds.sum(axis=1)
    for place in np.flatnonzero(left == 1).tolist():
        yield Offer(small.rows[place], np.flatnonzero(holds[place]), 1, True, _ADDS_UP)
    if odds is None:
        return
    # Two sums that differ by known rows lean alike, and that is one piece of evidence.
    contents = {
        place: some._replace(scores=novelty[place] * some.scores)
        for place in np.flatnonzero(left > 1).tolist()
        if (some := odds.contents(small, small.rows[place], np.flatnonzero(may_hold[place])))
    }
    told = _exchanged(contents, ways, np.full(holds.shape, odds.prior))
    # The odds take rows to lie in a cloud, which answers of yes or no do not.
    trust = bool(system.cells.known.all() and system.yes_no.mean() < 0.5)
    for place, some in contents.items():
        chances = softmax(some.scores + some.held @ told[place, some.known])
        row, less, chance = (
            small.rows[place],
            some.known[some.held[chances.argmax()]],
            chances.max(),
        )
        if len(less) == system.counts[row] - 1 and chance > _GUESS:
            yield Offer(row, less, chance, trust and chance >= _LIKELY, _LEANS)


def _exchanged(contents: dict[int, Contents], ways: list[Ways], by_odds: Floats) -> Floats:
    """(clusters, known): what the other clusters add to the log odds that one holds a row."""
    by_sums = np.zeros_like(by_odds)
    for _ in range(_EXCHANGES if ways else 0):
        for place, some in contents.items():
            own = place, some.known
            by_odds[own] = _beliefs(some.held, some.scores, by_sums[own])
        for way in ways:
            shared = way.clusters, way.known
            by_sums[shared] = _beliefs(way.inside, np.zeros(len(way.inside)), by_odds[shared])
    return by_sums


def _beliefs(options: Mask, scores: Floats, told: Floats) -> Floats:
    """For each column, the log odds that it is true, apart from what was `told` of it."""
    totals = (scores + options @ told)[:, None] - options * told
    weights = np.exp(totals - totals.max(axis=0))
    true, false = (weights * options).sum(axis=0), (weights * ~options).sum(axis=0)
    return np.log((true + _LEAST_WEIGHT) / (false + _LEAST_WEIGHT))
