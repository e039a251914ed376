"""One party's counts and sums in one round, beside the centroids that produced them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.findings import Term
from unmean.findings.model import scaled
from unmean.precision import Precision
from unmean.transcript import Message, RunId
from unmean.transcript.rounds import Round, means_of

Basis = Literal["stated", "assumed", "unknown"]  # how a round's centroids are known

Series = dict[str | None, list["Tally"]]  # by party, with None for all together

THE_REST = "\ud800"
"""The party made of all that are in the totals but sent no line; no file can spell this name."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Tally:
    run: RunId
    round: int
    party: str | None
    counts: Floats  # (k,)
    sums: Floats  # (k, d)
    centroids: Floats | None
    source: tuple[str, int]  # the field and the round of the line that the sums came from
    basis: Basis = "stated"
    stepped: bool = False  # they are worked out from where the sender's own steps began
    precision: Precision = Precision()  # of the sums
    mean_rounding: float = 0.0  # of the means that they were made from
    multiplied: bool = False  # they were made from means before they were logged
    roundings: int = 1  # how many senders' sums these are made of
    operands: Floats | None = None  # the sums that were sent, if we worked these out from them
    cancellation: float = 1.0  # how much larger the numbers were that these are a difference of
    inertia: Floats | None = None
    inertia_precision: Precision = Precision()
    labels: Ints | None = None
    clusters: Ints | None = None  # their numbers in the line, if some were left out
    inferred: bool = False  # it rests on more than what its line says
    counts_sure: bool = True  # false if they were inferred, perhaps up to a common factor
    finer: "Tally | None" = None  # from the next centroids, if the sums were rounded more

    @property
    def from_means(self) -> bool:
        return self.source[0] != "sums" or self.multiplied

    @property
    def is_counted(self) -> bool:
        """Whether its counts can be those of rows, and are known."""
        return bool(self.counts_sure and self.counts.min() >= 0 and not (self.counts % 1).any())

    @property
    def as_sent(self) -> Floats:
        return self.sums if self.operands is None else self.operands

    @property
    def error(self) -> Floats:
        """(k, d), from the digits alone."""
        largest = np.abs(self.sums).max(axis=0)
        return self.roundings * self.precision.error(largest) + np.outer(
            self.counts, np.full(len(largest), self.mean_rounding)
        )

    def is_labelled(self, size: float) -> bool:
        """Whether it has a label for each of so many records, and they agree with its counts."""
        if self.labels is None or len(self.labels) != size:
            return False
        return np.array_equal(np.bincount(self.labels, minlength=len(self.counts)), self.counts)

    def terms(self) -> list[Term]:
        """Where in the transcript each of the k sums can be read."""
        field, number = self.source
        weights = [1.0] * len(self.counts) if field == "sums" else self.counts.tolist()
        clusters = range(len(weights)) if self.clusters is None else self.clusters.tolist()
        return [
            Term(weight, field, self.run, number, self.party, cluster)
            for cluster, weight in zip(clusters, weights, strict=True)
        ]

    def without_lost_clusters(self) -> "Tally":
        """A centroid of NaN is an empty cluster that stays empty."""
        if self.centroids is None or not (lost := np.isnan(self.centroids).any(axis=1)).any():
            return self
        if lost.all() or self.counts[lost].any():
            return replace(self, centroids=None, basis="unknown")
        kept = np.flatnonzero(~lost)
        return replace(
            self,
            counts=self.counts[kept],
            sums=self.sums[kept],
            centroids=self.centroids[kept],
            inertia=None if self.inertia is None else self.inertia[kept],
            labels=None if self.labels is None else np.searchsorted(kept, self.labels),
            clusters=kept,
        )


def of_parties(series: Series) -> list[list[Tally]]:
    """Those of each party that sent some."""
    return [some for party, some in series.items() if some and party not in (None, THE_REST)]


def n_distinct(tallies: Iterable[Tally]) -> int:
    """A round that only repeats another's sums, in any order, vouches for nothing."""
    return len({frozenset(map(bytes, tally.sums)) for tally in tallies})


def added_up(parts: Sequence[Tally], centroids: Floats | None, basis: Basis) -> Tally:
    return Tally(
        run=parts[0].run,
        round=parts[0].round,
        party=None,
        counts=np.sum([part.counts for part in parts], axis=0),
        sums=np.sum([part.sums for part in parts], axis=0),
        centroids=centroids,
        source=("sums", parts[0].round),
        basis=basis,
        precision=Precision.coarsest(part.precision for part in parts),
        mean_rounding=max(part.mean_rounding for part in parts),
        roundings=len(parts),
        operands=np.concatenate([part.as_sent for part in parts]),
    )


def remainder(total: Tally, reported: Tally) -> Tally:
    counts = total.counts - reported.counts
    return replace(
        reported,
        party=THE_REST,
        counts=counts,
        sums=np.where(counts[:, None] == 0, 0, total.sums - reported.sums),
        precision=Precision.coarsest([total.precision, reported.precision]),
        mean_rounding=2 * total.counts.max() * max(total.mean_rounding, reported.mean_rounding),
        roundings=2 * reported.roundings + 1,
        operands=total.as_sent,
        cancellation=2 * total.counts.max(),
        finer=None,
    )


def in_disclosed_terms(terms: tuple[Term, ...], series: Series) -> tuple[Term, ...]:
    """Evidence on the remainder, as the totals less each party that reported."""
    return tuple(
        scaled(own, term.weight if party is None else -term.weight)
        for term in terms
        for party, tallies in series.items()
        for tally in tallies
        if party != THE_REST and (tally.run, tally.round) == (term.run, term.round)
        for own in tally.terms()
        if own.cluster == term.cluster and not tally.inferred
    )


def used_centroids(
    message: Message, one: Round, previous: Round | None, last_used: Floats | None
) -> tuple[Floats | None, Basis]:
    """The line's own, the round's, or else the overall means of the round before."""
    for stated in (message.centroids, one.overall.centroids):
        if stated is not None:
            return stated, "stated"
    if previous is None or previous.number != one.number - 1:
        return None, "unknown"
    means = means_of(previous.overall)
    if means is not None and last_used is not None and last_used.shape == means.shape:
        means = np.where(np.isnan(means), last_used, means)  # an empty cluster keeps its centroid
    if means is None or np.isnan(means).any():
        return None, "unknown"
    return means, "assumed"
