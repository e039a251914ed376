"""The deployable client, and the tests of someone else's."""

import json
import math
import subprocess
import sys

import faulty
import foreign
import numpy as np
import pytest
import tune_private
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer, make_blobs
from soundness import attacked, is_row

import unmean
from unmean.privacy import step as steps
from unmean.privacy.ends import encode_ends

BLOBS = make_blobs(4000, 3, centers=4, random_state=3)[0] * [1, 100, 0.01]
ENDS = np.array([-15, -1500, -0.15]), np.array([15, 1500, 0.15])
STEP = {"ask": "step", "centroids": [[0, 0, 0]], "radii": [1], "rho": 0.001}
RHO = 1 / (2 * 4.531**2)  # epsilon 1 at delta 1e-6, by Canonne, Kamath and Steinke's conversion


class OverTheWire:
    def __init__(self, client):
        self.client = client

    def answer(self, request):
        reply = self.client.answer(json.loads(json.dumps(request, allow_nan=False)))
        return json.loads(json.dumps(reply, allow_nan=False))


def cost(centroids):
    return (((BLOBS[:, None] - centroids) / ENDS[1]) ** 2).sum(axis=2).min(axis=1).sum()


def test_clients_that_speak_json_keep_the_clusters_and_any_k_is_free():
    clients = [unmean.PrivateClient(BLOBS[turn::2], epsilon=2, range=ENDS) for turn in range(2)]
    model = unmean.private_kmeans(map(OverTheWire, clients), k=4)
    for one in (model, model.with_k(2)):
        best = KMeans(len(one.sizes), n_init=5, random_state=0).fit(BLOBS / ENDS[1]).inertia_
        assert cost(one.centroids) < 1.2 * best and one.epsilon == 2
    assert np.bincount(model.predict(BLOBS)) == pytest.approx(model.sizes, abs=300)
    assert len(model.with_k(40).centroids) == 40 and len(model.summary[0]) > 4
    with pytest.raises(unmean.BudgetExhausted):
        unmean.private_kmeans(clients, k=4)


@settings(max_examples=60)
@given(
    arrays(float, (6, 2), elements=st.floats(-1e9, 1e9)),
    arrays(float, (3, 2), elements=st.floats(-1e30, 1e30)),
    arrays(float, 3, elements=st.floats(1e-30, 1e30)),
)
def test_one_row_never_moves_an_answer_by_more_than_the_sensitivity(rows, centroids, radii):
    step = steps.Step(centroids, radii)
    change = steps.encode(rows, step) - steps.encode(rows[1:], step)
    assert 0 < math.sqrt(sum(int(entry) ** 2 for entry in change.flat)) <= steps.SENSITIVITY


@settings(max_examples=30)
@given(st.integers(1, 5000), st.floats(-1, 1), st.sampled_from([0, 1e-9, 1, 1e9]))
def test_one_row_never_moves_the_ends_by_more_than_the_sensitivity(width, place, half_range):
    change = encode_ends(np.full((1, width), place * half_range), np.full(width, half_range))
    assert math.sqrt(sum(int(entry) ** 2 for entry in change)) <= steps.SENSITIVITY


def test_asking_for_the_ends_is_paid_for_and_as_noisy_as_its_cost():
    client = unmean.PrivateClient(np.empty((0, 2500)), 1, (0, 1))
    reply = client.answer({"ask": "ends", "rho": 0.02})
    length = math.hypot(1, 5 / 16, 1 / 4) * math.sqrt(2500)
    assert np.std(reply["ends"]) == pytest.approx(length / math.sqrt(0.04), rel=0.08)
    with pytest.raises(unmean.BudgetExhausted):
        client.answer({"ask": "ends", "rho": 0.02})


def test_a_rare_yes_gets_its_own_cluster_among_numbers():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.random(800) < 0.15, rng.normal(0, 0.15, (800, 11))])
    rows[:, 0] = 2 * rows[:, 0] - 1
    tries = [tune_private.centroids(rows, 2, 4.531, rng) for _ in range(20)]
    assert sum(np.ptp(centroids[:, 0]) > 1.8 for centroids in tries) >= 16


def test_under_much_noise_numbers_are_not_split_as_if_yes_or_no():
    rng = np.random.default_rng(0)
    rows = rng.normal(0, 0.1, (550, 30)) + np.where(rng.random((550, 1)) < 0.35, -0.3, -0.65)
    best = KMeans(2, n_init=1, random_state=0).fit(rows).inertia_
    costs = [tune_private.cost(rows, tune_private.centroids(rows, 2, 9, rng)) for _ in range(40)]
    assert np.mean(costs) < 1.7 * best


