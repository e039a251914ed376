"""What `audit` and `attack` return."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from unmean.files import PathLike, write_text
from unmean.findings import Finding, GroupSum, Term
from unmean.report.exhibits import Backdrop, Exhibit
from unmean.report.text import without_quotes
from unmean.scoring.nearness import NearCopies
from unmean.scoring.rates import Rate


@dataclass(frozen=True)
class Repeats:
    """One observer's results over all the seeds of an audit."""

    leaking: Rate  # repeats in which a row was recovered
    exposing: Rate  # repeats whose ceiling is above zero
    mean_recovered: float
    mean_seeds: float  # of those, the rows that a start gave away
    mean_ceiling: float
    mean_tar: float
    mean_tar_offered: float
    wrong: int  # findings above `guess` that match no row, in all repeats
    row_rates: Mapping[int, Rate] = field(repr=False)  # rows never recovered are left out


@dataclass(frozen=True)
class ViewResult:
    """What one observer gets from one transcript."""

    view: str
    records: tuple[Finding, ...] = field(repr=False)  # of every grade, the best first
    groups: tuple[GroupSum, ...] = field(default=(), repr=False)
    fits: bool = True
    complete: bool = True
    notes: tuple[str, ...] = ()
    scored: bool = False  # whether the data was at hand; all below needs it
    exposed_rows: tuple[int, ...] | None = field(default=None, repr=False)
    exposed_groups: int | None = None
    tar: int | None = None  # rows among TAR's guesses
    tar_offered: int | None = None
    near_copies: NearCopies | None = None  # measured under noise, rounding or grouping
    shared_values: int | None = None  # rows whose rare sensitive value is determined
    seed: int | None = None
    repeats: Repeats | None = None
    exhibit: Exhibit | None = field(default=None, repr=False, compare=False)  # for the report

    @property
    def recovered(self) -> tuple[Finding, ...]:
        """The `proven` and `likely` findings, less any that the data refutes."""
        return tuple(
            finding
            for finding in self.records
            if finding.grade != "guess" and (finding.row is not None or not self.scored)
        )

    @property
    def guesses(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.records if finding.grade == "guess")

    @property
    def wrong(self) -> int:
        return len(self.records) - len(self.guesses) - len(self.recovered)

    @property
    def ceiling(self) -> int | None:
        """How many rows the true assignments determine."""
        return None if self.exposed_rows is None else len(self.exposed_rows)


@dataclass(frozen=True)
class Outlook:
    """The ceiling if the same study also restarted, or tried several k."""

    view: str
    with_restarts: int
    with_sweep: int
    sweep: str


@dataclass(frozen=True, repr=False)
class Result:
    views: tuple[ViewResult, ...]
    features: tuple[str, ...]
    n_records: int | None = None
    chance_match: float | None = None  # how often a non-member would match a row
    outlook: Outlook | None = None
    assumptions: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    is_redacted: bool = False
    backdrop: Backdrop = field(default_factory=Backdrop, compare=False)  # for the report

    @property
    def leaks(self) -> bool:
        """Whether any observer recovered a record, in any repeat."""
        return any(view.recovered for view in self.views)

    @property
    def verdict(self) -> str:
        from unmean.report.verdict import verdict

        return " ".join(verdict(self))

    def view(self, name: str) -> ViewResult:
        return {view.view: view for view in self.views}[name]

    def redacted(self) -> "Result":
        """A copy with row numbers and counts only: no values, ids, party names, ranges or sums."""
        parties = sorted(
            {f.party for view in self.views for f in view.records if f.party}
            | {g.party for view in self.views for g in view.groups if g.party}
        )
        alias: dict[str | None, str] = {
            name: f"party {number}" for number, name in enumerate(parties, 1)
        }
        nothing = np.empty(0)

        def terms(item: Finding | GroupSum) -> tuple[Term, ...]:
            return tuple(term._replace(party=alias.get(term.party)) for term in item.terms)

        views = tuple(
            replace(
                view,
                exhibit=None,
                records=tuple(
                    Finding(
                        nothing,
                        f.grade,
                        f.method,
                        f.kind,
                        alias.get(f.party),
                        terms(f),
                        f.reason,
                        row=f.row,
                        line=f.line,
                    )
                    for f in view.records
                ),
                groups=tuple(
                    GroupSum(g.size, nothing, g.grade, alias.get(g.party), terms(g))
                    for g in view.groups
                ),
            )
            for view in self.views
        )
        settings = {
            key: value for key, value in self.settings.items() if key not in ("range", "step")
        }
        return replace(
            self,
            views=views,
            features=(),
            notices=tuple(map(without_quotes, self.notices)),
            backdrop=Backdrop(elaborate=self.backdrop.elaborate),
            settings=settings,
            is_redacted=True,
        )

    def to_dict(self) -> dict[str, Any]:
        """The findings format, version 1 (docs/formats.md)."""
        from unmean.report.export import findings_document

        return findings_document(self)

    def save_json(self, path: PathLike) -> None:
        from unmean.report.export import as_json

        write_text(path, as_json(self.to_dict()))

    def save_csv(self, path: PathLike) -> None:
        from unmean.report.export import findings_csv

        write_text(path, findings_csv(self))

    def save_report(self, path: PathLike) -> None:
        """One self-contained HTML page. It runs further attacks, to show growth and defences."""
        from unmean.report.document import result_page

        write_text(path, result_page(self))

    def _repr_html_(self) -> str:
        from unmean.report.document import in_frame, result_page

        return in_frame(result_page(self, elaborate=False))

    def __repr__(self) -> str:
        from unmean.report.terminal import as_text, describe

        return as_text(describe(self))
