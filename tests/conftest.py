import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import settings
from sklearn.datasets import load_iris

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# test_compatibility.py is only added to, so its slow tests are marked from here.
SLOW_PROMISES = re.compile(
    r"test_(audit|defend)_takes_every|as_released\[(audit-3|defend|attack)"
    r"|in_new_ones\[(findings-redacted|defences)|test_reproduce_takes"
)


def pytest_itemcollected(item):
    if item.path.name == "test_compatibility.py" and SLOW_PROMISES.search(item.name):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def iris():
    return load_iris().data


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """Where no bytecode may be written beside the source, every command would compile it anew."""
    if not sys.dont_write_bytecode:
        return {}
    cache = tmp_path_factory.mktemp("bytecode")
    return {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(cache)}


@pytest.fixture
def run(tmp_path, environment):
    """The command line, in a process of its own and an empty folder."""

    def call(*words):
        command = [sys.executable, "-m", "unmean", *map(str, words)]
        return subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
        )

    return call


@pytest.fixture
def write_lines(tmp_path):
    """A transcript as another program would write it: with `json` alone."""

    def write(lines, **header):
        path = tmp_path / "foreign.jsonl"
        everything = [{"format": "unmean-transcript", "version": 1, **header}, *lines]
        path.write_text(
            "".join(json.dumps(line, default=np.ndarray.tolist) + "\n" for line in everything)
        )
        return path

    return write