def test_the_noise_is_what_the_cost_pays_for():
    client = unmean.PrivateClient(np.empty((0, 3)), 1, ENDS)
    assert client.answer({"ask": "terms"})["rho"] == pytest.approx(RHO, rel=1e-3)
    reply = client.answer(
        STEP | {"centroids": np.zeros((1000, 3)), "radii": [2] * 1000, "rho": 0.02}
    )
    length = math.hypot(1, 5 / 16, 1 / 4)
    assert np.std(reply["offsets"]) == pytest.approx(2 * length / math.sqrt(0.04), rel=0.08)
    assert client.answer({"ask": "terms"})["rho"] == pytest.approx(RHO - 0.02, rel=1e-2)


@pytest.mark.parametrize(
    "change",
    [
        {"centroids": [[0, math.nan, 0]]},
        {"centroids": [[0, 0]]},
        {"centroids": [[0, 0, 0], [1]]},
        {"radii": [1e308]},
        {"radii": [0]},
        {"radii": None},
        {"rho": -1},
        {"rho": math.nan},
        {"rho": "1"},
        {"rho": 1},
        {"ask": ["rows"]},
    ],
)
def test_a_bad_request_is_refused_at_no_cost(change):
    client = unmean.PrivateClient(BLOBS, 1, ENDS)
    with pytest.raises(unmean.InputError):
        client.answer(STEP | change)
    assert client.epsilon_left == 1


@pytest.mark.parametrize("ends", [None, (0, math.inf), (0, [1, None, 1])])
def test_a_missing_range_is_explained(ends):
    with pytest.raises(unmean.InputError, match="give the extreme ones away"):
        unmean.PrivateClient(BLOBS, epsilon=1, range=ends)


def test_a_part_of_the_budget_is_remembered_by_the_next_client(tmp_path):
    def client():
        return unmean.PrivateClient(BLOBS, 1, ENDS, budget=tmp_path / "budget.json")

    assert unmean.private_kmeans([client()], 2, epsilon=0.8).epsilon == 0.8
    with pytest.raises(unmean.BudgetExhausted, match="Nothing was spent"):
        unmean.private_kmeans([client()], 2, epsilon=0.8)
    assert 0.2 < unmean.private_kmeans([client()], 2).epsilon < 0.65
    assert client().epsilon_left == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_text(""),
        lambda path: path.write_text(path.read_text()[:-9]),
        lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | {"rho": 0.0})),
        lambda path: path.write_text("[1]"),
        lambda path: path.unlink(),
    ],
)
def test_a_damaged_budget_file_stops_the_client(tmp_path, damage):
    client = unmean.PrivateClient(BLOBS, 1, ENDS, tmp_path / "budget.json")
    client.answer(STEP)
    damage(tmp_path / "budget.json")
    with pytest.raises(unmean.InputError, match="damaged"):
        client.answer(STEP)


SPENDER = """
import os, sys, pathlib, unmean
client = unmean.PrivateClient([[0.0]], 1, (0, 1), "budget.json")
print(flush=True); sys.stdin.readline()
if sys.argv[1] == "crash":
    pathlib.Path.replace = lambda *_: os._exit(0)
try:
    while client.answer({"ask": "step", "centroids": [[0]], "radii": [1], "rho": 0.0005}):
        print("answered", flush=True)
except unmean.BudgetExhausted:
    pass
"""


@pytest.mark.slow
def test_processes_share_one_budget_and_a_crash_gives_no_answer(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path, "text": True}
    processes = [
        subprocess.Popen([sys.executable, "-c", SPENDER, role], **pipes)
        for role in ("crash", "spend", "spend")
    ]
    assert [one.stdout.readline() for one in processes] == ["\n"] * 3
    for one in processes:
        print(file=one.stdin, flush=True)
    answers = [one.communicate()[0].count("answered") for one in processes]
    assert answers[0] == 0 and sum(answers) == int(RHO / 0.0005)


