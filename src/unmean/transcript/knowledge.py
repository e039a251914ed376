"""What the observer is stated to know, besides the messages."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmean.arrays import Floats, Ints, Mask
from unmean.errors import InputError
from unmean.limits import MAX_MAGNITUDE
from unmean.notices import Private
from unmean.options import RangeOptions
from unmean.transcript.fields import check_header
from unmean.transcript.model import Header


@dataclass(frozen=True, eq=False, kw_only=True)
class People:
    """People of whom the observer knows some features."""

    values: Floats  # (people, d) in the user's units, NaN where secret
    numbers: Ints  # by which inferences name them
    parties: NDArray[Any] | None = None  # where each is, or would be; "" if that is not known
    everyone: bool = False  # they are exactly the study's rows

    def at(self, party: str | None) -> Mask:
        """Who may be in that party's sums."""
        if party is None or self.parties is None:
            return np.ones(len(self.values), dtype=bool)
        return np.isin(np.char.lower(self.parties.astype(str)), ["", party.lower()])

    @property
    def are_placed(self) -> bool:
        return self.parties is not None and bool((self.parties != "").all())


@dataclass(frozen=True, kw_only=True)
class NoiseClaim:
    """What the tester says of the noise, unlike a header."""

    name: str
    epsilon: float  # over the whole transcript
    delta: float
    radius_share: float | None = None  # offsets are bounded as in FastLloyd, by this alpha
    count_share: float | None = None  # of the budget, where sums are clipped to unstated radii
    releases: int = 1


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """What a header cannot say."""

    group_size: int = 0  # clients are said to cluster groups this large; the messages may refute it
    may_round: bool = False  # clients are said to round their sums
    verified: bool = False  # the defences are those of a simulation, not a header's claim
    clipped: bool = False  # rows were moved into the range
    only_grows: bool = False  # no row leaves between releases
    sensitive: tuple[int, ...] = ()  # features that the user named
    people: People | None = None
    expected: NoiseClaim | None = None

    @property
    def is_grouped(self) -> bool:
        return self.verified and self.group_size > 0


def with_range_and_grid(header: Header, width: int, options: RangeOptions) -> Header:
    """An option of None leaves the header's own, and "none" takes it away."""
    value_range, step = options.range, options.step
    if _is_off(value_range):
        header = replace(header, lower=None, upper=None)
    elif value_range is not None:
        lower, upper = _range(value_range, width)
        header = replace(header, lower=lower, upper=upper)
    if _is_off(step):
        header = replace(header, step=None)
    elif step is not None:
        entries = step.split(",") if isinstance(step, str) else step
        header = replace(header, step=_per_feature("--step", entries, width))
    return check_header(header)


def public_scale(scale: Any, lower: Floats, upper: Floats) -> Floats:
    if isinstance(scale, str) and scale.strip().lower() == "range":
        return np.where(upper > lower, (upper - lower) / 2, 1)
    numbers = _per_feature(
        "--scale", scale.split(",") if isinstance(scale, str) else scale, len(lower)
    )
    if not (numbers > 1 / MAX_MAGNITUDE).all():
        raise InputError("--scale takes the word range, or positive numbers.")
    return numbers


def _is_off(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() == "none"


def _range(value: Any, width: int) -> tuple[Floats, Floats]:
    if isinstance(value, str):
        pairs = [re.split(r"\.\.|:", pair) for pair in value.split(",")]
        if any(len(pair) != 2 for pair in pairs):
            raise InputError(
                "--range takes LOW..HIGH, one for all features or one each with commas between, "
                "or none; got ",
                Private(repr(value)),
                ".",
            )
        value = list(zip(*pairs, strict=True))
    if not np.iterable(value) or len(value) != 2:  # type: ignore[arg-type]
        raise InputError("range takes (lower, upper), got ", Private(repr(value)), ".")
    lower, upper = value
    return _per_feature("--range", lower, width), _per_feature("--range", upper, width)


def _per_feature(flag: str, entries: Any, width: int) -> Floats:
    listed = list(entries) if np.iterable(entries) else [entries]
    try:
        numbers = np.array([None if _is_off(entry) else entry for entry in listed], dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{flag} takes numbers, got ", Private(repr(listed)), ".") from error
    if numbers.shape not in ((1,), (width,)):
        raise InputError(f"{flag} needs one entry or {width}, one a feature; got {len(listed)}.")
    if (np.abs(numbers) > MAX_MAGNITUDE).any():
        raise InputError(f"{flag} takes finite numbers.")
    return np.broadcast_to(numbers, width).copy()
