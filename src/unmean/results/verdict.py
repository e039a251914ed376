"""The verdict, in plain words. It never says "safe"."""

from dataclasses import dataclass
from enum import StrEnum

from unmean.results.audit import ResultValues, ViewResult
from unmean.text import amount, listed, plural, printable

_WORTH_SAYING = 0.02  # chance that a non-member matches
_ROWS_NAMED = 5


class Headline(StrEnum):
    LEAK = "LEAK"
    NEAR_COPIES = "NEAR COPIES"
    EXPOSED = "EXPOSED"
    INCONCLUSIVE = "INCONCLUSIVE"
    UNCONFIRMED = "UNCONFIRMED"
    CLEAN = "NOTHING RECOVERED"


@dataclass(frozen=True)
class Verdict:
    headline: Headline
    sentences: tuple[str, ...]  # the most important first

    def __str__(self) -> str:
        return f"{self.headline}: {' '.join(self.sentences)}"


def worst_view(result: ResultValues) -> ViewResult:
    def gravity(view: ViewResult) -> tuple[float, ...]:
        exact, approximate = view.mean_counts
        return (
            view.leaks,
            exact + approximate + (view.secrets.told if view.secrets else 0),
            view.ceiling or 0,
            not view.leaks and view.gives_a_rare_value,
            not view.leaks and view.offers_rows,
        )

    return max(result.views, key=gravity)


def headline(result: ResultValues) -> Headline:
    views = result.views
    if result.leaks:
        return Headline.LEAK
    if any(view.near_copies and view.near_copies.above_control for view in views):
        return Headline.NEAR_COPIES
    if result.dominant_rows or any(map(_exposes, views)):
        return Headline.EXPOSED
    whole = all(view.fits and view.complete and view.ceiling_is_whole for view in views)
    if not whole or any(view.approximate for view in views):
        return Headline.INCONCLUSIVE
    return Headline.UNCONFIRMED if any(view.offers_rows for view in views) else Headline.CLEAN


def _exposes(view: ViewResult) -> bool:
    if view.noise and not view.noise.enough:
        return True
    secrets = view.secrets and view.secrets.ceiling
    return bool(view.mean_ceiling or view.gives_a_rare_value or secrets)


def verdict(result: ResultValues) -> Verdict:
    view = worst_view(result)
    rows = sum(view.mean_counts) > 0
    sentences = _leak(result, view) if rows else [] if result.leaks else _no_leak(result, view)
    sentences += _of_people(view, view.observer.who if result.leaks and not rows else "It")
    sentences[1:1] = _of_noise(result)
    sentences += _short_of_a_row(result, view)
    if dominant := result.dominant_feature:
        name = f" ('{printable(result.features[dominant.index])}')" if result.features else ""
        sentences.append(
            f"All this rests on one column{name}, which holds {min(dominant.share, 0.999):.1%} of "
            "the variance and so decides the clusters; if the study would scale it or leave it "
            "out, audit that (--standardize, --columns)."
        )
    if (outlook := result.outlook) and outlook.with_sweep and not outlook.with_restarts:
        sentences.append(
            f"Trying k = {outlook.sweep} would expose {plural(outlook.with_sweep, 'row')}."
        )
    elif outlook and outlook.with_restarts:
        sentences.append(
            "Real studies do more: 10 restarts would expose "
            f"{plural(outlook.with_restarts, 'row')}, "
            f"and trying k = {outlook.sweep} would expose {outlook.with_sweep:,}."
        )
    if linked := sum(finding.person is not None for finding in view.leaked):
        sentences.append(f"It can say whose row {linked:,} of the {len(view.leaked):,} shown are.")
    elif rows:
        sentences.append("A recovered row has no name on it until someone links it to one.")
    if result.leaks and view.repeats:
        sentences.append("`unmean defend` shows what stops it, and at what cost.")
    return Verdict(headline(result), tuple(sentences))


def _leak(result: ResultValues, view: ViewResult) -> list[str]:
    whole = f" of {result.n_records:,}" if result.n_records else ""
    who, repeats = view.observer.who, view.repeats
    exact, approximate = view.mean_counts
    how, count = ("exactly", exact) if exact else ("approximately", approximate)
    if repeats and repeats.leaking.trials > 1:
        seeds = repeats.mean_seeds
        hits = repeats.exactly if exact else repeats.leaking.hits
        sentences = [
            f"{who} recovers rows {how} in {hits} of {repeats.leaking.trials} repeats, on average "
            f"{amount(count)}{whole}."
        ]
    else:
        seeds = sum(finding.kind == "seed" for finding in view.recovered)
        noun = "rows" if whole or count > 1 else "row"
        sentences = [f"{who} recovers {amount(count)}{whole} {noun} {how}."]
    if seeds:
        sentences.append(f"Of these, {amount(seeds)} went out raw, as starting centroids.")
    if exact and approximate:
        sentences.append(f"It recovers {amount(approximate)} more approximately.")
    if approximate:
        sentences.append("An approximate row lies within stated bounds, where few others do.")
    missed = set(view.exposed_rows or ()) - {f.row for f in (*view.recovered, *view.approximate)}
    if missed and not (repeats and repeats.leaking.trials > 1):
        sentences.append(
            f"The sums determine {'' if view.ceiling_is_whole else 'at least '}"
            f"{plural(len(missed), 'further row')}, which a better attack "
            "could recover."
        )
    if result.chance_match is not None and result.chance_match >= _WORTH_SAYING:
        sentences.append(
            f"A non-member would match some row {result.chance_match:.0%} of the time."
        )
    if not (view.fits or view.timed_out):
        sentences.append("Part of the transcript does not fit the model, so more may leak.")
    elif not view.complete:
        sentences.append("Not all of the transcript could be attacked, so more may leak.")
    return sentences


