"""Sentences for the user, with the parts that `--redact` must hide marked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

REDACTED = "[redacted]"


@dataclass(frozen=True)
class Private:
    """A name or a value that came from the user."""

    value: object

    def __str__(self) -> str:
        return str(self.value)


def quoted(name: object) -> Private:
    return Private(f"'{name}'")


def quoted_names(names: Sequence[str], most: int = 12) -> Private:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return Private(", ".join(f"'{name}'" for name in names[:most]) + rest)


class Notice(str):
    """Reads as the whole sentence, and can give itself without its private parts.

    >>> notice = Notice("Left out ", quoted("hiv"), ".")
    >>> notice, redacted(notice)
    ("Left out 'hiv'.", 'Left out [redacted].')
    """

    parts: tuple[str | Private, ...]

    def __new__(cls, *parts: str | Private) -> Self:
        notice = super().__new__(cls, "".join(map(str, parts)))
        notice.parts = tuple(
            inner
            for part in parts
            for inner in (part.parts if isinstance(part, Notice) else [part])
        )
        return notice

    def __getnewargs__(self) -> tuple[str | Private, ...]:  # type: ignore[override]
        return self.parts


def redacted(text: str) -> Notice:
    """Text that is no notice has nothing marked, so all of it may be private."""
    if not isinstance(text, Notice):
        return Notice(REDACTED)
    return Notice(*(REDACTED if isinstance(part, Private) else part for part in text.parts))
