"""What `audit` and `attack` find."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from unmean.findings import Finding, GroupSum, Inference
from unmean.findings.model import NoiseCheck
from unmean.observers import Observer
from unmean.results.exhibits import Backdrop, Exhibit
from unmean.results.settings import Settings
from unmean.scoring.nearness import NearCopies
from unmean.scoring.rates import Rate
from unmean.scoring.secrets import Secrets


@dataclass(frozen=True, kw_only=True)
class Repeats:
    """One observer's results over all the seeds of an audit."""

    leaking: Rate  # repeats in which a row or a secret leaked
    exactly: int  # those of them in which one did so exactly
    exposing: Rate  # repeats whose ceiling is above zero
    mean_recovered: float
    mean_seeds: float  # of those, the rows that a start gave away
    mean_approximate: float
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
    timed_out: bool = field(default=False, kw_only=True)
    ceiling_is_whole: bool = field(default=True, kw_only=True)  # otherwise it is "at least"
    inferences: tuple[Inference, ...] = field(default=(), kw_only=True, repr=False)  # every grade
    secrets: Secrets | None = field(default=None, kw_only=True)  # if it knows some people
    noise: NoiseCheck | None = field(default=None, kw_only=True)  # under `--expect`
    noisy_for: str = field(default="", kw_only=True)  # a guarantee that holds in the simulation
    observer: Observer = field(kw_only=True, repr=False, compare=False)

    @property
    def recovered(self) -> tuple[Finding, ...]:
        """The exact `proven` and `likely` findings, less any that the data refutes."""
        return tuple(finding for finding in self._upheld if finding.exact)

    @property
    def approximate(self) -> tuple[Finding, ...]:
        """The other ones: a row lies within the `error_bound` of each."""
        return tuple(finding for finding in self._upheld if not finding.exact)

    @property
    def leaked(self) -> tuple[Finding, ...]:
        """The exact ones, and the approximate ones whose bounds few others would fit."""
        return tuple(finding for finding in self._upheld if finding.is_leak)

    @property
    def _upheld(self) -> list[Finding]:
        claims = (finding for finding in self.records if finding.grade != "guess")
        return [finding for finding in claims if finding.row is not None or not self.scored]

    @property
    def leaks(self) -> bool:
        return bool(self.leaked or self.inferred)

    @property
    def inferred(self) -> tuple[Inference, ...]:
        """The `proven` and `likely` inferences, less any that the data refutes."""
        return tuple(inference for inference in self.inferences if inference.is_leak)

    @property
    def telling_clusters(self) -> list[GroupSum]:
        """Those whose members all have one rare value."""
        return [group for group in self.groups if group.rare_features and group.grade != "guess"]

    @property
    def gives_a_rare_value(self) -> bool:
        """Whether the attack read one, or the sums determine one."""
        return bool(self.telling_clusters or self.shared_values)

    @property
    def described(self) -> int:
        """The members of those, in the round with the most: other rounds may hold the same."""
        members = Counter[object]()
        for group in self.telling_clusters:
            members[group.terms and (group.terms[0].run, group.terms[0].round)] += group.size
        return max(members.values(), default=0)

    @property
    def offers_rows(self) -> bool:
        """Whether some guess is a row, or may be one for all that is known."""
        return any(not self.scored or guess.row is not None for guess in self.guesses)

    @property
    def mean_counts(self) -> tuple[float, float]:
        """Rows that leak exactly and approximately, in a repeat."""
        if self.repeats:
            return self.repeats.mean_recovered, self.repeats.mean_approximate
        return len(self.recovered), len(self.leaked) - len(self.recovered)

    @property
    def mean_ceiling(self) -> float:
        return self.repeats.mean_ceiling if self.repeats else self.ceiling or 0

    @property
    def rows_at_risk(self) -> float:
        """Recovered or determined; over several repeats, the mean."""
        if self.repeats and self.repeats.leaking.trials > 1:
            return max(sum(self.mean_counts), self.mean_ceiling)
        return len({finding.row for finding in self.leaked} | set(self.exposed_rows or ()))

    @property
    def guesses(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.records if finding.grade == "guess")

    @property
    def wrong(self) -> int:
        return len(self.records) - len(self.guesses) - len(self._upheld)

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


@dataclass(frozen=True)
class Dominance:
    """One unscaled feature that decides the clusters."""

    index: int
    share: float  # of the variance


@dataclass(frozen=True, repr=False)
class ResultValues:
    views: tuple[ViewResult, ...]
    features: tuple[str, ...]
    n_records: int | None = None
    chance_match: float | None = None  # how often a non-member would match a row
    outlook: Outlook | None = None
    assumptions: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    settings: Settings = field(default_factory=dict)
    is_redacted: bool = False
    backdrop: Backdrop = field(default_factory=Backdrop, compare=False)  # for the report
    dominant_rows: tuple[int, ...] = field(default=(), kw_only=True)  # extreme within their groups
    dominant_feature: Dominance | None = field(default=None, kw_only=True)

    @property
    def leaks(self) -> bool:
        """Whether any observer recovered a record or inferred a secret, in any repeat."""
        return any(view.leaks for view in self.views)

    def view(self, name: str) -> ViewResult:
        return {view.view: view for view in self.views}[name]
