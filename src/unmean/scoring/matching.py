"""Which row of the data, if any, a finding is."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from unmean.arrays import Floats, Ints
from unmean.data import Table
from unmean.data.grid import value_range
from unmean.findings import MATCH_SHARE, Finding

_SAMPLE = 300
_CONSTANT_ROUNDOFF = 1e-6  # relative; enough for a float32 transcript


class Matcher:
    def __init__(self, table: Table) -> None:
        self.table = table
        values = table.values
        lower, upper = value_range(values)
        self.span = np.where(upper > lower, upper - lower, np.inf)
        roundoff = _CONSTANT_ROUNDOFF * np.maximum(np.abs(upper), 1)
        self._tolerance = np.where(upper > lower, MATCH_SHARE * (upper - lower), roundoff)
        # Rows are looked up by the one feature that tells most of them apart.
        sample = np.sort(values[:: 1 + len(values) // _SAMPLE], axis=0)
        self._key = int((np.diff(sample, axis=0) > self._tolerance).sum(axis=0).argmax())
        keys = np.ascontiguousarray(values[:, self._key])
        self._order = np.argsort(keys)
        self._keys = keys[self._order]

    def matches(self, value: Floats) -> Ints:
        """The rows that agree in every feature, closest first."""
        reach = self._tolerance[self._key]
        first = np.searchsorted(self._keys, value[self._key] - reach, "left")
        last = np.searchsorted(self._keys, value[self._key] + reach, "right")
        rows = self._order[first:last]
        errors = (np.abs(self.table.values[rows] - value) / self._tolerance).max(axis=1)
        rows, errors = rows[errors <= 1], errors[errors <= 1]
        return rows[np.lexsort((rows, errors))]

    def score(
        self, findings: Sequence[Finding], holders: dict[str, Ints]
    ) -> tuple[list[Finding], list[int | None]]:
        """Each finding with its row, and the rows' places in the table. A row answers for one
        finding only, unless both are guesses; among equal rows, the party's own come first."""
        table, claimed = self.table, set()
        scored: list[Finding] = list(findings)
        places: list[int | None] = [None] * len(findings)
        for index in sorted(
            range(len(findings)),
            key=lambda i: (findings[i].grade == "guess", findings[i].party is None),
        ):
            finding = findings[index]
            rows = self.matches(finding.values)
            if len(rows) > 1 and finding.party in holders:
                rows = rows[np.argsort(~np.isin(rows, holders[str(finding.party)]), kind="stable")]
            free = (int(row) for row in rows if row not in claimed)
            place = next(free, int(rows[0]) if len(rows) and finding.grade == "guess" else None)
            if place is None:
                continue
            claimed.add(place)
            original = table.values[place]
            places[index] = place
            scored[index] = replace(
                finding,
                row=table.row(place),
                line=table.line(place),
                id=None if table.ids is None else str(table.ids[place]),
                original=original,
                error=float((np.abs(finding.values - original) / self.span).max()),
            )
        return scored, places

    @cached_property
    def chance(self) -> float:
        """How often a non-member would match: the share of rows that match another row."""
        sample = self.table.values[:: 1 + len(self.table.values) // _SAMPLE]
        return float(np.mean([len(self.matches(row)) > 1 for row in sample]))
