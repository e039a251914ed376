"""Plain Lloyd as people log it: no habit gives a false row or a false all-clear."""

import foreign
import foreign_habits
import numpy as np
import pytest
import soundness
from sklearn.datasets import load_wine

import unmean

WINE = load_wine().data
ROWS = (WINE - WINE.mean(axis=0)) / WINE.std(axis=0)


def study(view="clients", rows=ROWS):
    return foreign.study("", view, np.random.default_rng(1), rows, [None], [3, 4, 5], ranged=True)


def seen(made):
    return soundness.attacked(made.text()).views[0]


def are_rows(findings, rows):
    return all(soundness.rows_within(finding, rows).any() for finding in findings)


@pytest.mark.parametrize("view", ["clients", "totals"])
@pytest.mark.parametrize(
    ("habit", "named"),
    [
        ("means as sums", "`sums` that seem to be means"),
        ("offsets as sums", "`sums` that seem to be offsets"),
        ("running totals", "`sums` that seem to be running totals"),
        ("the centroid as one more row", "the centroid added"),
        ("changes as sums", "`sums` that seem to be changes"),
        ("sums as means", "`means` that seem to be sums"),
        ("offsets as means", "`means` that seem to be offsets"),
        ("new centroids", "each round's result"),
        ("the total inertia, shared out", "`inertia` that could not be tied"),
    ],
)
def test_a_field_that_holds_something_else_is_named_and_the_rest_attacked(view, habit, named):
    made = foreign_habits.logged(study(view, ROWS + 1), habit)
    result = seen(made)
    assert named in " ".join(result.notes)
    assert result.leaked and are_rows(result.leaked, made.rows)


@pytest.mark.parametrize("view", ["clients", "totals"])
def test_a_plain_log_is_not_suspected(view):
    assert seen(study(view)).notes == ()


def test_renumbered_clusters_that_have_settled_are_not_taken_for_new_centroids():
    made = study("totals")
    last = made.lines[-1]
    turned = [
        last
        | {"round": number}
        | {key: np.roll(last[key], number, axis=0) for key in ("centroids", "counts", "sums")}
        for number in range(6)
    ]
    assert soundness.attacked(made.text(lines=turned)).views[0].fits


def test_blanked_sums_are_no_rows_of_zeros():
    made = foreign_habits.logged(study(), "small clusters' sums blanked")
    result = seen(made)
    assert "a sum of zeros" in " ".join(result.notes)
    assert result.leaked and are_rows(result.leaked, made.rows)


def test_one_sender_that_blanks_its_sums_puts_the_zeros_of_all_in_doubt():
    _, made = foreign_habits.case(1301808)
    findings = seen(made).records
    assert findings and are_rows([one for one in findings if one.grade == "proven"], made.rows)


def test_a_blanked_row_that_never_moves_is_no_row_of_zeros():
    _, made = foreign_habits.case(1502570)
    result = seen(made)
    assert "a sum of zeros" in " ".join(result.notes) and are_rows(result.leaked, made.rows)


def test_a_true_row_of_zeros_is_read(write_lines):
    line = {"round": 0, "centroids": [[0.1, 0.1], [5, 5]], "counts": [1, 9]}
    path = write_lines([line | {"sums": [[0, 0], [317 / 7, 325 / 7]]}])
    assert [one.values.tolist() for one in unmean.attack(path).views[0].leaked] == [[0, 0]]


def test_a_row_alone_lies_within_its_bound_though_its_digits_were_cut_off(write_lines):
    line = {"round": 0, "party": "a", "centroids": [[1 / 7, 1 / 3], [5, 5]], "counts": [1, 9]}
    path = write_lines([line | {"sums": [[0.41, 0.27], [45.28, 46.43]]}])
    (finding,) = unmean.attack(path).views[0].approximate
    assert are_rows([finding], np.array([[0.4199, 0.2799]]))


@pytest.mark.parametrize("habit", ["inertia in whole numbers", "inertia, with rounded centroids"])
def test_coarse_inertia_confirms_no_false_row(habit):
    made = foreign_habits.logged(study(), habit)
    claimed = [one for one in seen(made).records if one.grade != "guess"]
    assert len(claimed) > 20 and are_rows(claimed, made.rows)


@pytest.mark.parametrize(
    ("seed", "named"),
    [
        (1600608, "kept back"),  # in a yes/no table, where a row of zeros is no surprise
        (1600036, "seem to be offsets"),  # in two rounds and two features
    ],
)
def test_a_habit_that_leaves_few_traces_is_still_named(seed, named):
    _, made = foreign_habits.case(seed)
    result = seen(made)
    assert are_rows(result.recovered, made.rows) and named in " ".join(result.notes)


def test_blanked_answers_show_in_the_centroids_that_the_server_made_of_them():
    _, made = foreign_habits.case(1900848)
    result = seen(made)
    assert "a sum of zeros" in " ".join(result.notes) and are_rows(result.leaked, made.rows)
