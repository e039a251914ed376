"""The order of the values in a column of releases."""

import calendar
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmean.arrays import Ints
from unmean.errors import InputError
from unmean.limits import MAX_RELEASES
from unmean.notices import Private

_MONTHS = [name.casefold() for name in calendar.month_abbr[1:]]


def ordered_releases(cells: NDArray[Any]) -> tuple[tuple[str, ...], Ints]:
    """The releases in order, and each row's place in it."""
    names = list(dict.fromkeys(map(str, cells)))
    if not 2 <= len(names) <= MAX_RELEASES:
        raise InputError(
            f"--release-column needs 2 to {MAX_RELEASES} different values, and has {len(names):,}."
        )
    keys = _as_numbers(names) or _as_months(names) or _as_dates(names) or _as_numbered(names)
    keys = keys or list(range(len(names)))
    distinct = sorted(set(keys))
    place = {name: distinct.index(key) for name, key in zip(names, keys, strict=True)}
    ordered = tuple(names[keys.index(key)] for key in distinct)
    return ordered, np.array([place[str(cell)] for cell in cells])


def _as_numbers(names: Sequence[str]) -> list[Any] | None:
    numeric = all(re.fullmatch(r"-?\d+([.,]\d+)?", name) for name in names)
    return [float(name.replace(",", ".")) for name in names] if numeric else None


def _as_months(names: Sequence[str]) -> list[Any] | None:
    """Such as Dec, or Dec-23 as spreadsheets write it."""
    parts = [
        re.fullmatch(r"([a-z]{3})[a-z]*\.?(?:[ '/-]+(\d\d))?", one.casefold()) for one in names
    ]
    if not all(part and part[1] in _MONTHS for part in parts):
        return None
    months = [_MONTHS.index(part[1]) for part in parts if part]
    years = [int(part[2]) for part in parts if part and part[2]]
    if not years:
        starts = set(months) - {(month + 1) % 12 for month in months}
        first = starts.pop() if len(starts) == 1 else 0  # months in a row may run over New Year
        return [(month - first) % 12 for month in months]
    are_years = len(years) == len(months) and max(years) - min(years) < len(set(years))  # not days
    return list(zip(years, months, strict=True)) if are_years else None


def _as_dates(names: Sequence[str]) -> list[Any] | None:
    import pandas as pd  # slow to import

    readings = []
    with warnings.catch_warnings(action="ignore"):
        for spelling in ({"format": "ISO8601"}, {"dayfirst": True}, {"dayfirst": False}):
            dates = pd.to_datetime(list(names), errors="coerce", utc=True, **spelling)
            if not dates.isna().any():
                readings.append(dates)
                if "format" in spelling:
                    break
    if len({tuple(dates.argsort()) for dates in readings}) > 1:
        raise InputError(
            "--release-column: the order of ",
            Private(", ".join(names[:6])),
            " depends on whether the day or the month comes first. Write dates as 2026-03-31.",
        )
    return list(readings[0]) if readings else None


def _as_numbered(names: Sequence[str]) -> list[Any] | None:
    """Such as wave 2 and wave 10."""
    if len({re.sub(r"\d+", "", name) for name in names}) > 1:
        return None
    numbers = [tuple(map(int, re.findall(r"\d+", name))) for name in names]
    return [tuple(sorted(parts, key=lambda part: part < 1900)) for parts in numbers]  # years first
