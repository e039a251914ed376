"""A server that picks its centroids. On a line, they cut the rows into slabs, whose sizes and means
the totals give; and a cut at a slab's mean always splits it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from unmean.arrays import Floats
from unmean.observers.totals import Totals
from unmean.precision import NEGLIGIBLE
from unmean.transcript import Header, Message

_SLIVER = 6  # rows to carve off a large slab, which is quicker to the first row than halving it
_ROOM = 0.05  # of the closest two cuts' distance, that a centroid keeps from its cuts
_FIRST_SPACING, _WIDENING = 6, 1.3  # rows between the cuts of one round, once clusters go missing
_TRIES_A_CUT, _ORDERS_TRIED = 6, 8
_ENDGAME_ROUNDS = 8

_Wish = tuple[float, float, float]
_READ: WeakKeyDictionary[Message, Floats] = WeakKeyDictionary()


@dataclass(frozen=True, kw_only=True)
class Dishonest(Totals):
    name = "dishonest"
    who = "a server that picks its centroids"
    short = "dishonest server"
    plainly = "a server that cheats, with questions of its own"
    sees_start = False

    n_records: int | None = None

    def within(self, header: Header, sizes: Mapping[str, float]) -> Self:
        return replace(self, n_records=header.n_records)

    def steer(self, state: Message, seen: Sequence[Message]) -> Message | None:
        assert state.centroids is not None
        k, direction = len(state.centroids), _direction(state.centroids.shape[1])
        honest = np.sort(state.centroids @ direction)
        rounds = [_cuts_of(message) for message in seen]
        n = self.n_records or max((cuts[-1, 1] for cuts in rounds), default=0)
        # Noise hides whether a round is whole; otherwise a short one has kept clusters back.
        whole = [cuts for cuts in rounds if cuts[-1, 1] == n or cuts[-1, 1] % 1]
        if not seen:
            places: Floats = honest
        elif not whole:
            places = honest[:1]
        else:
            short = len(rounds) - len(whole)
            spacing = _FIRST_SPACING * _WIDENING**short if short else 0
            places = _most_places(list(_wanted(np.vstack(whole), k)), k, spacing, n)
            if not len(places):
                return None
        base = state.centroids.mean(axis=0)
        line = base + np.outer(places - base @ direction, direction)
        # Spare centroids repeat the last, and so stay empty.
        return replace(state, centroids=line[np.minimum(np.arange(k), len(line) - 1)])


def _direction(width: int) -> Floats:
    """Along which no two different rows tie."""
    direction = np.random.default_rng(width).uniform(0.5, 1.5, width)
    return direction / np.linalg.norm(direction)


def _cuts_of(message: Message) -> Floats:
    """For each cut, and last for infinity: its place, and the count and sum of the rows below."""
    if message not in _READ:
        assert not (message.centroids is None or message.counts is None or message.sums is None)
        direction = _direction(message.centroids.shape[1])
        places = message.centroids @ direction
        cuts = np.append((places[1:] + places[:-1]) / 2, np.inf)
        below = np.cumsum([message.counts, message.sums @ direction], axis=1)
        apart = np.append(np.diff(message.centroids, axis=0).any(axis=1), True)
        _READ[message] = np.column_stack([cuts, *below])[apart]
    return _READ[message]


def _wanted(cuts: Floats, k: int) -> Iterator[_Wish]:
    """The cuts worth making, the best first: each one's place, about how many rows lie below it,
    and the scale of its slab. Small slabs come first, since they are the nearest to single rows."""
    cuts = np.vstack([[-np.inf, 0, 0], cuts])
    counts, first, level = np.unique(cuts[:, 1].round(), return_index=True, return_inverse=True)
    low, high = np.full(len(counts), -np.inf), np.full(len(counts), np.inf)
    np.maximum.at(low, level, cuts[:, 0])
    np.minimum.at(high, level, cuts[:, 0])
    sizes, repeated = np.diff(counts), np.bincount(level) > 1
    means = np.diff(cuts[first, 2]) / sizes
    below, above = means - low[:-1], high[1:] - means
    reach = np.minimum(below, above)
    # A slab whose mean lies on its edge has been cut there in vain: it is one point.
    splits = (sizes > 1) & (reach > NEGLIGIBLE * np.abs(cuts[:, 2]).max() / sizes)
    slabs = np.flatnonzero(splits)[np.argsort(sizes[splits], kind="stable")]
    # But a large slab that is left to the end gives too few cuts to fill the last rounds.
    endgame = (sizes[slabs] - 1).sum() <= _ENDGAME_ROUNDS * (k - 1)
    for slab in (slabs[::-1] if endgame else slabs)[: _TRIES_A_CUT * k]:
        side = -1 if below[slab] < above[slab] else 1
        barren = repeated[slab + (side > 0)]  # a cut at that edge has found nothing before
        carve = len(slabs) >= 2 * (k - 1) and sizes[slab] > 3 * _SLIVER and not barren
        if np.isinf(reach[slab]):
            yield means[slab], counts[slab] + sizes[slab] / 2, abs(means[slab]) or 1
            continue
        share = side * (1 - 2 * _SLIVER / sizes[slab]) * carve
        rank = counts[slab] + sizes[slab] * (1 + share) / 2
        yield means[slab] + share * reach[slab], rank, reach[slab]
    for share in (-0.5, 0.5, -0.25, 0.25, -0.75, 0.75):  # blind, for a round with cuts to spare
        for slab in slabs[::-1][:k]:
            if sizes[slab] > 2 * _SLIVER and np.isfinite(reach[slab]):
                rank = counts[slab] + sizes[slab] * (1 + share) / 2
                yield means[slab] + share * reach[slab], rank, reach[slab]


def _most_places(wanted: list[_Wish], k: int, spacing: float, n: float) -> Floats:
    """One cut can shut out several, so the first few are also tried last."""
    places = _places(wanted, k, spacing, n)
    for first in range(1, 1 if spacing else min(len(wanted), _ORDERS_TRIED)):
        if len(places) < k:
            places = max(places, _places(wanted[first:] + wanted[:first], k, spacing, n), key=len)
    return places


def _places(wanted: list[_Wish], k: int, spacing: float, n: float) -> Floats:
    """Rising centroids whose midpoints are as many of the wanted cuts as go together."""
    cuts: list[float] = []
    ranks = [0.0, n]
    places: Floats = np.empty(0)
    for cut, rank, scale in wanted:
        if len(cuts) == k - 1:
            break
        if min(abs(rank - other) for other in ranks) >= spacing:
            found = _around(np.sort([*cuts, cut]), scale)
            if found is not None:
                cuts, ranks, places = [*cuts, cut], [*ranks, rank], found
    return places


def _around(cuts: Floats, scale: float) -> Floats | None:
    """Two neighbours' distances from the cut between them are equal, so the first fixes all."""
    if len(cuts) == 1:
        return cuts[0] + np.array([-scale, scale])
    gaps, signs = np.diff(cuts), (-1.0) ** np.arange(len(cuts))
    zeros = np.append(0, np.cumsum(gaps * signs[:-1]))  # first distances that make each one zero
    least, most = zeros[::2].max(), zeros[1::2].min()
    if most - least <= _ROOM * gaps.min():
        return None
    distances = signs * ((least + most) / 2 - zeros)
    return np.append(cuts[0] - distances[0], cuts + distances)
