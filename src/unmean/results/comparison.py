"""What `defend` finds: the defences side by side, and which to take."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from unmean.defences import Guarantee
from unmean.observers import Observer
from unmean.results.settings import Settings
from unmean.results.subject import Subject
from unmean.scoring.effect import Effect
from unmean.scoring.nearness import NearCopies
from unmean.scoring.rates import Rate
from unmean.text import about, listed

AFFORDABLE = 0.10  # rise in k-means cost
_LEAST_AGREEMENT = 0.5  # unless undefended runs agree as little with each other
_CLOSE = 0.9  # of the agreement between undefended runs
_CHEAP = 0.03
_FEW_ROWS = 0.005  # that a guarantee may still leave exposed, as identical rows in one group are
NO_ADVICE = "no recommendation"


class Fault(NamedTuple):
    """Why a defence is not recommended."""

    text: str
    plainly: str


class Reached(NamedTuple):
    """What one observer gets from one run of a study."""

    name: str
    who: str
    rows: float  # recovered or determined
    people: float  # of whom it learns a secret
    plainly: str = ""  # `who`, for a reader who knows no k-means
    is_whole: bool = True  # otherwise it may get more

    @property
    def is_stopped(self) -> bool:
        return self.is_whole and not (self.rows or self.people)

    @property
    def people_to_name(self) -> float:
        """Secrets are worth naming only where they are of more people than the rows are."""
        return self.people if self.people > self.rows else 0


@dataclass(frozen=True, kw_only=True)
class DefenceResult:
    """One defence over the repeats. Counts are means a repeat."""

    defence: str
    observer: Observer = field(repr=False)
    recovered: float
    approximate: float
    ceiling: float
    leaking: Rate
    group_means: float  # of small groups, that the sums determine
    near_copies: NearCopies | None
    shared_values: float | None  # None if no column is sensitive
    dominant_rows: int  # extreme rows that show through their group's mean
    cost_rise: float
    agreement: float  # adjusted Rand index with a good undefended clustering
    promise: Guarantee
    is_rung: bool  # the strongest setting of its kind that keeps the clusters
    rescaled: bool  # it scales the features otherwise than the study does
    timed_out: bool
    inferred: float  # known people of whom it learns a secret
    against: tuple[Reached, ...] = field(repr=False)  # every observer
    plainly: tuple[str, str] = field(repr=False)  # its name and meaning, in everyday words
    is_noisy: bool = field(repr=False)
    code: tuple[str, ...] = field(repr=False)  # the lines that apply it

    @property
    def view(self) -> str:
        return self.observer.name

    @property
    def unstopped(self) -> tuple[str, ...]:
        return tuple(one.name for one in self.against if not one.is_stopped)

    @property
    def guarantee(self) -> str:
        return str(self.promise)

    @property
    def copies_leak(self) -> bool:
        return self.near_copies is not None and self.near_copies.above_control

    @property
    def exposed(self) -> float:
        return max(self.recovered, self.ceiling)


@dataclass(frozen=True, repr=False)
class ComparisonValues:
    defences: tuple[DefenceResult, ...]  # the first is no defence
    n_records: int
    assumptions: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    settings: Settings = field(default_factory=dict)
    is_redacted: bool = False
    usual_agreement: float = field(default=1.0, kw_only=True)  # of one undefended run
    on_ladders: tuple[str, ...] = field(default=(), kw_only=True)  # such as the smallest epsilon
    effect: Effect | None = field(default=None, kw_only=True)  # of the featured defence
    subject: Subject | None = field(default=None, kw_only=True)

    @property
    def has_recommendation(self) -> bool:
        return any(not self.faults(one) for one in self.defences)

    @property
    def recommended(self) -> DefenceResult:
        """Of those without a fault: one that stops every observer, then no shared value, then no
        near copy, then the smallest affordable epsilon, then the fewest near copies if that is
        cheap, or else the cheapest. If all have
        one, the undefended row, named "no recommendation"."""

        def drawbacks(one: DefenceResult) -> tuple[float, ...]:
            copies = one.near_copies.members if one.near_copies and one.copies_leak else 0
            cheap_copies = copies if one.cost_rise <= _CHEAP else float("inf")
            leaks = bool(one.unstopped), one.shared_values or 0, one.copies_leak
            return *leaks, not one.is_rung, cheap_copies, one.cost_rise

        nothing = replace(self.defences[0], defence=NO_ADVICE, code=())
        sound = (one for one in self.defences if not self.faults(one))
        return min(sound, key=drawbacks, default=nothing)

    @property
    def featured(self) -> DefenceResult | None:
        """The recommended one, or else the nearest that claims a guarantee."""
        if self.has_recommendation:
            return self.recommended
        return min(
            (one for one in self.defences if one.promise.claim),
            key=lambda one: (not one.promise.holds, len(self.faults(one)), one.cost_rise),
            default=None,
        )

    @property
    def verdict(self) -> str:
        return " ".join([self._advice(), *self.on_ladders])

    def _advice(self) -> str:
        base, best = self.defences[0], self.recommended
        if not self.has_recommendation:
            return f"No defence tried here is good enough. {self._why_not()}"
        least = "at least " if base.timed_out else ""
        spec, _, diverse = best.defence.partition(", ")
        how = f" (--defence {spec} with --sensitive)" if diverse else ""
        return (
            f"Use {best.defence}{how}. Rows recovered by {base.observer.who} go from {least}"
            f"{about(base.recovered)} to {about(best.recovered)} of {self.n_records:,}; the "
            f"k-means "
            f"cost changes by {best.cost_rise:+.1%}, and agreement with the undefended clustering "
            f"is {best.agreement:.2f} (an undefended run's is {self.usual_agreement:.2f}). "
            f"{self._changes()}Guarantee: {best.guarantee}. "
            f"Still leaks: {'; '.join(_remaining(best))}. {_unstopped(best)}"
        )

    @property
    def code(self) -> str:
        """The lines that apply the recommended defence."""
        return "\n".join(self.recommended.code)

    def _changes(self) -> str:
        if (effect := self.effect) is None:
            return ""
        return (
            f"From the study's own starts, {effect.moved:.0%} of rows change cluster, and "
            f"{effect.moved_by_seed:.0%} between two undefended seeds"
            f"{': it needs more restarts' if self.needs_restarts else ''}. "
        )

    @property
    def needs_restarts(self) -> bool:
        """Whether the featured defence keeps the clusters only at its best of many starts."""
        one, effect = self.featured, self.effect
        is_close = one and not one.is_noisy and one.agreement >= _CLOSE * self.usual_agreement
        return bool(is_close and effect and effect.is_marked)

    def faults(self, one: DefenceResult) -> list[Fault]:
        rescaled = "; it scales by the range, as --scale range would" if one.rescaled else ""
        few = _FEW_ROWS * self.n_records
        faults = {
            Fault("gives no guarantee", "promises nothing"): not one.promise.claim,
            Fault(
                f"is void as run: {'; '.join(one.promise.voided_by)}",
                "keeps its promise only if the study is set up otherwise, as the appendix says",
            ): bool(one.promise.voided_by),
            Fault(
                "was not attacked to the end (raise --time-limit or --deadline)",
                "could not be tested to the end in the time allowed",
            ): one.timed_out,
            Fault(
                f"leaves {about(one.exposed)} row(s) exposed",
                f"leaves the records of {about(one.exposed)} people open",
            ): one.exposed >= few,
            Fault(
                f"gives away a secret of {about(one.inferred)} known people",
                f"gives away a private fact of {about(one.inferred)} people",
            ): one.inferred >= few,
            Fault(
                f"raises the k-means cost by {one.cost_rise:.0%}, past the {AFFORDABLE:.0%} "
                "that counts as keeping the clusters",
                f"makes the clusters {one.cost_rise:.0%} looser, where {AFFORDABLE:.0%} is the "
                "most that we accept",
            ): one.cost_rise > AFFORDABLE,
            Fault(
                f"gives other clusters (agreement {one.agreement:.2f}{rescaled})",
                "leads to other clusters than the study would find",
            ): one.agreement < min(_LEAST_AGREEMENT, self.usual_agreement),
        }
        return [fault for fault, applies in faults.items() if applies]

    def _why_not(self) -> str:
        base, reason = self.defences[0], "None of them gives a guarantee."
        if nearest := self.featured:
            faults = ", and ".join(fault.text for fault in self.faults(nearest))
            reason = f"The nearest, {nearest.defence}, {faults}."
            reason += f" {_unstopped(nearest)}" if nearest.unstopped else ""
        return (
            f"{reason} Without one, the sums give {base.observer.who} {about(base.exposed)} of "
            f"{self.n_records:,} rows a run."
        )


def _unstopped(defence: DefenceResult) -> str:
    reached = [
        f"{one.who} ({about(one.rows, 'row') if one.rows else about(one.people, 'secret')})"
        for one in defence.against
        if one.rows or one.people
    ]
    if not reached and defence.unstopped:
        return f"Not tried to the end: {listed(defence.unstopped)}."
    return f"It does not stop {listed(reached)}." if reached else "It stopped every observer tried."


def _remaining(best: DefenceResult) -> list[str]:
    leaks = {
        f"{about(best.exposed, 'row')} exactly": best.exposed,
        f"{about(best.approximate, 'row')} approximately": best.approximate,
        f"{best.dominant_rows:,} extreme row(s) roughly": best.dominant_rows,
        f"the means of {about(best.group_means, 'small group')}, more with restarts": (
            best.group_means
        ),
        f"near copies of {best.near_copies} of the rows": best.copies_leak,
        f"a rare value of {about(best.shared_values or 0, 'row')} (name its column in "
        "--sensitive)": best.shared_values,
    }
    return [leak for leak, found in leaks.items() if found] or [
        "nothing that these attacks measure"
    ]
