"""Protocols other than plain Lloyd, sharing no code with unmean."""

import warnings

import foreign
import numpy as np

HARD = (
    "local:3",
    "one-shot:counts",
    "one-shot",
    "mini-batch:32",
    "spherical",
    "spherical, centroids",
    "running-mean",
    "running-mean, centroids",
)
BLURS = {
    "float16": lambda values: values.astype(np.float16).astype(float),
    "2 decimals": lambda values: values.round(2),
    "float32 results": lambda values: values.astype(np.float32).astype(float),
}
COARSE = {
    "float32": BLURS["float32 results"],
    "float16": BLURS["float16"],
    "4 decimals": lambda values: values.round(4),
    "2 decimals": BLURS["2 decimals"],
    "1 decimal": lambda values: values.round(1),
}
PARTIES = 3


def _step(rows, centroids):
    labels = ((rows[:, None] - centroids) ** 2).sum(axis=2).argmin(axis=1)
    member = labels == np.arange(len(centroids))[:, None]
    counts = member.sum(axis=1)[:, None]
    return member, np.where(counts > 0, member @ rows / np.maximum(counts, 1), centroids)


def _unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def hard(protocol, rows, step, ks, rng, declared=True, standardize=False):
    """One run for each k, at three parties."""
    name, _, view = protocol.partition(", ")
    header = {"protocol": name} if declared else {}
    sent = rows
    if name == "spherical":
        centred = (rows - rows.mean(axis=0)) / np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1)
        rows = sent = _unit(centred[centred.any(axis=1)])
        step = [None]
    elif standardize:
        header |= {
            "offset": rows.mean(axis=0),
            "scale": np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1),
        }
        sent = (rows - header["offset"]) / header["scale"]
    header |= {"lower": rows.min(axis=0), "upper": rows.max(axis=0), "n_records": len(rows)}
    header |= {"step": step} if any(step) else {}
    holder, lines, members = rng.permutation(len(rows)) % PARTIES, [], []
    for run, k in enumerate(ks):
        for line, member in _run(name, sent, holder, k, rng, pooled=bool(view)):
            lines.append({"run": run} | line)
            members.append(member)
    return foreign.Case("", protocol, "none", rows, header, lines, members)


def _run(name, rows, holder, k, rng, pooled):
    once, running = name.startswith("one-shot"), name.startswith(("running", "mini"))
    centroids = rng.uniform(rows.min(axis=0), rows.max(axis=0), (k, rows.shape[1]))
    centroids = _unit(centroids) if name == "spherical" else centroids
    seen, before = np.full((k, 1), 1.0 * (name == "running-mean")), None
    for number in range(1 if once else 25):
        everyone = np.zeros((k, len(rows)), dtype=bool)
        for party in range(PARTIES):
            own = np.flatnonzero(holder == party)
            own = rng.permutation(own)[:32] if name.startswith("mini") else own
            means = rows[np.resize(rng.permutation(own), k)] if once else centroids
            for _ in range(100 if once else 3 if name == "local:3" else 1):
                local, means = _step(rows[own], means)
            member = np.zeros_like(everyone)
            member[:, own], counts = local, local.sum(axis=1)
            everyone |= member
            line = {
                "round": number,
                "party": f"site {party}",
                "centroids": centroids,
                "counts": counts,
            }
            if once or name == "local:3":
                line["means"] = [
                    mean if size else None for mean, size in zip(means, counts, strict=True)
                ]
            else:
                line["sums"] = member @ rows
            hidden = {"one-shot": ("centroids", "counts"), "one-shot:counts": ("centroids",)}.get(
                name, ()
            )
            if not pooled:
                yield {key: value for key, value in line.items() if key not in hidden}, member
        if pooled:
            yield {"round": number, "centroids": centroids}, everyone
        counts, sums = everyone.sum(axis=1)[:, None], everyone @ rows
        if running:
            sums, seen = sums + seen * centroids, seen + counts
        means = (
            _unit(sums)
            if name == "spherical"
            else sums / np.maximum(seen if running else counts, 1)
        )
        centroids = np.where(counts > 0, means, centroids)
        if before is not None and (before == everyone).all() and not name.startswith("mini"):
            break
        before = everyone
    if pooled:
        yield {"round": number + 1, "centroids": centroids}, everyone & False


def blurred(case, how):
    fields = ("sums",) if how == "float32 results" else ("sums", "centroids")
    return [line | {key: BLURS[how](line[key]) for key in fields} for line in case.lines]


def noisy(case, deviation, rng):
    return [line | {"sums": rng.normal(line["sums"], deviation)} for line in case.lines]


def all_blurred(case, how):
    """Every number that is not a whole count."""

    def blur(values):
        if isinstance(values, list):  # means, with None for an empty cluster
            return [row if row is None else blur(row) for row in values]
        return values if values.dtype.kind == "i" else COARSE[how](values)

    fields = ("centroids", "sums", "means", "squares", "variances", "weights", "counts")
    return [line | {key: blur(line[key]) for key in fields if key in line} for line in case.lines]


def fuzzy(rows, size, runs, rng, fuzzifier=2):
    """scikit-fuzzy's memberships, for 20 rounds a run. Only a client of `size` rows has lines."""
    with warnings.catch_warnings(action="ignore"):
        from skfuzzy import cmeans_predict

    own, lines = rng.permutation(len(rows))[:size], []
    for run in range(runs):
        centroids = rng.uniform(rows.min(axis=0), rows.max(axis=0), (3, rows.shape[1]))
        for number in range(20):
            weights = cmeans_predict(rows.T, centroids, fuzzifier, 0, 2, seed=0)[0] ** fuzzifier
            sums = {"counts": weights[:, own].sum(axis=1), "sums": weights[:, own] @ rows[own]}
            lines.append({"run": run, "round": number, "party": "a", "centroids": centroids} | sums)
            centroids = weights @ rows / weights.sum(axis=1)[:, None]
    return _soft_case(rows, own, lines)


def mixture(rows, size, runs, rng):
    """scikit-learn's `GaussianMixture`, a step at a time."""
    from sklearn.mixture import GaussianMixture

    own, lines = rng.permutation(len(rows))[:size], []
    for run in range(runs):
        model = GaussianMixture(
            3,
            covariance_type="diag",
            max_iter=1,
            warm_start=True,
            init_params="random_from_data",
            random_state=int(rng.integers(2**31)),
        )
        for number in range(20):
            with warnings.catch_warnings(action="ignore"):
                shares = model.fit(rows).predict_proba(rows[own]).T
            state = {
                "centroids": model.means_,
                "variances": model.covariances_,
                "weights": model.weights_,
            }
            sums = {
                "counts": shares.sum(axis=1),
                "sums": shares @ rows[own],
                "squares": shares @ rows[own] ** 2,
            }
            lines.append({"run": run, "round": number, "party": "a"} | state | sums)
    return _soft_case(rows, own, lines)


def _soft_case(rows, own, lines):
    header = {"lower": rows.min(axis=0), "upper": rows.max(axis=0)}
    return foreign.Case("", "clients", "none", rows[own], header, lines, [])
