"""Plain Lloyd under a header with the wrong number of digits. It shares no code with unmean."""

import foreign
import numpy as np


def float32(numbers):
    return numbers.astype(np.float32).astype(float)


seven_digits = np.vectorize(lambda value: float(f"{value:.7g}"))

SCALINGS = {
    "the scaling in float32": float32,
    "the scaling to 7 digits": seven_digits,
    "the scaling to 4 decimals": lambda numbers: numbers.round(4),
    "the scaling to 2 decimals": lambda numbers: numbers.round(2),
}
MESSAGES = {
    "`decimals` is 6, but messages have 3": lambda numbers: numbers.round(3),
    "`decimals` is 10, but messages were float32": lambda numbers: float32(numbers).round(10),
}
WAYS = [*SCALINGS, *MESSAGES]


def standardized(rows, spelled):
    """The rows as sent, and the header's words for that."""
    offset, scale = rows.mean(axis=0), rows.std(axis=0)
    scale = np.where(scale > 0.005, scale, 1)  # one that is rounded to 0 would be refused
    return (rows - offset) / scale, {"offset": spelled(offset), "scale": spelled(scale)}


def respell(made, spelled):
    for line in made.lines:
        for key in set(line) & {"centroids", "sums", "means"}:
            line[key] = [None if row is None else spelled(row) for row in line[key]]


def case(way, seed):
    rng, kind = np.random.default_rng([20, seed]), foreign.KINDS[seed % len(foreign.KINDS)]
    n, d = int(np.exp(rng.uniform(np.log(20), np.log(250)))), int(rng.choice([2, 3, 5, 8, 12]))
    rows, step = foreign.table(kind, rng, n, d + 4 * (kind == "binary"))
    sent, header = standardized(rows, SCALINGS.get(way, np.copy))
    if rng.random() < 0.6:
        header |= {"lower": rows.min(axis=0), "upper": rows.max(axis=0)}
    view, k = str(rng.choice(foreign.VIEWS)), int(rng.integers(2, 6))
    made = foreign.study(kind, view, rng, sent, step, [k], ranged=False)
    if way in MESSAGES:
        header["decimals"] = 10 if "float32" in way else 6
        respell(made, MESSAGES[way])
    made.rows, made.header = rows, made.header | header
    return made
