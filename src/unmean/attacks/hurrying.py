"""Where time is short for a transcript: its first runs alone, and then ever more of them."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from unmean import clock
from unmean.attacks.merging import joined
from unmean.findings import Recovery
from unmean.transcript import Transcript

_SUMS_A_SECOND = 200  # a slow search's pace
_GROWTH = 4  # of one part to the one before, so that they cost a third more than the largest


def hurried(attack: Callable[[Transcript], Recovery], transcript: Transcript) -> Recovery:
    """The parts' rows count only if the attack on the whole, which sees more, is cut off."""
    early = Recovery()
    for part in _first_runs(transcript):
        if clock.is_late():
            break
        rows = tuple(one for one in attack(part).records if one.grade != "guess")
        early = joined(early, Recovery(rows))
    whole = attack(transcript)
    return joined(whole, early) if whole.timed_out else whole


def _first_runs(transcript: Transcript) -> Iterator[Transcript]:
    sums: Counter[object] = Counter()
    for line in transcript.messages:
        if line.release is not None:  # the header is then not of any one run
            return
        shown = (line.sums, line.means, line.centroids)
        sums[line.run] += next((len(one) for one in shown if one is not None), 0)
    if sums.total() <= _SUMS_A_SECOND * clock.seconds_left():
        return
    runs, size, before = set(), 0, 0
    for run, more in sums.items():
        runs.add(run)
        size += more
        if _GROWTH * before <= size <= sums.total() / 2:
            before = size
            lines = tuple(line for line in transcript.messages if line.run in runs)
            yield replace(transcript, messages=lines)
