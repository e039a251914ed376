"""A Parquet data set as partitions, and what a worker computes on one. No row leaves a worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow

from unmean.arrays import Floats, Ints
from unmean.data import Table, load_table
from unmean.data.grid import grid_steps, value_range
from unmean.data.parquet import Part, parts_of, read_part
from unmean.errors import InputError
from unmean.federation.preparing import deal
from unmean.notices import Notice, Private
from unmean.options import TableOptions
from unmean.protocols import Protocol, Reply
from unmean.study import Site
from unmean.transcript import Header, Message

_PARTITION_CELLS = 4_000_000


@dataclass(frozen=True)
class Partition:
    part: Part
    row_groups: tuple[int, ...]
    first_row: int


@dataclass(frozen=True, eq=False)
class Summary:
    size: int
    lower: Floats
    upper: Floats
    steps: Floats
    mean: Floats
    variance: Floats
    parties: tuple[str, ...]


def partitions_of(path: Path, options: TableOptions) -> list[Partition]:
    """In the order in which a local read would give the rows."""
    partitions, first = [], 0
    for part in parts_of(path, options):
        groups: list[int] = []
        rows = 0
        for group, size in enumerate(part.group_rows):
            groups, rows = [*groups, group], rows + size
            is_last = group == len(part.group_rows) - 1
            if rows * len(part.columns) >= _PARTITION_CELLS or (rows and is_last):
                partitions.append(Partition(part, tuple(groups), first))
                groups, first, rows = [], first + rows, 0
    return partitions


def on_reading(
    partition: Partition, options: TableOptions, task: Callable[..., Any], *arguments: Any
) -> Any:
    return task(read(partition, options), *arguments)


def read(partition: Partition, options: TableOptions) -> Table:
    try:
        table = load_table(read_part(partition.part, partition.row_groups), options)
    except (InputError, OSError) as error:
        cause = error.notice if isinstance(error, InputError) else Private(error)
        raise InputError(
            Private(partition.part.path), f", counting from row {partition.first_row}: ", cause
        ) from error
    # Dask counts what Arrow keeps for reuse, and a worker that it pauses for that never resumes.
    pyarrow.default_memory_pool().release_unused()
    return replace(table, rows=partition.first_row + np.arange(len(table.values)))


def chosen_columns(table: Table) -> tuple[tuple[str, ...], tuple[Notice, ...]]:
    return table.features, table.notices


def summary(table: Table) -> Summary:
    values = table.values
    parties = () if table.parties is None else tuple(np.unique(table.parties.astype(str)).tolist())
    steps = np.where(values.any(axis=0), grid_steps(values), 0)  # zeros lie on every grid
    return Summary(
        len(values), *value_range(values), steps, values.mean(axis=0), values.var(axis=0), parties
    )


def joint_header(
    parts: Sequence[Summary], features: tuple[str, ...]
) -> tuple[Header, tuple[Floats, Floats]]:
    """The whole data set's range and grid, and its mean and deviation."""
    sizes = [part.size for part in parts]
    steps = np.array([part.steps for part in parts])
    step = np.where(np.isnan(steps).any(axis=0), np.nan, grid_steps(np.nan_to_num(steps)))
    mean = np.average([part.mean for part in parts], 0, sizes)
    variance = np.average([part.variance + (part.mean - mean) ** 2 for part in parts], 0, sizes)
    lower, upper = (
        np.min([part.lower for part in parts], 0),
        np.max([part.upper for part in parts], 0),
    )
    return Header(features, lower, upper, step, sum(sizes)), (mean, np.sqrt(variance))


def sites_of(table: Table, header: Header, clients: int) -> list[Site]:
    """The partition's rows by client; `members` are places in the partition."""
    sent, places = header.to_sent_units(table.values), np.arange(len(table.values))
    holdings: dict[str, slice | Ints] = {
        f"client-{turn + 1}": slice((turn - table.row(0)) % clients, None, clients)
        for turn in range(clients)
    }
    holdings = holdings if table.parties is None else deal(table, None)
    return [
        Site(name, places[held], sent[held]) for name, held in holdings.items() if len(places[held])
    ]


def answers(
    table: Table, header: Header, clients: int, protocol: Protocol, state: Message
) -> dict[str, Reply]:
    """Each client's answer for its rows here. It keeps no state, so it can run again anywhere
    when a worker is lost."""
    assert state.centroids is not None
    replies = {}
    for site in sites_of(table, header, clients):
        client = protocol.client(site, len(state.centroids))
        reply = client.answer(state)
        replies[site.name] = replace(reply, assignment=crc32(client.history.labels().tobytes()))
    return replies
