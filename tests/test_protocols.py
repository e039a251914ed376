"""Protocols other than plain Lloyd: from outside loops, and in the simulation."""

import json
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import foreign
import foreign_protocols
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import MiniBatchKMeans
from sklearn.datasets import load_breast_cancer, load_wine
from soundness import attacked, graded, protocol_case, rows_within

import unmean
from unmean.attacks.equations.alignment import after_own_steps, seem_to_step
from unmean.attacks.equations.tallies import Tally
from unmean.platforms import PLATFORMS

WINE = load_wine().data
STANDARD = (WINE - WINE.mean(axis=0)) / WINE.std(axis=0)
CANCER = load_breast_cancer().data[:300]


def outside(protocol, declared=True, seed=1):
    ks = range(2, 9) if protocol.startswith("one-shot") else [4] if "batch" in protocol else [4, 5]
    rng = np.random.default_rng(seed)
    return foreign_protocols.hard(protocol, CANCER, [1e-7] * 30, ks, rng, declared, True)


def leaked_rows(result, rows):
    found = [np.flatnonzero(rows_within(one, rows)) for one in result.views[0].leaked]
    assert all(map(len, found))
    return {int(one[0]) for one in found}


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("protocol", foreign_protocols.HARD)
def test_an_outside_loop_gives_away_what_it_determines(protocol, declared):
    found = ceiling = 0
    for seed in range(1, 4 if "one-shot" in protocol else 2):  # one round gives few rows
        case = outside(protocol, declared, seed)
        ceiling += len((foreign.by_subtraction if "batch" in protocol else foreign.ceiling)(case))
        found += len(leaked_rows(attacked(case.text()), case.rows))
    assert found >= (0.6 if "local" in protocol else 0.75) * ceiling > 0


def test_a_batch_gives_away_a_row_that_no_second_batch_bears_out():
    by_odds = []
    for seed in range(1, 5):
        case = outside("mini-batch:32", seed=seed)
        found = attacked(case.text()).views[0].leaked
        by_odds += [rows_within(one, case.rows).any() for one in found if "leans" in one.reason]
    assert len(by_odds) >= 3
    assert all(by_odds)


def batches_of(*clusters):
    """One round for each set of rows, beside a large cluster far off. The table's size is unsaid,
    so that only arithmetic can tell what is in a cluster."""
    rng = np.random.default_rng(0)
    rows, others = rng.normal(size=(8, 6)), 50 + rng.normal(size=(200, 6))
    lines = [
        {
            "round": number,
            "centroids": [[0] * 6, [50] * 6],
            "counts": [len(some), 32 - len(some)],
            "sums": [
                rows[list(some)].sum(axis=0).tolist(),
                rng.permutation(others)[len(some) : 32].sum(axis=0).tolist(),
            ],
        }
        for number, some in enumerate(clusters)
    ]
    case = foreign.Case("", "totals", "none", rows, {"protocol": "mini-batch:32"}, lines, [])
    return leaked_rows(attacked(case.text()), rows)


@pytest.mark.parametrize(
    ("clusters", "determined"),
    [
        ([[0], [0, 1], [1, 2], [0, 2]], {0, 1, 2}),
        (
            [[0], [0, 1], [1, 2], [2, 3], [3, 4], [0, 4]],
            {0},
        ),  # row 0 might be in any two neighbours
        ([[0], [1, 2], [2, 3], [3, 4], [1, 4]], {0}),
        ([[0], [1], [2], [0, 3, 4], [1, 3, 4]], {0, 1, 2}),
    ],
    ids=["a triangle", "five in a ring", "a ring of unknown rows", "the same two unknown rows"],
)
def test_batches_that_add_up_give_the_rows_that_they_force(clusters, determined):
    assert batches_of(*clusters) == determined


@pytest.mark.slow
def test_most_of_what_subtraction_reaches_is_found_in_small_clients_batches():
    found = ceiling = 0
    for seed in range(6):
        case = protocol_case("mini-batch:32", "uneven clusters", np.random.default_rng(seed))
        found += len(leaked_rows(attacked(case.text()), case.rows))
        ceiling += len(foreign.by_subtraction(case))
    assert found >= 0.75 * ceiling > 30


@pytest.mark.slow
def test_undeclared_local_steps_give_what_declared_ones_do():
    for seed in range(2, 6):
        declared, undeclared = (
            graded(attacked(outside("local:3", said, seed).text()), CANCER)
            for said in (True, False)
        )
        assert undeclared["likely"] >= declared["likely"] > 0
        assert undeclared["wrong likely"] <= declared["wrong likely"]


