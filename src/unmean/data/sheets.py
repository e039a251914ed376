"""Finding the table in a file: its separator, its header, and the rows that are data."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from unmean.arrays import Ints
from unmean.data.cells import as_text, is_missing, looks_numeric
from unmean.data.parquet import is_parquet, read_parquet
from unmean.data.statistical import READERS, read_statistical
from unmean.errors import InputError
from unmean.notices import Notice, Private
from unmean.options import TableOptions

_SEPARATORS = ("\t", ";", "|", ",", " ")  # on a tie, those that are rarer inside cells win
_OTHER_FORMATS = (".xls", ".ods", ".numbers", ".pkl", ".pickle", ".json", ".jsonl", ".gz")
_SAMPLE_ROWS = 200
_TOTALS = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    frame: pd.DataFrame
    lines: Ints | None
    notices: tuple[Notice, ...]


def read_sheet(path: Path, options: TableOptions) -> Sheet:
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        formats = "CSV, XLSX, Parquet, NPY, NPZ, or a file of SPSS, Stata or SAS"
        raise InputError(Private(path), f": save the table as {formats}.")
    try:
        if suffix in (".xlsx", ".xlsm"):
            return _read_workbook(path, options)
        if is_parquet(path):
            return Sheet(read_parquet(path, options), None, ())
        if suffix in READERS:
            frame, notices = read_statistical(path, options)
            return Sheet(frame, None, notices)
        return _read_delimited(path, options.header, options.decimal)
    except OSError as error:
        raise InputError(
            "Cannot read ", Private(path), f": {error.strerror or type(error).__name__}."
        ) from error


def _read_workbook(path: Path, options: TableOptions) -> Sheet:
    from unmean.data.workbooks import read_cells, uncomputed_error  # openpyxl is slow to import

    cells, uncomputed, notices = read_cells(path, options.sheet)
    sheet = _find_table(cells.apply(as_text), options.header, path)
    headings = dict(zip(sheet.frame.attrs["positions"], sheet.frame.columns, strict=True))
    for row, column in uncomputed:
        if row in sheet.frame.index and options.may_use(headings[column]):
            raise uncomputed_error(path, row, column)
    typed = cells.loc[sheet.frame.index, sheet.frame.attrs["positions"]].replace("", None)
    frame = typed.infer_objects().set_axis(sheet.frame.columns, axis=1)
    return Sheet(frame, sheet.lines, (*notices, *sheet.notices))


def _read_delimited(path: Path, header: bool | None, decimal: str | None) -> Sheet:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(Private(path), ' is not UTF-8 text; save it as "CSV UTF-8".') from error
    if "\0" in text:
        raise InputError(Private(path), ' is not UTF-8 text; save it as "CSV UTF-8".')
    if not text.strip():
        raise InputError(Private(path), " is empty.")
    try:
        separator = _separator(text, decimal, path)
        rows = list(_split(text, separator))
    except csv.Error as error:
        raise InputError(
            Private(path), f" is not a table ({error}); is a quote left open?"
        ) from error
    _check_widths(rows, path)
    width = max(map(len, rows))
    padded = [row + [""] * (width - len(row)) for row in rows]
    return _find_table(pd.DataFrame(padded, dtype=object).apply(as_text), header, path)


def _split(text: str, separator: str) -> "csv.Reader":  # type: ignore[name-defined]
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _separator(text: str, decimal: str | None, path: Path) -> str:
    """The separator that splits the most rows alike, and into the most numbers."""

    def merit(separator: str) -> tuple[bool, float, float]:
        rows = [row for row in islice(_split(text, separator), _SAMPLE_ROWS) if "".join(row)]
        if not rows:
            return False, 0, 0
        width, alike = Counter(map(len, rows)).most_common(1)[0]
        numeric = np.mean([looks_numeric(cell) for row in rows for cell in row[:50] if cell])
        return (
            bool(numeric > 0),
            round(alike / len(rows)) if width > 1 else 0,
            round(float(numeric), 1),
        )

    def safe_merit(separator: str) -> tuple[bool, float, float]:
        try:
            return merit(separator)
        except csv.Error:  # a wrong separator makes a wide row one overlong field
            return False, -1, 0

    lines = [line.strip() for line in islice(io.StringIO(text), _SAMPLE_ROWS) if line.strip()]
    if all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in lines[1:]):
        if decimal == ",":
            return ";"
        if "," not in lines[0] and any("," in line for line in lines):
            raise InputError(
                Private(path),
                " has one heading, but commas in its rows. If they are decimal commas, "
                "add --decimal ,",
            )
    merits = {separator: safe_merit(separator) for separator in _SEPARATORS}
    # Spaces and commas also occur inside cells, so they need the others to have failed.
    for separator in _SEPARATORS[:-1]:
        if merits[separator][:2] == (True, 1):
            return separator
    return max(_SEPARATORS, key=merits.__getitem__)


def _check_widths(rows: list[list[str]], path: Path) -> None:
    """An extra cell shifts a row's values into the wrong columns."""
    usual = Counter(len(row) for row in rows if row).most_common(1)[0][0]
    in_table = False
    for number, row in enumerate(rows, 1):
        if in_table and any(cell.strip() for cell in row[usual:]):
            raise InputError(
                Private(path), f", line {number}: {len(row)} cells, but most rows have {usual}."
            )
        if not in_table and len(row) > usual and any(map(looks_numeric, row[1:])):
            in_table = True
        elif not in_table and len(row) > usual:
            usual = max(usual, len(row)) if all(row[1:]) and usual > 1 else usual
        in_table = in_table or len(row) == usual


