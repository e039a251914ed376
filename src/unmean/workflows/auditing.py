"""`audit`: simulate, attack the transcript, score against the data."""

from collections import Counter
from dataclasses import asdict, replace
from typing import Unpack

import numpy as np

from unmean.attacks import METHODS, TIME_LIMIT
from unmean.data import Data, Table, TableOptions
from unmean.errors import one_of, positive_number, whole_number
from unmean.federation import guarantees
from unmean.federation.lloyd import run_study
from unmean.federation.settings import ClusterCounts
from unmean.federation.study import prepare
from unmean.federation.views import check_view
from unmean.report.results import Outlook, Repeats, Result, ViewResult
from unmean.scoring.ceiling import Ceilings
from unmean.scoring.matching import Matcher
from unmean.scoring.nearness import NearCopies, pooled
from unmean.scoring.rates import Rate
from unmean.tasks import Progress, Workers
from unmean.workflows import assumptions
from unmean.workflows.options import Options, as_recorded, only, table_and_settings
from unmean.workflows.trial import Trial

DEFAULT_VIEWS = ("clients", "totals", "means")
MAX_REPEATS = 100_000
_SMALL_REPEATS = 20
_SMALL_ROWS, _SMALL_CELLS = 2000, 200_000
_OUTLOOK_RESTARTS, _OUTLOOK_K = 10, 10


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
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Result:
    """Which rows of `data` federated k-means would give away, and to whom.

    >>> audit("iris", k=3, repeats=2).leaks
    True
    """
    view, method = check_view(view, last), one_of("--method", method, METHODS)
    positive_number("--time-limit", time_limit)
    workers = Workers(jobs, progress)
    table, settings = table_and_settings(data, k, options)
    repeats = repeats_for(table, repeats, _SMALL_REPEATS)
    views = DEFAULT_VIEWS if view is None else (view,)
    study = prepare(table, settings)
    trial = Trial(
        study, settings, Matcher(table), views, last, method, time_limit, settings.defences.blurs
    )

    tallies = [_Tally() for _ in views]
    emptied = 0
    for outcome in workers.map("Auditing", trial, range(settings.seed, settings.seed + repeats)):
        emptied += outcome.emptied
        for tally, one in zip(tallies, outcome.views, strict=True):
            tally.add(one)
    notices = [*table.notices, *study.notices]
    if emptied:
        notices.append(
            f"A cluster was empty, and kept its centroid, in {emptied} of {repeats} repeat(s)."
        )
    from_data = settings.range is None or settings.step is None
    stated = assumptions.of_study(trial.study, settings, repeats, last)
    stated += guarantees.statements(settings)
    stated += [*assumptions.of_observer(trial.study.header, from_data), assumptions.TERMS]
    used = asdict(settings) | only(options, TableOptions)
    return Result(
        views=tuple(tally.result() for tally in tallies),
        features=table.features,
        n_records=len(table.values),
        chance_match=trial.matcher.chance,
        outlook=_outlook(trial)
        if len(settings.k) == settings.restarts == 1 and is_small(table)
        else None,
        assumptions=tuple(stated),
        notices=tuple(notices),
        settings=as_recorded(
            used | {"view": view, "last": last, "repeats": repeats, "method": method}
        ),
    )


def is_small(table: Table) -> bool:
    return len(table.values) <= _SMALL_ROWS and table.values.size <= _SMALL_CELLS


def repeats_for(table: Table, repeats: int | None, if_small: int) -> int:
    if repeats is None:
        return if_small if is_small(table) else 1
    return whole_number("--repeats", repeats, 1, MAX_REPEATS)


class _Tally:
    """One view's results over the repeats. Keeps the findings of the first repeat that leaks."""

    def __init__(self) -> None:
        self._shown: ViewResult | None = None
        self._figures: list[list[int]] = []
        self._rows: Counter[int] = Counter()
        self._notes: dict[str, None] = {}
        self._copies: list[NearCopies] = []
        self._fits = self._complete = True

    def add(self, view: ViewResult) -> None:
        def interest(one: ViewResult) -> tuple[bool, bool]:
            return bool(one.recovered), bool(one.recovered or one.ceiling)

        if self._shown is None or interest(view) > interest(self._shown):
            self._shown = view
        recovered = view.recovered
        seeds = sum(finding.kind == "seed" for finding in recovered)
        self._figures.append(
            [
                len(recovered),
                seeds,
                view.ceiling or 0,
                view.tar or 0,
                view.tar_offered or 0,
                view.wrong,
            ]
        )
        self._rows.update(finding.row for finding in recovered if finding.row is not None)
        self._notes |= dict.fromkeys(view.notes)
        self._copies += [view.near_copies] if view.near_copies else []
        self._fits &= view.fits
        self._complete &= view.complete

    def result(self) -> ViewResult:
        assert self._shown is not None
        figures, trials = np.array(self._figures), len(self._figures)
        recovered, seeds, ceiling, tar, offered, _ = figures.mean(axis=0).tolist()
        leaking, _, exposing, *_ = (figures > 0).sum(axis=0).tolist()
        rates = {row: Rate(hits, trials) for row, hits in self._rows.items()}
        repeats = Repeats(
            Rate(leaking, trials), Rate(exposing, trials), recovered, seeds, ceiling, tar, offered,
            int(figures[:, -1].sum()), rates,
        )  # fmt: skip
        return replace(
            self._shown,
            repeats=repeats,
            near_copies=pooled(self._copies),
            notes=tuple(self._notes),
            fits=self._fits,
            complete=self._complete,
        )


def _outlook(trial: Trial) -> Outlook | None:
    values = trial.matcher.table.values
    most = min(_OUTLOOK_K, len(np.unique(values, axis=0)))
    if most < 3 or trial.settings.defences.privacy:
        return None
    view = "totals" if "totals" in trial.views else trial.views[0]
    with_restarts, with_sweep = (
        len(Ceilings(run_study(trial.study, settings), values, trial.last).of(view).rows)
        for settings in (
            replace(trial.settings, restarts=_OUTLOOK_RESTARTS),
            replace(trial.settings, k=tuple(range(2, most + 1))),
        )
    )
    return Outlook(view, with_restarts, with_sweep, f"2..{most}")
