"""From a table and the options to a study, before any defence."""

import re
from dataclasses import replace

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.data import Table
from unmean.data.grid import grid_steps, value_range
from unmean.data.releases import ordered_releases
from unmean.defences import parse_defences
from unmean.errors import InputError
from unmean.grouping.microaggregation import commonest
from unmean.limits import MAX_CLIENTS
from unmean.notices import quoted, quoted_names
from unmean.options import Names, StudyOptions, names_in
from unmean.study import Site, Study
from unmean.transcript import Header
from unmean.transcript.knowledge import public_scale, with_range_and_grid

DEFAULT_CLIENTS = 3


def prepare(table: Table, options: StudyOptions) -> Study:
    values = table.values
    _check_distinct(values, max(options.k))
    actual = Header(table.features, *value_range(values), grid_steps(values), len(values))
    moments = (values.mean(axis=0), values.std(axis=0)) if options.standardize else None
    study = public_study(actual, options, moments, table.scaling)
    sent, places = study.header.to_sent_units(values), np.arange(len(values))
    holdings = deal(table, options.clients)
    sites = tuple(Site(name, places[held], sent[held]) for name, held in holdings.items())
    named = features_named(table.features, options.sensitive, "--sensitive")
    watched = (*named, *_yes_no_columns(table, actual))
    harmless = {column: commonest(values[:, column]) for column in watched}
    study = replace(study, sites=sites, harmless=harmless, sensitive=named, imputed=table.imputed)
    if table.releases is None:
        return study
    releases, joins = ordered_releases(table.releases)
    _check_distinct(values[joins == 0], max(options.k), "the first release")
    return study.in_releases(releases, joins)


def public_study(
    actual: Header,
    options: StudyOptions,
    moments: tuple[Floats, Floats] | None,
    scaling: tuple[Floats, Floats] | None = None,
) -> Study:
    """What the observer is told, given the data's own range, grid, mean and deviation."""
    assert actual.lower is not None and actual.upper is not None
    lower, upper, defences = actual.lower, actual.upper, parse_defences(options.defence)
    header = with_range_and_grid(actual, len(lower), options)
    clipped = any(defence.clips for defence in defences)
    _check_knowledge(actual, replace(header, lower=None) if clipped else header)
    header = replace(
        header,
        start=options.init,
        dtype=options.wire,
        defences=tuple(map(str, defences)),
        source="unmean simulate",
    )
    if moments:
        header = replace(header, offset=moments[0], scale=np.where(lower == upper, 1, moments[1]))
    if header.lower is not None and header.upper is not None:
        lower = np.where(np.isnan(header.lower), lower, header.lower)
        upper = np.where(np.isnan(header.upper), upper, header.upper)
    if options.scale is not None:
        if moments:
            raise InputError("Give --standardize or --scale, not both.")
        scale = public_scale(options.scale, lower, upper)
        header = replace(header, offset=(lower + upper) / 2, scale=scale)
    if scaling:
        header = replace(header, offset=scaling[0], scale=scaling[1])
    box = header.to_sent_units(lower), header.to_sent_units(upper)
    return Study(options, header, (), box, from_data=options.range is None or options.step is None)


def features_named(features: tuple[str, ...], names: Names, flag: str) -> tuple[int, ...]:
    """A text column's name stands for all the features that were made of it."""
    columns = []
    for name in names_in(names):
        found = [
            column
            for column, feature in enumerate(features)
            if name.casefold() in (feature.casefold(), re.split(r"[=\[]", feature)[0].casefold())
        ]
        if not found:
            raise InputError(
                f"{flag}: ",
                quoted(name),
                " is not a feature of the study, which has ",
                quoted_names(features),
                ".",
            )
        columns += found
    return tuple(dict.fromkeys(columns))


def _yes_no_columns(table: Table, actual: Header) -> list[int]:
    binary = (actual.lower == 0) & (actual.upper == 1) & (actual.step == 1)
    return np.flatnonzero(binary).tolist() if table.image_shape is None else []


def deal(table: Table, clients: int | None) -> dict[str, slice | Ints]:
    """Who holds which rows: by the client column, or else dealt in turn like cards."""
    if table.parties is None:
        count = clients or min(DEFAULT_CLIENTS, len(table.values))
        if count > len(table.values):
            raise InputError(f"--clients is {count}, but there are {len(table.values)} rows.")
        return {f"client-{turn + 1}": slice(turn, None, count) for turn in range(count)}
    if clients is not None:
        raise InputError("Give --clients or --client-column, not both.")
    names, codes = np.unique(table.parties.astype(str), return_inverse=True)
    if len(names) > MAX_CLIENTS:
        raise InputError(f"--client-column names {len(names):,} clients; the limit is 10,000.")
    held = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(map(str, names), held, strict=True))


def _check_distinct(values: Floats, k: int, what: str = "the data") -> None:
    for rows in (values[: 2 * k], values):
        distinct = len({(row + 0.0).tobytes() for row in rows})
        if distinct >= k:
            return
    raise InputError(f"k is {k}, but {what} has only {distinct} distinct row(s).")


def _check_knowledge(actual: Header, known: Header) -> None:
    """An observer who is told a falsehood would miss records, and the audit would look clean."""
    assert actual.features and actual.lower is not None and actual.upper is not None
    if known.lower is not None and known.upper is not None:
        outside = (actual.lower < known.lower) | (actual.upper > known.upper)
        if outside.any():
            name = actual.features[outside.argmax()]
            raise InputError(quoted(name), " has values outside --range.")
    if known.step is not None and actual.step is not None and known.step is not actual.step:
        multiple = actual.step / known.step
        off = np.isfinite(known.step) & ~np.isclose(multiple, np.round(multiple), atol=0)
        off &= (actual.lower != 0) | (actual.upper != 0)
        if off.any():
            name = actual.features[off.argmax()]
            raise InputError(quoted(name), " has values that are not multiples of --step.")
