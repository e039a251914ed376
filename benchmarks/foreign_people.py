"""A study, and an observer who knows some people's rows, of whom only some took part. It shares no
code with unmean."""

import foreign
import foreign_digits
import foreign_loops
import numpy as np

AS_KNOWN = {
    "known rows in float32": foreign_digits.float32,
    "known rows to 7 digits": foreign_digits.seven_digits,
    "known rows to 1 decimal": lambda rows: rows.round(1),
}
AS_SENT = {
    "messages in float32": foreign_digits.float32,
    "messages to 2 decimals": lambda numbers: numbers.round(2),
}
AS_STATED = {
    "a scaling with all its digits": np.copy,
    "a scaling to 4 decimals": lambda numbers: numbers.round(4),
}
WAYS = ["no slip", *AS_KNOWN, *AS_SENT, *AS_STATED, *foreign_loops.RULES]


def case(seed):
    """The way, the study, the rows that the observer knows, and which of them took part."""
    rng, kinds, views = np.random.default_rng([19, seed]), foreign.KINDS, foreign.VIEWS
    kind, view = kinds[seed % len(kinds)], views[seed // len(kinds) % len(views)]
    way = WAYS[seed // (len(kinds) * len(views)) % len(WAYS)]
    n, d = int(np.exp(rng.uniform(np.log(20), np.log(200)))), int(rng.choice([2, 3, 5, 8, 12]))
    everyone, step = foreign.table(kind, rng, n + n // 2, d + 4 * (kind == "binary"))
    sent, header = everyone[:n], {}
    if way in AS_STATED:
        sent, header = foreign_digits.standardized(sent, AS_STATED[way])
    if rng.random() < 0.6:
        header |= {"lower": everyone.min(axis=0), "upper": everyone.max(axis=0)}
    assign = foreign_loops.RULES.get(way, foreign.nearest)
    made = foreign.study(kind, view, rng, sent, step, [int(rng.integers(2, 6))], False, assign)
    made.rows, made.header = everyone[:n], made.header | header
    foreign_digits.respell(made, AS_SENT.get(way, np.copy))
    chosen = np.flatnonzero(rng.random(len(everyone)) < rng.choice([0.1, 0.5, 0.9, 1]))
    chosen = np.union1d(chosen, [0, n])
    return way, made, AS_KNOWN.get(way, np.copy)(everyone[chosen]), chosen < n
