"""What `defend` returns: the defences side by side, and which to take."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from rich.console import RenderableType

from unmean.federation.defences import parse_defences
from unmean.federation.views import OBSERVERS
from unmean.files import PathLike, write_text
from unmean.report.export import as_csv, as_json
from unmean.report.terminal import as_text, bullets, plain, table_of
from unmean.report.text import without_quotes
from unmean.scoring.nearness import NearCopies
from unmean.scoring.rates import Rate

FORMAT = "unmean-defences"
VERSION = 1
_AFFORDABLE = 0.10  # rise in k-means cost
_CHEAP = 0.03


@dataclass(frozen=True)
class DefenceResult:
    """One defence over the repeats. Counts are means a repeat."""

    defence: str
    view: str
    recovered: float
    ceiling: float
    leaking: Rate
    group_means: float  # of small groups, that the sums determine
    near_copies: NearCopies | None
    shared_values: float | None  # None if no column is sensitive
    cost_rise: float
    agreement: float  # adjusted Rand index with the undefended clustering
    guarantee: str

    @property
    def copies_leak(self) -> bool:
        return self.near_copies is not None and self.near_copies.above_control


@dataclass(frozen=True, repr=False)
class Comparison:
    defences: tuple[DefenceResult, ...]  # the first is no defence
    n_records: int
    sensitive: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    is_redacted: bool = False

    @property
    def recommended(self) -> DefenceResult:
        """First a guarantee with no exact record, then an affordable cost, no shared value and no
        near copy. Among equals: the fewest near copies if that is cheap, or else the cheapest."""

        def faults(one: DefenceResult) -> tuple[float, ...]:
            exposed = round(max(one.recovered, one.ceiling) / self.n_records, 2)
            copies = one.near_copies.members if one.near_copies and one.copies_leak else 0
            return (
                exposed if one.guarantee else 1 + one.recovered,
                one.cost_rise if one.cost_rise > _AFFORDABLE else 0,
                one.shared_values or 0,
                one.copies_leak,
                copies if one.cost_rise <= _CHEAP else self.n_records * one.leaking.trials,
                one.cost_rise,
            )

        return min(self.defences, key=faults)

    @property
    def verdict(self) -> str:
        base, best = self.defences[0], self.recommended
        promise = (best.guarantee or "none") + " (the notes say how to make it hold)" * (
            "void" in best.guarantee
        )
        return (
            f"Use {best.defence}. Rows recovered by {OBSERVERS[base.view]} go from "
            f"{base.recovered:.1f} "
            f"to {best.recovered:.1f} of {self.n_records:,}; the k-means cost changes by "
            f"{best.cost_rise:+.1%}, and agreement with the undefended clustering is "
            f"{best.agreement:.2f}. "
            f"Guarantee: {promise}. Still leaks: {'; '.join(_remaining(best))}."
        )

    @property
    def code(self) -> str:
        """The lines that apply the recommended defence."""
        return _code(self.recommended.defence, self.sensitive)

    def redacted(self) -> "Comparison":
        settings = {
            key: value for key, value in self.settings.items() if key not in ("range", "step")
        }
        names = tuple(name.partition("=")[0] for name in self.sensitive)
        return replace(
            self,
            settings=settings,
            sensitive=names,
            notices=tuple(map(without_quotes, self.notices)),
            is_redacted=True,
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            "verdict": self.verdict,
            "recommended": self.recommended.defence,
            "code": self.code,
            "n_records": self.n_records,
            "defences": [_flat(one) for one in self.defences],
            "settings": dict(self.settings),
            "assumptions": list(self.assumptions),
            "notices": list(self.notices),
        }

    def save_json(self, path: PathLike) -> None:
        write_text(path, as_json(self.to_dict()))

    def save_csv(self, path: PathLike) -> None:
        write_text(path, comparison_csv(self))

    def save_report(self, path: PathLike) -> None:
        from unmean.report.document import comparison_page

        write_text(path, comparison_page(self))

    def _repr_html_(self) -> str:
        from unmean.report.document import comparison_page, in_frame

        return in_frame(comparison_page(self))

    def __repr__(self) -> str:
        return as_text(describe_comparison(self))


def _remaining(best: DefenceResult) -> list[str]:
    leaks = {
        f"{max(best.recovered, best.ceiling):.1f} row(s) exactly": best.recovered or best.ceiling,
        f"the means of {best.group_means:.1f} small group(s), more with restarts": best.group_means,
        f"near copies of {best.near_copies} of the rows": best.copies_leak,
        f"a rare value of {best.shared_values or 0:.1f} row(s) (name its column in "
        "--sensitive)": best.shared_values,
    }
    return [leak for leak, found in leaks.items() if found] or [
        "nothing that these attacks measure"
    ]


def _code(defence: str, sensitive: tuple[str, ...]) -> str:
    if defence in ("none", "secure aggregation"):
        return "# Nothing to change in the clients' k-means step."
    defences, lines = parse_defences(defence.removesuffix(", diverse")), []
    if defences.group_size:
        diverse = f", sensitive={list(sensitive)!r}" if defence.endswith("diverse") else ""
        lines += [
            f"groups = unmean.Grouper({defences.group_size}{diverse}).fit(X)  # once, at "
            "each client",
            'groups.save("groups.json")  # later: unmean.Grouper.load("groups.json", X)',
            "counts, sums = groups.step(centroids)  # each round, in place of the step on X",
        ]
    if defences.privacy:
        lines += [
            "# Each round, clip the rows to a public range and add Gaussian noise to "
            "counts and sums",
            "# (docs/defences.md gives the scale). To try it on your rows:",
            f"unmean.simulate(X, k, defence={defence!r}, range=(lower, upper))",
        ]
    if defences.min_size:
        lines += [f"small = counts < {defences.min_size}", "counts[small], sums[small] = 0, 0"]
    if defences.decimals is not None:
        lines.append(f"sums = sums.round({defences.decimals})")
    if defences.final_only:
        lines.append(
            "# Run all rounds under secure computation, and open the final centroids only."
        )
    return "\n".join(lines)


def _flat(one: DefenceResult) -> dict[str, Any]:
    copies = one.near_copies
    flat = {
        key: value for key, value in asdict(one).items() if key not in ("leaking", "near_copies")
    }
    return flat | {
        "leaking_repeats": one.leaking.hits,
        "repeats": one.leaking.trials,
        "near_copies": copies and copies.members,
        "near_copies_control": copies and copies.control,
        "near_copies_of": copies and copies.rows,
        "near_copies_above_control": one.copies_leak,
    }


def comparison_csv(comparison: Comparison) -> str:
    rows = [_flat(one) for one in comparison.defences]
    return as_csv([list(rows[0]), *(list(row.values()) for row in rows)])


def comparison_rows(comparison: Comparison) -> list[list[str]]:
    rows = [
        [
            "defence",
            "recovered",
            "ceiling",
            "near copies / control",
            "shared values",
            "cost",
            "ARI",
            "guarantee",
        ]
    ]
    for one in comparison.defences:
        copies = one.near_copies
        near = (
            "-"
            if copies is None
            else f"{copies.members / copies.rows:.1%} / {copies.control / copies.rows:.1%}"
        )
        shared = "-" if one.shared_values is None else f"{one.shared_values:.1f}"
        rows.append(
            [
                one.defence,
                f"{one.recovered:.1f}",
                f"{one.ceiling:.1f}",
                near + " !" * one.copies_leak,
                shared,
                f"{one.cost_rise:+.1%}",
                f"{one.agreement:.2f}",
                one.guarantee or "none",
            ]
        )
    return rows


def describe_comparison(comparison: Comparison) -> Iterator[RenderableType]:
    yield table_of(comparison_rows(comparison))
    yield from bullets("Notes", comparison.notices)
    yield from bullets("Assumptions", comparison.assumptions)
    yield ""
    yield plain("Recommendation", "bold")
    yield plain(comparison.verdict)
    yield ""
    for line in comparison.code.splitlines():
        yield plain("    " + line)
