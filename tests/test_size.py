"""Large studies: the sparse ceiling, many clusters, deadlines and progress."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs

import unmean
from unmean import clock, criterion, elimination, memberships, tasks
from unmean.attacks import dispatch, hurrying
from unmean.attacks.published.tar import guess_trajectories
from unmean.attacks.strongest import strongest
from unmean.criterion import by_subtraction, determined
from unmean.findings.model import timed_out
from unmean.protocols import trajectories


def overlapping(rows, features):
    return make_blobs(rows, features, centers=12, cluster_std=6, random_state=0)[0]


def planted(seed):
    """The first 300 unknowns have rows enough, and none is alone in one; the others are free."""
    rng = np.random.default_rng(seed)
    matrix = np.zeros((800, 900), dtype=int)
    for number, row in enumerate(matrix):
        size = rng.choice([3, 5, 40])
        row[rng.choice(300 if number < 400 else 900, size, replace=False)] = rng.choice(
            [-1, 1], size
        )
    return sparse.csr_array(matrix)


@pytest.mark.parametrize("seed", range(3))
def test_sparse_elimination_agrees_with_dense(seed, monkeypatch):
    monkeypatch.setattr(elimination, "_WIDE", 100)
    found, whole = elimination.determined_in_time(matrix := planted(seed))
    assert whole and found.tolist() == determined(matrix).tolist()
    assert by_subtraction(matrix)[0].sum() < 290 < found.sum() < 800


def test_a_flat_matrix_too():
    free = np.random.default_rng(0).integers(-1, 2, (800, 5000)) * (np.arange(800) >= 400)[:, None]
    found, whole = elimination.determined_in_time(matrix := sparse.hstack([planted(0), free]))
    assert whole and found.tolist() == determined(matrix).tolist() and found.sum() > 290


def test_rounded_weights_are_the_exact_ones(monkeypatch):
    seen = unmean.simulate(overlapping(2000, 4), 6, view="totals")
    guessed = guess_trajectories(
        np.array([m.sums[:, 0] for m in seen.messages]), np.random.default_rng(0)
    )
    with monkeypatch.context() as patch:
        patch.delattr(criterion, "fmpz_mat")
        quick = criterion.solved_unknowns(guessed)
    monkeypatch.setattr(criterion, "_QUICK_IF_EXACT", np.inf)
    assert len(guessed) > 100 and quick
    np.testing.assert_equal(quick, criterion.solved_unknowns(guessed))


def test_out_of_time_the_ceiling_is_what_subtraction_reaches():
    matrix = sparse.vstack([planted(0), sparse.eye_array(1, 900, dtype=int)])
    with clock.within(0):
        found, whole = elimination.determined_in_time(matrix)
    assert (np.flatnonzero(found).tolist(), whole) == ([0], False)


def test_out_of_time_the_ceiling_keeps_the_sites_that_it_has_done(iris, monkeypatch):
    options = {"view": "clients", "repeats": 1, "restarts": 4}
    whole = unmean.audit(iris, 4, **options).to_dict()["views"][0]
    checks = iter([False, False])
    monkeypatch.setattr(trajectories, "clock", SimpleNamespace(is_late=lambda: next(checks, True)))
    cut = unmean.audit(iris, 4, **options).to_dict()["views"][0]
    assert set() < set(cut["exposed_rows"]) < set(whole["exposed_rows"])
    assert cut["ceiling_is_at_least"]


def test_a_ceiling_that_the_time_limit_cuts_off_is_at_least_and_never_clean(iris):
    result = unmean.audit(iris, 1, view="totals", repeats=1, time_limit=1e-9)
    assert "at least 0" in repr(result) and not result.is_clean
    assert result.to_dict()["views"][0]["ceiling_is_at_least"]


@pytest.mark.slow
def test_centroids_alone_give_the_sizes_of_more_clusters_than_there_are_features():
    rows = overlapping(700, 10)
    means, totals = (
        unmean.audit(
            rows, 24, view=view, repeats=2, restarts=1, init="random", max_rounds=40
        ).views[0]
        for view in ("means", "totals")
    )
    assert len(means.recovered) >= 0.9 * len(totals.recovered) > 45 and means.complete


def test_a_deadline_that_has_passed_gives_an_unfinished_result_and_report(iris, tmp_path):
    result = unmean.audit(iris, "2..4", restarts=3, repeats=20, deadline=1e-9)
    assert result.verdict.startswith("INCONCLUSIVE") and "left out 19 repeat" in repr(result)
    result.save_report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "not tested" in page and "none seen<" not in page
    assert not unmean.attack(unmean.simulate(iris, 3), deadline=1e-9).is_clean
    comparison = unmean.defend(iris, 3, deadline=1e-9)
    assert not comparison.has_recommendation and "--deadline left out" in repr(comparison)


def test_an_attack_that_is_cut_off_keeps_the_rows_of_its_first_runs(iris, monkeypatch):
    transcript = unmean.simulate(iris, 4, restarts=8, view="totals")

    def slow_on_the_whole(seen, knowledge, deadline):
        whole = len(seen.messages) == len(transcript.messages)
        return timed_out("Cut off.") if whole else strongest(seen, knowledge, deadline)

    monkeypatch.setitem(dispatch.METHODS, "auto", slow_on_the_whole)
    assert not unmean.attack(transcript).leaks
    monkeypatch.setattr(hurrying, "_SUMS_A_SECOND", 0)
    (view,) = unmean.attack(transcript, truth=iris).views
    assert view.recovered and not view.wrong and not view.complete


def test_default_repeats_follow_the_work():
    rows = overlapping(2000, 3)
    repeats = [
        unmean.audit(rows, k, restarts=restarts, deadline=1e-9).settings["repeats"]
        for k, restarts in ((3, 1), ("2..10", 10))
    ]
    assert repeats == [20, 1]


def test_progress_tells_of_the_steps_within_a_repeat(iris, monkeypatch):
    monkeypatch.setattr(tasks, "_QUIET_SECONDS", -1)
    told = []
    unmean.audit(iris, 3, repeats=1, progress=lambda *step: told.append(step))
    assert ("Auditing (attacking as an ordinary server)", 0, 1) in told
    assert told[-1] == ("Auditing", 1, 1)


def test_a_new_kind_of_step_is_told_however_soon_it_follows(iris, monkeypatch):
    monkeypatch.setattr(tasks, "_QUIET_SECONDS", 1e9)
    told = []
    unmean.audit(iris, 3, repeats=1, progress=lambda label, *_: told.append(label))
    assert "Auditing (attacking as an ordinary server)" in told
    assert not any("round 2" in label for label in told)


@pytest.mark.long
def test_a_jacobian_too_large_for_the_time_left_is_not_begun(monkeypatch):
    rows, options = overlapping(60, 3), {"protocol": "fuzzy:2", "view": "clients", "repeats": 1}
    monkeypatch.setattr(memberships, "_OPERATIONS_A_SECOND", 1)
    monkeypatch.delattr(memberships.Moments, "linearized")
    (view,) = unmean.audit(rows, 3, **options).views
    assert view.timed_out and not view.ceiling_is_whole


def test_a_lone_mover_among_very_many_rows_is_more_than_a_guess():
    rng, size = np.random.default_rng(0), 150_000
    rows = rng.normal(size=(size, 4)) + rng.normal(size=(6, 4))[rng.integers(6, size=size)]
    (view,) = unmean.audit(rows, 6, view="totals", repeats=1, max_rounds=150).views
    assert all(one.row is not None for one in view.recovered)
    assert len(view.recovered) >= 0.7 * len(view.exposed_rows) > 15
