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


def test_nothing_false_is_said_of_prepared_columns():
    counted = sum((soundness.judged_columns(seed)[1] for seed in range(0, 288, 5)), Counter())
    assert min(counted["proven"], counted["likely"]) > 20
    assert not any(counted[fault] for fault in FAULTS)


@pytest.mark.parametrize("way", ["standardized", "ranks"])
def test_two_halves_of_a_round_total_do_not_show_that_sums_are_exact(way):
    rows = foreign_columns.WAYS[way](ROWS, None)
    case = foreign.study("", "totals", np.random.default_rng(1), rows, [], [2, 2], ranged=False)
    foreign_digits.respell(case, lambda numbers: numbers.round(3))
    counted, _, _ = attacked(case)
    assert counted["likely"] > 0 == counted["exact"] == counted["wrong likely"]


def test_rows_that_share_most_answers_are_not_copies_of_their_mean():
    counted = soundness.judged_columns(7592)[1]
    assert counted["likely"] > 20 and not any(counted[fault] for fault in FAULTS)


def test_one_round_of_short_means_may_hold_a_row():
    _, case = foreign_columns.case(2777)
    _, result, _ = attacked(case)
    (row,) = case.rows[list(foreign.isolated_rows(case))]
    assert not result.is_clean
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
