"""What a result takes for granted, in words."""

from collections.abc import Sequence

import numpy as np

from unmean.federation.simulation import Federation
from unmean.notices import Notice, Private
from unmean.observers import Observer
from unmean.study import Study
from unmean.text import listed, plural
from unmean.transcript import Header
from unmean.transcript.knowledge import People
from unmean.workflows.trial import Trial

TERMS = Notice(
    "Ceiling: what the sums determine by linear algebra; raw starts and whole numbers can give "
    "more. TAR: rows among the published attack's guesses. Intervals are 95%."
)


def of_audit(trial: Trial, clients: int, seeds: range) -> tuple[Notice, ...]:
    federation, observers = trial.federation, trial.observers
    study = federation.study
    defences = study.header.defences
    return (
        of_study(federation, clients, seeds, observers[0].last),
        *of_releases(study),
        *([Notice(f"Defences: {', '.join(defences)}.")] if defences else []),
        *federation.assumptions(observers),
        of_observer(study.header, study.from_data, knows_rows=bool(trial.known)),
        *of_known_columns(trial.truth.features, trial.known),
        *of_roles(observers, study.options.max_rounds),
        TERMS,
    )


def of_releases(study: Study) -> list[Notice]:
    if not study.releases:
        return []
    return [
        Notice(
            f"The study is run anew, from the same seed, for each of {len(study.releases)} "
            "releases (",
            Private(", ".join(study.releases)),
            "). The observer knows that no row leaves, and their sizes unless noise hides them.",
        )
    ]


def of_known_columns(features: tuple[str, ...], known: tuple[int, ...]) -> list[Notice]:
    names = Private(
        ", ".join(features[column] for column in known[:20]) + ", ..." * (len(known) > 20)
    )
    return [Notice("It knows ", names, " of every row, and who is at which site.")] if known else []


def of_known_people(people: People) -> Notice:
    relation = (
        "They are taken to be exactly the study's rows, and every inference rests on that."
        if people.everyone
        else "They may or may not be in the study; a row with a person's very values is taken to "
        "be theirs, if few others would have them."
    )
    return Notice(
        f"It knows {len(people.values):,} people (--known), to every digit sent. {relation}"
    )


def of_roles(observers: Sequence[Observer], max_rounds: int | None) -> list[Notice]:
    notices = [
        Notice("The participant is ", Private(", ".join(one.own)), "; only the others' rows count.")
        for one in observers
        if one.own
    ]
    if max_rounds is not None:
        notices += [
            Notice(f"Clients answer {one.who} for up to {plural(max_rounds, 'round')} a run.")
            for one in observers
            if one.steers
        ]
    return notices


def of_study(federation: Federation, clients: int, seeds: range, last: int | None) -> Notice:
    options = federation.study.options
    ks = options.k
    k = f"{ks[0]}..{ks[-1]}" if len(ks) == ks[-1] - ks[0] + 1 > 1 else ", ".join(map(str, ks))
    parts = [f"k = {k}", plural(clients, "client"), f"{options.init} start"]
    if options.restarts > 1:
        parts.append(plural(options.restarts, "restart"))
    if options.standardize:
        parts.append("standardized features")
    if options.scale is not None:
        parts.append("features scaled by public numbers")
    if last is not None:
        parts.append(f"only the last {plural(last, 'round')} seen")
    over = f"means over seeds {seeds[0]}..{seeds[-1]}" if len(seeds) > 1 else f"seed {seeds[0]}"
    return Notice(f"Simulated {federation.protocol.title}: {', '.join(parts)}; {over}.")


def of_observer(header: Header, from_data: bool, knows_rows: bool = False) -> Notice:
    facts = {
        "the number of rows": header.n_records is not None,
        "each feature's range": header.lower is not None or header.upper is not None,
        "its grid": header.step is not None and np.isfinite(header.step).any(),
    }
    known = [fact for fact, is_known in facts.items() if is_known]
    if not known:
        return Notice(
            "The observer is given no range, grid or row count (--range, --step add them)."
        )
    origin = "taken from the data" if from_data else "as stated"
    return Notice(
        f"The observer knows {listed(known)}, {origin} (--range none --step none hides them)"
        f"{'' if knows_rows else ', and no row'}."
    )
