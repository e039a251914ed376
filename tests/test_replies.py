"""Clients that send other numbers than plain counts and sums, and servers that do not average."""

from collections import Counter

import foreign
import foreign_replies
import numpy as np
import pytest
import soundness
from outside import ROWS, attacked, study

import unmean


def test_nothing_false_is_said_of_weights_medians_or_shares():
    seeds = [*range(16), *range(32, 40), 252, 360, 722, 1331, 1567, 2101725, 2101934]
    counted = sum((soundness.judged_reply(seed)[1] for seed in seeds), Counter())
    assert counted["likely"] > 0
    assert counted["wrong proven"] == counted["wrong likely"] == counted["false clean"] == 0


def _one_round(write_lines, counts, means, field="sums", **header):
    means = np.array(means, float)
    sent = means * np.array(counts)[:, None] if field == "sums" else means
    line = {"round": 0, "centroids": CENTROIDS, "counts": counts, field: sent}
    return unmean.attack(write_lines([line], **header))


CENTROIDS = np.array([[1 / 7, 1 / 3], [36 / 7, 16 / 3]])
MEANS = [[2**-0.5, 3**-0.5], [26**0.5, 27**0.5]]


def test_a_weight_near_one_is_no_count(write_lines):
    assert _one_round(write_lines, [1, 9], MEANS).views[0].recovered
    result = _one_round(write_lines, [1.04, 8.9], MEANS)
    assert not (result.leaks or result.is_clean)


def test_weights_are_not_called_noise_that_repeats():
    _, result, notes = attacked(foreign_replies.case(0)[1])
    assert "sums of weights" in notes and "repeats" not in notes and not result.is_clean


def test_shares_give_the_rows_that_the_means_alone_do():
    case = study("party means", ROWS.round(2), {"step": [0.01] * 6})
    plain = attacked(case)[0]
    for line, member in zip(case.lines, case.members, strict=True):
        line["counts"] = member.sum(axis=1) / member.sum()
    counted, _, notes = attacked(case)
    assert counted["likely"] == plain["likely"] > 0 and "shares of 1" in notes


@pytest.mark.parametrize(
    ("counts", "header", "sign"),
    [
        ([5, 20], {}, "seem rounded"),
        ([6, 94], {}, "seem per cent"),
        ([5, 21], {}, "seem raised to 5"),
        ([0, 21], {}, "whose count is 0"),
        ([6, 21], {"n_records": 22}, "more than `n_records`"),
    ],
)
def test_counts_that_may_hide_a_lone_row_are_not_clean(write_lines, counts, header, sign):
    result = _one_round(write_lines, counts, MEANS, "means", **header)
    assert not result.is_clean and sign in " ".join(result.views[0].notes)


@pytest.mark.parametrize("counts", [[5, 20], [6, 94], [5, 21]])
def test_n_records_bears_round_counts_out(write_lines, counts):
    assert _one_round(write_lines, counts, MEANS, "means", n_records=sum(counts)).is_clean


@pytest.mark.parametrize(("sizes", "is_doubted"), [((5, 8), False), ((5, 5), True)])
def test_a_steady_total_bears_out_a_count_of_five_that_changes(write_lines, sizes, is_doubted):
    parts = (np.split(ROWS[:40], cuts) for cuts in zip(sizes, (19, 23), strict=True))
    lines = [
        {"round": number, "counts": list(map(len, some)), "means": [one.mean(0) for one in some]}
        for number, some in enumerate(parts)
    ]
    notes = " ".join(unmean.attack(write_lines(lines)).views[0].notes)
    assert ("raised to 5" in notes) == is_doubted


@pytest.mark.parametrize("stand_in", [CENTROIDS[0], [0, 0]])
def test_an_empty_cluster_that_counts_one_is_no_row(write_lines, stand_in):
    assert _one_round(write_lines, [1, 9], [stand_in, MEANS[1]], n_records=10).leaks
    result = _one_round(write_lines, [1, 9], [stand_in, MEANS[1]], n_records=9)
    assert not result.leaks and "empty or kept back" in " ".join(result.views[0].notes)


def test_a_centroid_off_the_grid_of_the_other_sums_is_no_row(write_lines):
    assert not _one_round(write_lines, [1, 9], [CENTROIDS[0], [46.1 / 9, 47.3 / 9]]).leaks


def test_sums_over_the_size_of_their_site_are_set_aside():
    case = study("clients")
    for line in case.lines:
        line["sums"] = line["sums"] / line["counts"].sum()
    counted, _, notes = attacked(case)
    assert "divided by its number of rows" in notes
    assert counted["wrong proven"] == counted["wrong likely"] == 0


