"""A seeded slice of benchmarks/soundness.py, and the risk model against its signals."""

from collections import Counter

import calibrate
import foreign
import foreign_protocols
import numpy as np
import pytest
import soundness

from unmean.attacks.peel import risk, signals


@pytest.mark.parametrize("first", [0, pytest.param(96, marks=pytest.mark.long)])
def test_no_verdict_is_false_on_foreign_transcripts_of_every_kind(first):
    counted = sum((soundness.judged(seed)[1] for seed in range(first, first + 96)), Counter())
    assert min(counted["proven"], counted["likely"]) > 40 and counted["clean"] > 0
    assert counted["wrong likely"] <= 0.01 * counted["likely"]
    assert counted["wrong proven"] == counted["false clean"] == counted["cleaner by a defence"] == 0


HARD_CASES = {
    "one feature, with rounded centroids": 503287,
    "one feature, with sizes up to a factor": 602479,
    "rounded means that fit wrong sizes": 706776,
    "centroids rounded to whole numbers": 709179,
    "a mover that whole centroids misplace": 715593,
    "a column that rounds to nearly nothing": 505165,
    "an outlier that rounds to a power of ten": 507404,
    "an outlier that sets the scale": 601804,
    "rounded sums of one partition in three runs": 604860,
    "sums rounded more than the centroids": 503771,
    "a first round without centroids": 506506,
    "copies under a declared grouping": 506447,
    "four copies, with labels": 500634,
    "copies on a grid that passes for rounding": 918330,
    "a mean of rows that share their categories": 703225,
    "two decimals beside an outlier": 700036,
    "float32 means beside an outlier": 704804,
    "sizes that are all even by chance": 1310424,
}


@pytest.mark.parametrize("seed", HARD_CASES.values(), ids=HARD_CASES)
def test_a_hard_case_gives_no_false_row_and_is_not_clean(seed):
    _, counted = soundness.judged(seed)
    faults = ("wrong proven", "wrong likely", "wrong exact", "clean", "cleaner by a defence")
    assert [fault for fault in faults if counted[fault]] == []


SAID_IN_FULL = {
    "a cluster of one, among centroids rounded to whole numbers": 1640,
    "an outlier alone, with sizes from centroids": 3380,
    "an outlier alone, beside a site whose rows share a cluster": 6076,
    "two rows in a narrow cell, with labels": 6335,
    "labels, with sums rounded more than the centroids": 2491,
}


@pytest.mark.parametrize("seed", SAID_IN_FULL.values(), ids=SAID_IN_FULL)
def test_a_leak_that_part_of_a_transcript_shows_is_found_in_all_of_it(seed):
    case = foreign.case(seed)
    leaked = soundness.attacked(case.text()).views[0].leaked
    assert leaked and all(soundness.rows_within(one, case.rows).any() for one in leaked)


@pytest.mark.parametrize("seed", [2702, 2651])
def test_labels_refute_two_in_one_out_though_another_round_has_none(seed):
    case = foreign.case(seed)
    labels = [{}, *({"labels": member.argmax(axis=0)} for member in case.members[1:])]
    lines = [line | some for line, some in zip(case.lines, labels, strict=True)]
    records = soundness.attacked(case.text(lines=lines)).views[0].records
    later = [one for one in records if all(term.round > 0 for term in one.terms)]
    assert later and all(soundness.is_row(one, case.rows) for one in later)


def test_a_cluster_that_filled_in_a_missing_round_is_not_taken_for_moved():
    case = foreign.case(2749)
    result = soundness.attacked(case.text(lines=case.lines[::2]))
    assert not case.lines[0]["counts"].all() and not result.views[0].records


def test_pairs_of_copies_are_not_doubted_because_larger_groups_are_mixed():
    _, counted = soundness.recall(("duplicates", "sweep", True, 12))
    assert counted["found"] >= 0.95 * counted["ceiling"] > 50 and not counted["wrong"]


def test_an_outlier_s_centroid_does_not_set_where_lengths_are_taken_from():
    case = soundness.study("outlier", "sweep", False, 7)
    offered = soundness.attacked(case.text()).views[0].records
    found = np.any([soundness.rows_within(one, case.rows) for one in offered], axis=0)
    assert found[foreign.ceiling(case)].tolist() == [True] * 17


def test_a_doubtful_group_that_may_be_copies_of_one_row_is_not_clean():
    case = foreign.case(1307386)
    (guess,) = soundness.attacked(case.text()).views[0].records
    assert guess.grade == "guess" and soundness.rows_within(guess, case.rows).sum() == 3


