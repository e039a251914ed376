"""Rows that are nearly copies of each other, and runs whose totals hide that their rows differ."""

import foreign
import foreign_runs
import numpy as np
import pytest
import soundness
from outside import ROWS, attacked

import unmean
from unmean.attacks.peel.near_copies import Misses, near_copy_odds

ON_GRID, NEARLY, UNRELATED = (Misses(missed, 12, 0.5) for missed in (0, 1, 6))


def test_copies_are_believed_once_several_pairs_fit_and_none_just_misses():
    assert near_copy_odds(ON_GRID, [UNRELATED] * 9) > 0.1
    assert near_copy_odds(ON_GRID, [UNRELATED] * 9 + [ON_GRID] * 12) < 0.01
    assert near_copy_odds(ON_GRID, [NEARLY] * 12 + [ON_GRID] * 12) > 1


def test_copies_need_no_evidence_where_rows_are_drawn_again():
    assert near_copy_odds(ON_GRID, [], resampled=True) < 0.01
    assert near_copy_odds(ON_GRID, [NEARLY] * 4, resampled=True) > 0.01


@pytest.mark.parametrize("view", ["totals", "labels"])
@pytest.mark.parametrize("differ", [True, False])
def test_two_visits_of_a_patient_are_no_copies(view, differ):
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.normal(size=(70, 12)), 2, axis=0)
    rows[:, 0] += differ * rng.normal(0, 0.2, len(rows))
    case = foreign.study("", view, rng, rows.round(1), [0.1] * 12, [3, 4, 5, 6], ranged=True)
    counted, result, _ = attacked(case)
    assert not (counted["wrong likely"] or result.is_clean)
    assert differ or counted["likely"] > 20


def test_one_pair_on_the_grid_is_offered_as_a_guess():
    case = foreign.case(6906)
    (guess,) = soundness.attacked(case.text()).views[0].records
    assert guess.grade == "guess" and soundness.rows_within(guess, case.rows).sum() == 2


@pytest.mark.parametrize(("missed", "clean"), [(1, False), (6, True)])
def test_the_mean_of_one_patient_s_two_visits_is_not_clean(write_lines, missed, clean):
    pair = 2 * np.arange(20, 32) + (np.arange(12) < missed)
    others = np.random.default_rng(0).integers(2000, 5000, (3, 12))
    line = {"round": 0, "counts": [2, 31, 47, 61], "sums": np.vstack([pair, others])}
    assert unmean.attack(write_lines([line], step=[1] * 12)).is_clean == clean


@pytest.mark.parametrize("seed", [458, 1307])
def test_runs_that_are_each_standardized_are_not_subtracted(seed):
    way, case = foreign_runs.case(seed)
    counted, _, notes = attacked(case)
    assert "each run standardized" in way and "may be over different rows" in notes
    assert counted["likely"] > 0 == counted["wrong proven"] + counted["wrong likely"]


def test_runs_that_share_a_relation_need_no_stated_scaling():
    rows = (ROWS - ROWS.mean(axis=0)) / ROWS.std(axis=0)
    case = foreign.study("", "totals", np.random.default_rng(0), rows, [None], [3, 4, 5, 6], False)
    counted, result, notes = attacked(case)
    spanning = [one for one in result.views[0].recovered if len({t.run for t in one.terms}) > 1]
    assert spanning and "different rows" not in notes and not counted["wrong likely"]


@pytest.mark.parametrize("parties", [1, 3])
@pytest.mark.parametrize("anew", [True, False])
def test_a_new_row_is_read_only_from_releases_with_one_scaling(write_lines, parties, anew):
    lines, rng = [], np.random.default_rng(0)
    for release, size in enumerate((149, 150)):
        basis = ROWS[: size if anew else 149]
        rows = (ROWS[:size] - basis.mean(axis=0)) / basis.std(axis=0)
        for number, (centroids, labels) in enumerate(foreign.lloyd(rows, 3, rng)[0]):
            for party in range(parties):
                member = (labels == np.arange(3)[:, None]) & (np.arange(size) % parties == party)
                line = {"release": release, "round": number, "centroids": centroids}
                line |= {"party": str(party)} if parties > 1 else {}
                lines.append(line | {"counts": member.sum(axis=1), "sums": member @ rows})
    (view,) = unmean.attack(write_lines(lines, version=2)).views
    joined = [one.values for one in view.records if one.method == "releases"]
    assert ("centred or ranked anew" in " ".join(view.notes)) == anew
    assert not joined if anew else np.allclose(joined, rows[-1:]) and len(joined) == 1
