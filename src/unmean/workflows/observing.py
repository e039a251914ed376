"""One observer's attack on one transcript, scored if the data is at hand."""

from dataclasses import replace

from unmean.arrays import Ints
from unmean.attacks import recover
from unmean.findings import Recovery
from unmean.report.exhibits import exhibit_of
from unmean.report.results import ViewResult
from unmean.scoring.ceiling import Exposure
from unmean.scoring.matching import Matcher
from unmean.transcript import Transcript


def unscored(view: str, transcript: Transcript, recovery: Recovery) -> ViewResult:
    said = (recovery.fits, recovery.complete, recovery.notes)
    return with_exhibit(ViewResult(view, recovery.records, recovery.groups, *said), transcript)


def with_exhibit(result: ViewResult, transcript: Transcript) -> ViewResult:
    return replace(result, exhibit=exhibit_of(transcript, result.recovered))


def scored(
    view: str,
    transcript: Transcript,
    recovery: Recovery,
    matcher: Matcher,
    exposure: Exposure | None,
    holders: dict[str, Ints],
) -> ViewResult:
    baseline = matcher.score(recover(transcript, "tar").records, holders)
    result = ViewResult(
        view,
        tuple(matcher.score(recovery.records, holders)),
        recovery.groups,
        recovery.fits,
        recovery.complete,
        recovery.notes,
        scored=True,
        tar=len({finding.row for finding in baseline} - {None}),
        tar_offered=len(baseline),
    )
    result = with_exhibit(result, transcript)
    if exposure is None:
        return result
    rows = tuple(matcher.table.row(place) for place in exposure.rows)
    return replace(result, exposed_rows=rows, exposed_groups=len(exposure.groups))