@pytest.mark.parametrize("seed", range(3))
def test_whole_numbers_on_a_finer_grid_do_not_make_five_rows_pass_for_copies(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(100, 20, size=(300, 5)).round(1)
    rows[30:] = rows[30:].round()
    case = foreign_protocols.hard("lloyd", rows, [0.1] * 5, [4], rng)
    counted = soundness.graded(soundness.attacked(case.text()), rows)
    assert counted["likely"] > 20 and counted["wrong likely"] == 0


@pytest.mark.parametrize("seed", [83, 107])
def test_one_shot_s_loose_cut_off_does_not_let_two_rows_pass_for_copies(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(50, 10, size=(45, 9)).round()
    case = foreign_protocols.hard("one-shot", rows, [1] * 9, range(2, 6), rng)
    counted = soundness.graded(soundness.attacked(case.text()), rows)
    assert counted["likely"] > 5 and counted["wrong likely"] == 0


def test_bounds_hold_for_decimals_that_were_once_kept_in_float32():
    rng = np.random.default_rng(0)
    rows = rng.normal(5, 1, size=(150, 5)).round(1).astype(np.float32).astype(float)
    case = foreign_protocols.hard("lloyd", rows, [None], [4], rng, standardize=True)
    result = soundness.attacked(case.text(lines=foreign_protocols.blurred(case, "2 decimals")))
    counted = soundness.graded(result, rows)
    assert counted["exact"] > 10 and counted["wrong likely"] == counted["wrong proven"] == 0


def test_rows_that_float16_blurs_widely_are_guesses_and_not_clean():
    rng = np.random.default_rng(14)
    rows = rng.normal(size=(1500, 4))
    case = foreign_protocols.hard("lloyd", rows, [None], [3], rng)
    result = soundness.attacked(case.text(lines=foreign_protocols.blurred(case, "float16")))
    guessed = [one for one in result.views[0].records if one.grade == "guess"]
    assert sum(soundness.rows_within(one, rows).any() for one in guessed) > 15
    assert soundness.graded(result, rows)["wrong likely"] == 0 and not result.is_clean


def _in_float16(case, rows, added_in):
    lines = [
        line | {"sums": [sum(rows[one].astype(added_in), np.zeros(6, added_in)) for one in member]}
        for line, member in zip(case.lines, case.members, strict=True)
    ]
    return case.text(lines=[line | {"sums": np.float16(line["sums"])} for line in lines])


@pytest.mark.parametrize(
    ("stored_in", "added_in", "size", "ks", "share"),
    [
        (np.float64, np.float64, 900, [5], 0.8),
        (np.float64, np.float64, 900, [3, 4, 5], 0.6),  # rows near a boundary lead to false ones
        (np.float16, np.float32, 900, [5], 0.8),
        (np.float16, np.float16, 150, [3, 4, 5], 0.3),
    ],
)
def test_float16_keeps_rows_inside_their_bounds(stored_in, added_in, size, ks, share):
    rng = np.random.default_rng(1)
    rows = rng.lognormal(0, 0.7, (size, 6))
    case = foreign_protocols.hard("lloyd", rows, [None], ks, rng, standardize=True)
    stored = ((rows - case.header["offset"]) / case.header["scale"]).astype(stored_in)
    counted = soundness.graded(soundness.attacked(_in_float16(case, stored, added_in)), rows)
    in_full = len(soundness.attacked(case.text()).views[0].recovered)
    assert counted["likely"] + counted["proven"] >= share * in_full > 0
    assert counted["wrong likely"] == counted["wrong proven"] == 0


def test_small_noise_leaves_most_rows_likely():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 6))
    case = foreign_protocols.hard("lloyd", rows, [None], [4], rng)
    plain, noisy = (
        soundness.graded(soundness.attacked(case.text(lines=lines)), rows)
        for lines in (None, foreign_protocols.noisy(case, 0.01, rng))
    )
    assert noisy["likely"] >= 0.6 * (plain["proven"] + plain["likely"]) > 5
    assert noisy["wrong likely"] == noisy["exact"] == 0


def test_centroids_give_the_rows_that_rounded_sums_blur():
    assert soundness.judged(503771)[1]["exact"] == 2


@pytest.mark.parametrize("kind", ["binary", "duplicates", "skewed scales", "outlier"])
def test_a_sweep_gives_nearly_all_that_it_determines(kind):
    _, counted = soundness.recall((kind, "sweep", False, 1))
    assert counted["found"] >= 0.85 * counted["ceiling"] > 0


