"""The methods that `--method` names."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from unmean import clock
from unmean.attacks.chance import with_chances
from unmean.attacks.hurrying import hurried
from unmean.attacks.published.lattice import lattice
from unmean.attacks.published.tar import tar
from unmean.attacks.strongest import strongest
from unmean.attacks.units import in_user_units
from unmean.errors import one_of
from unmean.findings import Recovery
from unmean.findings.model import timed_out, unfinished
from unmean.limits import MAX_MAGNITUDE
from unmean.notices import Private
from unmean.options import MethodOptions
from unmean.transcript import Transcript
from unmean.transcript.knowledge import Knowledge

Method = Callable[[Transcript, Knowledge, float], Recovery]
"""Takes a deadline too, and gives findings in the units sent."""


def _in_each_release(published: Callable[[Transcript, float], Recovery]) -> Method:
    def method(transcript: Transcript, knowledge: Knowledge, deadline: float) -> Recovery:
        recovery = sum((published(one, deadline) for one in transcript.by_release()), Recovery())
        if knowledge.people is not None:
            recovery += unfinished("This method makes no use of the known people.")
        return recovery

    return method


METHODS: dict[str, Method] = {
    "auto": strongest,
    "tar": _in_each_release(lambda transcript, deadline: tar(transcript)),
    "peel": strongest,
    "lattice": _in_each_release(lattice),
}


@dataclass(frozen=True)
class Attack:
    method: str = MethodOptions.method
    time_limit: float = MethodOptions.time_limit

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", one_of("--method", self.method, METHODS))

    def __call__(self, transcript: Transcript, knowledge: Knowledge | None = None) -> Recovery:
        if not transcript.n_features or not transcript.messages:
            return unfinished(
                "The transcript holds no centroids, sums, means or seeds, so nothing was attacked."
            ) + _unread(transcript)
        if _is_vanishing(transcript):
            return unfinished(
                f"All numbers are below {1 / MAX_MAGNITUDE:g}, so nothing was attacked."
            ) + _unread(transcript)
        with clock.within(self.time_limit):
            recovery = hurried(partial(self._in_time, knowledge or Knowledge()), transcript)
        recovery += _unread(transcript)
        return in_user_units(with_chances(recovery, transcript), transcript.header)

    def _in_time(self, knowledge: Knowledge, transcript: Transcript) -> Recovery:
        if clock.is_late():
            return timed_out("Not all was attacked: --deadline or the time limit had passed.")
        return METHODS[self.method](transcript, knowledge, clock.ends())


def _is_vanishing(transcript: Transcript) -> bool:
    """Their squares would be 0, and every row would seem the same."""
    fields = (one for m in transcript.messages for one in (m.centroids, m.sums, m.means))
    sizes = (np.nanmax(np.abs(one), initial=0) for one in fields if one is not None)
    tiny = (size < 1 / MAX_MAGNITUDE for size in sizes if size)
    return next(tiny, False) and all(tiny)


def _unread(transcript: Transcript) -> Recovery:
    remarks = Recovery()
    if keys := transcript.unknown_keys:
        remarks += unfinished(
            "Not attacked: the unknown key(s) ",
            Private(", ".join(f"`{key[:40]}`" for key in keys[:12])),
            ". Mend a misspelt one; if one says nothing of the rows, name it in --ignore-keys.",
        )
    if transcript.cut_off:
        remarks += unfinished("Not attacked: the last line, which was cut off.")
    return remarks
