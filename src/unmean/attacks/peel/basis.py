"""Short integer combinations of the rows, kept short by pairwise lattice reduction.

A combination's length estimates how many records are left in it. Chains of moves, the fixed total
and rows from different runs all arise as repeated differences that make something shorter.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import fmpz_mat
from scipy import sparse

from unmean.arrays import Floats, Ints, Mask, dense, sparse_if_large
from unmean.attacks.peel.overlaps import of_rows, of_vectors, packed
from unmean.attacks.peel.residual import Residual
from unmean.attacks.peel.spread import Spread

_MOST_REDUCED = 700  # vectors, the shortest: reduction is quadratic in them
_COUNT_WEIGHT = 0.25
_TERM_WEIGHT = 0.15  # keeps combinations to few rows, so evidence is short and errors small
_NARROW_SKETCH = 192
_LEAST_GAIN = 0.1
_LONGEST_COMBINATION = 20
_MOST_PASSES = 60
_LLL_FROM, _LLL_UP_TO, _LLL_SCALE = 40, 330, 300
_LLL_FEATURES = 200  # with so many, length alone tells one record from three
_EXACT_IN_FLOAT32 = 2**22
_PROBES = 24
_LARGEST_WEIGHT = 1000
_PLACE_FEATURES, _SUM_FEATURES = 6, 16  # where place starts to fade, and sums count by half


@dataclass(frozen=True, eq=False)
class Combinations:
    """Combinations `first + sign * second` of a stack of vectors, each with a net count > 0."""

    weights: Any  # (C, R), dense or sparse
    sizes: Floats  # (C,) net counts
    keys: list[float]  # equal for equal sums
    derivations: Ints  # how many combinations gave that sum
    replaces: Ints  # the basis vector that it may take the place of, or -1


class Basis:
    def __init__(self, residual: Residual, spread: Spread, reduces: bool = True) -> None:
        self._residual, self._spread = residual, spread
        system = residual.system
        rng = np.random.default_rng(0)
        width = len(spread.deviation)
        mixing = np.eye(width) if width <= _PROBES else rng.choice([-1.0, 1.0], (width, _PROBES))
        self._probe = mixing / spread.deviation[:, None]
        self._probe_reach = np.abs(self._probe)
        self._hash: Floats = rng.standard_normal((int(spread.metric.shape[1]),))
        # Where records have few features, their sums say little about how many there are.
        features = max(1, spread.varying.sum())
        self._place_weight = spread.records_per_sample * min(1, _PLACE_FEATURES / features)
        # In a wide sketch the sums alone measure length well, and long combinations can be had.
        self._term_weight = _TERM_WEIGHT * min(1, (_NARROW_SKETCH / len(self._hash)) ** 2)
        sum_weights = np.full(len(self._hash), features / (features + _SUM_FEATURES))
        self._content_weights = np.sqrt(np.append(_COUNT_WEIGHT, sum_weights))
        # Lengths are taken from here: a wild outlier's centroid drags the cells' centre far off.
        self._middle = np.append(0, system.counts @ spread.embedded_means / system.counts.sum())
        self.vectors = np.eye(len(system.counts), dtype=np.float32)  # small integers, so exact
        later = np.flatnonzero(system.previous_rows >= 0)
        later = later[system.disclosed[system.previous_rows[later]]]
        self.vectors[later, system.previous_rows[later]] = -1
        self.vectors = self.vectors[system.disclosed]
        self._places = sparse_if_large(self.vectors) @ spread.hard  # (P, N)
        self._row_samples = packed(spread.hard)
        self.empty = np.zeros(len(self.vectors), dtype=bool)
        self.live: Any = np.ones(spread.hard.shape[1], dtype=bool)
        self._added: list[Floats] = []
        self.reduces = reduces  # or else only the rows themselves are compared
        self.is_deep = False  # whether LLL has made the combinations long
        self.refuted: set[float] = set()  # keys of combinations that failed a check

    def add(self, combination: Floats, replaces: int) -> None:
        """Keep a combination that was just emptied, as a relation."""
        if replaces >= 0:
            self.vectors[replaces] = combination
            self._places[replaces] = combination @ self._spread.hard
        else:
            self._added.append(combination)

    def refresh(self, deadline: float = math.inf) -> None:
        """Catch up with the residual, and shorten what can be shortened."""
        if self._added:
            added, self._added = np.array(self._added), []
            self.vectors = np.vstack([self.vectors, added])
            self._places = np.vstack([self._places, added @ self._spread.hard])
        residual = self._residual
        self.embedded_records = (
            residual.values - residual.system.cells.centre
        ) @ self._spread.metric
        taken = residual.member.T @ (residual.copies[:, None] * self.embedded_records)
        self.embedded_rows = self._spread.embedded_sums - taken
        self._rows = np.column_stack(
            [residual.counts, self.embedded_rows, residual.sums @ self._probe]
        )
        self.narrow = sparse_if_large(self.vectors)  # the same, in the form that is quicker
        self._contents = self.narrow @ self._rows
        self.empty = self._is_empty(self.narrow, self.counts)
        self.live = ~self._places[self.empty].any(axis=0)
        self._reduce(deadline)
        if self.reduces:
            self.narrow = sparse_if_large(self.vectors)
            self.live = ~self._places[self.empty].any(axis=0)
        # Combinations with nothing left in them. No record still to be found may count in one.
        self.relations = self.narrow[self.empty]

    @property
    def counts(self) -> Floats:
        return self._contents[:, 0]

    @property
    def embedded(self) -> Floats:
        return self._contents[:, 1 : 1 + len(self._hash)]

    def _is_empty(self, vectors: Any, counts: Floats) -> Mask:
        empty = counts == 0
        combinations = sparse_if_large(vectors[empty])
        bounds = self._residual.errors(
            combinations, self._residual.uses(combinations), self._probe_reach
        )
        probes = combinations @ self._rows[:, 1 + len(self._hash) :]
        empty[empty] = (np.abs(probes) <= bounds).all(axis=1)
        return empty

    def _centred(self, contents: Floats) -> Floats:
        return contents[:, : 1 + len(self._hash)] - contents[:, :1] * self._middle

    def _weighted(self, contents: Floats) -> Floats:
        return self._centred(contents) * self._content_weights

    def _gram(self, vectors: Ints) -> Floats:
        data, live = self._weighted(self._contents[vectors]), self._places[vectors][:, self.live]
        narrow = self.narrow[vectors]
        terms = self._term_weight * dense(narrow @ narrow.T)
        return data @ data.T + self._place_weight * (live @ live.T) + terms

    def _shortest_open(self) -> Ints:
        vectors = np.flatnonzero(~self.empty & self.reduces)
        if len(vectors) <= _MOST_REDUCED:
            return vectors
        lengths = (self._weighted(self._contents[vectors]) ** 2).sum(axis=1)
        lengths += self._place_weight * (self._places[vectors] ** 2 @ self.live)
        return np.sort(vectors[np.argsort(lengths)[:_MOST_REDUCED]])

    def _reduce(self, deadline: float) -> None:
        active = self._shortest_open()
        gram = self._gram(active)
        frozen = np.zeros(len(active), dtype=bool)
        open_rows = changed = np.arange(len(active))
        for _ in range(_MOST_PASSES):
            if len(active) < 2 or not len(changed) or time.monotonic() >= deadline:
                break
            lengths = gram.diagonal().copy()
            rank = np.argsort(np.argsort(lengths, kind="stable"))
            # Only a shorter vector may shorten a longer, which keeps simultaneous steps reversible.
            rank[frozen] = len(rank)
            if len(changed) < len(active):
                gains = 2 * np.abs(gram[changed]) - lengths[changed, None]
                helped = ((gains > _LEAST_GAIN * lengths) & (rank[changed, None] < rank)).any(
                    axis=0
                )
                helped[changed] = True
                open_rows = np.flatnonzero(helped & ~frozen)
            gains = np.abs(gram[open_rows]) - lengths / 2
            gains[rank >= rank[open_rows, None]] = 0
            partners = gains.argmax(axis=1)
            worth = (
                2 * gains[np.arange(len(open_rows)), partners] > _LEAST_GAIN * lengths[open_rows]
            )
            changed, partners = open_rows[worth], partners[worth]
            signs = np.sign(gram[changed, partners])
            updated = gram[changed] - signs[:, None] * gram[partners]
            updated[:, changed] -= updated[:, partners] * signs
            gram[changed], gram[:, changed] = updated, updated.T
            for stack in (self.vectors, self._places, self._contents):
                stack[active[changed]] -= (
                    signs[:, None].astype(stack.dtype) * stack[active[partners]]
                )
            too_long = (
                np.abs(self.vectors[active[changed]]).max(axis=1, initial=0) > _LARGEST_WEIGHT
            )
            frozen[changed] = self._is_empty(
                self.vectors[active[changed]], self.counts[active[changed]]
            )
            if too_long.any() and not self.is_deep:  # round-off has got the better of the lengths
                break
            changed = changed[~frozen[changed]]
        self.empty[active[frozen]] = True
        self._active, self._active_gram = active[~frozen], gram[np.ix_(~frozen, ~frozen)]

    def reduce_deeply(self) -> bool:
        """LLL, where pairs are stuck and the sums have room for every vector left. Returns
        whether it applied."""
        active = self._active
        room = min(len(self._hash), int(self._spread.varying.sum()))
        if room < _LLL_FEATURES or not _LLL_FROM <= len(active) <= min(room, _LLL_UP_TO):
            return False
        data = self._weighted(self._contents[active])
        square = np.transpose(np.linalg.qr(data.T, mode="r"))
        scaled = np.round(square * _LLL_SCALE).astype(np.int64)
        reduced = fmpz_mat(np.hstack([scaled, np.eye(len(active), dtype=int)]).tolist()).lll()
        change = np.array(reduced.tolist(), dtype=float)[:, -len(active) :]
        basis = change @ self.vectors[active]
        if np.abs(basis).sum(axis=1).max() > _EXACT_IN_FLOAT32:
            return False
        self.vectors[active] = basis
        self._places[active] = self.vectors[active] @ self._spread.hard
        self._term_weight = self._place_weight = 0  # or pairwise steps would undo it
        self.is_deep = True
        return True

    def combinations(self, sizes: list[int], partners: int, most: int) -> Iterator[Combinations]:
        """In batches of `most`, shortest first: the vectors, and sums and differences of two, whose
        net count is in `sizes` and that are not in `refuted`. They come from the reduced basis,
        and from the rows themselves, which give the plainest evidence."""
        rows = self._distinct_rows()
        longest = _LONGEST_COMBINATION + 3 * self._place_weight
        samples = self._row_samples[rows] & packed(self.live)
        data, counts = self._weighted(self._rows[rows]), self._rows[rows, 0]
        raw = of_rows(counts, data, samples, self._place_weight, max(sizes)).short_pairs(
            sizes, (-1,), partners, longest
        )
        reduced = of_vectors(self.counts[self._active], self._active_gram).short_pairs(
            sizes, (-1, 1), partners, longest
        )
        reduced[:, :2] += len(rows)
        pairs = np.vstack([raw, reduced])
        first, second = pairs[:, :2].T.astype(int)
        signs = pairs[:, 2:3].astype(np.float32)
        contents = np.vstack([self._rows[rows], self._contents[self._active]])[
            :, : 1 + len(self._hash)
        ]
        summed = contents[first] + signs * contents[second]
        flips = np.sign(summed[:, :1]).astype(np.float32)
        summed *= flips
        keys, plainest, derivations = np.unique(
            self._key(summed), return_index=True, return_counts=True
        )
        centred = self._centred(summed[plainest])
        lengths = (centred[:, 1:] ** 2).sum(axis=1) / centred[:, 0] + pairs[plainest, 3] / 4
        fresh = np.flatnonzero([key not in self.refuted for key in keys.tolist()])
        fresh = fresh[np.argsort(lengths[fresh], kind="stable")]
        stack = self._stacked(rows)
        for start in range(0, len(fresh), most):
            batch = fresh[start : start + most]
            picked = plainest[batch]
            combinations = stack[first[picked]] + stack[second[picked]] * signs[picked]
            combinations = combinations * flips[picked]
            replaces = self._replaceable(first[picked] - len(rows))
            yield Combinations(
                combinations.tocsr() if sparse.issparse(combinations) else combinations,
                summed[picked, 0],
                keys[batch].tolist(),
                derivations[batch],
                replaces,
            )

    def _distinct_rows(self) -> Ints:
        """The rows that still hold records, one of each."""
        filled = np.flatnonzero(self._residual.system.disclosed & (self._residual.counts != 0))
        _, distinct = np.unique(self._key(self._rows[filled]), return_index=True)
        return filled[np.sort(distinct)]

    def _replaceable(self, positions: Ints) -> Ints:
        return np.append(self._active, -1)[np.where(positions >= 0, positions, -1)]

    def _stacked(self, rows: Ints) -> Any:
        """Those rows as vectors, and then the open vectors; sparse if large."""
        width, reduced = self.vectors.shape[1], self.narrow[self._active]
        if not sparse.issparse(reduced):
            return np.vstack([np.eye(width, dtype=np.float32)[rows], reduced])
        raw = sparse.eye_array(width, dtype=np.float32, format="csr")[rows]
        return sparse.vstack([raw, reduced], format="csr")

    def _key(self, contents: Floats) -> Floats:
        return np.round(
            contents[:, 0] * np.pi + contents[:, 1 : 1 + len(self._hash)] @ self._hash, 5
        )
