"""An audit's repeats on a Parquet data set that stays on a Dask cluster's workers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.attacks import recover
from unmean.data import Table, TableOptions
from unmean.errors import InputError
from unmean.federation import partitions
from unmean.federation.client import Client
from unmean.federation.lloyd import (
    Run,
    Simulation,
    Tallied,
    added_up,
    iterate,
    plain_means,
    run_plan,
)
from unmean.federation.settings import Settings
from unmean.federation.starts import first_centroids
from unmean.federation.study import DEFAULT_CLIENTS, Study, public_header
from unmean.federation.views import restrict
from unmean.findings import Finding
from unmean.scoring.ceiling import SMALL_GROUP, determined_marks, trajectories
from unmean.scoring.matching import Matcher, claim
from unmean.tasks import one_blas_thread
from unmean.transcript import Header
from unmean.workflows.observing import unscored, with_exhibit
from unmean.workflows.trial import Outcome

_MATCHES_KEPT = 16  # of one finding in one partition; enough for its copies

Paths = dict[str, tuple[Ints, list[Ints]]]  # by client: distinct trajectories' marks and labels


def needs_whole_table(settings: Settings, options: TableOptions, view: str | None) -> bool:
    whole = (
        settings.defence,
        settings.sensitive,
        options.get("one_hot"),
        options.get("drop_missing"),
    )
    return any(whole) or settings.init != "uniform" or view == "labels"


class PartitionedTrial:
    """Sums, counts, trajectories and row numbers travel. Rows do not."""

    def __init__(
        self, cluster: Any, path: Path, settings: Settings, options: TableOptions,
        views: tuple[str, ...], last: int | None, method: str, time_limit: float,
    ) -> None:  # fmt: skip
        self._cluster, self._settings = cluster, settings
        self._views, self._last, self._method, self._time_limit = views, last, method, time_limit
        pieces = partitions.partitions_of(path)
        first = cluster.submit(partitions.read, pieces[0], options, pure=False)
        self.features, self.notices = cluster.submit(partitions.chosen_columns, first).result()
        fixed: TableOptions = {**options, "columns": self.features}
        self._tables = [
            cluster.submit(partitions.read, piece, fixed, pure=False) for piece in pieces
        ]
        summaries = self._on_each(partitions.summary)
        self._actual, moments = partitions.joint_header(summaries, self.features)
        self.n_records = sum(part.size for part in summaries)
        named = sorted({name for part in summaries for name in part.parties})
        if named and settings.clients is not None:
            raise InputError("Give --clients or --client-column, not both.")
        self._clients = len(named) or settings.clients or DEFAULT_CLIENTS
        if max(*settings.k, self._clients) > self.n_records:
            raise InputError(f"k and --clients cannot exceed the {self.n_records} rows.")
        self.parties = named or [f"client-{turn + 1}" for turn in range(self._clients)]
        header, box = public_header(
            self._actual, settings, moments if settings.standardize else None
        )
        self.study = Study(header, (), box)

    def _on_each(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self._cluster.gather(
            [self._cluster.submit(task, table, *arguments, pure=False) for table in self._tables]
        )

    def __call__(self, seed: int) -> Outcome:
        runs = tuple(
            self._run(name, first_centroids(self.study, "uniform", k, rng))
            for name, k, rng in run_plan(replace(self._settings, seed=seed))
        )
        everything = Simulation(self.study, runs, self._settings.defences).transcript()
        exposed = self._exposed(runs)
        observed = []
        for view in self._views:
            seen = restrict(everything, view, self._last)
            with one_blas_thread():
                result = unscored(view, seen, recover(seen, self._method, self._time_limit))
                baseline = recover(seen, "tar").records
            rows, groups = exposed[view == "clients"]
            hit = {finding.row for finding in self._scored(baseline)} - {None}
            result = replace(
                result, records=self._scored(result.records), scored=True, exposed_rows=rows,
                exposed_groups=groups, tar=len(hit), tar_offered=len(baseline), seed=seed,
            )  # fmt: skip
            observed.append(with_exhibit(result, seen))
        return Outcome(observed, None, any(run.emptied for run in runs))

    def _run(self, name: str, start: Floats) -> Run:
        checksums: list[list[int]] = [[]]

        def exchange(
            number: int, centroids: Floats
        ) -> tuple[dict[str, Tallied], Tallied, Floats, bool]:
            replies = self._on_each(partitions.step, self.study.header, self._clients, centroids)
            checksums.append([checksum for _, checksum in replies])
            sent = {
                party: added_up([reply[party] for reply, _ in replies if party in reply])
                for party in self.parties
            }
            total = added_up(list(sent.values()))
            return sent, total, plain_means(centroids, *total), checksums[-1] != checksums[-2]

        return iterate(name, start, self._settings.max_rounds, exchange)

    def _exposed(self, runs: Sequence[Run]) -> dict[bool, tuple[tuple[int, ...], int]]:
        """Exposed rows and the number of small groups: jointly (False), and client by client."""
        used = [
            [m.centroids for m in run.messages if m.party is None and m.counts is not None]
            for run in runs
        ]
        replay = (self.study.header, self._clients, used, self._last)
        replies: list[Paths] = self._on_each(_distinct_paths, *replay)

        def solve(parties: Sequence[str]) -> Ints:
            parts = [reply[party] for reply in replies for party in parties if party in reply]
            return determined_marks([marks for marks, _ in parts], [labels for _, labels in parts])

        joint = solve(self.parties)
        solved = {
            False: dict.fromkeys(self.parties, joint),
            True: {party: solve([party]) for party in self.parties},
        }
        members: dict[tuple[bool, str, int], list[tuple[int, int]]] = {}
        for reply in self._on_each(_members, *replay, solved):
            for key, rows in reply.items():
                members.setdefault(key, []).extend(rows)
        exposed = {}
        for by_client in (False, True):
            groups = [rows for key, rows in members.items() if key[0] == by_client]
            alike = [len({digest for _, digest in rows}) == 1 for rows in groups]
            exposed[by_client] = (
                tuple(
                    sorted(
                        row
                        for rows, same in zip(groups, alike, strict=True)
                        if same
                        for row, _ in rows
                    )
                ),
                sum(
                    not same and len(rows) <= SMALL_GROUP
                    for rows, same in zip(groups, alike, strict=True)
                ),
            )
        return exposed

    def _scored(self, findings: Sequence[Finding]) -> tuple[Finding, ...]:
        values = np.array([finding.values for finding in findings])
        replies = self._on_each(_matches, self._actual, values) if findings else []
        found = [
            sorted(match for reply in replies for match in reply[index])
            for index in range(len(findings))
        ]
        rows = claim(findings, [[row for _, row, _ in matches] for matches in found])
        scored = list(findings)
        for index, row in enumerate(rows):
            for error, _, name in (match for match in found[index] if match[1] == row):
                scored[index] = replace(findings[index], row=row, id=name, error=error)
        return tuple(scored)


def _replayed(
    table: Table, header: Header, clients: int, used: list[list[Floats]], last: int | None
) -> list[Any]:
    replayed = []
    for site in partitions.sites_of(table, header, clients):
        histories = []
        for run in used:
            client = Client(site.points, None, len(run[0]))
            for centroids in run:
                client.step(centroids)
            histories.append(client.history)
        replayed.append(trajectories(site, histories, last))
    return replayed


def _distinct_paths(table: Table, *replay: Any) -> Paths:
    return {part.site.name: (part.marks, part.labels) for part in _replayed(table, *replay)}


def _members(
    table: Table, header: Header, clients: int, used: list[list[Floats]], last: int | None,
    solved: dict[bool, dict[str, Ints]],
) -> dict[tuple[bool, str, int], list[tuple[int, int]]]:  # fmt: skip
    """Row numbers and checksums of the determined trajectories' members. Of many different rows
    a few are enough to show that they are neither one record nor a small group."""
    members: dict[tuple[bool, str, int], list[tuple[int, int]]] = {}
    for part in _replayed(table, header, clients, used, last):
        for by_client, marks in solved.items():
            for mark in np.intersect1d(marks[part.site.name], part.marks):
                places = part.site.members[part.point_marks == mark]
                different = (table.values[places] != table.values[places[0]]).any(axis=1)
                if different.any():
                    places = np.union1d(places[: SMALL_GROUP + 1], places[different][:1])
                rows = [
                    (table.row(place), hash(tuple(table.values[place].tolist())))
                    for place in places
                ]
                members.setdefault((by_client, part.site.name * by_client, int(mark)), []).extend(
                    rows
                )
    return members


def _matches(
    table: Table, whole: Header, values: Floats
) -> list[list[tuple[float, int, str | None]]]:
    assert whole.lower is not None and whole.upper is not None
    matcher = Matcher(table, (whole.lower, whole.upper))
    return [
        [
            (
                matcher.error(value, place),
                table.row(place),
                None if table.ids is None else str(table.ids[place]),
            )
            for place in matcher.matches(value)[:_MATCHES_KEPT]
        ]
        for value in values
    ]