@pytest.mark.parametrize(("steps", "metric"), [(3, "euclidean"), (1, "cityblock")])
def test_local_steps_are_told_from_another_distance(steps, metric):
    senders, centroids = ([], []), CANCER[:4]
    for number in range(12):
        for tallies, rows in zip(senders, (CANCER[::2], CANCER[1::2]), strict=True):
            means = centroids
            for _ in range(steps):
                member = cdist(rows, means, metric).argmin(axis=1) == np.arange(4)[:, None]
                counts, sums = member.sum(axis=1), member @ rows
                means = sums / np.maximum(counts, 1)[:, None]
            sent = {"counts": counts, "sums": sums, "centroids": centroids}
            tallies.append(Tally(run=0, round=number, party="a", source=("sums", number), **sent))
        one, other = (tallies[-1] for tallies in senders)
        centroids = (one.sums + other.sums) / (one.counts + other.counts)[:, None]
    assert seem_to_step(senders) == (steps > 1)


def test_the_last_local_step_is_placed_better_than_by_its_means():
    case = outside("local:3")
    points, misplaced = (case.rows - case.header["offset"]) / case.header["scale"], Counter()
    for line, member in zip(case.lines, case.members, strict=True):
        own, counts = member.any(axis=0), line["counts"]
        tally = Tally(
            run=0,
            round=0,
            party="a",
            counts=counts,
            sums=member @ points,
            centroids=line["centroids"],
            source=("sums", 0),
        )
        for start in ("stated", None):
            given = tally if start else replace(tally, centroids=None)
            nearest = cdist(points[own], after_own_steps(given, 3).centroids).argmin(axis=1)
            misplaced[start] += (nearest != member[:, own].argmax(axis=0)).sum()
    assert misplaced["stated"] < 0.7 * misplaced[None]


@pytest.mark.parametrize("how", foreign_protocols.BLURS)
def test_coarse_numbers_give_the_rows_within_their_bounds(how):
    case = outside("lloyd")
    found = leaked_rows(attacked(case.text(lines=foreign_protocols.blurred(case, how))), case.rows)
    assert len(found) >= 0.8 * len(foreign.ceiling(case)) > 5


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (foreign_protocols.fuzzy, "M = 2"),
        pytest.param(
            lambda *given: foreign_protocols.fuzzy(*given, fuzzifier=1.5),
            "M = 1.5",
            marks=pytest.mark.long,
        ),
        (foreign_protocols.mixture, "Gaussian mixture"),
    ],
)
def test_a_small_client_of_another_librarys_soft_clustering_is_read_whole(make, name):
    case = make(STANDARD, 8, 2, np.random.default_rng(1))
    result = attacked(case.text(), truth=case.rows)
    view = result.views[0]
    assert (len(view.recovered), view.ceiling, view.wrong) == (8, 8, 0)
    assert name in view.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [104, 8], ids=["at once", "after a step that gains nothing"])
def test_rows_deep_inside_a_mixtures_clusters_are_read_too(seed):
    case = foreign_protocols.mixture(STANDARD, 20, 3, np.random.default_rng(seed))
    view = attacked(case.text(), truth=case.rows).views[0]
    assert (len(view.recovered), view.wrong) == (20, 0)


def test_a_failed_search_is_exposed_with_the_data_and_not_clean_without():
    case = foreign_protocols.fuzzy(STANDARD, 20, 1, np.random.default_rng(0))
    assert attacked(case.text(), truth=case.rows, time_limit=1e-9).verdict.startswith("EXPOSED")
    result = attacked(foreign_protocols.fuzzy(STANDARD, 178, 1, np.random.default_rng(0)).text())
    assert result.verdict.startswith("INCONCLUSIVE") and "equations in the" in repr(result)


def test_groups_under_a_soft_protocol_are_not_taken_for_rows():
    options = {"protocol": "fuzzy:2", "defence": "group:3", "clients": 1, "max_rounds": 15}
    view = unmean.attack(unmean.simulate(STANDARD[::6], 3, **options)).views[0]
    assert not view.recovered and {group.size for group in view.groups} == {3}


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        *({"platform": name} for name in PLATFORMS),
        {"protocol": "local:3"},
        {"protocol": "one-shot", "k": "2..6"},
        {"protocol": "one-shot:counts", "k": "2..6"},
        {"protocol": "mini-batch:16"},
        {"protocol": "spherical"},
        {"wire": "float16"},
        {
            "protocol": "gmm",
            "clients": 20,
            "view": "clients",
            "max_rounds": 8,
            "data": CANCER[:100, :5],
        },
    ],
    ids=lambda options: str(next(iter(options.values()))),
)
def test_each_is_simulated_and_leaks_within_its_ceiling(options):
    options = {"data": CANCER, "k": 4, "standardize": True, "repeats": 1} | options
    result = unmean.audit(**options)
    view = result.views[0]
    derived = {one.row for one in view.leaked if one.kind == "derived"}
    assert (
        len(derived & set(view.exposed_rows)) >= 0.6 * (view.ceiling - 4 * ("platform" in options))
        and result.leaks
    )
    assert not any(one.wrong for one in result.views)


