"""What a defence does to the clusters, and the strongest setting of it that keeps them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from unmean import clock
from unmean.data import Table
from unmean.defences import Defence
from unmean.errors import InputError
from unmean.federation.simulation import Federation
from unmean.notices import Notice
from unmean.options import StudyOptions
from unmean.results.comparison import AFFORDABLE
from unmean.scoring.clustering import Clustering, clustering, cost_rise
from unmean.scoring.effect import Effect, best_ks, between_seeds, commonest, profiles
from unmean.tasks import Workers
from unmean.workflows.opening import federation_of
from unmean.workflows.repeating import is_small

_GOOD_STARTS = 20
_NEARBY_K = 2


@dataclass(frozen=True, eq=False)
class Rung:
    defence: Defence
    searched: dict[str, list[Clustering]]  # for each rung that was tried
    affordable: bool
    sentence: Notice


def from_many_starts(table: Table, federation: Federation) -> Clustering:
    restarts = _GOOD_STARTS if is_small(table) else _GOOD_STARTS // 5
    restarts = max(2, restarts // len(federation.study.options.k) ** 0.5)
    return clustering(federation.simulate(init="k-means++", restarts=int(restarts)), table)


def in_its_own_scaling(table: Table, federation: Federation) -> Clustering:
    """The best undefended clustering of the features as a defence has scaled them."""
    study, undefended = federation.study, federation.undefended
    sites = tuple(
        replace(site, points=study.header.to_sent_units(table.values[site.members]))
        for site in undefended.sites
    )
    return from_many_starts(table, Federation.of(replace(study, sites=sites), federation.protocol))


def strongest_affordable(
    kind: type[Defence], table: Table, options: StudyOptions, runs: int, workers: Workers
) -> Rung | None:
    """By bisection of its ladder. If no rung is affordable, the weakest; out of time, none."""
    rungs: dict[int, Rung] = {}
    searched: dict[str, list[Clustering]] = {}
    low, high, good = 0, len(kind.ladder), None
    while low < high and not (rungs and clock.is_late()):
        middle = (low + high) // 2
        defence = kind(kind.ladder[middle])
        federation = federation_of(table, replace(options, defence=str(defence)))
        good = good or in_its_own_scaling(table, federation)
        seeds = range(options.seed, options.seed + runs)
        ran = list(workers.map(f"Trying {defence}", partial(_run, table, federation), seeds))
        searched[str(defence)], rise = ran, cost_rise(ran, good)
        sentence = defence.on_ladder(federation.study, rise, rise <= AFFORDABLE)
        rungs[middle] = Rung(defence, searched, rise <= AFFORDABLE, sentence)
        low, high = (low, middle) if rise <= AFFORDABLE else (middle + 1, high)
    return None if clock.is_late() else rungs[min(low, len(kind.ladder) - 1)]


def effect_of(
    label: str, defended: Federation, plain: Federation, table: Table, runs: int
) -> Effect | None:
    """Over seeds, each run as the study would run. None if the deadline cuts it short."""
    options, rows = plain.study.options, plain.study.header.to_sent_units(table.values)
    seeds, own = range(options.seed, options.seed + runs), options.k
    distinct = len(np.unique(table.values[: 100 * own[-1]], axis=0))
    nearby = range(max(2, own[0] - _NEARBY_K), min(own[0] + _NEARBY_K, distinct - 1) + 1)
    tried = own if len(own) > 1 else tuple(sorted({*nearby, *own}))

    def ran(federation: Federation, ks: tuple[int, ...]) -> list[Clustering]:
        clock.now_doing("measuring what changes in the clusters")
        return [clustering(federation.simulate(seed=seed, k=ks), table) for seed in seeds]

    if clock.is_late():
        return None
    as_run = [ran(one, own) for one in (plain, defended)]
    try:
        sweeps = as_run if tried == own else [ran(one, tried) for one in (plain, defended)]
    except InputError:  # too few rows, or groups, for more clusters
        sweeps, tried = as_run, own
    if clock.is_late():
        return None
    before, after = (best_ks(some, rows) for some in sweeps)
    k = commonest(before) if len(own) > 1 else own[0]
    without, with_it = ([one[k].labels for one in some] for some in as_run)
    best_first = [one[k].labels for one in sorted(as_run[0], key=lambda one: one[k].cost)]
    return Effect(
        defence=label,
        k=k,
        moved=between_seeds(with_it, without, k),
        moved_by_seed=between_seeds(without, without, k),
        tried=tried,
        chosen=after,
        chosen_undefended=before,
        profiles=profiles(table.values, table.features, best_first, with_it, k),
    )


def _run(table: Table, federation: Federation, seed: int) -> Clustering:
    return clustering(federation.simulate(seed=seed), table)
