"""No false all-clear, and "exactly" only when it is exact."""

import json

import numpy as np
import pandas as pd
import pytest
import reference
from reference import bounds, keep, rows_of, totals
from sklearn.datasets import load_wine

import unmean
from unmean.workflows.surveying import as_reached

WINE = load_wine().data
# Two far clusters between which nothing moves.
QUIET = [
    {
        "round": number,
        "centroids": centroids,
        "counts": [50, 70],
        "sums": [[5.1 / 7, 9.3 / 7], [4903 / 7, 4917 / 7]],
    }
    for number, centroids in enumerate(
        [[[1 / 3, 2 / 7], [28 / 3, 68 / 7]], [[5.1 / 350, 9.3 / 350], [4903 / 490, 4917 / 490]]]
    )
]


def only_view(path, **options):
    return unmean.attack(path, **options).views[0]


def holds_a_row(finding, rows):
    return (np.abs(rows - finding.values) <= finding.error_bound).all(axis=1).any()


def test_a_transcript_in_which_nothing_moves_is_clean(write_lines):
    assert unmean.attack(write_lines(QUIET)).is_clean


@pytest.mark.parametrize(
    ("added", "named"),
    [
        ({"round": 1, "rows": [[1, 2]]}, "`rows`"),
        ({"round": 2}, "hold nothing"),
        ({"round": 2, "counts": [49, 71]}, "neither `sums` nor `means`"),
        ({"round": 1, "labels": [0, 1, 1]}, "`labels`"),
        ({"round": 1, "inertia": [3.5, 4.5]}, "`inertia`"),
        ({"round": 1, "means": [[9, 9], [1, 1]]}, "not their `sums` over"),
        ({"round": 1, "party": "a", "centroids": [[1, 2], [3, 4]]}, "record them as `means`"),
        ({"round": 1, "party": "a", "means": [[0.3 / 7, 0.2], [9.9, 71 / 7]]}, "sizes could not"),
        ({"round": 1, "party": "a", "sums": [[0.3 / 7, 0.2], [99, 710 / 7]]}, "Without counts"),
    ],
)
def test_whatever_no_attack_uses_is_named_and_is_not_clean(write_lines, added, named):
    result = unmean.attack(write_lines([*QUIET, added]))
    assert result.verdict.startswith("INCONCLUSIVE") and named in " ".join(result.views[0].notes)


def test_a_misspelt_header_key_or_a_cut_line_is_not_clean_and_own_keys_can_be_named(write_lines):
    assert not unmean.attack(write_lines(QUIET, lowr=[0, 0])).is_clean
    timed = write_lines([line | {"time": 5} for line in QUIET])
    assert unmean.attack(timed, ignore_keys="time").is_clean
    timed.write_text(timed.read_text() + '{"round": 2, "cou')
    assert not unmean.attack(timed, ignore_keys="time").is_clean


@pytest.mark.parametrize(
    ("lines", "statuses"),
    [
        (QUIET, (0, 0)),
        ([*QUIET, {"round": 2}], (4, 0)),
        (totals(reference.lloyd(WINE, 4)), (3, 3)),
    ],
)
def test_only_a_clean_verdict_passes_the_strict_flag(run, write_lines, lines, statuses):
    path = write_lines(lines)
    strict, lenient = (
        run("attack", path, f"--fail-{flag}") for flag in ("unless-clean", "on-leak")
    )
    assert (strict.returncode, lenient.returncode) == statuses
    assert ("not clean" in lenient.stderr) == (statuses == (4, 0))


@pytest.mark.parametrize("told", [slice(-1, None), slice(0, 1), slice(None, None, 2)])
def test_counts_on_some_lines_lose_no_row_that_the_centroids_alone_give(write_lines, told):
    lines = reference.lloyd(WINE, 4)
    mixed = keep(lines, "centroids")
    alone = set(rows_of(only_view(write_lines(mixed)).recovered, WINE))
    mixed[told] = totals(lines)[told]
    assert set(rows_of(only_view(write_lines(mixed)).recovered, WINE)) >= alone != set()


def test_a_log_at_one_client_gives_other_clients_rows_from_the_broadcasts(write_lines):
    lines, own = reference.lloyd(WINE, 4), np.arange(178) < 30
    logged = keep(lines, "centroids")
    for line in lines:
        member = (line["labels"] == np.arange(4)[:, None]) & own
        logged.append(
            {"round": line["round"], "party": "a", "counts": member.sum(1), "sums": member @ WINE}
        )
    assert set(rows_of(only_view(write_lines(logged)).recovered, WINE)) >= reference.ceiling(
        lines, WINE
    )


