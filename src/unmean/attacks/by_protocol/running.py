"""Counts and sums from the centroids of a server that keeps a running mean.

With W the weight that a cluster has gathered, a round's sum is W' c' - W c. Every round has the
same total, which is linear in the counts.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.tallies import Tally
from unmean.attacks.solving import Context, solve
from unmean.findings import Recovery, Term
from unmean.findings.model import remark, unfinished
from unmean.precision import Precision
from unmean.transcript import RunId, Transcript
from unmean.transcript.rounds import runs_of

_OPENING_ROUNDS, _MOST_ROUNDS = 5, 60
_PSEUDO_COUNTS = (1.0, 0.0)


def from_running_means(transcript: Transcript, context: Context) -> Recovery | None:
    """None unless most runs' centroids are running means. In the units sent."""
    precision, whole = context.precisions.of("centroids"), True
    tallies, gathered, tried = [], {}, 0
    for run, rounds in runs_of(transcript).items():
        shown = [one.overall.centroids for one in rounds if one.overall.centroids is not None]
        usable = len(shown) == len(rounds) == rounds[-1].number - rounds[0].number + 1 > 3
        if not usable or len({one.shape for one in shown}) > 1 or np.isnan(shown).any():
            whole = False
            continue
        centroids, tried = np.array(shown[: _MOST_ROUNDS + 1]), tried + 1
        tries = (
            _weights(centroids, prior, transcript.header.n_records, precision)
            for prior in _PSEUDO_COUNTS
        )
        weights = max(tries, key=len)
        whole &= len(weights) == len(shown)
        for step in range(len(weights) - 1):
            number = rounds[step].number
            gathered[run, number] = weights[step : step + 2]
            counts, moments = (
                weights[step + 1] - weights[step],
                weights[step : step + 2, :, None] * centroids[step : step + 2],
            )
            tallies.append(
                Tally(
                    run=run,
                    round=number,
                    party=None,
                    counts=counts,
                    sums=(moments[1] - moments[0]) * (counts[:, None] > 0),
                    centroids=centroids[step],
                    source=("sums", number),
                    precision=Precision(precision.relative),
                    mean_rounding=2 * len(weights) * precision.absolute,
                    cancellation=2 * len(weights),
                    inferred=True,
                )
            )
    if len({tally.run for tally in tallies}) <= tried / 2:  # a few of many runs fit by chance
        return None
    found, _ = solve(tallies, context)
    # Wrong sizes fit coarse centroids too, and only a grid tells the rows that they give.
    records = (
        replace(one, grade="guess") if precision.is_coarse and not one.exact else one
        for one in found.records
    )
    found = replace(
        found,
        records=tuple(replace(one, terms=_of_centroids(one.terms, gathered)) for one in records),
        groups=tuple(
            replace(one, terms=_of_centroids(one.terms, gathered)) for one in found.groups
        ),
    )
    are = "could be" if precision.is_coarse else "are"
    found += remark(
        f"The centroids {are} running means, from which each round's sums were worked out."
    )
    return found if whole else found + unfinished("Some rounds' sizes could not be worked out.")


def _weights(centroids: Floats, prior: float, n: int | None, precision: Precision) -> Floats:
    """(T, k) for as many of the first rounds as they can be told; none if too few."""
    k, none = centroids.shape[1], np.empty((0, centroids.shape[1]))
    error = 4 * precision.error(np.abs(centroids).max(axis=(0, 1))) + np.finfo(np.float32).tiny
    spread = np.maximum(centroids[1:].std(axis=(0, 1)), error)
    lifted = np.dstack(
        [np.ones(centroids.shape[:2]), (centroids - centroids[-1].mean(axis=0)) / spread]
    )
    moved = (centroids[1:] != centroids[:-1]).any(axis=2)
    steps = min(_OPENING_ROUNDS, len(moved))
    # After t rounds the gathered weights, times their centroids, are the start's plus t totals.
    counted = np.argwhere(moved[:steps])
    blocks = [
        np.hstack(
            [
                lifted[t + 1, counted[:, 1]].T * (counted[:, 0] <= t),
                -(t + 1) * np.eye(lifted.shape[2]),
            ]
        )
        for t in range(steps)
    ]
    sides = [prior * (lifted[0] - lifted[t + 1]).sum(axis=0) for t in range(steps)]
    if n:
        blocks.append(np.eye(1, blocks[0].shape[1], len(counted)))
        sides.append(np.array([n]))
    solution, _, rank, _ = np.linalg.lstsq(np.vstack(blocks), np.concatenate(sides))
    first = np.zeros(k)
    first[moved[0]] = solution[: moved[0].sum()].round()
    if rank < len(solution) or (first[moved[0]] < 1).any():
        return none
    weights, start = [np.full(k, prior), prior + first], prior * lifted[0].sum(axis=0)
    total = weights[1] @ lifted[1] - start
    for step in range(1, len(moved)):
        rest = total + weights[-1] @ (lifted[step] - lifted[step + 1])
        counts = np.zeros(k)
        counts[moved[step]] = np.linalg.lstsq(lifted[step + 1, moved[step]].T, rest)[0].round()
        slack = 2 * (weights[-1].sum() + total[0]) * np.append(0, error / spread)
        if (counts < moved[step]).any() or (np.abs(counts @ lifted[step + 1] - rest) > slack).any():
            break
        weights.append(weights[-1] + counts)
    return np.array(weights) if len(weights) > 3 else none


def _of_centroids(
    terms: Sequence[Term], gathered: dict[tuple[RunId, int], Floats]
) -> tuple[Term, ...]:
    weights: dict[Term, float] = {}
    for term in terms:
        parts = [(term, 1.0)]
        if term.field == "sums":
            before, after = gathered[term.run, term.round][:, term.cluster].tolist()
            own = term._replace(field="centroids")
            parts = [(own._replace(round=term.round + 1), after), (own, -before)]
        for part, factor in parts:
            key = part._replace(weight=0)
            weights[key] = weights.get(key, 0) + term.weight * factor
    return tuple(key._replace(weight=weight) for key, weight in weights.items() if weight)
