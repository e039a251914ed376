import numpy as np
import pytest
from reference import rows_of

import unmean
from unmean import hssp
from unmean.hssp.proposition import count_short_triples


@pytest.mark.parametrize(
    ("attack", "n", "m"),
    [
        (hssp.nguyen_stern, 10, 60),
        (hssp.nguyen_stern, 24, 80),
        (hssp.multivariate, 16, 170),
        (hssp.statistical, 16, 500),
    ],
)
def test_each_attack_solves_a_random_instance(attack, n, m):
    instance = hssp.random_instance(n, m, seed=5)
    solution = attack(instance.problem)
    assert dict(zip(solution.values, solution.weights.T.tolist(), strict=True)) == dict(
        zip(instance.values, instance.weights.T.tolist(), strict=True)
    )


@pytest.mark.parametrize("attack", [hssp.nguyen_stern, hssp.multivariate, hssp.statistical])
def test_no_attack_claims_an_answer_when_columns_repeat(attack):
    weights = np.repeat(np.random.default_rng(0).integers(2, size=(60, 4)), 2, axis=1)
    solution = attack(hssp.kmeans_instance(weights).problem)
    assert not solution.solved and not solution.values and solution.failure


def test_negative_reals_survive_the_encoding_and_the_attack():
    rng = np.random.default_rng(1)
    values = rng.uniform(-1e6, 1e6, 6).round(6)
    problem = hssp.kmeans_instance(rng.integers(2, size=(50, 6)), values).problem
    assert sorted(hssp.decode(hssp.nguyen_stern(problem).values, problem.modulus)) == sorted(values)


def test_proposition_1_agrees_with_simulation():
    simulated = count_short_triples(10, 100_000, np.random.default_rng(0)) / 100_000
    assert simulated == pytest.approx(hssp.triple_probability(10), abs=0.005)


def test_the_lattice_method_solves_a_transcript_of_full_rank(write_lines):
    rng = np.random.default_rng(2)
    rows = rng.integers(-500, 500, (8, 12)) / 10
    halves = rng.integers(2, size=(40, 8))
    lines = [
        {"round": t, "sums": np.array([half, 1 - half]) @ rows} for t, half in enumerate(halves)
    ]
    findings = unmean.attack(write_lines(lines, n_records=8), method="lattice").views[0].recovered
    assert sorted(rows_of(findings, rows)) == list(range(8))


def test_on_a_real_run_the_lattice_method_says_why_it_fails(iris):
    result = unmean.attack(unmean.simulate(iris, 3, view="totals"), method="lattice")
    assert "too few rows" in result.views[0].notes[0] and result.verdict.startswith("INCONCLUSIVE")


def test_the_lattice_method_keeps_to_its_time_limit(write_lines):
    sums = np.random.default_rng(0).integers(10**6, size=(200, 2, 9))
    path = write_lines([{"round": t, "sums": rows} for t, rows in enumerate(sums)], n_records=120)
    assert "time limit" in unmean.attack(path, method="lattice", time_limit=0.5).views[0].notes[0]
