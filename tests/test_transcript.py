import gzip
import json
import random
import stat
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

import unmean
from unmean.transcript import reader

SCHEMA = json.loads((Path(__file__).parents[1] / "docs/transcript.schema.json").read_text())
LINE = {
    "round": 0,
    "centroids": [[30, 22], [60, 30]],
    "counts": [1, 3.0],
    "sums": [[31, 22.5], [190, 88.1]],
}


@pytest.mark.parametrize("name", ["run.jsonl", "run.jsonl.gz"])
def test_a_saved_transcript_loads_unchanged_and_is_private(iris, tmp_path, name):
    transcript = unmean.simulate(iris, 3, view="labels", standardize=True)
    transcript.save(tmp_path / name)
    assert list(unmean.read_transcript(tmp_path / name).lines()) == list(transcript.lines())
    assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600


def test_the_schema_accepts_what_is_written_and_refuses_a_line_without_a_round(iris):
    validator = Draft202012Validator(SCHEMA)
    for line in unmean.simulate(iris * np.pi, 3, view="labels", defence="round").lines():
        validator.validate(json.loads(line))
    assert not validator.is_valid({"counts": [1]})


def test_a_line_from_another_program_gives_its_lone_record(write_lines):
    line = LINE | {"party": "north", "run": "k2", "colour": "red", "means": None}
    path = write_lines(
        [line], features=["age", "bmi"], lower=[18, 15.0], upper=[90, 45.0], step=[1, 0.1]
    )
    (finding,) = unmean.attack(path).views[0].recovered
    assert (finding.values.tolist(), finding.grade, finding.party) == (
        [31, 22.5],
        "proven",
        "north",
    )


def test_the_order_of_lines_and_their_splitting_do_not_matter(iris, write_lines):
    transcript = unmean.simulate(iris, 3, restarts=2)
    header, *lines = map(json.loads, transcript.lines())
    place = ("run", "round", "party")
    pieces = [
        {k: line.get(k) for k in (*place, key)}
        for line in lines
        for key in line
        if key not in place
    ]
    random.Random(0).shuffle(pieces)
    shuffled = unmean.attack(write_lines(pieces, **header)).to_dict()["views"]
    assert shuffled == unmean.attack(transcript).to_dict()["views"]


@pytest.mark.parametrize(
    ("lines", "header", "cause"),
    [
        ([LINE], {"version": 3}, "line 1: this is format version 3"),
        ([LINE], {"features": ["a"]}, "line 2: `centroids` has 2 features"),
        ([LINE | {"counts": [1]}], {}, "line 2: `counts` has 1 clusters"),
        ([LINE | {"sums": [[1, 2], [3]]}], {}, "line 2: `sums` must be"),
        ([LINE | {"sums": [[1, 2], [3, float("inf")]]}], {}, "line 2: .* infinite"),
        ([LINE, LINE | {"counts": [2, 2]}], {}, "line 3: `counts` differs"),
        ([{"counts": [1]}], {}, "line 2: `round` is missing"),
        ([LINE | {"labels": [0, 2]}], {}, "line 2: `labels` names cluster 2"),
        ([LINE | {"extra": json.loads("[" * 40 + "]" * 40)}], {}, "line 2: .* nesting"),
    ],
)
def test_a_bad_transcript_names_the_line_and_the_cause(write_lines, lines, header, cause):
    with pytest.raises(unmean.InputError, match=cause):
        unmean.read_transcript(write_lines(lines, **header))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_cut_off_file_loads_up_to_there_with_a_warning(write_lines, pack):
    path = write_lines([LINE | {"round": number} for number in range(3)])
    path.write_bytes(pack(path.read_bytes())[:-14])
    transcript = unmean.read_transcript(path)
    assert 0 < len(transcript.messages) < 3
    assert "cut off" in transcript.warnings[0]


@pytest.mark.parametrize("limit", ["MAX_LINE_BYTES", "MAX_UNPACKED_BYTES", "MAX_LINES"])
def test_each_limit_is_enforced(write_lines, monkeypatch, limit):
    path = write_lines([LINE | {"round": number} for number in range(100)])
    path.write_bytes(gzip.compress(path.read_bytes()))
    monkeypatch.setattr(reader, limit, 80)
    with pytest.raises(unmean.InputError, match="past the limit"):
        unmean.read_transcript(path)


NUMBERS = st.integers(-2, 4) | st.floats()
ANYTHING = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.text(max_size=2), st.lists, max_leaves=5
)
PAIR = st.lists(st.integers(0, 4) | st.floats(-5, 5), min_size=2, max_size=2)
SQUARE = st.lists(PAIR, min_size=2, max_size=2)
WELL_FORMED = {
    "counts": st.lists(st.integers(0, 3), min_size=2, max_size=2),
    "inertia": PAIR,
    "party": st.sampled_from("ab"),
    "labels": st.lists(st.integers(0, 1), min_size=3, max_size=3),
    **dict.fromkeys(("centroids", "sums", "means", "seeds"), SQUARE),
}
HEADER_KEYS = [
    "features",
    "lower",
    "upper",
    "step",
    "scale",
    "n_records",
    "decimals",
    "sampling",
    "start",
    "defences",
]


def as_file(folder, header, lines):
    first = {"format": "unmean-transcript", "version": 1, **header}
    path = folder / "fuzz.jsonl"
    path.write_text("\n".join(map(json.dumps, [first, *lines])))
    return path


@settings(max_examples=300)
@given(
    st.dictionaries(st.sampled_from(HEADER_KEYS), ANYTHING | PAIR, max_size=2),
    st.lists(
        st.dictionaries(
            st.sampled_from([*WELL_FORMED, "run", "round"]), ANYTHING | SQUARE, max_size=3
        ),
        max_size=2,
    ),
    st.binary(max_size=6),
)
def test_any_file_is_refused_clearly_or_survives_a_round_trip(
    tmp_path_factory, header, lines, tail
):
    path = as_file(tmp_path_factory.getbasetemp(), header, [{"round": 0} | line for line in lines])
    path.write_bytes(path.read_bytes() + b"\n" + tail)
    try:
        transcript = unmean.read_transcript(path)
    except unmean.InputError as error:
        assert "fuzz.jsonl, line" in str(error)
        return
    transcript.save(path)
    again = unmean.read_transcript(path)
    for old, new in zip(
        (transcript.header, *transcript.messages), (again.header, *again.messages), strict=True
    ):
        np.testing.assert_equal(vars(new), vars(old))


@pytest.mark.slow
@settings(max_examples=300)
@given(
    st.sampled_from(
        [{}, {"lower": [0, 0], "upper": [4, 4], "step": [1, 1], "n_records": 3, "start": "random"}]
    ),
    st.lists(st.fixed_dictionaries({}, optional=WELL_FORMED), max_size=4),
    st.sampled_from(["auto", "tar"]),
)
def test_well_formed_nonsense_is_attacked_without_a_crash(tmp_path_factory, header, lines, method):
    path = as_file(
        tmp_path_factory.getbasetemp(),
        header,
        [line | {"round": i} for i, line in enumerate(lines)],
    )
    assert (
        json.loads(json.dumps(unmean.attack(path, method=method).to_dict(), allow_nan=False))[
            "version"
        ]
        == 1
    )
