"""The settings of a simulated study, checked once at the door."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from unmean.errors import InputError, one_of, whole_number
from unmean.federation.defences import Defences, parse_defences
from unmean.transcript.fields import MAX_CLUSTERS

STARTS = ("uniform", "k-means++", "random")
MAX_CLIENTS = 10_000
MAX_RESTARTS = 10_000

ClusterCounts = int | str | Iterable[int]


class StudyOptions(TypedDict, total=False):
    restarts: int
    init: str
    max_rounds: int
    seed: int
    clients: int | None
    standardize: bool
    range: str | Sequence[Any] | None
    step: str | float | Sequence[float | None] | None
    defence: str | Sequence[str] | None
    sensitive: str | Sequence[str] | None


@dataclass(frozen=True)
class Settings:
    k: tuple[int, ...]
    restarts: int = 1
    init: str = "uniform"
    max_rounds: int = 300
    seed: int = 0
    clients: int | None = None  # three, or as many as the client column names
    standardize: bool = False
    range: Any = None  # None: the data's own
    step: Any = None
    defence: str | Sequence[str] | None = None
    sensitive: str | Sequence[str] | None = None

    @property
    def defences(self) -> Defences:
        return parse_defences(self.defence)

    def __post_init__(self) -> None:
        parse_defences(self.defence)
        whole_number("--restarts", self.restarts, 1, MAX_RESTARTS)
        whole_number("--max-rounds", self.max_rounds, 1)
        whole_number("--seed", self.seed, 0)
        object.__setattr__(self, "init", one_of("--init", self.init, STARTS))
        if self.clients is not None:
            whole_number("--clients", self.clients, 1, MAX_CLIENTS)


def cluster_counts(k: ClusterCounts) -> tuple[int, ...]:
    """One k or a sweep.

    >>> cluster_counts("2..4"), cluster_counts(3)
    ((2, 3, 4), (3,))
    """
    if isinstance(k, str):
        sweep = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:(?:\.\.|-)\s*([0-9]{1,9})\s*)?", k)
        if not sweep or int(sweep[2] or sweep[1]) < int(sweep[1]):
            raise InputError(f"-k takes a number or a sweep such as 2..10, got {k!r}.")
        k = range(int(sweep[1]), int(sweep[2] or sweep[1]) + 1)
    counts = {
        whole_number("k", one, 1, MAX_CLUSTERS) for one in (k if isinstance(k, Iterable) else [k])
    }
    if not counts:
        raise InputError("k names no number of clusters.")
    return tuple(sorted(counts))
