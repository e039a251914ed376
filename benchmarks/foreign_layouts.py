"""Tables of numbers that were printed column by column, or in a fixed width. No header says so.
It shares no code with unmean."""

import foreign_printing
import numpy as np

_rounded = np.vectorize(lambda value, places: float(f"{value:.{int(max(0, places))}f}"))


def _leading(numbers):
    """The power of ten of each one's first digit."""
    return np.floor(np.log10(np.abs(np.where(numbers == 0, 1, numbers))))


def _tables(made):
    for line in made.lines:
        for key in sorted(set(line) & {"centroids", "sums", "means"}):
            if table := [row for row in line[key] if row is not None]:
                yield line, key, np.array(table)


def _to_places(made, places):
    for line, key, table in _tables(made):
        rows = iter(_rounded(table, places(table)))
        line[key] = [None if row is None else next(rows) for row in line[key]]


def _as_in_r(digits):
    def places(table):
        return digits - 1 - _leading(table).min(axis=0, where=table != 0, initial=digits)

    return lambda made: _to_places(made, places)


def _in_width(width):
    return lambda made: _to_places(made, lambda one: width - 2 - (one < 0) - _leading(one).clip(0))


def _by_size(made):
    tables = [table for _, key, table in _tables(made) if key != "sums"]
    places = 3 - _leading(np.abs(np.vstack(tables or [made.rows])).max(axis=0))
    _to_places(made, lambda _: places)


def _as_chosen(made):
    places = np.random.default_rng(len(made.rows)).choice([1, 2, 4], made.rows.shape[1])
    _to_places(made, lambda _: places)


def _after_the_start(made):
    starts = [(line, line["centroids"]) for line in made.lines if "centroids" in line]
    _to_places(made, lambda _: 3)
    for line, start in starts:
        if line["round"] == 0:
            line["centroids"] = start


WAYS = {
    "as R prints them, to 7 digits": _as_in_r(7),
    "as R prints them, to 4 digits": _as_in_r(4),
    "in 8 characters": _in_width(8),
    "in 11 characters": _in_width(11),
    "4 digits of each column's size": _by_size,
    "1, 2 or 4 decimals by column": _as_chosen,
    "3 decimals, but the start in full": _after_the_start,
}


def case(seed):
    return foreign_printing.case(seed, WAYS)
