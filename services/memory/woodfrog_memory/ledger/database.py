"""Transactions on SQLite or PostgreSQL. Locking is the only thing that differs between them."""

import asyncio
import threading
import zlib
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Final, TypeVar, TypeVarTuple

import sqlalchemy as sa

from woodfrog.errors import Reason, WoodfrogError
from woodfrog_memory.ledger.backends import postgresql, sqlite

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

LEDGER_FILE = "ledger.sqlite"
#: Pass this to `write` instead of namespaces, to lock out every other writer.
WHOLE_STORE: Final = None

_READ_THREADS = 4
_POSTGRES_WRITE_THREADS = 8
# On PostgreSQL, a writer takes an advisory lock for each namespace that it changes. Namespaces
# share `_LOCKS` locks by their hash, so even a batch with many namespaces holds only a few.
_LOCK_CLASS, _LOCKS = 0x57464F47, 64


class Database:
    """A ledger's database. `location` is a SQLite file or a postgresql:// URL."""

    def __init__(self, location: Path | str) -> None:
        self.embedded = isinstance(location, Path)
        self.location = location
        self.engine = (
            sqlite.create_engine(location)
            if isinstance(location, Path)
            else postgresql.create_engine(
                location, pool_size=_READ_THREADS + _POSTGRES_WRITE_THREADS
            )
        )
        self._turn: AbstractContextManager[Any] = (
            threading.Lock() if self.embedded else nullcontext()
        )
        # Writers have threads of their own, so a queue of writes never delays a read.
        self._readers = ThreadPoolExecutor(_READ_THREADS, "ledger-read")
        self._slow_reader = ThreadPoolExecutor(1, "ledger-slow-read")
        self._writers = ThreadPoolExecutor(
            1 if self.embedded else _POSTGRES_WRITE_THREADS, "ledger-write"
        )
        #: Called on the event loop whenever `read` or `write` finds the database unusable.
        self.on_fault: Callable[[WoodfrogError], None] = lambda error: None

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A consistent snapshot."""
        with self._translating(writing=False), self.engine.connect() as connection:
            if self.embedded:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self, namespaces: Collection[str] | None) -> Iterator[sa.Connection]:
        """A transaction that locks other writers out of `namespaces`. It commits at the end."""
        with self._translating(writing=True), self._turn, self.engine.connect() as connection:
            if self.embedded:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                hashes = range(_LOCKS) if namespaces is None else map(_hash, namespaces)
                connection.exec_driver_sql(
                    "SELECT pg_advisory_xact_lock(%s, n) FROM unnest(%s::int[]) AS n",
                    (_LOCK_CLASS, sorted({number % _LOCKS for number in hashes})),
                )
            yield connection
            connection.commit()

    async def read(self, work: Callable[[sa.Connection, *Ts], T], *args: *Ts) -> T:
        """Run `work` on a snapshot, in a thread."""
        return await self._run(self._readers, self.reading, lambda c: work(c, *args))

    async def read_slowly(self, work: Callable[[sa.Connection, *Ts], T], *args: *Ts) -> T:
        """Like `read`, for work so long that it must not take a thread from searches."""
        return await self._run(self._slow_reader, self.reading, lambda c: work(c, *args))

    async def write(
        self,
        namespaces: Collection[str] | None,
        work: Callable[[sa.Connection, *Ts], T],
        *args: *Ts,
    ) -> T:
        """Run `work` in a transaction, in a thread. Once begun, it cannot be cancelled."""
        return await self._run(
            self._writers, lambda: self.writing(namespaces), lambda c: work(c, *args)
        )

    def rewrite_file(self) -> None:
        """Rewrite SQLite's file. Even with secure_delete, page splits leave copies of rows."""
        if self.embedded:
            with self._translating(writing=True), self._turn, self.engine.connect() as connection:
                connection.exec_driver_sql("VACUUM")

    def truncate_log(self) -> bool:
        """Empty SQLite's write-ahead log of old pages. False if a reader still needs them."""
        if not self.embedded:
            return True
        with self._translating(writing=True), self._turn, self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout = 500")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            finally:
                connection.exec_driver_sql("PRAGMA busy_timeout = 10000")

    def close(self) -> None:
        for threads in (self._readers, self._slow_reader, self._writers):
            threads.shutdown(cancel_futures=True)
        self.engine.dispose()

    async def _run(
        self,
        threads: ThreadPoolExecutor,
        transaction: Callable[[], AbstractContextManager[sa.Connection]],
        work: Callable[[sa.Connection], T],
    ) -> T:
        def run() -> T:
            with transaction() as connection:
                return work(connection)

        try:
            return await asyncio.get_running_loop().run_in_executor(threads, run)
        except WoodfrogError as error:
            if error.reason in (Reason.DISK_UNWRITABLE, Reason.LEDGER_UNAVAILABLE):
                self.on_fault(error)
            raise

    @contextmanager
    def _translating(self, *, writing: bool) -> Iterator[None]:
        """Turn a fault of the database into a WoodfrogError. A bug in our SQL stays as it is."""
        try:
            yield
        except sa.exc.DBAPIError as error:
            if isinstance(self.location, Path):
                fault = sqlite.explain(error, self.engine, self.location, writing=writing)
            else:
                fault = postgresql.explain(error, self.engine, writing=writing)
            if fault is None:
                raise
            raise fault from error


def _hash(namespace: str) -> int:
    return zlib.crc32(namespace.encode())
