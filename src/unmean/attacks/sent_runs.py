"""Each sender's runs as arrays, just as they were logged."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.transcript import Message, Transcript
from unmean.transcript.rounds import runs_of

UNSTEADY = 0.01  # of the largest sum; rounding moves a total less
STEADIER = 0.02  # how little of that spread the right reading leaves


@dataclass(frozen=True, eq=False)
class SentRun:
    """One sender's T rounds with one k."""

    lines: list[Message]
    field: str
    counts: Floats  # (T, k, 1)
    sent: Floats  # (T, k, d): the field itself
    centroids: Floats  # NaN where they are not stated

    @cached_property
    def sums(self) -> Floats:
        """If the field holds what its name says."""
        return self.sent if self.field == "sums" else self.counts * self.sent


def sent_runs(transcript: Transcript) -> dict[tuple[str | None, str], list[SentRun]]:
    """By sender and field."""
    lines = defaultdict(list)
    for name, rounds in runs_of(transcript).items():
        for one in rounds:
            for line in (one.stated, *one.parties):
                field = "means" if line.sums is None else "sums"
                if line.counts is None or (sent := getattr(line, field)) is None:
                    continue
                used = one.overall.centroids if line.centroids is None else line.centroids
                used = sent * np.nan if used is None or used.shape != sent.shape else used
                lines[line.party, field, name, len(sent)].append(
                    (line, line.counts[:, None], np.nan_to_num(sent), used)
                )
    runs = defaultdict(list)
    for (party, field, *_), some in lines.items():
        own, *arrays = zip(*some, strict=True)
        runs[party, field].append(SentRun(list(own), field, *map(np.array, arrays)))
    return runs


def nearest_cells(counts: Floats, sums: Floats, centroids: Floats) -> Ints:
    """Where the mean of each cluster lies that is not empty."""
    means = sums[counts != 0] / counts[counts != 0, None]
    distances = [np.linalg.norm(means - centroid, axis=1) for centroid in centroids]
    return np.nan_to_num(distances, nan=np.inf).argmin(axis=0)


def spread_of(runs: Iterable[Floats | list[Floats]]) -> float:
    """How far the totals of a run's rounds differ, as a share of its largest sum. Their (k, d) sums
    need not have one k."""
    shares = []
    for sums in runs:
        largest, totals = np.abs(np.vstack(list(sums))).max(axis=0), [one.sum(0) for one in sums]
        shares.append(np.ptp(totals, axis=0) / np.where(largest == 0, 1, largest))
    return float(np.max(shares))
