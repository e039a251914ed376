"""The command line. Commands parse and print; the library does neither."""

import signal
import sys

from unmean.cli.commands import app
from unmean.errors import InputError
from unmean.report.text import printable, without_quotes

BAD_INPUT = 2


def main() -> None:
    # Being terminated unwinds as Ctrl-C does, so that no draft of an output is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="unmean")
    except InputError as error:
        message = printable(error)
        print(
            f"Error: {without_quotes(message) if '--redact' in sys.argv else message}",
            file=sys.stderr,
        )
        sys.exit(BAD_INPUT)
    except MemoryError:
        print("Error: out of memory; use fewer rows, columns, restarts or --jobs.", file=sys.stderr)
        sys.exit(BAD_INPUT)
