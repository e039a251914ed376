"""`attack`: what can be read out of a transcript."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from unmean import clock
from unmean.attacks import Attack
from unmean.attacks.people.linking import each_once
from unmean.data import Data, Table, load_table
from unmean.defences import Defence, declared_defences
from unmean.errors import InputError
from unmean.files import PathLike
from unmean.integrations.history import SUFFIXES, read_history
from unmean.notices import Notice, Private, quoted
from unmean.observers import (
    Observer,
    everyone,
    is_everyone,
    last_rounds,
    observer_named,
    observer_of,
    placed,
)
from unmean.options import AttackOptions, TableOptions, names_in, takes
from unmean.protocols import protocol_named
from unmean.report.outputs import Result
from unmean.results.audit import ViewResult
from unmean.results.exhibits import Backdrop, Elaboration, sample_of
from unmean.results.redaction import public_moments
from unmean.results.settings import recorded
from unmean.results.subject import Subject, file_hash
from unmean.scoring.replay import replay
from unmean.scoring.secrets import counted, judged
from unmean.scoring.truth import LocalTruth
from unmean.tasks import one_blas_thread
from unmean.transcript import Detail, Header, Transcript, read_transcript
from unmean.transcript.knowledge import Knowledge, NoiseClaim, People, with_range_and_grid
from unmean.workflows import assumptions, growth
from unmean.workflows.observing import scored, unscored
from unmean.workflows.opening import as_clustered

_NO_CEILING = Notice(
    "The ceiling is unknown: assigning this data to the transcript's centroids does not give its "
    "sums (as with sampling, a defence or other data; or the parties need --client-column)."
)


@takes(AttackOptions)
def attack(transcript: Transcript | PathLike | Data, **keywords: Any) -> Result:
    """Attack a transcript, or a history of centroids. `truth` only scores the findings."""
    options = AttackOptions(**keywords)
    with clock.within(options.deadline):
        return _attacked(transcript, options)


def _attacked(transcript: Any, options: AttackOptions) -> Result:
    method = Attack(options.method, options.time_limit)
    whole = _as_stated(_load(transcript, options), options)
    people, on_people = _people(whole, options)
    truth = (
        None if options.truth is None else LocalTruth(_as_sent(_truth_table(whole, options), whole))
    )
    declared = declared_defences(whole.header.defences)
    knowledge = reduce(lambda known, defence: defence.inform(known), declared, Knowledge())
    knowledge = replace(knowledge, expected=_claim(options.expect, whole.header))
    sights = _sights(whole, options)
    views = []
    for place, (observer, seen) in enumerate(sights):
        known = replace(knowledge, people=_besides(observer, people))
        clock.now_doing(f"attacking as {observer.who}")
        with one_blas_thread(), clock.within(share=1 / (len(sights) - place)):
            views.append(_view(observer, seen, method, known, truth))
    observers, seen = [observer for observer, _ in sights], sights[0][1]
    count = growth.Counter(method, knowledge, truth)
    result = Result(
        views=tuple(views),
        features=whole.features,
        n_records=whole.header.n_records,
        assumptions=(*_assumptions(seen.header, people), *assumptions.of_roles(observers, None)),
        notices=(*whole.warnings, *on_people, *_other_variants(declared, knowledge.expected)),
        settings=recorded(transcript, options),
        backdrop=Backdrop(
            elaborate=partial(_elaboration, seen, count, transcript, options),
            public_moments=public_moments(whole),
        ),
    )
    return result if truth is None else _with_truth(result, truth)


def _load(transcript: Any, options: TableOptions) -> Transcript:
    if isinstance(transcript, Transcript):
        return transcript
    if isinstance(transcript, str | os.PathLike) and not str(transcript).lower().endswith(SUFFIXES):
        return read_transcript(transcript)
    return read_history(transcript, options)


def _as_stated(whole: Transcript, options: AttackOptions) -> Transcript:
    header = with_range_and_grid(whole.header, max(1, whole.n_features), options)
    header = replace(header, n_records=options.n_records or header.n_records)
    if options.protocol is not None:
        header = replace(header, protocol=protocol_named(options.protocol).declared)
    unknown = tuple(key for key in whole.unknown_keys if key not in names_in(options.ignore_keys))
    return replace(whole, header=header, unknown_keys=unknown)


def _claim(expect: str | None, header: Header) -> NoiseClaim | None:
    if expect is None:
        return None
    defences = declared_defences([expect])
    claim = defences[0].claim() if len(defences) == 1 else None
    if claim is None:
        raise InputError(
            "--expect takes dp:EPSILON, dp:EPSILON,radius or dp:EPSILON,adaptive; got ",
            quoted(expect),
            ".",
        )
    if any(end is None or np.isnan(end).any() for end in (header.lower, header.upper)):
        raise InputError(
            "--expect needs the range that rows are clipped to, since that decides how much noise "
            "is needed: give --range LOW..HIGH."
        )
    return claim


def _people(whole: Transcript, options: AttackOptions) -> tuple[People | None, tuple[Notice, ...]]:
    if options.known is None:
        if options.known_is_everyone:
            raise InputError("--known-is-everyone needs the people: give --known FILE.")
        return None, ()
    from unmean.data.people import read_people  # pandas is slow to import

    people, notices = read_people(whole.header, whole.features, options)
    parties = list(_sizes(whole))
    if people.parties is not None and parties:
        strangers = ~np.any([people.at(party) for party in parties], axis=0)
        if strangers.any():
            raise InputError(
                f"--known: row {strangers.argmax()} is at ",
                quoted(people.parties[strangers.argmax()]),
                ", but the transcript's parties are ",
                Private(", ".join(parties[:20])),
                ".",
            )
    people, merged = each_once(people)
    return people, notices + merged


def _other_variants(declared: Sequence[Defence], expected: NoiseClaim | None) -> Iterator[Notice]:
    """Each variant needs noise of another size, so a check for the wrong one says little."""
    for claim in filter(None, (defence.claim() for defence in declared)):
        variants = {(one.radius_share, one.count_share) for one in (claim, expected or claim)}
        if len(variants) > 1:
            yield Notice(
                f"The transcript declares {claim.name}, whose noise is sized otherwise; "
                f"--expect {claim.name} checks that."
            )


def _besides(observer: Observer, people: People | None) -> People | None:
    if people is None or not observer.own or people.parties is None:
        return people and replace(people, everyone=people.everyone and not observer.own)
    others = ~np.any([people.at(party) for party in observer.own], axis=0) | (people.parties == "")
    return (
        replace(
            people,
            values=people.values[others],
            numbers=people.numbers[others],
            parties=people.parties[others],
            everyone=people.everyone and people.are_placed,
        )
        if others.any()
        else None
    )


def _sizes(whole: Transcript) -> dict[str, float]:
    return {
        m.party: 0 if m.counts is None else m.counts.sum()
        for m in whole.messages
        if m.party is not None
    }


def _sights(whole: Transcript, options: AttackOptions) -> list[tuple[Observer, Transcript]]:
    if is_everyone(options):
        # What a server might have asked is not in a transcript.
        fitting = (one for one in everyone(options, options.last) if not one.steers)
        observers = tuple(one for one in fitting if one.needs <= whole.detail)
    elif options.view is None and not options.colluding:
        observers = ()
    else:
        observers = (observer_named(options, options.last),)
    sights = {}
    if is_everyone(options) or not observers:
        shown = last_rounds(whole, options.last)
        sights[shown.view] = observer_of(shown), shown
    for observer in placed(observers, whole.header, _sizes(whole), not is_everyone(options)):
        seen = observer.watch(whole)
        named = observer_of(seen) if observer.name.upper() in Detail.__members__ else observer
        sights.setdefault(named.name, (named, seen))
    return list(sights.values())


def _view(
    observer: Observer,
    seen: Transcript,
    method: Attack,
    knowledge: Knowledge,
    truth: LocalTruth | None,
) -> ViewResult:
    people = knowledge.people
    if people and people.everyone and seen.header.n_records is None and not observer.own:
        seen = replace(seen, header=replace(seen.header, n_records=len(people.values)))
    with clock.within(share=0.95 if truth is None else 0.6):
        recovery = method(seen, knowledge)
    if truth is None:
        secrets = counted(recovery.inferences, people) if people else None
        return replace(unscored(observer, seen, recovery), secrets=secrets)
    with clock.within(method.time_limit):
        exposure, holders = replay(seen, truth.table)
    view = scored(observer, seen, recovery, truth, exposure, holders)
    # Findings that the supposed truth refutes wholesale say that it is not the truth.
    if view.wrong and not (view.recovered or view.approximate) and exposure is None:
        raise InputError(
            f"None of the {view.wrong} recovered record(s) is in the --truth data, and it does "
            "not give the transcript's sums. Check its columns and units, or leave --truth out."
        )
    if people is None:
        return view
    inferences, secrets = judged(recovery.inferences, people, seen.features, truth.table, None)
    return replace(view, inferences=inferences, secrets=secrets)


def _assumptions(header: Header, people: People | None) -> tuple[Notice, ...]:
    stated = [assumptions.of_observer(header, from_data=False, knows_rows=people is not None)]
    if people is not None:
        stated.append(assumptions.of_known_people(people))
    if header.defences:
        declared = Private(", ".join(header.defences))
        stated.append(Notice("Defences declared, not verified: ", declared, "."))
    return tuple(stated)


def _truth_table(transcript: Transcript, options: AttackOptions) -> Table:
    """The data, with its columns in the transcript's order."""
    table = load_table(options.truth, options)
    names = transcript.header.features
    if names and names != table.features and set(names) <= set(table.features):
        values = table.values[:, [table.features.index(name) for name in names]]
        return replace(table, values=np.ascontiguousarray(values), features=names, image_shape=None)
    if len(table.features) != transcript.n_features:
        raise InputError(
            f"The --truth data has {len(table.features)} features and the transcript has "
            f"{transcript.n_features}; choose them with --columns or --one-hot."
        )
    return table


def _as_sent(table: Table, transcript: Transcript) -> Table:
    with suppress(InputError):  # a header may name any protocol
        if (protocol := protocol_named(transcript.header.protocol or "lloyd")).changes_rows:
            return as_clustered(table, protocol, transcript.header)
    return table


def _with_truth(result: Result, truth: LocalTruth) -> Result:
    table = truth.table
    notices = result.notices + table.notices
    return replace(
        result,
        backdrop=replace(
            result.backdrop, points=sample_of(table.values), image_shape=table.image_shape
        ),
        n_records=truth.n_records,
        chance_match=truth.chance_match,
        assumptions=(*result.assumptions, assumptions.TERMS),
        notices=(*notices, _NO_CEILING) if result.views[0].ceiling is None else notices,
    )


def _elaboration(
    seen: Transcript, count: growth.Counter, source: Any, options: AttackOptions
) -> Elaboration:
    subject = Subject(sha256=file_hash(source), features=seen.n_features, sites=len(_sizes(seen)))
    with one_blas_thread(), clock.within(options.deadline):
        return Elaboration(growth.by_rounds(seen, count), growth.by_runs(seen, count), subject)
