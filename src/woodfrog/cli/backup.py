"""`woodfrog backup`, which asks the service, and `woodfrog restore`, which needs none."""

from pathlib import Path
from typing import Annotated

import typer

from woodfrog import settings
from woodfrog.cli import extras
from woodfrog.cli.options import Config, Json, connected
from woodfrog.cli.output import Output
from woodfrog.client import Client


def _locate(database: str) -> str:
    """Make a file's path absolute, since the service may run in another folder. Keep a URL."""
    return database if "://" in database else str(Path(database).expanduser().absolute())


@connected
def backup(
    frog: Client,
    out: Output,
    destination: Annotated[
        str | None,
        typer.Argument(
            metavar="[TARGET]",
            help="A file on the service's host, or a postgresql:// URL. "
            "By default, the service's backup_target.",
        ),
    ] = None,
) -> None:
    """Back up the whole store to a file or a database, and verify the copy."""
    with out.activity("backing up"):
        done = frog.backup(destination and _locate(destination))

    def show() -> None:
        rows = [(t.table, t.row_count, t.upserted_count, t.deleted_count) for t in done.tables]
        out.table(["table", "rows", "upserted", "deleted"], rows)
        out.line(f"\nbacked up to {done.target}, and verified")

    out.result(done, show)


def restore(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A backup: a file, or a postgresql:// URL.")
    ],
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A data folder that holds no store.")
    ] = None,
    ledger_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Restore into this empty PostgreSQL database.")
    ] = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Make a new store from a backup. It never overwrites one."""
    out = Output(as_json=as_json)
    chosen = settings.load(settings.MemorySettings, config, data=data, ledger_url=ledger_url)
    with out.activity("restoring"):
        rows = extras.entry_point("restore", "memory")(_locate(source), chosen)

    def show() -> None:
        out.table(["table", "rows"], rows.items())
        out.line(
            f"\nrestored and verified, in {'PostgreSQL' if chosen.ledger_url else chosen.data}"
        )

    out.result({"tables": [{"table": t, "row_count": n} for t, n in rows.items()]}, show)
