"""Fields that hold something other than their name says. Read as they stand, they give rows that no
one has, so they are named and set aside."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.attacks.miscounted import why_miscounted
from unmean.findings import Recovery
from unmean.findings.model import misfit
from unmean.precision import SAME
from unmean.transcript import Message, Transcript
from unmean.transcript.rounds import means_of, runs_of

_UNSTEADY = 0.01  # of the largest sum; rounding moves a total less
_STEADIER = 0.02  # how little of that spread the right reading leaves
_FEWEST_COMPARISONS = 3
_BLANKED = (
    "Some clusters have a count but a sum of zeros, and were taken to be kept back. Record those "
    "with a count of 0."
)
_NEW_CENTROIDS = (
    "Not attacked: `centroids` that seem to be each round's result. Record those that the round's "
    "assignment used."
)


@dataclass(frozen=True, eq=False)
class _Run:
    """One sender's T rounds with one k."""

    lines: list[Message]
    counts: Floats  # (T, k, 1)
    sent: Floats  # (T, k, d): the field itself
    centroids: Floats  # NaN where they are not stated

    @cached_property
    def zeros(self) -> Mask:
        """(T, k): the clusters with a count, but no sum."""
        return (self.counts[..., 0] > 0) & ~self.sent.any(axis=2)


_Sums = Callable[[_Run], Floats]
_AS_NAMED: dict[str, _Sums] = {
    "sums": lambda run: run.sent,
    "means": lambda run: run.counts * run.sent,
}
_INSTEAD: dict[str, dict[str, _Sums]] = {
    "sums": {
        "means": _AS_NAMED["means"],
        "offsets from the centroids": lambda run: run.sent + run.counts * run.centroids,
        "changes since the round before": lambda run: run.sent.cumsum(axis=0),
        "running totals": lambda run: np.diff(run.sent, axis=0, prepend=0),
        "sums with the centroid added as one more row": lambda run: run.sent - run.centroids,
    },
    "means": {
        "sums": _AS_NAMED["sums"],
        "offsets from the centroids": lambda run: run.counts * (run.sent + run.centroids),
    },
}


def without_misnamed(logged: Transcript) -> tuple[Transcript, Recovery]:
    transcript, remarks = _with_plain_outcomes(logged)
    if _logs_new_centroids(transcript):
        lines = tuple(replace(line, centroids=None) for line in transcript.messages)
        return replace(transcript, messages=lines), remarks + misfit(_NEW_CENTROIDS)
    if why := why_miscounted(logged, transcript):
        lines = tuple(map(_without_outcome, transcript.messages))
        return replace(transcript, messages=lines), remarks + misfit(why)
    return transcript, remarks


def _without_outcome(line: Message) -> Message:
    return replace(line, counts=None, sums=None, means=None, inertia=None)


def _with_plain_outcomes(transcript: Transcript) -> tuple[Transcript, Recovery]:
    """Every round's sums add up to one total. Where they do not, another reading may."""
    remarks, changed, plain = Recovery(), dict[Message, Message](), list[tuple[_Run, str]]()
    for (_, field), runs in _runs(transcript).items():
        spread = _spread(runs, _AS_NAMED[field])
        if spread > _UNSTEADY and (meant := _meant(runs, field, spread)):
            remarks += misfit(
                f"Not attacked: `{field}` that seem to be {meant}. They give away as much as plain "
                f"{field} do; record those."
            )
            for line in chain(*(run.lines for run in runs)):
                changed[line] = _without_outcome(line)
        else:
            plain += [(run, field) for run in runs]
    # Senders run one program, so where one blanks its sums, no one's zeros are a row.
    zeros = [(run, field) for run, field in plain if run.zeros.any()]
    if zeros and (any(_blanks(*one) for one in zeros) or _server_saw_more(transcript, zeros)):
        remarks += misfit(_BLANKED)
        for run, _ in plain:
            for line, counts in zip(run.lines, run.counts[..., 0] * ~run.zeros, strict=True):
                changed[line] = replace(line, counts=counts)
    messages = tuple(changed.get(line, line) for line in transcript.messages)
    return replace(transcript, messages=messages), remarks


