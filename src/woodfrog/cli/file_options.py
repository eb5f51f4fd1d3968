"""The flags that say how to read a file, which `import` and `sync` share."""

import codecs
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import typer

from woodfrog import namespaces
from woodfrog.errors import Reason
from woodfrog.transfer import textfiles, times
from woodfrog.transfer.fields import Reading

Timezone = Annotated[
    str | None, typer.Option(metavar="ZONE", help="The zone of times that give none, such as UTC.")
]
DateOrder = Annotated[
    times.DateOrder | None, typer.Option(help="How to read a date such as 01/02/2024.")
]
Century = Annotated[
    int | None, typer.Option(metavar="YEAR", help="What to add to a two-digit year: 1900 or 2000.")
]
Encoding = Annotated[
    str | None,
    typer.Option(help="The encoding, if not Unicode. Excel's plain CSV is often cp1252."),
]
Split = Annotated[
    textfiles.Split, typer.Option(help="What makes one memory in a text or Markdown file.")
]


def reading(
    namespace: str,
    timezone: Timezone,
    date_order: DateOrder,
    century: Century,
    encoding: Encoding,
    split: Split,
) -> Reading:
    if century is not None and century not in range(100, 10_000, 100):
        raise Reason.INVALID_ARGUMENT.error("--century takes a year such as 1900 or 2000")
    return Reading(
        namespace=namespaces.check(namespace),
        timezone=_zone(timezone),
        date_order=date_order,
        century=century,
        encoding=_encoding(encoding),
        split=split,
    )


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return None if name is None else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Reason.INVALID_ARGUMENT.error(
            f"--timezone: {name!r} is not a name such as UTC or Europe/Paris"
        ) from None


def _encoding(name: str | None) -> str | None:
    try:
        "a".encode(name or "utf-8")
        return name and codecs.lookup(name).name
    except LookupError:
        raise Reason.INVALID_ARGUMENT.error(
            f"--encoding: {name!r} is not a name such as cp1252 or shift_jis"
        ) from None
