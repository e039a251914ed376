"""`defend`: every defence side by side, leak against clustering quality."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from typing import Unpack

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.attacks import TIME_LIMIT
from unmean.data import Data, Table, TableOptions
from unmean.errors import InputError, positive_number
from unmean.federation import guarantees, privacy
from unmean.federation.client import Client
from unmean.federation.lloyd import Simulation
from unmean.federation.settings import ClusterCounts, Settings
from unmean.federation.study import Study, deal, prepare
from unmean.federation.views import OBSERVERS, check_view
from unmean.report.comparison import Comparison, DefenceResult
from unmean.report.results import ViewResult
from unmean.scoring.matching import Matcher
from unmean.scoring.nearness import pooled
from unmean.scoring.rates import Rate
from unmean.tasks import Progress, Workers
from unmean.workflows import assumptions
from unmean.workflows.options import Options, as_recorded, only, source_name, table_and_settings
from unmean.workflows.repeating import repeats_for
from unmean.workflows.trial import Trial

_SMALL_REPEATS = 10
_WITHOUT_GUARANTEE = ("min-size:5", "min-size:10", "round:2", "round:0", "final-only")
_PRIVATE = ("dp:1", "dp:10", "dp:1,radius", "dp:10,radius")
_GROUPED = ("group:3", "group:5", "group:10")
_MOST_NOISE_DRAWS = 1_000_000  # a defence, over all repeats: about half a minute
_COLUMNS = (
    "Counts are means a repeat. Near copies: rows with a reconstruction within 2/3 of the distance "
    "to their nearest neighbour, when half the rows take part and half are the control; ! marks "
    "more than luck. Shared values: rows whose rare value in a yes/no or sensitive column is "
    "determined. Cost: the rise in k-means cost. ARI: agreement with the undefended clustering."
)

Clustering = list[tuple[float, Ints]]  # for each k, the best run's cost and labels


def defend(
    data: Data,
    k: ClusterCounts,
    *,
    view: str = "clients",
    repeats: int | None = None,
    time_limit: float = TIME_LIMIT,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Comparison:
    """Compare defences against one observer. `defence` replaces the usual list: each entry is
    tried alone, and `+` combines several in one entry."""
    from sklearn.metrics import adjusted_rand_score  # slow to import

    observer = check_view(view, None) or "clients"
    positive_number("--time-limit", time_limit)
    workers, asked = Workers(jobs, progress, scheduler), options.pop("defence", None)
    table, settings = table_and_settings(data, k, options)
    repeats = repeats_for(table, repeats, _SMALL_REPEATS)
    study = prepare(table, settings)
    specs, notices = (
        ([asked] if isinstance(asked, str) else list(asked), [])
        if asked
        else _usual(table, settings, repeats)
    )
    matcher = Matcher(table)
    trials = {
        name: Trial(prepared, chosen, matcher, (seen,), time_limit=time_limit, with_control=True)
        for name, prepared, chosen, seen in _candidates(
            specs, table, study, settings, observer, notices
        )
    }
    seeds = range(settings.seed, settings.seed + repeats)
    tasks = [_Task(trial, seed) for trial in trials.values() for seed in seeds]
    outcomes = list(workers.map("Comparing defences", _Task.run, tasks))
    results = []
    for index, (name, trial) in enumerate(trials.items()):
        views, clusterings = zip(*outcomes[index * repeats : (index + 1) * repeats], strict=True)
        pairs = [
            pair
            for own, (_, base) in zip(clusterings, outcomes, strict=False)
            for pair in zip(own, base, strict=True)
        ]
        costs = (
            np.array([[own[0], base[0]] for own, base in pairs])
            .reshape(repeats, -1, 2)
            .mean(axis=0)
        )
        rise = np.mean([own / base - 1 if base else 0 for own, base in costs])
        agreement = np.mean([adjusted_rand_score(own[1], base[1]) for own, base in pairs])
        results.append(_summary(name, trial, views, float(rise), float(agreement)))
        notices += [
            said
            for said in guarantees.statements(trial.settings)[1:]
            if trial.settings.defences.privacy
        ]
    stated = [
        *assumptions.of_study(len(study.sites), settings, repeats, None),
        f"The observer is {OBSERVERS[observer]}, and knows the defence.",
        _COLUMNS,
    ]
    used = (
        {"command": "defend", "data": source_name(data)}
        | asdict(settings)
        | only(options, TableOptions)
        | {"view": observer, "repeats": repeats, "defence": asked}
    )
    sensitive = (
        tuple(table.features[column] for column in study.harmless) if settings.sensitive else ()
    )
    return Comparison(
        tuple(results),
        len(table.values),
        sensitive,
        tuple(stated),
        tuple(dict.fromkeys([*table.notices, *notices])),
        as_recorded(used),
    )


def privacy_obstacle(table: Table, settings: Settings, repeats: int) -> str:
    """Why differential privacy is not compared unasked; empty if it is."""
    draws = 2 * repeats * privacy.ROUNDS * settings.restarts * sum(settings.k)
    draws *= len(deal(table, settings.clients)) * len(table.features)
    if not find_spec("opendp"):
        return "in a clone of unmean, run pip install '.[dp]'"
    return "it is slow on so wide a study; add --defence dp:1" * (draws > _MOST_NOISE_DRAWS)


def _usual(table: Table, settings: Settings, repeats: int) -> tuple[list[str], list[str]]:
    if obstacle := privacy_obstacle(table, settings, repeats):
        return [*_WITHOUT_GUARANTEE, *_GROUPED], [f"Differential privacy was left out: {obstacle}."]
    return [*_WITHOUT_GUARANTEE, *_PRIVATE, *_GROUPED], []


def _candidates(
    specs: Sequence[str],
    table: Table,
    study: Study,
    settings: Settings,
    observer: str,
    notices: list[str],
) -> list[tuple[str, Study, Settings, str]]:
    candidates = [("none", study, settings, observer)]
    if observer == "clients":
        candidates.append(("secure aggregation", study, settings, "totals"))
    for spec in specs:
        plain = replace(settings, defence=spec, sensitive=None)
        name = "+".join(plain.defences.spelled)
        variants = {name: plain}
        if settings.sensitive and plain.defences.group_size:
            variants[f"{name}, diverse"] = replace(settings, defence=spec)
        for label, chosen in variants.items():
            try:
                prepared = replace(prepare(table, chosen), harmless=study.harmless)
            except InputError as error:
                notices.append(f"{label} was left out. {error}")
                continue
            notices += [f"{label}: {notice}" for notice in prepared.notices]
            candidates.append((label, prepared, chosen, observer))
    return candidates


@dataclass(frozen=True, eq=False)
class _Task:
    trial: Trial
    seed: int

    def run(self) -> tuple[ViewResult, Clustering]:
        outcome = self.trial(self.seed, keep=True)
        assert outcome.simulation
        sent = self.trial.study.header.to_sent_units(self.trial.matcher.table.values)
        return outcome.views[0], clustering(outcome.simulation, sent)


def clustering(simulation: Simulation, rows: Floats) -> Clustering:
    """Judged on the true rows, whatever the clients clustered."""
    best: dict[int, tuple[float, Ints]] = {}
    for run in simulation.runs:
        client = Client(rows, None, len(run.centroids))
        client.step(run.centroids)
        cost = float(((rows - run.centroids[client.labels]) ** 2).sum())
        if cost < best.get(len(run.centroids), (np.inf,))[0]:
            best[len(run.centroids)] = cost, client.labels
    return list(best.values())


def _summary(
    name: str, trial: Trial, views: Sequence[ViewResult], rise: float, agreement: float
) -> DefenceResult:
    def mean(values: Sequence[int | None]) -> float:
        return float(np.mean([value or 0 for value in values]))

    return DefenceResult(
        defence=name,
        view=trial.views[0],
        recovered=mean([len(view.recovered) for view in views]),
        ceiling=mean([view.ceiling for view in views]),
        leaking=Rate(sum(bool(view.recovered) for view in views), len(views)),
        group_means=mean([view.exposed_groups for view in views]),
        near_copies=pooled([view.near_copies for view in views if view.near_copies]),
        shared_values=mean([view.shared_values for view in views])
        if trial.study.harmless
        else None,
        cost_rise=rise,
        agreement=agreement,
        guarantee=guarantees.guarantee(trial.settings, trial.views[0]),
    )
