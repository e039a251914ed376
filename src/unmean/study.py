"""A table made ready for federated runs: what is sent, who holds it, and what is public."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from unmean.arrays import Floats, Ints
from unmean.notices import Notice
from unmean.options import StudyOptions
from unmean.transcript import Header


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
    options: StudyOptions
    header: Header
    sites: tuple[Site, ...]  # none where the rows stay on a cluster's workers
    box: tuple[Floats, Floats]  # the stated range, or else the data's, in sent units
    harmless: Mapping[int, float] = field(default_factory=dict)  # sensitive column: commonest value
    sensitive: tuple[int, ...] = ()  # those of them that the user named
    diverse: bool = True  # no group may share a rare value of those
    notices: tuple[Notice, ...] = ()
    from_data: bool = False  # the header's range or grid is the data's own, not a stated one
    imputed: bool = False  # gaps were filled from the other rows
    clipped: bool = False  # rows were moved into the box
    dominant_rows: tuple[int, ...] = ()  # places of rows that show through their group's mean
    releases: tuple[str, ...] = ()  # in order
    joins: Ints | None = None  # for each row of the table, the first release that it is in

    @property
    def mixed(self) -> tuple[int, ...]:
        """The columns that groups must keep mixed."""
        return self.sensitive if self.diverse else ()

    @property
    def n_runs(self) -> int:
        return len(self.options.k) * self.options.restarts * max(1, len(self.releases))

    @property
    def sizes(self) -> dict[str, int]:
        return {site.name: len(site.members) for site in self.sites}

    def in_releases(self, releases: tuple[str, ...], joins: Ints) -> "Study":
        header = replace(self.header, n_records=None)
        return replace(self, header=header, releases=releases, joins=joins)
