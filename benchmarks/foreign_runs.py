"""Studies whose runs are over different rows, or different versions of them, though no line says
so. It shares no code with unmean."""

import foreign
import numpy as np
from scipy.stats import rankdata

PARTIES = 3


def _folds(count):
    def runs(rows, rng):
        fold = rng.permutation(len(rows)) % count
        return [(rows, fold != left_out) for left_out in range(min(count, 5))]

    return runs


def _subsamples(rows, rng):
    return [(rows, rng.permutation(len(rows)) < 0.8 * len(rows)) for _ in range(4)]


def _bootstraps(rows, rng):
    return [(rows, rng.multinomial(len(rows), [1 / len(rows)] * len(rows))) for _ in range(4)]


def _windows(rows, rng):
    """A few rows join each time, and about as many of the oldest leave."""
    first, last = np.cumsum(rng.integers(1, 5, (2, 4)), axis=1)
    place = np.arange(len(rows))
    return [
        (rows, (place >= low) & (place < len(rows) - last[-1] + high))
        for low, high in zip(first, last, strict=True)
    ]


def _without_outliers(rows, rng):
    farthest_first = np.argsort(np.argsort(-((rows - np.median(rows, axis=0)) ** 2).sum(axis=1)))
    return [(rows, farthest_first >= dropped) for dropped in (0, *np.cumsum(rng.integers(1, 4, 2)))]


def _halves(rows, rng):
    """Bisecting: the next runs are over the two clusters of the first."""
    upper = foreign.lloyd(rows, 2, rng)[0][-1][1] == 1
    return [(rows, here) for here in (upper | ~upper, upper, ~upper) if here.sum() > 2]


def _with_cells_redrawn(share):
    def runs(rows, rng):
        gaps = rng.random(rows.shape) < share
        gaps[rng.integers(len(rows)), rng.integers(rows.shape[1])] = True
        filled = (np.where(gaps, rng.permuted(rows, axis=0), rows) for _ in range(3))
        return [(version, np.ones(len(rows))) for version in filled]

    return runs


def _standardized(rows, here):
    some = rows[here > 0]
    return (rows - some.mean(axis=0)) / np.where(np.ptp(some, axis=0) > 0, some.std(axis=0), 1)


def _from_0_to_1(rows, here):
    some = rows[here > 0]
    return (rows - some.min(axis=0)) / np.where(np.ptp(some, axis=0) > 0, np.ptp(some, axis=0), 1)


def _ranked(rows, here):
    return rankdata(np.where(here[:, None] > 0, rows, np.inf), axis=0)


def _anew(scaled, way):
    return lambda rows, rng: [(scaled(version, here), here) for version, here in way(rows, rng)]


def _growing(rows, rng):
    return [(rows, np.arange(len(rows)) < len(rows) - missing) for missing in (3, 1, 0)]


def _growing_and_imputed(rows, rng):
    versions = zip(_with_cells_redrawn(0.02)(rows, rng), _growing(rows, rng), strict=True)
    return [(version, here) for (version, _), (_, here) in versions]


RUNS = {
    "5 folds": _folds(5),
    "20 folds": _folds(20),
    "subsamples": _subsamples,
    "bootstraps": _bootstraps,
    "sliding windows": _windows,
    "outliers dropped": _without_outliers,
    "bisecting": _halves,
    "imputations": _with_cells_redrawn(0.05),
    "a corrected cell": _with_cells_redrawn(0),
    "new rows and imputations": _growing_and_imputed,
    "new rows, each run standardized": _anew(_standardized, _growing),
    "new rows, each run from 0 to 1": _anew(_from_0_to_1, _growing),
    "folds, each run standardized": _anew(_standardized, _folds(5)),
    "imputations, each run standardized": _anew(_standardized, _with_cells_redrawn(0.05)),
    "subsamples, each run ranked": _anew(_ranked, _subsamples),
}
WAYS = list(RUNS)


def _as_one_table(runs):
    """Every copy of every version of a row, the place of its original, and who is in each run."""
    places, present = {}, []
    for version, copies in runs:
        drawn = enumerate(copies.astype(int))
        keys = [(row, copy, *version[row]) for row, count in drawn for copy in range(count)]
        present.append([places.setdefault(key, len(places)) for key in keys])
    table = np.array(list(places))
    return table[:, 2:], table[:, 0].astype(int), present


def _lines(rows, holder, present, k, rng):
    for run, here in enumerate(present):
        most = rng.choice([2, 25, 25])
        for number, (centroids, labels) in enumerate(foreign.lloyd(rows[here], k, rng, most)[0]):
            cluster = np.full(len(rows), -1)
            cluster[here] = labels
            for party in np.unique(holder):
                member = (cluster == np.arange(k)[:, None]) & (holder == party)
                line = {"run": run, "round": number, "centroids": centroids}
                line |= {"party": f"site {party}"} if holder.any() else {}
                yield line | {"counts": member.sum(axis=1), "sums": member @ rows}, member


def case(seed):
    rng, kind = np.random.default_rng([28, seed]), foreign.KINDS[seed % len(foreign.KINDS)]
    way = WAYS[seed // len(foreign.KINDS) % len(WAYS)]
    n, d = int(np.exp(rng.uniform(np.log(40), np.log(250)))), int(rng.choice([2, 3, 5, 8, 12]))
    table, step = foreign.table(kind, rng, n, d + 4 * (kind == "binary"))
    rows, originals, present = _as_one_table(RUNS[way](table, rng))
    holder = rng.integers(rng.choice([1, PARTIES]), size=n)[originals]
    lines, members = zip(*_lines(rows, holder, present, int(rng.integers(2, 6)), rng), strict=True)
    header = {"lower": rows.min(axis=0), "upper": rows.max(axis=0)} if rng.random() < 0.6 else {}
    header |= {"step": step} if any(step) and "each run" not in way and rng.random() < 0.6 else {}
    return way, foreign.Case(kind, "", way, rows, header, list(lines), list(members))
