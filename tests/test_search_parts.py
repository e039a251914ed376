"""The search's shortcuts, each against the plain way."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse

from unmean.attacks.equations.cells import Cells, Paths
from unmean.attacks.peel.overlaps import near_counts, of_rows, packed
from unmean.attacks.peel.ties import settle_ties
from unmean.precision import Precision


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cells(rng):
    return Cells([rng.normal(size=(k, 3)) for k in (1, 2, 5, 3)], np.ones(4, bool), Precision())


def test_near_counts_are_all_the_pairs_that_differ_by_little(rng):
    counts = rng.integers(-3, 20, 60)
    wanted = [(i, j) for i, j in product(range(60), repeat=2) if 0 < counts[j] - counts[i] <= 3]
    assert sorted(zip(*near_counts(counts, 3), strict=True)) == wanted


@pytest.mark.parametrize("width", [1, 200])
def test_the_overlaps_of_rows_are_those_of_the_gram_matrix(rng, width):
    data, samples = rng.normal(size=(40, width)), rng.integers(2, size=(40, 150))
    gram = data @ data.T + 0.3 * samples @ samples.T
    overlaps = of_rows(rng.integers(30, size=40), data, packed(samples), 0.3, 2)
    assert len(overlaps.shared) > 40
    np.testing.assert_allclose(overlaps.shared, gram[overlaps.first, overlaps.second])
    np.testing.assert_allclose(overlaps.lengths, gram.diagonal())


def test_the_quick_ways_of_placing_points_agree_with_their_paths(rng, cells):
    points, exact = rng.normal(size=(50, 3)), np.zeros((50, 3))
    member = cells.membership(cells.paths(points, exact).rows)
    labels, weights = rng.integers(-99, 99, 11), rng.integers(-1, 2, (50, 11)) * 1.0
    np.testing.assert_array_equal(cells.summed_labels(points, labels), member @ labels)
    counted, unsure = cells.counted_in(sparse.csr_array(weights), points, exact)
    np.testing.assert_array_equal(counted, (weights * member).sum(axis=1))
    assert not unsure.any()
    assert cells.counted_in(sparse.csr_array(weights), points, exact + 9)[1].all()


def test_a_mover_is_put_across_in_all_the_rounds_that_a_relation_ties_together():
    """It seems to stay in cluster 0, but it is what round 1 lacks, and no later round changes."""
    rows, gaps = np.arange(0, 12, 2)[None], np.array([[9.0, 1, 1, 1, 1, 1]])
    paths = Paths(rows, rows + 1, gaps, gaps < 9, gaps)
    changes = np.eye(12)[:-2] - np.eye(12)[2:]
    settle_ties(paths, changes[:1], changes[2:])
    assert paths.rows.tolist() == [[0, 3, 5, 7, 9, 11]]
