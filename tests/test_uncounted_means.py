"""Means without counts, of rows that show no grid, from an outside loop."""

from dataclasses import replace

import foreign
import foreign_columns
import foreign_kin
import foreign_means
import foreign_packing
import foreign_printing
import foreign_replies
import numpy as np
import pytest
import soundness

import unmean


def _study(way, seed, d=5):
    rng = np.random.default_rng(seed)
    return foreign_means.study(way, rng.standard_t(6, (300, d)), rng)


def _without_n(case):
    return replace(case, header={k: v for k, v in case.header.items() if k != "n_records"})


def _graded(case):
    result = soundness.attacked(case.text())
    return soundness.graded(result, case.rows), result


@pytest.mark.parametrize("d", [2, 8])
@pytest.mark.parametrize("way", foreign_means.WAYS)
def test_means_alone_give_most_of_the_ceiling(way, d):
    cases = [_without_n(_study(way, seed, d)) for seed in range(2)]
    graded = [_graded(case)[0] for case in cases]
    ceiling = sum(len(foreign.ceiling(case)) for case in cases)
    assert sum(one["likely"] for one in graded) >= 0.6 * ceiling > 0
    assert not any(one["wrong likely"] or one["proven"] for one in graded)


def _one_move_at_each_party(n_records):
    """Sizes of 2 and 3 become 3 and 2, as those of 4 and 6 might."""
    rows, lines = np.random.default_rng(0).normal(0, 0.1, (10, 6)), []
    rows[:, 0] += [-3, -3, 0, 3, 3] * 2
    for number, cut in enumerate((2, 3)):
        centroids = np.outer([cut - 5.5, cut + 0.5], np.eye(6)[0])
        for party, own in enumerate(np.split(rows, 2)):
            means = [part.mean(axis=0) for part in np.split(own, [cut])]
            shared = {"run": 0, "round": number, "centroids": centroids}
            lines.append(shared | {"party": f"site {party}", "means": means})
    return foreign.Case("", "", "", rows, {"n_records": n_records}, lines, [])


@pytest.mark.parametrize(("n_records", "grade"), [(10, "likely"), (13, "likely"), (17, "guess")])
def test_few_rows_to_spare_rule_out_a_common_factor(n_records, grade):
    case = _one_move_at_each_party(n_records)
    _, result = _graded(case)
    records = result.views[0].records
    assert [one.grade for one in records] == [grade] * 2 and not result.is_clean
    assert np.allclose([one.values for one in records], case.rows[[2, 7]])


def test_twice_the_rows_that_the_parties_show_leave_only_guesses():
    case = _without_n(_study(foreign_means.AVERAGED, 0))
    assert _graded(case)[0]["likely"]
    counted, result = _graded(replace(case, header=case.header | {"n_records": 600}))
    assert not counted["likely"] and "n_records on each party's lines" in repr(result)


def test_means_of_full_sums_do_not_pass_for_those_of_few_bits(write_lines):
    for means in np.random.default_rng(0).normal(size=(30, 3, 4)):
        result = unmean.attack(write_lines([{"round": 0, "party": "a", "means": means}]))
        assert "sizes could not" in repr(result) and "few bits" not in repr(result)


HARD_CASES = {
    "short fractions that cancel by chance": lambda: foreign_columns.case(1439)[1],
    "a grid that is only the means' rounding": lambda: foreign_printing.case(832)[1],
    "halved sizes that break the grid": lambda: foreign_printing.case(990)[1],
    "medians, which cancel by chance": lambda: foreign_replies.case(2400011)[1],
    "pairs that break it in one column": lambda: foreign_kin.case(635)[1],
    "sums whose bits only their sizes show": lambda: foreign_packing.case(
        "32 binary places", "means", 1031
    ),
    "rounded sums that keep two totals": lambda: foreign_packing.case(
        "8 binary places", "means", 1172
    ),
}


@pytest.mark.parametrize("case_of", HARD_CASES.values(), ids=HARD_CASES)
def test_a_hard_case_gives_no_false_row_and_is_not_clean(case_of):
    counted, result = _graded(case_of())
    assert counted["wrong likely"] == 0 and not result.is_clean
