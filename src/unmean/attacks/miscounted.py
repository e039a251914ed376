"""Counts that do not go with the sums beside them. Read together, they give rows that no one has,
or hide those that moved."""

import numpy as np

from unmean.arrays import Floats
from unmean.transcript import Message, Transcript
from unmean.transcript.rounds import Round, runs_of, steps_of

_PARALLEL = 1e-5  # an angle that float32 can leave
_SAME_LENGTH = 0.01
_VANISHING = 1e-30  # smaller numbers count as zero, since their squares and quotients may not fit
_FEWEST_DIVISORS = 3
_ASIDE = "Not attacked: `counts` and `sums`, since "

Steps = list[tuple[Message, Message]]  # each round's totals, and the next one's


def why_miscounted(logged: Transcript, transcript: Transcript) -> str | None:
    """In `transcript`, a blanked cluster has a count of 0. The server may divide by either."""
    rounds = steps_of(logged)
    steps = _totals(rounds)
    if _sums_are_late(steps):
        return f"{_ASIDE}the sums seem to be those of the round before."
    if _divides_by_other_counts(steps) and _divides_by_other_counts(_totals(steps_of(transcript))):
        return (
            f"{_ASIDE}the next centroids are those sums over other counts. Are the sums scaled or "
            "weighted, or the counts another round's?"
        )
    if _sums_are_over_sizes(rounds):
        return f"{_ASIDE}each party's sums seem to be divided by its number of rows."
    if (times := _times_counted(transcript)) > 1:
        return (
            f"{_ASIDE}they seem to hold each row {times:.0f} times: every count is a multiple of "
            f"that, and they add up to {times:.0f} times `n_records`."
        )
    return None


def _totals(rounds: list[tuple[Round, Round]]) -> Steps:
    return [(one.overall, later.overall) for one, later in rounds]


def _times_counted(transcript: Transcript) -> float:
    """The multiple of `n_records` that the counts add up to, if each is a multiple of it too."""
    totals = (one.overall.counts for rounds in runs_of(transcript).values() for one in rounds)
    most = max((one.sum() for one in totals if one is not None), default=0)
    times = most / (transcript.header.n_records or np.inf)
    if times < 1 or times % 1:
        return 1
    counts = (line.counts for line in transcript.messages if line.counts is not None)
    return 1 if any((one % times).any() for one in counts) else float(times)


def _sums_are_over_sizes(rounds: list[tuple[Round, Round]]) -> bool:
    """Times their senders' sizes, and not as they stand, they give every next centroid."""
    differs = False
    for one, later in rounds:
        counts, sums, stated = one.overall.counts, one.overall.sums, later.overall.centroids
        sent = [(m.counts, m.sums) for m in one.parties if not (m.counts is None or m.sums is None)]
        if not sent or counts is None or sums is None or stated is None or len(stated) != len(sums):
            continue
        meant = counts[:, None] * np.nan_to_num(stated)
        slack = _PARALLEL * np.abs(meant).max(axis=0)
        if (np.abs(sum(own.sum() * part for own, part in sent) - meant) > slack).any():
            return False
        differs |= bool((np.abs(sums - meant) > slack).any())
    return differs


def _sums_are_late(steps: Steps) -> bool:
    """Every line's sums are its own centroids times the counts before, though those changed."""
    changed = False
    for one, later in steps:
        if one.counts is None or later.counts is None or later.sums is None:
            continue
        if later.centroids is None or {len(one.counts), len(later.centroids)} != {len(later.sums)}:
            return False
        late = one.counts[:, None] * np.nan_to_num(later.centroids)
        if (np.abs(later.sums - late) > _PARALLEL * np.abs(late).max(axis=0)).any():
            return False
        changed |= bool(((one.counts != later.counts) & later.sums.any(axis=1)).any())
    return changed


def _divides_by_other_counts(steps: Steps) -> bool:
    """Every sum points exactly at the next centroid, but is not its count times as long. A server
    may add something to all counts, or give all centroids one length."""
    outcomes = [
        (one.counts, one.sums, later.centroids)
        for one, later in steps
        if not (one.counts is None or one.sums is None or later.centroids is None)
        and later.centroids.shape == one.sums.shape
    ]
    if not outcomes:
        return False
    counts, sums, centroids = map(np.concatenate, zip(*outcomes, strict=True))
    filled = sums.any(axis=1) & (np.abs(centroids) > _VANISHING).any(axis=1)
    if not filled.any():
        return False
    counts, sums, centroids = counts[filled], sums[filled], centroids[filled]
    lengths, usual = np.linalg.norm(centroids, axis=1), np.median(np.abs(centroids), axis=0)
    sums, centroids = (some / np.where(usual > _VANISHING, usual, 1) for some in (sums, centroids))
    directions = centroids / np.linalg.norm(centroids, axis=1, keepdims=True)
    divisors = (sums * centroids).sum(axis=1) / (centroids**2).sum(axis=1)
    aside = np.linalg.norm(sums - divisors[:, None] * centroids, axis=1)
    on_a_line = np.linalg.matrix_rank(directions, tol=100 * _PARALLEL) == 1
    return bool(
        (aside <= _PARALLEL * np.linalg.norm(sums, axis=1)).all()
        and np.ptp(divisors - counts) > 0.5 + 100 * _PARALLEL * counts.max()
        and np.ptp(lengths) > _SAME_LENGTH * lengths.max()
        and (not on_a_line or _pass_for_counts(divisors, counts))
    )


def _pass_for_counts(divisors: Floats, counts: Floats) -> bool:
    """On a line, every sum points at its centroid. So the divisors must be whole numbers, or one
    multiple of the counts."""
    slack = _PARALLEL * np.abs(divisors)
    whole = (np.abs(divisors - divisors.round()) <= slack).all() and slack.max() < _SAME_LENGTH
    scaled = (np.abs(divisors - divisors.sum() / max(counts.sum(), 1) * counts) <= slack).all()
    return bool(
        (whole and len(np.unique(divisors.round())) >= _FEWEST_DIVISORS)
        or (scaled and len(np.unique(counts)) > 1)
    )
