"""Plain implementations that share no code with the package, for tests to compare with."""

import numpy as np


def assign(rows, centroids):
    return ((rows[:, None] - centroids) ** 2).sum(axis=2).argmin(axis=1)


def lloyd(rows, k, seed=0, rounds=30, momentum=0.0, run=0):
    """The lines of a `totals` transcript, with labels, from a uniform start."""
    centroids = np.random.default_rng(seed).uniform(rows.min(0), rows.max(0), (k, rows.shape[1]))
    lines = []
    for number in range(rounds):
        labels = assign(rows, centroids)
        counts = np.bincount(labels, minlength=k)
        sums = np.array([rows[labels == j].sum(axis=0) for j in range(k)])
        lines.append(
            {
                "run": run,
                "round": number,
                "centroids": centroids,
                "counts": counts,
                "sums": sums,
                "labels": labels,
            }
        )
        if number and not momentum and (labels == lines[-2]["labels"]).all():
            break
        means = np.where(counts[:, None] > 0, sums / np.maximum(counts, 1)[:, None], centroids)
        centroids = momentum * centroids + (1 - momentum) * means
    return lines


def keep(lines, *keys):
    return [{key: line[key] for key in ("run", "round", *keys)} for line in lines]


def totals(lines):
    return keep(lines, "centroids", "counts", "sums")


def ceiling(lines, rows):
    """Rows whose trajectory's indicator lies in the row space of W, by least squares."""
    member = np.vstack(
        [line["labels"] == np.arange(len(line["counts"]))[:, None] for line in lines]
    )
    projection = np.linalg.pinv(member * 1.0, rcond=1e-10) @ member
    exposed = set()
    for row in range(len(rows)):
        alike = (member == member[:, [row]]).all(axis=0)
        if np.allclose(projection @ alike, alike) and (rows[alike] == rows[row]).all():
            exposed.add(row)
    return exposed


def rows_of(findings, rows, tolerance=1e-6):
    """For each finding the first row that equals it, or None."""
    equal = [np.flatnonzero((np.abs(rows - f.values) <= tolerance).all(axis=1)) for f in findings]
    return [int(found[0]) if found.size else None for found in equal]


def bounds(rows):
    return {"lower": rows.min(axis=0), "upper": rows.max(axis=0)}


def without_progress(text):
    """The lines of standard error, less those that only a slow machine prints."""
    return [line for line in text.splitlines() if not line.endswith(" s]")]
