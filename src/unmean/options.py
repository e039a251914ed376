"""Every option, declared once. From here it reaches the command line, the Python keywords and the
settings that a result records. Imports nothing heavy, since `--help` needs it."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import MISSING, Field, dataclass, field, fields
from functools import partial
from typing import Any, TypeVar

from unmean import limits
from unmean.errors import InputError, one_of, positive_number, whole_number
from unmean.notices import Private
from unmean.platforms import PLATFORMS, SET_BY_PLATFORM, Platform

Names = str | Sequence[str] | None
ClusterCounts = int | str | Iterable[int]
Function = TypeVar("Function", bound=Callable[..., Any])

STARTS = ("uniform", "normal", "k-means++", "random")


@dataclass(frozen=True)
class Flag:
    help: str
    kind: Any  # of its value on the command line
    metavar: str | None
    spellings: tuple[str, ...]  # none: as the keyword, with dashes
    check: Callable[[str, Any], Any] | None  # gives the value in its one form, or refuses it
    private: bool  # `--redact` leaves it out of the recorded settings
    recorded: bool  # false if it cannot change a result
    names_data: bool  # it takes a table, or the name of one


def option(
    default: Any,
    kind: Any,
    metavar: str | None,
    help: str,
    *spellings: str,
    check: Callable[[str, Any], Any] | None = None,
    private: bool = False,
    recorded: bool = True,
    names_data: bool = False,
) -> Any:
    flag = Flag(help, kind, metavar, spellings, check, private, recorded, names_data)
    return field(default=default, metadata={"flag": flag})


def names_in(names: Names) -> list[str]:
    entries = [names] if isinstance(names, str) else names or ()
    return [part.strip() for entry in entries for part in str(entry).split(",")]


def flags_of(options: Any) -> Iterator[tuple[Field[Any], Flag]]:
    return ((entry, entry.metadata["flag"]) for entry in fields(options))


def spellings(entry: Field[Any]) -> tuple[str, ...]:
    return entry.metadata["flag"].spellings or ("--" + entry.name.replace("_", "-"),)


def takes(options: type["Options"]) -> Callable[[Function], Function]:
    """Shows a function's `**keywords` as the options that they are, to `help` and to editors."""

    def with_signature(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        added = [
            inspect.Parameter(entry.name, inspect.Parameter.KEYWORD_ONLY, default=entry.default)
            for entry in fields(options)
            if entry.name not in signature.parameters
        ]
        function.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        return function

    return with_signature


def cluster_counts(flag: str, k: ClusterCounts) -> tuple[int, ...]:
    """One k or a sweep.

    >>> cluster_counts("-k", "2..4"), cluster_counts("-k", 3)
    ((2, 3, 4), (3,))
    """
    if isinstance(k, str):
        sweep = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:(?:\.\.|-)\s*([0-9]{1,9})\s*)?", k)
        if not sweep or int(sweep[2] or sweep[1]) < int(sweep[1]):
            raise InputError(
                f"{flag} takes a number or a sweep such as 2..10, got ", Private(repr(k)), "."
            )
        k = range(int(sweep[1]), int(sweep[2] or sweep[1]) + 1)
    listed = k if isinstance(k, Iterable) else [k]
    counts = {whole_number("k", one, 1, limits.MAX_CLUSTERS) for one in listed}
    if not counts:
        raise InputError("k names no number of clusters.")
    return tuple(sorted(counts))


def _between(least: int, most: int | None = None) -> Callable[[str, Any], int]:
    return partial(whole_number, least=least, most=most)


def _job_count(flag: str, jobs: Any) -> int:
    return -1 if jobs == -1 else whole_number(flag, jobs, 1, limits.MAX_JOBS)


@dataclass(frozen=True, kw_only=True)
class Options:
    def __post_init__(self) -> None:
        for entry, flag in flags_of(self):
            value = getattr(self, entry.name)
            if flag.check and not (value is None and entry.default is None):
                object.__setattr__(self, entry.name, flag.check(spellings(entry)[0], value))


