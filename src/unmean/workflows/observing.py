"""One observer's attack on one transcript, scored if the data is at hand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from unmean.arrays import Ints
from unmean.attacks import Attack
from unmean.findings import Finding, Recovery
from unmean.notices import Notice
from unmean.observers import Observer
from unmean.protocols import Exposure
from unmean.results.audit import ViewResult
from unmean.results.exhibits import exhibit_of
from unmean.scoring.truth import Truth
from unmean.transcript import Transcript

_AT_LEAST = Notice("The ceiling is at least that shown; the rest was too much to work out in time.")


def unscored(observer: Observer, transcript: Transcript, recovery: Recovery) -> ViewResult:
    return _with_exhibit(_as_view(observer, recovery), transcript)


def scored(
    observer: Observer,
    transcript: Transcript,
    recovery: Recovery,
    truth: Truth,
    exposure: Exposure | None,
    holders: Mapping[str, Ints],
) -> ViewResult:
    own = {truth.row(place) for name in observer.own for place in holders.get(name, ())}

    def of_others(findings: Sequence[Finding]) -> list[Finding]:
        """A participant's own rows, as a start may show them, do not count."""
        if not set(observer.own) < set(holders) or not observer.own:
            return truth.score(findings, holders)
        others = np.concatenate(
            [held for name, held in holders.items() if name not in observer.own]
        )
        found = truth.score([replace(one, party="") for one in findings], {"": others})
        return [replace(one, party=None) for one in found if one.row not in own]

    baseline = of_others(Attack("tar")(transcript).records)
    view = replace(
        _as_view(observer, recovery),
        records=tuple(of_others(recovery.records)),
        scored=True,
        tar=len({finding.row for finding in baseline} - {None}),
        tar_offered=len(baseline),
    )
    if exposure is not None:
        rows = tuple(row for row in map(truth.row, exposure.rows) if row not in own)
        view = replace(view, exposed_rows=rows, exposed_groups=len(exposure.groups))
        if not exposure.complete:
            view = replace(view, ceiling_is_whole=False, notes=(*view.notes, _AT_LEAST))
    return _with_exhibit(view, transcript)


def _as_view(observer: Observer, recovery: Recovery) -> ViewResult:
    return ViewResult(
        view=observer.name,
        observer=observer,
        records=recovery.records,
        groups=recovery.groups,
        inferences=recovery.inferences,
        fits=recovery.fits,
        complete=recovery.complete,
        notes=recovery.notes,
        timed_out=recovery.timed_out,
        noise=min(recovery.noise, key=lambda check: (check.enough, check.ratio), default=None),
    )


def _with_exhibit(view: ViewResult, transcript: Transcript) -> ViewResult:
    return replace(view, exhibit=exhibit_of(transcript, view.leaked))
