"""Where the three records behind a false one would have to lie.

Were a record really x + y - z, then x and y would count in every relation just as it does, and z
just opposite. Many sample points tell how many records to expect in either place, and where.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unmean.arrays import Floats, Ints, sparse_if_large
from unmean.attacks.equations.system import System
from unmean.attacks.peel.spread import Spread
from unmean.precision import NEGLIGIBLE

_POINTS_PER_RECORD = 80
_POINTS = (300, 16_000)  # fewest and most
_MOST_WORK = 160_000_000  # points times rows times features
_CELLS_AT_ONCE = 1 << 18
_MOST_INDEPENDENT = 16  # features; those of a wide table mostly repeat each other
_PRIOR_SAMPLES = 4


@dataclass(frozen=True, eq=False)
class Places:
    """One for each record."""

    samples: Floats
    expected: Floats  # records, and never none: up to half a record more than were seen
    sums: Floats  # of the samples, in the spread's metric

    def centres(self, otherwise: Floats) -> Floats:
        """Their means, drawn towards `otherwise` where samples are few."""
        return (self.sums + _PRIOR_SAMPLES * otherwise) / (self.samples[:, None] + _PRIOR_SAMPLES)


def twin_signals(
    embedded: Floats,
    offsets: Floats,
    member: Floats,
    relations: Any,
    system: System,
    spread: Spread,
) -> dict[str, Floats]:
    """The odds of three records to one, were they Poisson in number and normal in place.
    `embedded` is in the spread's metric; `offsets` are from the means of a record's clusters."""
    alike, opposite = _twins(member, relations, system, spread)
    local = embedded - offsets @ spread.metric
    of_one = alike.centres(local)
    of_three = 2 * of_one - opposite.centres(local)
    from_one, from_three = (((embedded - at) ** 2).sum(axis=1) for at in (of_one, of_three))
    usual = max(float(np.median(np.append(from_one, 1))), NEGLIGIBLE)
    prior = np.log(alike.expected * opposite.expected / 2)
    features = min(spread.varying.sum(), _MOST_INDEPENDENT)
    ratio = features / 2 * ((from_one - from_three / 3) / usual - np.log(3))
    return {
        "twins_against": opposite.expected,
        "twins_for": alike.expected,
        "twins_seen": opposite.samples,
        "prior_odds": prior,
        "likelihood_ratio": ratio,
        "posterior_odds": prior + ratio,
        "from_one": from_one / usual,
        "one_to_three": from_one / np.maximum(from_three, NEGLIGIBLE),
    }


def _twins(member: Floats, relations: Any, system: System, spread: Spread) -> tuple[Places, Places]:
    """The places that count as each record does, and those that count just opposite."""
    rows, width = system.sums.shape
    affordable = _MOST_WORK / ((rows + len(spread.metric.T)) * max(width, 16))
    count = int(np.clip(min(_POINTS_PER_RECORD * system.size, affordable), *_POINTS))
    points = spread.points(count)
    # A random mixture of the relations stands for all of them.
    mixture = np.random.default_rng(0).integers(1, 1 << 20, relations.shape[0])
    labels = (mixture @ relations).astype(int)
    parts = np.array_split(points, 1 + count * rows // _CELLS_AT_ONCE)
    of_points = np.concatenate([system.cells.summed_labels(part, labels) for part in parts])
    embedded = (points - system.cells.centre) @ spread.metric
    # In a large study a sample stands for many records, and seeing none is no sign of any.
    each = system.size / count

    def places(wanted: Ints) -> Places:
        there = sparse_if_large(of_points == wanted[:, None])
        samples = there.sum(axis=1)
        return Places(samples, samples * each + min(each, 1) / 2, there @ embedded)

    own = member.astype(int) @ labels
    return places(own), places(-own)
