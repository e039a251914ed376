"""A table of records, and the options that say how to read one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from numpy.typing import NDArray

from unmean.arrays import Floats, Ints


class TableOptions(TypedDict, total=False):
    columns: str | Sequence[str] | None
    id_column: str | None
    client_column: str | None
    one_hot: str | Sequence[str] | None
    drop_missing: bool
    decimal: str | None
    header: bool | None


@dataclass(frozen=True, eq=False)
class Table:
    values: Floats = field(repr=False)  # (n, d), finite
    features: tuple[str, ...]
    rows: Ints | None = None  # (n,) positions among the source's data rows, if some were dropped
    lines: Ints | None = None  # (n,) row numbers as a spreadsheet shows them
    ids: NDArray[Any] | None = None
    parties: NDArray[Any] | None = None  # (n,) the client column, as text
    image_shape: tuple[int, ...] | None = None
    notices: tuple[str, ...] = ()

    def row(self, index: int) -> int:
        return int(index if self.rows is None else self.rows[index])

    def line(self, index: int) -> int | None:
        return None if self.lines is None else int(self.lines[index])
