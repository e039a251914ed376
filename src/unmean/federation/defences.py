"""The defences, as `--defence` spells them, and the two that only edit a message."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unmean.arrays import Floats, Mask
from unmean.errors import InputError, positive_number, whole_number

_SPELLINGS = "min-size:N, round:DECIMALS, final-only, dp:EPSILON[,radius][,aggregator] or group:M"
MAX_EPSILON = 1e12


@dataclass(frozen=True)
class Privacy:
    epsilon: float
    radius_bounded: bool = False
    by_aggregator: bool = False  # otherwise each client adds its own noise


@dataclass(frozen=True)
class Defences:
    spelled: tuple[str, ...] = ()
    min_size: int = 0
    decimals: int | None = None
    final_only: bool = False
    privacy: Privacy | None = None
    group_size: int = 0

    @property
    def blurs(self) -> bool:
        """Whether a record could come out nearly, but not exactly, right."""
        return bool(self.privacy or self.group_size or self.decimals is not None)

    def rounded(self, values: Floats) -> Floats:
        return values if self.decimals is None else values.round(self.decimals)

    def disclosed(self, counts: Floats, sums: Floats) -> tuple[Floats, Floats, Mask]:
        """A message after the smallest-size rule and rounding, and which clusters it keeps back."""
        small = counts < (self.min_size or -np.inf)
        return np.where(small, 0, counts), np.where(small[:, None], 0, self.rounded(sums)), small


def parse_defences(specs: str | Sequence[str] | None) -> Defences:
    """
    >>> parse_defences(["group:3", "round"]).spelled
    ('group:3', 'round:2')
    """
    defences, names = Defences(), set()
    listed = [specs] if isinstance(specs, str) else specs or ()
    for spec in (part for entry in listed for part in str(entry).split("+")):
        name, _, parameter = spec.strip().lower().partition(":")
        if name in names:
            raise InputError(f"--defence {name} is given twice.")
        names.add(name)
        parameter = parameter or {"min-size": "5", "round": "2", "dp": "1", "group": "3"}.get(
            name, ""
        )
        try:
            defences = _with(defences, name, parameter)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"--defence takes {_SPELLINGS}; got {spec!r}.") from error
        spelled = f"{name}:{parameter}".removesuffix(":")
        defences = replace(defences, spelled=(*defences.spelled, spelled))
    return defences


def _with(defences: Defences, name: str, parameter: str) -> Defences:
    if name == "min-size":
        return replace(defences, min_size=whole_number("min-size", int(parameter), 1, 10**12))
    if name == "round":
        return replace(defences, decimals=whole_number("round", int(parameter), -15, 15))
    if name == "group":
        return replace(defences, group_size=whole_number("group", int(parameter), 2, 1000))
    if name == "final-only" and not parameter:
        return replace(defences, final_only=True)
    epsilon, *variants = (part.strip() for part in parameter.split(","))
    if name != "dp" or not set(variants) <= {"radius", "aggregator"}:
        raise ValueError(name)
    if not 1e-4 <= positive_number("epsilon", float(epsilon)) <= MAX_EPSILON:
        raise InputError(f"epsilon must lie between 0.0001 and {MAX_EPSILON:g}, got {epsilon}.")
    return replace(
        defences, privacy=Privacy(float(epsilon), "radius" in variants, "aggregator" in variants)
    )
