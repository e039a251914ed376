"""Markers are planted in all that a user supplies, and looked for in all that comes out."""

import gc
import pickle
import re
import types

import numpy as np
import pandas as pd
import pytest
import reference

import unmean
from unmean.notices import redacted

MARKERS = re.compile("(?i)quokka|7771")


@pytest.fixture
def table(iris, tmp_path):
    frame = pd.DataFrame(iris + 77710, columns=[f"QUOKKA\n'{j}" for j in range(4)])
    frame["QUOKKA id"] = [f"QUOKKA{row}" for row in range(150)]
    frame["QUOKKA site"] = ["Quokka a", *["QUOKKA b", "QUOKKA a"] * 75][:150]
    frame["QUOKKA kind"], frame["QUOKKA note"] = ["QUOKKA x", "QUOKKA y", "QUOKKA x"] * 50, "QUOKKA"
    (tmp_path / "QUOKKA.csv").write_text("QUOKKA title\n" + frame.to_csv(index=False))
    return tmp_path / "QUOKKA.csv"


def reachable_text(root):
    """Of every object that `root` keeps alive, other than code."""
    seen, pending, parts = set(), [root], []
    while pending:
        one = pending.pop()
        if id(one) not in seen and not isinstance(
            one, type | types.ModuleType | types.FunctionType
        ):
            seen.add(id(one))
            if isinstance(one, np.ndarray):
                parts.append(str(one.round().tolist()))
            elif isinstance(one, str) or (isinstance(one, int | float) and abs(one) > 1000):
                parts.append(str(one))
            pending += gc.get_referents(one)
    return " ".join(parts)


def assert_holds_no_marker(result, folder):
    assert MARKERS.search(repr(result) + str(result.to_dict()))
    clean = result.redacted()
    for save in (clean.save_json, clean.save_csv, clean.save_report):
        save(folder / "out")
        text = re.sub(r'src="[^"]*"|\d\.\d{4,}', "", (folder / "out").read_text())
        assert not MARKERS.search(text)
    assert not MARKERS.search(repr(clean) + reachable_text(clean))
    assert b"QUOKKA" not in pickle.dumps(clean)


READING = {"client_column": "QUOKKA site", "id_column": "QUOKKA id", "one_hot": "QUOKKA kind"}
STUDY = {"sensitive": "QUOKKA kind", "range": "0..77719", "repeats": 1, "standardize": True}


@pytest.mark.slow
def test_a_redacted_audit_holds_nothing_that_the_user_supplied(table):
    assert_holds_no_marker(unmean.audit(table, 3, **READING | STUDY), table.parent)


@pytest.mark.slow
def test_redaction_covers_inferences_colluders_and_releases(table):
    frame = pd.read_csv(table, skiprows=1).assign(wave=["QUOKKA 1"] * 148 + ["QUOKKA 2"] * 2)
    known = {"known_columns": list(frame.columns[:4]), "release_column": "wave"}
    result = unmean.audit(frame, 3, colluding="QUOKKA b", **READING | STUDY | known)
    assert result.views[0].inferred
    assert_holds_no_marker(result, table.parent)
    assert {one.value for one in result.redacted(report=False).views[0].inferences} == {None}


def test_a_redacted_comparison_holds_nothing_that_the_user_supplied(table):
    comparison = unmean.defend(table, 3, defence="group:3", **READING | STUDY)
    assert comparison.code
    assert_holds_no_marker(comparison, table.parent)


def test_a_redacted_attack_holds_nothing_that_the_transcript_named(iris, write_lines, tmp_path):
    rows = iris + 77710
    lines = [
        line
        | {"run": "QUOKKA run", "party": "QUOKKA", "round": 777100 + line["round"], "QUOKKA": 1}
        for line in reference.totals(reference.lloyd(rows, 4))
    ]
    names = {
        "features": [f"QUOKKA{j}" for j in range(4)],
        "defences": ["QUOKKA"],
        "source": "QUOKKA",
    }
    path = write_lines(lines, **reference.bounds(rows), **names, start="QUOKKA")
    result = unmean.attack(path.rename(tmp_path / "QUOKKA.jsonl"), truth=rows, ignore_keys="quokka")
    assert result.leaks
    assert_holds_no_marker(result, tmp_path)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('a,"QUOKKA\nb"\n1,2\n3,QUOKKA\n5,6\n', {}),
        ("a;QUOKKA\n1;7,771\n3;7,771\n", {}),
        ("QUOKKA\nQUOKKA\n", {}),
        ("a,QUOKKA\n1,2\n", {"columns": "QUOKKA2"}),
        ("a,QUOKKA\n1,2\n3,7771\n", {"range": "0..5"}),
        ("a\n1\n2\n", {"range": "7771"}),
        ("a\n1\n2\n", {"sensitive": "QUOKKA"}),
        ("a\n1\n2\n", {"defence": "QUOKKA"}),
        ("", {}),
    ],
)
def test_an_errors_private_parts_are_marked(tmp_path, text, options):
    (tmp_path / "QUOKKA.csv").write_text(text)
    with pytest.raises(unmean.InputError) as raised:
        unmean.audit(tmp_path / "QUOKKA.csv", 1, **options)
    assert MARKERS.search(str(raised.value)) and not MARKERS.search(redacted(raised.value.notice))


def test_redaction_keeps_what_the_verdict_counts_and_tells_releases_apart(iris):
    frame = pd.DataFrame(iris, columns=list("abcd")).assign(month=["QUOKKA 1"] * 149 + ["QUOKKA 2"])
    result = unmean.audit(
        frame, 3, release_column="month", known_columns=list("abc"), view="clients", repeats=1
    )
    hidden = result.redacted(report=False)
    (said,) = re.findall(r"It can say whose row .*? are", result.verdict)
    assert said in hidden.verdict and not MARKERS.search(reachable_text(hidden))
    (joiner,) = (one for one in hidden.views[0].recovered if one.row == 149)
    assert {term.run for term in joiner.terms} == {"#1/k3", "#2/k3"}


def test_nothing_ties_a_numbered_row_to_its_secret(iris):
    rows = np.column_stack([iris[:60], (np.arange(60) < 15) * 1.0])
    options = {"sensitive": "x5", "repeats": 1, "scale": [9, 9, 9, 9, 0.01], "init": "k-means++"}
    result = unmean.audit(rows, 2, known_columns="x1,x2,x3,x4", view="totals", **options)
    (full,), (clean,) = result.views, result.redacted(report=False).views
    assert full.telling_clusters[0].terms and full.secrets.guessable is not None
    assert clean.telling_clusters and not any(group.terms for group in clean.telling_clusters)
    assert clean.inferences and clean.secrets.guessable is None
