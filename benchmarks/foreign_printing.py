"""Numbers that were printed, or rounded and then multiplied, before they were logged. No header
says so. It shares no code with unmean."""

from dataclasses import replace

import foreign
import foreign_digits
import foreign_protocols
import numpy as np


def _printed(kind, spec):
    return np.vectorize(lambda value: float(format(float(kind(value)), spec)))


def _each_number(spelled):
    return lambda made: foreign_digits.respell(made, spelled)


def _products(spelled):
    """Clients round their means, and the log has counts times them."""

    def multiply(made):
        for line in made.lines:
            if "counts" in line:
                means = line.pop("means", None) or line["sums"] / line["counts"].clip(1e-9)[:, None]
                width = made.rows.shape[1]
                means = np.array([np.zeros(width) if one is None else one for one in means])
                line["sums"] = line["counts"][:, None] * spelled(means)

    return multiply


WAYS = {
    "float32 to 9 digits": _each_number(_printed(np.float32, ".9g")),
    "float32 to 15 digits": _each_number(_printed(np.float32, ".15g")),
    "float32 to 8 decimals": _each_number(_printed(np.float32, ".8f")),
    "float16 to 6 digits": _each_number(_printed(np.float16, ".6g")),
    "float16 to 4 decimals": _each_number(_printed(np.float16, ".4f")),
    "float16 at its shortest": _each_number(np.vectorize(lambda one: float(str(np.float16(one))))),
    "float64 to 3 digits": _each_number(_printed(float, ".3g")),
    "float64 to 6 digits": _each_number(_printed(float, ".6g")),
    "counts times means of 2 decimals": _products(_printed(float, ".2f")),
    "counts times means of 4 decimals": _products(_printed(float, ".4f")),
    "counts times means of 6 digits": _products(_printed(float, ".6g")),
    "counts times means in float32": _products(foreign_digits.float32),
}
_PROTOCOLS = ("local:3", "one-shot:counts", "mini-batch:32", "running-mean")


def case(seed, ways=WAYS):
    """Two in three are Lloyd, in any view and often cut short."""
    rng, kind = np.random.default_rng([25, seed]), foreign.KINDS[seed % len(foreign.KINDS)]
    way = list(ways)[seed // len(foreign.KINDS) % len(ways)]
    n, d = int(np.exp(rng.uniform(np.log(20), np.log(250)))), int(rng.choice([2, 3, 5, 8, 12]))
    rows, step = foreign.table(kind, rng, n, d + 4 * (kind == "binary"))
    ks, scaled = [int(rng.integers(2, 6))], "float16" in way or rng.random() < 0.5
    if rng.random() < 1 / 3:
        protocol = str(rng.choice(_PROTOCOLS))
        made = foreign_protocols.hard(protocol, rows, step, ks, rng, rng.random() < 0.6, scaled)
    else:
        sent, header = foreign_digits.standardized(rows, np.copy) if scaled else (rows, {})
        made = foreign.study(kind, str(rng.choice(foreign.VIEWS)), rng, sent, step, ks, not scaled)
        made = replace(made, rows=rows, header=made.header | header)
        foreign.cut_short(made, rng.choice([1, 2, 3, np.inf, np.inf]))
    ways[way](made)
    return way, made
