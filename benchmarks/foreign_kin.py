"""Plain Lloyd on tables whose rows are not independent: some are nearly copies, or made of others.
It shares no code with unmean."""

import foreign
import numpy as np

KINDS = tuple(kind for kind in foreign.KINDS if kind != "d=1")


def _nudged(rows, changed, rng):
    """Measurements move by a few tenths, and answers are drawn anew."""
    answers = np.isin(rows, (0, 1)).all(axis=0)
    other = np.where(answers, rng.permuted(rows, axis=0), rows + rng.normal(0, 0.5, rows.shape))
    return np.where(changed, other, rows)


def _visits(fewest, most, varying):
    def table(people, rng):
        rows = np.repeat(people, rng.integers(fewest, most + 1, len(people)), axis=0)
        return _nudged(rows, rng.permutation(rows.shape[1]) < varying, rng)

    return table


def _numbered_visits(people, rng):
    return np.column_stack([np.repeat(people, 3, axis=0), np.tile([1, 2, 3], len(people))])


def _entered_twice(people, rng):
    again = people[: len(people) // 2]
    return np.vstack([people, _nudged(again, rng.random(again.shape) < 0.1, rng)])


def _households(people, rng):
    rows = np.repeat(people, rng.integers(1, 5, len(people)), axis=0)
    return _nudged(rows, np.arange(rows.shape[1]) % 2 == 0, rng)


def _interpolated(people, rng):
    """As SMOTE adds to a rare class."""
    rare = people[: len(people) // 3]
    distances = ((rare[:, None] - rare) ** 2).sum(axis=2)
    neighbours = rare[np.argsort(distances, axis=1)[:, 1]]
    added = [rare + rng.random((len(rare), 1)) * (neighbours - rare) for _ in range(3)]
    return np.vstack([people, *added])


def _lagged(people, rng):
    series = np.cumsum(rng.normal(size=2 * len(people)))
    return np.lib.stride_tricks.sliding_window_view(series, people.shape[1]).copy()


def _crossed(people, rng):
    """Each of some people with each of some products, as a join of two tables gives."""
    half = people.shape[1] // 2
    first, second = np.divmod(np.arange(2 * len(people)), 8)
    return np.hstack([people[first, :half], people[-1 - second, half:]])


def _with_totals(people, rng):
    rows = people.round(1)
    return np.column_stack(
        [rows, rows.sum(axis=1), rows[:, 0] - rows[:, 1], rows[:, ::2].sum(axis=1)]
    )


WAYS = {
    "2 visits, which differ in one column": _visits(2, 2, 1),
    "1 to 4 visits, which differ in one": _visits(1, 4, 1),
    "1 to 4 visits, which differ in three": _visits(1, 4, 3),
    "3 visits that differ in their number": _numbered_visits,
    "rows entered twice, some with slips": _entered_twice,
    "households": _households,
    "interpolated rows": _interpolated,
    "windows of one series": _lagged,
    "a join of two tables": _crossed,
    "columns that are sums of others": _with_totals,
}


def case(seed):
    rng, kind = np.random.default_rng([29, seed]), KINDS[seed % len(KINDS)]
    way = list(WAYS)[seed // len(KINDS) % len(WAYS)]
    n, d = int(np.exp(rng.uniform(np.log(20), np.log(120)))), int(rng.choice([4, 6, 8, 12, 16]))
    rows = WAYS[way](foreign.table(kind, rng, n, d + 4 * (kind == "binary"))[0], rng).round(1)
    step = np.where((rows % 1 == 0).all(axis=0), 1, 0.1).tolist()
    k = int(rng.integers(2, 6))
    runs, view = [[k], [k, k], [2, 3, 4]][rng.integers(3)], str(rng.choice(foreign.VIEWS))
    return way, foreign.study(kind, view, rng, rows, step, runs, ranged=rng.random() < 0.6)
