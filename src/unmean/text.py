"""Numbers in words, and users' text that stays text: it moves no cursor and runs no formula."""

import re
import unicodedata
from collections.abc import Sequence

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def spreadsheet_safe(text: object) -> str:
    plain = printable(text)
    return "'" + plain if plain.lstrip().startswith(("=", "+", "-", "@")) else plain


def label_key(label: str) -> str:
    """The same for labels that differ in letter case, Unicode form, or a closing "." or ".0"."""
    return re.sub(r"\.0?$", "", unicodedata.normalize("NFKC", label).casefold())


def number(value: float) -> str:
    return f"{value:.0f}" if float(value).is_integer() and abs(value) < 1e19 else f"{value:.12g}"


def amount(value: float) -> str:
    return f"{value:,.0f}" if float(value).is_integer() else f"{value:,.1f}"


def plural(count: float, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{amount(count)} {noun}s"


def about(count: float, noun: str = "") -> str:
    """A mean number of people or rows, which come whole.

    >>> about(107.0), about(14.6, "row"), about(0.2)
    ('107', 'about 15 rows', 'fewer than 1')
    """
    whole = max(1, round(count)) if count else 0
    prefix = "" if whole == count else "fewer than " if count < 0.5 else "about "
    return prefix + (plural(whole, noun) if noun else amount(whole))


def listed(names: Sequence[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last
