"""Noise that repeats cancels in the difference of two rounds, which then holds exact rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.errors import errors_of
from unmean.attacks.equations.fit import by_total
from unmean.attacks.equations.spelling import finest_place, multiples
from unmean.attacks.equations.system import System
from unmean.attacks.equations.tallies import Tally, n_distinct
from unmean.attacks.merging import joined
from unmean.attacks.peel import peel
from unmean.attacks.sent_runs import nearest_cells
from unmean.attacks.solving import Context
from unmean.findings import Recovery, Term
from unmean.findings.model import misfit
from unmean.precision import FLOAT32, SAME, Precision

REPEATS = "The noise repeats, as when a seed is reused, so it cancels between messages."
_MAY_REPEAT = (
    "If the stated range and grid are right, the noise repeats, as when a seed is reused. If some "
    "rows break them, as codes for missing values do, give --range none --step none."
)
_LEAST_COUNT = 8  # of a stand-in cluster, so that nothing is concluded from its size
_FRACTION_DECIMALS, _COARSE = 6, 0.0001


def shares_noise(series: Sequence[list[Tally]]) -> bool:
    """Whether many noisy counts end alike, or two senders' totals stray alike."""
    counts = np.concatenate([one.counts for tallies in series for one in tallies])
    fractions = (counts[~multiples(counts, _COARSE, 1 / FLOAT32)] % 1).round(_FRACTION_DECIMALS)
    if len(fractions) > len(counts) / 2 and len(np.unique(fractions)) < 0.75 * len(fractions):
        return True
    strays = [np.diff([one.sums.sum(axis=0) for one in tallies], axis=0) for tallies in series]
    moving = [one for one in strays if one.size > 3 and np.abs(one).max() > _COARSE]
    return len({np.arcsinh(one).astype(np.float16).tobytes() for one in moving}) < len(moving)


def cancelled(tallies: list[Tally], context: Context, sign: str | None = None) -> Recovery:
    """For tallies that fit no exact model. `sign` is what to say, if other lines show that these
    are not exact. Findings in the units sent."""
    domain = Domain.of(context.header, tallies[0].sums.shape[1])
    short = finest_place(np.vstack([one.sums for one in tallies])) / 2
    # Noise is often added in fixed point, which rounds each row a little.
    coarse = [
        replace(
            one,
            precision=Precision(
                max(FLOAT32, one.precision.relative), max(short, one.precision.absolute)
            ),
            cancellation=4,
        )
        for one in tallies
        if one.centroids is not None and np.isfinite(one.centroids).all()
    ]
    alike: dict[bytes, list[Tally]] = defaultdict(list)
    for one in coarse:
        key = ((one.counts + SAME**0.5) % 1).round(_FRACTION_DECIMALS - 2).tobytes()
        alike[key].append(one)
    recovery = Recovery()
    for some in alike.values():
        if len(some) < 2 or some[0].from_means:
            continue
        if not (note := sign or _sign_of_noise(some, domain)):
            continue
        exact = [_less_the_noise(one, some[0], domain) for one in some]
        lift = np.maximum(0, _LEAST_COUNT - np.min([one.counts for one in exact], axis=0))
        centroids = [one.centroids for one in some if one.centroids is not None]
        base = _on_grid(np.mean(centroids, axis=0), domain)
        exact = [
            replace(one, counts=one.counts + lift, sums=one.sums + lift[:, None] * base)
            for one in exact
        ]
        first = replace(exact[0], centroids=np.vstack(centroids))  # all of them add round-off
        errors = errors_of([first], domain, presumed_exact=True)
        for part in by_total(exact, errors):
            if n_distinct(part) > 1:
                system = System(
                    tallies=tuple(part),
                    domain=domain,
                    precision=context.precisions.of("centroids"),
                    errors=errors,
                    sums_hold=False,
                )
                found = peel(system, [], context.deadline)
                records = tuple(
                    replace(one, reason="any noise cancels")
                    for one in found.records
                    if cancels(one.terms)
                )
                recovery = joined(recovery, replace(found, records=records, groups=()))
                recovery += misfit(note)
    return recovery


def _sign_of_noise(tallies: list[Tally], domain: Domain) -> str | None:
    """What to say if the noise then cancels; None if rows could give these counts and sums."""
    counts, sums = (
        np.concatenate([getattr(one, key) for one in tallies]) for key in ("counts", "sums")
    )
    filled, errors = counts > 0, 64 * np.concatenate([one.error for one in tallies])
    if (counts % 1).any() or (counts < 0).any():
        return REPEATS
    if (np.abs(sums[~filled]) > errors.max(axis=0)).any():  # subtraction leaves round-off there
        return REPEATS
    counts, sums, errors = counts[filled], sums[filled], errors[filled]
    if not filled.any() or domain.fitted_to(sums, counts, errors)[1]:
        return None
    # Noise moves every feature off its grid; filled-in values, only some.
    off_grid = np.count_nonzero(domain.off_grid(sums, counts[:, None], errors).any(axis=0))
    return None if 0 < off_grid < domain.declared.sum() else _MAY_REPEAT


def _less_the_noise(tally: Tally, first: Tally, domain: Domain) -> Tally:
    """The changes since `first`, on top of rows that stand in for its noisy clusters."""
    assert first.centroids is not None
    sizes = np.maximum(first.counts.round(), 0)
    usable = sizes > _LEAST_COUNT
    usable[usable] = (
        nearest_cells(sizes * usable, first.sums, first.centroids) == usable.nonzero()[0]
    )
    means = np.where(usable[:, None], first.sums / np.maximum(sizes, 1)[:, None], first.centroids)
    return replace(
        tally,
        counts=(tally.counts - first.counts).round() + sizes,
        sums=tally.sums - first.sums + sizes[:, None] * _on_grid(means, domain),
        labels=None,
        inertia=None,
    )


def _on_grid(points: Floats, domain: Domain) -> Floats:
    points = np.clip(points, domain.lower, domain.upper)
    nearest = domain.origin + np.round((points - domain.origin) / domain.step) * domain.step
    return np.where(np.isnan(nearest), points, nearest)


def cancels(terms: Sequence[Term]) -> bool:
    """Whether they are changes alone, so that nothing fixed in a cluster is left."""
    weights: dict[int, float] = defaultdict(float)
    for term in terms:
        weights[term.cluster] += term.weight
    return bool(weights) and all(abs(weight) < SAME for weight in weights.values())
