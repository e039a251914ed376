"""A Parquet file, or a folder of them, read alike here and on a cluster's workers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.dataset
import pyarrow.parquet

from unmean.data.cells import as_numbers
from unmean.errors import InputError
from unmean.notices import Private, quoted
from unmean.options import TableOptions

_NO_KEY = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Part:
    path: str  # every worker must be able to read it under this name
    keys: Mapping[str, str | None]  # from folders such as site=x
    columns: tuple[str, ...]  # those that all the files have
    group_rows: tuple[int, ...] = field(repr=False)


def is_parquet(data: object) -> bool:
    path = Path(data) if isinstance(data, str | Path) else None
    return path is not None and (
        path.is_dir() or (path.is_file() and path.suffix.lower() in (".parquet", ".pq"))
    )


def parts_of(path: Path, options: TableOptions) -> list[Part]:
    """The files that hold rows, in order."""
    root, found = path.resolve(), {}
    with _reading(path):
        names = pyarrow.dataset.dataset(root, pyarrow.schema([])).files  # which opens none
    for name in names:
        with _reading(path / Path(name).relative_to(root)):
            file = pyarrow.parquet.ParquetFile(name)
            folders = Path(name).relative_to(root).parts[:-1]
            pairs = (unquote(folder).split("=", 1) for folder in folders if "=" in folder)
            keys = {key: None if value == _NO_KEY else value for key, value in pairs}
            rows = tuple(file.metadata.row_group(j).num_rows for j in range(file.num_row_groups))
            own = [one for one in file.schema_arrow.names if not one.startswith("__index_level_")]
            if sum(rows):
                found[name] = keys, rows, list(dict.fromkeys([*own, *keys]))
    if not found:
        raise InputError(Private(path), " has no data rows.")
    shared = _shared({name: columns for name, (_, _, columns) in found.items()}, options)
    return [Part(name, keys, shared, rows) for name, (keys, rows, _) in found.items()]


def _shared(columns: Mapping[str, list[str]], options: TableOptions) -> tuple[str, ...]:
    """A column that some file lacks may be left out only where --columns leaves it out."""
    shared = set.intersection(*map(set, columns.values()))
    for file, own in columns.items():
        for name in own:
            if name not in shared and options.may_use(name):
                other = next(other for other, its in columns.items() if name not in its)
                raise InputError(
                    "The files' columns differ: ",
                    Private(file),
                    " has ",
                    quoted(name),
                    ", and ",
                    Private(other),
                    " has not. Choose those that all have with --columns.",
                )
    return tuple(name for name in next(iter(columns.values())) if name in shared)


def read_part(part: Part, row_groups: Sequence[int] | None = None) -> pd.DataFrame:
    with _reading(Path(part.path)):
        file = pyarrow.parquet.ParquetFile(part.path)
        groups = range(len(part.group_rows)) if row_groups is None else row_groups
        frame = file.read_row_groups(groups).to_pandas()
    frame = frame.assign(**{key: value for key, value in part.keys.items() if key not in frame})
    return frame[[name for name in part.columns if name in frame.columns] or list(frame.columns)]


def read_parquet(path: Path, options: TableOptions) -> pd.DataFrame:
    frames = [read_part(part) for part in parts_of(path, options)]
    if len(frames) == 1:
        return frames[0]
    for name in frames[0].columns:
        if len({str(frame[name].dtype) for frame in frames}) > 1:
            # Beside text, whole numbers may be names, which a float would respell.
            has_text = any(frame[name].dtype.kind not in "biuf" for frame in frames)
            for frame in frames:  # or a float32 5.1 would become 5.0999999
                is_number = frame[name].dtype.kind in ("bf" if has_text else "biuf")
                frame[name] = (
                    as_numbers(frame[name]) if is_number else np.asarray(frame[name], object)
                )
    return pd.concat(frames)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, ValueError, OSError) as error:
        raise InputError(
            Private(path), " is not a Parquet file or a folder of them, or cannot be read."
        ) from error