def test_adaptive_dp_is_simulated_once_for_a_whole_sweep_and_holds_with_scaling():
    options = {"defence": "dp:1,adaptive", "range": ENDS, "standardize": True}
    transcript = unmean.simulate(BLOBS, "2..4", view="means", **options)
    last = {message.run: message for message in transcript.messages}
    assert [(len(m.centroids), m.round > 0) for m in last.values()] == [
        (2, True),
        (3, False),
        (4, False),
    ]
    np.testing.assert_array_equal(transcript.header.scale, ENDS[1])
    assert "privacy holds" in " ".join(transcript.warnings)


@pytest.mark.parametrize(("scale", "expected"), [("range", ENDS[1]), ("1,50,2", [1, 50, 2])])
def test_public_scaling_keeps_the_guarantee(scale, expected):
    transcript = unmean.simulate(BLOBS, 2, defence="dp:1", range=ENDS, scale=scale)
    np.testing.assert_array_equal(transcript.header.scale, expected)
    assert "void" not in " ".join(transcript.warnings)


@pytest.mark.slow
def test_the_printed_fix_is_a_client_that_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"range": ENDS, "scale": "range", "repeats": 1, "clients": 1, "view": "totals"}
    comparison = unmean.defend(BLOBS[:1500], 2, defence="dp:5,adaptive", **options)
    names = {"X": BLOBS}
    exec(comparison.code, names)
    assert names["model"].epsilon == 5 and (tmp_path / "budget.json").exists()


@pytest.mark.slow
def test_the_smallest_epsilon_is_found_or_the_table_is_called_too_small():
    from unmean.data import load_table
    from unmean.defences import DEFENCES
    from unmean.options import StudyOptions
    from unmean.tasks import Workers
    from unmean.workflows.costing import strongest_affordable

    options = StudyOptions(k=4, range=ENDS, clients=1)
    large, small = (
        strongest_affordable(DEFENCES["dp"], load_table(rows), options, 2, Workers(1))
        for rows in (BLOBS, BLOBS[:12])
    )
    assert large.affordable and large.defence.epsilon <= 2
    assert "features scaled by their range" in large.sentence
    assert len(large.searched) > 1 and str(large.defence) in large.searched
    assert not small.affordable and "too small for differential privacy" in small.sentence


@pytest.mark.parametrize("kind", [*faulty.FAULTS, *faulty.SOUND])
def test_check_privacy_tells_faulty_clients_from_sound_ones(kind):
    ends = np.array([0.0, -5]), np.array([10.0, 1])
    trials = 20_000 if "five" in kind else 4000 if "third" in kind else 1000
    check = unmean.check_privacy(faulty.client(kind, *ends), epsilon=1, range=ends, trials=trials)
    assert check.holds == (kind in faulty.SOUND) == (check.epsilon <= 1)
    assert ("no proof" in check.reason) == check.holds


def test_assert_private_names_the_row_that_shows():
    step = faulty.client("no clipping", np.zeros(2), np.ones(2))
    with pytest.raises(AssertionError, match="far outside the range"):
        unmean.assert_private(step, epsilon=1, range=(0, 1), trials=1000)


@pytest.mark.parametrize("kind", [*faulty.SOUND, "a third of the noise", "bare counts"])
def test_expect_passes_enough_noise_only(iris, kind):
    text = faulty.transcript(kind, iris, 3)
    result = attacked(text, expect="dp:1")
    assert result.is_clean == (kind in faulty.SOUND) == ("not the guarantee" in result.verdict)
    assert result.is_clean or "too little fresh noise" in result.verdict
    assert not attacked(text).is_clean


def test_expecting_another_variant_than_the_declared_one_is_remarked(iris):
    seen = unmean.simulate(iris[:, :2], 2, clients=1, defence="dp:1,adaptive", range=(0, 8))
    for expect, remarked in (("dp:1", True), ("dp:2,adaptive", False)):
        notices = " ".join(unmean.attack(seen, expect=expect).notices)
        assert ("--expect dp:1,adaptive checks that" in notices) == remarked


@pytest.mark.parametrize("kind", faulty.LAPSES[1:])
def test_expect_fails_noise_that_is_large_on_average_only(iris, kind):
    assert "too little fresh" in attacked(faulty.transcript(kind, iris, 3), expect="dp:1").verdict


