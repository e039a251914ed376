import csv
import json
import os
import signal
import stat
import subprocess
import sys

import numpy as np
import pytest
import reference
from sklearn.datasets import load_breast_cancer

import unmean
from unmean.files import private_file


@pytest.fixture
def patients(tmp_path):
    frame = load_breast_cancer(as_frame=True).data
    frame.insert(0, "id", [f"=P{number}" for number in range(len(frame))])
    frame["ward"] = np.where(np.arange(len(frame)) % 2, "[red]east", "west\x1b[2J")
    frame.to_csv(tmp_path / "patients.csv", index=False)
    return frame


def test_an_audit_names_real_rows_with_their_exact_values(run, patients, tmp_path):
    done = run(
        "audit",
        "patients.csv",
        "-k",
        3,
        "--repeats",
        2,
        "--client-column",
        "ward",
        "--json",
        "f.json",
        "--csv",
        "f.csv",
        "--fail-on-leak",
    )
    assert done.returncode == 3 and done.stdout.startswith("LEAK")
    assert "\x1b" not in done.stdout and "safe" not in done.stdout
    document = json.loads((tmp_path / "f.json").read_text())
    assert [view["view"] for view in document["views"]] == ["clients", "totals", "means"]
    records = [record for record in document["views"][0]["records"] if record["grade"] != "guess"]
    assert len(records) > 5
    for record in records:
        original = patients.iloc[record["row"]]
        assert record["values"] == original.iloc[1:-1].tolist()
        assert (record["id"], record["party"], record["line"]) == (
            original["id"],
            original["ward"],
            record["row"] + 2,
        )
    assert next(csv.DictReader((tmp_path / "f.csv").read_text().splitlines()))["id"].startswith(
        "'=P"
    )
    assert stat.S_IMODE((tmp_path / "f.csv").stat().st_mode) == 0o600


@pytest.mark.slow
def test_redacted_outputs_hold_no_value_id_or_party(run, patients, tmp_path):
    done = run(
        "audit",
        "patients.csv",
        "-k",
        3,
        "--repeats",
        1,
        "--client-column",
        "ward",
        "--redact",
        "--json",
        "-",
        "--csv",
        "f.csv",
    )
    records = json.loads(done.stdout)["views"][0]["records"]
    everything = done.stdout + done.stderr + (tmp_path / "f.csv").read_text()
    for record in records[:5]:
        assert "values" not in record
        assert repr(float(patients["mean smoothness"][record["row"]])) not in everything
    assert records and "=P" not in everything and "east" not in everything.replace("least", "")


@pytest.mark.long
def test_simulate_then_attack_finds_what_the_audit_finds(run, iris):
    assert run("simulate", "iris", "-k", 3, "--seed", 4, "-o", "run.jsonl").returncode == 0
    (blind,) = json.loads(run("attack", "run.jsonl", "--json", "-").stdout)["views"]
    audited = unmean.audit(iris, 3, seed=4, repeats=1).view("clients").records
    assert (
        [record["values"] for record in blind["records"]]
        == [f.values.tolist() for f in audited]
        != []
    )
    assert "ceiling" not in blind and "row" not in blind["records"][0]


def test_standardized_findings_come_back_in_the_users_units(iris):
    findings = unmean.audit(iris, 3, standardize=True, repeats=1).views[0].recovered
    assert findings and all(f.values.tolist() == iris[f.row].tolist() for f in findings)


@pytest.mark.long
def test_the_number_of_workers_does_not_change_the_result(iris):
    alone, spread = (unmean.audit(iris, 3, repeats=4, jobs=jobs).to_dict() for jobs in (1, 2))
    assert alone == spread


@pytest.mark.long
def test_a_rows_chance_of_leaking_is_its_share_of_the_repeats(iris):
    rates = unmean.audit(iris, 3, repeats=4, view="clients").views[0].repeats.row_rates
    singles = [
        unmean.audit(iris, 3, repeats=1, seed=seed, view="clients").views[0] for seed in range(4)
    ]
    rows = [finding.row for view in singles for finding in view.recovered]
    assert rates == {row: (rows.count(row), 4) for row in rows}


def test_intervals_are_wilsons():
    # Wilson's ends are the roots of (0.15 - p)^2 = z^2 p (1 - p) / 20.
    for end in unmean.Rate(3, 20).interval:
        assert (0.15 - end) ** 2 == pytest.approx(1.959964**2 * end * (1 - end) / 20)


def test_a_determined_row_that_was_not_recovered_still_shows_as_exposed(iris):
    result = unmean.audit(iris, 3, method="tar", repeats=1)
    assert result.verdict.startswith("EXPOSED") and not result.leaks


def test_the_outlook_is_the_ceiling_of_the_larger_studies(iris):
    outlook = unmean.audit(iris, 3, repeats=1).outlook
    sweep = unmean.audit(iris, "2..10", repeats=1, view=outlook.view, method="tar")
    assert outlook.with_sweep == sweep.views[0].ceiling > 40
    assert sweep.outlook is None


def test_the_wrong_truth_is_refused_rather_than_called_clean(iris):
    with pytest.raises(unmean.InputError, match="--truth"):
        unmean.attack(unmean.simulate(iris, 3), truth=iris + 100)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("audit", "nothing.csv", "-k", 3), "No such file"),
        (("audit", "t.csv", "-k", 3), "only 2 distinct"),
        (("audit", "t.csv", "-k", 2, "--csv", "./t.csv"), "is an input"),
        (("attack", "t.csv"), "`round` and a `cluster` column"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2(run, tmp_path, words, cause):
    (tmp_path / "t.csv").write_text("a\n1\n2\n2\n")
    done = run(*words)
    assert (done.returncode, done.stdout, len(reference.without_progress(done.stderr))) == (
        2,
        "",
        1,
    )
    assert cause in done.stderr
    assert (tmp_path / "t.csv").read_text() == "a\n1\n2\n2\n"


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), private_file(tmp_path / "out") as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.long
def test_ctrl_c_ends_without_a_traceback_or_a_file(tmp_path):
    command = [
        sys.executable,
        "-m",
        "unmean",
        "audit",
        "iris",
        "-k3",
        "--repeats=9999",
        "--json=f.json",
    ]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A background job would inherit that it is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline().startswith("Auditing")
        assert process.stderr.readline().startswith("Auditing")  # the workers are running by now
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130 and not list(tmp_path.iterdir())


def test_help_imports_nothing_heavy():
    code = (
        "import sys, unmean.cli; sys.exit(bool({'numpy', 'pandas', 'matplotlib'} & "
        "set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_every_public_name_loads():
    assert all(getattr(unmean, name).__doc__ for name in unmean.__all__)


@pytest.mark.parametrize("more", [(), ("--drop-missing",)])
def test_redaction_covers_what_notes_and_errors_quote(run, tmp_path, more):
    (tmp_path / "t.csv").write_text("SECRET,a\nx,1\ny,SECRET7\nz,5\nw,9\n")
    done = run("audit", "t.csv", "-k", 2, "--repeats", 1, "--redact", *more)
    assert "[redacted]" in done.stdout + done.stderr and "SECRET" not in done.stdout + done.stderr
