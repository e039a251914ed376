"""`defend`: every defence side by side, leak against clustering quality."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from unmean import clock
from unmean.data import Data, Table
from unmean.defences import parse_defences
from unmean.errors import InputError
from unmean.notices import Notice, Private
from unmean.observers import is_everyone, observer_named
from unmean.observers.clients import Clients
from unmean.options import ClusterCounts, DefendOptions, takes
from unmean.report.outputs import Comparison
from unmean.results.comparison import DefenceResult, Reached
from unmean.results.settings import recorded
from unmean.results.subject import of_table
from unmean.scoring.clustering import Clustering, agreement, best_of, cost_rise
from unmean.scoring.nearness import pooled
from unmean.scoring.rates import Rate
from unmean.scoring.truth import LocalTruth
from unmean.tasks import Progress, Workers, bounded, one_blas_thread
from unmean.workflows import assumptions
from unmean.workflows.candidates import Bench, Candidate, Tried, candidates_for, usual_specs
from unmean.workflows.costing import (
    Rung,
    effect_of,
    strongest_affordable,
)
from unmean.workflows.informing import all_but_one, known_columns
from unmean.workflows.opening import federation_of, study_table
from unmean.workflows.recipes import recipe
from unmean.workflows.repeating import SMALL_ROWS, is_small, repeats_for
from unmean.workflows.surveying import STEERED_ROUNDS

_SMALL_REPEATS = 10
_LADDER_RUNS = 8
_EFFECT_RUNS = 3, 5  # fewest and most
_COLUMNS = Notice(
    "Counts are means a repeat. Near copies: rows with a reconstruction within 2/3 of the distance "
    "to their nearest neighbour, when half the rows take part and half are the control; ! marks "
    "more than luck. Shared values: rows whose rare value in a yes/no or sensitive column is "
    "determined. Cost: the rise in k-means cost over the best clustering found, each defence "
    "taken at its best of many starts, or under noise as it ran; one that scales the features "
    "itself is held against the best on that scaling. ARI: agreement with the study's own best."
)


@takes(DefendOptions)
def defend(
    data: Data, k: ClusterCounts, *, progress: Progress | None = None, **keywords: Any
) -> Comparison:
    """Compare defences against one observer. `defence` replaces the usual list: each entry is
    tried alone, and `+` combines several in one entry."""
    options = DefendOptions(k=k, **keywords)
    with bounded(options.deadline, progress) as tell:
        return compare(data, options, tell)


def compare(
    data: Data,
    options: DefendOptions,
    progress: Progress | None = None,
    brief_on: Table | None = None,
    undefended: tuple[Reached, ...] = (),
) -> Comparison:
    """`brief_on` is the table, or a sample of it, for a report's shorter comparison; and
    `undefended` what the report's audit has found already."""
    observer = Clients() if is_everyone(options) else observer_named(options)
    table, briefly = brief_on or study_table(data, options), brief_on is not None
    plain = federation_of(table, replace(options, defence=None))
    repeats = repeats_for(plain, table, options.repeats, _SMALL_REPEATS)
    seeds = range(options.seed, options.seed + repeats)
    (observer,) = plain.placed([observer], asked=True)
    known = known_columns(table.features, options)
    informed = known or all_but_one(plain.study)
    workers = Workers(options.jobs, progress, options.scheduler)

    asked = [options.defence] if isinstance(options.defence, str) else options.defence
    specs, notices = (list(asked), []) if asked else usual_specs(plain, repeats, briefly)
    with clock.within(share=0.25):
        rungs = [] if asked else _rungs(specs, table, options, briefly, workers)
    found = {str(rung.defence): rung for rung in rungs if rung.affordable}
    candidates, on_candidates = candidates_for(table, plain, observer, options, [*specs, *found])
    bench = Bench(
        truth=LocalTruth(table),
        options=options,
        seeds=seeds,
        known=known,
        informed=informed,
        undefended=undefended,
    )
    outcomes = zip(candidates, workers.map("Comparing defences", bench, candidates), strict=True)
    tried = {candidate: outcome for candidate, outcome in outcomes if outcome}
    notices += on_candidates
    if unsimulated := plain.protocol.unsimulated:
        notices.append(Notice(unsimulated))
    if late := [one.label for one in candidates if one not in tried]:
        notices.append(Notice(f"--deadline left out {', '.join(late)}."))
    judged, base = _judged(tried), tried[candidates[0]]
    good = judged[candidates[0]][0]
    # A rung's cost is that of the runs that placed it, or the table could belie the advice.
    searched = {name: runs for rung in rungs for name, runs in rung.searched.items()}
    as_read = replace(options, one_hot=list(table.encoded) or None)
    comparison = Comparison(
        defences=tuple(
            _summary(
                one,
                _with_the_others(one, outcome, base),
                searched.get(one.label, judged[one]),
                good,
                one.label in found,
                recipe(one.federation, data, as_read),
            )
            for one, outcome in tried.items()
        ),
        n_records=len(table.values),
        subject=of_table(data, table.values, len(plain.study.sites)),
        on_ladders=tuple(rung.sentence for rung in rungs),
        usual_agreement=agreement(base.clusterings, good),
        assumptions=(
            assumptions.of_study(plain, len(plain.study.sites), seeds, None),
            Notice(f"The observer is {observer.who}, and knows the defence."),
            *assumptions.of_releases(plain.study),
            *assumptions.of_known_columns(table.features, known),
            _COLUMNS,
            _observers_tried(table.features, informed),
        ),
        notices=tuple(dict.fromkeys([*table.notices, *notices])),
        settings=recorded(
            data, replace(options, view=options.view or observer.name, repeats=repeats)
        ),
    )
    if (featured := comparison.featured) is None:
        return comparison
    defended = next(one.federation for one in tried if one.label == featured.defence)
    runs = int(np.clip(repeats, *_EFFECT_RUNS))
    with one_blas_thread():
        return replace(comparison, effect=effect_of(featured.defence, defended, plain, table, runs))


