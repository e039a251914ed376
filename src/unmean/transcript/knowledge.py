"""The value range and grid that a user says the observer knows (`--range`, `--step`)."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from unmean.arrays import Floats
from unmean.errors import InputError
from unmean.transcript.fields import MAX_MAGNITUDE, check_header
from unmean.transcript.model import Header


def with_knowledge(header: Header, width: int, value_range: Any, step: Any) -> Header:
    """None leaves the header's own, and "none" takes it away."""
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


def _is_off(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() == "none"


def _range(value: Any, width: int) -> tuple[Floats, Floats]:
    if isinstance(value, str):
        pairs = [re.split(r"\.\.|:", pair) for pair in value.split(",")]
        if any(len(pair) != 2 for pair in pairs):
            raise InputError(
                f"--range takes LOW..HIGH, one for all features or one each with commas between, "
                f"or none; got {value!r}."
            )
        value = list(zip(*pairs, strict=True))
    if not np.iterable(value) or len(value) != 2:  # type: ignore[arg-type]
        raise InputError(f"range takes (lower, upper), got {value!r}.")
    lower, upper = value
    return _per_feature("--range", lower, width), _per_feature("--range", upper, width)


def _per_feature(flag: str, entries: Any, width: int) -> Floats:
    listed = list(entries) if np.iterable(entries) else [entries]
    try:
        numbers = np.array([None if _is_off(entry) else entry for entry in listed], dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{flag} takes numbers, got {listed!r}.") from error
    if numbers.shape not in ((1,), (width,)):
        raise InputError(f"{flag} needs one entry or {width}, one a feature; got {len(listed)}.")
    if (np.abs(numbers) > MAX_MAGNITUDE).any():
        raise InputError(f"{flag} takes finite numbers.")
    return np.broadcast_to(numbers, width).copy()
