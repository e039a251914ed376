"""Plain Lloyd on columns as people code and prepare them, under a header that does not say how. It
shares no code with unmean."""

import foreign
import foreign_digits
import numpy as np
from scipy.stats import rankdata


def _spread(rows):
    return np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1)


def _standardized(rows, _):
    return (rows - rows.mean(axis=0)) / _spread(rows)


def _components(rows, rng):
    left, sizes, _ = np.linalg.svd(_standardized(rows, rng), full_matrices=False)
    return (left * sizes)[:, sizes > 1e-6]


def _shares(rows, _):
    amounts = np.abs(rows) + 0.1
    return amounts / amounts.sum(axis=1, keepdims=True)


def _answers(code):
    """Most columns become answers, and the others are measured to one decimal."""

    def coded(rows, rng):
        scores, asked = _standardized(rows, rng), rng.random(rows.shape[1]) < 0.8
        return np.where(asked, code(scores > rng.normal(0, 0.7, len(asked)), rng), scores.round(1))

    return coded


WAYS = {
    "standardized": _standardized,
    "standardized, then rounded": lambda rows, rng: _standardized(rows, rng).round(2),
    "scaled to 0..1": lambda rows, _: (rows - rows.min(axis=0)) / np.ptp(rows, axis=0).clip(1e-9),
    "ranks": lambda rows, _: (rankdata(rows, axis=0) - 1) / (len(rows) - 1),
    "principal components": _components,
    "shares of a whole": _shares,
    "mostly zeros": lambda rows, rng: rows * (rng.random(rows.shape) < 0.25),
    "ratings from 1 to 5": lambda rows, rng: (3 + _standardized(rows, rng)).round().clip(1, 5),
    "answers as 1 and 2": _answers(lambda yes, _: yes + 1),
    "answers as -1 and 1": _answers(lambda yes, _: 2 * yes - 1),
    "answers as 0 and 100": _answers(lambda yes, _: 100 * yes),
    "rare counts": _answers(lambda yes, rng: rng.poisson(0.15 + 0.45 * yes)),
}
_SPELLINGS = [np.copy, np.copy, foreign_digits.float32, lambda numbers: numbers.round(3)]


def case(seed):
    rng, kind = np.random.default_rng([24, seed]), foreign.KINDS[seed % len(foreign.KINDS)]
    way = list(WAYS)[seed // len(foreign.KINDS) % len(WAYS)]
    n, d = int(np.exp(rng.uniform(np.log(20), np.log(250)))), int(rng.choice([2, 3, 5, 8, 12]))
    rows = WAYS[way](foreign.table(kind, rng, n, d + 4 * (kind == "binary"))[0], rng)
    runs = [int(rng.choice([2, 2, 3, 4, 5, 8]))] * int(rng.choice([1, 1, 2]))
    made = foreign.study(
        kind, str(rng.choice(foreign.VIEWS)), rng, rows, [], runs, rng.random() < 0.4
    )
    foreign.cut_short(made, rng.choice([2, 3, 5, np.inf, np.inf]))  # the likeliest to be clean
    foreign_digits.respell(made, _SPELLINGS[rng.integers(len(_SPELLINGS))])
    return way, made
