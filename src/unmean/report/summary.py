"""A report's first two pages, for a reader who knows no k-means. No term of the trade is used
without its meaning, and no record's value appears."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from unmean.observers.clients import Clients
from unmean.report.values import short
from unmean.results.audit import ResultValues
from unmean.results.comparison import ComparisonValues, DefenceResult, Reached
from unmean.results.exhibits import Elaboration
from unmean.results.settings import Settings
from unmean.results.subject import Subject
from unmean.results.verdict import Headline, headline, worst_view
from unmean.scoring.effect import FEWEST_SHOWN, Effect, Profiles
from unmean.text import about, listed, plural

_MOST_CLUSTERS = 6  # whose profiles fit across a page
_GIVES_AWAY = "As planned, this study gives people away"
_WITHOUT_A_LEAK = {
    Headline.NEAR_COPIES: "No record came out exactly, but close likenesses of real people did.",
    Headline.EXPOSED: "No record was read out in this test, but the messages hold enough to give "
    "some people away. Do not count on that staying hidden.",
    Headline.INCONCLUSIVE: "No record was read out, but not everything could be tested. This is "
    "not an all-clear.",
    Headline.UNCONFIRMED: "No record was read out for certain, but the test made guesses that may "
    "be real people. This is not an all-clear.",
    Headline.CLEAN: "No record was read out by those that were tested in full. That is no proof "
    "that none could be.",
}


class Cell(NamedTuple):
    text: str
    kind: str  # the style: leak, unknown, unseen or protected


@dataclass(frozen=True)
class Summary:
    facts: list[tuple[str, str]]
    finding: list[str]  # the first is the headline
    is_grave: bool
    columns: list[tuple[str, str]]  # each one's name and meaning
    grid: list[tuple[str, list[Cell]]]
    compared: int | None  # the people that the grid is about
    advice: str
    unstopped: list[str]
    featured: DefenceResult | None = None
    costs: list[list[str]] | None = None
    profiles: list[list[str]] | None = None


def of_result(result: ResultValues, further: Elaboration | None) -> Summary:
    planned = further.planned if further else ()
    finding = _finding(result)
    audited = {view.view for view in result.views}
    others = [one for one in planned if one.name not in audited and (one.rows or one.people)]
    if others:
        most = max(others, key=lambda one: (one.rows, one.people))
        if result.leaks:
            finding.append(f"Others could learn things too, such as {_who(most)}; see the table.")
        else:
            finding = [f"{_GIVES_AWAY}: {_could(most, 'work out')}", "The table has the others."]
    facts = _facts(result.settings, result.n_records, further.subject if further else None)
    grave = result.leaks or bool(others)
    if further and further.comparison:
        return _compared(further.comparison, facts, finding, grave, planned)
    why = ", as the time allowed ran out" if planned else ""
    advice = f"No protections were compared here{why}; the command `unmean defend` does that."
    if result.leaks:
        advice = f"Do not run this study on real records as it is. {advice}"
    grid = [(_who(one), [_cell(one, False)]) for one in planned]
    return Summary(facts, finding, grave, [("As planned", "")], grid, result.n_records, advice, [])


def of_comparison(comparison: ComparisonValues) -> Summary:
    base, people = comparison.defences[0], comparison.n_records
    who = _closed(base.observer.plainly or base.observer.who)
    finding = "No record was read out without protection. That is no proof that none could be."
    if base.exposed:
        finding = (
            f"Without protection, {who} could work out the records of {about(base.exposed)} of the "
            f"{people:,} people."
        )
    elif base.unstopped:
        finding = "Without protection, some of those below could learn about individual people."
    facts = _facts(comparison.settings, people, comparison.subject)
    return _compared(comparison, facts, [finding], bool(base.unstopped), base.against)


def _compared(
    comparison: ComparisonValues,
    facts: list[tuple[str, str]],
    finding: list[str],
    is_grave: bool,
    planned: Sequence[Reached],
) -> Summary:
    defences, featured, effect = comparison.defences[1:], comparison.featured, comparison.effect
    unstopped = _unstopped(featured) if featured else []
    return Summary(
        facts,
        finding,
        is_grave,
        columns=[("As planned", ""), *(one.plainly for one in defences)],
        grid=[
            (_who(one), [_cell(one, False), *(_under(defence, one.name) for defence in defences)])
            for one in planned
        ],
        compared=comparison.n_records,
        advice=_advice(comparison),
        unstopped=unstopped,
        featured=featured,
        costs=_costs(effect) if effect else None,
        profiles=_profiles(effect.profiles) if effect and effect.profiles else None,
    )


def _facts(
    settings: Settings, people: int | None, subject: Subject | None
) -> list[tuple[str, str]]:
    logged = settings.get("command") == "attack"
    size = [] if people is None else [f"{people:,} people"]
    size += [plural(subject.features, "number") + " each"] if subject else []
    name = ", ".join([settings.get("data", "given by a program"), *size])
    facts = [
        ("Date", f"{date.today().isoformat()}, by unmean {version('unmean')}"),
        ("Messages" if logged else "Table", name),
    ]
    if subject and subject.sha256:
        facts.append(("SHA-256" if subject.of_file else "SHA-256 of its numbers", subject.sha256))
    return [*facts, ("Study", _study(settings, subject.sites if subject else 0, logged))]


def _study(settings: Settings, sites: int, logged: bool) -> str:
    ks = settings.get("k", ())
    count = "" if not ks else f"{ks[0]} " if len(ks) == 1 else f"{ks[0]} to {ks[-1]} "
    words = [
        f"People at {plural(sites, 'site') if sites else 'several sites'} are sorted into {count}"
        "clusters of similar people. Each site keeps its table, and step by step sends a server "
        "summaries of each cluster, such as totals."
    ]
    if settings.get("platform"):
        words.append(f"The software is {settings['platform']}.")
    if settings.get("restarts", 1) > 1:
        words.append(f"The sorting is tried from {settings['restarts']} random starts.")
    if settings.get("defence") and settings.get("command") == "audit":
        words.append("The plan has protection of its own, which the appendix names.")
    done = "took a record of such a run" if logged else "rehearsed that on this table"
    words.append(f"This audit {done}, and tried to work people's data back out of the messages.")
    return " ".join(words)


def _finding(result: ResultValues) -> list[str]:
    view = worst_view(result)
    if not result.leaks:
        return [_WITHOUT_A_LEAK[headline(result)]]
    who = _closed(view.observer.plainly or view.observer.who)
    whole = f" of the {result.n_records:,} people" if result.n_records else " people"
    exact, nearly = view.mean_counts
    learnt = [
        f"{what} {about(count)}{whole}"
        for what, count in (("the records of", exact), ("almost exact records of", nearly))
        if count
    ]
    if view.secrets and view.secrets.told:
        learnt.append(f"a private fact of {about(view.secrets.told)} people whom it knows")
    if view.secrets and (decided := view.secrets.took_part + view.secrets.absent):
        learnt.append(f"whether {_people(decided)} whom it knows took part")
    finding = [f"{_GIVES_AWAY}: {who} could work out {listed(learnt)}."]
    if view.repeats and view.repeats.leaking.trials > 1:
        rate = view.repeats.leaking
        finding.append(
            f"That is the average of {rate.trials} rehearsals; {rate.hits} of them gave someone "
            f"away."
        )
    if any(one.kind == "seed" for one in view.recovered):
        finding.append("Some records are sent as they are, for the sorting to start from.")
    if round(most := view.rows_at_risk) > round(exact + nearly) > 0:
        finding.append(f"The messages hold enough for {about(most)}, which the table counts.")
    if exact or nearly:
        finding.append(
            "A record has no name on it, but a few known facts can be enough to add one."
        )
    if not (view.complete and view.fits):
        finding.append("Not everything could be tested, so it may be more.")
    return finding


def _people(count: float) -> str:
    return f"{about(count)} {_noun(count)}"


def _noun(count: float) -> str:
    return "people" if round(count) > 1 else "person"


def _who(one: Reached) -> str:
    return one.plainly or one.who


def _closed(who: str) -> str:
    """For a verb to follow."""
    return f"{who}," if "," in who else who


def _could(one: Reached, verb: str) -> str:
    who = _closed(_who(one))
    what = listed(_counts(one, "the records of {}", "a private fact of {}"))
    return f"{who} could {verb} {what} {_noun(max(one.rows, one.people))}."


def _counts(one: Reached, records: str, facts: str) -> list[str]:
    counts = {records: one.rows, facts: one.people_to_name}
    return [
        wording.format(about(count) if one.is_whole else f"at least {max(1, int(count)):,}")
        for wording, count in counts.items()
        if count
    ]


def _under(defence: DefenceResult, observer: str) -> Cell:
    found = {one.name: one for one in defence.against}
    # A server that no longer sees each site's messages gets what their sum gives.
    one = found.get(observer) or next((o for o in found.values() if o.name == defence.view), None)
    if one is None or (observer not in found and observer != Clients.name):
        return Cell("does not apply", "unknown")
    return _cell(one, defence.is_noisy and defence.promise.holds)


def _cell(one: Reached, guaranteed: bool) -> Cell:
    if counts := _counts(one, "{}", "{}*"):
        return Cell("; ".join(counts), "leak")
    if not one.is_whole:
        return Cell("not tested", "unknown")
    return Cell("protected", "protected") if guaranteed else Cell("none seen", "unseen")


def _advice(comparison: ComparisonValues) -> str:
    if (one := comparison.featured) is None:
        return "None of the protections tried can be recommended, since none promises anything."
    name, meaning = one.plainly
    named = f"“{name}”" + (f" ({meaning})" if meaning else "")
    advice = f"Use {named}. The appendix holds the lines that apply it."
    if not comparison.has_recommendation:
        advice = (
            f"None of the protections tried is good enough. The nearest is {named}, but it "
            f"{_faults(comparison, one)}."
        )
    if comparison.needs_restarts:
        advice += (
            " With it, try several random starts and keep the best: a single one often ends in "
            "other clusters."
        )
    base, *others = comparison.defences
    tighter = [o for o in others if len(o.against) == len(base.against) and not o.unstopped]
    if one.unstopped and tighter:  # the table shows them, so a reader will ask
        best = min(tighter, key=lambda other: (len(comparison.faults(other)), other.cost_rise))
        faults = _faults(comparison, best)
        advice += f" No one was seen to get past “{best.plainly[0]}”, but it {faults}."
    return advice


def _faults(comparison: ComparisonValues, one: DefenceResult) -> str:
    return ", and ".join(fault.plainly for fault in comparison.faults(one))


def _unstopped(defence: DefenceResult) -> list[str]:
    lines = []
    for one in defence.against:
        if one.rows or one.people:
            line = _could(one, "still learn")
            lines.append(line[0].upper() + line[1:])
        elif not one.is_whole:
            lines.append(f"It was not tested to the end against {_who(one)}.")
    further = {
        "The averages of small bundles of people still come out.": defence.group_means,
        "Close likenesses of some people still come out.": defence.copies_leak,
        "Where all in a bundle share an uncommon fact, it shows to whoever knows who is in the "
        f"bundle. That is so for {_people(defence.shared_values or 0)}.": defence.shared_values,
        f"{plural(defence.dominant_rows, 'very unusual record')} can still be seen "
        f"roughly.": defence.dominant_rows,
    }
    lines += [line for line, applies in further.items() if applies]
    return lines or [
        "Nothing got past it in this audit. It does not guard the sites' own files, nor hide what "
        "is true of people in general."
    ]


def _costs(effect: Effect) -> list[list[str]]:
    def tally(ks: Sequence[int]) -> str:
        counts = Counter(sorted(ks)).most_common()
        return ", ".join(f"{k} in {plural(runs, 'run')}" for k, runs in counts)

    rows = [
        ["", "With the protection", "Without it, from another random start"],
        [
            f"People who land in another of the {effect.k} clusters",
            f"{effect.moved:.0%}",
            f"{effect.moved_by_seed:.0%}",
        ],
    ]
    if len(effect.tried) > 1:
        span = (
            f"The number of clusters, from {effect.tried[0]} to {effect.tried[-1]}, that fits best"
        )
        rows.append([span, tally(effect.chosen), tally(effect.chosen_undefended)])
    return rows


def _profiles(profiles: Profiles) -> list[list[str]]:
    """A cell holds three values: without, with, and from another start."""
    largest = np.argsort(-profiles.sizes[0], kind="stable")[:_MOST_CLUSTERS]

    def cell(values: Sequence[float], is_share: bool) -> str:
        return " / ".join(
            "-" if np.isnan(one) else f"{one:.0%}" if is_share else short(one, 3) for one in values
        )

    sizes = [
        " / ".join(
            f"{n:,}" if n >= FEWEST_SHOWN else f"<{FEWEST_SHOWN}" for n in profiles.sizes[:, j]
        )
        for j in largest
    ]
    return [
        ["", *(f"Cluster {number}" for number in range(1, len(largest) + 1))],
        ["people", *sizes],
        *(
            [
                name.replace("=", ": "),
                *(cell(profiles.means[:, j, place].tolist(), is_share) for j in largest),
            ]
            for place, (name, is_share) in enumerate(
                zip(profiles.features, profiles.yes_no, strict=True)
            )
        ),
    ]
