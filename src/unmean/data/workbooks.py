"""One sheet of an XLSX workbook, as a grid of cells."""

import warnings
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import openpyxl
import pandas as pd
from openpyxl.utils import get_column_letter

from unmean.data.cells import as_text, looks_numeric
from unmean.errors import InputError
from unmean.notices import Notice, Private, quoted, quoted_names

_COVER_LINES = 10


class Cells(NamedTuple):
    grid: pd.DataFrame
    # Rows and columns of the formulas with no stored value. The grid has 0 there.
    uncomputed: list[tuple[int, int]]
    notices: tuple[Notice, ...] = ()


def read_cells(path: Path, wanted: str | None) -> Cells:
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


def _chosen(book: pd.ExcelFile, path: Path, wanted: str | None) -> Cells:
    visible = [one.title for one in book.book.worksheets if one.sheet_state == "visible"]
    sheets: dict[str, Cells] = {}
    for name in visible if wanted is None else [_named(book.sheet_names, visible, str(wanted))]:
        cells = _cells(book, path, name)
        if cells.grid.size:
            sheets[name] = cells
            if all(_merits(cells.grid)):
                break
    if not sheets:
        raise InputError(
            Private(path), " is empty." if wanted is None else ": that sheet is empty."
        )
    name = max(sheets, key=lambda name: (_merits(sheets[name].grid), sheets[name].grid.size))
    which = Notice("Read the sheet ", quoted(name), "; --sheet chooses another.")
    is_choice = wanted is None and len(book.sheet_names) > 1
    return sheets[name]._replace(notices=(which,) if is_choice else ())


def _cells(book: pd.ExcelFile, path: Path, name: str) -> Cells:
    grid = book.parse(name, header=None, dtype=object, keep_default_na=False)
    if uncomputed := _uncomputed(book, path, name):
        rows, columns = map(max, zip(*uncomputed, (len(grid) - 1, grid.shape[1] - 1), strict=True))
        grid = grid.reindex(range(rows + 1), columns=range(columns + 1), fill_value="")
        grid = grid.astype(object)
        for place in uncomputed:
            grid.iat[place] = 0
    return Cells(grid, uncomputed)


def _merits(cells: pd.DataFrame) -> tuple[bool, bool]:
    """Numbers, and more than a few lines. Exports put a cover or a summary before their table."""
    numbers = any(as_text(column).map(looks_numeric).any() for _, column in cells.items())
    return numbers, len(cells) > _COVER_LINES


def _named(names: list[str], visible: list[str], wanted: str) -> str:
    known = {str(number): name for number, name in enumerate(visible, 1)}
    known |= {name.strip().casefold(): name for name in names}
    if (name := known.get(wanted.strip().casefold())) is None:
        listed = quoted_names(names)
        raise InputError("--sheet: no sheet ", quoted(wanted), ". The workbook has ", listed, ".")
    return name


def _uncomputed(book: pd.ExcelFile, path: Path, name: str) -> list[tuple[int, int]]:
    """Programs that write a formula often store no result, and it would pass for a gap."""
    with closing(openpyxl.load_workbook(path, read_only=True)) as written:
        written[name].reset_dimensions()
        formulas = {
            cell.coordinate for row in written[name].rows for cell in row if cell.data_type == "f"
        }
    book.book[name].reset_dimensions()
    return [
        (cell.row - 1, cell.column - 1)
        for row in (book.book[name].rows if formulas else ())
        for cell in row
        if getattr(cell, "coordinate", None) in formulas
        and cell.value is None
        and cell.data_type == "n"
    ]


def uncomputed_error(path: Path, row: int, column: int) -> InputError:
    return InputError(
        Private(path),
        f": cell {get_column_letter(column + 1)}{row + 1} holds a formula with no stored value. "
        "Open the workbook in a spreadsheet program, and save it again.",
    )
