"""Sums that are sent in fixed point, as a narrow float or as int8, from an outside loop."""

from collections import Counter

import foreign
import foreign_packing
import numpy as np
import pytest
import soundness

from unmean.attacks.equations.bits import Bits, Levels

ROWS = np.random.default_rng(0).lognormal(0, 0.5, (150, 6))


def _graded(case):
    result = soundness.attacked(case.text())
    return soundness.graded(result, case.rows), result


def _study(packing, view):
    return foreign_packing.study(packing, view, ROWS, [None], 4, np.random.default_rng(1))


def _packed(packing):
    rng = np.random.default_rng(0)
    return [foreign_packing.PACKINGS[packing](sums, rng) for sums in rng.normal(0, 9, (5, 4, 6))]


@pytest.mark.parametrize(
    ("packing", "relative", "unit"),
    [("8 binary places", 0, 2**-8), ("32 binary places", 0, 2**-32), ("bfloat16", 2**-8, 0)],
)
def test_the_bits_show_the_format(packing, relative, unit):
    bits = Bits(np.ravel(_packed(packing)))
    assert (bits.relative, bits.unit) == (relative, unit)


@pytest.mark.parametrize(
    ("packing", "levels"),
    [("int8", Levels(127, True)), ("uint8", Levels(255, False)), ("32 binary places", None)],
)
def test_levels_are_told_from_other_numbers(packing, levels):
    assert Levels.of([sums.ravel() for sums in _packed(packing)]) == levels


@pytest.mark.parametrize(
    ("packing", "view", "share"),
    [
        ("8 binary places", "clients", 0.9),
        ("8 binary places", "totals", 0.8),
        ("12 binary places, rounded at random", "totals", 0.8),
        ("16 binary places", "means", 0.8),
        ("bfloat16", "clients", 0.4),
        ("int8", "clients", 0.1),
    ],
)
def test_rows_from_few_bits_are_approximate_and_inside_their_bounds(packing, view, share):
    case = _study(packing, view)
    counted, _ = _graded(case)
    assert counted["proven"] + counted["likely"] >= share * len(foreign.ceiling(case)) > 0
    assert counted["exact"] == counted["wrong proven"] == counted["wrong likely"] == 0


def test_sums_that_lose_their_small_entries_give_no_row_and_name_the_cause():
    counted, result = _graded(_study("the larger half", "clients"))
    assert counted["proven"] == counted["likely"] == 0 and not result.is_clean
    assert any("compressed" in note for note in result.views[0].notes)


HARD_CASES = {
    "totals that pass for fixed point": ("bfloat16", "totals", 1068),
    "rounds that keep their total by luck": ("8 binary places", "means", 149),
    "different rows whose mean snaps to the grid": (
        "12 binary places, rounded at random",
        "means",
        147,
    ),
    "one round that misses 0 by part of a row": ("int8", "totals", 4356),
    "one round whose lone row lacks entries": ("the larger half", "totals", 3636),
    "the same at one client": ("the larger half", "clients", 3245),
    "a column that is never sent": ("the larger half", "totals", 1333),
    "lost entries that pass for sampling": ("the larger half", "totals", 4787),
    "lost clusters that pass for kept back": ("the larger half", "clients", 9579),
    "the same, off the grid": ("the larger half", "totals", 7664),
    "a mean off the grid, with one row left for it": ("the larger half", "means", 4220),
}


@pytest.mark.parametrize("recipe", HARD_CASES.values(), ids=HARD_CASES)
def test_a_hard_case_gives_no_false_row_and_is_not_clean(recipe):
    counted, result = _graded(foreign_packing.case(*recipe))
    assert counted["wrong proven"] == counted["wrong likely"] == 0 and not result.is_clean


OFFSETS = {
    "the mean": lambda rows: rows.mean(axis=0),
    "the mean in float32": lambda rows: rows.astype(np.float32).mean(axis=0).astype(float),
    "the mean to 3 decimals": lambda rows: rows.mean(axis=0).round(3),
    "the mean of other rows": lambda rows: rows[3:].mean(axis=0),
    "the least value": lambda rows: rows.min(axis=0),
}


@pytest.mark.parametrize("offset", OFFSETS.values(), ids=OFFSETS)
def test_a_lone_row_of_one_exact_round_is_proven_under_any_offset(offset):
    rows = np.vstack([[40, 40, 40, ROWS[:, 3].min() / 2, ROWS[:, 4].mean(), 1], ROWS])
    header = {"offset": offset(rows), "scale": rows.std(axis=0), "n_records": len(rows)}
    sent = (rows - header["offset"]) / header["scale"]
    sums, counts = np.array([sent[0], sent[1:].sum(axis=0)]), np.array([1, len(ROWS)])
    line = {"round": 0, "centroids": sums / counts[:, None], "counts": counts, "sums": sums}
    counted, _ = _graded(foreign.Case("", "totals", "", rows, header, [line], []))
    assert (counted["proven"], counted["wrong proven"]) == (1, 0)


def test_sums_that_repeat_by_chance_cost_no_rows_of_mini_batches():
    counted, _ = _graded(soundness.coarse_case("mini-batch:32", "2 decimals", 7))
    assert counted["likely"] > 5 and counted["wrong likely"] == 0


@pytest.mark.parametrize("view", ["clients", "totals", "means"])
def test_rows_that_are_binary_fractions_by_nature_stay_exact(view):
    rows, counted = (16 * ROWS).round() / 16, Counter()
    for seed in range(3):
        rng = np.random.default_rng(seed)
        counted += _graded(foreign.study("", view, rng, rows, [None], [4], ranged=True))[0]
    assert counted["exact"] == counted["proven"] + counted["likely"] > 5
    assert counted["wrong exact"] == 0
