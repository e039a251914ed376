"""What `defend` recommends, and when a guarantee is stated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

import unmean

WINE = load_wine().data


@pytest.fixture
def patients(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(np.repeat(rng.normal(size=(3, 2)) * 9, 80, 0) + rng.normal(size=(240, 2)))
    frame = (frame * [1, 1000]).round(1).set_axis(["age", "dose"], axis=1)
    frame["smoker"] = np.where(rng.random(240) < 0.2, "Yes", "No")
    frame["rare"] = (np.arange(240) % 16 == 0) * 1
    frame.to_csv(tmp_path / "patients.csv", index=False)
    return tmp_path / "patients.csv"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"defence": "dp:1e6"}, "is void as run: the range is taken from the data"),
        ({"defence": "group:3", "time_limit": 1e-9}, "not attacked to the end"),
        ({"defence": "group:50"}, "raises the k-means cost"),
        ({"defence": "min-size:5"}, "None of them gives a guarantee"),
    ],
)
@pytest.mark.slow
def test_a_defence_that_is_void_timed_out_or_ruinous_is_not_recommended(options, reason):
    comparison = unmean.defend(WINE, 3, repeats=1, **options)
    assert comparison.verdict.startswith("No defence tried here is good enough")
    assert reason in comparison.verdict and not comparison.has_recommendation
    assert (comparison.to_dict()["recommended"], comparison.code) == (None, "")


@pytest.mark.slow
def test_no_defence_costs_less_than_none_however_poor_the_seeds_optimum(iris):
    # From this seed's start a cluster stays empty.
    options = {"repeats": 1, "seed": 1, "range": (0, 30), "defence": ["dp:1e4,radius", "group:3"]}
    rises = {one.defence: one.cost_rise for one in unmean.defend(iris, 3, **options).defences}
    assert rises["none"] == 0 <= rises["group:3"] < 0.1 and rises["dp:1e4,radius"] >= 0


def test_naming_one_sensitive_column_hides_no_shared_value_in_another(patients):
    options = {"one_hot": "smoker", "standardize": True, "defence": "group:3", "repeats": 1}
    view = unmean.audit(patients, "2..7", sensitive="rare", view="clients", **options).views[0]
    assert view.shared_values > 0


@pytest.mark.slow
def test_the_printed_code_runs_as_it_stands_on_the_audited_features(patients, monkeypatch):
    options = {"one_hot": "smoker", "standardize": True, "defence": "group:3", "repeats": 1}
    comparison = unmean.defend(patients, 3, **options)
    monkeypatch.chdir(patients.parent)
    names = {}
    exec(comparison.code, names)
    assert list(names["X"]) == ["age", "dose", "rare", "smoker=No", "smoker=Yes"]
    np.testing.assert_allclose(names["X"].std(ddof=0), 1, rtol=1e-6)
    assert names["counts"].sum() == 240
    assert all(line in repr(comparison) for line in comparison.code.splitlines())


@pytest.mark.slow
def test_the_printed_code_for_noise_runs_too():
    rows = np.random.default_rng(0).uniform(size=(600, 2))
    comparison = unmean.defend(rows, 1, range=(0, 1), defence="dp:5+round:3", repeats=1)
    names = {"X": rows}
    exec(comparison.code, names)
    assert names["transcript"].header.defences == ("dp:5", "round:3")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "holds"),
    [
        ({"range": "0..8"}, True),
        ({"range": "0..none"}, False),
        ({"range": "0..8,0..8,none..8,0..8"}, False),
        ({"range": "0..8", "view": "labels"}, False),
        ({"range": "0..8", "defence": "dp:1,aggregator"}, False),
        ({"range": "0..8", "defence": "dp:1,aggregator", "view": "totals"}, True),
    ],
)
def test_privacy_is_said_to_hold_only_when_it_does(iris, options, holds):
    options = {"defence": "dp:1", "view": "clients"} | options
    transcript = unmean.simulate(iris, 3, **options)
    text = " ".join(transcript.warnings)
    assert ("privacy holds" in text, "void" in text) == (holds, not holds)
    assert transcript.header.step is None and transcript.header.n_records is None
    row = unmean.defend(iris, 3, repeats=1, **options).defences[-1]
    assert (row.guarantee == "(1, 1e-06)-DP") == holds


@pytest.mark.parametrize("defence", ["dp:1", "dp:1,aggregator"])
def test_a_seed_that_was_clipped_is_no_record(iris, defence):
    options = {"defence": defence, "range": "2..5", "init": "random", "view": "clients"}
    seeds = [
        f
        for f in unmean.attack(unmean.simulate(iris, 5, **options)).views[0].recovered
        if f.kind == "seed"
    ]
    assert all((iris == finding.values).all(axis=1).any() for finding in seeds)
    assert unmean.audit(iris, 5, repeats=1, **options).views[0].wrong == 0


@pytest.mark.slow
def test_every_defence_is_searched_for_the_sensitive_value(iris):
    rows = np.column_stack([iris[:60], (np.arange(60) < 15) * 1.0])
    options = {"sensitive": "x5", "repeats": 1, "scale": [9, 9, 9, 9, 0.01], "init": "k-means++"}
    compared = unmean.defend(rows, 2, defence=["final-only", "group:3"], **options)
    told = {
        one.defence: next(seen.people for seen in one.against if seen.name == "final")
        for one in compared.defences
    }
    assert told["none"] == told["final-only"] == told["group:3"] == 15


@pytest.mark.slow
def test_a_defence_that_keeps_the_clusters_only_at_best_is_said_to_need_restarts(iris):
    compared = unmean.defend(iris, 3, defence="group:3", repeats=1)
    for moved, is_said in ((0.46, True), (0.05, False)):
        shown = replace(compared, effect=replace(compared.effect, moved=moved, moved_by_seed=0.02))
        assert ("needs more restarts" in shown.verdict) == is_said
