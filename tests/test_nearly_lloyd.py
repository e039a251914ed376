"""Another rule of assignment, or a log that is out of step, on transcripts from an outside loop."""

from collections import Counter

import foreign
import foreign_loops
import numpy as np
import pytest
import soundness
from outside import ROWS, attacked, study


@pytest.mark.slow
def test_no_verdict_is_false_in_any_of_the_loops():
    counted = sum((soundness.judged_loop(seed)[1] for seed in range(0, 168, 3)), Counter())
    assert min(counted["proven"], counted["likely"]) > 10
    assert counted["wrong proven"] == counted["false clean"] == 0
    assert counted["wrong likely"] <= 0.01 * counted["likely"]


@pytest.mark.parametrize(
    ("way", "seed"),
    [("Manhattan distance", 695), ("cosine distance", 8), ("clusters of capped size", 2189)],
)
def test_a_row_that_only_the_cells_refute_is_a_guess(way, seed):
    case = foreign_loops.case(way, seed)
    result = soundness.attacked(case.text())
    guesses = [one for one in result.views[0].guesses if "nearest centroid" in one.reason]
    assert any(soundness.is_row(one, case.rows) for one in guesses) and not result.is_clean


@pytest.mark.parametrize("reorder", [np.random.default_rng(0).permutation, np.sort])
def test_labels_that_change_their_order_are_set_aside(reorder):
    case = study("labels")
    for line in case.lines:
        line["labels"] = reorder(line["labels"])
    counted, _, notes = attacked(case)
    assert counted == attacked(study("totals"))[0] and counted["likely"] > 0
    assert "change their order" in notes


@pytest.mark.parametrize("rounds", [3, 100])
def test_shuffled_labels_decide_nothing_in_a_run_that_was_stopped_early(rounds):
    case, rng = study("labels"), np.random.default_rng(0)
    case.lines = [line | {"labels": rng.permutation(line["labels"])} for line in case.lines]
    case.lines, case.members = case.lines[:-1][-rounds:], case.members[:-1][-rounds:]
    counted, _, _ = attacked(case)
    assert counted["likely"] > 0 == counted["wrong proven"] == counted["wrong likely"]


@pytest.mark.parametrize("view", ["clients", "totals"])
@pytest.mark.parametrize("field", ["sums", "counts"])
def test_sums_that_the_server_divides_by_other_counts_are_set_aside(view, field):
    case = study(view)
    for line in case.lines:
        line[field] = 256 * line[field]
    counted, _, notes = attacked(case)
    assert "sums over other counts" in notes
    assert counted["likely"] > 0 == counted["wrong likely"] == counted["wrong proven"]


@pytest.mark.parametrize(
    "update",
    [
        lambda old, counts, sums: sums / (counts + 1),
        lambda old, counts, sums: sums / np.linalg.norm(sums, axis=1, keepdims=True),
        lambda old, counts, sums: (old + sums / counts) / 2,
    ],
)
def test_a_server_with_an_update_of_its_own_is_not_suspected(update):
    case, centroids = study("totals"), (ROWS[:3] + ROWS[3:6]) / 2
    for line in case.lines:
        member = foreign.nearest(ROWS, centroids, []) == np.arange(3)[:, None]
        line |= {"centroids": centroids, "counts": member.sum(axis=1), "sums": member @ ROWS}
        centroids = update(centroids, line["counts"][:, None], line["sums"])
    assert "other counts" not in attacked(case)[2]


def test_rows_that_shuffled_labels_give_by_chance_are_guesses():
    rows, rng = ROWS[:24], np.random.default_rng(0)
    case = foreign.study("", "labels", rng, rows, [None], [4] * 8, ranged=False)
    firsts = [line for line in case.lines if line["round"] == 0]
    case.lines = [line | {"labels": rng.permutation(line["labels"])} for line in firsts]
    counted, _, notes = attacked(case)
    assert "all of those rows are guesses" in notes
    assert counted["wrong proven"] == counted["wrong likely"] == 0


def test_labels_of_runs_that_each_shuffle_the_rows_once_give_no_false_row():
    rng = np.random.default_rng(0)
    case = foreign.study("", "labels", rng, ROWS[:60], [None], [4] * 6, ranged=False)
    orders = [rng.permutation(60) for _ in range(6)]
    case.lines = [line | {"labels": line["labels"][orders[line["run"]]]} for line in case.lines]
    counted, result, _ = attacked(case)
    assert result.leaks and counted["wrong proven"] == counted["wrong likely"] == 0


@pytest.mark.parametrize(
    ("way", "seed"), [("clusters of capped size", 1302408), ("a weighted distance", 1302778)]
)
def test_cells_that_one_client_breaks_prove_nothing_of_another(way, seed):
    counted, _, notes = attacked(foreign_loops.case(way, seed))
    assert "do not come from the nearest" in notes and counted["wrong proven"] == 0


@pytest.mark.parametrize("seed", [53, 124, 186, 479])
def test_sums_that_are_logged_a_round_late_are_set_aside(seed):
    counted, result, notes = attacked(foreign_loops.case("sums a round behind", seed))
    assert "those of the round before" in notes and not result.is_clean
    assert counted["wrong proven"] == counted["wrong likely"] == 0


def test_scaled_sums_of_one_feature_are_set_aside():
    case = study("totals", ROWS[:, :1])
    case.lines = [line | {"sums": 256 * line["sums"]} for line in case.lines]
    counted, _, notes = attacked(case)
    assert "sums over other counts" in notes and counted["wrong proven"] == 0


@pytest.mark.parametrize(("n_records", "noticed"), [(150, True), (300, False)])
def test_rows_that_are_counted_twice_show_against_n_records(n_records, noticed):
    case = study("totals", header={"n_records": n_records})
    for line in case.lines:
        line |= {"counts": 2 * line["counts"], "sums": 2 * line["sums"]}
    assert ("each row 2 times" in attacked(case)[2]) == noticed


def test_a_shuffle_shows_though_one_cluster_holds_all_rows_but_one():
    _, counted = soundness.judged_loop(1800509)
    assert counted["proven"] > 0 == counted["wrong likely"]
