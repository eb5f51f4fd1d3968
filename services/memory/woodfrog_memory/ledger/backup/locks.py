"""Locks that the operating system or PostgreSQL frees when their holder dies, and never before.

None has a lease, so a run that is slow or frozen keeps its lock for as long as it lives.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import sqlalchemy as sa

from woodfrog.errors import WoodfrogError
from woodfrog_memory.ledger.database import Database

_CLASS = 0x57464F42
#: Taken in a ledger, and in a backup.
RUN, TARGET = 1, 2

_SETTINGS = {
    # The server never ends the transaction of a process that is alive.
    "idle_in_transaction_session_timeout": "0",
    "statement_timeout": "0",
    # It notices a host that has vanished in about a minute, and not in the default two hours.
    "tcp_keepalives_idle": "30",
    "tcp_keepalives_interval": "10",
    "tcp_keepalives_count": "3",
}


def outlast_timeouts(connection: sa.Connection) -> None:
    """Let this transaction last for as long as its process does."""
    if connection.dialect.name == "postgresql":
        calls = (sa.func.set_config(name, value, True) for name, value in _SETTINGS.items())
        connection.execute(sa.select(*calls))


def try_postgres(connection: sa.Connection, which: int) -> bool:
    """Take a lock until the end of this transaction, if it is free."""
    outlast_timeouts(connection)
    taking = f"SELECT pg_try_advisory_xact_lock({_CLASS}, {which})"
    return bool(connection.exec_driver_sql(taking).scalar_one())


class RunLock:
    """Allows one run at a time. Only one process serves a SQLite ledger, so a flag is enough."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._mine = False
        self._transaction = ExitStack()
        # One thread, so that a release comes after an attempt whose caller was cancelled.
        self._thread = ThreadPoolExecutor(1, "backup-lock")

    async def acquire(self) -> bool:
        if self._mine:
            return False
        self._mine, taken = True, False
        try:
            taken = self._database.embedded or await asyncio.wrap_future(
                self._thread.submit(self._take)
            )
        finally:
            if not taken:
                await self.release()
        return taken

    async def release(self) -> None:
        self._mine = False
        if not self._database.embedded:
            await asyncio.shield(asyncio.wrap_future(self._thread.submit(self._give_up)))

    async def held(self) -> bool:
        """Whether any living process has it. Looking does not take it."""
        if self._database.embedded:
            return self._mine
        return await self._database.read(lambda connection: bool(connection.scalar(_HELD)))

    def _take(self) -> bool:
        with ExitStack() as stack:
            taken = try_postgres(stack.enter_context(self._database.reading()), RUN)
            self._transaction = stack.pop_all()
        return taken

    def _give_up(self) -> None:
        with suppress(WoodfrogError):  # a connection that broke took its lock with it
            self._transaction.close()


_HELD = sa.text(
    f"SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND classid = {_CLASS}"
    f" AND objid = {RUN} AND objsubid = 2"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)
