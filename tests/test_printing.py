"""Numbers that were printed, or multiplied after they were rounded, are no sharper than before."""

from collections import Counter

import foreign_layouts
import foreign_printing
import numpy as np
import pytest
import soundness
from outside import ROWS, attacked, study

import unmean
from unmean.attacks.equations.precisions import Precisions
from unmean.attacks.equations.spelling import apparent_precision


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        *((np.float32, spec) for spec in (".9g", ".12g", ".15g", ".8f", ".10f")),
        *((np.float16, spec) for spec in (".6g", ".10g", ".4f", ".6f")),
        *((float, spec) for spec in (".3g", ".15g", ".4f")),
    ],
)
@pytest.mark.parametrize("code", [[], [9999.0]])
def test_printed_numbers_lie_within_their_apparent_precision_and_fill_it(kind, spec, code):
    true = np.random.default_rng(0).normal(0, 3, 40)
    printed = np.array([float(format(float(kind(one)), spec)) for one in [*true, *code]])
    shares = np.abs(printed[:40] - true) / apparent_precision(printed).error(np.abs(true))
    assert 0.2 < shares.max() <= 1


def test_float16_shows_in_its_shortest_spelling_and_short_decimals_do_not_pass_for_it():
    true = np.random.default_rng(0).normal(0, 30, 60)
    shortest = np.array([float(str(one)) for one in true.astype(np.float16)])
    assert apparent_precision(shortest).relative == 2 * 2.0**-11
    assert apparent_precision(np.append(true.round(1), [*range(40), 100.3])).relative < 1e-9


def test_nothing_false_is_said_of_printed_numbers():
    counted = sum((soundness.judged_printing(seed)[1] for seed in range(0, 96, 3)), Counter())
    assert min(counted["proven"], counted["likely"]) > 10
    assert counted["wrong proven"] == counted["wrong likely"] == counted["false clean"] == 0


@pytest.mark.parametrize(
    "seed",
    [
        *(885, 1845),  # beside a column that is too large to show the last decimal
        *(1036, 3284),  # beside a code of 99999, which seems to have few digits
    ],
)
def test_decimals_are_found_beside_large_numbers(seed):
    _, counted = soundness.judged_printing(seed)
    assert counted["proven"] + counted["likely"] > 0
    assert counted["wrong proven"] == counted["wrong likely"] == 0


def test_a_few_sums_have_the_type_of_the_centroids():
    _, counted = soundness.judged_digits(1901036)
    assert counted["proven"] == 1 and counted["wrong proven"] == 0


def test_round_off_that_an_outlier_magnifies_leaves_no_exact_row():
    _, case = foreign_printing.case(12)
    found = attacked(case)[1].views[0].leaked
    blurred = [one for one in found if one.error_bound.max() > 0.01 * np.abs(one.values).max()]
    assert blurred and not any(one.exact for one in blurred)


@pytest.mark.parametrize("view", ["clients", "totals"])
def test_counts_times_rounded_means_are_no_copies_of_one_row(view):
    case = study(view, ROWS.round(2), {"step": [0.01] * 6})
    assert "rounded means" not in attacked(case)[2]
    foreign_printing.WAYS["counts times means of 2 decimals"](case)
    counted, _, notes = attacked(case)
    assert "counts times rounded means" in notes
    assert counted["wrong likely"] == counted["wrong proven"] == 0


def _precision_of_centroids(write_lines, tables):
    lines = [{"round": number, "centroids": table} for number, table in enumerate(tables)]
    return Precisions(unmean.read_transcript(write_lines(lines))).of("centroids")


@pytest.mark.parametrize("way", foreign_layouts.WAYS)
def test_tables_that_were_printed_unevenly_lie_within_their_precision_and_fill_it(write_lines, way):
    case = study("means", (ROWS - 1) * [1, 30, 0.1, 5, 200, 1])
    true = np.array([line["centroids"] for line in case.lines])
    foreign_layouts.WAYS[way](case)
    printed = np.array([line["centroids"] for line in case.lines])
    errors = _precision_of_centroids(write_lines, printed).error(np.abs(true))
    assert 0.2 < (np.abs(printed - true) / errors).max() <= 1


def test_columns_that_are_short_by_nature_do_not_widen_the_others_bounds(write_lines):
    tables = ROWS[:16].round(6).reshape(4, 4, 6)
    tables[..., :3] = np.random.default_rng(0).choice([0, 0.5, 1, 70], (4, 4, 3))
    assert _precision_of_centroids(write_lines, tables).error(np.ones(1)) < 1e-6


def test_nothing_false_is_said_of_tables_that_were_printed_unevenly():
    counted = sum((soundness.judged_layout(seed)[1] for seed in (118, 714, 1011, 1191)), Counter())
    assert counted["proven"] > 0 and counted["wrong proven"] == counted["wrong likely"] == 0
