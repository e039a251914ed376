import numpy as np
import pytest
import reference
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import unmean
from unmean.protocols.assignment import Assignment
from unmean.protocols.nearest import nearest


@pytest.mark.parametrize("n", [200, 60_000])
def test_centroids_equal_scikit_learns_from_the_same_start(n):
    rows = make_blobs(n, 5, centers=4, cluster_std=4, random_state=1)[0]
    messages = unmean.simulate(rows, 4, init="random", view="totals").messages
    model = KMeans(4, init=messages[0].centroids, n_init=1, tol=0, algorithm="lloyd").fit(rows)
    np.testing.assert_allclose(messages[-1].centroids, model.cluster_centers_, atol=1e-9)
    for message in messages[:: len(messages) // 3]:
        labels = reference.assign(rows, message.centroids)
        np.testing.assert_array_equal(message.counts, np.bincount(labels, minlength=4))


def test_a_tie_goes_to_the_lower_cluster():
    labels, _ = nearest(np.array([[0.3], [1e9 + 1]]), np.array([[0.1], [0.1], [1e9], [1e9 + 2]]))
    assert labels.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("scale", "offset", "outlier"),
    [(1, 0, 0), (1, 1e9, 0), (1, 0, 1e7), (1e-22, 0, 0), (1e18, 0, 0), (1, 0, 1e60)],
)
def test_a_large_table_is_assigned_as_plain_distances_would(scale, offset, outlier):
    rng = np.random.default_rng(0)
    rows = rng.integers(4, size=(12_000, 3)) + rng.choice([0, 1e-8], (12_000, 1))  # near ties
    rows[0] += outlier
    rows = (rows * scale + offset)[::2]
    assignment, centroids = Assignment(rows, None, 5), rows[:5].copy()
    for stride in (0, 1, 1e-8, 0.5, 0.01, 0.01, 1e-8, 0.1):
        centroids = centroids + stride * scale * rng.integers(-1, 2, (5, 1))
        assignment.step(centroids)
        np.testing.assert_array_equal(assignment.labels, reference.assign(rows, centroids))


def test_an_empty_cluster_keeps_its_centroid_and_is_warned_of():
    transcript = unmean.simulate([[0], [1], [2], [1000]], 3, view="totals", seed=1)
    first, second = transcript.messages[:2]
    empty = first.counts == 0
    assert empty.any()
    np.testing.assert_array_equal(second.centroids[empty], first.centroids[empty])
    assert "empty" in transcript.warnings[0]


@pytest.mark.parametrize(
    ("view", "seen"),
    [
        ("clients", {"centroids", "counts", "sums", "party"}),
        ("totals", {"centroids", "counts", "sums"}),
        ("means", {"centroids"}),
        ("sums", {"sums"}),
        ("labels", {"centroids", "counts", "sums", "labels"}),
    ],
)
def test_each_view_shows_just_what_its_observer_sees(iris, view, seen):
    transcript = unmean.simulate(iris, 3, view=view)
    shown = {
        key for m in transcript.messages for key, value in vars(m).items() if value is not None
    }
    assert shown - {"run", "round"} == seen
    assert transcript.view == view


def test_last_keeps_the_final_rounds_and_hides_the_start(iris):
    whole = unmean.simulate(iris, 3, view="totals", init="random")
    end = unmean.simulate(iris, 3, view="totals", init="random", last=2)
    assert [m.round for m in end.messages] == [m.round for m in whole.messages[-2:]]
    assert not any(finding.kind == "seed" for finding in unmean.attack(end).views[0].records)


def test_a_sweep_with_restarts_runs_each_k_that_often(iris):
    messages = unmean.simulate(iris, "2..4", restarts=2, view="totals").messages
    assert sorted(len(m.counts) for m in messages if m.round == 0) == [2, 2, 3, 3, 4, 4]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 4}, "only 3 distinct"),
        ({"k": "5..2"}, "sweep"),
        ({"k": 0}, "at least 1"),
        ({"k": 2, "clients": 9}, "4 rows"),
        ({"k": 2, "range": "0..1"}, "outside --range"),
        ({"k": 2, "step": 2}, "multiples of --step"),
        ({"k": 2, "defence": "shuffle"}, "min-size"),
        ({"k": 2, "view": "every"}, "clients, totals"),
    ],
)
def test_bad_settings_name_their_cause(options, cause):
    with pytest.raises(unmean.InputError, match=cause):
        unmean.simulate([[1], [2], [3], [3]], **options)
