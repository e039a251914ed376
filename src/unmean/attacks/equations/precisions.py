"""How exact a transcript's numbers are, judged from their digits, sender by sender and field by
field: clients may round what the server does not."""

from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from unmean.arrays import Floats
from unmean.attacks.equations.bits import Levels
from unmean.attacks.equations.layouts import printed_precisions
from unmean.attacks.equations.products import multiplied_means
from unmean.attacks.equations.spelling import SAMPLE, apparent_precision, finest_place, thinned
from unmean.precision import FLOAT16, FLOAT32, FLOAT64, Precision
from unmean.transcript import Transcript
from unmean.transcript.rounds import means_of, steps_of

_FEW_NUMBERS = 12  # their digits alone may show a finer precision than the program has
_STATED_LEEWAY = 5  # less than one decimal place


class Precisions:
    """As the header says, or coarser if the numbers look it."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        header = transcript.header
        self._numbers: dict[tuple[str, str | None], list[Floats]] = {}
        for line in sorted(transcript.messages, key=lambda m: (-m.round, str(m.run), str(m.party))):
            for field in ("centroids", "sums", "means", "seeds", "inertia"):
                if (array := getattr(line, field)) is not None:
                    sender = None if field == "centroids" else line.party
                    self._numbers.setdefault((field, sender), []).append(array.ravel())
        self._judged: dict[tuple[str, str | None], Precision] = {}
        self._levels: dict[str, Levels | None] = {}
        self._shared: dict[str, Precision] = {}
        self._stated = Precision.of_type(header.dtype)
        if header.decimals is not None and self._bear_out(absolute := 0.5 * 10.0**-header.decimals):
            self._stated = replace(self._stated, absolute=absolute)

    def of(self, field: str, party: str | None = None) -> Precision:
        key = (field, None if field == "centroids" else party)
        if key not in self._judged:
            self._judged[key] = self._judge(*key)
        return self._judged[key]

    @cached_property
    def behind_sums(self) -> Precision | None:
        """Of the means, where the sums were made as counts times them."""
        means = multiplied_means(self._transcript)
        return None if means is None else apparent_precision(means)

    def has(self, field: str) -> bool:
        return any(name == field for name, _ in self._numbers)

    def _bear_out(self, absolute: float) -> bool:
        """Whether the quotients, which fill every digit that a log keeps, are right to so much."""
        means = [line.means.ravel() for line in self._transcript.messages if line.means is not None]
        quotients = means + self._later_centroids
        if not quotients or _means_are_exact(self._transcript):
            return True
        numbers = _sample(quotients)
        largest = np.nanmax(np.abs(numbers), initial=0)
        return bool(apparent_precision(numbers).error(largest) <= _STATED_LEEWAY * absolute)

    def _judge(self, field: str, party: str | None) -> Precision:
        stated, parts = self._stated, self._numbers.get((field, party))
        if stated.relative == FLOAT16 or not parts:
            return stated
        if field == "centroids" and _means_are_exact(self._transcript):
            return stated
        numbers = _sample(parts)
        if stated.absolute and field != "means":  # only those are sure to fill the stated decimals
            was_float32 = FLOAT32 <= apparent_precision(numbers).relative <= 2 * FLOAT32
            return replace(stated, relative=FLOAT32) if was_float32 else stated
        levels = Levels.of(parts) or (None if party is None else self._shared_levels(field))
        if levels and not finest_place(numbers[np.isfinite(numbers), None]):
            return Precision(FLOAT32, levels.widest_step(parts) / 2)
        seen = apparent_precision(numbers)
        if _are_few(numbers):
            seen = Precision.coarsest([seen, self._shared_precision(field)])
        # Quotients fill every digit that a log keeps, but sums of records may be short by
        # nature; `errors.py` tells that from rounding.
        natural = field == "sums" and seen.absolute
        own = Precision(seen.relative) if natural else seen
        if seen != Precision():
            own = Precision.coarsest([own, self._by_layout.get(field, own)])
        elif field == "centroids" and self._later_centroids:  # only the start may be in full
            later = _sample(self._later_centroids)
            own = own if _are_few(later) else apparent_precision(later)
        return Precision.coarsest([stated, own])

    @cached_property
    def _by_layout(self) -> dict[str, Precision]:
        return printed_precisions(self._transcript)

    @cached_property
    def _later_centroids(self) -> list[Floats]:
        lines = self._transcript.messages
        start = min((line.round for line in lines), default=0)
        return [m.centroids.ravel() for m in lines if m.round > start and m.centroids is not None]

    def _shared_levels(self, field: str) -> Levels | None:
        """One party's numbers may be too few to show them."""
        if field not in self._levels:
            self._levels[field] = Levels.of(self._of_all_parties(field))
        return self._levels[field]

    def _shared_precision(self, field: str) -> Precision:
        """Of all parties together, and if need be of the centroids too, as one program wrote."""
        if field not in self._shared:
            numbers = _sample(self._of_all_parties(field) or self._numbers[field, None])
            centroids = self._numbers.get(("centroids", None))
            if centroids and _are_few(numbers) and (numbers % 1).any():
                numbers = np.append(numbers, _sample(centroids))
            self._shared[field] = apparent_precision(numbers)
        return self._shared[field]

    def _of_all_parties(self, field: str) -> list[Floats]:
        own = (parts for key, parts in self._numbers.items() if key[0] == field and key[1])
        return list(chain(*own))


def _are_few(numbers: Floats) -> bool:
    return len(np.unique(np.abs(numbers))) < _FEW_NUMBERS


def _sample(parts: list[Floats]) -> Floats:
    return np.concatenate([thinned(part) for part in parts[:: 1 + len(parts) // SAMPLE]])


def _means_are_exact(transcript: Transcript) -> bool:
    """Whether centroids are the sums before them over the counts, to the last bit: then short
    numbers are short by chance, not rounded."""
    compared = False
    for one, following in steps_of(transcript):
        announced = following.overall.centroids
        means = means_of(one.overall) if one.overall.means is None else None
        if means is not None and announced is not None and means.shape == announced.shape:
            if (np.abs(means - announced) > FLOAT64 * np.abs(means)).any():
                return False
            compared = True
    return compared