def _find_table(cells: pd.DataFrame, header: bool | None, path: Path) -> Sheet:
    """Split a grid of stripped text, indexed by row from 0, into title, header and data."""
    cells = cells.loc[(cells != "").any(axis=1)]
    if cells.empty:
        raise InputError(Private(path), " is empty.")
    first, has_header = _first_row(cells.iloc[:_SAMPLE_ROWS].to_numpy(dtype=object), header)
    notices = [Notice(f"Skipped {first} line(s) of title above the table.")] if first else []
    cells = cells.iloc[first:]
    cells = cells.loc[:, (cells != "").any()]
    if has_header:
        names, cells = list(cells.iloc[0]), cells.iloc[1:]
        if len(cells) > 2 and _is_units_row(cells.iloc[:_SAMPLE_ROWS].to_numpy(dtype=object)):
            line = cells.index[0] + 1
            notices.append(Notice(f"Skipped line {line}, a row of units under the header."))
            cells = cells.iloc[1:]
    else:
        names = [f"x{j + 1}" for j in range(cells.shape[1])]
        notices.append(
            Notice("No header found: the columns are x1, x2, ... (--header overrides this).")
        )
    if footer := _footer_lines(cells):
        notices.append(Notice(f"Skipped {footer} line(s) of notes under the table."))
        cells = cells.iloc[:-footer]
    if len(cells) > 2 and _is_totals_row(cells):
        notices.append(Notice(f"Skipped line {cells.index[-1] + 1}, a row of totals."))
        cells = cells.iloc[:-1]
    frame = cells.set_axis(names, axis=1)
    frame.attrs["positions"] = list(cells.columns)
    return Sheet(frame, cells.index.to_numpy() + 1, tuple(notices))


def _first_row(sample: np.ndarray, header: bool | None) -> tuple[int, bool]:
    """Where the table starts among the non-empty rows, and whether that row is a header."""
    filled = sample != ""
    numeric = np.vectorize(looks_numeric, otypes=[bool])(sample)
    body = slice(len(sample) // 2, None)
    number_columns = numeric[body].sum(axis=0) * 2 > filled[body].sum(axis=0)
    widths = filled.sum(axis=1)
    like_data = (numeric[:, number_columns].sum(axis=1) * 2 > number_columns.sum()) & (
        widths * 2 > np.median(widths[body])
    )
    first_data = int(like_data.argmax())
    if first_data and widths[:first_data].max() * 2 > np.median(widths[body]):
        widest = np.flatnonzero(widths[:first_data] == widths[:first_data].max())
        # A one-column table cannot tell title from header by width: the last line is the header.
        return int(widest[-1] if widths.max() == 1 else widest[0]), header is not False
    if header is not None:
        return first_data, header
    row = sample[first_data]
    words = [cell for cell in row[number_columns] if not (looks_numeric(cell) or is_missing(cell))]
    if words:  # among numbers, since a row of words alone was taken for the header above
        raise InputError(
            "The first row mixes numbers and text above columns of numbers. Add --header if it "
            "names the columns, or --no-header if it is a record."
        )
    stated = [cell for cell in row if cell]
    positions = len(stated) > 1 and stated == [str(j) for j in range(len(stated))]
    return first_data, positions or not number_columns.any()


def _is_units_row(sample: np.ndarray) -> bool:
    """Above the columns of numbers it holds none, but several words, one in brackets, or dashes
    that stand for no unit."""
    if set(sample[0]) <= {"", "-"}:
        return True
    numeric = np.vectorize(looks_numeric, otypes=[bool])(sample)
    numbers = numeric[1:].sum(axis=0) * 2 > (sample[1:] != "").sum(axis=0)
    words = [cell for cell in sample[0, numbers] if not is_missing(cell)]
    alone = len(words) == 1 and (words[0][0] in "([" or not any(sample[0, ~numbers]))
    return not numeric[0, numbers].any() and (len(words) > 1 or (alone and len(numbers) > 1))


def _footer_lines(cells: pd.DataFrame) -> int:
    """Last lines with only a first cell, of more words than any in the table's first column. With
    --impute, each would otherwise become a person."""
    last = cells.iloc[-_SAMPLE_ROWS:].to_numpy(dtype=object)
    words = np.array(
        [0 if looks_numeric(cell) or is_missing(cell) else len(cell.split()) for cell in last[:, 0]]
    )
    in_table = (last[:, 1:] != "").any(axis=1)
    if not in_table.any():
        return 0
    is_note = words > words[in_table].max()
    return int(is_note[::-1].argmin())


def _is_totals_row(cells: pd.DataFrame) -> bool:
    return any(
        _TOTALS.fullmatch(cell) and not (cells[column].iloc[:-1] == cell).any()
        for column, cell in cells.iloc[-1].items()
    )
