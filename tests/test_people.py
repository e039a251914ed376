"""Observers who know something of some people, against transcripts of another loop."""

import numpy as np
import pandas as pd
import pytest
import reference

import unmean

NAMES = ["age", "weight", "pulse", "dose", "smoker"]


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(4)
    measured = rng.normal([5, 7, 6, 3], 1, (120, 4)).round(2)
    return pd.DataFrame(np.column_stack([measured, rng.random(120) < 0.25]), columns=NAMES)


@pytest.fixture
def recorded(write_lines):
    def record(frame, runs=(3, 4)):
        rows = frame.to_numpy()
        lines = [line for k in runs for line in reference.lloyd(rows, k, seed=k, run=k)]
        header = {"features": NAMES, "step": [0.01] * 4 + [1], "lower": [0] * 5}
        return write_lines(reference.totals(lines), upper=[12] * 4 + [1], **header)

    return record


def test_the_other_columns_prove_who_smokes(people, recorded):
    known = people.drop(columns="smoker")
    result = unmean.attack(recorded(people), known=known, known_is_everyone=True)
    proven = [one for one in result.views[0].inferences if one.grade == "proven"]
    assert len(proven) > 60 and result.leaks
    assert [one.value for one in proven] == [people.smoker[one.person] for one in proven]
    assert set(result.to_dict()["views"][0]["inferences"][0]) >= {"person", "feature", "party"}


def test_an_audit_proves_all_that_the_linear_program_pins(people):
    view = unmean.audit(people, 4, known_columns=NAMES[:4], view="clients", repeats=1).views[0]
    assert view.secrets.pinned >= view.secrets.ceiling > 20 and view.secrets.wrong == 0
    assert view.secrets.right > view.secrets.control == (people.smoker == 0).sum()
    assert all(finding.person == finding.row for finding in view.recovered) and view.recovered


def test_a_secret_number_gets_bounds_that_hold(people, recorded):
    known = people.drop(columns="dose")
    told = unmean.attack(recorded(people), known=known, known_is_everyone=True).views[0].inferred
    bounded = [one for one in told if one.value is None]
    assert len(bounded) > 20
    assert all(one.lower <= people.dose[one.person] <= one.upper for one in bounded)


def test_a_secret_category_is_named(people):
    table = people.assign(ward=np.array(["a", "b", "c"])[people.index % 7 % 3])
    options = {"known_columns": NAMES, "one_hot": "ward", "view": "clients", "repeats": 1}
    told = unmean.audit(table, "3..4", **options).views[0].inferred
    assert len(told) > 40
    assert all(one.feature == f"ward={table.ward[one.person]}" for one in told)


@pytest.mark.parametrize("defence", ["group:3", "min-size:5"])
def test_grouping_and_the_size_rule_do_not_stop_it(people, defence):
    options = {"known_columns": NAMES[:4], "view": "clients", "repeats": 1, "defence": defence}
    view = unmean.audit(people, "2..6", **options).views[0]
    assert any(one.value == 1 for one in view.inferred) and view.secrets.wrong == 0


def test_noise_leaves_nothing_inferred(people):
    options = {"known_columns": NAMES[:4], "view": "clients", "repeats": 2, "range": (0, 12)}
    assert not unmean.audit(people, 3, defence="dp:1", **options).leaks


def test_known_rows_are_subtracted_and_unlock_the_others(people, recorded):
    path, rows = recorded(people, runs=[3]), people.to_numpy()
    plain = reference.rows_of(unmean.attack(path).views[0].recovered, rows)
    found = reference.rows_of(unmean.attack(path, known=people[2:]).views[0].recovered, rows)
    assert {0, 1} <= set(found) - set(plain) and None not in found


def published(people, write_lines, **header):
    """Three clusters of one size, which look like groups."""
    rows = people.to_numpy()[:90] + np.outer(np.arange(90) % 3, [20, 0, 0, 0, 0])
    means = rows.reshape(30, 3, 5).mean(axis=0)
    line = {"round": 0, "centroids": means, "counts": [30] * 3, "means": means}
    return write_lines([line], features=NAMES, **header), pd.DataFrame(rows, columns=NAMES)


def test_all_rows_but_one_give_away_the_last_and_who_took_part(people, write_lines):
    path, table = published(people, write_lines)
    (last,) = unmean.attack(path, known=table[1:]).views[0].recovered
    np.testing.assert_allclose(last.values, table.iloc[0], atol=1e-9)
    told = unmean.attack(path, known=pd.concat([table, people[90:91]])).views[0].inferred
    assert [one.value for one in told] == [True] * 90 + [False]


def test_declared_grouping_does_not_hide_the_last_row(people, write_lines):
    path, table = published(people, write_lines, defences=["group:3"])
    result = unmean.attack(path, known=table[1:])
    assert any(np.allclose(one.values, table.iloc[0]) for one in result.views[0].records)
    assert not (result.is_clean or unmean.attack(path, known=table).is_clean)


