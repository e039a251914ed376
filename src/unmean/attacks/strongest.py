"""The strongest attack: each release by its protocol, their differences, and the known people."""

from dataclasses import replace

from unmean.attacks.direct.seeds import seed_findings
from unmean.attacks.equations.domain import Domain
from unmean.attacks.equations.precisions import Precisions
from unmean.attacks.equations.shown import shown_domain
from unmean.attacks.equations.tallies import Series
from unmean.attacks.hard import of_hard_clusters
from unmean.attacks.merging import joined
from unmean.attacks.misnamed import without_misnamed
from unmean.attacks.people import with_people
from unmean.attacks.releases import between_releases
from unmean.attacks.scaling import under_stated_scaling
from unmean.attacks.soft.solving import soft_rows, soft_senders
from unmean.attacks.solving import Context
from unmean.attacks.variants import Variant, variant_of
from unmean.findings import Recovery
from unmean.findings.model import remark, unfinished
from unmean.notices import quoted
from unmean.transcript import Transcript
from unmean.transcript.knowledge import Knowledge
from unmean.transcript.rounds import has_fractional_counts, runs_of


def strongest(transcript: Transcript, knowledge: Knowledge, deadline: float) -> Recovery:
    recovery, releases, parts = Recovery(), [], transcript.by_release()
    if knowledge.expected is not None:
        knowledge = replace(knowledge, expected=replace(knowledge.expected, releases=len(parts)))
    for release in parts:
        release, on_names = without_misnamed(release)
        found, series, context = _one_release(release, knowledge, deadline)
        recovery = joined(recovery + on_names, found)
        releases.append(series)
    recovery = joined(recovery, between_releases(releases, context))
    if knowledge.clipped:
        recovery = _unless_clipped(recovery, shown_domain(series, transcript))
    if not knowledge.verified:
        recovery = under_stated_scaling(recovery, series, transcript)
    if knowledge.people is not None:
        recovery = with_people(recovery, releases, context, transcript.features)
    return recovery


def _one_release(
    transcript: Transcript, knowledge: Knowledge, deadline: float
) -> tuple[Recovery, Series, Context]:
    precisions, variant = (
        Precisions(transcript),
        variant_of(transcript.header.protocol or _apparent(transcript)),
    )
    context = Context(transcript.header, knowledge, precisions, [], deadline, variant or Variant())
    if (soft := soft_senders(transcript, context)) is not None:
        seeds = Recovery(tuple(seed_findings(transcript, precisions, [])))
        return joined(seeds, soft_rows(*soft, context)), {}, context
    recovery, series, context = of_hard_clusters(transcript, context)
    if has_fractional_counts(transcript):
        recovery = _unproven(recovery)
    if precisions.behind_sums:
        recovery += remark("The sums seem to be counts times rounded means, and are no sharper.")
    if variant is None:
        name = quoted(str(transcript.header.protocol)[:40])
        recovery += unfinished("The protocol ", name, " is unknown, and was attacked as Lloyd.")
    if any(
        m.squares is not None or m.variances is not None or m.weights is not None
        for m in transcript.messages
    ):
        recovery += unfinished(
            "Not attacked: `squares`, `variances` and `weights` need each other."
        )
    return recovery, series, context


def _unproven(recovery: Recovery) -> Recovery:
    """Where some counts are fractions, a count of 1 need not be one row."""
    records = (
        replace(one, grade="likely")
        if one.grade == "proven" and one.kind != "seed" and not one.exact
        else one
        for one in recovery.records
    )
    return replace(recovery, records=tuple(records))


def _apparent(transcript: Transcript) -> str | None:
    """Parties that each report once a run, on no one's centroids, have clustered by themselves."""
    runs = list(runs_of(transcript).values())
    reports = [[one for one in rounds if one.has_outcome] for rounds in runs]
    once = all(
        len(some) == 1 and some[0].parties and some[0].overall.centroids is None for some in reports
    )
    own = all(line.centroids is None for line in transcript.messages if line.party is not None)
    return "one-shot" if once and own and len(runs) > 1 else None


def _unless_clipped(recovery: Recovery, domain: Domain) -> Recovery:
    """A point at the end of the range may have been moved there, and is then no row."""
    records = (
        replace(one, grade="guess")
        if one.error_bound is not None and domain.touches(one.values, one.error_bound).any()
        else one
        for one in recovery.records
    )
    return replace(recovery, records=tuple(records))
