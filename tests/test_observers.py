"""A participant, a dishonest server, a reader of the paper, and whoever sees two releases."""

import json

import numpy as np
import pandas as pd
import pytest
import reference
from sklearn.datasets import load_wine

import unmean
from unmean.data.releases import ordered_releases
from unmean.workflows.surveying import as_reached

WINE = load_wine().data


def test_only_the_others_rows_count_for_a_participant():
    options = {"repeats": 1, "restarts": 3, "init": "random"}
    alone, together = (
        unmean.audit(WINE, 3, view="participant", colluding=names, **options).views[0]
        for names in ("client-2", "Client-1,client-2")
    )
    assert {finding.row % 3 for finding in alone.recovered} == {0, 2}
    assert {finding.row % 3 for finding in together.recovered} == {2}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"colluding": "nobody"}, "no client 'nobody'"),
        ({"view": "participant", "clients": 1}, "besides the participant"),
        ({"view": "totals", "colluding": "client-1"}, "goes with --view participant"),
    ],
)
def test_a_participant_needs_a_place_in_the_study(options, cause):
    with pytest.raises(unmean.InputError, match=cause):
        unmean.audit(WINE, 3, **options)


@pytest.mark.parametrize("k", [2, 5, 10])
def test_a_dishonest_server_reads_every_row_in_nearly_the_fewest_rounds(k):
    rows = WINE[::2]
    transcript = unmean.simulate(rows, k, view="dishonest")
    assert len(transcript.messages) <= 1.2 * (len(rows) - 1) / (k - 1)
    found = reference.rows_of(unmean.attack(transcript).views[0].recovered, rows)
    assert sorted(found) == list(range(len(rows)))


@pytest.mark.parametrize(
    ("defence", "leaks"), [("min-size:5", True), ("group:3", False), ("dp:1", False)]
)
def test_the_size_rule_does_not_stop_a_dishonest_server(defence, leaks):
    options = {"view": "dishonest", "defence": defence, "repeats": 1, "max_rounds": 40}
    result = unmean.audit(WINE, 3, **options)
    assert result.leaks == leaks and result.views[0].wrong == 0


def test_a_published_cluster_whose_members_share_a_rare_value_is_not_clean(write_lines):
    line = {"round": 0, "counts": [4, 96], "means": [[41.25, 1], [50.5, 0]]}
    header = {"features": ["age", "addiction"], "lower": [18, 0], "upper": [90, 1], "step": [1, 1]}
    verdict = unmean.attack(write_lines([line], **header), view="final").verdict
    assert verdict.startswith("EXPOSED") and "All 4 members" in verdict and "addiction" in verdict


def test_the_grid_counts_the_members_of_such_a_cluster(write_lines):
    line = {"round": 0, "counts": [4, 3, 93], "means": [[41.25, 1], [20, 1], [50.5, 0]]}
    result = unmean.attack(write_lines([line], lower=[18, 0], upper=[90, 1], step=[1, 1]))
    assert as_reached(result.views[0]).people == 7


@pytest.mark.slow
def test_the_grid_gives_a_dishonest_server_the_rounds_that_it_was_compared_on():
    options = {"view": "dishonest", "defence": "min-size:3", "repeats": 1}
    sized = unmean.defend(WINE[:, :3], 2, **options).defences[1]
    (reached,) = (one for one in sized.against if one.name == "dishonest")
    assert reached.rows >= sized.recovered > 40


def test_published_runs_can_be_subtracted():
    view = unmean.audit(WINE, "2..6", restarts=4, view="final", repeats=1).views[0]
    assert len(view.recovered) >= 0.8 * view.ceiling > 0 and view.wrong == 0


def test_all_observers_stand_in_one_table():
    result = unmean.audit(WINE, 3, view="all", repeats=1, max_rounds=20)
    names = ["clients", "totals", "means", "participant", "dishonest", "final"]
    assert [view.view for view in result.views] == names


@pytest.mark.long
def test_the_advice_names_the_observers_that_grouping_does_not_stop():
    comparison = unmean.defend(WINE, "2..5", defence="group:3", repeats=1)
    assert comparison.recommended.unstopped == ("informed", "releases")
    assert "It does not stop a server that knows other columns" in comparison.verdict


@pytest.mark.parametrize("defence", [None, "group:3"])
@pytest.mark.parametrize(
    "months", [("Sep", "Oct"), ("wave 9", "wave 10"), ("30/09/26", "31/10/26")]
)
def test_each_new_row_is_read_from_two_releases(defence, months):
    table = pd.DataFrame(WINE[:, :6]).assign(site=["a", "b"] * 89, month=months[0])
    table.loc[[0, 1], "month"] = months[1]
    options = {"release_column": "month", "client_column": "site", "defence": defence}
    view = unmean.audit(table, 2, view="clients", repeats=1, **options).views[0]
    assert {0, 1} <= {finding.row for finding in view.recovered} and view.wrong == 0


def test_two_final_results_give_away_the_row_that_joined(tmp_path):
    table = pd.DataFrame(WINE[:, :6]).assign(month=[2, *[1] * 177])
    options = {"release_column": "month", "defence": "final-only"}
    view = unmean.audit(table, 3, view="clients", repeats=1, **options).views[0]
    assert 0 in [finding.row for finding in view.recovered] and view.wrong == 0
    unmean.simulate(table, 3, **options).save(tmp_path / "run.jsonl")
    found = unmean.attack(tmp_path / "run.jsonl").views[0].recovered
    assert any(np.allclose(one.values, WINE[0, :6]) for one in found)


