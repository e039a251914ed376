import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.stats import norm
from sklearn.cluster import KMeans
from sklearn.datasets import load_wine

import unmean
from unmean.privacy.lloyd import Mechanism
from unmean.privacy.noise import noise_multiplier


@pytest.fixture(scope="module")
def hospital():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)).round(2), columns=["age", "bmi", "pulse"])
    return frame.assign(diagnosis=(rng.random(300) < 0.08) * 1.0)


@pytest.mark.parametrize(("n", "size"), [(3, 3), (50, 3), (101, 5), (7001, 3)])
def test_groups_have_the_right_sizes_and_true_means(n, size):
    rows = np.random.default_rng(n).uniform(size=(n, 2))
    groups = unmean.Grouper(size).fit(rows)
    assert size <= groups.weights_.min() <= groups.weights_.max() < 2 * size
    np.testing.assert_allclose(groups.means_, pd.DataFrame(rows).groupby(groups.labels_).mean())
    assert n == size or ((rows - groups.means_[groups.labels_]) ** 2).sum() < size / 2


def test_the_weighted_step_is_scikit_learns(iris):
    groups, start = unmean.Grouper().fit(iris), iris[[0, 60, 120]]
    counts, sums = groups.step(start)
    model = KMeans(3, init=start, n_init=1, max_iter=1).fit(
        groups.means_, sample_weight=groups.weights_
    )
    np.testing.assert_allclose(sums / counts[:, None], model.cluster_centers_)


def test_saved_groups_load_for_the_same_rows_only(iris, tmp_path):
    groups, path = unmean.Grouper().fit(iris), tmp_path / "groups.json"
    groups.save(path)
    np.testing.assert_array_equal(unmean.Grouper.load(path, iris).means_, groups.means_)
    for changed in (iris[::-1], iris[1:], iris + np.eye(150, 4) / 10):
        with pytest.raises(unmean.InputError, match="rows differ"):
            unmean.Grouper.load(path, changed)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"labels": list(range(150))}))
    with pytest.raises(unmean.InputError, match="damaged"):
        unmean.Grouper.load(path, iris)


def test_a_client_with_too_few_rows_sends_nothing():
    with pytest.warns(UserWarning, match="no part"):
        counts, sums = unmean.Grouper(3).fit([[1, 2], [3, 4]]).step([[0, 0], [5, 5]])
    assert not counts.any() and not sums.any()


@pytest.mark.parametrize(
    ("extra", "warning"), [([[9.0]] * 3, "identical"), ([[0.5], [0.6], [900]], "extreme")]
)
def test_groups_that_give_a_row_away_are_warned_of(extra, warning):
    with pytest.warns(UserWarning, match=warning):
        unmean.Grouper(3).fit([*np.linspace(0, 1, 30)[:, None], *extra])


def test_diverse_grouping_leaves_no_group_in_which_all_have_the_diagnosis(hospital):
    plain, diverse = (
        unmean.Grouper(3, sensitive=names).fit(hospital) for names in (None, ["diagnosis"])
    )
    assert (plain.means_[:, 3] == 1).any()
    assert diverse.means_[:, 3].max() < 1 and diverse.weights_.min() == 3


def test_the_audit_reports_a_diagnosis_that_whole_groups_share(hospital):
    options = {"defence": "group:3", "repeats": 1, "view": "clients", "standardize": True}
    plain = unmean.audit(hospital, "2..8", **options).views[0]
    diverse = unmean.audit(hospital, "2..8", **options, sensitive="diagnosis").views[0]
    assert plain.shared_values >= 3 and diverse.shared_values == 0
    assert any(3 in group.shared_features and group.mean[3] > 0.99 for group in plain.groups)


@pytest.mark.long
def test_grouping_determines_no_record_though_its_means_are_found():
    wine = load_wine().data
    result = unmean.audit(wine, "2..6", restarts=2, defence="group:3", repeats=1, init="k-means++")
    assert [(len(v.recovered), v.wrong, v.ceiling) for v in result.views] == [(0, 0, 0)] * 3
    true_means = np.vstack([unmean.Grouper().fit(wine[turn::3]).means_ for turn in range(3)])
    found = [group.mean for group in result.view("clients").groups if group.grade != "guess"]
    assert (
        sum(np.isclose(true_means, mean).all(axis=1).any() for mean in found)
        >= 0.95 * len(found)
        > 20
    )


