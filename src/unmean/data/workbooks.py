"""One sheet of an XLSX workbook, as a grid of cells."""

import warnings
from contextlib import closing
from pathlib import Path

import openpyxl
import pandas as pd

from unmean.data.cells import as_text, looks_numeric
from unmean.errors import InputError
from unmean.notices import Notice, Private, quoted

_COVER_LINES = 10


def read_cells(path: Path, wanted: str | None) -> tuple[pd.DataFrame, tuple[Notice, ...]]:
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # about styles, which are of no concern
            pd.ExcelFile(path, engine="openpyxl") as book,
        ):
            return _chosen(book, path, wanted)
    except InputError:
        raise
    except Exception as error:  # a damaged workbook fails in zip, XML and openpyxl's own ways
        raise InputError(Private(path), " is not an XLSX workbook.") from error


def _chosen(
    book: pd.ExcelFile, path: Path, wanted: str | None
) -> tuple[pd.DataFrame, tuple[Notice, ...]]:
    visible = [one.title for one in book.book.worksheets if one.sheet_state == "visible"]
    sheets: dict[str, pd.DataFrame] = {}
    for name in visible if wanted is None else [_named(book.sheet_names, visible, str(wanted))]:
        _check_formulas(book, path, name)
        cells = book.parse(name, header=None, dtype=object, keep_default_na=False)
        if cells.size:
            sheets[name] = cells
            if all(_merits(cells)):
                break
    if not sheets:
        raise InputError(
            Private(path), " is empty." if wanted is None else ": that sheet is empty."
        )
    name, cells = max(sheets.items(), key=lambda sheet: (_merits(sheet[1]), sheet[1].size))
    which = Notice("Read the sheet ", quoted(name), "; --sheet chooses another.")
    return cells, (which,) if wanted is None and len(book.sheet_names) > 1 else ()


def _merits(cells: pd.DataFrame) -> tuple[bool, bool]:
    """Numbers, and more than a few lines. Exports put a cover or a summary before their table."""
    numbers = any(as_text(column).map(looks_numeric).any() for _, column in cells.items())
    return numbers, len(cells) > _COVER_LINES


def _named(names: list[str], visible: list[str], wanted: str) -> str:
    known = {str(number): name for number, name in enumerate(visible, 1)}
    known |= {name.strip().casefold(): name for name in names}
    if (name := known.get(wanted.strip().casefold())) is None:
        listed = Private(", ".join(f"'{name}'" for name in names[:20]))
        raise InputError("--sheet: no sheet ", quoted(wanted), ". The workbook has ", listed, ".")
    return name


def _check_formulas(book: pd.ExcelFile, path: Path, name: str) -> None:
    """Programs that write a formula often store no result, and it would pass for a gap."""
    with closing(openpyxl.load_workbook(path, read_only=True)) as written:
        written[name].reset_dimensions()
        formulas = {
            cell.coordinate for row in written[name].rows for cell in row if cell.data_type == "f"
        }
    book.book[name].reset_dimensions()
    for row in book.book[name].rows if formulas else ():
        for cell in row:
            place = getattr(cell, "coordinate", None)
            if place in formulas and cell.value is None and cell.data_type == "n":
                raise InputError(
                    Private(path),
                    f": cell {place} holds a formula with no stored value. Open the workbook in a "
                    "spreadsheet program, and save it again.",
                )
