"""Whether the stated centroids can have produced the sums, and in which order."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.attacks.equations.errors import SumErrors
from unmean.attacks.equations.renumbering import predecessors
from unmean.attacks.equations.tallies import Tally
from unmean.findings import Recovery
from unmean.findings.model import misfit, remark
from unmean.precision import SAME, Precision

_STEP_RATIO = 0.6  # of a Lloyd step to the one before, roughly
USUAL_STEPS = 3
_MOSTLY = 2 / 3
OWN_STEPS = (
    "Some sums do not come from the nearest of the stated centroids, as when clients take several "
    "steps of their own (--protocol local:N)."
)
_RELOCATED = (
    "An empty cluster was moved onto a row, which was then sent raw as its sum, as scikit-learn "
    "and oneDAL do."
)


def with_checked_centroids(
    tallies: list[Tally], errors: SumErrors, precision: Precision
) -> tuple[tuple[Tally, ...], Recovery]:
    """Line centroids up with the sums; where they cannot have produced them, approximate."""
    relocated = [_was_relocated(tally, errors, precision) for tally in tallies]
    remarks = remark(_RELOCATED) if any(relocated) else Recovery()
    tallies = [
        replace(tally, centroids=None, basis="unknown") if moved else tally
        for tally, moved in zip(tallies, relocated, strict=True)
    ]
    aligned = [_aligned(tally, errors, precision) for tally in tallies]
    if any(
        new is not None and new.centroids is not old.centroids
        for new, old in zip(aligned, tallies, strict=True)
    ):
        remarks += remark("Clusters were reordered between rounds, and were lined up again.")
    for index, tally in enumerate(aligned):
        neighbours = filter(
            None, aligned[max(0, index - 2) : index] + aligned[index + 1 : index + 3]
        )
        if tally is not None and not all(
            _is_better(tally, other, errors, precision) for other in neighbours
        ):
            aligned[index] = replace(tally, basis="unknown")
    refuted = {
        old.basis
        for new, old in zip(aligned, tallies, strict=True)
        if old.centroids is not None and (new is None or new.basis == "unknown")
    }
    if "stated" in refuted:
        remarks += misfit(OWN_STEPS)
    if "assumed" in refuted:
        remarks += misfit("The centroids are not given, and are not the last round's plain means.")
    checked = (
        after_own_steps(new or old, USUAL_STEPS)
        if new is None or old.basis in refuted - {"unknown"}
        else new
        for new, old in zip(aligned, tallies, strict=True)
    )
    return tuple(checked), remarks


def after_own_steps(tally: Tally, steps: float) -> Tally:
    """With about the centroids of the last of so many steps: the means, drawn back towards the
    start by that step's share of the way."""
    filled = tally.counts[:, None] > 0
    means = tally.sums / np.maximum(tally.counts, 1)[:, None]
    start = tally.centroids
    if start is None:
        start = np.where(filled, means, means[filled[:, 0]].mean(axis=0))
    share = _STEP_RATIO ** (steps - 1) * (1 - _STEP_RATIO) / (1 - _STEP_RATIO**steps)
    centroids = np.where(filled, means + share * (start - means), start)
    return replace(tally, centroids=centroids, basis="unknown")


def seem_to_step(senders: Iterable[Sequence[Tally]]) -> bool:
    """After one step, the next round's clusters mostly suit a sender's means better than those that
    they came from; after several, seldom. Another distance or stale centroids look like one."""
    suited = [
        _extra_cost(after_own_steps(one, USUAL_STEPS), later)[0] >= 0
        for tallies in senders
        for one, later in pairwise(tally.without_lost_clusters() for tally in tallies)
        if one.run == later.run
        and one.counts.any()
        and one.sums.shape == later.sums.shape
        and not np.allclose(one.sums, later.sums, rtol=SAME, atol=0)
    ]
    return sum(suited) > _MOSTLY * len(suited)


def _misplaced(tally: Tally, errors: SumErrors, precision: Precision) -> tuple[Mask, Ints]:
    """For each cluster that is not empty: whether its mean lies outside its cell, and in which.
    A cell is convex, so it holds its records' mean."""
    assert tally.centroids is not None
    filled = np.flatnonzero(tally.counts)
    counts = tally.counts[filled]
    means = tally.sums[filled] / counts[:, None]
    distances = np.array([np.linalg.norm(tally.centroids - mean, axis=1) for mean in means])
    blur = np.linalg.norm(errors.of(counts), axis=1) / counts
    blur += np.linalg.norm(precision.error(np.abs(tally.centroids).max(axis=0)))
    outside = distances[np.arange(len(filled)), filled] > distances.min(axis=1) + 4 * blur
    return outside, distances.argmin(axis=1)


def _was_relocated(tally: Tally, errors: SumErrors, precision: Precision) -> bool:
    """Only clusters of one lie outside their cells, and in those of clusters that stayed."""
    if tally.centroids is None or tally.basis != "stated":
        return False
    outside, nearest = _misplaced(tally, errors, precision)
    alone = tally.counts[tally.counts > 0][outside] == 1
    return bool(
        outside.any() and alone.all() and np.isin(nearest[outside], nearest[~outside]).all()
    )


def _aligned(tally: Tally, errors: SumErrors, precision: Precision) -> Tally | None:
    if tally.centroids is None:
        return None
    filled = np.flatnonzero(tally.counts)
    outside, nearest = _misplaced(tally, errors, precision)
    if not outside.any():
        return tally
    if len(set(nearest)) < len(filled):
        return None
    order = np.empty(len(tally.counts), dtype=int)
    order[filled] = nearest
    order[tally.counts == 0] = np.setdiff1d(np.arange(len(order)), nearest)
    return replace(tally, centroids=tally.centroids[order])


def _is_better(tally: Tally, other: Tally, errors: SumErrors, precision: Precision) -> bool:
    """Under a round's centroids, no other round's assignment may cost less than its own."""
    assert tally.centroids is not None
    if other.sums.shape != tally.sums.shape or other.counts.sum() != tally.counts.sum():
        return True
    if not (tally.counts.all() and other.counts.all()):  # an empty row may have been kept back
        return True
    extra, reach, pull = _extra_cost(tally, other)
    blur = (reach * errors.of(other.counts + tally.counts, 2)).sum()
    return bool(extra >= -8 * (blur + (pull * precision.error(np.abs(tally.centroids))).sum()))


def _extra_cost(tally: Tally, other: Tally) -> tuple[float, Floats, Floats]:
    """Of the other's assignment under this one's centroids; and by how much an error in each sum,
    and in each centroid, moves it."""
    assert tally.centroids is not None
    centre = tally.centroids.mean(axis=0)
    centroids = tally.centroids - centre
    order: Ints = np.arange(len(centroids))
    if other.run == tally.run and other.centroids is not None:
        order = predecessors(other.centroids, tally.centroids)
    counts = other.counts[order] - tally.counts
    sums = other.sums[order] - tally.sums - counts[:, None] * centre
    extra = counts @ (centroids**2).sum(axis=1) - 2 * (centroids * sums).sum()
    return extra, np.abs(centroids), np.abs(sums - counts[:, None] * centroids) + np.abs(centroids)
