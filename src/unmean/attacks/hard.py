"""One release of a protocol that puts each row in one cluster."""

from collections import Counter
from dataclasses import replace

import numpy as np

from unmean import clock
from unmean.attacks.by_protocol.directions import from_directions, has_unit_centroids
from unmean.attacks.by_protocol.running import from_running_means
from unmean.attacks.direct.raw import raw_centroids, unsized_means
from unmean.attacks.direct.seeds import seed_findings
from unmean.attacks.direct.small_clusters import small_clusters
from unmean.attacks.doubted_counts import doubted_counts
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.shown import shown_domain
from unmean.attacks.equations.tallies import Series, Tally
from unmean.attacks.merging import joined
from unmean.attacks.noise.masks import unmasked_totals
from unmean.attacks.reading import Reading, Unused, read
from unmean.attacks.senders import beside_the_noise, held_against_claim, solved
from unmean.attacks.sizes.from_sums import tallies_from_sums
from unmean.attacks.sizes.parties import sizes_by_party
from unmean.attacks.sizes.round_means import RoundMeans
from unmean.attacks.solving import Context
from unmean.attacks.unit_rows import with_unit_rows
from unmean.attacks.variants import Variant
from unmean.findings import Recovery
from unmean.findings.model import unfinished
from unmean.transcript import Detail, Header, Transcript
from unmean.transcript.rounds import runs_of


def of_hard_clusters(transcript: Transcript, context: Context) -> tuple[Recovery, Series, Context]:
    precisions, knowledge = context.precisions, context.knowledge
    reading = read(transcript, precisions)
    if totals := unmasked_totals(reading.tallies):
        reading.tallies[None], reading.totals_add, reading.noise_cancels = totals, True, True
    on_claim = held_against_claim(reading, transcript, knowledge)
    protected = any(check.enough for check in on_claim.noise)
    summed = any(line.party or line.sums is not None for line in transcript.messages)
    if summed and not context.variant.plain_means:
        on_claim += _without_announced(reading, transcript.header)
    if protected:  # the server's centroids are then made of noisy sums, unless they prove exact
        reading.means[None] = [
            replace(one, optional=one.optional or one.source[0] == "centroids")
            for one in reading.means[None]
        ]
    if not (protected or knowledge.verified):
        on_claim += doubted_counts(reading.tallies, transcript.header)
    series, recovery = _with_sizes(reading, transcript)
    seeds = seed_findings(transcript, precisions, max(series.values(), key=len, default=[]))
    context = replace(context, seeds=seeds)
    # Coarse running means can pass for plain ones.
    running = context.variant.running and transcript.detail == Detail.MEANS and not summed
    if running or not recovery.complete:
        if (other := _from_centroids_alone(transcript, context)) is not None:
            series, recovery = {}, other
        elif running and recovery.complete:
            series, recovery = {}, unfinished("No round's sizes follow from the running means.")
    rounded = precisions.of("centroids").is_coarse and not precisions.has("means")
    if rounded and transcript.detail == Detail.MEANS and recovery.complete:
        recovery += unfinished("The sizes come from rounded centroids, which others may fit too.")
    recovery = joined(joined(Recovery(tuple(seeds)), recovery), on_claim)
    unused = Counter(reading.unused)
    if protected:
        unused += beside_the_noise(series, knowledge)
        series = {
            party: exact
            for party, some in series.items()
            if (exact := [one for one in some if one.inferred])
        }
    found, left = solved(
        series, reading, replace(context, variant=replace(context.variant, unit_rows=False))
    )
    seeming = context.variant == Variant() and has_unit_centroids(
        transcript, precisions.of("centroids")
    )
    if series and (context.variant.unit_rows or seeming) and not knowledge.group_size:
        found = with_unit_rows(found, series, reading, context)
    recovery, unused = joined(recovery, found), unused + left
    domain = shown_domain(series, transcript)
    recovery = joined(recovery, raw_centroids(transcript, domain, precisions.of("centroids")))
    small = small_clusters(
        series, transcript.header, knowledge, sampled=context.is_sampled, fits=recovery.fits
    )
    recovery = joined(recovery, small)
    for reason in Unused:
        if unused[reason]:
            recovery += unfinished(f"Not attacked: {unused[reason]:,} line(s) {reason.value}")
    return recovery, series, context


def _from_centroids_alone(transcript: Transcript, context: Context) -> Recovery | None:
    """Where the centroids are not the rounds' plain means."""
    if clock.is_late():
        return None
    if transcript.detail > Detail.MEANS or any(m.means is not None for m in transcript.messages):
        return None
    if context.variant.unit_rows or has_unit_centroids(
        transcript, context.precisions.of("centroids")
    ):
        return from_directions(transcript, context)
    return from_running_means(transcript, context)


def _with_sizes(reading: Reading, transcript: Transcript) -> tuple[Series, Recovery]:
    """Each party's tallies, with those whose counts can be worked out."""
    header, recovery = transcript.header, Recovery()
    series = {party: list(tallies) for party, tallies in reading.tallies.items()}
    domain = Domain.of(header, transcript.n_features)
    for party, uncounted in reading.sums.items():
        tallies, found = tallies_from_sums(uncounted, domain)
        series.setdefault(party, []).extend(tallies)
        reading.totals_add |= party is None
        recovery += found
    by_party, remarks = sizes_by_party(reading.means, series, transcript)
    recovery += remarks
    for party, sizes in by_party.items():
        series[party] = _widest(series.get(party, []), sizes.tallies, reading.means[party])
        if sizes.unsized:
            shown = shown_domain({party: series[party]}, transcript)
            recovery += unsized_means(sizes.unsized, shown) + unfinished(
                "Some clusters' sizes could not be worked out from their means, so those were not "
                "attacked."
            )
    runs = {run: place for place, run in enumerate(runs_of(transcript))}
    return {
        party: sorted(tallies, key=lambda tally: (runs[tally.run], tally.round))
        for party, tallies in series.items()
        if tallies
    }, recovery


def _widest(stated: list[Tally], sized: list[Tally], means: list[RoundMeans]) -> list[Tally]:
    """The next centroids stand for a round's lines where they cover more rows. A running mean can
    pass for a mean of the same rows, so it displaces no lines that may be everyone's."""
    optional = {(one.run, one.round) for one in means if one.optional}
    covered = {(one.run, one.round): one.counts.sum() for one in stated}
    sized = [
        one
        for one in sized
        if (key := (one.run, one.round)) not in optional or one.counts.sum() != covered.get(key)
    ]
    solved = {(one.run, one.round) for one in sized}
    return [one for one in stated if (one.run, one.round) not in solved] + sized


def _without_announced(reading: Reading, header: Header) -> Recovery:
    """The server's centroids are no means, so they add nothing if every party has its lines."""
    reading.means[None] = [one for one in reading.means[None] if one.source[0] != "centroids"]
    parties = {party for party in (*reading.tallies, *reading.means) if party is not None}
    covered = max((one.counts.sum() for one in reading.tallies.get(None, ())), default=np.inf)
    if reading.totals_add or (
        len(parties) > 1
        if header.n_records is None
        else covered >= header.n_records or header.sampling != "none"
    ):
        return Recovery()
    return unfinished("Not attacked: what the centroids say of parties that have no lines here.")
