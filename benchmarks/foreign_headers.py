"""Plain Lloyd under a header that is a little wrong, as one written from a data dictionary is. It
shares no code with unmean."""

import foreign
import numpy as np


def _imputed_column(rows, _, rng):
    column, missing = rng.integers(rows.shape[1]), rng.random(len(rows)) < 0.1
    rows[missing, column] = rows[~missing, column].mean()


def _imputed_cells(rows, _, rng):
    missing = rng.random(rows.shape) < 0.03
    rows[:] = np.where(missing, np.nanmean(np.where(missing, np.nan, rows), axis=0), rows)


def _finer_outlier(rows, _, rng):
    farthest = np.abs(rows - np.median(rows, axis=0)).sum(axis=1).argmax()
    rows[farthest, rng.integers(rows.shape[1])] += 0.0437


def _coded(rows, _, rng):
    rows[rng.integers(len(rows), size=2), rng.integers(rows.shape[1])] = -99


def _narrow(rows, header, _):
    header["lower"] = np.quantile(rows, 0.01, axis=0, method="higher")
    header["upper"] = np.quantile(rows, 0.99, axis=0, method="lower")


def _miscounted(rows, header, rng):
    header["n_records"] = len(rows) + int(rng.choice([-5, -2, -1, 1, 2, 5]))


SLIPS = {
    "one column has its mean filled in, off the grid": _imputed_column,
    "all columns have": _imputed_cells,
    "the farthest row is off the grid": _finer_outlier,
    "two cells hold -99, outside the range": _coded,
    "the range leaves out 1% at each end": _narrow,
    "`n_records` is off by up to 5": _miscounted,
}


def case(seed):
    rng, kinds, views = np.random.default_rng([17, seed]), foreign.KINDS, foreign.VIEWS
    kind, view = kinds[seed % len(kinds)], views[seed // len(kinds) % len(views)]
    name = list(SLIPS)[seed // (len(kinds) * len(views)) % len(SLIPS)]
    n, d = int(np.exp(rng.uniform(np.log(20), np.log(250)))), int(rng.choice([2, 3, 5, 8, 12]))
    rows, step = foreign.table(kind, rng, n, d + 4 * (kind == "binary"))
    header = {"lower": rows.min(axis=0), "upper": rows.max(axis=0)}
    header |= {"step": step} if any(step) else {}
    SLIPS[name](rows, header, rng)
    sent = rows
    if rng.random() < 0.3:
        header["offset"] = rows.mean(axis=0)
        header["scale"] = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1)
        sent = (rows - header["offset"]) / header["scale"]
    made = foreign.study(kind, view, rng, sent, step, [int(rng.integers(2, 6))], ranged=False)
    made.rows, made.header = rows, made.header | header
    return name, made
