"""Plain Lloyd as people log it: with inertia, digits cut off, or a field that holds something else.
It shares no code with unmean."""

from collections import defaultdict

import foreign
import numpy as np


class Round:
    """What one line could tell, beside what the same sender's earlier lines did."""

    def __init__(self, line, member, rows, earlier, means_of_all):
        self.centroids, self.counts, self.sums = (line[k] for k in ("centroids", "counts", "sums"))
        self.sizes = self.counts[:, None]
        self.means = self.sums / np.maximum(self.sizes, 1)
        self.inertia = (member * ((rows - self.centroids[:, None]) ** 2).sum(axis=2)).sum(axis=1)
        self.earlier, self.means_of_all = list(earlier), means_of_all


HABITS = {
    "inertia": lambda one: {"inertia": one.inertia},
    "inertia in whole numbers": lambda one: {"inertia": one.inertia.round()},
    "inertia in float32": lambda one: {"inertia": one.inertia.astype(np.float32)},
    "inertia, with rounded centroids": lambda one: {
        "inertia": one.inertia,
        "centroids": one.centroids.round(2),
    },
    "the total inertia, shared out": lambda one: {"inertia": one.inertia * 0 + one.inertia.mean()},
    "digits cut off": lambda one: {"sums": np.trunc(100 * one.sums) / 100},
    "small clusters' sums blanked": lambda one: {"sums": one.sums * (one.sizes >= 5)},
    "new centroids": lambda one: {"centroids": one.means_of_all},
    "means as sums": lambda one: {"sums": one.means},
    "offsets as sums": lambda one: {"sums": one.sums - one.sizes * one.centroids},
    "changes as sums": lambda one: {"sums": one.sums - sum(old.sums for old in one.earlier[-1:])},
    "running totals": lambda one: {
        "counts": sum(old.counts for old in (*one.earlier, one)),
        "sums": sum(old.sums for old in (*one.earlier, one)),
    },
    "the centroid as one more row": lambda one: {
        "counts": one.counts + 1,
        "sums": one.sums + one.centroids,
    },
    "sums as means": lambda one: {"sums": None, "means": one.sums},
    "offsets as means": lambda one: {"sums": None, "means": one.means - one.centroids},
}


def logged(made, habit):
    everyone, history, lines = defaultdict(int), defaultdict(list), []
    for line, member in zip(made.lines, made.members, strict=True):
        everyone[line["run"], line["round"]] += member
    for line, member in zip(made.lines, made.members, strict=True):
        whole = everyone[line["run"], line["round"]]
        sizes = whole.sum(axis=1, keepdims=True)
        means = np.where(sizes, whole @ made.rows / np.maximum(sizes, 1), line["centroids"])
        earlier = history[line["run"], line.get("party")]
        earlier.append(Round(line, member, made.rows, earlier, means))
        lines.append(line | HABITS[habit](earlier[-1]))
    members = made.members
    if habit == "small clusters' sums blanked":
        members = [
            one * line["sums"].any(axis=1)[:, None]
            for one, line in zip(members, lines, strict=True)
        ]
    return foreign.Case(made.kind, made.view, habit, made.rows, made.header, lines, members)


def case(seed):
    rng, kind = np.random.default_rng([15, seed]), foreign.KINDS[seed % len(foreign.KINDS)]
    habit = list(HABITS)[seed // len(foreign.KINDS) % len(HABITS)]
    width = int(rng.choice([2, 3, 5, 8, 12])) + 4 * (kind == "binary")
    rows, step = foreign.table(kind, rng, int(rng.integers(60, 250)), width)
    k, view = int(rng.integers(2, 6)), str(rng.choice(["clients", "totals"]))
    runs = [[k], [k], [k, k], [2, 3, 4]][rng.integers(4)]
    made = foreign.study(kind, view, rng, rows, step, runs, ranged=rng.random() < 0.6)
    return habit, logged(made, habit)
