"""The further studies behind an audit: its outlook, and what its report adds."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial

import numpy as np

from unmean import clock
from unmean.data import Data, Table
from unmean.notices import Notice
from unmean.observers import Observer, everyone
from unmean.options import AuditOptions, DefendOptions, StudyOptions, TableOptions
from unmean.report.outputs import Result
from unmean.results.audit import Outlook, ViewResult
from unmean.results.comparison import ComparisonValues, Reached
from unmean.results.exhibits import Backdrop, Elaboration, sample_of
from unmean.results.subject import of_table
from unmean.results.verdict import worst_view
from unmean.scoring.truth import LocalTruth
from unmean.tasks import one_blas_thread
from unmean.workflows import growth
from unmean.workflows.defending import compare
from unmean.workflows.informing import all_but_one
from unmean.workflows.repeating import SMALL_ROWS, is_small
from unmean.workflows.surveying import as_reached, surveyed
from unmean.workflows.trial import Trial

_OUTLOOK_RESTARTS, _OUTLOOK_K = 10, 10
_REPORT_REPEATS = 5


class _Once:
    """A report and its redacted copy rest on the same further attacks. Unlike `functools.cache`,
    this can be sent to another process with its result."""

    def __init__(self, work: Callable[[], Elaboration]) -> None:
        self._work = work
        self._done: Elaboration | None = None

    def __call__(self) -> Elaboration:
        self._done = self._done or self._work()
        return self._done


def with_further_studies(result: Result, trial: Trial, data: Data, options: AuditOptions) -> Result:
    if not isinstance(trial.truth, LocalTruth):
        return result
    table, shown = trial.truth.table, worst_view(result)
    quick = trial.federation.protocol.effort == 1
    plain = trial.federation.study.n_runs == 1 and is_small(table) and quick
    restarts = _OUTLOOK_RESTARTS if plain and not shown.observer.steers else options.restarts
    elaborate = partial(_elaboration, trial, table, result.views, shown, restarts, data, options)
    return replace(
        result,
        outlook=_outlook(trial, table, shown.observer) if plain else None,
        backdrop=Backdrop(sample_of(table.values), table.image_shape, _Once(elaborate)),
    )


def _outlook(trial: Trial, table: Table, observer: Observer) -> Outlook | None:
    federation = trial.federation
    most = min(_OUTLOOK_K, len(np.unique(table.values, axis=0)))
    noisy = any(defence.adds_noise for defence in federation.defences)
    if most < 3 or observer.steers or noisy or clock.is_late():
        return None

    def ceiling(**changes: object) -> int:
        simulation = federation.simulate(observer, **changes)
        traces = trial.truth.traces(simulation)
        return len(simulation.protocol.exposure(traces, federation.confined(observer)).rows)

    sweep = f"2..{most}"
    with clock.within(trial.attack.time_limit):
        counts = ceiling(restarts=_OUTLOOK_RESTARTS), ceiling(k=sweep)
        return None if clock.is_late() else Outlook(observer.name, *counts, sweep)


def _elaboration(
    trial: Trial,
    table: Table,
    views: tuple[ViewResult, ...],
    shown: ViewResult,
    restarts: int,
    data: Data,
    options: AuditOptions,
) -> Elaboration:
    federation, seed = trial.federation, shown.seed or 0
    subject = of_table(data, table.values, len(federation.undefended.sites))
    audited = tuple(map(as_reached, views))
    # In the grid, known columns have a line of their own.
    reused = audited if len(table.values) <= SMALL_ROWS and not trial.known else ()
    as_compared = not (federation.defences or options.last)
    with one_blas_thread(), clock.within(options.deadline):
        if clock.is_late():
            return Elaboration([], [], subject, None, audited)
        with clock.within(share=0.8):
            settings = replace(options, seed=seed)
            undefended = reused if as_compared else ()
            comparison = _short_comparison(table, data, settings, shown.observer, undefended)
        planned = {one.name: one for one in comparison.defences[0].against}
        if not as_compared:
            planned = {one.name: one for one in _surveyed(trial, reused, settings)}
        planned |= {one.name: one for one in reused}
        return Elaboration(
            *_growth(trial, shown, restarts), subject, comparison, tuple(planned.values())
        )


def _surveyed(trial: Trial, have: tuple[Reached, ...], options: AuditOptions) -> list[Reached]:
    placed = trial.federation.placed(everyone(options))
    informed = trial.known or all_but_one(trial.federation.undefended)
    return list(surveyed(trial, placed, placed[0], informed, have, options.seed))


def _growth(trial: Trial, shown: ViewResult, restarts: int) -> tuple[growth.Curve, growth.Curve]:
    if clock.is_late():
        return [], []
    federation, observer, seed = trial.federation, shown.observer, shown.seed or 0
    count, whole = (
        growth.Counter(trial.attack, federation.knowledge, trial.truth),
        len(shown.leaked),
    )
    own = federation.simulate(observer, seed=seed).seen_by(observer)
    if restarts == federation.study.options.restarts:
        return growth.by_rounds(own, count, whole), growth.by_runs(own, count, whole)
    more = federation.simulate(observer, seed=seed, restarts=restarts).seen_by(observer)
    return growth.by_rounds(own, count, whole), growth.by_runs(more, count)


def _short_comparison(
    table: Table,
    data: Data,
    options: AuditOptions,
    observer: Observer,
    undefended: tuple[Reached, ...],
) -> ComparisonValues:
    table = replace(table, notices=())
    if len(table.values) > SMALL_ROWS:
        kept = np.sort(np.random.default_rng(0).permutation(len(table.values))[:SMALL_ROWS])
        table = Table(
            table.values[kept],
            table.features,
            parties=None if table.parties is None else table.parties[kept],
            scaling=table.scaling,
            encoded=table.encoded,
            imputed=table.imputed,
            releases=None if table.releases is None else table.releases[kept],
            notices=(
                Notice(f"Compared on a random {SMALL_ROWS:,} rows; `unmean defend` uses all."),
            ),
        )
    study = {
        entry.name: getattr(options, entry.name)
        for entry in (*fields(StudyOptions), *fields(TableOptions))
    }
    study |= {
        "defence": None,
        "clients": options.clients and min(options.clients, len(table.values)),
    }
    repeats = min(_REPORT_REPEATS, options.repeats or 1)
    short = DefendOptions(
        view=observer.name,
        colluding=observer.own or None,
        known_columns=options.known_columns,
        repeats=repeats,
        jobs=options.jobs,
        time_limit=options.time_limit,
        **study,
    )
    return compare(data, short, brief_on=table, undefended=undefended)
