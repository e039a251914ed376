"""The search's shortcuts, each against the plain way."""

from itertools import product

import generated
import numpy as np
import pytest
from scipy import sparse

from unmean.attacks.equations.cells import Cells, Paths
from unmean.attacks.peel.basis import Basis
from unmean.attacks.peel.overlaps import near_counts, of_rows, packed
from unmean.attacks.peel.residual import Residual
from unmean.attacks.peel.spread import Spread
from unmean.attacks.peel.ties import settle_ties
from unmean.attacks.people.choices import Choices, possible, undecided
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


@pytest.mark.parametrize(("deadline", "reduced"), [(0, False), (np.inf, True)])
def test_a_basis_is_reduced_only_while_there_is_time(deadline, reduced):
    system = generated.study([9, 11]).system
    basis = Basis(Residual(system, system.sum_errors, []), Spread(system))
    before = basis.vectors.copy()
    basis.refresh(deadline)
    assert (basis.vectors != before).any() == reduced


@pytest.mark.parametrize("sizes", [[2], [3], [2, 3]], ids=["two options", "three", "mixed"])
def test_every_option_that_the_linear_program_pins_is_ruled_out(rng, sizes):
    """Too many owners bear on each row for trying their sums."""
    counts = rng.choice(sizes, 120)
    owners, taken = np.repeat(np.arange(120), counts), np.cumsum(counts) - counts
    taken[:30] += 1
    member, units = rng.random((len(owners), 12)) < 0.5, rng.normal(size=(len(owners), 6))
    member[taken[:60]] = False
    # Half of the owners could only add to a column that nothing else lessens.
    units[:, 0] = np.where(owners < 60, np.abs(units[:, 0]), 0)
    member[owners >= 60, 3:] = False
    target = member[taken].T @ units[taken]
    choices = Choices(owners, sparse.csr_array(member * 1.0), units, target, 1e-9 + 0 * target)
    alive = possible(choices, np.inf)
    assert alive[taken].all() and 60 <= (~alive).sum() < len(owners) - 120
    assert not (alive & ~undecided(choices, taken, np.inf)).any()
