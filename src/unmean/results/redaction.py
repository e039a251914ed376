"""Results with row numbers and counts only. Each is built anew from the parts that may stay."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from unmean.findings import Finding, GroupSum, Inference, Term
from unmean.notices import redacted
from unmean.results.audit import ResultValues, ViewResult
from unmean.results.comparison import ComparisonValues
from unmean.results.exhibits import Backdrop, Moment
from unmean.results.settings import public_settings
from unmean.transcript import Transcript
from unmean.transcript.rounds import runs_of

AnyResult = TypeVar("AnyResult", bound=ResultValues)
AnyComparison = TypeVar("AnyComparison", bound=ComparisonValues)

_NO_VALUES = np.empty(0)


def public_moments(transcript: Transcript) -> dict[Moment, Moment]:
    """Runs by number, and rounds too unless they are counted from the start already."""
    moments: dict[Moment, Moment] = {}
    for place, (run, rounds) in enumerate(runs_of(transcript).items(), 1):
        counted = rounds[0].number >= 0 and rounds[-1].number <= len(rounds)
        for index, one in enumerate(rounds):
            moments[run, one.number] = place, one.number if counted else index
    return moments


def redacted_result(result: AnyResult, elaborated: bool) -> AnyResult:
    """The copy cannot run the further attacks of a report, so `elaborated` runs them now."""
    items: list[Finding | GroupSum] = []
    for view in result.views:
        items += [*view.records, *view.groups]
    named = {item.party for item in items} | {term.party for item in items for term in item.terms}
    parties = sorted(name for name in named if name is not None)
    aliases: dict[str | None, str] = {name: f"party {n}" for n, name in enumerate(parties, 1)}
    backdrop, counts = result.backdrop, None
    if elaborated and backdrop.elaborate:
        further = backdrop.elaborate()
        comparison = further.comparison and redacted_comparison(further.comparison)
        counts = partial(replace, replace(further, comparison=comparison))
    return replace(
        result,
        views=tuple(_view(view, aliases, backdrop.public_moments) for view in result.views),
        features=(),
        assumptions=tuple(map(redacted, result.assumptions)),
        notices=tuple(map(redacted, result.notices)),
        backdrop=Backdrop(elaborate=counts),
        settings=public_settings(result.settings),
        is_redacted=True,
    )


def redacted_comparison(comparison: AnyComparison) -> AnyComparison:
    return replace(
        comparison,
        defences=tuple(
            replace(
                one, code=tuple(map(redacted, one.code)), observer=replace(one.observer, own=())
            )
            for one in comparison.defences
        ),
        effect=comparison.effect and replace(comparison.effect, profiles=None),
        assumptions=tuple(map(redacted, comparison.assumptions)),
        notices=tuple(map(redacted, comparison.notices)),
        settings=public_settings(comparison.settings),
        is_redacted=True,
    )


def _view(
    view: ViewResult, aliases: dict[str | None, str], moments: Mapping[Moment, Moment] | None
) -> ViewResult:
    releases: dict[str, int] = {}  # numbered as they come up, which need not be their order

    def public(term: Term) -> Term:
        run, number = (term.run, term.round) if moments is None else moments[term.run, term.round]
        if moments is None and isinstance(run, str):
            release, _, run = run.rpartition("/")
            if release:
                run = f"#{releases.setdefault(release, len(releases) + 1)}/{run}"
        return term._replace(run=run, round=number, party=aliases.get(term.party))

    def terms(item: Finding | GroupSum) -> tuple[Term, ...]:
        return tuple(map(public, item.terms))

    records = (
        Finding(
            _NO_VALUES,
            finding.grade,
            finding.method,
            kind=finding.kind,
            party=aliases.get(finding.party),
            terms=terms(finding),
            reason=finding.reason,
            row=finding.row,
            line=finding.line,
            exact=finding.exact,
            chance=finding.chance,
            person=finding.person,
        )
        for finding in view.records
    )
    # A row's evidence names its clusters, so none may be named as sharing a rare value.
    groups = (
        GroupSum(group.size, _NO_VALUES, group.grade, rare_features=group.rare_features)
        if group.rare_features
        else GroupSum(group.size, _NO_VALUES, group.grade, aliases.get(group.party), terms(group))
        for group in view.groups
    )
    # One for each person and grade, since even how many there are can tell a value.
    told = sorted({(one.person, one.grade) for one in view.inferred})
    return replace(
        view,
        records=tuple(records),
        groups=tuple(groups),
        inferences=tuple(Inference(person, None, None, grade) for person, grade in told),
        # At 0% or 100% it would tell every listed person's value.
        secrets=view.secrets and view.secrets._replace(guessable=None),
        notes=tuple(map(redacted, view.notes)),
        observer=replace(view.observer, own=()),
        exhibit=None,
    )
