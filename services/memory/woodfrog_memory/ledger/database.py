"""Transactions on SQLite or PostgreSQL. Locking is the only thing that differs between them."""

import asyncio
import sqlite3
import threading
import zlib
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Final, TypeVar, TypeVarTuple

import sqlalchemy as sa

from woodfrog.errors import Reason, WoodfrogError

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

LEDGER_FILE = "ledger.sqlite"
#: For `write`: lock out every other writer.
WHOLE_STORE: Final = None

_READ_THREADS = 4
_POSTGRES_WRITE_THREADS = 8
# Namespaces hash to this many advisory locks, which bounds what one batch can hold.
_LOCK_CLASS, _LOCKS = 0x57464F47, 64
_UNWRITABLE = {
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
}
_POSTGRES_UNWRITABLE = {"53100", "25006"}  # disk_full, read_only_sql_transaction


def is_postgres_url(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


class Database:
    """A ledger's database. `location` is a SQLite file or a postgresql:// URL."""

    def __init__(self, location: Path | str) -> None:
        self.embedded = isinstance(location, Path)
        self.location = location
        self.engine = _sqlite(location) if isinstance(location, Path) else _postgres(location)
        self._turn: AbstractContextManager[Any] = (
            threading.Lock() if self.embedded else nullcontext()
        )
        # Writers queue for their own threads, so that they never starve readers.
        self._readers = ThreadPoolExecutor(_READ_THREADS, "ledger-read")
        self._slow_reader = ThreadPoolExecutor(1, "ledger-slow-read")
        self._writers = ThreadPoolExecutor(
            1 if self.embedded else _POSTGRES_WRITE_THREADS, "ledger-write"
        )
        #: Hears, on the event loop, of each `read` or `write` that found the database unusable.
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
        """A transaction that alone may change `namespaces`. It commits, durably, on leaving."""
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
        """Run `work` in a transaction, in a thread. Once begun, it outlives a cancellation."""
        return await self._run(
            self._writers, lambda: self.writing(namespaces), lambda c: work(c, *args)
        )

    def rewrite_file(self) -> None:
        """Write SQLite's file anew. Even with secure_delete, page splits leave copies of rows."""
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
        """Give a reason to faults of the database. Faults of our own SQL stay unexpected."""
        try:
            yield
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
            state = getattr(error.orig, "sqlstate", None)
            if code == sqlite3.SQLITE_READONLY:
                self.engine.dispose()  # a connection opened on a read-only disk stays read-only
            if writing and (code in _UNWRITABLE or state in _POSTGRES_UNWRITABLE):
                raise Reason.DISK_UNWRITABLE.error(
                    f"the ledger cannot be written ({cause}): its disk is full or read-only. "
                    "Reads still work, and writes resume by themselves once it is writable.",
                    retry_after=2,
                ) from error
            if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
                raise Reason.OVERLOADED.error(
                    "another program is writing to the ledger's file", retry_after=1
                ) from error
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise Reason.LEDGER_UNAVAILABLE.error(
                    f"{self.location} is damaged, or is no ledger ({cause})"
                ) from error
            lost = isinstance(error, sa.exc.OperationalError) or error.connection_invalidated
            if code in _UNWRITABLE or (lost and not self.embedded):
                raise Reason.LEDGER_UNAVAILABLE.error(
                    f"the ledger's database does not answer: {cause}", retry_after=1
                ) from error
            raise


def _hash(namespace: str) -> int:
    return zlib.crc32(namespace.encode())


def _sqlite(path: Path) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        # No implicit transactions: `reading` and `writing` say which kind they begin.
        connection = sqlite3.connect(
            path, timeout=10, isolation_level=None, check_same_thread=False
        )
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "secure_delete = ON",
            "journal_size_limit = 67108864",
            "cache_size = -16384",
        ):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    # The most recently used connection has the warmest cache.
    return sa.create_engine(
        "sqlite://",
        creator=connect,
        poolclass=sa.QueuePool,
        pool_size=8,
        max_overflow=-1,
        pool_use_lifo=True,
        hide_parameters=True,
    )


def _postgres(url: str) -> sa.Engine:
    try:
        if not is_postgres_url(url):
            raise ValueError(url)
        parsed = sa.make_url(url).set(drivername="postgresql+psycopg")
    except (sa.exc.ArgumentError, ValueError):
        raise Reason.INVALID_ARGUMENT.error(
            "a database URL looks like postgresql://user:password@host:5432/name"
        ) from None
    # Unless the URL says otherwise, notice a silent server within seconds.
    patience = {"connect_timeout": "3", "keepalives_idle": "5", "tcp_user_timeout": "15000"}
    try:
        return sa.create_engine(
            parsed.set(query={**patience, **parsed.query}),
            pool_size=_READ_THREADS + _POSTGRES_WRITE_THREADS,
            max_overflow=8,
            pool_pre_ping=True,
            pool_use_lifo=True,
            hide_parameters=True,
        )
    except ImportError:
        raise Reason.EXTRA_MISSING.error(
            "PostgreSQL needs the extra `postgres`: install woodfrog[postgres]"
        ) from None
