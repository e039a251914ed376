"""Speed and memory, each as a ratio measured in one run.

uv run python benchmarks/speed.py [--faces FILE] [--only start scale attack]
"""

import argparse
import subprocess
import sys
import tracemalloc

import numpy as np
from common import add_faces_flag, dataset, print_table, seconds
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import unmean
from unmean.attacks import Attack


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def ratio(what, ours, theirs, target, unit="s"):
    return what, f"{ours:.2f} {unit} / {theirs:.2f} {unit}", f"{ours / theirs:.2f}", target


def start(_):
    def timed(*words):
        return seconds(
            lambda: subprocess.run([sys.executable, *words], capture_output=True, check=True), 3
        )

    imports = timed("-c", "import sklearn.cluster, pandas")
    yield ratio(
        "`unmean --help`, to importing scikit-learn and pandas",
        timed("-m", "unmean", "--help"),
        imports,
        0.3,
    )
    yield ratio(
        "`unmean audit iris -k 3`, to the same",
        timed("-m", "unmean", "audit", "iris", "-k3"),
        imports,
        3,
    )


def at_size(rows, seed):
    messages = unmean.simulate(rows, 8, view="totals", seed=seed, max_rounds=100).messages
    lloyd = KMeans(
        8, init=messages[0].centroids, n_init=1, max_iter=len(messages), tol=0, algorithm="lloyd"
    )
    theirs = seconds(lambda: lloyd.fit(rows), 3)
    return {
        "rounds": len(messages),
        "their rounds": lloyd.n_iter_,
        "theirs": theirs,
        "simulate": seconds(
            lambda: unmean.simulate(rows, 8, view="totals", seed=seed, max_rounds=100), 3
        ),
        "audit": seconds(lambda: unmean.audit(rows, 8, seed=seed, max_rounds=100), 3),
        "peak": peak_bytes(lambda: unmean.audit(rows, 8, seed=seed, max_rounds=100)) / 2**20,
    }


def scale(_):
    kinds = {
        "overlapping blobs": make_blobs(1_000_000, 16, centers=12, cluster_std=6, random_state=0)[
            0
        ],
        "noise": np.random.default_rng(0).normal(size=(1_000_000, 16)),
        "separate blobs": make_blobs(1_000_000, 16, centers=8, random_state=0)[0],
    }
    for name, rows in kinds.items():
        large, small = at_size(rows, 0), at_size(rows[:100_000].copy(), 0)
        # scikit-learn relocates an empty cluster, so its run can be shorter; compare equal rounds.
        theirs = large["theirs"] * large["rounds"] / large["their rounds"]
        what = (
            f"1,000,000 x 16 {name}, {large['rounds']} rounds (scikit-learn ran "
            f"{large['their rounds']})"
        )
        yield ratio(f"simulating {what}, to scikit-learn's Lloyd", large["simulate"], theirs, 1.5)
        yield ratio("the whole audit, to the same", large["audit"], theirs, 3)
        yield ratio("its peak memory, to the data", large["peak"], rows.nbytes / 2**20, 3, "MiB")
        per_round = (1000 * size["simulate"] / size["rounds"] for size in (large, small))
        yield ratio("time a round, 1,000,000 rows to 100,000", *per_round, 12, "ms")
        yield ratio("memory, 1,000,000 rows to 100,000", large["peak"], small["peak"], 12, "MiB")
    sizes = (seconds(lambda n=n: unmean.Grouper(3).fit(rows[:n])) for n in (1_000_000, 100_000))
    yield ratio("grouping 1,000,000 rows, to 100,000", *sizes, "12 (n log n)")


def attack(faces):
    def timed(rows, k, **options):
        transcript = unmean.simulate(rows, k, view="totals", **options)
        return seconds(lambda: unmean.attack(transcript), 2)

    rows = dataset("faces", faces=faces)
    theirs = np.median(
        [seconds(lambda s=s: KMeans(10, n_init=10, random_state=s).fit(rows)) for s in range(3)]
    )
    yield ratio(
        "attacking the faces, k=10, 10 restarts, to `KMeans(10, n_init=10)`",
        timed(rows, 10, restarts=10),
        theirs,
        5,
    )
    transcript = unmean.simulate(rows, 10, view="totals", restarts=10)
    yield ratio(
        "its peak memory, to 2 GiB", peak_bytes(lambda: Attack()(transcript)) / 2**30, 2, 1, "GiB"
    )
    for name, k, few in (("digits", 10, 1), ("breast-cancer", 4, 10)):
        times = (timed(dataset(name), k, restarts=restarts) for restarts in (10 * few, few))
        yield ratio(f"attacking {name}, {10 * few} restarts to {few}", *times, 20)
    slow = np.random.default_rng(0).normal(size=(100_000, 10))
    times = (timed(slow, 8, last=rounds, max_rounds=200) for rounds in (200, 20))
    yield ratio("attacking 100,000 x 10 noise, the last 200 rounds to the last 20", *times, 20)


def main():
    parts = {"start": start, "attack": attack, "scale": scale}
    parser = argparse.ArgumentParser(description=__doc__)
    add_faces_flag(parser)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    rows = (row for name in arguments.only for row in parts[name](arguments.faces))
    print_table(["what", "measured", "ratio", "target, at most"], rows)


if __name__ == "__main__":
    main()
