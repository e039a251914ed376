"""A result as it reads in a terminal."""

import io
from collections.abc import Iterable, Iterator

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from unmean.arrays import Floats
from unmean.findings import Finding
from unmean.report.results import Result, ViewResult
from unmean.report.text import amount, number, printable
from unmean.report.verdict import verdict, worst_view

_SHORT_NAMES = {
    "clients": "server",
    "totals": "server, secure aggregation",
    "means": "outsider",
    "sums": "sees total sums",
    "labels": "server, told labels",
}
_ROWS_SHOWN = 3
_FEATURES_SHOWN = 6
_RISKIEST_SHOWN = 3


def as_text(parts: Iterable[RenderableType]) -> str:
    buffer = io.StringIO()
    console = Console(file=buffer, width=100, force_jupyter=False, color_system=None)
    for part in parts:
        console.print(part)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def plain(text: object, style: str = "") -> Text:
    return Text(printable(text), style)


def table_of(rows: list[list[str]]) -> Table:
    """The first row holds the headings."""
    table = Table(box=None, pad_edge=False)
    for heading in rows[0]:
        table.add_column(plain(heading), overflow="fold", header_style="underline")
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


def describe(result: Result) -> Iterator[RenderableType]:
    head, *sentences = verdict(result)
    yield plain(head, "bold red" if result.leaks else "bold yellow") + plain(
        " " + " ".join(sentences)
    )
    yield ""
    yield table_of(observer_rows(result))
    view = worst_view(result)
    if view.recovered:
        seed = "" if view.seed is None else f", seed {view.seed}"
        shown = view.recovered[:_ROWS_SHOWN]
        yield ""
        yield plain(
            f"{len(shown)} of the {len(view.recovered):,} recovered (view {view.view}{seed}; "
            "rows count from 0)",
            "bold",
        )
        for finding in shown:
            yield from _finding(finding, result)
    if view.repeats and view.repeats.leaking.trials > 1 and view.repeats.row_rates:
        riskiest = sorted(view.repeats.row_rates.items(), key=lambda item: (-item[1].hits, item[0]))
        listed = ", ".join(f"row {row} {rate}" for row, rate in riskiest[:_RISKIEST_SHOWN])
        yield ""
        yield plain(f"{len(riskiest):,} rows leak in some repeat. Most often: {listed}.")
    yield from bullets("Notes", notes(result))
    yield from bullets("Assumptions", result.assumptions)


def notes(result: Result) -> list[str]:
    said = list(result.notices)
    for note in dict.fromkeys(note for view in result.views for note in view.notes):
        views = [view.view for view in result.views if note in view.notes]
        said.append(note if len(views) == len(result.views) else f"View {', '.join(views)}: {note}")
    wrong = sum(view.repeats.wrong if view.repeats else view.wrong for view in result.views)
    if wrong:
        said.append(f"{wrong:,} finding(s) matched no row of the data, and are not counted.")
    return said


def observer_rows(result: Result) -> list[list[str]]:
    first = result.views[0]
    whole = f" of {result.n_records:,}" if result.n_records else ""
    rows = [["view", "observer", "recovered"]]
    if first.repeats and first.repeats.leaking.trials > 1:
        rows[0] += ["ceiling", "TAR", "repeats leaking"]
    else:
        rows[0] += ["ceiling", "TAR"] * first.scored + ["proven", "likely", "guesses"]
    return rows + [
        [view.view, _SHORT_NAMES[view.view], *_figures(view, whole)] for view in result.views
    ]


def _figures(view: ViewResult, whole: str) -> list[str]:
    if (repeats := view.repeats) and repeats.leaking.trials > 1:
        tar = f"{repeats.mean_tar:.1f} of {repeats.mean_tar_offered:.1f}"
        return [
            f"{repeats.mean_recovered:.1f}{whole}",
            f"{repeats.mean_ceiling:.1f}",
            tar,
            str(repeats.leaking),
        ]
    grades = [finding.grade for finding in view.recovered]
    ceiling = "unknown" if view.ceiling is None else amount(view.ceiling)
    scored = [ceiling, f"{view.tar} of {view.tar_offered}"] * view.scored
    counts = (grades.count("proven"), grades.count("likely"), len(view.guesses))
    return [amount(len(grades)) + whole, *scored, *map(amount, counts)]


def finding_title(finding: Finding) -> str:
    details = [
        None if finding.line is None else f"line {finding.line}",
        None if finding.id is None else f"id {finding.id}",
        finding.party,
        finding.grade,
    ]
    name = "A record" if finding.row is None else f"Row {finding.row}"
    return f"{name} ({', '.join(detail for detail in details if detail)})"


def _finding(finding: Finding, result: Result) -> Iterator[RenderableType]:
    yield plain(f"{finding_title(finding)} = {finding.evidence}")
    if result.is_redacted:
        return
    grid = Table.grid(padding=(0, 2))
    for label, values in (("recovered", finding.values), ("original", finding.original)):
        if values is not None:
            grid.add_row(label, *_cells(values))
    yield Padding(grid, (0, 2), expand=False)


def _cells(values: Floats) -> list[str]:
    cells = [number(value) for value in values[:_FEATURES_SHOWN]]
    while len(cells) > 1 and sum(len(cell) + 2 for cell in cells) > 50:
        cells.pop()
    return cells + [f"(+{len(values) - len(cells):,} more)"] * (len(values) > len(cells))
