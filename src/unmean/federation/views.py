"""Who is looking: a transcript narrowed to what one observer sees."""

from dataclasses import replace

import numpy as np

from unmean.errors import InputError, one_of, whole_number
from unmean.transcript import Message, Transcript
from unmean.transcript.rounds import Round, means_of, runs_of

OBSERVERS = {
    "clients": "an ordinary server",
    "totals": "a server behind secure aggregation",
    "means": "an outsider who sees the centroids",
    "sums": "an observer of the total sums",
    "labels": "a server that is told the assignments",
}
_WITHIN = {
    "labels": ("labels", "clients", "totals", "means", "sums"),
    "clients": ("clients", "totals", "means", "sums"),
    "totals": ("totals", "means", "sums"),
    "means": ("means",),
    "sums": ("sums", "means"),
}


def check_view(view: str | None, last: int | None) -> str | None:
    if last is not None:
        whole_number("--last", last, 1)
    return None if view is None else one_of("--view", view, OBSERVERS)


def restrict(transcript: Transcript, view: str | None, last: int | None = None) -> Transcript:
    """Keep what `view` sees of the last `last` rounds of each run; None keeps everything."""
    if view is None and last is None:
        return transcript
    if view is not None and view not in _WITHIN[transcript.view]:
        raise InputError(
            f"--view {view} needs more than this transcript holds; its view is {transcript.view}."
        )
    kept: list[Round] = []
    start_shown = False
    for rounds in runs_of(transcript).values():
        # A closing line of centroids alone is the last round's result, not a round of its own.
        shown = rounds if last is None else rounds[-(last + (not rounds[-1].has_outcome)) :]
        start_shown |= len(shown) == len(rounds)
        kept += shown
    if view is None:
        moments = {(one.run, one.number) for one in kept}
        messages = [m for m in transcript.messages if (m.run, m.round) in moments]
    elif view == "means":
        messages = _broadcasts(kept)
    else:
        messages = [message for one in kept for message in _seen(one, view)]
    header = transcript.header if start_shown else replace(transcript.header, start=None)
    return Transcript(header, tuple(messages), transcript.warnings)


def _seen(one: Round, view: str) -> list[Message]:
    overall = one.overall
    if not one.has_outcome:
        return [m for m in one.parties if m.seeds is not None and view == "clients"]
    if view == "clients" and one.parties:
        broadcast = Message(one.number, one.run, centroids=overall.centroids, seeds=overall.seeds)
        return [broadcast, *(replace(party, labels=None) for party in one.parties)]
    if view == "sums":
        return [Message(one.number, one.run, sums=overall.outcome_sums)]
    if view == "labels":
        return [overall, *(party for party in one.parties if party.labels is not None)]
    return [replace(overall, labels=None)]


def _broadcasts(rounds: list[Round]) -> list[Message]:
    """The centroids only. Where a run logged none, the means that they were made from."""
    messages = []
    for one, following in zip(rounds, [*rounds[1:], None], strict=True):
        announced = (
            following and following.run == one.run and following.overall.centroids is not None
        )
        means = None if announced else means_of(one.overall)
        if means is not None and np.isnan(means).all():
            means = None
        if one.overall.centroids is not None or means is not None:
            messages.append(Message(one.number, one.run, None, one.overall.centroids, means=means))
        messages += [p for p in one.parties if p.means is not None and p.counts is None]
    return messages
