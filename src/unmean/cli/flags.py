"""The flags, each declared once."""

from typing import Annotated, Any

from typer import Argument, Option


def _flag(name: str, metavar: str | None, text: str, *aliases: str) -> Any:
    return Option(name, *aliases, metavar=metavar, help=text)


Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help=(
            "A CSV, TSV, XLSX, Parquet, NPY or NPZ file, or iris, wine, digits, breast-cancer "
            "or olivetti."
        ),
    ),
]
K = Annotated[str, _flag("-k", "K", "The number of clusters, or a sweep such as 2..10.")]

Restarts = Annotated[int, _flag("--restarts", "N", "Runs for each k.")]
Init = Annotated[
    str, _flag("--init", "START", "uniform (in the value range), k-means++ or random (records).")
]
MaxRounds = Annotated[int, _flag("--max-rounds", "N", "End a run after this many rounds.")]
Seed = Annotated[int, _flag("--seed", "N", "The seed of the first repeat.")]
Clients = Annotated[
    int | None,
    _flag(
        "--clients", "N", "Deal the rows out to N clients (default 3). 1: all rows are one site's."
    ),
]
Standardize = Annotated[
    bool,
    _flag("--standardize", None, "Z-score the features first; findings come back in your units."),
]

ClientColumn = Annotated[
    str | None, _flag("--client-column", "NAME", "The column that says which client holds a row.")
]
Columns = Annotated[
    list[str] | None, _flag("--columns", "A,B", "The features (default: all columns of numbers).")
]
IdColumn = Annotated[str | None, _flag("--id-column", "NAME", "The column that names a row.")]
OneHot = Annotated[
    list[str] | None, _flag("--one-hot", "A,B", "Text columns to encode as 0/1 features.")
]
DropMissing = Annotated[
    bool, _flag("--drop-missing", None, "Drop rows with a missing or unreadable value.")
]
Decimal = Annotated[
    str | None,
    _flag("--decimal", "MARK", "The decimal mark (. or ,), where the file is ambiguous."),
]
Header = Annotated[
    bool | None,
    Option(
        "--header/--no-header",
        help="Whether the file has a header (default: detected).",
        show_default=False,
    ),
]

View = Annotated[
    str | None, _flag("--view", "VIEW", "The observer: clients, totals, means, sums or labels.")
]
Last = Annotated[
    int | None, _flag("--last", "L", "The observer sees only the last L rounds of each run.")
]
Range = Annotated[
    str | None,
    _flag(
        "--range",
        "LOW..HIGH",
        "The value range that the observer knows: one, one a feature with commas, or none.",
    ),
]
Step = Annotated[
    str | None,
    _flag(
        "--step",
        "STEP",
        "The grid that the observer knows: one, one a feature with commas, or none.",
    ),
]
NRecords = Annotated[
    int | None,
    _flag("--n-records", "N", "The number of records, where the transcript does not say."),
]
Method = Annotated[
    str, _flag("--method", "NAME", "auto (the strongest that applies), tar, peel or lattice.")
]
TimeLimit = Annotated[
    float, _flag("--time-limit", "SECONDS", "Stop each attack then, and report what it has.")
]
Repeats = Annotated[
    int | None,
    _flag("--repeats", "N", "Seeds to repeat over (default: several for a small table, else 1)."),
]
Jobs = Annotated[
    int | None, _flag("--jobs", "N", "Processes to use (default: all cores, when it pays).")
]

Defence = Annotated[
    list[str] | None,
    _flag(
        "--defence",
        "NAME[:PARAM]",
        "min-size:5, round:2, final-only, dp:1[,radius][,aggregator] or group:3; may be repeated.",
    ),
]
Sensitive = Annotated[
    list[str] | None,
    _flag("--sensitive", "A,B", "Features in which no group may share a rare value."),
]

Json = Annotated[
    str | None, _flag("--json", "FILE", "Write the result as JSON; - is standard output.")
]
Csv = Annotated[
    str | None, _flag("--csv", "FILE", "Write the result as CSV; - is standard output.")
]
Report = Annotated[str | None, _flag("--report", "FILE", "Write a self-contained HTML report.")]
Scheduler = Annotated[str | None, _flag("--scheduler", "ADDRESS", "Run on this Dask cluster.")]
Redact = Annotated[
    bool,
    _flag("--redact", None, "Give row numbers and counts only: no values, ids, ranges or sums."),
]
FailOnLeak = Annotated[
    bool, _flag("--fail-on-leak", None, "Exit with 3 when a record is recovered.")
]
