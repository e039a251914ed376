"""One observer's attack on one transcript, scored if the data is at hand."""

from dataclasses import replace

from unmean.arrays import Ints
from unmean.attacks import recover
from unmean.findings import Recovery
from unmean.report.results import ViewResult
from unmean.scoring.ceiling import Exposure
from unmean.scoring.matching import Matcher
from unmean.transcript import Transcript


def unscored(view: str, recovery: Recovery) -> ViewResult:
    return ViewResult(
        view, recovery.records, recovery.groups, recovery.fits, recovery.complete, recovery.notes
    )


def scored(
    view: str,
    transcript: Transcript,
    recovery: Recovery,
    matcher: Matcher,
    exposure: Exposure | None,
    holders: dict[str, Ints],
) -> ViewResult:
    records, _ = matcher.score(recovery.records, holders)
    baseline, _ = matcher.score(recover(transcript, "tar").records, holders)
    result = replace(
        unscored(view, recovery),
        records=tuple(records),
        scored=True,
        tar=len({finding.row for finding in baseline} - {None}),
        tar_offered=len(baseline),
    )
    if exposure is None:
        return result
    rows = tuple(matcher.table.row(place) for place in exposure.rows)
    return replace(result, exposed_rows=rows, exposed_groups=len(exposure.groups))
