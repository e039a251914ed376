"""Headers that some rows break, on transcripts from an outside loop."""

from collections import Counter

import foreign
import foreign_digits
import foreign_headers
import numpy as np
import pytest
import soundness
from outside import ROWS, attacked, study


@pytest.mark.slow
def test_no_verdict_is_false_under_any_slip():
    counted = sum((soundness.judged_header(seed)[1] for seed in range(0, 288, 5)), Counter())
    assert min(counted["proven"], counted["likely"]) > 20
    assert counted["wrong proven"] == counted["false clean"] == 0
    assert counted["wrong likely"] <= 0.01 * counted["likely"]


@pytest.mark.parametrize("seed", [17, 25, 880])
def test_a_filled_in_mean_does_not_multiply_the_cluster_sizes(seed):
    counted, result, _ = attacked(foreign_headers.case(seed)[1])
    assert result.leaks and counted["likely"] > 0 == counted["wrong likely"]


@pytest.mark.parametrize("seed", [203, 786, 2235])
def test_a_row_that_only_the_range_refutes_is_a_guess(seed):
    _, case = foreign_headers.case(seed)
    result = soundness.attacked(case.text())
    guesses = [one for one in result.views[0].guesses if "stated range" in one.reason]
    assert any(soundness.is_row(one, case.rows) for one in guesses) and not result.is_clean


@pytest.mark.parametrize("seed", [237, 477])
def test_labels_give_a_row_outside_the_range_as_it_is(seed):
    _, case = foreign_headers.case(seed)
    counted, result, _ = attacked(case)
    values = np.array([one.values for one in result.views[0].recovered])
    assert ((values < case.header["lower"] - 1e-6) | (values > case.header["upper"] + 1e-6)).any()
    assert counted["wrong proven"] == 0


def test_a_secret_outside_the_range_is_told_as_it_is():
    _, case = foreign_headers.case(237)
    values = np.array([one.values for one in attacked(case)[1].views[0].recovered])
    outside = (values < case.header["lower"] - 1e-6) | (values > case.header["upper"] + 1e-6)
    row, column = np.argwhere(outside)[0]
    known = np.where(np.arange(values.shape[1]) == column, np.nan, values[[row]])
    told = attacked(case, known=known)[1].views[0].inferences
    (secret,) = (one.value for one in told if one.feature and one.person == 0)
    assert secret == pytest.approx(values[row, column])


def test_filled_in_values_and_codes_are_not_said_to_be_noise():
    filled, coded = ROWS.round(1), ROWS.round(1)
    filled[:9, 0], coded[:9, 0] = filled[9:, 0].mean(), -99
    counted, _, notes = attacked(study("totals", filled, {"step": [0.1] * 6}))
    assert counted["likely"] > 0 == counted["wrong likely"] and "noise" not in notes
    _, _, notes = attacked(study("totals", coded, {"lower": [0] * 6, "upper": [10] * 6}, seed=3))
    assert "codes for missing values" in notes


def test_rows_longer_than_1_refute_a_spherical_protocol():
    plain, _, _ = attacked(study("totals", ROWS, {}))
    counted, _, notes = attacked(study("totals", ROWS, {"version": 2, "protocol": "spherical"}))
    assert counted == plain and plain["likely"] > 0 and "longer than 1" in notes


def test_shorter_rows_under_a_spherical_protocol_are_guesses():
    case = study("totals", ROWS / 10, {"version": 2, "protocol": "spherical"})
    result = soundness.attacked(case.text())
    assert any(soundness.is_row(one, case.rows) for one in result.views[0].guesses)


def test_a_range_that_no_count_fits_proves_nothing_from_sums_alone():
    case = study("sums", 20 * (ROWS[:, :1] - 1.2), {"lower": [90], "upper": [130]})
    counted, _, notes = attacked(case)
    assert counted["proven"] == 0 and "contradict the stated range" in notes


