"""Whether a sender's rounds are over fresh samples, and what they then give away."""

from dataclasses import replace

import numpy as np

from unmean.arrays import Ints
from unmean.attacks.by_protocol.batches.further import further_rows
from unmean.attacks.by_protocol.batches.odds import Odds, Scatter
from unmean.attacks.direct.lone_rows import lone_rows, read_alone
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.errors import errors_of, strays
from unmean.attacks.equations.system import System
from unmean.attacks.equations.tallies import Tally
from unmean.attacks.peel.grading import grade_of
from unmean.attacks.solving import Context, presumed_exact
from unmean.findings import Recovery
from unmean.findings.model import remark, unfinished
from unmean.precision import NEGLIGIBLE

_SAMPLING_STRAY = 0.15  # of what a sample's total should stray by, at the least
_MOST_SHARE = 0.5
_LIMIT = (
    "Each round draws its own sample, so only small clusters were read. With more rounds the sums "
    "determine more than that."
)


def from_batches(tallies: list[Tally], context: Context, scatter: Scatter) -> Recovery | None:
    """None unless the rounds are, or seem to be, over fresh samples. In the units sent."""
    declared = context.is_sampled
    tallies = [one.without_lost_clusters() for one in tallies if one.counts.any()]
    tallies = [one for one in tallies if not one.inferred] or tallies
    if not tallies or any((one.counts % 1).any() or one.counts.min() < 0 for one in tallies):
        return None
    if not declared and (len(tallies) < 3 or len({one.counts.sum() for one in tallies}) > 1):
        return None
    if len(tallies) > 1 and not _strays_as_samples_do(tallies, declared):
        return None
    system = _system(tallies, context)
    if system is None:
        return None
    rows = lone_rows(system)
    sure = declared or _is_borne_out(system, rows)
    if any(one.inferred for one in tallies):  # the server's centroids need not be plain means
        sure &= _is_gridded(system)
    if not (sure or len(rows)):
        return None
    grade = grade_of(declared and system.provable and all(one.counts_sure for one in tallies), sure)
    found = [read_alone(system, row, grade, "batches") for row in rows]
    if sure and found:
        found += further_rows(system, rows, _odds(system, context, scatter), context.deadline)
    seeming = "The totals differ as those of mini-batches do; --protocol mini-batch would say so."
    return (
        Recovery(tuple(found)) + (Recovery() if declared else remark(seeming)) + unfinished(_LIMIT)
    )


def _strays_as_samples_do(tallies: list[Tally], declared: bool) -> bool:
    means = np.vstack(
        [one.sums[one.counts > 0] / one.counts[one.counts > 0, None] for one in tallies]
    )
    sizes = np.concatenate([one.counts[one.counts > 0] for one in tallies])
    centre = np.average(means, axis=0, weights=sizes)
    expected = np.sqrt(
        np.average((means - centre) ** 2, axis=0, weights=sizes) * tallies[0].counts.sum()
    )
    seen, varied = strays(tallies), expected > NEGLIGIBLE * (1 + np.abs(centre))
    ratios = np.sqrt((seen[:, varied] ** 2).mean(axis=0)) / expected[varied]
    if declared:  # a batch that is as large as the table is plain Lloyd
        return len({one.counts.sum() for one in tallies}) > 1 or bool(
            (ratios > _SAMPLING_STRAY / 30).any()
        )
    apart = len(np.unique(np.array([one.sums.sum(axis=0) for one in tallies], np.float32), axis=0))
    return bool(len(ratios) and np.median(ratios) > _SAMPLING_STRAY and apart > 0.9 * len(tallies))


def _system(tallies: list[Tally], context: Context) -> System | None:
    """None if some cluster is no set of rows, as under noise."""
    counts, sums, sent = (
        np.concatenate([getattr(one, key) for one in tallies])
        for key in ("counts", "sums", "as_sent")
    )
    whole = replace(tallies[0], counts=counts, sums=sums, operands=sent, centroids=None)
    stated, filled = Domain.of(context.header, sums.shape[1]), counts > 0
    errors = errors_of([whole], stated, presumed_exact(tallies, context))
    domain, agrees = stated.fitted_to(sums[filled], counts[filled], errors.of(counts[filled]))
    if not agrees or sums[~filled].any():
        return None
    known = all(one.centroids is not None and one.basis == "stated" for one in tallies)
    placed = tuple(
        one
        if known
        else replace(one, centroids=one.sums / np.maximum(one.counts, 1)[:, None], basis="unknown")
        for one in tallies
    )
    return System(
        tallies=placed,
        domain=domain,
        precision=context.precisions.of("centroids"),
        errors=errors,
        sums_hold=errors.certain,
    )


def _is_borne_out(system: System, singles: Ints) -> bool:
    """Noise as large as a sample's would leave no grid, no empty sum and no row twice."""
    filled = np.flatnonzero(system.counts > 0)
    paths = system.cells.paths(system.means[filled], system.errors.of(np.ones(len(filled))))
    own = np.arange(len(filled)), system.cells.round_of[filled]
    if not ((paths.rows[own] == filled) | paths.unsure[own]).all():
        return False
    twice = len(singles) < np.count_nonzero(system.counts == 1)
    return bool(twice or _is_gridded(system) or not system.counts.all())


def _is_gridded(system: System) -> bool:
    sharp = system.domain.resolves(8 * system.errors.of(system.counts).max(axis=0))
    return bool((sharp & system.sums.any(axis=0)).any())


def _odds(system: System, context: Context, scatter: Scatter) -> Odds | None:
    """The sender may hold all the rows, which makes a known one least probable in a batch."""
    if context.header.n_records is None or scatter.metric is None:
        return None
    return Odds(system, scatter.metric, min(system.size / context.header.n_records, _MOST_SHARE))
