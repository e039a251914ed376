"""The `--known` table: people, under headings that are some of a transcript's features."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from unmean.arrays import Floats
from unmean.data import cells
from unmean.data.columns import distinct_names, numbers_or_gaps
from unmean.data.frames import flattened
from unmean.data.sheets import read_sheet
from unmean.data.sources import Data, load_table
from unmean.errors import InputError
from unmean.notices import Notice, Private, quoted, quoted_names
from unmean.options import AttackOptions, TableOptions
from unmean.text import label_key
from unmean.transcript import Header
from unmean.transcript.knowledge import People

_TELLING = 5  # values
_OUTSIDE = (
    " lie outside the transcript's range. If that is a slip, those people may have taken part "
    "whatever is said here."
)


def read_people(
    header: Header, features: tuple[str, ...], options: AttackOptions
) -> tuple[People, tuple[Notice, ...]]:
    """An empty cell is one more secret."""
    try:
        people, notices = _people(_frame(options.known, features, options), features, options)
        doubts = _against(header, people.values, features)
    except InputError as error:
        raise InputError("--known: ", error.notice) from error
    return people, notices + doubts


def _against(header: Header, values: Floats, features: tuple[str, ...]) -> tuple[Notice, ...]:
    """In other units, a member would pass for someone who took no part."""
    lower, upper = (np.nan if one is None else one for one in (header.lower, header.upper))
    given = (~np.isnan(values)).sum(axis=0)
    outside = ((values < lower) | (values > upper)).sum(axis=0)
    if (wrong := (2 * outside > given) & (given >= _TELLING)).any():
        raise InputError(
            "most values of ",
            quoted(features[wrong.argmax()]),
            " lie outside the transcript's range. Check their units, or leave that column out.",
        )
    names = np.array(features)[outside > 0].tolist()
    return (Notice("--known: values of ", quoted_names(names), _OUTSIDE),) if names else ()


def _frame(known: Data, features: tuple[str, ...], options: AttackOptions) -> pd.DataFrame:
    if isinstance(known, pd.DataFrame | pd.Series | dict):
        return pd.DataFrame(known)
    if isinstance(known, str | os.PathLike) and Path(known).suffix.lower() not in (".npy", ".npz"):
        return read_sheet(Path(known), TableOptions(decimal=options.decimal)).frame
    is_table = isinstance(known, np.ndarray) and known.ndim == 2  # whose gaps are secrets
    values = np.asanyarray(known) if is_table else load_table(known).values
    if values.shape[1] != len(features):
        raise InputError(f"an array has no headings, so it needs all {len(features)} features.")
    return pd.DataFrame(values, columns=features)


def _people(
    frame: pd.DataFrame, features: tuple[str, ...], options: AttackOptions
) -> tuple[People, tuple[Notice, ...]]:
    if frame.empty:
        raise InputError("the table has no people in it.")
    frame, _ = flattened(frame, features)
    frame = frame.set_axis(distinct_names(frame.columns), axis=1)
    headings = {name.casefold(): name for name in frame.columns} | {
        name: name for name in frame.columns
    }
    own = {
        j: name
        for j, one in enumerate(features)
        if (name := headings.get(one) or headings.get(one.casefold()))
    }
    encoded: dict[str, list[int]] = {}
    for column, feature in enumerate(features):
        if column not in own and (name := headings.get(feature.partition("=")[0].casefold())):
            encoded.setdefault(name, []).append(column)
    if not own and not encoded:
        raise InputError(
            "none of its headings (",
            quoted_names(list(frame.columns)),
            ") is a feature of the transcript (",
            quoted_names(features),
            ").",
        )
    values = np.full((len(frame), len(features)), np.nan)
    numbers = numbers_or_gaps(frame, list(own.values()), options)
    for column, name in own.items():
        values[:, column] = numbers[name]
    for name, columns in encoded.items():
        values[:, columns] = _one_hot(name, frame[name], [features[j] for j in columns])
    if np.isnan(values).all():
        raise InputError("its features hold no values.")
    party = headings.get((options.client_column or "").casefold()) or headings.get("party")
    parties = None if party is None else cells.as_text(frame[party]).to_numpy(object)
    unused = [name for name in frame.columns if name not in (*own.values(), *encoded, party)]
    notice = Notice(
        "--known: left out ", quoted_names(unused), ", as neither a feature nor `party`."
    )
    people = People(
        values=values,
        numbers=np.arange(len(values)),
        parties=parties,
        everyone=options.known_is_everyone,
    )
    return people, (notice,) if unused else ()


def _one_hot(name: str, column: pd.Series, features: list[str]) -> Floats:
    text, categories = cells.as_text(column), [one.partition("=")[2] for one in features]
    keys = text.map(label_key)
    member = np.column_stack([keys == label_key(one) for one in categories])
    other = member.sum(axis=1) == 0
    if (stray := other & ~cells.missing_cells(text)).any():
        raise InputError(
            f"row {stray.argmax()}, column ",
            quoted(name),
            ": ",
            quoted(text.iloc[stray.argmax()][:40]),
            " is none of the transcript's categories (",
            Private(", ".join(categories[:12])),
            ").",
        )
    return np.where(other[:, None], np.nan, member.astype(float))