# fmt: off
@dataclass(frozen=True, kw_only=True)
class TableOptions(Options):
    client_column: str | None = option(
        None, str, "NAME", "The column that says which client holds a row.", private=True)
    columns: Names = option(
        None, list[str], "A,B", "The features (default: all columns of numbers).", private=True)
    id_column: str | None = option(
        None, str, "NAME", "The column that names a row.", private=True)
    release_column: str | None = option(
        None, str, "NAME", "The column that says with which release a row joins the study.",
        private=True)
    one_hot: Names = option(
        None, list[str], "A,B", "Text columns to encode as 0/1 features.", private=True)
    drop_missing: bool = option(
        False, bool, None, "Drop rows with a missing or unreadable value.")
    impute: str | None = option(
        None, str, "HOW", "Fill each gap with its column's median or mean (text: the commonest).",
        check=partial(one_of, choices=("median", "mean")))
    sheet: str | None = option(
        None, str, "NAME", "The workbook's sheet, or its number among the visible ones.",
        private=True)
    decimal: str | None = option(
        None, str, "MARK", "The decimal mark (. or ,), where the file is ambiguous.")
    header: bool | None = option(
        None, bool, None, "Whether the file has a header (default: detected).",
        "--header/--no-header")

    @property
    def named_features(self) -> list[str]:
        """Columns that a command's other options take to be features."""
        lists = (getattr(self, name, None) for name in ("sensitive", "known_columns"))
        return [name for names in lists for name in names_in(names)]

    def may_use(self, column: str) -> bool:
        """False for a column that --columns leaves out, and that no other option needs."""
        roles = (self.columns, self.one_hot, self.client_column, self.release_column)
        named = [name for names in roles for name in names_in(names)] + self.named_features
        return not self.columns or column.strip().casefold() in map(str.casefold, named)


@dataclass(frozen=True, kw_only=True)
class RangeOptions(Options):
    range: Any = option(
        None, str, "LOW..HIGH",
        "The value range that the observer knows: one, one a feature with commas, or none.",
        private=True)
    step: Any = option(
        None, str, "STEP",
        "The grid that the observer knows: one, one a feature with commas, or none.",
        private=True)


@dataclass(frozen=True, kw_only=True)
class SeedOption(Options):
    seed: int = option(0, int, "N", "The seed of the first repeat.", check=_between(0))


