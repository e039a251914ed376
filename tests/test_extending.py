"""A protocol, a defence and an observer from outside the package, as docs/architecture.md shows."""

import inspect
from dataclasses import replace

import numpy as np
import pytest
import reference
import typer

import unmean
from unmean.cli import app
from unmean.defences import DEFENCES, Defence, Guarantee
from unmean.observers import OBSERVERS
from unmean.observers.totals import Totals
from unmean.options import COMMANDS, flags_of, spellings
from unmean.protocols import PROTOCOLS, Lloyd


class Damped(Lloyd):
    title = "damped Lloyd"

    def update(self, state, total):
        return (state.centroids + super().update(state, total)) / 2


class HideFirst(Defence):
    name = "hide-first"

    def release(self, reply):
        shown = np.arange(len(reply.counts)) > 0
        return replace(reply, counts=reply.counts * shown, sums=reply.sums * shown[:, None])

    def guarantee(self, study, observer):
        return Guarantee("cluster 0 is not sent", voided_by=("rows move",))


class Slicer(Totals):
    name, who, short = "slicer", "a server that slices", ""

    def steer(self, state, seen):
        places = len(seen) - 0.5 + 2 * np.arange(len(state.centroids))
        return replace(state, centroids=np.column_stack([places, np.full(len(places), 0.1)]))


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(PROTOCOLS, "damped", Damped)
    monkeypatch.setitem(DEFENCES, HideFirst.name, HideFirst)
    monkeypatch.setitem(OBSERVERS, Slicer.name, Slicer)


ROWS = np.column_stack([np.arange(12.0), np.random.default_rng(0).normal(size=12)])


def test_a_new_protocol_is_what_runs(iris):
    first, second = unmean.simulate(iris, 2, protocol="damped", view="totals").messages[:2]
    means = [iris[reference.assign(iris, first.centroids) == j].mean(axis=0) for j in (0, 1)]
    np.testing.assert_allclose(second.centroids, (first.centroids + means) / 2)
    assert "Simulated damped Lloyd" in repr(unmean.audit(iris, 3, protocol="damped", repeats=1))


@pytest.mark.long
def test_a_new_defence_edits_each_message_and_is_compared(iris):
    messages = unmean.simulate(iris, 3, defence="hide-first").messages
    assert {m.counts[0] for m in messages if m.party} == {0}
    row = unmean.defend(iris, 3, defence="hide-first", repeats=1).defences[-1]
    assert row.guarantee == "cluster 0 is not sent, void as run" and not row.promise.holds


def test_a_new_observer_steers_by_what_it_has_seen():
    result = unmean.audit(ROWS, 2, view="slicer", max_rounds=11, repeats=1)
    assert result.verdict.startswith("LEAK: a server that slices recovers 12 of 12")


def test_all_three_work_together_and_the_ceiling_knows_what_was_hidden():
    options = {"protocol": "damped", "defence": "hide-first", "view": "slicer"}
    view = unmean.audit(ROWS, 2, max_rounds=11, repeats=1, **options).views[0]
    assert view.exposed_rows == tuple(range(1, 12))  # row 0 is only ever in cluster 0


def test_a_new_protocol_runs_under_the_released_defences(iris):
    options = {"protocol": "damped", "range": (0, 8), "view": "totals"}
    first, second = unmean.simulate(iris, 1, defence="dp:1e9+round:3", **options).messages[:2]
    halfway = (first.centroids + iris.mean(axis=0)) / 2
    np.testing.assert_allclose(second.centroids, halfway, atol=2e-3)


@pytest.mark.parametrize("name", COMMANDS)
def test_an_option_has_one_default_in_python_and_on_the_command_line(name):
    keywords = inspect.signature(getattr(unmean, name)).parameters
    flags = {one.name: one for one in typer.main.get_command(app).commands[name].params}
    for entry, flag in flags_of(COMMANDS[name]):
        assert (flags[entry.name].help, flags[entry.name].opts[0]) == (
            flag.help,
            spellings(entry)[0].partition("/")[0],
        )
        assert entry.name == "k" or keywords[entry.name].default == flags[entry.name].default
