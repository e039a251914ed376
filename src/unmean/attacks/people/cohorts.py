"""Who took part, where the runs of a transcript are not all over the same rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unmean.attacks.equations.system import System
from unmean.attacks.equations.tallies import Series, Tally
from unmean.attacks.people.known_rows import Membership
from unmean.attacks.solving import Context
from unmean.findings import Finding
from unmean.findings.model import weakest
from unmean.transcript.model import RunId


class Cohort(NamedTuple):
    systems: dict[str | None, System]
    records: tuple[Finding, ...]
    shown: dict[int, Finding]  # the known people's rows among them

    def only(self, series: Series, systems: dict[str | None, System]) -> "Cohort":
        """A row that is read from other runs too may have left, or not have joined yet."""
        runs = {tally.run for some in series.values() for tally in some}

        def is_own(row: Finding) -> bool:
            return bool(row.terms) and all(term.run in runs for term in row.terms)

        shown = {person: row for person, row in self.shown.items() if is_own(row)}
        return Cohort(systems, tuple(filter(is_own, self.records)), shown)


def cohorts_of(releases: Sequence[Series], context: Context) -> Iterator[Series]:
    """Each release, split further where its runs have other totals."""
    for series in releases:
        marks: dict[RunId, list[tuple[str | None, int]]] = {
            tally.run: [] for some in series.values() for tally in some
        }
        for party, tallies in series.items() if len(marks) > 1 else ():
            for run, place in _systems_by_run(tallies, context).items():
                marks[run].append((party, place))
        for mark in dict.fromkeys(map(tuple, marks.values())):
            parts = {
                party: [tally for tally in some if tuple(marks[tally.run]) == mark]
                for party, some in series.items()
            }
            yield {party: some for party, some in parts.items() if some}


def _systems_by_run(tallies: list[Tally], context: Context) -> dict[RunId, int]:
    systems = sorted(context.systems(tallies)[0], key=lambda system: system.size)
    return {tally.run: place for place, one in enumerate(systems) for tally in one.tallies}


def in_any(
    shown: dict[int, Membership], cohorts: Sequence[dict[int, Membership]]
) -> dict[int, Membership]:
    """To take part in one is to take part; to be absent is to be absent from all."""
    decided = dict(shown)
    for person in sorted(set().union(*cohorts) - set(shown)):
        told = [cohort[person] for cohort in cohorts if person in cohort]
        if present := [one for one in told if one.took_part]:
            decided[person] = present[0]
        elif len(told) == len(cohorts):
            grade = weakest(*(one.grade for one in told))
            decided[person] = next(one for one in told if one.grade == grade)
    return decided
