"""A transcript's messages put in order, with what each line leaves implicit filled in."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from unmean.arrays import Floats
from unmean.transcript.model import Message, RunId, Transcript


@dataclass(frozen=True, eq=False)
class Round:
    run: RunId
    number: int
    overall: Message  # the line without a party, completed from the parties' lines
    parties: tuple[Message, ...]
    stated: Message  # the line without a party, as it is

    @property
    def has_outcome(self) -> bool:
        return any(
            outcome is not None
            for message in (self.overall, *self.parties)
            for outcome in (message.counts, message.sums, message.means, message.labels)
        )


def runs_of(transcript: Transcript) -> dict[RunId, list[Round]]:
    """Each run's rounds. The order does not depend on that of the lines."""
    moments: dict[tuple[RunId, int], list[Message]] = defaultdict(list)
    for message in transcript.messages:
        moments[message.run_name, message.round].append(message)
    runs: dict[RunId, list[Round]] = defaultdict(list)
    for run, number in sorted(moments, key=lambda key: (len(str(key[0])), repr(key[0]), key[1])):
        lines = moments[run, number]
        parties = sorted((m for m in lines if m.party is not None), key=lambda m: str(m.party))
        blank = Message(number, lines[0].run, release=lines[0].release)
        overall = next((m for m in lines if m.party is None), blank)
        runs[run].append(Round(run, number, _completed(overall, parties), tuple(parties), overall))
    return dict(runs)


def steps_of(transcript: Transcript) -> list[tuple[Round, Round]]:
    """Each round with the next one that its run has."""
    return [step for rounds in runs_of(transcript).values() for step in pairwise(rounds)]


def has_fractional_counts(transcript: Transcript) -> bool:
    return any(m.counts is not None and (m.counts % 1).any() for m in transcript.messages)


def means_of(message: Message) -> Floats | None:
    """The means as sent, or as sums over counts; NaN for an empty cluster."""
    if message.counts is None:
        return message.means
    counts = np.where(message.counts > 0, message.counts, np.nan)[:, None]
    if message.means is not None:
        return np.where(np.isnan(counts), np.nan, message.means)
    return None if message.sums is None else message.sums / counts


def _completed(overall: Message, parties: list[Message]) -> Message:
    used = [party.centroids for party in parties if party.centroids is not None]
    shared = used and all(np.array_equal(used[0], one, equal_nan=True) for one in used)
    if overall.centroids is None and shared:
        overall = replace(overall, centroids=used[0])
    for key in ("variances", "weights"):
        stated = [getattr(party, key) for party in parties if getattr(party, key) is not None]
        if shared and stated and getattr(overall, key) is None:
            overall = replace(overall, **{key: stated[0]})
    squares = [party.squares for party in parties if party.squares is not None]
    if squares and overall.squares is None:
        overall = replace(overall, squares=np.sum(squares, axis=0))
    senders = [p for p in parties if not (p.counts is None and p.sums is None and p.means is None)]
    counts = [party.counts for party in senders if party.counts is not None]
    sums = [part for party in senders if (part := party.outcome_sums) is not None]
    if overall.counts is None and overall.sums is None and 0 < len(counts) == len(senders):
        overall = replace(overall, counts=np.sum(counts, axis=0))
    if overall.outcome_sums is None and 0 < len(sums) == len(senders):
        overall = replace(overall, sums=np.sum(sums, axis=0))
    return overall
