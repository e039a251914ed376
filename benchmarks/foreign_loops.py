"""Loops that are nearly Lloyd: another rule assigns the rows, or the log is out of step with them.
It shares no code with unmean."""

import foreign
import numpy as np
from scipy.optimize import linear_sum_assignment

KINDS = [kind for kind in foreign.KINDS if kind != "d=1"]  # there, most distances agree


def _squares(rows, centroids):
    return (rows[:, None] - centroids) ** 2


def _manhattan(rows, centroids, _):
    return np.abs(rows[:, None] - centroids).sum(axis=2).argmin(axis=1)


def _cosine(rows, centroids, _):
    return (rows @ centroids.T / np.linalg.norm(centroids, axis=1).clip(1e-12)).argmax(axis=1)


def _weighted(rows, centroids, _):
    return (_squares(rows, centroids) @ np.geomspace(0.5, 2, rows.shape[1])).argmin(axis=1)


def _skipping_gaps(rows, centroids, _):
    return (_squares(rows, centroids) * (rows != 0)[:, None]).sum(axis=2).argmin(axis=1)


def _capped(rows, centroids, _):
    most = int(np.ceil(1.3 * len(rows) / len(centroids)))
    costs = np.repeat(_squares(rows, centroids).sum(axis=2), most, axis=1)
    return linear_sum_assignment(costs)[1] // most


def _reluctant(rows, centroids, rounds):
    costs = _squares(rows, centroids).sum(axis=2)
    if rounds:
        costs[np.arange(len(rows)), rounds[-1][1]] *= 0.9
    return costs.argmin(axis=1)


def _lagging(rows, centroids, rounds):
    labels = foreign.nearest(rows, centroids, rounds)
    if rounds:
        labels[::3] = foreign.nearest(rows[::3], rounds[-1][0], rounds)
    return labels


RULES = {
    "Manhattan distance": _manhattan,
    "cosine distance": _cosine,
    "a weighted distance": _weighted,
    "a distance that skips gaps": _skipping_gaps,
    "clusters of capped size": _capped,
    "rows that move only for a clear gain": _reluctant,
    "a third of the rows a round behind": _lagging,
}
LOGS = {
    "labels shuffled": lambda line, _, rng: {"labels": rng.permutation(line["labels"])},
    "labels sorted": lambda line, *_: {"labels": np.sort(line["labels"])},
    "counts a round behind": lambda _, before, __: {"counts": before["counts"]},
    "sums a round behind": lambda _, before, __: {"sums": before["sums"]},
    "sums times 65,536": lambda line, *_: {"sums": 65536 * line["sums"]},
}
WAYS = [*RULES, *LOGS]


def case(way, seed):
    rng, kind = np.random.default_rng([18, seed]), KINDS[seed % len(KINDS)]
    n, d = int(np.exp(rng.uniform(np.log(20), np.log(250)))), int(rng.choice([2, 3, 5, 8, 12]))
    rows, step = foreign.table(kind, rng, n, d + 4 * (kind == "binary"))
    if RULES.get(way) is _skipping_gaps:
        rows[rng.random(rows.shape) < 0.05] = 0
    views = ("clients", "totals") if way in LOGS else foreign.VIEWS
    view = "labels" if way.startswith("labels") else str(rng.choice(views))
    k, ranged = int(rng.integers(2, 6)), rng.random() < 0.6
    made = foreign.study(kind, view, rng, rows, step, [k], ranged, RULES.get(way, foreign.nearest))
    if way in LOGS:
        lines = {(line["round"], line.get("party")): line for line in made.lines}
        made.lines = [
            line | LOGS[way](line, lines.get((number - 1, party), line), rng)
            for (number, party), line in lines.items()
        ]
    return made
