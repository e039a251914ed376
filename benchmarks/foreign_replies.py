"""Loops whose clients reply with other numbers than plain counts and sums, or whose server does not
take the plain mean. It shares no code with unmean."""

from dataclasses import dataclass

import foreign
import numpy as np

PARTIES = 3


@dataclass
class Own:
    """What a client has in one round."""

    rows: np.ndarray
    member: np.ndarray
    centroids: np.ndarray
    weights: np.ndarray  # one for each row
    fresh_mask: np.ndarray  # they cancel over all clients
    fixed_mask: np.ndarray

    def __post_init__(self):
        self.counts, self.sums = self.member.sum(axis=1), self.member @ self.rows
        self.small = (self.counts > 0) & (self.counts < 5)

    def each(self, centre=np.mean):
        return [centre(self.rows[one], axis=0) if one.any() else None for one in self.member]

    def means_with(self, counts):
        return {"counts": counts, "means": self.each()}

    def sums_or_centroids(self, replaced, counts):
        sums = np.where(replaced[:, None], counts[:, None] * self.centroids, self.sums)
        return {"counts": counts, "sums": sums}


def _plain(own):
    return {"counts": own.counts, "sums": own.sums}


REPLIES = {
    "weighted rows": lambda own: {
        "counts": own.member @ own.weights,
        "sums": (own.member * own.weights) @ own.rows,
    },
    "medians": lambda own: {"means": own.each(np.median)},
    "counts rounded to fives": lambda own: own.means_with(5 * np.round(own.counts / 5)),
    "counts under 5 given as 5": lambda own: own.means_with(np.where(own.small, 5, own.counts)),
    "counts as shares": lambda own: own.means_with(own.counts / own.counts.sum()),
    "counts per cent": lambda own: own.means_with(np.round(100 * own.counts / own.counts.sum())),
    "a count of 1 and zeros if empty": lambda own: _plain(own) | {"counts": own.counts.clip(1)},
    "a count of 1 and the centroid if empty": lambda own: own.sums_or_centroids(
        own.counts == 0, own.counts.clip(1)
    ),
    "the centroid for a small cluster": lambda own: own.sums_or_centroids(own.small, own.counts),
    "sums over the site's size": lambda own: _plain(own) | {"sums": own.sums / own.counts.sum()},
    "masked sums": lambda own: _plain(own) | {"sums": own.sums + own.fresh_mask},
    "sums under one mask": lambda own: _plain(own) | {"sums": own.sums + own.fixed_mask},
}


def _means(clients, old):
    counts, sums = sum(one.counts for one in clients)[:, None], sum(one.sums for one in clients)
    return np.where(counts > 0, sums / counts.clip(1), old)


def _unweighted(clients, old):
    senders = sum(one.counts > 0 for one in clients)[:, None]
    added = sum(one.sums / one.counts.clip(1)[:, None] for one in clients)
    return np.where(senders > 0, added / senders.clip(1), old)


def _smoothed(clients, _):
    return sum(one.sums for one in clients) / (1 + sum(one.counts for one in clients))[:, None]


SERVERS = {
    "the server goes half the way": lambda clients, old: (old + _means(clients, old)) / 2,
    "it averages means without weights": _unweighted,
    "it adds 1 to each count": _smoothed,
}
WAYS = [*REPLIES, *SERVERS]


def _lines(way, rows, k, pooled, rng):
    held = rng.permutation(len(rows)) % PARTIES == np.arange(PARTIES)[:, None]
    centroids, before = foreign.lloyd(rows, k, rng, most_rounds=1)[0][0][0], None
    weights = rng.lognormal(0, 0.4, len(rows))
    masks = rng.normal(0, 100, (21, PARTIES, *centroids.shape))
    masks -= masks.mean(axis=1, keepdims=True)
    for number in range(rng.choice([1, 2, 3, 6, 20, 20])):
        member = foreign.nearest(rows, centroids, None) == np.arange(k)[:, None]
        clients = [
            Own(rows, member & own, centroids, weights, *masks[[number, -1], party])
            for party, own in enumerate(held)
        ]
        line = {"run": 0, "round": number, "centroids": centroids}
        if pooled:
            yield line | {"counts": member.sum(axis=1)}, member
        for party, own in enumerate([] if pooled else clients):
            shown = own.member & ~(own.small[:, None] & way.endswith("small cluster"))
            yield line | {"party": f"site {party}"} | REPLIES.get(way, _plain)(own), shown
        centroids = SERVERS.get(way, _means)(clients, centroids)
        if way in REPLIES and np.array_equal(member, before):
            break
        before = member
    if pooled:
        yield {"run": 0, "round": number + 1, "centroids": centroids}, member & False


def case(seed):
    """Another server is seen through its centroids and the sizes, or beside the clients' sums."""
    rng, kind = np.random.default_rng([26, seed]), foreign.KINDS[seed % len(foreign.KINDS)]
    way = WAYS[seed // len(foreign.KINDS) % len(WAYS)]
    n, d = int(np.exp(rng.uniform(np.log(20), np.log(250)))), int(rng.choice([2, 3, 5, 8, 12]))
    rows, step = foreign.table(kind, rng, n, d + 4 * (kind == "binary"))
    pooled, k = way in SERVERS and rng.random() < 0.5, int(rng.integers(2, 6))
    lines, members = zip(*_lines(way, rows, k, pooled, rng), strict=True)
    header = {"lower": rows.min(axis=0), "upper": rows.max(axis=0)} if rng.random() < 0.6 else {}
    header |= {"step": step} if any(step) and rng.random() < 0.6 else {}
    header |= {"n_records": n} if rng.random() < 0.5 else {}
    return way, foreign.Case(kind, "", way, rows, header, list(lines), list(members))
