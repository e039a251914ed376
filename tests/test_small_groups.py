"""The bounds on a small group's members, and the values that they share."""

from collections import Counter

import foreign_groups
import numpy as np
import pytest
import soundness

import unmean

RARE = np.array([[1.0, 5.13], [1, 5.57], [1, 4.71]])
COMMON = np.column_stack(
    [np.arange(3000) < 600, np.random.default_rng(0).normal(0, 1, 3000).round(2)]
)


def _groups(write_lines, small, spelled, **header):
    sums = spelled(np.array([small.sum(axis=0), COMMON.sum(axis=0)]))
    line = {"round": 0, "counts": [len(small), len(COMMON)], "sums": sums}
    return unmean.attack(write_lines([line], version=2, **header)).views[0].groups


@pytest.mark.slow
def test_members_lie_inside_the_bounds_however_the_sums_are_blurred():
    seeds = (seed for seed in range(0, 144, 2) if seed % 48 < 40)  # the last way breaks the range
    counted = sum((soundness.judged_groups(seed)[1] for seed in seeds), Counter())
    assert min(counted["proven"], counted["likely"]) > 20
    assert counted["wrong proven"] == counted["wrong likely"] == 0


def test_a_range_that_one_feature_breaks_bounds_no_one_in_another(write_lines):
    small = np.array([[9, 7.5], [9.2, 3.1]])
    (group,) = _groups(write_lines, small, np.copy, lower=[0, -6], upper=[8, 6])
    assert (group.lower <= small).all() and (small <= group.upper).all()


def test_a_cluster_of_noisy_sums_is_not_proven():
    case = foreign_groups.WAYS["noise on the sums"](19)
    groups = soundness.attacked(case.text()).views[0].groups
    assert groups and {one.grade for one in groups} <= {"likely", "guess"}


@pytest.mark.parametrize(("answers", "shared"), [([1, 1, 1], (0,)), ([1, 1, 0], ())])
def test_coarse_sums_show_a_shared_value_only_if_all_have_it(write_lines, answers, shared):
    small = np.column_stack([answers, RARE[:, 1]])
    header = {"lower": [0, -6], "upper": [1, 6], "step": [1, None], "dtype": "float16"}
    (group,) = _groups(write_lines, small, lambda sums: sums.astype(np.float16) * 1.0, **header)
    assert group.rare_features == shared


def _published(write_lines, no, yes, ayes, **header):
    answers = [ayes * yes + (6 - ayes) * no, 9 * yes + 85 * no]
    line = {"round": 0, "counts": [6, 94], "sums": np.column_stack([answers, [7**2.5, 5**5.5]])}
    return unmean.attack(write_lines([line], version=2, **header))


@pytest.mark.parametrize(("no", "yes"), [(0, 1), (1, 2), (-1, 1), (0, 100)])
def test_the_ends_of_a_range_are_the_answers_in_any_code(write_lines, no, yes):
    header = {"lower": [no, 0], "upper": [yes, 200]}
    assert _published(write_lines, no, yes, 6, **header).verdict.startswith("EXPOSED")
    assert _published(write_lines, no, yes, 5, **header).is_clean


def test_a_shared_answer_is_not_clean_for_want_of_a_range(write_lines):
    result = _published(write_lines, 0, 1, 6)
    assert not (result.is_clean or result.views[0].telling_clusters)
    assert "same rare answer" in " ".join(result.views[0].notes)
    assert _published(write_lines, 0, 1, 5).is_clean
