"""The commands. Each hands its flags, by name, to the Python function of the same name."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

import unmean
from unmean.cli import flags
from unmean.cli.output import STANDARD_OUTPUT, check_targets, deliver, progress
from unmean.report.text import plural, printable

if TYPE_CHECKING:
    from unmean.report.results import Result

LEAK = 3
_OUTPUT_FLAGS = ("json", "csv", "report", "redact", "fail_on_leak", "output")

app = typer.Typer(
    help="A privacy audit for federated k-means: which records leak, to whom, and what stops it.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # its tracebacks would print records
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"unmean {version('unmean')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def _for_library(given: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name not in _OUTPUT_FLAGS}


def _pages() -> Any:
    from unmean.report import document  # Matplotlib is slow to import

    return document


def _finish(result: "Result", given: dict[str, Any]) -> None:
    from unmean.report import export, terminal

    shown = result.redacted() if given["redact"] else result
    outputs = {
        given["json"]: lambda: export.as_json(shown.to_dict()),
        given["csv"]: lambda: export.findings_csv(shown),
        given["report"]: lambda: _pages().result_page(shown),
    }
    deliver(terminal.describe(shown), outputs)
    if given["fail_on_leak"] and result.leaks:
        raise typer.Exit(LEAK)


@app.command()
def audit(
    data: flags.Data,
    k: flags.K,
    view: flags.View = None,
    last: flags.Last = None,
    repeats: flags.Repeats = None,
    restarts: flags.Restarts = 1,
    init: flags.Init = "uniform",
    max_rounds: flags.MaxRounds = 300,
    seed: flags.Seed = 0,
    clients: flags.Clients = None,
    client_column: flags.ClientColumn = None,
    columns: flags.Columns = None,
    id_column: flags.IdColumn = None,
    one_hot: flags.OneHot = None,
    standardize: flags.Standardize = False,
    drop_missing: flags.DropMissing = False,
    decimal: flags.Decimal = None,
    header: flags.Header = None,
    range: flags.Range = None,
    step: flags.Step = None,
    defence: flags.Defence = None,
    sensitive: flags.Sensitive = None,
    method: flags.Method = "auto",
    time_limit: flags.TimeLimit = 600,
    jobs: flags.Jobs = None,
    scheduler: flags.Scheduler = None,
    json: flags.Json = None,
    csv: flags.Csv = None,
    report: flags.Report = None,
    redact: flags.Redact = False,
    fail_on_leak: flags.FailOnLeak = False,
) -> None:
    """Say which rows of a table federated k-means would give away."""
    given = dict(locals())
    check_targets([json, csv, report], [data])
    with progress() as tell:
        result = unmean.audit(**_for_library(given), progress=tell)
    _finish(result, given)


@app.command()
def simulate(
    data: flags.Data,
    k: flags.K,
    output: Annotated[
        str,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="The transcript: .jsonl, .jsonl.gz, or - for standard output.",
        ),
    ],
    view: flags.View = "clients",
    last: flags.Last = None,
    restarts: flags.Restarts = 1,
    init: flags.Init = "uniform",
    max_rounds: flags.MaxRounds = 300,
    seed: flags.Seed = 0,
    clients: flags.Clients = None,
    client_column: flags.ClientColumn = None,
    columns: flags.Columns = None,
    id_column: flags.IdColumn = None,
    one_hot: flags.OneHot = None,
    standardize: flags.Standardize = False,
    drop_missing: flags.DropMissing = False,
    decimal: flags.Decimal = None,
    header: flags.Header = None,
    range: flags.Range = None,
    step: flags.Step = None,
    defence: flags.Defence = None,
    sensitive: flags.Sensitive = None,
) -> None:
    """Run federated k-means on a table, and write what one observer sees."""
    given = dict(locals())
    check_targets([output], [data])
    with progress():
        transcript = unmean.simulate(**_for_library(given))
    for warning in transcript.warnings:
        print(printable(warning), file=sys.stderr)
    if output == STANDARD_OUTPUT:
        sys.stdout.writelines(transcript.lines())
        return
    transcript.save(output)
    runs = plural(len({message.run for message in transcript.messages}), "run")
    print(
        printable(f"Wrote {runs} (view {transcript.view}) to {output}. Treat it as personal data.")
    )


@app.command()
def attack(
    transcript: Annotated[
        str,
        typer.Argument(
            metavar="TRANSCRIPT",
            help="A transcript, or a history of centroids (NPY, NPZ or a long table).",
        ),
    ],
    truth: Annotated[
        str | None,
        typer.Option("--truth", metavar="DATA", help="The data, to score the findings against."),
    ] = None,
    view: flags.View = None,
    last: flags.Last = None,
    range: flags.Range = None,
    step: flags.Step = None,
    n_records: flags.NRecords = None,
    method: flags.Method = "auto",
    time_limit: flags.TimeLimit = 600,
    client_column: flags.ClientColumn = None,
    columns: flags.Columns = None,
    id_column: flags.IdColumn = None,
    one_hot: flags.OneHot = None,
    drop_missing: flags.DropMissing = False,
    decimal: flags.Decimal = None,
    header: flags.Header = None,
    json: flags.Json = None,
    csv: flags.Csv = None,
    report: flags.Report = None,
    redact: flags.Redact = False,
    fail_on_leak: flags.FailOnLeak = False,
) -> None:
    """Say which records can be read out of a transcript."""
    given = dict(locals())
    check_targets([json, csv, report], [transcript, truth])
    with progress():
        result = unmean.attack(**_for_library(given))
    _finish(result, given)


@app.command()
def defend(
    data: flags.Data,
    k: flags.K,
    defence: flags.Defence = None,
    sensitive: flags.Sensitive = None,
    view: flags.View = "clients",
    repeats: flags.Repeats = None,
    restarts: flags.Restarts = 1,
    init: flags.Init = "uniform",
    max_rounds: flags.MaxRounds = 300,
    seed: flags.Seed = 0,
    clients: flags.Clients = None,
    client_column: flags.ClientColumn = None,
    columns: flags.Columns = None,
    id_column: flags.IdColumn = None,
    one_hot: flags.OneHot = None,
    standardize: flags.Standardize = False,
    drop_missing: flags.DropMissing = False,
    decimal: flags.Decimal = None,
    header: flags.Header = None,
    range: flags.Range = None,
    step: flags.Step = None,
    time_limit: flags.TimeLimit = 600,
    jobs: flags.Jobs = None,
    scheduler: flags.Scheduler = None,
    json: flags.Json = None,
    csv: flags.Csv = None,
    report: flags.Report = None,
    redact: flags.Redact = False,
) -> None:
    """Compare defences: what each stops, and what it costs. Each --defence is tried alone."""
    given = dict(locals())
    check_targets([json, csv, report], [data])
    with progress() as tell:
        compared = unmean.defend(**_for_library(given), progress=tell)
    from unmean.report import comparison, export

    shown = compared.redacted() if redact else compared
    outputs = {
        json: lambda: export.as_json(shown.to_dict()),
        csv: lambda: comparison.comparison_csv(shown),
        report: lambda: _pages().comparison_page(shown),
    }
    deliver(comparison.describe_comparison(shown), outputs)


@app.command()
def reproduce(
    paper: Annotated[str, typer.Argument(metavar="PAPER", help="tar or hssp.")],
    output: Annotated[
        str,
        typer.Option(
            "-o",
            "--output",
            metavar="DIR",
            help="The folder for index.html, the tables and the figures.",
        ),
    ],
    quick: Annotated[
        bool, typer.Option("--quick", help="A few runs only, to see that it works.")
    ] = False,
    faces: Annotated[
        str | None,
        typer.Option(
            "--faces",
            metavar="FILE",
            help="The Olivetti faces as NPZ (default: scikit-learn's loader).",
        ),
    ] = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Rerun a paper's experiments, and set the results beside its own."""
    given = dict(locals())
    with progress() as tell:
        reproduction = unmean.reproduce(**given, progress=tell)
    print(*reproduction.summary, printable(f"Open {reproduction.page}"), sep="\n")
