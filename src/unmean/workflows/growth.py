"""How a leak grows: the same attack on the first rounds, and on the first runs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unmean.attacks import recover
from unmean.scoring.matching import Matcher
from unmean.transcript import Transcript
from unmean.transcript.rounds import runs_of

_POINTS = 5

Count = Callable[[Transcript], int]


def by_rounds(transcript: Transcript, count: Count) -> list[tuple[int, int]]:
    runs = runs_of(transcript)
    firsts = {run: rounds[0].number for run, rounds in runs.items()}
    longest = max((rounds[-1].number - rounds[0].number + 1 for rounds in runs.values()), default=1)
    return [
        (
            rounds,
            count(
                replace(
                    transcript,
                    messages=tuple(
                        m for m in transcript.messages if m.round < firsts[m.run] + rounds
                    ),
                )
            ),
        )
        for rounds in _cuts(longest)
    ]


def by_runs(transcript: Transcript, count: Count) -> list[tuple[int, int]]:
    names = list(runs_of(transcript))
    return [
        (
            runs,
            count(
                replace(
                    transcript,
                    messages=tuple(m for m in transcript.messages if m.run in names[:runs]),
                )
            ),
        )
        for runs in _cuts(len(names) or 1)
    ]


def _cuts(most: int) -> list[int]:
    return sorted(set(np.linspace(1, most, _POINTS).round().astype(int).tolist()))


def recovered_rows(
    transcript: Transcript, matcher: Matcher | None, method: str, time_limit: float
) -> int:
    claims = [f for f in recover(transcript, method, time_limit).records if f.grade != "guess"]
    return (
        len(claims)
        if matcher is None
        else sum(f.row is not None for f in matcher.score(claims, {}))
    )
