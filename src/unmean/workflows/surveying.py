"""One run of a study against each observer that it may meet."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from unmean import clock
from unmean.errors import InputError
from unmean.federation.simulation import Federation
from unmean.observers import Observer
from unmean.results.audit import ViewResult
from unmean.results.comparison import Reached
from unmean.scoring.truth import LocalTruth
from unmean.workflows.repeating import SMALL_ROWS
from unmean.workflows.trial import Trial

STEERED_ROUNDS = 40  # enough to tell whether rows come out
_INFORMED_PLAINLY = "the server, if it already knows most facts about these people"
_RELEASES_PLAINLY = "the server, if the study is run again after new people join"


def surveyed(
    trial: Trial,
    observers: Sequence[Observer],
    server: Observer,
    informed: tuple[int, ...],
    have: Sequence[Reached],
    seed: int,
) -> tuple[Reached, ...]:
    """Those observers, unless we `have` them, and then the server in better places. These get at
    least what the plain one does, whatever the luck of their own runs."""
    found = {one.name: one for one in have}
    fresh = [one for one in observers if one.name not in found]
    found |= {one.name: one for one in _reached(replace(trial, known=()), fresh, seed)}
    plain = found.get(server.name, Reached("", "", 0, 0))
    return (
        *(found[one.name] for one in observers),
        *(
            one._replace(people=max(one.people, plain.people))
            for one in _better_placed(trial, server, informed, plain.rows, seed)
        ),
    )


def _reached(trial: Trial, observers: Sequence[Observer], seed: int) -> tuple[Reached, ...]:
    if clock.is_late() or not observers:
        return tuple(Reached(one.name, one.who, 0, 0, one.plainly, False) for one in observers)
    federation = _at_most(trial, SMALL_ROWS)
    study = federation.study
    shared = federation.simulate(seed=seed)
    rounds = min(STEERED_ROUNDS, study.options.max_rounds)
    simulations = {
        one: federation.simulate(one, seed=seed, max_rounds=rounds)
        if federation.confined(one).steers
        else shared
        for one in federation.placed(observers)
    }
    views = (
        replace(trial, federation=federation, with_control=False).observe(simulations, seed).views
    )
    cut = {
        one.name for one, run in simulations.items() if one.steers and run.runs[-1].rounds == rounds
    }
    return tuple(
        one._replace(is_whole=False) if one.name in cut and one.rows else one
        for one in map(as_reached, views)
    )


def as_reached(view: ViewResult) -> Reached:
    """Over several repeats, the mean."""
    people: float = len({inference.person for inference in view.inferred})
    if view.repeats and view.repeats.leaking.trials > 1:
        people = view.secrets.told if view.secrets else 0
    determined = view.secrets and view.secrets.ceiling, view.shared_values
    people = max(people, view.described, *(count or 0 for count in determined))
    whole = view.ceiling_is_whole and not view.timed_out
    who, plainly = view.observer.who, view.observer.plainly
    return Reached(view.view, who, view.rows_at_risk, people, plainly, whole)


def _better_placed(
    trial: Trial, server: Observer, informed: tuple[int, ...], plain_rows: float, seed: int
) -> Iterator[Reached]:
    """The server if it also knew some columns, or saw the study again with a new row a site."""
    federation = trial.federation
    if informed:
        (one,) = _reached(replace(trial, known=informed), [server], seed)
        who = "a server that knows other columns"
        yield one._replace(name="informed", who=who, rows=0, plainly=_INFORMED_PLAINLY)
    trial = replace(trial, federation=_at_most(trial, SMALL_ROWS), known=())
    study = trial.federation.undefended
    if study.joins is None:
        joins = np.zeros(trial.truth.n_records, dtype=int)
        joins[[site.members[-1] for site in study.sites if len(site.members) > 1]] = 1
        study = study.in_releases(("1", "2"), joins)
    try:
        again = Federation.of(study, federation.protocol, federation.defences)
        (one,) = _reached(replace(trial, federation=again), [server], seed)
    except InputError:  # too few rows to spare one
        return
    who = "a server that sees the study again with new rows"
    rows = max(one.rows, plain_rows)
    yield one._replace(name="releases", who=who, rows=rows, plainly=_RELEASES_PLAINLY)


def _at_most(trial: Trial, rows: int) -> Federation:
    assert isinstance(trial.truth, LocalTruth)
    if sum(trial.federation.undefended.sizes.values()) <= rows:
        return trial.federation
    return trial.federation.among(
        np.random.default_rng(0).permutation(trial.truth.n_records) < rows
    )
