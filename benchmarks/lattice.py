"""The three lattice attacks on random instances: success, time, and time in the lattice library.

uv run --extra lattice python benchmarks/lattice.py
"""

import cProfile
import pstats
import time

from common import print_table

from unmean import hssp
from unmean.tasks import Workers

CASES = {
    "nguyen_stern": [(10, 60, 100), (20, 70, 20), (40, 86, 10), (70, 140, 10)],
    "multivariate": [(10, 70, 20), (40, 880, 3), (70, 2590, 3)],
    "statistical": [(20, 400, 20), (40, 1600, 20)],
}


def one_run(task):
    name, n, m, seed = task
    instance = hssp.random_instance(n, m, seed)
    profile, started = cProfile.Profile(builtins=False), time.perf_counter()
    solution = profile.runcall(getattr(hssp, name), instance.problem)
    elapsed = time.perf_counter() - started
    # Time in these two functions themselves, without what they call in Python, is the libraries'.
    inside = sum(
        own
        for (_, _, function), (_, _, own, _, _) in pstats.Stats(profile).stats.items()
        if function in ("lll", "bkz")
    )
    return sorted(solution.values) == sorted(instance.values), elapsed, inside


def rows():
    for name, cases in CASES.items():
        for n, m, runs in cases:
            solved, elapsed, inside = zip(
                *Workers(-1).map("", one_run, [(name, n, m, s) for s in range(runs)]), strict=True
            )
            yield (
                name,
                n,
                m,
                f"{sum(solved)} of {runs}",
                f"{sum(elapsed) / runs:.2f}",
                f"{sum(inside) / sum(elapsed):.0%}",
            )


if __name__ == "__main__":
    print_table(["attack", "n", "m", "solved", "seconds a run", "in LLL and BKZ"], rows())