def test_one_masked_line_puts_the_other_parties_lone_rows_in_doubt(write_lines):
    line = {"round": 0, "centroids": CENTROIDS, "sums": 9 * np.array(MEANS)}
    lines = [line | {"party": "a", "counts": [0, 9]}, line | {"party": "b", "counts": [1, 9]}]
    assert unmean.attack(write_lines(lines[1:])).leaks
    assert not unmean.attack(write_lines(lines)).leaks


def _masked(fresh):
    case, rng = study("clients"), np.random.default_rng(0)
    parties = len({line["party"] for line in case.lines})
    masks = rng.normal(0, 1000, (len(case.lines) // parties, parties, 4, 6))
    masks -= masks.mean(axis=1, keepdims=True)
    for place, line in enumerate(case.lines):
        line["sums"] = line["sums"] + masks[place // parties * fresh, place % parties]
    return case


def test_fresh_masks_leave_the_rows_that_the_totals_give():
    case = _masked(fresh=True)
    counted, result, notes = attacked(case)
    totals = {}
    for line, member in zip(case.lines, case.members, strict=True):
        own = totals.setdefault(line["round"], line | {"party": None, "counts": 0, "sums": 0})
        own["counts"] += member.sum(axis=1)
        own["sums"] += member @ case.rows
    case.lines = list(totals.values())
    assert counted["exact"] == attacked(case)[0]["exact"] > 0
    assert {one.party for one in result.views[0].recovered} == {None}
    assert counted["wrong exact"] == 0 and "The totals were attacked" in notes


def test_one_mask_in_all_rounds_leaves_the_rows_that_move():
    counted, _, notes = attacked(_masked(fresh=False))
    assert counted["likely"] > 5 and "as with masks" in notes
    assert counted["proven"] == counted["wrong likely"] == 0


@pytest.mark.parametrize(
    "seed",
    [
        *(1749, 429, 1141),  # several parties send one centroid in place of a cluster
        *(435, 558),  # sums over the site's size
        *(929, 1882, 1292),  # masks
    ],
)
def test_a_single_round_of_other_sums_proves_no_false_row(seed):
    _, counted = soundness.judged_reply(seed)
    assert counted["wrong proven"] == counted["wrong likely"] == counted["false clean"] == 0


def test_a_centroid_that_went_half_the_way_is_no_row():
    rows = np.vstack([ROWS[:4], 50 * ROWS[30]])
    case, centroids = study("totals", rows), np.array([rows[0], 5 * ROWS[30], -rows[0]])
    case.lines = []
    for number in range(5):
        case.lines.append({"round": number, "centroids": centroids, "counts": [4, 1, 0]})
        centroids = np.mean([centroids, [rows[:4].mean(axis=0), rows[4], centroids[2]]], axis=0)
    counted, result, _ = attacked(case)
    assert counted["wrong likely"] == 0 and not result.is_clean


def test_counts_that_are_all_negative_are_no_crash(write_lines):
    assert not _one_round(write_lines, [-3, -9], MEANS).is_clean


def test_a_transcript_with_nothing_left_to_read_is_no_crash(write_lines):
    line = {"round": 0, "counts": [0.25, 0.75], "sums": MEANS}
    result = unmean.attack(write_lines([line], lower=[0, 0], upper=[9, 9]))
    assert not result.is_clean and "shares of 1" in " ".join(result.views[0].notes)


@pytest.mark.parametrize("header", [{}, {"offset": [1 / 7, 1 / 3], "scale": [3**0.5, 7**0.5]}])
def test_two_parties_may_each_hold_the_short_row_that_a_run_starts_from(write_lines, header):
    rows = np.array([[1.5, 2], [20.5, 30], [20.3, 31]])
    sent = (rows - header.get("offset", 0)) / header.get("scale", 1)
    line = {"round": 0, "centroids": sent[:2], "counts": [1, 10], "sums": [sent[0], 10 * sent[2]]}
    result = unmean.attack(write_lines([line | {"party": one} for one in "ab"], **header))
    proven = [one for one in result.views[0].records if one.grade == "proven"]
    assert [one.values.round(9).tolist() for one in proven] == [[1.5, 2]] * 2


@pytest.mark.parametrize("factor", [1e-310, 1e-170])
def test_numbers_too_small_to_square_are_not_clean_and_no_crash(factor):
    case = study("totals")
    for line in case.lines:
        line |= {field: line[field] * factor for field in ("centroids", "sums")}
    _, result, notes = attacked(case)
    assert "below 1e-100" in notes and not result.is_clean


def test_small_units_change_nothing():
    plain, small = (attacked(study("totals", ROWS * unit))[0] for unit in (1, 2.0**-100))
    assert plain == small and plain["likely"] > 0


def test_a_cluster_that_only_changes_its_number_does_not_bear_out_counts_per_cent():
    way, case = foreign_replies.case(2401007)
    assert way == "counts per cent" and foreign.isolated_rows(case)
    assert not soundness.attacked(case.text()).is_clean
