"""Makes FTS5 forget deleted terms.

An FTS5 index is a set of segments that never change, arranged in levels. A deletion only adds a
note, which repeats the terms. Both go when all segments are merged into a new top level.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

import sqlalchemy as sa

# Guessed: how long one transaction merges, and how many pages it writes between looks at the clock.
_STEP_SECONDS, _STEP_PAGES = 0.05, 50
# An index of so few pages is quicker to build again.
_SMALL_PAGES = 16
_STRUCTURE_ROW = 10

#: Runs a function in a transaction of its own.
Transact = Callable[[Callable[[sa.Connection], bool]], bool]


def tables(connection: sa.Connection) -> list[str]:
    query = "SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL TABLE % USING fts5(%'"
    return list(connection.exec_driver_sql(query).scalars())


def merge_all(table: str, transact: Transact) -> Iterator[None]:
    """It yields after each transaction, so that writers get their turn."""
    thorough = False
    while not thorough:
        thorough = transact(partial(_begin, table=table))
        yield
        while transact(partial(_go_on, table=table)):
            yield


def _begin(connection: sa.Connection, table: str) -> bool:
    """Start to merge every segment. Returns whether that will be enough."""
    run = connection.exec_driver_sql
    if run(f"SELECT 1 FROM {table}_data LIMIT 1 OFFSET {_SMALL_PAGES}").first() is None:
        run(f"INSERT INTO {table} ({table}) VALUES ('rebuild')")
        return True
    # If all segments share a level, FTS5 merges them into the next one, which may not be the top,
    # and then keeps the notes. So add a segment to the lowest level. If all the others are there
    # too, this merge only lifts them out of it, and a second one is needed.
    column = run(f"SELECT name FROM pragma_table_info('{table}')").scalars().all()[0]
    run("SAVEPOINT segment")
    run(f"INSERT INTO {table} (rowid, {column}) VALUES (-1, 'x')")
    run(f"DELETE FROM {table} WHERE rowid = -1")
    run("RELEASE segment")
    run("SAVEPOINT segment")  # which writes the new segment out
    run("RELEASE segment")
    structure = run(f"SELECT block FROM {table}_data WHERE id = {_STRUCTURE_ROW}").scalar_one()
    _, segments, _, _, in_lowest_level, *_ = _varints(structure[4:])
    _merge(connection, table, -_STEP_PAGES)
    return in_lowest_level < segments


def _go_on(connection: sa.Connection, table: str) -> bool:
    """Merge for a moment. Returns whether there is more to do."""
    until = time.monotonic() + _STEP_SECONDS
    while (more := _merge(connection, table, _STEP_PAGES)) and time.monotonic() < until:
        pass
    return more


def _merge(connection: sa.Connection, table: str, pages: int) -> bool:
    """A negative number starts a merge of everything. Returns whether there was work to do."""
    run = connection.exec_driver_sql
    before: int = run("SELECT total_changes()").scalar_one()
    run(f"INSERT INTO {table} ({table}, rank) VALUES ('merge', {pages})")
    after: int = run("SELECT total_changes()").scalar_one()
    return after - before > 1


def _varints(data: bytes) -> Iterator[int]:
    number = 0
    for byte in data:
        number = number << 7 | byte & 0x7F
        if byte < 0x80:
            yield number
            number = 0
