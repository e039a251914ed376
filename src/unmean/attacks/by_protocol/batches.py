"""Fresh samples. No one says who is in a batch, so rounds cannot be subtracted. But a cluster of
one is a row, and a small one less some known rows is too, once a second line bears it out or
the odds leave little doubt."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.attacks.by_protocol.batch_odds import Odds, Scatter
from unmean.attacks.direct.lone_rows import lone_rows, read_alone
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.errors import errors_of, strays
from unmean.attacks.equations.system import System
from unmean.attacks.equations.tallies import Tally
from unmean.attacks.peel.grading import as_finding, grade_of
from unmean.attacks.solving import Context, presumed_exact
from unmean.findings import Finding, Grade, Recovery
from unmean.findings.model import remark, scaled, unfinished
from unmean.precision import NEGLIGIBLE

_SMALL, _MOST_SUBSETS, _MOST_OFFERS, _PASSES = 6, 20_000, 1_000_000, 16
_SAMPLING_STRAY = 0.15  # of what a sample's total should stray by, at the least
_BY_CHANCE = 0.01
_LIKELY = 0.99
_MOST_SHARE = 0.5
_LIMIT = (
    "Each round draws its own sample, so only small clusters were read. With more rounds the sums "
    "determine more than that."
)


def from_batches(tallies: list[Tally], context: Context, scatter: Scatter) -> Recovery | None:
    """None unless the rounds are, or seem to be, over fresh samples. In the units sent."""
    declared = context.variant.fresh or context.header.sampling == "fresh"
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
    sure = declared or _is_borne_out(system, rows, context)
    if not (sure or len(rows)):
        return None
    grade = grade_of(declared and system.provable and all(one.counts_sure for one in tallies), sure)
    found = [read_alone(system, row, grade, "batches") for row in rows]
    if sure and found:
        found = _with_further(system, found, _odds(system, context, scatter), context.deadline)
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
    domain, agrees = stated.fitted_to(
        sums[filled], counts[filled], errors.of(counts[filled]), context.header.scale
    )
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


def _is_borne_out(system: System, singles: Ints, context: Context) -> bool:
    """Noise as large as a sample's would leave no grid, no empty sum and no row twice."""
    filled = np.flatnonzero(system.counts > 0)
    paths = system.cells.paths(system.means[filled], system.errors.of(np.ones(len(filled))))
    own = np.arange(len(filled)), system.cells.round_of[filled]
    if not ((paths.rows[own] == filled) | paths.unsure[own]).all():
        return False
    twice = len(singles) < np.count_nonzero(system.counts == 1)
    gridded = (
        system.domain.resolves(8 * system.errors.of(system.counts).max(axis=0))
        & system.sums.any(axis=0)
    ).any()
    return bool(twice or gridded or not system.counts.all())


def _odds(system: System, context: Context, scatter: Scatter) -> Odds | None:
    """The sender may hold all the rows, which makes a known one least probable in a batch."""
    if context.header.n_records is None or scatter.metric is None:
        return None
    return Odds(system, scatter.metric, min(system.size / context.header.n_records, _MOST_SHARE))


def _with_further(
    system: System, found: list[Finding], odds: Odds | None, deadline: float
) -> list[Finding]:
    guesses: list[Finding] = []
    for _ in range(_PASSES):
        further = _by_subtraction(system, found)
        if not further and odds:
            offered = list(_by_odds(system, found, odds, deadline))
            further = [one for one in offered if one.grade != "guess"]
            guesses = [one for one in offered if one.grade == "guess"]
        if not further:
            return found + guesses
        found = found + further
    return found


def _known(system: System, found: list[Finding]) -> tuple[Floats, Floats]:
    """Their values, and the error of a small cluster less some of them."""
    bound = np.max([one.error_bound for one in found if one.error_bound is not None], axis=0)
    error = system.errors.of(np.array([float(_SMALL)]))[0] + (_SMALL - 1) * bound
    return np.array([one.values for one in found]), error


def _is_among(value: Floats, known: Floats, error: Floats) -> bool:
    return bool((np.abs(known - value) <= 2 * error + NEGLIGIBLE).all(axis=1).any())


