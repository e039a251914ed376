"""Findings, their grades and their evidence."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np

from unmean.arrays import Floats
from unmean.notices import Notice, Private
from unmean.precision import NEGLIGIBLE, SAME
from unmean.transcript import RunId

Grade = Literal["proven", "likely", "guess"]
GRADES: tuple[Grade, ...] = ("proven", "likely", "guess")

SELDOM = 0.05
SUBTRACTION = "subtraction"  # the method whose terms add up to a row only less other, known rows

_TERMS_SPELLED = 12


def weakest(*grades: Grade) -> Grade:
    return max(grades, key=GRADES.index)


class Term(NamedTuple):
    """`weight` times row `cluster` of `field`, in the line of that run, round and party."""

    weight: float
    field: str  # sums, means, centroids or seeds
    run: RunId
    round: int
    party: str | None
    cluster: int

    def __str__(self) -> str:
        size = Fraction(abs(self.weight)).limit_denominator(10_000)
        factor = "" if size == 1 else f"{size} x "
        sign = "+" if self.weight > 0 else "-"
        name = self.field.removesuffix("s")
        return f"{sign} {factor}{name} {self.cluster} of round {self.round}"


def scaled(term: Term, factor: float) -> Term:
    return term._replace(weight=term.weight * factor)


def spell(terms: tuple[Term, ...]) -> str:
    """Evidence in words, such as "sum 2 of round 4 - sum 2 of round 3 (run k3)"."""
    shown = sorted(terms, key=lambda term: term.weight < 0)[:_TERMS_SPELLED]
    runs = {term.run for term in terms}
    mixed = len({term.party for term in terms}) > 1
    parts = [
        str(term)
        + (f" from {term.party}" if mixed and term.party is not None else "")
        + (f" (run {term.run})" if len(runs) > 1 else "")
        for term in shown
    ]
    if len(terms) > len(shown):
        parts.append(f"and {len(terms) - len(shown)} more terms")
    if len(runs) == 1:
        parts.append(f"(run {terms[0].run})")
    return " ".join(parts).removeprefix("+ ")


@dataclass(frozen=True, eq=False)
class Finding:
    """One record, as read out of a transcript. Values are in the user's units."""

    values: Floats
    grade: Grade
    method: str
    kind: Literal["derived", "seed"] = "derived"
    party: str | None = None
    terms: tuple[Term, ...] = field(default=(), repr=False)  # their sum is the record as sent
    reason: str = field(default="", repr=False)  # what the terms alone do not say
    error_bound: Floats | None = field(default=None, repr=False)  # for each feature
    # The rest is known only once the finding has been scored against the data.
    row: int | None = None
    line: int | None = field(default=None, repr=False)
    id: str | None = field(default=None, repr=False)
    original: Floats | None = field(default=None, repr=False)
    error: float | None = field(default=None, repr=False)  # largest, as a share of the range
    exact: bool = field(default=False, kw_only=True)  # otherwise a row lies within `error_bound`
    # If it is not exact: how often a non-member would lie within its bounds too.
    chance: float | None = field(default=None, kw_only=True, repr=False)
    person: int | None = field(default=None, kw_only=True)  # the known person whose row it is

    @property
    def is_leak(self) -> bool:
        """Unless the data refutes it."""
        singles_out = self.exact or (self.chance is not None and self.chance <= SELDOM)
        return self.grade != "guess" and singles_out

    @property
    def evidence(self) -> str:
        return "; ".join(part for part in (spell(self.terms), self.reason) if part)


@dataclass(frozen=True, eq=False)
class GroupSum:
    """A few records whose mean is given away, with bounds that hold for each of them."""

    size: int
    mean: Floats
    grade: Grade
    party: str | None = None
    terms: tuple[Term, ...] = field(default=(), repr=False)  # their sum is the mean as sent
    lower: Floats | None = field(default=None, repr=False)
    upper: Floats | None = field(default=None, repr=False)
    rare_features: tuple[int, ...] = field(default=(), kw_only=True)  # all share a rare value
    people: tuple[int, ...] = field(default=(), kw_only=True)  # the known people placed in it

    @property
    def shared_features(self) -> list[int]:
        """Where the bounds meet, so that every member has the mean's value."""
        if self.lower is None or self.upper is None:
            return []
        return np.flatnonzero(
            np.isclose(self.lower, self.upper, rtol=NEGLIGIBLE, atol=SAME)
        ).tolist()

    @property
    def evidence(self) -> str:
        return spell(self.terms)


@dataclass(frozen=True)
class Inference:
    """What follows about a known person: a secret value, or with no `feature` whether they took
    part. Values are in the user's units."""

    person: int
    feature: str | None
    value: float | bool | None  # None for a number that is only bounded
    grade: Grade
    party: str | None = None
    _: KW_ONLY
    lower: float | None = None
    upper: float | None = None
    evidence: str = field(default="", repr=False)
    chance: float | None = field(default=None, repr=False)  # that a guess from the population hits
    right: bool | None = None  # known once it has been scored against the data

    @property
    def is_leak(self) -> bool:
        return self.grade != "guess" and self.right is not False


class NoiseCheck(NamedTuple):
    """A transcript's noise, held against the tester's claim."""

    claim: str
    ratio: float  # of the deviation measured to that needed
    enough: bool


@dataclass(frozen=True)
class Recovery:
    """All that one attack got from one transcript."""

    records: tuple[Finding, ...] = ()
    groups: tuple[GroupSum, ...] = ()
    notes: tuple[Notice, ...] = ()
    fits: bool = True  # whether the transcript behaves as exact Lloyd on fixed records does
    complete: bool = True  # whether the attack could use all of it, and ran to its end
    timed_out: bool = False
    inferences: tuple[Inference, ...] = ()
    noise: tuple[NoiseCheck, ...] = ()

    def __add__(self, other: "Recovery") -> "Recovery":
        return Recovery(
            self.records + other.records,
            self.groups + other.groups,
            tuple(dict.fromkeys(self.notes + other.notes)),
            self.fits and other.fits,
            self.complete and other.complete,
            self.timed_out or other.timed_out,
            self.inferences + other.inferences,
            self.noise + other.noise,
        )


def misfit(*note: str | Private) -> Recovery:
    return Recovery(notes=(Notice(*note),), fits=False)


def unfinished(*note: str | Private) -> Recovery:
    return Recovery(notes=(Notice(*note),), complete=False)


def remark(*note: str | Private) -> Recovery:
    return Recovery(notes=(Notice(*note),))


def timed_out(*note: str | Private) -> Recovery:
    return Recovery(notes=(Notice(*note),), complete=False, timed_out=True)


def as_guesses(found: Recovery, is_doubted: Callable[[Finding | GroupSum], bool]) -> Recovery:
    return replace(
        found,
        records=tuple(
            replace(one, grade="guess") if is_doubted(one) else one for one in found.records
        ),
        groups=tuple(one for one in found.groups if not is_doubted(one)),
    )
