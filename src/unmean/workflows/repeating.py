"""One observer's results, gathered over the repeats of an audit."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unmean.data import Table
from unmean.federation.simulation import Federation
from unmean.notices import Notice
from unmean.results.audit import Repeats, ViewResult
from unmean.scoring.nearness import NearCopies, pooled
from unmean.scoring.rates import Rate
from unmean.scoring.secrets import Secrets, mean_of
from unmean.workflows.trial import Outcome

SMALL_ROWS, _SMALL_CELLS = 2000, 200_000
_WORK_OF_A_REPEAT = 750  # where all are run: about that of 700 rows at k=10


def is_small(table: Table) -> bool:
    return len(table.values) <= SMALL_ROWS and table.values.size <= _SMALL_CELLS


def repeats_for(federation: Federation, table: Table, repeats: int | None, most: int) -> int:
    """By the work, as far as it can be told beforehand: the clock would make results vary."""
    if repeats or not is_small(table):
        return repeats or 1
    study = federation.study
    rounds = min(study.options.max_rounds, 1.2 * len(table.values) ** 0.4)
    sums = rounds * study.n_runs * np.mean(study.options.k)
    work = sums**1.3 * federation.protocol.effort
    return int(np.clip(most * _WORK_OF_A_REPEAT / work, 1, most))


def gathered(outcomes: Iterable[Outcome | None]) -> tuple[tuple[ViewResult, ...], list[Notice]]:
    """None stands for a repeat that the deadline left out."""
    views: dict[str, _Gathering] = {}
    emptied, left_out = [], 0
    for outcome in outcomes:
        if outcome is None:
            left_out += 1
            continue
        emptied.append(outcome.emptied)
        for view in outcome.views:
            views.setdefault(view.view, _Gathering()).add(view)
    notices = []
    if any(emptied):
        notices.append(
            Notice(
                f"A cluster was empty, and kept its centroid, in {sum(emptied)} of "
                f"{len(emptied)} repeat(s)."
            )
        )
    results = tuple(view.result() for view in views.values())
    if left_out:
        notices.append(Notice(f"--deadline left out {left_out:,} repeat(s)."))
        results = tuple(replace(view, complete=False) for view in results)
    return results, notices


class _Figures(NamedTuple):
    leaked: float
    recovered: float
    seeds: float
    ceiling: float
    tar: float
    tar_offered: float
    wrong: float


class _Gathering:
    """One view's results over the repeats. Keeps the findings of the first repeat that leaks."""

    def __init__(self) -> None:
        self._shown: ViewResult | None = None
        self._figures: list[_Figures] = []
        self._rows: Counter[int] = Counter()
        self._notes: dict[str, None] = {}
        self._copies: list[NearCopies] = []
        self._secrets: list[Secrets] = []
        self._leaking, self._whole = 0, True
        self._fits, self._complete, self._timed_out = True, True, False

    def add(self, view: ViewResult) -> None:
        def interest(one: ViewResult) -> tuple[bool, ...]:
            return (
                bool(one.recovered),
                one.leaks,
                not one.leaks and one.gives_a_rare_value,
                not one.leaks and bool(one.ceiling or one.approximate or one.offers_rows),
            )

        if self._shown is None or interest(view) > interest(self._shown):
            self._shown = view
        recovered, leaked = view.recovered, view.leaked
        self._figures.append(
            _Figures(
                leaked=len(leaked),
                recovered=len(recovered),
                seeds=sum(finding.kind == "seed" for finding in recovered),
                ceiling=view.ceiling or 0,
                tar=view.tar or 0,
                tar_offered=view.tar_offered or 0,
                wrong=view.wrong,
            )
        )
        self._rows.update({finding.row for finding in leaked if finding.row is not None})
        self._secrets += [view.secrets] if view.secrets else []
        self._leaking += view.leaks
        self._timed_out |= view.timed_out
        self._notes |= dict.fromkeys(view.notes)
        self._copies += [view.near_copies] if view.near_copies else []
        self._fits &= view.fits
        self._whole &= view.ceiling_is_whole
        self._complete &= view.complete

    def result(self) -> ViewResult:
        assert self._shown is not None
        figures, trials = np.array(self._figures), len(self._figures)
        mean = _Figures(*figures.mean(axis=0).tolist())
        some = _Figures(*(figures > 0).sum(axis=0).tolist())
        repeats = Repeats(
            leaking=Rate(self._leaking, trials),
            exactly=int(some.recovered),
            exposing=Rate(int(some.ceiling), trials),
            mean_recovered=mean.recovered,
            mean_seeds=mean.seeds,
            mean_approximate=mean.leaked - mean.recovered,
            mean_ceiling=mean.ceiling,
            mean_tar=mean.tar,
            mean_tar_offered=mean.tar_offered,
            wrong=round(mean.wrong * trials),
            row_rates={row: Rate(hits, trials) for row, hits in sorted(self._rows.items())},
        )
        return replace(
            self._shown,
            repeats=repeats,
            near_copies=pooled(self._copies),
            secrets=mean_of(self._secrets),
            notes=tuple(self._notes),
            fits=self._fits,
            ceiling_is_whole=self._whole,
            complete=self._complete,
            timed_out=self._timed_out,
        )
