"""Reading each line by what it holds, and accounting for what no attack can use."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.precisions import Precisions
from unmean.attacks.equations.spelling import finest_place
from unmean.attacks.equations.tallies import (
    THE_REST,
    Basis,
    Tally,
    added_up,
    remainder,
    used_centroids,
)
from unmean.attacks.sizes.from_sums import RoundSums
from unmean.attacks.sizes.round_means import RoundMeans
from unmean.precision import FLOAT16, Precision
from unmean.transcript import Message, Transcript
from unmean.transcript.rounds import Round, runs_of

_AGREEMENT = 64  # errors, within which two fields say the same


class Unused(Enum):
    BLANK = "hold nothing that an attack reads. Is a key misspelt?"
    COUNTS = "have `counts`, but neither `sums` nor `means`. Is a key misspelt?"
    GAPS = "have no mean for a cluster that is not empty."
    UNCOUNTED = "have a mean for a cluster whose count is 0. Are small counts rounded or hidden?"
    MEANS = "have `means` that are not their `sums` over their `counts`."
    LABELS = "have `labels` that do not go with their `counts` and `sums`, or change their order."
    INERTIA = "have `inertia` that could not be tied to the sums."
    OWN_CENTRES = (
        "give a party `centroids` of its own, and no outcome. If those are its own centres, record "
        "them as `means`: `centroids` are what a round's assignment used. A centre of one row is "
        "that row."
    )


@dataclass(eq=False)
class Reading:
    """By party, with None for all together."""

    tallies: dict[str | None, list[Tally]] = field(default_factory=lambda: defaultdict(list))
    means: dict[str | None, list[RoundMeans]] = field(default_factory=lambda: defaultdict(list))
    sums: dict[str | None, list[RoundSums]] = field(default_factory=lambda: defaultdict(list))
    unused: Counter[Unused] = field(default_factory=Counter)  # lines
    totals_add: bool = False  # the totals hold more than the parties' lines do
    noise_cancels: bool = False  # between the parties


@dataclass(frozen=True, eq=False)
class _Moment:
    """A round between its neighbours."""

    round: Round
    previous: Round | None
    last_used: Floats | None  # centroids, of the round before
    announced: Floats | None  # the next round's centroids

    def centroids(self, line: Message, k: int) -> tuple[Floats | None, Basis]:
        centroids, basis = used_centroids(line, self.round, self.previous, self.last_used)
        return (None, "unknown") if centroids is None or len(centroids) != k else (centroids, basis)


def read(transcript: Transcript, precisions: Precisions) -> Reading:
    reading, header = Reading(), transcript.header
    for rounds in runs_of(transcript).values():
        last_used = None
        for previous, one, following in zip(
            [None, *rounds], rounds, [*rounds[1:], None], strict=False
        ):
            if previous is None or previous.number != one.number - 1:
                previous = None
                declared_start = one is rounds[0] and one.number <= 1 and header.start is not None
                if not declared_start:
                    _read_opening(reading, one, len(rounds) == 1, one is rounds[0], precisions)
            follows = following is not None and following.number == one.number + 1
            announced = following.overall.centroids if following and follows else None
            moment = _Moment(one, previous, last_used, announced)
            _read_round(reading, moment, header.n_records, precisions)
            last_used = used_centroids(one.overall, one, previous, last_used)[0]
    return reading


def _read_opening(
    reading: Reading, one: Round, alone: bool, first: bool, precisions: Precisions
) -> None:
    """A log that begins or resumes midway does so with the means of a round that it hides."""
    if (centroids := one.overall.centroids) is None:
        return
    final = alone and not one.has_outcome  # final centroids are the means of their own cells
    reading.means[None].append(
        RoundMeans(
            run=one.run,
            round=one.number - 1,
            party=None,
            means=_emptied_at_origin(centroids),
            precision=precisions.of("centroids"),
            centroids=centroids if final else None,
            basis="assumed" if final else "unknown",
            source=("centroids", one.number),
            optional=not final and (first or bool(one.parties)),
        )
    )


def _read_round(
    reading: Reading, moment: _Moment, n_records: int | None, precisions: Precisions
) -> None:
    one = moment.round
    parts = [tally for line in one.parties if (tally := _read(reading, line, moment, precisions))]
    for part in parts:
        reading.tallies[part.party].append(part)
    reported = None
    if parts:
        reported = added_up(parts, *moment.centroids(one.stated, len(parts[0].counts)))
    line = one.stated
    if reported and line.sums is None and line.means is None and line.labels is not None:
        line = replace(line, counts=reported.counts, sums=reported.sums)
    total = _read(reading, line, moment, precisions, covered=reported)
    if total:
        reading.totals_add |= total.labels is not None or not _same(total, reported)
        if reported and not total.inferred and total.counts.sum() - reported.counts.sum() > 0.5:
            reading.tallies[THE_REST].append(remainder(total, reported))
    if total := total or reported:
        reading.tallies[None].append(total)
    if moment.announced is None or line.sums is not None or line.means is not None:
        return
    # The next centroids are this round's overall means, unless the parties' lines account for them.
    announced = _announced_means(moment, precisions)
    alike = total and len(total.counts) == len(announced.means)
    if total and alike and _same(total, announced.tally(total.counts)):
        return
    senders = [party for party in one.parties if _has_outcome(party)]
    short = reported is not None and n_records is not None and reported.counts.sum() < n_records
    optional = len(senders) > 1 and not (short and len(parts) == len(senders))
    # After a round of seeds alone, the centroids are a start that was made from them.
    optional |= not senders and any(own.seeds is not None for own in (line, *one.parties))
    reading.means[None].append(replace(announced, optional=optional))


def _announced_means(moment: _Moment, precisions: Precisions) -> RoundMeans:
    assert moment.announced is not None
    centroids, basis = moment.centroids(moment.round.stated, len(moment.announced))
    return RoundMeans(
        run=moment.round.run,
        round=moment.round.number,
        party=None,
        means=_emptied_at_origin(moment.announced),
        precision=precisions.of("centroids"),
        centroids=centroids,
        basis=basis,
        source=("centroids", moment.round.number + 1),
    )


def _read(
    reading: Reading,
    line: Message,
    moment: _Moment,
    precisions: Precisions,
    covered: Tally | None = None,
) -> Tally | None:
    """The line as a tally if it has counts; otherwise it waits in `reading` for them."""
    outcome = _outcome(line, moment, precisions)
    counts, k = line.counts, _n_clusters(line, moment)
    if counts is None and line.labels is not None and k and line.labels.max() < k:
        counts = np.bincount(line.labels, minlength=k).astype(float)
    tally = None if counts is None else _tally(reading, line, counts, outcome, moment, precisions)
    if tally is not None:
        return replace(
            tally,
            labels=line.labels,
            finer=tally.finer and replace(tally.finer, labels=line.labels),
            inertia=line.inertia,
            inertia_precision=precisions.of("inertia", line.party),
        )
    if line.sums is not None:
        centroids, basis = moment.centroids(line, len(line.sums))
        precision = precisions.of("sums", line.party)
        reading.sums[line.party].append(RoundSums(line, centroids, basis, precision, outcome))
    elif outcome is not None and line.means is not None and counts is None:
        reading.means[line.party].append(outcome)
    else:
        _account(reading, line, moment.round, covered)
    reading.unused[Unused.LABELS] += line.labels is not None
    reading.unused[Unused.INERTIA] += line.inertia is not None
    return None


def _outcome(line: Message, moment: _Moment, precisions: Precisions) -> RoundMeans | None:
    """The line's means: its own, or for the line of all parties the next round's centroids."""
    if line.means is None:
        announced = line.party is None and moment.announced is not None
        return _announced_means(moment, precisions) if announced else None
    centroids, basis = moment.centroids(line, len(line.means))
    return RoundMeans(
        run=line.run,
        round=line.round,
        party=line.party,
        means=line.means if line.counts is not None else _emptied_at_origin(line.means),
        precision=precisions.of("means", line.party),
        centroids=centroids,
        basis=basis,
        source=("means", line.round),
    )


def _tally(
    reading: Reading,
    line: Message,
    counts: Floats,
    outcome: RoundMeans | None,
    moment: _Moment,
    precisions: Precisions,
) -> Tally | None:
    from_means = None
    if outcome is not None and len(outcome.means) == len(counts):
        own = line.means is not None
        reading.unused[Unused.UNCOUNTED] += own and _has_uncounted_mean(outcome, counts)
        if own and np.isnan(outcome.means[counts != 0]).any():
            reading.unused[Unused.GAPS] += 1
        elif own or (line.sums is None and not moment.round.parties):
            from_means = outcome.tally(counts, inferred=not own)
    if line.sums is None:
        return from_means
    centroids, basis = moment.centroids(line, len(counts))
    tally = Tally(
        run=line.run,
        round=line.round,
        party=line.party,
        counts=counts,
        sums=line.sums,
        centroids=centroids,
        source=("sums", line.round),
        basis=basis,
        precision=precisions.of("sums", line.party),
    )
    if means := precisions.behind_sums:
        cast = Precision.coarsest([tally.precision, Precision(means.relative)])
        tally = replace(tally, precision=cast, mean_rounding=means.absolute, multiplied=True)
    if from_means is None:
        return _with_finer(tally, outcome)
    # Where the two differ, the sums were rounded more than the means, or the line is at fault.
    if _same(tally, from_means):
        return from_means if from_means.error.sum() < tally.error.sum() / 4 else tally
    if np.abs(tally.sums - from_means.sums).max() <= 1:
        return from_means
    reading.unused[Unused.MEANS] += 1
    return tally


def _has_uncounted_mean(outcome: RoundMeans, counts: Floats) -> bool:
    """An empty cluster may keep its centroid, or have zeros."""
    means = outcome.means[counts == 0]
    sent = np.nan_to_num(means).any(axis=1)
    if outcome.centroids is not None:
        error = outcome.precision.error(np.abs(means)) + FLOAT16 * np.abs(means)
        sent &= (np.abs(means - outcome.centroids[counts == 0]) > error).any(axis=1)
    return bool(sent.any())


def _with_finer(tally: Tally, announced: RoundMeans | None) -> Tally:
    """A log may round the sums that the server used in full, as the next centroids then show."""
    if announced is None or announced.source[0] != "centroids":
        return tally
    if len(announced.means) != len(tally.counts) or (tally.counts % 1).any():
        return tally
    finer = announced.tally(tally.counts, inferred=True)
    gaps, own_error = np.abs(finer.sums - tally.sums), finer.error
    if not (gaps > _AGREEMENT * own_error).any():
        return tally
    if (gaps <= tally.error + 2 * own_error).all():
        return replace(tally, finer=finer)
    rounding = finest_place(tally.sums) / 2
    if (gaps <= rounding + 2 * own_error).all():
        return replace(tally, finer=finer, precision=replace(tally.precision, absolute=rounding))
    return tally


def _account(reading: Reading, line: Message, one: Round, covered: Tally | None) -> None:
    """For a line with no outcome that can be attacked."""
    if line.counts is not None:
        if line.means is None and (covered is None or (line.counts != covered.counts).any()):
            reading.unused[Unused.COUNTS] += 1
    elif line.centroids is not None:
        shared = one.overall.centroids
        if shared is None or not np.array_equal(line.centroids, shared, equal_nan=True):
            reading.unused[Unused.OWN_CENTRES] += 1
    elif line.party is not None or not one.parties:
        parts = (line.seeds, line.labels, line.inertia, line.n_records)
        reading.unused[Unused.BLANK] += all(part is None for part in parts)


def _n_clusters(line: Message, moment: _Moment) -> int:
    shapes = (line.sums, line.means, line.centroids, moment.round.overall.centroids)
    return next((len(rows) for rows in shapes if rows is not None), 0)


def _has_outcome(line: Message) -> bool:
    return line.sums is not None or line.means is not None


def _same(one: Tally, other: Tally | None) -> bool:
    if other is None or not np.array_equal(one.counts, other.counts):
        return False
    roundoff = Precision.coarsest([one.precision, other.precision]).relative
    slack = 2 * (one.error + other.error) + _AGREEMENT * roundoff * np.abs(one.sums).max(axis=0)
    return bool((np.abs(one.sums - other.sums) <= slack)[one.counts != 0].all())


def _emptied_at_origin(means: Floats) -> Floats:
    """Some servers move an empty cluster there."""
    return np.where(means.any(axis=1, keepdims=True), means, np.nan)