def beside_an_outlier(write_lines, rows, kind, tidy=lambda *answer: answer, last=19.9):
    rows, centroids = np.vstack([rows, [19.5, 18.1, 17.2, last]]), np.outer([3, 5, 18], [1] * 4)
    step, lines = faulty.client(kind, np.zeros(4), np.full(4, 20)), []
    for number in range(faulty.ROUNDS):
        counts, sums = tidy(*step(rows, centroids))
        lines.append({"round": number, "centroids": centroids, "counts": counts, "sums": sums})
    return unmean.attack(write_lines(lines, lower=[0] * 4, upper=[20] * 4), expect="dp:1")


def test_a_small_cluster_without_noise_is_a_leak(iris, write_lines):
    (found,) = beside_an_outlier(write_lines, iris, "small clusters bare").views[0].recovered
    np.testing.assert_allclose(found.values, [19.5, 18.1, 17.2, 19.9])


def test_a_bare_row_at_the_end_of_the_range_may_be_clipped(iris, write_lines):
    found = beside_an_outlier(write_lines, iris, "small clusters bare", last=23)
    assert [one.grade for one in found.views[0].records if one.method == "raw"] == ["guess"]
    assert not found.is_clean


@pytest.mark.parametrize("mean", ["clipped", "the middle", "zero"])
def test_a_client_that_tidies_its_noisy_answers_gives_no_row(iris, write_lines, mean):
    def tidy(counts, sums):
        counts = np.maximum(counts.round(), 1)
        small = {"clipped": sums.clip(0, 20), "the middle": 10, "zero": 0}[mean]
        return counts, np.where(counts[:, None] == 1, small, sums)

    assert not beside_an_outlier(write_lines, iris, "gaussian", tidy).leaks


def test_an_audit_under_noise_names_the_guarantee_that_holds(iris):
    options = {"defence": "dp:1,adaptive", "repeats": 1, "view": "totals"}
    assert "(1, 1e-06)-DP holds" in unmean.audit(iris, 3, range="0..8", **options).verdict
    assert "DP holds" not in unmean.audit(iris, 3, **options).verdict
    grouped = options | {"defence": ["group:3", "dp:1"], "range": "0..8"}
    assert "holds as simulated" not in unmean.audit(iris, 3, **grouped).verdict


def test_the_noise_is_measured_from_the_totals(iris):
    notes = attacked(faulty.transcript("gaussian", iris, 3, rounds=60)).views[0].notes
    (measured,) = (note.split("about ")[1].split()[0] for note in notes if "on a count" in note)
    assert float(measured) == pytest.approx(faulty.GAUSSIAN * 5, rel=0.15)


def test_a_reused_seed_gives_exact_rows_away():
    rows = load_breast_cancer().data
    result = attacked(faulty.transcript("one seed in every round", rows, 3, rounds=12))
    found = result.views[0].recovered
    assert len(found) > 5 and all(is_row(one, rows) for one in found)
    assert any("noise repeats" in note for note in result.views[0].notes)


def test_groups_grow_and_shrink_without_being_formed_again(iris, tmp_path):
    groups = unmean.Grouper(3).fit(iris[:30])
    before = groups.labels_.copy()
    assert groups.update(iris[:32]).labels_.tolist() == [*before, -1, -1]
    groups.save(tmp_path / "groups.json")
    table = iris[:33].copy()
    table[4] = np.nan
    groups = unmean.Grouper.load(tmp_path / "groups.json", iris[:32]).update(table, withdrawn=[4])
    retired = before == before[4]
    assert (groups.labels_[:30] < 0).tolist() == retired.tolist()
    np.testing.assert_allclose(groups.means_[-1], iris[30:33].mean(axis=0))
    groups.save(tmp_path / "groups.json")
    groups = unmean.Grouper.load(tmp_path / "groups.json", iris[:33]).update(iris[:40])
    assert groups.weights_.sum() == 40 - retired.sum()
    with pytest.raises(unmean.InputError, match="have changed"):
        groups.update(iris[:40] + 1)


def test_new_rows_that_all_share_a_sensitive_value_go_on_waiting():
    rows = np.column_stack([np.arange(15.0), np.arange(15) >= 12])
    groups = unmean.Grouper(3, sensitive=[1]).fit(rows[:12]).update(rows)
    assert groups.labels_[12:].tolist() == [-1] * 3


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("updates", [True, False])
def test_twelve_releases_determine_no_row_if_the_groups_are_updated(updates):
    rng = np.random.default_rng(0)
    case = foreign.monthly(rng.normal(size=(200, 5)), rng, unmean.Grouper, updates)
    assert bool(foreign.ceiling(case)) != updates
