"""Means without counts, of rows that show no grid. It shares no code with unmean."""

import foreign
import numpy as np

CENTROIDS, STEPPED, ONE_SHOT = "the centroids", "means after 3 steps", "one-shot, k = 2..6"
AVERAGED, CLUSTERED = "means that the server averages", "means that the server clusters"
WAYS = (CENTROIDS, AVERAGED, CLUSTERED, STEPPED, ONE_SHOT)


def _off_the_grid(rows, rng):
    """Standardized, and half the time turned as principal components are."""
    rows = (rows - rows.mean(axis=0)) / np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1)
    return rows @ np.linalg.svd(rows, full_matrices=False)[2].T if rng.random() < 0.5 else rows


def _stepped(rows, centroids, steps):
    """The last step's members, and their means, which are NaN for an empty cluster."""
    for _ in range(steps):
        member = foreign.nearest(rows, centroids, None) == np.arange(len(centroids))[:, None]
        counts = member.sum(axis=1, keepdims=True)
        means = member @ rows / np.where(counts > 0, counts, np.nan)
        centroids = np.where(counts > 0, means, centroids)
    return member, means


def _averaged(means, _rng):
    return np.ma.masked_invalid(means).mean(axis=0).filled(np.nan)


def _clustered(means, rng):
    """From their averages in any order, so the clusters are numbered anew in every round."""
    points = np.vstack(means)
    start = rng.permutation(_averaged(means, rng))
    return _stepped(points[~np.isnan(points[:, 0])], np.nan_to_num(start), 20)[1]


def _rounds(sites, k, steps, server, rng):
    """The server has no counts to weight the means by."""
    pooled = np.vstack(sites)
    centroids = pooled[rng.integers(len(pooled), size=(k, 3))].mean(axis=1)
    for number in range(rng.choice([4, 10, 25])):
        replies = [_stepped(rows, centroids, steps) for rows in sites]
        yield {"run": 0, "round": number, "centroids": centroids}, replies
        means = server([means for _, means in replies], rng)
        centroids, before = np.where(np.isnan(means), centroids, means), centroids
        if (centroids == before).all():
            break


def _one_shot(sites, rng):
    for k in range(2, 7):
        replies = [_stepped(rows, rows[rng.integers(len(rows), size=k)], 50) for rows in sites]
        yield {"run": k, "round": 0}, replies


def _of_parties(way, rows, k, rng):
    parties = int(rng.integers(2, 5))
    holder = rng.permutation(len(rows)) % parties
    if rng.random() < 0.5:  # unequal sites
        holder[2 * parties :] = rng.choice(
            parties, len(rows) - 2 * parties, p=rng.dirichlet([4] * parties)
        )
        holder[: 2 * parties] = np.arange(2 * parties) % parties
    sites = [rows[holder == party] for party in range(parties)]
    logged = parties - (rng.random() < 0.15)
    steps, server = 3 if way == STEPPED else 1, _clustered if way == CLUSTERED else _averaged
    lines, members = [], []
    for shared, replies in (
        _one_shot(sites, rng) if way == ONE_SHOT else _rounds(sites, k, steps, server, rng)
    ):
        for party, (own, means) in enumerate(replies[:logged]):
            sent = [None if np.isnan(mean).any() else mean for mean in means]
            lines.append(shared | {"party": f"site {party}", "means": sent})
            members.append(np.zeros((len(own), len(rows)), bool))
            members[-1][:, holder == party] = own
    return lines, members


def study(way, rows, rng):
    rows, k = _off_the_grid(rows, rng), int(rng.integers(2, 7))
    if way == CENTROIDS:
        runs = [[k], [k, k], [2, 3, 4]][rng.integers(3)]
        return foreign.study("", "means", rng, rows, [None], runs, ranged=rng.random() < 0.6)
    header = {"lower": rows.min(axis=0), "upper": rows.max(axis=0)} if rng.random() < 0.6 else {}
    header |= {"n_records": len(rows)} if rng.random() < 0.5 else {}
    if way in (STEPPED, ONE_SHOT) and rng.random() < 0.6:
        header["protocol"] = "local:3" if way == STEPPED else "one-shot"
    lines, members = _of_parties(way, rows, k, rng)
    return foreign.Case("", "party means", "none", rows, header, lines, members)


def case(seed):
    rng, kind = np.random.default_rng([30, seed]), foreign.KINDS[seed % len(foreign.KINDS)]
    way = WAYS[seed // len(foreign.KINDS) % len(WAYS)]
    n, d = int(np.exp(rng.uniform(np.log(40), np.log(400)))), int(rng.choice([2, 3, 5, 8, 12]))
    return way, study(way, foreign.table(kind, rng, n, d + 4 * (kind == "binary"))[0], rng)
