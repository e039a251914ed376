"""`audit`: simulate, attack the transcript, score against the data."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from unmean.attacks import METHODS, TIME_LIMIT
from unmean.data import Data, Table, TableOptions, load_table
from unmean.errors import one_of, positive_number, whole_number
from unmean.federation import guarantees
from unmean.federation.lloyd import run_study
from unmean.federation.settings import ClusterCounts, Settings
from unmean.federation.study import Study, prepare
from unmean.federation.views import check_view
from unmean.report.comparison import Comparison
from unmean.report.exhibits import Backdrop, Elaboration, sample_of
from unmean.report.results import Outlook, Result, ViewResult
from unmean.report.verdict import worst_view
from unmean.scoring.ceiling import Ceilings
from unmean.scoring.matching import Matcher
from unmean.tasks import Progress, Workers, one_blas_thread
from unmean.workflows import assumptions, growth
from unmean.workflows.defending import defend, privacy_obstacle
from unmean.workflows.options import Options, as_recorded, only, settings_from, source_name
from unmean.workflows.repeating import MAX_REPEATS, SMALL_ROWS, ViewTally, is_small, repeats_for
from unmean.workflows.trial import Outcome, Trial

DEFAULT_VIEWS = ("clients", "totals", "means")
_SMALL_REPEATS = 20
_OUTLOOK_RESTARTS, _OUTLOOK_K = 10, 10
_REPORTED_DEFENCES = ("min-size:5", "dp:1,radius", "group:3", "group:5")
_REPORT_REPEATS = 5


def audit(
    data: Data,
    k: ClusterCounts,
    *,
    view: str | None = None,
    last: int | None = None,
    repeats: int | None = None,
    method: str = "auto",
    time_limit: float = TIME_LIMIT,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Result:
    """Which rows of `data` federated k-means would give away, and to whom.

    >>> audit("iris", k=3, repeats=2).leaks
    True
    """
    view, method = check_view(view, last), one_of("--method", method, METHODS)
    positive_number("--time-limit", time_limit)
    workers, settings = Workers(jobs, progress, scheduler), settings_from(k, options)
    reading: TableOptions = only(options, TableOptions)  # type: ignore[assignment]
    views = DEFAULT_VIEWS if view is None else (view,)
    recorded = {"command": "audit", "data": source_name(data), **asdict(settings), **reading}
    recorded |= {"view": view, "last": last, "method": method}
    notices: list[str] = []
    if scheduler is not None:
        from unmean.federation.partitions import is_parquet
        from unmean.workflows.distributed import PartitionedTrial, needs_whole_table

        if is_parquet(data) and needs_whole_table(settings, reading, view):
            notices.append("These options need the whole table, so it was loaded here.")
        elif is_parquet(data):
            seeds = range(
                settings.seed,
                settings.seed
                + whole_number("--repeats", 1 if repeats is None else repeats, 1, MAX_REPEATS),
            )
            with workers.cluster() as cluster:
                spread = PartitionedTrial(
                    cluster, Path(data), settings, reading, views, last, method, time_limit
                )
                observed, said = _gathered(
                    workers.counted("Auditing", map(spread, seeds), len(seeds))
                )
            return Result(
                observed,
                spread.features,
                spread.n_records,
                assumptions=_assumptions(
                    spread.study, len(spread.parties), settings, len(seeds), last
                ),
                notices=(*spread.notices, *said),
                settings=as_recorded(recorded | {"repeats": len(seeds)}),
            )

    table = load_table(data, **reading)
    repeats = repeats_for(table, repeats, _SMALL_REPEATS)
    with one_blas_thread():
        study = prepare(table, settings)
        trial = Trial(
            study,
            settings,
            Matcher(table),
            views,
            last,
            method,
            time_limit,
            settings.defences.blurs,
        )
        observed, said = _gathered(
            workers.map("Auditing", trial, range(settings.seed, settings.seed + repeats))
        )
        plain_study = len(settings.k) == settings.restarts == 1 and is_small(table)
        result = Result(
            views=observed,
            features=table.features,
            n_records=len(table.values),
            chance_match=trial.matcher.chance,
            assumptions=_assumptions(study, len(study.sites), settings, repeats, last),
            notices=(*notices, *table.notices, *study.notices, *said),
            settings=as_recorded(recorded | {"repeats": repeats}),
        )
        if plain_study:
            result = replace(result, outlook=_outlook(trial, worst_view(result).view))
    elaborate = partial(_elaboration, trial, worst_view(result), jobs)
    return replace(result, backdrop=Backdrop(sample_of(table.values), table.image_shape, elaborate))


def _gathered(outcomes: Iterable[Outcome]) -> tuple[tuple[ViewResult, ...], Sequence[str]]:
    tallies: dict[str, ViewTally] = {}
    emptied = []
    for outcome in outcomes:
        emptied.append(outcome.emptied)
        for one in outcome.views:
            tallies.setdefault(one.view, ViewTally()).add(one)
    notice = (
        f"A cluster was empty, and kept its centroid, in {sum(emptied)} of {len(emptied)} "
        "repeat(s)."
    )
    return tuple(tally.result() for tally in tallies.values()), [notice] * any(emptied)


def _assumptions(
    study: Study, clients: int, settings: Settings, repeats: int, last: int | None
) -> tuple[str, ...]:
    return (
        *assumptions.of_study(clients, settings, repeats, last),
        *guarantees.statements(settings),
        *assumptions.of_observer(
            study.header, from_data=settings.range is None or settings.step is None
        ),
        assumptions.TERMS,
    )


def _elaboration(trial: Trial, shown: ViewResult, jobs: int | None) -> Elaboration:
    settings, table = replace(trial.settings, seed=shown.seed or 0), trial.matcher.table
    restarts = (
        _OUTLOOK_RESTARTS
        if len(settings.k) == settings.restarts == 1 and is_small(table)
        else settings.restarts
    )
    count = partial(
        growth.recovered_rows,
        matcher=trial.matcher,
        method=trial.method,
        time_limit=trial.time_limit,
    )
    with one_blas_thread():
        own, more = (
            trial.seen(run_study(trial.study, one).transcript(shown.view == "labels"), shown.view)
            for one in (settings, replace(settings, restarts=restarts))
        )
        elaboration = Elaboration(growth.by_rounds(own, count), growth.by_runs(more, count))
    return replace(elaboration, comparison=_short_comparison(table, settings, shown.view, jobs))


def _short_comparison(table: Table, settings: Settings, view: str, jobs: int | None) -> Comparison:
    notices: tuple[str, ...] = ()
    if len(table.values) > SMALL_ROWS:
        kept = np.sort(np.random.default_rng(0).permutation(len(table.values))[:SMALL_ROWS])
        table = Table(
            table.values[kept],
            table.features,
            parties=None if table.parties is None else table.parties[kept],
        )
        notices = (f"Compared on a random {SMALL_ROWS:,} rows; `unmean defend` uses all.",)
    repeats = _REPORT_REPEATS if is_small(table) else 1
    clients = min(settings.clients or 0, len(table.values)) or None
    obstacle = privacy_obstacle(table, settings, repeats)
    specs = [spec for spec in _REPORTED_DEFENCES if not (obstacle and spec.startswith("dp"))]
    options: dict[str, Any] = asdict(settings) | {"defence": specs, "clients": clients}
    return defend(replace(table, notices=notices), view=view, repeats=repeats, jobs=jobs, **options)


def _outlook(trial: Trial, view: str) -> Outlook | None:
    values = trial.matcher.table.values
    most = min(_OUTLOOK_K, len(np.unique(values, axis=0)))
    if most < 3 or trial.settings.defences.privacy:
        return None
    with_restarts, with_sweep = (
        len(Ceilings(run_study(trial.study, settings), values, trial.last).of(view).rows)
        for settings in (
            replace(trial.settings, restarts=_OUTLOOK_RESTARTS),
            replace(trial.settings, k=tuple(range(2, most + 1))),
        )
    )
    return Outlook(view, with_restarts, with_sweep, f"2..{most}")
