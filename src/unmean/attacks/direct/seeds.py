"""Records that were sent raw, to start from."""

from collections.abc import Iterator

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.errors import errors_of
from unmean.attacks.equations.precisions import Precisions
from unmean.attacks.equations.spelling import last_places, multiples
from unmean.attacks.equations.tallies import Tally
from unmean.findings import Finding, Grade, Term
from unmean.precision import FLOAT64, Precision
from unmean.transcript import Header, Transcript
from unmean.transcript.rounds import has_fractional_counts, runs_of

_RECORD_STARTS = ("k-means++", "random")


def seed_findings(
    transcript: Transcript, precisions: Precisions, tallies: list[Tally]
) -> list[Finding]:
    """In the units sent. The same point in several runs may be one record, so it counts once.
    `tallies` are one party's, and tell how many digits records have."""
    sent = list(_sent(transcript))
    if not sent:
        return []
    domain = Domain.of(transcript.header, transcript.n_features)
    points = np.array([point for point, _, _ in sent])
    judged = [precisions.of(term.field, term.party) for _, _, term in sent]
    offered = np.array([term.field == "seeds" for _, _, term in sent])
    if offered.any() and _short_by_nature(points[offered], tallies, domain, precisions):
        judged = [Precision() if own else one for own, one in zip(offered, judged, strict=True)]
    errors = np.array([one.error(np.abs(point)) for one, point in zip(judged, points, strict=True)])
    for error, point, one in zip(errors, points, judged, strict=True):
        if one.absolute:  # rounding to decimals leaves a grid alone that has no more of them
            unit = 2 * one.absolute
            kept = multiples(domain.step, unit) & multiples(domain.origin, unit)
            kept &= domain.step > one.absolute
            error[kept] = Precision(one.relative).error(np.abs(point))[kept]
    errors += FLOAT64 * np.abs(domain.origin)
    possible = (domain.holds(points, errors) & ~domain.off_grid(points, 1, 2 * errors)).all()
    possible &= offered.any() or not _miss_the_grid(points, errors, tallies, transcript.header)
    points, errors = domain.snap(points, errors)
    # Clients that add noise clip their rows first, so a seed at the range's end may be no row.
    noisy = has_fractional_counts(transcript)
    findings: dict[tuple[bytes, str | None], Finding] = {}
    for (_, grade, term), point, error, precision in zip(sent, points, errors, judged, strict=True):
        party = term.party if term.field == "seeds" else None
        clipped = noisy and domain.touches(point, error).any()
        finding = Finding(
            point,
            grade if possible and not clipped else "guess",
            "seed",
            kind="seed",
            party=party,
            terms=(term,),
            reason="sent as a start" + ("" if possible else ", but not all fit the range or grid"),
            error_bound=error,
            exact=not precision.is_coarse or bool(domain.fixes(point, error).all()),
        )
        findings.setdefault((point.tobytes(), party), finding)
    offered_points = {point for point, party in findings if party is not None}
    return [one for (point, party), one in findings.items() if party or point not in offered_points]


def _miss_the_grid(starts: Floats, errors: Floats, tallies: list[Tally], header: Header) -> bool:
    """Whether all lie off a grid that exact sums show, as random points do that are no records."""
    if not (whole := [one for one in _whole(tallies) if one.counts_sure]):
        return False
    domain = Domain.of(header, starts.shape[1])
    of_sums = errors_of(whole, domain, presumed_exact=False)
    if not of_sums.roundoff_only.all():
        return False
    counts = np.concatenate([tally.counts for tally in whole])
    sums, counts = np.concatenate([tally.sums for tally in whole])[counts > 0], counts[counts > 0]
    shown, _ = domain.fitted_to(sums, counts, of_sums.of(counts))
    return bool(shown.off_grid(starts, 1, 2 * errors + of_sums.of(np.ones(1))).any(axis=1).all())


def _whole(tallies: list[Tally]) -> list[Tally]:
    return [tally for tally in tallies if tally.counts.any() and not (tally.counts % 1).any()]


def _short_by_nature(
    seeds: Floats, tallies: list[Tally], domain: Domain, precisions: Precisions
) -> bool:
    """Whether exact sums have no more decimals than the seeds do."""
    places = last_places(seeds)
    whole = _whole(tallies)
    if np.isnan(places).any() or precisions.of("centroids").absolute:
        return False
    if not whole:
        return not tallies and len(set(places)) > 1
    summed = last_places(np.concatenate([tally.sums for tally in whole]))
    exact = errors_of(whole, domain, presumed_exact=False).roundoff_only.all()
    return bool(exact and np.mean(summed >= places) >= 0.5)


def _sent(transcript: Transcript) -> Iterator[tuple[Floats, Grade, Term]]:
    runs = runs_of(transcript)
    earliest = min(rounds[0].number for rounds in runs.values())
    # A log whose rounds begin later may have lost its start.
    grade: Grade = "proven" if earliest == 0 else "likely" if earliest == 1 else "guess"
    from_records = str(transcript.header.start).lower() in _RECORD_STARTS
    for rounds in runs.values():
        for one in rounds:
            for line in (one.overall, *one.parties):
                for place, point in enumerate(() if line.seeds is None else line.seeds):
                    yield point, "proven", Term(1, "seeds", one.run, one.number, line.party, place)
        first = rounds[0]
        if from_records and first.number == earliest and first.overall.centroids is not None:
            holder = next(
                one for one in (first.stated, *first.parties) if one.centroids is not None
            )
            for place, point in enumerate(first.overall.centroids):
                if np.isfinite(point).all():
                    term = Term(1, "centroids", first.run, first.number, holder.party, place)
                    yield point, grade, term