def _logs_new_centroids(transcript: Transcript) -> bool:
    """They lie far nearer to their own round's means than to those of the round before."""
    to_own = to_last = 0.0
    for rounds in runs_of(transcript).values():
        for before, one in pairwise(rounds):
            stated, own, last = one.overall.centroids, *map(means_of, (one.overall, before.overall))
            if not (stated is None or own is None or last is None):
                to_own += _apart(own, stated)
                to_last += _apart(last, stated)
    return to_own < _STEADIER * to_last


def _apart(means: Floats, centroids: Floats) -> float:
    """Each from its nearest, as clusters may be renumbered; along one line, which is quick."""
    direction = np.arange(1, 1 + means.shape[1])
    gaps = np.abs((means @ direction)[:, None] - centroids @ direction)
    return float(np.nansum(np.fmin.reduce(gaps, axis=1)))


def _runs(transcript: Transcript) -> dict[tuple[str | None, str], list[_Run]]:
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
        runs[party, field].append(_Run(list(own), *map(np.array, arrays)))
    return runs


def _spread(runs: list[_Run], reading: _Sums) -> float:
    """How far the totals of a run differ, as a share of its largest sum."""
    shares = []
    for sums in map(reading, runs):
        largest = np.abs(sums).max(axis=(0, 1))
        shares.append(np.ptp(sums.sum(axis=1), axis=0) / np.where(largest == 0, 1, largest))
    return float(np.max(shares))


def _meant(runs: list[_Run], field: str, spread: float) -> str | None:
    compared = sum((len(set(map(bytes, run.sent))) - 1) * run.sent.shape[2] for run in runs)
    # Fewer numbers must agree more closely, and a few whole ones agree too easily.
    whole = not any((run.sent % 1).any() for run in runs)
    if compared < (_FEWEST_COMPARISONS if whole else 1):
        return None
    steady = min(_UNSTEADY, spread * _STEADIER ** max(1, _FEWEST_COMPARISONS / compared))
    return next(
        (name for name, sums in _INSTEAD[field].items() if _spread(runs, sums) < steady), None
    )


def _blanks(run: _Run, field: str) -> bool:
    """Rows may be zero by nature, but then their total is steady; and outside a table of whole
    numbers, it takes a cell that holds zero. Among signed fractions, zeros in just the smallest
    clusters are no accident."""
    if not np.ptp(run.counts.sum(axis=1)) and _spread([run], _AS_NAMED[field]) > _UNSTEADY:
        return True
    sums, counts = _AS_NAMED[field](run).round(6), run.counts[..., 0]
    distances = np.linalg.norm(run.centroids, axis=2)
    outside = distances > distances.min(axis=1, keepdims=True)
    smallest = (counts[run.sent.any(axis=2)] > counts[run.zeros].max()).all()
    return bool((sums % 1).any() and ((run.zeros & outside).any() or (smallest and sums.min() < 0)))


def _server_saw_more(transcript: Transcript, runs: list[tuple[_Run, str]]) -> bool:
    """Whether the next centroids follow all means, except some to which a sender added zeros."""
    zeros = {line: own for run, _ in runs for line, own in zip(run.lines, run.zeros, strict=True)}
    with_zeros, others = list[float](), list[float]()
    for one, later in chain.from_iterable(map(pairwise, runs_of(transcript).values())):
        means, stated = means_of(one.overall), later.overall.centroids
        if means is not None and stated is not None and means.shape == stated.shape:
            gaps = np.abs(means - stated).max(axis=1)
            added = np.any([zeros[line] for line in (one.stated, *one.parties) if line in zeros], 0)
            with_zeros += gaps[np.isfinite(gaps) & added].tolist()
            others += gaps[np.isfinite(gaps) & ~added].tolist()
    return max(others, default=np.inf) + SAME < _STEADIER * max(with_zeros, default=0)
