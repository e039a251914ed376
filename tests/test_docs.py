"""The README and the docs stay true: their commands run, and the reference is whole."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import unmean
from unmean.cli.commands import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.docs
def test_the_readme_shows_what_its_command_prints(run):
    shown = blocks(PAGES[0], "text")[0].removesuffix("...\n")
    printed = run("audit", "iris", "-k", 3).stdout[: len(shown)]
    # Round-off differs between processors, and now and then tips one finding of a hundred.
    decimal = re.compile(r"\d+\.\d")
    assert decimal.sub("", printed) == decimal.sub("", shown)
    ours, theirs = (list(map(float, decimal.findall(text))) for text in (printed, shown))
    assert ours == pytest.approx(theirs, abs=0.15)


def test_the_reference_names_every_flag_and_public_name():
    commands = typer.main.get_command(app).commands.values()
    flags = {
        name
        for command in commands
        for one in command.params
        for name in one.opts
        if name[0] == "-"
    }
    assert [
        name for name in (*flags, *unmean.__all__) if not re.search(rf"[`/ ]{name}\b", REFERENCE)
    ] == []


def test_links_between_pages_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.docs
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_and_python_examples_run(page, tmp_path):
    """Fragments for other programs are marked `py`, not `python`; `uv` lines are CI's own, and
    test_papers.py runs the reproductions."""
    from sklearn.datasets import load_wine

    table = load_wine(as_frame=True).data.iloc[::3, :5].reset_index(drop=True)
    table.assign(
        id=table.index + 500, site=["north", "south"] * 30, diagnosis=(table.index % 15 == 0) * 1
    ).to_csv(tmp_path / "patients.csv", index=False)
    lines = [
        line
        for block in blocks(page, "sh")
        for line in block.splitlines()
        if line.startswith("unmean ") and " reproduce " not in line
    ]
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    }
    for line in lines:
        command = line.partition("#")[0]
        if re.search(" defend | --report ", command):  # other tests run these to their end
            command += " --deadline 4"
        done = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, check=False)
        assert done.returncode == (3 if "--fail-" in line else 0), line
    subprocess.run(
        [sys.executable, "-c", "\n".join(blocks(page, "python"))], cwd=tmp_path, check=True
    )
