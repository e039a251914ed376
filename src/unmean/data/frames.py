"""Data frames whose cells are more than numbers and text: an index, lists, bytes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from unmean.errors import InputError
from unmean.notices import quoted


def flattened(frame: pd.DataFrame, wanted: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """A named index becomes columns, whose names are returned too. A column `e` of lists of
    numbers becomes `e[0]`, `e[1]` and so on, and bytes become hexadecimal. If any names are
    `wanted`, the other lists need not have one length."""
    stems = {name.casefold().partition("[")[0] for name in wanted}
    index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(index) if index else frame
    parts = [
        _cells(column, not stems or str(name).casefold() in stems) for name, column in frame.items()
    ]
    if all(part is None for part in parts):
        return frame, list(map(str, index))
    whole = (frame.iloc[:, [place]] if part is None else part for place, part in enumerate(parts))
    return pd.concat([one.reset_index(drop=True) for one in whole], axis=1), list(map(str, index))


def _cells(column: pd.Series, is_wanted: bool) -> pd.DataFrame | None:
    """None for a column that is plain already."""
    if column.dtype.kind != "O" or not (filled := column.notna().to_numpy()).any():
        return None
    first = column.iloc[filled.argmax()]
    if isinstance(first, bytes):
        return column.astype(object).map(_hexadecimal, na_action="ignore").to_frame()
    if not isinstance(first, list | tuple | np.ndarray):
        return None
    lists = [np.asarray(cell) for cell in column[filled]]
    lengths = np.array([one.size for one in lists])
    odd = lengths != lengths[0]
    if any(one.dtype.kind not in "biuf" for one in lists) or (odd.any() and not is_wanted):
        return column.astype(object).map(str, na_action="ignore").to_frame()
    if odd.any():
        raise InputError(
            "Column ",
            quoted(str(column.name)),
            f" holds lists of different lengths: {lengths[0]} in row {filled.argmax()}, and "
            f"{lengths[odd][0]} in row {np.flatnonzero(filled)[odd][0]}. Mend it, or leave it out "
            "with --columns.",
        )
    stacked = np.array([one.ravel() for one in lists])
    values = np.full((len(column), lengths[0]), np.nan, np.result_type(stacked, np.float32))
    values[filled] = stacked
    return pd.DataFrame(values, columns=[f"{column.name}[{j}]" for j in range(lengths[0])])


def _hexadecimal(cell: object) -> str:
    return f"0x{cell.hex()}" if isinstance(cell, bytes) else str(cell)
