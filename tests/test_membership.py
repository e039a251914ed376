"""Who took part, and what is left without them, on transcripts from an outside loop."""

from collections import Counter

import foreign
import foreign_digits
import foreign_people
import numpy as np
import pytest
import soundness
from outside import ROWS, attacked, study

STRANGERS = np.random.default_rng(1).lognormal(0, 0.5, (75, 6))


def _told(case, known):
    _, result, notes = attacked(case, known=known)
    told = result.views[0].inferred
    return ({one.person for one in told if one.value == value} for value in (True, False)), notes


@pytest.mark.slow
def test_nothing_false_is_said_under_a_slip():
    counted = sum((soundness.judged_people(seed)[1] for seed in range(0, 384, 11)), Counter())
    assert counted["proven"] > 0 and counted["likely"] > 40
    assert counted["wrong proven"] == counted["wrong likely"] == counted["wrong subtracted"] == 0


@pytest.mark.parametrize(
    "seed",
    [
        *(18, 20, 210),  # sizes that are unsure, or known of some clusters only
        *(53, 148, 187, 524),  # known rows with too few digits
        *(247, 252, 687),  # coarse sums, which some known rows fit by chance
        342,  # a rounded scaling
        *(473, 494, 669, 712),  # rows that do not go to their nearest centroid
    ],
)
def test_nothing_false_is_said_in_a_hard_case(seed):
    _, counted = soundness.judged_people(seed)
    assert counted["transcripts"] == 1
    assert counted["wrong proven"] == counted["wrong likely"] == counted["wrong subtracted"] == 0


@pytest.mark.parametrize(
    "seed",
    [
        *(2111, 2739),  # many members keep to their cells, and a few do not
        2154,  # a stranger with a member's values, in two features
    ],
)
def test_what_chance_can_undo_is_not_proven(seed):
    _, counted = soundness.judged_people(seed)
    assert counted["likely"] > 0 == counted["wrong proven"]


@pytest.mark.parametrize("seed", [1969, 3342, 1901212, 1902102])
def test_subtraction_counts_for_nothing_once_a_member_is_in_another_cluster(seed):
    _, case, known, _ = foreign_people.case(seed)
    _, result, notes = attacked(case, known=known)
    grades = {one.grade for one in result.views[0].records if one.method == "subtraction"}
    assert grades <= {"guess"} and "seem not to go to their nearest centroid" in notes


def test_a_small_value_that_is_left_of_a_large_sum_has_its_round_off():
    _, counted = soundness.judged_people(8124, members_only=True)
    assert counted["subtracted"] == 1 and counted["wrong subtracted"] == 0


def test_absences_that_rest_on_an_untested_rule_are_guesses_and_not_clean():
    _, case, known, _ = foreign_people.case(494)
    _, result, notes = attacked(case, known=known)
    assert {one.grade for one in result.views[0].inferences if not one.value} == {"guess"}
    assert "does not bear that rule out" in notes and not result.views[0].complete


def test_rows_on_a_grid_that_were_kept_in_float32_tell_the_same():
    case, known = study("totals", ROWS.round(2)), np.vstack([ROWS, STRANGERS]).round(2)
    (present, absent), _ = _told(case, known)
    assert present and max(present) < len(ROWS) <= min(absent)
    assert list(_told(case, foreign_digits.float32(known))[0]) == [present, absent]


@pytest.mark.parametrize("spelled", [foreign_digits.float32, lambda rows: rows.round(3)])
def test_short_values_rule_no_one_out_unless_the_rows_are_as_short(spelled):
    known = spelled(np.vstack([ROWS, STRANGERS]))
    (_, absent), notes = _told(study("totals"), known)
    assert not absent and "fewer digits" in notes
    (_, absent), notes = _told(study("totals", spelled(ROWS)), known)
    assert min(absent) >= len(ROWS) and "fewer digits" not in notes


def test_no_one_is_ruled_out_where_a_site_is_missing_from_the_log():
    case = study("clients", header={"n_records": len(ROWS)})
    known = np.vstack([ROWS, STRANGERS])
    (_, absent), _ = _told(case, known)
    assert min(absent) >= len(ROWS)
    case.lines = [line for line in case.lines if line["party"] != "site 0"]
    (present, absent), _ = _told(case, known)
    assert present and not absent


def test_rows_left_by_subtraction_are_no_more_exact_than_the_sums():
    case = study("totals", ROWS[:, :1] * 100)
    for line in case.lines:
        line["sums"] = foreign_digits.seven_digits(line["sums"])
    case.lines, moved = case.lines[:3], foreign.isolated_rows(case)
    last = next(row for row in range(len(ROWS)) if row not in moved)
    counted, result, _ = attacked(case, known=np.delete(case.rows, last, axis=0))
    assert any(one.method == "subtraction" for one in result.views[0].records)
    assert counted["likely"] > 0 == counted["wrong likely"]
