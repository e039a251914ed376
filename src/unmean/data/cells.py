"""Reading numbers out of text, as people and spreadsheets spell them."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from unmean.arrays import Floats, Mask
from unmean.data.grid import as_float64
from unmean.errors import InputError
from unmean.notices import quoted

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", ".", "<na>")
_WORDS = {"true": "1", "false": "0"}
_MINUS = "\u2212"
_DECORATION = "[\u00a0\u202f '\u2019$€£%]"  # digit grouping and units
_PLAIN = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)"
_LOOSE = re.compile(r"[+-]?([0-9][0-9.,]*|[.,][0-9]+)(e[+-]?[0-9]+)?|[+-]?inf(inity)?|true|false")
_EITHER = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"  # 1,234 and 1.234


def _spelled_with(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = f"([0-9]*|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+)"
    return f"[+-]?{whole}({point}[0-9]*)?(e[+-]?[0-9]+)?"


def as_text(column: pd.Series) -> pd.Series:
    return column.astype("string[pyarrow]").fillna("").str.strip()


def as_names(column: pd.Series) -> pd.Series:
    """Statistical programs store every number as a float, ids too."""
    text = as_text(column)
    return text.str.removesuffix(".0") if column.dtype.kind == "f" else text


def as_numbers(column: pd.Series) -> Floats:
    """Of a column of any numeric type, with NaN for a gap."""
    is_narrow = getattr(column.dtype, "numpy_dtype", column.dtype) == np.float32
    numbers = column.to_numpy(np.float32 if is_narrow else np.float64, na_value=np.nan)
    gaps = np.isnan(numbers)
    return np.where(gaps, np.nan, as_float64(np.where(gaps, 0, numbers)[:, None])[:, 0])


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def missing_cells(text: pd.Series) -> Mask:
    return text.str.lower().isin(_MISSING).to_numpy(dtype=bool)


def looks_numeric(cell: str) -> bool:
    return bool(_LOOSE.fullmatch(re.sub(_DECORATION, "", cell.lower().replace(_MINUS, "-"))))


def _bare(text: pd.Series) -> pd.Series:
    signed = (
        text.str.lower().str.replace(_MINUS, "-").str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    )
    # A space groups digits only before three of them; "12 5" is not 125.
    grouped = signed.where(~signed.str.contains(r"[0-9] [0-9]{1,2}\b|[0-9] [0-9]{4}"), "text")
    return grouped.str.replace(_DECORATION, "", regex=True).replace(_WORDS)


def decimal_marks(columns: Mapping[str, pd.Series], stated: str | None) -> dict[str, str]:
    """The decimal mark of each column: from its own cells, or else from the other columns'."""
    if stated is not None:
        if stated not in (".", ","):
            raise InputError("--decimal must be . or , got ", quoted(stated), ".")
        return dict.fromkeys(columns, stated)
    marks, unclear = {}, {}
    for name, text in columns.items():
        marked = _bare(text[text.str.contains("[.,]")].iloc[:10_000])
        either = marked.str.fullmatch(_EITHER)
        votes = {mark: marked[~either].str.fullmatch(_spelled_with(mark)).sum() for mark in ".,"}
        if any(votes.values()):
            marks[name] = max(votes, key=votes.__getitem__)
        elif either.any():
            unclear[name] = marked[either]
    usual = set(marks.values())
    for name, cells in unclear.items():
        if len(usual) != 1 and (usual or cells.str.contains(",").any()):
            raise InputError(
                "Column ",
                quoted(name),
                " holds ",
                quoted(cells.iloc[0]),
                ", which reads differently with a decimal "
                "comma and with a decimal point. Add --decimal , or --decimal .",
            )
    return {name: marks.get(name, "," if usual == {","} else ".") for name in columns}


def parse_numbers(text: pd.Series, decimal: str) -> Floats:
    """NaN where a cell is not a number."""
    if decimal == "," or not text.str.fullmatch(_PLAIN).all():
        bare = _bare(text)
        group = "." if decimal == "," else ","
        spelled = bare.str.fullmatch(_spelled_with(decimal)) | bare.str.contains("inf")
        text = bare.where(spelled, "").str.replace(group, "").str.replace(",", ".")
        text = text.where(text.str.fullmatch(_PLAIN))
    return text.astype("float64[pyarrow]").to_numpy(dtype=float, na_value=np.nan)
