"""Which known rows are in a small cluster of a batch. A sum leans towards each row that it holds,
by more the more features there are; the rounds around it tell how its rows are spread."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby
from math import lgamma, log
from typing import NamedTuple

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.by_protocol.batches.small import Small
from unmean.attacks.equations.cells import Cells
from unmean.attacks.equations.system import System
from unmean.attacks.equations.tallies import Tally
from unmean.precision import NEGLIGIBLE

_MOST_FEATURES = 32  # those of a wide table mostly repeat each other
_SHRINKAGE = 0.05
_LEAST_OFFSETS = 30
_MOST_KNOWN = 14  # in one cell; with more, a second batch soon bears a row out
_FEWEST_EXPECTED = 0.3  # unknown rows of a cluster, in a batch
_FREEDOM = 4  # of the t distribution, for each unknown row and one more


class Around(NamedTuple):
    """For each cluster of each round, what the other rounds of its run say of it."""

    means: Floats
    samples: Floats  # the rows behind that mean
    counts: Floats  # its usual count
    offsets: Floats  # of its sum from that mean, scaled to one row's; 0 where that is not known

    @classmethod
    def of(cls, tallies: Sequence[Tally]) -> "Around":
        counts = np.concatenate([one.counts for one in tallies])
        sums = np.vstack([one.sums for one in tallies])
        nearby = _nearby(tallies, np.column_stack([np.ones(len(counts)), counts, sums]))
        rounds, samples = np.maximum(nearby[:, :2], NEGLIGIBLE).T
        means = nearby[:, 2:] / samples[:, None]
        variances = np.maximum(counts, 1) * (1 + counts / samples)
        offsets = (sums - counts[:, None] * means) / np.sqrt(variances)[:, None]
        return cls(means, samples, samples / rounds, offsets * (samples > 1)[:, None])


def _nearby(tallies: Sequence[Tally], values: Floats) -> Floats:
    """Each row of `values`, as a weighted sum of its cluster's in the other rounds. Centroids
    settle as a run goes on, so rounds s < t weigh (s / t)^2 for each other."""
    parts, start = [], 0
    for (_, k), run in groupby(tallies, lambda one: (one.run, len(one.counts))):
        rounds = len(list(run))
        own = values[start : start + rounds * k].reshape(rounds, k, -1)
        squares = np.arange(1.0, rounds + 1)[:, None, None] ** 2
        near = np.zeros_like(own)
        near[1:] += np.cumsum(own * squares, axis=0)[:-1] / squares[1:]
        near[:-1] += np.cumsum((own / squares)[::-1], axis=0)[::-1][1:] * squares[:-1]
        parts.append(near.reshape(rounds * k, -1))
        start += rounds * k
    return np.concatenate(parts)


class Scatter:
    """How rows lie about their clusters' means, at all senders together."""

    def __init__(self, senders: Iterable[Sequence[Tally]]) -> None:
        self._senders = [tallies for tallies in senders if tallies]

    @cached_property
    def metric(self) -> Floats | None:
        """(d, D), under which a row's offset has unit variance. None if too few were seen."""
        offsets = np.vstack([Around.of(tallies).offsets for tallies in self._senders])
        offsets = offsets[offsets.any(axis=1)]
        if len(offsets) < _LEAST_OFFSETS:
            return None
        deviations = np.sqrt((offsets**2).mean(axis=0))
        used = np.flatnonzero(deviations > NEGLIGIBLE * deviations.max())[:_MOST_FEATURES]
        scaled = offsets[:, used] / deviations[used]
        strengths, directions = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        metric = np.zeros((len(deviations), len(used)))
        metric[used] = directions / deviations[used, None] / np.sqrt(strengths + _SHRINKAGE)
        return metric


class Contents(NamedTuple):
    """The sets of known rows that a cluster may hold, and the log of each one's odds."""

    known: Ints
    held: Mask  # (sets, known)
    scores: Floats


class Odds:
    def __init__(self, system: System, metric: Floats, share: float) -> None:
        """`share` is the chance that a given row is in a given batch."""
        self._system, self._metric, self._share = system, metric, share
        self._around = Around.of(system.tallies)
        lengths = ((self._around.offsets @ metric) ** 2).mean(axis=1)
        total, seen = _nearby(system.tallies, np.column_stack([lengths, lengths > 0])).T
        self._variances = (total + 0.5) / (seen + 0.5)

    @property
    def prior(self) -> float:
        """The log of the odds that a given row is in a given batch."""
        return log(self._share / (1 - self._share))

    def contents(self, small: Small, row: int, inside: Ints) -> Contents | None:
        """`inside` are the known rows in its cell. None if they are too many, or nothing fits."""
        system, size = self._system, int(self._system.counts[row])
        if not 0 < len(inside) <= _MOST_KNOWN:
            return None
        known, error = small.known[inside], size * small.error
        expected = max(self._around.counts[row] - self._share * len(inside), _FEWEST_EXPECTED)
        held = (np.arange(1 << len(inside))[:, None] >> np.arange(len(inside)) & 1).astype(bool)
        held = held[held.sum(axis=1) <= size]
        rests, others = system.sums[row] - held @ known, size - held.sum(axis=1)
        whole = (others == 0) & (np.abs(rests) <= 2 * error + NEGLIGIBLE).all(axis=1)
        if whole.any():
            return Contents(inside, held[whole], np.zeros(whole.sum()))
        scores = np.full(len(held), -np.inf)
        for count in np.unique(others[others > 0]).tolist():
            prior = (size - count) * self.prior + count * log(expected) - lgamma(count + 1)
            means = rests[others == count] / count
            scores[others == count] = prior + self._log_density(row, means, count, error)
        possible = np.isfinite(scores)
        return Contents(inside, held[possible], scores[possible]) if possible.any() else None

    def _log_density(self, row: int, means: Floats, size: int, error: Floats) -> Floats:
        """Of the sum of so many unknown rows, which lie in the range and in the row's cell."""
        system, around, width = self._system, self._around, self._metric.shape[1]
        cells, moment = system.cells, system.cells.round_of[row]
        own = Cells(
            [cells.centroids[cells.rows_of(moment)]], cells.known[[moment]], cells.precision
        )
        paths = own.paths(means, np.broadcast_to(error, means.shape))
        possible = ((paths.rows == row - cells.first_rows[moment]) | paths.unsure)[:, 0]
        possible &= system.plausible.holds(means, error).all(axis=1)
        freedom = _FREEDOM * (size + 1)
        blur = size**2 / max(around.samples[row], _FEWEST_EXPECTED)
        scale = self._variances[row] * (size + blur) * (freedom - 2)
        lengths = ((size * (means - around.means[row]) @ self._metric) ** 2).sum(axis=1)
        peak = lgamma((freedom + width) / 2) - lgamma(freedom / 2) - width / 2 * log(scale)
        return np.where(possible, peak - (freedom + width) / 2 * np.log1p(lengths / scale), -np.inf)
