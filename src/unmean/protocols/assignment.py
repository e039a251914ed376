"""Assigning rows to their nearest centroids, and adding them up by cluster."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.protocols.nearest import CoarseRows, nearest

_CHUNK_CELLS = 1 << 17  # rows times features handled at once, to stay in the cache
_CHUNKS_ASSIGNED = 4  # at once: with shorter calls, the clients' threads wait on each other
_SMALL_ROWS = 5000


@dataclass
class History:
    """Who was in which cluster in each round of one run, stored as the changes only. A row
    that took no part has the label -1."""

    size: int
    k: int
    moves: list[tuple[Ints, Ints]] = field(default_factory=list)  # a round's rows, new labels
    withheld: dict[int, Mask] = field(default_factory=dict)  # clusters not reported, by round
    _last: Ints | None = None

    def add(self, labels: Ints) -> bool:
        """One more round, from all its labels. Returns whether any changed."""
        before = np.zeros(self.size, dtype=np.int16) if self._last is None else self._last
        moved, first = np.flatnonzero(labels != before), self._last is None
        self.moves.append((moved, labels[moved]))
        self._last = labels.copy()
        return first or len(moved) > 0

    def labels(self, rows: Ints | None = None) -> Ints:
        """The (rounds, rows) labels of the chosen rows, or of all."""
        current = np.zeros(self.size, dtype=np.int16)
        labels = np.empty((len(self.moves), self.size if rows is None else len(rows)), np.int16)
        for number, (moved, targets) in enumerate(self.moves):
            current[moved] = targets
            labels[number] = current if rows is None else current[rows]
        return labels


class Assignment:
    """One client's rows during one run.

    A row is looked at again only when the centroids have travelled far enough to close the gap
    between its nearest two (Hamerly's bound), so late rounds cost little.
    """

    def __init__(self, rows: Floats, weights: Floats | None, k: int) -> None:
        self.rows, self.weights = rows, weights
        self.history = History(len(rows), k)
        self.labels = np.zeros(len(rows), dtype=np.int16)
        self.counts, self.sums = np.zeros(k), np.zeros((k, rows.shape[1]))
        self._peak_counts = np.zeros(k)
        self._centroids: Floats | None = None
        self._travelled = np.zeros(k)  # by each cluster's centroid and its fastest rival
        self._settled_until = np.full(len(rows), -1.0)
        self._chunk = max(64, _CHUNK_CELLS // max(rows.shape[1], k))

    def step(self, centroids: Floats) -> bool:
        """Update labels, counts and sums. Returns whether the assignment changed."""
        first = self._centroids is None
        if self._centroids is not None:
            shifts = np.linalg.norm(centroids - self._centroids, axis=1)
            second, most = np.sort(np.append(shifts, 0))[-2:]
            self._travelled += shifts + np.where(shifts == most, second, most)
        self._centroids = centroids
        due = np.flatnonzero(self._settled_until <= self._travelled.take(self.labels))
        everyone = 2 * len(due) > len(self.rows)
        before = self.labels.copy() if everyone else self.labels[due]
        at_once = _CHUNKS_ASSIGNED * self._chunk
        for start in range(0, len(self.rows) if everyone else len(due), at_once):
            span = slice(start, start + at_once)
            chosen = span if everyone else due[span]
            labels, gaps = self._nearest(chosen, centroids)
            self.labels[chosen] = labels
            self._settled_until[chosen] = self._travelled.take(labels) + gaps
        changed = np.flatnonzero(before != (self.labels if everyone else self.labels[due]))
        moved = changed if everyone else due[changed]
        self.history.moves.append((moved.astype(np.int32), self.labels[moved]))
        if first or len(moved):
            self._add_up(None if first else moved, before[changed])
        return first or len(moved) > 0

    @cached_property
    def _coarse(self) -> CoarseRows:
        return CoarseRows(self.rows)

    def _nearest(self, chosen: Ints | slice, centroids: Floats) -> tuple[Ints, Floats]:
        if len(self.rows) > _SMALL_ROWS:
            return self._coarse.nearest(chosen, centroids)
        return nearest(self.rows[chosen], centroids)

    def _add_up(self, moved: Ints | None, origins: Ints) -> None:
        if moved is not None and len(self.rows) > max(_SMALL_ROWS, 4 * len(moved)):
            for start in range(0, len(moved), self._chunk):
                span = slice(start, start + self._chunk)
                self._transfer(moved[span], origins[span])
            self._peak_counts = np.maximum(self._peak_counts, self.counts)
            # A cluster that has shrunk a lot would keep the round-off of its larger past.
            if (4 * self.counts >= self._peak_counts).all():
                return
        self.counts, self.sums = np.zeros_like(self.counts), np.zeros_like(self.sums)
        for start in range(0, len(self.rows), self._chunk):
            self._transfer(slice(start, start + self._chunk), None)
        self._peak_counts = self.counts

    def _transfer(self, chosen: Ints | slice, origins: Ints | None) -> None:
        clusters = np.arange(len(self.counts), dtype=np.int16)[:, None]
        membership = (self.labels[chosen] == clusters).astype(float)
        if origins is not None:
            membership -= origins == clusters
        if self.weights is not None:
            membership *= self.weights[chosen]
        self.counts = self.counts + membership.sum(axis=1)
        self.sums = self.sums + membership @ self.rows[chosen]