def test_each_recovered_row_of_a_known_person_is_linked(people, recorded):
    known = people.assign(smoker=people.smoker.where(people.index % 2 == 1))
    result = unmean.attack(recorded(people), known=known)
    view = result.views[0]
    assert [one.person for one in view.recovered] == reference.rows_of(
        view.recovered, people.to_numpy()
    )
    smoking = {one.person for one in view.inferred if one.feature}
    assert view.secrets.took_part > len(smoking) > 0
    assert f"a secret (smoker) of {len(smoking)} of" in result.verdict


def test_rounded_values_do_not_make_members_absent(people, recorded):
    result = unmean.attack(recorded(people), known=people.round(1))
    assert not any(one.value is False for one in result.views[0].inferred)
    assert "fewer digits" in " ".join(result.views[0].notes)


def test_membership_is_told_rightly_or_not_at_all(people, recorded):
    told = unmean.attack(recorded(people[:90]), known=people).views[0].inferred
    assert {one.value for one in told} == {True, False}
    assert all(one.feature is None and one.value == (one.person < 90) for one in told)


def test_people_who_only_may_be_in_the_study_get_no_proof(people, recorded):
    told = unmean.attack(recorded(people[:90]), known=people[NAMES[:4]]).views[0].inferred
    assert told and {one.grade for one in told} == {"likely"}
    assert all(one.person < 90 for one in told)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda known: known[:0], "no people in it"),
        (lambda known: known.add_prefix("my "), "none of its headings"),
        (lambda known: known[1:], "it has 119 people, and the sums count 120"),
        (lambda known: known.assign(age=known.age * 12), "most values of 'age' lie outside"),
        (lambda known: known.assign(age=known.age + 1), "values of 'age' do not add up"),
        (lambda known: known.assign(age=known.age.to_numpy()[::-1]), "no values of the secret"),
        (lambda known: known.assign(age="old"), "'old' is not a number"),
    ],
)
def test_a_known_table_that_cannot_be_right_is_refused(people, recorded, spoil, cause):
    with pytest.raises(unmean.InputError, match=cause):
        unmean.attack(recorded(people), known=spoil(people[NAMES[:4]]), known_is_everyone=True)


def test_a_site_that_gives_no_counts_is_no_contradiction_but_an_absent_one_is(people, write_lines):
    known = people[NAMES[:4]].assign(party=["a"] * 100 + ["b"] * 20)
    lines = reference.totals(reference.lloyd(people.to_numpy()[:100], 3, seed=3))
    lines = [line | {"party": "a"} for line in lines]
    header = {
        "features": NAMES,
        "step": [0.01] * 4 + [1],
        "lower": [0] * 5,
        "upper": [12] * 4 + [1],
    }
    with pytest.raises(unmean.InputError, match="the transcript's parties are a"):
        unmean.attack(write_lines(lines, **header), known=known, known_is_everyone=True)
    lines.append({"round": 0, "party": "b", "sums": np.full((3, 5), 7.0).tolist()})
    result = unmean.attack(write_lines(lines, **header), known=known, known_is_everyone=True)
    told = {one.person: one.value for one in result.views[0].inferred}
    assert told and all(person < 100 and people.smoker[person] == told[person] for person in told)
    assert "Without counts at some sites" in repr(result)


def test_a_known_file_is_read_as_people_save_it(people, recorded, tmp_path):
    known, path = people[NAMES[:4]], recorded(people, runs=[3])
    saved = known.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "known.csv").write_text("Staff list\n\n" + saved)
    clean, untidy = (
        unmean.attack(path, known=one, known_is_everyone=True).views[0].inferences
        for one in (known, tmp_path / "known.csv")
    )
    assert clean == untidy != ()


@pytest.mark.parametrize("key", ["release", "run"])
def test_whoever_took_part_in_one_release_is_not_called_absent(people, write_lines, key):
    rows, lines = people.to_numpy()[:70], []
    for release, members in enumerate((rows[:60], rows[3:61])):
        own = reference.totals(reference.lloyd(members, 3, seed=release))
        lines += [line | {key: release} for line in own]
    path = write_lines(lines, version=2, features=NAMES)
    told = unmean.attack(path, known=people[:70]).views[0].inferred
    assert len(told) > 30 and not all(one.value for one in told)
    assert [one.value for one in told] == [one.person < 61 for one in told]


def test_a_person_who_is_listed_twice_is_subtracted_once(people, recorded):
    known = pd.concat([people[:119], people[:1]])
    result = unmean.attack(recorded(people, runs=(2,)), known=known)
    found = [one.values for one in result.views[0].recovered]
    assert any(np.allclose(one, people.iloc[119]) for one in found)
    assert "row 119 only repeats" in " ".join(result.notices)
