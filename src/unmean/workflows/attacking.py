"""`attack`: what can be read out of a transcript."""

import os
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from unmean.attacks import METHODS, TIME_LIMIT, recover
from unmean.data import Data, Table, TableOptions, load_table
from unmean.errors import InputError, one_of, positive_number, whole_number
from unmean.federation.views import check_view, restrict
from unmean.files import PathLike
from unmean.integrations.history import SUFFIXES, read_history
from unmean.report.exhibits import Backdrop, Elaboration, sample_of
from unmean.report.results import Result
from unmean.scoring.matching import Matcher
from unmean.scoring.replay import replay
from unmean.tasks import one_blas_thread
from unmean.transcript import Transcript, read_transcript
from unmean.transcript.fields import MAX_RECORDS
from unmean.transcript.knowledge import with_knowledge
from unmean.workflows import assumptions, growth
from unmean.workflows.observing import scored, unscored
from unmean.workflows.options import as_recorded, reject_unknown, source_name

_NO_CEILING = (
    "The ceiling is unknown: assigning this data to the transcript's centroids does not give its "
    "sums (as with sampling, a defence or other data; or the parties need --client-column)."
)


def attack(
    transcript: Transcript | PathLike | Data,
    *,
    truth: Data | None = None,
    view: str | None = None,
    last: int | None = None,
    method: str = "auto",
    range: Any = None,
    step: Any = None,
    n_records: int | None = None,
    time_limit: float = TIME_LIMIT,
    **options: Unpack[TableOptions],
) -> Result:
    """Attack a transcript, or a history of centroids. `truth` only scores the findings."""
    reject_unknown(options, TableOptions)
    view, method = check_view(view, last), one_of("--method", method, METHODS)
    positive_number("--time-limit", time_limit)
    whole = _load(transcript, options)
    header = with_knowledge(whole.header, max(1, whole.n_features), range, step)
    if n_records is not None:
        header = replace(header, n_records=whole_number("--n-records", n_records, 1, MAX_RECORDS))
    seen = restrict(replace(whole, header=header), view, last)
    table = None if truth is None else _truth(truth, seen, options)
    stated = assumptions.of_observer(header, from_data=False)
    if header.defences:
        stated.append(f"Defences declared, not verified: {', '.join(header.defences)}.")
    settings = as_recorded(
        {
            "command": "attack",
            "data": source_name(transcript),
            "truth": source_name(truth),
            "view": view,
            "last": last,
            "method": method,
            "range": range,
            "step": step,
            "n_records": n_records,
            **options,
        }
    )
    with one_blas_thread():
        recovery = recover(seen, method, time_limit)
        result = Result(
            (unscored(seen.view, seen, recovery),),
            seen.features,
            header.n_records,
            assumptions=tuple(stated),
            notices=whole.warnings,
            settings=settings,
        )
        matcher = None if table is None else Matcher(table)
        count = partial(
            growth.recovered_rows, matcher=matcher, method=method, time_limit=time_limit
        )
        elaborate = partial(_elaboration, seen, count)
        if table is None or matcher is None:
            return replace(result, backdrop=Backdrop(elaborate=elaborate))
        exposure, holders = replay(seen, table)
        observed = scored(seen.view, seen, recovery, matcher, exposure, holders)
    # Findings that the supposed truth refutes wholesale say that it is not the truth.
    if observed.wrong and not observed.recovered and exposure is None:
        raise InputError(
            f"None of the {observed.wrong} recovered record(s) is in the --truth data, and it does "
            "not give the transcript's sums. Check its columns and units, or leave --truth out."
        )
    return replace(
        result,
        views=(observed,),
        backdrop=Backdrop(sample_of(table.values), table.image_shape, elaborate),
        n_records=len(table.values),
        chance_match=matcher.chance,
        assumptions=(*stated, assumptions.TERMS),
        notices=whole.warnings + table.notices + (_NO_CEILING,) * (exposure is None),
    )


def _elaboration(transcript: Transcript, count: growth.Count) -> Elaboration:
    with one_blas_thread():
        return Elaboration(growth.by_rounds(transcript, count), growth.by_runs(transcript, count))


def _load(transcript: Any, options: TableOptions) -> Transcript:
    if isinstance(transcript, Transcript):
        return transcript
    if isinstance(transcript, str | os.PathLike) and not str(transcript).lower().endswith(SUFFIXES):
        return read_transcript(transcript)
    return read_history(transcript, options)


def _truth(truth: Data, transcript: Transcript, options: TableOptions) -> Table:
    """The data, with its columns in the transcript's order."""
    table = load_table(truth, **options)
    names = transcript.header.features
    if names and names != table.features and set(names) <= set(table.features):
        values = np.ascontiguousarray(
            table.values[:, [table.features.index(name) for name in names]]
        )
        return replace(table, values=values, features=names, image_shape=None)
    if len(table.features) != transcript.n_features:
        raise InputError(
            f"The --truth data has {len(table.features)} features and the transcript has "
            f"{transcript.n_features}; choose them with --columns or --one-hot."
        )
    return table
