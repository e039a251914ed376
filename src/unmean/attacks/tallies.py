"""Each party's counts and sums, round by round, beside the centroids that produced them."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.findings import Term
from unmean.transcript import Message, RunId, Transcript
from unmean.transcript.rounds import Round, means_of, runs_of


@dataclass(frozen=True, eq=False)
class Tally:
    run: RunId
    round: int
    party: str | None
    counts: Floats  # (k,)
    sums: Floats  # (k, d)
    centroids: Floats | None
    source: tuple[str, int]  # the field and the round of the line that the sums came from
    basis: Literal["stated", "assumed", "unknown"] = "stated"  # of the centroids
    inertia: Floats | None = None
    labels: Ints | None = None

    @property
    def from_means(self) -> bool:
        return self.source[0] != "sums"

    def terms(self) -> list[Term]:
        """Where in the transcript each of the k sums can be read."""
        field, number = self.source
        weights = self.counts.tolist() if self.from_means else [1.0] * len(self.counts)
        return [
            Term(weight, field, self.run, number, self.party, cluster)
            for cluster, weight in enumerate(weights)
        ]


def used_centroids(
    message: Message, one: Round, previous: Round | None, last_used: Floats | None
) -> tuple[Floats | None, Literal["stated", "assumed", "unknown"]]:
    """The line's own, the round's, or else the overall means of the round before."""
    for stated in (message.centroids, one.overall.centroids):
        if stated is not None:
            return stated, "stated"
    if previous is None or previous.number != one.number - 1:
        return None, "unknown"
    means = means_of(previous.overall)
    if means is not None and last_used is not None and last_used.shape == means.shape:
        means = np.where(np.isnan(means), last_used, means)  # an empty cluster keeps its centroid
    return (None, "unknown") if means is None else (means, "assumed")


def tallies_by_party(transcript: Transcript) -> dict[str | None, list[Tally]]:
    """The totals are included only where they hold more than the parties' lines do."""
    series: dict[str | None, list[Tally]] = {}
    totals_add = False
    for rounds in runs_of(transcript).values():
        last_used = None
        for previous, one in zip([None, *rounds], rounds, strict=False):
            counted = 0.0
            for message in (*one.parties, one.overall):
                centroids, basis = used_centroids(message, one, previous, last_used)
                sums = message.outcome_sums
                if sums is None or message.counts is None or not np.isfinite(sums).all():
                    continue
                if centroids is not None and centroids.shape != sums.shape:
                    centroids, basis = None, "unknown"
                source = ("means" if message.sums is None else "sums", one.number)
                tally = Tally(
                    one.run,
                    one.number,
                    message.party,
                    message.counts,
                    sums,
                    centroids,
                    source,
                    basis,
                )
                tally = replace(tally, inertia=message.inertia, labels=message.labels)
                series.setdefault(message.party, []).append(tally)
                if message.party is not None:
                    counted += message.counts.sum()
                elif message.labels is not None or message.counts.sum() > counted + 0.5:
                    totals_add = True
            last_used = centroids
    if not totals_add:
        series.pop(None, None)
    return series