def test_a_platform_sets_what_is_disclosed_and_other_flags_override_it(iris):
    first = unmean.simulate(iris, 3, platform="vantage6").messages[1]
    assert first.counts is None and all((iris == seed).all(axis=1).any() for seed in first.seeds)
    transcript = unmean.simulate(iris, 3, platform="tff")
    assert (transcript.view, transcript.header.dtype, transcript.header.start) == (
        "totals",
        "float32",
        "normal",
    )
    header = unmean.simulate(iris, 3, platform="tff", protocol="lloyd", init="uniform").header
    assert (header.protocol, header.dtype, header.start) == (None, "float32", "uniform")
    with pytest.raises(unmean.InputError, match="does not apply"):
        unmean.audit(iris, 3, platform="vantage6", view="totals")


def test_datashield_is_never_clean_as_it_discloses_more_than_is_simulated():
    rng = np.random.default_rng(0)
    apart = rng.normal(size=(300, 3)) + 50 * (np.arange(300) % 2)[:, None]
    options = {"k": 2, "init": "uniform", "view": "clients", "repeats": 1}
    assert unmean.audit(apart, **options).is_clean
    result = unmean.audit(apart, platform="datashield", **options)
    assert result.verdict.startswith("INCONCLUSIVE") and "least and greatest" in repr(result)
    lines = unmean.simulate(apart, 2, platform="datashield").messages
    sent = np.array([line.centroids for line in lines if line.centroids is not None])
    assert sent.size and np.array_equal(sent, sent.round(4))


@pytest.mark.parametrize(
    ("options", "version"),
    [({}, 1), ({"wire": "float32"}, 1), ({"wire": "float16"}, 2), ({"protocol": "gmm"}, 2)],
)
def test_a_file_says_version_2_only_if_it_needs_it(iris, tmp_path, options, version):
    transcript = unmean.simulate(iris, 2, max_rounds=3, **options)
    transcript.save(tmp_path / "run.jsonl")
    lines = list(unmean.read_transcript(tmp_path / "run.jsonl").lines())
    assert json.loads(lines[0])["version"] == version and lines == list(transcript.lines())


def test_an_unknown_protocol_is_never_clean(write_lines):
    line = {"round": 0, "counts": [50, 60], "sums": [[1.2345678, 2.1], [30.5, 41.1234567]]}
    assert unmean.attack(write_lines([line])).is_clean
    assert "is unknown" in repr(unmean.attack(write_lines([line], protocol="k-medoids")))


def test_record_fit_refuses_mini_batches(tmp_path):
    model = MiniBatchKMeans(3, init=WINE[:3], n_init=1, max_iter=1).fit(WINE)
    with (
        unmean.Recorder(tmp_path / "run.jsonl") as recorder,
        pytest.raises(unmean.InputError, match="mini-batch"),
    ):
        recorder.record_fit(model, 0)


@pytest.mark.r
def test_the_r_recorder_writes_what_stats_kmeans_gives_away(iris, tmp_path):
    script = Path(__file__).parents[1] / "examples/r/kmeans.R"
    subprocess.run(["Rscript", script, tmp_path / "run.jsonl"], check=True)
    result = unmean.attack(tmp_path / "run.jsonl")
    counted = graded(result, iris)
    assert result.views[0].complete and counted["exact"] > 2 and not counted["wrong exact"]


@pytest.mark.filterwarnings("ignore:.*dominated")
def test_a_running_mean_over_groups_of_three_is_not_taken_for_its_third_rounds_mean(write_lines):
    sites = [unmean.Grouper(3).fit(CANCER[turn:270:2]) for turn in range(2)]
    sites = [(one.means_, np.full(len(one.means_), 3.0)) for one in sites]
    centroids, seen, summed, lines = CANCER[[0, 1, 20]], 0, 0, []
    for number in range(6):
        lines.append({"round": number, "centroids": centroids})
        for name, (points, weights) in zip("ab", sites, strict=True):
            nearest = ((points[:, None] - centroids) ** 2).sum(axis=2).argmin(axis=1)
            member = np.eye(3)[nearest].T * weights
            counts, sums = member.sum(axis=1), member @ points
            lines.append({"round": number, "party": name, "counts": counts, "sums": sums})
            seen, summed = seen + counts, summed + sums
        centroids = summed / seen[:, None]
    assert unmean.attack(write_lines(lines, step=[1e-7 / 60] * 30)).views[0].fits
