"""Tables and transcripts from a federation that shares no code with unmean, and knows the truth."""

import json
from dataclasses import dataclass

import numpy as np

KINDS = (
    "binary",
    "one-hot",
    "duplicates",
    "heavy tails",
    "outlier",
    "skewed scales",
    "uneven clusters",
    "d=1",
)
VIEWS = ("clients", "totals", "means", "party means", "sums", "labels")
FAULTS = ("none", "dropped key", "misspelt key", "mixed lines", "rounded")
_KEYS = {
    "clients": ("centroids", "counts", "sums"),
    "totals": ("centroids", "counts", "sums"),
    "means": ("centroids",),
    "party means": ("centroids", "means"),
    "sums": ("sums",),
    "labels": ("centroids", "counts", "sums", "labels"),
}


def table(kind, rng, n, d):
    """The rows, and each column's grid step or None."""
    centres = rng.normal(0, 2, (4, d))
    rows = centres[rng.integers(4, size=n)] + rng.normal(size=(n, d))
    if kind == "binary":
        return (rows > rng.normal(0, 1, d)) * 1.0, [1] * d
    if kind == "one-hot":
        parts = [np.eye(size)[rng.choice(size, n, p=rng.dirichlet([2] * size))] for size in (3, 4)]
        measured = rows[:, : max(1, d - 7)].round(1)
        return np.hstack([measured, *parts]), [0.1] * measured.shape[1] + [1] * 7
    if kind == "duplicates":
        rows = rows[rng.integers(max(6, n // 2), size=n)].round(2)
        return rows, [0.01] * d
    if kind == "heavy tails":
        rows = centres[rng.integers(4, size=n)] + rng.standard_t(2.5, (n, d))
    elif kind == "outlier":
        rows[rng.integers(n), : rng.integers(1, d + 1)] = 99999
    elif kind == "skewed scales":
        rows = np.exp(rows / 2) * 10.0 ** rng.permutation(np.linspace(-3, 3, d))
        return rows, [None] * d
    elif kind == "uneven clusters":
        rows = 1.5 * centres[rng.choice(4, n, p=[0.85, 0.1, 0.03, 0.02])] + rng.normal(size=(n, d))
    elif kind == "d=1":
        rows = rows[:, :1] * 10 + 100
    places = rng.choice([-1, -1, 1, 3])
    if places < 0:
        return rows, [None] * rows.shape[1]
    return rows.round(places), [10.0**-places] * rows.shape[1]


def nearest(rows, centroids, _earlier_rounds):
    return ((rows[:, None] - centroids) ** 2).sum(axis=2).argmin(axis=1)


def lloyd(rows, k, rng, most_rounds=25, assign=nearest):
    """Each round's centroids and labels, and the centroids at the end."""
    picks = rng.integers(len(rows), size=(k, 3))
    centroids = np.einsum("kp,kpd->kd", rng.dirichlet([1, 1, 1], k), rows[picks])
    if rng.random() < 0.4:
        centroids = rng.uniform(rows.min(axis=0), rows.max(axis=0), centroids.shape)
    rounds = []
    while len(rounds) < most_rounds:
        labels = assign(rows, centroids, rounds)
        rounds.append((centroids, labels))
        members = [rows[labels == cluster] for cluster in range(k)]
        centroids = np.array(
            [
                some.mean(axis=0) if len(some) else old
                for some, old in zip(members, centroids, strict=True)
            ]
        )
        if len(rounds) > 1 and (labels == rounds[-2][1]).all():
            break
    return rounds, centroids


@dataclass
class Case:
    kind: str
    view: str
    fault: str
    rows: np.ndarray
    header: dict
    lines: list[dict]
    members: list[np.ndarray]  # for each line, (k, n): who is in each of its sums

    def text(self, header=None, lines=None):
        first = {"format": "unmean-transcript", "version": 1, **(header or self.header)}
        everything = [first, *(self.lines if lines is None else lines)]
        return "".join(json.dumps(line, default=np.ndarray.tolist) + "\n" for line in everything)


def study(kind, view, rng, rows, step, runs, ranged, assign=nearest):
    parties = int(rng.integers(2, 4)) if view in ("clients", "party means") else 0
    holder = rng.integers(max(1, parties), size=len(rows))
    lines, members = [], []
    for run, k in enumerate(runs):
        rounds, last = lloyd(rows, k, rng, assign=assign)
        if view == "means":
            rounds.append((last, None))
        for number, (centroids, labels) in enumerate(rounds):
            for party in range(max(1, parties)):
                line = {"run": run, "round": number, "centroids": centroids}
                member = (labels == np.arange(k)[:, None]) & (holder == party)
                if labels is not None:
                    counts = member.sum(axis=1)
                    sums = np.array([rows[chosen].sum(axis=0) for chosen in member])
                    means = [
                        total / size if size else None
                        for total, size in zip(sums, counts, strict=True)
                    ]
                    line |= {"counts": counts, "sums": sums, "means": means, "labels": labels}
                kept = {key: line[key] for key in ("run", "round", *_KEYS[view])}
                lines.append(kept | {"party": f"site {party}"} if parties else kept)
                members.append(member)
    header = {"lower": rows.min(axis=0), "upper": rows.max(axis=0)} if ranged else {}
    if any(step) and rng.random() < 0.6:
        header["step"] = step
    if rng.random() < 0.5:
        header["n_records"] = len(rows)
    return Case(kind, view, "none", rows, header, lines, members)


def cut_short(made, rounds):
    kept = [place for place, line in enumerate(made.lines) if line["round"] < rounds]
    made.lines, made.members = ([some[one] for one in kept] for some in (made.lines, made.members))


def case(seed):
    rng = np.random.default_rng([11, seed])
    kind, view = KINDS[seed % len(KINDS)], VIEWS[seed // len(KINDS) % len(VIEWS)]
    n, d = int(np.exp(rng.uniform(np.log(20), np.log(250)))), int(rng.choice([2, 3, 5, 8, 12]))
    rows, step = table(kind, rng, n, d + 4 if kind == "binary" else d)
    k = int(rng.integers(2, 6))
    runs = [[k], [k], [k], [k, k], [2, 3, 4]][rng.integers(5)]
    made = study(kind, view, rng, rows, step, runs, ranged=rng.random() < 0.6)
    made.fault = str(rng.choice(FAULTS, p=[0.4, 0.1, 0.1, 0.15, 0.25]))
    _spoil(made, rng)
    return made


def _spoil(made, rng):
    keys = _KEYS[made.view]
    some = [line for line in made.lines if rng.random() < rng.choice([0.3, 1])]
    if made.fault in ("dropped key", "misspelt key"):
        key = rng.choice(keys)
        for line in made.lines if rng.random() < 0.5 else some:
            value = line.pop(key)
            if made.fault == "misspelt key":
                line[key.capitalize()] = value
    elif made.fault == "mixed lines":
        for line in some:
            for key in keys:
                if key != "centroids" and rng.random() < 0.7:
                    del line[key]
    elif made.fault == "rounded":
        for key in sorted(set(keys) & {"centroids", "sums", "means"}):
            blur = _rounding(rng)
            for line in made.lines:
                line[key] = [None if row is None else blur(row) for row in line[key]]


def _rounding(rng):
    places, digits = rng.choice([0, 2, 4, 6]), rng.choice([4, 7])
    return [
        lambda row: row,
        lambda row: row.round(places),
        lambda row: row.round(places),
        lambda row: row.astype(np.float32).astype(float),
        lambda row: np.array([float(f"{value:.{digits}g}") for value in row]),
    ][rng.integers(5)]


def releases(rows, sites, present, rng, features=None):
    """A transcript of one standardized run for each set of rows that is `present`, each from a
    start of its own. Nothing in it says that the rows change."""
    offset, scale = rows.mean(axis=0), rows.std(axis=0)
    sent, lines = (rows - offset) / scale, []
    for run, here in enumerate(map(np.asarray, present)):
        for number, (centroids, labels) in enumerate(lloyd(sent[here], 4, rng, 100)[0]):
            for site in np.unique(sites):
                member = (labels == np.arange(4)[:, None]) & (sites[here] == site)
                sums = {"counts": member.sum(axis=1), "sums": member @ sent[here]}
                lines.append(
                    {"run": run, "round": number, "party": site, "centroids": centroids} | sums
                )
    header = {
        "lower": rows.min(axis=0),
        "upper": rows.max(axis=0),
        "offset": offset,
        "scale": scale,
    }
    header["step"] = [1 if whole else None for whole in (rows % 1 == 0).all(axis=0)]
    return Case("", "clients", "none", rows, header | {"features": features}, lines, []).text()


def monthly(rows, rng, grouper, updates):
    """Twelve releases over groups of three, as rows join and leave. Unless the client `updates`
    its groups, it forms them anew."""
    rows = (rng.permutation(rows) - rows.mean(axis=0)) / rows.std(axis=0)
    sizes = len(rows) - np.cumsum(rng.integers(1, 8, 12))[::-1]
    groups, gone, lines, members = None, [], [], []
    for month, size in enumerate(sizes):
        here = np.arange(size)
        if groups is not None:
            gone += rng.choice(here, rng.integers(3)).tolist()
        if updates and groups is not None:
            groups.update(rows[:size], withdrawn=gone)
        else:
            here = np.setdiff1d(here, gone)
            groups = grouper(3).fit(rows[here])
        group_of = np.full(len(rows), -1)
        group_of[here] = groups.labels_
        for number, (centroids, labels) in enumerate(lloyd(groups.means_, 4, rng)[0]):
            member = (labels[group_of] == np.arange(4)[:, None]) & (group_of >= 0)
            sums = {"counts": member.sum(axis=1), "sums": member @ rows}
            lines.append({"release": month, "round": number, "centroids": centroids} | sums)
            members.append(member)
    header = {"lower": rows.min(axis=0), "upper": rows.max(axis=0), "defences": ["group:3"]}
    return Case("", "totals", "none", rows, header, lines, members)


def isolated_rows(made):
    """The rows that are one disclosed sum, or the difference of two."""
    following = {(line["run"], line["round"] - 1) for line in made.lines if "centroids" in line}
    sets = [
        member
        for line, member in zip(made.lines, made.members, strict=True)
        if {"sums", "means", "Sums", "Means"} & set(line)
        or ("party" not in line and (line["run"], line["round"]) in following)
    ]
    if not sets:
        return set()
    sums = np.unique(np.vstack([*sets, np.zeros((1, len(made.rows)), bool)]), axis=0) * 1.0
    sizes = sums.sum(axis=1)
    larger, smaller = np.nonzero((sums @ sums.T == sizes) & (sizes[:, None] - sizes == 1))
    return set((sums[larger] - sums[smaller]).argmax(axis=1).tolist())


def by_subtraction(made):
    """The rows that are alone in a sum, once those found so far are taken out."""
    sums, found = np.vstack(made.members), set()
    while (alone := sums[sums.sum(axis=1) == 1].argmax(axis=1)).size:
        sums[:, alone] = False
        found |= set(alone.tolist())
    return found


def in_relations(made):
    """The rows of any sum that the other sums add up to. No arithmetic can test another row."""
    sums = np.unique(np.vstack(made.members), axis=0)
    directions, strengths, _ = np.linalg.svd(sums * 1.0, full_matrices=False)
    dependent = (directions[:, strengths > 1e-8] ** 2).sum(axis=1) < 1 - 1e-9
    return set(np.flatnonzero(sums[dependent].any(axis=0)).tolist())


def ceiling(made):
    """The rows whose trajectory's indicator lies in the row space of W, alone or with copies."""
    paths, inverse = np.unique(np.vstack(made.members), axis=1, return_inverse=True)
    _, strengths, directions = np.linalg.svd(paths * 1.0, full_matrices=False)
    solved = np.isclose((directions[strengths > 1e-8] ** 2).sum(axis=0), 1, rtol=0, atol=1e-9)
    groups = (np.flatnonzero(inverse == path) for path in np.flatnonzero(solved))
    return [
        row for group in groups if (made.rows[group] == made.rows[group[0]]).all() for row in group
    ]