def _observers_tried(features: tuple[str, ...], known: tuple[int, ...]) -> Notice:
    secret = [name for column, name in enumerate(features) if column not in known]
    return Notice(
        f"Each observer is tried in one run, on at most {SMALL_ROWS:,} rows, and the dishonest one "
        f"for {STEERED_ROUNDS} rounds unless it is the one compared; a 0 is no guarantee. "
        "Informed: a server that knows all but ",
        Private(", ".join(secret[:12])),
        " (--known-columns chooses); it counts people with a secret learnt. Releases: one that "
        "sees the study run again, with groups formed anew, after one more row has joined each "
        "site (--release-column chooses).",
    )


def _judged(tried: dict[Candidate, Tried]) -> dict[Candidate, list[Clustering]]:
    """The clusterings that each defence answers for. A poor local optimum is the start's fault, so
    that is its best of many starts; but under noise, where each start costs budget, it is every
    repeat as it came. Without a defence it is the best that anything reached."""
    judged = {
        one: [best_of([*outcome.clusterings, outcome.best])]
        if outcome.best
        else outcome.clusterings
        for one, outcome in tried.items()
    }
    best = best_of(one for owner, some in judged.items() if not owner.rescales for one in some)
    return {one: some if one.federation.defences else [best] for one, some in judged.items()}


def _with_the_others(candidate: Candidate, tried: Tried, base: Tried) -> Tried:
    """Behind secure aggregation, those that never saw one client's sums get what they did."""
    if candidate.server.by_party:
        return tried
    own = {one.name for one in tried.against} | {Clients.name}
    return replace(
        tried, against=(*(one for one in base.against if one.name not in own), *tried.against)
    )


def _rungs(
    specs: list[str], table: Table, options: DefendOptions, briefly: bool, workers: Workers
) -> list[Rung]:
    kinds = {type(defence): None for spec in specs for defence in parse_defences(spec)}
    runs = _LADDER_RUNS if is_small(table) and not briefly else _LADDER_RUNS // 2
    rungs = []
    for kind in kinds:
        with suppress(InputError):  # its candidate says why it cannot run
            if kind.ladder and (rung := strongest_affordable(kind, table, options, runs, workers)):
                rungs.append(rung)
    return rungs


def _summary(
    candidate: Candidate,
    tried: Tried,
    clusterings: Sequence[Clustering],
    good: Clustering,
    is_rung: bool,
    code: tuple[Notice, ...],
) -> DefenceResult:
    def mean(values: Sequence[int | None]) -> float:
        return float(np.mean([value or 0 for value in values]))

    federation, views = candidate.federation, tried.views
    study = federation.study
    return DefenceResult(
        defence=candidate.label,
        observer=candidate.observer,
        recovered=mean([len(view.recovered) for view in views]),
        approximate=mean([len(view.leaked) - len(view.recovered) for view in views]),
        dominant_rows=len(study.dominant_rows),
        ceiling=mean([view.ceiling for view in views]),
        leaking=Rate(sum(view.leaks for view in views), len(views)),
        group_means=mean([view.exposed_groups for view in views]),
        near_copies=pooled([view.near_copies for view in views if view.near_copies]),
        shared_values=mean([view.shared_values for view in views]) if study.harmless else None,
        cost_rise=cost_rise(clusterings, tried.cheapest or good),
        is_rung=is_rung,
        rescaled=candidate.rescales,
        agreement=agreement(clusterings, good),
        promise=federation.guarantee(candidate.observer),
        timed_out=tried.timed_out,
        inferred=mean([len({one.person for one in view.inferred}) for view in views]),
        against=tried.against,
        plainly=candidate.plainly,
        is_noisy=candidate.is_noisy,
        code=code,
    )
