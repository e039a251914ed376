"""The means that each round produced, read from a transcript that has no counts."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.attacks.tallies import used_centroids
from unmean.transcript import RunId, Transcript
from unmean.transcript.rounds import runs_of


@dataclass(eq=False)
class RoundMeans:
    run: RunId
    round: int
    means: Floats  # (k, d), NaN for a cluster that is known to be empty
    centroids: Floats | None
    basis: Literal["stated", "assumed", "unknown"]
    source: tuple[str, int]
    counts: Floats | None = None
    may_be_start: bool = False  # and so no outcome at all

    @property
    def maybe_empty(self) -> Mask:
        """A centroid that stays put may have no records."""
        still = False if self.centroids is None else (self.means == self.centroids).all(axis=1)
        return np.asarray(still | np.isnan(self.means).any(axis=1))


def means_by_party(transcript: Transcript) -> dict[str | None, list[RoundMeans]]:
    outcomes: dict[str | None, list[RoundMeans]] = {}
    for rounds in runs_of(transcript).values():
        last_used = None
        for previous, one, following in zip(
            [None, *rounds], rounds, [*rounds[1:], None], strict=False
        ):
            if (
                previous is None
                and transcript.header.start is None
                and one.overall.centroids is not None
            ):
                # A log that begins midway begins with the means of a round that it does not show.
                first = RoundMeans(
                    one.run,
                    one.number - 1,
                    one.overall.centroids,
                    None,
                    "unknown",
                    ("centroids", one.number),
                )
                first.may_be_start = len(rounds) > 1
                if len(rounds) == 1:  # final centroids are the means of their own cells
                    first.centroids, first.basis = first.means, "assumed"
                outcomes.setdefault(None, []).append(first)
            for message in (*one.parties, one.overall):
                centroids, basis = used_centroids(message, one, previous, last_used)
                means, source = message.means, ("means", one.number)
                if means is None and message.party is None and following is not None:
                    means, source = following.overall.centroids, ("centroids", following.number)
                    if following.number != one.number + 1:
                        centroids, basis = None, "unknown"
                if means is not None:
                    # Some servers move an empty cluster to the origin.
                    means = np.where(means.any(axis=1, keepdims=True), means, np.nan)
                    if centroids is not None and centroids.shape != means.shape:
                        centroids, basis = None, "unknown"
                    outcome = RoundMeans(one.run, one.number, means, centroids, basis, source)
                    outcomes.setdefault(message.party, []).append(outcome)
            last_used = centroids
    if len(outcomes) > 1:  # the parties' own means say more than what the server made of them
        outcomes.pop(None, None)
    return outcomes
