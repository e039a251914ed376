"""Plain Lloyd whose clients send their sums in few bits. It shares no code with unmean."""

from itertools import product

import foreign
import numpy as np


def _fixed(bits):
    return lambda sums, _: np.round(sums * 2.0**bits) / 2.0**bits


def _fixed_at_random(sums, rng):
    return np.floor(sums * 2.0**12 + rng.random(sums.shape)) / 2.0**12


def _bfloat16(sums, _):
    fractions, exponents = np.frexp(sums)
    return np.ldexp(np.round(fractions * 256) / 256, exponents)


def _int8(sums, _):
    step = np.abs(sums).max() / 127 or 1
    return np.round(sums / step) * step


def _uint8(sums, _):
    step = np.ptp(sums) / 255 or 1
    return np.round((sums - sums.min()) / step) * step + sums.min()


def _larger_half(sums, _):
    return np.where(np.abs(sums) >= np.median(np.abs(sums)), sums, 0)


PACKINGS = {
    "8 binary places": _fixed(8),
    "16 binary places": _fixed(16),
    "32 binary places": _fixed(32),
    "12 binary places, rounded at random": _fixed_at_random,
    "bfloat16": _bfloat16,
    "int8": _int8,
    "uint8": _uint8,
    "the larger half": _larger_half,
}
VIEWS = ("clients", "totals", "means")
WAYS = list(product(PACKINGS, VIEWS))
PARTIES = 3


def _run(rows, k, pack, view, rng):
    """The server adds up what it is sent, so the centroids carry the same errors."""
    held = rng.permutation(len(rows)) % PARTIES == np.arange(PARTIES)[:, None]
    centroids, before = rng.uniform(rows.min(axis=0), rows.max(axis=0), (k, rows.shape[1])), None
    for number in range(25):
        labels = ((rows[:, None] - centroids) ** 2).sum(axis=2).argmin(axis=1)
        members = (labels == np.arange(k)[:, None]) & held[:, None]
        counts, sums = members.sum(axis=2), np.array([pack(one @ rows, rng) for one in members])
        line = {"run": 0, "round": number, "centroids": centroids}
        for party in range(PARTIES if view == "clients" else 0):
            sent = {"party": f"site {party}", "counts": counts[party], "sums": sums[party]}
            yield line | sent, members[party]
        sizes, totals = counts.sum(axis=0), sums.sum(axis=0)
        if view != "clients":
            added_up = {"counts": sizes, "sums": totals} if view == "totals" else {}
            yield line | added_up, members.any(axis=0)
        means = totals / np.maximum(sizes, 1)[:, None]
        centroids = np.where(sizes[:, None] > 0, means, centroids)
        if np.array_equal(labels, before):
            break
        before = labels


def study(packing, view, rows, step, k, rng):
    scale = np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1)
    header = {"offset": rows.mean(axis=0), "scale": scale, "n_records": len(rows)}
    header |= {"lower": rows.min(axis=0), "upper": rows.max(axis=0)}
    header |= {"step": step} if any(step) else {}
    sent = (rows - header["offset"]) / scale
    lines, members = zip(*_run(sent, k, PACKINGS[packing], view, rng), strict=True)
    return foreign.Case("", view, packing, rows, header, list(lines), list(members))


def case(packing, view, seed):
    rng, kind = np.random.default_rng([16, seed]), foreign.KINDS[seed % len(foreign.KINDS)]
    width = int(rng.choice([2, 3, 5, 8, 12])) + 4 * (kind == "binary")
    rows, step = foreign.table(kind, rng, int(rng.integers(100, 250)), width)
    return study(packing, view, rows, step, int(rng.integers(2, 6)), rng)
