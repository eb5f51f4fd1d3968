"""Reads memories, and the versions of one memory, a page at a time."""

from collections.abc import Iterable, Iterator

import sqlalchemy as sa

from woodfrog_memory.ledger import rows, schema
from woodfrog_memory.ledger.reading import reads
from woodfrog_memory.model.records import Record

#: A place in a listing: the key of a namespace, and the key of a memory in it.
Position = tuple[int, int]

_memory = schema.memories.c


def memories(
    connection: sa.Connection, scope: reads.Scope, after: Position, size: int, show_deleted: bool
) -> tuple[list[Record], Position | None]:
    """The memories after a position, one namespace after another, in the order written.

    It also returns the position of the last one, or None if no more follow.
    """
    view = reads.View(connection, scope)
    query = rows.CURRENT.where(
        _memory.namespace_key == sa.bindparam("one"), _memory.key > sa.bindparam("after")
    )
    query = query if show_deleted else query.where(reads.visible(_memory))
    query = view.filtered(query, finding=True).order_by(_memory.key)
    query = query.limit(sa.bindparam("most", type_=sa.Integer))
    namespace_keys: dict[str, int] = {}

    def following() -> Iterator[Record]:
        for key in sorted(key for key in view.namespace_keys if key >= after[0]):
            start = after[1] if key == after[0] else 0
            with view.run(query, namespaces=[key], one=key, after=start, most=size + 1) as found:
                for row in found:
                    namespace_keys[row.name] = key
                    yield rows.to_record(row)

    page, more = _first_page(following(), size)
    return page, (namespace_keys[page[-1].namespace], page[-1].key) if more else None


def history(
    connection: sa.Connection, namespace: str, memory_id: str, before: int | None, size: int
) -> tuple[list[Record], bool]:
    """The versions of a memory below `before`, newest first, and whether more follow."""
    current = reads.get(connection, namespace, memory_id, show_deleted=True)
    version = schema.revisions.c.version
    query = rows.EARLIER.where(_memory.key == current.key, version < (before or current.version))

    def newest_first() -> Iterator[Record]:
        if before is None:
            yield current
        with connection.execute(query.order_by(version.desc()).limit(size + 1)) as found:
            yield from map(rows.to_record, found)

    return _first_page(newest_first(), size)


def _first_page(found: Iterable[Record], size: int) -> tuple[list[Record], bool]:
    page: list[Record] = []
    room = reads.PAGE_BYTES
    for record in found:
        if len(page) == size or room < 0:
            return page, True
        page.append(record)
        room -= reads.size_of(record)
    return page, False
