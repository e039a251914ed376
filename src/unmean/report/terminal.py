"""A result as it reads in a terminal."""

import io
from collections.abc import Iterable, Iterator
from itertools import accumulate

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from unmean.findings import Finding
from unmean.report.tables import (
    comparison_rows,
    finding_title,
    inference_rows,
    notes,
    observer_rows,
    secret_rows,
    survey_rows,
    to_its_digits,
)
from unmean.results.audit import ResultValues, ViewResult
from unmean.results.comparison import ComparisonValues
from unmean.results.verdict import verdict, worst_view
from unmean.text import number, printable

_ROWS_SHOWN = 3
_FEATURES_SHOWN = 6
_NAME_WIDTH = 12
_UNBROKEN_WIDTH = 20
_VALUES_WIDTH = 56
_RISKIEST_SHOWN = 3


def as_text(parts: Iterable[RenderableType]) -> str:
    buffer = io.StringIO()
    console = Console(file=buffer, width=100, force_jupyter=False, color_system=None)
    for part in parts:
        show(console, part)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def show(console: Console, part: RenderableType) -> None:
    """A line of code is never wrapped, so that it can be copied."""
    console.print(part, crop=False, soft_wrap=isinstance(part, Text) and bool(part.no_wrap))


def plain(text: object, style: str = "") -> Text:
    return Text(printable(text), style)


def table_of(rows: list[list[str]]) -> Table:
    """The first row holds the headings."""
    table = Table(box=None, pad_edge=False)
    for heading in rows[0]:
        table.add_column(plain(heading), overflow="fold", header_style="underline")
    # A name such as dp:1.5,adaptive is typed back in, so it stays in one piece.
    table.columns[0].no_wrap = all(len(row[0]) <= _UNBROKEN_WIDTH for row in rows)
    for row in rows[1:]:
        table.add_row(*map(plain, row))
    return table


def bullets(title: str, lines: Iterable[str]) -> Iterator[RenderableType]:
    if lines := list(lines):
        yield ""
        yield plain(title, "bold")
        grid = Table.grid(padding=(0, 1))
        grid.add_column()
        grid.add_column(overflow="fold")
        for line in lines:
            grid.add_row("-", plain(line))
        yield grid


def describe(result: ResultValues) -> Iterator[RenderableType]:
    judged = verdict(result)
    head = plain(f"{judged.headline}:", "bold red" if result.leaks else "bold yellow")
    yield head + plain(" " + " ".join(judged.sentences))
    yield ""
    yield table_of(observer_rows(result))
    view = worst_view(result)
    if secrets := secret_rows(result):
        yield ""
        yield table_of(secrets)
    if view.inferred and not result.is_redacted:
        shown_rows = inference_rows(view, _ROWS_SHOWN)
        yield ""
        yield plain(
            f"{len(shown_rows) - 1} of the {len(view.inferred):,} inferences ({_origin(view)})",
            "bold",
        )
        yield table_of(shown_rows)
    if view.leaked:
        shown = view.leaked[:_ROWS_SHOWN]
        yield ""
        yield plain(f"{len(shown)} of the {len(view.leaked):,} recovered ({_origin(view)})", "bold")
        for finding in shown:
            yield from _finding(finding, result)
    if view.repeats and view.repeats.leaking.trials > 1 and view.repeats.row_rates:
        riskiest = sorted(view.repeats.row_rates.items(), key=lambda item: (-item[1].hits, item[0]))
        listed = ", ".join(f"row {row} {rate}" for row, rate in riskiest[:_RISKIEST_SHOWN])
        yield ""
        yield plain(f"{len(riskiest):,} rows leak in some repeat. Most often: {listed}.")
    yield from bullets("Notes", notes(result))
    yield from bullets("Assumptions", result.assumptions)


def _origin(view: ViewResult) -> str:
    seed = "" if view.seed is None else f", seed {view.seed}"
    return f"view {view.view}{seed}; rows count from 0"


def _finding(finding: Finding, result: ResultValues) -> Iterator[RenderableType]:
    yield plain(f"{finding_title(finding)} = {finding.evidence}")
    if result.is_redacted:
        return
    rows = {"recovered": finding.values, "within": None, "original": finding.original}
    if not finding.exact and finding.error_bound is not None:
        rows["recovered"], rows["within"] = to_its_digits(finding.values, finding.error_bound)
    lines = {"": [printable(name[:_NAME_WIDTH]) for name in result.features[:_FEATURES_SHOWN]]}
    lines |= {
        label: [number(value) for value in values[:_FEATURES_SHOWN]]
        for label, values in rows.items()
        if values is not None
    }
    widths = (max(map(len, column)) + 2 for column in zip(*lines.values(), strict=True))
    shown = max(1, sum(end <= _VALUES_WIDTH for end in accumulate(widths)))
    if hidden := len(finding.values) - shown:
        lines[""][shown:] = [f"(+{hidden:,} more)"]
    grid = Table.grid(padding=(0, 2))
    for label, cells in lines.items():
        grid.add_row(label, *map(Text, cells[:shown] if label else cells))
    yield Padding(grid, (0, 2), expand=False)


def describe_comparison(comparison: ComparisonValues) -> Iterator[RenderableType]:
    yield table_of(comparison_rows(comparison))
    yield ""
    yield plain("Rows that each observer gets in one run (*: people with a secret learnt)", "bold")
    yield table_of(survey_rows(comparison))
    yield from bullets("Notes", comparison.notices)
    yield from bullets("Assumptions", comparison.assumptions)
    yield ""
    yield plain("Recommendation", "bold")
    yield plain(comparison.verdict)
    if comparison.code:
        yield ""
    for line in comparison.code.splitlines():
        yield Text("    " + printable(line), no_wrap=True, overflow="ignore")
