"""A table made ready for federated runs: what is sent, who holds it, and what is public."""

from dataclasses import dataclass, replace

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.data import Table
from unmean.data.grid import grid_steps, value_range
from unmean.errors import InputError
from unmean.federation.settings import MAX_CLIENTS, Settings
from unmean.transcript import Header
from unmean.transcript.knowledge import with_knowledge

_DEFAULT_CLIENTS = 3


@dataclass(frozen=True, eq=False)
class Site:
    """One client's holdings."""

    name: str
    members: Ints  # its rows' places in the table
    points: Floats  # what it clusters, in sent units
    weights: Floats | None = None  # of the points, where they stand for groups
    groups: Ints | None = None  # for each member, the point that stands for it


@dataclass(frozen=True, eq=False)
class Study:
    header: Header
    sites: tuple[Site, ...]
    start_box: tuple[Floats, Floats]  # where a uniform start is drawn, in sent units


def prepare(table: Table, settings: Settings) -> Study:
    values = table.values
    _check_distinct(values, max(settings.k))
    lower, upper = value_range(values)
    header = Header(table.features, lower, upper, grid_steps(values), len(values))
    known = with_knowledge(header, values.shape[1], settings.range, settings.step)
    _check_knowledge(header, known)
    header = replace(known, start=settings.init, dtype="float64", source="unmean simulate")
    if settings.standardize:
        spread = np.where(lower == upper, 1, values.std(axis=0))
        header = replace(header, offset=values.mean(axis=0), scale=spread)
    if header.lower is not None and header.upper is not None:
        lower, upper = np.fmin(lower, header.lower), np.fmax(upper, header.upper)
    sent = header.to_sent_units(values)
    places = np.arange(len(values))
    sites = tuple(
        Site(name, places[held], sent[held]) for name, held in deal(table, settings.clients).items()
    )
    return Study(header, sites, (header.to_sent_units(lower), header.to_sent_units(upper)))


def deal(table: Table, clients: int | None) -> dict[str, slice | Ints]:
    """Who holds which rows: by the client column, or else dealt in turn like cards."""
    if table.parties is None:
        count = clients or min(_DEFAULT_CLIENTS, len(table.values))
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


def _check_distinct(values: Floats, k: int) -> None:
    for rows in (values[: 2 * k], values):
        distinct = len({(row + 0.0).tobytes() for row in rows})
        if distinct >= k:
            return
    raise InputError(f"k is {k}, but the data has only {distinct} distinct row(s).")


def _check_knowledge(actual: Header, known: Header) -> None:
    """An observer who is told a falsehood would miss records, and the audit would look clean."""
    assert actual.features and actual.lower is not None and actual.upper is not None
    if known.lower is not None and known.upper is not None:
        outside = (actual.lower < known.lower) | (actual.upper > known.upper)
        if outside.any():
            name = actual.features[outside.argmax()]
            raise InputError(f"'{name}' has values outside --range.")
    if known.step is not None and known.step is not actual.step:
        multiple = actual.step / known.step
        off = np.isfinite(known.step) & ~np.isclose(multiple, np.round(multiple), atol=0)
        off &= (actual.lower != 0) | (actual.upper != 0)
        if off.any():
            name = actual.features[off.argmax()]
            raise InputError(f"'{name}' has values that are not multiples of --step.")