def test_means_with_fewer_decimals_than_stated_are_read_as_rounded():
    case = study("clients", ROWS, {"decimals": 6})
    for line in case.lines:
        line["means"] = (line.pop("sums") / np.maximum(line["counts"], 1)[:, None]).round(3)
    counted, _, notes = attacked(case)
    assert counted["likely"] > 0 == counted["wrong likely"]
    assert "Totals differ" not in notes


def test_a_lone_row_with_one_value_off_the_grid_is_not_taken_for_several():
    _, case = foreign_headers.case(1301011)
    assert foreign.isolated_rows(case) and not soundness.attacked(case.text()).is_clean


@pytest.mark.parametrize("view", ["clients", "totals"])
def test_starts_off_the_grid_that_the_sums_show_are_no_records(view):
    counted, result, _ = attacked(study(view, ROWS.round(2), {"start": "random"}))
    seeds = [one for one in result.views[0].records if one.kind == "seed"]
    assert [one.grade for one in seeds] == ["guess"] * 4 and counted["wrong proven"] == 0


def test_rounded_sums_cast_no_doubt_on_a_start_from_records():
    case = study("totals", ROWS, {"start": "random"})
    case.lines = [line | {"sums": line["sums"].round(2)} for line in case.lines]
    seeds = [one for one in attacked(case)[1].views[0].records if one.kind == "seed"]
    assert [one.grade for one in seeds] == ["proven"] * 4


def _standardized(rows, spelled, **header):
    sent, scaling = foreign_digits.standardized(rows, spelled)
    case = study("totals", sent, scaling | header)
    case.rows = rows
    return case


@pytest.mark.slow
def test_no_verdict_is_false_under_the_wrong_digits():
    counted = sum((soundness.judged_digits(seed)[1] for seed in range(48)), Counter())
    assert min(counted["proven"], counted["likely"]) > 10
    assert counted["wrong proven"] == counted["wrong likely"] == counted["false clean"] == 0


@pytest.mark.parametrize("places", [2, 4])
def test_a_rounded_scaling_gives_the_same_rows_as_approximate(places):
    whole, _, _ = attacked(_standardized(ROWS, np.copy))
    counted, _, notes = attacked(_standardized(ROWS, lambda numbers: numbers.round(places)))
    assert whole["exact"] == counted["likely"] + counted["proven"] > 0 == counted["exact"]
    assert counted["wrong likely"] == counted["wrong proven"] == 0 and "be rounded" in notes


@pytest.mark.parametrize("seed", [16, 56, 173, 653, 2264])
def test_a_rounded_scaling_is_allowed_for_where_some_of_its_numbers_end_early(seed):
    _, counted = soundness.judged_digits(seed)
    assert counted["likely"] + counted["proven"] > 0
    assert counted["wrong likely"] == counted["wrong proven"] == 0


@pytest.mark.parametrize("seed", [1500030, 1500555, 1600781, 1601166])
def test_a_scaling_of_three_digits_is_doubted_where_no_total_can_tell(seed):
    _, counted = soundness.judged_digits(seed)
    assert counted["likely"] > 0 == counted["wrong likely"] == counted["exact"]


def test_a_short_scaling_that_was_really_used_leaves_rows_exact():
    offset, scale = ROWS.mean(axis=0).round(4), ROWS.std(axis=0).round(4)
    case = study("totals", (ROWS - offset) / scale, {"offset": offset, "scale": scale})
    case.rows = ROWS
    counted, _, notes = attacked(case)
    assert counted["exact"] > 0 == counted["wrong exact"] and "rounded" not in notes


def test_another_scaling_shows_against_the_stated_grid():
    case = _standardized(ROWS.round(2), np.copy, step=[0.01] * 6)
    case.header["scale"] = case.rows.std(axis=0, ddof=1)
    counted, result, notes = attacked(case)
    assert counted["wrong likely"] == counted["wrong proven"] == 0 and not result.is_clean
    assert "the ones that the run used" in notes
