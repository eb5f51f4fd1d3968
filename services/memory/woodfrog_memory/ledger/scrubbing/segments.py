"""Makes FTS5 forget deleted terms.

An FTS5 index is a set of segments that never change, arranged in levels. A deletion only adds a
note, which repeats the terms. Both go when all segments are merged into a new top level.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import sqlalchemy as sa

# Guessed: how long one transaction merges, and how many pages it writes between looks at the clock.
_STEP_SECONDS, _STEP_PAGES = 0.05, 50
# An index of so few pages is quicker to build again.
_SMALL_PAGES = 16
# Each level holds about four times as much as the one below, so this many are enough for any index.
_USUAL_LEVELS = 12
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
    column = run(f"SELECT name FROM pragma_table_info('{table}')").scalars().all()[0]
    insert = f"INSERT INTO {table} (rowid, {column}) VALUES (-1, 'x')"
    # Undoing a write makes FTS5 forget the structure that it has cached, so that can be edited.
    run("SAVEPOINT segment")
    run(insert)
    run("ROLLBACK TO segment")
    _drop_empty_levels(connection, table)
    # If all segments share a level, FTS5 merges them into the next one, which may not be the top,
    # and then keeps the notes. So add a segment to the lowest level. If all the others are there
    # too, this merge only lifts them out of it, and a second one is needed.
    run(insert)
    run(f"DELETE FROM {table} WHERE rowid = -1")
    run("SAVEPOINT written")  # which writes the new segment out
    run("RELEASE segment")
    _, *higher = _Structure.read(connection, table).levels
    _merge(connection, table, -_STEP_PAGES)
    return any(level[1] for level in higher)


def _drop_empty_levels(connection: sa.Connection, table: str) -> None:
    """Each merge of everything adds a level, and FTS5 never removes one.

    The more levels there are, the longer an ordinary write spends merging. And SQLite 3.40 lets
    them grow past 2,000, at which point it calls the index corrupt.
    """
    structure = _Structure.read(connection, table)
    low, high = structure.levels[:_USUAL_LEVELS], structure.levels[_USUAL_LEVELS:]
    if len(used := [level for level in high if level[1]]) < len(high):
        structure._replace(levels=low + used).write(connection, table)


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


class _Structure(NamedTuple):
    """FTS5's record of its segments: four bytes, and then numbers of seven bits to the byte.

    It is part of SQLite's file format, and `fts5_index.c` describes it.
    """

    cookie: bytes
    #: The number of segments, and a count of pages written.
    counts: list[int]
    #: For each: how many of its segments are being merged, how many it has, and three numbers each.
    levels: list[list[int]]

    @classmethod
    def read(cls, connection: sa.Connection, table: str) -> "_Structure":
        query = f"SELECT block FROM {table}_data WHERE id = {_STRUCTURE_ROW}"
        data: bytes = connection.exec_driver_sql(query).scalar_one()
        numbers = _decode(data[4:])
        count, *counts = islice(numbers, 3)
        levels = []
        for _ in range(count):
            merging, segments = islice(numbers, 2)
            levels.append([merging, segments, *islice(numbers, 3 * segments)])
        return cls(data[:4], counts, levels)

    def write(self, connection: sa.Connection, table: str) -> None:
        numbers = chain([len(self.levels)], self.counts, *self.levels)
        connection.exec_driver_sql(
            f"UPDATE {table}_data SET block = ? WHERE id = {_STRUCTURE_ROW}",
            (self.cookie + b"".join(map(_encode, numbers)),),
        )


def _decode(data: bytes) -> Iterator[int]:
    number = 0
    for byte in data:
        number = number << 7 | byte & 0x7F
        if byte < 0x80:
            yield number
            number = 0


def _encode(number: int) -> bytes:
    shifts = range((number.bit_length() - 1) // 7 * 7, 0, -7)
    return bytes([*(number >> shift & 0x7F | 0x80 for shift in shifts), number & 0x7F])
