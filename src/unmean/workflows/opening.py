"""From the data and the options to a federation, here or on a cluster's workers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from unmean.data import Data, Table, load_table
from unmean.defences import parse_defences
from unmean.federation.preparing import prepare
from unmean.federation.simulation import Federation
from unmean.notices import Notice
from unmean.observers import Observer
from unmean.options import AuditOptions, DefendOptions, SimulateOptions, StudyOptions
from unmean.protocols import Protocol, protocol_named
from unmean.scoring.truth import LocalTruth, Truth
from unmean.tasks import Workers, one_blas_thread
from unmean.transcript import Header
from unmean.workflows.repeating import repeats_for
from unmean.workflows.trial import Outcome, Trial

_SMALL_REPEATS = 20


@dataclass(frozen=True, eq=False)
class Setting:
    federation: Federation
    truth: Truth
    n_clients: int
    seeds: range
    repeat: Callable[[Trial, range], Iterator[Outcome | None]]


def study_table(data: Data, options: SimulateOptions | DefendOptions) -> Table:
    table, protocol = load_table(data, options), protocol_named(options.protocol)
    return (
        as_clustered(table, protocol, prepare(table, options).header)
        if protocol.changes_rows
        else table
    )


def as_clustered(table: Table, protocol: Protocol, header: Header) -> Table:
    values = header.to_user_units(protocol.rows(header.to_sent_units(table.values)))
    scaling = (
        None if header.offset is None or header.scale is None else (header.offset, header.scale)
    )
    return replace(table, values=values, scaling=scaling)


def federation_of(table: Table, options: StudyOptions, diverse: bool = True) -> Federation:
    """Unless `diverse`, groups ignore the sensitive columns. Observers still look for them."""
    protocol, defences = protocol_named(options.protocol), parse_defences(options.defence)
    return Federation.of(replace(prepare(table, options), diverse=diverse), protocol, defences)


@contextmanager
def opened(
    data: Data, options: AuditOptions, observers: Sequence[Observer], workers: Workers
) -> Iterator[Setting]:
    notices = []
    with one_blas_thread():
        if options.scheduler is not None:
            from unmean.data.parquet import is_parquet  # PyArrow is slow to import
            from unmean.workflows.distributed import PartitionedTruth, needs_whole_table

            if is_parquet(data) and not needs_whole_table(options, observers):
                with workers.cluster() as cluster:
                    spread = PartitionedTruth(cluster, Path(data), options)
                    yield Setting(
                        spread.federation,
                        spread,
                        len(spread.parties),
                        range(options.seed, options.seed + (options.repeats or 1)),
                        lambda trial, seeds: workers.counted(
                            "Auditing", map(partial(trial.in_time, seeds[0]), seeds), len(seeds)
                        ),
                    )
                return
            if is_parquet(data):
                notices.append(Notice("These options need the whole table, so it was loaded here."))
        table = study_table(data, options)
        table = replace(table, notices=(*notices, *table.notices))
        federation = federation_of(table, options)
        repeats = repeats_for(federation, table, options.repeats, _SMALL_REPEATS)
        yield Setting(
            federation,
            LocalTruth(table),
            len(federation.study.sites),
            range(options.seed, options.seed + repeats),
            lambda trial, seeds: workers.map("Auditing", partial(trial.in_time, seeds[0]), seeds),
        )