def test_an_outsider_is_not_told_the_sizes_of_releases_that_noise_hides():
    table = pd.DataFrame(WINE[:, :3]).assign(month=[2, *[1] * 177])
    for defence, sizes in ((None, {177, 178}), ("dp:1", {None})):
        seen = unmean.simulate(table, 2, release_column="month", view="means", defence=defence)
        assert {message.n_records for message in seen.messages} == sizes


@pytest.mark.parametrize(("key", "noise"), [("release", 0), ("run", 0), ("release", 0.01)])
def test_releases_whose_totals_vary_are_compared_round_by_round(write_lines, key, noise):
    rows, lines = WINE[:71, :6], []
    rng, far = np.random.default_rng(0), np.full(6, 1000.0)
    for release, size in enumerate((70, 71)):
        for moment, kept_back in enumerate(([5], [8, 9])):  # in the cluster reported as empty
            centroids = np.vstack([rows[[3, 60]] + moment, far])
            seen = np.delete(rows[:size], kept_back, axis=0)
            member = reference.assign(seen, centroids) == np.arange(3)[:, None]
            sums = member @ seen + noise * rng.normal(size=(3, 6)) * member.any(axis=1)[:, None]
            line = {"centroids": centroids, "counts": member.sum(axis=1), "sums": sums}
            lines.append(line | {key: release, "round": moment})
    result = unmean.attack(write_lines(lines, version=2))
    assert not result.is_clean
    assert all(np.allclose(one.values, rows[70]) for one in result.views[0].recovered)
    assert noise or result.views[0].recovered


def test_a_participants_own_row_is_not_in_its_ceiling_of_final_results():
    table = pd.DataFrame(WINE[:, :6]).assign(month=[2, *[1] * 177], site=["a", "b"] * 89)
    options = {"release_column": "month", "client_column": "site", "defence": "final-only"}
    own, other = (
        unmean.audit(table, 3, colluding=site, repeats=1, **options).view("participant")
        for site in "ab"
    )
    assert 0 in other.exposed_rows and 0 not in own.exposed_rows


@pytest.mark.parametrize(
    "ordered",
    [("Nov-23", "Dec-23", "Jan-24"), ("Dec 23", "Jan 24"), ("Dec", "Jan"), ("Mar 22", "Apr 05")],
)
def test_months_are_put_in_order(ordered):
    assert ordered_releases(np.array(ordered[::-1]))[0] == ordered


@pytest.mark.parametrize(("apart", "grade"), [(100, "likely"), (4, "guess")])
def test_joiners_are_parted_by_the_published_clusters(write_lines, apart, grade):
    rng = np.random.default_rng(0)
    rows = rng.uniform(-1, 1, (80, 4)) + apart * np.eye(4)[np.arange(80) % 4]
    lines = [
        {"release": size, "round": 0, "counts": [size] * 4}
        | {"means": rows.reshape(20, 4, 4)[:size].mean(axis=0)}
        for size in (19, 20)
    ]
    found = unmean.attack(write_lines(lines, version=2)).views[0].records
    assert sorted(reference.rows_of(found, rows)) == [76, 77, 78, 79]
    assert {one.grade for one in found} == {grade}


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("order", [1, -1])
def test_a_row_that_joined_or_left_is_read_from_another_loop(write_lines, labelled, order):
    lines = [
        line | ({"release": month, "run": 0} if labelled else {})
        for month, rows in enumerate([WINE[1:], WINE][::order])
        for line in reference.totals(reference.lloyd(rows, 2, seed=month, run=month))
    ]
    found = unmean.attack(write_lines(lines, **reference.bounds(WINE))).views[0].recovered
    (mover,) = (finding for finding in found if reference.rows_of([finding], WINE) == [0])
    assert mover.grade == "likely" and None not in reference.rows_of(found, WINE)


def test_two_that_joined_and_one_that_left_are_no_row_where_the_clusters_show_it(write_lines):
    lines = [
        line | {"release": month}
        for month, rows in enumerate([np.delete(WINE, [60, 140], 0), WINE[1:]])
        for line in reference.totals(reference.lloyd(rows, 3))
    ]
    assert None not in reference.rows_of(unmean.attack(write_lines(lines)).views[0].recovered, WINE)


def test_a_file_says_version_2_only_once_it_names_a_release(tmp_path):
    path = tmp_path / "run.jsonl"
    with unmean.Recorder(path) as recorder:
        recorder.record(0, counts=[2], sums=[[3.0]])
        assert json.loads(path.read_text().splitlines()[0])["version"] == 1
        recorder.record(0, counts=[3], sums=[[7.5]], release="May")
    assert json.loads(path.read_text().splitlines()[0])["version"] == 2
    assert [message.release for message in unmean.read_transcript(path).messages] == [None, "May"]


def test_a_new_row_is_read_though_the_sums_with_it_end_in_a_zero_by_chance(write_lines):
    rows = np.array([[1.001, 5.2], [2.004, 3.1], [3.002, 4.4], [2.503, 4.7]])  # 8.510 in all
    lines = [
        {"release": name, "round": 0, "centroids": [[2, 4]], "counts": [size]}
        | {"sums": [rows[:size].sum(axis=0) / 7]}
        for name, size in (("May", 3), ("June", 4))
    ]
    path = write_lines(lines, version=2, scale=[7, 7], offset=[0, 0], lower=[0, 0], upper=[9, 9])
    (found,) = unmean.attack(path).views[0].recovered
    np.testing.assert_allclose(found.values, rows[3])