def test_sums_that_only_the_clients_rounded_give_an_approximate_row(write_lines):
    rows = np.array([[1.2, 2.1], [2.3, 2.6], [1.7, 2.2], [70.44, 30.43]])
    centroids = np.array([[1 / 3, 1 / 7], [200 / 3, 100 / 3]])
    line = {"round": 0, "centroids": centroids, "counts": [3, 1], "sums": [[5, 7], [70, 30]]}
    result = unmean.attack(write_lines([line], lower=[0, 0], upper=[100, 100]))
    (finding,) = result.views[0].approximate
    assert holds_a_row(finding, rows) and not result.views[0].recovered
    assert result.leaks and "approximately" in result.verdict and "exactly" not in result.verdict
    view = result.to_dict()["views"][0]
    assert (view["recovered"], view["approximate"], view["records"][0]["exact"]) == (0, 1, False)


def test_whole_numbers_over_many_rounds_are_exact_though_no_grid_is_stated(write_lines):
    rows = np.random.default_rng(1).integers(0, 40, (200, 9)) * 1.0
    view = only_view(write_lines(totals(reference.lloyd(rows, 4))))
    assert view.recovered and not view.approximate and None not in rows_of(view.recovered, rows)


def test_bounds_that_many_rows_fit_are_no_leak_and_not_clean(write_lines):
    line = {"round": 0, "centroids": [[0.2], [2.6]], "counts": [30, 1], "sums": [[9], [3]]}
    result = unmean.attack(write_lines([line], lower=[0], upper=[3], decimals=0))
    assert result.views[0].approximate and result.verdict.startswith("INCONCLUSIVE")


@pytest.mark.parametrize("width", [1, 2])
def test_neither_an_outlier_nor_close_neighbours_make_a_point_exact(width):
    rows = np.random.default_rng(width).normal(100, 15, (2500, width))
    rows[0] = 99999 if width == 2 else rows[0]
    view = unmean.audit(rows, 5, init="k-means++", repeats=1, view="clients").views[0]
    assert 10 < len(view.recovered) <= view.ceiling + 5
    assert None not in rows_of(view.recovered, rows, 1e-7)
    assert all(holds_a_row(finding, rows) for finding in view.approximate)


def test_an_outlier_that_stays_a_centroid_is_listed(write_lines):
    rows = np.vstack([np.random.default_rng(0).normal(size=(200, 4)), [40.5, 39.25, 41.75, 38.5]])
    centroids, lines = np.vstack([rows[:3] + 0.01, np.full(4, 30.0)]), []
    for number in range(6):
        lines.append({"round": number, "centroids": centroids})
        centroids = pd.DataFrame(rows).groupby(reference.assign(rows, centroids)).mean().to_numpy()
    result = unmean.attack(write_lines(lines))
    assert 200 in rows_of(result.views[0].records, rows) and not result.is_clean


def test_sizes_that_are_all_even_make_no_mean_of_two_decimal_rows_a_record(write_lines):
    rows, lines = WINE[np.argsort(WINE[:, 12])][:50], []
    for number, cut in enumerate((38, 36)):
        centroids = np.tile(rows.mean(axis=0), (2, 1))
        centroids[:, 12] = rows[cut - 1 : cut + 1, 12].mean() + np.array([-100, 100])
        means = np.array([rows[:cut].mean(axis=0), rows[cut:].mean(axis=0)])
        lines.append({"round": number, "party": "a", "centroids": centroids, "means": means})
    result = unmean.attack(write_lines(lines, **bounds(WINE)))
    assert not result.views[0].recovered and not result.is_clean


def test_means_of_decimals_are_not_sized_a_hundred_times_too_large(write_lines):
    rows = np.random.default_rng(4).normal(size=(60, 3)).round(2)
    lines = reference.lloyd(rows, 5, seed=1)
    said = [
        {"round": line["round"], "party": "a", "centroids": line["centroids"]}
        | {
            "means": [
                s / c if c else None for s, c in zip(line["sums"], line["counts"], strict=True)
            ]
        }
        for line in lines
    ]
    found = set(rows_of(only_view(write_lines(said, **bounds(rows))).recovered, rows))
    assert found and found <= reference.ceiling(lines, rows)


def test_a_verdict_that_rests_on_a_declared_grouping_is_not_clean(write_lines):
    line = {"round": 0, "centroids": [[0.3], [6.8]], "counts": [2, 3], "sums": [[1], [20]]}
    header = {"lower": [0], "upper": [7], "step": [1], "decimals": 6}
    assert len(only_view(write_lines([line], **header)).recovered) == 5
    declared = unmean.attack(write_lines([line], **header, defences=["group:2"]))
    assert not declared.is_clean and "rests on the declared" in repr(declared)


def test_an_undeclared_start_made_of_rows_is_not_clean(write_lines):
    rows = np.random.default_rng(0).normal(size=(90, 4)).round(2) + np.arange(90)[:, None] % 3 * 20
    member = np.arange(90) % 3 == np.arange(3)[:, None]
    outcome = {"counts": member.sum(axis=1), "sums": member @ rows}
    lines = [{"round": 0, "centroids": rows[:3]}, {"round": 1, "centroids": member @ rows / 30}]
    view = only_view(write_lines([line | outcome for line in lines], step=[0.01] * 4))
    assert rows_of(view.guesses, rows) == [0, 1, 2]


