"""A table made ready for federated runs: what is sent, who holds it, and what is public."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from unmean.arrays import Floats, Ints, Mask
from unmean.data import Table
from unmean.data.grid import grid_steps, value_range
from unmean.errors import InputError
from unmean.federation.grouping import commonest, describe_groups, form_groups, in_words
from unmean.federation.settings import MAX_CLIENTS, Settings
from unmean.transcript import Header
from unmean.transcript.knowledge import with_knowledge

DEFAULT_CLIENTS = 3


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
    harmless: Mapping[int, float] = field(default_factory=dict)  # sensitive column: commonest value
    notices: tuple[str, ...] = ()


def prepare(table: Table, settings: Settings) -> Study:
    values = table.values
    _check_distinct(values, max(settings.k))
    lower, upper = value_range(values)
    actual = Header(table.features, lower, upper, grid_steps(values), len(values))
    moments = (values.mean(axis=0), values.std(axis=0)) if settings.standardize else None
    header, box = public_header(actual, settings, moments)
    study = Study(header, (), box, _harmless_values(table, settings, actual))
    study = prepare_part(study, table, settings, None)
    if not study.sites:
        raise InputError(
            f"No client has the {settings.defences.group_size} rows that a group needs."
        )
    return study


def public_header(
    actual: Header, settings: Settings, moments: tuple[Floats, Floats] | None
) -> tuple[Header, tuple[Floats, Floats]]:
    """What the observer is told, given the data's own range and grid; and the start's box."""
    assert actual.lower is not None and actual.upper is not None
    lower, upper, defences = actual.lower, actual.upper, settings.defences
    header = with_knowledge(actual, len(lower), settings.range, settings.step)
    _check_knowledge(actual, replace(header, lower=None) if defences.privacy else header)
    # Where the start is hidden or is made of group means, to name it would claim records.
    start = (
        None
        if defences.final_only or (defences.group_size and settings.init != "uniform")
        else settings.init
    )
    header = replace(
        header,
        start=start,
        dtype="float64",
        decimals=defences.decimals,
        defences=defences.spelled,
        n_records=None if defences.privacy else actual.n_records,
        source="unmean simulate",
    )
    if moments:
        header = replace(header, offset=moments[0], scale=np.where(lower == upper, 1, moments[1]))
    if header.lower is not None and header.upper is not None:
        lower = np.where(np.isnan(header.lower), lower, header.lower)
        upper = np.where(np.isnan(header.upper), upper, header.upper)
    elif defences.privacy:
        raise InputError("Differential privacy needs a range to clip to: give --range LOW..HIGH.")
    return header, (header.to_sent_units(lower), header.to_sent_units(upper))


def prepare_part(study: Study, table: Table, settings: Settings, taking_part: Mask | None) -> Study:
    """The study with its sites made from the chosen rows, or from all."""
    defences, header = settings.defences, study.header
    sent = header.to_sent_units(table.values)
    if defences.privacy:
        sent = np.clip(sent, *study.start_box)
    places = np.arange(len(sent))
    sites = []
    faults: Counter[str] = Counter()
    for name, held in deal(table, settings.clients).items():
        chosen = held if taking_part is None else places[held][taking_part[held]]
        site = Site(name, places[chosen], sent[chosen])
        if defences.group_size:
            sensitive = study.harmless if settings.sensitive else {}
            site, found = _grouped(site, defences.group_size, sensitive, header)
            faults += found
        if len(site.points):
            sites.append(site)
    if header.n_records is not None:
        header = replace(header, n_records=sum(len(site.members) for site in sites))
    return replace(study, header=header, sites=tuple(sites), notices=in_words(faults))


def _grouped(
    site: Site, size: int, harmless: Mapping[int, float], header: Header
) -> tuple[Site, Counter[str]]:
    row = np.zeros(site.points.shape[1])
    row[list(harmless)] = list(harmless.values())
    as_sent = {column: header.to_sent_units(row)[column] for column in harmless}
    groups = describe_groups(site.points, form_groups(site.points, size, as_sent), as_sent)
    return Site(site.name, site.members, groups.means, groups.weights, groups.labels), groups.faults


def _harmless_values(table: Table, settings: Settings, actual: Header) -> dict[int, float]:
    """The columns named as sensitive, or else the yes/no ones, each with its commonest value."""
    if not settings.sensitive:
        assert actual.lower is not None and actual.upper is not None
        binary = (actual.lower == 0) & (actual.upper == 1) & (actual.step == 1)
        columns = np.flatnonzero(binary).tolist() if table.image_shape is None else []
    else:
        columns = []
        listed = [settings.sensitive] if isinstance(settings.sensitive, str) else settings.sensitive
        for name in (part.strip() for entry in listed for part in str(entry).split(",")):
            found = [
                j
                for j, feature in enumerate(table.features)
                if name.casefold() in (feature.casefold(), feature.partition("=")[0].casefold())
            ]
            if not found:
                raise InputError(
                    f"--sensitive: '{name}' is not a feature; a text column needs --one-hot too."
                )
            columns += found
    return {column: commonest(table.values[:, column]) for column in columns}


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
    if known.step is not None and actual.step is not None and known.step is not actual.step:
        multiple = actual.step / known.step
        off = np.isfinite(known.step) & ~np.isclose(multiple, np.round(multiple), atol=0)
        off &= (actual.lower != 0) | (actual.upper != 0)
        if off.any():
            name = actual.features[off.argmax()]
            raise InputError(f"'{name}' has values that are not multiples of --step.")
