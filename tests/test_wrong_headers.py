"""Headers that some rows break, on transcripts from an outside loop."""

from collections import Counter

import foreign
import foreign_headers
import numpy as np
import pytest
import soundness

ROWS = np.random.default_rng(0).lognormal(0, 0.5, (150, 6))


def _study(view, rows, header, seed=1):
    case = foreign.study("", view, np.random.default_rng(seed), rows, [None], [4], ranged=False)
    case.header = header
    return case


def _attacked(case):
    result = soundness.attacked(case.text())
    return soundness.graded(result, case.rows), result


def _has_note(result, words):
    return any(words in note for note in result.views[0].notes)


def test_no_verdict_is_false_under_any_slip():
    counted = sum((soundness.judged_header(seed)[1] for seed in range(0, 288, 5)), Counter())
    assert min(counted["proven"], counted["likely"]) > 20
    assert counted["wrong proven"] == counted["false clean"] == 0
    assert counted["wrong likely"] <= 0.01 * counted["likely"]


@pytest.mark.parametrize("seed", [17, 25, 880])
def test_a_filled_in_mean_does_not_multiply_the_cluster_sizes(seed):
    counted, result = _attacked(foreign_headers.case(seed)[1])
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
    counted, result = _attacked(case)
    values = np.array([one.values for one in result.views[0].recovered])
    assert ((values < case.header["lower"] - 1e-6) | (values > case.header["upper"] + 1e-6)).any()
    assert counted["wrong proven"] == 0


def test_filled_in_values_and_codes_are_not_said_to_be_noise():
    filled, coded = ROWS.round(1), ROWS.round(1)
    filled[:9, 0], coded[:9, 0] = filled[9:, 0].mean(), -99
    counted, result = _attacked(_study("totals", filled, {"step": [0.1] * 6}))
    assert counted["likely"] > 0 == counted["wrong likely"] and not _has_note(result, "noise")
    _, result = _attacked(_study("totals", coded, {"lower": [0] * 6, "upper": [10] * 6}, seed=3))
    assert _has_note(result, "codes for missing values")


def test_rows_longer_than_1_refute_a_spherical_protocol():
    plain, _ = _attacked(_study("totals", ROWS, {}))
    counted, result = _attacked(_study("totals", ROWS, {"version": 2, "protocol": "spherical"}))
    assert counted == plain and plain["likely"] > 0 and _has_note(result, "longer than 1")


def test_shorter_rows_under_a_spherical_protocol_are_guesses():
    case = _study("totals", ROWS / 10, {"version": 2, "protocol": "spherical"})
    result = soundness.attacked(case.text())
    assert any(soundness.is_row(one, case.rows) for one in result.views[0].guesses)


def test_a_range_that_no_count_fits_proves_nothing_from_sums_alone():
    case = _study("sums", 20 * (ROWS[:, :1] - 1.2), {"lower": [90], "upper": [130]})
    counted, result = _attacked(case)
    assert counted["proven"] == 0 and _has_note(result, "contradict the stated range")


def test_means_with_fewer_decimals_than_stated_are_read_as_rounded():
    case = _study("clients", ROWS, {"decimals": 6})
    for line in case.lines:
        line["means"] = (line.pop("sums") / np.maximum(line["counts"], 1)[:, None]).round(3)
    counted, result = _attacked(case)
    assert counted["likely"] > 0 == counted["wrong likely"]
    assert not _has_note(result, "Totals differ")


def test_a_lone_row_with_one_value_off_the_grid_is_not_taken_for_several():
    _, case = foreign_headers.case(1301011)
    assert foreign.isolated_rows(case) and not soundness.attacked(case.text()).is_clean


@pytest.mark.parametrize("view", ["clients", "totals"])
def test_starts_off_the_grid_that_the_sums_show_are_no_records(view):
    counted, result = _attacked(_study(view, ROWS.round(2), {"start": "random"}))
    seeds = [one for one in result.views[0].records if one.kind == "seed"]
    assert [one.grade for one in seeds] == ["guess"] * 4 and counted["wrong proven"] == 0


def test_rounded_sums_cast_no_doubt_on_a_start_from_records():
    case = _study("totals", ROWS, {"start": "random"})
    case.lines = [line | {"sums": line["sums"].round(2)} for line in case.lines]
    seeds = [one for one in _attacked(case)[1].views[0].records if one.kind == "seed"]
    assert [one.grade for one in seeds] == ["proven"] * 4
