"""The commands. Each hands its flags, by name, to the Python function of the same name."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

import unmean
from unmean.cli.flags import (
    Command,
    FolderFlags,
    OutputFlags,
    TranscriptFlags,
    VerdictFlags,
    as_typer_command,
)
from unmean.cli.output import STANDARD_OUTPUT, check_targets, deliver, progress
from unmean.options import COMMANDS, Options
from unmean.text import plural, printable

if TYPE_CHECKING:
    from unmean.report.outputs import Outputs, Result

LEAK, NOT_CLEAN = 3, 4
_DATA = (
    "A CSV, TSV, XLSX, Parquet, SPSS, Stata, SAS, NPY or NPZ file; or iris, wine, digits, "
    "breast-cancer or olivetti."
)
_TRANSCRIPT = "A transcript, or a history of centroids (NPY, NPZ or a long table)."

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


def _command(metavar: str, help: str, own: type[Options]) -> Callable[[Command], Command]:
    def register(command: Command) -> Command:
        argument, name = typer.Argument(metavar=metavar, help=help), command.__name__
        app.command(name)(as_typer_command(command, argument, COMMANDS[name], own))
        return command

    return register


def _targets(flags: OutputFlags) -> list[str | None]:
    return [flags.json, flags.csv, flags.report]


def _show(result: "Outputs", flags: OutputFlags) -> None:
    # Each is written as soon as it is ready, since the report can take long.
    plain = result.redacted(report=False) if flags.redact else result

    def page() -> str:
        with progress():
            return (result.redacted() if flags.redact else result)._page()

    deliver(
        plain._summary(), dict(zip(_targets(flags), (plain._json, plain._csv, page), strict=True))
    )
    if (flags.report or "").lower().endswith((".pdf", ".doc", ".docx")):
        print(
            "The report is a web page, whatever its name: rename it to .html, and print it to PDF "
            "from a browser.",
            file=sys.stderr,
        )


def _conclude(result: "Result", flags: VerdictFlags) -> None:
    _show(result, flags)
    if result.leaks and (flags.fail_on_leak or flags.fail_unless_clean):
        raise typer.Exit(LEAK)
    if flags.fail_unless_clean and not result.is_clean:
        raise typer.Exit(NOT_CLEAN)
    if flags.fail_on_leak and not result.is_clean:
        print(
            "Warning: --fail-on-leak passes this result, but it is not clean. "
            "--fail-unless-clean would fail it.",
            file=sys.stderr,
        )


@_command("DATA", _DATA, VerdictFlags)
def audit(data: str, keywords: dict[str, Any], flags: VerdictFlags) -> None:
    """Say which rows of a table federated k-means would give away."""
    check_targets(_targets(flags), [data])
    with progress() as tell:
        result = unmean.audit(data, **keywords, progress=tell)
    _conclude(result, flags)


@_command("DATA", _DATA, TranscriptFlags)
def simulate(data: str, keywords: dict[str, Any], flags: TranscriptFlags) -> None:
    """Run federated k-means on a table, and write what one observer sees."""
    check_targets([flags.output], [data])
    with progress():
        transcript = unmean.simulate(data, **keywords)
    for warning in transcript.warnings:
        print(printable(warning), file=sys.stderr)
    if flags.output == STANDARD_OUTPUT:
        sys.stdout.writelines(transcript.lines())
        return
    transcript.save(flags.output)
    runs = plural(len({message.run_name for message in transcript.messages}), "run")
    where = printable(flags.output)
    print(f"Wrote {runs} (view {transcript.view}) to {where}. Treat it as personal data.")


@_command("TRANSCRIPT", _TRANSCRIPT, VerdictFlags)
def attack(transcript: str, keywords: dict[str, Any], flags: VerdictFlags) -> None:
    """Say which records can be read out of a transcript."""
    check_targets(_targets(flags), [transcript, keywords["truth"], keywords["known"]])
    with progress():
        result = unmean.attack(transcript, **keywords)
    _conclude(result, flags)


@_command("DATA", _DATA, OutputFlags)
def defend(data: str, keywords: dict[str, Any], flags: OutputFlags) -> None:
    """Compare defences: what each stops, and what it costs. Each --defence is tried alone."""
    check_targets(_targets(flags), [data])
    with progress() as tell:
        comparison = unmean.defend(data, **keywords, progress=tell)
    _show(comparison, flags)


@_command("PAPER", "tar or hssp.", FolderFlags)
def reproduce(paper: str, keywords: dict[str, Any], flags: FolderFlags) -> None:
    """Rerun a paper's experiments, and set the results beside its own."""
    with progress() as tell:
        reproduction = unmean.reproduce(paper, flags.output, **keywords, progress=tell)
    print(*reproduction.summary, printable(f"Open {reproduction.page}"), sep="\n")
