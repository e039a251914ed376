"""Where tables come from: bundled data sets, files, arrays and data frames."""

import os
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from unmean.data.grid import as_float64
from unmean.data.table import Table
from unmean.errors import InputError
from unmean.limits import MAX_MAGNITUDE
from unmean.notices import Notice, Private, quoted
from unmean.options import TableOptions

Data = Any  # a path, a data set's name, an array, or a pandas data frame
BUNDLED = ("iris", "wine", "digits", "breast-cancer", "olivetti")
_OLIVETTI_GREY_LEVELS = 242


def load_table(data: Data, options: TableOptions | None = None) -> Table:
    options = options or TableOptions()
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        name = str(data).lower().replace("_", "-")
        if name in BUNDLED and not Path(data).is_file():
            return _bundled(name, options)
        return _from_file(Path(data), options)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        return _from_frame(pandas.DataFrame(data), None, (), options)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError("The data's rows differ in length.") from error
    return _from_array(array, None, options)


def _from_file(path: Path, options: TableOptions) -> Table:
    if not path.exists():
        raise InputError(
            "No such file: ", Private(path), f". The bundled data sets are {', '.join(BUNDLED)}."
        )
    if path.suffix.lower() in (".npy", ".npz"):
        return _from_numpy_file(path, options)
    from unmean.data.sheets import read_sheet  # pandas is slow to import

    sheet = read_sheet(path, options)
    return _from_frame(sheet.frame, sheet.lines, sheet.notices, options)


def _from_frame(
    frame: Any, lines: Any, notices: tuple[Notice, ...], options: TableOptions
) -> Table:
    from unmean.data.columns import select_features  # pandas is slow to import

    try:
        table = select_features(frame, lines, options)
    except InputError as error:  # how the file was read may be the cause
        how = (part for notice in notices for part in (" ", notice))
        raise InputError(error.notice, *how) from error
    return replace(table, notices=notices + table.notices)


def _from_numpy_file(path: Path, options: TableOptions) -> Table:
    array, notices = read_array(path)
    table = _from_array(array, None, options)
    return replace(table, notices=notices + table.notices)


def read_array(path: Path) -> tuple[Any, tuple[Notice, ...]]:
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            arrays = {"": loaded}
        else:
            with loaded:
                arrays = {name: np.asarray(loaded[name]) for name in loaded.files}
    except OSError as error:
        raise InputError(
            "Cannot read ", Private(path), f": {error.strerror or type(error).__name__}."
        ) from error
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(
            Private(path),
            " is not a NumPy file of plain numbers (pickled objects are never loaded).",
        ) from error
    tables = [name for name, array in arrays.items() if array.ndim > 1] or list(arrays)
    if len(tables) != 1:
        raise InputError(
            Private(path),
            " must hold one table, found: ",
            Private(", ".join(tables) or "none"),
            ".",
        )
    which = Notice("Read the array ", quoted(tables[0]), ".")
    return arrays[tables[0]], (which,) if len(arrays) > 1 else ()


def _from_array(array: Any, names: tuple[str, ...] | None, options: TableOptions) -> Table:
    if array.ndim == 0 or array.size == 0:
        raise InputError("The data has no rows, or no columns.")
    if array.dtype.names:
        import pandas as pd

        return _from_frame(pd.DataFrame(array), None, (), options)
    image_shape = array.shape[1:] if array.ndim > 2 else None
    flat = array.reshape(len(array), -1)
    names = names or tuple(f"x{j + 1}" for j in range(flat.shape[1]))
    roles = (options.id_column, options.client_column, options.release_column)
    chosen = any((options.columns, options.one_hot, *roles))
    if not chosen and flat.dtype.kind in "biuf":
        values = as_float64(flat)
        if values.min() >= -MAX_MAGNITUDE and values.max() <= MAX_MAGNITUDE:  # false for NaN
            return Table(values, names, image_shape=image_shape)
    import pandas as pd

    table = _from_frame(pd.DataFrame(flat, columns=names), None, (), options)
    return replace(table, image_shape=image_shape if table.features == names else None)


def _bundled(name: str, options: TableOptions) -> Table:
    from sklearn import datasets

    if name == "olivetti":
        try:
            images = datasets.fetch_olivetti_faces().images
        except OSError as error:
            raise InputError(
                "scikit-learn could not download the Olivetti faces; give them as an NPZ file."
            ) from error
        return _from_array(np.round(images * _OLIVETTI_GREY_LEVELS), None, options)
    bunch = getattr(datasets, "load_" + name.replace("-", "_"))()
    array = bunch.images if name == "digits" else bunch.data
    return _from_array(array, tuple(map(str, bunch.feature_names)), options)
