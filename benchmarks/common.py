"""What the benchmarks share: their data sets, and how they print."""

import time

import numpy as np
from sklearn.datasets import make_blobs

from unmean.data import load_table

REAL = {"iris": 3, "wine": 3, "breast-cancer": 4, "digits": 10, "faces": 10}  # with their k
GENERATED = {
    "synthetic d=1": 4,
    "synthetic d=2": 4,
    "synthetic d=3": 4,
    "blobs d=2": 4,
    "blobs d=10": 4,
}


def add_faces_flag(parser):
    parser.add_argument("--faces", default="olivetti", help="an NPZ file of the Olivetti faces")


def dataset(name, seed=0, faces="olivetti"):
    if name.startswith("synthetic"):
        return np.random.default_rng([1, seed]).integers(0, 51, (20, int(name[-1]))) * 1.0
    if name.startswith("blobs"):
        return make_blobs(
            300, int(name.split("=")[1]), centers=4, cluster_std=2, random_state=seed
        )[0]
    return load_table(faces if name == "faces" else name).values


def seconds(work, tries=1):
    """The best of several tries."""
    times = []
    for _ in range(tries):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def print_table(heading, rows):
    print("\n| " + " | ".join(heading) + " |\n|" + "---|" * len(heading))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def share(part, whole):
    return f"{part / whole:.1%}" if whole else "-"