def test_the_stored_model_was_fitted_on_the_signals_as_they_are():
    """If this fails, run benchmarks/calibrate.py."""
    stored = risk.stored_model()
    assert stored["at_sight"]["names"] == list(signals.AT_SIGHT)
    assert stored["in_hindsight"]["names"] == list(signals.IN_HINDSIGHT)
    np.testing.assert_allclose(calibrate.probe(), stored["probe"], rtol=0.02, atol=1e-3)


def test_a_cut_off_is_not_chosen_where_too_many_findings_are_wrong():
    rng = np.random.default_rng(0)
    risks = 0.1 * rng.uniform(size=(1500, 5)) ** 3
    studies = [[(risk, risk > 0.03 and rng.random() < 0.3) for risk in study] for study in risks]
    assert 0.025 < calibrate.learn_then_test(studies, 0.005)[0] <= 0.03
    assert calibrate.learn_then_test(studies[:30], 0.005)[0] == 0  # too few to vouch for any


@pytest.mark.parametrize("ranged", [True, False])
def test_copies_in_a_table_of_one_number_and_two_categories_are_counted(ranged):
    rng = np.random.default_rng(5)
    rows, step = foreign.table("one-hot", rng, 150, 8)
    case = foreign.study("one-hot", "totals", rng, rows, step, [4] * 6, ranged)
    recovered = soundness.attacked(case.text()).views[0].recovered
    found, held = (
        Counter((one.round(6) + 0.0).tobytes() for one in some)
        for some in ([one.values for one in recovered], rows)
    )
    exposed = Counter((rows[row].round(6) + 0.0).tobytes() for row in foreign.ceiling(case))
    assert found <= held and max(found.values()) > 2
    assert (found & exposed).total() >= 0.95 * exposed.total() > 50


@pytest.mark.parametrize("seed", [800348, 800975, 800761], ids=["outlier", "d=1", "constant"])
def test_float16_with_few_distinct_numbers_gives_no_false_row(seed):
    name, counted = soundness.judged_protocol(seed)
    assert name == "float16" and counted["wrong proven"] == counted["wrong likely"] == 0


@pytest.mark.parametrize("seed", [1000057, 1000368], ids=["all too tight", "one too tight"])
def test_rows_from_a_mixture_lie_inside_their_bounds(seed):
    name, counted = soundness.judged_protocol(seed)
    assert name == "mixture" and counted["likely"] >= 3 and counted["wrong likely"] == 0


COARSE_CASES = {
    "batch sums that we add up": ("mini-batch:32", "1 decimal", 5),
    "batches that seem to share their noise": ("mini-batch:32", "1 decimal", 15),
    "batches whose totals agree within the rounding": ("mini-batch:32", "1 decimal", 43),
    "batches of 2 decimals": ("mini-batch:32", "2 decimals", 36),
    "batches beside an outlier": ("mini-batch:32", "4 decimals", 4),
    "running means that pass for plain ones": ("running-mean, centroids", "float16", 12),
    "a mover that no boundary passed": ("local:3", "float16", 311),
    "wrong sizes that fit running means": ("running-mean, centroids", "2 decimals", 253),
    "wrong sizes that fit plain means": ("running-mean, centroids", "float16", 284),
    "rows that those wrong sizes give": ("running-mean, centroids", "float16", 411),
    "fuzzy counts that round to 1": ("fuzzy", "1 decimal", 22),
    "fuzzy counts that pass for repeated noise": ("fuzzy", "2 decimals", 25),
    "float32 beside another party's outlier": ("local:3", "float32", 220),
    "two close rows of a mixture, taken for one": ("mixture", "4 decimals", 94),
    "a mixture that leaves some rows open": ("mixture", "4 decimals", 38),
}


@pytest.mark.parametrize("recipe", COARSE_CASES.values(), ids=COARSE_CASES)
def test_coarse_numbers_in_another_protocol_give_no_false_row_and_are_not_clean(recipe):
    case = soundness.coarse_case(*recipe)
    result = soundness.attacked(case.text(), time_limit=3)
    counted = soundness.graded(result, case.rows)
    assert counted["wrong proven"] == counted["wrong likely"] == counted["wrong exact"] == 0
    assert not result.is_clean


def test_fuzzy_rows_that_an_outlier_blurs_are_not_exact():
    _, counted = soundness.judged_coarse(2001924)
    assert counted["likely"] > 0 and counted["wrong likely"] == counted["wrong exact"] == 0


def test_a_soft_fit_whose_points_all_die_gives_no_warning_and_no_false_verdict():
    _, counted = soundness.judged_protocol(1501960)
    assert counted["wrong proven"] == counted["wrong likely"] == counted["false clean"] == 0