def test_the_smallest_size_rule_hides_small_clusters_and_still_leaks():
    transcript = unmean.simulate("wine", 6, defence="min-size:5", restarts=2)
    counts = np.concatenate([m.counts for m in transcript.messages if m.party])
    assert counts[counts > 0].min() >= 5 and not counts.all()
    view = unmean.attack(transcript, truth="wine").views[0]
    assert len(view.recovered) > 10 and not view.wrong


def test_final_centroids_leak_nothing_alone_but_do_between_runs():
    assert len(unmean.simulate("wine", 5, defence="final-only").messages) == 1
    assert unmean.audit(
        "wine", "4..8", restarts=6, defence="final-only", repeats=1, view="means"
    ).leaks


def test_a_declared_defence_softens_no_finding(iris, write_lines):
    header, *lines = map(json.loads, unmean.simulate(iris, 3).lines())
    plain = unmean.attack(write_lines(lines, **header))
    declared = unmean.attack(write_lines(lines, **header, defences=["dp:0.1", "group:3"]))
    assert declared.to_dict()["views"][0]["records"] == plain.to_dict()["views"][0]["records"] != []
    assert "declared, not verified" in repr(declared)


@pytest.mark.parametrize(("epsilon", "releases"), [(1, 5), (0.1, 450), (10, 1), (1000, 5)])
def test_the_composed_budget_lies_between_the_exact_and_the_textbook_one(epsilon, releases):
    mu = math.sqrt(releases) / noise_multiplier(epsilon, releases)

    def excess(eps):
        return norm.cdf(mu / 2 - eps / mu) - math.exp(eps + norm.logcdf(-mu / 2 - eps / mu)) - 1e-6

    textbook = mu**2 / 2 + mu * math.sqrt(2 * math.log(1e6))
    assert brentq(excess, 0, 2 * textbook) <= epsilon <= textbook * 1.003


@pytest.mark.parametrize("low", [-1, 100])
def test_the_noise_has_the_scale_that_the_range_and_the_budget_ask_for(low):
    d, rows = 400, np.random.default_rng(0).uniform(low, low + 2, (9, 400))
    transcript = unmean.simulate(
        rows, 1, defence="dp:1", range=(low, low + 2), clients=1, restarts=2
    )
    sent = [message for message in transcript.messages if message.party]
    noise = [(m.sums - m.counts[:, None] * (low + 1)) - (rows - low - 1).sum(axis=0) for m in sent]
    sensitivity = math.sqrt(d) * math.sqrt(1 + 1 / math.sqrt(4 * d))
    assert len(sent) == 10  # 4,000 draws: 8% is seven standard errors
    assert np.std(noise) == pytest.approx(noise_multiplier(1, 10) * sensitivity, rel=0.08)
    assert "not seeded" in " ".join(transcript.warnings) and "void" not in " ".join(
        transcript.warnings
    )


@pytest.mark.parametrize("bounded", [False, True])
def test_no_row_moves_a_message_by_more_than_the_sensitivity(bounded):
    mechanism = Mechanism(1, bounded, np.full(3, 10.0), np.full(3, 12.0), 1)
    centroids = np.array([[10.2, 10.2, 10.2], [11.5, 11, 11]])
    for row in np.random.default_rng(0).uniform(8, 14, (50, 3)):
        message = mechanism.encode(row[None], None, np.array([0]), centroids, 1)
        assert np.linalg.norm(message[:, 1:]) <= 2**24


@pytest.mark.slow
def test_near_copies_vanish_under_a_small_epsilon_and_return_under_a_huge_one():
    small, huge = (
        unmean.audit(
            "wine", 4, defence=f"dp:{epsilon}", repeats=5, view="clients", standardize=True
        )
        for epsilon in (0.5, 1e11)
    )
    assert not small.leaks and not small.views[0].near_copies.above_control
    assert huge.views[0].near_copies.above_control
    assert "guarantee is void" in repr(small)


@pytest.mark.long
def test_defend_recommends_a_defence_whose_code_runs(tmp_path, monkeypatch):
    rows = load_wine().data
    comparison = unmean.defend(
        rows, 3, repeats=3, defence=["min-size:5", "group:3"], init="k-means++"
    )
    by_name = {one.defence: one for one in comparison.defences}
    assert (by_name["none"].cost_rise, by_name["none"].agreement) == (0, 1)
    assert by_name["min-size:5"].recovered > 0 and by_name["secure aggregation"].recovered > 0
    assert comparison.recommended.defence == "group:3" and "Still leaks" in comparison.verdict
    monkeypatch.chdir(tmp_path)
    names = {"unmean": unmean, "X": rows, "centroids": rows[:3]}
    exec(comparison.code, names)
    assert names["counts"].sum() == len(rows)
