"""Peeling, on transcripts from an independent Lloyd."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import bounds, keep, rows_of, totals
from sklearn.datasets import load_breast_cancer, load_wine

import unmean
from unmean.attacks.peel import passes, search
from unmean.attacks.peel.basis import Basis

WINE = load_wine().data


def study(rows, ks=(3, 4, 5), **options):
    return [line for k in ks for line in reference.lloyd(rows, k, seed=k, run=k, **options)]


def recovered(path, **options):
    return unmean.attack(path, **options).views[0].recovered


def assert_nearly_all(findings, lines, rows, share=0.9, tolerance=1e-6):
    found, exposed = rows_of(findings, rows, tolerance), reference.ceiling(lines, rows)
    assert None not in found
    assert len(exposed & set(found)) >= share * len(exposed) > 0


@pytest.mark.parametrize("knows_range", [True, False])
@pytest.mark.parametrize(
    "keys",
    [
        ("centroids", "counts", "sums"),
        ("counts", "sums"),
        ("centroids",),
        ("centroids", "sums"),
        ("counts", "sums", "labels"),
    ],
)
def test_nearly_all_that_is_determined_is_recovered(write_lines, keys, knows_range):
    lines = study(WINE)
    path = write_lines(keep(lines, *keys), **(bounds(WINE) if knows_range else {}))
    assert_nearly_all(recovered(path), lines, WINE, share=0.85)


def test_labels_prove_the_whole_ceiling(iris, write_lines):
    lines = study(iris)
    findings = recovered(write_lines(lines))
    assert {finding.grade for finding in findings} == {"proven"}
    assert_nearly_all(findings, lines, iris, share=1)


@pytest.mark.parametrize("view", ["clients", "totals", "means", "labels"])
def test_the_evidence_adds_up_to_the_record(view):
    transcript = unmean.simulate(WINE, "3..5", view=view, init="random")
    lines = {(m.run, m.round, m.party): m for m in transcript.messages}
    findings = recovered(transcript)
    assert max(len(finding.terms) for finding in findings) > 2
    for finding in findings:
        total = sum(
            t.weight * getattr(lines[t.run, t.round, t.party], t.field)[t.cluster]
            for t in finding.terms
        )
        np.testing.assert_allclose(total, finding.values, atol=1e-5)


def test_two_in_one_out_is_not_reported(write_lines):
    rng = np.random.default_rng(0)
    rows = rng.uniform(0, 1, (40, 30))
    rows[:, 0] = np.where(np.arange(40) % 2, 0.0, 1.0)
    rows[:3, :2] = [[0.49, 0.9], [0.48, 0.8], [0.52, 0.1]]  # the boundary turns past these three
    lines = []
    for number, tilt in enumerate((0.0, 0.1)):
        centroids = np.full((2, 30), 0.5)
        centroids[:, :2] = [[0, 0.5 - tilt], [1, 0.5 + tilt]]
        member = np.eye(2)[reference.assign(rows, centroids)].T
        lines.append(
            {
                "round": number,
                "centroids": centroids,
                "counts": member.sum(1),
                "sums": member @ rows,
            }
        )
    np.testing.assert_allclose(
        lines[1]["sums"][1] - lines[0]["sums"][1], rows[0] + rows[1] - rows[2]
    )
    assert recovered(write_lines(lines, **bounds(rows))) == ()


def test_a_record_that_occurs_twice_is_listed_twice(write_lines):
    rows = np.repeat(load_breast_cancer().data[:120], 2, axis=0)
    lines = study(rows)
    found = rows_of(recovered(write_lines(totals(lines), **bounds(rows))), rows)
    assert None not in found
    assert {found.count(row) for row in found} == {2}
    assert len(found) >= 0.8 * len(reference.ceiling(lines, rows))


@pytest.mark.parametrize("blur", [np.float32, lambda values: np.round(values, 4)])
def test_inexact_numbers_still_leak_within_the_stated_bound(write_lines, blur):
    rows = (WINE - WINE.mean(axis=0)) / WINE.std(axis=0)
    lines = study(rows)
    blurred = [
        line | {key: blur(line[key]) for key in ("centroids", "sums")} for line in totals(lines)
    ]
    findings = unmean.attack(write_lines(blurred, **bounds(rows))).views[0].leaked
    assert {finding.exact for finding in findings} == {blur is np.float32}
    assert_nearly_all(findings, lines, rows, share=0.7, tolerance=3e-3)
    for finding, row in zip(findings, rows_of(findings, rows, 3e-3), strict=True):
        assert (np.abs(finding.values - rows[row]) <= finding.error_bound + 1e-12).all()


def test_rounding_coarser_than_a_match_yields_guesses_only(iris):
    view = unmean.audit(iris, 3, defence="round:0", repeats=3, view="clients").views[0]
    assert view.repeats.mean_recovered == view.repeats.wrong == 0 < view.repeats.mean_ceiling


def test_timestamps_and_constant_columns_do_no_harm(iris):
    rows = np.column_stack([iris, np.round(iris[:, 2] * 2)])
    moved = np.column_stack([rows + np.eye(5)[4] * 1.7e9, np.full(150, 7.0), np.zeros(150)])
    for view in ("clients", "totals", "means"):
        plain, odd = (
            unmean.audit(x, 4, restarts=2, repeats=1, init="random", view=view).views[0]
            for x in (rows, moved)
        )
        assert odd.exposed_rows == plain.exposed_rows
        assert len(odd.recovered) >= 0.9 * len(plain.recovered) > 8
        assert max(finding.error for finding in odd.recovered) == 0


def test_a_client_that_misses_rounds_is_noticed_and_the_rest_still_leaks(write_lines):
    lines = study(WINE)
    seen = totals(lines)
    absent = np.eye(len(lines[0]["counts"]))[lines[0]["labels"][:60]].T
    seen[0] |= {
        "counts": seen[0]["counts"] - absent.sum(1),
        "sums": seen[0]["sums"] - absent @ WINE[:60],
    }
    view = unmean.attack(write_lines(seen, **bounds(WINE))).views[0]
    assert not view.fits and "missed rounds" in view.notes[0]
    assert_nearly_all(view.recovered, lines[1:], WINE)


def test_reordered_clusters_are_lined_up_and_reported(write_lines):
    lines = study(WINE)
    turned = [
        line | {"centroids": np.roll(line["centroids"], line["round"], axis=0)}
        for line in totals(lines)
    ]
    view = unmean.attack(write_lines(turned, **bounds(WINE))).views[0]
    assert "reordered" in view.notes[0]
    assert_nearly_all(view.recovered, lines, WINE)


def test_a_server_with_momentum_is_reported_and_still_leaks(write_lines):
    lines = study(WINE, momentum=0.6)
    view = unmean.attack(write_lines(keep(lines, "counts", "sums"), **bounds(WINE))).views[0]
    assert "not the last round's plain means" in " ".join(view.notes)
    assert_nearly_all(view.recovered, lines, WINE, share=0.3)


def test_noise_is_reported_as_a_misfit_and_not_as_clean(iris, write_lines):
    rng = np.random.default_rng(0)
    noisy = [
        line | {"sums": line["sums"] + rng.normal(0, 1, line["sums"].shape)}
        for line in totals(study(iris))
    ]
    result = unmean.attack(write_lines(noisy, **bounds(iris)))
    assert not result.leaks and result.verdict.startswith("INCONCLUSIVE")


@pytest.mark.long
def test_inertia_confirms_records_that_would_be_guesses(write_lines):
    rows = np.random.default_rng(3).normal(size=(2000, 2))
    lines = study(rows)
    squares = [((rows - line["centroids"][line["labels"]]) ** 2).sum(axis=1) for line in lines]
    told = [
        seen | {"inertia": np.bincount(line["labels"], s, len(line["counts"]))}
        for seen, line, s in zip(totals(lines), lines, squares, strict=True)
    ]
    without = recovered(write_lines(totals(lines)))
    findings = recovered(write_lines(told))
    assert len(findings) > len(without)
    assert_nearly_all(findings, lines, rows, share=0.8)


def test_the_grid_pins_records_past_the_ceiling(write_lines):
    rows = np.array([[0.0], [1], [8], [9], [9], [9]])
    line = {"round": 0, "centroids": [[0.4], [8.7]], "counts": [2, 4], "sums": [[1], [35]]}
    findings = recovered(write_lines([line], **bounds(rows), step=[1], decimals=6))
    assert sorted(f.values[0] for f in findings if f.grade == "proven") == [0, 1, 8, 9, 9, 9]


def test_a_small_groups_bounds_hold_its_members(write_lines):
    line = {
        "round": 0,
        "centroids": [[1.0, 1.0], [9.0, 1.0]],
        "counts": [2, 9],
        "sums": [[7.5, 1.5], [72, 9]],
    }
    (group,) = (
        unmean.attack(write_lines([line], lower=[0, 0], upper=[10, 2], decimals=9)).views[0].groups
    )
    assert (group.size, group.grade) == (2, "proven")
    np.testing.assert_allclose([group.lower, group.upper], [[2.5, 0], [5, 1.5]], atol=1e-5)


def test_sums_alone_prove_a_record_that_the_range_isolates(write_lines):
    path = write_lines([{"round": 0, "sums": [[61.5], [700]]}], lower=[40], upper=[90], step=[0.1])
    assert [(f.values[0], f.grade) for f in recovered(path)] == [(61.5, "proven")]


def test_a_start_made_of_records_is_counted_apart(iris):
    findings = recovered(unmean.simulate(iris, 3, init="k-means++", view="means"))
    seeds = [finding for finding in findings if finding.kind == "seed"]
    assert len(seeds) == 3 and None not in rows_of(seeds, iris)


def test_a_long_system_is_searched_in_windows(write_lines, monkeypatch):
    monkeypatch.setattr(passes, "WINDOW_ROWS", 60)
    lines = study(WINE)
    assert_nearly_all(recovered(write_lines(totals(lines), **bounds(WINE))), lines, WINE, share=0.6)


@pytest.mark.parametrize("ks", [(12,), (3, 4, 5)])
def test_many_rows_are_compared_in_pairs_before_they_are_reduced(write_lines, monkeypatch, ks):
    monkeypatch.setattr(search, "_MANY_ROWS", 10)
    before, reduce_further = [], search.Search._reduce_further

    def watched(self):
        before.append((self.basis.reduces, len(self.residual.records)))
        return reduce_further(self)

    monkeypatch.setattr(search.Search, "_reduce_further", watched)
    lines = study(WINE, ks)
    assert_nearly_all(recovered(write_lines(totals(lines), **bounds(WINE))), lines, WINE, 0.85)
    reduced, found = before[0]
    assert not reduced and found > 5


def test_a_search_out_of_time_says_that_it_is_incomplete():
    result = unmean.attack(unmean.simulate(WINE, 3), time_limit=1e-9)
    assert not result.views[0].complete and "time limit" in repr(result)


@pytest.mark.slow
@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    n=st.integers(4, 30),
    d=st.integers(1, 4),
    top=st.sampled_from([2, 5, 50]),
    view=st.sampled_from(["clients", "totals", "means", "sums", "labels"]),
    options=st.fixed_dictionaries(
        {"init": st.sampled_from(["uniform", "random"]), "restarts": st.integers(1, 3)},
        optional={
            "range": st.just("none"),
            "step": st.just("none"),
            "last": st.integers(1, 3),
            "standardize": st.just(True),
            "defence": st.sampled_from(["min-size:2", "round:1", "group:2", "final-only"]),
        },
    ),
)
def test_no_proven_finding_is_ever_wrong(seed, n, d, top, view, options):
    rows = np.random.default_rng(seed).integers(0, top + 1, (n, d)) - 1.0  # ties and duplicates
    k = min(2 + seed % 3, len(np.unique(rows, axis=0)))
    transcript = unmean.simulate(rows, k, view=view, seed=seed, clients=2, **options)
    proven = [finding.values for finding in recovered(transcript) if finding.grade == "proven"]
    for value in proven:
        claimed = (np.abs(np.array(proven) - value) < 1e-6).all(axis=1).sum()
        assert (
            claimed
            <= (np.abs(rows - value) <= 1e-3 * np.ptp(rows, axis=0) + 1e-9).all(axis=1).sum()
        )


def test_sizes_that_share_a_factor_give_no_mean_of_two_as_a_record(write_lines):
    rng = np.random.default_rng(0)
    rows = rng.uniform(0, 1, (20, 6))
    rows[:, 0] = [*rng.uniform(0, 0.2, 8), 0.47, 0.48, *rng.uniform(0.8, 1, 10)]
    lines = []
    for number, boundary in enumerate((0.6, 0.4)):
        centroids = np.full((2, 6), 0.5) + np.eye(6)[0] * (boundary + np.array([[-0.87], [-0.13]]))
        labels = reference.assign(rows, centroids)
        lines.append(
            {
                "round": number,
                "party": "a",
                "centroids": centroids,
                "means": np.array([rows[labels == j].mean(0) for j in (0, 1)]),
            }
        )
    result = unmean.attack(write_lines(lines))
    assert not result.leaks and "common factor" in repr(result)


def test_a_party_that_sends_nothing_is_read_from_the_totals(write_lines):
    lines = [
        {"round": 0, "party": "a", "counts": [20, 20], "sums": [[60, 450.5], [130, 640.1]]},
        {"round": 0, "counts": [20, 21], "sums": [[60, 450.5], [191, 671.3]]},
    ]
    (finding,) = recovered(write_lines(lines))
    np.testing.assert_allclose(finding.values, [61, 31.2])
    assert {(term.weight, term.party) for term in finding.terms} == {(1, None), (-1, "a")}


@pytest.mark.parametrize(
    "line",
    [
        {"counts": [2, 1], "Sums": [[61, 45.5], [61, 31.2]]},
        {"sums": [[61, 45.5], [61, 31.2]]},
    ],
)
def test_a_line_that_cannot_be_read_exactly_is_not_passed_as_clean(write_lines, line):
    whole = {"round": 0, "party": "a", "counts": [20, 20], "sums": [[600, 450.5], [1300, 640.1]]}
    result = unmean.attack(write_lines([whole, {"round": 0, "party": "b", **line}]))
    assert result.verdict.startswith("INCONCLUSIVE")


def test_an_empty_cluster_at_the_origin_is_no_record(iris, write_lines):
    centroids, lines = np.vstack([iris[[0, 50, 53]] + 0.0123, np.full(4, 50)]), []
    for number in range(14):
        lines.append({"round": number, "centroids": centroids})
        member = np.eye(4)[reference.assign(iris, centroids)].T
        centroids = member @ iris / np.maximum(member.sum(axis=1), 1)[:, None]
    found = rows_of(recovered(write_lines(lines, **bounds(iris), step=[0.1] * 4)), iris)
    assert found and None not in found


def test_a_column_that_is_zero_at_one_client_hides_nothing(write_lines):
    rows = np.column_stack([WINE, np.zeros(len(WINE))])
    lines = study(rows)
    # Other clients' rows pull the centroids off zero there, all alike.
    moved = [line | {"centroids": line["centroids"] + np.eye(14)[13] / 3} for line in totals(lines)]
    assert_nearly_all(recovered(write_lines(moved, **bounds(rows), dtype="float32")), lines, rows)


def test_members_of_declared_groups_are_not_placed_in_their_means_cell(write_lines):
    # The groups are {0, 4} and {4, 4}: no record is 2, though only 2 + 2 fits the first cell.
    line = {"round": 0, "centroids": [[0.7], [4.1]], "counts": [2, 2], "sums": [[4], [8]]}
    header = {"lower": [0], "upper": [4], "step": [1], "decimals": 6, "defences": ["group:2"]}
    assert [finding.values[0] for finding in recovered(write_lines([line], **header))] == [4, 4]


@pytest.mark.long
def test_on_wide_data_lll_finds_what_pairwise_reduction_leaves(monkeypatch):
    rng = np.random.default_rng(2)
    rows = rng.normal(size=(400, 20)) @ rng.normal(size=(20, 400)) + rng.normal(size=(400, 400))
    transcript = unmean.simulate(rows.round(2), 8, restarts=5, view="totals", seed=2)
    assert sorted(rows_of(recovered(transcript), rows.round(2))) == list(range(400))
    monkeypatch.setattr(Basis, "reduce_deeply", lambda basis: False)
    assert len(recovered(transcript)) < 350
