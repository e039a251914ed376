import numpy as np
import pytest
from sklearn.datasets import load_digits

import unmean
from unmean.papers.tar_page import agrees
from unmean.papers.tar_runs import Experiment


@pytest.mark.slow
def test_the_tar_reproduction_writes_every_table_and_the_figure(tmp_path):
    np.savez(tmp_path / "faces.npz", images=load_digits().images[:120])
    reproduction = unmean.reproduce(
        "tar", tmp_path / "out", quick=True, faces=tmp_path / "faces.npz"
    )
    names = {
        "index.html",
        "table1.csv",
        "table2.csv",
        "choices.csv",
        "centroids.csv",
        "figure1.csv",
        "figure1.png",
    }
    assert {path.name for path in (tmp_path / "out").iterdir()} == names
    headings, *rows = reproduction.tables["table2"]
    measured = [dict(zip(headings, row, strict=True)) for row in rows]

    def mean_percent(column):
        return np.mean([float(row[column].split()[0]) for row in measured])

    assert 0 < mean_percent("true W* and a record") < mean_percent("any value a record") < 100
    assert mean_percent("peeling") == pytest.approx(mean_percent("ceiling above 0"), abs=10)
    assert max(error for _, error in reproduction.tables["figure1"][1:]) < 1e-9


@pytest.mark.long
def test_without_faces_the_rest_runs_and_says_so(run):
    done = run("reproduce", "tar", "-o", "out", "--quick")
    assert done.returncode == 0 and "faces were left out" in done.stdout


def test_the_hssp_reproduction_solves_random_instances_only(tmp_path):
    tables = unmean.reproduce("hssp", tmp_path, quick=True).tables
    assert [row[-1] for row in tables["readings"][1:]] == ["2"] + ["0"] * 8
    assert (tmp_path / "figure1.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.long
def test_tar_passes_about_as_often_as_table_1_says_by_the_number_of_rounds():
    scores = [full for full, _ in Experiment(1, 4, "random", seed=0)(range(300))]

    def passing(rounds):
        return np.mean([score.strict for score in scores if score.rounds == rounds])

    assert passing(2) == 0  # nothing has moved yet
    assert passing(3) == pytest.approx(228 / 265, abs=0.1)
    assert np.mean([score.strict for score in scores]) == pytest.approx(0.432, abs=0.08)


def test_a_cell_reproduces_only_within_sampling_error():
    assert agrees(unmean.Rate(450, 1000), unmean.Rate(432, 1000))
    assert not agrees(unmean.Rate(403, 1000), unmean.Rate(481, 1000))