def _of_noise(result: ResultValues) -> list[str]:
    checks = [view.noise for view in result.views if view.noise]
    if not checks:
        return []
    claim, ratio, enough = min(checks, key=lambda check: (check.enough, check.ratio))
    if not enough:
        return [f"There is too little fresh noise: about {ratio:.2f} times what {claim} needs."]
    return [
        f"The noise is about {ratio:.2f} times the least that {claim} needs, which is enough as "
        "far as these rounds can tell.",
        "This checks the noise's size, not the guarantee.",
    ]


def _of_people(view: ViewResult, subject: str) -> list[str]:
    secrets, sentences = view.secrets, []
    if secrets is None:
        return []
    known, decided = f"{secrets.people:,.0f} known", secrets.took_part + secrets.absent
    mean = "on average " if view.repeats and view.repeats.leaking.trials > 1 else ""
    if decided:
        sentences.append(
            f"{subject} can tell that {amount(secrets.took_part)} of the {known} people took part, "
            f"and that {amount(secrets.absent)} did not."
        )
    if secrets.told:
        named = list(dict.fromkeys(one.feature for one in view.inferred if one.feature))
        more = ", ..." * (len(named) > _ROWS_NAMED)
        which = f" ({printable(', '.join(named[:_ROWS_NAMED]))}{more})" if named else ""
        sentences.append(
            f"{'It' if decided else subject} learns a secret{which} of {mean}"
            f"{amount(secrets.told)} of the {known} people."
        )
    if sentences and secrets.guessable is not None:
        sentences.append(
            f"A guess from the population gives {secrets.guessable:.0%} of those answers too."
        )
    if secrets.right is not None and secrets.control is not None:
        sentences.append(
            f"Its best guesses are right for {amount(secrets.right)} of the {known} people, and "
            f"the commonest answer for {amount(secrets.control)}."
        )
    return sentences or [f"Nothing was inferred of the {known} people."]


def _no_leak(result: ResultValues, view: ViewResult) -> list[str]:
    sentences = ["no row was recovered."]
    if exposed := max(one.mean_ceiling for one in result.views):
        sentences = [
            f"no row was recovered, but the sums determine {plural(exposed, 'row')}, which a "
            "better attack could recover."
        ]
    if vague := max(len(one.approximate) for one in result.views):
        sentences.append(
            f"{plural(vague, 'row')} can be read, but only within bounds so wide that others "
            "fit them too."
        )
    if any(one.noise and not one.noise.enough for one in result.views):
        return sentences
    if all(one.noisy_for for one in result.views):
        return [
            *sentences,
            f"The messages are noisy, and {view.noisy_for} holds as simulated. That is the "
            "assurance: a failed attack on noise shows nothing.",
        ]
    if not all(one.fits or one.timed_out for one in result.views):
        sentences.append(
            "The transcript does not fit the model (exact Lloyd on fixed rows), so this is not "
            "a clean result."
        )
    elif not all(one.complete and one.ceiling_is_whole for one in result.views):
        sentences.append(
            "Not all of the transcript could be attacked (see the notes), so this is not a clean "
            "result."
        )
    if view.guesses and not view.scored:
        sentences.append(
            f"The attack offers {len(view.guesses):,} guess(es) that may be rows; check them "
            "with --truth."
        )
    elif right := {finding.row for finding in view.guesses} - {None}:
        sentences.append(
            f"Its guesses hit {plural(len(right), 'row')}, though the observer cannot tell which."
        )
    sentences.append("Other starts, more runs or outside knowledge may give rows away.")
    return sentences


def _short_of_a_row(result: ResultValues, view: ViewResult) -> list[str]:
    sentences = []
    if rows := result.dominant_rows:
        names = [str(row) for row in rows[:_ROWS_NAMED]]
        names += [f"{len(rows) - len(names):,} more"] if len(rows) > len(names) else []
        subject = f"Rows {listed(names)} show" if len(rows) > 1 else f"Row {rows[0]} shows"
        sentences.append(
            f"{subject} through grouping: an extreme value dominates its group's mean, which "
            "gives it away roughly."
        )
    if telling := view.telling_clusters:
        least = min(telling, key=lambda group: group.size)
        stems = (
            result.features[j].partition("=")[0] for j in least.rare_features if result.features
        )
        names = [f"'{printable(stem)}'" for stem in dict.fromkeys(stems)]
        others = f", and so do those of {len(telling) - 1:,} more" if len(telling) > 1 else ""
        every = "Both" if least.size == 2 else f"All {least.size:,}"
        sentences.append(
            f"{every} members of a cluster have the same rare value"
            f"{' of ' + listed(names) if names else ''}{others}; its centroid describes them."
        )
    groups = [group for group in view.groups if group.grade != "guess"]
    if groups and not result.leaks:
        means = f"means of {len(groups):,} small groups are" if groups[1:] else "mean of a group is"
        sentences.append(f"The {means} given away.")
    if copies := [one.near_copies for one in result.views if one.near_copies]:
        most = max(copies, key=lambda near: near.members - near.control)
        luck = "more than luck" if most.above_control else "no more than luck"
        sentences.append(f"Near copies of {most} of the rows come out, which is {luck}.")
    if view.shared_values and not view.recovered:
        sentences.append(
            f"A rare value of {plural(view.shared_values, 'row')} is given away by groups in "
            "which all have it."
        )
    return sentences
