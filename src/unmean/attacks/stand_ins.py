"""Zeros or the centroid, sent in place of a cluster that is empty or kept back. Read as they
stand, they are rows that no one has."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from unmean.arrays import Mask
from unmean.attacks.equations.spelling import last_places
from unmean.attacks.sent_runs import STEADIER, UNSTEADY, SentRun, spread_of
from unmean.findings import Recovery
from unmean.findings.model import misfit
from unmean.precision import NEGLIGIBLE, SAME
from unmean.transcript import Header, Message, Transcript
from unmean.transcript.rounds import means_of, steps_of

_SMALL = 10
_KEPT_BACK = (
    "Some clusters have a count but {}, and were taken to be empty or kept back. Record those with "
    "a count of 0."
)

Marked = dict[SentRun, Mask]  # (T, k) for each run


def stand_ins(
    transcript: Transcript, runs: list[SentRun]
) -> tuple[dict[Message, Message], Recovery]:
    """Those runs' lines with a count of 0 for each, if they hold any. Senders run one program, so
    where one sends stand-ins, no one's like of them is a row."""
    zeros, echoes = ({run: mark(run) for run in runs} for mark in (_zeros, _echoes))
    if any(map(np.any, zeros.values())) and (
        any(_has_blanks(run, marked) for run, marked in zeros.items() if marked.any())
        or _server_saw_more(transcript, zeros)
        or _pad_the_counts(transcript, zeros)
    ):
        return _emptied(zeros), misfit(_KEPT_BACK.format("a sum of zeros"))
    if any(map(np.any, echoes.values())) and (
        any(_echoes_a_start(run, marked) for run, marked in echoes.items())
        or _echo_together(transcript.header, echoes)
        or _pad_the_counts(transcript, echoes)
        or _outrun_the_digits(transcript.header, echoes)
    ):
        return _emptied(echoes), misfit(_KEPT_BACK.format("their centroid for a mean"))
    return {}, Recovery()


def _zeros(run: SentRun) -> Mask:
    return (run.counts[..., 0] > 0) & ~run.sent.any(axis=2)


def _echoes(run: SentRun) -> Mask:
    """Clusters that have settled do so too, but only small ones are kept back."""
    same, counts = np.isclose(run.sums, run.counts * run.centroids, NEGLIGIBLE, 0), run.counts
    return np.asarray((same & (counts > 0) & (counts <= _SMALL)).all(axis=2))


def _emptied(marks: Marked) -> dict[Message, Message]:
    lines = {}
    for run, marked in marks.items():
        for line, own in zip(run.lines, marked, strict=True):
            assert line.counts is not None
            sums = None if line.sums is None else line.sums * ~own[:, None]
            lines[line] = replace(line, counts=line.counts * ~own, sums=sums)
    return lines


def _loses_rows(run: SentRun) -> bool:
    """Its counts keep their total, and its sums do not."""
    return not np.ptp(run.counts.sum(axis=1)) and spread_of([run.sums]) > UNSTEADY


def _has_blanks(run: SentRun, zeros: Mask) -> bool:
    """Rows may be zero by nature, but then their total is steady; and outside a table of whole
    numbers, it takes a cell that holds zero. Among signed fractions, zeros in just the smallest
    clusters are no accident."""
    if _loses_rows(run):
        return True
    sums, counts = run.sums.round(6), run.counts[..., 0]
    distances = np.linalg.norm(run.centroids, axis=2)
    outside = distances > distances.min(axis=1, keepdims=True)
    smallest = (counts[run.sent.any(axis=2)] > counts[zeros].max()).all()
    return bool((sums % 1).any() and ((zeros & outside).any() or (smallest and sums.min() < 0)))


def _echoes_a_start(run: SentRun, echoes: Mask) -> bool:
    """A start may be a row, but hardly the mean of several."""
    return bool((echoes[0] & (run.counts[0, :, 0] > 1)).any()) and _loses_rows(run)


def _echo_together(header: Header, echoes: Marked) -> bool:
    """Whether several rows have a start for their mean, in a cluster that parties share. Copies of
    a row can, but seldom of one that fills all its digits."""
    cells = defaultdict(list)
    for run, marked in echoes.items():
        line, counts = run.lines[0], run.counts[0, :, 0]
        start = header.to_user_units(run.centroids[0])
        for cluster in np.flatnonzero(counts) if line.party is not None else ():
            echo = marked[0, cluster] and np.isnan(last_places(start[[cluster]])).any()
            cells[line.run_name, line.round, cluster].append(counts[cluster] * echo)
    return any(len(echoed) > 1 and sum(echoed) > 1 for echoed in cells.values())


def _outrun_the_digits(header: Header, echoes: Marked) -> bool:
    """Whether some fill all their digits, though the other sums end early in every feature."""
    own, others = [], []
    for run, marked in echoes.items():
        counts = run.counts.clip(1)
        sums = counts * header.to_user_units(run.sums / counts)
        own.append(sums[marked])
        others.append(sums[~marked & (run.counts[..., 0] > 0)])
    if not any(map(len, others)) or np.isnan(last_places(np.vstack(others))).any():
        return False
    return bool(np.isnan(last_places(np.vstack(own + others))).any())


def _pad_the_counts(transcript: Transcript, marks: Marked) -> bool:
    """Whether empty clusters count 1, which spares a division by zero. No count is 0 then, and
    those ones are too many for `n_records`, or unsettle a total."""
    if not all(run.counts.all() for run in marks):
        return False
    sizes, ones = Counter[object](), Counter[object]()
    for run, marked in marks.items():
        counts = run.counts[..., 0]
        size, padding = counts.sum(axis=1), (marked & (counts == 1)).sum(axis=1)
        if np.ptp(size - padding) < np.ptp(size) / 2:
            return True
        for line, own, extra in zip(run.lines, size, padding, strict=True):
            moment = line.run_name, line.round, line.party is None
            sizes[moment] += own
            ones[moment] += extra
    n = transcript.header.n_records or np.inf
    return any(0 < size - n <= ones[moment] for moment, size in sizes.items())


def _server_saw_more(transcript: Transcript, marks: Marked) -> bool:
    """Whether the next centroids follow all means, except some to which a sender added zeros."""
    zeros = {line: own for run in marks for line, own in zip(run.lines, marks[run], strict=True)}
    with_zeros, others = list[float](), list[float]()
    for one, later in steps_of(transcript):
        means, stated = means_of(one.overall), later.overall.centroids
        if means is not None and stated is not None and means.shape == stated.shape:
            gaps = np.abs(means - stated).max(axis=1)
            added = np.any([zeros[line] for line in (one.stated, *one.parties) if line in zeros], 0)
            with_zeros += gaps[np.isfinite(gaps) & added].tolist()
            others += gaps[np.isfinite(gaps) & ~added].tolist()
    return max(others, default=np.inf) + SAME < STEADIER * max(with_zeros, default=0)