@dataclass(frozen=True, kw_only=True)
class StudyOptions(RangeOptions, SeedOption):
    k: Any = option(
        MISSING, str, "K", "The number of clusters, or a sweep such as 2..10.", "-k",
        check=cluster_counts)
    platform: str | None = option(
        None, str, "NAME", f"Audit what it runs: {', '.join(PLATFORMS)}. Other flags override it.",
        check=partial(one_of, choices=PLATFORMS))
    protocol: str = option(
        None, str, "NAME",
        "What clients send: lloyd (default), local:N, one-shot[:counts], mini-batch:B, spherical, "
        "running-mean, fuzzy:M or gmm.")
    wire: str = option(
        None, str, "TYPE", "Cast each message: float64 (default), float32 or float16.",
        check=partial(one_of, choices=("float64", "float32", "float16")))
    restarts: int = option(
        1, int, "N", "Runs for each k.", check=_between(1, limits.MAX_RESTARTS))
    init: str = option(
        None, str, "START",
        "uniform (in the value range; default), normal, k-means++ or random (records).",
        check=partial(one_of, choices=STARTS))
    max_rounds: int = option(
        None, int, "N", "End a run after this many rounds (default 300).", check=_between(1))
    clients: int | None = option(
        None, int, "N", "Deal the rows out to N clients (default 3). 1: all rows are one site's.",
        check=_between(1, limits.MAX_CLIENTS))
    standardize: bool = option(
        False, bool, None, "Z-score the features first; findings come back in your units.")
    scale: Any = option(
        None, str, "SCALE",
        "Scale by public numbers, as DP needs: range, or a number a feature with commas.",
        private=True)
    defence: Names = option(
        None, list[str], "NAME[:PARAM]",
        "min-size:5, round:2, final-only, dp:1[,adaptive|radius][,aggregator] or group:3; may be "
        "repeated.")
    sensitive: Names = option(
        None, list[str], "A,B",
        "Features whose rare values no cluster or group may share. A text column becomes features.",
        private=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in SET_BY_PLATFORM:
            if getattr(self, name) is None:
                object.__setattr__(self, name, getattr(self.preset, name))

    @property
    def preset(self) -> Platform:
        return PLATFORMS.get(self.platform or "", Platform())

    @property
    def starts_from_records(self) -> bool:
        return self.init in ("k-means++", "random")


@dataclass(frozen=True, kw_only=True)
class ViewOptions(Options):
    view: str | None = option(
        None, str, "VIEW",
        "The observer: clients, totals, means, sums, labels, participant, dishonest, final or all.")
    colluding: Names = option(
        None, list[str], "A,B", "The clients that are the participant (default: the largest).",
        private=True)


@dataclass(frozen=True, kw_only=True)
class KnownColumnsOption(Options):
    known_columns: Names = option(
        None, list[str], "A,B", "The observer knows these of every row, and who is at which site.",
        private=True)


@dataclass(frozen=True, kw_only=True)
class SightOptions(ViewOptions):
    last: int | None = option(
        None, int, "L", "The observer sees only the last L rounds of each run.", check=_between(1))


@dataclass(frozen=True, kw_only=True)
class TimeOptions(Options):
    time_limit: float = option(
        600.0, float, "SECONDS", "Stop each attack and ceiling then, and report what it has.",
        check=positive_number)
    deadline: float | None = option(
        None, float, "SECONDS", "End the whole command then, and report what it has found.",
        check=positive_number)


@dataclass(frozen=True, kw_only=True)
class MethodOptions(TimeOptions):
    method: str = option(
        "auto", str, "NAME", "auto (the strongest that applies), tar, peel or lattice.")


@dataclass(frozen=True, kw_only=True)
class WorkerOptions(Options):
    jobs: int | None = option(
        None, int, "N", "Processes to use (default: all cores, when it pays).",
        check=_job_count, recorded=False)
    scheduler: str | None = option(
        None, str, "ADDRESS", "Run on this Dask cluster.", recorded=False)


@dataclass(frozen=True, kw_only=True)
class RepeatOptions(WorkerOptions):
    repeats: int | None = option(
        None, int, "N", "Seeds to repeat over (default: up to 20, by the work).",
        check=_between(1, limits.MAX_REPEATS))


# One class a command. A dataclass lists its last base's fields first, and so does `--help`.

@dataclass(frozen=True, kw_only=True)
class SimulateOptions(TableOptions, SightOptions, StudyOptions):
    pass


@dataclass(frozen=True, kw_only=True)
class AuditOptions(RepeatOptions, MethodOptions, KnownColumnsOption, SimulateOptions):
    pass


@dataclass(frozen=True, kw_only=True)
class DefendOptions(
    RepeatOptions, TimeOptions, KnownColumnsOption, TableOptions, ViewOptions, StudyOptions
):
    pass


@dataclass(frozen=True, kw_only=True)
class AttackOptions(TableOptions, MethodOptions, RangeOptions, SightOptions):
    truth: Any = option(
        None, str, "DATA", "The data, to score the findings against.",
        private=True, names_data=True)
    known: Any = option(
        None, str, "FILE", "People of whom the observer knows some features, and perhaps `party`.",
        private=True, names_data=True)
    known_is_everyone: bool = option(
        False, bool, None, "The --known people are exactly the study's rows.")
    protocol: str | None = option(
        None, str, "NAME", "What the clients sent, where the transcript does not say.")
    expect: str | None = option(
        None, str, "dp:EPSILON", "Your own claim; the noise must be as large as it needs.")
    ignore_keys: Names = option(
        None, list[str], "A,B", "Keys of your own that say nothing of the rows, such as a time.",
        private=True)
    n_records: int | None = option(
        None, int, "N", "The number of records, where the transcript does not say.",
        check=_between(1, limits.MAX_RECORDS))


@dataclass(frozen=True, kw_only=True)
class ReproduceOptions(WorkerOptions, SeedOption):
    quick: bool = option(False, bool, None, "A few runs only, to see that it works.")
    faces: Any = option(
        None, str, "FILE", "The Olivetti faces as NPZ (default: scikit-learn's loader).")
# fmt: on

COMMANDS: dict[str, type[Options]] = {
    "audit": AuditOptions,
    "simulate": SimulateOptions,
    "attack": AttackOptions,
    "defend": DefendOptions,
    "reproduce": ReproduceOptions,
}
