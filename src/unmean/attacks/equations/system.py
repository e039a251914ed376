"""Disclosed rows that are all sums over one fixed set of records: [counts | sums] = W [1 | X]."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.equations.cells import Cells
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.errors import SumErrors
from unmean.attacks.equations.renumbering import predecessors
from unmean.attacks.equations.tallies import Tally
from unmean.findings import Term
from unmean.precision import FLOAT32, MATCH_SHARE, NEGLIGIBLE, SAME, Precision

_MEANS_TO_RECORDS = 4
_ROWS_TO_SUGGEST = 8
_GROUP_SIZES = range(2, 11)
_WILD = 30  # times the width of the usual means


@dataclass(frozen=True, eq=False, kw_only=True)
class System:
    """R rows from T rounds. Every tally has centroids, if only approximate ones."""

    tallies: tuple[Tally, ...]
    domain: Domain
    precision: Precision  # of the centroids
    errors: SumErrors
    withholds: bool = False  # a count of 0 may stand for a cluster that was kept back
    sums_hold: bool = True  # false if the totals, the grid or the digits leave them in doubt
    resampled: bool = False  # a record may have been drawn several times
    runs_in_doubt: bool = False  # their totals would agree whatever rows each is over
    group_size: int = 0  # as declared; the transcript may refute it
    grouping_is_sure: bool = False
    unit_rows: bool = False  # every record has length 1, as sent
    first_row: int = 0  # of a window, in the system that it was cut from
    is_whole: bool = True  # false of a window

    @property
    def party(self) -> str | None:
        return self.tallies[0].party

    @cached_property
    def provable(self) -> bool:
        return self.sums_hold and not any(tally.inferred for tally in self.tallies)

    @cached_property
    def counts(self) -> Floats:
        return np.concatenate([tally.counts for tally in self.tallies])

    @cached_property
    def sums(self) -> Floats:
        return np.concatenate([tally.sums for tally in self.tallies])

    @cached_property
    def sum_errors(self) -> Floats:
        return self.errors.of_sums(self.counts, self.sums)

    def errors_in(self, weights: Any) -> Floats:
        """(C, d) bounds for combinations of the rows, dense or sparse."""
        weights = abs(weights)
        if self.errors.cast:
            return weights @ self.sum_errors
        return self.errors.of(weights @ self.counts, weights.sum(axis=1))  # the same, quicker

    @cached_property
    def size(self) -> float:
        return max(float(tally.counts.sum()) for tally in self.tallies)

    @cached_property
    def disclosed(self) -> Mask:
        return (self.counts > 0) | (not self.withholds)

    @cached_property
    def cells(self) -> Cells:
        rounds = [tally.centroids for tally in self.tallies if tally.centroids is not None]
        known = np.array([tally.basis != "unknown" for tally in self.tallies])
        return Cells(rounds, known, self.precision)

    @cached_property
    def stated(self) -> Mask:
        """The rows whose cell is known from the transcript itself, as a proof needs."""
        return np.array([tally.basis == "stated" for tally in self.tallies])[self.cells.round_of]

    @cached_property
    def means(self) -> Floats:
        """Each row's mean; for an empty one, its centroid."""
        filled = self.counts[:, None] > 0
        return np.where(
            filled, self.sums / np.maximum(self.counts, 1)[:, None], self.cells.centroids
        )

    @cached_property
    def usual_means(self) -> Floats:
        """The means, with those that a wild outlier has dragged away put back among the others."""
        means, weights = self.means[self.counts > 0], self.counts[self.counts > 0]
        means, weights = (some[:: 1 + len(weights) // 500] for some in (means, weights))
        low, high = np.quantile(means, [0.1, 0.9], 0, method="inverted_cdf", weights=weights)
        fence = _WILD * (high - low)
        wild = (fence > 0) & ((self.means < low - fence) | (self.means > high + fence))
        return np.where(wild & ~self.yes_no, (low + high) / 2, self.means)

    @cached_property
    def previous_rows(self) -> Ints:
        """The row of the same cluster one round earlier, or -1."""
        cells, previous = self.cells, np.full(len(self.counts), -1)
        for index, (before, tally) in enumerate(pairwise(self.tallies)):
            if before.run == tally.run and len(before.counts) == len(tally.counts):
                old, new = cells.rows_of(index), cells.rows_of(index + 1)
                previous[new] = old[predecessors(cells.centroids[old], cells.centroids[new])]
        return previous

    @cached_property
    def terms(self) -> list[Term]:
        return [term for tally in self.tallies for term in tally.terms()]

    @cached_property
    def scale(self) -> Floats:
        """Roughly how widely each feature's values lie, whatever a few outliers do."""
        filled = np.flatnonzero(self.counts > 0)
        filled = filled[:: 1 + len(filled) // 500]
        weights = self.counts[filled]
        low, high = np.quantile(
            self.means[filled], [0.05, 0.95], 0, method="inverted_cdf", weights=weights
        )
        return np.fmin(self.domain.upper - self.domain.lower, _MEANS_TO_RECORDS * (high - low))

    @cached_property
    def yes_no(self) -> Mask:
        """Features that take two values only, as the header says or as all the means suggest."""
        domain, filled = self.domain, self.counts > 0
        low = np.where(domain.bounded, domain.lower, domain.origin)
        steps = (self.means[filled] - low) / domain.step
        slack = self.sum_errors[filled] / self.counts[filled, None] / domain.step + SAME
        suggested = ((steps >= -slack) & (steps <= 1 + slack)).all(axis=0) & (
            len(steps) >= _ROWS_TO_SUGGEST
        )
        return np.where(domain.bounded, domain.two_valued, suggested)

    @cached_property
    def plausible(self) -> Domain:
        """The domain, with the range of the features that only seem to be yes or no."""
        domain, seeming = self.domain, self.yes_no & ~self.domain.bounded
        return replace(
            domain,
            lower=np.where(seeming, domain.origin, domain.lower),
            upper=np.where(seeming, domain.origin + domain.step, domain.upper),
        )

    @cached_property
    def seems_grouped(self) -> bool:
        """Whether sizes change by multiples of some number, as when whole groups move."""
        later = np.flatnonzero(self.previous_rows >= 0)
        changes = np.abs(self.counts[later] - self.counts[self.previous_rows[later]])
        # Clusters of one size, as in a balanced table or another run, are one piece of evidence.
        sizes = np.append(changes, np.unique(self.counts[self.previous_rows < 0]))
        if len(sizes := sizes[sizes > 0]) < 3:
            return False
        shares = np.array([np.mean(sizes % size == 0) for size in _GROUP_SIZES])
        luck = 1 / np.array(_GROUP_SIZES)
        deviations = (shares - luck) / np.sqrt(luck * (1 - luck) / len(sizes))
        return bool(((shares > 0.5) & (deviations > 2.7)).any() and not (self.counts == 1).any())

    def is_exact(self, value: Floats, error: Floats) -> bool:
        """Whether the grid fixes the value, or its error is round-off, and small beside it."""
        size = np.maximum(self.scale, np.abs(value - self.cells.centre))
        own = np.minimum(np.abs(value), np.abs(value - self.domain.origin))  # centred or not
        # An outlier inflates both of those, and the scale that its feature is divided by.
        as_given = (own * self.domain.scale).max() / self.domain.scale
        size = np.minimum(size, 2 * np.minimum(own.max(), as_given))
        middle, width = self._bulk
        size = np.minimum(size, np.maximum(width, np.abs(value - middle)))
        small = (error <= MATCH_SHARE * size) | (error <= 64 * FLOAT32 * own)
        small |= self._negligible_errors
        return bool((self.domain.fixes(value, error) | (self.errors.roundoff_only & small)).all())

    @cached_property
    def _bulk(self) -> tuple[Floats, Floats]:
        """The middle of the means, and their width where an outlier drags some far off. It may be
        another party's, and drag only the centroids."""
        filled = np.flatnonzero(self.counts > 0)
        filled = filled[:: 1 + len(filled) // 500]
        weights = self.counts[filled]
        low, middle, high = np.quantile(
            self.means[filled], [0.25, 0.5, 0.75], 0, method="inverted_cdf", weights=weights
        )
        width = _WILD * np.minimum(middle - low, high - middle)
        whole = np.fmax(np.ptp(self.means, axis=0), np.ptp(self.cells.centroids, axis=0))
        return middle, np.where((width > 0) & (whole > _WILD * width), width, np.inf)

    @cached_property
    def _negligible_errors(self) -> Mask:
        of_one = self.errors.per_record + self.errors.per_row
        return of_one <= NEGLIGIBLE * (1 + np.abs(self.cells.centroids).max())

    def windows(self, most_rows: int) -> list["System"]:
        """Consecutive rounds in pieces of about equal size, none much above `most_rows`."""
        pieces = -(-len(self.counts) // most_rows)
        if pieces == 1:
            return [self]
        starts = self.cells.first_rows
        piece_of = starts * pieces // len(self.counts)
        return [
            replace(
                self, tallies=self._some(chosen), first_row=int(starts[chosen[0]]), is_whole=False
            )
            for piece in range(pieces)
            if (chosen := np.flatnonzero(piece_of == piece)).size
        ]

    def _some(self, indices: Sequence[int] | Ints) -> tuple[Tally, ...]:
        return tuple(self.tallies[index] for index in indices)
