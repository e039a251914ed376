"""Studies in which to check what is said of small groups. It shares no code with unmean."""

import foreign
import foreign_digits
import foreign_headers
import foreign_packing
import numpy as np


def _plain(seed):
    rng, kind = np.random.default_rng([21, seed]), foreign.KINDS[seed % len(foreign.KINDS)]
    rows, step = foreign.table(kind, rng, int(rng.integers(25, 150)), int(rng.choice([3, 6, 10])))
    return foreign.study(kind, str(rng.choice(foreign.VIEWS)), rng, rows, step, [4], ranged=True)


def _rounded(seed):
    made = _plain(seed)
    foreign_digits.respell(made, lambda numbers: numbers.round(2))
    return made


def _noisy(seed):
    made, rng = _plain(seed), np.random.default_rng([22, seed])
    deviation = 10.0 ** -rng.integers(4)
    for line in made.lines:
        if "sums" in line:
            line["sums"] = rng.normal(line["sums"], deviation)
    return made


def _picked(ways, seed):
    return ways[np.random.default_rng([23, seed]).integers(len(ways))]


WAYS = {
    "exact": _plain,
    "2 decimals": _rounded,
    "noise on the sums": _noisy,
    "sums in few bits": lambda seed: foreign_packing.case(
        *_picked(foreign_packing.WAYS, seed), seed
    ),
    "a header with the wrong digits": lambda seed: foreign_digits.case(
        _picked(foreign_digits.WAYS, seed), seed
    ),
    "a header that some rows break": lambda seed: foreign_headers.case(seed)[1],
}


def members(made, group):
    """The rows whose mean the group's terms add up to, or None if those are no group."""
    weights = np.zeros(len(made.rows))
    for term in group.terms:
        moment = term.run, term.round - (term.field == "centroids")
        inside = sum(
            member[term.cluster] * 1.0
            for line, member in zip(made.lines, made.members, strict=True)
            if (line["run"], line["round"]) == moment and term.party in (None, line.get("party"))
        )
        weights += term.weight * inside / (1 if term.field == "sums" else max(1, np.sum(inside)))
    distinct, which = np.unique(made.rows, axis=0, return_inverse=True)
    copies = np.bincount(which.ravel(), group.size * weights)
    whole = np.allclose(copies, copies.round().clip(0), atol=1e-6)
    return distinct[copies > 0.5] if whole and round(copies.sum()) == group.size else None
