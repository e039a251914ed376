import numpy as np
from sklearn.datasets import load_digits

import unmean
from unmean.papers.tar_page import TABLE_1, TABLE_2, agrees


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
    assert [row[3] for row in reproduction.tables["table2"][1::2]] == [
        "43.2",
        "48.1",
        "48.4",
        "44.6",
        "77.0",
    ]
    assert max(error for _, error in reproduction.tables["figure1"][1:]) < 1e-9


def test_without_faces_the_rest_runs_and_says_so(run):
    done = run("reproduce", "tar", "-o", "out", "--quick")
    assert done.returncode == 0 and "faces were left out" in done.stdout


def test_the_hssp_reproduction_solves_random_instances_only(tmp_path):
    tables = unmean.reproduce("hssp", tmp_path, quick=True).tables
    assert [row[-1] for row in tables["readings"][1:]] == ["2"] + ["0"] * 8
    assert (tmp_path / "figure1.png").read_bytes().startswith(b"\x89PNG")


def test_the_papers_two_tables_were_copied_consistently():
    for name, (passed, runs) in TABLE_1.items():
        assert (sum(runs), sum(passed) / 10) == TABLE_2[name][:2]


def test_a_cell_reproduces_only_within_sampling_error():
    assert agrees(unmean.Rate(450, 1000), unmean.Rate(432, 1000))
    assert not agrees(unmean.Rate(403, 1000), unmean.Rate(481, 1000))