def _rest(system: System, row: int, less: list[Finding], error: Floats, grade: Grade) -> Finding:
    value = system.sums[row] - np.sum([one.values for one in less], axis=0)
    terms = (system.terms[row], *(scaled(term, -1) for one in less for term in one.terms))
    return as_finding(system, *system.domain.snap(value, error), grade, "batches", terms)


def _small_clusters(system: System, known: Floats, error: Floats) -> Iterator[tuple[int, Ints]]:
    """The smallest first, each with the known rows that may be in it."""
    paths = system.cells.paths(known, np.broadcast_to(error, known.shape))
    small = np.flatnonzero((system.counts > 1) & (system.counts <= _SMALL))
    small = small[np.unique(system.sums[small].astype(np.float32), axis=0, return_index=True)[1]]
    for row in small[np.argsort(system.counts[small], kind="stable")].tolist():
        moment = system.cells.round_of[row]
        yield row, np.flatnonzero((paths.rows[:, moment] == row) | paths.unsure[:, moment])


def _by_odds(
    system: System, found: list[Finding], odds: Odds, deadline: float
) -> Iterator[Finding]:
    known, error = _known(system, found)
    # The odds take rows to lie in a cloud, which answers of yes or no do not.
    trust = bool(system.cells.known.all() and system.yes_no.mean() < 0.5)
    offers = []
    for row, inside in _small_clusters(system, known, error):
        if time.monotonic() > deadline:
            break
        if best := odds.likeliest(row, known[inside], error):
            offers.append((best.chance, row, inside[best.subset]))
    for chance, row, subset in sorted(offers, key=lambda one: -one[0]):
        grade = grade_of(False, trust and chance >= _LIKELY)
        finding = _rest(system, row, [found[place] for place in subset], error, grade)
        if not _is_among(finding.values, known, error):
            known = np.vstack([known, finding.values])
            yield replace(finding, reason="the sum leans towards the rows that are taken from it")


def _by_subtraction(system: System, found: list[Finding]) -> list[Finding]:
    known, error = _known(system, found)
    offers = _offers(system, known, error)
    if not offers:
        return []
    values = np.vstack([rests for _, _, rests in offers])
    lines = np.concatenate([np.full(len(rests), row) for row, _, rests in offers])
    subsets = np.vstack(
        [
            np.pad(some, ((0, 0), (0, _SMALL - some.shape[1])), constant_values=-1)
            for _, some, _ in offers
        ]
    )
    widths = np.fmax(4 * error, system.domain.step) / np.maximum(values.std(axis=0), NEGLIGIBLE)
    if len(values) ** 2 * np.minimum(widths, 1).prod() > _BY_CHANCE:
        return []
    mix = np.random.default_rng(0).uniform(1, 2, len(error)) / (error + NEGLIGIBLE)
    order = np.argsort(values @ mix)
    alike = (np.abs(np.diff(values[order], axis=0)) <= 2 * error + NEGLIGIBLE).all(axis=1)
    further: list[Finding] = []
    for one, other in zip(order[:-1][alike], order[1:][alike], strict=True):
        # With a known row in common, both lines may hold the same two unknown ones.
        if lines[one] == lines[other] or np.intersect1d(subsets[one], subsets[other]).max() >= 0:
            continue
        if _is_among(values[one], known, error):
            continue
        less = [found[place] for place in subsets[one] if place >= 0]
        finding = _rest(system, lines[one], less, error, "likely")
        further.append(replace(finding, reason="another batch gives the same"))
        known = np.vstack([known, values[one]])
    return further


def _offers(system: System, known: Floats, error: Floats) -> list[tuple[int, Ints, Floats]]:
    """For each small cluster: the sets of known rows that may be in it, and what each leaves."""
    offers, room = [], _MOST_OFFERS
    for row, inside in _small_clusters(system, known, error):
        others = int(system.counts[row]) - 1
        if not 0 < comb(len(inside), others) <= min(room, _MOST_SUBSETS):
            continue
        subsets = np.array(list(combinations(inside, others)))
        rests = system.sums[row] - known[subsets].sum(axis=1)
        possible = system.plausible.holds(rests, error).all(axis=1)
        room -= len(subsets)
        if possible.any():
            offers.append((row, subsets[possible], rests[possible]))
    return offers
