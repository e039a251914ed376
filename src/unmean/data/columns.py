"""Deciding which columns of a data frame are features, and telling the user."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unmean.arrays import Floats, Ints, Mask
from unmean.data import cells
from unmean.data.frames import flattened
from unmean.data.ids import all_differ, is_id_name, is_row_id, whole_numbers
from unmean.data.table import Table
from unmean.errors import InputError
from unmean.limits import MAX_MAGNITUDE
from unmean.notices import Notice, Private, quoted, quoted_names
from unmean.options import TableOptions, names_in
from unmean.text import label_key

MAX_CATEGORIES = 1000


@dataclass(frozen=True)
class _Column:
    numbers: Floats  # NaN where there is none
    missing: Mask
    text: pd.Series | None = None

    @property
    def stray(self) -> Mask:
        return np.isnan(self.numbers) & ~self.missing

    @property
    def is_numeric(self) -> bool:
        return bool((~np.isnan(self.numbers)).sum() >= max(self.stray.sum(), 1))


def select_features(
    frame: pd.DataFrame, lines: Ints | None, options: TableOptions, may_drop: bool = True
) -> Table:
    """`may_drop` is false where no row can be spared, so that no error suggests it."""
    if frame.empty:
        raise InputError("The table has no data rows.")
    frame, index = flattened(frame, names_in(options.columns))
    frame = frame.set_axis(distinct_names(frame.columns), axis=1)
    names = list(frame.columns)
    chosen = _find(names, options.columns, "--columns")
    encoded = _find(names, options.one_hot, "--one-hot")
    id_column = _find_one(names, options.id_column, "--id-column")
    client_column = _find_one(names, options.client_column, "--client-column")
    release_column = _find_one(names, options.release_column, "--release-column")
    roles = (client_column, release_column)
    offered = chosen or [name for name in names if name not in (id_column, *roles, *index)]
    columns = _read(frame, [name for name in offered if name not in encoded], options)

    words = [name for name, column in columns.items() if not column.is_numeric]
    named = {name.casefold() for name in options.named_features}
    unoffered = [name for name in names if name not in (*offered, *encoded, id_column, *roles)]
    further = _read(frame, [name for name in unoffered if name.casefold() in named], options)
    words += [name for name, column in further.items() if not column.is_numeric]
    implied = [name for name in words if name.casefold() in named]
    encoded, words = encoded + implied, [name for name in words if name not in implied]
    if chosen and words:
        raise InputError(
            "Column ", quoted(words[0]), " does not hold numbers; encode it with --one-hot."
        )
    numeric = {name: column for name, column in columns.items() if column.is_numeric}
    ids = [] if chosen else [name for name in numeric if is_row_id(name, numeric[name].numbers)]
    notices = _notices(words, ids, {} if chosen else numeric, len(numeric) + len(encoded))
    if len(ids) < len(numeric) + len(encoded):
        numeric = {name: column for name, column in numeric.items() if name not in ids}
        id_column = id_column or next(filter(is_id_name, ids + words), None)
    id_column = id_column or next((name for name in index if name not in (*chosen, *roles)), None)
    if implied:
        notices.append(
            Notice(
                "The study audited also clusters on ",
                quoted_names(implied),
                ", as 0/1 features, one a category. If yours does not, leave it out of --sensitive "
                "and --known-columns.",
            )
        )
    if not numeric and not encoded:
        raise InputError(
            "No column holds numbers (", quoted_names(words), "); encode text with --one-hot."
        )

    labels = {name: cells.as_text(frame[name]) for name in (*encoded, *roles) if name}
    for name in labels:
        labels[name], merged = _in_one_spelling(name, labels[name])
        notices += merged
    filled: list[Notice] = []
    if options.impute and may_drop:
        numeric, texts, filled = _imputed(
            numeric, {name: labels[name] for name in encoded}, options.impute
        )
        labels, notices = labels | texts, notices + filled
    blank = {
        name: _Column(np.zeros(len(frame)), (text == "").to_numpy(bool))
        for name, text in labels.items()
    }
    keep = _usable_rows(numeric | blank, lines, options.drop_missing if may_drop else None, roles)
    if not keep.all():
        notices.append(
            Notice(f"Dropped {(~keep).sum():,} row(s) with a missing or unreadable value.")
        )
    features = {name: column.numbers[keep] for name, column in numeric.items()}
    for name in encoded:
        features |= _one_hot(name, labels[name][keep])
    return Table(
        values=np.column_stack(list(features.values())),
        features=tuple(features),
        rows=None if keep.all() else np.flatnonzero(keep),
        lines=None if lines is None else lines[keep],
        ids=cells.as_names(frame[id_column]).to_numpy(object)[keep] if id_column else None,
        parties=labels[client_column].to_numpy(object)[keep] if client_column else None,
        releases=labels[release_column].to_numpy(object)[keep] if release_column else None,
        encoded=tuple(encoded),
        imputed=bool(filled),
        notices=tuple(notices),
    )


def distinct_names(headings: Iterable[object]) -> list[str]:
    names: dict[str, None] = {}
    for position, heading in enumerate(headings, 1):
        name = str(heading).strip() or f"unnamed {position}"
        while name in names:
            name += f" ({position})"
        names[name] = None
    return list(names)


def _find(names: list[str], wanted: str | Sequence[str] | None, flag: str) -> list[str]:
    """Columns by name, in any letter case; a string may list several, with commas between."""
    known = {name.casefold(): name for name in names} | {name: name for name in names}
    found = []
    for entry in (
        [wanted] if isinstance(wanted, str) else map(str, () if wanted is None else wanted)
    ):
        for part in [entry] if entry.casefold() in known else entry.split(","):
            name = known.get(part.strip()) or known.get(part.strip().casefold())
            stem = part.strip().casefold() + "["  # of a column of lists
            matches = [name] if name else [one for one in names if one.casefold().startswith(stem)]
            if not matches:
                raise InputError(
                    f"{flag}: no column ",
                    quoted(part),
                    ". The table has ",
                    quoted_names(names),
                    ".",
                )
            found += matches
    return list(dict.fromkeys(found))


def _find_one(names: list[str], wanted: str | None, flag: str) -> str | None:
    found = _find(names, None if wanted is None else str(wanted), flag)
    if len(found) > 1:
        raise InputError(f"{flag} takes one column, got ", quoted_names(found), ".")
    return found[0] if found else None


def _read(frame: pd.DataFrame, names: list[str], options: TableOptions) -> dict[str, _Column]:
    texts = {
        name: cells.as_text(frame[name]) for name in names if frame[name].dtype.kind not in "biuf"
    }
    marks = cells.decimal_marks(texts, options.decimal)
    columns = {}
    for name in names:
        if name in texts:
            numbers = cells.parse_numbers(texts[name], marks[name])
            columns[name] = _Column(numbers, cells.missing_cells(texts[name]), texts[name])
        else:
            numbers = cells.as_numbers(frame[name])
            columns[name] = _Column(numbers, np.isnan(numbers))
    return columns


def numbers_or_gaps(
    frame: pd.DataFrame, names: list[str], options: TableOptions
) -> dict[str, Floats]:
    """NaN for an empty cell. Any other that is no number is an error."""
    columns = _read(frame, names, options)
    never_missing = np.zeros(len(frame), dtype=bool)
    filled = {
        name: _Column(np.where(one.missing, 0, one.numbers), never_missing, one.text)
        for name, one in columns.items()
    }
    if filled:
        _usable_rows(filled, None, None)
    return {name: column.numbers for name, column in columns.items()}


def _notices(
    words: list[str], ids: list[str], used: dict[str, _Column], usable: int
) -> list[Notice]:
    notices = []
    if words:
        notices.append(
            Notice(
                "Left out text, date or empty columns: ",
                quoted_names(words, len(words)),
                ". To use one, add --one-hot NAME.",
            )
        )
    if len(ids) == usable:
        kept = Notice(
            "Used ", quoted_names(ids), " for want of another, though it looks like a row id."
        )
        return [*notices, kept]
    if ids:
        notices.append(
            Notice(
                "Left out as a row id: ", quoted_names(ids), ". To use it, name it in --columns."
            )
        )
    for name, column in used.items():
        whole = None if name in ids else whole_numbers(column.numbers)
        if whole is not None and all_differ(whole):
            notices.append(
                Notice(
                    "Used ",
                    quoted(name),
                    ", whose whole numbers all differ. If it is a row id, name it in --id-column.",
                )
            )
    return notices


def _usable_rows(
    columns: dict[str, _Column],
    lines: Ints | None,
    drop_missing: bool | None,
    never_filled: Container[str | None] = (),
) -> Mask:
    def place(mask: Mask, name: str) -> Notice:
        index = int(mask.argmax())
        line = "" if lines is None else f" (line {lines[index]})"
        return Notice(f"Row {index}{line}, column ", quoted(name), ": ")

    gaps = {name: column.missing | column.stray for name, column in columns.items()}
    keep = ~np.logical_or.reduce(list(gaps.values()))
    for name, column in columns.items():
        if (huge := np.abs(column.numbers) > MAX_MAGNITUDE).any():
            raise InputError(place(huge, name), "the value is infinite or beyond 1e100.")
    if not keep.any() and drop_missing:
        raise InputError("Every row has a missing value; choose fewer columns with --columns.")
    if keep.all() or drop_missing:
        return keep
    name = min((name for name in gaps if gaps[name].any()), key=lambda name: gaps[name].argmax())
    first, text = int(gaps[name].argmax()), columns[name].text
    fault = "the value is missing"
    if text is not None and columns[name].stray[first]:
        fault = Notice(
            quoted(text.iloc[first][:40]),
            " is not a number" + ", though most of the column is" * columns[name].is_numeric,
        )
    if drop_missing is None:
        raise InputError(place(gaps[name], name), fault, ".")
    if name in never_filled:
        advice = "" if lines is None else " (a merged cell fills only its first row)"
    else:
        advice = ", leave the column out with --columns"
        advice += ", fill gaps with --impute median" if columns[name].missing[first] else ""
    raise InputError(
        place(gaps[name], name),
        fault,
        f". Mend it{advice}, or drop such rows ({(~keep).sum():,} in all) with --drop-missing.",
    )


def _imputed(
    numeric: dict[str, _Column], texts: dict[str, pd.Series], how: str
) -> tuple[dict[str, _Column], dict[str, pd.Series], list[Notice]]:
    """Only gaps are filled; a cell that is unreadable still needs a look."""
    gaps = [column.missing for column in numeric.values()]
    gaps += [(text == "").to_numpy(bool) for text in texts.values()]
    if not np.any(gaps):
        return numeric, texts, []
    middle = getattr(np, f"nan{how}")
    numeric = {
        name: _Column(
            np.where(one.missing, middle(one.numbers), one.numbers),
            np.zeros_like(one.missing),
            one.text,
        )
        for name, one in numeric.items()
    }
    texts = {
        name: text.where(text != "", next(iter(text[text != ""].mode()), ""))
        for name, text in texts.items()
    }
    notice = Notice(
        f"Filled {np.sum(gaps):,} gap(s) in {np.any(gaps, axis=0).sum():,} row(s) with the whole "
        f"table's {how}, or its commonest category. Rows are recovered as filled."
    )
    return numeric, texts, [notice]


def _in_one_spelling(name: str, text: pd.Series) -> tuple[pd.Series, list[Notice]]:
    """A stray spelling would be a client or a category of its own, so it takes the commonest."""
    commonest: dict[str, str] = {}
    spellings = text.value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    respelled = {
        one: usual
        for one in spellings
        if (usual := commonest.setdefault(label_key(one), one)) != one
    }
    if not respelled:
        return text, []
    pairs = ", ".join(f"'{one}' as '{usual}'" for one, usual in list(respelled.items())[:12])
    notice = Notice("In column ", quoted(name), ", read ", Private(pairs), ".")
    return text.replace(respelled), [notice]


def _one_hot(name: str, text: pd.Series) -> dict[str, Floats]:
    codes, categories = pd.factorize(text, sort=True)
    if len(categories) > MAX_CATEGORIES:
        raise InputError(
            "--one-hot: ",
            quoted(name),
            f" has {len(categories):,} values; the limit is {MAX_CATEGORIES:,}.",
        )
    return {f"{name}={value}": (codes == code) * 1.0 for code, value in enumerate(categories)}
