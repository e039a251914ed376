"""The files of SPSS, Stata and SAS."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from unmean.errors import InputError
from unmean.notices import Notice, Private, quoted_names
from unmean.options import TableOptions, names_in

READERS = {
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS portable", "read_por"),
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS transport", "read_xport"),
}
_NUMBERS = ("floating", "integer", "integer-na")
# Formats of dates that pyreadstat leaves as numbers, with their first day and their units a day.
_DATES = {
    r"%-?t?d.*": ("1960", 1),
    r"%-?t[cC].*": ("1960", 86_400_000),
    r"%-?tw.*": ("1960", 52 / 365.25),
    r"%-?tm.*": ("1960", 12 / 365.25),
    r"%-?tq.*": ("1960", 4 / 365.25),
    r"%-?th.*": ("1960", 2 / 365.25),
    r"(MOYR|QYR|WKYR)\d*": ("1582-10-14", 86_400),
    r"(MON(YY|NAME|TH)|YY(MM|MON|Q)|MMYY|WORDDAT|YEAR|QTR|JULIAN)[A-Z]?\d*\.?": ("1960", 1),
}


def read_statistical(path: Path, options: TableOptions) -> tuple[pd.DataFrame, tuple[Notice, ...]]:
    """A column whose codes all have labels is one of categories, so it becomes text; but 0 and 1
    stay numbers, and so does what --columns names. Declared missing values are gaps."""
    import pyreadstat

    program, reader = READERS[path.suffix.lower()]
    try:
        frame, meta = getattr(pyreadstat, reader)(str(path))
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        ValueError,
        OverflowError,
    ) as error:
        raise InputError(Private(path), f" cannot be read as a {program} file.") from error
    encoded = {name.casefold() for name in names_in(options.one_hot)}
    chosen = {name.casefold() for name in names_in(options.columns)} - encoded
    labelled, left_as_codes = [], []
    for name in frame.columns:
        labels = meta.variable_value_labels.get(name, {})
        codes = set(frame[name].dropna().unique()) if labels else set()
        is_number = name.casefold() in chosen or codes <= {0, 1}
        if labels and codes <= set(labels) and not is_number:
            frame[name] = frame[name].map(labels)
            labelled.append(name)
            continue
        if codes & set(labels) and not chosen:
            left_as_codes.append(name)
        if meta.readstat_variable_types.get(name) == "float" and frame[name].dtype.kind == "f":
            frame[name] = frame[name].astype(np.float32)
        if name.casefold() not in chosen:
            frame[name] = _as_dates(frame[name], meta.original_variable_types.get(name) or "")
    return frame, tuple(_on_labels(labelled, left_as_codes))


def _as_dates(column: pd.Series, shown_as: str) -> pd.Series:
    """Only if it is shown as such. A month or a quarter becomes a day in its middle."""
    for pattern, (first_day, units) in _DATES.items():
        if re.fullmatch(pattern, shown_as) and infer_dtype(column) in _NUMBERS:
            days = np.floor((column.to_numpy(float, na_value=np.nan) + 0.5) / units)
            dates = np.datetime64(first_day, "D") + days.astype("timedelta64[D]")
            return pd.Series(dates.astype(str), column.index).where(column.notna())
    return column


def _on_labels(labelled: list[str], left_as_codes: list[str]) -> Iterator[Notice]:
    if labelled:
        yield Notice(
            "Read by their labels: ",
            quoted_names(labelled),
            ". To use the codes as numbers, name the column in --columns.",
        )
    if left_as_codes:
        yield Notice(
            "Read as numbers, though some have labels: ",
            quoted_names(left_as_codes),
            ". If a code stands for a gap, declare it missing.",
        )
