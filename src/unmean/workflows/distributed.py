"""A Parquet data set that stays on a Dask cluster's workers. Sums, counts, trajectories and row
numbers travel. Rows do not."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from unmean import clock
from unmean.arrays import Floats, Ints
from unmean.errors import InputError
from unmean.federation import partitions
from unmean.federation.preparing import DEFAULT_CLIENTS, public_study
from unmean.federation.simulation import Federation, Simulation
from unmean.findings import Finding
from unmean.notices import Private
from unmean.observers import Observer
from unmean.options import AuditOptions
from unmean.protocols import Exposure, Protocol, Reply, protocol_named
from unmean.protocols.assignment import History
from unmean.protocols.base import NOTHING, Traces
from unmean.protocols.trajectories import SMALL_GROUP, determined_marks
from unmean.scoring import partitioned
from unmean.scoring.matching import claim
from unmean.scoring.truth import Truth
from unmean.study import Site, Study
from unmean.text import label_key
from unmean.transcript import Detail, Message

OnEach = Callable[..., list[Any]]  # runs a function on every partition
_RESIDENT_SHARE = 0.2  # of the workers' memory, that the table may keep


def needs_whole_table(options: AuditOptions, observers: Sequence[Observer]) -> bool:
    return (
        any((options.defence, options.sensitive, options.one_hot, options.drop_missing))
        or any((options.known_columns, options.release_column, options.impute))
        or options.starts_from_records
        or protocol_named(options.protocol).changes_rows
        or not protocol_named(options.protocol).additive
        or any(one.needs is Detail.LABELS or one.holds_rows for one in observers)
    )


def _memory_limit(dask_worker: Any) -> int | None:
    return dask_worker.memory_manager.memory_limit


class PartitionedTruth(Truth):
    def __init__(self, cluster: Any, path: Path, options: AuditOptions) -> None:
        self._cluster = cluster
        self._pieces = pieces = partitions.partitions_of(path, options)
        chosen = cluster.submit(
            partitions.on_reading, pieces[0], options, partitions.chosen_columns, pure=False
        )
        self.features, self.notices = chosen.result()
        self._options = fixed = replace(options, columns=self.features)
        rows = sum(piece.part.group_rows[group] for piece in pieces for group in piece.row_groups)
        limits = cluster.run(_memory_limit).values()
        # What does not fit is read again each time, as spilling would leave rows on the disks.
        fits = not all(limits) or 8 * rows * len(self.features) < _RESIDENT_SHARE * sum(limits)
        self._tables = [
            cluster.submit(partitions.read, one, fixed, pure=False) for one in pieces if fits
        ]
        summaries = self._on_each(partitions.summary)
        self._actual, moments = partitions.joint_header(summaries, self.features)
        self._variances = moments[1] ** 2
        self.n_records = sum(part.size for part in summaries)
        named = sorted({name for part in summaries for name in part.parties})
        if len(set(map(label_key, named))) < len(named):
            raise InputError(
                "A client is spelt in two ways, among: ", Private(", ".join(named[:50])), "."
            )
        if named and options.clients is not None:
            raise InputError("Give --clients or --client-column, not both.")
        clients = len(named) or options.clients or DEFAULT_CLIENTS
        if max(*options.k, clients) > self.n_records:
            raise InputError(f"k and --clients cannot exceed the {self.n_records} rows.")
        self.parties = named or [f"client-{turn + 1}" for turn in range(clients)]
        study = public_study(self._actual, options, moments if options.standardize else None)
        self.federation = Federation.of(study, protocol_named(options.protocol), (), self._connect)

    @property
    def variances(self) -> Floats:
        return self._variances

    def _on_each(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        submit = partial(self._cluster.submit, pure=False)
        futures = [submit(task, table, *arguments) for table in self._tables] or [
            submit(partitions.on_reading, piece, self._options, task, *arguments)
            for piece in self._pieces
        ]
        return self._cluster.gather(futures)

    def _connect(self, study: Study, protocol: Protocol, k: int) -> "_RemoteClients":
        return _RemoteClients(self._on_each, self.parties, study, protocol)

    def traces(self, simulation: Simulation) -> Traces:
        used = [
            [m.centroids for m in run.messages[:-1] if m.party is None and m.centroids is not None]
            for run in simulation.runs
        ]
        return _RemoteTraces(self._on_each, self.parties, self.federation.study, used)

    def score(self, findings: Sequence[Finding], holders: Mapping[str, Ints]) -> list[Finding]:
        replies = self._on_each(partitioned.matches, self._actual, findings) if findings else []
        found = [
            sorted(match for reply in replies for match in reply[index])
            for index in range(len(findings))
        ]
        rows = claim(findings, [[match.row for match in matches] for matches in found])
        scored = []
        for finding, matches, row in zip(findings, found, rows, strict=True):
            match = next((match for match in matches if match.row == row), None)
            scored.append(replace(finding, **match._asdict()) if match else finding)
        return scored


@dataclass(frozen=True, eq=False)
class _RemoteClients:
    on_each: OnEach
    parties: list[str]
    study: Study
    protocol: Protocol
    histories: Mapping[str, History] = field(default_factory=dict)

    def answers(self, state: Message) -> dict[str, Reply]:
        parts = self.on_each(
            partitions.answers, self.study.header, len(self.parties), self.protocol, state
        )
        return {
            party: self.protocol.combine(state, [part[party] for part in parts if party in part])
            for party in self.parties
        }


class _RemoteTraces:
    sites: Sequence[Site] = ()
    states: Sequence[Sequence[Message]] = ()

    def __init__(
        self, on_each: OnEach, parties: list[str], study: Study, used: list[list[Floats]]
    ) -> None:
        self._on_each, self._parties, self._study, self._used = on_each, parties, study, used
        self._exposures = cache(self._both_exposures)

    def determined(self, observer: Observer) -> Exposure:
        return self._exposures(observer.last)[observer.by_party]

    def subtractable(self, observer: Observer) -> Exposure:
        raise NotImplementedError("Protocols that sample need the whole table.")

    def _both_exposures(self, last: int | None) -> dict[bool, Exposure]:
        """Jointly and party by party at once, since replaying the runs is the work."""
        if clock.is_late():
            return dict.fromkeys((False, True), replace(NOTHING, complete=False))
        replay = partitioned.Replay(self._study.header, len(self._parties), self._used, last)
        replies = self._on_each(partitioned.distinct_paths, replay)

        def solve(parties: Sequence[str]) -> tuple[Ints, bool]:
            parts = [reply[party] for reply in replies for party in parties if party in reply]
            return determined_marks([marks for marks, _ in parts], [labels for _, labels in parts])

        found = {None: solve(self._parties)} | {party: solve([party]) for party in self._parties}
        solved = {party: marks for party, (marks, _) in found.items()}
        members: dict[tuple[str | None, int], dict[int, int]] = {}
        for reply in self._on_each(partitioned.members, replay, solved):
            for key, digests in reply.items():
                members.setdefault(key, {}).update(digests)
        return {
            by_party: _exposure(
                [rows for (party, _), rows in members.items() if (party is not None) == by_party],
                all(
                    whole for party, (_, whole) in found.items() if (party is not None) == by_party
                ),
            )
            for by_party in (False, True)
        }


def _exposure(determined: list[dict[int, int]], complete: bool) -> Exposure:
    """From each determined trajectory's rows, with a digest of each row's values."""
    rows, groups = [], []
    for digests in determined:
        if len(set(digests.values())) == 1:
            rows += list(digests)
        elif len(digests) <= SMALL_GROUP:
            groups.append(np.array(list(digests)))
    return Exposure(np.sort(np.array(rows, dtype=int)), tuple(groups), complete)
