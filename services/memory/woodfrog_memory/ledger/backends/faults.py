"""The errors that either database can give rise to."""

import sqlalchemy as sa

from woodfrog.errors import Reason, WoodfrogError


def cause(error: sa.exc.DBAPIError) -> str:
    """The first line of the database's message. Later lines may quote a row."""
    return str(error.orig).partition("\n")[0]


def unwritable(error: sa.exc.DBAPIError) -> WoodfrogError:
    return Reason.DISK_UNWRITABLE.error(
        f"the ledger cannot be written ({cause(error)}): its disk is full or read-only. "
        "Reads still work, and writes resume by themselves once it is writable.",
        retry_after=2,
    )


def unreachable(error: sa.exc.DBAPIError) -> WoodfrogError:
    return Reason.LEDGER_UNAVAILABLE.error(
        f"the ledger's database does not answer: {cause(error)}", retry_after=1
    )
