"""Centroids and means that no equation covers, and that may be records as they stand."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from unmean import clock
from unmean.arrays import Floats
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.spelling import last_places
from unmean.attacks.sizes.round_means import RoundMeans, may_be_medians
from unmean.findings import Finding, Recovery, Term
from unmean.findings.model import remark
from unmean.precision import Precision
from unmean.transcript import Transcript
from unmean.transcript.rounds import runs_of

_TELLING_VALUES = 8  # distinct numbers on a grid; fewer may be a start that someone typed
_TELLING_FEATURES = 7
_MOST_GUESSES = 200


def raw_centroids(transcript: Transcript, domain: Domain, precision: Precision) -> Recovery:
    recovery = Recovery()
    for rounds in runs_of(transcript).values():
        first, start = rounds[0], rounds[0].overall.centroids
        if start is not None and transcript.header.start is None and len(rounds) > 1:
            error = precision.error(np.abs(start))
            shown = domain.resolves(8 * error).all(axis=0)
            if len(np.unique(start[:, shown])) >= _TELLING_VALUES:
                terms = [
                    Term(1, "centroids", first.run, first.number, None, j)
                    for j in range(len(start))
                ]
                guesses = tuple(_guesses(start, terms, domain, precision, "a start on the grid"))
                if len(guesses) == len(start):
                    recovery += Recovery(guesses) + remark(
                        "A run starts from points on the data's grid, which may be rows. If they "
                        'are, say "start": "random" in the header.'
                    )
        for one, following in pairwise(rounds):
            if following.number != one.number + 1:  # it may have filled in a round that is missing
                continue
            counts, before, after = (
                one.overall.counts,
                one.overall.centroids,
                following.overall.centroids,
            )
            if counts is None or before is None or after is None or before.shape != after.shape:
                continue
            moved = np.flatnonzero(
                (counts == 0) & (before != after).any(axis=1) & after.any(axis=1)
            )
            terms = [
                Term(1, "centroids", one.run, following.number, None, j) for j in moved.tolist()
            ]
            reason = "an empty cluster was moved here"
            if guesses := tuple(_guesses(after[moved], terms, domain, precision, reason)):
                recovery += Recovery(guesses) + remark(
                    "An empty cluster was moved, perhaps onto a row, as scikit-learn and oneDAL do."
                )
    return recovery


def unsized_means(unsized: Sequence[tuple[RoundMeans, int]], domain: Domain) -> Recovery:
    """Of the means whose size is unknown, those that lie on the grid, or that stay while others
    move: a cluster of one does both."""
    rounds: dict[object, dict[bytes, RoundMeans]] = {}
    for one, _ in unsized:
        rounds.setdefault(one.run, {})[one.means.tobytes()] = one
    findings: dict[bytes, Finding] = {}
    medians = may_be_medians([one for some in rounds.values() for one in some.values()], domain)
    for one, cluster in unsized:
        if len(findings) == _MOST_GUESSES or clock.is_late():
            break
        mean, distinct = one.means[cluster], rounds[one.run].values()
        stays = len(distinct) > 1 and all(
            (other.means == mean).all(axis=1).any() for other in distinct
        )
        on_grid = domain.resolves(8 * one.precision.error(np.abs(mean))).any()
        short = one.precision == Precision() and np.isfinite(last_places(mean[None])).all()
        if (stays or on_grid or short) and mean.tobytes() not in findings:
            term = Term(1, one.source[0], one.run, one.source[1], one.party, int(cluster))
            reason = "a mean of unknown size, which may be 1"
            for finding in _guesses(mean[None], [term], domain, one.precision, reason):
                assert finding.error_bound is not None
                bound = finding.error_bound
                telling = domain.resolves(8 * bound) & ~domain.touches(mean, bound)
                telling &= np.abs(mean - domain.origin) > 1.5 * domain.step  # not a yes or a no
                # The mean of two rows is on the grid in each feature by an even chance.
                if (
                    one.source[0] == "means"
                    and not medians
                    and np.count_nonzero(telling & domain.declared) >= _TELLING_FEATURES
                ):
                    value, bound = domain.snap(mean, bound)
                    exact = bool(domain.fixes(value, bound).all()) or one.precision == Precision()
                    reason = "it lies on the grid, as the mean of several rows would not"
                    finding = replace(
                        finding,
                        values=value,
                        grade="likely",
                        reason=reason,
                        error_bound=bound,
                        exact=exact,
                    )
                findings[mean.tobytes()] = finding
    return Recovery(tuple(findings.values()))


def _guesses(
    points: Floats, terms: list[Term], domain: Domain, precision: Precision, reason: str
) -> Iterator[Finding]:
    for point, term in zip(points, terms, strict=True):
        error = 4 * precision.error(np.abs(point) + np.abs(domain.origin))
        if domain.holds(point, error).all() and not domain.off_grid(point, 1, error).any():
            yield Finding(
                point,
                "guess",
                "raw",
                party=term.party,
                terms=(term,),
                reason=reason,
                error_bound=error,
            )
