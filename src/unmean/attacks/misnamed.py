"""Fields that hold something other than their name says. Read as they stand, they give rows that no
one has, so they are named and set aside."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.attacks.miscounted import why_miscounted
from unmean.attacks.sent_runs import (
    STEADIER,
    UNSTEADY,
    SentRun,
    nearest_cells,
    sent_runs,
    spread_of,
)
from unmean.attacks.stand_ins import stand_ins
from unmean.findings import Recovery
from unmean.findings.model import misfit
from unmean.transcript import Message, Transcript
from unmean.transcript.rounds import has_fractional_counts, means_of, steps_of

_FEWEST_COMPARISONS = 3
_NEARER = 2  # times, in squared distance
_SHARES = "Not attacked: `counts` that seem to be shares of 1. Record the numbers of rows."
_NEW_CENTROIDS = (
    "Not attacked: `centroids` that seem to be each round's result. Record those that the round's "
    "assignment used."
)
_INSTEAD: dict[str, dict[str, Callable[[SentRun], Floats]]] = {
    "sums": {
        "means": lambda run: run.counts * run.sent,
        "offsets from the centroids": lambda run: run.sent + run.counts * run.centroids,
        "changes since the round before": lambda run: run.sent.cumsum(axis=0),
        "running totals": lambda run: np.diff(run.sent, axis=0, prepend=0),
        "divided by their sender's number of rows": lambda run: (
            run.sent * run.counts.sum(axis=1, keepdims=True)
        ),
        "sums with the centroid added as one more row": lambda run: run.sent - run.centroids,
    },
    "means": {
        "sums": lambda run: run.sent,
        "offsets from the centroids": lambda run: run.counts * (run.sent + run.centroids),
    },
}


def without_misnamed(logged: Transcript) -> tuple[Transcript, Recovery]:
    # No line may be left to show how many features there are.
    logged = replace(logged, header=replace(logged.header, features=logged.features))
    if _counts_are_shares(logged):  # the sums are then over the same total, but the means stand
        lines = tuple(replace(line, counts=None, sums=None) for line in logged.messages)
        return replace(logged, messages=lines), misfit(_SHARES)
    transcript, remarks = _with_plain_outcomes(logged)
    if _logs_new_centroids(transcript):
        lines = tuple(replace(line, centroids=None) for line in transcript.messages)
        return replace(transcript, messages=lines), remarks + misfit(_NEW_CENTROIDS)
    if why := why_miscounted(logged, transcript):
        lines = tuple(map(_without_outcome, transcript.messages))
        return replace(transcript, messages=lines), remarks + misfit(why)
    return transcript, remarks


def _counts_are_shares(transcript: Transcript) -> bool:
    """A site with all its rows in one cluster would pass for one row."""
    totals = [
        m.counts.sum() for m in transcript.messages if m.counts is not None and m.squares is None
    ]
    return (
        bool(totals) and has_fractional_counts(transcript) and np.allclose(totals, 1, 0, UNSTEADY)
    )


def _without_outcome(line: Message) -> Message:
    return replace(line, counts=None, sums=None, means=None, inertia=None)


def _with_plain_outcomes(transcript: Transcript) -> tuple[Transcript, Recovery]:
    """Every round's sums add up to one total. Where they do not, another reading may."""
    remarks, changed, plain = Recovery(), dict[Message, Message](), list[SentRun]()
    sent = sent_runs(transcript)
    by_cells = {
        field: _meant_by_cells([run for key in sent if key[1] == field for run in sent[key]], field)
        for field in _INSTEAD
    }
    for (_, field), runs in sent.items():
        spread = spread_of(run.sums for run in runs)
        if meant := _meant(runs, field, spread) if spread > UNSTEADY else by_cells[field]:
            remarks += misfit(
                f"Not attacked: `{field}` that seem to be {meant}. They give away as much as plain "
                f"{field} do; record those."
            )
            for line in chain(*(run.lines for run in runs)):
                changed[line] = _without_outcome(line)
        else:
            plain += runs
    emptied, on_stand_ins = stand_ins(transcript, plain)
    changed |= emptied
    messages = tuple(changed.get(line, line) for line in transcript.messages)
    return replace(transcript, messages=messages), remarks + on_stand_ins


def _logs_new_centroids(transcript: Transcript) -> bool:
    """They lie far nearer to their own round's means than to those of the round before."""
    to_own = to_last = 0.0
    for before, one in steps_of(transcript):
        stated, own, last = one.overall.centroids, *map(means_of, (one.overall, before.overall))
        if not (stated is None or own is None or last is None):
            to_own += _apart(own, stated)
            to_last += _apart(last, stated)
    return to_own < STEADIER * to_last


def _apart(means: Floats, centroids: Floats) -> float:
    """Each from its nearest, as clusters may be renumbered; along one line, which is quick."""
    direction = np.arange(1, 1 + means.shape[1])
    gaps = np.abs((means @ direction)[:, None] - centroids @ direction)
    return float(np.nansum(np.fmin.reduce(gaps, axis=1)))


def _meant(runs: list[SentRun], field: str, spread: float) -> str | None:
    compared = sum((len(set(map(bytes, run.sent))) - 1) * run.sent.shape[2] for run in runs)
    # Fewer numbers must agree more closely, and a few whole ones agree too easily.
    whole = not any((run.sent % 1).any() for run in runs)
    if compared < (_FEWEST_COMPARISONS if whole else 1):
        return None
    steady = min(UNSTEADY, spread * STEADIER ** max(1, _FEWEST_COMPARISONS / compared))
    fitting = (
        name for name, sums in _INSTEAD[field].items() if spread_of(map(sums, runs)) < steady
    )
    return next(fitting, None)


def _meant_by_cells(runs: list[SentRun], field: str) -> str | None:
    """Where the totals do not tell, as in one round: two means share a cell, and another reading
    puts every mean in its own, and nearer to its centroid. Senders run one program."""
    runs = [run for run in runs if np.isfinite(run.centroids[0]).all() and run.counts.min() >= 0]

    def cells(run: SentRun, sums: Floats) -> Ints:
        return nearest_cells(run.counts[0, :, 0], sums[0], run.centroids[0])

    def cost(run: SentRun, sums: Floats) -> float:
        offsets = sums[0] - run.counts[0] * run.centroids[0]
        return float((offsets**2 / run.counts[0].clip(1)).sum())

    plain = (cells(run, run.sums)[run.sent[0].any(axis=1)[run.counts[0, :, 0] > 0]] for run in runs)
    if all(len(set(one)) == len(one) for one in plain):  # zeros may stand in for a cluster
        return None
    fitting = (
        name
        for name, sums in _INSTEAD[field].items()
        if all((cells(run, sums(run)) == np.flatnonzero(run.counts[0])).all() for run in runs)
        and sum(_NEARER * cost(run, sums(run)) - cost(run, run.sums) for run in runs) < 0
        and spread_of(map(sums, runs)) <= UNSTEADY
    )
    return next(fitting, None)
