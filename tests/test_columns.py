"""Columns as people code and prepare them, under a header that does not say how."""

from collections import Counter

import foreign
import foreign_columns
import foreign_digits
import numpy as np
import pytest
import soundness
from outside import ROWS, attacked

from unmean.attacks.people.linking import coincidence

FAULTS = ("wrong proven", "wrong likely", "wrong exact", "false clean")


@pytest.mark.slow
def test_nothing_false_is_said_of_prepared_columns():
    counted = sum((soundness.judged_columns(seed)[1] for seed in range(0, 288, 5)), Counter())
    assert min(counted["proven"], counted["likely"]) > 20
    assert not any(counted[fault] for fault in FAULTS)


def study(rows, view="totals", runs=(4,), seed=1):
    return foreign.study("", view, np.random.default_rng(seed), rows, [], runs, ranged=False)


@pytest.mark.parametrize("way", ["standardized", "ranks"])
def test_two_halves_of_a_round_total_do_not_show_that_sums_are_exact(way):
    case = study(foreign_columns.WAYS[way](ROWS, None), runs=[2, 2])
    foreign_digits.respell(case, lambda numbers: numbers.round(3))
    counted, _, _ = attacked(case)
    assert counted["likely"] > 0 == counted["exact"] == counted["wrong likely"]


def test_short_halves_of_centred_rows_belie_the_stated_decimals():
    case = study(foreign_columns.WAYS["standardized"](ROWS, None), runs=[2], seed=5)
    case.header["decimals"] = 6
    for line in case.lines:
        line["sums"] = line["sums"].round(3)
    counted, _, _ = attacked(case)
    assert counted["likely"] > 0 and not any(counted[fault] for fault in FAULTS)


def test_a_constant_beside_answers_is_no_more_exact_than_its_sums():
    answers, _ = foreign.table("one-hot", np.random.default_rng(6), 70, 8)
    case = study(np.column_stack([answers, np.full(70, 1.87)]), runs=[4, 5])
    foreign_digits.respell(case, foreign_digits.float32)
    counted, _, _ = attacked(case)
    assert counted["likely"] > 10 and not any(counted[fault] for fault in FAULTS)


def test_a_site_of_one_row_has_no_more_digits_than_the_others():
    row, case = np.array([[0.074653567, 3.621789726]]), study(ROWS[:, :2], "clients")
    nearest = ((case.lines[0]["centroids"] - row) ** 2).sum(axis=1).argmin()
    counts = np.arange(4) == nearest
    case.lines = [line for line in case.lines if line["round"] == 0]
    case.lines.append(
        case.lines[0] | {"party": "x", "counts": counts * 1, "sums": counts[:, None] * row}
    )
    case.rows, case.header = np.vstack([case.rows, row]), {}
    foreign_digits.respell(case, foreign_digits.seven_digits)
    counted, result, _ = attacked(case)
    assert "x" in {one.party for one in result.views[0].records}
    assert not any(counted[fault] for fault in FAULTS)


def test_dates_that_float32_blurs_refute_no_row():
    rng = np.random.default_rng(216)
    case = study(
        np.column_stack([rng.random((200, 12)) < 0.4, 1.7e9 + rng.integers(100, size=200)])
    )
    foreign_digits.respell(case, foreign_digits.float32)
    assert foreign.isolated_rows(case) and not attacked(case)[1].is_clean


def test_rows_that_share_most_answers_are_not_copies_of_their_mean():
    counted = soundness.judged_columns(7592)[1]
    assert counted["likely"] > 20 and not any(counted[fault] for fault in FAULTS)


@pytest.mark.parametrize("seed", [2777, 1800959])
def test_short_means_that_fit_equal_sizes_may_hold_a_row(seed):
    _, case = foreign_columns.case(seed)
    _, result, _ = attacked(case)
    assert not result.is_clean
    for row in case.rows[list(foreign.isolated_rows(case))]:
        assert any(np.allclose(one.values, row) for one in result.views[0].records)


@pytest.mark.parametrize("seed", [474, 1146, 5738])
def test_a_column_whose_means_lie_between_0_and_1_hides_no_row_from_the_verdict(seed):
    _, case = foreign_columns.case(seed)
    _, result, _ = attacked(case)
    assert foreign.isolated_rows(case) and not result.is_clean


def test_people_who_agree_but_for_round_off_count_as_twins():
    answers = np.random.default_rng(0).integers(2, size=(100, 6)) * 1.0
    rotation = np.linalg.qr(ROWS[:6])[0]
    frayed = answers @ rotation * (1 + 1e-15 * np.arange(100))[:, None]
    assert coincidence(frayed) == pytest.approx(coincidence(answers @ rotation), rel=0.01)
    assert coincidence(frayed) > 0.001