def test_an_empty_cluster_that_is_moved_onto_a_row_is_named_as_that(write_lines):
    centroids = np.vstack([WINE[[0, 60, 140]] + 0.003, WINE.max(axis=0) * 9])
    labels = reference.assign(WINE, centroids)
    labels[18] = 3
    member = labels == np.arange(4)[:, None]
    line = {"round": 0, "centroids": centroids, "counts": member.sum(1), "sums": member @ WINE}
    view = only_view(write_lines([line]))
    assert rows_of(view.recovered, WINE) == [18] and "moved onto a row" in view.notes[0]


@pytest.mark.parametrize("gap", [None, float("nan"), "NaN"])
def test_a_centroid_of_nan_is_an_empty_cluster(write_lines, gap):
    lines = reference.lloyd(WINE, 3)
    lost = [
        line
        | {"centroids": [[gap] * 13, *line["centroids"]], "counts": [0, *line["counts"].tolist()]}
        | {"sums": [[0] * 13, *line["sums"]]}
        for line in totals(lines)
    ]
    view = only_view(write_lines(lost), truth=WINE)
    assert {finding.row for finding in view.recovered} == set(view.exposed_rows)
    assert set(view.exposed_rows) == reference.ceiling(lines, WINE) != set()
    assert 0 not in {term.cluster for finding in view.recovered for term in finding.terms}


def test_a_history_may_hold_an_empty_cluster_as_an_array_and_as_a_table(tmp_path):
    lines = reference.lloyd(WINE, 4)
    history = np.array([[*line["centroids"], np.full(13, np.nan)] for line in lines])
    index = pd.MultiIndex.from_product([range(len(lines)), range(5)], names=["round", "cluster"])
    pd.DataFrame(history.reshape(-1, 13), index).add_prefix("f").to_csv(tmp_path / "h.csv")
    for source in (history, tmp_path / "h.csv"):
        assert set(rows_of(only_view(source).recovered, WINE)) == reference.ceiling(lines, WINE)


def test_scalars_that_r_has_boxed_are_read(write_lines):
    lines = [line | {"party": "a"} for line in totals(reference.lloyd(WINE, 4))]
    plain = unmean.attack(write_lines(lines, n_records=178)).to_dict()["views"]
    boxed = [line | {key: [line[key]] for key in ("run", "round", "party")} for line in lines]
    path = write_lines(boxed, n_records=[178], format=["unmean-transcript"], version=[1], start={})
    assert unmean.attack(path).to_dict()["views"] == plain


@pytest.mark.parametrize(
    "ids",
    [
        100_000 + np.cumsum(np.arange(178) % 23 + 1),
        np.random.default_rng(0).choice(900_000, 178, replace=False) + 100_000,
        np.random.default_rng(0).permutation(178) * 2,
    ],
)
def test_an_id_is_not_clustered_on_whatever_its_name(ids):
    assert list(unmean.read_table(pd.DataFrame({"xyz": ids, "a": WINE[:, 0]}))) == ["a"]


def test_incomes_that_all_differ_are_a_feature_and_the_verdict_says_that_they_dominate():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(20, 80, 60), "income": rng.lognormal(10, 1, 60) // 1})
    assert "rests on one column ('income')" in unmean.audit(frame, 3, repeats=1).verdict
    assert "one column" not in unmean.audit(frame, 3, repeats=1, standardize=True).verdict


def test_a_row_that_shows_through_its_group_is_named_in_the_verdict():
    rows = np.random.default_rng(0).normal([50, 30_000], [10, 8_000], (150, 2)).round()
    rows[77, 1] = 9_000_000
    result = unmean.audit(rows, 3, defence="group:3", repeats=1)
    assert "Row 77 shows through" in result.verdict and not result.is_clean
    assert json.loads(json.dumps(result.to_dict()))["dominant_rows"] == [77]


@pytest.mark.parametrize("stray", ["liège", "Liège.", "Lie\u0300ge", "\uff2ciège"])
def test_a_site_in_another_spelling_is_the_same_client_and_both_are_named(iris, stray):
    frame = pd.DataFrame(iris).assign(site=[stray, *(["MN", "Liège"] * 75)[1:]])
    transcript = unmean.simulate(frame, 3, client_column="site")
    assert {message.party for message in transcript.messages} == {None, "MN", "Liège"}
    assert f"'{stray}' as 'Liège'" in " ".join(transcript.warnings)


def test_whole_seeds_on_a_grid_of_whole_numbers_are_exact(iris):
    result = unmean.audit((iris * 10).round(), 2, max_rounds=1, init="k-means++", repeats=1)
    assert [one.kind for one in result.view("totals").recovered] == ["seed"] * 2


def test_a_rare_value_that_a_determined_group_shares_is_not_clean(iris):
    rows = np.column_stack([iris, np.arange(150) % 3 == 0])
    result = unmean.audit(rows, 2, view="totals", repeats=2, seed=11)  # the first repeat is clean
    (view,) = result.views
    assert view.shared_values and not (view.ceiling or view.leaks or view.telling_clusters)
    assert result.verdict.startswith("EXPOSED") and as_reached(view).people == view.shared_values
